"""Figures about the policy gradient's noise, and about what entropy and step size do to it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bfkit.bf._figures import Runs, canvas, count_axis, seed_lines, side_by_side, style


def variance_by_baseline(
    baselines: np.ndarray, means: np.ndarray, variances: np.ndarray, mean_reward: float
) -> Figure:
    figure, axes = canvas("The baseline changes the noise, but not the mean", 7.5, 3)
    axes.plot(baselines, np.sqrt(variances), label="standard deviation", **style(1))
    axes.plot(baselines, means, label="mean", **style(0))
    axes.axvline(mean_reward, color="C6", linestyle=":", label="mean reward")
    axes.set(xlabel="baseline $b$", ylabel="gradient estimate")
    figure.legend(loc="outside right center")
    return figure


def noise(measured: pd.DataFrame, along: pd.DataFrame, title: str) -> Figure:
    """`measured` has seed, programs, baseline and variance; `along` a column for each baseline."""
    figure, (left, right) = canvas(title, 9, 3.8, 1, 2, width_ratios=[3, 2])
    for index, (name, runs) in enumerate(measured.groupby("baseline", sort=False)):
        seeds = [run.set_index("programs").variance for _, run in runs.groupby("seed")]
        marker = "os^"[index % 3]
        seed_lines(left, seeds, name, marker=marker, ms=4, lw=1.2, alpha=0.8, **style(index))
    count_axis(left, yscale="log", ylabel="variance of a batch's gradient")
    left.set_title("Variance during training, one line per seed")
    left.legend(title="baseline")
    for index, name in enumerate(along):
        marks = {"marker": "os^x"[index % 4], "color": f"C{index}", "capsize": 4}
        right.errorbar(index, along[name].mean(), 2 * along[name].sem(), **marks)
    right.set_xticks(range(along.shape[1]), along.columns)
    right.axhline(0, color="C6", linewidth=0.8)
    right.set(xlim=(-0.5, along.shape[1] - 0.5), xlabel="baseline")
    right.set(ylabel="gradient along the true direction", title="Mean ± 2 standard errors")
    return figure


def curves(runs: Runs, panels: Mapping[str, str], title: str) -> Figure:
    """A panel for each column in `panels`, a colour for each group of runs, a line for each run."""
    figure, row = side_by_side(title, 3.7, len(panels))
    for axes, (column, label) in zip(row, panels.items()):
        for index, (name, histories) in enumerate(runs.items()):
            smooth = [run.set_index("programs")[column].rolling(20, 1).mean() for run in histories]
            seed_lines(axes, smooth, name, lw=1.3, **style(index))
        count_axis(axes, ylabel=label)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=len(runs))
    return figure


def falls(history: pd.DataFrame, title: str) -> Figure:
    """One run's reward and, below it, the length of each step. Nothing is smoothed."""
    figure, (top, bottom) = canvas(title, 8, 4.2, 2, 1, sharex=True)
    top.plot(history.programs, history.reward, linewidth=0.8)
    top.set(ylabel="mean reward", ylim=(-0.05, 1.05))
    bottom.plot(history.programs, history.step, color="C1", linewidth=0.6)
    count_axis(bottom, ylabel="length of the step")
    return figure


def remedies(forks: Runs, title: str) -> Figure:
    """A row for each change, a column for each seed."""
    shape, height = (len(forks), min(4, *map(len, forks.values()))), 1.1 + 1.05 * len(forks)
    figure, rows = canvas(title, 9, height, *shape, sharex=True, sharey=True, squeeze=False)
    for index, (row, (name, histories)) in enumerate(zip(rows, forks.items())):
        row[0].set_title(name, fontsize=10)
        for axes, history in zip(row, histories):
            axes.plot(history.reward.to_numpy(), color=f"C{index}", linewidth=0.8)
            axes.set(ylim=(-0.05, 1.05), yticks=[0, 1])
    figure.supxlabel("updates since the task was learned (one column per seed)", fontsize=10)
    figure.supylabel("mean reward", fontsize=10)
    return figure


def overshoot(fractions: np.ndarray, rewards: Sequence[np.ndarray], title: str) -> Figure:
    figure, axes = canvas(title, 7.5, 3.2)
    each_fall = [pd.Series(curve, fractions) for curve in rewards]
    seed_lines(axes, each_fall, "one fall", color="C0", alpha=0.4, lw=1)
    axes.plot(fractions, np.median(rewards, axis=0), "o-", color="C1", label="median")
    axes.set(xlabel="share of the step taken", ylabel="mean reward afterwards", ylim=(-0.05, 1.05))
    axes.legend(loc="lower left")
    return figure


def bias_and_variance(errors: pd.DataFrame) -> Figure:
    """`errors` is indexed by λ, with a column for each part of the squared error."""
    total = errors.sum(axis=1)
    figure, axes = canvas(f"The error is smallest at λ = {total.idxmin():.2f}", 7.5, 3.2)
    axes.plot(total, label="squared error", **style(0))
    for index, name in enumerate(errors, 1):
        axes.plot(errors[name], label=name, **style(index))
    axes.plot(total.idxmin(), total.min(), "o", color="C0")
    axes.set(xlabel="λ", ylabel="error of a batch's gradient", ylim=(0, None))
    figure.legend(loc="outside right center")
    return figure
