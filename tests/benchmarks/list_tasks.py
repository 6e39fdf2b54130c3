"""List tasks that compare or divide, with 48 cases each. They guided the arithmetic words."""

import itertools
import zlib

from bfkit import bf
from bfkit.bf._pretraining.other_tasks import values

LISTS = {
    "largest": lambda x: [max(x)],
    "smallest": lambda x: [min(x)],
    "spread": lambda x: [max(x) - min(x)],
    "running-largest": lambda x: list(itertools.accumulate(x, max)),
    "keep-even": lambda x: [v for v in x if v % 2 == 0],
    "keep-over-7": lambda x: [v for v in x if v > 7],
    "keep-over-first": lambda x: [v for v in x if v > x[0]],
    "count-odd": lambda x: [sum(v % 2 for v in x)],
    "count-under-12": lambda x: [sum(v < 12 for v in x)],
    "count-rises": lambda x: [sum(a < b for a, b in itertools.pairwise(x))],
    "thirds": lambda x: [v // 3 for v in x],
    "last-digits": lambda x: [v % 10 for v in x],
    "cap-at-9": lambda x: [min(v, 9) for v in x],
    "sum-of-even": lambda x: [sum(v for v in x if v % 2 == 0)],
    "until-over-15": lambda x: list(itertools.takewhile(lambda v: v <= 15, x)),
    "larger-neighbours": lambda x: [max(pair) for pair in itertools.pairwise(x)],
    "sorted": sorted,
}


def get_task(name):
    seed = zlib.crc32(name.encode())
    return bf.Task.from_function(LISTS[name], values(1, 6, high=20), name=name, cases=48, seed=seed)
