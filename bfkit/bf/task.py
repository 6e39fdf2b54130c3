"""A task: the cases that a program must pass, and others that show whether it generalises."""

import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import chain, islice
from random import Random
from typing import Any, NamedTuple

import numpy as np

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.bf._kernels.interpreter import CORRECT, score_rows
from bfkit.bf.machine import LONGER_STEPS, MAX_BASE, MAX_STEPS, as_rows, check_values
from bfkit.errors import InputError

MOST_CASES, MOST_PACKED_VALUES, LONGER_CASES = 100_000, 100_000_000, 50
LONG_ENOUGH = 250  # inputs this long are not lengthened
_PATIENCE = 300  # after this many repeats in a row, a sampler is taken to have no new inputs left
_PARTS = {"cases": "case", "held_out": "held-out case", "longer": "longer case"}


class Case(NamedTuple):
    input: list[int]
    output: list[int]


Sampler = Callable[[Random], Case | None]  # None is a draw that came to nothing


@dataclass(frozen=True, repr=False)
class Task:
    """`cases`, `held_out` and `longer` take (input, output) pairs. Searches see only `cases`.

    `sampler` and `longer_sampler`, where there are any, draw a further case from a `random.Random`.
    `notes` say how a file was read.
    """

    name: str
    base: int
    cases: Sequence[Case]
    held_out: Sequence[Case] = ()
    sampler: Sampler | None = field(default=None, compare=False)
    notes: Sequence[str] = field(default=(), compare=False)
    longer: Sequence[Case] = field(default=(), compare=False, kw_only=True)
    longer_sampler: Sampler | None = field(default=None, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputError(f"a task's name must be text, not {brief(self.name)}")
        object.__setattr__(self, "base", validate.whole("base", self.base, 2, MAX_BASE))
        parts = {}
        for name, label in _PARTS.items():
            if not np.iterable(pairs := getattr(self, name)):
                raise InputError(f"{name} must be (input, output) pairs, not {brief(pairs)}")
            parts[name] = [(f"{label} {n}", pair) for n, pair in enumerate(pairs, 1)]
        if not parts["cases"]:
            raise InputError(f"task {brief(self.name)} has no training cases: give at least one")
        checked = iter(check_cases(chain(*parts.values()), self.base))
        for name, part in parts.items():
            object.__setattr__(self, name, tuple(islice(checked, len(part))))

    def __hash__(self) -> int:
        return hash((self.name, self.base, len(self.cases)))

    def __repr__(self) -> str:
        sizes = f"{len(self.cases)} cases, {len(self.held_out)} held out"
        return f"Task({self.name!r}, base {self.base}, {sizes})"

    @classmethod
    def from_function(
        cls,
        function: Callable[[list[int]], object],
        sampler: Callable[[Random], object],
        *,
        name: str = "custom",
        base: int = 256,
        cases: int = 16,
        held_out: int = 100,
        include: Iterable[Sequence[int]] = (),
        seed: int = 0,
        longer: Callable[[Random], object] | bool = True,
    ) -> "Task":
        """A task whose inputs are `sampler(rng)` and whose outputs are `function(input)`.

        `rng` is a `random.Random`. The training cases start with the inputs in `include`. No input
        is used twice, so a sampler with few inputs gives fewer cases than were asked for.

        `longer` samples the inputs of the longer cases. True lengthens the training inputs up to
        four times, if their lengths vary; False leaves the task without longer cases.
        """
        function = validate.function("function", function)
        sampler = validate.function("sampler", sampler)
        if not (callable(longer) or isinstance(longer, bool)):
            raise InputError(f"longer must be a sampler, True or False, not {brief(longer)}")
        cases = validate.whole("cases", cases, 1, MOST_CASES)
        held_out = validate.whole("held_out", held_out, 0, MOST_CASES)
        base = validate.whole("base", base, 2, MAX_BASE)
        draw, rng = partial(_draw, function, base, sampler), Random(validate.whole("seed", seed, 0))
        training = [_draw(function, base, lambda given: given, x) for x in include]
        training += draw_cases(draw, cases - len(training), rng, training)
        unseen = draw_cases(draw, held_out, rng, training)
        inputs, most = [x for x, _ in training[:100]], max(len(x) for x, _ in training)
        stretch: Any = partial(_draw, function, base, longer) if callable(longer) else None
        if longer is True and len(set(map(len, inputs))) > 1 and most < LONG_ENOUGH:
            stretch = partial(_draw_longer, function, base, inputs, most)
        long = draw_cases(stretch, LONGER_CASES, rng, training + unseen) if stretch else []
        return cls(name, base, training, unseen, draw, longer=long, longer_sampler=stretch)

    @cached_property
    def packed(self) -> tuple:
        return pack(self.cases)

    def check_printable(self) -> None:
        """Refuse a task that no search can solve, since each value written takes a step."""
        most, why = MAX_STEPS - 1, "no program can write more within its steps. Use shorter cases"
        for number, case in enumerate(self.cases, 1):
            validate.at_most(f"the output of case {number}", len(case.output), most, "values", why)

    def draw(self, sampler: Sampler | None, count: int, rng: Random, deadline: float) -> list[Case]:
        """Up to `count` cases from one of its samplers, with inputs that it does not have yet."""

        def checked(rng: Random) -> Case | None:
            # After the deadline, empty draws soon end the drawing.
            if not sampler or time.perf_counter() > deadline or (case := sampler(rng)) is None:
                return None
            return check_cases([("what the sampler drew", case)], self.base)[0]

        return draw_cases(checked, count, rng, [*self.cases, *self.held_out, *self.longer])

    def misses(self, code: str) -> list[Case]:
        """The training cases that `code` does not pass."""
        return failed(code, self.cases, self.base)

    def held_out_accuracy(self, code: str) -> float | None:
        """The share of the held-out cases that `code` passes, or None if there are none."""
        return self._accuracy(code, self.held_out, MAX_STEPS)

    def longer_accuracy(self, code: str) -> float | None:
        """The same for the longer cases, each of which may take a million steps."""
        return self._accuracy(code, self.longer, LONGER_STEPS)

    def _accuracy(self, code: str, cases: Sequence[Case], steps: int) -> float | None:
        passed = len(cases) - len(failed(code, cases, self.base, steps))
        return passed / len(cases) if cases else None


def failed(code: str, cases: Sequence[Case], base: int, steps: int = MAX_STEPS) -> list[Case]:
    """The cases that `code` does not pass."""
    score = partial(score_rows, (*as_rows([code]), np.ones(1)))
    return [case for case in cases if score(pack([case], steps), base, steps)[1][0] != CORRECT]


def check_padding(count: int, longest: int) -> None:
    what = f"a table of {count:,} cases, padded to the longest's {longest:,} values,"
    validate.at_most(what, count * longest, MOST_PACKED_VALUES, "values", "use fewer cases")


def _padded(rows: list[list[int]]) -> tuple[np.ndarray, np.ndarray]:
    """A table and its rows' lengths. Each row ends in a 0, which `,` reads after the input."""
    lengths = [len(row) for row in rows]
    check_padding(len(rows), max(lengths))
    table = np.zeros((len(rows), max(lengths) + 1), np.int32)
    for index, row in enumerate(rows):
        table[index, : len(row)] = row
    return table, np.array(lengths, np.int32)


def pack(cases: Sequence[Case], steps: int = MAX_STEPS) -> tuple:
    """Cases as compiled code reads them: (inputs, their lengths, outputs, their lengths)."""
    # No run reads more values than it has steps.
    return *_padded([x[:steps] for x, _ in cases]), *_padded([y for _, y in cases])


def visible_input(values: Sequence[int]) -> tuple[int, ...]:
    """An input as far as a program can tell: zeros at the end look like no input at all."""
    length = len(values)
    while length and values[length - 1] == 0:
        length -= 1
    return tuple(values[:length])


def check_cases(labelled: Iterable[tuple[str, object]], base: int) -> list[Case]:
    """Cases from (label, pair) items. An error names the label, which may be a file's row."""
    cases: list[Case] = []
    seen: dict[tuple[int, ...], tuple[str, Case]] = {}
    for label, pair in labelled:
        if isinstance(pair, Mapping) and {"input", "output"} <= pair.keys():
            pair = pair["input"], pair["output"]
        if not isinstance(pair, list | tuple) or len(pair) != 2:
            raise InputError(f"{label} must be an input and an output, not {brief(pair)}")
        try:
            case = Case(check_values("input", pair[0], base), check_values("output", pair[1], base))
        except ValueError as error:
            raise InputError(f"{label}: {error} (the base is {base})") from None
        earlier_label, earlier = seen.setdefault(visible_input(case.input), (label, case))
        if earlier.output != case.output:
            both = ", but ".join(f"{brief(x)} gives {brief(y)}" for x, y in (earlier, case))
            alike = "" if earlier.input == case.input else " (after its end, an input reads as 0)"
            raise InputError(f"{earlier_label} and {label} contradict each other: {both}{alike}")
        cases.append(case)
    return cases


def draw_cases(sampler: Sampler, count: int, rng: Random, known: Iterable[Case]) -> list[Case]:
    """Up to `count` cases whose inputs differ from each other and from the `known` ones."""
    seen, repeats = {visible_input(case.input) for case in known}, 0
    cases: list[Case] = []
    while len(cases) < count and repeats < _PATIENCE:
        case, repeats = sampler(rng), repeats + 1
        if case is not None and (key := visible_input(case.input)) not in seen:
            seen.add(key)
            cases.append(case)
            repeats = 0
    return cases


def _values_from(function: Callable, given: object, base: int) -> list[int]:
    """What a user's rule or sampler gives: a list of values, or a single one."""

    def convert(result: Any) -> list[int]:
        is_single = isinstance(result, int | np.integer | np.bool_)
        return check_values("it", [int(result)] if is_single else result, base)

    wanted = f"a list of whole numbers from 0 to {base - 1}"
    return validate.users_result(function, given, convert=convert, wanted=wanted)


def _draw(rule: Callable, base: int, sampler: Callable, rng: Any) -> Case:
    values = _values_from(sampler, rng, base)
    return Case(values, _values_from(rule, list(values), base))


def _draw_longer(rule: Callable, base: int, inputs: list, most: int, rng: Random) -> Case | None:
    """These inputs are of our making, so the user's rule is free to refuse them in any way."""
    with suppress(InputError):
        case = _draw(rule, base, partial(lengthen, inputs, most + 2, 4 * most), rng)
        return case if len(case.output) < MAX_STEPS else None
    return None


def between(rng: Random, low: int, high: int) -> int:
    # random() is the only method whose stream Python promises never to change.
    return low + int(rng.random() * (high - low + 1))


def lengthen(examples: Sequence[list[int]], shortest: int, longest: int, rng: Random) -> list[int]:
    """One of the examples with more values put into it, to a length from `shortest` to `longest`.

    What the examples have in common is kept: their zeros, first values that are parameters or a
    count of the rest, and lengths that go in steps, as those of pairs do.
    """
    grown = list(examples[between(rng, 0, len(examples) - 1)])
    wanted, before = between(rng, shortest, longest), len(grown)
    step = math.gcd(*(len(x) - before for x in examples))  # 0 if all have one length
    values = [value for x in examples for value in x[1:] if value] or [1]
    last = before - (grown[-1:] == [0])
    at = between(rng, min(2, last), last)
    added = wanted - before + (before - wanted) % (step or 1)
    grown[at:at] = [values[between(rng, 0, len(values) - 1)] for _ in range(added)]
    if step and all(examples) and len({len(x) - x[0] for x in examples}) == 1:
        grown[0] += added
    return grown
