"""The files of one grading: the marks, the feedback, the written answers and a file to import."""

import hashlib
import re
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bfkit._course.course import Lesson, definition
from bfkit._course.handouts import PAGES, markdown
from bfkit._course.marking import CHECK_FAILED, Marker, Marks
from bfkit._course.roster import Roster, number, read_table, write_table
from bfkit._course.student_version import PROSE_STUB
from bfkit._course.submissions import Submission, Upload
from bfkit._support import files
from bfkit.errors import InputError
from bfkit.lesson import notebook_files

_ENDINGS = [".csv", "-feedback", "-answers.html", "-canvas.csv", "-moodle.csv"]
_SHEET = ["answer", "student", "lesson", "question", "out_of", "points", "comment"]
_NOT_MARKED = "not marked"
_SUFFIXES = {"visible check": "", "hidden check": "_hidden", "written answer": ""}  # in the table
_PUNCTUATION = re.compile(r"[\x00-/:-@[-`{-\x7f]+")  # \W would take the vowels of Thai and Hindi


class Line(NamedTuple):
    """A student's mark for one check or one written question."""

    lesson: Lesson
    name: str
    kind: str
    points: float
    mark: str  # a word, or the points that the instructor typed
    message: str
    answer: str = ""
    code: str = ""  # a written answer's, in the file of typed marks
    student: str = ""

    @property
    def earned(self) -> float:
        is_typed = self.mark[0].isdigit()
        return float(self.mark) if is_typed else self.points * (self.mark == "passed")


def _checked_lines(work: Upload | None, marker: Marker, marks: Marks | None) -> Iterator[Line]:
    cells = notebook_files.code_cells(work.notebook).values() if work else []
    for check in marker.checks:
        name, kind = check.function, "hidden check" if check.hidden else "visible check"
        mark, said = marks.verdicts[check.label] if marks else ("missing", "○ No notebook.")
        said = f"A hidden check: {mark}." if check.hidden else said
        answer = "\n\n".join(cell for cell in cells if definition(name, cell))
        yield Line(marker.lesson, name, kind, check.exercise.points, mark, said, answer)


def _typed_marks(sheets: Sequence[Path]) -> dict[str, tuple[str, str, Path]]:
    """By an answer's code: the points and the comment that were typed for it, and their file."""
    typed: dict[str, tuple[str, str, Path]] = {}
    for path in sheets:
        for row in read_table(path, ["points"], "points, as bfkit grade wrote it")[1:]:
            code, points = row.get("answer", ""), row["points"]
            if not (earlier := typed.get(code, [""])[0]):
                typed[code] = points, row.get("comment", ""), path
            elif points not in ("", earlier):
                raise InputError(f"{path} gives the answer {code!r} a second, different mark")
    return typed


class Gradebook:
    """It replaces no file, for any might hold edits. `sheets` hold typed marks."""

    def __init__(self, download: Path, out: Path | None, sheets: Sequence[Path]) -> None:
        usual = "grades" if download.is_dir() else f"{download.stem}-grades"
        self.folder = out.parent if out else download if download.is_dir() else download.parent
        self._stem = self.folder / (out.stem if out else self._free(usual, _ENDINGS))
        self._table = out or self._path(".csv")
        for path in filter(Path.exists, [self._table, *map(self._path, _ENDINGS)]):
            raise InputError(f"{path} exists and may hold your edits; choose another --out")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.folder).close()
        except OSError as error:
            raise InputError(f"cannot write {self._table}; choose another --out: {error}") from None
        beside = [at for at in self.folder.glob("*.csv") if at.name.startswith(f"{usual}-written")]
        self._typed = _typed_marks([*sheets, *sorted(beside)])
        self._new_sheet = self.folder / f"{self._free(f'{usual}-written', ['.csv'])}.csv"
        self._lines: dict[Submission, list[Line]] = {}

    def _free(self, stem: str, endings: Sequence[str]) -> str:
        names = {path.name for path in self.folder.glob("*")}
        return next(s for s in files.numbered(stem) if names.isdisjoint(s + e for e in endings))

    def _path(self, ending: str) -> Path:
        return Path(f"{self._stem}{ending}").absolute()

    def _written_lines(self, sent: Submission, lesson: Lesson) -> Iterator[Line]:
        work = sent.counted.get(lesson.name)
        for name, (most, _) in lesson.questions().items():
            line = Line(lesson, name, "written answer", most, "missing", "○ There is no answer.")
            if not (work and (text := lesson.written_answer(work.notebook, name))):
                yield line._replace(mark="unfinished") if work else line
                continue
            # A changed answer gets a new code. With its `k`, no spreadsheet takes it for a number.
            cells = lesson.answer_cells(work.notebook, name)  # so a reworded question changes none
            digest = hashlib.sha256(ascii([work.student, lesson.name, name, cells]).encode())
            code = f"k{digest.hexdigest()[:9]}"
            points, comment, path = self._typed.get(code, ("", "", None))
            if points and not 0 <= number(points) <= most:
                raise InputError(f"{code} in {path} must be from 0 to {most:g}, not {points!r}")
            mark = f"{number(points):g}" if points else _NOT_MARKED
            yield Line(lesson, name, line.kind, most, mark, comment, text, code, sent.student.name)

    def add(self, sent: Submission, marker: Marker, marks: Marks | None) -> None:
        """A student's marks for one lesson; there are none without a notebook."""
        work, lines = sent.counted.get(marker.lesson.name), self._lines.setdefault(sent, [])
        lines += [*_checked_lines(work, marker, marks), *self._written_lines(sent, marker.lesson)]
        if work and marks:
            sent.notes += [f"{work.name}: {note}" for note in dict.fromkeys(marks.notes)]

    def write(self, title: str, total: float) -> None:
        """The table of marks, and a page of feedback for each student."""
        first = next(iter(self._lines.values()))
        stems = {line.lesson.path.stem for line in first}
        width = 2 if len({stem[:2] for stem in stems}) == len(stems) else None
        labels = [f"{e.lesson.path.stem[:width]}_{e.name}{_SUFFIXES[e.kind]}" for e in first]
        rows, pages = [["student", "score", *labels, "notes", "out_of", "id", "feedback"]], set()
        for sent, lines in self._lines.items():
            (name, own_id, _), score = sent.student, sum(line.earned for line in lines)
            stem = _PUNCTUATION.sub("_", f"{name[:50]} {own_id[:20]}").strip("_") or "student"
            page = next(f"{s}.html" for s in files.numbered(stem) if s.casefold() not in pages)
            pages.add(page.removesuffix(".html").casefold())  # some systems ignore the case
            text = PAGES.feedback(title, sent, lines, score, total)
            files.write_text(self._path("-feedback") / page, text)
            marks = [f"{score:g}", *(line.mark for line in lines)]
            rows.append([name, *marks, "; ".join(sent.notes), f"{total:g}", own_id, page])
        write_table(self._table, rows)
        print(f"Grades: {self._table.absolute()}\nFeedback: {self._path('-feedback')}")

    def write_answers(self) -> None:
        """All written answers on one page, and a new sheet for those that are in none yet."""
        by_question = zip(*self._lines.values())
        answers = {line.code: line for column in by_question for line in column if line.code}
        if answers:
            page = PAGES.written_answers(answers.values(), _question_html)
            files.write_text(self._path("-answers.html"), page)
            print(f"Written answers: {self._path('-answers.html')}")
        if new := [line for code, line in answers.items() if code not in self._typed]:
            rows = [[n.code, n.student, n.lesson.name, n.name, f"{n.points:g}"] for n in new]
            write_table(self._new_sheet, [_SHEET, *([*row, "", ""] for row in rows)])
            print(f"Type their points and comments into {self._new_sheet}, and repeat the command.")
        for code, (points, _, path) in self._typed.items():
            if points and code not in answers:
                print(f"Not used: the mark {code} in {path}, whose answer has changed or gone.")

    def write_import(self, roster: Roster, total: float) -> None:
        """A score that might be too low by accident is left out, and named."""
        senders = [(place, u.student) for place, one in enumerate(self._lines) for u in one.uploads]
        if all(at >= len(roster.students) or who.id.startswith("anon_") for at, who in senders):
            print("There is no file to import: the download is anonymous, or another class's.")
            return
        # Work under a group's name, or a stranger's, may be that of anyone who seems to be absent.
        names = {(place, sender.name) for place, sender in senders}
        unclear = sorted(n for at, n in names if at not in roster.named(n) + roster.in_group(n))
        scores: dict[int, float | None] = {}
        for place, (sent, lines) in zip(range(len(roster.students)), self._lines.items()):
            is_read = [line.lesson.name in sent.counted for line in lines]
            may_hide = not any(is_read) or any(upload.fault for upload in sent.uploads)
            doubts = {
                f"the work of {', '.join(unclear)} may be theirs": unclear and not sent.uploads,
                "a notebook could not be read": sent.uploads and may_hide and not all(is_read),
                "a written answer is not marked yet": _NOT_MARKED in [line.mark for line in lines],
                CHECK_FAILED: CHECK_FAILED in "".join(sent.notes),
            }
            if doubt := next(filter(doubts.get, doubts), None):
                print(f"Before you import: {sent.student.name} gets no grade, as {doubt}.")
            if doubt or sent.uploads:
                scores[place] = None if doubt else sum(line.earned for line in lines)
        write_table(path := self._path(f"-{roster.system}.csv"), roster.for_import(scores, total))
        print(f"To import into {roster.system.title()}: {path}")


def _question_html(line: Line) -> str:
    return markdown(line.lesson.questions()[line.name][1].replace(PROSE_STUB, ""), {}, {})
