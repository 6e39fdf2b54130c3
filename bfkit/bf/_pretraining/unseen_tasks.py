"""Tasks outside the paper's 26, on which benchmarks report. Never tune on them.

They are in the package so that the corpus can be cleared of the programs that solve them.
"""

import itertools
import zlib
from collections.abc import Callable
from functools import cache, partial
from random import Random
from typing import Any

from bfkit.bf.catalogue import Rule, Values
from bfkit.bf.task import Task

Sampler = Callable[[Random], Values]


def values(shortest: int = 1, longest: int = 6, low: int = 1, high: int = 255) -> Sampler:
    return lambda rng: [rng.randint(low, high) for _ in range(rng.randint(shortest, longest))]


def numbers(count: int, low: int = 0, high: int = 255) -> Sampler:
    return values(count, count, low, high)


def counted(rng: Random) -> Values:
    """A list, after a number from 1 to its length."""
    x = values(1, 7)(rng)
    return [rng.randint(1, len(x)), *x]


def two_runs(rng: Random) -> Values:
    return [*values(1, 4)(rng), 0, *values(1, 4)(rng)]


def on_runs(rule: Callable[[Values, Values], Values]) -> Rule:
    return lambda v: rule(v[: v.index(0)], v[v.index(0) + 1 :])


def each(rule: Callable[[int], Values]) -> Rule:
    return lambda x: [out % 256 for value in x for out in rule(value)]


letters = partial(values, low=97, high=122)
small = partial(values, high=9)

# A name's rule, its sampler, and its base if that is not 256.
UNSEEN: dict[str, tuple[Any, ...]] = {
    "add-three": (lambda v: [sum(v)], numbers(3, 0, 80)),
    "negate-each": (each(lambda v: [-v]), values(high=60)),
    "square": (lambda v: [v[0] ** 2 % 256], numbers(1, 0, 20)),
    "triple-plus-one": (lambda v: [3 * v[0] + 1], numbers(1, 0, 80)),
    "digits-to-text": (each(lambda v: [v + 48]), small()),
    "length-parity": (lambda x: [len(x) % 2], values(1, 10)),
    "greater": (lambda v: [int(v[0] > v[1])], numbers(2, 0, 30)),
    "maximum-of-two": (lambda v: [max(v)], numbers(2, 0, 30)),
    "pair-sums": (lambda x: [a + b for a, b in itertools.pairwise(x)], values(2, high=20)),
    "triangle": (lambda v: [v[0] * (v[0] + 1) // 2], numbers(1, 0, 22)),
    "every-third": (lambda x: x[2::3], values(3, 12)),
    "drop": (lambda v: v[1 + v[0] :], counted),
    "repeat-by-value": (each(lambda v: [v] * v), values(1, 4, high=6)),
    "interleave": (lambda x: [w for pair in zip(x, x[::-1]) for w in pair], values(1, 4)),
    "suffixes": (lambda x: [v for n in range(len(x)) for v in x[n:]], values(1, 5)),
    "reverse-each-run": (on_runs(lambda a, b: [*a[::-1], 0, *b[::-1]]), two_runs),
    "until-three": (lambda x: list(itertools.takewhile(lambda v: v != 3, x)), values(high=7)),
    "in-brackets": (lambda x: [40, *x, 41], letters()),
    "majority": (lambda bits: [int(sum(bits) > 2)], numbers(5, 0, 1), 2),
    "add-first-to-each": (lambda x: [(x[0] + v) % 27 for v in x[1:]], small(2), 27),
    "divide-3": (lambda v: [v[0] // 3], numbers(1, 0, 120)),
    "run-lengths": (lambda x: [len(list(g)) for _, g in itertools.groupby(x)], values(high=2)),
}


@cache
def build(name: str, rule: Rule, sampler: Sampler, base: int = 256) -> Task:
    return Task.from_function(rule, sampler, name=name, base=base, seed=zlib.crc32(name.encode()))
