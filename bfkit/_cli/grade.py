"""`bfkit grade`: mark the exercises of submitted notebooks."""

import itertools
import tempfile
from pathlib import Path

import joblib

from bfkit._course import copying, marking, submissions
from bfkit._course.course import Course, Lesson, find_course
from bfkit._course.gradebook import Gradebook
from bfkit._course.kernel import Kernels
from bfkit._course.roster import Roster
from bfkit._support import validate
from bfkit.errors import InputError
from bfkit.lesson import locations


def _course_to_grade_by(named: Path | None) -> Course:
    """Never a student's files that happen to lie in the working folder."""
    course = find_course(named)
    is_students = copying.is_students(course.root)
    if is_students and (named or not copying.record_of(course.root)["from_package"]):
        raise InputError(f"{course.root} is a student's copy; name your own course with --course")
    is_loose = course.folder == course.root and not (course.folder / "checks").is_dir()
    return find_course(locations.SHIPPED) if not named and (is_loose or is_students) else course


def _lessons_to_grade(
    lessons: list[Lesson], wanted: tuple[str, ...], sent: list[submissions.Submission]
) -> list[Lesson]:
    """The `wanted` lessons, or else those that someone worked on. Other work gets a note."""
    stems = {lesson.path.stem: lesson.name for lesson in lessons}
    work = [(one, upload) for one in sent for upload in one.counted.values()]
    names = {stems[locations.choose_lesson(text, stems)] for text in wanted}
    names = names or {u.lesson for _, u in work if u.effort} or {u.lesson for _, u in work}
    for one, upload in work:
        if upload.effort and upload.lesson not in names:
            one.notes.append(f"{upload.name}: this lesson is not being graded")
    return [lesson for lesson in lessons if lesson.name in names]


def grade(
    download: Path,
    /,
    *,
    course: Path | None = None,
    lesson: tuple[str, ...] = (),
    roster: Path | None = None,
    assignment: str | None = None,
    written: tuple[Path, ...] = (),
    seed: int = 1,
    seconds: float = 300,
    workers: int | None = None,
    out: Path | None = None,
    unconfined: bool = False,
) -> None:
    """Mark the exercises of submitted notebooks. The students' code runs confined.

    Args:
        download: The submissions, as a zip or a folder.
        course: Your course's folder. By default the one here, else the installed one.
        lesson: One that counts; it may be repeated. By default each that someone worked on.
        roster: A CSV file from Canvas or Moodle, or a table of names.
        assignment: The column of Canvas's gradebook to fill.
        written: A file of typed marks, if it does not lie beside the grades under its own name.
        seed: It draws the checks' inputs.
        seconds: The time for one notebook's cells.
        workers: How many notebooks are marked at once. By default one for each core.
        out: The table of marks. By default FOLDER/grades.csv, or ZIP-grades.csv.
        unconfined: Run the students' code with all of your rights.
    """
    seed, seconds = validate.whole("--seed", seed, 0), validate.number("--seconds", seconds, 1)
    cores = joblib.cpu_count(only_physical_cores=True)
    workers = validate.whole("--workers", cores if workers is None else workers, 1)
    taught, listed = _course_to_grade_by(course), Roster(roster, assignment)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        lessons = taught.lessons()
        sent = submissions.collect(download, Path(scratch), lessons, listed)
        book = Gradebook(download, out, written)
        kernels = Kernels(taught.folder, [download, book.folder, Path(scratch)], unconfined)
        for one in filter(lambda one: one.notes, sent):
            print(f"{one.student.name}: {'; '.join(one.notes)}")
        if not any(one.counted for one in sent):
            raise InputError(f"{download} holds no notebooks of the lessons in {taught.folder}")
        lessons = _lessons_to_grade(lessons, lesson, sent)
        markers = [marking.Marker(taught, each, seed, seconds) for each in lessons]
        if not (total := sum(marker.points for marker in markers)):
            raise InputError(f"these lessons have no checks with points in {taught.folder}/checks")
        marks = marking.mark_class(sent, markers, kernels, book.folder / ".bfkit-marks", workers)
    for one, marker in itertools.product(sent, markers):
        book.add(one, marker, marks.get((one, marker)))
    book.write(taught.title, total)
    book.write_answers()
    if listed.system:
        book.write_import(listed, total)
    if listed.system == "canvas" and not assignment:
        print("In Canvas, an import makes a new assignment. To fill another, add --assignment.")
