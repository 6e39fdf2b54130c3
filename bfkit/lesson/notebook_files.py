"""Reading and writing a notebook's file."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING

from bfkit._support import files, validate

if TYPE_CHECKING:  # nbformat takes over a second to import, and a running lesson does not need it
    from nbformat import NotebookNode

_BEGIN = re.compile(r"""lesson\.begin\(\s*["']([\w .-]+)["']""")


def read_notebook(path: Path) -> NotebookNode:
    import nbformat

    with validate.stored(path, "a Jupyter notebook") as require:
        notebook = nbformat.reads(files.read_text(path), as_version=4)
        require(all(isinstance(cell.source, str) and cell.cell_type for cell in notebook.cells))
    return notebook


def notebook_bytes(notebook: NotebookNode) -> bytes:
    import nbformat

    return (nbformat.writes(notebook) + "\n").encode()


def write_notebook(path: Path, notebook: NotebookNode) -> None:
    files.write_bytes(path, notebook_bytes(notebook))


def tags(cell: NotebookNode) -> list[str]:
    return cell.get("metadata", {}).get("tags", [])


def code_cells(notebook: NotebookNode) -> dict[int, str]:
    """The code, by the cell's number from 1."""
    return {n: cell.source for n, cell in enumerate(notebook.cells, 1) if cell.cell_type == "code"}


def code_of(notebook: NotebookNode) -> str:
    return "\n".join(code_cells(notebook).values())


def lesson_name(notebook: NotebookNode) -> str | None:
    """The name that the notebook gives `lesson.begin`, which survives renaming its file."""
    found = _BEGIN.search(code_of(notebook))
    return found[1] if found else None
