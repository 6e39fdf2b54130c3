"""Playing a rollout through the user's own normaliser, or through an installed library's."""

import inspect
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.wrappers.vector import NormalizeReward as NormalizeVectorReward

from bfkit._support import validate
from bfkit.errors import InputError
from bfkit.returns.recording import autoreset_mode, record
from bfkit.returns.rollout import Rollout, as_columns

Own = Callable[..., Any]
MODES = {mode.name.lower().replace("_", "-"): mode for mode in AutoresetMode}
INSTALLED = ["installed-gymnasium", *(f"installed-gymnasium-{mode}" for mode in MODES)]
INSTALLED += ["installed-stable-baselines3"]
_FLAGS = {"terminated", "truncated", "done", "dones"}
# Paid after the rollout, in thousandths of a typical reward, which no clip reaches. The zeros round
# each one cancel a subtracted mean, and the first is lost if it falls on an autoreset.
_PROBES = np.array([0, 0, 1, 0, 2, 0]) * 1e-3


class _Playback(gym.Env):
    """Pays one stream whatever the action, and after that whatever `probe` is set to."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, rollout: Rollout, i: int, length: int) -> None:
        self.metadata = {}  # vector environments before Gymnasium 1.4 write into it
        self.arrays = [as_columns(array)[:length, i] for array in rollout.arrays()]
        self.length, self.row = length, 0
        self.probe: float | None = None

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        return np.zeros(1, np.float32), {}

    def step(self, action: np.ndarray) -> tuple:
        if self.probe is not None:
            return np.zeros(1, np.float32), self.probe, False, False, {}
        self.row += 1
        return np.zeros(1, np.float32), *(array.item(self.row - 1) for array in self.arrays), {}


def installed(name: str) -> tuple[Own, str | None, str]:
    """One of `INSTALLED`: its wrapper, its autoreset mode, and its library's version."""
    if name.startswith("installed-gymnasium"):
        mode = name.removeprefix("installed-gymnasium").removeprefix("-") or None
        wrapper = NormalizeVectorReward if mode else gym.wrappers.NormalizeReward
        return wrapper, mode, f"Gymnasium {gym.__version__}"
    try:
        import stable_baselines3 as sb3
    except ImportError:
        raise InputError(f"{name} needs its library: pip install stable-baselines3") from None
    normalise = partial(sb3.common.vec_env.VecNormalize, norm_obs=False)
    return normalise, None, f"Stable-Baselines3 {sb3.__version__}"


def run(
    name: str, own: Own, rollout: Rollout, gamma: float, mode: str | None
) -> tuple[np.ndarray, np.ndarray, str]:
    """The scaled rewards, each environment's last divisor, and a note on how `own` was run."""
    streams = [_Playback(rollout, i, length) for i, length in enumerate(rollout.lengths)]
    typical = np.abs(rollout.rewards).sum() / max(np.count_nonzero(rollout.rewards), 1)
    probes, kind = _PROBES * (typical or 1), "a normaliser"
    try:
        parameters = inspect.signature(own).parameters
        free = parameters.keys() - getattr(own, "keywords", {})
        if "gamma" in free:
            own = partial(own, gamma=gamma)
        required = (p for p in parameters.values() if p.default is p.empty)
        needed = [p.name for p in required if p.name != "gamma" and "VAR" not in p.kind.name]
        if len(needed) > 1 or needed == ["rewards"] or free & _FLAGS:
            kind = "a function of rewards and any of done, terminated and truncated"
            results = [_call(own, free & _FLAGS, one, probes) for one in streams]
        else:
            kind, wrapped = _wrap(own, streams, mode)
            results = [_play(env, some, probes) for env, some in wrapped]
    except Exception as error:
        fault = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        raise InputError(f"{name}, run as {kind}, failed: {fault}") from error
    answers = np.column_stack([answer for _, answer in results])
    slopes = (answers[2::2] - (answers[1:-1:2] + answers[3::2]) / 2) / probes[2::2, None]
    if not ((slopes > 0).all() and np.allclose(slopes[0], slopes[1], rtol=0.05, atol=0)):
        raise InputError(f"{name} does not divide small rewards by one factor, so it has no scale")
    note = f"{name} was run as {kind}."
    if 0 < (played := sum(one.row for one in streams)) < 0.95 * rollout.steps:
        note += f" It saw only {played:,} steps, because one stream ran out."
    padded = [np.pad(part, [(0, len(rollout.rewards) - len(part)), (0, 0)]) for part, _ in results]
    return np.hstack(padded).reshape(rollout.rewards.shape), 1 / slopes[0], note


def _call(own: Own, wanted: set[str], stream: _Playback, probes: np.ndarray) -> tuple:
    """A stream's scaled rewards as a column, and what becomes of the probes."""
    never = np.zeros(len(probes), bool)
    rewards, terminated, truncated = map(np.append, stream.arrays, (probes, never, never))
    done = terminated | truncated
    flags = {"terminated": terminated, "truncated": truncated, "done": done, "dones": done}
    scaled = validate.users_result(
        partial(own, **{key: flags[key] for key in wanted}),
        rewards,
        convert=lambda result: np.asarray_chkfinite(result, float).reshape(rewards.shape),
        wanted="a scaled reward for each of those that it is given",
    )
    return scaled[: stream.length, None], scaled[stream.length :]


def _wrap(wrap: Own, streams: list[_Playback], mode: str | None) -> tuple[str, list]:
    """Offer each kind of environment in turn, since a lambda does not say which it wants."""
    makers: list[Any] = [lambda one=one: one for one in streams]
    vector = SyncVectorEnv(makers, autoreset_mode=MODES[mode or "next-step"])
    offers: dict[str, list] = {}
    if not mode:
        offers["a wrapper on each environment"] = [(one, [one]) for one in streams]
    offers[f"a vector wrapper with {mode or 'next-step'} autoreset"] = [(vector, streams)]
    if not mode and (library := sys.modules.get("stable_baselines3.common.vec_env")):
        offers["a VecEnv wrapper"] = [(library.DummyVecEnv(makers), streams)]
    refusals = []
    for kind, offer in offers.items():
        try:
            wrapped = [(wrap(env), some) for env, some in offer]
        except Exception as error:
            refusals.append(f"as {kind}, {type(error).__name__}: {error!s:.80}")
            continue
        if not all(hasattr(env, "step") for env, _ in wrapped):
            raise InputError("it must return the environment that it has wrapped")
        return kind, wrapped
    raise InputError(f"it cannot wrap an environment: {'; '.join(refusals)}")


def _play(env: Any, streams: list[_Playback], probes: np.ndarray) -> tuple:
    """The scaled rewards until a stream runs out, and what becomes of the probes."""
    action = np.zeros(1 if isinstance(env, gym.Env) else (len(streams), 1), np.float32)
    rests = isinstance(env, VectorEnv) and autoreset_mode(env) == AutoresetMode.NEXT_STEP
    calls = min(one.length + rests * np.logical_or(*one.arrays[1:]).sum() for one in streams)
    if isinstance(env, gym.Env | VectorEnv):
        scaled = record(env, calls, lambda _: action).rewards
    else:  # a VecEnv, which resets its environments itself
        env.reset()
        scaled = np.array([env.step(action)[1] for _ in range(calls)], float)
    layer = env
    while layer is not None:  # so that the probes leave the statistics as they are
        for switch in {"update_running_mean", "training"} & set(dir(layer)):
            setattr(layer, switch, False)
        layer = vars(layer).get("env", vars(layer).get("venv"))
    answers = []
    for probe in probes.tolist():
        for one in streams:
            one.probe = probe
        answers.append(np.ravel(env.step(action)[1]))
    return as_columns(scaled), np.array(answers, float)
