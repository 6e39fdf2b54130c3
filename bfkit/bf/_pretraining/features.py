"""A task's cases as a fixed number of numbers: all that the model sees.

Most are the share of cases in which some plain statement holds, such as "the second output equals
the last input". A change to their meaning needs new weights and a new format version.
"""

from collections.abc import Sequence

import numpy as np

from bfkit.bf._kernels.caching import allocating, inner, occurrences, shared
from bfkit.bf.task import Case, pack, visible_input
from bfkit.errors import InputError

FEATURES, MOST_CASES, MOST_VALUES, _QUANTITIES = 1277, 64, 256, 14
# An output is read as a series of *runs*: stretches of the input, or one constant repeated.
# These are a run's columns. A constant's SOURCE is -1, and its OFFSET is its value.
LENGTH, SOURCE, STRIDE, OFFSET = range(4)


@inner
def gap(value: int, base: int) -> int:
    """The number nearest to 0 that a cell cannot tell from `value`."""
    if base & (base - 1) == 0:
        value &= base - 1  # far quicker than a division
    elif not -base < value < base:
        value %= base
    return value - base if 2 * value > base else value + base if 2 * value <= -base else value


@shared
def find_runs(x: np.ndarray, y: np.ndarray, base: int, runs: np.ndarray) -> int:
    """Fill `runs` greedily, longest and plainest first, and return their number."""
    found = i = onward = 0
    while i < len(y):
        length, source, stride, offset = 1, -1, 0, gap(y[i], base)
        while i + length < len(y) and y[i + length] == y[i]:
            length += 1
        best = length - (0.0 if offset == 0 else 0.55 if abs(offset) <= 2 else 0.9)
        for j in range(len(x)):
            shift = gap(y[i] - x[j], base)
            doubt = 0.0 if shift == 0 else 0.7 if abs(shift) <= 2 else 1.7
            doubt += 0.0 if j == onward else 0.01 if j == 0 or j == len(x) - 1 else 0.02
            for step in (1, -1, 0, 2, -2, 3):
                if step == 0 and shift and x[j] != 0 and abs(offset) <= 2:
                    continue
                n = 1
                while i + n < len(y) and 0 <= j + n * step < len(x):
                    if gap(y[i + n] - x[j + n * step], base) != shift:
                        break
                    n += 1
                worth = n - doubt - (0.5 if abs(step) > 1 else 0.0)
                if worth > best:
                    best, length, source, stride, offset = worth, n, j, step, shift
        runs[found, LENGTH], runs[found, SOURCE] = length, source
        runs[found, STRIDE], runs[found, OFFSET] = stride, offset
        if source >= 0:
            onward = source + (length - 1) * stride + 1
        found, i = found + 1, i + length
    return found


@shared
def _mark(out: np.ndarray, at: int, value: int, low: int, high: int, weight: float) -> int:
    """Add `weight` to the place of `value` among `low` to `high`. Returns the next free place."""
    if low <= value <= high:
        out[at + value - low] += weight
    return at + high - low + 1


@shared
def _item(values: np.ndarray, index: int) -> int:
    """Counted from the end if negative; -1 if there is none."""
    return values[index] if -len(values) <= index < len(values) else -1


@shared
def _matches(out: np.ndarray, at: int, x: np.ndarray, y: np.ndarray, w: float) -> int:
    """Which inputs the first and last outputs equal, and how often each input is written."""
    for k in range(-6, 8):
        value = _item(y, k)
        if value >= 0:
            for j in range(-4, 6):
                out[at + 4 + j] += w * (value == _item(x, j))
            out[at + 10] += w * (value == 0)
            out[at + 11] += w * (k != 0 and value == _item(y, k - 1))
            out[at + 12] += w
        at += 13
    for j in range(-4, 11):
        value = _item(x, j) if j < 6 else j - 6  # the last five are the values 0 to 4
        read, written = occurrences(x, value), occurrences(y, value)
        at = _mark(out, at, min(-(-written // read), 4) if read else -1, 0, 4, w)
    return at


@shared
def _runs(out: np.ndarray, at: int, x: np.ndarray, runs: np.ndarray, w: float) -> int:
    """The first seven runs and the last two, and the steps between the sources of outputs."""
    last = len(x) - 1
    for k in range(-2, 7):
        if -len(runs) <= k < len(runs):
            length, source, offset = runs[k, LENGTH], runs[k, SOURCE], runs[k, OFFSET]
            here = _mark(out, at, min(length, 4), 1, 4, w)
            here = _mark(out, here + 7 * (source < 0), min(max(offset, -3), 3), -3, 3, w)
            if source >= 0:
                end = source + (length - 1) * runs[k, STRIDE]
                here = _mark(out, here + 7, runs[k, STRIDE] if length > 1 else -3, -3, 3, w)
                for place in (source, end):
                    here = _mark(out, here, place, 0, 3, w)
                    here = _mark(out, here, last - place, 0, 3, w)
                    zeros = occurrences(x[:place], 0)
                    here = _mark(out, here, zeros, 1, 2, w)
                    out[here] += w * (place > 0 and x[place - 1] == 0)
                    out[here + 1] += w * (x[place] == 0 or _item(x, place + 1) == 0)
                    out[here + 2] += w * (abs(place - x[0]) <= 1 or zeros + 1 == x[0])
                    here += 3
        at += 51
    at = _mark(out, at, min(len(runs), 12), 0, 12, w)
    earlier, total = -1, runs[:, LENGTH].sum()
    for run in runs:
        share = 2 * w / total
        if run[SOURCE] >= 0:
            _mark(out, at, min(max(run[SOURCE] - earlier, -4), 4), -4, 4, share)
            _mark(out, at + 9, run[STRIDE], -2, 3, share * (run[LENGTH] - 1))
            earlier = run[SOURCE] + (run[LENGTH] - 1) * run[STRIDE]
        else:
            _mark(out, at + 15, min(max(run[OFFSET], -2), 2), -2, 2, share * run[LENGTH])
    return at + 20


@shared
def _sizes(out: np.ndarray, at: int, x: np.ndarray, y: np.ndarray, base: int, w: float) -> int:
    """The lengths, the input's kind, and sums that hold from one position to the next."""
    n, m = len(x), len(y)
    for expected in (4, n // 2, n, 2 * n, 3 * n):
        at = _mark(out, at, m - expected, -4, 5, w)
    for expected in (_item(x, 0), _item(x, 1), x.sum(), n * (n + 1) // 2):
        at = _mark(out, at, m - expected, -2, 2, w)
    at = _mark(out, at, min(n, 8), 0, 8, w)
    for size in range(1, 4):
        at = _mark(out, at, min(m, 7) if n == size else -1, 0, 7, 4 * w)
    for value in (_item(x, 0), _item(x, 1), _item(x, -1), _item(y, 0)):
        at = _mark(out, at, (value > 0) + (value > 1) + (value > 9) + (value > 40), 0, 4, w)
    for j in range(1, n):
        out[at] += 2 * w / n * (x[j] == 0)
        out[at + 1] += 2 * w / n * (x[j] == x[j - 1])
    at += 2
    both = min(n, m)
    for k in range(1, both):
        rise, before = y[k] - y[k - 1], x[k] - x[k - 1]
        rests = (
            rise - before, rise + before, rise - 2 * before, rise - 3 * before, rise - x[k],
            rise + x[k], rise - before - 1, rise - before + 1, y[k - 1] - before,
            y[k - 1] + before, y[k - 1] - x[k] - x[k - 1], y[k] - x[k] - x[k - 1],
        )  # fmt: skip
        for number, rest in enumerate(rests):
            out[at + number] += w / (both - 1) * (gap(rest, base) == 0)
    at += 12
    for k in range(1, m):
        _mark(out, at, gap(y[k] - y[k - 1], base), -3, 3, w / (m - 1))
        if k > 1:
            _mark(out, at + 7, gap(y[k] - y[k - 2], base), -1, 1, w / (m - 2))
    at += 10
    for k in range(6):
        rise = gap(y[k] - (y[k - 1] if k else 0), base) if k < m else base + 11
        at = _mark(out, at, rise, -10, 10, w)
    zeros = (_item(x, 0) > 0) + 2 * (_item(x, 1) > 0) + 4 * (_item(x, 2) > 0)
    return _mark(out, at, zeros, 0, 7, 2 * w if _item(y, 0) > 0 else -2 * w)


@shared
def _quantities(x: np.ndarray, out: np.ndarray) -> None:
    a, b = max(_item(x, 0), 0), max(_item(x, 1), 0)
    out[1], out[2], out[3], out[4] = a, b, max(_item(x, 2), 0), max(_item(x, -1), 0)
    out[5], out[6], out[7], out[8], out[9], out[10] = len(x), x.sum(), a + b, a - b, a * b, a % 2
    out[11], out[12], out[13] = occurrences(x, 0), occurrences(x, 1), occurrences(x, 2)


@shared
def _formulas(out: np.ndarray, at: int, known: np.ndarray, wanted: np.ndarray, base: int) -> int:
    """Whether `wanted` is a multiple of a `known` quantity plus a constant, and which constant."""
    count, best, constant = len(wanted), 0.0, 0
    for q in range(_QUANTITIES):
        for factor in (1, -1, 2, 3):
            agreed = rest = 0
            for case in range(count):
                rise = wanted[case] - wanted[case - 1]
                if gap(rise - factor * (known[case, q] - known[case - 1, q]), base) == 0:
                    agreed += wanted[case] >= 0
                    rest = gap(wanted[case] - factor * known[case, q], base)
            out[at] = (agreed / count) ** 2
            if agreed > best:
                best, constant = agreed, rest
            at += 1
        sx = sy = sxx = sxy = syy = 0.0
        for case in range(count):
            u, v = float(known[case, q]), float(wanted[case])
            sx, sy, sxx, sxy, syy = sx + u, sy + v, sxx + u * u, sxy + u * v, syy + v * v
        spread = max(count * sxx - sx * sx, 0.0) * max(count * syy - sy * sy, 0.0)
        out[at] = min(max((count * sxy - sx * sy) / np.sqrt(spread + 1), -1.0), 1.0) ** 3
        at += 1
    return _mark(out, at, min(max(constant, -5), 5), -5, 5, (best / count) ** 2)


@allocating
def describe_packed(cases: tuple, base: int, out: np.ndarray) -> None:
    """Add to the zeros in `out`. No input may end in 0."""
    inputs, input_lengths, outputs, output_lengths = cases
    count, at, total = len(inputs), 0, 0
    runs = np.empty((outputs.shape[1], 4), np.int64)
    known, wanted = np.zeros((count, _QUANTITIES), np.int64), np.empty((3, count), np.int64)
    for case in range(count):
        total += min(input_lengths[case], 5) ** 2 + 1
    for case in range(count):
        x = inputs[case, : input_lengths[case]].astype(np.int64)
        y = outputs[case, : output_lengths[case]].astype(np.int64)
        weight = (min(len(x), 5) ** 2 + 1) / total  # a short case can be read in many ways
        at = _matches(out, 0, x, y, weight)
        at = _runs(out, at, x, runs[: find_runs(x, y, base, runs)], weight)
        at = _sizes(out, at, x, y, base, 1 / count)
        _quantities(x, known[case])
        wanted[0, case], wanted[1, case], wanted[2, case] = _item(y, -1), _item(y, 0), _item(y, 1)
    for k in range(3):
        at = _formulas(out, at, known, wanted[k], base)
    at = _mark(out, at, (base > 2) + (base > 64), 0, 2, 1.0)
    out[at] = 1 / count


def describe(cases: Sequence[Case], base: int) -> np.ndarray:
    """From up to MOST_CASES cases, evenly spread, of those that are short enough."""
    visible = (Case(list(visible_input(case.input)), case.output) for case in cases)
    short = [case for case in visible if max(map(len, case)) <= MOST_VALUES]
    if not short:
        raise InputError(
            f"the model reads cases of up to {MOST_VALUES} inputs and {MOST_VALUES} outputs, and "
            "every case of this task is longer: add shorter ones"
        )
    out = np.zeros(FEATURES, np.float32)
    describe_packed(pack(short[:: -(-len(short) // MOST_CASES)]), base, out)
    return out
