"""Gradient clipping and the three update rules."""

import math
from collections.abc import Iterable, Mapping, MutableMapping
from functools import partial

import numpy as np

from bfkit._support import validate
from bfkit.bf._kernels.caching import kernel
from bfkit.errors import InputError

OPTIMIZERS = ("sgd", "rmsprop", "adam")


@partial(kernel, fastmath={"reassoc"})
def _square_sum(values: np.ndarray) -> float:
    """In float64, which does not overflow, and with no BLAS, which would start threads."""
    total = 0.0
    for at in range(len(values)):
        total += np.float64(values[at]) * values[at]
    return total


@kernel
def _adam(gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, numbers: np.ndarray) -> None:
    """Replace `gradient` by the change. One pass, since a model has a million weights."""
    quick, slow, rate, epsilon, negligible = numbers
    for at in range(len(gradient)):
        moved = mean[at] + quick * (gradient[at] - mean[at])
        # An unused weight's mean would decay into the denormal numbers, which are very slow.
        mean[at] = moved * (abs(moved) > negligible)
        square[at] += slow * (gradient[at] * gradient[at] - square[at])
        gradient[at] = rate * mean[at] / (np.sqrt(square[at]) + epsilon)


@kernel
def _rmsprop(gradient: np.ndarray, square: np.ndarray, numbers: np.ndarray) -> None:
    """Replace `gradient` by the change."""
    slow, rate, epsilon = numbers[0], numbers[1], numbers[2]
    for at in range(len(gradient)):
        square[at] += slow * (gradient[at] * gradient[at] - square[at])
        gradient[at] = rate * gradient[at] / np.sqrt(square[at] + epsilon)


def global_norm(arrays: Iterable[np.ndarray]) -> float:
    """The length of all the arrays laid end to end."""
    return math.sqrt(sum(_square_sum(array.ravel()) for array in arrays))


class Optimizer:
    """SGD, RMSProp or Adam, on a gradient that is first scaled down to at most `clip_norm`."""

    def __init__(
        self, name: str = "rmsprop", learning_rate: float = 1e-4, clip_norm: float | None = 50.0
    ) -> None:
        self.name = validate.choice("optimizer", name, OPTIMIZERS)
        self.learning_rate = validate.number("learning_rate", learning_rate, 0)
        self.clip_norm = None if clip_norm is None else validate.number("clip_norm", clip_norm, 0)
        self.steps = 0
        self.moments = np.zeros((2, 0))  # running means of the gradient and of its square

    def step(
        self, weights: MutableMapping[str, np.ndarray], gradients: Mapping[str, np.ndarray]
    ) -> float:
        """Move `weights` downhill, in place. Returns the gradient's norm before clipping."""
        for name, weight in weights.items():
            if name not in gradients or np.shape(gradients[name]) != weight.shape:
                raise InputError(f"gradients must hold {name!r} with shape {weight.shape}")
        gradient = np.concatenate([np.ravel(gradients[name]) for name in weights])
        # In whole numbers, the rate and the moments would round to 0.
        gradient = gradient.astype(np.result_type(gradient, np.float32), copy=False)
        norm = global_norm([gradient])
        if not math.isfinite(norm):
            raise InputError(f"the gradient's norm is {norm}: check the rewards and learning_rate")
        if self.clip_norm is not None and norm > self.clip_norm:
            gradient *= self.clip_norm / norm
        change, start = self._change(gradient), 0
        for weight in weights.values():
            weight -= change[start : start + weight.size].reshape(weight.shape)
            start += weight.size
        return norm

    def _change(self, gradient: np.ndarray) -> np.ndarray:
        if not self.steps:
            self.moments = np.zeros((2, len(gradient)), gradient.dtype)
            self.moments[1] = self.name == "rmsprop"  # from 1, so that its first steps are small
        elif self.moments.shape[1] != len(gradient):
            raise InputError("this optimizer belongs to other weights: make a new one")
        self.steps += 1
        mean, square = self.moments
        if self.name == "sgd":
            return self.learning_rate * gradient
        if self.name == "rmsprop":
            _rmsprop(gradient, square, np.array([0.01, self.learning_rate, 1e-10], gradient.dtype))
            return gradient
        rate = self.learning_rate * math.sqrt(1 - 0.999**self.steps) / (1 - 0.9**self.steps)
        _adam(gradient, mean, square, np.array([0.1, 0.001, rate, 1e-8, 1e-30], gradient.dtype))
        return gradient
