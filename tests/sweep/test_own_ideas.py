"""A user's method or reward in a plan, and a user's edits to `results.csv`."""

import runpy
import warnings

import pytest

from bfkit import InputError, bf
from bfkit._cli.main import main
from bfkit.sweep import _searches, read_results
from tests.sweep.tools import runs_of

IDEAS = """
import os, sys
calls = []

def counting(task, score, rng, misses=3):
    calls.append(1)
    for _ in range(misses * len(calls)):
        score("+")
    return ",.."

def commas(program):
    return program.count(",")

def based(programs, task):
    return [program.count("<") * task.base for program in programs]

def quits(task, score, rng):
    sys.exit("enough")

def ranks(programs, task):
    from bfkit import bf
    rewards = [bf.score(program, task).reward for program in programs]
    return [sum(other < reward for other in rewards) for reward in rewards]

def signs(rewards):
    return 1.0 * (rewards > rewards.mean(axis=1, keepdims=True))

def flat(rewards):
    return rewards.ravel()
"""
PLAN = "tasks: [twice.json]\nbudget: 600\nmethods: [%s]\n"


@pytest.fixture
def plan(write_plan):
    write_plan("").with_name("ideas.py").write_text(IDEAS)
    return lambda methods, more="": write_plan(PLAN % methods + more)


@pytest.mark.slow
def test_they_reach_the_workers(plan, tmp_path):
    path = plan(
        "ideas.py:counting, {method: ideas.py:counting, misses: 5}, ideas.py:quits, "
        "{method: genetic, reward: ideas.py:commas}"
    )
    assert main(["sweep", str(path), "--out", str(tmp_path / "out"), "--workers", "1"]) == 1
    runs = read_results(tmp_path / "out").set_index("variant")
    assert runs.programs_to_solve["ideas.py:counting"] == 4
    assert runs.programs_to_solve["ideas.py:counting misses=5"] == 6
    assert runs.error["ideas.py:quits"] == "SystemExit: enough"
    assert runs.program["genetic reward=ideas.py:commas"].count(",") > 12


@pytest.mark.parametrize("more", ["", "together: yes\n"])
def test_a_reward_for_the_whole_plan_may_ask_for_the_task(more, plan, sweep_here, tmp_path):
    path = plan("rloo", f"batch_reward: ideas.py:based\n{more}")
    assert sweep_here(path)[0] == 0
    run = read_results(tmp_path / "out").iloc[0]
    assert "batch_reward=ideas.py:based" in run.variant
    assert run.reward < 1 and (more or run.program.count("<") > 6)


def test_the_reward_column_is_the_best_of_ours_whatever_was_climbed(plan, sweep_here, tmp_path):
    def ranks(programs):
        reached.extend(bf.score(program, task).reward for program in programs)
        return runpy.run_path(path.with_name("ideas.py"))["ranks"](programs, task)

    path, reached = plan("reinforce", "batch_reward: ideas.py:ranks\nsettings: {batch_size: 8}"), []
    path.write_text(path.read_text().replace("twice.json", "reverse"))
    task = bf.get_task("reverse")
    direct = bf.train(task, budget=600, batch_size=8, batch_reward=ranks)
    sweep_here(path)
    run = read_results(tmp_path / "out").iloc[0]
    assert run.reward == pytest.approx(max(reached), abs=1e-6)
    assert run.reward > bf.score(direct.program, task).reward
    assert run.curve["best_reward"][-1] == pytest.approx(run.reward, abs=1e-4)
    assert max(run.curve["reward_mean"]) < 1


@pytest.mark.parametrize(
    ("methods", "more"),
    [
        ("{method: grpo, advantage: ideas.py:signs}", ""),
        ("grpo, pqt", "advantage: ideas.py:signs"),
        ("grpo", "grid: {advantage: [ideas.py:signs, centred]}"),
    ],
)
def test_an_advantage_is_that_of_train(methods, more, plan, sweep_here, tmp_path):
    path = plan(methods, more)
    assert sweep_here(path)[0] == 0
    run = read_results(tmp_path / "out").iloc[0]
    signs, task = runpy.run_path(path.with_name("ideas.py"))["signs"], path.with_name("twice.json")
    own, usual = (bf.train(task, "grpo", budget=600, advantage=a) for a in (signs, "standardised"))
    assert run.variant == "grpo advantage=ideas.py:signs"
    last = [result.history.entropy.iloc[-1] for result in (own, usual)]
    assert run.curve["entropy"][-1] == pytest.approx(last[0], abs=1e-4) != last[1]


def test_the_source_is_in_the_key_but_not_how_it_was_saved(plan):
    path = plan("ideas.py:counting, {method: random, reward: ideas.py:commas}, random")
    ideas, first = path.with_name("ideas.py"), [run.key for run in runs_of(path)]
    ideas.write_bytes(IDEAS.replace("\n", "\r\n").encode("utf-8-sig"))
    assert [run.key for run in runs_of(path)] == first
    ideas.write_text(IDEAS.replace('"+"', '"-"'))
    assert [run.key == key for run, key in zip(runs_of(path), first)] == [False, False, True]


@pytest.mark.parametrize(
    "methods, source, message",
    [
        ("idea.py:counting", "", "cannot read"),
        ("ideas.py", "", "as file.py:function"),
        ("ideas:counting", "", "as file.py:function"),
        ("ideas.py: counting", "", "with no space"),
        ("ideas.py:count", "", "has no function count; it has .'counting'"),
        ("ideas.py:commas", "", r"must take \(task, score, rng\)"),
        ("{method: ideas.py:counting, mises: 1}", "", "unexpected keyword argument 'mises'"),
        ("{method: ideas.py:counting, start: pretrained}", "", "does not use start"),
        ("{method: pqt, reward: ideas.py:counting}", "", r"take \(program\) or"),
        ("{method: grpo, advantage: ideas.py:flat}", "", r"flat\(array.*same shape"),
        ("{method: pqt, advantage: ideas.py:signs}", "", "pqt does not use advantage"),
        ("{method: pqt, reward: commas}", "", "as file.py:function"),
        ("ideas.py:counting", "def (", "ideas.py, line 30"),
        ("ideas.py:counting", "import absent_module", "importing ideas.py failed"),
        ("ideas.py:counting", "def f():\n from helpers import g", "imports helpers.py"),
    ],
)
def test_slips_are_named_before_anything_runs(methods, source, message, plan):
    path = plan(methods)
    path.with_name("ideas.py").write_text(IDEAS + source)
    path.with_name("helpers.py").touch()
    with pytest.raises(InputError, match=message):
        runs_of(path)


def test_a_method_may_have_tasks_of_its_own(write_plan):
    text = "tasks: [add, length]\nbudget: 200\nmethods: [random, {method: genetic, tasks: [%s]}]"
    runs = runs_of(write_plan(text % "length"))
    assert [(run.labels["task"], run.labels["variant"]) for run in runs] == [
        ("add", "random"), ("length", "random"), ("length", "genetic"),
    ]  # fmt: skip
    with pytest.raises(InputError, match="unknown task of a method 'reverse'"):
        runs_of(write_plan(text % "reverse"))


@pytest.mark.parametrize(
    "edit",
    [
        lambda text: text + "add,mine,mine,0\n",
        lambda text: text + text.splitlines()[1],
        lambda text: text.replace("key\n", "key,note\n"),
        lambda text: text.replace("random,random", "random,mine"),
    ],
)
def test_an_edit_to_the_table_is_named_and_kept(edit, plan, sweep_here, tmp_path, capsys):
    out = tmp_path / "out"
    sweep_here(plan("random"))
    for kept in ("results-edited.csv", "results-edited-2.csv"):
        (out / "results.csv").write_text(edited := edit((out / "results.csv").read_text()))
        with pytest.warns(UserWarning, match="was edited"):
            assert len(read_results(out)) == 1
        sweep_here(plan("random"))
        assert (out / kept).read_text() == edited and kept in capsys.readouterr().err


def test_a_table_that_is_only_out_of_date_is_no_edit(plan, sweep_here, tmp_path):
    path, table = plan("random", "seeds: 3"), tmp_path / "out" / "results.csv"
    sweep_here(path, "--max-runs", "1")
    early = table.read_bytes()
    sweep_here(path)
    table.write_bytes(early)
    with warnings.catch_warnings(action="error"):
        read_results(tmp_path / "out")
    sweep_here(plan("genetic"), "--replace")
    assert list(table.parent.glob("*.csv")) == [table]


def test_runs_of_an_earlier_revision_stay_until_replaced(plan, sweep_here, monkeypatch, capsys):
    sweep_here(plan("random"))
    monkeypatch.setitem(_searches.REVISIONS, "random", 3)
    status, keys = sweep_here(path := plan("random", "seeds: 2"))
    assert status == 0 and keys == [runs_of(path)[1].key]
    assert "1 run(s) are of a method's earlier revision" in capsys.readouterr().out
    assert sweep_here(path, "--replace") == (0, [runs_of(path)[0].key])


def test_an_earlier_revision_is_found_after_its_task_file_is_renamed(plan, sweep_here, monkeypatch):
    sweep_here(path := plan("random"))
    monkeypatch.setitem(_searches.REVISIONS, "random", 3)
    path.with_name("twice.json").rename(path.with_name("moved.json"))
    path.write_text(path.read_text().replace("twice.json", "moved.json"))
    assert sweep_here(path) == (0, [])
    path.write_text(path.read_text() + "settings: {max_length: 7}")
    assert sweep_here(path) == (2, [])
