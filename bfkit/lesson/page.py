"""One execution of a lesson: its checked parameters, and the results that it leaves."""

import base64
import glob
import json
import os
import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import matplotlib.style
import pandas as pd
from matplotlib.figure import Figure

from bfkit import __version__
from bfkit._support import files, validate
from bfkit._support.frontend import is_live, keeps_outputs
from bfkit.errors import InputError
from bfkit.lesson import checks, exercises, locations, notebook_files, outputs, parameters

SUMMARY_FORMAT = 1
_PACKAGES = ["numpy", "scipy", "numba", "pandas", "matplotlib", "gymnasium"]


class Page:
    """Shows a lesson's figures and tables and keeps them, with `summary.json`, in `folder`."""

    def __init__(self, name: str, namespace: dict[str, Any], limits: Mapping[str, Any]) -> None:
        original = locations.original_of(name)
        shipped = parameters.defaults_of(json.loads(original.read_bytes())) if original else {}
        values = parameters.settle(namespace, shipped, limits)
        self.name, self._namespace = name, namespace
        self.at_defaults = values == {key: shipped.get(key) for key in values}
        given = os.environ.get("BFKIT_LESSON_FOLDER")  # it holds the executed notebook itself
        self.folder = Path(given) if given else locations.new_run_folder().resolve() / name
        if not given and keeps_outputs():
            text = {"text/plain": f"Results go to {self.folder}"}
            outputs.Output(text, {"bfkit": {"folder": str(self.folder)}}).show()
        versions = {"python": platform.python_version(), "bfkit": __version__}
        versions |= {package: version(package) for package in _PACKAGES}
        self._summary: dict[str, Any] = {"format_version": SUMMARY_FORMAT, "lesson": name}
        self._summary |= {"parameters": values, "versions": versions}
        self._summary |= {"results": {}, "claims": {}, "exercises": {}}
        self.record()

    def _note(self, section: str, entries: Mapping[str, object]) -> None:
        summary = self._summary | {section: self._summary[section] | files.plain(entries)}
        files.write_json(self.folder / "summary.json", summary)
        self._summary = summary  # only now, or one value that JSON cannot hold would spoil it

    def record(self, **results: object) -> None:
        """Add headline results to the summary."""
        self._note("results", results)

    def claim(self, holds: object, statement: str) -> None:
        """Assert what the text says of the defaults. With other parameters, only point it out."""
        self._note("claims", {statement: bool(holds)})
        if not holds and self.at_defaults and not is_live():
            raise AssertionError(f"the lesson claims that {statement}, but this run disagrees")
        if not holds:
            print(f'⚠ This run does NOT show what the text says of the defaults ("{statement}").')

    def figure(self, figure: Figure, name: str, *, alt: str) -> None:
        output = outputs.figure_output(figure, alt, bfkit={"figure": name})
        files.write_bytes(self.folder / f"{name}.png", base64.b64decode(output.data["image/png"]))
        output.show()

    def table(self, frame: pd.DataFrame, name: str, *, digits: int = 3, show: bool = True) -> None:
        columns = frame.reset_index() if outputs.has_labels(frame) else frame
        files.write_csv(self.folder / f"{name}.csv", columns)
        if show:
            outputs.table_output(frame, digits).show()

    def check(self, answer: object) -> None:
        """Check the exercise that `answer` is named after. This never stops the notebook."""
        known = checks.exercises_of(self.name, retired=True)
        # A lambda, a decorated function or a plain value has its name only in the notebook.
        names = [name for name in known if self._namespace.get(name, known) is answer]
        own_name = getattr(answer, "__name__", "")
        for name in filter(known.__contains__, [own_name, *names]):
            status, message = exercises.check(name, known[name], answer)
            self._note("exercises", {name: status})
            return print(message)
        if own_name:
            print(f"○ This lesson has no check named {own_name}.")
        else:
            print("✗ page.check needs your function's name alone, with no brackets or quotes.")
            print(f"  It was given {exercises.brief(answer)}.")
        print(f"  It can check: {', '.join(checks.exercises_of(self.name)) or 'nothing'}.")


def begin(name: str, namespace: dict[str, Any], /, **limits: parameters.Limit) -> Page:
    """Check the parameters in `namespace`, set the figure style and open the run's folder.

    A limit is `(low, high)`, either of which may be None, or a list of choices.
    """
    matplotlib.style.use(Path(__file__).with_name("figures.mplstyle"))
    return Page(name, namespace, limits)


def gather(notebooks: files.PathLike | Iterable[files.PathLike]) -> pd.DataFrame:
    """A row for each executed notebook: its `status`, its `folder`, its parameters and results.

    `notebooks` is a path, a folder to search, a pattern such as "out/*.ipynb", or a list of those.
    """
    paths = []
    for entry in [notebooks] if isinstance(notebooks, str | os.PathLike) else notebooks:
        pattern = text = str(validate.path("notebooks", entry))
        if os.path.exists(text):
            pattern = glob.escape(text) + ("/**/*" if os.path.isdir(text) else "")
        found = [name for name in glob.glob(pattern, recursive=True) if name.endswith(".ipynb")]
        if not found:
            raise InputError(f"there is no notebook at {validate.brief(text)}")
        paths += sorted(map(Path, found))
    return pd.DataFrame(map(_row, dict.fromkeys(paths)))


def _row(path: Path) -> dict[str, Any]:
    notebook = notebook_files.read_notebook(path)
    code = [cell for cell in notebook.cells if cell.cell_type == "code" and cell.source]
    shown = [output for cell in code for output in cell.outputs]
    said = [output.get("metadata", {}).get("bfkit", {}).get("folder") for output in shown]
    file = Path(next(filter(None, said), path.parent), "summary.json")
    summary = {"parameters": notebook.metadata.get("papermill", {}).get("parameters")}
    if file.is_file():
        with validate.stored(file, "a lesson's summary"):
            summary = dict(json.loads(files.read_text(file)))
        validate.check_version(file, summary.get("format_version"), SUMMARY_FORMAT)
    error = next((f"{out.ename}: {out.evalue}" for out in shown if "ename" in out), None)
    is_done = file.is_file() and all(cell.execution_count for cell in code)
    row = {"notebook": str(path), "lesson": notebook_files.lesson_name(notebook)}
    row |= {"status": "failed" if error else "done" if is_done else "missing", "error": error}
    row["folder"] = str(file.parent) if file.is_file() or any(said) else None
    for prefix, section in (("parameter_", "parameters"), ("result_", "results")):
        for name, value in (summary.get(section) or {}).items():
            row[prefix + name if name in row else name] = value
    return row
