"""Where the lessons and their data are, and where a run's results go."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from bfkit._support import files, validate
from bfkit.errors import InputError

_PACKAGE = Path(__file__).resolve().parents[1]
# A wheel carries the course inside the package; a checkout has it beside the package.
SHIPPED = _PACKAGE / "course" if (_PACKAGE / "course").is_dir() else _PACKAGE.parent
NOTEBOOKS_VARIABLE = "BFKIT_NOTEBOOKS"
# In a student's copy, this folder keeps each lesson's parameters cell as it was handed out.
ORIGINALS = ".originals"


def lessons_in(folder: Path) -> list[Path]:
    """The numbered notebooks in `folder` that are lessons, and not the user's other work."""
    numbered = sorted(folder.glob("[0-9][0-9]_*.ipynb"))
    return [path for path in numbered if b"lesson.begin(" in path.read_bytes()]


def is_assignment(path: Path) -> bool:
    return path.stem[2:].startswith("_assignment_")


def lessons_folder(root: Path) -> Path | None:
    """`root/notebooks`, or `root` itself, if there are lessons in it."""
    return next(filter(lessons_in, [root.resolve() / "notebooks", root.resolve()]), None)


def choose_lesson(text: str, stems: Collection[str]) -> str:
    """The lesson with this number (`6`) or name (`return_variance`)."""
    for stem in stems:
        if text.zfill(2) == stem[:2] or text.lower().removesuffix(".ipynb") in (stem, stem[3:]):
            return stem
    return validate.choice("lesson", text, stems)


def find_lesson(wanted: str | int | Path) -> Path:
    """A lesson by its number, its name or its path: one of the course here, or else of ours."""
    if Path(str(wanted)).is_file():
        return Path(str(wanted)).resolve()
    course = {at.stem: at for at in lessons_in(lessons_folder(Path.cwd()) or SHIPPED / "notebooks")}
    return course[choose_lesson(str(wanted), course)]


def lesson_folders() -> list[Path]:
    """Where a running lesson's own files may lie, nearest first, ending with the installed ones.

    A kernel is not told its notebook's path. JupyterLab starts it beside the notebook, papermill in
    the working folder, and bfkit's commands name the folder in a variable.
    """
    here, named = Path.cwd(), os.environ.get(NOTEBOOKS_VARIABLE)
    return [*([Path(named)] if named else []), here, here / "notebooks", SHIPPED / "notebooks"]


def course_around(folder: Path) -> Path:
    """The folder that holds `data/`, for a folder of lessons."""
    return folder.parent if folder.name == "notebooks" else folder


def original_of(name: str) -> Path | None:
    """The lesson as it was handed out, whose parameters give the types and the defaults.

    For one of ours that is the installed one: its claims were tested at those defaults, and an edit
    of the copy must count as a change. An instructor's own lesson is its own original.
    """
    places = [SHIPPED / "notebooks"]
    places += [place for folder in lesson_folders() for place in (folder / ORIGINALS, folder)]
    return next((path for place in places if (path := place / f"{name}.ipynb").is_file()), None)


def find_file(name: files.PathLike, *, or_name: bool = False) -> str:
    """The path of the file or folder `name`, from the working folder or from the course's.

    JupyterLab starts a kernel in `notebooks/`, while readers write paths from one level up. A path
    into `data/` also finds the installed data. With `or_name`, a plain word such as `reverse` is
    returned as it is.
    """
    path = validate.path("name", name)
    if or_name and not path.suffix and path.name == name:
        return path.name
    folders = lesson_folders() if path.parts[:1] == ("data",) else lesson_folders()[:-1]
    places = dict.fromkeys(root / path for root in [Path.cwd(), *map(course_around, folders)])
    for place in filter(os.path.exists, places):
        return str(path if place == Path.cwd() / path else place)
    raise InputError(f"cannot find {str(name)!r}: looked for {' and '.join(map(str, places))}")


def data(name: files.PathLike) -> Path:
    """The path of a data file: the course's own copy, else the installed one."""
    return Path(find_file(Path("data", name))).absolute()


def claim_folder(wanted: Path) -> Path:
    """Make `wanted`, or a numbered folder if it is taken, so that runs never collide."""
    wanted.parent.mkdir(parents=True, exist_ok=True)
    folders = map(wanted.with_name, files.numbered(wanted.name))
    while True:
        with suppress(FileExistsError):
            (folder := next(folders)).mkdir()
            return folder


def new_run_folder() -> Path:
    runs = Path(os.environ.get("BFKIT_RUNS") or course_around(Path.cwd()) / "runs")
    return claim_folder(runs / time.strftime("%Y-%m-%d_%H%M%S"))
