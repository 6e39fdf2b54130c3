"""Random edits to a program, compiled. No edit knows any task."""

import numpy as np

from bfkit.bf._kernels.caching import Record, copy, inner, record, shared, signed
from bfkit.bf._solver import words
from bfkit.bf._solver.behaviour import LONGEST
from bfkit.bf._solver.words import CLEAR, FIRST_ARITHMETIC, FIRST_REFILLING, FIRST_WORD
from bfkit.bf.machine import CLOSE, END, LEFT, MINUS, OPEN, PLUS, READ, RIGHT, WRITE

INSERT, DELETE, REPLACE, NEW_LOOP, WRAP, COPY, BORROW = range(7)
CUT, SHIFT, DETOUR, COUNT, RUN, ONCE, SCAN, EACH, TEST, CONVERT, NUDGE = range(7, 18)
_EDITS = np.repeat(range(18), [14, 6, 6, 9, 5, 3, 6, 3, 5, 5, 5, 1, 4, 10, 10, 8, 6, 4])
_PLAIN = np.bincount([RIGHT, LEFT] * 3 + [PLUS, MINUS, WRITE, READ] * 2) / 14
_ACTIONS = np.array([PLUS, PLUS, MINUS, WRITE, READ])
_AT_AN_END = np.array([WRITE, WRITE, CLEAR, CLEAR, READ, PLUS, MINUS])
_IN_EACH = np.array([TEST, TEST, TEST, INSERT, INSERT, DETOUR])
_UNDOES = np.array([END, END, RIGHT, MINUS, PLUS])  # > does not undo a < on the first cell
_LAST_WORD = len(words.TEXTS) - 1

# A random generator's `state`; how many of `_EDITS` it may draw; and `symbols`, whose first `faces`
# places hold each token as often as it should be drawn, and end with that many `tests`.
_DICE = record(state=np.uint64, edits=int, faces=int, tests=int, symbols=(np.uint8, 2**16))


def load_dice(state: int, transfers: float, arithmetic: float, largest: int, scans: bool) -> Record:
    """Dice that draw those shares of each kind of word, and only the edits that go with them."""
    odds = [*_PLAIN * (1 - transfers - arithmetic), *words.odds(transfers, arithmetic, largest)]
    faces = np.rint(np.multiply(odds, 32768 if arithmetic else 4096)).astype(int)
    last_edit = NUDGE if arithmetic else SCAN if scans else ONCE if transfers else RUN
    symbols = np.resize(np.repeat(np.arange(len(faces), dtype=np.uint8), faces), 2**16)
    counts = np.sum(last_edit >= _EDITS), faces.sum(), faces[words.FIRST_TEST :].sum()
    return np.array([(state, *counts, symbols)], _DICE)[0]


@inner
def below(dice: Record, limit: int) -> int:
    """A random integer under `limit`, from the top bits of a 64-bit congruential generator."""
    dice.state = dice.state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return signed(dice.state >> np.uint64(33)) * limit >> 31


@inner
def _symbol(dice: Record) -> int:
    return signed(dice.symbols[below(dice, dice.faces)])


@shared
def splice(draft: Record, at: int, removed: int, added: int, token: int) -> int:
    """Swap `removed` tokens at `at` for `added` copies of `token`. Returns where those end."""
    code, growth = draft.code, added - removed
    if growth > 0:
        for i in range(draft.length - 1, at + removed - 1, -1):
            code[i + growth] = code[i]
    else:
        for i in range(at + removed, draft.length):
            code[i + growth] = code[i]
    for i in range(at, at + added):
        code[i] = token
    draft.length += growth
    return at + added


@shared
def _insert(draft: Record, at: int, *tokens: int) -> int:
    """Returns where the tokens end."""
    end = splice(draft, at, 0, len(tokens), END)
    for i in range(len(tokens)):
        draft.code[at + i] = tokens[i]
    return end


@shared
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


@shared
def _detour(draft: Record, at: int, dice: Record) -> int:
    """Step aside, do something new or something that was there, and step back. Returns the end."""
    if below(dice, 4):
        end = at + 1 + below(dice, 4) // 3
        for _ in range(at, end):
            _insert(draft, at, _ACTIONS[below(dice, len(_ACTIONS))])
    else:
        end = at + _span(draft.code, draft.length, at, 1 + below(dice, 3))
    away, cells = RIGHT + below(dice, 2), 1 + below(dice, 3) // 2
    splice(draft, at, 0, cells, away)
    return splice(draft, end + cells, 0, cells, RIGHT + LEFT - away)


@shared
def _only_if(draft: Record, at: int, dice: Record) -> None:
    """Run the next few items only if a cell nearby is not 0, by a loop that clears that cell."""
    items = _span(draft.code, draft.length, at, 1 + below(dice, 4))
    away, cells = RIGHT + below(dice, 2), below(dice, 3)
    walked = cells * below(dice, 2)  # to that cell and back, or else the items run beside it
    at = _insert(draft, splice(draft, at, 0, walked, RIGHT + LEFT - away), OPEN)
    at = splice(draft, at, 0, cells, away) + items
    at = _insert(draft, splice(draft, at, 0, cells, RIGHT + LEFT - away), CLEAR, CLOSE)
    splice(draft, at, 0, walked, away)


@shared
def _scan(draft: Record, at: int, dice: Record) -> None:
    """Go along the list to one end. Half the time, do something there and go to the other."""
    way = RIGHT + below(dice, 2)
    for leg in range(1 + below(dice, 2)):
        actions = leg * (1 + below(dice, 2))
        before, after = int(below(dice, 3) < 1 + leg), int(below(dice, 3) > 0)
        for _ in range(actions):
            at = _insert(draft, at, _AT_AN_END[below(dice, len(_AT_AN_END))])
        at = _insert(draft, splice(draft, at, 0, before, way), OPEN, way, CLOSE)
        way = RIGHT + LEFT - way
        at = splice(draft, at, 0, after, way)


@shared
def _if_test(draft: Record, at: int, is_new: bool, dice: Record) -> None:
    """Run the next few items, or something new, only if a test of the cell holds."""
    if not is_new and below(dice, 3):
        end = at + _span(draft.code, draft.length, at, 1 + below(dice, 1 + below(dice, 5)))
    else:
        end = _detour(draft, at, dice) if below(dice, 2) else _insert(draft, at, _symbol(dice))
    _insert(draft, end, RIGHT, CLOSE, LEFT)
    test = signed(dice.symbols[dice.faces - 1 - below(dice, dice.tests)])
    _insert(draft, at, test, OPEN, CLEAR, LEFT)


@inner
def _edit(draft: Record, at: int, donor: np.ndarray, base: int, dice: Record) -> None:
    code, edit, is_new = draft.code, _EDITS[below(dice, dice.edits)], False
    if edit == EACH:  # a loop over the input, with the work of one more edit inside it
        end = _insert(draft, at, READ, OPEN, READ, CLOSE)
        if below(dice, 2):
            _insert(draft, end, RIGHT + below(dice, 2), WRITE)
        edit, at, is_new = _IN_EACH[below(dice, len(_IN_EACH))], at + 2, True
    length, on = draft.length, min(at, draft.length - 1)  # `on` is a token, and `at` a gap
    if edit == INSERT or length == 0 and edit != NEW_LOOP and edit != RUN:
        _insert(draft, at, _symbol(dice))
        while below(dice, 3) == 0:
            _insert(draft, at, _symbol(dice))
    elif edit == DELETE:
        splice(draft, on, 1, 0, END)
    elif edit == CUT:
        splice(draft, on, _span(code, length, on, 1 + below(dice, 5)), 0, END)
    elif edit == REPLACE:
        code[on] = _symbol(dice)
    elif edit == NEW_LOOP:
        body, before, after = 1 + below(dice, 1 + below(dice, 6)), below(dice, 2), below(dice, 2)
        for i in range(at, splice(draft, at, 0, before + body + after + 2, END)):
            code[i] = _symbol(dice)
        code[at + before], code[at + before + body + 1] = OPEN, CLOSE
    elif edit == WRAP:
        at = min(at, below(dice, 2 * length))
        end = at + _span(code, length, at, 1 + below(dice, 10))
        _insert(draft, end, CLOSE)
        for _ in range(below(dice, 3)):
            _insert(draft, end if below(dice, 2) else at, _symbol(dice))
        _insert(draft, at, OPEN)
    elif edit == COPY:
        start = below(dice, length)
        added = _span(code, length, start, 1 + below(dice, 8))
        for i in range(splice(draft, at, 0, added, END) - at):
            code[at + i] = code[start + i + (added if start + i >= at else 0)]
    elif edit == BORROW:
        start = below(dice, len(donor))
        added = _span(donor, len(donor), start, 1 + below(dice, 8))
        splice(draft, at, _span(code, length, at, below(dice, 6) // 3), added, END)
        copy(donor[start : start + added], code[at:])
    elif edit == SHIFT:
        token, distance = signed(code[on]), 1 + below(dice, 1 + below(dice, 6))
        splice(draft, on, 1, 0, END)
        at = on + (distance if below(dice, 2) else -distance)
        _insert(draft, min(max(at, 0), draft.length), token)
    elif edit == DETOUR:
        _detour(draft, at, dice)
    elif edit == COUNT:  # a loop that counts its cell down, with one or two detours in each turn
        end = _detour(draft, at, dice)
        _insert(draft, end, CLOSE)
        if below(dice, 3) == 0:
            _detour(draft, end, dice)
        _insert(draft, at, OPEN, MINUS)
    elif edit == ONCE:
        _only_if(draft, at, dice)
    elif edit == SCAN:
        _scan(draft, at, dice)
    elif edit == TEST:
        _if_test(draft, at, is_new, dice)
    elif edit == CONVERT:  # the next value written goes through an arithmetic word first
        while at < length and code[at] != WRITE:
            at += 1
        if at == length:
            _insert(draft, at, WRITE)
        _insert(draft, at, END)
        while code[at] < FIRST_ARITHMETIC:
            code[at] = _symbol(dice)
    elif edit == NUDGE:  # the next arithmetic word becomes one nearby, mostly with another constant
        for i in range(at, at + length):
            if code[i % length] >= FIRST_ARITHMETIC:
                change = (1 + below(dice, 1 + below(dice, 12))) * (2 * below(dice, 2) - 1)
                code[i % length] = min(max(code[i % length] + change, FIRST_ARITHMETIC), _LAST_WORD)
                break
    else:  # a run of one sign
        added = 2 + below(dice, 1 + (min(base, 256) >> 1 + below(dice, 5)))
        end = splice(draft, at, 0, added, PLUS + below(dice, 2))
        splice(draft, end, 0, below(dice, 2), WRITE)


@inner
def mutate(
    draft: Record, parent: np.ndarray, donor: np.ndarray, edits: int, base: int, dice: Record
) -> None:
    """Make the draft a child of `parent`. Each edit tends to stay near the last."""
    draft.length = copy(parent, draft.code)
    at = draft.length if below(dice, 6) == 0 else below(dice, draft.length + 1)
    for _ in range(edits):
        if draft.length <= LONGEST:
            _edit(draft, at, donor, base, dice)
        near = min(max(at + below(dice, 7) - 2, 0), draft.length)
        at = near if below(dice, 2) else below(dice, draft.length + 1)


@shared
def tidy(draft: Record) -> bool:
    """Drop unpaired brackets and code that cannot matter, and pair the rest in `jumps`.

    Returns whether the program is worth running. If it is not, its length becomes -1.
    """
    code, jumps, length = draft.code, draft.jumps, draft.length
    kept, innermost, i, draft.length = 0, -1, 0, -1
    while i < length:
        token, last = code[i], code[kept - 1] if kept else CLOSE
        i += 1
        on_zero = last == CLOSE or FIRST_WORD <= last < FIRST_REFILLING
        if on_zero and (token == OPEN or FIRST_WORD <= token < FIRST_REFILLING):
            i += max(_span(code, length, i - 1, 1), 1) - 1  # this loop never runs
            continue
        if token == OPEN:
            jumps[kept], innermost = innermost, kept
        elif token == CLOSE:
            if innermost < 0:
                continue
            if last == OPEN:
                return False
            opening, innermost = innermost, jumps[innermost]
            jumps[opening], jumps[kept] = kept, opening
        elif token == READ:
            while kept and PLUS <= code[kept - 1] <= MINUS:
                kept -= 1
        elif token <= MINUS and last == _UNDOES[token]:
            kept -= 1
            continue
        code[kept] = token
        kept += 1
    while innermost >= 0:
        opening, innermost = innermost, jumps[innermost]
        code[kept], jumps[opening], jumps[kept] = CLOSE, kept, opening
        kept += 1
    draft.length = kept if kept <= LONGEST else -1
    return kept <= LONGEST
