"""The pretrained model by sampling alone, and with `--solve`, whether it would speed up `solve`."""

import argparse
import time

import numpy as np

from bfkit import bf
from tests.benchmarks.solve import SETS, get_task
from tests.bf.oracles import plain_passes

BATCH = 250


def first_fit(model, task, budget, seed):
    """(program, programs drawn, CPU seconds), with no program if none passes the training cases."""
    start, rng, context = time.process_time(), np.random.default_rng(seed), model.context(task)
    for drawn in range(0, budget, BATCH):
        tokens = model.policy.sample(BATCH, model.max_length, rng, context=context).tokens
        for row in np.flatnonzero(bf.score_batch(tokens, task) > 1 - 1e-9):
            return bf.to_code(tokens[row]).rstrip("_"), drawn + row + 1, time.process_time() - start
    return None, budget, time.process_time() - start


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=list(SETS), help=", ".join(SETS))
    parser.add_argument("--budget", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", help="a saved model, in place of the shipped one")
    parser.add_argument("--solve", action="store_true", help="time `solve` on what the model fits")
    args = parser.parse_args()
    model = bf.pretrained(args.model)
    first_fit(model, bf.get_task("echo"), 1, 0)  # loads the kernels
    bf.solve("echo", budget=1, progress=False)
    for title in args.sets:
        fitted = right = 0
        for name in SETS[title]:
            task = get_task(name)
            program, drawn, seconds = first_fit(model, task, args.budget, args.seed)
            line = f"{name:17} {drawn:7,} programs {seconds:6.2f} s of CPU"
            if program is not None:
                general = plain_passes(program, task.held_out, task.base)
                fitted, right = fitted + 1, right + general
                if args.solve:
                    start = time.process_time()
                    bf.solve(task, seed=args.seed, shorten=False, progress=False)
                    line += f"; solve {time.process_time() - start:5.2f}"
                line += f"  {'right' if general else 'overfitted':10} {program}"
            print(line, flush=True)
        print(f"{title}: {fitted} of {len(SETS[title])} fitted, {right} right on held-out cases\n")
