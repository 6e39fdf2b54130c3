"""The figures of lessons 06 and 07."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from bfkit.returns.auditing import OTHER_READING, TOLERANCE
from bfkit.returns.sequences import forward_v1, forward_v2, true_return

_LINES: dict[str, dict[str, Any]] = {
    "true": {"color": "C6", "linestyle": "-"},
    "v1": {"color": "C0", "linestyle": "--"},
    "v2": {"color": "C1", "linestyle": ":"},
}
_MARKERS = {"true": "s", "v1": "x", "v2": "o"}
_LABELS = {"true": "true return", "v1": "v1, zero before append", "v2": "v2, zero after append"}


def _figure(title: str, width: float, height: float, **grid: Any) -> tuple[Figure, Any]:
    """A figure and its axes. `grid` has the arguments of `subplots`."""
    figure = Figure(figsize=(width, height), layout="constrained")
    figure.suptitle(title, x=0.01, ha="left", parse_math=False)
    return figure, figure.subplots(**grid)


def _title(subject: str | None, finding: str) -> str:
    return f"{subject}: {finding}" if subject else finding.capitalize()


def _plain_logarithmic(axis: Axis) -> None:
    low, high = axis.get_view_interval()
    subs = (1, 1.25, 1.5, 2, 3, 5, 8) if high < 4 * low else (1, 2, 5) if high < 100 * low else (1,)
    axis.set_major_locator(LogLocator(subs=subs))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _ratios(variances: pd.DataFrame) -> str:
    mean = variances.mean()
    if not mean["true"] > 0:
        return "The true returns do not vary, so there is nothing to estimate"
    return (
        f"On average v1 gives {mean['v1'] / mean['true']:.2f} of the true variance, "
        f"and v2 gives {mean['v2'] / mean['true']:.2f}"
    )


def _draw_sequences(
    panels: Sequence[Axes], rewards: np.ndarray, done: np.ndarray, gamma: float
) -> None:
    for axes, name, sequence in zip(panels, _LINES, (true_return, forward_v1, forward_v2)):
        values, colour = sequence(rewards, done, gamma), _LINES[name]["color"]
        axes.fill_between(range(len(values)), values, step="mid", color=colour, alpha=0.2, lw=0)
        axes.plot(values, color=colour, drawstyle="steps-mid", linewidth=1.3)
        ends = np.flatnonzero(done)
        axes.plot(ends, np.zeros(len(ends)), "k^", markersize=5, clip_on=False, zorder=3)
        axes.set_ylabel(_LABELS[name].replace(", ", "\n"), fontsize=9)
    panels[-1].set_xlabel("step (▲ ends an episode)")


def sequences(rewards: np.ndarray, done: np.ndarray, gamma: float, title: str) -> Figure:
    """The three sequences of one stream, one above the other."""
    figure, panels = _figure(title, 8, 4.6, nrows=3, sharex=True, sharey=True)
    _draw_sequences(panels, rewards, done, gamma)
    return figure


def scatter(variances: pd.DataFrame) -> Figure:
    """Each trial's two estimates against its true variance. The columns are true, v1 and v2."""
    figure, axes = _figure(_ratios(variances), 6.4, 4.8)
    for name in ("v1", "v2"):
        look = {"color": _LINES[name]["color"], "marker": _MARKERS[name], "label": _LABELS[name]}
        axes.scatter(variances["true"], variances[name], s=22, **look)
    top = 1.05 * variances.to_numpy().max() or 1
    axes.plot([0, top], [0, top], "k--", linewidth=1, label="y = x, a perfect estimate")
    axes.set(xlim=(0, top), ylim=(0, top))
    axes.set(xlabel="variance of the true returns", ylabel="estimated variance")
    axes.legend(loc="upper left")
    return figure


def by_trial(variances: pd.DataFrame) -> Figure:
    figure, axes = _figure(_ratios(variances), 8, 3.6)
    for name, look in _LINES.items():
        axes.plot(variances[name], label=_LABELS[name], marker=_MARKERS[name], ms=3, lw=1, **look)
    axes.set(xlabel="trial", ylabel="variance", ylim=(0, None))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def closed_forms(formula: pd.DataFrame, simulated: pd.DataFrame) -> Figure:
    """Variances against γ, the index: lines from the formulas, markers from simulation."""
    first, last = formula["true"].iloc[[0, -1]]
    title = f"The true variance goes from {first:.2g} to {last:.2g}, and v2 does not change"
    figure, axes = _figure(title, 7.5, 4)
    for name in formula:
        axes.plot(1 / (1 - formula.index), formula[name], label=f"{name}, formula", **_LINES[name])
    for name in simulated:
        look = {"color": _LINES[name]["color"], "marker": _MARKERS[name], "fillstyle": "none"}
        horizons = 1 / (1 - simulated.index)
        axes.plot(horizons, simulated[name], ls="", ms=8, label=f"{name}, simulated", **look)
    axes.set(xscale="log", xlabel="horizon 1 / (1 − γ), in steps", ylabel="variance")
    axes.set_ylim(bottom=0)
    _plain_logarithmic(axes.xaxis)
    axes.legend(loc="upper left")
    return figure


def counterexamples(
    streams: Mapping[str, tuple[np.ndarray, np.ndarray]], gamma: float, title: str
) -> Figure:
    """The three sequences of several streams, side by side."""
    figure, grid = _figure(title, 9, 4.8, nrows=3, ncols=len(streams), sharex=True, sharey="col")
    grid = grid.reshape(3, -1)
    for panels, (name, stream) in zip(grid.T, streams.items()):
        _draw_sequences(panels, *stream, gamma)
        panels[0].set_title(name)
    for axes in grid[:, 1:].flat:
        axes.set_ylabel("")
    return figure


def factors(report: pd.DataFrame, subject: str = "") -> Figure:
    """An audit's scale factors with their intervals."""
    facts, factor = report.attrs, report["scale_factor"]
    wrong = sum(str(verdict).startswith("too") for verdict in report["verdict"])
    finding = f"{wrong} of {len(report)} normalisers give the wrong scale"
    if not facts["verdict"]:
        finding = "no verdict, so these figures may mislead"
    elif facts["readings_differ"] and not wrong:
        finding = "which normalisers are right depends on how truncation is read"
    rows = np.arange(len(report))
    figure, axes = _figure(_title(subject or facts["source"], finding), 8, 1.7 + 0.27 * len(rows))
    axes.axvspan(1 / TOLERANCE, TOLERANCE, color="C2", alpha=0.2, lw=0, label="within 10%")
    axes.hlines(rows, report["factor_low"], report["factor_high"], "C0", label="95% interval")
    axes.plot(factor, rows, "o", color="C0", label=f"if truncation {facts['truncation']}")
    shown = [0.6, 1.6, *factor]
    if facts["readings_differ"]:
        label = f"if it {OTHER_READING[facts['truncation']]}"
        axes.plot(report["other_scale_factor"], rows, "D", color="C1", mfc="none", label=label)
        shown += list(report["other_scale_factor"])
    axes.set(xscale="log", xlim=(np.nanmin(shown) / 1.5, np.nanmax(shown) * 1.5))
    axes.set(xlabel="size of the scaled rewards ÷ their right size", ylim=(len(rows) - 0.5, -0.5))
    axes.set_yticks(rows, report.index)
    _plain_logarithmic(axes.xaxis)
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def over_training(windows: pd.DataFrame, subject: str = "") -> Figure:
    """The factors of `audit_windows`, window by window. Equal normalisers share a line."""
    factor = windows["scale_factor"].dropna()
    finding = f"the factor runs from {factor.min():.2f} to {factor.max():.2f}"
    finding = finding if windows["verdict"].notna().any() else "no window has a verdict"
    figure, axes = _figure(_title(subject or windows.attrs.get("source"), finding), 8, 4.2)
    axes.axhspan(1 / TOLERANCE, TOLERANCE, color="C2", alpha=0.2, lw=0, label="within 10%")
    alike: dict[str, list[pd.DataFrame]] = {}
    for _, rows in windows.groupby("normaliser", sort=False):
        alike.setdefault(rows["scale_factor"].map("{:.3g}".format).str.cat(), []).append(rows)
    for (rows, *others), marker, colour in zip(alike.values(), cycle("osD^vx"), cycle("013456")):
        middle, judged = (rows["start"] + rows["stop"]) / 2, rows["verdict"].notna()
        label = "\n".join(one["normaliser"].iloc[0] for one in (rows, *others))
        look: dict[str, Any] = {"color": f"C{colour}", "marker": marker}
        axes.plot(middle, rows["scale_factor"], mfc="none", label=label, **look)
        axes.plot(middle[judged], rows["scale_factor"][judged], ls="", **look)
        low, high = rows["factor_low"], rows["factor_high"]
        axes.fill_between(middle, low, high, color=f"C{colour}", alpha=0.15, lw=0)
    axes.set(yscale="log", ylim=(min([0.8, *factor]) / 1.3, max([1.25, *factor]) * 1.3))
    axes.set(xlabel="step (bands: 95% intervals; hollow: no verdict)")
    axes.set(ylabel="size of the scaled rewards\n÷ their right size")
    _plain_logarithmic(axes.yaxis)
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def running_estimates(
    estimates: Mapping[str, np.ndarray], truths: Mapping[str, float], title: str
) -> Figure:
    """Each normaliser's variance step by step, against levels that it might aim for."""
    figure, axes = _figure(title, 8, 3.8)
    for (name, values), style in zip(estimates.items(), ["-", "--", "-."]):
        axes.plot(np.arange(1, len(values) + 1)[200::20], values[200::20], style, label=name)
    for (name, level), style in zip(truths.items(), [":", "-."]):
        axes.axhline(level, color="k", linestyle=style, linewidth=1.2, label=name)
    axes.set(yscale="log", xlabel="step", ylabel="estimated variance")
    _plain_logarithmic(axes.yaxis)
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _draw_learning(axes: Axes, success: Mapping[str, np.ndarray], rates: Sequence[float]) -> None:
    for name, runs in success.items():
        mean, error = runs.mean(axis=1), 1.96 * runs.std(axis=1, ddof=1) / np.sqrt(runs.shape[1])
        look = _LINES[name]
        axes.plot(rates, mean, marker=_MARKERS[name], label=_LABELS[name], **look)
        axes.fill_between(rates, mean - error, mean + error, color=look["color"], alpha=0.15, lw=0)
    axes.set(xscale="log", xlabel="learning rate", ylabel="chance of reaching the goal")
    _plain_logarithmic(axes.xaxis)


def learning(success: Mapping[str, np.ndarray], rates: Sequence[float], title: str) -> Figure:
    """Success against learning rate. Each array has a row for each rate and a column a seed."""
    figure, axes = _figure(title, 8, 4)
    _draw_learning(axes, success, rates)
    axes.set_ylim(bottom=0)
    axes.legend(title="rewards scaled by the spread of", alignment="left")
    return figure


def learners(
    panels: Mapping[str, Mapping[str, np.ndarray]], rates: Sequence[float], title: str
) -> Figure:
    """`learning` for several learners, side by side."""
    figure, grid = _figure(title, 9, 4, ncols=len(panels), sharey=True)
    for axes, name in zip(np.ravel(grid), panels):
        _draw_learning(axes, panels[name], rates)
        axes.set_title(name)
        axes.label_outer()
    axes.set_ylim(bottom=0)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
