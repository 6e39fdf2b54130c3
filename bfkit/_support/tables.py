"""The one reader of tables: CSV, as people save it, becomes a DataFrame of text."""

import csv
import io
import re
from collections.abc import Callable
from functools import lru_cache

import numpy as np
import pandas as pd

from bfkit._support.validate import at_most
from bfkit.errors import InputError

MOST_CELLS = 150_000_000
_LINES_SEARCHED, _CHARACTERS_SEARCHED = 100, 1_000_000
_DECLARED_SEPARATOR = re.compile(r'"?sep=(.)"?[,;\t]*', re.IGNORECASE)

IsHeader = Callable[[list[str]], object]


def simplify(name: str) -> str:
    """A column's name in one spelling: `Total  Reward` and `total-reward` give `total_reward`."""
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def words(name: str) -> list[str]:
    """`nextObs_3` gives next, obs and 3."""
    return re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def find_header(text: str, is_header: IsHeader) -> tuple[int, str, list[str]] | None:
    """The number, separator and names of the first line whose names satisfy `is_header`."""
    separators = ",;\t|"
    for number, line in enumerate(text[:_CHARACTERS_SEARCHED].split("\n")[:_LINES_SEARCHED], 1):
        if declared := _DECLARED_SEPARATOR.fullmatch(line):
            separators = declared[1]
            continue
        for separator in sorted(separators, key=line.count, reverse=True):
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            except (csv.Error, ValueError):
                continue
            names = [cell.strip() for cell in cells]
            if any(names) and is_header(names):
                return number, separator, names[: max(i for i, n in enumerate(names) if n) + 1]
    return None


def parse(
    text: str, is_header: IsHeader, *, verbatim: bool = False, most_rows: int = MOST_CELLS
) -> pd.DataFrame | None:
    """The table under the first line that `is_header` accepts, or None if there is no such line.

    The index holds each row's line number. Cells are text, or None where a row stops early. A
    column with no name is called `column 1`, by its place. Blank rows and repeats of the header
    are left out; so are `#` comments and the spaces around cells, unless `verbatim`.
    `attrs` has the "separator", and the lines of the "repeated_headers".
    """
    if not (header := find_header(text, is_header)):
        return None
    end, separator, names = header
    width, last = len(names), text.count("\n") + 1
    at_most("it", width * min(last, most_rows), MOST_CELLS, "cells")
    # An open quotation swallows the two added lines, which is how it is noticed.
    lines = io.TextIOWrapper(io.BytesIO(f"{text}\n\n".encode()), "utf-8", newline="\n")
    for _ in range(above := end):
        lines.readline()
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=not verbatim)
    tidy = lru_cache(4096)(lambda cell: cell.strip().lstrip("\ufeff"))  # equal cells share memory
    cells: list[str | None] = []
    starts, repeats = [], []
    try:
        for written in reader:
            start, end, row = end + 1, above + reader.line_num, list(map(tidy, written))
            if end > last and row:
                raise InputError(f"row {start} opens a quotation that is never closed")
            kept = written if verbatim else row
            if not any(kept) or (row[0][:1] == "#" and not verbatim and not any(row[1:])):
                continue
            if row[:width] == names:
                repeats.append(start)
                continue
            if any(row[width:]):
                raise InputError(
                    f"row {start} has more cells than the header, which has {width}; "
                    f"a cell that holds a {separator!r} needs quotation marks"
                )
            cells += kept[:width] + [None] * (width - len(row))
            starts.append(start)
            if len(starts) > most_rows:
                raise InputError(f"it has more than {most_rows:,} rows, which is the limit")
    except csv.Error as error:
        raise InputError(f"row {end + 1} cannot be read as CSV: {error}") from None
    names = [re.sub(r"^(Unnamed: \d+)?$", f"column {i}", name) for i, name in enumerate(names, 1)]
    table = pd.DataFrame(np.array(cells, object).reshape(-1, width), starts, names, dtype=object)
    table.attrs = {"separator": separator, "repeated_headers": repeats}
    return table
