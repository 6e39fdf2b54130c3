"""From a program to a task that it solves: run it on inputs drawn afresh.

Each kind of input has some numbers, and then perhaps a list.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from bfkit.bf._kernels.caching import Record, allocating, copy, inner, kernel, occurrences, shared
from bfkit.bf._pretraining.features import FEATURES, describe_packed
from bfkit.bf._solver.behaviour import DRAFT, execute
from bfkit.bf.machine import CLOSE, END, MAX_STEPS, OPEN
from bfkit.bf.task import Case, between

MOST_OUTPUTS, _STYLES_TRIED = 100, 6
NOTHING, VALUES, SMALL_VALUES, SEVERAL_LISTS, BITS = range(5)
WIDTH = 32  # more than any input's length


class Kind(NamedTuple):
    numbers: int
    rest: int
    share: float  # of the search, of the corpus and of training


KINDS = {
    "list": Kind(0, VALUES, 0.42),
    "small-list": Kind(0, SMALL_VALUES, 0.13),
    "lists": Kind(0, SEVERAL_LISTS, 0.09),
    "bits": Kind(0, BITS, 0.03),
    "nothing": Kind(0, NOTHING, 0.04),
    "number": Kind(1, NOTHING, 0.06),
    "number-list": Kind(1, VALUES, 0.06),
    "number-lists": Kind(1, SEVERAL_LISTS, 0.04),
    "two-numbers": Kind(2, NOTHING, 0.08),
    "two-numbers-list": Kind(2, VALUES, 0.03),
    "three-numbers": Kind(3, NOTHING, 0.02),
}
LAYOUTS = np.array([kind[:2] for kind in KINDS.values()])
_between = shared(between)


@shared
def _draw_style(rng: Generator, kind: int) -> tuple[int, int, int, int]:
    """What one task's inputs share: (base, highest value, shortest and longest list)."""
    rest = LAYOUTS[kind, 1]
    if rest == BITS:
        length = _between(rng, 2, 5)
        return 2, 1, length, length
    base = 256 if rng.random() < (0.5 if LAYOUTS[kind].sum() == 0 else 0.88) else 27
    high = (9, 15, 25, 60, 120, 255, 255, 255)[_between(rng, 0, 7)]
    if rest == SMALL_VALUES:
        high = (3, 4, 5, 6, 9, 9, 25, 255)[_between(rng, 0, 7)]
    return base, min(high, base - 1), _between(rng, 3, 6) // 6 + 1, _between(rng, 5, 10)


@kernel
def draw_input(rng: Generator, kind: int, high: int, length: int, row: np.ndarray) -> int:
    """Fill `row`, and return its length without any zeros at the end."""
    numbers, rest = LAYOUTS[kind, 0], LAYOUTS[kind, 1]
    row[:] = 0
    at, lists = numbers, _between(rng, 2, 3 + 2 * numbers) if rest == SEVERAL_LISTS else 1
    for _ in range(lists if rest != NOTHING else 0):
        size = length if lists == 1 else _between(rng, 1 - numbers, min(length, 5 - 2 * numbers))
        for _ in range(size):
            few = rest == SMALL_VALUES and rng.random() < 0.4
            row[at] = _between(rng, 0 if rest == BITS else 1, min(high, 3) if few else high)
            at += 1
        at += 1
    for k in range(numbers):
        if rest == NOTHING:
            row[k] = _between(rng, 0, 3 if rng.random() < 0.15 else high)
            if k and rng.random() < 0.1:
                row[k] = row[k - 1]
        else:  # numbers that could count or point into what follows
            row[k] = _between(rng, 2 - numbers, lists if lists > 1 else max(length // numbers, 1))
    while at and row[at - 1] == 0:
        at -= 1
    return at


@inner
def run_once(draft: Record, values: np.ndarray, base: int, steps: int, room: int) -> int:
    """The number of values written, or -1 for a run that did not end. The tape is left blank."""
    limits = steps, MAX_STEPS, room, np.int64(0)
    finished, _, written, _, _, reach = execute(draft, values, base, limits)
    for i in range(reach + 1):
        draft.tape[i] = 0
    return written if finished else -1


def _room(count: int) -> tuple:
    """A draft, and then room for cases, laid out as by `task.pack`."""
    inputs, outputs = (np.zeros((count, width), np.int32) for width in (WIDTH, MOST_OUTPUTS + 2))
    input_lengths, output_lengths = np.zeros((2, count), np.int32)
    return np.zeros(1, DRAFT)[0], inputs, input_lengths, outputs, output_lengths


@kernel
def _fill(tokens: np.ndarray, kind: int, count: int, rng: Generator, room: tuple) -> int:
    """Put `count` cases in the `room` and return their base, or 0 if the program kept failing."""
    draft, inputs, input_lengths, outputs, output_lengths = room
    draft.length = copy(tokens, draft.code) - occurrences(tokens, END)
    innermost, jumps = -1, draft.jumps
    for i in range(draft.length):
        if tokens[i] == OPEN:
            jumps[i], innermost = innermost, i
        elif tokens[i] == CLOSE:
            opening, innermost = innermost, jumps[innermost]
            jumps[opening], jumps[i] = i, opening
    for _ in range(_STYLES_TRIED):
        base, high, shortest, longest = _draw_style(rng, kind)
        case = failures = 0
        while case < count and failures <= 1 + case // 2:
            size = _between(rng, shortest, longest)
            input_lengths[case] = draw_input(rng, kind, high, size, inputs[case])
            written = run_once(draft, inputs[case], base, MAX_STEPS, MOST_OUTPUTS)
            if written < 0:
                failures += 1
            else:
                output_lengths[case] = copy(draft.output[:written], outputs[case])
                case += 1
        if case == count and output_lengths[:count].any():
            return base
    return 0


@allocating
def _describe_all(tokens: np.ndarray, kinds: np.ndarray, rng: Generator, room: tuple) -> tuple:
    _, inputs, input_lengths, outputs, output_lengths = room
    contexts = np.zeros((len(tokens), FEATURES), np.float32)
    worked = np.zeros(len(tokens), np.bool_)
    for row in range(len(tokens)):
        count = min(_between(rng, 2, 24), len(inputs))
        base = _fill(tokens[row], kinds[row], count, rng, room)
        if base:
            n, worked[row] = count if input_lengths[:count].any() else 1, True
            cases = inputs[:n], input_lengths[:n], outputs[:n], output_lengths[:n]
            describe_packed(cases, base, contexts[row])
    return contexts, worked


def describe_programs(tokens: np.ndarray, kinds: np.ndarray, rng: Generator) -> tuple:
    """A context for each row, from 2 to 16 fresh cases, and whether any could be drawn."""
    return _describe_all(tokens, kinds, rng, _room(16))


def draw_cases(tokens: np.ndarray, kind: int, count: int, rng: Generator) -> tuple[int, list[Case]]:
    """A base, and up to `count` cases with different inputs."""
    _, *table = room = _room(count)
    base = _fill(tokens, kind, count, rng, room)
    cases = {tuple(x[:n].tolist()): y[:m].tolist() for x, n, y, m in zip(*table) if base}
    return base, [Case(list(x), y) for x, y in cases.items()]
