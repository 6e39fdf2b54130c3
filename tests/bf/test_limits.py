"""Absurd sizes and edited objects get a short refusal, or just work. None reaches a kernel."""

import dataclasses
import tracemalloc

import numpy as np
import pytest

from bfkit import InputError, bf
from bfkit.bf import machine
from tests.mutations import refusals

RNG = np.random.default_rng(0)
ENDLESS = [([1], [1] * 5000)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bf.Policy((4096,) * 100), "fewer or smaller layers"),
        (lambda: bf.Policy((1,) * 100_000), "layers, and the limit is 1,000"),
        (lambda: bf.Policy((1024,) + (1,) * 900).sample(1, 1, RNG), "smaller network"),
        (lambda: bf.Policy().sample(10**6, 100, RNG), "smaller batches"),
        (lambda: bf.Policy().sample(1, 10**400, RNG), "smaller batches"),
        (lambda: bf.ReplayBuffer(10**8), "to 10000000"),
        (
            lambda: bf.train("echo", "genetic", batch_size=10**5, max_length=10**4),
            "lower batch_size",
        ),
        (lambda: bf.train("echo", seconds=10**400), "seconds must be"),
        (lambda: bf.solve(bf.Task("t", 2, ENDLESS)), "5,000 values"),
        (lambda: bf.train(bf.Task("t", 2, ENDLESS)), "5,000 values"),
        (lambda: bf.Task.from_function(len, lambda _: [], cases=10**9), "cases must be"),
        (lambda: bf.Task("t", 2, [([1] * 10**5, [0]), ([1] * 10**5, [1])]), "contradict"),
        (lambda: bf.get_task("x" * 10**5), "unknown task"),
        (lambda: bf.to_tokens("+" * 10**5 + "?"), "no token"),
    ],
)
def test_an_absurd_size_is_refused_briefly_and_in_little_memory(call, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message) as refusal:
            call()
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()
    assert len(str(refusal.value)) < 600


@pytest.mark.parametrize("code", ["+[.]", "+[>+]", "+[]"])
def test_a_huge_step_limit_stops_only_a_program_that_does_not_end(code, monkeypatch):
    monkeypatch.setattr(machine, "MOST_STEPS", 2_000_000)
    monkeypatch.setattr(machine, "MOST_VALUES", 100_000)
    with pytest.raises(InputError, match="has not ended"):
        bf.run(code, max_steps=10**12)
    assert bf.run("+.", max_steps=10**12) == ([1], "success", 2)


def test_one_enormous_input_costs_no_more_than_a_run_can_read():
    cases = [([n // 200 + 1, n % 200 + 1], [n // 200 + 1]) for n in range(2000)]
    task = bf.Task("first", 256, [*cases, ([77] * 10**6, [77])])
    assert sum(array.nbytes for array in task.packed) < 50e6
    assert bf.score(",.", task) == (1, "correct")
    assert bf.score(",[,].", task).status == "step-limit"
    assert bf.solve(task, budget=5000, shorten=False, progress=False).solved


def test_solve_notices_a_case_that_was_edited():
    task = bf.Task("t", 256, [([1], [2])])
    task.cases[0].output[0] = -(10**9)
    with pytest.raises(InputError, match="case 1"):
        bf.solve(task, budget=1000)


def test_an_edited_batch_does_not_mislead_the_backward_pass():
    policy = bf.Policy((4,))
    batch = policy.sample(3, 5, RNG)
    right = policy.backpropagate(batch, batch.taken)
    larger = np.ones((3, 5000, 9))
    edited = dataclasses.replace(batch, probs=larger, lengths=np.full(64, 5000))
    with pytest.raises(InputError, match="shape"):
        policy.backpropagate(edited, larger)
    np.testing.assert_equal(policy.backpropagate(edited, batch.taken), right)


def test_a_mutated_checkpoint_resumes_alike_or_is_refused(tmp_path):
    def train(path, budget):
        return bf.train("reverse", "genetic", batch_size=8, budget=budget, checkpoint=path)

    train(tmp_path / "whole.npz", 16)
    right = train(None, 32).history

    def resume(path):
        assert train(path, 32).history.equals(right)

    assert refusals(resume, tmp_path / "a.npz", (tmp_path / "whole.npz").read_bytes()) > 200
