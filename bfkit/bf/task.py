"""A task: the cases that a program must pass, and others that show whether it generalises."""

import random
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

import numpy as np

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.bf._cases import Case, Packed, check_cases, pack
from bfkit.bf._kernels.interpreter import CORRECT, score_rows
from bfkit.bf._sampling import RuleSampler, Sampler, draw_cases, longer_sampler
from bfkit.bf.machine import LONGER_STEPS, MAX_BASE, MAX_STEPS, as_rows, run
from bfkit.errors import InputError

MOST_CASES, LONGER_CASES = 100_000, 50
_PARTS = {"cases": "case", "held_out": "held-out case", "longer": "longer case"}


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
        draw = RuleSampler(function, sampler, validate.whole("base", base, 2, MAX_BASE))
        rng = random.Random(validate.whole("seed", seed, 0))
        training = [draw.case(values) for values in include]
        training += draw_cases(
            draw, validate.whole("cases", cases, 1, MOST_CASES) - len(training), rng, training
        )
        unseen = draw_cases(
            draw, validate.whole("held_out", held_out, 0, MOST_CASES), rng, training
        )
        stretched = longer_sampler(draw, longer, training)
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
