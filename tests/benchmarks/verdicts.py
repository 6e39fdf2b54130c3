"""How many unseen cases it takes to expose a wrong program that fits a small file.

`solve` gets 4, 8 or 16 cases of each rule, and a million programs. A program that fits the cases is
right if it passes 3,000 more, or all that there are. Each is then given random held-out cases.
"""

import collections
import itertools
import random

from bfkit import bf
from bfkit.bf._solver import judge
from bfkit.bf.task import failed

SIZES, DRAWS, WEIGHINGS = (3, 8, 16, 30, 40, 60), 200, 4


def numbers(count, low, high):
    return lambda rng: [rng.randint(low, high) for _ in range(count)]


def lists(high, longest=5):
    return lambda rng: [rng.randint(1, high) for _ in range(rng.randint(1, longest))]


RULES = {
    "yes or no": {
        "has-a-2": (lambda x: 2 in x, lists(7)),
        "has-a-9": (lambda x: 9 in x, lists(20)),
        "is-even": (lambda x: x[0] % 2 == 0, numbers(1, 0, 200)),
        "multiple-of-5": (lambda x: x[0] % 5 == 0, numbers(1, 0, 200)),
        "first-is-larger": (lambda x: x[0] > x[1], numbers(2, 1, 25)),
        "equal": (lambda x: x[0] == x[1], numbers(2, 1, 12)),
        "ascending": (lambda x: x == sorted(x), lists(12, 4)),
        "odd-length": (lambda x: len(x) % 2, lists(30, 7)),
        "ends-alike": (lambda x: x[0] == x[-1], lists(6)),
    },
    "threshold": {
        "at-least-40": (lambda x: x[0] >= 40, numbers(1, 0, 100)),
        "under-18": (lambda x: x[0] < 18, numbers(1, 1, 90)),
        "cap-at-30": (lambda x: min(x[0], 30), numbers(1, 0, 99)),
        "sum-over-20": (lambda x: sum(x) > 20, numbers(2, 1, 20)),
        "keep-over-6": (lambda x: [v for v in x if v > 6], lists(15)),
    },
    "other": {
        "larger": (max, numbers(2, 1, 25)),
        "gap": (lambda x: abs(x[0] - x[1]), numbers(2, 1, 25)),
        "sum-of-three": (sum, numbers(3, 0, 30)),
        "third": (lambda x: x[0] // 3, numbers(1, 0, 120)),
        "last-digit": (lambda x: x[0] % 10, numbers(1, 0, 120)),
        "smallest": (min, lists(20)),
        "last": (lambda x: x[-1], lists(50)),
        "backwards": (lambda x: x[::-1], lists(50)),
        "twice": (lambda x: x + x, lists(50)),
        "without-4s": (lambda x: [v for v in x if v != 4], lists(8)),
        "how-many-1s": (lambda x: x.count(1), lists(5)),
        "rotate": (lambda x: x[1:] + x[:1], lists(50)),
    },
}


def verified(task, program, held_out):
    """`solve`'s verdict, had the file held out these cases."""
    file = bf.Task("", task.base, task.cases, held_out)
    return judge.weigh(file, program, judge.Judge.for_search(file, 0, 0), ())[0] == "verified"


def measure(task, rule, seed):
    result = bf.solve(bf.Task("", task.base, task.cases), seconds=None, budget=10**6, seed=seed)
    if not result.solved:
        return {"unsolved": 1}
    rng, missed = random.Random(seed), failed(result.program, task.held_out, task.base)
    likely = task.held_out[:300]  # later ones are ever rarer, since no input is drawn twice
    kind, size = ("wrong", judge.ENOUGH) if missed else ("right", 60)
    trials = [verified(task, result.program, rng.sample(likely, size)) for _ in range(WEIGHINGS)]
    counts = {kind: 1, f"{kind}, verified by {size}": sum(trials) / WEIGHINGS}
    print(f"{task.name:16} {len(missed):4} misses, verified {sum(trials)} of {WEIGHINGS} times")
    if missed:
        passes = [case not in missed for case in likely]
        for size in SIZES:
            lucky = sum(all(rng.sample(passes, size)) for _ in range(DRAWS))
            counts[f"wrong, passes {size}"] = lucky / DRAWS
        if question := result.question:
            answer = rule(question.input)
            counts["wrong, with a question"] = 1
            counts["wrong, on that input too"] = question.output not in (answer, [answer])
    return counts


if __name__ == "__main__":
    for kind, rules in RULES.items():
        totals = collections.Counter()
        for name, (seed, cases) in itertools.product(rules, enumerate((4, 8, 16))):
            options = {"cases": cases, "held_out": 3000, "seed": seed, "longer": False}
            task = bf.Task.from_function(*rules[name], name=name, **options)
            totals.update(measure(task, rules[name][0], seed))
        print(kind, {label: round(total, 1) for label, total in sorted(totals.items())})
