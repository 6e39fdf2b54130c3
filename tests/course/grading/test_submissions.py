"""Whose each file is, and which copy counts. The lesson has no code to mark, so none is run."""

import os
import re
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from bfkit._cli.main import main
from tests.course.tools import essay, table, work, write, zipped

OLD, NEW = essay("old"), essay("new")


@pytest.fixture
def collect(tmp_path, essay_course):
    def run(members, roster=None, *, as_zip=True):
        source = write(tmp_path / "class.zip", zipped(members)) if as_zip else tmp_path / "class"
        for name, content in {} if as_zip else members.items():
            write(source / name, content)
        listed = ["--roster", str(write(tmp_path / "roster.csv", roster))] if roster else []
        assert main(["grade", str(source), "--out", "out.csv", "--unconfined", *listed]) == 0
        rows = [SimpleNamespace(**row) for row in table(tmp_path / "out.csv")]
        for row in rows:
            page = (tmp_path / "out-feedback" / row.feedback).read_text("utf-8")
            row.counted = "".join(re.findall(r">(old|new)</pre>", page))
        return rows

    return run


@pytest.mark.parametrize(
    ("wrapper", "as_zip"), [("", True), ("submissions/", False), ("term_2025_1001_all/a/", True)]
)
@pytest.mark.parametrize(
    ("names", "students"),
    [
        (["kimada_41_900_20_sums-1.ipynb", "roybo_LATE_42_901_x.ipynb"], ["kimada 41", "roybo 42"]),
        (["kimada_41_900_a.ipynb", "kimada_42_901_a.ipynb"], ["kimada 41", "kimada 42"]),
        (["สมศรี_41_900_a.ipynb", "किरण_LATE_42_901_a.ipynb"], ["किरण 42", "สมศรี 41"]),
        (
            ["team_2_4101_90017_a.ipynb", "team_3_LATE_4102_90018_2025_a.ipynb"],
            ["team_2 4101", "team_3 4102"],
        ),
        (
            ["anon_aB1_900_a.ipynb", "LATE_anon_c2_901_a.ipynb"],
            ["anon_aB1 anon_aB1", "anon_c2 anon_c2"],
        ),
        (
            [
                "Ada Kim_7_assignsubmission_file/a.ipynb",
                "Bo Roy_8_assignsubmission_file_/x/a.ipynb",
            ],
            ["Ada Kim 7", "Bo Roy 8"],
        ),
        (
            ["Ada Kim_7_assignsubmission_file_a.ipynb", "Zoë_8_assignsubmission_file_a.ipynb"],
            ["Ada Kim 7", "Zoë 8"],
        ),
    ],
    ids=["canvas", "namesakes", "vowel signs", "groups", "anonymous", "moodle", "moodle flat"],
)
def test_a_system_s_names_give_one_submission_each(collect, names, students, wrapper, as_zip):
    found = collect({wrapper + name: NEW for name in names}, as_zip=as_zip)
    assert [f"{each.student} {each.id}" for each in found] == students
    assert [each.counted for each in found] == ["new"] * 2


@pytest.mark.parametrize("wrapper", ["", "downloads/class/", "20_sums/"])
@pytest.mark.parametrize(
    "members",
    [
        {"ada.ipynb": NEW, "bo.ipynb": NEW},
        {"ada_20_sums.ipynb": NEW, "ada_20_sums (1).ipynb": NEW, "20_sums-bo.ipynb": NEW},
        {"ada/20_sums.ipynb": NEW, "bo/my course/notebooks/final.ipynb": NEW},
        {"ada.zip": zipped({"20_sums.ipynb": NEW}), "bo.ZIP": zipped({"x/work.ipynb": NEW})},
        {"ada/a.zip": zipped({"b.zip": zipped({"c.ipynb": NEW})}), "bo.ipynb": NEW},
        {"ada/a.ipynb": NEW, "bo/a.ipynb": NEW, "__MACOSX/ada/._a.ipynb": b"", ".DS_Store": b""},
    ],
    ids=["files", "lesson in the name", "folders", "zips", "zips in zips", "litter"],
)
def test_plain_names_give_one_submission_each(collect, members, wrapper):
    found = collect({wrapper + name: content for name, content in members.items()})
    assert [(each.student, each.counted) for each in found] == [
        ("ada", "new"),
        ("bo", "new"),
    ]


def test_one_student_s_whole_course_is_not_taken_for_a_class(collect):
    names = ["notebooks/20_sums.ipynb", "notebooks/20_sums-Copy1.ipynb", "runs/1/x/20_sums.ipynb"]
    members = {
        f"ada/{name}": (NEW if "Copy" in name else OLD, day) for day, name in enumerate(names, 1)
    }
    members |= {
        "ada/runs/1/x/summary.json": b"{}",
        "ada/notebooks/Untitled.ipynb": work(lesson="x"),
    }
    (found,) = collect(members)
    assert (found.student, found.counted) == ("ada", "new")


@pytest.mark.parametrize(
    "members",
    [
        {"ada_41_1000_20_sums.ipynb": NEW, "ada_41_999_20_sums-1.ipynb": (OLD, 9)},
        {"ada_41_1000_all.zip": zipped({"a.ipynb": NEW}), "ada_41_999_b.ipynb": (OLD, 9)},
        {
            "Ada_7_assignsubmission_file/a.ipynb": (NEW, 2),
            "Ada_7_assignsubmission_file/b.ipynb": OLD,
        },
        {"ada_20_sums (10).ipynb": NEW, "ada_20_sums (9).ipynb": OLD},
    ],
    ids=["canvas's number", "canvas's number on a zip", "the time", "the copy's number"],
)
def test_the_latest_copy_counts_and_the_notes_say_so(collect, members):
    (found,) = collect(members)
    assert found.counted == "new"
    assert "the latest copy with answers counts" in found.notes


def test_a_later_blank_copy_does_not_displace_a_written_answer(collect):
    assert main(["init", "--student", ".handout"]) == 0
    blank = Path(".handout/notebooks/20_sums.ipynb").read_bytes()
    answered = blank.replace(b"*Your answer:*", b"new")
    (found,) = collect({"ada/20_sums.ipynb": answered, "ada/20_sums (1).ipynb": (blank, 6)})
    assert found.counted == "new"


def test_a_damaged_later_copy_does_not_displace_work(collect):
    (found,) = collect({"ada/20_sums.ipynb": NEW, "ada/z.ipynb": (b"{", 6)})
    assert found.counted == "new" and "z.ipynb: it is cut short or damaged" in found.notes


def test_a_link_is_no_file_of_the_student_s(collect, tmp_path):
    (tmp_path / "class" / "bo").mkdir(parents=True)
    (tmp_path / "class" / "bo" / "a.ipynb").symlink_to(tmp_path / "class" / "ada.ipynb")
    found = collect({"ada.ipynb": NEW, "bo/notes.txt": b""}, as_zip=False)
    assert [each.counted for each in found] == ["new", ""]


def test_nobody_is_skipped_in_silence(collect):
    members = {"ada_LATE_41_900_a.ipynb": NEW, "bo_42_901_a.zip": b"PK", "cy_43_902_a.pdf": b""}
    found = collect(members | {"di_44_text.html": b"", "ed/a.docx": b"", "flo.zip": b""})
    wanted = ["late", "opened as a zip", "only a.pdf", "no notebook", "only a.docx", "as a zip"]
    assert [each.student for each in found] == ["ada", "bo", "cy", "di", "ed", "flo"]
    assert [note in each.notes for note, each in zip(wanted, found)] == [True] * 6


def test_a_member_s_name_does_not_decide_where_it_is_unpacked(collect, tmp_path):
    (found,) = collect({"../ada/../20_sums.ipynb": NEW})
    assert found.student == "ada" and not (tmp_path.parent / "ada").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_names_that_are_not_utf_8_stay_apart(collect):
    found = collect(
        {os.fsdecode(name): NEW for name in (b"Ren\xe9.ipynb", b"Ren\xe8.ipynb")}, as_zip=False
    )
    assert [each.student for each in found] == ["Renè", "René"]


def test_a_roster_tells_sections_from_students(collect):
    names = [
        "am/zoe_o-neil/a.ipynb",
        "am/Kim Ada.ipynb",
        "am/x.ipynb",
        "pm/bo7.ipynb",
        "pm/12.ipynb",
    ]
    roster = "Name;ID;Email\nZoë O'Neil;;\nAda Kim;;\nBo Roy;;bo7@example.org\nCy;12;\nDi;;"
    found = collect(dict.fromkeys(names, NEW), roster)
    assert [(each.student, each.notes) for each in found] == [
        *[(name, "") for name in ("Zoë O'Neil", "Ada Kim", "Bo Roy", "Cy")],
        ("Di", "no submission"),
        ("x", "not on the roster"),
    ]


def test_namesakes_are_never_merged_or_guessed(collect):
    found = collect({"kimada_41_900_a.ipynb": OLD, "kimada_42_901_a.ipynb": NEW}, "name\nAda Kim")
    assert [each.notes for each in found] == ["no submission", *["not on the roster"] * 2]


def test_a_moodle_group_s_work_goes_to_its_members_and_not_to_its_number(collect):
    rows = ["Participant 7,Ada,Blue,,10", "Participant 8,Bo,Red,,10", "Participant 9,Cy,Red,,10"]
    roster = "\n".join(["Identifier,Full name,Group,Grade,Maximum Grade", *rows])
    found = collect({"Red_7_assignsubmission_file/a.ipynb": NEW}, roster)
    assert [each.counted for each in found] == ["", "new", "new"]


def test_a_zip_that_cannot_be_opened_costs_only_its_sender(collect):
    locked = bytearray(deep := zipped({"work.ipynb": NEW}))
    locked[locked.index(b"PK\x01\x02") + 8] |= 1  # the flag for a password
    for _ in range(5):
        deep = zipped({"inner.zip": deep})
    ada, bo, cy = collect({"ada.zip": bytes(locked), "bo/all.zip": deep, "cy.ipynb": NEW})
    assert "password" in ada.notes and "too many other zips" in bo.notes
    assert [each.counted for each in (ada, bo, cy)] == ["", "", "new"]
