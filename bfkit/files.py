"""Reading text as people save it, and writing files whole or not at all."""

import codecs
import json
import math
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

# UTF-32 comes first because its little-endian mark starts with UTF-16's.
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def decode(raw: bytes) -> str:
    """Text from UTF-8, UTF-16 or Windows-1252, with no byte-order mark and `\\n` for line ends."""
    encoding = next((name for mark, name in _MARKS if raw.startswith(mark)), "utf-8")
    if encoding == "utf-8" and raw[:4].count(0) == 2:
        encoding = "utf-16-be" if raw[0] == 0 else "utf-16-le"
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError:
        text = raw.removeprefix(codecs.BOM_UTF8).decode("cp1252", errors="replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: PathLike) -> str:
    try:
        return decode(Path(path).read_bytes())
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


@contextmanager
def atomic(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once the block has ended well."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic(path) as file:
        file.write(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode())


def plain(value: Any) -> Any:
    """`value` in JSON's own types. NaN and infinities, which JSON lacks, become None."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def write_json(path: PathLike, value: Any) -> None:
    write_text(path, json.dumps(plain(value), indent=1, ensure_ascii=False) + "\n")


def _as_text(cell: Any) -> Any:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def write_csv(path: PathLike, frame: "pd.DataFrame") -> None:
    """The frame's columns. Text that a spreadsheet would run as a formula gets a leading `'`."""
    safe = frame.astype(object).map(_as_text).rename(columns=_as_text)
    write_text(path, safe.to_csv(index=False, lineterminator="\n"))
