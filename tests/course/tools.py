"""A course of one quick lesson, and submissions to it."""

import csv
import io
import zipfile

from nbformat import v4
from papermill import cli

from bfkit.lesson import notebook_files
from tests.notebooks.tools import write_lesson

LESSON = "20_sums"
CHECKS = """from bfkit.lesson.exercises import Exercise

def _numbers(rng):
    return [(3,), (int(rng.integers(4, 99)),)]

EXERCISES = {
    "triple": Exercise(_numbers, "Add it again.", oracle=lambda n: n + n + n, points=2),
    "double": Exercise(_numbers, "Add it to itself.", oracle=lambda n: n + n),
}
"""
DOUBLE, TRIPLE = "def double(n):\n    return 2 * n", "def triple(n):\n    return 3 * n"


def papermill(*arguments):
    """Plain papermill's command line, in this process."""
    cli.papermill.main([str(argument) for argument in arguments], standalone_mode=False)


def solution(code):
    first, body = code.split("\n", 1)
    source = f"{first}\n    # BEGIN SOLUTION\n{body}\n    # END SOLUTION"
    return v4.new_code_cell(source, metadata={"tags": ["solution"]})


def edit(path, change):
    notebook = notebook_files.read_notebook(path)
    change(notebook)
    notebook_files.write_notebook(path, notebook)


def replace(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def write_course(root, name=LESSON):
    path = write_lesson(root / "notebooks" / f"{name}.ipynb")
    cells = [solution(DOUBLE), v4.new_code_cell("page.check(double)")]
    cells += [solution(TRIPLE), v4.new_code_cell("page.check(triple)")]
    edit(path, lambda notebook: notebook.cells.extend(cells))
    write(root / "notebooks" / "checks" / f"{name}.py", CHECKS)
    write(root / "notebooks" / "course.toml", 'title = "Sums & <products>"')
    return path


def work(*sources, lesson=LESSON):
    """A notebook that names its lesson without taking the time to begin it."""
    cells = [v4.new_code_cell(source) for source in (f"# lesson.begin({lesson!r})", *sources)]
    return notebook_files.notebook_bytes(v4.new_notebook(cells=cells))


QUESTION = "**Question `why` (3 points).** Why? Rubric: a reason.\n\n"


def add_question(path):
    source = f"{QUESTION}# BEGIN SOLUTION\nThe model answer.\n# END SOLUTION"
    cell = v4.new_markdown_cell(source, metadata={"tags": ["written", "solution"]})
    edit(path, lambda notebook: notebook.cells.append(cell))


def essay(text, *more, lesson=LESSON):
    """A notebook that answers the question, in its own cell and in `more` below."""
    cells = [v4.new_code_cell(f"# lesson.begin({lesson!r})")]
    cells += map(v4.new_markdown_cell, [f"{QUESTION}*Your answer:* {text}", *more])
    return notebook_files.notebook_bytes(v4.new_notebook(cells=cells))


def zipped(members):
    """`members` maps a name to its bytes, or to those and the day of the month it was saved."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, member in members.items():
            content, day = member if isinstance(member, tuple) else (member, 1)
            archive.writestr(zipfile.ZipInfo(name, (2025, 3, day, 12, 0, 0)), content)
    return buffer.getvalue()


def table(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines(keepends=True)))


def type_marks(path, points, comment=""):
    """Fill a file of written marks, with the `points` of each student named there."""
    rows = [
        row | {"points": points.get(row["student"], ""), "comment": comment} for row in table(path)
    ]
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
