"""Drawing cases from a rule and a sampler of inputs."""

import random
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from bfkit._support.validate import brief
from bfkit.bf._cases import Case, visible_input
from bfkit.bf._lengthening import Lengthener
from bfkit.bf.machine import MAX_STEPS, check_values
from bfkit.errors import InputError

# After this many repeats in a row, a sampler is taken to have no new inputs left.
_PATIENCE = 300
LONG_ENOUGH = 250  # inputs this long are not lengthened
Sampler = Callable[[random.Random], Case | None]  # None is a draw that came to nothing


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
class RuleSampler:
    function: Callable[[list[int]], object]
    draw_input: Callable[[random.Random], object]
    base: int

    def case(self, drawn: object) -> Case:
        values = check_values("the sampler's input", _listed(drawn), self.base)
        output = _listed(self.function(list(values)))
        return Case(values, check_values(f"the output for {brief(values)}", output, self.base))

    def __call__(self, rng: random.Random) -> Case:
        return self.case(self.draw_input(rng))


class _GuessingSampler(RuleSampler):
    """For inputs of our making, which the user's rule is free to refuse in any way."""

    def __call__(self, rng: random.Random) -> Case | None:  # type: ignore[override]
        try:
            case = super().__call__(rng)
        except Exception:
            return None
        return case if len(case.output) < MAX_STEPS else None


def longer_sampler(draw: RuleSampler, longer: object, cases: list[Case]) -> Sampler | None:
    if callable(longer):
        return RuleSampler(draw.function, longer, draw.base)
    if not isinstance(longer, bool):
        raise InputError(f"longer must be a sampler, True or False, not {brief(longer)}")
    most = max(len(case.input) for case in cases)
    lengthener = Lengthener([case.input for case in cases[:100]], most + 2, 4 * most)
    if longer and lengthener.varies and most < LONG_ENOUGH:
        return _GuessingSampler(draw.function, lengthener, draw.base)
    return None


def _listed(values: object) -> object:
    return [int(values)] if isinstance(values, int | np.integer | np.bool_) else values
