"""`gather`: the results of many executed notebooks in one table."""

import glob
import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from bfkit._support import files
from bfkit._support.validate import brief
from bfkit.errors import InputError
from bfkit.lesson.notebook_files import lesson_name, read_notebook
from bfkit.lesson.page import SUMMARY_FORMAT


def gather(notebooks: files.PathLike | Iterable[files.PathLike]) -> pd.DataFrame:
    """A row for each executed notebook: its `status`, its `folder`, its parameters and results.

    `notebooks` is a path, a folder to search, a pattern such as "out/*.ipynb", or a list of those.
    """
    given = [notebooks] if isinstance(notebooks, str | os.PathLike) else list(notebooks)
    paths = dict.fromkeys(path for entry in given for path in _found(os.path.expanduser(entry)))
    return pd.DataFrame([_row(path) for path in paths])


def _found(entry: str) -> list[Path]:
    if os.path.isfile(entry):
        return [Path(entry)]
    pattern = os.path.join(glob.escape(entry), "**", "*") if os.path.isdir(entry) else entry
    if found := [name for name in glob.glob(pattern, recursive=True) if name.endswith(".ipynb")]:
        return sorted(map(Path, found))
    raise InputError(f"there is no notebook at {brief(entry)}")


def _row(path: Path) -> dict[str, Any]:
    notebook = read_notebook(path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    said = [output.get("metadata", {}).get("bfkit", {}).get("folder") for output in outputs]
    folder = Path(next(filter(None, said), path.parent))
    summary: dict[str, Any] = {
        "parameters": notebook.metadata.get("papermill", {}).get("parameters")
    }
    errors = [f"{out.ename}: {out.evalue}" for out in outputs if out.output_type == "error"]
    unrun = any(
        c.cell_type == "code" and c.source and not c.execution_count for c in notebook.cells
    )
    if has_summary := (file := folder / "summary.json").is_file():
        try:
            summary = dict(json.loads(files.read_text(file)))
        except (TypeError, ValueError):
            raise InputError(f"{file} is cut short or damaged") from None
        files.check_version(file, summary.get("format_version"), SUMMARY_FORMAT)
    row = {
        "notebook": str(path),
        "lesson": lesson_name(notebook),
        "status": "failed" if errors else "done" if has_summary and not unrun else "missing",
        "error": errors[0] if errors else None,
        "folder": str(folder) if has_summary or any(said) else None,
    }
    for prefix, section in (("parameter_", "parameters"), ("result_", "results")):
        for name, value in (summary.get(section) or {}).items():
            row[prefix + name if name in row else name] = value
    return row
