"""The loss's terms, and its gradient with respect to the logits and the critic's values."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from bfkit.bf.optimizer import global_norm
from bfkit.bf.policy import Batch, Policy

REFERENCE_BATCH = 64  # sums over a batch are scaled to this size, as the paper's weights assume


class Loss(NamedTuple):
    terms: dict[str, float]  # l2 and total are weighted, the others not
    gradients: dict[str, np.ndarray]


def loss(
    policy: Policy,
    batch: Batch,
    rewards: np.ndarray,
    advantages: np.ndarray,
    settings: Mapping[str, Any],
) -> Loss:
    """The last `len(rewards)` programs are the batch proper; any before them are the queue's.

    `advantages` (program, position) is the reward less its baseline, times any importance weight.
    """
    queued = len(batch.tokens) - len(rewards)
    own, scale = slice(queued, None), REFERENCE_BATCH / len(rewards)
    chosen = np.einsum("ptk,ptk->pt", batch.log_probs, batch.taken)
    terms = {
        "policy": -scale * float(np.sum(chosen[own] * advantages)),
        "entropy": scale * float(batch.entropy[own].sum(dtype=float)),
        "value": 0.0,
        "queue": -float(batch.log_prob[:queued].mean()) if queued else 0.0,
        "l2": 0.0,
    }

    # How hard each token is pulled up, and how hard its distribution is flattened.
    pull, flatten = np.zeros_like(chosen), np.zeros_like(chosen)
    pull[own] = scale * settings["policy_weight"] * advantages
    pull[:queued] = settings["queue_weight"] / max(queued, 1)
    flatten[own] = scale * settings["entropy_weight"]
    logit_gradient = batch.log_probs + batch.entropy[..., None]
    logit_gradient *= flatten[..., None]
    logit_gradient *= batch.probs
    surprise = batch.probs - batch.taken
    surprise *= pull[..., None]
    logit_gradient += surprise

    value_gradient = None
    if batch.values is not None:
        errors = np.zeros_like(batch.values)
        errors[own] = (batch.values[own] - rewards[:, None]) * batch.mask[own]
        terms["value"] = scale * float(np.sum(errors * errors, dtype=float))
        value_gradient = 2 * scale * settings["value_weight"] * errors
    gradients = policy.backpropagate(batch, logit_gradient, value_gradient)

    if l2_weight := settings["l2_weight"]:
        decayed = {name: array for name, array in policy.weights.items() if name != "embedding"}
        terms["l2"] = l2_weight * global_norm(decayed.values()) ** 2 / 2
        for name, array in decayed.items():
            gradients[name] += l2_weight * array
    terms["total"] = (
        settings["policy_weight"] * terms["policy"]
        + settings["value_weight"] * terms["value"]
        - settings["entropy_weight"] * terms["entropy"]
        + settings["queue_weight"] * terms["queue"]
        + terms["l2"]
    )
    return Loss(terms, gradients)


def importance_weights(
    log_p: np.ndarray, log_q: np.ndarray, share: float, rescale: bool
) -> np.ndarray:
    """p / ((1 - share) p + share q), for a batch of which `share` was drawn from q, not from p."""
    logs = -np.logaddexp(math.log1p(-share), math.log(share) + log_q - log_p)
    if not rescale:
        return np.exp(logs)
    weights = np.exp(logs - logs.max())
    return weights * (len(weights) / weights.sum())


@njit(cache=True)
def move_baseline(
    baseline: np.ndarray, rewards: np.ndarray, lengths: np.ndarray, decay: float
) -> None:
    """Let each program in turn move the running mean of the positions that it has."""
    for program in range(len(rewards)):
        for t in range(lengths[program]):
            baseline[t] = decay * baseline[t] + (1 - decay) * rewards[program]
