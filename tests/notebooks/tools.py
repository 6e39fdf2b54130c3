import importlib
import io
import os
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import pytest
from nbformat import v4

from bfkit.lesson import locations, notebook_files

ROOT = Path(__file__).parents[2]
LESSONS = locations.lessons_in(ROOT / "notebooks")


def cases(path):
    return importlib.import_module(f"tests.notebooks.cases.{path.stem}")


def code_cells(path):
    return [cell for cell in notebook_files.read_notebook(path).cells if cell.cell_type == "code"]


def nbval(path, runs):
    """Compare a notebook with its stored outputs, strictly: the exit status, and the report.

    Only the kernel is a new process, since a new pytest would take three seconds to start.
    """
    options = ["--nbval", "--nbval-current-env", "--nbval-cell-timeout=300", "-x", "-q"]
    options += ["-p", "nbval.plugin", "-p", "no:cacheprovider", "--capture=sys"]
    variables = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "BFKIT_RUNS": str(runs), "PYTHONUTF8": "1"}
    with mock.patch.dict(os.environ, variables), redirect_stdout(io.StringIO()) as report:
        return pytest.main([*options, str(path)]), report.getvalue()


def write_lesson(path, *sources, parameters="size = 2\nrate = 0.5\nquick = True\nlabel = 'a'"):
    """A small lesson whose cells are `sources`, after the two that every lesson starts with."""
    begin = f"from bfkit import lesson\npage = lesson.begin({path.stem!r}, globals(), rate=(0, 1))"
    cells = [v4.new_code_cell(parameters, metadata={"tags": ["parameters"]})]
    cells += [v4.new_code_cell(source) for source in (begin, *sources)]
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    notebook_files.write_notebook(
        path, v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})
    )
    return path
