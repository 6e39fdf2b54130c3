"""Figures about pretraining a model and reinforcing it."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bfkit.bf._figures import Runs, canvas, count_axis, style


def _smoothed(axes: Axes, runs: Runs, column: str, unit: str = "programs run") -> None:
    """A line for each history, and one entry in the legend for each label."""
    for index, (label, histories) in enumerate(runs.items()):
        seeds = pd.concat([history.set_index("programs")[column] for history in histories], axis=1)
        smooth = seeds.rolling(len(seeds) // 6 + 1, 1, center=True).mean()
        axes.plot(smooth, lw=1.4, **style(index))[0].set_label(label)
    count_axis(axes, unit)


def imitation(runs: Runs, shipped: float, title: str) -> Figure:
    """Each run's `loss` against the `programs` that it has read, and the shipped model's."""
    figure, axes = canvas(title, 7.5, 3.4)
    _smoothed(axes, runs, "loss", "programs imitated")
    axes.axhline(shipped, color="C6", linestyle=":", label="the shipped model")
    axes.set(ylabel="loss (nats per program)", ylim=(0, None))
    axes.legend()
    return figure


def reinforcement(runs: Runs, passes: Mapping[str, Sequence[pd.Series]], title: str) -> Figure:
    """Each run's `reward`, the first label's `entropy`, and each model's pass@k against k."""
    figure, (reward, entropy, solved) = canvas(title, 10.5, 3.9, columns=3, width_ratios=[4, 3, 5])
    _smoothed(reward, runs, "reward")
    _smoothed(entropy, dict(list(runs.items())[:1]), "entropy")
    for index, (label, curves) in enumerate(passes.items()):
        solved.plot(pd.concat(curves, axis=1), **style(index))[0].set_label(label)
    reward.set(title="Reward, on the training tasks", ylabel="share of programs that pass")
    entropy.set(title="Entropy", ylabel="nats per token", ylim=(0, None))
    solved.set(title="On tasks kept out of both stages", ylim=(0, 1))
    solved.set(xlabel="k, the number of tries", ylabel="pass@k")
    solved.set_xscale("log", base=2)
    solved.xaxis.set_major_formatter("{x:g}")
    reward.legend(loc="center right")
    solved.legend(loc="lower right")
    return figure


def by_task(before: np.ndarray, after: np.ndarray, samples: int, title: str) -> Figure:
    """How many of each task's `samples` programs passed, before and after."""
    figure, axes = canvas(title, 6, 4.6)
    limits = -0.25, 1.3 * samples
    axes.plot([0, samples], [0, samples], "C6:", lw=1, label="no change")
    axes.plot(before, after, "o", alpha=0.45, markersize=5, label="a kept-out task")
    for scale, axis in ((axes.set_xscale, axes.xaxis), (axes.set_yscale, axes.yaxis)):
        scale("symlog", base=4, linthresh=1, linscale=0.5)
        axis.set_major_formatter("{x:g}")
    axes.set(xlabel=f"programs that pass before RL, of {samples:,}", xlim=limits)
    axes.set(ylabel="programs that pass after RL", ylim=limits)
    figure.legend(loc="outside lower center", ncols=2)
    return figure
