"""A task: the cases that a program must pass, and others that show whether it generalises."""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.bf._kernels.interpreter import CORRECT, score_rows
from bfkit.bf._lengthening import Lengthener
from bfkit.bf.machine import LONGER_STEPS, MAX_BASE, MAX_STEPS, as_rows, check_values, run
from bfkit.errors import InputError

# After this many repeats in a row, a sampler is taken to have no new inputs left.
_PATIENCE = 300
MOST_CASES, LONGER_CASES = 100_000, 50
LONG_ENOUGH = 250  # inputs this long are not lengthened
MOST_PACKED_VALUES = 100_000_000
_PARTS = {"cases": "case", "held_out": "held-out case", "longer": "longer case"}


class Case(NamedTuple):
    input: list[int]
    output: list[int]


Sampler = Callable[[random.Random], Case | None]  # None is a draw that came to nothing


class Packed(NamedTuple):
    """Cases as the compiled code reads them: one padded row each."""

    inputs: np.ndarray
    targets: np.ndarray
    target_lengths: np.ndarray
    input_lengths: np.ndarray


def pack(cases: Sequence[Case], steps: int = MAX_STEPS) -> Packed:
    """Every row ends in at least one 0, which is what `,` reads once the input has run out."""

    def padded(rows: list[list[int]]) -> np.ndarray:
        longest = max(map(len, rows))
        if len(rows) * longest > MOST_PACKED_VALUES:
            raise InputError(
                f"{len(rows):,} cases, padded to the longest's {longest:,} values, pass the limit "
                f"of {MOST_PACKED_VALUES:,} values: use fewer or shorter cases"
            )
        table = np.zeros((len(rows), longest + 1), np.int32)
        for index, row in enumerate(rows):
            table[index, : len(row)] = row
        return table

    # No run reads more values than it has steps.
    inputs, outputs = [case.input[:steps] for case in cases], [case.output for case in cases]
    lengths = [np.array([len(row) for row in rows], np.int32) for rows in (outputs, inputs)]
    return Packed(padded(inputs), padded(outputs), *lengths)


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
            alike = "" if earlier.input == case.input else " (a used-up input reads as 0)"
            raise InputError(
                f"{earlier_label} and {label} contradict each other: {brief(earlier.input)} gives "
                f"{brief(earlier.output)}, but {brief(case.input)} gives "
                f"{brief(case.output)}{alike}"
            )
        cases.append(case)
    return cases


def draw_cases(
    sampler: Sampler, count: int, rng: random.Random, known: Iterable[Case]
) -> list[Case]:
    """Up to `count` cases whose inputs differ from each other and from the `known` ones."""
    seen = {visible_input(case.input) for case in known}
    cases: list[Case] = []
    repeats = 0
    while len(cases) < count and repeats < _PATIENCE:
        case = sampler(rng)
        repeats += 1
        if case is not None and (key := visible_input(case.input)) not in seen:
            seen.add(key)
            cases.append(case)
            repeats = 0
    return cases


@dataclass(frozen=True)
class _RuleSampler:
    function: Callable[[list[int]], object]
    draw_input: Callable[[random.Random], object]
    base: int

    def case(self, drawn: object) -> Case:
        values = check_values("the sampler's input", _listed(drawn), self.base)
        output = _listed(self.function(list(values)))
        return Case(values, check_values(f"the output for {brief(values)}", output, self.base))

    def __call__(self, rng: random.Random) -> Case:
        return self.case(self.draw_input(rng))


class _GuessingSampler(_RuleSampler):
    """For inputs of our making, which the user's rule is free to refuse in any way."""

    def __call__(self, rng: random.Random) -> Case | None:  # type: ignore[override]
        try:
            case = super().__call__(rng)
        except Exception:
            return None
        return case if len(case.output) < MAX_STEPS else None


def _longer_sampler(draw: _RuleSampler, longer: object, cases: list[Case]) -> Sampler | None:
    if callable(longer):
        return _RuleSampler(draw.function, longer, draw.base)
    if not isinstance(longer, bool):
        raise InputError(f"longer must be a sampler, True or False, not {brief(longer)}")
    most = max(len(case.input) for case in cases)
    lengthener = Lengthener([case.input for case in cases[:100]], most + 2, 4 * most)
    if longer and lengthener.varies and most < LONG_ENOUGH:
        return _GuessingSampler(draw.function, lengthener, draw.base)
    return None


def _listed(values: object) -> object:
    return [int(values)] if isinstance(values, int | np.integer | np.bool_) else values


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
    sampler: Callable[[random.Random], Case] | None = field(default=None, compare=False)
    notes: Sequence[str] = field(default=(), compare=False)
    longer: Sequence[Case] = field(default=(), compare=False, kw_only=True)
    longer_sampler: Sampler | None = field(default=None, compare=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise InputError(f"a task's name must be text, not {brief(self.name)}")
        base = validate.whole("base", self.base, 2, MAX_BASE)
        parts = {}
        for name, label in _PARTS.items():
            if not np.iterable(pairs := getattr(self, name)):
                raise InputError(
                    f"{name} must be a list of (input, output) pairs, not {brief(pairs)}"
                )
            parts[name] = [(f"{label} {n}", pair) for n, pair in enumerate(pairs, 1)]
        if not parts["cases"]:
            raise InputError(
                f"task {brief(self.name)} has no training cases; it needs at least one"
            )
        checked = iter(check_cases(chain(*parts.values()), base))
        object.__setattr__(self, "base", base)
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
        sampler: Callable[[random.Random], object],
        *,
        name: str = "custom",
        base: int = 256,
        cases: int = 16,
        held_out: int = 100,
        include: Iterable[Sequence[int]] = (),
        seed: int = 0,
        longer: Callable[[random.Random], object] | bool = True,
    ) -> "Task":
        """A task whose inputs are `sampler(rng)` and whose outputs are `function(input)`.

        `rng` is a `random.Random`. The training cases start with the inputs in `include`. No input
        is used twice, so a sampler with few inputs gives fewer cases than were asked for.

        `longer` samples the inputs of the longer cases. True lengthens the training inputs up to
        four times, if their lengths vary; False leaves the task without longer cases.
        """
        for label, given in (("function", function), ("sampler", sampler)):
            if not callable(given):
                raise InputError(f"{label} must be a function, not {brief(given)}")
        draw = _RuleSampler(function, sampler, validate.whole("base", base, 2, MAX_BASE))
        rng = random.Random(validate.whole("seed", seed, 0))
        training = [draw.case(values) for values in include]
        training += draw_cases(
            draw, validate.whole("cases", cases, 1, MOST_CASES) - len(training), rng, training
        )
        unseen = draw_cases(
            draw, validate.whole("held_out", held_out, 0, MOST_CASES), rng, training
        )
        stretched = _longer_sampler(draw, longer, training)
        long = draw_cases(stretched, LONGER_CASES, rng, training + unseen) if stretched else []
        return cls(name, base, training, unseen, draw, longer=long, longer_sampler=stretched)

    @cached_property
    def packed(self) -> Packed:
        return pack(self.cases)

    def check_printable(self) -> None:
        """Refuse a task that no search can solve, since each value written takes a step."""
        for number, case in enumerate(self.cases, 1):
            if len(case.output) >= MAX_STEPS:
                raise InputError(
                    f"case {number} wants {len(case.output):,} values, and no program can write "
                    f"that many within the limit of {MAX_STEPS:,} steps: use shorter cases"
                )

    def misses(self, code: str) -> list[Case]:
        """The training cases that `code` does not pass."""
        return [case for case in self.cases if not passes(code, case, self.base)]

    def held_out_accuracy(self, code: str) -> float | None:
        """The share of the held-out cases that `code` passes, or None if there are none."""
        passed = [passes(code, case, self.base) for case in self.held_out]
        return sum(passed) / len(passed) if passed else None

    def longer_accuracy(self, code: str) -> float | None:
        """The same for the longer cases, each of which may take a million steps."""
        program = *as_rows([code]), np.ones(1)
        passed = [
            score_rows(*program, pack([case], LONGER_STEPS), self.base, LONGER_STEPS)[1][0]
            == CORRECT
            for case in self.longer
        ]
        return float(np.mean(passed)) if passed else None


def passes(code: str, case: Case, base: int) -> bool:
    result = run(code, case.input, base=base, max_steps=MAX_STEPS)
    return result.status == "success" and result.output == case.output
