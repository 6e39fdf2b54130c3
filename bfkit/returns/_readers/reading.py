"""From a file, a DataFrame or named arrays to a rollout."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from bfkit._support import files, validate
from bfkit.errors import InputError
from bfkit.returns._arrays import within_memory
from bfkit.returns._readers import formats, leftovers, nested, symptoms
from bfkit.returns._readers.columns import Named
from bfkit.returns._readers.layout import Layout
from bfkit.returns._readers.options import Options, as_mapping, as_names, as_roles
from bfkit.returns._readers.table import Column, Table, listed
from bfkit.returns.rollout import Rollout, side_by_side

Source: TypeAlias = files.PathLike | pd.DataFrame | Mapping[str, object] | Sequence[object]
_MOST_DOUBTS = 5


def read_rollout(
    path: Source,
    *,
    columns: str | Named | None = None,
    ignore: str | Iterable[str] | None = None,
    where: str | Mapping[str, object] | None = None,
    flags_late: bool = False,
    reset_rows: bool = False,
    terminal_runs: bool = False,
    decimal: str | None = None,
    time_axis: int | None = None,
) -> Rollout:
    """Read a file, a data set's folder, a DataFrame, a dict of arrays, or a list of episodes.

    `.notes` say what was read. An unused column that behaves like structure goes into `.doubts`,
    and then the audit gives no verdict until `columns`, `ignore` or `where` settles it.

    `columns` gives roles, as {"reward": "r"} or "reward=r"; None leaves a role empty. `where`
    keeps some rows, as "split=train". `flags_late` says that each flag sits on the row after its
    step, `reset_rows` that a dummy row follows each episode, and `terminal_runs` that an ending
    may be repeated. `decimal` is "." or ",", and `time_axis` is 0 or 1.
    """
    options = Options(
        as_roles(columns),
        as_names(ignore),
        as_mapping("where", where, "NAME=VALUE"),
        validate.flag("flags_late", flags_late),
        validate.flag("reset_rows", reset_rows),
        validate.flag("terminal_runs", terminal_runs),
        validate.choice("decimal mark", decimal, [".", ","]) if decimal else None,
        None if time_axis is None else validate.whole("time_axis", time_axis, 0, 1),
    )
    with within_memory(), np.errstate(invalid="ignore", over="ignore"):
        if isinstance(path, str | os.PathLike):
            rollout = _from_file(Path(path), options)
        else:
            rollout = _settle(nested.from_memory(path), options)
    for message in (*rollout.doubts, *rollout.warnings):
        warnings.warn(message, stacklevel=2)
    return rollout


@contextmanager
def _damage_named() -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except PermissionError as error:
        raise InputError(error.strerror) from None
    except Exception as error:  # zipfile, zlib, h5py and pyarrow each fail in ways of their own
        reason = f"{type(error).__name__}: {str(error).partition(chr(10))[0]:.100}"
        raise InputError(f"it is damaged or incomplete ({reason})") from None


def _from_file(path: Path, options: Options) -> Rollout:
    def guarded(column: Column) -> np.ndarray:
        with _damage_named():
            return column.load()

    try:
        with ExitStack() as stack:
            with _damage_named():
                table = formats.read_table(path.expanduser(), options.columns, stack)
            columns = {k: Column(c.shape, partial(guarded, c)) for k, c in table.columns.items()}
            return _settle(replace(table, columns=columns), options)
    except InputError as error:
        raise InputError(f"cannot read {path!s:.200}: {error}") from None


def _settle(table: Table, options: Options) -> Rollout:
    layout = Layout(nested.unpack(table, options), options)
    layout.settle()
    _look_for_symptoms(layout)
    used = {name for names in layout.roles.values() for name in names}
    unused = [name for name in layout.table.columns if name not in used]
    doubts = [*layout.doubts, *leftovers.doubts(layout, unused)]
    lengths = np.diff(np.flatnonzero(layout.changes("env")), prepend=-1)
    roles = [f"{role} from {listed(names)}" for role, names in layout.roles.items() if names]
    summary = (
        f"Read {'; '.join(roles)}. That makes {len(lengths):,} stream(s), with "
        f"{layout.done().sum():,} finished episodes. Unused: {listed(unused) or 'nothing'}."
    )
    rewards, terminated, truncated = (
        side_by_side(layout.values[role], lengths) for role in ("reward", "terminated", "truncated")
    )
    return Rollout(
        rewards,
        terminated,
        truncated,
        lengths=lengths,
        notes=[*layout.notes, summary],
        warnings=layout.warnings,
        doubts=doubts[:_MOST_DOUBTS],
    )


def _look_for_symptoms(layout: Layout) -> None:
    """What the rewards suggest. They can mislead, so these are warnings and no more."""
    rewards, done, last = layout.values["reward"], layout.done(), layout.changes("env")
    first = np.roll(last, 1)
    ends = np.flatnonzero(done & ~first & ~last & ~np.roll(last, -1))
    found = [symptoms.terminal_runs(np.flatnonzero(done))]
    if not layout.reset_rows:
        found.append(symptoms.reset_rows(rewards, done, ends))
    if not layout.flags_late and not layout.confirmed:
        one_step = done[ends + 1].mean() if len(ends) else 1
        starts_flagged = done[first].all() and one_step ** first.sum() < 0.005
        late = symptoms.late_flags(rewards, ends, bool(starts_flagged))
        if layout.merged and not late:
            late = symptoms.flagged_reset_rows(rewards, ends)
        found.append(late)
    breaks = np.flatnonzero(done | last)
    lengths = np.diff(breaks, prepend=-1)[done[breaks]]
    found.append(symptoms.running_totals(rewards, breaks, layout.name("reward")))
    if layout.merged in layout.roles.get("episode_start", ()):
        found.append(symptoms.bootstrapped(rewards, np.flatnonzero(done), lengths))
    layout.warnings += filter(None, found)
    if layout.merged and (limit := symptoms.hidden_time_limit(lengths, layout.merged)):
        layout.notes.append(limit)
