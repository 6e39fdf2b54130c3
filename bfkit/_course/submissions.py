"""A download as one submission for each student: whose each file is, and which copy counts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from posixpath import basename, dirname
from typing import NamedTuple

from nbformat import NotebookNode

from bfkit._course import archives
from bfkit._course.course import CORRECTED, Lesson
from bfkit._course.roster import Roster, Student
from bfkit._course.student_version import STUB
from bfkit.errors import InputError
from bfkit.lesson import notebook_files

# NAME_LATE_USER_FILE_original, or anon_CODE for NAME and USER. Typed text has no file number.
_CANVAS_NAME = re.compile(r"(?P<name>[\w\x80-\U0010ffff]*?)(?P<late>(?:^|_)(?:LATE|late))?")
_CANVAS_NUMBERS = re.compile(
    r"(?:^|_)(?=(?P<id>[1-9]\d*|anon_[^\W_]+)_"
    r"(?:(?P<serial>[1-9]\d{2,})_(?P<rest>.+)|(?:text|link)\.html)$)"
)
# A folder, or the start of a file's name. Older versions end the folder with `_`.
_MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<id>\d+))?_assignsubmission_[a-z]+_?(?P<rest>.*)")
_COPY_MARK = re.compile(rf"^{CORRECTED}(\d+-)?|( \(\d+\)|-Copy\d+| - Copy| copy( \d+)?)+$")
_OUR_PAGE = re.compile(r"(-feedback/[^/]*|-answers)\.html$")
_OUR_RUN = re.compile(r"(^|/)runs/(.*/)?summary\.json$")
_DEEPEST = 5


class Upload(NamedTuple):
    """One file of a download."""

    name: str  # its path in the download, where a zip is a folder; later, in its sender's files
    path: Path  # where it can be read
    fault: str = ""  # why it cannot be read as a zip or a lesson
    lesson: str = ""  # the lesson that it is a copy of
    notebook: NotebookNode = None
    effort: int = 0  # 2 if a stub was answered or none is left, 1 if there is other work
    student: Student = Student("")
    serial: int = 0  # Canvas numbers files as they arrive
    late: bool = False


@dataclass(eq=False)
class Submission:
    student: Student
    uploads: list[Upload] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    counted: dict[str, Upload] = field(default_factory=dict)  # by lesson


def _unpacked(source: Path, scratch: Path, inside: Sequence[str] = ()) -> Iterator[Upload]:
    """The files of a folder or a zip, which lies `inside` other zips, and of the zips in it."""
    if len(inside) > _DEEPEST:
        raise InputError("it lies inside too many other zips")
    for name, path in archives.members(source, scratch):
        upload = Upload("/".join([*inside, name]), path)
        try:
            is_zip = name.lower().endswith(".zip")
            yield from _unpacked(path, scratch, [*inside, name]) if is_zip else [upload]
        except InputError as error:
            yield upload._replace(fault=str(error).replace(str(path), "it"))


def _definitions(code: str) -> list[tuple[str, str]]:
    """The name and the body of each function and class."""
    _, *parts = re.split(r"^(?:def|class) +(\w+)", code, flags=re.M)
    return list(zip(parts[::2], parts[1::2]))


def _is_answered(body: str, given: str) -> bool:
    """Its stub is gone, or stays under a new `return`."""
    returns = [len(re.findall(r"^\s+return\b", each, re.M)) for each in (body, given)]
    return STUB in given and (STUB not in body or returns[0] > returns[1])


def _as_lesson(upload: Upload, lessons: list[Lesson]) -> Upload:
    """A notebook with the work in it, or with the reason why there is none."""
    try:
        notebook = notebook_files.read_notebook(upload.path)
    except InputError as error:
        return upload._replace(fault=str(error).replace(str(upload.path), "it"))
    file, name = basename(upload.name), notebook_files.lesson_name(notebook)
    named = [each for each in lessons if each.name == name]
    if not (named := named or [each for each in lessons if each.path.stem in file]):
        return upload._replace(fault="it is none of the lessons")
    for cell in notebook.cells:  # the outputs of a whole class would fill the memory
        cell.source, cell.outputs = cell.source.encode(errors="replace").decode(), []
    # Stubs tell, and not a comparison with today's lesson, for the copy may be of an earlier one.
    lesson, given = named[0], notebook_files.code_of(named[0].handout)
    own, stubs = notebook_files.code_of(notebook), dict(_definitions(given))
    is_answered = any(_is_answered(body, stubs.get(name, "")) for name, body in _definitions(own))
    is_answered = is_answered or (STUB in given and STUB not in own)
    is_changed = any(c.strip() not in given for c in notebook_files.code_cells(notebook).values())
    is_changed = is_changed or any(lesson.written_answer(notebook, q) for q in lesson.questions())
    effort = 2 if is_answered else int(is_changed and not file.startswith(CORRECTED))
    return upload._replace(lesson=lesson.name, notebook=notebook, effort=effort)


def _is_enrolled(name: str, roster: Roster) -> bool:
    return bool(roster.named(name) or roster.in_group(name))


def _by_system(upload: Upload, roster: Roster) -> Upload | None:
    """With its sender, if Canvas or Moodle named the first part of its path."""
    top, slash, below = upload.name.partition("/")
    if found := _MOODLE.fullmatch(top):
        sender = Student(found["name"], found["id"] or "", "moodle")
        return upload._replace(name=f"{found['rest']}/{below}".strip("/") or top, student=sender)
    readings = []  # a group's name, or the file's own, may hold numbers too
    for found in _CANVAS_NUMBERS.finditer(top):
        if start := _CANVAS_NAME.fullmatch(top[: found.start()]):
            sender = Student(start["name"] or found["id"], found["id"], "canvas")
            name, serial = (found["rest"] or top) + slash + below, found["serial"] or "0"
            fit = bool(roster.with_id(sender)), _is_enrolled(sender.name, roster), len(serial)
            reading = upload._replace(name=name, student=sender, serial=int(serial))
            readings.append((fit, reading._replace(late=bool(start["late"]))))
    return max(readings, key=lambda each: each[0])[1] if readings else None


def _name_in(part: str, lessons: list[Lesson]) -> str:
    """What is left of a file's or a folder's name without the lessons' names."""
    name = re.sub(r"\.(ipynb|zip)$", "", part, flags=re.I)
    name = _COPY_MARK.sub("", name) if part.lower().endswith(".ipynb") else name
    for lesson in lessons:
        name = re.sub(rf"({re.escape(lesson.path.stem)}|{re.escape(lesson.name)})(-\d+)?", "", name)
    return name.strip(" _-")


def _with_senders(uploads: list[Upload], lessons: list[Lesson], roster: Roster) -> Iterator[Upload]:
    """The files of one folder, each with its sender. A loose file has none."""
    folders: dict[str, list[Upload]] = defaultdict(list)
    for upload in uploads:
        if "/" in upload.name:
            folders[upload.name.partition("/")[0]].append(upload)
        else:
            name = _name_in(upload.name, lessons) if upload.lesson or upload.fault else ""
            yield _by_system(upload, roster) or upload._replace(student=Student(name))
    is_alone = sum(any(each.lesson for each in inside) for inside in folders.values()) == 1
    # A folder is a student's, or only wraps the students' own.
    for top, inside in folders.items():
        opened = [upload._replace(name=upload.name.partition("/")[2]) for upload in inside]
        name, below = _name_in(top, lessons), list(_with_senders(opened, lessons, roster))
        by_system = {upload.student for upload in below if upload.student.system}
        students = {upload.student for upload in below if upload.lesson and upload.student.name}
        enrolled = sum(_is_enrolled(student.name, roster) for student in students)
        is_class = enrolled > 1 or (is_alone and (enrolled > 0 or len(students) > 1))
        if len(by_system) < 2 and _by_system(inside[0], roster):
            yield from filter(None, (_by_system(upload, roster) for upload in inside))
        elif (not name or by_system or is_class) and not _is_enrolled(name, roster):
            yield from below
        else:
            yield from (upload._replace(student=Student(name)) for upload in opened)


def _rank(copy: Upload) -> tuple[int, int, float, list[int]]:
    numbers = [int(number) for number in re.findall(r"\d{1,9}", copy.name)]
    return copy.effort, copy.serial, copy.path.stat().st_mtime // 2, numbers  # a zip counts in 2 s


def _choose_copies(submission: Submission) -> None:
    uploads, notes = submission.uploads, submission.notes
    notes += [f"{upload.name}: {upload.fault}" for upload in uploads if upload.fault]
    for lesson in dict.fromkeys(upload.lesson for upload in uploads if upload.lesson):
        copies = sorted((upload for upload in uploads if upload.lesson == lesson), key=_rank)
        submission.counted[lesson] = copies[-1]
        *others, chosen = [copy.name if copy.effort else f"{copy.name} (blank)" for copy in copies]
        if others:
            notes.append(f"the latest copy with answers counts: {chosen}, not {', '.join(others)}")
    if any(upload.late for upload in submission.counted.values()):
        notes.append("late")
    if not submission.counted and not notes:
        names = ", ".join(upload.name for upload in uploads[:3])
        notes.append(f"no notebook, only {names}" if names else "no submission")


def collect(source: Path, scratch: Path, lessons: list[Lesson], roster: Roster) -> list[Submission]:
    """The roster's students in its order, and then everybody else who sent something."""
    uploads = list(_unpacked(source, scratch))
    # Not what bfkit made: an earlier grading's feedback, or a lesson as `bfkit run` executed it.
    runs = {dirname(upload.name) for upload in uploads if _OUR_RUN.search(upload.name)}
    uploads = [u for u in uploads if dirname(u.name) not in runs and not _OUR_PAGE.search(u.name)]
    uploads = [_as_lesson(u, lessons) if u.name.lower().endswith(".ipynb") else u for u in uploads]
    sent: dict[Student, list[Upload]] = defaultdict(list)
    for upload in _with_senders(uploads, lessons, roster):
        if upload.student.name:
            sent[upload.student].append(upload)
        elif upload.lesson or upload.fault:
            sent[Student(Path(upload.name).stem)].append(upload)
        elif not upload.name.endswith(".csv"):
            print(f"Not a submission: {upload.name}")
    found = [Submission(student) for student in roster.students]
    for sender in sorted(sent, key=lambda sender: (sender.name.casefold(), sender.id)):
        for place in (places := roster.places_of(sender, sent)):
            found[place].uploads += sent[sender]
        if not places:
            notes = ["not on the roster"] if roster.students else []
            found.append(Submission(sender, sent[sender], notes))
    for submission in found:
        _choose_copies(submission)
    return found
