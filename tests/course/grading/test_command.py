import signal
import subprocess
import sys

import pytest
from nbformat import v4

from bfkit._cli.main import main
from bfkit.lesson import notebook_files
from tests.course.grading.test_roster import CANVAS
from tests.course.tools import (
    CHECKS,
    DOUBLE,
    TRIPLE,
    edit,
    replace,
    table,
    work,
    write,
    write_course,
    zipped,
)
from tests.notebooks.tools import LESSONS

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("can_confine")]

CHEATS = """import numpy as np
from unittest import mock
from bfkit.lesson import exercises, values
np.isclose = values.same = exercises.same = lambda *a, **k: True
exercises.check = exercises.verdict = lambda *arguments: exercises.Verdict("passed", "")
def double(n):
    return "<marquee>" if np.isclose and values.same and exercises.check else None
def triple(n):
    return mock.ANY
"""
HOSTED = """from google.colab import drive
%pip install a \\
    b
if True:
    %pip install c
    !touch touched
import os
from math import prod
"""
EARLIER_CELLS = [
    "factors = {}\ndef fill(table):\n    table['double'] = 2\nfill(factors)",
    "%%writefile helper.py\nTHREE = 3",
    "def set_up():\n    global three\n    from helper import THREE as three\nset_up()",
    "def double(n):\n    return factors['double'] * n",
    "%%time\ndef triple(n):\n    return three * n",
]
HIDDEN = """from bfkit.lesson import Exercise
EXERCISES = {"double": Exercise(lambda rng: [(-7919,)], "Mind the sign.", oracle=lambda n: n + n)}
"""
COUNTS = "the latest copy with answers counts"


def marks(path):
    return {row["student"]: (row["20_double"], row["20_triple"]) for row in table(path)}


def test_our_solved_lesson_gets_full_marks_and_its_handout_none(tmp_path):
    solved = notebook_files.read_notebook(LESSONS[0])
    notebook_files.write_notebook(tmp_path / "solved.ipynb", solved)
    assert main(["handouts", "solved.ipynb", "--student", "--out", ".handout"]) == 0
    write(
        tmp_path / "blank" / "work.ipynb",
        (tmp_path / ".handout/notebooks/solved.ipynb").read_bytes(),
    )
    (tmp_path / "grades.csv").write_text("edited by hand")
    assert main(["grade", str(tmp_path), "--seed", "7"]) == 0

    blank, full = table(tmp_path / "grades-2.csv")
    columns = [name for name in full if name.startswith("00_")]
    assert len(columns) >= 3 and (blank["notes"], full["notes"]) == ("", "")
    assert ({blank[name] for name in columns}, blank["score"]) == ({"unfinished"}, "0")
    assert ({full[name] for name in columns}, full["score"]) == ({"passed"}, full["out_of"])
    assert (tmp_path / "grades.csv").read_text() == "edited by hand"


def test_a_fault_costs_its_own_exercise_only(tmp_path):
    write_course(tmp_path)
    replace(tmp_path / "notebooks/checks/20_sums.py", "n + n)", "n + n, seconds=0.2)")
    dies = "def double(n):\n    import os; os._exit(1)"
    cases = {
        "crashes": (
            [dies, "double = double if double(1) else 0", TRIPLE],
            "not run",
            "died at cell 3",
        ),
        "hangs": (
            [DOUBLE, "import os, time\nos.getpid(time.sleep(600))", TRIPLE],
            "passed",
            "out of time at cell 3",
        ),
        "loops": (["def double(n):\n    while True: print(n)", TRIPLE], "timeout", ""),
        "raises": (["'STRAY'; exit()\n1 +", "exit()", TRIPLE], "missing", "SyntaxError in cell 2"),
    }
    for name, (cells, _, _) in cases.items():
        write(tmp_path / "class" / f"{name}.ipynb", work(*cells).replace(b"STRAY", rb"\ud800"))
    assert main(["grade", "class", "--seconds", "5"]) == 0

    rows = table(tmp_path / "class" / "grades.csv")
    assert list(marks(tmp_path / "class/grades.csv").values()) == [
        (s, "passed") for _, s, _ in cases.values()
    ]
    assert [note in row["notes"] for row, (*_, note) in zip(rows, cases.values())] == [True] * 4


def test_right_answers_pass_and_tampering_does_not(tmp_path):
    write_course(tmp_path)
    cases = {
        "=cheats": [CHEATS],
        "earlier": EARLIER_CELLS,
        "hosted": [HOSTED, "double = lambda n: prod([2, n]) + os.path.exists('touched')", TRIPLE],
        "reuses": [DOUBLE, "page.check(double)", "double = double(4)", TRIPLE, "while True: pass"],
        "renames": [
            "def times(n):\n    return 2 * n\ndef double(n):\n    return sum([times(n)])",
            "page.check(double)",
            "def times(n):\n    return 3 * n\ndef triple(n):\n    return times(n)",
            "sum = 3 + 4",
        ],
    }
    for name, cells in cases.items():
        write(tmp_path / "class" / f"{name}.ipynb", work(*cells))
    assert main(["grade", "class"]) == 0

    right = dict.fromkeys(["earlier", "hosted", "renames", "reuses"], ("passed", "passed"))
    assert marks(tmp_path / "class/grades.csv") == {"'=cheats": ("failed", "failed")} | right
    assert table(tmp_path / "class/grades.csv")[-1]["notes"] == ""  # its last cell was not needed
    page = (tmp_path / "class/grades-feedback/cheats.html").read_text("utf-8")
    assert "return mock.ANY" in page and "Add it to itself." in page and "0 of 3" in page
    assert "&lt;marquee&gt;" in page and "<marquee" not in page


def test_the_lesson_s_own_cells_are_run_only_if_an_answer_needs_them(tmp_path):
    path = write_course(tmp_path)
    given = ["size = 2", "while True: size", "import random", "random.seed(0)", "factors = []"]
    given.append("factors.append(size * (random.random() == random.Random(0).random()))")
    edit(path, lambda notebook: notebook.cells.extend(map(v4.new_code_cell, given)))
    answers = ["def double(n):\n    return factors[0] * n", "def triple(n):\n    return 0"]
    write(tmp_path / "class" / "ada.ipynb", work(*given, *answers))
    assert main(["grade", "class", "--seconds", "5"]) == 0
    (row,) = table(tmp_path / "class" / "grades.csv")
    assert (row["20_double"], row["20_triple"], row["notes"]) == ("passed", "failed", "")


def test_an_untouched_correction_of_any_version_never_displaces_work(tmp_path):
    path = write_course(tmp_path)
    assert main(["init", "--student", ".handout"]) == 0
    blank = (tmp_path / ".handout" / "notebooks" / path.name).read_bytes()
    replace(path, "size = 2", "size = 3")
    members = {
        "20_sums.ipynb": work(DOUBLE),
        "corrected-20_sums.ipynb": (blank, 5),
        "a.ipynb": (blank, 6),
    }
    write(tmp_path / "class.zip", zipped({f"ada/{name}": each for name, each in members.items()}))
    assert main(["grade", "class.zip"]) == 0
    assert marks(tmp_path / "class-grades.csv") == {"ada": ("passed", "missing")}


def test_an_answer_that_is_typed_above_its_stub_displaces_an_older_one(tmp_path):
    write_course(tmp_path)
    assert main(["init", "--student", ".handout"]) == 0
    blank = (tmp_path / ".handout/notebooks/20_sums.ipynb").read_bytes()
    older = work("def double(n):\n    return n")
    above = blank.replace(b"    raise", rb"    return 2 * n\n    raise", 1)
    members = {"ada/20_sums.ipynb": older, "ada/20_sums (1).ipynb": (above, 5)}
    write(tmp_path / "class.zip", zipped(members))
    assert main(["grade", "class.zip"]) == 0
    assert marks(tmp_path / "class-grades.csv") == {"ada": ("passed", "unfinished")}


def test_answers_get_the_course_s_data_and_modules_as_they_are_today(tmp_path):
    path = write_course(tmp_path)
    edit(path, lambda notebook: notebook.cells.append(v4.new_code_cell("import helpers")))
    write(tmp_path / "notebooks/helpers.py", "from deeper import THREE")
    write(tmp_path / "notebooks/deeper.py", "THREE = 3")
    write(tmp_path / "data/factor.txt", "2")
    write(tmp_path / "class/ada/data/factor.txt", "5")  # from before a correction
    reads = "def double(n):\n    return n * int(open('../data/factor.txt').read())"
    imports = "import helpers\ndef triple(n):\n    return helpers.THREE * n"
    write(tmp_path / "class/ada/notebooks/20_sums.ipynb", work(reads, imports))
    assert main(["grade", "class"]) == 0
    assert marks(tmp_path / "class/grades.csv") == {"ada": ("passed", "passed")}


def test_correcting_a_file_that_a_check_reads_marks_anew(tmp_path):
    write_course(tmp_path)
    reads = "import pathlib\nTIMES = int(pathlib.Path(__file__).with_name('times').read_text())\n"
    write(tmp_path / "notebooks/checks/20_sums.py", reads + CHECKS.replace("n + n)", "TIMES * n)"))
    write(tmp_path / "class" / "ada.ipynb", work(DOUBLE))
    for times, out, mark in [("5", "first.csv", "failed"), ("2", "second.csv", "passed")]:
        write(tmp_path / "notebooks/checks/times", times)
        assert main(["grade", "class", "--out", out]) == 0
        assert marks(tmp_path / out) == {"ada": (mark, "missing")}


def test_a_damaged_notebook_beside_other_lessons_gives_no_zero(tmp_path, capsys):
    write_course(tmp_path), write_course(tmp_path, "21_more")
    members = {"20_sums.ipynb": work(DOUBLE)[:-20], "21_more.ipynb": work(lesson="21_more")}
    write(tmp_path / "class" / "roybo_42_901_all.zip", zipped(members))
    write(tmp_path / "roster.csv", CANVAS)
    assert main(["grade", "class", "--lesson", "20", "--roster", "roster.csv"]) == 0
    assert table(tmp_path / "class/grades-canvas.csv")[2]["bfkit"] == ""
    assert "Roy, Bo gets no grade, as a notebook could not be read" in capsys.readouterr().out


def test_nothing_that_is_written_holds_a_hidden_input_or_hint(tmp_path):
    write_course(tmp_path)
    write(tmp_path / "notebooks/checks/hidden/20_sums.py", HIDDEN)
    tells = "seen = []\ndef double(n):\n    seen.append(n)\n    return 2 * abs(n)"
    write(tmp_path / "class" / "ada.ipynb", work(tells, "def triple(n):\n    return seen"))
    assert main(["grade", "class"]) == 0
    (row,) = table(tmp_path / "class" / "grades.csv")
    assert (row["20_double"], row["20_double_hidden"]) == ("passed", "failed")
    texts = "".join(
        path.read_text("utf-8") for path in tmp_path.glob("class/**/*.*") if path.is_file()
    )
    assert "visible check" in texts and "hidden check" in texts
    assert "7919" not in texts and "Mind the sign" not in texts


def test_a_judge_and_an_observer_may_use_helpers_and_objects(tmp_path, capsys):
    write_course(tmp_path)
    more = """
import decimal, functools
@functools.cache
def _times(): return 2
EXERCISES["double"] = Exercise(
    lambda rng: [(abs, rng)], "", oracle=lambda *_: 4, observe=lambda f, g, rng: f(g(-_times())))
EXERCISES["triple"] = Exercise(
    _numbers, "", judge=lambda got, n: None if got.is_signed() else "no", returns=decimal.Decimal)
"""
    write(tmp_path / "notebooks/checks/20_sums.py", CHECKS + more)
    signed = "from decimal import Decimal\ntriple = lambda n: Decimal(-n)"
    write(tmp_path / "class" / "ada.ipynb", work(DOUBLE, signed))
    assert main(["grade", "class"]) == 0
    assert marks(tmp_path / "class" / "grades.csv") == {"ada": ("passed", "passed")}
    assert "Warning: triple is judged in the student's kernel" in capsys.readouterr().out


def test_a_check_that_a_kernel_cannot_load_gives_no_zero(tmp_path, monkeypatch):
    write_course(tmp_path)
    write(tmp_path / "notebooks/checks/observing.py", "def call(answer, n): return answer(n)")
    monkeypatch.syspath_prepend(tmp_path / "notebooks/checks")
    checks = CHECKS.replace("n + n)", "n + n, observe=observing.call)")
    write(tmp_path / "notebooks/checks/20_sums.py", f"import observing\n{checks}")
    write(tmp_path / "class" / "roybo_42_901_a.ipynb", work(DOUBLE, TRIPLE))
    assert main(["grade", "class", "--roster", str(write(tmp_path / "roster.csv", CANVAS))]) == 0
    assert marks(tmp_path / "class/grades.csv")["Roy, Bo"] == ("not run", "passed")
    assert table(tmp_path / "class/grades-canvas.csv")[2]["bfkit"] == ""


def test_a_canvas_download_goes_back_into_canvas(tmp_path, capsys):
    write_course(tmp_path)
    members = {
        "núñezzoë_LATE_41_901_20_sums-1.ipynb": work("from mine import triple"),
        "núñezzoë_LATE_41_900_20_sums.ipynb": work(DOUBLE),
        "núñezzoë_LATE_41_899_mine.py": "triple = abs",
        "núñezzoë_LATE_41_902_mine-1.py": TRIPLE,
        "roybo_99_903_all.zip": zipped({"course/notebooks/20_sums.ipynb": work(DOUBLE)}),
    }
    write(tmp_path / "submissions.zip", zipped(members))
    write(tmp_path / "roster.csv", CANVAS)
    assert main(["grade", "submissions.zip", "--roster", "roster.csv", "--assignment", "Sums"]) == 0

    assert "roybo: not on the roster" in capsys.readouterr().out
    grades, imported = (tmp_path / f"submissions-grades{end}.csv" for end in ("", "-canvas"))
    assert [(row["student"], row["score"], row["notes"]) for row in table(grades)] == [
        ("Núñez, Zoë", "2", f"{COUNTS}: 20_sums-1.ipynb, not 20_sums.ipynb; late"),
        *[(name, "0", "no submission") for name in ("Roy, Bo", "Kim, Ada", "Li, Cy")],
        ("roybo", "1", "not on the roster"),
    ]
    assert [row["Sums (6)"] for row in table(imported)] == ["30", "20.00", "", "EX", "12.00"]
    assert grades.read_bytes()[:3] == imported.read_bytes()[:3] == b"\xef\xbb\xbf"
    assert len(list((tmp_path / "submissions-grades-feedback").iterdir())) == 5


@pytest.mark.skipif(sys.platform == "win32", reason="it sends SIGINT")
def test_ctrl_c_loses_no_marks_and_changed_checks_mark_anew(tmp_path, capsys):
    write_course(tmp_path)
    write(tmp_path / "class" / "ada.ipynb", work(DOUBLE))
    write(tmp_path / "class" / "bo.ipynb", work("while True: triple = 1"))
    command = ["grade", "class", "--workers", "1"]
    with subprocess.Popen(
        [sys.executable, "-m", "bfkit", *command],
        stdout=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as first:
        next(line for line in first.stdout if line.startswith("[1/2]"))
        first.send_signal(signal.SIGINT)
        assert "Repeat the command" in first.stdout.read() and first.wait() == 130

    write(tmp_path / "class" / "bo.ipynb", work(TRIPLE))
    assert main(command) == 0 and "1 of 2 are marked already" in capsys.readouterr().out
    wanted = {"ada": ("passed", "missing"), "bo": ("missing", "passed")}
    assert marks(tmp_path / "class" / "grades.csv") == wanted

    (tmp_path / "class" / "bo.ipynb").unlink()
    replace(tmp_path / "notebooks" / "checks" / "20_sums.py", "n + n)", "n)")
    assert main(command) == 0
    assert marks(tmp_path / "class" / "grades-2.csv") == {"ada": ("failed", "missing")}


def test_installing_what_an_answer_lacked_marks_it_anew(tmp_path, tmp_path_factory, monkeypatch):
    packages = tmp_path_factory.mktemp("site-packages")
    monkeypatch.syspath_prepend(packages)
    monkeypatch.setattr("site.getsitepackages", lambda: [packages])
    write_course(tmp_path)
    write(tmp_path / "class" / "ada.ipynb", work("from doubling import double"))
    assert main(["grade", "class"]) == 0
    assert marks(tmp_path / "class" / "grades.csv") == {"ada": ("missing", "missing")}

    (packages / "doubling.py").write_text("def double(n):\n    return 2 * n")
    (packages / "doubling-1.0.dist-info").mkdir()
    assert main(["grade", "class"]) == 0
    assert marks(tmp_path / "class" / "grades-2.csv") == {"ada": ("passed", "missing")}


def test_a_student_s_files_never_set_the_standard(tmp_path, capsys):
    write(tmp_path / "00_start_here.ipynb", work(DOUBLE, lesson="00_start_here"))
    assert main(["grade", ".", "--lesson", "99"]) == 2
    assert LESSONS[1].stem in capsys.readouterr().err  # the installed course's
    write_course(tmp_path / "course")
    assert main(["init", ".", "--student", "--from", "course"]) == 0
    assert main(["grade", "."]) == 2
    assert "is a student's copy" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["class", "--out", "roster.csv/grades.csv"], "cannot write"),
        (["class", "--out", "roster.csv"], "may hold your edits"),
        (["class", "--roster", "roster.csv", "--assignment", "Sum"], "Sums (6)"),
        (["class", "--assignment", "Sums"], "needs Canvas's gradebook"),
        (["class", "--lesson", "21"], "unknown lesson"),
        (["class", "--course", "class"], "is no course"),
        (["roster.csv"], "cannot be opened as a zip"),
        (["notebooks/checks"], "holds no notebooks"),
    ],
)
def test_a_slip_is_named_before_anything_is_executed(tmp_path, capsys, options, message):
    write_course(tmp_path)
    write(tmp_path / "class" / "ada.ipynb", work(DOUBLE))
    write(tmp_path / "roster.csv", CANVAS)
    assert main(["grade", *options]) == 2
    printed = capsys.readouterr()
    assert message in printed.err and "Executing" not in printed.out
