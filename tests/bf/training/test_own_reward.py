"""Rewards for each token or for a batch, and their discount."""

import numpy as np
import pytest

from bfkit import InputError, bf
from tests.bf.training.tools import read, recorded, usable

SMALL = {"sizes": [4], "critic_sizes": [3], "max_length": 6, "batch_size": 8, "eos": True}
PLAIN_STEP = {"optimizer": "sgd", "learning_rate": 1, "clip_norm": None, "entropy_weight": 0}


def pluses(code):
    return code.count("+")


def history(method, **options):
    return bf.train("reverse", method, budget=80, **usable(method, **SMALL | options)).history


@pytest.mark.parametrize(
    "method, options",
    [
        ("reinforce", {"baseline": "none"}),
        ("a2c", {"value_weight": 0}),
        ("rloo", {}),
        ("ppo", {"passes": 1, "value_weight": 0, "divide_by": "one", "gae_lambda": 0.6}),
    ],
)
def test_each_token_is_pulled_by_its_discounted_return(method, options):
    options = SMALL | PLAIN_STEP | options | {"discount": 0.7, "dtype": "float64", "budget": 8}
    policy = bf.train("reverse", method, **options | {"learning_rate": 0}).policy
    paid, is_clipped = np.random.default_rng(0).normal(size=(8, 6)), method in ("rloo", "ppo")
    reward, seen = recorded(lambda number, code: paid[number, : len(code)])
    after = bf.train("reverse", method, reward=reward, **options).policy
    batch = read(policy, seen)
    paid *= batch.mask

    def onward(values, factor, row, t):
        t = min(t, batch.lengths[row] - 1)
        return sum(factor**k * value for k, value in enumerate(values[row, t:]))

    def table(values, factor):
        return np.array([[onward(values, factor, row, t) for t in range(6)] for row in range(8)])

    advantages = table(paid, 0.7)
    if method == "a2c":
        advantages -= batch.values
    if method == "rloo":
        advantages -= (advantages.sum(axis=0) - advantages) / 7
    if method == "ppo":
        errors = paid + 0.7 * np.c_[batch.values[:, 1:], np.zeros(8)] - batch.values
        advantages = table(errors, 0.7 * 0.6)
    pull = advantages[..., None] * (1 if is_clipped else 64) / 8
    expected = policy.backpropagate(batch, pull * (batch.probs - batch.taken))
    assert len(set(batch.lengths)) > 1 and np.abs(expected["policy.head"]).max() > 1e-4
    for name, array in policy.weights.items():
        np.testing.assert_allclose(array - after.weights[name], expected[name], atol=1e-12)


@pytest.mark.parametrize("discount", [1, 0.5])
@pytest.mark.parametrize(
    "method, options",
    [
        ("reinforce+pqt", {"replay_alpha": 0.25, "gradient_share": 0.5}),
        ("reinforce", {"baseline": "quantile"}),
        ("a2c", {}),
        ("dapo", {"group_size": 4}),
        ("ppo", {"workers": 2}),
        ("genetic", {}),
    ],
)
def test_every_way_to_pay_at_the_end_gives_the_same_run(method, options, discount):
    def last(code):
        return [0] * (len(code) - 1) + [pluses(code)]

    ways = [
        {"reward": last},
        {"batch_reward": lambda codes: np.array(list(map(pluses, codes)))},
        {"batch_reward": lambda codes: [last(codes[0]), *map(pluses, codes[1:])]},
    ]
    options |= {"discount": discount, "dtype": "float64"}
    expected = history(method, reward=pluses, **options)
    for way in ways:
        np.testing.assert_allclose(history(method, **way, **options), expected, atol=1e-9)


def test_paying_each_token_teaches_sooner_with_a_discount():
    def share(seed, discount):
        result = bf.train(
            "reverse", budget=1280, seed=seed, discount=discount, baseline="none", tidy=False,
            reward=lambda code: [symbol == "+" for symbol in code], learning_rate=0.003,
        )  # fmt: skip
        return result.history.reward_mean.iloc[-1] / 24

    assert all(share(seed, 0) > max(0.15, share(seed, 1)) for seed in range(3))


def test_the_best_of_our_reward_counts_the_initial_programs():
    result = bf.train("echo", "pqt", initial_programs=[",[.,]."], reward=pluses)
    assert result.task_rewards == [(1, 1.0)]


def test_many_tasks_take_a_batch_reward():
    seen = []

    def pay(programs, task):
        seen.append((task.name, len(programs)))
        return [[0.5] * len(code) for code in programs]

    result = bf.train_many(["echo", "length"], budget=64, batch_reward=pay, discount=0.9, workers=2)
    assert len(seen) == 4 and set(seen) <= {("echo", 16), ("length", 16)}
    assert result.history.reward_mean.tolist() == (result.history.length_mean / 2).tolist()


@pytest.mark.parametrize(
    "options, message",
    [
        ({"reward": lambda code: [1] * 9}, r"gave \[1, 1, .*one for each token"),
        ({"reward": lambda code: [np.nan] * len(code)}, "must give a finite number"),
        ({"reward": lambda code: code}, "must give a finite number"),
        ({"batch_reward": lambda codes: 1.0}, "for each of its 8"),
        ({"batch_reward": lambda codes: [1.0]}, "for each of its 8"),
        ({"batch_reward": 3}, "batch_reward must be a function"),
        ({"reward": len, "batch_reward": len}, "not both"),
        ({"discount": 2}, "discount must be"),
    ],
)
def test_bad_rewards_are_named(options, message):
    with pytest.raises(InputError, match=message):
        history("reinforce", **options)
