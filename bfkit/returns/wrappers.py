"""Gymnasium wrappers that scale rewards by the spread of finished episodes' true returns."""

import math
from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv, VectorWrapper
from gymnasium.wrappers.utils import RunningMeanStd

from bfkit._support import validate
from bfkit.errors import InputError
from bfkit.returns.recording import autoreset_mode
from bfkit.returns.rollout import READINGS

STATE_FORMAT = 1


class _Episode:
    """The sum and the sum of squares of an episode's returns so far, with no list of rewards.

    A new reward r adds w[t]·r to every return G[t], where w[t] is γ to the power of t's age. So it
    is enough to carry Σw, Σw² and Σw·G along.
    """

    def __init__(self) -> None:
        self.steps = 0
        self.total = self.squares = self.weights = self.squared_weights = self.weighted = 0.0

    def add(self, reward: float, gamma: float) -> None:
        self.steps += 1
        self.weights = gamma * self.weights + 1
        self.squared_weights = gamma * gamma * self.squared_weights + 1
        self.weighted *= gamma
        self.total += reward * self.weights
        self.squares += reward * (2 * self.weighted + reward * self.squared_weights)
        self.weighted += reward * self.squared_weights


class _Scaling(gym.utils.RecordConstructorArgs):
    """The variance of the true returns over every step of every finished episode.

    The arguments, `return_rms` and `update_running_mean` are as in Gymnasium's `NormalizeReward`.
    """

    def __init__(
        self,
        env: Any,
        gamma: float = 0.99,
        truncation: str = "ends",
        clip: float = 10.0,
        epsilon: float = 0.0,
    ) -> None:
        is_vector = isinstance(self, VectorWrapper)
        if not isinstance(env, VectorEnv if is_vector else gym.Env):
            wanted = "a vector environment" if is_vector else "one environment"
            other = "ScaleReward" if is_vector else "ScaleVectorReward"
            raise InputError(f"env must be {wanted}, not {validate.brief(env)}: see {other}")
        if isinstance(truncation, float):  # where Gymnasium's wrappers take it
            truncation, epsilon = "ends", truncation
        self.gamma = validate.number("gamma", gamma, 0, 1)
        self.truncation = validate.choice("truncation", truncation, READINGS)
        self.clip = math.inf if clip == math.inf else validate.number("clip", clip, 1e-8)
        self.epsilon = validate.number("epsilon", epsilon, 0)
        super().__init__(gamma=gamma, truncation=truncation, clip=clip, epsilon=epsilon)
        (VectorWrapper if is_vector else gym.Wrapper).__init__(self, env)  # type: ignore[arg-type]
        self.return_rms = RunningMeanStd(epsilon=0)
        self.update_running_mean = True
        self._episodes = [_Episode() for _ in range(getattr(env, "num_envs", 1))]
        self._just_ended = [False] * len(self._episodes)
        self._mode = autoreset_mode(env) if isinstance(env, VectorEnv) else None

    @property
    def variance(self) -> float:
        return float(self.return_rms.var) if self.return_rms.count else 0.0

    def _divisor(self) -> float:
        # Equal returns leave a variance of rounding errors, which must not become a divisor.
        varies = self.variance > 1e-12 * float(self.return_rms.mean) ** 2
        return math.sqrt(self.variance + self.epsilon) if varies else 1.0

    def _observe(self, i: int, reward: float, terminated: bool, truncated: bool) -> None:
        if not math.isfinite(reward):
            raise InputError(f"the environment paid a reward of {reward}; it must be finite")
        episode = self._episodes[i]
        episode.add(reward, self.gamma)
        self._just_ended[i] = bool(terminated or truncated)
        if terminated or (truncated and self.truncation == "ends"):
            if self.update_running_mean:
                mean = episode.total / episode.steps
                variance = max(episode.squares / episode.steps - mean * mean, 0.0)
                self.return_rms.update_from_moments(mean, variance, episode.steps)
            self._episodes[i] = _Episode()

    def _restart(self, i: int) -> None:
        if not self._just_ended[i]:  # abandoned halfway, so its returns will never be known
            self._episodes[i] = _Episode()
        self._just_ended[i] = False

    def state_dict(self) -> dict[str, Any]:
        """All that it has learned, in plain values that JSON or `torch.save` can store."""
        return {
            "format_version": STATE_FORMAT,
            "gamma": self.gamma,
            "truncation": self.truncation,
            **{key: float(getattr(self.return_rms, key)) for key in ("mean", "var", "count")},
            "episodes": [dict(vars(episode)) for episode in self._episodes],
            "just_ended": list(self._just_ended),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Go on from `state_dict`. Episodes in progress carry over if they are as many."""
        try:
            validate.check_version("it", state["format_version"], STATE_FORMAT)
            for key in ("gamma", "truncation"):
                if state[key] != getattr(self, key):
                    raise InputError(f"it was saved with {key}={validate.brief(state[key])}")
            mean = validate.number("mean", state["mean"])
            var, count = (validate.number(key, state[key], 0) for key in ("var", "count"))
            episodes = [_Episode() for _ in state["episodes"]]
            ended = [validate.flag("just_ended", flag) for flag in state["just_ended"]]
            for sums, stored, _ in zip(map(vars, episodes), state["episodes"], ended, strict=True):
                sums |= {key: validate.number(key, stored[key]) for key in sums}
                sums["steps"] = validate.whole("steps", sums["steps"], 0)
        except (ValueError, LookupError, TypeError) as error:
            raise InputError(f"the state is damaged or does not fit: {error!s:.120}") from None
        self.return_rms.mean, self.return_rms.var = np.array(mean), np.array(var)
        self.return_rms.count = count
        if len(episodes) == len(self._episodes):
            self._episodes, self._just_ended = episodes, ended


class ScaleReward(_Scaling, gym.Wrapper):
    """Divide rewards by the standard deviation of finished episodes' true returns, and clip them.

    The estimate lags by an episode, and the divisor is 1 until the returns have varied. Set
    `update_running_mean` to False to freeze it, as with Gymnasium's `NormalizeReward`.
    """

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        self._restart(0)
        return self.env.reset(seed=seed, options=options)

    def step(self, action: object) -> tuple:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._observe(0, float(reward), terminated, truncated)
        scaled = min(max(float(reward) / self._divisor(), -self.clip), self.clip)
        return observation, scaled, terminated, truncated, info


class ScaleVectorReward(_Scaling, VectorWrapper):
    """`ScaleReward` for a vector environment in any autoreset mode, with one shared variance."""

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple:
        for i in np.flatnonzero((options or {}).get("reset_mask", np.ones(self.num_envs))):
            self._restart(int(i))
        return self.env.reset(seed=seed, options=options)

    def step(self, actions: object) -> tuple:
        observations, rewards, terminated, truncated, info = self.env.step(actions)
        for i, row in enumerate(zip(rewards.tolist(), terminated.tolist(), truncated.tolist())):
            if self._mode == AutoresetMode.NEXT_STEP and self._just_ended[i]:
                self._restart(i)
            else:
                self._observe(i, *row)
        scaled = np.clip(rewards / self._divisor(), -self.clip, self.clip)
        return observations, scaled, terminated, truncated, info
