"""Finding a lesson's checks, which lie beside it in `notebooks/checks/`."""

import gzip
import json
import traceback
from dataclasses import replace
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from bfkit._support import validate
from bfkit.errors import InputError
from bfkit.lesson import locations, values
from bfkit.lesson.exercises import Exercise

# A student's file has `RECORDED`: JSON, with the oracles' results and the inputs that are plain.
RECORDED_FORMAT = 1


def file_in(folder: Path, lesson: str) -> Path | None:
    """The checks in a folder of lessons. A student's are compressed."""
    paths = [folder / "checks" / f"{lesson}{suffix}" for suffix in (".py", ".py.gz")]
    return next(filter(Path.is_file, paths), None)


def find(lesson: str, folders: list[Path]) -> Path | None:
    """The checks in the first of the `folders` that has any."""
    return next(filter(None, (file_in(folder, lesson) for folder in folders)), None)


def source_of(path: Path) -> str:
    raw = path.read_bytes()
    return gzip.decompress(raw).decode() if path.suffix == ".gz" else decode_source(raw)


def read_checks(path: Path, *, retired: bool = False) -> dict[str, Exercise]:
    """Execute a file of checks, and return its `EXERCISES`; with `retired`, its `RETIRED` too."""
    names: dict[str, Any] = {"__name__": __name__, "__file__": str(path)}
    try:
        exec(compile(source_of(path), path, "exec"), names)
    except Exception as error:  # the file is an instructor's input
        frames = traceback.extract_tb(error.__traceback__)
        line = "".join([f", line {at.lineno}" for at in frames if at.filename == str(path)][-1:])
        raise InputError(f"{path}{line}: {type(error).__name__}: {error}") from None
    found = names.get("EXERCISES")
    if not (isinstance(found, dict) and all(isinstance(e, Exercise) for e in found.values())):
        raise InputError(f'{path} needs a line like EXERCISES = {{"name": Exercise(...)}}')
    for name, exercise in found.items():
        validate.number(f"{path}: points for {name}", exercise.points, 0)
    found = names.get("RETIRED", {}) | found if retired else found
    recorded = json.loads(names.get("RECORDED", "null")) or {"format_version": RECORDED_FORMAT}
    validate.check_version(path, recorded["format_version"], RECORDED_FORMAT)
    for name in found.keys() & recorded.get("exercises", {}):
        inputs, results = values.decode(recorded["exercises"][name])
        kept = found[name].inputs if inputs is None else lambda _rng, inputs=inputs: inputs
        found[name] = replace(found[name], inputs=kept, oracle=results)
    return found


def exercises_of(lesson: str, *, retired: bool = False) -> dict[str, Exercise]:
    """The nearest checks of a lesson."""
    path = find(lesson, locations.lesson_folders())
    return read_checks(path, retired=retired) if path else {}
