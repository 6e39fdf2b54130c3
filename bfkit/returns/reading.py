"""From a file, a DataFrame or named arrays to a rollout. `_to_rollout` lists the stages."""

import copy
import os
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bfkit._support import files, validate
from bfkit.errors import InputError
from bfkit.returns import _columns, _doubts, _formats, _layouts
from bfkit.returns._columns import FLAGS, STREAM, ZEROS, Options, Table, as_texts, listed, option
from bfkit.returns.rollout import BINARY, FINITE, LARGEST_REWARD, Rollout, from_streams

Source: TypeAlias = files.PathLike | pd.DataFrame | Mapping[str, object] | Sequence[object]
_SUMMARY = re.compile(
    r"(?i)((grand|sub) ?-?)?(total\w*|sum|summe|somme|suma|gesamt\w*|mean|average|avg|mittelwert|"
    r"moyenne|median|count|min|max|std\w*):?"
)


def read_rollout(
    path: Source,
    *,
    columns: str | Mapping[str, str | None] | Iterable[str] | None = None,
    ignore: str | Iterable[str] | None = None,
    where: str | Mapping[str, object] | Iterable[str] | None = None,
    flags_late: bool = False,
    reset_rows: bool = False,
    terminal_runs: bool = False,
    decimal: str | None = None,
    time_axis: int | None = None,
) -> Rollout:
    """Read a file, a data set's folder, a DataFrame, a dict of arrays, or a list of episodes.

    `.notes` say what was read. Whatever could change the reading goes into `.doubts`, and then the
    audit gives no verdict until the option that the doubt names settles it.

    `columns` gives roles, as {"reward": "r"} or "reward=r"; None leaves a role empty. `ignore`
    names columns that do not matter, and `where` keeps some rows, as "split=train". `flags_late`
    says that each flag sits on the row after its step, `reset_rows` that a dummy row follows each
    episode, and `terminal_runs` that an ending may be repeated. `decimal` is "." or ",", and
    `time_axis` is 0 or 1.
    """
    lists: tuple[Any, Any, Any] = columns, ignore, where  # `Options` takes each of their forms
    said = Options(*lists, decimal, time_axis, flags_late, reset_rows, terminal_runs)
    if isinstance(path, str | os.PathLike):
        try:
            rollout = _to_rollout(_formats.load(validate.path("path", path), said), said)
        except InputError as error:
            raise InputError(f"cannot read {Path(path)!s:.200}: {error}") from None
        rollout.source = Path(path).name if Path(path).is_absolute() else str(Path(path))
    else:
        rollout = _to_rollout(_layouts.to_frame(path, said), said)
    for message in dict.fromkeys(rollout.doubts + rollout.warnings):
        warnings.warn(message, stacklevel=2)
    return rollout


@np.errstate(all="ignore")
def _to_rollout(frame: pd.DataFrame, options: Options) -> Rollout:
    table = Table(frame, options)
    _select_rows(table)
    _add_rewards(table)
    _sort_into_streams(table)
    _drop_padding(table)
    _add_flags(table)
    _add_witnesses(table)
    logged = copy.copy(table)  # counters count the dummy rows too
    _drop_dummy_rows(table)
    _reconcile(table)
    table.refuse(table.name("reward"), ~(abs(table.steps["reward"]) <= LARGEST_REWARD), FINITE)
    _doubts.examine(table, logged)
    time_limit, steps = _doubts.time_limit(table), table.steps
    if "padding" in steps and STREAM in frame and not (table.done & ~table.last).any():
        steps["truncated"] = steps["truncated"] | table.last & ~table.done
        steps["stream"] = np.zeros_like(steps["stream"])
        table.notes.append("Each padded stream held one episode, so they were put end to end.")
    lengths = np.diff(np.flatnonzero(table.last), prepend=-1)
    rollout = from_streams([steps[key] for key in ("reward", "terminated", "truncated")], lengths)
    used = "; ".join(f"{role} from {listed(names)}" for role, names in table.roles.items() if names)
    unused = listed([*table.facts.get("others", ()), *table.unused()]) or "nothing"
    counts = f"{len(lengths):,} stream(s), with {table.done.sum():,} finished episodes"
    rollout.notes = (*table.notes, f"Read {used}. That makes {counts}. Unused: {unused}.")
    rollout.warnings, rollout.doubts = tuple(table.warnings), tuple(table.doubts[:5])
    rollout.time_limit = time_limit
    return rollout


def _select_rows(table: Table) -> None:
    """Those that `where` selects, but for a spreadsheet's summaries: words among numbers."""
    for name in dict.fromkeys([table.names[0], *table.roles.get("step", ())]):
        words = np.isnan(table.numbers(name))
        texts = as_texts(table.cells(name, words))
        words[words] = texts != ""
        are_known = all(_SUMMARY.fullmatch(text) for text in texts.categories if text)
        is_foot = len(words) > 20 and not words[:-1].any() and name not in table.marks("reward")
        are_few = 2 * words.sum() < len(words)
        table.drop(words & (are_few and (are_known or is_foot)), "a spreadsheet's summaries")
    for wanted, value in table.options.selected.items():
        cells = as_texts(table.cells(name := _columns.find(table.names, wanted)))
        texts, goal = cells.categories, np.array([value], object)
        kept = (texts == value) | (_columns.as_numbers(texts) == _columns.as_numbers(goal))
        if not kept.any():
            raise InputError(f"{listed([name])} is never {listed(goal)}, only {listed(texts)}")
        table.drop(~kept[cells.codes], f"{listed([name])} is not {listed(goal)}")


def _add_rewards(table: Table) -> None:
    """Two kinds of row are no steps, and show it by their rewards."""
    # A last row that holds the sum of the others is a total, unless it has a flag or a label.
    table.steps["reward"] = rewards = table.rewards()
    labels = [not table.blanks(name, [-1])[0] for name in table.roles.get("episode", ())]
    flags = [_columns.as_numbers(table.cells(name, [-1]))[0] in (0, 1) for name in table.marks()]
    is_sum = np.count_nonzero(rewards) > 2 and abs(rewards[:-1].sum() / rewards[-1] - 1) < 1e-3
    if is_sum and (labels or flags) and not any(labels + flags):
        table.drop(table.last, "the total of the rewards")
    # A tracker writes a row of its own for a figure, such as a loss, that steps do not have.
    if np.isnan(table.steps["reward"]).any():
        empty = np.all([table.blanks(name) for name in table.marks("reward")], axis=0)
        filled = [~blank for blank in map(table.blanks, table.unused()) if blank[~empty].any()]
        table.drop(empty & np.any(filled, axis=0), "they hold other figures only")


def _labels(table: Table, name: str) -> np.ndarray:
    texts = as_texts(table.cells(name))
    table.refuse(name, texts == "", "a label on every row")
    return texts.codes


def _within_streams(table: Table, labels: np.ndarray) -> np.ndarray:
    """Number each pair of a stream and a label, in the order in which they first appear."""
    return pd.factorize(table.steps["stream"].astype(np.int64) * len(table.frame) + labels)[0]


def _sort_into_streams(table: Table) -> None:
    """Each combination of the env columns is a stream. A number in their place counts turns."""
    steps = table.steps
    if STREAM in table.frame:
        steps["stream"] = table.numbers(STREAM)
    for name in list(table.roles.get("env", ())):
        if name not in table.frame:
            turns = validate.whole("env", int(name[:9]), 1, len(table.frame))
            steps["stream"] = _within_streams(table, steps["row"] % turns)
        elif (table.numbers(name) % 1 > 0).any() and not table.options.named.get("env"):
            table.roles["env"].remove(name)  # a measurement, such as the agent's position
        else:
            steps["stream"] = _within_streams(table, _labels(table, name))
    if table.options.named.get("step"):
        numbers = table.numbers(table.name("step"))
        if pd.MultiIndex.from_arrays([numbers, steps["stream"]]).is_unique:
            return table.keep(np.lexsort([numbers, steps["stream"]]))
    if table.roles.get("env"):
        table.keep(np.argsort(steps["stream"], kind="stable"))


def _drop_padding(table: Table) -> None:
    """A mask that the user did not name must act as one: the rows that it hides pay nothing."""
    unpaid = ~(np.abs(table.steps["reward"]) > 0)
    padding = np.zeros_like(unpaid)
    if table.roles.get("padding") == [ZEROS]:
        padding = _doubts.zeros(table)
    for role in [r for r in ("mask", "padding") if table.roles.get(r, [ZEROS]) != [ZEROS]]:
        values = table.numbers(name := table.name(role))
        hidden, odd = values == (role == "padding"), ~np.isin(values, (0, 1))
        flags = [table.numbers(mark) == 1 for mark in table.marks()]
        # 1 - done is called a mask too.
        is_flag = "mask" in name.casefold() and flags and _doubts.repeats(table, hidden, flags)
        if table.options.named.get(role) or not (odd.any() or is_flag) and unpaid[hidden].all():
            table.refuse(name, odd, BINARY)
            padding |= hidden
        else:
            del table.roles[role]
    if "episode" in table.roles:  # padding also goes by the label -1
        hidden = table.numbers(table.name("episode")) == -1
        padding |= hidden & unpaid[hidden].all()
    if padding.any():
        table.steps["padding"] = padding.cumsum()
    table.drop(padding, "padding")


def _flag(table: Table, role: str) -> np.ndarray:
    """A blank is false in a column that writes no false, and where no time limit was reached."""
    values = table.numbers(name := table.name(role))
    bad = (values != 0) & (values != 1)
    if role == "truncated" or not (values == 0).any():
        bad[bad] = ~table.blanks(name, bad)
    table.refuse(name, bad, BINARY)
    return values == 1


def _add_flags(table: Table) -> None:
    """Add terminated, truncated and perhaps episode_start, from whichever columns there are."""
    found = {role: _flag(table, role) for role in (*FLAGS, "episode_start") if role in table.roles}
    never = np.zeros_like(table.last)
    if "step_type" in table.roles:
        kinds = table.numbers(table.name("step_type"))
        table.refuse(table.name("step_type"), ~np.isin(kinds, (0, 1, 2)), "0, 1 or 2")
        found = {"episode_start": kinds == 0, "done": kinds == 2} | found
    if "discount" in table.roles:
        stops = (table.numbers(table.name("discount")) == 0) & ~found.get("episode_start", never)
        if "terminated" in found or not (stops.any() or "step_type" in table.roles):
            del table.roles["discount"]
        else:  # a truncation flag outranks the discount, which Brax sets to 0 at time limits too
            found["terminated"] = stops & ~found.get("truncated", never)
    table.flags = [role for role in FLAGS if role in found]
    done = found.pop("done", never)
    terminated = found.setdefault("terminated", done & ~found.get("truncated", never))
    found.setdefault("truncated", done & ~terminated)
    table.steps |= found
    if "done" in table.flags and (differs := (done != table.done) & (done != terminated)).any():
        advice = f"Leave out the wrong column with {option('ignore', 'NAME')}."
        table.doubts.append(f"The flags disagree, first at {table.place(differs)}. {advice}")


def _add_witnesses(table: Table) -> None:
    if "episode_start" in table.steps:
        name = table.name("episode_start" if "episode_start" in table.roles else "step_type")
        table.witnesses[name] = table.steps["episode_start"].cumsum()
    for name in table.roles.get("episode", ()):
        table.witnesses[name] = _labels(table, name)
        _gather(table, name)
    if not (table.flags or table.witnesses or table.roles.keys() & {"mask", "padding"}):
        table.roles["step"] = table.roles.get("step", []) + _doubts.episode_clocks(table)
    for name in table.roles.get("step", ()):
        restarts, broken = _doubts.count(table, name)
        if broken.any():
            table.doubts.append(_doubts.out_of_step(table, name, broken))
        elif restarts.any():
            table.witnesses[name] = restarts.cumsum()


def _gather(table: Table, name: str) -> None:
    """Bring together the rows of episodes that were logged side by side."""
    episode = _within_streams(table, table.witnesses[name])
    done = np.roll(table.done, -1) if table.options.flags_late else table.done
    if (np.diff(episode) >= 0).all() or done[table.changes(episode)].all():
        return
    finding = f"The labels in {listed([name])} are interleaved, and each was taken for one episode."
    if table.options.flags_late:
        raise InputError(f"{finding} Late flags cannot be placed without an env column")
    if table.flags:  # which will confirm it, or not
        table.warnings.append(finding)
    else:
        table.suspect("episode", finding)
    table.steps["gathered"] = episode
    table.keep(np.argsort(episode, kind="stable"))


def _drop_dummy_rows(table: Table) -> None:
    """Move late flags, and drop the rows between episodes that are no steps."""
    late, resets = table.options.flags_late, table.options.reset_rows
    if not table.flags:
        table.steps["terminated"] = _endings_without_flags(table)
    if not late and not resets and (side := _doubts.dummy_side(table)):
        late, resets = side == "last", True
        unflagged = table.changes(*table.witnesses.values()) & ~table.done
        table.steps["truncated"] = table.steps["truncated"] | unflagged & late
    if late and table.flags:
        table.steps |= {flag: np.roll(table.steps[flag], -1) & ~table.last for flag in FLAGS[:2]}
        table.notes.append("Flags were moved one row earlier; the last row's flag is unknown.")
    if table.options.terminal_runs:
        table.drop(table.after(table.done) & table.done, "they repeat an ending")
    if not resets:
        return
    starts = table.steps.get("episode_start")
    dummy = starts if starts is not None and table.flags and not late else table.after(table.done)
    is_rlds = starts is not None and late and "done" in table.roles  # any reward on a last row
    real = dummy & (table.done | (np.abs(table.steps["reward"]) > 0) & (not is_rlds))
    if real.any():
        raise InputError(
            f"{table.place(real)} follows an episode's end but has a reward or a flag, so it is no "
            f"reset row. Leave out {option('reset_rows')}, or try late flags"
        )
    table.drop(dummy, "dummy rows between episodes")


def _endings_without_flags(table: Table) -> np.ndarray:
    """Those of the first witness, or else the ends of padded streams."""
    if not table.witnesses and "padding" in table.steps and STREAM in table.frame:
        return table.last
    if not table.witnesses:
        raise InputError(
            f"no column among {listed(table.names)} says where episodes end. Name one with "
            f"{option('columns', 'done=NAME')}, or as terminated, truncated, episode or step"
        )
    first, inner = next(iter(table.witnesses)), ~table.last
    ends = table.changes(table.witnesses[first])
    for name in table.roles.get("episode", ()):
        if len(ends) > 1 and ends[inner].all():
            raise InputError(
                _columns.PER_EPISODE.format(f"{listed([first])} never repeats a value")
            )
        rises = np.diff(table.numbers(name) * 1.0)[inner[:-1]]
        if (rises < 0).sum() > 1 and (rises <= 0).all():
            table.suspect("episode", "The episodes count down. Are the rows newest first?")
    return ends


def _reconcile(table: Table) -> None:
    """An ending that only a witness shows is a truncation. A flag that it denies is a doubt."""
    if "padding" in table.steps:  # an episode's last rows may be missing, if a mask hid them
        masks = table.roles.keys() & {"mask", "padding"}
        _truncate(table, table.changes(table.steps["padding"]), "padding", min(masks, default=None))
    for name, labels in table.witnesses.items():
        ends = table.changes(labels)
        if (stray := table.done & ~ends & ~table.last).any():
            table.doubts.append(_doubts.disagreement(table, name, stray))
        else:  # they may be missing too, if the flags claim to be complete
            is_odd = name in table.roles.get("step", ()) and "truncated" in table.flags
            _truncate(table, ends, name, "step" if is_odd else None)


def _truncate(table: Table, ends: np.ndarray, name: str, suspect: str | None) -> None:
    if (unflagged := ends & ~table.done).any():
        table.steps["truncated"] = table.steps["truncated"] | unflagged
        finding = f"{unflagged.sum():,} episodes end without a flag, as {listed([name])} shows."
        table.notes.append(f"{finding} They count as truncated.")
        if suspect:
            table.suspect(suspect, finding)
