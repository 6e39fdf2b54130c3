"""`bfkit audit`: does a reward normaliser give the wrong scale on this rollout?"""

import json
import pkgutil
import re
import sys
import textwrap
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from cyclopts import Parameter

from bfkit import returns
from bfkit._support import files, validate
from bfkit.errors import InputError
from bfkit.returns.reading import Options

JSON_FORMAT = 1
_HEADINGS = {
    "estimated_variance": "estimate",
    "true_variance": "true",
    "scale_factor": "factor",
    "factor_low": "low",
    "factor_high": "high",
    "warm_up_spike": "spike",
    "share_clipped": "clipped",
    "versions": "true for",
}
_KEY = """estimate, true: variances. factor: how many times too large the rewards come out. low, \
high: its 95% interval. spike: the largest scaled reward during warm-up."""


def audit(
    file: Path,
    /,
    *,
    gamma: float = 0.99,
    truncation: str = "ends",
    normaliser: list[str] | None = None,
    autoreset: str | None = None,
    window: Annotated[str, Parameter(allow_leading_hyphen=True)] = ":",
    windows: int | None = None,
    column: Annotated[tuple[str, ...], Parameter(show_default=False)] = (),
    reading: Annotated[Options | None, Parameter(name="*")] = None,
    seed: int = 0,
    as_json: Annotated[bool, Parameter(name="--json")] = False,
    plot: Path | None = None,
) -> None:
    """Check reward normalisers on a rollout.

    Args:
        file: CSV, JSON Lines, xlsx, npz, Parquet, HDF5, or a data set's folder.
        gamma: The discount.
        truncation: Whether a time limit "ends" the return, or it "continues".
        normaliser: Audit only this one: a preset such as stable-baselines3, cleanrl or gymnasium,
            or your own wrapper or function as MODULE:NAME. May be repeated.
        autoreset: The mode of your own vector wrapper: next-step, same-step or disabled.
        window: Audit only the rows START:STOP, such as 90000:.
        windows: Also audit this many equal stretches of the run.
        column: The same as --columns.
        seed: Seeds the resampling behind the intervals.
        as_json: Print one JSON object and nothing else.
        plot: Also draw the factors, into a .png, .svg or .pdf file.
    """
    validate.number("gamma", gamma, 0, 1)  # before the file is read, which can take a while
    ends = re.fullmatch(r"(-?\d{1,18})?:(-?\d{1,18})?", window)
    if not ends or (windows and window != ":"):
        raise InputError("give either --window START:STOP, such as 0:5000, or --windows N")
    kind = plot and validate.choice("image ending", plot.suffix.lower(), [".png", ".svg", ".pdf"])
    normalisers = {name: _load(name) for name in normaliser or ()} or returns.NORMALISERS
    how: dict[str, Any] = {"normalisers": normalisers, "autoreset": autoreset, "seed": seed}
    options = asdict(reading or Options())
    options["columns"] = [*column, *(options["columns"] or ())]
    start, stop = (None if end is None else int(end) for end in ends.groups())
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # the report repeats them
        rollout = returns.read_rollout(file, **options)
        report = returns.audit(rollout, gamma, truncation, window=(start, stop), **how)
        parts = None
        if windows is not None:
            parts = returns.audit_windows(rollout, gamma, truncation, windows=windows, **how)
    if plot and kind:
        from bfkit.returns import plots  # matplotlib is slow to import

        figure = plots.factors(report) if parts is None else plots.over_training(parts)
        with files.atomic(plot) as image:
            figure.savefig(image, format=kind[1:], dpi=150)
    (_print_json if as_json else _print_text)(report, parts)


def _load(name: str) -> Any:
    if ":" not in name:
        return name
    sys.path.insert(0, "")  # as `python -m` does
    try:
        return pkgutil.resolve_name(name.replace(".py:", ":"))
    except Exception as error:  # the file is a user's input
        raise InputError(f"cannot load {name:.80} from this folder: {error!s:.100}") from None


def _print_json(report: pd.DataFrame, parts: pd.DataFrame | None) -> None:
    whole = {"format_version": JSON_FORMAT, **report.attrs}
    whole["normalisers"] = report.reset_index().to_dict("records")
    whole |= {} if parts is None else {"windows": parts.to_dict("records")}
    print(json.dumps(files.plain(whole), indent=1))


def _print_text(report: pd.DataFrame, parts: pd.DataFrame | None) -> None:
    facts, figure = report.attrs, "{:.4g}".format
    print(
        "{source}: {steps:,} steps of {environments:,} environment(s), {finished_episodes:,} "
        "finished episodes; gamma {gamma:g}, truncation {truncation}\n".format(**facts)
    )
    table = report[list(_HEADINGS)].rename(columns=_HEADINGS).rename_axis(None)
    print(table.to_string(na_rep="-", float_format=figure, formatters={"clipped": "{:.2%}".format}))
    verdict = facts["verdict"] or "No verdict, and the figures above may mislead: see the warnings."
    if facts["verdict"] and facts["warnings"]:
        verdict = f"Read the warnings before you act on this.\n\n{verdict}"
    for paragraph in [_KEY, *verdict.split("\n\n"), *(f"Note: {n}" for n in facts["notes"])]:
        print(f"\n{textwrap.fill(paragraph, 100, break_on_hyphens=False)}", flush=True)
    if parts is not None:
        print("\nThe factor in each window, by its last row (a dash has no verdict):")
        factors = parts.assign(factor=parts["scale_factor"].where(parts["verdict"].notna()))
        table = factors.pivot(index="normaliser", columns="stop", values="factor").loc[report.index]
        print(table.to_string(na_rep="-", float_format=figure, line_width=100, index_names=False))
    for warning in facts["warnings"]:  # each on one line, so that options can be pasted
        print(f"\nWarning: {warning}", file=sys.stderr)
