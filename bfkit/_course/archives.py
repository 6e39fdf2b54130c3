"""The files in a folder or a zip."""

import os
import tempfile
import time
import unicodedata
import zipfile
from collections.abc import Iterator
from pathlib import Path

from bfkit.errors import InputError

_MOST_BYTES = 4_000_000_000
# Python keeps a byte that is not UTF-8 as a lone surrogate, which no file or terminal accepts.
_STRAY_BYTES = {0xDC00 + n: bytes([n]).decode("cp1252", "replace") for n in range(128, 256)}


def _tidy(name: str) -> str:
    """A path as its sender meant it, which cannot lead out of its folder; nothing, for litter."""
    name = unicodedata.normalize("NFC", name.translate(_STRAY_BYTES))  # macOS splits off accents
    parts = name.replace("\\", "/").replace(":", "_").split("/")
    parts = [part for part in parts if part.strip(".")]
    is_litter = any(part.startswith(".") or part in ("__MACOSX", "__pycache__") for part in parts)
    return "" if is_litter else "/".join(parts)


def files_in(folder: Path) -> dict[str, Path]:
    """Every file but litter, by its path inside the folder."""
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    return {name: path for name, path in paths.items() if _tidy(name) and path.is_file()}


def _unzipped(archive: Path, folder: str) -> Iterator[tuple[str, Path]]:
    try:  # macOS writes UTF-8, and does not say so
        opened = zipfile.ZipFile(archive, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        opened = zipfile.ZipFile(archive)
    with opened:
        if sum(info.file_size for info in opened.infolist()) > _MOST_BYTES:
            raise InputError("it holds over 4 GB; unpack it first")
        for number, info in enumerate(opened.infolist()):
            if info.flag_bits & 1:
                raise InputError("it needs a password")
            if (name := _tidy(info.filename)) and not info.filename.endswith(("/", "\\")):
                info.filename = str(number)  # so a member's name never decides where it lands
                path, saved = opened.extract(info, folder), time.mktime((*info.date_time, 0, 0, -1))
                os.utime(path, (saved, saved))
                yield name, Path(path)


def members(source: Path, scratch: Path) -> list[tuple[str, Path]]:
    """The name of each file in a folder or a zip, and its path; a zip's are in `scratch`."""
    if source.is_dir():  # a link could lead to a hidden check, or to another student's work
        return [(_tidy(name), at) for name, at in files_in(source).items() if not at.is_symlink()]
    try:
        return list(_unzipped(source, tempfile.mkdtemp(dir=scratch)))
    except Exception as error:  # zipfile raises whatever the damage happens to trip
        raise InputError(f"{source} is no folder, and cannot be opened as a zip: {error}") from None
