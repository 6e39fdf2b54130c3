"""The libraries' reward normalisers, replayed on a rollout."""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from bfkit._support import validate
from bfkit._support.compiling import compiled
from bfkit.errors import InputError
from bfkit.returns.rollout import Rollout, as_columns, checked

EPSILON = 1e-8
_STARTING_COUNT = 1e-4


class Preset(NamedTuple):
    versions: str  # of the library that it is true for
    zero_before: bool = False  # on termination, before the reward is added
    zero_after: bool = False  # on either flag, after the statistics have seen the sum
    zero_others: bool = False  # one environment's end clears every environment's sum
    has_reset_row: bool = False  # an environment sits out the call after its episode's end
    counts_reset_row: bool = False  # that call enters the statistics, as a step that pays 0
    skips_first_step: bool = False  # the real step after an ending is taken for a reset row
    zero_on_reset: bool = True
    shared: bool = True  # one set of statistics serves all environments
    float32: bool = False  # the sums are stored in single precision
    clip: float = np.inf


_SINGLE = Preset("Gymnasium 0.29.1 to 1.4", zero_before=True, zero_on_reset=False, shared=False)
_VECTOR = Preset("Gymnasium 1.3 to 1.4", zero_before=True, float32=True)
_OLD_VECTOR = Preset("Gymnasium 1.0 to 1.2", zero_before=True, zero_on_reset=False)
PRESETS = {
    "gymnasium": _SINGLE,
    "gymnasium-next-step": _VECTOR._replace(has_reset_row=True),
    "gymnasium-same-step": _VECTOR._replace(versions="Gymnasium 1.4", zero_after=True),
    "gymnasium-disabled": _VECTOR._replace(zero_after=True, zero_others=True),
    "stable-baselines3": Preset("Stable-Baselines3 2.9", zero_after=True, clip=10.0),
    "gym-0.26": Preset("Gym 0.26", zero_after=True, zero_on_reset=False),
    "baselines": Preset("OpenAI Baselines", zero_after=True, clip=10.0),
    "cleanrl": _SINGLE._replace(versions="CleanRL on Gymnasium 0.29.1", clip=10.0),
    "gymnasium-1.2-next-step": _OLD_VECTOR._replace(has_reset_row=True, counts_reset_row=True),
    "gymnasium-1.2-same-step": _OLD_VECTOR._replace(versions="Gymnasium 1.1 to 1.2"),
    "gymnasium-1.2-disabled": _OLD_VECTOR._replace(versions="Gymnasium 1.1 to 1.2"),
    "gymnasium-1.3-same-step": _VECTOR._replace(versions="Gymnasium 1.3", skips_first_step=True),
}
NORMALISERS = tuple(PRESETS)[:7]  # those that an audit runs unless it is told otherwise


class Replay(NamedTuple):
    """The first three are shaped like the rollout, and the last three like one of its rows."""

    rewards: np.ndarray  # as the learner gets them: scaled and clipped
    sums: np.ndarray  # what entered the running statistics
    variances: np.ndarray  # what each reward was scaled by
    mean: np.ndarray
    variance: np.ndarray
    sample_size: np.ndarray  # how many sums the statistics have seen, plus their starting 1e-4


def replay(
    rollout: Rollout, normaliser: str, gamma: float = 0.99, *, resets: Iterable[int] = ()
) -> Replay:
    """What a preset would have done at every step.

    `resets` says after how many calls of `step` the user reset every environment by hand.
    """
    preset = PRESETS[validate.choice("normaliser", normaliser, PRESETS)]
    gamma = validate.number("gamma", gamma, 0, 1)
    if not isinstance(resets, Iterable):
        raise InputError(f"resets must be a list of whole numbers, not {validate.brief(resets)}")
    calls = np.unique([validate.whole("a reset", n, 0, 2**62) for n in resets]).astype(np.int64)
    rollout = checked(rollout)
    lengths, shape = rollout.lengths, rollout.rewards.shape
    sums, variances, final = np.zeros(shape), np.zeros(shape), np.empty((3, len(lengths)))
    arrays = tuple(map(as_columns, (*rollout.arrays(), sums, variances)))
    rule = preset._replace(versions=0)  # type: ignore[arg-type]  # text would slow every call
    environments = np.arange(len(lengths))
    for group in environments[None] if preset.shared else environments[:, None]:
        final[:, group] = np.array(_run(arrays, lengths, group, gamma, rule, calls))[:, None]
    scaled = variances + EPSILON
    np.divide(rollout.rewards, np.sqrt(scaled, out=scaled), out=scaled)  # fresh memory is slow
    scaled.clip(-preset.clip, preset.clip, out=scaled)
    return Replay(scaled, sums, variances, *final.reshape(3, *shape[1:]))


@partial(compiled, error_model="numpy", inline="always")
def _learn(count: float, mean: float, squares: float, value: float) -> tuple[float, float, float]:
    """Welford's update, value by value, which equals the libraries' update by batches."""
    surprise, share = value - mean, 1 / (count + 1)
    return count + 1, mean + surprise * share, squares + surprise * surprise * count * share


@partial(compiled, error_model="numpy")
def _run(
    arrays: tuple[np.ndarray, ...],
    lengths: np.ndarray,
    group: np.ndarray,
    gamma: float,
    preset: Preset,
    resets: np.ndarray,
) -> tuple[float, float, float]:
    """Run the environments in `group`, which share statistics, one call of `step` at a time."""
    rewards, terminated, truncated, sums, variances = arrays
    size = len(group)
    totals, resting = np.zeros(size), np.zeros(size, np.bool_)
    rows, batch = np.zeros(size, np.int64), np.zeros(size, np.int64)
    mean, squares, count = 0.0, _STARTING_COUNT, _STARTING_COUNT
    remaining, calls, next_reset = lengths[group].sum(), 0, 0
    while remaining:
        if next_reset < len(resets) and resets[next_reset] == calls:
            next_reset += 1
            resting[:] = False
            if preset.zero_on_reset:
                totals[:] = 0.0
        stepped = 0
        for k in range(size):
            t, i = rows[k], group[k]
            follows_end, resting[k] = resting[k], False
            if follows_end and preset.has_reset_row:
                if preset.counts_reset_row:
                    totals[k] *= gamma
                    count, mean, squares = _learn(count, mean, squares, totals[k])
                continue
            if t == lengths[i]:
                continue
            batch[stepped] = k
            stepped += 1
            if follows_end and preset.skips_first_step:
                sums[t, i] = totals[k]
                continue
            kept = 0.0 if preset.zero_before and terminated[t, i] else gamma
            if preset.float32:
                carried = np.float32(kept) * np.float32(totals[k])
                total = np.float64(np.float32(carried + rewards[t, i]))
            else:
                total = kept * totals[k] + rewards[t, i]
            totals[k] = sums[t, i] = total
            count, mean, squares = _learn(count, mean, squares, total)
        any_done = False
        for j in range(stepped):
            k = batch[j]
            t, i = rows[k], group[k]
            variances[t, i] = squares / count
            rows[k] += 1
            if terminated[t, i] or truncated[t, i]:
                any_done = resting[k] = True
                if preset.zero_after:
                    totals[k] = 0.0
        if any_done and preset.zero_others:
            totals[:] = 0.0
        remaining -= stepped
        calls += 1
    return mean, squares / count, count
