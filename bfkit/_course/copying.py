"""Copies of a course: what a student's holds, and updating one without losing an edit."""

import gzip
import hashlib
import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bfkit._course.course import MANIFEST, Course, Lesson
from bfkit._course.student_version import unlinked, without_oracles
from bfkit._support import files, validate
from bfkit.errors import InputError
from bfkit.lesson import checks, locations
from bfkit.lesson.notebook_files import code_cells, code_of, notebook_bytes, tags

# Inside notebooks/, so that it travels with `zip course.zip *`. For each file it holds the digests
# of its text and of its bytes; `cells` has those of a notebook's cells.
RECORD, RECORD_FORMAT = "notebooks/.copied.json", 1


def _check_exercises(course: Course, lesson: Lesson) -> None:
    """Refuse an exercise that a student could not check, or would find already answered."""
    path, where = course.visible_checks(lesson), lesson.path.name
    known = checks.read_checks(path, retired=True) if path else {}
    for name in re.findall(r"^ *page\.check\((\w+)\)", code_of(lesson.handout), re.M):
        validate.choice(f"exercise in {where}, not in checks/{lesson.name}.py:", name, known)
    lesson.questions()
    graded = {check.function for check in course.graded(lesson)}
    for number, code in code_cells(lesson.handout).items():
        _, *parts = re.split(r"^(?:def +|class +|(?=\w+ *= *lambda))(\w+)", code, flags=re.M)
        for name, part in zip(parts[::2], parts[1::2]):
            if name in graded and "NotImplementedError" not in part and "# your answer" not in part:
                raise InputError(
                    f"{where}, cell {number}: {name} would be handed out as it stands; tag the "
                    "cell 'solution', and put '# BEGIN SOLUTION' and '# END SOLUTION' around it"
                )


def student_files(course: Course, lessons: Sequence[Lesson]) -> dict[str, bytes]:
    """What students get of some lessons, or of runs of them, by its path in their copy."""
    needed = {name: path for e in lessons for name, path in course.companions(e.handout).items()}
    contents = {name: path.read_bytes() for name, path in needed.items()}
    present = {*(e.path.name for e in lessons), *(n.removeprefix("notebooks/") for n in needed)}
    for lesson in lessons:
        _check_exercises(course, lesson)
        notebook = unlinked(lesson.handout, present)
        contents[f"notebooks/{lesson.path.name}"] = notebook_bytes(notebook)
        notebook.cells = [cell for cell in notebook.cells if "parameters" in tags(cell)]
        contents[f"notebooks/{locations.ORIGINALS}/{lesson.name}.ipynb"] = notebook_bytes(notebook)
        if path := checks.file_in(course.folder, lesson.name):
            packed = gzip.compress(without_oracles(path).encode(), mtime=0)
            contents[f"notebooks/checks/{lesson.name}.py.gz"] = packed
    return contents


def student_course(course: Course, lessons: Sequence[Lesson]) -> dict[str, bytes]:
    """The same for all of a course's `lessons`. It prints what the students will lack."""
    contents, dropped = student_files(course, lessons), locations.lessons_in(course.folder)
    for name, path in course.files().items():
        if name == f"notebooks/{MANIFEST}":
            contents[name] = path.read_bytes()
        if not (name in contents or path in dropped or name.startswith("notebooks/checks/")):
            print(f"Left out {path}")
    taught = {name[:2] for lesson in lessons for name in (lesson.name, lesson.path.stem)}
    for lesson in lessons:
        before = lesson.prose.partition("**Before this:**")[2].partition("\n\n")[0]
        for number in sorted(set(re.findall(r"(?<![\w.])\d\d(?!\d|\.\d)", before)) - taught):
            print(f"Warning: {lesson.path.name} builds on lesson {number}, which is left out.")
    return contents


def record_of(root: Path) -> dict[str, Any]:
    """What was last put into a folder. Nothing was, as far as is known, without a record."""
    unknown = {"files": {}, "cells": {}, "from_package": True}
    if not (path := root / RECORD).is_file():
        return unknown
    with validate.stored(path, "a record of a copy: delete it, and no edit will be lost"):
        record = json.loads(path.read_bytes())
        validate.check_version(path, record["format_version"], RECORD_FORMAT)
        record["files"] = {name: [text, whole] for name, (text, whole) in record["files"].items()}
    return unknown | record


def _holds_solutions(root: Path) -> bool:
    if (root / RECORD).is_file():
        return not record_of(root).get("student")
    texts = map(files.read_text, locations.lessons_in(root / "notebooks"))
    return any(root.glob("notebooks/checks/**/*.py")) or any("BEGIN SOLUTION" in t for t in texts)


def is_students(root: Path) -> bool:
    return bool(locations.lessons_in(root / "notebooks")) and not _holds_solutions(root)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _cells(content: bytes) -> list[list[Any]]:
    """What counts as an edit in a notebook, as opening and running it do not."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        cells = [(cell, "".join(cell["source"])) for cell in json.loads(content)["cells"]]
        return [[c["cell_type"], s, tags(c), c.get("attachments", {})] for c, s in cells if s]
    return []


def _text_digest(content: bytes) -> str:
    text = json.dumps(cells, sort_keys=True).encode() if (cells := _cells(content)) else content
    return _digest(text.replace(b"\r\n", b"\n"))


def _cell_digests(content: bytes) -> dict[str, str]:
    """By its digest, how each cell starts."""
    texts = [cell[1] for cell in _cells(content)]
    return {_digest(ascii(text).encode()): textwrap.shorten(text[:200], 60) for text in texts}


def edited_in(target: Path, contents: Mapping[str, bytes]) -> set[str]:
    """The files of a copy that are neither as they were handed out, nor as in `contents`."""
    known = {(name, text) for name, (text, _) in record_of(target)["files"].items()}
    known |= {(name, _text_digest(content)) for name, content in contents.items()}
    present = {name for name, _ in known if (target / name).is_file()}
    return {n for n in present if (n, _text_digest((target / n).read_bytes())) not in known}


def _put_beside(path: Path, content: bytes) -> Path:
    """Write the new version of an edited file, and never over an earlier correction."""
    places = (path.with_name(f"{start}-{path.name}") for start in files.numbered("corrected"))
    place = next(place for place in places if not place.exists() or place.read_bytes() == content)
    files.write_bytes(place, content)
    return place


def _print_changed_cells(before: Mapping[str, str], after: Mapping[str, str]) -> None:
    for start in (start for digest, start in after.items() if digest not in before):
        print(f"  new or changed cell: {start}")
    for start in (start for start in before.values() if start not in after.values()):
        print(f"  gone or changed cell: {start}")


def update(target: Path, contents: Mapping[str, bytes], course: Course, student: bool) -> None:
    """Write the `contents`, which come from `course`, but spare every edit. Print what changed.

    The record is written last, so that repeating an interrupted update completes it.
    """
    if target.is_file():
        raise InputError(f"{target} is a file; name a folder")
    if student and _holds_solutions(target):
        raise InputError(f"{target} holds solutions; give the student version its own folder")
    record, edited = record_of(target), edited_in(target, contents)
    before = dict(record["files"])
    for name, content in contents.items():
        path, new = target / name, [_text_digest(content), _digest(content)]
        there, old = path.read_bytes() if path.exists() else b"", before.get(name, ["", ""])
        cells, is_shown = _cell_digests(content), locations.ORIGINALS not in name
        if name in edited:
            print(f"Kept your version of {path}")
            if new[0] != old[0]:
                print(f"  the new one is {_put_beside(path, content).name}")
        elif not path.exists() or (there != content and new[1] != old[1]):
            if before and is_shown:
                print(f"{'Updated' if path.exists() else 'Added'} {path}")
            files.write_bytes(path, content)
        if there and new[0] != old[0] and is_shown:
            _print_changed_cells(record["cells"].get(name) or _cell_digests(there), cells)
        record["files"][name], record["cells"][name] = new, cells
    # Untouched files that a whole course has dropped go, but not the checks of a lesson that stays.
    dropped = before.keys() - contents.keys() if f"notebooks/{MANIFEST}" in contents else set()
    staying = {Path(name).name.split(".")[0] for name in dropped & edited}
    for name in sorted(dropped):
        path = target / name
        if name in edited:
            print(f"Kept your version of {path}")
        elif path.name.split(".")[0] not in staying and target.resolve() in path.resolve().parents:
            path.unlink(missing_ok=True)
            del record["files"][name]
            if locations.ORIGINALS not in name:
                print(f"Removed {path}")
    record |= {"student": student, "from_package": course.is_installed}
    files.write_json(target / RECORD, record | {"format_version": RECORD_FORMAT})
