"""What this subject's plot modules share."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

Runs = Mapping[str, Sequence[pd.DataFrame]]  # for each label, the history of each seed
LINES = ["-", "--", "-.", ":"]


def plain(text: str) -> str:
    """Text in which matplotlib finds no mathematics."""
    return text.replace("$", r"\$")


def style(index: int) -> dict[str, Any]:
    return {"color": f"C{index % 7}", "linestyle": LINES[index % 4]}


def canvas(
    title: str, width: float, height: float, rows: int = 1, columns: int = 1, **options: Any
) -> tuple[Figure, Any]:
    """A figure with its title, and its axes. `options` are those of `Figure.subplots`."""
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(plain(textwrap.fill(title, int(10 * width))))
    return figure, figure.subplots(rows, columns, **options)


def side_by_side(title: str, height: float, count: int, **options: Any) -> tuple[Figure, Any]:
    """A figure as wide as the page, and its row of `count` panels."""
    figure, (row,) = canvas(title, 9, height, 1, count, squeeze=False, **options)
    return figure, row


def seed_lines(axes: Axes, curves: Iterable[Any], label: str, **look: Any) -> None:
    """A line for each seed's curve, and one entry in the legend for them all."""
    for number, curve in enumerate(curves):
        axes.plot(curve, label=None if number else label, **look)


def count_axis(axes: Axes, xlabel: str = "programs run", **properties: Any) -> None:
    """Count along x, in thousands and millions. `properties` are those of `Axes.set`."""
    axes.set(xlabel=xlabel, **properties)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=True))
