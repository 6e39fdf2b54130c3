"""Figures that compare a reward with the true accuracy."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bfkit.bf._figures import canvas, side_by_side, style


def gaps(experiments: Mapping[str, pd.DataFrame], title: str) -> Figure:
    """A panel for each table of programs, and two lines for each of its seeds."""
    figure, row = side_by_side(title, 3.4, len(experiments), sharey=True)
    for axes, (name, programs) in zip(row, experiments.items()):
        for index, column in enumerate(["right", "reward"]):
            means = programs.pivot_table(column, "update", "seed").rolling(3, 1).mean()
            axes.plot(means, lw=1.3, **style(index))
        axes.update_datalim([(0, 0), (0, 1)])
        axes.set(title=name, xlabel="updates")
    row[0].set_ylabel("mean of a group")
    lines = row[0].lines[0], row[0].lines[-1]
    figure.legend(lines, ["true accuracy", "mean reward"], loc="outside lower center", ncols=2)
    return figure


def by_length(passed: pd.DataFrame, programs: Mapping[str, str], tested: int) -> Figure:
    """`passed` has a row for each length and a column for each program."""
    figure, axes = canvas("The paper's program is right only for the tested lengths (grey)", 9, 2.6)
    for shown, look, label in ((passed == 1, "C0o", "right"), (passed < 1, "C1x", "wrong")):
        rows, columns = np.nonzero(shown)
        axes.plot(passed.index[rows], columns, look, ms=9, mew=2, label=label)
    axes.axvspan(0.5, tested + 0.5, color="0.92", zorder=0)
    axes.set_yticks(range(len(programs)), [f"{name}\n{programs[name]}" for name in passed])
    axes.set(xlabel="values in the list", xticks=passed.index, ylim=(len(programs) - 0.5, -0.5))
    figure.legend(loc="outside right center")
    return figure
