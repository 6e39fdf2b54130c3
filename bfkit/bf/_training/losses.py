"""The paper's loss and its gradient, and the parts that it shares with the clipped loss."""

import math
from typing import NamedTuple

import numpy as np

from bfkit.bf._kernels.interpreter import kernel
from bfkit.bf._training.settings import NeuralSettings
from bfkit.bf.optimizer import global_norm
from bfkit.bf.policy import Batch, Policy

REFERENCE_BATCH = 64  # sums over a batch are scaled to this size, as the paper's weights assume
_MOST_LOG_RATIO = 20.0  # keeps the gradient finite when a policy has collapsed


class Loss(NamedTuple):
    terms: dict[str, float]  # l2 and total are weighted, the others not
    gradients: dict[str, np.ndarray]


@kernel
def _logit_gradient(
    probs: np.ndarray,
    log_probs: np.ndarray,
    taken: np.ndarray,
    entropy: np.ndarray,
    pull: np.ndarray,
    flatten: np.ndarray,
    gradient: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """The lessons' formula in one pass over (token, position, program), and each log π(a_t)."""
    for k in range(probs.shape[0]):
        for t in range(probs.shape[1]):
            for n in range(probs.shape[2]):
                p, log_p, hit = probs[k, t, n], log_probs[k, t, n], taken[k, t, n]
                gradient[k, t, n] = pull[t, n] * (p - hit) + flatten[n] * p * (
                    log_p + entropy[t, n]
                )
                chosen[t, n] += hit * log_p


def chosen_log_probs(batch: Batch) -> np.ndarray:
    """(program, position): log π(a_t), which is 0 past a program's end."""
    return (batch.log_probs * batch.taken).sum(axis=2, dtype=float)


def ratio(log_above: np.ndarray, log_below: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(log_above - log_below, _MOST_LOG_RATIO))


def divergence(chosen: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each token's estimate of the KL divergence, and how hard that pulls the token up."""
    pull = ratio(reference, chosen) - 1
    return pull - (reference - chosen), pull


def loss(
    policy: Policy,
    batch: Batch,
    returns: np.ndarray,
    advantages: np.ndarray,
    settings: NeuralSettings,
    reference: np.ndarray | None = None,
) -> Loss:
    """The last `len(returns)` programs are the batch proper; any before them are the queue's.

    `advantages` (program, position) is the return less its baseline, times any importance weight.
    `reference` has the starting policy's log-probabilities of the batch proper, for a KL term.
    """
    queued = len(batch.tokens) - len(returns)
    own, scale = slice(queued, None), REFERENCE_BATCH / len(returns)
    # How hard each token is pulled up, and how hard each program's distributions are flattened.
    pull = np.empty(batch.tokens.shape, policy.dtype, order="F")
    pull[own] = scale * settings.policy_weight * advantages
    pull[:queued] = settings.queue_weight / max(queued, 1)
    if reference is not None:
        kl, back = divergence(chosen_log_probs(batch)[own], reference)
        pull[own] += scale * settings.kl_weight * back
    flatten = np.zeros(len(pull), policy.dtype)
    flatten[own] = scale * settings.entropy_weight
    logit_gradient, chosen = np.empty_like(batch.probs.T), np.zeros_like(pull.T)
    seen = batch.probs.T, batch.log_probs.T, batch.taken.T, batch.entropy.T
    _logit_gradient(*seen, pull.T, flatten, logit_gradient, chosen)
    terms = {
        "policy": -scale * float((chosen.T[own] * advantages).sum()),
        "entropy": scale * float(batch.entropy[own].sum()),
        "value": 0.0,
        "queue": -float(batch.log_prob[:queued].sum()) / queued if queued else 0.0,
        "l2": 0.0,
    }
    if reference is not None:
        terms["kl"] = scale * float(kl.sum())

    value_gradient = None
    if batch.values is not None:
        errors = np.zeros_like(batch.values)
        errors[own] = (batch.values[own] - returns.reshape(len(returns), -1)) * batch.mask[own]
        terms["value"] = scale * float(np.sum(errors * errors, dtype=float))
        value_gradient = 2 * scale * settings.value_weight * errors
    gradients = policy.backpropagate(batch, logit_gradient.T, value_gradient)

    if l2_weight := settings.l2_weight:
        decayed = {name: array for name, array in policy.weights.items() if name != "embedding"}
        terms["l2"] = l2_weight * global_norm(decayed.values()) ** 2 / 2
        for name, array in decayed.items():
            gradients[name] += l2_weight * array
    terms["total"] = (
        settings.policy_weight * terms["policy"]
        + settings.value_weight * terms["value"]
        - settings.entropy_weight * terms["entropy"]
        + settings.queue_weight * terms["queue"]
        + terms["l2"]
        + settings.kl_weight * terms.get("kl", 0.0)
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


@kernel
def move_baseline(
    baseline: np.ndarray, returns: np.ndarray, lengths: np.ndarray, decay: float
) -> None:
    """Let each program in turn move the running mean of the positions that it has."""
    per_token = returns.shape[1] > 1
    for program in range(len(returns)):
        for t in range(lengths[program]):
            baseline[t] = decay * baseline[t] + (1 - decay) * returns[program, t * per_token]
