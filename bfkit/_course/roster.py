"""A class list: Canvas's gradebook, Moodle's grading worksheet or a plain table of names."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from bfkit._support import files, tables, validate
from bfkit.errors import InputError

Row = dict[str, str]  # by the columns' simplified names

_NAMES = ["student", "full_name", "name", "student_name"]
_LAST_NAMES, _FIRST_NAMES = ["lastname", "last_name", "surname"], ["firstname", "first_name"]
_IDS = ["identifier", "id", "student_id", "id_number"]
_ALIASES = ["sis_user_id", "sis_login_id", "login", "username", "email", "email_address"]
_WHO = [*_NAMES, *_LAST_NAMES, *_IDS, *_ALIASES]
# Canvas reads these by their places.
_CANVAS_IDS = ["id", "sis_user_id", "sis_login_id", "integration_id", "root_account", "section"]
_FORMULA = re.compile(r"[=+@\t\r-](?![\d.,]*$)")  # Moodle's `-` and a negative number are none
_ADVICE = "student, name, id or email; Canvas's and Moodle's tables must be exported in English"


class Student(NamedTuple):
    name: str
    id: str = ""
    system: str = ""  # canvas or moodle, whose id it is


@cache
def _letters(text: str) -> str:
    """`José O'Neil`, `jose_oneil` and Canvas's `joséoneil` are one name. Thai keeps its vowels."""
    plain = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    return "".join(each for each in plain if unicodedata.category(each)[0] in "LMN")


def read_table(path: Path, names: Sequence[str], advice: str) -> list[Row]:
    """The header and then the rows of a table that has a column with one of these `names`."""
    text = unicodedata.normalize("NFC", files.read_text(path)).replace("\xa0", " ")
    text = re.sub(r"(?m)^[ \t]*(```|~~~).*", "", text)  # it may be pasted from Markdown
    try:
        table = tables.parse(text, lambda found: set(names) & set(map(tables.simplify, found)))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if table is None:
        raise InputError(f"{path} has no column named {advice}")
    table = table.loc[:, ~table.columns.map(tables.simplify).duplicated()]
    keys, rows = table.columns.map(tables.simplify), [table.columns, *table.to_numpy(na_value="")]
    return [dict(zip(keys, row)) for row in rows if _letters("".join(row))]


def write_table(path: Path, rows: Sequence[Sequence[str]]) -> None:
    """With no cell that a spreadsheet would run. Excel needs a byte order mark to see UTF-8."""
    safe = [[f"'{cell}" if _FORMULA.match(cell) else cell for cell in row] for row in rows]
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(safe)
    files.write_text(path, "\ufeff" * (not text.getvalue().isascii()) + text.getvalue())


def number(written: str) -> float:
    """As a spreadsheet writes it, in any country; NaN if it is no number."""
    try:
        return float(unicodedata.normalize("NFKC", written).replace(",", "."))
    except ValueError:
        return math.nan


def _cell(row: Row, *names: str) -> str:
    return next((row[name] for name in names if name in row), "")


def _student(row: Row, system: str) -> Student:
    halves = filter(None, [_cell(row, *_LAST_NAMES), _cell(row, *_FIRST_NAMES)])
    own_id = _cell(row, *_IDS).removesuffix(".0")  # as pandas saves a column with gaps
    name = _cell(row, *_NAMES) or ", ".join(halves) or own_id or _cell(row, *_ALIASES)
    return Student(name, re.sub(r"\D", "", own_id) if system == "moodle" else own_id, system)


def _file_names(student: Student, row: Row) -> set[str]:
    """A file may be named by an alias, or by the name with the family name first or last."""
    words, names = student.name.replace(",", " ").split(), [_cell(row, a) for a in _ALIASES]
    names += [student.id, *(alias.partition("@")[0] for alias in names)]
    names += ["".join(words[n:] + words[:n]) for n in range(len(words))]
    return set(map(_letters, names)) - {""}


class Roster:
    """The students of a class; none without a `path`. `assignment` is Canvas's column to fill."""

    def __init__(self, path: Path | None, assignment: str | None = None) -> None:
        self._header, *rows = read_table(path, _WHO, _ADVICE) if path else [{}]
        columns = self._header.keys()
        possible = next((row for row in rows if "Points Possible" in row.values()), {})
        self.system = "moodle" if {"identifier", "grade"} <= columns else ""
        # A plain table may have these two columns as well, with a registrar's ids.
        if {"id", "section"} <= columns and (possible or "sis_login_id" in columns):
            self.system = "canvas"
        self._rows = [row for row in rows if not self.system or _cell(row, *_IDS)]
        if path and not self._rows:
            raise InputError(f"{path} lists no students")
        self.students = [_student(row, self.system) for row in self._rows]
        self._file_names = list(map(_file_names, self.students, self._rows))
        self._column, most = "bfkit", "0"  # with no maximum, the scores are not scaled
        if assignment:
            self._column = self._canvas_column(assignment)
            most = possible.get(self._column, "")
        elif self.system == "moodle":
            self._column, most = "grade", _cell(self._rows[0], "maximum_grade")
        self._most = number(most)
        if not 0 <= self._most < math.inf:
            advice = "set the assignment to be graded in points, and export it again"
            raise InputError(f"{path} gives {validate.brief(most)} as the most points: {advice}")

    def _canvas_column(self, wanted: str) -> str:
        """One of Canvas's assignments, by its title or its whole heading."""
        if self.system != "canvas":
            raise InputError("--assignment needs Canvas's gradebook as the --roster")
        headings = [each for each in self._header.values() if re.fullmatch(r".* \(\d+\)", each)]
        matches = [h for h in headings if _letters(h.rpartition(" ")[0]) == _letters(wanted)]
        heading = matches[0] if len(matches) == 1 else wanted
        return tables.simplify(validate.choice("assignment", heading, headings))

    def named(self, name: str) -> list[int]:
        """The rows that a file of this name could belong to."""
        return [place for place, names in enumerate(self._file_names) if _letters(name) in names]

    def with_id(self, sender: Student) -> list[int]:
        return [place for place, s in enumerate(self.students) if sender.id and s.id == sender.id]

    def in_group(self, name: str) -> list[int]:
        groups = [_letters(_cell(row, "group", "group_name")) for row in self._rows]
        return [place for place, group in enumerate(groups) if group and group == _letters(name)]

    def places_of(self, sender: Student, senders: Collection[Student]) -> list[int]:
        """The sender's rows. A name that fits two rows, or that two ids share, fits none."""
        named, found = self.named(sender.name), self.with_id(sender)
        if not (sender.system and sender.system == self.system):
            # A plain table's ids may be a registrar's, so the name must agree.
            namesakes = [s for s in senders if s.id and _letters(s.name) == _letters(sender.name)]
            is_clear = len(named) == 1 and len(namesakes) < 2
            found = named if is_clear else [place for place in found if place in named]
        return self.in_group(sender.name) or found

    def for_import(self, scores: Mapping[int, float | None], total: float) -> list[list[str]]:
        """The table to import, with the scores, by row, scaled to the system's own maximum.

        A row whose score is None stays as it is. So does one with no score, unless it is empty.
        """
        header, rows, most = self._header, [dict(row) for row in self._rows], self._most or total
        for place, row in enumerate(rows):
            score = scores.get(place, None if row.get(self._column) else 0)
            if score is not None and row.get(self._column) != "EX":
                row[self._column] = f"{score * most / total:.2f}"
        if self.system == "canvas":  # it would write back every other assignment's column too
            header = {"student": "Student"} | {n: header[n] for n in _CANVAS_IDS if n in header}
            header[self._column] = self._header.get(self._column, self._column)
            rows = [row | {"student": each.name} for row, each in zip(rows, self.students)]
            rows.insert(0, {"student": "    Points Possible", self._column: f"{most:g}"})
        return [[row.get(name, "") for name in header] for row in [header, *rows]]
