"""Rosters, and the files that go back into Canvas and Moodle. No student's code is run."""

import csv
import shutil
from pathlib import Path

import pytest

from bfkit._cli.main import main
from bfkit._course.roster import Roster
from tests.course.tools import essay, table, type_marks, write
from tests.mutations import refusals

pytestmark = pytest.mark.usefixtures("essay_course")

CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Notes,Quiz (5),Sums (6),Current Score
,,,,,,Manual Posting,,
    Points Possible,,,,,,10.00,30.00,(read only)
"Núñez, Zoë",41,007,zoe,A,,9.00,1.00,90.00
"Roy, Bo",42,008,bo,A,,8.00,,80.00
"Kim, Ada",43,009,ada,B,,7.00,EX,70.00
"Li, Cy",44,010,cy,B,,7.00,12.00,70.00
"""
MOODLE = """Identifier,"Full name",Status,Grade,"Maximum Grade","Last modified (grade)",Feedback
"Participant 771","Zoë Núñez",Submitted,,100.00,-,"Two, or
three"
"Participant 772","Bo Roy","No submission",,100.00,-,
"""


ZOE, BO, ADA = "núñezzoë_41_900_a.ipynb", "roybo_42_901_a.ipynb", "kimada_43_902_a.ipynb"


def grade(roster, *options):
    write(Path("roster.csv"), roster)
    return main(["grade", "class", "--roster", "roster.csv", "--unconfined", *options])


def filled(roster, senders, assignment=None):
    """The file to import, after each of the `senders` has earned 2 points of 3."""
    shutil.rmtree("class", ignore_errors=True)
    for name in senders:
        write(Path("class", name), essay("Because."))
    options = ["--assignment", assignment] if assignment else []
    assert grade(roster, *options) == 0
    sheet = Path("class/grades-written.csv")
    type_marks(sheet, {row["student"]: 2 for row in table(sheet)})
    assert grade(roster, *options) == 0
    texts = [path.read_text("utf-8-sig") for path in Path("class").glob("grades-2-*.csv")]
    return list(csv.reader("".join(texts).splitlines(keepends=True)))


def last_column(rows):
    return [row[-1] for row in rows[2:]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_canvas_gets_one_column_scaled_to_its_points(encoding):
    assert filled(CANVAS.encode(encoding), [ZOE, ADA], "Sums") == [
        ["Student", "ID", "SIS User ID", "SIS Login ID", "Section", "Sums (6)"],
        ["    Points Possible", "", "", "", "", "30"],
        ["Núñez, Zoë", "41", "007", "zoe", "A", "20.00"],
        ["Roy, Bo", "42", "008", "bo", "A", "0.00"],
        ["Kim, Ada", "43", "009", "ada", "B", "EX"],
        ["Li, Cy", "44", "010", "cy", "B", "12.00"],
    ]


def test_canvas_with_semicolons_and_names_in_two_columns():
    text = "LastName;FirstName;ID;Section;Sums (6)\n    Points Possible;;;;7,50\nRoy;Bo;42;A;"
    assert filled(text, [BO], "Sums (6)") == [
        ["Student", "ID", "Section", "Sums (6)"],
        ["    Points Possible", "", "", "7.5"],
        ["Roy, Bo", "42", "A", "5.00"],
    ]


def test_canvas_s_columns_are_put_back_in_order():
    text = "Section,ID,Student,Sums (6)\n,,Points Possible,6\nA,42,Bo,"
    assert filled(text, [BO], "sums")[2] == ["Bo", "42", "A", "4.00"]


def test_a_plain_table_with_sections_is_not_taken_for_canvas_s():
    assert filled("Student,ID,Section\nBo,42.0,A\nCy,,B", ["42.ipynb"]) == []
    found = [(row["student"], row["id"], row["score"]) for row in table(Path("class/grades-2.csv"))]
    assert found == [("Bo", "42", "2"), ("Cy", "", "0")]


def test_without_an_assignment_none_of_canvas_s_is_overwritten():
    assert [row[-1] for row in filled(CANVAS, [ZOE])[:3]] == ["bfkit", "3", "2.00"]


def test_moodle_s_worksheet_changes_only_in_its_grades():
    wanted = list(csv.reader(MOODLE.splitlines(keepends=True)))
    wanted[1][3], wanted[2][3] = "66.67", "0.00"
    assert filled(MOODLE, ["Zoë Núñez_771_assignsubmission_file/a.ipynb"]) == wanted


@pytest.mark.parametrize(
    ("text", "assignment", "message"),
    [
        (CANVAS, "Sum", "Choose from: Quiz (5), Sums (6)"),
        (MOODLE.replace("Maximum Grade", "Scale"), None, "graded in points"),
        ("Kennung,Bewertung\n1,2", None, "exported in English"),
        ("name\n", None, "no students"),
        ("name,id\nKim, Ada,7", None, "row 2 has more cells"),
    ],
)
def test_a_roster_that_will_not_do_says_why(capsys, text, assignment, message):
    assert grade(text, *(["--assignment", assignment] if assignment else [])) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("name", ["สมศรี ใจดี", "किरण शर्मा", "தமிழ் செல்வி"])
def test_a_name_with_combining_marks_gets_its_grade(name):
    sender = f"{name.replace(' ', '')}_41_900_a.ipynb"
    rows = filled(CANVAS.replace("Núñez, Zoë", name), [sender], "Sums")
    assert last_column(rows) == ["20.00", "0.00", "EX", "12.00"]


def test_a_group_s_other_members_get_no_zero(capsys):
    rows = filled(CANVAS.replace(",41,", ",4101,"), ["team_2_4101_900_a.ipynb"], "Sums")
    assert last_column(rows) == ["20.00", "", "EX", "12.00"]
    assert "Roy, Bo gets no grade, as the work of team_2 may be theirs" in capsys.readouterr().out


def test_unmatched_or_unreadable_work_is_no_zero(capsys):
    assert last_column(filled(CANVAS, [ZOE, "bob.ipynb"])) == ["2.00", "", "", ""]
    assert "bob: not on the roster" in capsys.readouterr().out
    assert last_column(filled(CANVAS, [ZOE, "roybo_42_901_a.pdf"])) == ["2.00", "", "0.00", "0.00"]


def test_an_anonymous_download_gives_no_file_to_import(capsys):
    assert filled(CANVAS, ["anon_aB1_900_a.ipynb", "anon_c2_901_a.ipynb"]) == []
    assert "no file to import: the download is anonymous" in capsys.readouterr().out


def test_a_name_is_no_formula_and_a_fence_no_student():
    assert filled(CANVAS.replace("Roy, Bo", "=1+1"), [ZOE])[3][0] == "'=1+1"
    filled("```csv\nname\nZoë Núñez\n-2+3\n```\n", [ZOE])
    assert [row["student"] for row in table(Path("class/grades.csv"))] == ["Zoë Núñez", "'-2+3"]


@pytest.mark.parametrize("text", [CANVAS, MOODLE], ids=["canvas", "moodle"])
def test_a_damaged_roster_is_read_or_refused(tmp_path, text):
    def read(path):
        roster = Roster(path)
        return roster.for_import({0: 1}, 3) if roster.system else roster.students

    assert refusals(read, tmp_path / "roster.csv", text.encode())
