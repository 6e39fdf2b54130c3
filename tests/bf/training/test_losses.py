import json

import numpy as np
import pytest

from bfkit import bf
from bfkit.bf import losses
from bfkit.bf.settings import Settings
from tests.bf.training.tools import read, recorded


def stack_sizes(weights, stack):
    names = sorted(name for name in weights if name.startswith(stack) and name.endswith("bias"))
    return [len(weights[name]) // 4 for name in names] or [1]


@pytest.mark.reference
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-5), ("float32", 1e-3)])
def test_one_update_matches_the_original(reference, dtype, tolerance):
    cases = json.loads((reference / "bf_gradients.json").read_text())
    assert cases
    for case in cases:
        weights, queued = case["weights"], len(case["queue_programs"])
        programs = case["queue_programs"] + case["programs"]
        length = len(case["ema"]) if case["ema"] else max(map(len, programs))
        settings = Settings(method="reinforce", **case["settings"], max_length=length)
        critic = stack_sizes(weights, "value") if "value.head" in weights else None
        policy = bf.Policy(
            stack_sizes(weights, "policy"), critic_sizes=critic, eos=settings.eos, dtype=dtype
        )
        policy.weights = {name: np.array(array, dtype) for name, array in weights.items()}
        batch = policy.read([bf.to_tokens(code.ljust(length, "_")) for code in programs])
        returns, ema = np.c_[case["rewards"]], np.zeros(length) + (case["ema"] or 0)
        values = None if critic is None else batch.values[queued:]
        targets = losses.Targets(
            advantages=losses.over_baseline(returns, values, ema, settings),
            returns=returns,
            weights=losses.program_weights(returns, batch.lengths[queued:], settings),
            old=losses.chosen_log_probs(batch)[queued:],
        )
        row, gradients, _ = losses.total_loss(policy, batch, targets, settings)
        optimizer = bf.Optimizer(settings.optimizer, settings.learning_rate, settings.clip_norm)
        optimizer.step(policy.weights, gradients)

        found = {
            "log_probs": {"": batch.log_prob[queued:]},
            "losses": {name: row[f"{name}_loss"] for name in case["losses"]},
            "gradients": gradients,
            "weights_after_one_update": policy.weights,
        }
        for part, arrays in found.items():
            expected = {"": case[part]} if part == "log_probs" else case[part]
            assert arrays.keys() == expected.keys()
            for name, array in expected.items():
                error = np.abs(arrays[name] - np.array(array)).max()
                assert error <= tolerance * np.abs(array).max(), (case["name"], part, name)


@pytest.mark.parametrize("baseline", ["ema", "critic"])
def test_replayed_and_new_programs_are_weighted_by_p_over_the_mixture(baseline):
    """The second update of a run, against the definition."""
    options = {
        "preset": "paper", "sizes": [2], "critic_sizes": [2], "max_length": 1, "batch_size": 5,
        "baseline": baseline, "replay_alpha": 0.2, "replay_temperature": 0.5, "ema_decay": 1,
        "replay_rescale": False, "entropy_weight": 0, "value_weight": 0, "optimizer": "sgd",
        "learning_rate": 0.01, "clip_norm": None, "init_scale": 5, "dtype": "float64",
    }  # fmt: skip
    worth = dict(zip("><+-[].,", np.random.default_rng(1).normal(size=8)))
    reward, seen = recorded(lambda _, code: [worth[code]])  # a list, so replayed ones are seen
    before = bf.train("reverse", budget=5, reward=worth.get, **options).policy
    after = bf.train("reverse", budget=9, reward=reward, **options).policy
    batch, rewards = read(before, seen[5:]), np.array([worth[code] for code in seen[5:]])
    odds = {code: np.exp(worth[code] / 0.5) for code in seen[:5]}
    p, q = np.exp(batch.log_prob), np.array([odds.get(c, 0) for c in seen[5:]]) / sum(odds.values())
    advantages = rewards - (0 if batch.values is None else batch.values[:, 0])
    pull = (64 / 5 * advantages * p / (0.8 * p + 0.2 * q))[:, None, None]
    assert len(seen) == 10 and q.min() == 0
    for name, change in before.backpropagate(batch, pull * (batch.probs - batch.taken)).items():
        np.testing.assert_allclose(
            before.weights[name] - after.weights[name], change / 100, atol=1e-12
        )


def test_importance_weights_make_the_mixtures_mean_the_on_policy_one():
    p, q, values = np.array([[0.5, 0.3, 0.2], [0.1, 0.9, 1e-300], [1, -2, 7]])
    weights = losses.importance_weights(np.log(p), np.log(q), 0.25, False)
    assert (0.75 * p + 0.25 * q) @ (weights * values) == pytest.approx(p @ values)


def test_importance_weights_survive_tiny_probabilities():
    log_p, log_q = np.array([-2000.0, -2001.0, -5.0]), np.array([-1.0, -1.0, -np.inf])
    assert losses.importance_weights(log_p, log_q, 0.5, False) == pytest.approx([0, 0, 2])
    rescaled = losses.importance_weights(log_p[:2], log_q[:2], 0.5, True)
    assert rescaled == pytest.approx(np.array([np.e, 1]) * 2 / (np.e + 1))


def test_the_baseline_moves_in_batch_order_and_only_where_a_program_reaches():
    baseline = np.zeros(3)
    losses.move_ema(baseline, np.array([[1.0], [3.0]]), np.array([2, 1]), 0.5)
    assert baseline.tolist() == [1.75, 0.5, 0]


@pytest.mark.parametrize("name", ["sgd", "rmsprop", "adam"])
@pytest.mark.parametrize("kind", [list, np.int64, np.int8, np.float16])
def test_a_gradient_typed_by_hand_acts_as_floats_do(name, kind):
    typed, floats = {"w": np.zeros(2)}, {"w": np.zeros(2)}
    bf.Optimizer(name, 0.1, clip_norm=2).step(typed, {"w": kind([3, -4])})
    bf.Optimizer(name, 0.1, clip_norm=2).step(floats, {"w": np.array([3.0, -4.0])})
    assert floats["w"].all() and typed["w"] == pytest.approx(floats["w"], rel=1e-5)


@pytest.mark.parametrize("name", ["sgd", "rmsprop", "adam"])
def test_optimizers_follow_their_formulas_over_many_clipped_steps(name):
    rng, optimizer = np.random.default_rng(0), bf.Optimizer(name, 0.1, clip_norm=2.0)
    weights, w, m, v = {"a": np.zeros((2, 2)), "b": np.zeros(1)}, 0, 0, float(name == "rmsprop")
    for t in range(1, 30):
        g = rng.normal(size=5)
        norm = optimizer.step(weights, {"b": g[4:], "a": g[:4].reshape(2, 2)})
        assert norm == pytest.approx(np.linalg.norm(g))
        g = g * min(1, 2 / norm)
        if name == "adam":
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g**2
            g = np.sqrt(1 - 0.999**t) / (1 - 0.9**t) * m / (np.sqrt(v) + 1e-8)
        elif name == "rmsprop":
            v = 0.99 * v + 0.01 * g**2
            g = g / np.sqrt(v + 1e-10)
        w = w - 0.1 * g
    np.testing.assert_allclose([*weights["a"].ravel(), *weights["b"]], w)


def test_a_nan_gradient_is_refused_and_spoils_nothing():
    weights = {"a": np.ones(2)}
    with pytest.raises(ValueError, match="nan"):
        bf.Optimizer().step(weights, {"a": np.array([1, np.nan])})
    assert weights["a"].tolist() == [1, 1]
