"""A rollout from a Gymnasium environment and a policy."""

import math
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

from bfkit._support import validate
from bfkit.errors import InputError
from bfkit.returns.rollout import MOST_STEPS, Rollout, from_streams

Policy = Callable[[Any], Any]


def record(
    env: str | gym.Env | VectorEnv, steps: int, policy: Policy | None = None, *, seed: int = 0
) -> Rollout:
    """Reset `env`, an environment or its id, and call its `step` that many times.

    `policy` maps an observation to an action, or a batch to a batch for a vector environment. None
    acts at random. The dummy rows of next-step autoreset are left out.
    """
    steps, seed = validate.whole("steps", steps, 1), validate.whole("seed", seed, 0)
    policy = None if policy is None else validate.function("policy", policy)
    if not isinstance(env, str | gym.Env | VectorEnv):
        raise InputError(f"env must be an environment or its id, not {validate.brief(env)}")
    made: Any = _make(env) if isinstance(env, str) else env
    with nullcontext() if made is env else made:
        shape = (steps, made.num_envs) if isinstance(made, VectorEnv) else (steps,)
        validate.at_most("the rollout", math.prod(shape), MOST_STEPS, "values")
        rewards, terminated, truncated = (np.zeros(shape, kind) for kind in (float, bool, bool))
        # With the environment's own seed, the actions would repeat its random numbers.
        made.action_space.seed(int(np.random.SeedSequence([seed, 1]).generate_state(1)[0]))
        mode = autoreset_mode(made) if isinstance(made, VectorEnv) else None
        observation, _ = made.reset(seed=seed)
        for t in range(steps):
            result = _step(made, policy, observation)
            observation, rewards[t], terminated[t], truncated[t], _ = result
            done = terminated[t] | truncated[t]
            if mode is None and done:
                observation, _ = made.reset()
            elif mode == AutoresetMode.DISABLED and done.any():
                observation, _ = made.reset(options={"reset_mask": done})
    rollout = Rollout(rewards, terminated, truncated)
    if mode == AutoresetMode.NEXT_STEP:
        real = np.insert(~rollout.done()[:-1], 0, True, axis=0)
        rollout = from_streams([array.T[real.T] for array in rollout.arrays()], real.sum(axis=0))
    rollout.source = getattr(made.unwrapped.spec, "id", type(made.unwrapped).__name__)
    return rollout


def _step(env: Any, policy: Policy | None, observation: object) -> tuple:
    if policy is None:
        return env.step(env.action_space.sample())
    action = validate.users_result(policy, observation, convert=lambda given: given, wanted="")
    try:
        return env.step(action)
    except Exception as error:
        if action in env.action_space:
            raise
        call = f"{validate.name_of(policy)}({validate.brief(observation)})"
        wanted = f"an action in {env.action_space}"
        raise InputError(f"{call} gave {validate.brief(action)}, not {wanted}") from error


def autoreset_mode(env: VectorEnv) -> AutoresetMode:
    # Before Gymnasium 1.4 the metadata is shared, and shows the newest environment's mode.
    stated = env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP)
    return AutoresetMode(getattr(env.unwrapped, "autoreset_mode", stated))


def _make(name: str) -> gym.Env:
    try:
        return gym.make(name)
    except (gym.error.Error, ImportError) as error:
        # MuJoCo's environments also need imageio, which the same command installs.
        uses_mujoco = "mujoco" in str(getattr(gym.registry.get(name), "entry_point", ""))
        advice = ' It needs MuJoCo: pip install "gymnasium[mujoco]"' * uses_mujoco
        raise InputError(f"cannot make {validate.brief(name)}: {error!s:.200}{advice}") from None
