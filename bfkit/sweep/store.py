"""A sweep's folder: `sweep.json` lists the planned runs, and `results/KEY.json` holds each result.

`pack` gathers those files as the lines of `results.jsonl`. `results.csv` is only an export.
"""

import io
import json
import re
import sys
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from bfkit._support import files, validate
from bfkit._support.validate import brief
from bfkit.errors import InputError
from bfkit.sweep._plan import Run

Record = dict[str, Any]

# Only a packed folder's index has version 2, so that an older bfkit does not take it for empty.
VERSION, PACKED_VERSION = 1, 2
INDEX, PACKED, TABLE = "sweep.json", "results.jsonl", "results.csv"
_ABOUT_THE_RUN = ["status", "error", "seconds_run", "commit", "processor", "key"]
_NUMBERS = ["budget", "seconds", "programs_to_solve", "seconds_to_solve", "programs_run", "reward"]
_NUMBERS += ["held_out_accuracy", "longer_accuracy"]
_SEARCH_COLUMNS = {"solved": "boolean", **dict.fromkeys(_NUMBERS, "float64")}
_SEARCH_COLUMNS |= dict.fromkeys(["program", "settings", "curve"], "object")
_DAMAGE = "is cut short or damaged, or was not written by `bfkit sweep`"


def _parsed(raw: bytes, kind: str, path: Path, newest: int) -> Record:
    """Nothing if it is cut short, or was not written by a sweep."""
    try:
        content = json.loads(raw)
    except (ValueError, RecursionError):
        return {}
    if not isinstance(content, dict) or content.get("format") != kind:
        return {}
    validate.check_version(path, content.get("version"), newest)
    return content


def _has(entry: object, part: str, kind: type) -> bool:
    """It has a key, and such a part."""
    is_there = isinstance(entry, dict) and isinstance(entry.get(part), kind)
    return is_there and bool(re.fullmatch("[0-9a-f]{16}", str(entry.get("key"))))  # type: ignore


def planned(folder: Path) -> list[Record]:
    """The `key` and `labels` of each run that the folder shows."""
    if not (path := folder / INDEX).exists():
        return []
    runs = _parsed(path.read_bytes(), "bfkit-sweep", path, PACKED_VERSION).get("runs")
    if not (runs and isinstance(runs, list) and all(_has(run, "labels", dict) for run in runs)):
        raise InputError(f"{path} {_DAMAGE}; if it is a sweep's, delete it and run the plan")
    return runs


def records(folder: Path) -> dict[str, Record]:
    """Each stored run by its key. A file wins over a packed line, and damage is under its name."""
    packed = folder / PACKED
    sources = (
        [(packed, line) for line in packed.read_bytes().splitlines()] if packed.exists() else []
    )
    sources += [(path, path.read_bytes()) for path in folder.glob("results/[!.]*.json")]
    found = {}
    for path, raw in sources:
        record = _parsed(raw, "bfkit-sweep-run", path, VERSION)
        part = {"done": ("results", dict), "failed": ("error", str)}.get(str(record.get("status")))
        if part and _has(record, *part) and path.stem in (record["key"], packed.stem):
            found[record["key"]] = record
        elif raw.strip() or path != packed:
            found[path.stem] = {"status": "missing", "error": f"{path} {_DAMAGE}"}
    return found


def _line(value: object) -> str:
    return json.dumps(files.plain(value), ensure_ascii=False)


def _write_index(folder: Path, plan_text: str, runs: Sequence[Run]) -> None:
    version = PACKED_VERSION if (folder / PACKED).exists() else VERSION
    head = _line({"format": "bfkit-sweep", "version": version, "plan": plan_text})
    rows = ",\n".join(_line({"key": run.key, "labels": run.labels}) for run in runs)
    files.write_text(folder / INDEX, f'{head[:-1]}, "runs": [\n{rows}\n]}}\n')


def _keep(path: Path) -> None:
    """Copy a file that is about to be replaced, and holds something that no sweep wrote."""
    names = (path.with_stem(stem) for stem in files.numbered("results-edited"))
    files.write_bytes(kept := next(name for name in names if not name.exists()), path.read_bytes())
    print(f"{path} is not as this sweep wrote it. It is kept as {kept.name}.", file=sys.stderr)


def show(folder: Path, plan_text: str, runs: Sequence[Run]) -> None:
    """Write the index and the table of these runs. A table that somebody edited is kept."""
    stored = records(folder)
    is_new = not (folder / INDEX).exists()
    if (folder / TABLE).exists() if is_new else _is_edited(folder, _frame(folder, stored)):
        _keep(folder / TABLE)
    _write_index(folder, plan_text, runs)
    files.write_text(folder / TABLE, _exported(_frame(folder, stored)))


def checkpoint(folder: Path, key: str) -> Path:
    return folder.absolute() / "checkpoints" / f"{key}.npz"


def write_record(folder: Path, key: str, record: Record, outputs: Mapping[str, bytes]) -> None:
    """The run's files first, so that a record on disk always means a whole run."""
    home = (folder / "outputs" / key).resolve()
    for name, content in outputs.items():
        if home not in (home / name).resolve().parents:
            raise InputError(f"a worker sent a file named {name!r}, outside the run's folder")
        files.write_bytes(home / name, content)
    head = {"format": "bfkit-sweep-run", "version": VERSION, "key": key}
    files.write_text(folder / "results" / f"{key}.json", _line(head | record) + "\n")
    if record["status"] == "done":
        checkpoint(folder, key).unlink(missing_ok=True)


def pack(folder: Path, plan_text: str, runs: Sequence[Run]) -> None:
    """Gather these runs' results into one file. Any others are left in files of their own."""
    if Path(PACKED).stem in (stored := records(folder)):
        _keep(folder / PACKED)
    others = {key: record for key, record in stored.items() if "key" in record}
    ours = [others.pop(run.key) for run in runs if run.key in others]
    for key, record in others.items():
        write_record(folder, key, record, {})
    files.write_text(folder / PACKED, "".join(f"{_line(record)}\n" for record in ours))
    _write_index(folder, plan_text, runs)  # so that it says "packed" before any file is deleted
    for record in ours:
        (folder / "results" / f"{record['key']}.json").unlink(missing_ok=True)
    for name in ("results", "checkpoints"):
        with suppress(OSError):  # it is gone already, or holds other runs
            (folder / name).rmdir()


def read_results(folder: files.PathLike) -> pd.DataFrame:
    """One row for each run that a sweep planned, in the plan's order, finished or not.

    `status` is `done`, `failed` or `missing`. docs/training.md lists the other columns.
    """
    folder = validate.path("folder", folder)
    frame = _frame(folder, records(folder))
    if _is_edited(folder, frame):
        warnings.warn(
            f"{folder / TABLE} was edited, but it is only an export, so the edits are left out. "
            "To compare a method of your own, name it in a plan as file.py:function",
            stacklevel=2,
        )
    return frame


def _frame(folder: Path, stored: Mapping[str, Record]) -> pd.DataFrame:
    if not (runs := planned(folder)):
        raise InputError(f"{folder} has no {INDEX}; name a folder that `bfkit sweep` wrote")
    rows, absent = [], stored.get(Path(PACKED).stem, {"status": "missing"})
    for run in runs:
        record = stored.get(run["key"], absent) | {"key": run["key"]}
        row: Record = {name: record.get(name) for name in _ABOUT_THE_RUN}
        for prefix, values in (("parameter_", run["labels"]), ("result_", record.get("results"))):
            for name, value in (values or {}).items():
                row[prefix + name if name in row else name] = value
        if "variant" in row and isinstance(row.get("settings"), dict) and "curve" not in row:
            from bfkit.bf.settings import spelled_out  # runs with no curve left some values out

            row["settings"] = spelled_out(str(row.get("method")), row["settings"])
        rows.append(row)
    frame = pd.DataFrame(rows)
    types = ({} if "lesson" in frame else _SEARCH_COLUMNS) | {"seconds_run": "float64"}
    first = [name for name in dict.fromkeys([*frame, *types]) if name not in _ABOUT_THE_RUN]
    try:
        return frame.reindex(columns=[*first, *_ABOUT_THE_RUN]).astype(types)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"a file in {folder} is damaged: {brief(str(error))}") from None


def _exported(frame: pd.DataFrame) -> str:
    return files.csv_text(frame if "lesson" in frame else frame.drop(columns=["settings", "curve"]))


def _is_edited(folder: Path, frame: pd.DataFrame) -> bool:
    """The table holds something that no export of these runs, at any stage, would hold."""

    def cells(text: str) -> pd.DataFrame:
        table = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False)
        return table.replace(r"\.0$", "", regex=True)  # 3 is 3.0 while other rows have no value

    if not (folder / TABLE).is_file():
        return False
    try:
        theirs = cells(files.read_text(folder / TABLE))
        ours = cells(_exported(frame))[theirs.columns]
        done = (theirs["status"] == "done") & (ours["status"] == "done")
        return not (theirs["key"].equals(ours["key"]) and theirs[done].equals(ours[done]))
    except (KeyError, ValueError):
        return True
