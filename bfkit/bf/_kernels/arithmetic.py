"""Exponentials and the small matrix product, for traced kernels.

At the LSTM's sizes BLAS spends much of its time repacking its operands. This product packs nothing,
and hands each sum to its caller while it is still in a register.
"""

import math
from collections.abc import Callable, Iterator

from llvmlite import ir

from bfkit.bf._kernels import tracing
from bfkit.bf._kernels.tracing import Array, Operand, Value, Variable, as_long_as, current, smaller

LOG2_E = 1 / math.log(2)
# A tile of 3 vectors by this many rows keeps its sums in the processor's 32 or 16 registers.
_TALL = 8 if tracing.VECTOR_BITS == 512 else 4


def _power_of_two(x: Value) -> tuple[Value, Operand]:
    """2^x as a fraction, whose division a sigmoid shares. In float32, x is held within ±86."""
    if x.element != ir.FloatType():
        return x.through("exp2"), 1.0
    x = smaller(86.0, tracing.larger(-86.0, x))
    rounder = 1.5 * 2**23 + 127  # adding this leaves 2^round(x)'s exponent in the low bits
    rounded = x + rounder
    exponent = rounded.converted("bitcast", tracing.INT32) << 23
    rest = x - (rounded - rounder)
    # Padé's fraction of degree 2, with its constants refitted for |rest| <= 1/2: within 5e-7.
    even, odd = rest * rest + 25.0391067, rest * 8.67783884
    return (even + odd) * exponent.converted("bitcast", x.element), even - odd


def exp(x: Value) -> Value:
    above, below = _power_of_two(x * LOG2_E)
    return above / below


def logistic(x: Value) -> Value:
    """1 / (1 + 2^x), which is the sigmoid of -x / LOG2_E."""
    above, below = _power_of_two(x)
    return below / (above + below)


def pair_sums(pairs: Value) -> Value:
    """Half a vector: each even lane plus the next."""
    # As shuffles this would become a horizontal add, which is slow and spoils the loop before it.
    bits = tracing.VECTOR_BITS // current.lanes
    wide = ir.VectorType(ir.IntType(2 * bits), current.lanes // 2)
    both = Value(current.builder.bitcast(pairs.code, wide))
    even, odd = (half.converted("trunc", ir.IntType(bits)) for half in (both, both >> bits))
    return even.converted("bitcast", pairs.element) + odd.converted("bitcast", pairs.element)


class Prefetcher:
    """Draws the first `rows` of a matrix into the cache, during so many multiplications."""

    def __init__(self, matrix: Array, rows: Value, multiplications: Value) -> None:
        turns = multiplications // (_TALL * 3 * current.lanes)
        self.address = Variable(matrix.address)
        self.pace = smaller(64, rows * matrix.strides[0] // (turns + 1) + 1)

    def turn(self) -> None:
        self.address.value.prefetch()
        self.address.value = self.address.value.moved(self.pace)


def _tiles(rows: Value, columns: Operand, widest: int) -> Iterator[tuple[list, list]]:
    """The rows of each tile, and where its vectors start."""
    lanes = current.lanes
    side, vectors = Variable(0), Variable((columns + lanes - 1) // lanes)
    # Some tiles are a row short, to come out even. If they cannot, the last row is repeated.
    in_short_tiles = (_TALL - rows % _TALL) % _TALL * (_TALL - 1)
    # A column of tiles at a time, so that its part of `right` stays in the nearest cache.
    for width in range(widest, 0, -1):
        awkward = 4 if width == 3 else 0  # two and two are faster than three and one
        for _ in as_long_as(lambda: (vectors.value >= width) & (vectors.value != awkward)):  # noqa: B023
            top, across = Variable(0), [side.value + n * lanes for n in range(width)]
            for height, kept in ((_TALL, in_short_tiles), (_TALL - 1, 0)):
                for _ in as_long_as(lambda: top.value < rows - kept):  # noqa: B023
                    yield [smaller(top.value + n, rows - 1) for n in range(height)], across
                    top.value += height
            side.value += width * lanes
            vectors.value -= width


def product(
    size: tuple[Value, Operand],
    terms: list[tuple[Array, Array, Operand]],
    first: Callable[[Value, Value], Value] | None = None,
    prefetcher: Prefetcher | None = None,
    widest: int = 3,
    paired: bool = False,
) -> Iterator[tuple[Value, Value, Value]]:
    """Each (row, column, vector) of a matrix of that `size`: `first(row, column)` plus the terms.

    A term (left, right, depth) is `left[:, :depth] @ right[:depth]`. Only `left` may be transposed.
    Columns are rounded up to whole vectors, for which the arrays must have room. With `paired`, odd
    and even lanes take turns: `right[k, 2 * n + j]` multiplies `left[:, 2 * k + j]`. The last row
    may come more than once, with the same sum.
    """
    first = first or (lambda *_: terms[0][1].filled(0))
    for down, across in _tiles(*size, widest):
        sums = [[Variable(first(row, column)) for column in across] for row in down]
        for left, right, depth in terms:
            lines = [left[row].pinned() for row in down]  # or each turn would work them out anew
            for k in tracing.loop(0, depth):
                if prefetcher:
                    prefetcher.turn()
                factors = [right.vector(k, column) for column in across]
                for line, totals in zip(lines, sums):
                    if paired:
                        number = line.vector(2 * k, lanes=2).shuffled([0, 1] * (current.lanes // 2))
                    else:
                        number = line[k].spread()
                    for total, factor in zip(totals, factors):
                        total.value += number * factor
        for row, totals in zip(down, sums):
            yield from ((row, column, total.value) for column, total in zip(across, totals))
