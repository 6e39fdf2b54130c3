"""Executing lessons through papermill, and renewing the outputs that are stored in them."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbconvert.preprocessors import CoalesceStreamsPreprocessor

from bfkit._support import files
from bfkit.errors import InputError
from bfkit.lesson import locations, notebook_files, parameters

CELL_TIMEOUT = 1800
_KERNEL = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
# As in JupyterLab, a lesson can import the modules beside it.
_BESIDE = f"__import__('os').environ[{locations.NOTEBOOKS_VARIABLE!r}]"
_KERNEL += [f"--IPKernelApp.exec_lines=__import__('sys').path.append({_BESIDE})"]


class LessonError(RuntimeError):
    """A lesson stopped for a reason other than bad input."""


def _own_kernel(environment: Mapping[str, str]) -> type[AsyncKernelManager]:
    """A kernel on the running interpreter, whatever else is installed under `python3`."""

    class OwnKernel(AsyncKernelManager):
        kernel_spec = KernelSpec(argv=_KERNEL)

        async def start_kernel(self, **options: object) -> None:
            # What a cell writes reaches the notebook anyway; the rest is start-up chatter.
            quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            await super().start_kernel(**options | quiet | {"env": {**os.environ, **environment}})

    return OwnKernel


def run_lesson(
    path: Path, given: Mapping[str, object], folder: Path, *, timeout: int = CELL_TIMEOUT
) -> dict[str, Any]:
    """Execute a lesson into `folder`, and return its summary."""
    notebook = notebook_files.read_notebook(path)
    values = parameters.convert_all(given, parameters.defaults_of(notebook))
    for number in notebook_files.code_cells(notebook):
        notebook.cells[number - 1].outputs = []  # or old results would show below a failure
    if (executed := folder.resolve() / path.name) == path.resolve():
        raise InputError(f"running {path} into its own folder would overwrite it")
    folder.mkdir(parents=True, exist_ok=True)
    places = {"BFKIT_LESSON_FOLDER": folder, locations.NOTEBOOKS_VARIABLE: path.parent}
    try:
        papermill.execute_notebook(
            notebook,
            str(executed).replace("{", "{{").replace("}", "}}"),  # papermill formats its paths
            values,
            kernel_name="python3",
            language="python",
            kernel_manager_class=_own_kernel({k: str(at.resolve()) for k, at in places.items()}),
            progress_bar={"desc": path.stem, "leave": False, "disable": None},
            request_save_on_cell_execute=False,
            execution_timeout=timeout,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(f"{path.stem}: {error.evalue}") from error
        raise LessonError(f"{path.stem}: {error.ename}: {error.evalue} (see {executed})") from error
    except CellTimeoutError as error:
        raise LessonError(f"{path.stem}: a cell ran past --timeout {timeout} s") from error
    except DeadKernelError as error:
        raise LessonError(f"{path.stem}: the kernel died, perhaps for lack of memory") from error
    summary = folder / "summary.json"
    return json.loads(summary.read_bytes()) if summary.exists() else {}


def refresh(path: Path) -> None:
    """Renew a lesson's stored outputs and its `figures/`, and fold its solutions and claims."""
    notebook, folder = notebook_files.read_notebook(path), path.parents[1] / "figures"
    with tempfile.TemporaryDirectory() as scratch:
        run_lesson(path, {}, Path(scratch))
        executed = notebook_files.read_notebook(Path(scratch) / path.name)
        figures = {png.name: png.read_bytes() for png in Path(scratch).glob("*.png")}
    if notebook_files.read_notebook(path) != notebook:
        raise InputError(f"{path} was edited while it ran; refresh it again")
    CoalesceStreamsPreprocessor().preprocess(executed, {})  # where text is cut depends on timing
    for cell, fresh in zip(notebook.cells, executed.cells, strict=True):
        if cell.cell_type == "code":
            cell.execution_count, cell.outputs = fresh.execution_count, fresh.outputs
            if {"solution", "claims"} & set(notebook_files.tags(cell)):
                cell.metadata.jupyter = {"source_hidden": True}
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook.metadata = {"kernelspec": kernel, "language_info": {"name": "python"}}
    notebook_files.write_notebook(path, notebook)
    for stale in folder.glob(f"{path.stem[:2]}_*.png"):
        stale.unlink()
    for name, png in figures.items():
        files.write_bytes(folder / f"{path.stem[:2]}_{name}", png)
