"""Many runs from one plan. Running them needs Dask; reading their results does not."""

from bfkit.sweep.store import read_results

__all__ = ["read_results"]
