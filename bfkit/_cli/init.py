"""`bfkit init`: copy a course into a folder, or bring an earlier copy up to date."""

import tempfile
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bfkit._course import archives, copying
from bfkit._course.course import Course, find_course
from bfkit._support import files
from bfkit.errors import InputError
from bfkit.lesson import locations

Source = Annotated[Path | None, Parameter(name="--from")]


def _course_in(source: Path, scratch: Path) -> Course:
    """The course in a folder or a zip, inside any folders that wrap it."""
    if locations.lessons_folder(source):
        return find_course(source)
    for name, path in archives.members(source, scratch):
        files.write_bytes(scratch / "course" / name, path.read_bytes())
    found = list(filter(locations.lessons_in, scratch.glob("course/**/notebooks")))
    if len(found) != 1:
        raise InputError(f"{source} must hold one course, with its lessons in notebooks/")
    return find_course(found[0])


def init(folder: Path, /, *, student: bool = False, source: Source = None) -> None:
    """Copy the lessons and data into a folder. Repeat it to update: an edit is never replaced.

    Args:
        folder: Where the copy goes.
        student: Leave out solutions, oracles and hidden checks.
        source: A course's folder or zip. By default the installed course; with --student, an
            instructor's course in the working folder comes first.
    """
    if student and not source and locations.lessons_folder(Path.cwd()):
        here = find_course().root
        source = None if here == folder.resolve() or copying.is_students(here) else here
    if source and source.resolve() == folder.resolve():
        raise InputError(f"{folder} cannot be a copy of itself; name another folder")
    if not source and not copying.record_of(folder)["from_package"]:
        raise InputError(f"{folder} came from an instructor's course; name that with --from")
    with tempfile.TemporaryDirectory() as scratch:
        course = _course_in(source or locations.SHIPPED, Path(scratch))
        print(f"From {'the installed course' if course.is_installed else source}.")
        if student := student or copying.is_students(folder) or copying.is_students(course.root):
            contents = copying.student_course(course, course.lessons())
        else:
            contents = {name: path.read_bytes() for name, path in course.files().items()}
    copying.update(folder, contents, course, student)
    print(f"The course is in {folder}. There, run `jupyter lab notebooks` or `bfkit run`.")
