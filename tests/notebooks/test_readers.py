"""What readers do to a lesson: give it a file of their own, mistype a parameter, press Stop."""

import json
import shutil
from itertools import takewhile

import pandas as pd
import pytest
from nbformat import v4

from bfkit import bf
from bfkit._cli.main import main
from bfkit._course.running import run_lesson
from bfkit.errors import InputError
from bfkit.lesson import notebook_files
from tests.notebooks.tools import LESSONS, ROOT, cases

pytestmark = pytest.mark.slow

# Stands in for a reader who presses Stop once, when the `{which}`th monitor has reached `{after}`.
STOP = """
from bfkit.lesson.progress import Monitor
_monitors, _update = [], Monitor.update
def _pressing(self, done, **values):
    _update(self, done, **values)
    if self not in _monitors:
        _monitors.append(self)
    if len(_monitors) == {which} and done >= {after}:
        self.stopped = True
Monitor.update = _pressing
"""


@pytest.fixture
def run(tmp_path, monkeypatch, warm_kernels):
    """Run a lesson up to a heading, from `notebooks/` as JupyterLab does, once it is edited."""
    (tmp_path / "notebooks").mkdir()
    monkeypatch.chdir(tmp_path / "notebooks")

    def runner(number, given, edit=lambda cells: None, until="## Exercises"):
        (path,) = (path for path in LESSONS if path.name.startswith(number))
        notebook = notebook_files.read_notebook(path)
        notebook.cells = list(takewhile(lambda cell: until not in cell.source, notebook.cells))
        edit(notebook.cells)
        notebook_files.write_notebook(copy := tmp_path / "notebooks" / path.name, notebook)
        return run_lesson(copy, cases(path).CHANGED | given, tmp_path / "out", timeout=300)

    return runner


def printed(tmp_path):
    (path,) = (tmp_path / "out").glob("*.ipynb")
    cells = notebook_files.read_notebook(path).cells
    return "".join(output.get("text", "") for cell in cells for output in cell.get("outputs", []))


def stop(which, after):
    return lambda cells: cells.insert(3, v4.new_code_cell(STOP.format(which=which, after=after)))


@pytest.mark.parametrize(
    ("number", "given", "went_well"),
    [
        ("01", {"budget": 10_000}, lambda results: results["solved"]),
        ("02", {}, lambda results: results["solved_runs"] == 1),
        ("03", {}, lambda results: results["runs"] == 3),
        ("04", {"shorten_task": "mine.csv"}, lambda results: results["shortened"]),
    ],
    ids=["01_", "02_", "03_", "04_"],
)
def test_the_plainest_task_file_in_the_courses_folder(number, given, went_well, run, tmp_path):
    (tmp_path / "mine.csv").write_text("input,output\n1,1\n5,5\n9,9\n")
    assert went_well(run(number, {"task": "mine.csv", **given})["results"])
    assert bf.read_task(tmp_path / "mine.csv").notes[0] in printed(tmp_path)


def test_05_a_small_sweep_in_the_courses_folder(run, tmp_path):
    shutil.copytree(ROOT / "tests/released/0.1.0/files/searches", tmp_path / "mine")
    results = run("05", {"results_folder": "mine", "paper_folder": "mine"})["results"]
    assert (results["compared"], results["paper_finished"]) == (6, 6)


def test_05_a_pair_gets_a_verdict_only_with_all_its_runs(run, tmp_path):
    shutil.copytree(ROOT / "data/sweeps/replication", tmp_path / "mine")
    (tmp_path / "mine/results.csv").unlink()
    stored = tmp_path / "mine/results.jsonl"
    genetic = [line for line in stored.read_text().splitlines(True) if '"genetic"' in line]
    stored.write_text("".join(genetic[1:]))
    results = run("05", {"paper_folder": "mine", "resamples": 100, "rerun_seconds": 0})["results"]
    assert (results["paper_finished"], sum(results["paper_verdicts"].values())) == (14, 2)


def test_05_a_method_of_ones_own_joins_the_shipped_ones(run, tmp_path):
    shutil.copy(ROOT / "data/sweeps/ideas.py", tmp_path)
    plan = "tasks: [length, add, echo]\nmethods: [ideas.py:climb, random]\nbudget: 30000"
    (tmp_path / "plan.yaml").write_text(plan)
    assert main(["sweep", "../plan.yaml", "--out", "../mine", "--workers", "1"]) == 0
    results = run("05", {"add_folder": "mine", "resamples": 100})["results"]
    assert {"solve", "random", "random (added)", "ideas.py:climb"} < set(
        results["share"]["seconds"]
    )
    assert (results["tasks"], results["compared"]) == (2, 2 * (5 * 3 + 2))


def test_05_gives_a_bound_where_no_shuffle_reaches_the_gap():
    text = (ROOT / "notebooks" / "05_comparing_searches.ipynb").read_text("utf-8")
    assert "p < 1/2,000" in text and "p = 0.0005" not in text


def test_02_a_mistyped_parameter_gets_one_line(run, tmp_path):
    def mistype(cells):
        cells[1].source += "\nlearning_rat = 0.01"

    with pytest.raises(InputError, match="Did you mean 'learning_rate'"):
        run("02", {}, mistype)
    cells = json.loads(next(tmp_path.glob("out/*.ipynb")).read_bytes())["cells"]
    (error,) = (output for cell in cells for output in cell.get("outputs", []))
    assert error["traceback"] == [f"InputError: {error['evalue']}"]


@pytest.mark.parametrize(("after", "programs"), [(320, [320, 320]), (1280 + 320, [1280, 1280])])
def test_02_compares_equal_runs_after_a_stop(after, programs, run, tmp_path):
    run("02", {"runs": 3}, stop(2, after), until="## Does the program work")
    assert pd.read_csv(tmp_path / "out" / "learning.csv").programs.tolist() == programs


def test_03_compares_equal_runs_after_a_stop(run, tmp_path):
    stopped = run("03", {"runs": 2}, stop(2, 640), until="## A policy that learns")["results"]
    assert "Stopped after 640 programs in each run." in printed(tmp_path)
    shorter = run("03", {"runs": 2, "budget": 640}, until="## A policy that learns")["results"]
    for result in ("final_reward", "final_entropy"):
        assert stopped[result] == shorter[result]


def test_03_says_how_little_was_trained_before_a_stop(run, tmp_path):
    run("03", {}, stop(1, 64), until="Now we test the mean")
    assert "For the copies after 64 programs" in printed(tmp_path)


def test_04_compares_equal_runs_after_a_stop(run, tmp_path):
    run("04", {"task": "print-hello"}, stop(1, 640), until="## Replay")
    assert "all are compared after 704 programs" in printed(tmp_path)


def test_04_starts_no_other_run_after_a_stop(run, tmp_path):
    with pytest.raises(Exception, match="CellStopped"):
        run("04", {"task": "print-hello", "runs": 3}, stop(2, 640), until="## Replay")
    assert printed(tmp_path).count("Stopped after") == 1


def then(code):
    return lambda cells: cells.append(v4.new_code_cell(code))


def indented_code(number, starting):
    """The lines of code that a lesson's text asks the reader to paste."""
    (path,) = (path for path in LESSONS if path.name.startswith(number))
    text = "\n".join(cell.source for cell in notebook_files.read_notebook(path).cells)
    block = text[text.index(f"    {starting}") :].splitlines()
    return "\n".join(line[4:] for line in takewhile(lambda line: line.startswith("    "), block))


def test_11_a_task_file_in_the_courses_folder(run, tmp_path):
    (tmp_path / "mine.csv").write_text("input,output\n1,1\n5,5\n9,9\n")
    run("11", {"task": "mine.csv"}, until="## Vocabulary")
    assert "Task('mine'" in printed(tmp_path)


def test_12_typed_examples_and_the_vote_work_as_the_text_says(run, tmp_path):
    typing = 'print(len(typed_task("1 -> 1\\n2 -> 2").cases), "cases")\nask("1 -> 1 2 -> 2")'
    with pytest.raises(InputError, match="Put ; between the examples"):
        run("12", {}, then(f"{indented_code('12', 'right = []')}\n{typing}"), until="## Limits")
    assert "one try, and the vote: [" in printed(tmp_path) and "2 cases" in printed(tmp_path)


def test_13_a_slip_in_the_reward_gets_one_sentence(run, tmp_path):
    slips = """
for slip in ("None", "[1]", "'1'", "np.nan", "output[999]"):
    exec(f"def my_reward(output, wanted): return {slip}")
    try:
        experiment(mine)
    except lesson.InputError as error:
        print(error)
"""
    run("13", {}, then(slips))
    said = [line for line in printed(tmp_path).splitlines() if line.startswith("my_reward([")]
    faults = ["gave None", "gave [1]", "gave '1'", "gave nan", "raised IndexError"]
    assert all(fault in line for fault, line in zip(faults, said, strict=True))


def test_14_an_added_operation_and_a_stop(run, tmp_path):
    def edit(cells):
        (cell,) = (cell for cell in cells if cell.source.startswith("OPERATIONS"))
        cell.source = cell.source.replace("\n", "\n" + indented_code("14", '"drop last"') + "\n", 1)
        stop(1, 2)(cells)

    results = run("14", {"updates": 50}, edit, until="## Your turn")["results"]
    assert "8,400 rules" in printed(tmp_path) and results["programs_run"] == 2 * 32 * 2
