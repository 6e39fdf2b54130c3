"""Inputs like some examples, but longer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random


def between(rng: Random, low: int, high: int) -> int:
    # random() is the only method whose stream Python promises never to change.
    return low + int(rng.random() * (high - low + 1))


@dataclass(frozen=True)
class Lengthener:
    """Draws an example and puts more values into it, to a length from `shortest` to `longest`.

    What the examples have in common is kept: their zeros, first values that are parameters or a
    count of the rest, and lengths that go in steps, as those of pairs do.
    """

    examples: Sequence[list[int]]
    shortest: int
    longest: int

    def __call__(self, rng: Random) -> list[int]:
        grown = list(self.examples[between(rng, 0, len(self.examples) - 1)])
        wanted, before = between(rng, self.shortest, self.longest), len(grown)
        step = math.gcd(*(len(x) - before for x in self.examples)) or 1
        values = [value for x in self.examples for value in x[1:] if value] or [1]
        last = before - (grown[-1:] == [0])
        at = between(rng, min(2, last), last)
        added = -(-(wanted - before) // step) * step
        grown[at:at] = [values[between(rng, 0, len(values) - 1)] for _ in range(added)]
        if all(self.examples) and len({len(x) - x[0] for x in self.examples}) == 1 and self.varies:
            grown[0] += len(grown) - before
        return grown

    @property
    def varies(self) -> bool:
        return len(set(map(len, self.examples))) > 1
