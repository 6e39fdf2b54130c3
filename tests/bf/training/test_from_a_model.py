"""Training from a model, on one task and on many."""

import pickle

import numpy as np
import pytest

from bfkit import bf
from tests.bf.training.tools import CLIPPED_METHODS, NEURAL_METHODS, usable

FIRST = bf.Task("first", 256, [([7, 3], [7]), ([5, 9], [5])], [([4, 1], [4])])
SECOND = bf.Task("second", 256, [([7, 3], [3]), ([5, 9], [9])])


@pytest.fixture
def model():
    return bf.Model.untrained((16, 8), (16,), max_length=4)


def same_weights(one, other):
    return all((array == other.weights[name]).all() for name, array in one.weights.items())


def test_sample_writes_what_the_model_would_and_learns_nothing(model):
    policy = bf.train(FIRST, "sample", start=model, budget=500, stop_on_success=False).policy
    theirs = model.policy.sample(50, 4, np.random.default_rng(0), context=model.context(FIRST))
    ours = bf.train(FIRST, "sample", start=model, budget=1).policy
    np.testing.assert_allclose(ours.read(theirs.tokens).probs, theirs.probs, atol=1e-5)
    other = bf.train(SECOND, "sample", start=model, budget=1).policy
    assert same_weights(policy, ours) and not same_weights(ours, other)


@pytest.mark.parametrize("method", [*NEURAL_METHODS, *CLIPPED_METHODS])
def test_each_method_learns_from_a_model_resumes_and_leaves_it_alone(method, model, tmp_path):
    digest, path = model.digest, tmp_path / "model.safetensors"
    model.save(path)
    options = {"stop_on_success": False, "learning_rate": 0.01, "kl_weight": 0.01}
    options |= usable(method, batch_size=32, entropy_weight=0.01, queue_size=1)
    options["target_entropy"] = None
    whole = bf.train(FIRST, method, start=model, budget=3200, **options)
    assert whole.history.solved_share.tail(10).mean() > 0.3 > whole.history.solved_share[0]
    assert model.digest == digest
    for budget in (320, 3200):
        resumed = bf.train(
            FIRST, method, start=path, budget=budget, checkpoint=tmp_path / "run", **options
        )
    assert resumed.history.equals(whole.history) and same_weights(resumed.policy, whole.policy)


def test_a_checkpoint_knows_its_start_and_its_function(model, tmp_path):
    options = {"budget": 64, "checkpoint": tmp_path / "run"}
    bf.train(FIRST, "grpo", start=model, **options)
    with pytest.raises(ValueError, match="its start is"):
        bf.train(FIRST, "grpo", start=bf.Model.untrained((16, 8), (16,), seed=1), **options)
    with pytest.raises(ValueError, match="its function is 'train', not 'train_many'"):
        bf.train_many([FIRST], start=model, **options)


def test_without_partial_credit_only_solutions_earn():
    options = {"budget": 2000, "max_length": 3, "stop_on_success": False}
    history = bf.train(FIRST, "random", partial_credit=False, **options).history
    assert history.reward_mean.equals(history.solved_share) and history.solved_share.any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"start": "pretrianed"}, "start must be 'pretrained', a model, or"),
        ({"start": 3}, "start must be"),
        ({"start": __file__}, "not a model that bfkit saved"),
        ({"method": "genetic"}, "'genetic' has none"),
        ({"sizes": (35,)}, r"model has sizes=\[16, 8\]"),
        ({"eos": False}, "model has eos=True"),
        ({"group_size": 5, "batch_size": 12}, r"batch_size \(12\) must be a multiple"),
        ({"budget": 1}, "needs two programs"),
        ({"budget": 7, "group_size": 8}, "at least 8"),
        ({"advantage": "centered"}, "Did you mean 'centred'"),
        ({"task": [FIRST, SECOND]}, "train_many"),
    ],
)
def test_bad_arguments_are_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        bf.train(**{"task": FIRST, "method": "grpo", "start": model, "budget": 200} | arguments)


@pytest.mark.parametrize("method", CLIPPED_METHODS)
def test_one_model_learns_a_program_for_each_task(method, model, tmp_path):
    tasks = [FIRST, bf.Task("twice", 256, [([7, 3], [7, 7]), ([5, 9], [5, 5])])]
    result = bf.train_many(tasks, method, start=model, budget=20_000, learning_rate=0.003)
    result.model.save(tmp_path / "model")
    loaded = bf.pretrained(tmp_path / "model")
    assert loaded.digest == result.model.digest != model.digest
    assert loaded.notes["start"]["digest"] == model.digest
    for task in tasks:
        assert np.mean([not task.misses(code) for code in loaded.propose(task, 50)]) > 0.6


def test_the_record_of_many_tasks_describes_the_programs_that_were_run(model):
    seen, tasks = [], [FIRST, SECOND, bf.get_task("reverse")]

    def reward(code, task):
        seen.append((task.name, code, not task.misses(code)))
        return seen[-1][-1]

    result = bf.train_many(tasks, start=model, budget=5000, reward=reward)
    ours = bf.train_many(tasks, start=model, budget=5000).history
    assert result.history.drop(columns="task_reward_mean").equals(ours)
    assert result.programs_run == len(seen) == 4992
    assert all(len({row[0] for row in seen[at : at + 16]}) == 1 for at in range(0, 4992, 16))
    assert result.tasks.solved.tolist() == [True, True, False]
    assert result.history.tasks_solved.iloc[-1] == 2 and result.tasks.held_out_accuracy[0] == 1
    for row in result.tasks[result.tasks.solved].itertuples():
        first = next(n for n, (name, _, right) in enumerate(seen) if right and name == row.task)
        assert (row.programs_to_solve, row.program) == (first + 1, seen[first][1])
    assert pickle.loads(pickle.dumps(result)).model.digest == result.model.digest


@pytest.mark.parametrize("method", ["ppo", "grpo", "sample"])
def test_many_tasks_resume(method, model, tmp_path):
    def run(budget, tasks=(FIRST, SECOND), **more):
        return bf.train_many(
            tasks, method, start=model, budget=budget, **usable(method, kl_weight=0.1, **more)
        )

    run(640, checkpoint=tmp_path / "run")
    resumed, whole = run(1280, checkpoint=tmp_path / "run"), run(1280)
    assert resumed.history.equals(whole.history) and resumed.tasks.equals(whole.tasks)
    assert resumed.model.digest == whole.model.digest
    assert (whole.model.digest == model.digest) == (method == "sample")
    with pytest.raises(ValueError, match="its task is"):
        run(1280, (SECOND, FIRST), checkpoint=tmp_path / "run")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tasks": "reverse"}, "list of tasks"),
        ({"tasks": FIRST}, "list of tasks"),
        ({"tasks": []}, "at least one"),
        ({"method": "pqt"}, "one task at a time"),
        ({"start": None}, "start must be"),
        ({"solutions_file": "found.txt"}, "solutions_file is for one task"),
        ({"restart_after": 5}, "restart_after"),
        ({"initial_programs": ["+"]}, "needs a queue"),
        ({"preset": "paper"}, "unknown setting 'preset'"),
    ],
)
def test_bad_arguments_for_many_tasks_are_named(model, arguments, message):
    with pytest.raises(ValueError, match=message):
        bf.train_many(**{"tasks": [FIRST], "start": model, "budget": 200} | arguments)
