import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from bfkit import InputError, bf
from bfkit._cli.main import main
from bfkit.sweep import _cluster, _searches, read_results, store
from tests.mutations import refusals
from tests.notebooks.tools import write_lesson
from tests.sweep.tools import runs_of

PLAN = "tasks: [twice.json, add]\nmethods: [random]\nbudget: 200\nseeds: 2\n"


def test_only_what_is_missing_runs(write_plan, sweep_here, tmp_path):
    plan = write_plan(PLAN)
    keys = [run.key for run in runs_of(plan)]
    assert sweep_here(plan, "--max-runs", "0") == (0, [])
    assert not (tmp_path / "out").exists()
    assert sweep_here(plan, "--max-runs", "2") == (0, keys[:2])
    half = read_results(tmp_path / "out")
    assert half.groupby("seed").status.agg(set).tolist() == [{"done"}, {"missing"}]
    assert sweep_here(plan) == (0, keys[2:])
    assert sweep_here(plan) == (0, [])
    assert len(sweep_here(write_plan(PLAN.replace("seeds: 2", "seeds: 3")))[1]) == 2
    assert len(pd.read_csv(tmp_path / "out" / "results.csv")) == 6


def test_a_sweep_goes_on_at_a_later_commit(write_plan, sweep_here, tmp_path, monkeypatch):
    for commit in ("earlier", "later"):
        monkeypatch.setattr(_cluster, "provenance", lambda commit=commit: {"commit": commit})
        sweep_here(write_plan(PLAN), "--max-runs", "2")
    assert read_results(tmp_path / "out").commit.tolist() == ["earlier"] * 2 + ["later"] * 2


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.*")}


def test_finished_runs_drop_out_of_view_only_on_request(write_plan, sweep_here, tmp_path, capsys):
    sweep_here(write_plan(PLAN))
    before, changed = snapshot(tmp_path / "out"), write_plan(PLAN.replace("200", "300"))
    assert sweep_here(changed, "--max-runs", "0") == (0, [])
    assert sweep_here(changed) == (2, [])
    assert "4 finished run(s) that this plan leaves out" in capsys.readouterr().err
    assert snapshot(tmp_path / "out") == before
    assert sweep_here(changed, "--replace", "--max-runs", "1")[0] == 0
    assert read_results(tmp_path / "out").status.tolist() == ["done"] + ["missing"] * 3
    assert sweep_here(write_plan(PLAN), "--replace") == (0, [])


def test_a_packed_sweep_reads_alike_and_goes_on(write_plan, sweep_here, tmp_path):
    out = tmp_path / "out"
    sweep_here(write_plan(PLAN), "--max-runs", "3")
    loose = read_results(out)
    assert sweep_here(write_plan(PLAN), "--max-runs", "0", "--pack") == (0, [])
    assert {path.name for path in out.iterdir()} == {"sweep.json", "results.jsonl", "results.csv"}
    pd.testing.assert_frame_equal(read_results(out), loose)
    assert sweep_here(write_plan(PLAN)) == (0, [loose.key[3]])
    sweep_here(write_plan(PLAN.replace("seeds: 2", "seeds: 1")), "--replace", "--pack")
    assert sweep_here(write_plan(PLAN), "--pack") == (0, [])

    (out / "results.jsonl").write_bytes((out / "results.jsonl").read_bytes()[:-50])
    assert "results.jsonl is cut short" in read_results(out).error[3]
    assert sweep_here(write_plan(PLAN)) == (0, [loose.key[3]])


@pytest.mark.parametrize("name", ["sweep.json", "results.jsonl"])
def test_a_mutated_folder_is_read_or_briefly_refused(name, write_plan, sweep_here, tmp_path):
    def read(path):
        if read_results(path.parent).error.notna().any():
            raise InputError("named as damaged")

    sweep_here(write_plan(PLAN), "--pack")
    path = tmp_path / "out" / name
    assert refusals(read, path, path.read_bytes(), 150) > 50


@pytest.mark.parametrize("method", ["genetic", "pqt", "solve"])
def test_a_stored_run_is_the_direct_call(method, write_plan, sweep_here, tmp_path):
    sweep_here(write_plan(f"tasks: echo\nmethods: {method}\nbudget: 2000\nseeds: [7]"))
    (row,) = read_results(tmp_path / "out").itertuples()
    limits = {"budget": 2000, "seconds": None, "seed": 7}
    task = bf.get_task("echo")
    direct = bf.solve(task, **limits) if method == "solve" else bf.train(task, method, **limits)
    assert (row.program, row.programs_run) == (direct.program, direct.programs_run)
    assert (row.solved, row.held_out_accuracy) == (direct.solved, direct.held_out_accuracy)
    assert (tmp_path / "out" / "results" / f"{row.key}.json").stat().st_size < 2500


def test_a_failure_is_recorded_and_tried_again(write_plan, sweep_here, tmp_path, monkeypatch):
    real = _searches.execute
    with monkeypatch.context() as patch:
        patch.setattr(_searches, "execute", lambda job: real(job) if job["seed"] else 1 / 0)
        code, keys = sweep_here(write_plan(PLAN))
    results = read_results(tmp_path / "out")
    assert code == 1
    assert results.status.tolist() == ["failed", "failed", "done", "done"]
    assert "ZeroDivisionError" in results.error[0]
    assert sweep_here(write_plan(PLAN)) == (0, keys[:2])


def test_an_interrupt_keeps_what_is_done(write_plan, sweep_here, tmp_path, monkeypatch):
    def execute(job, real=_searches.execute):
        if job["seed"]:
            raise KeyboardInterrupt
        return real(job)

    monkeypatch.setattr(_searches, "execute", execute)
    assert sweep_here(write_plan(PLAN))[0] == 130
    assert read_results(tmp_path / "out").status.tolist() == ["done"] * 2 + ["missing"] * 2


def test_a_long_search_goes_on_from_where_it_was_killed(
    write_plan, sweep_here, tmp_path, monkeypatch
):
    def train(*arguments, real=bf.train, **options):
        if "checkpoint" not in options:  # the warm-up
            return real(*arguments, **options)
        return real(*arguments, **options, callback=watch, checkpoint_seconds=60 if seen else 0)

    def watch(row):
        seen.append(row["programs_run"])
        if len(seen) == 3:
            raise MemoryError

    seen, out = [], tmp_path / "out"
    direct = bf.train("reverse", "genetic", budget=101_000, seed=0)
    monkeypatch.setattr(bf, "train", train)
    plan = write_plan("tasks: reverse\nmethods: genetic\nbudget: 101_000")
    assert sweep_here(plan)[0] == 1
    assert sweep_here(plan, "--pack")[0] == 0
    assert seen == direct.history.programs_run.tolist()  # no batch was run twice
    assert read_results(out).program[0] == direct.program
    assert not (out / "checkpoints").exists()


def test_other_results_in_the_folder_are_kept(write_plan, sweep_here, tmp_path):
    (out := tmp_path / "out").mkdir()
    for ending in ("csv", "jsonl"):
        (out / f"results.{ending}").write_text(f"my own {ending}")
    assert [sweep_here(write_plan(PLAN), "--pack")[0] for _ in range(2)] == [0, 0]
    assert (read_results(out).status == "done").all()
    kept = {path.name: path.read_text() for path in out.glob("results-*")}
    assert kept == {f"results-edited.{ending}": f"my own {ending}" for ending in ("csv", "jsonl")}


def test_a_lesson_runs_over_a_grid(write_plan, sweep_here, tmp_path, warm_kernels):
    plan = write_plan("lesson: tiny.ipynb\ngrid: {gamma: [0.75, 1]}\nseeds: [4]")
    assert sweep_here(plan)[0] == 1
    good, bad = read_results(tmp_path / "out").itertuples()
    assert (good.gamma, good.horizon, good.seed, good.result_seed) == (0.75, 4, 4, "its own")
    assert (tmp_path / "out" / "outputs" / good.key / "tiny.ipynb").is_file()
    assert "gamma is too large" in bad.error


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ("lesson: tiny.ipynb\nparameters: {source: notes.txt}", "text", "from the client"),
        ("tasks: twice.json\nmethods: solve\nbudget: 100000", "solved", True),
    ],
)
def test_a_job_needs_none_of_the_clients_files(text, name, expected, write_plan):
    plan = write_plan(text)
    (plan.parent / "notes.txt").write_text("from the client")
    (run,) = runs_of(plan)
    for path in plan.parent.iterdir():
        path.unlink()
    assert _cluster.execute(run.job)[0]["results"][name] == expected


def test_a_lessons_own_checks_travel_with_it_and_count_in_its_key(write_plan, warm_kernels):
    plan = write_plan("lesson: 90_mine.ipynb")
    write_lesson(plan.parent / "90_mine.ipynb", "def one(): return 1", "page.check(one)")
    (unchecked,) = runs_of(plan)
    (plan.parent / "checks").mkdir()
    (plan.parent / "checks" / "90_mine.py").write_text(
        "from bfkit.lesson import Exercise\n"
        "EXERCISES = {'one': Exercise(lambda rng: [()], 'Return 1.', oracle=lambda: 1)}"
    )
    (run,) = runs_of(plan)
    shutil.rmtree(plan.parent)
    assert run.key != unchecked.key
    assert json.loads(_cluster.execute(run.job)[1]["summary.json"])["exercises"] == {
        "one": "passed"
    }


def test_a_worker_with_other_code_refuses(write_plan):
    search = runs_of(write_plan("tasks: add\nmethods: random\nbudget: 64"))[0].job
    lesson = runs_of(write_plan("lesson: tiny.ipynb"))[0].job
    other_cases = {**search, "cases": {**search["cases"], "held_out": []}}
    for job in (other_cases, {**search, "revision": 0}, {**lesson, "code": "other"}):
        assert "this worker" in _cluster.execute(job)[0]["error"]


@pytest.mark.parametrize("damage", ['{"format": "bfkit-sw', "[]", ""])
def test_a_damaged_result_is_run_again(damage, write_plan, sweep_here, tmp_path):
    _, keys = sweep_here(write_plan(PLAN))
    (tmp_path / "out" / "results" / f"{keys[1]}.json").write_text(damage)
    assert "cut short" in read_results(tmp_path / "out").error[1]
    assert sweep_here(write_plan(PLAN)) == (0, [keys[1]])


@pytest.mark.parametrize(
    ("content", "message"),
    [({"mine": 1}, "not written by"), ({"format": "bfkit-sweep", "version": 3}, "version 3")],
)
def test_a_foreign_index_is_left_alone(content, message, write_plan, sweep_here, tmp_path, capsys):
    index = tmp_path / "out" / "sweep.json"
    index.parent.mkdir()
    index.write_text(json.dumps(content))
    assert sweep_here(write_plan(PLAN)) == (2, [])
    assert message in capsys.readouterr().err
    assert json.loads(index.read_text()) == content
    with pytest.raises(ValueError, match=message):
        read_results(index.parent)


def test_returned_files_stay_in_their_folder(tmp_path):
    with pytest.raises(ValueError, match="outside the run's folder"):
        store.write_record(tmp_path, "key", {"status": "done"}, {"../other.txt": b""})
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("option", [["--workers", "0"], ["--max-runs", "-1"], ["--scheduler", ""]])
def test_bad_options_are_refused(option, write_plan, sweep_here, capsys):
    assert sweep_here(write_plan(PLAN), *option) == (2, [])
    assert option[0] in capsys.readouterr().err


def test_running_without_dask_says_what_to_install(write_plan, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main(["sweep", str(write_plan(PLAN)), "--out", str(tmp_path / "out")]) == 2
    assert "pip install distributed" in capsys.readouterr().err


def test_reading_needs_neither_dask_nor_numba(write_plan, sweep_here, tmp_path):
    sweep_here(write_plan(PLAN))
    script = (
        "import sys; sys.modules.update(dask=None, distributed=None, numba=None);"
        "from bfkit.sweep import read_results; print(len(read_results(sys.argv[1])))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "out"]).strip() == b"4"
