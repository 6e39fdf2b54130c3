"""Synthetic reward streams, and the three sequences written out from their definitions."""

import itertools

import gymnasium as gym
import numpy as np


def sparse(rng, shape, p=0.01):
    done = rng.random(shape) < p
    return done * rng.integers(1, 5, shape).astype(float), done


def dense(rng, steps):
    return rng.normal(size=steps), rng.random(steps) < 0.01


def first_step(rng, steps):
    clock = np.arange(steps) % 100
    return (clock == 0) * rng.integers(1, 5, steps).astype(float), clock == 99


def rising(rng, steps):
    clock = np.arange(steps) % 100
    return clock / 100, clock == 99


def slow_true(rewards, done, gamma):
    """Each return as its own sum, with no recurrence."""
    returns = []
    for t in range(len(rewards)):
        end = next((k for k in range(t, len(rewards)) if done[k]), len(rewards) - 1)
        returns.append(sum(gamma ** (k - t) * rewards[k] for k in range(t, end + 1)))
    return returns


def slow_forward(rewards, done, gamma, zero_before):
    total, sums = 0.0, []
    for reward, ended in zip(rewards, done):
        if ended and zero_before:
            total = 0.0
        total = gamma * total + reward
        sums.append(total)
        if ended and not zero_before:
            total = 0.0
    return sums


class Playback(gym.Env):
    """Pays a given stream whatever the action, and starts again when it runs out."""

    observation_space = action_space = gym.spaces.Discrete(1)

    def __init__(self, rewards, terminated, truncated=None):
        truncated = np.zeros(len(rewards), bool) if truncated is None else truncated
        columns = np.array(rewards, float), np.array(terminated, bool), np.array(truncated, bool)
        self.rows = itertools.cycle(zip(*(column.tolist() for column in columns)))

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, *next(self.rows), {}


def mixed(rng, shape):
    """Rewards, terminations and truncations, some of them on the same step."""
    return rng.normal(1, 2, shape), rng.random(shape) < 0.1, rng.random(shape) < 0.05
