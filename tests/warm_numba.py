"""Importing this loads numba's compiler, which it otherwise does at a kernel's first call."""

from numba.core.registry import cpu_target

cpu_target.target_context.refresh()
