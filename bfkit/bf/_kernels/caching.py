"""How BF's kernels are compiled, and kept on disk until any source that they share changes."""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit, types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

from bfkit._support.compiling import compiled

_SHARED = ("machine.py", "task.py", "_kernels/*.py", "_solver/*.py", "_pretraining/*.py")
_PATHS = [path for part in _SHARED for path in sorted(Path(__file__).parents[1].glob(part))]
cached: Any = partial(compiled, stamp=zlib.crc32(b"".join(map(Path.read_bytes, _PATHS))))

# For functions that allocate nothing: counting references to their arrays would halve the speed.
_LEAN: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
kernel: Any = partial(cached, nogil=True, **_LEAN)
allocating: Any = partial(cached, nogil=True, error_model="numpy")
signed: Any = np.int64  # in compiled code, int() would leave an unsigned number unsigned
Record = Any  # a row of a structured array, which compiled code takes by address and may change


def record(**fields: Any) -> np.dtype:
    """A type of record. Each field is a type, or a type and a length. Put the widest first."""
    return np.dtype(list(fields.items()))


def blank(kind: np.dtype, count: int = 1) -> Any:
    """Records of zeros, whose fields are attributes in Python as they are in compiled code."""
    return np.zeros(count, kind).view(np.recarray)


class _ForLinkingOnly(JITCodeLibrary):
    """The code of an inner function, which is optimised only once, as part of its kernel.

    numba would optimise it and make its machine code, and do both again in every caller.
    """

    def add_ir_module(self, module: Any) -> None:
        # Here and not after parsing, where llvmlite 0.44 would put the attribute on the result.
        for function in module.functions:
            if not function.is_declaration and "alwaysinline" not in function.attributes:
                function.attributes.add("noinline")
        super().add_ir_module(module)

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        # Callers link a copy. The original is marked as defined elsewhere, so LLVM skips it.
        self._shared_module = self._final_module.clone()
        for own, shared in zip(self._final_module.functions, self._shared_module.functions):
            if not own.is_declaration:
                own.linkage, shared.linkage = "available_externally", "linkonce_odr"


class _InnerCompiler(Compiler):
    def define_pipelines(self) -> list:
        self.state.library = _ForLinkingOnly(self.state.targetctx.codegen(), "inner")
        return super().define_pipelines()


def inner(function: Callable[..., Any], forceinline: bool = True) -> Any:
    """A function that only compiled code may call. Inlining saves copying tuples of arrays."""
    options = {"no_cpython_wrapper": True, "pipeline_class": _InnerCompiler, **_LEAN}
    part: Any = njit(forceinline=forceinline, **options)(function)
    # Otherwise f(1) and f(2) would be compiled apart.
    typed = part.get_call_template
    part.get_call_template = lambda kinds, named: typed(tuple(map(types.unliteral, kinds)), named)
    return part


# For a function that is called from many places: one copy compiles much sooner than many.
shared = partial(inner, forceinline=False)


# NumPy's own ways to do these two would allocate.
@inner
def copy(source: np.ndarray, target: np.ndarray) -> int:
    """To the start of `target`. Returns the length."""
    for i in range(len(source)):
        target[i] = source[i]
    return len(source)


@inner
def occurrences(values: np.ndarray, wanted: int) -> int:
    found = 0
    for value in values:
        found += value == wanted
    return found
