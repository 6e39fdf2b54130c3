"""An output read as a series of runs: stretches of the input, or one constant repeated."""

from functools import partial
from typing import Any

import numpy as np

from bfkit.bf._kernels.caching import cached

# The columns of a run. A constant's SOURCE is -1, and its OFFSET is its value.
LENGTH, SOURCE, STRIDE, OFFSET = range(4)

compiled: Any = partial(cached, nogil=True, error_model="numpy")


@compiled
def gap(value: int, base: int) -> int:
    """The number nearest to 0 that a cell cannot tell from `value`."""
    if base & (base - 1) == 0:
        value &= base - 1  # far quicker than a division
    elif not -base < value < base:
        value %= base
    return value - base if 2 * value > base else value + base if 2 * value <= -base else value


@compiled
def find_runs(x: np.ndarray, y: np.ndarray, base: int, runs: np.ndarray) -> int:
    """Fill `runs` greedily, longest and plainest first, and return their number."""
    count = i = onward = 0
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
        runs[count, LENGTH], runs[count, SOURCE] = length, source
        runs[count, STRIDE], runs[count, OFFSET] = stride, offset
        if source >= 0:
            onward = source + (length - 1) * stride + 1
        count, i = count + 1, i + length
    return count
