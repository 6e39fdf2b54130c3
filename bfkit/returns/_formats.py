"""Opening a file. Its size is checked before it is unpacked, and nothing is ever unpickled."""

import bz2
import csv
import gzip
import io
import json
import lzma
import math
import re
import zipfile
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bfkit._support import files, tables
from bfkit._support.validate import at_most
from bfkit.errors import InputError
from bfkit.returns._columns import Options, listed, numbered, role_of
from bfkit.returns._layouts import to_frame
from bfkit.returns.rollout import MOST_STEPS

MOST_TEXT_BYTES, _MOST_JSON_VALUES, _MOST_SHEET_CELLS = 200_000_000, 15_000_000, 10_000_000
_UNPACKERS: dict[bytes, Callable] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7z": lzma.open}
_ZIP, _HDF5, _ARROW = b"PK\x03\x04", b"\x89HDF", (b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")
_REFUSED = {
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): "a pickle, which could run any code",
    (b"\x93NUMPY",): "a single array, and both rewards and flags are needed",
    (b"\x28\xb5\x2f\xfd",): "compressed by zstd",
    (b"\xd0\xcf\x11\xe0",): "an old or locked Excel file",
}
_HOW_TO_SAVE = "Use CSV, or np.savez(path, rewards=..., terminated=..., truncated=...)"


def load(path: Path, options: Options) -> pd.DataFrame:
    """The file as a DataFrame with a row for each step."""
    try:
        data = _open(path, options)
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(error.strerror) from None
    except ModuleNotFoundError as error:
        library = str(error.name).partition(".")[0]
        raise InputError(f"it needs a library: pip install {library}") from None
    except Exception as error:  # zipfile, json, h5py and pyarrow each fail in their own ways
        reason = f"{type(error).__name__}: {str(error).partition(chr(10))[0]:.100}"
        raise InputError(f"it is damaged or incomplete ({reason})") from None
    is_text = isinstance(data, pd.DataFrame) and "separator" in data.attrs
    return data.set_axis(numbered(data.columns), axis=1) if is_text else to_frame(data, options)


def _open(path: Path, options: Options) -> Any:
    """A DataFrame of text, a dict of arrays, or a list of such dicts. The first bytes decide."""
    if path.is_dir():
        return _folder(path / "data" if (path / "data").is_dir() else path, options)
    if not path.is_file():
        raise InputError("it is not an ordinary file" if path.exists() else "no such file")
    with path.open("rb") as file:
        start = file.read(8)
    for marks, kind in _REFUSED.items():
        if start.startswith(marks):
            raise InputError(f"it is {kind}. {_HOW_TO_SAVE}")
    if start.startswith(_ZIP):
        with zipfile.ZipFile(path) as archive:
            is_workbook = "xl/workbook.xml" in archive.namelist()
            return _workbook(path, archive, options) if is_workbook else _npz(archive, options)
    if start.startswith(_HDF5) or path.suffix.lower() in (".h5", ".hdf5"):
        return _hdf5(path, options)
    if start.startswith(_ARROW):
        return _arrow(path.parent, [path], options)
    if path.suffix.lower() in (".npz", ".xlsx", ".parquet") and (len(start) < 8 or b"\0" in start):
        raise InputError(f"it is damaged: it does not begin as {path.suffix} files do")
    opener = next((how for mark, how in _UNPACKERS.items() if start.startswith(mark)), open)
    with opener(path, "rb") as file:
        raw = file.read(MOST_TEXT_BYTES + 1)
    if len(raw) > MOST_TEXT_BYTES:
        raise InputError(f"the limit for text is {MOST_TEXT_BYTES:,} bytes, unpacked: use npz")
    if raw.startswith((_ZIP, _HDF5, *_ARROW, *_UNPACKERS)):
        raise InputError("only text is read while it is compressed, so unpack it first")
    text = files.decode(raw, "it is damaged or in another format")
    if "\0" in text:
        raise InputError("it is damaged, or no text: it holds zero bytes")
    opening = re.match(r'(?:\s*+(?:#|//).*+)*+\s*+(?=\{\s*"|\[\s*\{)', text)  # past comments
    return _json(text[opening.end() :]) if opening else _csv(text, options)


def _is_header(options: Options, names: list[str]) -> bool:
    """It names the rewards, and one more role."""
    roles = list(filter(None, map(options.role, names)))
    return "reward" in roles and len(roles) > 1


def _csv(text: str, options: Options) -> pd.DataFrame:
    # The looser tests find a header so that a later error can list its columns.
    looser = [lambda names: "r" in names or any(map(role_of, names)), lambda names: names[1:]]
    for test in (lambda names: _is_header(options, names), *looser):
        if (frame := tables.parse(text, test)) is not None:
            repeats = len(frame.attrs.pop("repeated_headers"))
            note = f"The header is repeated {repeats:,} time(s), and skipped."
            frame.attrs["notes"] = [note] if repeats else []
            return frame
    raise InputError("it has no header row, such as reward,terminated,truncated")


def _json(text: str) -> object:
    """One document, or a step or an episode on each line."""
    at_most("it", sum(map(text.count, ",[{\n")), _MOST_JSON_VALUES, "JSON values")
    records, decoder, content, end = [], json.JSONDecoder(), re.compile(r"\S"), 0
    while start := content.search(text, end):
        record, end = decoder.raw_decode(text, start.start())
        records.append(record)
    return records if len(records) > 1 else records[0]


def _workbook(path: Path, archive: zipfile.ZipFile, options: Options) -> pd.DataFrame:
    """The one sheet that holds a rollout, read as its CSV form would be."""
    at_most("it", sum(one.file_size for one in archive.infolist()), MOST_TEXT_BYTES, "bytes")
    sheets = {}
    with path.open("rb") as file, pd.ExcelFile(file, engine="openpyxl") as book:
        for sheet in book.book.worksheets:
            sheet.reset_dimensions()  # or one stray cell in a far corner would widen every row
            writer, cells = csv.writer(text := io.StringIO(), lineterminator="\n"), 0
            for row in sheet.iter_rows(values_only=True):
                at_most("a sheet", cells := cells + len(row) + 1, _MOST_SHEET_CELLS, "cells")
                writer.writerow(row)
            sheets[sheet.title] = text.getvalue()
    usable = [k for k in sheets if tables.find_header(sheets[k], partial(_is_header, options))]
    if len(usable) > 1:
        raise InputError(f"the sheets {listed(usable)} each hold a rollout: save one as CSV")
    frame = _csv(sheets.pop(title := (usable or list(sheets))[0]), options)
    if sheets:
        frame.attrs["notes"].append(f"Read {title!r}, and not {listed(sheets)}.")
    return frame


def _to_load(sizes: Mapping[str, tuple[int, int]], options: Options) -> list[str]:
    """The arrays that may matter, from their counts of values and bytes in the file's headers."""
    # d3rlpy numbers its arrays.
    roles = [name for name in sizes if options.role(name) or role_of(re.sub(r"_\d+$", "", name))]
    steps = max((sizes[name][0] for name in roles), default=1)
    names = [name for name in sizes if options.wants(name) and sizes[name][0] <= steps + 1]
    for name in names:
        at_most(listed([name]), sizes[name][0], MOST_STEPS, "values")
        at_most(listed([name]), sizes[name][1], 16 * MOST_STEPS, "bytes")
    at_most("it", sum(sizes[name][0] for name in names), 20 * MOST_STEPS, "values")
    return names


def _npz(archive: zipfile.ZipFile, options: Options) -> dict[str, np.ndarray | None]:
    arrays: dict[str, np.ndarray | None] = {}
    sizes, npy = {}, np.lib.format
    for member in archive.infolist():
        with archive.open(member) as file:  # compares its two names, so damage hides no array
            if (name := member.filename.removesuffix(".npy")) == member.filename:
                continue
            read_header = getattr(npy, f"read_array_header_{min(npy.read_magic(file)[0], 2)}_0")
            shape, _, kind = read_header(file)
        if kind.hasobject and role_of(name):
            raise InputError(f"{listed([name])} holds Python objects: save an array of numbers")
        arrays[name] = None
        if not kind.hasobject:
            sizes[name] = math.prod(shape), max(member.file_size, math.prod(shape) * kind.itemsize)
    if not arrays:
        raise InputError(f"it is a zip file without arrays, such as a model. {_HOW_TO_SAVE}")
    for name in _to_load(sizes, options):
        with archive.open(f"{name}.npy") as file:
            arrays[name] = npy.read_array(file, allow_pickle=False)
            if file.read(1):  # reaching the end is also what makes zipfile compare checksums
                raise InputError(f"it is damaged: {listed([name])} is longer than its header says")
    return arrays


def _hdf5(path: Path, options: Options) -> object:
    import h5py

    found: dict[str, Any] = {}
    with h5py.File(path, "r") as file:
        file.visititems(found.__setitem__)  # follows no link to another file
        stored = {k: v for k, v in found.items() if isinstance(v, h5py.Dataset) and v.size}
        most = {name: max(one.size, math.prod(one.chunks or ())) for name, one in stored.items()}
        sizes = {name: (one.size, most[name] * one.dtype.itemsize) for name, one in stored.items()}
        names = _to_load(sizes, options)
        if any(stored[name].external or stored[name].is_virtual for name in names):
            raise InputError("it keeps values in other files, which are not opened")
        arrays: dict = dict.fromkeys(stored) | {name: stored[name][()] for name in names}
    # d3rlpy numbers each episode's arrays, and Minari gives each episode a group.
    form = r"(?P<key>\D+)_(?P<n>\d+)" if "num_episodes" in arrays else r"(?P<n>\w+_\d+)/(?P<key>.+)"
    episodes: dict[str, dict] = {}
    for match in filter(None, map(re.compile(form).fullmatch, arrays)):
        values, steps = arrays[match[0]], np.size(arrays.get(f"{match['n']}/rewards", ()))
        from_reset = match["key"].startswith("infos") and np.shape(values) == (steps + 1,)
        episodes.setdefault(match["n"], {})[match["key"]] = values[1:] if from_reset else values
    if not episodes or any("/" not in k and role_of(k) == "reward" for k in arrays):
        return arrays
    _check_alike("groups", episodes)
    return [episodes[name] for name in sorted(episodes, key=_by_number)]


def _by_number(name: object) -> str:
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(name))


def _check_alike(what: str, names: Iterable[str]) -> None:
    """The parts of one data set differ only in their numbers, unlike `train` and `eval`."""
    if len(kinds := {re.sub(r"\d+", "", name): name for name in names}) > 1:
        raise InputError(f"it has {what} of several kinds, {listed(kinds.values())}: read one kind")


def _arrow(folder: Path, paths: list[Path], options: Options) -> object:
    """A folder named `split=train` gives its rows that column, as pandas and Spark write it."""
    places = [path.parent.relative_to(folder) for path in paths]
    _check_alike("folders", (re.sub(r"=[^/]*", "", place.as_posix()) for place in places))
    frames, rows = [], 0
    for path, place in zip(paths, places):
        labels = dict(part.split("=", 1) for part in place.parts if "=" in part)
        frames.append(_arrow_file(path, options, rows).assign(**labels))
        rows += len(frames[-1])
    # Minari keeps a folder for each episode. Its observations and infos start with reset()'s.
    if all(p.parent.name.isdigit() and (p.parent / "metadata.json").exists() for p in paths):
        return [dict(frame[:-1]) | dict(frame.filter(regex="^infos")[1:]) for frame in frames]
    if len({tuple(frame) for frame in frames}) > 1:
        raise InputError("its files do not all have the same columns")
    return pd.concat(frames, ignore_index=len(frames) > 1 and not any(frames[0].index.names))


def _arrow_file(path: Path, options: Options, earlier_rows: int) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.dataset

    with path.open("rb") as file:
        start = file.read(4)
    if start == _ARROW[2]:  # the stream form, in which imitation saves trajectories
        data = pa.dataset.dataset(pa.ipc.open_stream(pa.memory_map(str(path))).read_all())
    else:
        data = pa.dataset.dataset(path, format="parquet" if start == b"PAR1" else "arrow")
    names, wanted = data.schema.names, list(filter(options.wants, data.schema.names))
    at_most("it", rows := earlier_rows + data.count_rows(), MOST_STEPS, "rows")
    at_most("it", rows * len(wanted), tables.MOST_CELLS, "cells")
    if start == b"PAR1":
        groups = next(data.get_fragments()).metadata.to_dict()["row_groups"]
        parts = pd.DataFrame([part for group in groups for part in group["columns"]])
        sizes = parts.groupby("path_in_schema")[["num_values", "total_uncompressed_size"]].sum()
        for name, values, size in sizes[list(map(options.wants, sizes.index))].itertuples():
            at_most(listed([name]), values, MOST_STEPS, "values")
            at_most(listed([name]), size, 16 * MOST_STEPS, "bytes")
        # One long text, repeated on every row, must not be unpacked on every row.
        form = pa.dataset.ParquetFileFormat(read_options={"dictionary_columns": wanted})
        data = pa.dataset.dataset(path, format=form)
    table = data.to_table(columns=wanted)
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table.to_pandas().assign(**{name: False for name in names if name not in wanted})


def _folder(folder: Path, options: Options) -> object:
    if (folder / "main_data.hdf5").is_file():
        return _hdf5(folder / "main_data.hdf5", options)
    for pattern in ("**/*.parquet", "*/*.arrow", "data-*.arrow"):
        if paths := [at for at in folder.glob(pattern) if at.is_file() and at.name[0] != "."]:
            return _arrow(folder, sorted(paths, key=_by_number), options)
    raise InputError("the folder holds no Minari, LeRobot, imitation or Parquet data: name a file")
