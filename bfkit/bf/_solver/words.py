"""The tokens that `solve` edits: the plain symbols, then *words*, which run in constant time.

A *transfer* is a loop that empties a cell into its neighbours. An *arithmetic* word divides or
compares, which takes long loops in BF; it needs blank cells to its right, and leaves them blank.
Among those, a *test* keeps what it reads: it puts its answer in the next cell and moves there.
They are whole families of such loops, and none was picked for a task.
"""

import itertools
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from bfkit.bf._kernels.caching import inner, occurrences
from bfkit.bf.machine import SYMBOLS

REACH = 2  # no transfer touches a cell further away
_SCRATCH = 5  # the blank cells that an arithmetic word needs
_FAIL = 2**40  # steps: a word that cannot run where it stands ends the run
# The columns of _TRANSFER_EFFECTS. A word adds to a near and a far cell; an unused one's sign is 0.
NEAR, NEAR_SIGN, FAR, FAR_SIGN, LEFTMOST, TURN_STEPS, RETURN_STEPS, OTHER_STEPS = range(8)
# The kinds of arithmetic word. From DIVIDES on, they are tests.
QUOTIENT, REMAINDER, SPLIT, SORT, CANCEL, DIVIDES, COMPARE, THRESHOLD, MATCH = range(9)
LESS, EQUAL, GREATER = 1, 2, 4
# There are no more because a token is one byte.
_DIVISORS, _THRESHOLDS, _MATCHES = range(2, 11), range(1, 51), range(1, 21)


def _walk(cells: int) -> str:
    return ">" * cells + "<" * -cells


def _emptying(*targets: tuple[int, int]) -> str:
    text, here = "[-", 0
    for offset, sign in sorted(targets):
        text, here = text + _walk(offset - here) + ("+" if sign > 0 else "-"), offset
    return text + _walk(-here) + "]"


def _transfer(*targets: tuple[int, int], refills: bool = False) -> tuple:
    """Its text and effect. With `refills`, a second loop empties the far cell back again."""
    (near, near_sign), (far, far_sign) = [*targets, (0, 0), (0, 0)][:2]
    text = _emptying(*targets)
    steps = len(text) - 1, 0, 1
    if refills:
        back = _emptying((-far, 1))
        steps = len(text) - 1, len(back) - 1, 2 + 2 * far
        text += _walk(far) + back + _walk(-far)
    return text, near, near_sign, far, far_sign, min(near, far, 0), *steps


_TARGETS = [(offset, sign) for offset in range(-REACH, REACH + 1) if offset for sign in (1, -1)]
_TRANSFERS = [
    [_transfer()],
    [_transfer(target) for target in _TARGETS],
    [_transfer(a, b) for a, b in itertools.combinations(_TARGETS, 2) if a[0] != b[0]],
    [_transfer(a, (spare, 1), refills=True) for a in _TARGETS for spare in (1, 2) if a[0] != spare],
]


class Word(NamedTuple):
    text: str
    kind: int
    number: int = 0  # a divisor of 0 stands for the cell on the left
    negated: bool = False


def _divide(k: int, gain: int, counts: bool) -> str:
    """(a) becomes (0, a % k, gain × (a // k)). Unless it `counts`, the second is only 0 or 1."""
    step = "[->+<" if counts else "[-"
    whole = ">" + "-" * (k if counts else 1) + ">" + "+" * gain + ">"
    return "[->+<" + step * (k - 1) + whole + "]" * (k - 1) + ">[>>>]<<<<]"


# (d, a) becomes (d - a % d, 0, 0, a % d, 0, a // d). The head starts on a and ends on a % d.
_DIVIDE_BY_CELL = "[->>+<+<<-[>>-]>>[->[-<<<+>>>]>>+<]<<<]>>"


def _cancel(mark_less: bool = False) -> str:
    """(a, b) becomes (a - m, b - m, m), where m is the smaller. The head starts and ends on b."""
    return "[<[->->+>]>[>>>>+>]<<<]>>" + ("[-<+<]" if mark_less else "[-<<]") + "<<"


def _compare(outcomes: int) -> str:
    greater = "<[[->>>+<<<]>>>>+<<<<]>>>[-<<<+>>>]<<" if outcomes & GREATER else ""
    return _cancel(bool(outcomes & LESS)) + greater + ">[-<+<+>>]>>[-<<+>>]<<"


_COMPARISONS, _NEGATE = (LESS, GREATER, LESS | GREATER), ">+<[[-]>-<]>[-<+>]<"
_TESTS = [
    [Word(_divide(k, k, True) + ">>[-<<+>>]<[-<+>>+<]>[-<+>]<", DIVIDES, k) for k in _DIVISORS],
    [Word(_compare(signs), COMPARE, signs) for signs in _COMPARISONS],
    [Word(f">{'+' * k}{_compare(LESS)}<{'-' * k}>[-<+>]<", THRESHOLD, k) for k in _THRESHOLDS],
    [Word(f"{'-' * k}>+<[>-]>[>]<<{'+' * k}>", MATCH, k) for k in _MATCHES],
]
_ARITHMETIC = [
    [Word(_divide(k, 1, False) + ">[-]>[-<<+>>]<<", QUOTIENT, k) for k in _DIVISORS],
    [Word(_divide(k, 0, True) + ">[-<+>]<", REMAINDER, k) for k in _DIVISORS],
    [
        *(Word(_divide(k, 1, True) + ">>[-<<+>>]<<", SPLIT, k) for k in _DIVISORS),
        Word(_DIVIDE_BY_CELL + "[-<<<+>>>]>>[-<<<<+>>>>]<<<<", QUOTIENT),
        Word(_DIVIDE_BY_CELL + "[-<<+<+>>>]>>[-]<<<<", REMAINDER),
    ],
    [
        Word(_cancel() + "<[->+<]>>[-<+<+>>]<", SORT),
        Word(_cancel() + "[-<+>]>[-<+<+>>]<", SORT, negated=True),
        Word(_cancel(), CANCEL),
    ],
]
for tests in _TESTS:
    _ARITHMETIC += tests, [word._replace(text=word.text + _NEGATE, negated=True) for word in tests]

_TRANSFER_EFFECTS = np.array([word[1:] for word in itertools.chain(*_TRANSFERS)], np.int64)
ARITHMETIC = np.array([word[1:] for word in itertools.chain(*_ARITHMETIC)], np.int64)
FIRST_WORD = CLEAR = len(SYMBOLS)
FIRST_ARITHMETIC = FIRST_WORD + len(_TRANSFER_EFFECTS)
FIRST_REFILLING = FIRST_ARITHMETIC - len(_TRANSFERS[-1])
FIRST_TEST = FIRST_ARITHMETIC + int(np.argmax(ARITHMETIC[:, 0] >= DIVIDES))

TEXTS = [*SYMBOLS, *(word[0] for word in itertools.chain(*_TRANSFERS, *_ARITHMETIC))]
LENGTHS = np.array([len(text) for text in TEXTS])
# What a search is charged for each: a word is one idea, however long its text.
_COUNTS = [len(SYMBOLS), *map(len, _TRANSFERS), len(ARITHMETIC)]
SIZES = np.repeat([1.0, 1.0, 1.25, 1.75, 1.75, 2.5], _COUNTS)
_TOKENS = {text: token for token, text in enumerate(TEXTS)}
_LONGEST_FIRST = re.compile("|".join(map(re.escape, sorted(TEXTS, key=len, reverse=True))))


def read(text: str) -> np.ndarray:
    """The text's tokens, with the longest word wherever there is one."""
    return np.array([_TOKENS[word] for word in _LONGEST_FIRST.findall(text)], np.uint8)


def size(text: str) -> float:
    return float(SIZES[read(text)].sum())


def spell(tokens: Iterable[int]) -> str:
    return "".join(TEXTS[token] for token in tokens)


def odds(transfer_share: float, arithmetic_share: float, largest: int) -> list[float]:
    """Each word's chance. Small constants are likelier; no threshold or match tops `largest`."""
    kind, number = ARITHMETIC[:, 0], np.maximum(ARITHMETIC[:, 1], 1)
    weights = np.where(np.isin(kind, (QUOTIENT, REMAINDER, SPLIT, DIVIDES)), number**-1.5, 1.0)
    weights = np.where(kind >= THRESHOLD, number**-0.3 * (number <= max(largest, 1)), weights)
    families = np.split(weights, np.cumsum([len(family) for family in _ARITHMETIC])[:-1])
    arithmetic = np.concatenate([family / family.sum() for family in families]) / len(families)
    transfers = [transfer_share / len(_TRANSFERS) / len(kin) for kin in _TRANSFERS for _ in kin]
    return [*transfers, *arithmetic_share * arithmetic]


@inner
def _add(tape: np.ndarray, at: int, amount: int, base: int) -> None:
    total = tape[np.uint64(at)] + amount
    tape[np.uint64(at)] = total + base * ((total < 0) - (total >= base))


@inner
def run_transfer(word: int, tape: np.ndarray, head: int, base: int) -> int:
    """Run a word. Returns the steps beyond one that its text would take."""
    effect, cell = _TRANSFER_EFFECTS[np.uint64(word - FIRST_WORD)], tape[np.uint64(head)]
    steps, far = effect[OTHER_STEPS] - 1, head + effect[FAR]
    if cell:
        if head + effect[LEFTMOST] < 0:
            return _FAIL  # at the tape's end the text does something else
        _add(tape, head + effect[NEAR], effect[NEAR_SIGN] * cell, base)
        _add(tape, far, effect[FAR_SIGN] * cell, base)
        tape[head], steps = 0, steps + effect[TURN_STEPS] * cell
    if word >= FIRST_REFILLING:
        tape[head], tape[far] = tape[far], 0
    return steps + effect[RETURN_STEPS] * tape[head]


@inner
def run_arithmetic(word: int, tape: np.ndarray, head: int, base: int) -> int:
    """Run a word, but leave the head. Returns about the steps that its text would take."""
    kind, k, negated = ARITHMETIC[word - FIRST_ARITHMETIC]
    cell, left = tape[head], tape[max(head - 1, 0)]
    if occurrences(tape[head + 1 : head + 1 + _SCRATCH], 0) < _SCRATCH:
        return _FAIL
    if head == 0 and (kind == COMPARE or not k):  # these read the cell on the left
        return _FAIL
    if kind <= SPLIT:
        quotient, remainder = divmod(cell, k or left or base)
        tape[head] = remainder if kind == REMAINDER else quotient
        tape[head + 1] = remainder * (kind == SPLIT)
        return cell * (30 if not k else 3 if kind == QUOTIENT else 8) + 18 * quotient
    if kind == DIVIDES:
        tape[head + 1] = cell % k == 0 if negated else cell % k
        return 15 * cell
    if kind >= THRESHOLD:
        tape[head + 1] = (cell == k % base if kind == MATCH else cell < k % base) ^ negated
        return 2 * k if kind == MATCH else 25 * min(cell, k)
    low, high = min(left, cell), max(left, cell)
    if kind == COMPARE:
        outcome = LESS if left < cell else GREATER if left > cell else EQUAL
        tape[head + 1] = (outcome & k != 0) ^ negated
    elif kind == CANCEL:
        tape[head - 1], tape[head], tape[head + 1] = left - low, cell - low, low
    else:
        tape[head - 1], tape[head] = (high, low) if negated else (low, high)
    return 25 * low
