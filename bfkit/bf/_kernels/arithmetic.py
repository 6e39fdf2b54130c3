"""Exponentials and the small matrix product, for traced kernels.

At the LSTM's sizes BLAS spends much of its time repacking its operands. This product packs nothing,
and hands each sum to its caller while it is still in a register.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from llvmlite import ir
from numba.core import cgutils

from bfkit.bf._kernels.tracing import (
    INT32,
    VECTOR_BITS,
    Array,
    Operand,
    Value,
    Variable,
    as_long_as,
    current,
    loop,
    where,
)

LOG2_E = 1 / math.log(2)
# A tile of 3 vectors by this many rows keeps its sums in the processor's 32 or 16 registers.
_TALL = 8 if VECTOR_BITS == 512 else 4


def _call(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(current.builder.module, kind, name)
    return current.builder.call(function, arguments)


def _from_library(name: str, x: Value) -> Value:
    bits = 32 if x.element == ir.FloatType() else 64
    return Value(_call(f"llvm.{name}.v{current.lanes}f{bits}", x.code.type, x.code))


def log(x: Value) -> Value:
    return _from_library("log", x)


def as_float64(x: Value) -> Value:
    return x.converted("fpext", ir.DoubleType())


def larger(left: Operand, right: Operand) -> Value:
    """`right`, unless `left` is larger: so a NaN on the right is kept."""
    return where(left > right, left, right)


def smaller(left: Operand, right: Operand) -> Value:
    return where(left < right, left, right)


def _power_of_two(x: Value) -> tuple[Value, Operand]:
    """2^x as a fraction, whose division a sigmoid shares. In float32, x is held within ±86."""
    if x.element != ir.FloatType():
        return _from_library("exp2", x), 1.0
    x = smaller(86.0, larger(-86.0, x))
    rounder = 1.5 * 2**23 + 127  # adding this leaves 2^round(x)'s exponent in the low bits
    rounded = x + rounder
    whole_power = (rounded.converted("bitcast", INT32) << 23).converted("bitcast", x.element)
    rest = x - (rounded - rounder)
    # Padé's fraction of degree 2, with its constants refitted for |rest| <= 1/2: within 5e-7.
    even, odd = rest * rest + 25.0391067, rest * 8.67783884
    return (even + odd) * whole_power, even - odd


def exp(x: Value) -> Value:
    above, below = _power_of_two(x * LOG2_E)
    return above / below


def logistic(x: Value) -> Value:
    """1 / (1 + 2^x), which is the sigmoid of -x / LOG2_E."""
    above, below = _power_of_two(x)
    return below / (above + below)


class Term(NamedTuple):
    """`left[:, :depth] @ right[:depth]`. Only `left` may be transposed."""

    left: Array
    right: Array
    depth: Operand


def pair_sums(pairs: Value) -> Value:
    """Half a vector: each even lane plus the next."""
    # As shuffles this would become a horizontal add, which is slow and spoils the loop before it.
    bits = VECTOR_BITS // current.lanes
    both = Value(
        current.builder.bitcast(pairs.code, ir.VectorType(ir.IntType(2 * bits), current.lanes // 2))
    )
    even, odd = (
        half.converted("trunc", ir.IntType(bits)).converted("bitcast", pairs.element)
        for half in (both, both >> bits)
    )
    return even + odd


def _prefetch(address: ir.Value) -> None:
    _call("llvm.prefetch.p0", ir.VoidType(), address, INT32(0), INT32(2), INT32(1))


def prefetch(array: Array, *index: Operand) -> None:
    """Draw a place into the cache. It does no harm if there is no such place."""
    _prefetch(array.part(index).address.code)


class Prefetcher:
    """Draws the first `rows` of a matrix into the cache, a little at each of about `turns`."""

    def __init__(self, matrix: Array, rows: Value, turns: Value) -> None:
        self.address = Variable(matrix.address)
        self.pace = smaller(64, rows * matrix.strides[0] // (turns + 1) + 1)

    def turn(self) -> None:
        address = self.address.value.code
        _prefetch(address)
        self.address.value = Value(current.builder.gep(address, [self.pace.code]))


def turns(rows: Value, columns: Value, depth: Value) -> Value:
    """About how often a product turns its prefetcher."""
    return rows * columns * depth // (_TALL * 3 * current.lanes)


def product(
    rows: Value,
    columns: Operand,
    terms: Sequence[Term],
    first: Callable[[Value, Value], Value],
    finish: Callable[[tuple[Value, Value], Value], None],
    *,
    prefetcher: Prefetcher | None = None,
    widest: int = 3,
    paired: bool = False,
) -> None:
    """Add the terms to each vector `first(row, column)`, and call `finish((row, column), sum)`.

    Columns are rounded up to whole vectors, for which the arrays must have room. With `paired`, odd
    and even lanes take turns: `right[k, 2 * n + j]` multiplies `left[:, 2 * k + j]`. The last row
    may be finished more than once, with the same sum.
    """
    lanes = current.lanes

    def tile(top: Value, side: Value, height: int, width: int) -> None:
        across = [side + n * lanes for n in range(width)]
        down = [smaller(top + n, rows - 1) for n in range(height)]
        sums = [[Variable(first(row, column)) for column in across] for row in down]
        for left, right, depth in terms:
            lines = [left[row].pinned() for row in down]  # or each turn would work them out anew
            for k in loop(0, depth):
                if prefetcher:
                    prefetcher.turn()
                factors = [right.vector(k, column) for column in across]
                for line, totals in zip(lines, sums):
                    if paired:
                        number = line.vector(2 * k, lanes=2).shuffled([0, 1] * (lanes // 2))
                    else:
                        number = line[k].spread()
                    for total, factor in zip(totals, factors):
                        total.value += number * factor
        for row, totals in zip(down, sums):
            for column, total in zip(across, totals):
                finish((row, column), total.value)

    def panel(side: Value, width: int) -> None:
        # Some tiles are a row short, to come out even. If they cannot, the last row is repeated.
        top, in_short_tiles = Variable(0), (_TALL - rows % _TALL) % _TALL * (_TALL - 1)
        for height, kept in ((_TALL, in_short_tiles), (_TALL - 1, 0)):
            for _ in as_long_as(lambda: top.value < rows - kept):  # noqa: B023
                tile(top.value, side, height, width)
                top.value += height

    # A panel at a time, so that its part of `right` stays in the nearest cache.
    side, vectors = Variable(0), Variable((columns + lanes - 1) // lanes)
    for width in range(widest, 0, -1):
        awkward = 4 if width == 3 else 0  # two and two are faster than three and one
        for _ in as_long_as(lambda: (vectors.value >= width) & (vectors.value != awkward)):  # noqa: B023
            panel(side.value, width)
            side.value += width * lanes
            vectors.value -= width
