"""What the compiler knows about an s-op: every value it can take, and where to find it.

A Source is a whole number in the residual stream, with all its possible codes. A View gives the
s-op's value for each code of one source. So a chain of maps on one source is still one view, and
costs nothing until something needs it as a number.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bfkit.errors import InputError
from bfkit.rasp._compiler.circuit import ZERO, Form
from bfkit.rasp._graph import Function, Value

MAX_VALUES = 2**14  # of one s-op
_MAX_COMBINATIONS = 2**18  # beyond this, sources are taken to be independent


@dataclass(eq=False)
class Source:
    """`form` is None for the token and the position, whose functions go in the embeddings.

    A source that was worked out from `roots` knows `which` of its codes each combination of theirs
    gives. A sum over keys knows the codes that are `possible` at each position. `built` holds the
    tables of it that exist already.
    """

    codes: list[int]
    form: Form | None = None
    roots: tuple[Source, ...] = ()
    which: np.ndarray | None = None
    possible: np.ndarray | None = None
    built: dict[tuple[int, ...], Form] = field(default_factory=dict)


NOWHERE = Source([0], ZERO)  # of constants


class View:
    """By default the values are the source's codes. If all are the same, it is a constant."""

    def __init__(self, source: Source, values: Sequence[Value] = ()) -> None:
        self.source, self.values = source, list(values or source.codes)
        if len(set(map(identity, self.values))) == 1:
            self.source, self.values = NOWHERE, self.values[:1]

    def map(self, function: Function) -> View:
        return View(self.source, [function(value) for value in self.values])


def identity(value: Value) -> tuple[Value, str]:
    """Tells apart 1, 1.0 and True, as a map such as `str` can."""
    try:
        hash(value)
    except TypeError:
        raise InputError(f"its value {value!r:.60} can change; use a tuple or a string") from None
    return value, repr(value)


def distinct(values: Iterable[Value]) -> list[Value]:
    found = list({identity(value): value for value in values}.values())
    try:
        return sorted(found)
    except TypeError:
        return sorted(found, key=repr)


def check_count(count: int, what: str, most: int = MAX_VALUES) -> None:
    if count > most:
        raise InputError(f"too many values: {what} {count:,}, and the most is {most:,}")


class Coding:
    """A whole number for each value. Small integers stand for themselves.

    The rest follow: tokens in the vocabulary's order, and then the others in rising order.
    """

    def __init__(self, values: Iterable[Value], vocabulary: Sequence[Value]) -> None:
        found = distinct(values)
        check_count(len(found), "it can take")
        own = sorted(value for value in found if type(value) is int and abs(value) <= MAX_VALUES)
        others = [value for value in found if type(value) is not int or abs(value) > MAX_VALUES]
        ids = {token: i for i, token in enumerate(vocabulary) if isinstance(token, str)}
        self.values = own + sorted(others, key=lambda value: ids.get(value, len(vocabulary)))
        self.codes = own + [max(own, default=-1) + 1 + i for i in range(len(others))]
        self._by_value = dict(zip(map(identity, self.values), self.codes))

    def __call__(self, value: Value) -> int:
        return self._by_value[identity(value)]

    def read(self, source: Source) -> View:
        meanings = dict(zip(self.codes, self.values))
        return View(source, [meanings[code] for code in source.codes])


def classes(views: Sequence[View]) -> tuple[View, list[tuple[Value, ...]]]:
    """The combinations that views of one source can take, and a view of which one holds."""
    source = max(views, key=lambda view: len(view.values)).source
    columns = [view.values * (len(source.codes) // len(view.values)) for view in views]
    found = distinct(zip(*columns))
    number = {identity(row): i for i, row in enumerate(found)}
    return View(source, [number[identity(row)] for row in zip(*columns)]), found


def derive(position: Source, parts: Sequence[View], combine: Function) -> Source | None:
    """The source, still without a form, of `combine` on views of whole numbers.

    Its codes are only those that can occur, given the roots that the views share: two running
    means have the same divisor. None if the roots have too many combinations to try.
    """
    sources = [part.source for part in parts if part.source is not NOWHERE]
    roots = tuple(dict.fromkeys(root for source in sources for root in source.roots or [source]))
    shape = [len(root.codes) for root in roots]
    if math.prod(shape) > _MAX_COMBINATIONS:
        return None
    grid: dict[Source, Any] = {NOWHERE: 0, **dict(zip(roots, np.indices(shape, sparse=True)))}
    occurs = np.ones(shape, bool)
    for root in roots:
        if root.possible is not None and position in grid:
            occurs &= root.possible[grid[position], grid[root]]
    for source in sources:
        if source.which is not None:
            grid[source] = source.which[tuple(grid[root] for root in source.roots)]
            occurs &= grid[source] >= 0
    results = combine(*(np.array(part.values, np.int64)[grid[part.source]] for part in parts))
    which = np.full(shape, -1, np.int32)
    codes, which[occurs] = np.unique(np.broadcast_to(results, shape)[occurs], return_inverse=True)
    return Source(codes.tolist(), roots=roots, which=which)


def by_position(position: Source, numbers: View, count: int) -> np.ndarray | None:
    """Which of the numbers 0 to `count` - 1 each position can hold. None if that is not known."""
    pairs = derive(position, [View(position), numbers], lambda i, x: i * count + x)
    if pairs is None or len(pairs.codes) == len(position.codes) * len(set(numbers.values)):
        return None
    possible = np.zeros((len(position.codes), count), bool)
    possible.flat[pairs.codes] = True
    return possible
