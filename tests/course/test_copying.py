"""`bfkit init`: what a copy holds, and how a later one updates it."""

import shutil

import pytest
from nbformat import v4

from bfkit._cli.main import main
from bfkit._course.course import find_course
from bfkit.lesson import checks, locations, notebook_files
from tests.course.tools import CHECKS, DOUBLE, edit, replace, write, write_course, zipped
from tests.mutations import refusals
from tests.notebooks.tools import LESSONS


@pytest.fixture
def mine(tmp_path):
    return write_course(tmp_path / "course").parent


def send():
    return main(["init", "ada", "--student", "--from", "course"])


def contents(folder):
    found = filter(lambda path: path.is_file(), folder.rglob("[!.]*"))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


def add_prose(path, text):
    edit(path, lambda notebook: notebook.cells.append(v4.new_markdown_cell(text)))


def test_init_never_overwrites_an_edited_lesson(tmp_path, capsys):
    assert main(["init", str(tmp_path)]) == 0
    edited, deleted = (tmp_path / "notebooks" / path.name for path in LESSONS[:2])
    edited.write_text("my work")
    deleted.unlink()
    assert main(["init", str(tmp_path)]) == 0
    assert edited.read_text() == "my work"
    assert deleted.read_bytes() == LESSONS[1].read_bytes()
    assert f"Kept your version of {edited}\n" in capsys.readouterr().out


def test_a_student_gets_what_the_lessons_need_and_nothing_else(tmp_path, mine, capsys):
    add_prose(
        mine / "20_sums.ipynb", "![](pictures/a.png)\n```python\nimport tools\n```<!-- b.png -->"
    )
    for name in ("pictures/a.png", "a.png", "b.png", "tools.py", "answers.py", "../data/task.csv"):
        write(mine / name, "")
    write(mine / "tools.py", "import units"), write(mine / "units.py", "import tools")
    write(mine / "checks" / "hidden" / "20_sums.py", CHECKS)
    for name in ("draft.ipynb", "../data/executed.ipynb"):
        shutil.copy(mine / "20_sums.ipynb", mine / name)
    assert send() == 0

    beside = [".originals/20_sums.ipynb", "20_sums.ipynb", "checks/20_sums.py.gz", "course.toml"]
    wanted = [f"notebooks/{name}" for name in [*beside, "pictures/a.png", "tools.py", "units.py"]]
    assert sorted(contents(tmp_path / "ada")) == ["data/task.csv", *wanted]
    assert capsys.readouterr().out.count("Left out") == 5


def test_a_correction_replaces_what_was_only_run_and_spares_every_edit(tmp_path, mine):
    for name in ("21_run", "22_dropped", "23_dropped_but_edited"):
        write_course(mine.parent, name)
    assert send() == 0
    hers = tmp_path / "ada" / "notebooks"

    def run_and_save(notebook):
        notebook.metadata.language_info = {"name": "python", "version": "3.12"}
        notebook.cells[1].outputs = [v4.new_output("stream", text="hello")]
        notebook.cells.append(v4.new_code_cell(""))

    edit(hers / "21_run.ipynb", run_and_save)
    for name in ("20_sums", "23_dropped_but_edited"):
        add_prose(hers / f"{name}.ipynb", "My notes.")
    before = contents(hers)
    assert send() == 0 and contents(hers) == before

    write(mine / "course.toml", 'lessons = ["20_sums", "21_run"]')
    for name in ("20_sums", "21_run"):
        add_prose(mine / f"{name}.ipynb", "An erratum.")
    assert send() == 0
    after = contents(hers)
    assert b"erratum" in after["21_run.ipynb"] and b"erratum" in after["corrected-20_sums.ipynb"]
    for name in (
        "20_sums.ipynb",
        "23_dropped_but_edited.ipynb",
        "checks/23_dropped_but_edited.py.gz",
    ):
        assert after[name] == before[name]
    assert not [name for name in after if "22_" in name]

    add_prose(hers / "corrected-20_sums.ipynb", "More of my notes.")
    add_prose(mine / "20_sums.ipynb", "A second erratum.")
    assert [send(), send()] == [0, 0]
    assert b"More of my notes" in contents(hers)["corrected-20_sums.ipynb"]
    assert [path.name for path in hers.glob("corrected-?-*")] == ["corrected-2-20_sums.ipynb"]


def test_a_student_updates_from_a_zip_and_never_gets_another_course(tmp_path, mine, capsys):
    assert send() == 0
    shutil.copytree(tmp_path / "ada", tmp_path / "bo")
    add_prose(mine / "20_sums.ipynb", "An erratum.")
    assert send() == 0
    members = {f"spring/{name}": content for name, content in contents(tmp_path / "ada").items()}
    write(tmp_path / "spring.zip", zipped(members))
    assert main(["init", "bo", "--from", "spring.zip"]) == 0
    assert contents(tmp_path / "bo") == contents(tmp_path / "ada")

    assert main(["init", "bo"]) == 2
    assert "--from" in capsys.readouterr().err
    assert main(["init", "bo", "--from", "course"]) == 0
    assert contents(tmp_path / "bo") == contents(tmp_path / "ada")


def test_a_student_s_own_work_is_not_the_source_of_a_fresh_copy(tmp_path, mine, monkeypatch):
    assert send() == 0
    monkeypatch.chdir(tmp_path / "ada")
    monkeypatch.setattr(locations, "SHIPPED", write_course(tmp_path / "other", "21_b").parents[1])
    assert main(["init", "--student", "../fresh"]) == 0
    assert [path.stem for path in tmp_path.glob("fresh/notebooks/*.ipynb")] == ["21_b"]


def test_without_a_record_every_file_that_differs_is_kept(tmp_path, mine):
    assert send() == 0
    (tmp_path / "ada/notebooks/.copied.json").unlink()
    add_prose(mine / "20_sums.ipynb", "An erratum.")
    assert main(["init", "ada", "--from", "course"]) == 0
    hers = contents(tmp_path / "ada" / "notebooks")
    assert b"erratum" not in hers["20_sums.ipynb"] and b"erratum" in hers["corrected-20_sums.ipynb"]
    assert b"SOLUTION" not in hers["corrected-20_sums.ipynb"]


def test_a_correction_names_the_cells_that_changed_and_not_the_student_s(tmp_path, mine, capsys):
    add_prose(mine / "20_sums.ipynb", "A wrong remark.")
    assert send() == 0
    replace(tmp_path / "ada/notebooks/20_sums.ipynb", "raise NotImplementedError", "return 1")
    edit(mine / "20_sums.ipynb", lambda notebook: notebook.cells.pop())
    replace(mine / "20_sums.ipynb", "def triple(n)", "def triple(n=0)")
    capsys.readouterr()
    assert send() == 0
    cells = [line for line in capsys.readouterr().out.splitlines() if " cell: " in line]
    assert "new or changed cell: def triple(n=0)" in cells[0] and "A wrong remark." in cells[-1]
    assert "double" not in "".join(cells)


def test_a_dropped_lesson_leaves_no_dead_link_and_is_missed(tmp_path, mine, capsys):
    for name in ("21_b", "22_c"):
        write_course(mine.parent, name)
    links = (
        "[lesson 21](21_b.ipynb) and [22](./22_c.ipynb#end).\n\n[a](../docs/a.md) `[b](21_b.ipynb)`"
    )
    add_prose(mine / "20_sums.ipynb", f"**Before this:** {links} takes 10 minutes.")
    write(mine / "course.toml", 'lessons = ["20_sums", "22_c"]')
    assert send() == 0
    text = notebook_files.read_notebook(tmp_path / "ada/notebooks/20_sums.ipynb").cells[-1].source
    assert "** lesson 21 and [22](./22_c.ipynb#end).\n\na `[b](21_b.ipynb)`" in text
    (warning,) = (line for line in capsys.readouterr().out.splitlines() if "Warning" in line)
    assert "20_sums.ipynb builds on lesson 21" in warning


def test_answers_to_predictions_stay_unless_the_instructor_hides_them(tmp_path, mine):
    add_prose(mine / "20_sums.ipynb", "<details><summary>The answer</summary>Twelve.</details>")
    assert send() == 0 and b"Twelve" in contents(tmp_path / "ada")["notebooks/20_sums.ipynb"]
    write(mine / "course.toml", "hide_answers = true")
    assert send() == 0 and b"Twelve" not in contents(tmp_path / "ada")["notebooks/20_sums.ipynb"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("course.toml", "title = Sums", 'write lines like title = "My course"'),
        ("course.toml", 'titel = "Sums"', "Did you mean 'title'"),
        ("course.toml", 'lessons = ["20_sum"]', "Did you mean '20_sums'"),
        ("course.toml", "lessons = 20", "lessons cannot be 20"),
        ("course.toml", "format_version = 2", "upgrade bfkit"),
        ("checks/20_sums.py", "\nEXERCISES = {'a': Exercise()}", "line 2: NameError"),
        ("checks/20_sums.py", "EXERCISE = {}", "needs a line like EXERCISES"),
        ("checks/20_sums.py", CHECKS.replace("points=2", "points='2'"), "points for triple"),
        ("checks/20_sums.py", CHECKS.replace('"double"', '"doubel"'), "not in checks/20_sums.py"),
        ("checks/hidden/20_sum.py", CHECKS, "Did you mean '20_sums'"),
        ("checks/hidden/20_sums.py", CHECKS.replace('"double"', '"half"'), "checks half, which"),
        ("21_copy.ipynb", None, "both call lesson.begin"),
    ],
)
def test_a_slip_in_the_course_is_named_and_nothing_is_sent(
    tmp_path, mine, capsys, name, content, message
):
    write(mine / name, content or (mine / "20_sums.ipynb").read_bytes())
    assert send() == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "ada").exists()


@pytest.mark.parametrize(
    "code",
    [
        DOUBLE,
        "double = lambda n: 2 * n",
        "class double:\n    times = 2",
        f"def other():\n    raise NotImplementedError\n{DOUBLE}",
    ],
)
def test_an_answer_without_marks_is_not_sent(mine, capsys, code):
    edit(mine / "20_sums.ipynb", lambda notebook: notebook.cells.insert(2, v4.new_code_cell(code)))
    assert send() == 2
    assert "cell 3: double would be handed out as it stands" in capsys.readouterr().err


def test_the_student_version_never_goes_into_a_folder_with_solutions(tmp_path, mine, capsys):
    before = contents(tmp_path / "course")
    write_course(tmp_path / "other")
    assert main(["init", "course", "--student", "--from", "other"]) == 2
    assert "holds solutions" in capsys.readouterr().err
    assert contents(tmp_path / "course") == before


def test_a_class_is_graded_on_what_the_notebook_defines_in_its_order(mine):
    path = mine / "20_sums.ipynb"

    def graded():
        course = find_course(mine)
        return [(check.label, check.exercise.points) for check in course.graded(*course.lessons())]

    assert graded() == [("double", 1), ("triple", 2)]
    replace(path, "def double", "def other")
    path.rename(mine / "05_renumbered.ipynb")
    write(mine / "checks" / "20_sums.py", CHECKS + "RETIRED = {'other': EXERCISES['double']}")
    assert graded() == [("triple", 2)]


def test_a_folder_s_checks_come_first_and_an_older_copy_still_finds_its_own(tmp_path):
    name = LESSONS[0].stem
    write(
        tmp_path / "notebooks/checks" / f"{name}.py",
        CHECKS + "RETIRED = {'old': EXERCISES['double']}",
    )
    assert checks.exercises_of(name).keys() == {"double", "triple"}
    assert checks.exercises_of(name, retired=True).keys() == {"double", "triple", "old"}


def test_a_damaged_manifest_is_read_or_refused(mine):
    raw = b'format_version = 1\ntitle = "Sums"\nlessons = ["20_sums"]\n'
    assert refusals(lambda _: find_course(mine).paths, mine / "course.toml", raw)
