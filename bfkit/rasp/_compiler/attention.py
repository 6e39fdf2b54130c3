"""Turns an aggregate into attention heads.

Its selector first becomes `cases`: for each head, tables of which key passes for which query.
"""

import itertools
import math
import numbers
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bfkit.errors import InputError
from bfkit.rasp._compiler import mlp
from bfkit.rasp._compiler.arithmetic import Arithmetic, check_repeats, share_a_source
from bfkit.rasp._compiler.circuit import ONE, ZERO, Features, Form
from bfkit.rasp._compiler.values import NOWHERE, Source, View, by_position, check_count, classes
from bfkit.rasp._graph import Node, Value, column, compare, join

MAX_COMPARISONS, MAX_HEADS, MAX_PAIRS, MAX_FEATURES = 12, 64, 2**24, 1024
_FEW = 64  # kinds of key that are simply given a feature each


class Test(NamedTuple):
    """A key passes if `passes[queries' value, keys' value]`."""

    queries: View
    keys: View
    passes: np.ndarray


def _combine(selector: Node, patterns: dict[Node, np.ndarray]) -> np.ndarray:
    """The selector's pattern, given those of its comparisons."""
    for node in sorted(selector.walk(lambda part: part.kind == "join"), key=lambda n: n.serial):
        if node.kind == "join":
            patterns[node] = join(node.function, [patterns[part] for part in node.parts])
    return patterns[selector]


def _test(selector: Node, views: dict[Node, View]) -> Test:
    """A selector whose keys all depend on one source, and whose queries do too."""
    leaves = sorted(selector.comparisons, key=lambda leaf: leaf.serial)
    keys, key_rows = classes([views[leaf.parts[0]] for leaf in leaves])
    queries, query_rows = classes([views[leaf.parts[1]] for leaf in leaves])
    check_count(len(key_rows) * len(query_rows), "its pairs of key and query number", MAX_PAIRS)
    sides = list(zip(leaves, map(column, zip(*key_rows)), map(column, zip(*query_rows))))
    try:
        patterns, again = ([compare(leaf.function, k, q) for leaf, k, q in sides] for _ in range(2))
    except Exception as error:
        raise InputError(f"some of its keys and queries cannot be compared ({error})") from None
    check_repeats(*([pattern.tobytes() for pattern in each] for each in (patterns, again)))
    return Test(queries, keys, _combine(selector, dict(zip(leaves, patterns))))


def _disjoint(truth: np.ndarray, tests: list[Test]) -> Iterator[list[Test]]:
    """A truth table as lists of tests that must all pass. No key passes two lists."""
    if truth.all():
        yield []
    elif truth.any() and np.array_equal(truth[0], truth[1]):
        yield from _disjoint(truth[0], tests[1:])
    elif truth.any():
        for half, passes in ((truth[1], tests[0].passes), (truth[0], ~tests[0].passes)):
            for rest in _disjoint(half, tests[1:]):
                yield [tests[0]._replace(passes=passes), *rest]


def _cases(selector: Node, views: dict[Node, View]) -> list[list[Test]]:
    """One list of tests for each head. A score can say "and"; "or" takes several heads."""
    leaves = sorted(selector.comparisons, key=lambda leaf: leaf.serial)
    if all(share_a_source(views[leaf.parts[i]] for leaf in leaves) for i in (0, 1)):
        return [[_test(selector, views)]]
    check_count(len(leaves), "its selector's comparisons number", MAX_COMPARISONS)
    truth = _combine(selector, dict(zip(leaves, np.indices((2,) * len(leaves)).astype(bool))))
    cases = list(_disjoint(truth, [_test(leaf, views) for leaf in leaves]))
    check_count(len(cases), "its selector's heads would number", MAX_HEADS)
    return cases


def _kinds(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows, and which of them each row is."""
    seen: dict[bytes, int] = {}
    kind = np.array([seen.setdefault(row.tobytes(), len(seen)) for row in matrix])
    return matrix[np.unique(kind, return_index=True)[1]], kind


def _by_digits(test: Test) -> list[list[Test]]:
    """An order or an equality among n values, as tests on two digits of √n values each."""
    rows, kind = _kinds(test.passes)
    if len(rows) <= _FEW:
        return [[test]]
    base = math.isqrt(len(rows)) + 1

    def digit(place: int, queries: np.ndarray, holds: np.ufunc, keys: np.ndarray) -> Test:
        q, k = (np.divmod(side, base)[place].tolist() for side in (queries, keys))
        passes = holds.outer(range(base + 1), range(base + 1))
        return Test(test.queries.map(q.__getitem__), test.keys.map(k.__getitem__), passes)

    level, needed = rows.sum(axis=1).argsort().argsort()[kind], (~rows).sum(axis=0)
    if np.array_equal(test.passes, level[:, None] >= needed):
        tied = [digit(0, level, np.equal, needed), digit(1, level, np.greater_equal, needed)]
        return [[digit(0, level, np.greater, needed)], tied]
    owner = np.where(rows.any(axis=0), rows.argmax(axis=0), len(rows))
    if np.array_equal(test.passes, kind[:, None] == owner):
        return [[digit(0, kind, np.equal, owner), digit(1, kind, np.equal, owner)]]
    return [[test]]


def _somewhere(position: Source, side: View, matrix: np.ndarray) -> np.ndarray:
    """For each position, the union of the matrix's rows for the values that `side` has there."""
    if side.source is position:
        return matrix[side.values]
    if (possible := by_position(position, side, len(matrix))) is not None:
        return possible.astype(np.float32) @ matrix > 0
    return np.broadcast_to(matrix[side.values].any(axis=0), (len(position.codes), matrix.shape[1]))


class Attention:
    """The heads of one selector.

    `must` is what it selects on every input of full length, and `may` what it selects on some. At
    each position it selects from `least` to `most` keys.
    """

    def __init__(self, arithmetic: Arithmetic, selector: Node, views: dict[Node, View]) -> None:
        self.arithmetic, self.circuit = arithmetic, arithmetic.circuit
        self.cases, self.length = _cases(selector, views), self.circuit.length
        self.must, self.may = np.zeros((2, self.length, self.length), bool)
        for tests in self.cases:
            self.must |= np.all([~self._possibly(test, ~test.passes) for test in tests], axis=0)
            self.may |= np.all([self._possibly(test, test.passes) for test in tests], axis=0)
        self.least = (np.tril(self.must) if self.circuit.padded else self.must).sum(axis=1)
        self.most = self.may.sum(axis=1)

    def _possibly(self, test: Test, outcome: np.ndarray) -> np.ndarray:
        position = self.arithmetic.position
        return _somewhere(position, test.keys, _somewhere(position, test.queries, outcome).T).T

    def aggregate(self, values: View, default: Value) -> View:
        if not self.most.any():
            return View(NOWHERE, [default])
        if [len(tests) for tests in self.cases] == [1]:
            queries, keys, passes = self.cases[0][0]
            if keys.source in (NOWHERE, self.arithmetic.position):
                pattern = passes[:, np.broadcast_to(keys.values, self.length)]
                if pattern.sum(axis=1).max() <= 1:
                    return self._fetch(queries, pattern, values, default)
        kinds = set(map(type, values.values))
        if kinds == {int} and type(default) is int and default == 0:
            return self._sum(values)
        if kinds not in ({int}, {bool}, {float}) or "-0.0" in map(repr, values.values):
            return self._mixture(values, default)
        # With one type of number, the sum and the number of keys are enough to tell the result.
        total, count = self._sum(values), self._count().map(lambda keys: min(keys, 2))
        if kinds == {bool}:  # one True passes through, and two make 2
            return self.arithmetic.map(lambda t, n: (default, bool(t), t)[n], [total, count])
        return self.arithmetic.where(count, total, View(NOWHERE, [default]))

    def _mixture(self, values: View, default: Value) -> View:
        """One value of any type passes through. Several are summed, or else are a fault."""
        only, several = self._only(values, default)
        summable = [value for value in values.values if isinstance(value, numbers.Number)]
        if not summable:
            if self.must.sum(axis=1).max() > 1:
                raise InputError("it selects several values, and only numbers can be summed")
            self.arithmetic.fault(several)
            return only
        if len(summable) < len(values.values):
            others = self._sum(values.map(lambda value: not isinstance(value, numbers.Number)))
            fails = self.arithmetic.where(several, others.map(bool), View(NOWHERE, [False]))
            self.arithmetic.fault(fails)
            values = values.map(lambda v: v if isinstance(v, numbers.Number) else summable[0])
        return self.arithmetic.where(several, self._sum(values), only)

    @cached_property
    def _faults(self) -> list[Features]:
        """For each head, features whose products add up to the number of tests that a key fails.

        Comparing by digits takes a few more heads, but far narrower ones.
        """
        heads, ways = self.cases, [[_by_digits(test) for test in tests] for tests in self.cases]
        if sum(math.prod(map(len, pieces)) for pieces in ways) <= MAX_HEADS:
            heads = [sum(chosen, []) for pieces in ways for chosen in itertools.product(*pieces)]
        return [tuple(pair for test in tests for pair in self._features(test)) for tests in heads]

    def _features(self, test: Test) -> Iterator[tuple[Form, Form]]:
        """One for each kind of query, or for each kind of key if those are fewer."""
        by_query, by_key = _kinds(~test.passes), _kinds(~test.passes.T)
        flipped = len(by_key[0]) < len(by_query[0])
        rows, kind = by_key if flipped else by_query
        one_hot, other = (test.keys, test.queries) if flipped else (test.queries, test.keys)
        check_count(len(rows), "its selector's kinds of key number", MAX_FEATURES)
        for number in np.flatnonzero(rows.any(axis=1)):
            a = self.arithmetic.number(one_hot, (1 * (kind == number)).tolist().__getitem__)
            b = self.arithmetic.number(other, (1 * rows[number]).tolist().__getitem__)
            if a != ZERO and b != ZERO:
                yield (b, a) if flipped else (a, b)

    def _fetch(self, queries: View, pattern: np.ndarray, values: View, default: Value) -> View:
        """Each query's value names at most one position."""
        found = pattern.any(axis=1)
        may_overrun = self.circuit.padded and np.triu(self.may, 1).any()
        may_miss = may_overrun or not found.all()
        coding = self.arithmetic.coding([*values.values, default] if may_miss else values.values)
        origin = coding(default) if may_miss else 0
        value, low, high = self.arithmetic.relative(values, coding, origin)
        if may_overrun and value.reads_position():
            value = mlp.copy(self.circuit, value, low, high)  # an MLP writes zero on the padding
        ranks = np.where(found, pattern.argmax(axis=1) + 1, 0).tolist()
        source = self.arithmetic.number(queries, ranks.__getitem__)
        fetched = self.circuit.fetch(source, value, low, high)
        return coding.read(Source(coding.codes, fetched + origin))

    def _only(self, values: View, default: Value) -> tuple[View, View]:
        """The value where at most one key is selected, and whether there are several."""
        coding = self.arithmetic.coding([*values.values, default])
        origin, rank = coding(default), self.circuit.rank
        value, low, high = self.arithmetic.relative(values, coding, origin)
        earliest = ONE * (self.length + 1) - rank
        picks = (self.circuit.pick(f, earliest, value, low, high) for f in self._faults)
        picked, spread, name = sum(picks, ZERO), ZERO, self.circuit.name
        self.circuit.name += ": just one?"  # in heads of its own, which a patch of the value spares
        for features in self._faults:
            # From the first selected key to the last, inclusive: 0 for none and 1 for one.
            spread += self.circuit.pick(features, rank, rank, 0, self.length)
            spread -= self.circuit.pick(features, earliest, rank - 1, 0, self.length)
        self.circuit.name, heads = name, len(self._faults)
        several = View(Source(list(range(self.length * heads + 1)), spread)).map(lambda n: n > 1)
        if heads > 1:  # where two heads both find a key, their sum is no value's code
            flag = self.arithmetic.number(several)
            picked = mlp.choice(self.circuit, [(ONE - flag, picked)], heads * low, heads * high)
        return coding.read(Source(coding.codes, picked + origin)), several

    def _count(self) -> View:
        if np.array_equal(self.least, self.most):
            return View(self.arithmetic.position, self.most.tolist())
        return self._whole_sum(View(NOWHERE, [1]))

    def _sum(self, values: View) -> View:
        kinds = set(map(type, values.values))
        if kinds <= {int, bool}:
            return self._whole_sum(values.map(int))
        if not (kinds <= {int, bool, float} and all(map(math.isfinite, values.values))):
            raise InputError("precision: only integers and finite floats can be summed")
        scale = max(value.as_integer_ratio()[1] for value in values.values)
        if scale > 2**20 or max(map(abs, values.values)) * scale * self.length >= 2**53:
            advice = "scale its values to whole numbers"
            raise InputError(f"precision: floating point would round this sum; {advice}")
        total = self._whole_sum(values.map(lambda value: int(value * scale)))
        as_float = total.map(lambda whole: whole / scale)
        if kinds == {float}:
            return as_float
        floats = self._whole_sum(values.map(lambda value: int(type(value) is float)))
        return self.arithmetic.where(floats, as_float, total.map(lambda whole: whole // scale))

    def _whole_sum(self, values: View) -> View:
        step, most = math.gcd(*values.values) or 1, int(self.most.max())
        smallest, largest = min(values.values) // step, max(values.values) // step
        low, high = most * min(smallest, 0), most * max(largest, 0)
        check_count(high - low + 1, "its sum can take")
        value = self.arithmetic.number(values, lambda v: v // step)
        total = sum((self.circuit.total(f, value, most, low, high) for f in self._faults), ZERO)
        lows = np.minimum(self.least * smallest, self.most * smallest)
        highs = np.maximum(self.least * largest, self.most * largest)
        codes = np.arange(lows.min(), highs.max() + 1)
        possible = (lows[:, None] <= codes) & (codes <= highs[:, None])
        return View(Source(codes.tolist(), total, possible=possible)).map(lambda code: code * step)
