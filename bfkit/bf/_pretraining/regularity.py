"""How much must be said to describe a program's outputs. Little means that they are regular.

Each output is named by a rule, such as "the next input", "the last input plus 1" or "0". A rule
costs something when it is first used, and whenever it is not the one that came next the last time.
So a loop costs the same however long it runs, and every exception costs more.
"""

from typing import Any

import numpy as np

from bfkit.bf._kernels.caching import inner, occurrences, signed
from bfkit.bf._pretraining.features import gap
from bfkit.bf._solver.behaviour import mix

ROOM = 512  # of working space: the rules so far, then what came next in each situation
_MOST_RULES = 32
_CONSTANT, _RISE, _LENGTH, _SUM, _STEP, _SECOND_STEP, _FROM_START, _FROM_END = range(1, 9)
_NO_RULE = 9
_SURPRISE, _NEW_RULE, _PER_OUTPUT, _PER_REPEAT, _SILENCE = 0.5, 0.3, 0.2, 0.02, 0.3
_UNEXPLAINED = (1.0, 0.45, 0.45, 0.55, 0.7)  # by the input's length: numbers are for computing with

Choice = tuple[float, int, int]  # its cost, its rule, and the input that it reads or -1
Guesses = tuple[int, int, int]


@inner
def _rule(name: int, place: int, change: int) -> int:
    return (change * 256 + place) * 16 + name


@inner
def _size(value: int) -> float:
    size = abs(value)
    return 0.0 if size == 0 else 0.9 if size == 1 else 1.2 if size <= 3 else 1.5


@inner
def _is_known(rule: int, space: np.ndarray) -> bool:
    return occurrences(space[1 : space[0] + 1], rule) > 0


@inner
def _cheaper(best: Choice, offer: Choice, guesses: Guesses, space: np.ndarray) -> Choice:
    price, rule, source = offer
    if rule == guesses[0]:
        cost = 0.0
    elif rule == guesses[1] or rule == guesses[2]:
        cost = 0.1
    else:
        cost = _SURPRISE + (0.01 * price if _is_known(rule, space) else _NEW_RULE + price)
    return (cost, rule, source) if cost < best[0] else best


@inner
def _explain(
    y: int, x: np.ndarray, base: int, past: tuple, guesses: Guesses, space: np.ndarray
) -> Choice:
    """`past` is the previous output, the input's sum, and the last two inputs that rules read."""
    previous, whole, source, older = past
    for step in (1, -1):  # the commonest case, and nothing could be cheaper
        j = source + step
        if guesses[0] == _rule(_STEP, step, 0) and 0 <= j < len(x) and x[j] == y != 0:
            return 0.0, guesses[0], j
    cost, rule, _ = _cheaper((9.0, 0, -1), (0.8, signed(_NO_RULE), -1), guesses, space)
    best, value = (cost + _UNEXPLAINED[min(len(x), 4)], rule, -1), gap(y, base)
    best = _cheaper(best, (0.1 + _size(value), _rule(_CONSTANT, 0, value), -1), guesses, space)
    for name, known in enumerate((previous, len(x), whole), _RISE):
        rest = gap(y - known, base)
        if abs(rest) <= 2 and known:
            best = _cheaper(best, (0.1 + _size(rest), _rule(name, 0, rest), -1), guesses, space)
    for j in range(len(x) if best[0] else 0):
        change, before = gap(y - x[j], base), signed(x[j - 1]) if j else 0
        price = 1.5 * _size(change) if abs(change) <= 3 else -1.0
        if abs(change) > 1:
            sums = (
                0 - x[j], 2 * x[j], 3 * x[j], previous + x[j], x[j] + before, x[j] - before,
                before - x[j], x[j] * before,
            )  # fmt: skip
            for number, known in enumerate(sums):
                if gap(y - known, base) == 0:
                    change, price = 4 + number, 0.6
        if price >= 0 and x[j]:
            for name, place in enumerate((j - source, j - older, j, len(x) - 1 - j), _STEP):
                far = max(abs(place) - (name == _STEP), 0) + 2 * (name == _SECOND_STEP)
                offer = price + 0.35 * far + 0.01 * (name != _STEP), _rule(name, place, change), j
                best = _cheaper(best, offer, guesses, space)
    return best


@inner
def _odd_lengths(inputs: np.ndarray, sizes: np.ndarray, counts: np.ndarray) -> float:
    """A price for each output's length that breaks the plainest pattern in them."""
    fewest = len(counts)
    for pattern in range(10):
        odd = earlier = 0
        for case in range(len(counts)):
            n, x = signed(sizes[case]), inputs[case]
            rest = counts[case] - (
                0, n, 2 * n, 3 * n, n // 2, (n + 1) // 2, n * (n + 1) // 2, n * n,
                signed(x[0]), signed(x[1]),
            )[pattern]  # fmt: skip
            odd, earlier = odd + (case > 0 and rest != earlier), rest
        fewest = min(fewest, odd)
    return _SURPRISE * fewest


@inner
def _situation(kind: int, last: int, detail: int) -> int:
    return ROOM // 2 + (mix(mix(last, 77), detail * 4 + kind) & (ROOM // 2 - 1))


@inner
def irregularity(
    probes: Any, outputs: np.ndarray, counts: np.ndarray, limit: float, space: np.ndarray
) -> tuple[float, int]:
    """The cost of all the cases, or some number above `limit`; and a hash of the rules used."""
    inputs, sizes, base = probes.inputs, probes.lengths, probes.base
    fewest, rules, total = counts[0], 0, _odd_lengths(inputs, sizes, counts)
    for count in counts:
        fewest, total = min(fewest, count), total + _SILENCE * (count == 0)
    total += _PER_OUTPUT * fewest
    space[:] = 0
    for case in range(len(inputs)):
        x, whole = inputs[case, : sizes[case]], inputs[case].sum()
        last, before, repeats, source, older, previous = 0, 0, 0, -1, -1, 0
        for i in range(counts[case]):
            y, left = signed(outputs[case, i]), len(x) - 1 - source
            edge = (source == 0) + 2 * (1 if left and x[source + 1] == 0 else min(left, 2) + 2)
            plain, near = _situation(0, last, 0), _situation(1, last, edge)
            again = _situation(2, last, before * 64 + repeats)
            ending = _situation(3, last, min(counts[case] - i, 4))
            guesses = space[near] or space[plain], space[again], space[ending]
            cost, rule, j = _explain(y, x, base, (previous, whole, source, older), guesses, space)
            total += cost + _PER_REPEAT * (i > 0 and y == previous)
            if total > limit or space[0] == _MOST_RULES:
                return limit + 1, 0
            if not _is_known(rule, space):
                space[0] += 1
                space[space[0]], rules = rule, rules ^ mix(rule, 1)
            space[plain] = space[near] = space[again] = space[ending] = rule
            repeats, before = (repeats + 1, before) if rule == last else (0, last)
            last, previous = rule, y
            if j >= 0:
                source, older = j, source
    return total, rules
