"""`results.csv`: an export that nothing reads back, but whose edits must not vanish in silence."""

import csv
import io
import itertools
from pathlib import Path
from typing import TYPE_CHECKING

from bfkit._support import files
from bfkit._support.validate import brief
from bfkit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

NAME = "results.csv"


def _text(frame: "pd.DataFrame") -> str:
    return files.csv_text(frame.drop(columns="settings", errors="ignore"))


def write(folder: Path, frame: "pd.DataFrame") -> None:
    files.write_text(folder / NAME, _text(frame))


def _rows(text: str) -> list[dict[str, str]]:
    return list(csv.DictReader(io.StringIO(text)))


def edit_in(folder: Path, frame: "pd.DataFrame") -> str | None:
    """The first thing in the file that no export of these runs, at any stage, would hold."""
    if not (folder / NAME).is_file():
        return None
    try:
        ours, theirs = _rows(_text(frame)), _rows(files.read_text(folder / NAME))
    except csv.Error:  # a cell is too long to compare
        return None
    except InputError:
        return "other content"
    for number, row in enumerate(theirs):
        if number >= len(ours) or row.get("key") != ours[number]["key"]:
            return f"a row of its own (row {number + 2})"
        for name, cell in row.items():
            if name not in ours[number]:
                return f"a column of its own ({brief(name)})"
            # A whole number gains a decimal point while other rows lack that column.
            same = str(cell).removesuffix(".0") == ours[number][name].removesuffix(".0")
            if row.get("status") == ours[number]["status"] == "done" and not same:
                return f"a changed cell (row {number + 2}, {name})"
    return None


def set_aside(folder: Path) -> Path:
    names = (f"results-edited{f'-{n}' * (n > 1)}.csv" for n in itertools.count(1))
    return (folder / NAME).rename(next(folder / n for n in names if not (folder / n).exists()))
