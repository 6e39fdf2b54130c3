"""The ReLU layers that turn a context into a constant input for every LSTM layer."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np

from bfkit.bf._kernels.buffers import Network


def encoder_shapes(
    sizes: Sequence[int], stacks: Mapping[str, Sequence[int]]
) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for n, (below, size) in enumerate(itertools.pairwise(sizes)):
        shapes |= {f"encoder.{n}.kernel": (below, size), f"encoder.{n}.bias": (size,)}
    for name, layers in stacks.items():
        shapes |= {f"{name}.lstm{n}.context": (sizes[-1], 4 * u) for n, u in enumerate(layers)}
    return shapes


class Encoding:
    """One pass over the `rows` of context that `count` programs share. It copies the weights."""

    def __init__(
        self, weights: Mapping[str, np.ndarray], depth: int, rows: np.ndarray, count: int
    ) -> None:
        self.count, self.layers = count, [rows]
        self.weights = {
            name: np.array(weight, rows.dtype)
            for name, weight in weights.items()
            if name.endswith("context") or (name.startswith("encoder") and ".0." not in name)
        }
        for n in range(depth):
            sums = self.layers[-1] @ weights[f"encoder.{n}.kernel"] + weights[f"encoder.{n}.bias"]
            self.layers.append(np.maximum(sums, 0).astype(rows.dtype, copy=False))

    def load_into(self, networks: Sequence[Network]) -> None:
        for network in networks:
            for n, slopes in enumerate(network.slopes):
                effect = self.layers[-1] @ self.weights[f"{network.name}.lstm{n}.context"] * slopes
                rows = np.repeat(effect, self.count // len(effect), axis=0)
                network.weights.context[n, : self.count, : len(slopes)] = rows

    def backward(self, networks: Sequence[Network]) -> dict[str, np.ndarray]:
        """The gradients, once the networks have made their own backward passes."""
        named, top = {}, self.layers[-1]
        flow = np.zeros_like(top)
        for network in networks:
            for n, size in enumerate(network.sizes):
                name = f"{network.name}.lstm{n}.context"
                found = network.gradients.context[n, : self.count, : 4 * size]
                part = found.reshape(len(top), -1, 4 * size).sum(axis=1)
                named[name] = np.dot(top.T, part)  # `@` is slow for a single row
                flow += part @ self.weights[name].T
        for n in reversed(range(len(self.layers) - 1)):
            flow *= self.layers[n + 1] > 0
            named[f"encoder.{n}.kernel"] = np.dot(self.layers[n].T, flow)
            named[f"encoder.{n}.bias"] = flow.sum(axis=0)
            if n:
                flow = flow @ self.weights[f"encoder.{n}.kernel"].T
        return named
