"""Lessons: a plan's grid of parameters as runs, and one run, with its files sent along."""

import functools
import hashlib
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bfkit._support import files, validate
from bfkit.errors import InputError
from bfkit.sweep import _plan
from bfkit.sweep._plan import Finished, Run

PACKAGE = Path(__file__).parents[1]
MAX_INPUT_BYTES = 200_000_000
_ENTRIES = ["lesson", "parameters", "grid", "seeds"]


def expand(plan: dict[str, Any], folder: Path) -> list[Run]:
    import nbformat

    from bfkit._course.course import Course
    from bfkit.lesson import checks, locations, notebook_files, parameters

    _plan.check_names("entry for a lesson's plan", plan, _ENTRIES)
    named = folder / str(plan["lesson"])
    path = locations.find_lesson(named if named.is_file() else plan["lesson"])
    notebook = notebook_files.read_notebook(path)
    defaults = parameters.defaults_of(notebook)
    code = list(notebook_files.code_cells(notebook).values())
    for number in notebook_files.code_cells(notebook):
        notebook.cells[number - 1].outputs = []
    sent = {"name": path.name, "notebook": nbformat.writes(notebook), "code": _code_digest()}
    name = notebook_files.lesson_name(notebook) or path.stem
    found = checks.file_in(path.parent, name)
    own_checks = {name: checks.source_of(found)} if found else {}
    course = Course(path.parent)  # a local worker may read its data and modules
    beside = {} if course.is_installed else course.companions(notebook)
    around = _digest_files({name: file.read_bytes() for name, file in beside.items()})

    fixed = _plan.mapping("parameters", plan.get("parameters"))
    axes = _plan.mapping("grid", plan.get("grid"))
    if "seeds" in plan:
        if "seed" in axes:
            raise InputError("give `seeds:` or a seed in the grid, not both")
        axes = {"seed": _plan.seeds(plan["seeds"]), **axes}
    axes = dict(sorted(axes.items(), key=lambda axis: axis[0] != "seed"))
    read = functools.cache(lambda value: _read_input(folder, value))
    digest = functools.cache(lambda value: _digest_files(read(value)))
    runs = []
    for point in _plan.points(axes, fixed, 1):
        given = parameters.convert_all(fixed | point, defaults)
        inputs = {text: read(text) for text in _texts(given) if read(text)}
        contents = {text: digest(text) for text in _texts(defaults | given)}
        key = _plan.digest([code, sent["code"], defaults | given, contents, own_checks, around])
        labels = {"lesson": path.stem}
        labels |= {f"parameter_{n}" if n == "lesson" else n: v for n, v in given.items()}
        job = {**sent, "checks": own_checks, "parameters": given, "inputs": inputs}
        runs.append(Run(key, labels, job))
    return runs


def _texts(values: dict[str, object]) -> Iterator[str]:
    for value in values.values():
        for item in value if isinstance(value, list | tuple) else [value]:
            if isinstance(item, str):
                yield item


def _read_input(folder: Path, text: str) -> dict[str, bytes]:
    """The file or folder that a parameter names, if any, by paths that start with its name.

    It lies beside the plan, or else in the working folder, where a local worker would find it.
    """
    named = validate.path("parameter", text)
    places = [Path(os.path.abspath(root / named)) for root in (folder, Path())]
    path = next(filter(os.path.exists, places), None)
    # A maze row such as ".." is no folder.
    if not any(map(str.isalnum, text)) or not path:
        return {}
    found, size = {}, 0
    for file in path.rglob("*") if path.is_dir() else [path]:
        if file.is_file():
            size += file.stat().st_size
            if size > MAX_INPUT_BYTES:
                raise InputError(f"{text} is too large to send to workers; the limit is 200 MB")
            found[file.relative_to(path.parent).as_posix()] = file.read_bytes()
    return found


def _digest_files(contents: dict[str, bytes]) -> str:
    return _plan.digest({name: hashlib.sha256(raw).hexdigest() for name, raw in contents.items()})


@functools.cache
def _code_digest() -> str:
    """A lesson may call any part of bfkit and read any shipped file, so all of them count."""
    from bfkit.lesson.locations import SHIPPED

    sources = {
        path.relative_to(PACKAGE).as_posix(): path.read_bytes().replace(b"\r\n", b"\n")
        for path in PACKAGE.rglob("*.py")
    }
    data = {
        path.relative_to(SHIPPED).as_posix(): path.read_bytes().replace(b"\r\n", b"\n")
        for path in (SHIPPED / "data").rglob("*")
        if path.is_file() and path.suffix not in (".md", ".yaml", ".partial")
    }
    return _digest_files(sources | data)


def execute(job: dict[str, Any]) -> Finished:
    """The lesson's recorded results, its seconds, and every file that it wrote."""
    from bfkit._course.running import run_lesson

    if job["code"] != _code_digest():
        raise InputError("this worker's bfkit differs from the client's; install the same one")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        root = Path(scratch)
        places = {}
        for number, (text, contents) in enumerate(job["inputs"].items()):
            for name, raw in contents.items():
                files.write_bytes(root / str(number) / name, raw)
            places[text] = str(next((root / str(number)).iterdir()))
        values = {name: _moved(value, places) for name, value in job["parameters"].items()}
        (root / job["name"]).write_text(job["notebook"], encoding="utf-8")
        for name, source in job["checks"].items():
            files.write_text(root / "checks" / f"{name}.py", source)
        started = time.monotonic()
        summary = run_lesson(root / job["name"], values, root / "out")
        seconds = time.monotonic() - started
        outputs = {
            path.relative_to(root / "out").as_posix(): path.read_bytes()
            for path in (root / "out").rglob("*")
            if path.is_file()
        }
    return summary.get("results", {}), seconds, outputs


def _moved(value: object, places: dict[str, str]) -> object:
    if isinstance(value, list | tuple):
        return [_moved(item, places) for item in value]
    return places.get(value, value) if isinstance(value, str) else value
