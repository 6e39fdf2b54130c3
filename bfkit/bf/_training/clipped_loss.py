"""PPO, RLOO, GRPO, Dr. GRPO and DAPO: one loss, with switches."""

from typing import NamedTuple

import numpy as np

from bfkit.bf._training.losses import Loss, chosen_log_probs, divergence, ratio
from bfkit.bf._training.own_reward import Payment, by_token, discounted, returns_of
from bfkit.bf._training.settings import ClippedSettings
from bfkit.bf.policy import Batch, Policy


class Experience(NamedTuple):
    """What stays fixed through every pass over a batch. Each is (program, position)."""

    old: np.ndarray  # log π(a_t) when the batch was sampled
    reference: np.ndarray | None  # log π(a_t) at the start of training
    advantages: np.ndarray
    returns: np.ndarray | None  # the critic's targets
    shares: np.ndarray  # each token's weight in the loss


def experience(
    batch: Batch, payment: Payment, reference: np.ndarray | None, settings: ClippedSettings
) -> Experience:
    (count, width), returns = batch.tokens.shape, None
    earned = returns_of(payment, batch.lengths, width, settings.discount)
    groups = earned.reshape(-1, settings.group, earned.shape[1])
    if batch.values is None:
        advantages = _group_advantages(groups, settings.advantage).reshape(count, -1) * batch.mask
    else:
        advantages = _gae(by_token(payment, batch.lengths, width), batch.values, settings)
        returns = advantages + batch.values
    kept = np.ones(count, bool)
    if settings.drop_equal_groups:
        kept = np.ptp(groups, axis=1).any(axis=1).repeat(settings.group)
    programs = max(kept.sum(), 1)
    divisor = {
        "length": batch.lengths[:, None],
        "mean_length": max(batch.lengths[kept].sum() / programs, 1),
        "max_length": settings.max_length,
        "one": 1,
    }[settings.divide_by]
    shares = batch.mask * kept[:, None] / (programs * divisor)
    return Experience(chosen_log_probs(batch), reference, advantages, returns, shares)


def _group_advantages(groups: np.ndarray, kind: str) -> np.ndarray:
    centred, size = groups - groups.mean(axis=1, keepdims=True), groups.shape[1]
    if kind == "standardised":
        return centred / (groups.std(axis=1, ddof=1, keepdims=True) + 1e-4)
    return centred * size / (size - 1) if kind == "leave_one_out" else centred


def _gae(paid: np.ndarray, values: np.ndarray, settings: ClippedSettings) -> np.ndarray:
    """Generalised advantage estimation. Values are 0 past a program's end."""
    later = np.pad(values[:, 1:].astype(float), ((0, 0), (0, 1)))
    errors = settings.discount * later - values + paid
    return discounted(errors, settings.discount * settings.gae_lambda)


def loss(
    policy: Policy, batch: Batch, fixed: Experience, settings: ClippedSettings
) -> tuple[Loss, float]:
    """The loss of the same programs as `batch` reads them now, and the share of tokens clipped."""
    chosen, shares = chosen_log_probs(batch), fixed.shares
    ratios = ratio(chosen, fixed.old)
    lowest = 0 if settings.clip_low is None else 1 - settings.clip_low
    highest = np.inf if settings.clip_high is None else 1 + settings.clip_high
    gain, capped = ratios * fixed.advantages, ratios.clip(lowest, highest) * fixed.advantages
    pull = np.where(capped < gain, 0, gain)
    terms = {
        "policy": -float((shares * np.minimum(gain, capped)).sum()),
        "entropy": float((shares * batch.entropy).sum()),
        "value": 0.0,
    }
    if fixed.reference is not None:
        kl, back = divergence(chosen, fixed.reference)
        terms["kl"] = float((shares * kl).sum())
        pull += settings.kl_weight * back
    logit_gradient = (shares * pull).astype(policy.dtype)[..., None] * (batch.probs - batch.taken)
    if settings.entropy_weight:
        flatten = settings.entropy_weight * shares[..., None]
        logit_gradient += flatten * batch.probs * (batch.log_probs + batch.entropy[..., None])

    value_gradient = None
    if batch.values is not None and fixed.returns is not None:
        errors = batch.values - fixed.returns
        terms["value"] = float((shares * errors**2).sum())
        value_gradient = 2 * settings.value_weight * shares * errors
    terms["total"] = (
        terms["policy"]
        + settings.value_weight * terms["value"]
        - settings.entropy_weight * terms["entropy"]
        + settings.kl_weight * terms.get("kl", 0.0)
    )
    gradients = policy.backpropagate(batch, logit_gradient, value_gradient)
    clipped = float((capped < gain)[shares > 0].mean()) if shares.any() else 0.0
    return Loss(terms, gradients), clipped
