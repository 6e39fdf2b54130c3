"""Comparing a sweep's variants: a table and a plot, with bootstrap intervals."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from bfkit._support import files, validate
from bfkit.errors import InputError
from bfkit.sweep.store import read_results

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Comparison(NamedTuple):
    table: pd.DataFrame
    figure: "Figure"


def bootstrap(
    tasks: Sequence[np.ndarray], over: str, resamples: int = 2000, seed: int = 0
) -> np.ndarray:
    """The low and high ends of a 95% interval for the mean over tasks of the mean over seeds.

    `tasks` has an array for each task, with a row for each seed. `over="seeds"` redraws the rows
    within each task, and `"tasks"` redraws whole tasks. With nothing to redraw, the ends are NaN.
    """
    if validate.choice("over", over, ("seeds", "tasks")) == "tasks":
        tasks = [np.array([np.mean(rows, axis=0) for rows in tasks])]
    if min(map(len, tasks)) < 2:
        return np.full((2, *np.shape(tasks[0])[1:]), np.nan)
    rng, means = np.random.default_rng(seed), np.zeros(1)
    for rows in tasks:
        draws = len(rows) - 1  # drawing all n would understate the variance by (n − 1) / n
        counts = rng.multinomial(draws, np.full(len(rows), 1 / len(rows)), resamples)
        means = means + counts @ rows / draws / len(tasks)
    return np.quantile(means, [0.025, 0.975], axis=0)


def compare(
    results: files.PathLike | pd.DataFrame,
    baseline: str | None = None,
    *,
    measures: Sequence[str] = ("solved", "reward"),
    over: str | None = None,
) -> Comparison:
    """Compare the variants in a sweep's folder, or in rows of `read_results`.

    Only a task and seed that every variant has finished counts. For each measure, the table has
    each variant's mean and its paired difference from `baseline` (the first variant), with 95%
    intervals. They are `over` "seeds" if every task has several, and otherwise over "tasks".
    """
    from matplotlib.figure import Figure

    runs = results if isinstance(results, pd.DataFrame) else read_results(results)
    if "variant" not in runs or runs.duplicated(["task", "seed", "variant"]).any():
        raise InputError("compare needs a sweep of searches, with one run of a variant for a seed")
    variants, runs = list(runs.variant.unique()), runs[runs.status == "done"]
    runs = runs[runs.groupby(["task", "seed"]).variant.transform("size") == len(variants)]
    if runs.empty:
        raise InputError("no task and seed has a finished run of every variant yet")
    baseline = validate.choice("baseline", baseline or variants[0], variants)
    own = {name: runs[runs.variant == name].sort_values(["task", "seed"]) for name in variants}
    counts = own[baseline].groupby("task").size().to_numpy()
    over = over or ("seeds" if counts.min() > 1 else "tasks")

    def estimate(values: np.ndarray) -> list[np.ndarray]:
        tasks = np.split(values, counts.cumsum()[:-1])
        return [np.mean([rows.mean(axis=0) for rows in tasks], axis=0), *bootstrap(tasks, over)]

    rows = []
    for measure in [measures] if isinstance(measures, str) else measures:
        validate.choice("measure", measure, runs.select_dtypes(["number", "bool"]))
        for name in variants:
            ours, theirs = (own[each][measure].to_numpy(float) for each in (name, baseline))
            rows.append([measure, name, len(ours), *estimate(ours), *estimate(ours - theirs)])
    columns = ["measure", "variant", "runs", "mean", "low", "high", "difference"]
    table = pd.DataFrame(rows, columns=[*columns, "difference_low", "difference_high"])

    # A run that has ended keeps its last value, and one with no such curve draws nothing.
    limits = np.linspace(0, runs.programs_run.max(), 101)[1:]
    labels = {"solved": "share of runs solved", "best_reward": "best reward so far"}
    labels |= {"reward_mean": "mean reward of a batch", "entropy": "entropy per token (nats)"}
    curves = runs.curve.dropna() if "curve" in runs else ()  # results.csv has none
    kinds = [kind for kind in labels if kind == "solved" or any(kind in each for each in curves)]
    figure = Figure(
        figsize=(9, 1.2 + 2.4 * (height := (len(kinds) + 1) // 2)), layout="constrained"
    )
    for number, kind in enumerate(kinds, 1):
        axes = figure.add_subplot(height, min(2, len(kinds)), number)
        axes.set(xlabel="programs run", ylabel=labels[kind])
        axes.locator_params("x", nbins=4)
        for index, name in enumerate(variants):
            values = own[name].programs_to_solve.to_numpy()[:, None] <= limits
            if kind != "solved":
                values = np.array([_at(limits, curve, kind) for curve in own[name].curve])
            mean, low, high = estimate(values)
            style: dict = {"color": f"C{index}", "linestyle": ["-", "--", "-.", ":"][index % 4]}
            axes.plot(limits, mean, label=name.replace("$", r"\$") if number == 1 else "", **style)
            axes.fill_between(limits, low, high, color=style["color"], alpha=0.15, linewidth=0)
    figure.legend(loc="outside lower center", ncols=2 if max(map(len, variants)) > 25 else 3)
    figure.suptitle(f"{counts.sum()} runs of each variant, with 95% intervals over {over}")
    return Comparison(table, figure)


def _at(limits: np.ndarray, curve: object, kind: str) -> np.ndarray:
    if not isinstance(curve, dict) or kind not in curve:
        return np.full(len(limits), np.nan)
    return np.interp(limits, curve["programs_run"], curve[kind], left=np.nan)
