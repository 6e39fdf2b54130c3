"""Compiled code that stays on disk until any source that it may be built from changes.

numba watches a function's own file only, so an update to a helper or a constant would go unseen.
"""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numba import config, njit

_SHARED = ("machine.py", "_kernels/*.py", "_solver/*.py", "_pretraining/*.py")
_PATHS = [path for part in _SHARED for path in sorted(Path(__file__).parents[1].glob(part))]
_SOURCES = zlib.crc32(b"".join(map(Path.read_bytes, _PATHS)))


def cached(function: Callable[..., Any], **options: Any) -> Any:
    """`numba.njit`, with a cache."""
    compiled: Any = njit(cache=True, **options)(function)
    if not config.DISABLE_JIT:
        index = compiled._cache._cache_file
        index._source_stamp = index._source_stamp, _SOURCES
    return compiled
