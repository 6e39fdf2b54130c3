"""Every return, advantage and loss, as a pure function of arrays.

An array has a row for each program and a column for each position, unless it says otherwise. One
column stands for all positions. A token's *pull* is minus the loss's derivative for its log π.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bfkit.bf._kernels.caching import kernel
from bfkit.bf.optimizer import global_norm
from bfkit.bf.own_method import own_advantages
from bfkit.bf.policy import Batch, Policy
from bfkit.bf.settings import CLIPPED, Settings

PAPER_BATCH = 64  # the BF paper's weights assume a sum over this many programs
_MOST_LOG_RATIO = 20.0  # keeps the gradient finite when a policy has collapsed


# Returns


def paid_at_the_end(rewards: np.ndarray, lengths: np.ndarray, width: int) -> np.ndarray:
    """Each program's reward at its last token, and 0 at the others."""
    return (np.arange(width) == lengths[:, None] - 1) * rewards[:, None]


def discounted(values: np.ndarray, factor: float) -> np.ndarray:
    """G_t = value_t + factor · G_{t+1}"""
    sums = np.array(values, float)
    for t in reversed(range(sums.shape[1] - 1)):
        sums[:, t] += factor * sums[:, t + 1]
    return sums


def returns_to_go(paid: np.ndarray, lengths: np.ndarray, discount: float) -> np.ndarray:
    """Past its end a program repeats its last return, so that others can be compared with it."""
    last = np.minimum(np.arange(paid.shape[1]), lengths[:, None] - 1)
    return np.take_along_axis(discounted(paid, discount), last, axis=1)


# Advantages within groups. Each takes and gives an array of shape (groups, group size).


def centred(rewards: np.ndarray) -> np.ndarray:
    """Dr. GRPO: r − mean"""
    return rewards - rewards.mean(axis=1, keepdims=True)


def standardised(rewards: np.ndarray) -> np.ndarray:
    """GRPO: (r − mean) / (std + 0.0001)"""
    return centred(rewards) / (rewards.std(axis=1, ddof=1, keepdims=True) + 1e-4)


def leave_one_out(rewards: np.ndarray) -> np.ndarray:
    """RLOO: r − the mean of the others"""
    size = rewards.shape[1]
    return centred(rewards) * size / (size - 1)


def best_of_k(rewards: np.ndarray, k: int) -> np.ndarray:
    """E[max(0, r − the best of k − 1 others)], shared among equal rewards and scaled to mean 1."""
    size, others = rewards.shape[1], min(k, rewards.shape[1]) - 1
    # The chance that the best of the others has each rank, counted from the lowest.
    chances = [math.comb(rank, others - 1) / math.comb(size - 1, others) for rank in range(size)]
    gaps = rewards[:, :, None] - np.sort(rewards)[:, None, :]
    gains = np.maximum(gaps, 0) @ chances / (gaps == 0).sum(axis=2)
    return gains / np.maximum(gains.mean(axis=1, keepdims=True), 1e-300)


def group_advantages(returns: np.ndarray, settings: Settings) -> np.ndarray:
    """Compare each program with the others of its group, position by position."""
    rewards = returns.T.reshape(-1, settings.group)
    if callable(settings.advantage):
        found = own_advantages(settings.advantage, rewards)
    elif settings.advantage == "best_of_k":
        found = best_of_k(rewards, settings.best_of)
    else:
        named = {"centred": centred, "standardised": standardised, "leave_one_out": leave_one_out}
        found = named[settings.advantage](rewards)
    return found.reshape(returns.T.shape).T


# Other advantages


def gae(paid: np.ndarray, values: np.ndarray, discount: float, decay: float) -> np.ndarray:
    """PPO: Σ_k (γλ)^k δ_{t+k}, with δ_t = r_t + γ V_{t+1} − V_t. Past the end, V is 0."""
    later = np.pad(values[:, 1:].astype(float), ((0, 0), (0, 1)))
    return discounted(discount * later - values + paid, discount * decay)


def over_baseline(
    returns: np.ndarray, values: np.ndarray | None, ema: np.ndarray, settings: Settings
) -> np.ndarray:
    """REINFORCE: G − b, where b is the critic's value, a running mean, a quantile or 0."""
    if values is not None:
        return returns - values
    if settings.baseline == "ema":
        return (returns.T - ema[:, None]).T  # laid out like the batch, which is faster
    if settings.baseline == "quantile":
        threshold = np.sort(returns, axis=0)[int(settings.quantile * (len(returns) - 1))]
        return np.maximum(returns - threshold, 0)
    return returns


@kernel
def move_ema(ema: np.ndarray, returns: np.ndarray, lengths: np.ndarray, decay: float) -> None:
    """In place, each program in turn moves the running mean of the positions that it has."""
    per_token = returns.shape[1] > 1
    for program in range(len(returns)):
        for t in range(lengths[program]):
            ema[t] = decay * ema[t] + (1 - decay) * returns[program, t * per_token]


# Weights


def importance_weights(
    log_p: np.ndarray, log_q: np.ndarray, share: float, rescale: bool
) -> np.ndarray:
    """p / ((1 − share) p + share q), for a batch of which `share` was drawn from q, not from p."""
    logs = -np.logaddexp(math.log1p(-share), math.log(share) + log_q - log_p)
    if not rescale:
        return np.exp(logs)
    weights = np.exp(logs - logs.max())
    return weights * (len(weights) / weights.sum())


def program_weights(returns: np.ndarray, lengths: np.ndarray, settings: Settings) -> np.ndarray:
    """(program,): what the sum of each program's token losses is multiplied by."""
    if settings.method not in CLIPPED:
        return np.full(len(returns), PAPER_BATCH / len(returns))
    kept = np.ones(len(returns), bool)
    if settings.drop_equal_groups:
        groups = returns.reshape(-1, settings.group, returns.shape[1])
        kept = np.ptp(groups, axis=1).any(axis=1).repeat(settings.group)
    count = max(kept.sum(), 1)
    divisors = {"length": lengths, "mean_length": max(lengths[kept].sum() / count, 1)}
    divisors |= {"max_length": settings.max_length, "one": 1}
    return kept / (count * divisors[settings.divide_by])


def entropy_weight(entropy: np.ndarray, settings: Settings) -> float:
    """With a target, the weight rises (up to 3 times) below it, and falls to 0 above it."""
    if settings.target_entropy is None:
        return settings.entropy_weight
    shortfall = settings.target_entropy - float(entropy.sum()) / len(entropy)
    return settings.entropy_weight * min(max(1 + shortfall / 4, 0), 3)


# Losses. Each gives every token's loss, and its pull.


def reinforce_loss(log_probs: np.ndarray, advantages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """−A · log π"""
    return -advantages * log_probs, advantages


def clipped_loss(
    ratios: np.ndarray, advantages: np.ndarray, low: float | None, high: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """−min(ρ A, clip(ρ, 1 − low, 1 + high) A), with ρ = π / π_old"""
    held = ratios.clip(0 if low is None else 1 - low, np.inf if high is None else 1 + high)
    gain, capped = ratios * advantages, held * advantages
    return -np.minimum(gain, capped), np.where(capped < gain, 0, gain)


def kl_loss(ratios: np.ndarray | float, d: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """ρ (eᵈ − d − 1), with d = log π_ref − log π

    Its mean is KL(π ‖ π_ref). Only with the factor ρ is its mean gradient that KL's gradient too.
    """
    return ratios * (np.expm1(np.minimum(d, _MOST_LOG_RATIO)) - d), ratios * d


def chosen_log_probs(batch: Batch) -> np.ndarray:
    """log π(a_t), which is 0 past a program's end."""
    return np.einsum("ntk,ntk->nt", batch.log_probs, batch.taken).astype(float)


class Targets(NamedTuple):
    """What stays fixed through every pass over a batch. It has no rows for the queue's programs."""

    advantages: np.ndarray
    returns: np.ndarray  # what a critic should have said
    weights: np.ndarray  # (program,)
    old: np.ndarray  # log π(a_t) when the batch was sampled
    reference: np.ndarray | None = None  # log π(a_t) at the start of training
    importance: np.ndarray | None = None  # (program,), with replay; the advantages include it


class Loss(NamedTuple):
    terms: dict[str, float]  # named as in the history; only l2_loss and total_loss are weighted
    gradients: dict[str, np.ndarray]
    targets: Targets


def total_loss(
    policy: Policy, batch: Batch, targets: Targets, settings: Settings, first_pass: bool = True
) -> Loss:
    """The weighted sum of all the terms, and its gradient. The queue's programs come first."""
    queued = len(batch.tokens) - len(targets.weights)
    own, weights = slice(queued, None), targets.weights[:, None]
    log_probs = targets.old if first_pass else chosen_log_probs(batch)
    flatten = entropy_weight(batch.entropy[own], settings)

    def summed(token_losses: np.ndarray) -> float:
        return float(np.einsum("n,nt->", targets.weights, token_losses))

    ratios: Any = 1.0
    if settings.method in CLIPPED:
        ratios = np.exp(np.minimum(log_probs - targets.old, _MOST_LOG_RATIO))
        clip = settings.clip_low, settings.clip_high
        token_losses, pull = clipped_loss(ratios, targets.advantages * batch.mask, *clip)
        was_clipped = (token_losses + pull > 0)[batch.mask & (weights > 0)]
        terms = {"clipped_share": float(was_clipped.sum() / max(was_clipped.size, 1))}
    else:
        token_losses, pull = reinforce_loss(log_probs, targets.advantages)
        terms = {"queue_loss": -float(batch.log_prob[:queued].sum()) / queued if queued else 0.0}
        terms["l2_loss"] = 0.0
    pull = settings.policy_weight * pull
    terms |= {"policy_loss": summed(token_losses), "entropy_loss": summed(batch.entropy[own])}

    if targets.reference is not None:
        token_losses, kl_pull = kl_loss(ratios, targets.reference - log_probs)
        terms["kl_loss"], pull = summed(token_losses), pull + settings.kl_weight * kl_pull

    terms["value_loss"], value_gradient = 0.0, None
    if batch.values is not None:
        errors = (batch.values[own] - targets.returns) * batch.mask[own]
        terms["value_loss"] = summed(errors**2)
        value_gradient = np.pad(2 * settings.value_weight * weights * errors, ((queued, 0), (0, 0)))

    pulls = np.empty(batch.tokens.shape, policy.dtype, order="F")
    pulls[:queued], pulls[own] = settings.queue_weight / max(queued, 1), weights * pull
    flattens = np.zeros(len(pulls), policy.dtype)
    flattens[own] = flatten * targets.weights
    seen = batch.probs.T, batch.log_probs.T, batch.taken.T, batch.entropy.T
    _logit_gradient(seen, pulls.T, flattens, logit_gradient := np.empty_like(batch.probs.T))
    gradients = policy.backpropagate(batch, logit_gradient.T, value_gradient)

    if settings.l2_weight:
        decayed = {name: array for name, array in policy.weights.items() if name != "embedding"}
        terms["l2_loss"] = settings.l2_weight * global_norm(decayed.values()) ** 2 / 2
        for name, array in decayed.items():
            gradients[name] += settings.l2_weight * array
    terms["total_loss"] = (
        settings.policy_weight * terms["policy_loss"]
        + settings.value_weight * terms["value_loss"]
        - flatten * terms["entropy_loss"]
        + settings.queue_weight * terms.get("queue_loss", 0.0)
        + settings.kl_weight * terms.get("kl_loss", 0.0)
        + terms.get("l2_loss", 0.0)
    )
    return Loss(terms, gradients, targets)


@kernel
def _logit_gradient(seen: tuple, pull: np.ndarray, flatten: np.ndarray, out: np.ndarray) -> None:
    """The lessons' formula, in one pass over arrays of shape (token, position, program)."""
    probs, log_probs, taken, entropy = seen
    for k in range(probs.shape[0]):
        for t in range(probs.shape[1]):
            for n in range(probs.shape[2]):
                p, surprise = probs[k, t, n], log_probs[k, t, n] + entropy[t, n]
                out[k, t, n] = pull[t, n] * (p - taken[k, t, n]) + flatten[n] * p * surprise
