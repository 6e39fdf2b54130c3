"""One execution of a lesson: its checked parameters, and the folder where it leaves results."""

import os
import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import nbformat
import pandas as pd
from matplotlib.figure import Figure

from bfkit import __version__
from bfkit._support import files
from bfkit._support.frontend import is_live, keeps_outputs
from bfkit.lesson import checks, exercises, locations, outputs, parameters, style

SUMMARY_FORMAT = 1
_PACKAGES = ["numpy", "scipy", "numba", "pandas", "matplotlib", "gymnasium"]


class Page:
    """Shows a lesson's figures and tables and keeps them, with `summary.json`, in `folder`."""

    def __init__(
        self,
        name: str,
        values: Mapping[str, object],
        at_defaults: bool,
        folder: Path,
        namespace: Mapping[str, object] | None = None,
    ) -> None:
        self.name, self.at_defaults, self.folder = name, at_defaults, folder
        self._namespace = namespace or {}
        self._summary: dict[str, Any] = {
            "format_version": SUMMARY_FORMAT,
            "lesson": name,
            "parameters": values,
            "versions": {"python": platform.python_version(), "bfkit": __version__}
            | {package: version(package) for package in _PACKAGES},
            "results": {},
            "claims": {},
            "exercises": {},
        }
        self.record()

    def _note(self, section: str, entries: Mapping[str, object]) -> None:
        self._summary[section].update(entries)
        files.write_json(self.folder / "summary.json", self._summary)

    def record(self, **results: object) -> None:
        """Add headline results to the summary."""
        self._note("results", results)

    def claim(self, holds: object, statement: str) -> None:
        """Assert what the text says of the defaults. With other parameters, only point it out."""
        self._note("claims", {statement: bool(holds)})
        if holds:
            return
        if self.at_defaults and not is_live():
            raise AssertionError(f"the lesson claims that {statement}, but this run disagrees")
        print(f"This run differs from what the text says of the defaults: {statement}.")

    def figure(self, figure: Figure, name: str, *, alt: str) -> None:
        png = outputs.to_png(figure)
        files.write_bytes(self.folder / f"{name}.png", png)
        output = outputs.image_output(png, alt)
        output.metadata["bfkit"] = {"figure": name}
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
        name = next(filter(known.__contains__, [getattr(answer, "__name__", ""), *names]), None)
        if name is not None:
            verdict = exercises.check(name, known[name], answer)
            self._note("exercises", {name: verdict.status})
            print(verdict.message)
            return
        if hasattr(answer, "__name__"):
            print(f"○ This lesson has no check named {answer.__name__}.")
        else:
            print("✗ page.check needs your function's name alone, with no brackets or quotes.")
            print(f"  It was given {exercises.brief(answer)}.")
        print(f"  It can check: {', '.join(checks.exercises_of(self.name)) or 'nothing'}.")


def begin(name: str, namespace: dict[str, object], /, **limits: parameters.Limit) -> Page:
    """Check the parameters in `namespace`, set the figure style and open the run's folder.

    A limit is `(low, high)`, either of which may be None, or a list of choices.
    """
    original = locations.original_of(name)
    shipped = parameters.defaults_of(nbformat.read(original, 4)) if original else {}
    values = parameters.settle(namespace, shipped, limits)
    if shipped and is_live():
        for added in sorted(values.keys() - shipped.keys() - limits.keys()):
            print(f"Note: {added} is a new parameter. It does nothing unless a cell below uses it.")
    style.apply()
    given = os.environ.get("BFKIT_LESSON_FOLDER")
    folder = Path(given) if given else locations.new_run_folder() / name
    if not given and keeps_outputs():  # a folder that is given holds the executed notebook itself
        place = str(folder.resolve())
        outputs.Output(
            {"text/plain": f"Results go to {place}"}, {"bfkit": {"folder": place}}
        ).show()
    at_defaults = values == {key: shipped.get(key) for key in values}
    return Page(name, values, at_defaults, folder, namespace)
