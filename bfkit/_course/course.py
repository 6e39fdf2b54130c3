"""A course as it lies in a folder: its title, its lessons in order, and what they are marked on."""

import re
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from nbformat import NotebookNode

from bfkit._course import archives
from bfkit._course.student_version import PROSE_STUB, student_version
from bfkit._support import files, validate
from bfkit.errors import InputError
from bfkit.lesson import Exercise, checks, locations, notebook_files

MANIFEST, MANIFEST_FORMAT = "course.toml", 1
CORRECTED = "corrected-"
QUESTION = re.compile(r"^\W*Question `(\w+)` \((\d*\.?\d+) points?\)", re.M)
_TITLE = "bfkit: reinforcement learning in three experiments"
_EXAMPLE = 'write lines like title = "My course", lessons = ["00_start_here"], hide_answers = true'


def definition(name: str, code: str) -> re.Match[str] | None:
    """Where `code` first gives that name a value."""
    return re.search(rf"^((def|class) +{re.escape(name)}\b|{re.escape(name)} *=)", code, re.M)


def _first_line(cell: NotebookNode) -> str:
    return cell.source.strip().partition("\n")[0]


class Lesson:
    def __init__(self, path: Path, hide_answers: bool = False) -> None:
        self.path, self._hide_answers = path, hide_answers
        self.notebook = notebook_files.read_notebook(path)
        self.name = notebook_files.lesson_name(self.notebook) or path.stem
        self.prose = "\n\n".join(c.source for c in self.notebook.cells if c.cell_type != "code")
        self.title = next(iter(re.findall(r"^# (.+)", self.prose, re.M)), path.stem)

    @cached_property
    def handout(self) -> NotebookNode:
        """The notebook as students get it."""
        return student_version(self.notebook, self.path.name, self._hide_answers)

    def questions(self) -> dict[str, tuple[float, str]]:
        """For each written question, its points and its text as students get it."""
        found = {}
        for number, cell in enumerate(self.handout.cells, 1):
            if "written" in notebook_files.tags(cell):
                if not (heading := QUESTION.search(cell.source)) or heading[1] in found:
                    form = "**Question `name` (2 points).**, with a name of its own"
                    raise InputError(f"{self.path.name}, cell {number} must start like {form}")
                found[heading[1]] = float(heading[2]), cell.source
        return found

    def answer_cells(self, work: NotebookNode, question: str) -> list[str]:
        """In a student's notebook: a question's cell, and their prose down to our next cell."""
        starts, found, is_inside = set(map(_first_line, self.handout.cells)) - {""}, [], False
        for cell in work.cells:
            asks = question in dict(QUESTION.findall(cell.source))
            is_inside = asks or (is_inside and _first_line(cell) not in starts)
            if asks or (is_inside and cell.cell_type != "code"):
                found.append(cell.source)
        return found

    def written_answer(self, work: NotebookNode, question: str) -> str:
        """What the student added to those cells."""
        if not (cells := self.answer_cells(work, question)):
            return "(The question's cell is gone. Look for the answer in the notebook.)"
        given = set(self.questions()[question][1].splitlines()) - {""}
        lines = [line for line in "\n\n".join(cells).splitlines() if line not in given]
        return "\n".join(lines).replace(PROSE_STUB, "").strip()


class Check(NamedTuple):
    """One function that a class is graded on."""

    function: str
    exercise: Exercise
    file: Path
    hidden: bool

    @property
    def label(self) -> str:
        return f"{self.function}_hidden" if self.hidden else self.function


def _read_manifest(path: Path, stems: list[str]) -> dict[str, Any]:
    try:
        given = tomllib.loads(files.read_text(path)) if path.exists() else {}
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: {error}; {_EXAMPLE}") from None
    validate.check_version(path, given.pop("format_version", 1), MANIFEST_FORMAT)
    defaults = {"title": _TITLE, "lessons": stems, "hide_answers": False}
    for name, value in given.items():
        validate.choice(f"entry in {path}:", name, defaults)
        if type(value) is not type(defaults[name]) or value == []:
            raise InputError(f"{path}: {name} cannot be {validate.brief(value)}; {_EXAMPLE}")
    return defaults | given


def _is_needed(name: str, text: str) -> bool:
    """Whether a course's file is data, or is named or imported by `text` and is not private."""
    top, own = name.split("/", 1)
    named = rf"(?<![\w/-])(\./)?{re.escape(own)}\b"
    if own.endswith(".py"):
        named += rf"|^\s*(import|from) +{re.escape(own[:-3].split('/')[0])}\b"
    is_private = own.startswith("checks/") or own.endswith(".ipynb")
    return top == "data" or (not is_private and bool(re.search(named, text, re.M)))


class Course:
    """The lessons in `folder`. Its `paths` are those that are taught, in their order."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.root = folder, locations.course_around(folder)
        self.is_installed = self.root == locations.SHIPPED
        present = {path.stem: path for path in locations.lessons_in(folder)}
        manifest = _read_manifest(folder / MANIFEST, list(present))
        self.title, self.hide_answers = manifest["title"], manifest["hide_answers"]
        stems = dict.fromkeys(str(name).removesuffix(".ipynb") for name in manifest["lessons"])
        where = f"lesson in {folder / MANIFEST}:"
        self.paths = [present[validate.choice(where, stem, present)] for stem in stems]

    def lessons(self) -> list[Lesson]:
        found: dict[str, Lesson] = {}
        for lesson in (Lesson(path, self.hide_answers) for path in self.paths):
            if (first := found.setdefault(lesson.name, lesson)) is not lesson:
                raise InputError(
                    f"{first.path} and {lesson.path.name} both call lesson.begin with "
                    f"{lesson.name!r}: give one a name of its own there, or move it out"
                )
        return list(found.values())

    def files(self) -> dict[str, Path]:
        """All of the course's files, by their paths in a copy."""
        others = ("data/", "runs/", "handouts") if self.folder == self.root else ()
        beside, data = archives.files_in(self.folder), archives.files_in(self.root / "data")
        found = {f"notebooks/{n}": path for n, path in beside.items() if not n.startswith(others)}
        found |= {f"data/{name}": path for name, path in data.items()}
        return {name: path for name, path in found.items() if not path.name.startswith(CORRECTED)}

    def companions(self, notebook: NotebookNode) -> dict[str, Path]:
        """What a notebook may read: `data/`, and the files beside it that it names or imports."""
        texts = [unquote("\n".join(cell.source for cell in notebook.cells))]
        left, found = self.files(), {}
        while texts:
            text = texts.pop(0)
            for name in [name for name in left if _is_needed(name, text)]:
                path = left.pop(name)
                if b"BEGIN SOLUTION" not in path.read_bytes():
                    found[name] = path
                    if path.suffix == ".py" and not name.startswith("data/"):
                        texts.append(files.read_text(path))  # what a module needs is needed too
        return found

    def visible_checks(self, lesson: Lesson) -> Path | None:
        return checks.find(lesson.name, [self.folder, locations.SHIPPED / "notebooks"])

    def graded(self, lesson: Lesson) -> list[Check]:
        """The checks of the functions that the lesson defines, in the lesson's order."""
        hidden = {path.stem: path for path in self.folder.glob("checks/hidden/[!.]*.py")}
        for stem in hidden.keys() - {lesson.name}:  # a misnamed file would be skipped in silence
            names = [Lesson(path).name for path in locations.lessons_in(self.folder)]
            validate.choice(f"lesson for {hidden[stem]}:", stem, names)
        found, code = [], notebook_files.code_of(lesson.notebook)
        for path in filter(None, [self.visible_checks(lesson), hidden.get(lesson.name)]):
            for function, exercise in checks.read_checks(path).items():
                check = Check(function, exercise, path, path == hidden.get(lesson.name))
                if place := definition(function, code):
                    found.append((place.start(), check))
                elif check.hidden:
                    raise InputError(f"{path} checks {function}, which {lesson.path.name} lacks")
        return [check for _, check in sorted(found, key=lambda placed: placed[0])]


def find_course(named: Path | None = None) -> Course:
    """The course in the folder `named`; without one, that in the working folder, or else ours."""
    if not (folder := locations.lessons_folder(named or Path.cwd())) and named:
        raise InputError(f"{named} is no course: it has no lessons like notebooks/00_name.ipynb")
    return Course(folder or locations.SHIPPED / "notebooks")
