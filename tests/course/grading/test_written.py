"""Written answers: reading them on one page, and typing their marks."""

from pathlib import Path

import pytest
from nbformat import v4

from bfkit._cli.main import main
from tests.course.grading.test_roster import CANVAS, ZOE
from tests.course.tools import edit, essay, replace, table, type_marks, work, write

SHEET = Path("class/grades-written.csv")


def grade(*options):
    return main(["grade", "class", "--unconfined", *options])


def marks(name):
    return {row["student"]: (row["20_why"], row["score"]) for row in table(Path("class", name))}


@pytest.fixture(autouse=True)
def first_grading(essay_course):
    write(Path("class/ada.ipynb"), essay("<b>Because</b>", "And in a second cell."))
    write(Path("class/bo.ipynb"), essay(""))
    write(Path("class/cy.ipynb"), work("# The question's cell was deleted."))
    assert grade() == 0


def test_all_answers_are_on_one_page_as_text():
    page = Path("class/grades-answers.html").read_text("utf-8")
    assert "&lt;b&gt;Because&lt;/b&gt;\n\nAnd in a second cell." in page and "cell is gone" in page
    assert page.count("Rubric") == 1 and "model answer" not in page
    waiting = ("not marked", "0")
    assert marks("grades.csv") == {"ada": waiting, "bo": ("unfinished", "0"), "cy": waiting}


@pytest.mark.parametrize("is_european", [False, True])
def test_typed_marks_reach_the_grades_and_the_feedback(is_european):
    type_marks(SHEET, {"ada": 2.5}, "Très <i>bien")
    if is_european:
        text = SHEET.read_text("utf-8").replace(",", ";").replace("2.5", "2,5")
        SHEET.write_bytes(text.encode("cp1252"))
    typed = SHEET.read_bytes()
    assert grade() == 0 and SHEET.read_bytes() == typed
    assert marks("grades-2.csv")["ada"] == ("2.5", "2.5")
    page = Path("class/grades-2-feedback/ada.html").read_text("utf-8")
    assert "2.5 of 3" in page and "Très &lt;i&gt;bien" in page and "Because" in page


def test_a_late_or_changed_answer_gets_a_row_in_a_new_file(capsys):
    type_marks(SHEET, {"ada": 3, "cy": 1})
    typed = SHEET.read_bytes()
    write(Path("class/ada.ipynb"), essay("On second thoughts."))
    write(Path("class/di.ipynb"), essay("Late."))
    assert grade() == 0 and SHEET.read_bytes() == typed
    assert [row["student"] for row in table(Path("class/grades-written-2.csv"))] == ["ada", "di"]
    assert [status for status, _ in marks("grades-2.csv").values()][::2] == ["not marked", "1"]
    assert "whose answer has changed" in capsys.readouterr().out


def test_rewording_a_question_keeps_its_typed_marks():
    type_marks(SHEET, {"ada": 3})
    replace(Path("notebooks/20_sums.ipynb"), "a reason", "one reason")
    assert grade() == 0
    assert marks("grades-2.csv")["ada"] == ("3", "3")


def test_prose_below_a_student_s_own_code_is_a_part_of_the_answer():
    cells = [v4.new_code_cell("print(4)"), v4.new_markdown_cell("As the output shows.")]
    edit(Path("class/bo.ipynb"), lambda notebook: notebook.cells.extend(cells))
    assert grade() == 0
    assert marks("grades-2.csv")["bo"] == ("not marked", "0")
    assert "As the output shows." in Path("class/grades-2-answers.html").read_text("utf-8")


def test_marks_that_lie_elsewhere_can_be_named():
    type_marks(SHEET, {"ada": 3})
    assert grade("--written", str(SHEET.rename("mine.csv"))) == 0
    assert marks("grades-2.csv")["ada"] == ("3", "3")


@pytest.mark.parametrize("points", ["3.5", "-1", "good", "nan"])
def test_a_slip_in_a_mark_is_named(capsys, points):
    type_marks(SHEET, {"ada": points})
    assert grade() == 2
    assert f"must be from 0 to 3, not '{points}'" in capsys.readouterr().err


def test_an_answer_that_is_not_marked_yet_is_not_imported_as_zero():
    for path in Path("class").glob("*.ipynb"):
        path.unlink()
    write(Path("class", ZOE), essay("Because."))
    assert grade("--roster", str(write(Path("roster.csv"), CANVAS))) == 0
    assert [row["bfkit"] for row in table(Path("class/grades-2-canvas.csv"))][1:3] == ["", "0.00"]


def test_a_question_without_its_points_is_refused(capsys):
    replace(Path("notebooks/20_sums.ipynb"), " (3 points)", "")
    assert main(["init", "ada", "--student"]) == 2
    assert "must start like **Question `name` (2 points).**" in capsys.readouterr().err
