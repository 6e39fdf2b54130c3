"""RASP programs as graphs. Building one computes nothing; calling it runs the evaluator."""

from __future__ import annotations

import inspect
import math
import numbers
import operator
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

from bfkit._support.validate import brief
from bfkit.errors import InputError
from bfkit.rasp import _graph, _pictures, diagrams
from bfkit.rasp._graph import COMPARISONS, LOGIC, Function, Node, Value, describe, plain, sequence
from bfkit.rasp._operand import Operand

Input = Iterable[Value]  # a string, a list or an array
SOpLike: TypeAlias = "SOp | complex | str | Input"  # see `wrap`

_RUN = 'run it first, as in program("abc").val'
_CALL = 'run it on one string or list, such as "abc" or [1, 2, 3]'
_COMPARE = "compare a key with a query first, as in (key(a) == query(b)).value(v)"
_BRACKETS = "put brackets around each comparison that & or | joins"
_example: list[Value] = list("hello")


@dataclass(frozen=True, eq=False)
class Seq(Operand):
    """An s-op's values on one input. `val` is the list, and `run` that s-op and input."""

    val: list[Value]
    layer: int = 0
    run: tuple[Node, list[Value]] | None = None

    _what = "a result, what a program gave on one input"
    _advice = {"other": "do that to the program before you run it, or to the list in .val"}

    def toseq(self) -> list[Value]:
        return self.val

    def __iter__(self) -> Iterator[Value]:
        return iter(self.val)

    def __len__(self) -> int:
        return len(self.val)

    def __bool__(self) -> bool:
        return True

    def __getitem__(self, position: int) -> Value:
        return self.val[position]

    def __contains__(self, value: Value) -> bool:
        return value in self.val

    def __eq__(self, other: object) -> bool:
        return self.val == list(other) if isinstance(other, Seq | list) else NotImplemented

    __ne__ = object.__ne__

    def __repr__(self) -> str:
        return repr(self.val)


class Sel(Seq):
    """A selector's pattern on one input. `val` is indexed [key][query]."""


class Program(Node, Operand):
    """What s-ops and selectors share: they can be named, run and drawn."""

    _quoted = describe

    def name(self, name: str) -> Self:
        """The same program, under a name that pictures and error messages use."""
        return replace(self, label=str(name))

    def input(self, example: Input) -> _pictures.Picture:
        """A picture of the layers, attention patterns and values on `example`."""
        return _pictures.draw(self, sequence(example, "the example"))

    def __call__(self, input: SOp | Input | None = None, *more: object) -> Any:
        """The result on a string or list. Given an s-op, the program that reads its output."""
        if input is None or more:
            self._refuse("call")
        if isinstance(input, SOp):
            rebuilt: dict[Node, Node] = {}
            for node in self.nodes:
                parts = tuple(rebuilt[part] for part in node.parts)
                rebuilt[node] = input if node.kind == "tokens" else replace(node, parts=parts)
            return rebuilt[self]
        example = sequence(input, "the input")
        values = _graph.listed(self, _graph.evaluate(self, example)[self])
        return (Sel if self.is_selector else Seq)(values, self.layers, (self, example))

    def __repr__(self) -> str:
        return f"<{describe(self)}: {self.layers} layers, {self.heads} heads>"

    def _repr_html_(self) -> str:
        return _pictures.on_example(self, _example)._repr_html_()

    def _repr_svg_(self) -> str:
        return _pictures.on_example(self, _example)._repr_svg_()


def _check_function(function: Function, parts: tuple[object, ...], usage: str) -> None:
    if not (callable(function) and parts) or isinstance(function, Operand):
        raise InputError(f"this takes a function, as in {usage}, and got {brief(function)}")


class SOp(Program):
    """A sequence operation: one value at each position of the input."""

    _what = "an s-op, a rule that gives a value at every position"
    _advice = {
        "value width": f"only a selector has that, so {_COMPARE}",
        "val toseq": _RUN,
        "call": _CALL,
        "getitem setitem len": "for [i], len and sum use rasp.index(i, sop), rasp.length() and "
        f"rasp.cumsum(sop), or {_RUN}",
        "contains": "use sop.has(collection) at each position, or (key(sop) == query(x)).width()",
        "bool": "`if`, `and`, `or`, `not`, `in`, `max` and `a < b < c` cannot test it, so "
        f"use where(...), &, | and ~, and {_BRACKETS}",
        "other": "to apply a Python function f to each value, write sop.map(f)",
    }

    @staticmethod
    def zip(function: Function, *sops: SOpLike) -> SOp:
        """`function` of the s-ops' values, position by position."""
        _check_function(function, sops, "a.map(str) or rasp.SOp.zip(max, a, b)")
        return SOp("map", tuple(map(wrap, sops)), function)

    _operate = zip

    def map(self, function: Function) -> SOp:
        return SOp.zip(function, self)

    def has(self, collection: Container[Value]) -> SOp:
        """Whether each value is in `collection`."""
        if isinstance(collection, Program | Side) or not isinstance(collection, Container):
            raise InputError(f'.has takes a collection, such as "aeiou", not {brief(collection)}')
        return self.map(lambda value: value in collection)

    def round(self) -> SOp:
        return self.map(round)

    def cos(self) -> SOp:
        return self.map(math.cos)

    def sin(self) -> SOp:
        return self.map(math.sin)

    def __round__(self, digits: int | None = None) -> SOp:
        return self.map(lambda value: round(value, digits))


class Selector(Program):
    """An attention pattern: for each query position, the key positions that it selects."""

    _what = "a selector, a pattern of which positions select which"
    _advice = {
        "val toseq": _RUN,
        "call": _CALL,
        "bool": f"`if`, `and`, `or` and `not` cannot test it, so use &, | and ~, and {_BRACKETS}",
        "other": "make an s-op of it first, with .value(v) or .width()",
    }

    @staticmethod
    def zip(function: Function, *selectors: Selector) -> Selector:
        _check_function(function, selectors, "rasp.Selector.zip(max, s, t)")
        return Selector("join", tuple(map(_selector, selectors)), function)

    def _operate(self, function: Function, *operands: Any) -> Selector:
        if function not in (*LOGIC, operator.eq, operator.ne, operator.not_):
            self._refuse("other")
        return Selector.zip(function, *operands)

    def value(self, values: SOpLike, default: Value = 0) -> SOp:
        """The sum of the selected values. One passes through as it is; none gives `default`."""
        return aggregate(self, values, default)

    def width(self) -> SOp:
        """How many keys each query selects."""
        return self.value(1)


class Side(Operand):
    """A key or a query, waiting to be compared with the other."""

    _what = "only half of a selector"
    _advice = {
        "operator map has round sin cos name": "work on the s-op inside the brackets, as in "
        "key(indices + 1) or query(tokens.map(f))",
        "comparison": "compare key(...) with query(...), so write query(...) around one side and "
        f"key(...) around the other, and {_BRACKETS}",
        "other": _COMPARE,
    }

    def __init__(self, sop: SOpLike) -> None:
        self.sop = wrap(sop)

    def _operate(self, function: Function, *operands: Any) -> Selector:
        if function not in (*COMPARISONS, operator.and_, operator.or_):
            self._refuse("operator")
        other = operands[1] if operands[0] is self else operands[0]
        if isinstance(self, Key) and isinstance(other, Query):
            return select(self.sop, other.sop, function)
        if isinstance(self, Query) and isinstance(other, Key):
            return NotImplemented  # so Python asks the key, with the comparison mirrored
        self._refuse("comparison")

    def __repr__(self) -> str:
        return f"{type(self).__name__.lower()}({describe(self.sop)})"

    def _repr_html_(self) -> str:
        return self.sop._repr_html_()


class Key(Side):
    """What each position offers to be matched on."""


class Query(Side):
    """What each position looks for."""


def _selector(value: object) -> Selector:
    if not isinstance(value, Selector):
        raise InputError(f"{brief(value)} is not a selector: make one like key(a) == query(b)")
    return value


def wrap(value: SOpLike) -> SOp:
    """Numbers and single characters broadcast. Lists and longer strings are literal."""
    if isinstance(value, SOp):
        return value
    if isinstance(value, Selector | Side):
        value._refuse("other")
    data = plain(value)
    if isinstance(data, numbers.Number) or (isinstance(data, str) and len(data) == 1):
        return SOp("constant", data=data)
    if inspect.isroutine(data):
        advice = "call it, as in rasp.length(), or apply it to one with sop.map(f)"
        raise InputError(f"`{data.__name__}` is a function, not an s-op: {advice}")
    return SOp("literal", data=tuple(sequence(data, "anything but an s-op or a number")))


def raw(values: Input) -> SOp:
    """A literal sequence, whatever the input."""
    return SOp("literal", data=tuple(sequence(values)))


def select(keys: SOpLike, queries: SOpLike, predicate: Function) -> Selector:
    """Position i selects every j for which `predicate(keys[j], queries[i])` holds."""
    _check_function(predicate, (keys, queries), "rasp.select(a, b, lambda k, q: k < q)")
    return Selector("select", (wrap(keys), wrap(queries)), predicate)


def aggregate(selector: Selector, values: SOpLike, default: Value = 0, name: str = "") -> SOp:
    """The same as `selector.value(values, default)`."""
    if isinstance(default, Program | Side):
        raise InputError(f"the default must be one plain value, not {default!r}: use where(...)")
    return SOp("aggregate", (_selector(selector), wrap(values)), data=plain(default), label=name)


def where(condition: SOpLike, if_true: SOpLike, if_false: SOpLike) -> SOp:
    """RASP's `if`, position by position. Both branches are computed everywhere."""
    return SOp.zip(_graph.where, condition, if_true, if_false)


def draw(thing: Operand | None = None, example: Input | None = None) -> _pictures.Picture:
    """A picture of a program on `example`, of the run behind a result, or else of a block."""
    if thing is None:
        return diagrams.transformer_block()
    if isinstance(thing, Seq) and thing.run and example is None:
        return _pictures.draw(*thing.run)
    program: Any = thing.sop if isinstance(thing, Side) else thing
    program = program if isinstance(program, Program) else wrap(program)
    return program.input(_example if example is None else example)


def set_example(example: Input) -> None:
    """Choose the input on which a program is drawn when none is given; at first, "hello"."""
    _example[:] = sequence(example)


key, query = Key, Query
tokens = identity = SOp("tokens")
indices = SOp("indices")
