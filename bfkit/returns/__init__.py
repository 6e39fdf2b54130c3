"""The variance of returns: three sequences, the libraries' normalisers, an audit and a remedy."""

from bfkit.returns.sequences import forward_v1, forward_v2, true_return

__all__ = ["forward_v1", "forward_v2", "true_return"]
