"""What training from the pretrained model buys: a table for each sweep.

It reads the shipped results of pretrained.yaml and pretrained_timed.yaml, or the folders that you
name. Each cell has a count of tasks for each seed.
"""

import sys
from pathlib import Path

from bfkit.sweep import read_results

SWEEPS = Path(__file__).parents[2] / "data" / "sweeps"


def by_seed(runs, chosen):
    return ", ".join(map(str, chosen.groupby(runs.seed).sum()))


def table(folder):
    planned = read_results(folder)
    runs = planned.query("status == 'done'")
    limits = [
        f"{runs[n].max():,.0f} {unit}" for n, unit in (("budget", "programs"), ("seconds", "s"))
    ]
    print(
        f"{Path(folder).name}: {len(runs)} of {len(planned)} runs on {runs.task.nunique()} tasks,"
    )
    print(f"with {' and '.join(limit for limit in limits if 'nan' not in limit)} each\n")
    print("| variant | fitted | and every held-out case | and every longer | fitted in any seed |")
    print("|---" * 5 + "|")
    for name, own in runs.groupby("variant", sort=False):
        fitted = own.solved.astype(bool)
        right = fitted & (own.held_out_accuracy.fillna(1) == 1)  # two tasks have none to hold out
        kinds = fitted, right, right & (own.longer_accuracy.fillna(1) == 1)
        cells = [f"`{name}`", *(by_seed(own, kind) for kind in kinds), own.task[fitted].nunique()]
        print(f"| {' | '.join(map(str, cells))} |")
    print()


if __name__ == "__main__":
    for folder in sys.argv[1:] or [SWEEPS / "pretrained", SWEEPS / "pretrained_timed"]:
        table(folder)
