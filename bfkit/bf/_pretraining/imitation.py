"""Teaching a model to write the corpus's programs, given cases that they pass."""

import numpy as np

from bfkit.bf.optimizer import global_norm
from bfkit.bf.policy import Policy

_PART = 128  # programs read at once, which is about what the processor's cache holds
_MOMENTUM, _DECAY, _WARM_UP, _COOL_DOWN = 0.9, 0.05, 20, 0.6

Arrays = dict[str, np.ndarray]


def loss(policy: Policy, tokens: np.ndarray, contexts: np.ndarray) -> tuple[float, Arrays]:
    """The mean of -log p(program | context), and its gradient."""
    total = 0.0
    gradients = {name: np.zeros_like(weight) for name, weight in policy.weights.items()}
    for start in range(0, len(tokens), _PART):
        batch = policy.read(tokens[start : start + _PART], contexts[start : start + _PART])
        total -= batch.log_prob.sum() / len(tokens)
        error = (batch.probs - batch.taken) / len(tokens)
        for name, gradient in policy.backpropagate(batch, error).items():
            gradients[name] += gradient
    return float(total), gradients


def schedule(step: int, steps: int) -> float:
    """The share of the full learning rate: quickly up, level, then in a line down to nothing."""
    return min((step + 1) / _WARM_UP, 1, (steps - step) / (_COOL_DOWN * steps))


def _straightened(matrix: np.ndarray) -> np.ndarray:
    """The matrix with all its singular values moved near to 1, by Newton-Schulz steps."""
    if len(matrix) > matrix.shape[1]:
        return _straightened(matrix.T).T
    matrix = matrix / (np.linalg.norm(matrix) + 1e-12)
    for _ in range(4):
        gram = matrix @ matrix.T
        mixer = 2.0315 * (gram @ gram.T) - 4.775 * gram
        mixer.flat[:: len(gram) + 1] += 3.4445
        matrix = mixer @ matrix
    return matrix


def _is_large(weight: np.ndarray) -> bool:
    return weight.ndim == 2 and min(weight.shape) > 16


def blank_moments(weights: Arrays) -> Arrays:
    return {
        f"{moment}.{name}": np.zeros_like(weight)
        for name, weight in weights.items()
        for moment in (["mean"] if _is_large(weight) else ["mean", "square"])
    }


def update(weights: Arrays, gradients: Arrays, moments: Arrays, step: int, rate: float) -> None:
    """Muon (Jordan et al. 2024) for the large matrices, and Adam's rule for the other weights."""
    scale = 1 / (global_norm(gradients.values()) + 1e-9)
    for name, weight in weights.items():
        # The small constant keeps an unused weight's mean clear of the slow, denormal numbers.
        gradient, mean = gradients[name] * scale + 1e-12, moments[f"mean.{name}"]
        mean += (1 - _MOMENTUM) * (gradient - mean)
        if _is_large(weight):
            ahead = mean + (1 - _MOMENTUM) * (gradient - mean)
            weight *= 1 - _DECAY * rate
            weight -= 0.2 * rate * max(weight.shape) ** 0.5 * _straightened(ahead)
        else:
            square = moments[f"square.{name}"]
            square += max(0.01, 1 / (step + 1)) * (gradient * gradient - square)
            weight -= rate * mean / (np.sqrt(square) + 1e-8)
