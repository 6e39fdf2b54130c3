import copy
import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from bfkit import bf
from bfkit.bf import losses
from bfkit.bf._kernels.tracing import VECTOR_BITS
from bfkit.bf.settings import Settings
from tests.bf import plain_policy

SHAPES = [(1,), (3, 2), (16,), (17, 5, 33), (35, 35)]


def shaken(sizes, **options):
    """A policy whose biases are not zero either."""
    policy, rng = bf.Policy(sizes, 1, embedding_size=3, **options), np.random.default_rng(2)
    for array in policy.weights.values():
        array += rng.normal(0, 0.3, array.shape)
    return policy


def cut(batch):
    return [row[:length] for row, length in zip(batch.tokens, batch.lengths)]


@pytest.mark.parametrize("sizes", SHAPES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-12), ("float32", 2e-5)])
@pytest.mark.parametrize("eos", [False, True])
def test_sampling_agrees_with_plain_numpy(sizes, dtype, tolerance, eos):
    policy = shaken(sizes, critic_sizes=sizes[::-1], eos=eos, temperature=0.7, dtype=dtype)
    batch = policy.sample(19, 9, np.random.default_rng(0))
    for n, tokens in enumerate(cut(batch)):
        probs, end = plain_policy.probabilities(policy.weights, tokens, eos, 0.7), len(tokens)
        values = plain_policy.outputs(policy.weights, "value", tokens)[:, 0]
        assert np.abs(batch.probs[n, :end] - probs).max() < tolerance
        assert np.abs(batch.values[n, :end] - values).max() < tolerance
        expected = np.log(probs[np.arange(end), tokens]).sum()
        assert batch.log_prob[n] == pytest.approx(expected, abs=10 * tolerance)
        assert (tokens[:-1] != 0).all() and (end == 9 or tokens[-1] == 0)
    assert eos or not batch.probs[..., 0].any()
    assert np.array_equal(batch.taken, np.eye(9)[batch.tokens])
    for after_the_end in (batch.tokens, batch.entropy, batch.values, batch.probs - batch.taken):
        assert not after_the_end[~batch.mask].any()


def loss(policy, batch, rewards, advantages, settings):
    old, weights = losses.chosen_log_probs(batch)[2:], np.full(5, 64 / 5)
    targets = losses.Targets(advantages, rewards[:, None], weights, old)
    return losses.total_loss(policy, batch, targets, settings)[:2]


@pytest.mark.parametrize("sizes", SHAPES)
@pytest.mark.parametrize("eos", [False, True])
def test_every_gradient_agrees_with_finite_differences(sizes, eos):
    weights = {"l2_weight": 0.2, "entropy_weight": 0.3, "queue_weight": 200}
    settings = Settings(method="reinforce+pqt", eos=eos, temperature=1.3, **weights)
    options = {"critic_sizes": sizes[::-1], "eos": eos, "temperature": 1.3}
    policy, rng = shaken(sizes, dtype="float64", **options), np.random.default_rng(0)
    batch = policy.sample(7, 6, rng)
    rewards, advantages = rng.normal(size=5), rng.normal(size=(5, 6))
    terms, gradients = loss(policy, batch, rewards, advantages, settings)

    def plain(weights):
        programs = cut(batch)
        return plain_policy.total_loss(
            weights, programs[2:], rewards, advantages, programs[:2], settings
        )

    assert terms["total_loss"] == pytest.approx(plain(policy.weights), rel=1e-10)
    assert gradients.keys() == policy.weights.keys()
    for name, array in policy.weights.items():
        nudge = 1e-6 * rng.normal(size=array.shape)
        up, down = (plain(policy.weights | {name: array + sign * nudge}) for sign in (1, -1))
        assert np.sum(gradients[name] * nudge) == pytest.approx(
            (up - down) / 2, rel=1e-5, abs=1e-11
        )

    single = shaken(sizes, **options)
    rough = loss(single, single.read(batch.tokens), rewards, advantages, settings)[1]
    for name, exact in gradients.items():
        assert np.abs(rough[name] - exact).max() < 1e-4 * np.abs(exact).max()


@pytest.mark.parametrize("options", [{}, {"eos": True}, {"eos": True, "tidy": True}])
def test_programs_come_as_often_as_their_probability_says(options):
    batch = shaken((4,), **options).sample(40_000, 3, np.random.default_rng(0))
    _, first, counts = np.unique(batch.tokens, axis=0, return_index=True, return_counts=True)
    expected = 40_000 * np.exp(batch.log_prob[first])
    assert expected.sum() == pytest.approx(40_000, rel=0.01)
    assert (np.abs(counts - expected) < 5 * np.sqrt(expected) + 3).all()


@pytest.mark.parametrize(("eos", "length"), list(itertools.product([False, True], [1, 2, 3, 20])))
def test_a_tidy_policy_balances_brackets_and_undoes_nothing(eos, length):
    policy = shaken((4,), tidy=True, eos=eos)
    for code in map(bf.to_code, policy.sample(500, length, np.random.default_rng(0)).tokens):
        assert bf.run(code, strict_brackets=True, max_steps=1).status != "syntax-error"
        assert not re.search(r"\+-|-\+|<>|><|\[]|]\[", code)


def test_a_tidy_policy_can_still_read_an_untidy_program():
    batch = shaken((4,), tidy=True).read([bf.to_tokens("]+-[[")])
    assert -30 < batch.log_prob[0] < 0


def test_read_and_given_repeat_what_sample_saw():
    policy, rng = shaken((5, 4), eos=True), np.random.default_rng(0)
    batch = policy.sample(9, 12, rng)
    junk_after_the_end = np.where(batch.mask, batch.tokens, 3)
    assert np.array_equal(policy.read(junk_after_the_end).probs, batch.probs)
    mixed = policy.sample(4, 12, rng, given=batch.tokens[:3])
    assert len(mixed.tokens) == 7 and np.array_equal(mixed.probs[:3], batch.probs[:3])


def test_reading_is_no_call_of_sample(monkeypatch):
    """Assignment 15 counts a student's programs by watching `sample`."""
    monkeypatch.delattr(bf.Policy, "sample")
    assert bf.Policy((4,)).read([[1, 2]]).tokens.tolist() == [[1, 2]]


def test_a_batch_outlives_later_batches_and_updates():
    policy, rng = shaken((5, 4), critic_sizes=(3,), eos=True), np.random.default_rng(0)
    batch = copy.copy(policy.sample(8, 10, rng))
    outputs = rng.normal(size=(8, 10, 9)), rng.normal(size=(8, 10))
    probs, before = batch.probs.copy(), policy.backpropagate(batch, *outputs)
    kept = copy.deepcopy(before)
    for _ in range(8):
        later = policy.sample(8, 10, rng)
        bf.Optimizer("sgd", 0.1).step(policy.weights, policy.backpropagate(later, *outputs))
    after = policy.backpropagate(batch, *outputs)
    assert np.array_equal(batch.probs, probs)
    assert all(
        np.array_equal(kept[n], after[n]) and np.array_equal(kept[n], before[n]) for n in kept
    )


def test_a_batch_of_any_size_has_the_sum_of_its_programs_gradients():
    # Products work on tiles of rows, and each size leaves a different remainder.
    policy, rng = shaken((9, 5), dtype="float64"), np.random.default_rng(0)
    tokens, by_logit = rng.integers(1, 9, (66, 3)), rng.normal(size=(66, 3, 9))
    total = dict.fromkeys(policy.weights, 0.0)
    for count in range(1, 67):
        last = slice(count - 1, count)
        alone = policy.backpropagate(policy.read(tokens[last]), by_logit[last])
        together = policy.backpropagate(policy.read(tokens[:count]), by_logit[:count])
        for name in total:
            total[name] = total[name] + alone[name]
            assert np.abs(together[name] - total[name]).max() < 1e-10, (count, name)


def test_initial_weights_have_the_papers_shapes_and_ranges():
    weights = bf.Policy().weights
    assert weights["embedding"].shape == (9, 10) and 0.9 < weights["embedding"].max() <= 1
    for name, shape in [
        ("lstm0.kernel", (45, 140)),
        ("lstm1.kernel", (70, 140)),
        ("head", (35, 9)),
    ]:
        array = weights[f"policy.{name}"]
        assert array.shape == shape and array.dtype == np.float32
        assert np.abs(array).max() == pytest.approx(np.sqrt(1.5 / np.mean(shape)), rel=0.02)
    assert not weights["policy.lstm1.bias"].any()


def test_saturated_gates_stay_finite():
    policy = shaken((5, 4))
    for array in policy.weights.values():
        array *= 1000
    batch = policy.sample(8, 30, np.random.default_rng(0))
    assert np.allclose(batch.probs.sum(axis=2), 1) and batch.tokens.min() > 0
    assert all(np.isfinite(g).all() for g in policy.backpropagate(batch, batch.probs).values())


def test_misuse_is_named():
    policy, rng = bf.Policy((4,)), np.random.default_rng(0)
    batch = policy.sample(2, 3, rng)
    for call, message in [
        (lambda: bf.Policy(35), "sizes must list"),
        (lambda: bf.Policy((4, 0)), "each of sizes"),
        (lambda: bf.Policy(dtype="float16"), "unknown dtype"),
        (lambda: policy.sample(0, 3, rng), "count"),
        (lambda: policy.sample(2, 3, 0), "rng"),
        (lambda: policy.sample(10**7, 10**4, rng), "GB"),
        (lambda: policy.sample(2, 3, rng, given=[[1, 2]]), "3 tokens"),
        (lambda: policy.read([[]]), r"not shape \(1, 0\)"),
        (lambda: policy.read([[1, 9]]), "holds 9"),
        (lambda: policy.read([[1, 0]]), "eos=True"),
        (lambda: policy.read([1, 2]), r"shape \(2,\)"),
        (lambda: policy.backpropagate(batch, np.zeros((2, 3, 8))), r"\(2, 3, 9\)"),
        (lambda: policy.backpropagate(batch, batch.probs, batch.entropy), "critic"),
        (lambda: bf.Policy((4,)).backpropagate(batch, batch.probs), "this policy"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    policy.weights["policy.head"][:] = np.nan
    with pytest.raises(ValueError, match="overflowed"):
        policy.sample(2, 3, rng)
    policy.weights["policy.head"] = np.zeros((5, 9))
    with pytest.raises(ValueError, match=r"policy.head.*\(4, 9\)"):
        policy.sample(2, 3, rng)


WITH_VECTORS = """
import sys, pytest
from unittest import mock
from numba.core.registry import cpu_target
cpu_target.target_context.codegen()  # numba itself must see the real processor
# LLVM splits a vector that is wider than the processor's, so any machine can run any width.
with mock.patch("numba.core.codegen.get_host_cpu_features", lambda: sys.argv[1]):
    from bfkit.bf._kernels.tracing import VECTOR_BITS
assert VECTOR_BITS == int(sys.argv[2])
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", *sys.argv[3:]]))
"""


@pytest.mark.slow
@pytest.mark.parametrize("features, bits", [("", 128), ("+avx", 256), ("+avx512f", 512)])
def test_vectors_of_every_width_give_the_same_results(features, bits):
    if bits == VECTOR_BITS:
        pytest.skip("the other tests run this width")
    chosen = [__file__, "-k", "finite_differences or any_size or (sampling_agrees and float32)"]
    command = [sys.executable, "-c", WITH_VECTORS, features, str(bits), *chosen]
    # numba cannot tell the widths apart, so each has its own cache. A change of code renews it.
    cache = Path(__file__).parent / "__pycache__" / f"vectors-{bits}"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    environment |= {} if features else {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("sizes", [(3,), (17, 5)])
@pytest.mark.parametrize("context_sizes", [(4,), (4, 9, 6)])
@pytest.mark.parametrize("groups", [1, 2, 6])
def test_a_context_and_its_gradients_agree_with_plain_numpy(sizes, context_sizes, groups):
    policy = shaken(
        sizes, critic_sizes=(4, 2), context_sizes=context_sizes, eos=True, dtype="float64"
    )
    rng = np.random.default_rng(0)
    context = rng.normal(size=(groups, 4))
    batch = policy.sample(5, 7, rng, given=[[8, 7, 0, 0, 0, 0, 0]], context=context)
    assert np.array_equal(policy.read(batch.tokens, context).probs, batch.probs)
    by_logit, by_value = rng.normal(size=(6, 7, 9)), rng.normal(size=(6, 7))
    rows = np.repeat(context, 6 // groups, axis=0)
    for n, tokens in enumerate(cut(batch)):
        probs = plain_policy.probabilities(policy.weights, tokens, True, context=rows[n])
        assert np.abs(batch.probs[n, : len(tokens)] - probs).max() < 1e-12

    def plain(weights):
        return sum(
            np.sum(plain_policy.outputs(weights, stack, tokens, rows[n]) * by[n, : len(tokens)])
            for n, tokens in enumerate(cut(batch))
            for stack, by in (("policy", by_logit), ("value", by_value[..., None]))
        )

    before = copy.deepcopy(policy.weights)
    for array in policy.weights.values():
        array += 1  # the gradient belongs to the weights that made the batch
    gradients = policy.backpropagate(batch, by_logit, by_value)
    assert gradients.keys() == before.keys()
    for name, array in before.items():
        nudge = 1e-6 * rng.normal(size=array.shape)
        up, down = (plain(before | {name: array + sign * nudge}) for sign in (1, -1))
        assert np.sum(gradients[name] * nudge) == pytest.approx(
            (up - down) / 2, rel=1e-5, abs=1e-11
        )


@pytest.mark.parametrize(
    ("context_sizes", "context", "message"),
    [
        (None, [1.0], "to a model's policy, and no other"),
        ((2, 3), None, "give context="),
        ((2, 3), [1.0], "context must be numbers of shape"),
        ((2, 3), np.ones((3, 2)), "4 programs cannot share 3 rows"),
        ((2, 3), [1.0, np.nan], "finite"),
    ],
)
def test_a_wrong_context_is_refused(context_sizes, context, message):
    policy = bf.Policy(context_sizes=context_sizes)
    with pytest.raises(ValueError, match=message):
        policy.sample(4, 5, np.random.default_rng(0), context=context)
