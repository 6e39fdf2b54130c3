import copy
import functools
import io
import json
import pickle
import re
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

from bfkit import bf
from tests.bf.oracles import plain_passes
from tests.bf.training.tools import (
    CLIPPED_METHODS,
    METHODS,
    NEURAL_METHODS,
    read,
    recorded,
    settings_of,
    usable,
)

SMALL = {"preset": "paper", "sizes": (8,), "critic_sizes": (5,), "max_length": 12}
SMALL |= {"batch_size": 16, "learning_rate": 3e-3}
PRINT_TWO = bf.Task("print 2", 27, [([], [2])])


@pytest.mark.parametrize("method", METHODS)
def test_each_method_solves_an_easy_task_and_stops(method):
    result = bf.train(PRINT_TWO, method, budget=50_000)
    assert result.solved and plain_passes(result.program, PRINT_TWO.cases, 27)
    assert result.reward == 1 and result.held_out_accuracy is None
    assert 0 <= result.programs_run - result.programs_to_solve < result.settings["batch_size"]
    assert 0 < result.seconds_to_solve <= result.seconds
    assert result.solutions.programs_run[0] == result.programs_to_solve


@functools.cache
def final_median(method):
    result = bf.train("count-up", method, budget=12_000, stop_on_success=False, max_length=18)
    return result.history.reward_median.tail(30).mean()


@pytest.mark.parametrize("method", [*NEURAL_METHODS, *CLIPPED_METHODS, "genetic"])
def test_each_method_but_random_learns(method):
    assert final_median(method) > final_median("random") + 0.05


def test_the_default_call_solves_count_up():
    result = bf.train(bf.get_task("count-up"))
    assert result.solved and result.held_out_accuracy == 1


def test_the_history_describes_the_programs_that_were_run():
    seen, task = [], bf.get_task("reverse")

    def reward(code):
        seen.append(code)
        return bf.score(code, task)

    own = bf.train(task, "reinforce+pqt", budget=170, eos=True, reward=reward, **SMALL)
    ours = bf.train(task, "reinforce+pqt", budget=170, eos=True, **SMALL).history
    assert own.history.equals(ours.assign(task_reward_mean=own.history.task_reward_mean))
    np.testing.assert_allclose(own.history.task_reward_mean, ours.reward_mean)
    assert own.programs_run == len(seen) == 160
    scores = [bf.score(code, task) for code in seen]
    rewards = np.reshape([score.reward for score in scores], (10, 16))
    limited = np.reshape([score.status == "step-limit" for score in scores], (10, 16))
    for name, expected in {
        "programs_run": np.arange(16, 161, 16),
        "reward_mean": rewards.mean(axis=1),
        "reward_median": np.median(rewards, axis=1),
        "reward_max": rewards.max(axis=1),
        "reward_min": rewards.min(axis=1),
        "best_reward": np.maximum.accumulate(rewards.max(axis=1)),
        "step_limit_share": limited.mean(axis=1),
        "length_mean": np.reshape(list(map(len, seen)), (10, 16)).mean(axis=1),
        "clipped_gradient_norm": own.history.gradient_norm.clip(upper=50),
    }.items():
        np.testing.assert_allclose(own.history[name], expected, err_msg=name)
    assert own.history.entropy[0] == pytest.approx(np.log(9), abs=0.05)
    assert own.history.queue_loss[0] == 0 and (own.history.queue_loss[1:] > 0).all()
    flat = np.concatenate([array.ravel() for array in own.policy.weights.values()])
    assert own.history.weight_norm.iloc[-1] == pytest.approx(np.linalg.norm(flat))
    assert [seen[n - 1] for n in own.improvements.programs_run] == list(own.improvements.program)
    offered = {seen[16 * n + best] for n, best in enumerate(rewards.argmax(axis=1))}
    assert set(own.queue.program) == offered and own.queue.program[0] == own.program


@pytest.mark.parametrize("method", METHODS)
def test_a_users_reward_is_what_is_climbed(method):
    task = bf.Task("out of reach", 256, [([], [100])])
    result = bf.train(
        task, method, budget=2500, reward=lambda c: c.count("+") / 12, **usable(method, **SMALL)
    )
    assert result.reward == result.program.count("+") / 12 >= 0.5 and not result.solved
    assert pickle.loads(pickle.dumps(result)).program == result.program  # as Dask would send it


@pytest.mark.parametrize("method", NEURAL_METHODS)
def test_replayed_programs_are_weighted_and_not_counted(method):
    history = bf.train("reverse", method, budget=100, replay_alpha=0.3, **SMALL).history
    assert history.programs_run.tolist() == list(range(16, 101, 12))
    assert history.effective_sample_size[0] == 16 and history.policy_loss[0] != 0
    assert history.effective_sample_size[1:].to_numpy() == pytest.approx(12, abs=0.1)


@pytest.mark.parametrize("method", ["reinforce+pqt", "pqt", "genetic"])
def test_shortening_goes_on_after_success(method):
    long = "+-+-++><."
    result = bf.train(
        PRINT_TWO, method, budget=30_000, simplify=True, max_length=12, initial_programs=[long]
    )
    assert (result.programs_to_solve, result.solutions.program[0]) == (1, long + "_")
    assert result.program == "++._" and result.programs_run > 29_000
    assert result.reward == bf.score("++._", PRINT_TWO, simplify=True, max_length=12).reward


def test_a_long_solution_beats_a_wrong_program_that_earns_more():
    result = bf.train(
        PRINT_TWO, "pqt", budget=2, initial_programs=["-.", "++."], reward=lambda c: -c.count("+")
    )
    assert result.solved and result.program.rstrip(">") == "++."


def test_solutions_are_distinct_and_bounded():
    result = bf.train(PRINT_TWO, "random", budget=50_000, stop_on_success=False, max_solutions=5)
    assert result.history.solved_share.sum() * result.settings["batch_size"] > 5
    assert result.solutions.program.nunique() == len(result.solutions) == 5


def test_a_stuck_run_starts_afresh_and_keeps_its_best():
    rewards = iter([1.0] + [0.0] * 999)
    result = bf.train(
        "reverse", "pqt", budget=160, restart_after=48, reward=lambda _: next(rewards), **SMALL
    )
    assert result.history.restarts.tolist() == [0] * 4 + [1] * 4 + [2] * 2
    assert result.reward == 1 and result.queue.reward.max() == 0


PLAIN = {"optimizer": "sgd", "clip_norm": None, "entropy_weight": 0, "dtype": "float64"}


def test_the_quantile_baseline_pulls_only_the_best():
    options = SMALL | PLAIN | {"baseline": "quantile", "quantile": 0.5, "batch_size": 5}
    start = bf.train("reverse", budget=5, **options | {"learning_rate": 0}).policy
    reward, seen = recorded(lambda number, _: [4, 0, 2, 1, 3][number])
    after = bf.train("reverse", budget=5, reward=reward, **options | {"learning_rate": 1}).policy
    batch, pull = read(start, seen), 64 / 5 * np.reshape([2, 0, 0, 0, 1], (5, 1, 1))
    for name, change in start.backpropagate(batch, pull * (batch.probs - batch.taken)).items():
        np.testing.assert_allclose(start.weights[name] - after.weights[name], change, atol=1e-12)


def test_the_gradient_comes_from_its_share_and_the_queue_from_the_whole_batch():
    def train(size, share):
        reward, seen = recorded(lambda number, _: number / 16)
        options = SMALL | {"batch_size": size, "gradient_share": share}
        return bf.train("reverse", "reinforce+pqt", budget=size, reward=reward, **options), seen

    (part, seen), (small, first) = train(16, 0.25), train(4, 1)
    assert seen[:4] == first and part.queue.program.tolist() == seen[-1:]
    for name, array in small.policy.weights.items():
        assert (part.policy.weights[name] == array).all()


def test_limits_seeds_and_the_callback():
    first, again, other = (bf.train("reverse", budget=64, seed=s, **SMALL) for s in (1, 1, 2))
    assert first.history.equals(again.history) and not first.history.equals(other.history)
    assert bf.train("reverse", budget=5).programs_run == 5
    assert bf.train("reverse", seconds=0, **SMALL).programs_run == 16
    assert bf.train("reverse", seconds=0.05, **SMALL).seconds >= 0.05
    stopped = bf.train("reverse", callback=lambda row: row["programs_run"] >= 48, **SMALL)
    assert stopped.programs_run == 48 and not stopped.interrupted
    for answer, programs in ((np.True_, 16), (len("a line of a log"), 64), (np.ones(2), 64)):
        run = bf.train("reverse", budget=64, callback=lambda _, given=answer: given, **SMALL)
        assert run.programs_run == programs


def test_settings_are_attributes_and_a_dict():
    used = run("pqt", 32, queue_size=3).settings
    assert used.queue_size == used["queue_size"] == json.loads(json.dumps(used))["queue_size"] == 3
    assert copy.deepcopy(used) == used and copy.deepcopy(used).queue_size == 3


@pytest.mark.parametrize("method", ["random", "sample"])
def test_a_control_may_share_the_settings_of_a_method_and_says_what_it_leaves_out(method):
    with pytest.warns(UserWarning, match="does not use learning_rate"):
        result = bf.train("echo", method, budget=8, learning_rate=0.1, max_length=5)
    assert result.settings.max_length == 5 and "learning_rate" not in result.settings


def test_the_progress_bar_shows_the_best_reward(capsys):
    bf.train("reverse", "random", seconds=1.5, progress=True)
    assert "best reward" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "dpo"}, "unknown method 'dpo'"),
        ({"preset": "papr"}, "Did you mean 'paper'"),
        ({"learning_rat": 1}, "Did you mean 'learning_rate'"),
        ({"learning_rate": "1e-3"}, "learning_rate must be a number"),
        ({"entropy_weight": float("nan")}, "entropy_weight"),
        ({"method": "random", "sizes": []}, "sizes must list"),
        ({"method": "grpo", "queue_weight": 200}, "'grpo' does not use queue_weight.* pqt"),
        ({"method": "genetic", "sizes": [4]}, "does not use sizes"),
        ({"advantage": abs}, "does not use advantage"),
        ({"eos": "false"}, "eos must be True or False"),
        ({"budget": 0}, "budget"),
        ({"budget": 10, "batch_size": 64}, "budget .* at least 64"),
        ({"seconds": -1}, "seconds"),
        ({"seed": 1.5}, "seed"),
        ({"replay_alpha": 1}, "replay_alpha must be below 1"),
        ({"replay_temperature": 0}, "replay_temperature"),
        ({"simplify": True, "eos": False}, "needs eos"),
        ({"initial_programs": ["+"]}, "needs a queue"),
        ({"method": "pqt", "initial_programs": "+."}, "list of programs"),
        ({"method": "pqt", "initial_programs": ["+a"]}, "no token"),
        ({"method": "pqt", "initial_programs": ["+++"], "max_length": 2}, "at least 3"),
        ({"reward": 1}, "reward must be a function"),
        ({"reward": lambda code: float("nan")}, r"<lambda>\('.*'\) gave nan, but it must"),
        ({"reward": lambda code: None}, "gave None"),
        ({"reward": lambda code: code[99]}, "raised IndexError"),
        ({"checkpoint": True}, "checkpoint must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        bf.train("reverse", **{"budget": 200} | arguments)


def test_the_paper_preset_is_the_papers():
    names = ["policy_weight", "entropy_weight", "queue_weight"]
    for method, extra, expected in [
        ("reinforce", {}, [1, 0.05, 0]),
        ("a2c", {}, [1, 0.05, 0]),
        ("pqt", {}, [0, 0.01, 200]),
        ("reinforce+pqt", {}, [1, 0.01, 50]),
        ("reinforce+pqt", {"simplify": True}, [1, 0.05, 0.5]),
    ]:
        values = settings_of(method, "paper", **extra)
        assert [values[name] for name in names] == expected
        assert values.items() >= {
            "max_length": 100, "batch_size": 64, "sizes": [35, 35], "eos": bool(extra),
            "optimizer": "rmsprop", "learning_rate": 1e-4, "clip_norm": 50, "queue_size": 10,
            "queue_offers": 1, "queue_batch": 1, "tidy": False, "queue_one_per_reward": False,
            "restart_after": None, "baseline": "critic" if method == "a2c" else "ema",
        }.items()  # fmt: skip


@pytest.mark.parametrize("method", METHODS)
def test_resolved_settings_are_complete_json_and_documented(method):
    values = json.loads(json.dumps(settings_of(method)))
    assert bf.train("echo", method, preset="paper", seconds=0, **values).settings == values
    manual = (Path(__file__).parents[3] / "docs" / "training.md").read_text(encoding="utf-8")
    assert set(values) <= set(re.findall(r"`(\w+)`", manual))


@pytest.mark.parametrize("method", ["a2c", "reinforce+pqt", "ppo", "random"])
def test_the_plot_shows_every_figure_that_moved(method):
    task = bf.Task(r"$\frac$", 27, bf.get_task("count-up").cases)
    options = {"replay_alpha": 0.25, "record_norms": True, "l2_weight": 0.1, "eos": True}
    options |= {"kl_weight": 0.1, "group_size": 2}
    result = bf.train(task, method, budget=200, **usable(method, **options, **SMALL))
    figure = result.plot()
    if method in ("a2c", "random"):  # drawing is slow: these have the most panels and the fewest
        figure.savefig(io.BytesIO(), dpi=20)
    drawn = [tuple(line.get_ydata()) for axes in figure.axes for line in axes.lines]
    for name, column in result.history.drop(columns="programs_run").items():
        assert column.nunique() == 1 or tuple(column) in drawn, name


RUNS = {
    "reinforce": {"optimizer": "adam", "eos": True},
    "a2c": {"replay_alpha": 0.25, "replay_capacity": 50, "replay_temperature": 0.1},
    "pqt": {"restart_after": 100, "initial_programs": [",."], "queue_one_per_reward": True},
    "reinforce+pqt": {"simplify": True, "replay_alpha": 0.5, "tidy": True, "gradient_share": 0.5},
    "ppo": {"gae_lambda": 0.9, "eos": True, "kl_weight": 0.1},
    "rloo": {"restart_after": 100, "kl_weight": 0.1},
    "grpo": {"group_size": 4, "passes": 2},
    "dr_grpo": {"simplify": True},
    "dapo": {"group_size": 4, "partial_credit": False},
    "best_of_k": {"target_entropy": 20, "entropy_weight": 0.1},
    "sample": {},
    "random": {},
    "genetic": {"restart_after": 100},
}


def run(method, budget, **more):
    options = RUNS[method] | usable(method, **SMALL) | more
    return bf.train("echo", method, budget=budget, stop_on_success=False, **options)


def assert_same(resumed, unbroken):
    assert resumed.history.equals(unbroken.history) and resumed.queue.equals(unbroken.queue)
    for name in ("improvements", "solutions"):
        tables = (getattr(result, name).drop(columns="seconds") for result in (resumed, unbroken))
        assert next(tables).equals(next(tables))
    for name, array in unbroken.policy.weights.items() if unbroken.policy else ():
        assert array.tobytes() == resumed.policy.weights[name].tobytes()


@pytest.mark.parametrize("method", METHODS)
def test_a_resumed_run_equals_an_unbroken_one(method, tmp_path):
    path = tmp_path / "run.npz"
    run(method, 16).save(path)
    halfway = run(method, 700, checkpoint=path)
    calls = []
    resumed = run(method, 1500, checkpoint=path, callback=calls.append)
    assert len(calls) == len(resumed.history) - len(halfway.history) > 0
    assert resumed.seconds > halfway.seconds
    assert_same(resumed, run(method, 1500))


@pytest.mark.parametrize(("owner", "moment"), [(bf.Policy, "sample"), (bf.Optimizer, "step")])
def test_an_interrupt_returns_a_whole_number_of_updates(owner, moment, tmp_path, monkeypatch):
    original, calls = getattr(owner, moment), []

    def interrupted(*arguments, **options):
        result = original(*arguments, **options)
        calls.append(1)
        if len(calls) == 5:
            signal.raise_signal(signal.SIGINT)
        return result

    monkeypatch.setattr(owner, moment, interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        result = run("a2c", 500, checkpoint=tmp_path / "run")
    finally:
        assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert result.interrupted and len(result.history) == (4 if moment == "sample" else 5)
    assert_same(run("a2c", 500, checkpoint=tmp_path / "run"), run("a2c", 500))


def test_an_interrupt_before_any_program_still_gives_a_result():
    def reward(code):
        raise KeyboardInterrupt

    result = bf.train("reverse", reward=reward)
    assert (result.program, result.programs_run, result.interrupted) == ("", 0, True)
    with pytest.raises(ValueError, match="no update"):
        result.plot()


def test_training_works_outside_the_main_thread():
    results = []
    thread = threading.Thread(target=lambda: results.append(run("pqt", 100)))
    thread.start()
    thread.join()
    assert_same(results[0], run("pqt", 100))


@pytest.mark.parametrize("in_a_save", [False, True])
def test_kill_and_resume(in_a_save, tmp_path):
    path, ready = tmp_path / "run.npz", tmp_path / "ready"
    script = f"""
import pathlib, time, numpy
from tests.bf.training.test_loop import run

def callback(row):
    if row["programs_run"] > 300:
        numpy.savez = stall if {in_a_save} else numpy.savez
        {in_a_save} or pathlib.Path({str(ready)!r}).touch()

def stall(file, **arrays):
    file.write(b"PK half a checkpoint")
    file.flush()
    pathlib.Path({str(ready)!r}).touch()
    time.sleep(600)

run("a2c", 10**9, checkpoint={str(path)!r}, checkpoint_seconds=0, callback=callback)
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[3]) as child:
        try:
            while not ready.exists():
                assert child.poll() is None
                time.sleep(0.02)
        finally:
            child.kill()
    saved = run("a2c", 16, checkpoint=path).programs_run
    assert saved > 300
    assert_same(run("a2c", saved + 500, checkpoint=path), run("a2c", saved + 500))


def archive(**arrays):
    file = io.BytesIO()
    np.savez(file, **arrays)
    return file.getvalue()


def test_a_bad_checkpoint_is_named_and_left_alone(tmp_path):
    path = tmp_path / "run.npz"
    result = run("pqt", 100, checkpoint=path)
    good = path.read_bytes()
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    later = json.dumps(json.loads(arrays["header"].tobytes()) | {"version": 2}).encode()
    flipped = bytearray(good)
    flipped[good.index(arrays["weights/embedding"].tobytes())] ^= 1
    for content, message in [
        *((good[:cut], "cut short") for cut in (0, 3, 100, len(good) // 2, len(good) - 1)),
        (flipped, "damaged"),
        (archive(header=arrays["header"]), "damaged"),
        (b"my notes", "not a bfkit training checkpoint"),
        (pickle.dumps({}), "not a bfkit training checkpoint"),
        (archive(weights=np.array([{}])), "not a bfkit training checkpoint"),
        (archive(header=np.arange(3)), "not a bfkit training checkpoint"),
        (archive(**arrays | {"header": np.frombuffer(later, np.uint8)}), "version 2"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            run("pqt", 200, checkpoint=path)
        assert path.read_bytes() == content
    with pytest.raises(ValueError, match="version 2"):
        result.save(path)
    with pytest.raises(ValueError, match="cannot read"):
        run("pqt", 200, checkpoint=tmp_path)
    with pytest.raises(ValueError, match="cannot write"):
        run("pqt", 200, checkpoint=path / "inside")


def test_a_changed_shape_in_a_large_array_is_noticed(tmp_path):
    """A reader that believes the shape stops early, and never reaches the array's CRC."""
    path = tmp_path / "run.npz"
    history = run("pqt", 1600, checkpoint=path).history
    old, new = (f"({rows.size},)".encode() for rows in (history, history[40:]))
    assert len(old) == len(new) and old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(ValueError, match="damaged"):
        run("pqt", 3200, checkpoint=path)


def test_a_checkpoint_that_names_no_gradient_share_had_the_whole_batch(tmp_path):
    path = tmp_path / "run.npz"
    run("pqt", 100, checkpoint=path)
    with np.load(path) as file:
        arrays = dict(file)
    header = json.loads(arrays.pop("header").tobytes())
    del header["run"]["gradient_share"]
    path.write_bytes(archive(header=np.frombuffer(json.dumps(header).encode(), np.uint8), **arrays))
    with pytest.raises(ValueError, match=r"gradient_share is 1\.0, not 0\.5"):
        run("pqt", 200, checkpoint=path, gradient_share=0.5)
    assert_same(run("pqt", 200, checkpoint=path), run("pqt", 200))


def test_another_runs_checkpoint_is_refused(tmp_path):
    path = tmp_path / "run.npz"
    run("reinforce", 32, checkpoint=path)
    for call, message in [
        (lambda: run("reinforce", 64, checkpoint=path, seed=1), "seed is 0, not 1"),
        (lambda: run("reinforce", 64, checkpoint=path, max_length=9), "max_length is 12, not 9"),
        (lambda: run("reinforce", 64, checkpoint=path, reward=len), "reward"),
        (lambda: run("a2c", 64, checkpoint=path), "method"),
        (lambda: bf.train("add", checkpoint=path), "task"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
