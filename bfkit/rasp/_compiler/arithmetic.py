"""Maps of s-ops, built in a circuit."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from bfkit.errors import InputError
from bfkit.rasp._compiler import mlp, values
from bfkit.rasp._compiler.circuit import ONE, ZERO, Circuit, Form
from bfkit.rasp._compiler.values import NOWHERE, Coding, Source, View, check_count, derive
from bfkit.rasp._graph import COMPARISONS, Function, Value, plain, where

MAX_ENTRIES = 2**16  # of one table
_MAX_LINEAR = 2**20  # larger integers are treated as labels
_MAX_FREE = 64  # values of a named s-op; a table of two with more would be too long


def _is_integer(v: View) -> bool:
    return all(type(value) in (int, bool) and abs(value) <= _MAX_LINEAR for value in v.values)


def share_a_source(views: Iterable[View]) -> bool:
    return len({view.source for view in views} - {NOWHERE}) <= 1


def check_repeats(first: object, second: object) -> None:
    """Two results of a user's function on the same arguments."""
    if first != second:
        raise InputError("its function gives different answers to the same arguments")


class Arithmetic:
    """`faults` are 1 where the program would have raised."""

    def __init__(self, circuit: Circuit, vocabulary: list[Value]) -> None:
        self.circuit, self.vocabulary = circuit, vocabulary
        self.token = Source(list(range(len(vocabulary))))
        self.position = Source(list(range(circuit.length)))
        self.position.built[tuple(self.position.codes)] = circuit.rank - 1
        self.faults: list[Form] = []

    def coding(self, found: Iterable[Value]) -> Coding:
        return Coding(found, self.vocabulary)

    def number(self, v: View, code: Callable[[Value], int] = int) -> Form:
        """The view's codes in the residual stream."""
        source, outputs = v.source, [code(value) for value in v.values]
        if len(set(outputs)) == 1:
            return ONE * outputs[0]
        if source.form is not None:
            slope = (outputs[1] - outputs[0]) // (source.codes[1] - source.codes[0])
            offset = outputs[0] - slope * source.codes[0]
            if all(y == slope * x + offset for x, y in zip(source.codes, outputs)):
                return source.form * slope + offset
        shape = tuple(output - outputs[0] for output in outputs)
        if shape not in source.built:
            source.built[shape] = self._look_up(source, outputs) - outputs[0]
        return source.built[shape] + outputs[0]

    def relative(self, v: View, coding: Coding, origin: int) -> tuple[Form, int, int]:
        """Its codes minus `origin`, and their range. A head that selects nothing gives zero."""
        return self.number(v, coding) - origin, coding.codes[0] - origin, coding.codes[-1] - origin

    def _look_up(self, source: Source, outputs: list[int]) -> Form:
        if source.form is None:
            return self.circuit.embedding(outputs, source is self.token)
        return mlp.table(self.circuit, source.form, source.codes, outputs)

    def name(self, v: View, name: str) -> View:
        """The same s-op in a dimension of its own. Its readers read that, so a patch there acts."""
        coding = self.coding(v.values)
        codes = v.map(coding)
        form = self.number(codes) if v.source.form else self._look_up(v.source, codes.values)
        if form == ONE or [weight for _, weight in form.terms] != [1]:
            form = mlp.copy(self.circuit, form, coding.codes[0], coding.codes[-1])
        ((dimension, _),) = form.terms
        dimension.name, dimension.named = name, True
        if v.source is self.position:  # which the compiler knows without reading it
            first = codes.values[0]
            self.position.built[tuple(code - first for code in codes.values)] = form - first
            return v
        # Forgetting where it came from lets a patch combine it with any value of another s-op.
        source = Source(coding.codes)
        if len(coding.codes) <= _MAX_FREE:
            places = codes.map(coding.codes.index)
            source.possible = values.by_position(self.position, places, len(coding.codes))
        else:
            source = derive(self.position, [codes], lambda code: code) or source
        source.form = form
        return coding.read(source)

    def fault(self, happened: View) -> None:
        self.faults.append(self.number(happened))

    def map(self, function: Function, views: list[View]) -> View:
        if not share_a_source(views):
            if function is where:
                return self.where(*views)
            if len(views) == 2 and all(map(_is_integer, views)):
                if function in (operator.add, operator.sub):
                    return self._add(views[0], views[1].map(lambda b: function(0, b)))
                if function in COMPARISONS:
                    difference = self._add(views[0], views[1].map(operator.neg))
                    return difference.map(lambda d: function(d, 0))
        return self._tabulate(function, views)

    def _add(self, a: View, b: View) -> View:
        if (source := derive(self.position, [a, b], operator.add)) is None:
            fewer, more = sorted((np.unique(v.values).astype(int) for v in (a, b)), key=len)
            sums: set[int] = set()
            for value in fewer:
                sums.update((more + value).tolist())
                check_count(len(sums), "it can take at least")
            source = Source(sorted(sums))
        check_count(len(source.codes), "it can take")
        source.form = self.number(a) + self.number(b)
        return View(source)

    def where(self, condition: View, if_true: View, if_false: View) -> View:
        condition = condition.map(bool)
        if condition.source is NOWHERE:
            return if_true if condition.values[0] else if_false
        coding = self.coding(if_true.values + if_false.values)
        parts = [condition, if_true.map(coding), if_false.map(coding)]
        source = derive(self.position, parts, np.where) or Source(coding.codes)
        yes, no = self.number(parts[1]), self.number(parts[2])
        source.form = self._by_difference(condition, yes, no)
        if source.form is None:
            on = self.number(condition)
            branches = [(on, yes), (ONE - on, no)]
            source.form = mlp.choice(self.circuit, branches, coding.codes[0], coding.codes[-1])
        return coding.read(source)

    def _by_difference(self, condition: View, yes: Form, no: Form) -> Form | None:
        """A choice that goes by the branches' own difference, as a minimum does, is one table."""
        source = condition.source
        for sign in (1, -1):
            if source.form and (offset := (yes - no - source.form * sign).constant()) is not None:
                gaps = [(sign * x + offset) * on for x, on in zip(source.codes, condition.values)]
                return no + self.number(View(source, gaps))
        return None

    def _cases(self, digits: Sequence[View], bases: list[int]) -> View:
        """The number that has these digits: one for each combination of them that can occur."""
        varying = [digit for digit in digits if digit.source is not NOWHERE]
        if len(varying) < 2:
            return (varying or digits)[0]
        entries, source = math.prod(bases), None
        places = [math.prod(bases[i + 1 :]) for i in range(len(bases))]
        if entries < 2**53:
            source = derive(self.position, digits, lambda *x: sum(map(operator.mul, x, places)))
        check_count(len(source.codes) if source else entries, "its table would have", MAX_ENTRIES)
        source = source or Source(list(range(entries)))
        source.form = sum((self.number(x) * place for x, place in zip(digits, places)), ZERO)
        return View(source)

    def _tabulate(self, function: Function, views: list[View]) -> View:
        """Any function: number the combinations of its arguments, and look that number up."""
        sources = list(dict.fromkeys(v.source for v in views))
        places = [[i for i, v in enumerate(views) if v.source is source] for source in sources]
        digits, groups = zip(*(values.classes([views[i] for i in members]) for members in places))
        case = self._cases(digits, [len(rows) for rows in groups])

        def attempt(number: int) -> Value:
            arguments: dict[int, Value] = {}
            for members, rows in zip(places[::-1], groups[::-1]):
                number, row = divmod(number, len(rows))
                arguments.update(zip(members, rows[row]))
            try:
                return plain(function(*(arguments[i] for i in range(len(views)))))
            except Exception as error:
                return error

        results = {number: attempt(number) for number in sorted(set(case.values))}
        check_repeats(repr(results), repr({number: attempt(number) for number in results}))
        good = {n: result for n, result in results.items() if not isinstance(result, Exception)}
        if not good:
            raise InputError(f"it fails on every input ({results[case.values[0]]})")
        if len(good) < len(results):
            self.fault(case.map(lambda number: number not in good))
        stand_in = next(iter(good.values()))
        return case.map(lambda number: good.get(number, stand_in))
