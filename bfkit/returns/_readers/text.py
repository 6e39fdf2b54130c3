"""CSV, JSON Lines and Excel sheets."""

import io
import json
import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd

from bfkit._support import spreadsheet
from bfkit.errors import InputError
from bfkit.returns._readers import nested
from bfkit.returns._readers.columns import Named, choose, role_of
from bfkit.returns._readers.table import Table, by_name, check_extent, held, listed, quoted

MAX_TEXT_BYTES = 200_000_000
MAX_JSON_VALUES = 15_000_000
MAX_SHEET_CELLS = 10_000_000
_JSON = re.compile(r'\s*(\{\s*"|\[\s*\{)')
_COMMENT = re.compile(r"^ *#.*", re.MULTILINE)


def check_text_size(size: int) -> None:
    if size > MAX_TEXT_BYTES:
        raise InputError(f"the limit for text is {MAX_TEXT_BYTES:,} bytes, unpacked: use npz")


def read(text: str, named: Named) -> Table:
    if "\0" in text:
        raise InputError("it is damaged, or no text: it holds zero bytes")
    return _read_json(text) if _JSON.match(text) else _read_csv(text, named)


def _read_json(text: str) -> Table:
    """A step or an episode on each line, or one document."""
    if sum(map(text.count, ",[{\n")) > MAX_JSON_VALUES:
        raise InputError(f"the limit for JSON is {MAX_JSON_VALUES:,} values: use CSV or npz")
    records, starts, decoder, gap = [], [], json.JSONDecoder(), re.compile(r"\s*")
    place = len(text) - len(text.lstrip())
    while place < len(text):
        starts.append(place)
        try:
            record, place = decoder.raw_decode(text, place)
        except (ValueError, RecursionError) as error:
            raise InputError(f"it is damaged, or no JSON: {error}") from None
        records.append(record)
        place = gap.match(text, place).end()  # type: ignore[union-attr]
    if len(records) == 1:
        return nested.from_memory(records[0])
    table = nested.from_memory(records)
    table.row_name = lambda row: f"line {text.count(chr(10), 0, starts[row]) + 1}"
    return table


def _usable_header(text: str, named: Named) -> spreadsheet.Header | None:
    given = {spreadsheet.simplify(name) for name in named.values() if name}

    def usable(names: list[str]) -> bool:
        has_rewards = any(role_of(name) == "reward" for name in names) or given & set(names)
        return bool(has_rewards) and sum(bool(n in given or role_of(n)) for n in names) >= 2

    return spreadsheet.find_header(text, usable)


def _read_csv(text: str, named: Named) -> Table:
    # The looser tests find a header so that the error can list its columns.
    header = (
        _usable_header(text, named)
        or spreadsheet.find_header(text, lambda n: {"r", "l"} <= set(n) or any(map(role_of, n)))
        or spreadsheet.find_header(text, lambda names: len(names) > 1)
    )
    if header is None:
        raise InputError("it has no header row, such as reward,terminated,truncated")
    names = [name or f"column {i + 1}" for i, name in enumerate(header.names)]
    if not named.get("reward") and "reward" not in map(role_of, names):
        choose(names, named)  # which refuses, before the slow part
    frame = _cells(text, header)
    extra = frame.pop(len(names)).to_numpy() != ""
    width = max(i for i, name in enumerate(header.names) if name) + 1
    blank = np.ones(len(frame), bool)
    repeated = blank.copy()
    for i, name in enumerate(header.names):
        values = frame[i].to_numpy()
        blank[blank] = values[blank] == ""
        if name:
            repeated[repeated] = np.isin(values[repeated], [name, f"\ufeff{name}", f"{name} "])
        if i >= width:
            extra |= values != ""
    if extra.any():
        raise _too_long(header.line + 1 + int(extra.argmax()), width)
    kept = np.flatnonzero(~blank & ~repeated).astype(np.int32)
    rows = slice(None) if len(kept) == len(frame) else kept
    return Table(
        by_name((names[i], held(frame[i].to_numpy()[rows])) for i in range(width)),
        lambda row: f"row {header.line + 1 + kept[row]}",
        header.separator,
        [f"The header is repeated {repeated.sum():,} time(s); the rows were read straight on."]
        * bool(repeated.any()),
    )


def _too_long(row: int, width: int) -> InputError:
    return InputError(f"row {row} has more cells than the header, which has {width}")


def _cells(text: str, header: spreadsheet.Header) -> pd.DataFrame:
    """Every row under the header as text, with one spare column that shows overlong rows."""
    width, body = len(header.names), text[header.end :]
    check_extent(body.count("\n"), width + 1)
    if "#" in body:
        body = _COMMENT.sub(lambda line: line[0] if header.separator in line[0] else "", body)
    try:
        return pd.read_csv(
            io.BytesIO(f"{header.separator * width}\n{body}".encode(errors="replace")),
            sep=header.separator,
            header=None,
            dtype=object,
            na_filter=False,
            skipinitialspace=True,
            skip_blank_lines=False,
        )[1:]
    except pd.errors.ParserError as error:
        if "out of memory" in str(error):
            raise MemoryError from None
        if line := re.search(r"fields in line (\d+)", str(error)):
            raise _too_long(header.line + int(line[1]) - 1, width) from None
        if line := re.search(r"EOF inside string starting at row (\d+)", str(error)):
            row = header.line + int(line[1])
            raise InputError(f"row {row} opens a quotation that is never closed") from None
        raise


def read_workbook(path: Path, archive: zipfile.ZipFile, named: Named) -> Table:
    """The one sheet that holds a rollout, read as its CSV form would be."""
    check_text_size(sum(member.file_size for member in archive.infolist()))
    sheets = {}
    with path.open("rb") as file, pd.ExcelFile(file, engine="openpyxl") as book:
        for sheet in book.book.worksheets:
            # One stray cell in a far corner would make pandas fill in everything before it.
            sheet.reset_dimensions()
            width = 0
            for height, row in enumerate(sheet.iter_rows(values_only=True), 1):
                width = max(width, len(row), 1)
                if height * width > MAX_SHEET_CELLS:
                    raise InputError(f"the limit for a sheet is {MAX_SHEET_CELLS:,} cells: use CSV")
            frame = pd.read_excel(book, sheet.title, header=None, dtype=object, na_filter=False)
            sheets[sheet.title] = frame.to_csv(header=False, index=False, lineterminator="\n")
    usable = [title for title, text in sheets.items() if _usable_header(text, named)]
    if len(usable) > 1:
        raise InputError(f"the sheets {listed(usable)} each hold a rollout: save one as CSV")
    title = (usable or list(sheets))[0]
    table = _read_csv(sheets.pop(title), named)
    if sheets:
        table.notes.append(f"Sheet {quoted(title)} was read, and not {listed(list(sheets))}.")
    return table
