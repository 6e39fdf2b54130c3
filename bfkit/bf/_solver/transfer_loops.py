"""Words: loops that empty a cell into its neighbours, which `solve` edits and runs as one token.

They are whole families of such loops, and none was picked for a task.
"""

import itertools
from typing import NamedTuple

import numpy as np

from bfkit.bf.machine import SYMBOLS

FIRST_WORD = CLEAR = len(SYMBOLS)
REACH = 2  # no word touches a cell further away

# The columns of EFFECTS. A word adds to a near and a far cell; the sign of an unused one is 0.
NEAR, NEAR_SIGN, FAR, FAR_SIGN, LEFTMOST, TURN_STEPS, RETURN_STEPS, OTHER_STEPS = range(8)


class Word(NamedTuple):
    text: str
    effect: tuple[int, ...]


def _walk(cells: int) -> str:
    return ">" * cells + "<" * -cells


def _emptying(*targets: tuple[int, int]) -> str:
    text, here = "[-", 0
    for offset, sign in sorted(targets):
        text, here = text + _walk(offset - here) + ("+" if sign > 0 else "-"), offset
    return text + _walk(-here) + "]"


def _word(*targets: tuple[int, int], refills: bool = False) -> Word:
    """With `refills`, a second loop empties the far cell back into the one under the head."""
    (near, near_sign), (far, far_sign) = [*targets, (0, 0), (0, 0)][:2]
    text = _emptying(*targets)
    steps = len(text) - 1, 0, 1
    if refills:
        back = _emptying((-far, 1))
        steps = len(text) - 1, len(back) - 1, 2 + 2 * far
        text += _walk(far) + back + _walk(-far)
    return Word(text, (near, near_sign, far, far_sign, min(near, far, 0), *steps))


_TARGETS = [(offset, sign) for offset in range(-REACH, REACH + 1) if offset for sign in (1, -1)]
FAMILIES = [
    [_word()],
    [_word(target) for target in _TARGETS],
    [_word(a, b) for a, b in itertools.combinations(_TARGETS, 2) if a[0] != b[0]],
    [_word(a, (spare, 1), refills=True) for a in _TARGETS for spare in (1, 2) if a[0] != spare],
]
FIRST_REFILLING = FIRST_WORD + sum(map(len, FAMILIES[:-1]))

EFFECTS = np.array(  # a row for each token, the plain symbols first
    [(0,) * 8] * FIRST_WORD + [word.effect for family in FAMILIES for word in family], np.int64
)
