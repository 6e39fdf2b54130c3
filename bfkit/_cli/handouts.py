"""`bfkit handouts`: write the lessons as HTML, PDF and student notebooks."""

import os
from pathlib import Path

from bfkit._course.course import MANIFEST, Course, find_course
from bfkit._course.handouts import write_handouts
from bfkit.errors import InputError
from bfkit.lesson.locations import lessons_in


def _find_notebooks(source: Path | None) -> tuple[list[Path], Course]:
    """One notebook, or the lessons in a course or a run, and the course that they belong to."""
    if source is None or (source / "notebooks").is_dir() or (source / MANIFEST).exists():
        return (course := find_course(source)).paths, course
    # A lesson, and a run of it, lie at most this deep in their course.
    around = (folder for folder in source.resolve().parents[:4] if lessons_in(folder / "notebooks"))
    course = find_course(next(around, None))
    if source.is_file():
        return [source], course
    folders = [source, *(summary.parent for summary in source.rglob("summary.json"))]
    found = [path for folder in folders for path in folder.glob("*.ipynb")]
    latest = {path.stem: path for path in sorted(found, key=os.path.getmtime)}
    if not latest:
        raise InputError(f"there are no notebooks at {source}; name a course or a folder of runs")
    order = dict.fromkeys([*(path.stem for path in course.paths), *sorted(latest)])
    return [latest[stem] for stem in order if stem in latest], course


def handouts(
    source: Path | None = None,
    /,
    *,
    student: bool = False,
    pdf: bool = False,
    out: Path | None = None,
) -> None:
    """Write the lessons as HTML, PDF and student notebooks.

    Args:
        source: A course, a folder of runs or a notebook. By default the course here, as stored.
        student: Leave out the solutions, and add notebooks with stubs.
        pdf: Write PDFs too. This needs Chromium, Chrome or Edge.
        out: The folder to write. By default handouts, or handouts-student.
    """
    paths, course = _find_notebooks(source)
    out = out or Path("handouts-student" if student else "handouts")
    index = write_handouts(paths, out, course, student=student, pdf=pdf)
    print(f"The whole course, with each lesson beside it: {index}")
