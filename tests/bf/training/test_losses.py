import itertools
import json

import numpy as np
import pytest

from bfkit import bf
from bfkit.bf._training import losses
from bfkit.bf._training.neural_update import NeuralUpdate
from bfkit.bf._training.own_reward import Payment
from bfkit.bf._training.presets import resolve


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
        settings = resolve(
            "reinforce", "paper", **case["settings"], dtype=dtype, max_length=length,
            sizes=stack_sizes(weights, "policy"), critic_sizes=stack_sizes(weights, "value"),
            embedding_size=len(weights["embedding"][0]),
        )  # fmt: skip
        learner = NeuralUpdate(settings, np.random.default_rng(0))
        policy, rewards = learner.policy, np.array(case["rewards"])
        policy.weights = {name: np.array(array, dtype) for name, array in weights.items()}
        learner.ema[:] = case["ema"] or 0
        batch = policy.read([bf.to_tokens(code.ljust(length, "_")) for code in programs])
        baseline = learner.ema if batch.values is None else batch.values[queued:]
        gradients = losses.loss(policy, batch, rewards, rewards[:, None] - baseline, settings)[1]
        learner._batch, learner._replayed_rewards = batch, np.zeros(0)
        learner.study(Payment(rewards))
        row = learner.learn()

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
def test_replays_mean_gradient_is_the_on_policy_one(baseline):
    """Every batch of one replayed and two new programs, through the learner's own update."""
    settings = resolve(
        "reinforce", "paper", sizes=[2], critic_sizes=[2], max_length=1, eos=True, batch_size=3,
        baseline=baseline, replay_alpha=0.4, replay_temperature=0.5, replay_rescale=False,
        entropy_weight=0, value_weight=0, optimizer="sgd", learning_rate=1, clip_norm=None,
        init_scale=5, dtype="float64",
    )  # fmt: skip
    programs, rewards = np.arange(9)[:, None], np.random.default_rng(1).normal(size=9)
    remembered = [1, 4, 7]

    def fresh():
        learner = NeuralUpdate(settings, np.random.default_rng(0))
        learner.ema[:] = 0.3
        learner.buffer.add(programs[remembered], rewards[remembered])
        return learner

    policy = fresh().policy
    everything = policy.read(programs)
    p, q = np.exp(everything.log_prob), np.exp(rewards[remembered] / 0.5)
    pull = 64 * (p * rewards)[:, None, None]
    on_policy = policy.backpropagate(everything, pull * (everything.probs - everything.taken))

    mean = dict.fromkeys(policy.weights, 0.0)
    for (old, odds), *new in itertools.product(zip(remembered, q), range(9), range(9)):
        learner = fresh()
        learner._batch = learner.policy.read(programs[[old, *new]])
        learner.replayed, learner._replayed_rewards = programs[[old]], rewards[[old]]
        learner.study(Payment(rewards[new]))
        learner.learn()
        for name, before in policy.weights.items():
            mean[name] += odds / q.sum() * p[new].prod() * (before - learner.policy.weights[name])
    assert np.abs(on_policy["policy.head"]).max() > 0.01
    for name, expected in on_policy.items():
        np.testing.assert_allclose(mean[name], expected, atol=1e-10)


def test_importance_weights_survive_tiny_probabilities():
    log_p, log_q = np.array([-2000.0, -2001.0, -5.0]), np.array([-1.0, -1.0, -np.inf])
    assert losses.importance_weights(log_p, log_q, 0.5, False) == pytest.approx([0, 0, 2])
    rescaled = losses.importance_weights(log_p[:2], log_q[:2], 0.5, True)
    assert rescaled == pytest.approx(np.array([np.e, 1]) * 2 / (np.e + 1))


def test_the_baseline_moves_in_batch_order_and_only_where_a_program_reaches():
    baseline = np.zeros(3)
    losses.move_baseline(baseline, np.array([[1.0], [3.0]]), np.array([2, 1]), 0.5)
    assert baseline.tolist() == [1.75, 0.5, 0]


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
