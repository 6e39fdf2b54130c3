"""Figures of training runs and of what a policy has learned."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bfkit.bf._figures import LINES, canvas, count_axis, plain, seed_lines, side_by_side
from bfkit.bf.machine import SYMBOLS
from bfkit.bf.result import Result
from bfkit.errors import InputError

_PANELS = {
    "reward": ["best_reward", "reward_max", "reward_mean", "reward_median"],
    "lowest reward": ["reward_min"],
    "mean of the task's reward": ["task_reward_mean"],
    "share of programs": ["solved_share", "step_limit_share"],
    "share of tokens or groups": ["clipped_share", "equal_groups_share"],
    "entropy per token (nats)": ["entropy"],
    "loss": ["total_loss", "policy_loss"],
    "entropy term": ["entropy_loss"],
    "other loss terms": ["queue_loss", "value_loss", "l2_loss", "kl_loss"],
    "gradient norm": ["gradient_norm", "clipped_gradient_norm"],
    "weight norm": ["weight_norm"],
    "mean length (tokens)": ["length_mean"],
    "importance weight": ["importance_max", "importance_min", "importance_std"],
    "effective sample size": ["effective_sample_size"],
    "programs in the buffer": ["replay_size"],
    "restarts": ["restarts"],
}
_HIDDEN_IF_CONSTANT = {"queue_loss", "value_loss", "l2_loss", "kl_loss", "restarts", "length_mean"}


def _smoothed(history: pd.DataFrame, points: int) -> pd.DataFrame:
    parts = np.arange(len(history)) // (len(history) // points + 1)
    return history.groupby(parts).mean().set_index("programs_run")


def training(result: Result, method: str) -> Figure:
    """One panel for each kind of figure in the history. Long runs are averaged to 300 points."""
    if result.history.empty:
        raise InputError("this run made no update, so its history is empty")
    history = _smoothed(result.history, 300)
    shown = [n for n in history if n not in _HIDDEN_IF_CONSTANT or history[n].nunique() > 1]
    panels = {label: [n for n in names if n in shown] for label, names in _PANELS.items()}
    for kind in ("weight", "gradient"):
        panels[f"{kind} norm by array"] = [n for n in shown if n.startswith(f"{kind}_norm/")]
    panels = {label: names for label, names in panels.items() if names}

    outcome = f"unsolved after {result.programs_run:,} programs"
    if result.solved:
        outcome = f"solved at program {result.programs_to_solve:,} (grey line)"
    title, columns = f"{method} on {result.task.name}: {outcome}", min(3, len(panels))
    rows = -(-len(panels) // columns)
    figure, grid = canvas(title, 9, 0.6 + 2.3 * rows, rows, columns)
    for axes in grid.flat[len(panels) :]:
        axes.remove()
    for axes, (label, names) in zip(grid.flat, panels.items()):
        for index, name in enumerate(names):
            style = LINES[index % 4] if len(history) > 1 else "o"
            legend = name.split("/")[-1].replace("_", " ")
            axes.plot(history[name], style, lw=1.2, label=legend)
        if result.programs_to_solve is not None:
            axes.axvline(result.programs_to_solve, color="0.6", lw=0.8, zorder=0)
        if len(_PANELS.get(label, names)) > 1:
            axes.legend(fontsize=7, labelspacing=0.2, frameon=True, edgecolor="none")
        count_axis(axes, ylabel=label)
    return figure


def learning_curves(runs: Mapping[str, Sequence[Result]], title: str) -> Figure:
    """Mean and best reward of each run, one colour to a label. A dot marks a first solution."""
    figure, (mean, best) = canvas(title, 9, 3.4, 1, 2, sharey=True)
    for index, (label, results) in enumerate(runs.items()):
        colour, style = f"C{index}", LINES[index % 4]
        means = [_smoothed(result.history, 100).reward_mean for result in results]
        seed_lines(mean, means, plain(label), ls=style, c=colour, lw=1)
        for result in results:
            rewards = result.history.best_reward
            best.plot(result.history.programs_run, rewards, style, c=colour, lw=1)
            if result.solved:
                best.plot(result.programs_to_solve, rewards.iloc[-1], "o", c=colour, ms=5)
    count_axis(mean, ylabel="mean reward of a batch")
    count_axis(best, ylabel="best reward so far")
    mean.set_ylim(top=max(1.05, mean.get_ylim()[1]))
    mean.legend(loc="upper left")
    return figure


def token_probabilities(tables: Mapping[str, np.ndarray], title: str) -> Figure:
    """A picture of each (position, token) table of probabilities, side by side."""
    figure, row = side_by_side(title, 2.9, len(tables))
    for axes, (label, table) in zip(row, tables.items()):
        symbols = SYMBOLS[-table.shape[1] :]
        extent = (0.5, len(table) + 0.5, len(symbols) - 0.5, -0.5)
        image = axes.imshow(table.T, cmap="Blues", vmin=0, vmax=1, aspect="auto", extent=extent)
        axes.set_yticks(range(len(symbols)), list(symbols), family="monospace", size=12)
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
        axes.set_xlabel("position")
        axes.set_title(plain(label), size="medium", weight="normal")
        axes.grid(False)
    row[0].set_ylabel("token")
    figure.colorbar(image, ax=row, label="probability")
    return figure


def gradient_estimates(
    exact: np.ndarray, estimates: Mapping[str, np.ndarray], title: str
) -> Figure:
    """Each estimate's entries against the exact gradient's."""
    figure, row = side_by_side(title, 3.2, len(estimates), sharex=True, sharey=True)
    for axes, (label, estimate) in zip(row, estimates.items()):
        axes.axline((0, 0), slope=1, color="0.6", lw=1)
        axes.plot(exact.ravel(), estimate.ravel(), "o", ms=4)
        axes.set_xlabel("exact gradient")
        axes.set_title(plain(label), size="medium", weight="normal")
        axes.xaxis.set_major_locator(MaxNLocator(4))
    row[0].set_ylabel("estimate")
    return figure
