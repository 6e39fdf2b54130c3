"""The figures of the RASP lessons."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bfkit.rasp.learner import QLearner
from bfkit.rasp.maze import MOVES, distances
from bfkit.rasp.transformer import Tokens, Transformer

_LINES = [("o", "-"), ("s", "--"), ("^", "-."), ("D", ":")]


def adders(results: pd.DataFrame) -> Figure:
    """Columns adder, digits and correct, with a row for each seed: the mean and the range."""
    figure, axes = plt.subplots()
    for (name, rows), (marker, dashes) in zip(results.groupby("adder", sort=False), cycle(_LINES)):
        correct = rows.groupby("digits").correct
        mean = correct.mean()
        axes.plot(mean.index, mean, marker=marker, linestyle=dashes, label=name)
        axes.fill_between(mean.index, correct.min(), correct.max(), alpha=0.15)
    axes.set_xscale("log", base=2)
    axes.set_xticks(mean.index, map(str, mean.index))
    axes.set(xlabel="digits in each number", ylabel="sums that are right", ylim=(0, 1.04))
    longest = results[results.digits == results.digits.max()].groupby("adder").correct.mean()
    span = f"{longest.min():.0%} to {longest.max():.0%}"
    axes.set_title(f"With {results.digits.max()} digits, the adders get {span} of the sums right")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower left")
    return figure


def _maze(axes: Axes, grid: Sequence[str], symbols: str, q: np.ndarray) -> None:
    """A cell that can be reached has a triangle for each action, and the greedy one's arrow."""
    (height, width, _), reachable = q.shape, distances(grid)
    triangles, costs, arrows = [], [], []
    for cell, symbol in enumerate(symbols[: height * width]):
        row, column = divmod(cell, width)
        if symbol in "#G":
            colour = "#444444" if symbol == "#" else "C4"
            axes.add_patch(plt.Rectangle((column - 0.5, row - 0.5), 1, 1, color=colour, lw=0))
            axes.text(column, row, "G" * (symbol == "G"), ha="center", va="center", weight="bold")
        if symbol in "#G" or cell not in reachable:
            continue
        for (down, right), cost in zip(MOVES, q[row, column]):
            x, y = column + right / 2, row + down / 2
            side = [(x - down / 2, y - right / 2), (x + down / 2, y + right / 2)]
            triangles.append([(column, row), *side])
            costs.append(cost)
            if max(height, width) <= 5:
                place = column + 0.33 * right, row + 0.36 * down
                axes.text(*place, f"{cost:.1f}", ha="center", va="center", size=7.5)
        arrows.append((column, row, *MOVES[q[row, column].argmin()][::-1]))
        if symbol in "S$":
            axes.text(column - 0.36, row - 0.34, "S", ha="center", va="center", weight="bold")
        if symbol in "@$":
            axes.add_patch(plt.Circle((column, row), 0.2, fc="white", ec="C1", lw=2, zorder=2))
    shades = PolyCollection(triangles, array=costs, cmap="Blues", ec="white", lw=0.5, zorder=0)
    shades.set_clim(0, 2 * max(1, *costs))  # only the pale half, so that the text can be read
    axes.add_collection(shades)
    units: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "units": "xy", "scale": 3.2}
    axes.quiver(*np.transpose(arrows), pivot="middle", width=0.035, zorder=3, **units)
    axes.hlines(np.arange(height + 1) - 0.5, -0.5, width - 0.5, color="#444444", lw=1)
    axes.vlines(np.arange(width + 1) - 0.5, -0.5, height - 0.5, color="#444444", lw=1)
    axes.set(xlim=(-0.52, width - 0.48), ylim=(height - 0.48, -0.52), aspect="equal")
    axes.set(xticks=[], yticks=[], frame_on=False)


def _beside_maze(grid: Sequence[str], symbols: str, q: np.ndarray) -> tuple[Figure, Axes, Axes]:
    figure = plt.figure(figsize=(9, 4.2), layout="none")  # a fixed layout redraws twice as fast
    left = figure.add_axes((0.01, 0.12, 0.43, 0.79))
    _maze(left, grid, symbols, q)
    return figure, left, figure.add_axes((0.53, 0.12, 0.44, 0.79))


def values(
    grid: Sequence[str],
    q: np.ndarray,
    estimates: Mapping[str, np.ndarray],
    truths: Mapping[str, float],
) -> Figure:
    """The table `q`, [cell, action], beside each method's estimates, [run, step], and its truth."""
    figure, left, right = _beside_maze(grid, "".join(grid), q.reshape(len(grid), -1, 4))
    left.set_title("The true costs to go, by value iteration")
    left.set_xlabel("darker: more cost to go; arrow: the greedy action", size=9)
    for i, (name, runs) in enumerate(estimates.items()):
        colour, steps, truth = f"C{i}", np.arange(runs.shape[1]) + 1, truths[name]
        right.plot(steps, runs.mean(axis=0), color=colour, ls=_LINES[2 * i % 4][1], label=name)
        right.fill_between(steps, runs.min(0), runs.max(0), color=colour, alpha=0.15, lw=0)
        right.axhline(truth, color=colour, ls=":", label=f"its true value, {truth:.2f}")
    right.set(xlabel="step (the mean and range of the runs)", ylabel="cost to go from the start")
    right.set(xlim=(0, len(steps)), ylim=(0, None))
    ends = (f"{name} {runs[:, -1].mean():.2f}" for name, runs in estimates.items())
    right.set_title(f"At the end: {', '.join(ends)}")
    right.legend(loc="lower right")
    return figure


def learning(learner: QLearner, state: str, arrivals: Sequence[Sequence[int]], now: int) -> Figure:
    """The table in `state`, beside each run's episodes up to step `now`.

    `arrivals` lists, for each run, the steps at which the agent reached the goal.
    """
    figure, left, right = _beside_maze(learner.grid, state, learner.q_values(state))
    moves = learner.greedy_moves(state)
    finding = f"reach the goal in {moves} moves" if moves < np.inf else "do not reach the goal"
    left.set_title(f"The arrows {finding}")
    left.set_xlabel("darker: more cost to go; ring: the agent", size=9)
    for run, (steps, (marker, _)) in enumerate(zip(arrivals, cycle(_LINES))):
        ends = [step for step in steps if step <= now]
        lengths = np.diff(ends, prepend=0)
        right.plot(ends, lengths, marker, ms=3.5, alpha=0.7, label=f"run {run + 1}" * (run < 7))
    right.axhline(learner.shortest, color="C6", ls="--", lw=1, label="shortest path")
    right.set(xlabel="step at which the episode ended", ylabel="moves in the episode")
    right.set(xlim=(0, max(now, 1)), ylim=(0, max(right.get_ylim()[1], 2 * learner.shortest)))
    right.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    right.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    right.set_title(f"Episodes up to step {now:,}")
    right.legend(loc="upper right")
    return figure


def stream(model: Transformer, input: Tokens, position: int, names: Sequence[str]) -> Figure:
    """When each named dimension is written at one position of the input, and with what."""
    values = model.stream(input)[:, position + 1]
    # A dimension that holds 0 shows no change, so the weights say when it is written.
    written = np.zeros(len(model.dimensions), int)
    for i in range(len(model.heads)):
        written[model.weights[f"{i}.o"].any(axis=(0, 1))] = 2 * i + 1
        written[model.weights[f"{i}.w2"].any(axis=0)] = 2 * i + 2
    dimensions = sorted(map(model.dimensions.index, names), key=lambda d: written[d])
    figure, axes = plt.subplots(figsize=(8.5, 1.2 + 0.25 * len(names)))
    end = len(model.heads)
    for half, colour, hatch, label in ((1, "C5", "", "attention"), (0, "C4", "//", "an MLP")):
        rows = [row for row, d in enumerate(dimensions) if written[d] % 2 == half]
        starts = [(written[dimensions[row]] - 1) / 2 for row in rows]
        style: dict[str, Any] = {"color": colour, "hatch": hatch, "edgecolor": "white", "lw": 0}
        axes.barh(rows, end - np.array(starts), 0.7, starts, label=f"written by {label}", **style)
    for row, d in enumerate(dimensions):
        axes.text(end + 0.2, row, f"{values[-1, d]:g}", va="center")
    axes.set_yticks(range(len(names)), [model.dimensions[d] for d in dimensions], parse_math=False)
    axes.set(xlabel="block", xlim=(0, end + 1.5), ylim=(len(names) - 0.5, -0.5))
    axes.set_title("Each value is written once, and then stays in the stream for later blocks")
    axes.legend(loc="lower left")
    return figure


def attention(pattern: np.ndarray, title: str) -> Figure:
    """One head's weights. Position 0 is the start token."""
    figure, axes = plt.subplots(figsize=(5.2, 4.2))
    image = axes.imshow(pattern, cmap="Blues", vmin=0, vmax=1, interpolation="nearest")
    axes.set(xlabel="key (0 is the start token)", ylabel="query")
    axes.grid(False)
    axes.spines[:].set_visible(True)
    axes.spines[:].set_position(("outward", 3))
    axes.set_title(title, parse_math=False)
    figure.colorbar(image, label="attention weight", shrink=0.8)
    return figure


def patching(effects: pd.DataFrame) -> Figure:
    """A row for each patched dimension and a column for each block, holding shares."""
    figure, axes = plt.subplots(figsize=(8.5, 1.3 + 0.35 * len(effects)))
    image = axes.imshow(effects, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    axes.set_yticks(range(len(effects)), effects.index, parse_math=False)
    axes.set(xticks=range(effects.shape[1]), xlabel="block in which the dimension is patched")
    axes.grid(False)
    axes.set_title("A patch acts from the block that writes a value to the last that needs it")
    figure.colorbar(image, label="follows the source", format=PercentFormatter(1))
    return figure


def damage(results: pd.DataFrame, steps: int) -> Figure:
    """Columns damage, amount, exact and learned, with a row for each run."""
    kinds = list(results.groupby("damage", sort=False))
    figure, panels = plt.subplots(1, len(kinds), figsize=(8.5, 3.7), sharey=True)
    for axes, (name, rows) in zip(panels, kinds):
        means = rows.groupby("amount")[["exact", "learned"]].mean()
        axes.plot(means.index, means.exact / steps, "o-", label="steps before the first error")
        axes.plot(means.index, means.learned, "s--", mfc="none", ms=9, label="runs that learned")
        axes.set(xscale="log", xlabel=name, ylim=(-0.06, 1.06))
        axes.set_xticks(means.index, [f"{amount:g}" for amount in means.index])
        axes.minorticks_off()
    panels[0].invert_xaxis()
    panels[0].set_ylabel("share")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    exact, learned = (results.exact == steps).sum(), results.learned.sum()
    figure.suptitle(f"Of {len(results)} damaged runs, {exact} stay exact and {learned} learn")
    return figure


def shortcut(paths: Mapping[str, Sequence[Sequence[float]]], opened: int) -> Figure:
    """For each model and run, the length of the greedy path after each step."""
    figure, axes = plt.subplots(figsize=(7.5, 3.2))
    for i, (name, runs) in enumerate(paths.items()):
        for run, moves in enumerate(runs):
            style: dict[str, Any] = {"color": f"C{i}", "linestyle": _LINES[i][1], "alpha": 0.8}
            axes.plot(moves, drawstyle="steps-post", label=name * (run == 0), **style)
    axes.axvline(opened, color="C6", lw=1)
    axes.annotate(" the wall is removed", (opened, 0.3))
    axes.set(xlabel="step (a gap: the greedy path is a loop)", ylim=(0, 5))
    axes.set(xlim=(0, None), ylabel="moves on the greedy path")
    ends = (f"{name} {max(moves[-1] for moves in runs):g}" for name, runs in paths.items())
    axes.set_title(f"Longest greedy path at the end: {', '.join(ends)}")
    axes.legend(loc="lower right")
    return figure
