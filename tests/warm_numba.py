"""Importing this loads numba's compiler, which it otherwise does at a kernel's first call."""

import gc

from numba.core.registry import cpu_target

cpu_target.target_context.refresh()
gc.freeze()  # so that no fork searches these objects for garbage
