"""Every lesson: its form, its committed outputs, a run with changed parameters, its exercises."""

import ast
import json
import re

import papermill
import pytest

from bfkit._cli.main import main
from bfkit._course.running import run_lesson
from bfkit.lesson import checks, locations, notebook_files, parameters
from tests.notebooks.tools import LESSONS, ROOT, cases, code_cells, nbval

pytestmark = pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)


def test_form(path):
    notebook = notebook_files.read_notebook(path)
    first, second, *_ = code = code_cells(path)
    assert [cell for cell in code if "parameters" in notebook_files.tags(cell)] == [first]
    assert len(parameters.defaults_of(notebook)) == len(ast.parse(first.source).body)
    # papermill calls a parameter unknown if its line has a second `=`, even in a comment.
    assert papermill.inspect_notebook(str(path)).keys() == parameters.defaults_of(notebook).keys()
    assert "lesson.begin(" in second.source
    assert notebook_files.lesson_name(notebook) == path.stem
    opening = notebook.cells[0].source
    assert opening.startswith(f"# {path.stem[:2]} · ")
    assert "**Before this:**" in opening and "**Time:**" in opening
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    if locations.is_assignment(path):
        assert "## Sources" in prose
        questions = [cell for cell in notebook.cells if "written" in notebook_files.tags(cell)]
        assert questions
        for cell in questions:
            assert re.match(r"\*\*Question `\w+` \([\d.]+ points?\)\.\*\*", cell.source)
            assert "rubric" in cell.source.lower() and "solution" in notebook_files.tags(cell)
    else:
        assert all(heading in prose for heading in ("## Exercises", "## Limits", "## Sources"))
        assert any("lesson.explore(" in cell.source for cell in code)


def test_outputs_and_figures_are_committed(path):
    """nbval passes a notebook whose outputs were stripped, and never looks at images."""
    code = code_cells(path)
    assert [cell.execution_count for cell in code] == list(range(1, len(code) + 1))
    for cell in code:
        if any(
            line.startswith(("print(", "page.figure(", "page.check(", "lesson.explore("))
            for line in cell.source.splitlines()
        ):
            assert cell.outputs, cell.source
    outputs = [output for cell in code for output in cell.outputs]
    assert not [output for output in outputs if output.get("name") == "stderr"]
    for output in outputs:
        if "image/png" in output.get("data", {}):
            assert output.metadata["image/png"]["alt"]
    drawn = {
        f"{path.stem[:2]}_{output.metadata.bfkit.figure}.png"
        for output in outputs
        if "bfkit" in output.get("metadata", {})
    }
    assert drawn or locations.is_assignment(path)
    assert drawn == {file.name for file in (ROOT / "figures").glob(f"{path.stem[:2]}_*.png")}


@pytest.mark.slow
def test_committed_outputs_hold_under_nbval(path, tmp_path):
    status, report = nbval(path, tmp_path)
    assert status == 0, report
    (summary,) = (json.loads(file.read_text("utf-8")) for file in tmp_path.rglob("summary.json"))
    assert all(summary["claims"].values())
    assert summary["exercises"] == dict.fromkeys(checks.exercises_of(path.stem), "passed")
    if not locations.is_assignment(path):
        assert summary["claims"]
        with pytest.raises(AssertionError):
            cases(path).check_changed(summary["results"])


@pytest.mark.slow
def test_student_version_with_changed_parameters(path, tmp_path, monkeypatch, warm_kernels):
    """One papermill run shows three things: parameters act, stubs do no harm, widgets hold."""
    monkeypatch.setenv("BFKIT_EXTREMES", "1")
    monkeypatch.chdir(tmp_path)
    assert main(["handouts", str(path), "--student", "--out", "copy"]) == 0
    student = tmp_path / "copy" / "notebooks" / path.name
    changed = {} if locations.is_assignment(path) else cases(path).CHANGED
    summary = run_lesson(student, changed, tmp_path / "out", timeout=300)

    assert summary["exercises"] == dict.fromkeys(checks.exercises_of(path.stem), "unfinished")
    if not locations.is_assignment(path):
        cases(path).check_changed(summary["results"])
        assert changed.items() <= summary["parameters"].items()
        assert list((tmp_path / "out").glob("*.png")) and list((tmp_path / "out").glob("*.csv"))
