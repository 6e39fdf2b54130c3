"""`bf.solve` on the 26 tasks, or on others, each in its own process on one core.

A task counts when the plain interpreter passes the program on every training, held-out and
longer case.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from bfkit import bf
from bfkit.bf.machine import LONGER_STEPS
from tests.benchmarks import list_tasks, other_tasks
from tests.bf.oracles import plain_passes

TARGET = 21
SETS = {"paper": bf.PAPER_TASKS, "practice": other_tasks.PRACTICE, "unseen": other_tasks.UNSEEN}
SETS |= {"lists": list_tasks.LISTS, "harder": list_tasks.HARDER}


def peak_megabytes():
    if sys.platform == "win32":
        return float("nan")
    import resource

    unit = 2**20 if sys.platform == "darwin" else 2**10
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / unit


def get_task(name):
    is_list = name in SETS["lists"] | SETS["harder"]
    home = bf if name in bf.PAPER_TASKS else list_tasks if is_list else other_tasks
    return home.get_task(name)


def measure(name, seconds, seed, bare):
    task = get_task(name)
    if bare:
        task = bf.Task(name, task.base, task.cases, task.held_out, longer=task.longer)
    result = bf.solve(task, seconds=seconds, seed=seed, progress=False)
    correct = plain_passes(result.program, [*task.cases, *task.held_out], task.base)
    verdict = "correct" if correct else "overfitted" if result.solved else "unsolved"
    if correct and not plain_passes(result.program, task.longer, task.base, LONGER_STEPS):
        correct, verdict = False, "short only"
    first = f"{result.seconds_to_solve:.1f}" if result.solved else "-"
    line = (
        f"{name:17} {verdict:10} {first:>7} {result.seconds:7.1f} {result.programs_run:11,} "
        f"{peak_megabytes():5.0f}  {result.program}{' (unverified)' * bool(result.doubt)}"
    )
    return correct, line


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=["paper"], help=f"names, or {', '.join(SETS)}")
    parser.add_argument("--bare", action="store_true", help="with no sampler, as from a file")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--workers", type=int, default=1, help="tasks to run side by side")
    args = parser.parse_args()
    names = [name for given in args.tasks for name in SETS.get(given, [given])]
    print(f"{'task':17} {'verdict':10} first s total s {'programs':>11} {'MB':>5}  program")
    solved = 0
    with ProcessPoolExecutor(args.workers, max_tasks_per_child=1) as pool:
        for correct, line in pool.map(
            partial(measure, seconds=args.seconds, seed=args.seed, bare=args.bare), names
        ):
            solved += correct
            print(line, flush=True)
    print(f"{solved} of {len(names)} correct within {args.seconds:g} s each")
    if args.tasks == ["paper"]:
        print(f"target: {TARGET} within 60 s, under 2,000 MB")
