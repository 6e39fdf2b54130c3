"""Reading text as people save it, and writing files whole or not at all."""

import io
import itertools
import json
import math
import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import chardet
import numpy as np

from bfkit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

PathLike = str | os.PathLike[str]

_ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def decode(raw: bytes, name: PathLike) -> str:
    """A user's UTF-8, UTF-16 or Windows-1252 as text, with `\\n` for line ends."""
    encoding = chardet.detect(raw, include_encodings=_ENCODINGS, max_bytes=len(raw) + 1)["encoding"]
    if encoding is None:
        raise InputError(f"{name}: it is not text; if it is a spreadsheet, save it as CSV")
    return io.TextIOWrapper(io.BytesIO(raw), encoding, errors="replace").read()


def read_text(path: PathLike, most_bytes: int = 500_000_000) -> str:
    try:
        with Path(path).open("rb") as file:
            raw = bytearray()  # in parts, since `read(n)` reserves n bytes at once
            while len(raw) <= most_bytes and (part := file.read(1 << 20)):
                raw += part
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > most_bytes:
        raise InputError(f"{path} is too large: the limit is {most_bytes:,} bytes")
    return decode(bytes(raw), path)


@contextmanager
def atomic(path: PathLike) -> Iterator[BinaryIO]:
    """A binary file that takes the place of `path` only once the block has ended well."""
    path = Path(path)
    partial = path.parent / f".{path.name}.{secrets.token_hex(4)}.partial"
    try:
        with suppress(FileExistsError):  # a file is in the way, which `open` says more clearly
            path.parent.mkdir(parents=True, exist_ok=True)
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):  # it has taken its place, or was never made
            partial.unlink()


def write_bytes(path: PathLike, content: bytes) -> None:
    with atomic(path) as file:
        file.write(content)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, text.encode())


def numbered(name: str) -> Iterator[str]:
    """`name`, `name-2`, `name-3`, …: what to try when a name may be taken."""
    return itertools.chain([name], (f"{name}-{n}" for n in itertools.count(2)))


def plain(value: object) -> Any:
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


def write_json(path: PathLike, value: object) -> None:
    write_text(path, json.dumps(plain(value), indent=1, ensure_ascii=False) + "\n")


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell


def csv_text(frame: "pd.DataFrame") -> str:
    """The frame's columns. Text that a spreadsheet would run as a formula gets a leading `'`."""
    safe = frame.astype(object).map(_as_text).rename(columns=_as_text)
    return safe.to_csv(index=False, lineterminator="\n")


def write_csv(path: PathLike, frame: "pd.DataFrame") -> None:
    write_text(path, csv_text(frame))
