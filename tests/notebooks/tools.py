import importlib
import os
import subprocess
import sys
from pathlib import Path

from nbformat import v4

from bfkit.lesson import locations, notebook_files

ROOT = Path(__file__).parents[2]
LESSONS = locations.lessons_in(ROOT / "notebooks")


def cases(path):
    return importlib.import_module(f"tests.notebooks.cases.{path.stem}")


def code_cells(path):
    return [cell for cell in notebook_files.read_notebook(path).cells if cell.cell_type == "code"]


def nbval(path, runs):
    """Compare a notebook with its stored outputs, strictly, on this interpreter."""
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "-x", "-q"]
    alone = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "nbval.plugin"}
    return subprocess.run(
        [*command, "-p", "no:cacheprovider", "--nbval-cell-timeout=300", str(path)],
        env={**os.environ, **alone, "BFKIT_RUNS": str(runs), "PYTHONUTF8": "1"},
        capture_output=True,
        encoding="utf-8",
    )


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
