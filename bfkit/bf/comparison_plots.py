"""Figures that compare searches over many tasks."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullFormatter, PercentFormatter

from bfkit.bf._figures import canvas, plain, side_by_side

_MARKERS = "os^DvPX*"
_AXIS_LABELS = {"programs": "programs run", "seconds": "seconds"}


def _curve(axes: Axes, index: int, method: str, curve: pd.DataFrame) -> Line2D:
    colour, known = f"C{index % 7}", curve[curve.known]
    axes.step(curve.limit, curve.share, ":", color=colour, where="post")
    (line,) = axes.step(known.limit, known.share, label=plain(method), color=colour, where="post")
    line.set(marker=_MARKERS[index % 8], markevery=(2 * index % 12, 12), markersize=5)
    if "low" in curve:
        band = known.limit, known.low, known.high
        axes.fill_between(*band, step="post", color=colour, alpha=0.13, linewidth=0)
    return line


def shares_solved(curves: Mapping[str, Mapping[str, pd.DataFrame]], title: str) -> Figure:
    """A panel for each cost. A curve has `limit`, `share`, `known`, and maybe `low` and `high`."""
    methods = list(next(iter(curves.values())))
    columns = max(1, 100 // (max(map(len, methods)) + 8))
    height = 4 + 0.2 * math.ceil(len(methods) / columns)
    figure, panels = side_by_side(title, height, len(curves), sharey=True)
    for axes, (cost, by_method) in zip(panels, curves.items()):
        lines = [_curve(axes, index, *item) for index, item in enumerate(by_method.items())]
        axes.set(xscale="log", xlabel=_AXIS_LABELS[cost], ylim=(-0.02, 1.02))
        low, high = axes.get_xlim()
        axes.set_xlim(min(low, high / 100), high)  # two decades always hold two labelled ticks
        axes.xaxis.set_minor_formatter(NullFormatter())
    panels[0].set_ylabel("share of tasks solved")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(handles=lines, loc="outside lower center", ncols=columns)
    return figure


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), list(map(plain, names)))
    axes.invert_yaxis()
    axes.grid(axis="y", visible=False)
    axes.figure.legend(loc="outside lower center", ncols=3)


def how_far_right(shares: pd.DataFrame, title: str) -> Figure:
    """Bars of each method's `fitted` share of tasks, within it `held_out`, and then `general`."""
    labels = {"general": "general", "held_out": "fails on longer cases"}
    labels["fitted"] = "fails held-out cases"
    figure, axes = canvas(title, 7.5, 1.5 + 0.4 * len(shares))
    rows, left = np.arange(len(shares)), np.zeros(len(shares))
    for index, (column, label) in enumerate(labels.items()):
        hatched = {"facecolor": "white", "edgecolor": f"C{index}", "hatch": "/."[index - 1] * 4}
        look: dict[str, Any] = hatched if index else {"color": "C0"}
        axes.barh(rows, shares[column] - left, left=left, label=label, **look)
        left = shares[column].to_numpy()
    axes.set(xlim=(0, 1), xlabel="share of the tasks that have held-out cases")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _name_rows(axes, shares.index)
    return figure


def beside_the_paper(pairs: pd.DataFrame, title: str) -> Figure:
    """For each `task` and `method`: `ours` and the `paper`'s thousands, with `_low` and `_high`."""
    figure, axes = canvas(title, 8, 1.8 + 0.36 * len(pairs))
    for side, label, marker in (("ours", "ours", "o"), ("paper", "the paper", "s")):
        rows = np.arange(len(pairs)) + (-0.15 if side == "ours" else 0.15)
        mean, low, high = (1000 * pairs[side + end] for end in ("", "_low", "_high"))
        axes.errorbar(mean, rows, xerr=[mean - low, high - mean], fmt=marker, label=label)
    axes.set(xscale="log", xlabel="mean programs to a solution")
    _name_rows(axes, [f"{pair.task}, {pair.method}" for pair in pairs.itertuples()])
    return figure
