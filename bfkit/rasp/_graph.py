"""The graph behind s-ops and selectors: its nodes, their names, and their values on an input.

The values are exactly those of plain Python, and nothing is kept between calls. An s-op gives a
column: an array of booleans, of small integers or of Python objects. NumPy works on the first two,
and the map's own function on the third. A selector gives a pattern: see `matrix`.
"""

from __future__ import annotations

import itertools
import numbers
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

import numpy as np

from bfkit._support.validate import brief
from bfkit.errors import InputError

Value = Any  # what stands at one position: a map may give any Python object
Function = Callable[..., Value]

MAX_POSITIONS, MAX_ATTENDED = 1_000_000, 10_000
_SMALL = 2**31  # the product of two such integers still fits 64 bits

# Tuples, because a user's function may have no hash.
COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
LOGIC = (operator.and_, operator.or_, operator.xor)
_ARITHMETIC = (operator.add, operator.sub, operator.mul)
_DIVISIONS = (operator.floordiv, operator.mod)
_OTHERS = (operator.truediv, operator.pow, operator.lshift, operator.rshift)
_OPERATORS = COMPARISONS + LOGIC + _ARITHMETIC + _DIVISIONS + _OTHERS
_SYMBOLS = "== != < <= > >= & | ^ + - * // % / ** << >>"  # of those operators, in their order


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An s-op or a selector. `data` holds a constant, a literal or an aggregate's default."""

    kind: Literal["tokens", "indices", "constant", "literal", "map", "select", "join", "aggregate"]
    parts: tuple[Node, ...] = ()
    function: Function = None  # type: ignore[assignment]  # only maps and selectors have one
    data: Value = None
    label: str = ""
    layers: int = field(init=False)
    serial: int = field(init=False, default_factory=itertools.count().__next__)

    def __post_init__(self) -> None:
        below = max((part.layers for part in self.parts), default=0)
        object.__setattr__(self, "layers", below + (self.kind == "aggregate"))

    def walk(self, is_wanted: Callable[[Node], bool]) -> list[Node]:
        """This node, its wanted parts, their wanted parts and so on, from left to right."""
        found: dict[Node, None] = {}
        stack = [self]
        while stack:  # and no recursion, since a program may be thousands of nodes deep
            if (node := stack.pop()) not in found:
                found[node] = None
                stack.extend(filter(is_wanted, reversed(node.parts)))
        return list(found)

    @cached_property
    def nodes(self) -> list[Node]:
        """Everything this is built from, in the order it was written, and so itself last."""
        return sorted(self.walk(lambda _: True), key=lambda node: node.serial)

    @property
    def heads(self) -> int:
        return sum(node.kind == "aggregate" for node in self.nodes)

    @property
    def is_selector(self) -> bool:
        return self.kind in ("select", "join")

    @property
    def comparisons(self) -> list[Node]:
        """Those that a selector joins, from left to right."""
        return [node for node in self.walk(lambda part: part.is_selector) if node.kind == "select"]


def describe(node: Node, depth: int = 2) -> str:
    """A node's name or, if it has none, the top of its formula."""
    if node.kind == "literal":
        return node.label or "raw(…)"
    if node.label or not node.parts:
        return node.label or (repr(node.data) if node.kind == "constant" else node.kind)
    if depth == 0:
        return "…"
    parts = [describe(part, depth - 1) for part in node.parts]
    if node.kind == "aggregate":
        return f"({describe(node.parts[0], depth)}).value({parts[1]})"
    if node.kind == "select":
        parts = [f"key({parts[0]})", f"query({parts[1]})"]
    if node.function in _OPERATORS:
        parts = [f"({part})" if " " in part and node.kind != "select" else part for part in parts]
        return f" {_SYMBOLS.split()[_OPERATORS.index(node.function)]} ".join(parts)
    called = getattr(node.function, "__name__", "map").replace("<lambda>", "map").rstrip("_")
    return f"{called}({', '.join(parts)})"


def owners(program: Node) -> dict[Node, str]:
    """For each node, its own name or that of the first named s-op built from it."""
    names: dict[Node, str] = {}
    for node in program.nodes:
        if node.label:
            names.update(dict.fromkeys(node.walk(lambda part: part not in names), node.label))
    return names


def full_name(node: Node, program: Node) -> str:
    owner = owners(program).get(node)
    return f"`{describe(node)}`" + (f" in `{owner}`" if owner and not node.label else "")


def plain(value: Value) -> Value:
    return value.item() if isinstance(value, np.generic) else value


def sequence(values: object, what: str = "a sequence") -> list[Value]:
    """A string, list, array or earlier result as a list of plain values."""
    is_unordered = isinstance(values, Mapping | set | frozenset)
    if not isinstance(values, Iterable) or is_unordered or getattr(values, "ndim", 1) == 0:
        raise InputError(f"{what} must be a string or a list, not {brief(values)}")
    found = list(itertools.islice(values, MAX_POSITIONS + 1))
    if len(found) > MAX_POSITIONS:
        raise InputError(f"{what} has over {MAX_POSITIONS:,} items, which is too many")
    return found if type(values) is str else [plain(value) for value in found]


def column(values: Sequence[Value]) -> np.ndarray:
    kinds = set(map(type, values))
    if any(issubclass(kind, np.generic) for kind in kinds):
        return column([plain(value) for value in values])
    if any(issubclass(kind, Node) for kind in kinds):
        raise InputError("a value cannot be an s-op; to map several, write rasp.SOp.zip(f, a, b)")
    if kinds == {bool} or (kinds == {int} and min(values) > -_SMALL and max(values) < _SMALL):
        return np.array(values, dtype=kinds.pop())
    return np.fromiter(values, dtype=object, count=len(values))


def _bounded(integers: np.ndarray) -> np.ndarray:
    return integers if np.abs(integers).max(initial=0) < _SMALL else integers.astype(object)


def where(condition: Value, if_true: Value, if_false: Value) -> Value:
    return if_true if condition else if_false


def _choose(condition: np.ndarray, if_true: np.ndarray, if_false: np.ndarray) -> np.ndarray:
    if if_true.dtype == if_false.dtype:
        return np.where(condition, if_true, if_false)
    return column(np.where(condition, if_true.astype(object), if_false.astype(object)).tolist())


def _map(function: Function, columns: list[np.ndarray]) -> np.ndarray:
    if function is where:
        return _choose(*columns)
    if len(columns) == 2 and all(values.dtype != object for values in columns):
        if function in COMPARISONS + LOGIC:
            return _bounded(function(*columns))
        if function in _ARITHMETIC or (function in _DIVISIONS and columns[1].all()):
            return _bounded(function(columns[0].astype(int), columns[1]))  # True + True is 2
    lists = [values.tolist() for values in columns]
    results: list[Value] = []
    try:
        results.extend(map(function, *lists))
    except Exception as error:
        given = " and ".join(brief(values[len(results)]) for values in lists)
        raise InputError(f"at position {len(results)} it gets {given} ({error!s:.200})") from error
    return column(results)


def compare(predicate: Function, keys: np.ndarray, queries: np.ndarray) -> np.ndarray:
    if len(keys) * len(queries) > MAX_ATTENDED**2:
        raise InputError(f"attention compares all pairs, of up to {MAX_ATTENDED:,} positions")
    on_arrays = predicate if predicate in COMPARISONS else np.frompyfunc(predicate, 2, 1)
    return on_arrays(keys, queries[:, None]).astype(bool, copy=False)


def matrix(pattern: np.ndarray) -> np.ndarray:
    """A pattern as booleans, [query, key].

    That of `key(indices) == query(positions)` is kept as just those positions until it is needed.
    """
    if pattern.dtype == bool:
        return pattern
    return compare(operator.eq, np.arange(len(pattern)), pattern)


def join(function: Function, patterns: list[np.ndarray]) -> np.ndarray:
    """A function of patterns, through its truth table."""
    cases = itertools.product([False, True], repeat=len(patterns))
    truth = np.array([bool(function(*case)) for case in cases]).reshape((2,) * len(patterns))
    return truth[tuple(matrix(pattern).view(np.uint8) for pattern in patterns)]


def _aggregate(pattern: np.ndarray, values: np.ndarray, default: Value) -> np.ndarray:
    if pattern.dtype != bool:
        sources, counts = pattern, (pattern >= 0) & (pattern < len(values))
    else:
        sources, counts = pattern.argmax(axis=1), pattern.sum(axis=1)
    result = values.take(sources, mode="clip")
    if not counts.all():
        result = _choose(counts, result, column([default]))
    if counts.max() <= 1:
        return result
    if values.dtype != object:
        return _choose(counts > 1, _bounded(pattern @ values.astype(int)), result)
    items = result.tolist()
    for row in np.flatnonzero(counts > 1):
        selected = values[pattern[row]].tolist()
        if not all(isinstance(value, numbers.Number) for value in selected):
            raise InputError(f"position {row} gets {brief(selected)}: only numbers can be summed")
        items[row] = sum(selected)
    return column(items)


def apply(node: Node, parts: list[np.ndarray], tokens: np.ndarray) -> np.ndarray:
    """One node's value, given those of its parts."""
    if len(set(lengths := [len(part) for part in parts])) > 1:
        raise InputError(
            f"it joins sequences of unequal length ({' and '.join(map(str, lengths))}); a list, "
            "or a string of several characters, stands for a whole sequence"
        )
    match node.kind:
        case "map":
            return _map(node.function, parts)
        case "constant":
            return column([node.data]).repeat(len(tokens))
        case "select":
            by_position = node.parts[0].kind == "indices" and node.function is operator.eq
            is_look_up = by_position and parts[1].dtype == int
            return parts[1] if is_look_up else compare(node.function, *parts)
        case "aggregate":
            return _aggregate(parts[0], parts[1], node.data) if lengths[0] else parts[1]
        case "join":
            return join(node.function, parts)
        case "literal":
            return column(node.data)
    return np.arange(len(tokens)) if node.kind == "indices" else tokens


def evaluate(program: Node, input: Sequence[Value]) -> dict[Node, np.ndarray]:
    """The value of every node of `program` on `input`."""
    tokens = column(input)
    values: dict[Node, np.ndarray] = {}
    for node in program.nodes:
        try:
            values[node] = apply(node, [values[part] for part in node.parts], tokens)
        except Exception as error:
            raise InputError(f"cannot compute {full_name(node, program)}: {error}") from error
    return values


def listed(node: Node, value: np.ndarray) -> list[Value]:
    """A node's value as users get it. A selector's is [key][query], as in raspy."""
    return (matrix(value).T if node.is_selector else value).tolist()
