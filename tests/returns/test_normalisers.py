import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.testing import assert_allclose

from bfkit import returns
from tests.returns import streams

MODES = {
    "next-step": AutoresetMode.NEXT_STEP,
    "same-step": AutoresetMode.SAME_STEP,
    "disabled": AutoresetMode.DISABLED,
}
ENVIRONMENTS = [("CartPole-v1", 20), ("FrozenLake-v1", 15), ("Blackjack-v1", 2), ("Pendulum-v1", 9)]
PROBE = [1, 2, 4, 8], [0, 1, 0, 0]


def installed_presets(mode):
    """The preset that the manual gives for the installed vector wrapper in that mode."""
    version = tuple(map(int, gym.__version__.split(".")[:2]))
    if version <= (1, 2):
        return [f"gymnasium-1.2-{mode}"]
    return [f"gymnasium{'-1.3' * (version == (1, 3) and mode == 'same-step')}-{mode}"]


def assert_same_behaviour(replayed, live, name, rtol):
    assert_allclose(
        replayed,
        live,
        rtol=rtol,
        err_msg=f"The preset {name!r} does not describe Gymnasium {gym.__version__}'s "
        "NormalizeReward. Read that wrapper, then update bfkit/returns/normalisers.py and "
        "docs/returns.md.",
    )


def run_by_hand(envs, calls, resets):
    """Each environment's real steps as (reward, terminated, truncated), with resets by hand."""
    mode = envs.unwrapped.autoreset_mode
    envs.action_space.seed(0)
    envs.reset(seed=0)
    steps, resting = [[] for _ in range(envs.num_envs)], np.zeros(envs.num_envs, bool)
    for call in range(calls):
        if call in resets:
            envs.reset()
            resting[:] = False
        if call == calls - 1 and resting.all():  # a rollout shows no trace of such a call
            break
        _, rewards, terminated, truncated, _ = envs.step(envs.action_space.sample())
        for i in np.flatnonzero(~resting):
            steps[i].append((rewards[i], terminated[i], truncated[i]))
        done = terminated | truncated
        if mode == AutoresetMode.NEXT_STEP:
            resting = done.copy()
        elif mode == AutoresetMode.DISABLED and done.any():
            envs.reset(options={"reset_mask": done})
    lengths = list(map(len, steps))
    padded = np.array([rows + [(0, 0, 0)] * (max(lengths) - len(rows)) for rows in steps])
    return returns.Rollout(*padded.T, lengths=lengths)


@pytest.mark.parametrize(("env_id", "limit"), ENVIRONMENTS)
@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(("count", "resets"), [(1, []), (3, [7, 100, 101, 222])])
def test_vector_presets_follow_the_installed_wrapper(env_id, limit, mode, count, resets):
    (name,) = installed_presets(mode)

    def make():
        makers = [lambda: gym.make(env_id, max_episode_steps=limit)] * count
        return SyncVectorEnv(makers, autoreset_mode=MODES[mode])

    wrapper = gym.wrappers.vector.NormalizeReward(make(), gamma=0.9)
    live = run_by_hand(wrapper, 500, resets)
    replayed = returns.replay(run_by_hand(make(), 500, resets), name, 0.9, resets=resets)
    assert_same_behaviour(replayed.rewards, live.rewards, name, 1e-4)
    assert_same_behaviour(replayed.variance, wrapper.return_rms.var, name, 1e-5)
    assert_same_behaviour(replayed.sample_size, wrapper.return_rms.count, name, 1e-12)


@pytest.mark.parametrize(("env_id", "limit"), ENVIRONMENTS)
def test_single_preset_follows_one_installed_wrapper_on_each_environment(env_id, limit):
    def run(wrap):
        makers = [lambda: wrap(gym.make(env_id, max_episode_steps=limit))] * 2
        envs = SyncVectorEnv(makers, autoreset_mode=AutoresetMode.SAME_STEP)
        return run_by_hand(envs, 500, [7, 100])

    replayed = returns.replay(run(lambda env: env), "gymnasium", resets=[7, 100])
    assert_same_behaviour(
        replayed.rewards, run(gym.wrappers.NormalizeReward).rewards, "gymnasium", 1e-9
    )


@pytest.mark.parametrize(
    ("name", "terminated", "truncated", "after_reset", "first"),
    [
        ("gymnasium", [1, 2, 5, 10.5], [1, 2.5, 5.25, 10.625], 2.5, 70.714),
        ("gymnasium-next-step", [1, 2, 5, 10.5], [1, 2.5, 5.25, 10.625], 2, 70.714),
        ("gymnasium-same-step", [1, 2, 4, 10], [1, 2.5, 4, 10], 2, 70.714),
        ("gymnasium-disabled", [1, 2, 4, 10], [1, 2.5, 4, 10], 2, 70.714),
        ("stable-baselines3", [1, 2.5, 4, 10], [1, 2.5, 4, 10], 2, 10),
        ("cleanrl", [1, 2, 5, 10.5], [1, 2.5, 5.25, 10.625], 2.5, 10),
        ("gymnasium-1.2-next-step", [1, 2, 4.5, 10.25], [1, 2.5, 4.625, 10.3125], 2.5, 70.714),
        ("gymnasium-1.2-same-step", [1, 2, 5, 10.5], [1, 2.5, 5.25, 10.625], 2.5, 70.714),
        ("gymnasium-1.3-same-step", [1, 2, 2, 9], [1, 2.5, 2.5, 9.25], 2, 70.714),
        ("gym-0.26", [1, 2.5, 4, 10], [1, 2.5, 4, 10], 2.5, 70.714),
        ("baselines", [1, 2.5, 4, 10], [1, 2.5, 4, 10], 2, 10),
    ],
)
def test_probe(name, terminated, truncated, after_reset, first):
    rewards, flags = PROBE
    ended, cut = returns.Rollout(rewards, flags), returns.Rollout(rewards, [0] * 4, flags)
    assert returns.replay(ended, name, 0.5).sums.tolist() == terminated
    assert returns.replay(cut, name, 0.5).sums.tolist() == truncated
    assert returns.replay(cut, name, 0.5, resets=[1]).sums[1] == after_reset
    assert returns.replay(cut, name, 0.5).rewards[0] == pytest.approx(first, abs=1e-3)


def test_stable_baselines3_preset_follows_vec_normalize():
    """Last run with Stable-Baselines3 2.9.2."""
    vec_env = pytest.importorskip("stable_baselines3.common.vec_env")
    rewards, terminated, truncated = streams.mixed(np.random.default_rng(0), (2000, 3))
    rewards[::301] *= 400
    rewards = rewards.astype(np.float32)
    makers = [lambda c=c: streams.Playback(*c) for c in zip(rewards.T, terminated.T, truncated.T)]
    wrapper, live = vec_env.VecNormalize(vec_env.DummyVecEnv(makers), norm_obs=False), []
    for call in range(len(rewards)):
        if call % 700 == 0:
            wrapper.reset()
        live.append(wrapper.step(np.zeros(3, int))[1])
    rollout = returns.Rollout(rewards, terminated, truncated)
    replayed = returns.replay(rollout, "stable-baselines3", resets=[700, 1400])
    assert (np.abs(live) == 10).any()
    assert_allclose(replayed.rewards, live, rtol=1e-6)
    assert_allclose(replayed.variance, wrapper.ret_rms.var, rtol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_presets_are_the_lessons_sequences(seed):
    rollout = returns.Rollout(*streams.mixed(np.random.default_rng(seed), (300, 4)))
    v1 = returns.forward_v1(rollout.rewards, rollout.terminated, 0.99)
    assert_allclose(returns.replay(rollout, "gymnasium").sums, v1)
    replayed = returns.replay(rollout, "stable-baselines3")
    v2 = returns.forward_v2(rollout.rewards, rollout.done(), 0.99)
    assert_allclose(replayed.sums, v2)
    assert_allclose(replayed.variances[99], v2[:100].var(), rtol=1e-5)


def test_unknown_preset_suggests_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'stable-baselines3'"):
        returns.replay(returns.Rollout(*PROBE), "stable_baselines")


@pytest.mark.reference
def test_recorded_wrapper_cases(reference):
    cases = json.loads((reference / "returns.json").read_text())["wrapper_cases"]
    assert cases
    for case in cases:
        mode = case["autoreset_mode"]
        name = f"gymnasium-{mode.lower().replace('_', '-')}" if mode else "gymnasium"
        rollout = returns.Rollout(case["rewards"], case["terminated"], case["truncated"])
        run = returns.replay(rollout, name, case["gamma"])
        found = {"accumulator": run.sums, "normalized_rewards": run.rewards}
        found |= {"final_mean": run.mean, "final_var": run.variance, "final_count": run.sample_size}
        for key, values in found.items():
            assert_allclose(values, case[key], rtol=case["rtol"], err_msg=f"{case['name']} {key}")
