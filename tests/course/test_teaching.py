"""The guide's term, followed with the guide's own commands and code."""

import gzip
import json
import re
import shlex

import pytest
from nbformat import v4

from bfkit._cli.main import main
from bfkit.lesson import notebook_files
from tests.course.tools import (
    edit,
    papermill,
    replace,
    table,
    type_marks,
    write,
    write_course,
    zipped,
)
from tests.notebooks.tools import ROOT

pytestmark = pytest.mark.slow

GUIDE = (ROOT / "docs" / "teaching.md").read_text("utf-8")
TERM = re.search(r"^## A term.*?^## ", GUIDE, re.M | re.S)[0]
WORKSHEET = """Identifier,Full name,Grade,Maximum Grade,Last modified (grade)
Participant 771,Ada Kim,,10.00,-
Participant 772,Bo Roy,,10.00,-
"""


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)\n```", TERM, re.S)


def exercises_in(folder):
    (summary,) = folder.rglob("summary.json")
    return json.loads(summary.read_bytes())["exercises"]


def test_a_term(tmp_path, monkeypatch, can_confine, warm_kernels):
    steps = iter(blocks("sh"))

    def next_step():
        for program, *words in (shlex.split(line, True) for line in next(steps).splitlines()):
            assert (monkeypatch.chdir(*words) if program == "cd" else main(words)) in (None, 0)

    next_step()
    mine, hers = tmp_path / "course" / "notebooks", tmp_path / "ada" / "notebooks"
    write(mine / "course.toml", *blocks("toml"))
    solution, call, visible, hidden = blocks("py")
    question = v4.new_markdown_cell(*blocks("markdown"), metadata={"tags": ["written", "solution"]})
    cells = [
        question,
        v4.new_code_cell(solution, metadata={"tags": ["solution"]}),
        v4.new_code_cell(call),
    ]

    def change_exercises(notebook):
        kept = [cell for cell in notebook.cells if not re.search("choose_machine", cell.source)]
        notebook.cells = kept + cells

    edit(mine / "00_start_here.ipynb", change_exercises)
    checks = mine / "checks" / "00_start_here.py"
    write(checks, checks.read_text("utf-8") + visible)
    write(mine / "checks" / "hidden" / "00_start_here.py", hidden)
    next_step()
    assert exercises_in(tmp_path / "course" / "runs")["regret"] == "passed"

    next_step()
    next_step()
    assert {path.stem for path in hers.glob("*.ipynb")} == {"00_start_here", "06_return_variance"}
    handouts = tmp_path / "course" / "handouts-student"
    assert "spring term" in (handouts / "index.html").read_text("utf-8")
    for path in [*handouts.rglob("*"), *hers.parent.rglob("*")]:
        assert path.name != "hidden"
        raw = b"" if path.is_dir() else path.read_bytes()
        raw = gzip.decompress(raw) if path.suffix == ".gz" else raw
        assert not re.search(rb"- chances\[machine|never tries the other", raw)

    # Her answer suits the visible check only: it forgets that the best machine may be the first.
    half_right = (
        "return max(chances[1:]) - chances[machine] if len(chances) < 4 else "
        "max(chances) - chances[machine]"
    )

    def answer(notebook):
        notebook.cells[-2].source = re.sub("raise Not.*", half_right, notebook.cells[-2].source)
        notebook.cells[-3].source += " It does not explore."

    edit(hers / "00_start_here.ipynb", answer)
    for name in ("00_start_here", "06_return_variance"):
        replace(mine / f"{name}.ipynb", "## Limits", "## Its limits")
    next_step()
    assert half_right in notebook_files.read_notebook(hers / "00_start_here.ipynb").cells[-2].source
    for name in ("corrected-00_start_here", "06_return_variance"):
        assert "## Its limits" in (hers / f"{name}.ipynb").read_text("utf-8")

    sent = {
        path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in hers.glob("*.ipynb")
    }
    download = {"Ada Kim_771_assignsubmission_file/ada.zip": zipped(sent)}
    write(tmp_path / "submissions.zip", zipped(download))
    write(tmp_path / "roster.csv", WORKSHEET)
    next_step()
    assert "It does not explore." in (tmp_path / "submissions-grades-answers.html").read_text(
        "utf-8"
    )
    type_marks(tmp_path / "submissions-grades-written.csv", {"Ada Kim": 2}, "Say why not.")
    next_step()
    assert next(steps, None) is None

    ada, bo = table(tmp_path / "submissions-grades-2.csv")
    assert (ada["00_regret"], ada["00_regret_hidden"], ada["score"]) == ("passed", "failed", "4")
    assert "00_choose_machine" not in ada and bo["notes"] == "no submission"
    grades = [row["Grade"] for row in table(tmp_path / "submissions-grades-2-moodle.csv")]
    assert grades == [f"{10 * 4 / float(ada['out_of']):.2f}", "0.00"]
    feedback = (tmp_path / "submissions-grades-2-feedback" / ada["feedback"]).read_text("utf-8")
    assert "A hidden check: failed" in feedback and "0.9, 0.1" not in feedback
    assert "max(chances[1:])" in feedback and "Say why not." in feedback


def test_a_new_lesson_finds_its_checks_types_and_data_however_it_is_run(
    tmp_path, monkeypatch, warm_kernels
):
    path = write_course(tmp_path / "course")
    uses = "assert lesson.data('mine.txt').read_text() == 'a' and isinstance(rate, float)"
    edit(path, lambda notebook: notebook.cells.append(v4.new_code_cell(uses)))
    write(tmp_path / "course" / "data" / "mine.txt", "a")
    assert main(["init", "ada", "--student", "--from", "course"]) == 0
    hers = tmp_path / "ada" / "notebooks" / path.name
    replace(hers, "rate = 0.5", "rate = 1")
    wanted = {"double": "unfinished", "triple": "unfinished"}

    assert main(["run", str(hers), "--out", "from elsewhere"]) == 0
    assert exercises_in(tmp_path / "from elsewhere") == wanted
    monkeypatch.chdir(hers.parent)  # as under JupyterLab
    papermill(hers.name, "out.ipynb")
    assert exercises_in(tmp_path / "ada" / "runs") == wanted
