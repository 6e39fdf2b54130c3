"""A sweep's folder: `sweep.json` lists the planned runs, and `results/KEY.json` holds each result.

`pack` gathers those files as the lines of `results.jsonl`.
"""

import json
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bfkit._support import files
from bfkit._support.validate import brief
from bfkit.errors import InputError
from bfkit.sweep import _table as table
from bfkit.sweep._plans.grid import Run

if TYPE_CHECKING:
    import pandas as pd

# Only a packed folder's index has version 2, so that an older bfkit does not take it for empty.
VERSION, PACKED_VERSION = 1, 2
INDEX, PACKED = "sweep.json", "results.jsonl"
SEARCH_RESULTS = {
    "solved": "boolean",
    "programs_to_solve": "float64",
    "seconds_to_solve": "float64",
    "programs_run": "float64",
    "program": "object",
    "reward": "float64",
    "held_out_accuracy": "float64",
    "longer_accuracy": "float64",
    "settings": "object",
}
_KEY = re.compile("[0-9a-f]{16}")
_ABOUT_THE_RUN = ["status", "error", "seconds_run", "commit", "processor"]


def _parsed(raw: bytes, kind: str, path: Path, newest: int) -> dict[str, Any] | None:
    """None if it is cut short, or was not written by a sweep."""
    try:
        content = json.loads(raw)
    except (ValueError, RecursionError):
        return None
    if not isinstance(content, dict) or content.get("format") != kind:
        return None
    files.check_version(path, content.get("version"), newest)
    return content


def _damage(path: Path) -> str:
    return f"{path} is cut short or damaged, or was not written by `bfkit sweep`"


def _index(folder: Path) -> dict[str, Any]:
    content = _parsed((folder / INDEX).read_bytes(), "bfkit-sweep", folder / INDEX, PACKED_VERSION)
    if content is None:
        raise InputError(
            f"{_damage(folder / INDEX)}; if it is a sweep's, delete it and run the plan"
        )
    return content


def _line(value: object) -> str:
    return json.dumps(files.plain(value), ensure_ascii=False)


def write_index(folder: Path, plan_text: str, runs: Sequence[Run]) -> None:
    if (folder / INDEX).exists():
        _index(folder)  # never replace somebody else's file
    version = PACKED_VERSION if (folder / PACKED).exists() else VERSION
    head = _line({"format": "bfkit-sweep", "version": version, "plan": plan_text})
    rows = ",\n".join(_line({"key": run.key, "labels": run.labels}) for run in runs)
    files.write_text(folder / INDEX, f'{head[:-1]}, "runs": [\n{rows}\n]}}\n')


def checkpoint(folder: Path, key: str) -> Path:
    return folder.absolute() / "checkpoints" / f"{key}.npz"


def write_record(
    folder: Path, key: str, record: Mapping[str, Any], outputs: Mapping[str, bytes]
) -> None:
    """The run's files first, so that a record on disk always means a whole run."""
    home = (folder / "outputs" / key).resolve()
    for name, content in outputs.items():
        if home not in (home / name).resolve().parents:
            raise InputError(f"a worker sent a file named {name!r}, outside the run's folder")
        files.write_bytes(home / name, content)
    head = {"format": "bfkit-sweep-run", "version": VERSION, "key": key}
    files.write_text(folder / "results" / f"{key}.json", _line({**head, **record}) + "\n")
    if record["status"] == "done":
        checkpoint(folder, key).unlink(missing_ok=True)


def _record(raw: bytes, path: Path) -> dict[str, Any] | None:
    record = _parsed(raw, "bfkit-sweep-run", path, VERSION) or {}
    whole = {"done": isinstance(record.get("results"), dict), "failed": "error" in record}
    return (
        record
        if _KEY.fullmatch(str(record.get("key"))) and whole.get(str(record.get("status")))
        else None
    )


def _packed(folder: Path) -> list[dict[str, Any] | None]:
    path = folder / PACKED
    lines = path.read_bytes().splitlines() if path.exists() else []
    return [_record(line, path) for line in lines if line.strip()]


def read_records(folder: Path, keys: Iterable[str]) -> dict[str, dict[str, Any]]:
    """Each stored run. One that is absent or damaged has the status `missing`."""
    lines = _packed(folder)
    packed = {record["key"]: record for record in lines if record}
    absent = {"status": "missing"} | ({} if all(lines) else {"error": _damage(folder / PACKED)})
    records = {}
    for key in keys:
        path = folder / "results" / f"{key}.json"
        if not path.exists():
            records[key] = packed.get(key, absent)
        elif (record := _record(path.read_bytes(), path)) and record["key"] == key:
            records[key] = record
        else:
            records[key] = {"status": "missing", "error": _damage(path)}
    return records


def finished_elsewhere(folder: Path, runs: Sequence[Run]) -> int:
    """How many finished runs the folder shows now, and would not show under a plan of `runs`."""
    return len(_finished(folder) - {run.key for run in runs})


def with_earlier_revisions(folder: Path, runs: Sequence[Run]) -> list[Run]:
    """The runs, of which those that the folder shows from an earlier revision keep that key."""
    finished = _finished(folder)
    return [
        replace(run, key=next(filter(finished.__contains__, run.earlier_keys), run.key))
        for run in runs
    ]


def _finished(folder: Path) -> set[str]:
    listed = _listed(_index(folder)) if (folder / INDEX).exists() else None
    records = read_records(folder, (run["key"] for run in listed or []))
    return {key for key, record in records.items() if record["status"] == "done"}


def pack(folder: Path, plan_text: str, runs: Sequence[Run]) -> None:
    """Gather these runs' results into one file. Any others are left in files of their own."""
    found = read_records(folder, (run.key for run in runs))
    others = {record["key"] for record in _packed(folder) if record} - found.keys()
    for key, record in read_records(folder, others).items():
        write_record(folder, key, record, {})
    stored = {key: record for key, record in found.items() if record["status"] != "missing"}
    files.write_text(folder / PACKED, "".join(f"{_line(record)}\n" for record in stored.values()))
    write_index(folder, plan_text, runs)
    for key in stored:
        (folder / "results" / f"{key}.json").unlink(missing_ok=True)
    for name in ("results", "checkpoints"):
        with suppress(OSError):  # it is gone already, or holds other runs
            (folder / name).rmdir()


def _listed(index: Mapping[str, Any]) -> list[dict[str, Any]] | None:
    runs = index.get("runs")
    if not (runs and isinstance(runs, list)) or not all(
        isinstance(run, dict)
        and isinstance(run.get("labels"), dict)
        and _KEY.fullmatch(str(run.get("key")))
        for run in runs
    ):
        return None
    return runs


def read_results(folder: files.PathLike) -> "pd.DataFrame":
    """One row for each run that a sweep planned, in the plan's order, finished or not.

    `status` is `done`, `failed` or `missing`. docs/sweeps.md lists the other columns.
    """
    frame = _frame(folder := Path(folder).expanduser())
    if edit := table.edit_in(folder, frame):
        warnings.warn(
            f"{folder / table.NAME} has {edit}, which is left out: that file is only an export. To "
            "compare a method of your own, name it in a plan as file.py:function",
            stacklevel=2,
        )
    return frame


def keep_edits(folder: Path) -> Path | None:
    """Where `results.csv` has been moved to, if somebody had edited it."""
    listed = (folder / INDEX).exists() and _listed(_index(folder))
    return table.set_aside(folder) if listed and table.edit_in(folder, _frame(folder)) else None


def export(folder: Path) -> None:
    table.write(folder, _frame(folder))


def _frame(folder: Path) -> "pd.DataFrame":
    import pandas as pd

    if not (folder / INDEX).is_file():
        raise InputError(f"{folder} has no {INDEX}; name a folder that `bfkit sweep` wrote")
    if not (planned := _listed(_index(folder))):
        raise InputError(f"{folder / INDEX} has lost its list of runs; run the plan again")
    records = read_records(folder, (run["key"] for run in planned))
    rows = []
    for run in planned:
        record = records[run["key"]]
        row = {"key": run["key"], **{name: record.get(name) for name in _ABOUT_THE_RUN}}
        for prefix, values in (("parameter_", run["labels"]), ("result_", record.get("results"))):
            for name, value in (values or {}).items():
                row[prefix + name if name in row else name] = value
        rows.append(row)
    frame = pd.DataFrame(rows)
    types = {"seconds_run": "float64"}
    if "lesson" not in frame:
        types = {**SEARCH_RESULTS, "budget": "float64", "seconds": "float64", **types}
    frame = frame.reindex(columns=[*frame.columns, *(name for name in types if name not in frame)])
    try:
        frame = frame.astype(types)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"a file in {folder} is damaged: {brief(str(error))}") from None
    last = [*_ABOUT_THE_RUN, "key"]
    return frame[[name for name in frame if name not in last] + last]
