"""What one attempt of `solve` takes for close, and for worth a look.

No one setting suits all tasks, so each attempt draws its own from ranges that did well on many.
"""

import math
import random
from typing import NamedTuple

import numpy as np

from bfkit.bf._solver import behaviour


class Taste(NamedTuple):
    """The part of a plan that the compiled search reads."""

    weights: np.ndarray  # [case, part of the error]
    patience: float
    crowding: float
    novelty: float
    clue: float  # the charge for holding none
    run_discount: float  # 1 makes long runs of + and - cheap; 0 counts every character
    # A fit is reported only if it has fewer characters than the one, or less size than the other.
    shorter_than: int
    smaller_than: float


class Plan(NamedTuple):
    cases: int
    smallness: int  # each case is the smallest of this many
    parts: list[float]
    error_scale: float  # what the empty program's error is worth, in characters
    patience: float
    crowding: float
    steps_per_value: float
    steps_per_unit: float  # for counting loops, whose time grows with the values themselves
    run_discount: float = 0.0
    novelty: float = 0.0
    clue: float = 0.0
    word_share: float = 0.0
    arithmetic_share: float = 0.0
    margin: int = 0  # blank cells left of the head. With any, the tape's end cannot be leant on

    def taste(self, target_lengths: np.ndarray, shorter_than: int, smaller_than: float) -> Taste:
        shares, exact = 1 / np.sqrt(target_lengths + 2), self.parts[behaviour.EXACT]
        per_value = sum(self.parts) - self.parts[behaviour.EXTRA] - exact
        total = math.fsum(shares * (per_value * target_lengths + exact))
        weights = np.outer(shares, self.parts) * self.error_scale / total
        charges = self.patience, self.crowding, self.novelty, self.clue
        return Taste(weights, *charges, self.run_discount, shorter_than, smaller_than)


def _spread(rng: random.Random, low: float, high: float, chance: float = 1) -> float:
    """Uniform in the logarithm, or else 0."""
    return low * (high / low) ** rng.random() if rng.random() < chance else 0.0


def plain(rng: random.Random, computes: bool) -> Plan:
    """Size is length and nothing else earns favour, which suits shortening.

    `computes` says that the outputs are not just the inputs rearranged.
    """
    parts = [0.0] * 7
    parts[behaviour.PREFIX] = _spread(rng, 0.1, 1)
    parts[behaviour.ORDER] = _spread(rng, 0.1, 1, 0.5)
    parts[behaviour.EXTRA] = _spread(rng, 0.05, 0.8)
    parts[behaviour.LENGTH] = _spread(rng, 0.05, 0.5, 0.5)
    parts[behaviour.ON_TAPE] = _spread(rng, 0.05, 0.5, 0.5 if computes else 0.25)
    parts[behaviour.EXACT] = _spread(rng, 0.1, 2)
    patience = _spread(rng, 1.5, 5)
    return Plan(
        cases=3 + int(4 * rng.random()),
        smallness=1 + int(6 * rng.random()),
        parts=parts,
        error_scale=_spread(rng, 7, 50) * patience,
        patience=patience,
        crowding=_spread(rng, 0.2, 4),
        steps_per_value=_spread(rng, 10, 30),
        steps_per_unit=_spread(rng, 10, 25, 0.7 if computes else 0.1),
    )


def curious(rng: random.Random, computes: bool) -> Plan:
    """Uses words, and favours programs that compute something new."""
    patience = _spread(rng, 2.5, 6) if computes else _spread(rng, 3, 9)
    return plain(rng, computes)._replace(
        cases=4 + int(4 * rng.random()),
        error_scale=_spread(rng, 10, 45) * patience,
        patience=patience,
        crowding=_spread(rng, 0.15, 1) * patience,
        novelty=_spread(rng, 0.45, 1.3) * patience,
        clue=_spread(rng, 0.7, 2.2, 0.8) * patience,
        word_share=_spread(rng, 0.05, 0.15, 0.9),
    )


def with_arithmetic(plan: Plan, rng: random.Random) -> Plan:
    """Words with constants can learn a few small cases by heart, so it takes more and larger."""
    return plan._replace(
        arithmetic_share=_spread(rng, 0.02, 0.1),
        cases=plan.cases + int(5 * rng.random()),
        smallness=1 + int(2 * rng.random()),
    )


def creeping(rng: random.Random, computes: bool, values: int) -> Plan:
    """Creeps up on the right numbers, which builds constants and misleads on everything else."""
    plan = plain(rng, computes)
    plan.parts[behaviour.NEARNESS] = _spread(rng, 0.5, 3)
    # Each of the wanted values must be worth the signs that it takes.
    return plan._replace(error_scale=_spread(rng, 30, 200) * max(values, 2), run_discount=1.0)
