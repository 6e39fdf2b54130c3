"""Random edits to a program, compiled. No edit knows any task or any ready-made piece of code."""

import numpy as np

from bfkit.bf.interpreter import inner, kernel, signed
from bfkit.bf.machine import CLOSE, LEFT, MINUS, OPEN, PLUS, READ, RIGHT, WRITE

LONGEST = 1000
ROOM = 4 * LONGEST  # a buffer this long holds any edit of a program of up to LONGEST tokens

_ACTIONS = np.array([PLUS, PLUS, MINUS, WRITE, READ], np.uint8)
_PLAIN = np.array([RIGHT, LEFT] * 3 + [PLUS, MINUS, WRITE, READ] * 2, np.uint8)
INSERT, DELETE, REPLACE, NEW_LOOP, WRAP, COPY, BORROW, CUT, SHIFT, DETOUR, COUNT, RUN = range(12)
_EDITS = np.repeat(np.arange(12, dtype=np.uint8), [14, 6, 6, 9, 5, 3, 6, 3, 5, 5, 5, 1])


@inner
def below(rng: np.ndarray, limit: int) -> int:
    """A random integer under `limit`, from the top bits of a 64-bit congruential generator."""
    rng[0] = rng[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return signed(rng[0] >> np.uint64(33)) * limit >> 31


@inner
def _symbol(rng: np.ndarray) -> int:
    return _PLAIN[below(rng, len(_PLAIN))]


@inner
def _splice(code: np.ndarray, length: int, at: int, removed: int, added: int) -> int:
    """Swap `removed` tokens at `at` for a gap of `added` tokens. Returns the new length."""
    growth = added - removed
    if growth > 0:
        for i in range(length - 1, at + removed - 1, -1):
            code[i + growth] = code[i]
    else:
        for i in range(at + removed, length):
            code[i + growth] = code[i]
    return length + growth


@inner
def _insert(code: np.ndarray, length: int, at: int, token: int) -> int:
    length = _splice(code, length, at, 0, 1)
    code[at] = token
    return length


@inner
def _span(code: np.ndarray, length: int, start: int, items: int) -> int:
    """How many tokens make up the next `items` symbols or whole loops at this depth."""
    end, depth = start, 0
    while end < length and items:
        depth += (code[end] == OPEN) - (code[end] == CLOSE)
        if depth < 0:
            break
        items -= depth == 0
        end += 1
    return end - start


@inner
def _detour(code: np.ndarray, length: int, at: int, rng: np.ndarray) -> tuple[int, int]:
    """Step aside, do something new or something that was there already, and step back.

    Returns the new length and where the detour ends.
    """
    if below(rng, 4):
        inside = 1 + below(rng, 4) // 3
        for _ in range(inside):
            length = _insert(code, length, at, _ACTIONS[below(rng, len(_ACTIONS))])
    else:
        inside = _span(code, length, at, 1 + below(rng, 3))
    away = RIGHT + below(rng, 2)
    for _ in range(1 + below(rng, 3) // 2):
        length = _insert(code, length, at + inside, RIGHT + LEFT - away)
        length = _insert(code, length, at, away)
        inside += 2
    return length, at + inside


@inner
def _edit(
    code: np.ndarray, length: int, at: int, donor: np.ndarray, base: int, rng: np.ndarray
) -> int:
    edit = _EDITS[below(rng, len(_EDITS))]
    if edit == INSERT or length == 0 and edit != NEW_LOOP and edit != RUN:
        length = _insert(code, length, at, _symbol(rng))
        while below(rng, 3) == 0:
            length = _insert(code, length, at, _symbol(rng))
    elif edit == DELETE:
        length = _splice(code, length, min(at, length - 1), 1, 0)
    elif edit == REPLACE:
        code[min(at, length - 1)] = _symbol(rng)
    elif edit == NEW_LOOP:
        body = 1 + below(rng, 1 + below(rng, 6))
        before, after = below(rng, 2), below(rng, 2)
        added = before + body + after + 2
        length = _splice(code, length, at, 0, added)
        for i in range(added):
            code[at + i] = _symbol(rng)
        code[at + before], code[at + before + body + 1] = OPEN, CLOSE
    elif edit == WRAP:
        at = min(at, below(rng, 2 * length))
        end = at + _span(code, length, at, 1 + below(rng, 10))
        length = _insert(code, length, end, CLOSE)
        for _ in range(below(rng, 3)):
            length = _insert(code, length, end if below(rng, 2) else at, _symbol(rng))
        length = _insert(code, length, at, OPEN)
    elif edit == COPY:
        start = below(rng, length)
        added = _span(code, length, start, 1 + below(rng, 8))
        length = _splice(code, length, at, 0, added)
        for i in range(added):
            code[at + i] = code[start + i + (added if start + i >= at else 0)]
    elif edit == BORROW:
        start = below(rng, len(donor))
        added = _span(donor, len(donor), start, 1 + below(rng, 8))
        length = _splice(code, length, at, _span(code, length, at, below(rng, 6) // 3), added)
        for i in range(added):
            code[at + i] = donor[start + i]
    elif edit == CUT:
        at = min(at, length - 1)
        length = _splice(code, length, at, _span(code, length, at, 1 + below(rng, 5)), 0)
    elif edit == SHIFT:
        at = min(at, length - 1)
        token = code[at]
        length = _splice(code, length, at, 1, 0)
        distance = 1 + below(rng, 1 + below(rng, 6))
        at += distance if below(rng, 2) else -distance
        length = _insert(code, length, min(max(at, 0), length), token)
    elif edit == DETOUR:
        length, _ = _detour(code, length, at, rng)
    elif edit == COUNT:
        # A loop that counts its cell down, with one or two detours in each turn.
        length, end = _detour(code, length, at, rng)
        length = _insert(code, length, end, CLOSE)
        if below(rng, 3) == 0:
            length, _ = _detour(code, length, end, rng)
        length = _insert(code, length, at, MINUS)
        length = _insert(code, length, at, OPEN)
    else:
        added, token = (
            2 + below(rng, 1 + (min(base, 256) >> 1 + below(rng, 5))),
            PLUS + below(rng, 2),
        )
        length = _splice(code, length, at, 0, added)
        for i in range(added):
            code[at + i] = token
        if below(rng, 2):
            length = _insert(code, length, at + added, WRITE)
    return length


@inner
def mutate(
    code: np.ndarray, length: int, edits: int, donor: np.ndarray, base: int, rng: np.ndarray
) -> int:
    """Edit `code` in place, tending to stay near the last edit. Returns the new length."""
    at = length if below(rng, 6) == 0 else below(rng, length + 1)
    for _ in range(edits):
        if length <= LONGEST:
            length = _edit(code, length, at, donor, base, rng)
        near = min(max(at + below(rng, 7) - 2, 0), length)
        at = near if below(rng, 2) else below(rng, length + 1)
    return length


@kernel
def tidy(code: np.ndarray, length: int, jumps: np.ndarray) -> int:
    """Drop unpaired brackets and code that cannot matter, and pair the rest in `jumps`.

    Returns the new length, or -1 for a program that is not worth running.
    """
    kept, innermost, i = 0, -1, 0
    while i < length:
        token, last = code[i], code[kept - 1] if kept else CLOSE
        i += 1
        if token == OPEN and last == CLOSE:
            i += max(_span(code, length, i - 1, 1), 1) - 1  # the cell is 0, so this loop never runs
            continue
        if token == OPEN:
            jumps[kept], innermost = innermost, kept
        elif token == CLOSE:
            if innermost < 0:
                continue
            if last == OPEN:
                return -1
            opening, innermost = innermost, jumps[innermost]
            jumps[opening], jumps[kept] = kept, opening
        elif token == READ:
            while kept and PLUS <= code[kept - 1] <= MINUS:
                kept -= 1
        elif (token == LEFT and last == RIGHT) or (
            PLUS <= token <= MINUS and last == PLUS + MINUS - token
        ):
            kept -= 1
            continue
        code[kept] = token
        kept += 1
    while innermost >= 0:
        opening, innermost = innermost, jumps[innermost]
        code[kept], jumps[opening], jumps[kept] = CLOSE, kept, opening
        kept += 1
    return kept if kept <= LONGEST else -1
