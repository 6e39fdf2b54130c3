"""What each change in the classroom preset buys `pqt`, in programs to a solution.

It counts programs, so a busy machine does not disturb it. All of it takes about ten minutes; name
some variants to run those alone: `python -m tests.benchmarks.ablation "no restarts"`.
"""

import sys

from bfkit import bf, validate

TASKS = ["echo-second-seq", "remove-last", "length", "print-hello", "reverse", "add"]
SEEDS = [10, 11]  # not those that the preset was tuned on
BUDGET = 400_000
VARIANTS = {
    "classroom": {},
    "the paper's entropy weight": {"entropy_weight": 0.01},
    "the paper's learning rate": {"learning_rate": 1e-4},
    "any distinct programs in the queue": {"queue_one_per_reward": False},
    "untidy programs": {"tidy": False},
    "no restarts": {"restart_after": None},
    "one offer and one draw an update": {"queue_offers": 1, "queue_batch": 1},
}


def main(names):
    print(f"| variant | solved | {' | '.join(TASKS)} |\n{'|---' * (len(TASKS) + 2)}|")
    for name in names:
        changes = VARIANTS[validate.choice("variant", name, VARIANTS)]
        counts = [
            [
                bf.train(task, "pqt", budget=BUDGET, seed=seed, **changes).programs_to_solve
                for seed in SEEDS
            ]
            for task in TASKS
        ]
        solved = sum(count is not None for row in counts for count in row)
        cells = [", ".join(f"{n / 1000:.0f}" if n else "–" for n in row) for row in counts]
        print(f"| {name} | {solved} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or VARIANTS)
