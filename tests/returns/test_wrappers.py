import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.testing import assert_allclose

from bfkit import returns
from tests.returns import streams, wrapper_accuracy


def finished_returns(rewards, done, gamma):
    stop = np.flatnonzero(done).max(initial=-1) + 1
    return streams.slow_true(rewards[:stop], done[:stop], gamma)


@pytest.mark.parametrize("gamma", [0, 0.9, 1])
@pytest.mark.parametrize("truncation", ["ends", "continues"])
def test_every_reward_is_scaled_by_the_episodes_finished_so_far(gamma, truncation):
    raw = returns.Rollout(*streams.mixed(np.random.default_rng(1), 120))
    env = streams.Playback(raw.rewards, raw.terminated, raw.truncated)
    scaled = returns.record(returns.ScaleReward(env, gamma, truncation, clip=2), 120).rewards
    done = raw.done(truncation)
    for t, reward in enumerate(raw.rewards):
        known = finished_returns(raw.rewards[: t + 1], done[: t + 1], gamma)
        divisor = np.std(known) if len(known) > 1 else 1
        assert scaled[t] == pytest.approx(np.clip(reward / divisor, -2, 2))


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("truncation", ["ends", "continues"])
def test_vector_wrapper_pools_finished_episodes_in_every_mode(mode, truncation):
    def make():
        columns = [streams.mixed(np.random.default_rng(i), 300) for i in range(3)]
        makers = [lambda c=c: streams.Playback(*c) for c in columns]
        return SyncVectorEnv(makers, autoreset_mode=mode)

    wrapper = returns.ScaleVectorReward(make(), 0.9, truncation)
    scaled, raw = returns.record(wrapper, 300), returns.record(make(), 300)
    pooled = [finished_returns(*c, 0.9) for c in zip(raw.rewards.T, raw.done(truncation).T)]
    assert wrapper.variance == pytest.approx(np.concatenate(pooled).var())
    late = slice(raw.lengths.min() - 3, raw.lengths.min())
    assert_allclose(scaled.rewards[late], raw.rewards[late] / wrapper.variance**0.5, rtol=0.1)


@pytest.mark.parametrize("vector", [False, True])
def test_an_abandoned_episode_is_forgotten_and_freezing_holds(vector):
    env = streams.Playback([100, 100, 1, 2], [0, 0, 0, 1])
    if vector:
        wrapper = returns.ScaleVectorReward(SyncVectorEnv([lambda: env]), 1)
    else:
        wrapper = returns.ScaleReward(env, 1)
    returns.record(wrapper, 2)
    returns.record(wrapper, 2)
    assert wrapper.variance == np.var([3, 2])
    wrapper.update_running_mean = False
    returns.record(wrapper, 8)
    assert wrapper.variance == np.var([3, 2])


@pytest.mark.parametrize("seed", range(3))
def test_frozen_lakes_first_reward_is_no_spike(seed):
    env = returns.ScaleReward(gym.make("FrozenLake-v1"), clip=np.inf)
    scaled = returns.record(env, 4000, seed=seed).rewards
    # One success in n steps gives a variance near its length over n, and it takes six steps.
    first = np.flatnonzero(scaled)[0]
    assert scaled[first] < np.sqrt((first + 1) / 5) + 1
    clipped = returns.record(returns.ScaleReward(gym.make("FrozenLake-v1")), 4000, seed=seed)
    assert_allclose(clipped.rewards, np.minimum(scaled, 10))


@pytest.mark.parametrize(("rewards", "done"), [([0.1], [1]), ([0, 0, 0.7], [0, 0, 1])])
def test_equal_returns_leave_the_scale_at_one(rewards, done):
    env = returns.ScaleReward(streams.Playback(rewards, done), gamma=1)
    assert returns.record(env, 300).rewards.max() == rewards[-1]


@pytest.mark.parametrize(
    ("name", "steps", "both_wrong"),
    [
        ("dense", 200_000, False),
        ("first-step", 200_000, True),
        ("rising", 20_000, True),
        ("Blackjack-v1", 5_000, False),
        ("MountainCar-v0", 5_000, False),
    ],
)
def test_within_a_tenth_of_an_independent_rollout(name, steps, both_wrong):
    remedy, v1, v2, largest = wrapper_accuracy.measure(name, steps, 0)
    assert remedy == pytest.approx(1, abs=0.1)
    assert largest <= 10
    assert (min(v1, v2) > 1.5) == both_wrong


def test_bad_input():
    env = streams.Playback([np.nan], [0])
    for settings in [{"gamma": 2}, {"truncation": "end"}, {"clip": -1}]:
        with pytest.raises(ValueError, match=next(iter(settings))):
            returns.ScaleReward(env, **settings)
    with pytest.raises(ValueError, match="see ScaleReward"):
        returns.ScaleVectorReward(env)
    with pytest.raises(ValueError, match="see ScaleVectorReward"):
        returns.ScaleReward(SyncVectorEnv([lambda: env]))
    with pytest.raises(ValueError, match="reward of nan"):
        returns.ScaleReward(env).step(0)


def wrapped(vector, *arguments, **settings):
    if vector:
        envs = gym.make_vec("CartPole-v1", 2, vectorization_mode="sync")
        return returns.ScaleVectorReward(envs, *arguments, **settings)
    return returns.ScaleReward(gym.make("CartPole-v1"), *arguments, **settings)


@pytest.mark.parametrize("vector", [False, True])
def test_it_takes_gymnasiums_arguments_and_has_its_attributes(vector):
    for env in (wrapped(vector, 0.9, 1e-6), wrapped(vector, gamma=0.9, epsilon=1e-6)):
        assert (env.gamma, env.epsilon, env.truncation) == (0.9, 1e-6, "ends")
        assert isinstance(env, gym.utils.RecordConstructorArgs)
    returns.record(env, 200)
    evaluation = wrapped(False, 0.9)
    evaluation.return_rms, evaluation.update_running_mean = env.return_rms, False
    assert_allclose(returns.record(evaluation, 100).rewards, env.variance**-0.5)


def test_it_is_rebuilt_from_its_spec():
    spec = gym.envs.registration.EnvSpec.from_json(wrapped(False, 0.9, "continues").spec.to_json())
    env = gym.make(spec)
    assert (type(env), env.gamma, env.truncation) == (returns.ScaleReward, 0.9, "continues")


@pytest.mark.parametrize("vector", [False, True])
def test_a_restored_state_goes_on_as_if_never_saved(vector):
    def make():
        env = streams.Playback(*streams.mixed(np.random.default_rng(0), 500))
        if vector:
            return returns.ScaleVectorReward(SyncVectorEnv([lambda: env]))
        return returns.ScaleReward(env)

    def steps(env):
        return [env.step(np.zeros(1, int))[1] for _ in range(103)]

    first, second = make(), make()
    first.reset(), second.reset()
    steps(first), steps(second.env)
    second.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert_allclose(steps(second), steps(first), rtol=0)


def test_a_wrong_state_is_refused_and_changes_nothing():
    env = wrapped(True)
    returns.record(env, 100)
    state = env.state_dict()
    for change, message in [
        ({"format_version": 2}, "upgrade"),
        ({"gamma": 0.5}, "saved with gamma=0.5"),
        ({"var": -1}, "damaged"),
        ({"mean": 7, "episodes": [{}]}, "damaged"),
    ]:
        with pytest.raises(ValueError, match=message):
            env.load_state_dict(state | change)
    assert env.state_dict() == state
    single = wrapped(False)
    single.load_state_dict(state)
    assert single.variance == env.variance
