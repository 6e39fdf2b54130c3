"""Kernels that are traced: their Python runs once, and each operation writes an LLVM instruction.

numba compiles ordinary Python, but takes seconds over its types and vectorises loops of 35 badly.
A traced kernel names its vectors, which LLVM maps to whatever registers the processor has. numba
still passes the arguments, releases the GIL and keeps the machine code on disk.

So Python's `for` and `if` act once, while tracing. Those of the kernel are `loop` and `when`.
Nothing here checks bounds.
"""

import functools
import inspect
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
