"""A transformer under construction, with the proof that it computes whole numbers correctly.

Each dimension of the residual stream holds one whole number and is written once. It carries
bounds on its value and on its error. Whole numbers below 2**24 add and multiply exactly in
float32, in any order, so most errors are zero; only a sum over keys brings in rounding. Whatever
reads an inexact number checks the bound, and raises Imprecise if it could be misled.

The start position holds a 1 in `start` and nothing else. So constants are multiples of `one`,
which is 0 there, and every head makes that position attend to itself.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bfkit.errors import InputError

MAX_PARAMETERS = 50_000_000


class Imprecise(Exception):
    """The floating-point type is too narrow for a proof."""


def check_size(parameters: int) -> None:
    if parameters > MAX_PARAMETERS:
        raise InputError(f"too many values: it takes over {MAX_PARAMETERS:,} parameters")


def require(error: float) -> None:
    """Neighbouring whole numbers must stay well apart."""
    if not error < 0.25:
        raise Imprecise(f"rounding errors could reach {error:.2g}")


class Head(NamedTuple):
    name: str
    scores: Features
    gain: float  # what `o` multiplies the values by


@dataclass(eq=False)
class Dimension:
    """`stage` is 0 for the embeddings, 2i + 1 for block i's attention and 2i + 2 for its MLP."""

    name: str
    stage: int
    low: int
    high: int
    error: float = 0.0
    named: bool = False  # it is a named s-op, whose readers must not go round it
    scale: float = 1  # the stream holds the number times this power of two
    serial: int = field(default_factory=itertools.count().__next__)
    # Just one of these writes it.
    by_token: Sequence[int] = ()
    by_position: Sequence[int] = ()
    by_head: tuple[Head, Form] | None = None
    by_units: Units = field(default_factory=list)

    @property
    def reads(self) -> list[Form]:
        if self.by_head:
            return [self.by_head[1], *itertools.chain(*self.by_head[0].scores)]
        return [form for form, _ in self.by_units]


@dataclass(frozen=True)
class Form:
    """A whole-number combination of dimensions, as (dimension, coefficient) pairs, oldest first."""

    terms: tuple[tuple[Dimension, int], ...] = ()

    def __add__(self, other: Form | int) -> Form:
        total = dict(self.terms)
        for d, weight in other.terms if isinstance(other, Form) else [(_ONE, other)]:
            total[d] = total.get(d, 0) + weight
        terms = [term for term in total.items() if term[1]]
        return Form(tuple(sorted(terms, key=lambda term: term[0].serial)))

    def __mul__(self, factor: int) -> Form:
        return Form(tuple((d, weight * int(factor)) for d, weight in self.terms if factor))

    def __sub__(self, other: Form | int) -> Form:
        return self + other * -1

    def constant(self) -> int | None:
        """Its value, if that is the same at every position of every input."""
        return sum(w for _, w in self.terms) if all(d is _ONE for d, _ in self.terms) else None

    def size(self) -> float:
        """A bound on every partial sum met while computing it."""
        return sum(abs(weight) * (max(-d.low, d.high) + d.error) for d, weight in self.terms)

    def highest(self) -> int:
        return sum(weight * (d.high if weight > 0 else d.low) for d, weight in self.terms)

    def inherited(self) -> float:
        """The error that it gets from its dimensions."""
        return sum(abs(weight) * d.error for d, weight in self.terms)

    def reads_position(self) -> bool:
        """Only such a form can be other than zero on the padding."""
        return any(d.by_position for d, _ in self.terms)


Features = tuple[tuple[Form, Form], ...]  # (query, key) pairs; a score is the sum of their products
Units = list[tuple[Form, float]]  # the sum of weight × relu(form)

_ONE = Dimension("one", 0, 1, 1, by_token=[1])
FLAGS = _ONE, Dimension("start", 0, 0, 1), Dimension("padding", 0, 0, 1)  # the kinds of token
ONE, START, PADDING = (Form(((flag, 1),)) for flag in FLAGS)
ZERO = Form()


def stage(*forms: Form) -> int:
    """The one after which all the forms can be read."""
    return max((d.stage for form in forms for d, _ in form.terms), default=0)


class Circuit:
    """Each method that adds a dimension gives its form, and takes `low` and `high` as its range."""

    def __init__(self, dtype: type[np.floating], tokens: int, length: int, padded: bool) -> None:
        self.dtype, self.tokens, self.length, self.padded = dtype, tokens, length, padded
        self.roundoff = float(np.finfo(dtype).eps) / 2
        # exp(-gap / 2) is exactly zero in this type, and exp(-sink) is below its precision.
        self.gap, self.sink = (256, 24) if dtype is np.float32 else (2048, 48)
        self.dimensions = list(FLAGS)
        self._read: set[Form] = set()
        self.name = "position"  # of the s-op being built; whatever is added takes it
        self.rank = self._add(0, 1, length, by_position=range(1, length + 1))
        # Kept no larger than the rank, since a noisy weight leaks a share of whatever it reads.
        shrink, squares = 1 << length.bit_length(), [(i + 1) ** 2 for i in range(length)]
        self.name = f"position²/{shrink}"
        self.square = self._add(0, 1, length**2, by_position=squares, scale=1 / shrink)

    def rounding(self, size: float, terms: int = 0, inexact: bool = False) -> float:
        """The most that rounding adds to a sum of products whose magnitudes total `size`."""
        if size * self.roundoff >= 1:
            raise Imprecise(f"its arithmetic reaches {size:.1e}")
        return 2 * (terms + 1) * self.roundoff * size if inexact else 0.0

    def error(self, form: Form) -> float:
        inherited = form.inherited()
        return inherited + self.rounding(form.size(), len(form.terms), inherited > 0)

    def _add(self, stage: int, low: int, high: int, error: float = 0, **writer: Any) -> Form:
        dimension = Dimension(f"({self.name})", stage, low, high, error, **writer)
        self.rounding(max(-low, high) + error)
        require(error)
        self.dimensions.append(dimension)
        self._read.update(dimension.reads)
        check_size(len(self.dimensions) * (self.tokens + self.length + len(self._read)))
        return Form(((dimension, 1),))

    def embedding(self, numbers: Sequence[int], by_token: bool) -> Form:
        """A number for each token, or for each position."""
        writer: dict[str, Any] = {"by_token" if by_token else "by_position": numbers}
        return self._add(0, min(numbers), max(numbers), **writer)

    def relus(self, units: Units, low: int, high: int, flat: bool = False) -> Form:
        """The units' sum. Where it is `flat`, its inputs' errors vanish."""
        merged: dict[Form, float] = {}
        for form, weight in units:
            merged[form] = merged.get(form, 0) + weight
        units = [(form, weight) for form, weight in merged.items() if weight and form.terms]
        error, total, inexact = 0.0, 0.0, False
        for form, weight in units:
            own = self.error(form)
            inexact |= own > 0
            error += abs(weight) * (own - flat * form.inherited())
            total += abs(weight) * (max(form.highest(), 0) + own)
        halves = any(weight % 1 for _, weight in units)
        error += self.rounding(total * (1 + halves), len(units), inexact)
        return self._add(stage(*merged) // 2 * 2 + 2, low, high, error, by_units=units)

    def rounded(self, x: Form, low: int, high: int) -> Form:
        """`x` without its error: added to a number too large to have a fraction, and taken off."""
        self.rounding(4 * x.size())
        large = ONE * round(0.75 / self.roundoff)
        return self._add(stage(x) // 2 * 2 + 2, low, high, by_units=[(x + large, 1), (large, -1)])

    def _score_error(self, features: Features, inherited: bool = True) -> float:
        size = sum(q.size() * k.size() for q, k in features)
        errors = [
            (self.error(q) - (not inherited) * q.inherited()) * (k.size() + self.error(k))
            + self.error(k) * q.size()
            for q, k in features
        ]
        inexact = any(form.inherited() for pair in features for form in pair)
        return sum(errors) + self.rounding(size + 1, len(features) + 1, inexact)

    def _head(self, features: Features, sink: int, skips_padding: bool) -> Head:
        """A lead of 1 in `features` leaves a key no weight. The start position scores `sink`.

        The start and the padding attend to the start alone.
        """
        scores = [(q * self.gap, k) for q, k in features]
        to_start = ONE * sink + START * self.gap
        if self.padded:
            reach = sum(q.size() * k.size() for q, k in scores) + to_start.size()
            strongly = PADDING * math.ceil(2 * reach + self.gap)
            scores += [(ONE * -1, strongly)] * skips_padding
            to_start += strongly
        return Head(self.name, (*scores, (to_start, START)), math.exp(sink))

    def _attend(self, head: Head, value: Form, low: int, high: int, error: float) -> Form:
        after = (stage(value, *itertools.chain(*head.scores)) + 1) // 2 * 2 + 1
        return self._add(after, min(low, 0), max(high, 0), error, by_head=(head, value))

    def fetch(self, source: Form, value: Form, low: int, high: int) -> Form:
        """The value at the position whose rank (1, 2, …) is `source`; 0 fetches zero.

        The score 2·source·rank − rank² is −(rank − source)² plus a term that all keys share, so an
        error in `source` costs the winner only twice that error.
        """
        features = ((source * 2, self.rank), (ONE * -1, self.square))
        require(source.inherited() + self._score_error(features, inherited=False))
        return self._attend(self._head(features, 0, False), value, low, high, self.error(value))

    def pick(self, faults: Features, preference: Form, value: Form, low: int, high: int) -> Form:
        """The value at the faultless key of highest `preference` (1 to length), or else zero."""
        features = (*((q * -(self.length + 1), k) for q, k in faults), (ONE, preference))
        require(self._score_error(features))
        return self._attend(self._head(features, 0, True), value, low, high, self.error(value))

    def total(self, faults: Features, value: Form, most_keys: int, low: int, high: int) -> Form:
        """The sum of the values at the faultless keys.

        Softmax would give their mean. Here the start position outscores them by `sink` and takes
        nearly all the weight, which leaves each exp(-sink) however many there are.
        """
        to_start = ONE * self.sink + START * self.gap, START
        blur = self._score_error((*((q * self.gap, k) for q, k in faults), to_start))
        require(blur)
        roundings = 2 * self.length + len(value.terms) + (2 * self.sink if blur else 0) + 16
        relative = math.expm1(2 * blur) + 2 * roundings * self.roundoff
        relative += 2 * self.length * math.exp(-self.sink)
        error = most_keys * (value.size() * relative + 2 * self.error(value))
        head = self._head(tuple((q * -1, k) for q, k in faults), self.sink, True)
        return self._attend(head, value, low, high, error)
