"""Marking notebooks. Answers run in the students' processes; oracles and judges run here."""

import hashlib
import json
import posixpath
import re
import site
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from bfkit._course.course import Check, Course, Lesson
from bfkit._course.kernel import Kernel, Kernels
from bfkit._course.statements import Statement, needed, statements
from bfkit._course.student_version import Parcel
from bfkit._course.submissions import Submission, Upload
from bfkit._support import files, validate
from bfkit.errors import InputError
from bfkit.lesson import exercises, notebook_files

SAVED_FORMAT = 1
CHECK_FAILED = "a check could not be sent to the student's kernel"
_SHORTEST_SECONDS = 5  # enough for a statement that defines an answer, whatever came before it
_RESTARTS = 8
_SETTLED = ("passed", "timeout")
_READ_BY_CHECKS = ("notebooks/checks/", "data/")
_REACHES_OUT = {"sys", "os", "open", "exec"}  # through these, any statement may matter


class Marks(NamedTuple):
    verdicts: dict[str, tuple[str, str]]  # by the check's label: the mark and its message
    notes: list[str]


def _printable(text: object, longest: int) -> str:
    return str(text)[:longest].encode(errors="replace").decode()


def _digests(paths: Iterable[Path]) -> list[str]:
    return [hashlib.sha256(path.read_bytes()).hexdigest() for path in paths]


def _least(every: list[Statement], answers: list[str]) -> list[Statement]:
    """What the answers depend on, and whatever reaches out."""
    return needed(every, answers, [s for s in every if s.reads & _REACHES_OUT])


def _installed() -> list[str]:
    """The packages and their versions. An answer may have failed only for the lack of one."""
    folders = map(Path, [*site.getsitepackages(), site.getusersitepackages()])
    return sorted(found.name for folder in folders for found in folder.glob("*.dist-info"))


class Marker:
    """Marks notebooks of one lesson. Its inputs are drawn and its oracles are run once."""

    def __init__(self, course: Course, lesson: Lesson, seed: int, seconds: float) -> None:
        self.lesson, self.checks = lesson, course.graded(lesson)
        self._files, self._seconds, self._cases = course.companions(lesson.handout), seconds, {}
        self._given = {each.code for each in statements(notebook_files.code_cells(lesson.handout))}
        self._answers = [check.function for check in self.checks]
        self.points = sum(points for points, _ in lesson.questions().values())
        for check in self.checks:
            name, exercise = check.function, check.exercise
            self.points += exercise.points
            try:
                self._cases[check.label] = exercises.cases_of(name, exercise, seed)
                Parcel(exercise.observe, exercise.returns, self._cases[check.label])
            except Exception as error:  # the file is an instructor's input
                raise InputError(f"{check.file}: the check of {name} raised {error!r}") from None
            if exercise.judges_an_object:
                print(f"Warning: {name} is judged in the student's kernel; give it `observe`.")
        print(f"{lesson.path}: {len(self.checks)} checks, {self.points:g} points")
        read = [*(check.file for check in self.checks), *self._files.values()]
        read += [at for name, at in course.files().items() if name.startswith(_READ_BY_CHECKS)]
        read += sorted(Path(__file__).parents[1].rglob("*.py"))
        self._settings = [seed, seconds, [*self._cases, *self._files], sorted(self._given)]
        self._settings += _digests(dict.fromkeys(read)), _installed()

    def key(self, sent: Submission, kernels: Kernels) -> str:
        """A digest of all that decides the marks, bfkit's own code included."""
        names = [upload.name for upload in [sent.counted[self.lesson.name], *sent.uploads]]
        contents = _digests(upload.path for upload in sent.uploads)
        everything = [self._settings, kernels.method, names, contents]
        return hashlib.sha256(ascii(everything).encode()).hexdigest()[:24]

    def _contents(self, sent: Submission, work: Upload) -> dict[str, Path]:
        """The files around a notebook: the student's own, but always the course's data."""
        contents = dict(self._files)
        for upload in sorted(sent.uploads, key=lambda upload: upload.serial):
            place = posixpath.relpath(upload.name, posixpath.dirname(work.name) or ".")
            if upload.serial and "/" not in upload.name:  # Canvas numbers a file that is sent again
                place = re.sub(r"-\d+\.py$", ".py", place)
            if not place.startswith("../../"):
                contents[posixpath.normpath(f"notebooks/{place}")] = upload.path
        return contents | {name: at for name, at in self._files.items() if name.startswith("data/")}

    def mark(self, sent: Submission, kernels: Kernels) -> Marks:
        """Run what the answers depend on. An answer that fails is tried in two more ways."""
        work = sent.counted[self.lesson.name]
        attempt = partial(self._try, kernels, self._contents(sent, work))
        every = statements(notebook_files.code_cells(work.notebook))
        least = _least(every, self._answers)
        marks = attempt(least, self.checks)

        def failing() -> list[Check]:
            return [c for c in self.checks if marks.verdicts[c.label][0] not in _SETTLED]

        # With all that the student wrote.
        most = needed(every, self._answers, least + [s for s in every if s.code not in self._given])
        if most != least and failing():
            again = attempt(most, failing())
            marks = Marks(marks.verdicts | again.verdicts, again.notes)
        # As it stood at its check, if a later statement reuses one of its names.
        for end, statement in enumerate(every):
            checks = [c for c in failing() if statement.code == f"page.check({c.function})"]
            names = [check.function for check in checks]
            if checks and needed(every[:end], names) != needed(every, names):
                again = attempt(_least(every[:end], names), checks)
                marks.verdicts.update({k: v for k, v in again.verdicts.items() if v[0] == "passed"})
        return marks

    def _try(
        self, kernels: Kernels, beside: dict[str, Path], code: list[Statement], checks: list[Check]
    ) -> Marks:
        """The marks for some `checks`. If the kernel dies, a new one goes on."""
        deadline, code, marks = time.monotonic() + self._seconds, list(code), Marks({}, [])
        # Hidden checks come last, so that no answer can show their inputs in another verdict.
        waiting = sorted(checks, key=lambda check: check.hidden)
        for _ in range(_RESTARTS):
            if waiting:
                with kernels.started(beside) as kernel:
                    marks.notes.extend(self._execute(kernel, code, deadline))
                    while waiting and kernel.is_alive:
                        self._judge(kernel, waiting.pop(0), marks)
        marks.verdicts.update({c.label: ("not run", "○ The kernel kept dying.") for c in waiting})
        return marks

    def _execute(self, kernel: Kernel, code: list[Statement], deadline: float) -> list[str]:
        """Run the `code`, and say what went wrong. A statement that ends the kernel is removed."""
        errors, answers = [], self._answers
        for statement in code:
            # Half of what is left, so that no statement takes the time of those after it.
            seconds = max((deadline - time.monotonic()) / 2, _SHORTEST_SECONDS)
            fault = _printable(kernel.ask(seconds, "execute", statement.code, *answers)[-1], 60)
            if not kernel.is_alive:
                code.remove(statement)
                return [f"{fault} at cell {statement.cell}"]
            if fault not in ("", "NotImplementedError"):
                errors.append(f"{fault} in cell {statement.cell}")
        return errors[:1]  # later errors mostly follow from the first

    def _judge(self, kernel: Kernel, check: Check, marks: Marks) -> None:
        def run(arguments: object, observe: object, returns: object, seconds: float) -> Any:
            # A fresh process may first have to compile what the notebook had compiled already.
            seconds = min(2 * seconds, max(self._seconds, _SHORTEST_SECONDS))
            return kernel.ask(4 * seconds, "attempt", name, arguments, observe, returns, seconds)

        name = check.function
        status, message = exercises.verdict(name, check.exercise, self._cases[check.label], run)
        if status == "not run" and kernel.is_alive:
            marks.notes.append(CHECK_FAILED)
        # A hidden check's message would give its inputs away.
        marks.verdicts[check.label] = status, "" if check.hidden else _printable(message, 3000)


def _load(path: Path) -> Marks:
    """Saved marks. A hidden check's message, if one was saved, is removed from the file."""
    saved = json.loads(path.read_bytes())
    validate.check_version(path, saved["format_version"], SAVED_FORMAT)
    for label, (status, message) in saved["verdicts"].items():
        if message and label.endswith("_hidden"):
            saved["verdicts"][label] = status, ""
            files.write_json(path, saved)
    return Marks(saved["verdicts"], saved["notes"])


def mark_class(
    sent: Sequence[Submission], markers: list[Marker], kernels: Kernels, saved: Path, workers: int
) -> dict[tuple[Submission, Marker], Marks]:
    """The marks of each notebook that counts. They are saved as they come, and never redone."""
    done = {}
    for path in saved.glob("*.json"):
        with suppress(ValueError, LookupError, TypeError, AttributeError):  # so it is marked anew
            done[path.stem] = _load(path)
    work = [(one, each) for one in sent for each in markers if each.lesson.name in one.counted]
    keys = {(one, marker): marker.key(one, kernels) for one, marker in work}
    jobs = {key: job for job, key in keys.items() if key not in done}  # a group's work is one job
    if marked := sum(key in done for key in keys.values()):
        print(f"{marked} of {len(keys)} are marked already.")
    how = f"confined by {kernels.method}" if kernels.method else "with all of your rights"
    print(f"Executing the students' code, {how}.", flush=True)

    def mark(key: str) -> str:
        one, marker = jobs[key]
        done[key] = marks = marker.mark(one, kernels)
        files.write_json(saved / f"{key}.json", {"format_version": SAVED_FORMAT} | marks._asdict())
        return f"{one.student.name}: {marker.lesson.name}"

    with ThreadPoolExecutor(workers) as pool:
        try:
            for number, name in enumerate(pool.map(mark, jobs), 1):
                print(f"[{number}/{len(jobs)}] {name}", flush=True)
        except BaseException:
            kernels.stopping.set()
            print("The marks so far are saved. Repeat the command to go on.")
            raise
    return {job: done[key] for job, key in keys.items()}
