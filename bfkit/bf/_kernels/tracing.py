"""Kernels that are traced: their Python runs once, and each operation writes an LLVM instruction.

numba compiles ordinary Python, but takes seconds over its types and vectorises loops of 35 badly.
A traced kernel names its vectors, which LLVM maps to whatever registers the processor has. numba
still passes the arguments, releases the GIL and keeps the machine code on disk.

So Python's `for` and `if` act once, while tracing. Those of the kernel are `loop` and `when`.
Nothing here checks bounds. After the language come the exponentials and the matrix product in it.
"""

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import Any, TypeAlias

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from bfkit.bf._kernels.caching import cached

Operand: TypeAlias = Any  # a Value, or a Python number that stands for one

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES) + ","
VECTOR_BITS = 512 if "+avx512f," in _FEATURES else 256 if "+avx," in _FEATURES else 128
BYTE, INT32, WHOLE = ir.IntType(8), ir.IntType(32), ir.IntType(64)
LOG2_E = 1 / math.log(2)
# A product's tile of 3 vectors by this many rows keeps its sums in the 32 or 16 registers.
_TALL = 8 if VECTOR_BITS == 512 else 4

# The kernel being traced: its `builder`, and the `lanes` of a vector. numba compiles one at a time.
current = SimpleNamespace()


def _operator(for_whole: str, for_real: str = "", reflected: bool = False) -> Callable[..., Any]:
    def apply(self: "Value", other: Operand) -> "Value":
        pair = alike(other, self) if reflected else alike(self, other)
        if pair[0].is_whole:
            return Value(getattr(current.builder, for_whole)(*(each.code for each in pair)))
        fuse = ["contract"]  # lets a product and a sum become one instruction
        return Value(getattr(current.builder, for_real)(*(each.code for each in pair), flags=fuse))

    return apply


def _comparison(sign: str) -> Callable[..., Any]:
    def apply(self: "Value", other: Operand) -> "Value":
        left, right = alike(self, other)
        compare = current.builder.icmp_signed if left.is_whole else current.builder.fcmp_ordered
        return Value(compare(sign, left.code, right.code))

    return apply


def _call(name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(current.builder.module, kind, name)
    return current.builder.call(function, arguments)


class Value:
    """A number, a truth value or a vector of either, as the running kernel will have it."""

    def __init__(self, code: ir.Value) -> None:
        self.code, self.is_vector = code, isinstance(code.type, ir.VectorType)
        self.element = code.type.element if self.is_vector else code.type
        self.is_whole = isinstance(self.element, ir.IntType | ir.PointerType)

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__, __rsub__ = _operator("sub", "fsub"), _operator("sub", "fsub", reflected=True)
    __truediv__, __rtruediv__ = _operator("", "fdiv"), _operator("", "fdiv", reflected=True)
    __floordiv__, __mod__ = _operator("udiv"), _operator("urem")  # of positive numbers only
    __and__, __or__, __rshift__ = _operator("and_"), _operator("or_"), _operator("ashr")
    __lshift__, __rlshift__ = _operator("shl"), _operator("shl", reflected=True)
    __lt__, __le__, __gt__, __ge__ = (_comparison(sign) for sign in ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __invert__(self) -> "Value":
        return Value(current.builder.not_(self.code))

    def __bool__(self) -> bool:
        raise TypeError("this is not known until the kernel runs: use `when` or `where`")

    def converted(self, instruction: str, element: ir.Type) -> "Value":
        kind = ir.VectorType(element, self.code.type.count) if self.is_vector else element
        return Value(getattr(current.builder, instruction)(self.code, kind))

    def widened(self) -> "Value":
        return self.converted("fpext", ir.DoubleType())

    def through(self, function: str) -> "Value":
        """One of LLVM's functions, such as log, of each lane."""
        bits = 32 if self.element == ir.FloatType() else 64
        return Value(_call(f"llvm.{function}.v{current.lanes}f{bits}", self.code.type, self.code))

    def moved(self, distance: Operand) -> "Value":
        """The address so many bytes after this one."""
        return Value(current.builder.gep(self.code, [alike(distance)[0].code]))

    def prefetch(self) -> None:
        """Draw this address into the cache. It does no harm if there is no such place."""
        _call("llvm.prefetch.p0", ir.VoidType(), self.code, INT32(0), INT32(2), INT32(1))

    def shuffled(self, lanes: Sequence[int]) -> "Value":
        order = ir.VectorType(INT32, len(lanes))(list(lanes))
        return Value(current.builder.shuffle_vector(self.code, self.code, order))

    def spread(self, lanes: int = 0) -> "Value":
        """A vector with this number in every lane."""
        single = ir.VectorType(self.element, 1)(None)
        single = current.builder.insert_element(single, self.code, INT32(0))
        return Value(single).shuffled([0] * (lanes or current.lanes))


def alike(*operands: Operand) -> list[Value]:
    """The operands as Values of one type. Python numbers on their own are whole."""
    known = [each for each in operands if isinstance(each, Value)]
    element = known[0].element if known else WHOLE
    values = [each if isinstance(each, Value) else Value(element(each)) for each in operands]
    lanes = max((each.code.type.count for each in known if each.is_vector), default=0)
    return [each.spread(lanes) if lanes and not each.is_vector else each for each in values]


def where(condition: Value, yes: Operand, no: Operand) -> Value:
    pair = alike(yes, no)
    if condition.is_vector:
        pair = [each if each.is_vector else each.spread() for each in pair]
    return Value(current.builder.select(condition.code, *(each.code for each in pair)))


def larger(left: Operand, right: Operand) -> Value:
    """`right`, unless `left` is larger: so a NaN on the right is kept."""
    return where(left > right, left, right)


def smaller(left: Operand, right: Operand) -> Value:
    return where(left < right, left, right)


def when(condition: Value) -> AbstractContextManager[None]:
    return current.builder.if_then(condition.code)


class Variable:
    """A value that may change inside `loop` or `when`."""

    def __init__(self, first: Operand) -> None:
        self._place = cgutils.alloca_once_value(current.builder, alike(first)[0].code)

    @property
    def value(self) -> Value:
        return Value(current.builder.load(self._place))

    @value.setter
    def value(self, new: Value) -> None:
        current.builder.store(new.code, self._place)


def as_long_as(condition: Callable[[], Value]) -> Iterator[None]:
    """`for _ in as_long_as(...)` is the kernel's `while`."""
    builder = current.builder
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().code, body, after)
    builder.position_at_end(body)
    yield
    # These loops are shaped by hand: unrolling or vectorising them would only cost compile time.
    module = builder.module
    hints = [module.add_metadata(["llvm.loop.unroll.disable"])]
    hints += [module.add_metadata(["llvm.loop.isvectorized", INT32(1)])]
    identity = ir.MDValue(module, [], str(len(module.metadata)))
    identity.operands = (identity, *hints)
    builder.branch(test).set_metadata("llvm.loop", identity)
    builder.position_at_end(after)


def loop(start: Operand, stop: Operand, step: int = 1) -> Iterator[Value]:
    """The kernel's `range`."""
    index = Variable(start)
    for _ in as_long_as(lambda: index.value < stop if step > 0 else index.value > stop):
        yield index.value
        index.value += step


@dataclass
class Array:
    """An array of the running kernel. Indexing gives a part of it, or at last one number."""

    address: Value  # of its first byte
    element: ir.Type
    shape: list[Value]
    strides: list[Operand]

    def part(self, index: Operand | tuple[Operand, ...]) -> "Array":
        index = index if isinstance(index, tuple) else (index,)
        address = self.address.moved(sum(at * stride for at, stride in zip(index, self.strides)))
        return Array(address, self.element, self.shape[len(index) :], self.strides[len(index) :])

    def _pointer(self, kind: ir.Type) -> ir.Value:
        return current.builder.bitcast(self.address.code, kind.as_pointer())

    def __getitem__(self, index: Operand | tuple[Operand, ...]) -> Any:
        part = self.part(index)
        return part if part.shape else Value(current.builder.load(part._pointer(self.element)))

    def __setitem__(self, index: Operand | tuple[Operand, ...], value: Operand) -> None:
        """A vector fills the places from `index` on."""
        code = value.code if isinstance(value, Value) else self.element(value)
        current.builder.store(code, self.part(index)._pointer(code.type), align=1)

    def vector(self, *index: Operand, lanes: int = 0) -> Value:
        """The vector that starts at `index`."""
        kind = ir.VectorType(self.element, lanes or current.lanes)
        return Value(current.builder.load(self.part(index)._pointer(kind), align=1))

    def filled(self, number: float) -> Value:
        """A vector of this array's type, with `number` in every lane."""
        return Value(self.element(number)).spread()

    def pinned(self) -> "Array":
        """The same array, with an address that LLVM must keep and cannot derive from another."""
        kind = ir.FunctionType(self.address.code.type, [self.address.code.type])
        address = current.builder.asm(kind, "", "=r,0", [self.address.code], side_effect=False)
        return replace(self, address=Value(address))

    @property
    def T(self) -> "Array":
        return Array(self.address, self.element, self.shape[::-1], self.strides[::-1])


def _power_of_two(x: Value) -> tuple[Value, Operand]:
    """2^x as a fraction, whose division a sigmoid shares. In float32, x is held within ±86."""
    if x.element != ir.FloatType():
        return x.through("exp2"), 1.0
    x = smaller(86.0, larger(-86.0, x))
    rounder = 1.5 * 2**23 + 127  # adding this leaves 2^round(x)'s exponent in the low bits
    rounded = x + rounder
    exponent = rounded.converted("bitcast", INT32) << 23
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
    bits = VECTOR_BITS // current.lanes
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

    At the LSTM's sizes BLAS spends much of its time repacking its operands. This packs nothing,
    and hands each sum to its caller while it is still in a register.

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
            for k in loop(0, depth):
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


def _traced(context: Any, code: ir.Value, kind: types.Type) -> Any:
    parts = functools.partial(cgutils.unpack_tuple, current.builder)
    if isinstance(kind, types.BaseTuple):
        return [_traced(context, *pair) for pair in zip(parts(code), kind)]
    if not isinstance(kind, types.Array):
        return Value(code)
    array, size = context.make_array(kind)(context, current.builder, code), kind.dtype.bitwidth
    if isinstance(kind.dtype, types.Float):
        current.lanes = max(current.lanes, VECTOR_BITS // size)
    shape, strides = ([*map(Value, parts(part))] for part in (array.shape, array.strides))
    address = Value(current.builder.bitcast(array.data, BYTE.as_pointer()))
    return Array(address, context.get_data_type(kind.dtype), shape, [*strides[:-1], size // 8])


_KERNELS: dict[str, Callable[..., None]] = {}


@intrinsic(prefer_literal=True)
def _trace(_: object, key: types.StringLiteral, arguments: types.Type) -> tuple:
    function = _KERNELS[key.literal_value]

    def generate(context: Any, builder: ir.IRBuilder, _: object, codes: Sequence[ir.Value]) -> None:
        current.builder, current.lanes = builder, 1
        given = _traced(context, codes[1], arguments)
        kinds = inspect.get_annotations(function).values()
        function(*(kind(*each) if type(each) is list else each for kind, each in zip(kinds, given)))

    return types.void(key, arguments), generate


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Compile `function` at its first call. It takes numbers, arrays and named tuples of arrays.

    An array's last axis must have no gaps.
    """
    key = function.__name__
    _KERNELS[key] = function

    def call(*arguments: object) -> None:
        _trace(key, arguments)

    call.__qualname__ = key
    compiled = cached(call, nogil=True, _nrt=False, no_cfunc_wrapper=True)

    @functools.wraps(function)
    def run(*arguments: object) -> None:
        # numba recognises a plain tuple far sooner than a named one.
        compiled(*(tuple(each) if isinstance(each, tuple) else each for each in arguments))

    return run
