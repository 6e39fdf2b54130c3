"""Figures about the priority queue, replay and shortening."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bfkit.bf._figures import Runs, canvas, count_axis, style
from bfkit.bf.machine import SYMBOLS


def following(history: pd.DataFrame, uniform: float, title: str) -> Figure:
    """The queue's rewards above the batch's, and how likely the policy finds a queue program."""
    figure, (left, right) = canvas(title, 9, 3.7, 1, 2)
    smooth = history.rolling(20, min_periods=1).mean()
    band = {"color": "C0", "alpha": 0.25, "step": "post", "label": "the rest of the queue"}
    left.plot(history.programs, history.best, label="the queue's best", **style(0))
    left.fill_between(history.programs, history.worst, history.best, **band)
    left.plot(history.programs, smooth.reward, label="the batch's mean", **style(1))
    count_axis(left, ylabel="reward")
    right.plot(history.programs, smooth.log_prob / np.log(10), label="the policy", **style(2))
    right.axhline(uniform / np.log(10), label="uniform sampling", color="C6", linestyle=":")
    count_axis(right, ylabel=r"$\log_{10}$ probability of a queue program")
    for axes in (left, right):
        axes.legend(loc="best")
    return figure


def choices(code: str, probs: np.ndarray, title: str) -> Figure:
    """What the policy would write at each position of `code`; a ring marks what stands there."""
    figure, axes = canvas(title, 9, 2.8)
    image = axes.imshow(probs[:, 1:].T, vmin=0, vmax=1, aspect="auto", cmap="Blues")
    rows = [SYMBOLS.index(symbol) - 1 for symbol in code]
    axes.plot(rows, "o", color="C1", markerfacecolor="none", markeredgewidth=1.5)
    axes.set_xticks(range(len(code)), list(code), family="monospace")
    axes.set_yticks(range(8), list(SYMBOLS[1:]), family="monospace")
    axes.set(xlabel="the queue's best program", ylabel="next token")
    axes.grid(False)
    figure.colorbar(image, label="probability")
    return figure


def race(runs: Runs, title: str) -> Figure:
    """A row for each method and a mark for each run: `programs` spent, and whether `solved`."""
    figure, axes = canvas(title, 7.5, 1.5 + 0.45 * len(runs))
    for row, histories in enumerate(runs.values()):
        offsets = np.linspace(-0.25, 0.25, len(histories) + 2)[1:-1]
        for offset, history in zip(offsets, histories):
            marker = "o" if history.solved.any() else ">"
            face = f"C{row}" if marker == "o" else "none"
            axes.plot(history.programs.iloc[-1], row + offset, marker, color=f"C{row}", mfc=face)
    axes.plot([], "o", color="C6", label="solved here")
    axes.plot([], ">", color="C6", mfc="none", label="still unsolved here")
    axes.set_yticks(range(len(runs)), list(runs))
    count_axis(axes, xlim=(0, None), ylim=(len(runs) - 0.5, -0.5))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def importance(history: pd.DataFrame, new: int, title: str) -> Figure:
    """The mean weights of new and replayed programs, and the effective sample size."""
    figure, (left, right) = canvas(title, 9, 3.6, 1, 2)
    for index, name in enumerate(["new", "replayed"]):
        left.plot(history.programs, history[name], label=f"{name} programs", lw=1, **style(index))
    count_axis(left, yscale="log", ylabel="mean importance weight")
    right.plot(history.programs, history.effective, label="effective size", lw=1.5, **style(2))
    right.axhline(64, label="the whole batch", color="C6", linestyle="--", lw=1)
    right.axhline(new, label="its new programs", color="C6", linestyle=":", lw=1)
    count_axis(right, ylabel="programs", ylim=(0, 68))
    for axes in (left, right):
        axes.legend(loc="lower right")
    return figure


def shrinking(runs: Sequence[pd.DataFrame], budget: int, title: str) -> Figure:
    """The shortest solution so far; each frame has `programs_run` and `length`."""
    figure, axes = canvas(title, 7.5, 3.2)
    for index, run in enumerate(runs):
        programs, lengths = [*run.programs_run, budget], [*run.length, run.length.iloc[-1]]
        axes.step(programs, lengths, where="post", **style(index))
    axes.set(ylabel="symbols in the shortest solution", ylim=(0, None))
    count_axis(axes, "programs run (one line per seed)")
    return figure
