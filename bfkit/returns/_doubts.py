"""Whatever could make a reading wrong: columns without a role, counters, and telltale rewards."""

import re
import warnings

import numpy as np
import pandas as pd

from bfkit.errors import InputError
from bfkit.returns import _columns
from bfkit.returns._columns import FLAGS, ZEROS, Table, listed, option, spoken

_INDEX = re.compile(r"column 1|index|row|level 0|t|ticks?|.*steps?")
_CLOCK = re.compile(
    r"(wall|sim|run|date|elapsed)? ?time|(.* )?timestamp|date|elapsed|seconds|clock"
    r"|iter(ation)?|update|epoch"
)
_RAW = re.compile(r"(?=.*reward).*\b(raw|orig(inal)?|unnormali[sz]ed|unscaled|true|env)\b.*")
_SHORT = 10  # in longer episodes, one row more or less moves the factor by under 5%
_LATE, _RESETS, _RUNS = map(option, ("flags_late", "reset_rows", "terminal_runs"))


def examine(table: Table, logged: Table) -> None:
    """Add to the table's doubts. `logged` still has the dummy rows."""
    inner = ~table.last
    ending = next(role for role in _columns.ROLES if role in table.roles.keys() - {"reward", "env"})
    if inner.sum() >= 5 and table.done[inner].all():
        if not table.roles.get("step"):
            table.suspect(ending, "Every row ends an episode, as in a log of episodes' totals.")
        elif table.doubts:
            raise InputError(_columns.PER_EPISODE.format("every row ends one, and its steps jump"))
    table.doubts += filter(None, (_leftover(table, logged, name) for name in table.unused()))
    if table.name("reward") == "rewards.0" and not table.roles.get("env"):
        turns = option("columns", "env=4")
        table.doubts.append(f"In skrl's CSV, environments take turns. Say how many, as in {turns}.")
    is_settled = ZEROS in table.options.ignored or table.facts.get("ours")
    if not is_settled and (idle := zeros(table)).any():
        finding = f"From {table.place(idle)}, {idle.sum():,} rows have no reward and no flag."
        use = f"If a buffer left them unused, say {option('columns', f'padding={ZEROS}')}."
        table.doubts.append(f"{finding} {use} If they are steps, say {option('ignore', ZEROS)}.")
    table.suspect(ending, _misplaced_flags(table, len(logged.last) > len(inner)))
    table.suspect("reward", _altered_rewards(table))


def _leftover(table: Table, logged: Table, name: str) -> str:
    """The rule for a column without a role: a doubt, or nothing if the column is harmless."""
    said, ends = spoken(name), table.done | table.last
    is_raw = _RAW.fullmatch(said) and not table.options.named.get("reward")
    if _columns.is_content(name) and not is_raw and not said.startswith("episod"):
        return ""
    values = table.numbers(name) * 1.0
    if is_raw and not np.allclose(values, table.steps["reward"]):
        return _question(name, "may hold the raw rewards", _offer("does", "reward", name))
    if _columns.is_content(name):  # an episode's total shows an ending by being there
        values = np.isnan(values) * 1.0
    has_fractions = (values % 1 > 0).any()
    is_clock = _CLOCK.fullmatch(said) or (said == "t" and has_fractions)
    if is_clock and (broken := _out_of_time(table, name, values)) is not None:
        return out_of_step(table, name, broken) if broken.any() else ""
    if is_raw or has_fractions:
        return ""
    if np.isnan(values).any():
        values = _columns.as_texts(table.cells(name)).codes
    if repeats(table, values, [table.steps[flag] for flag in FLAGS[:2]]):
        return ""
    if len(pd.unique(values)) == ends.sum() and (table.changes(values) == ends & ~table.last).all():
        return ""  # it has a new value for each episode
    restarts, broken = count(logged, name)
    episodes = restarts.cumsum()[np.isin(logged.steps["row"], table.steps["row"])]
    if not broken.any() and not (table.changes(episodes) & ~ends).any():
        return ""
    if _INDEX.fullmatch(said):
        return out_of_step(logged, name, broken if broken.any() else restarts)
    first = _columns.as_texts(table.cells(name, [0]))[0]
    part = f" To audit one part, say {option('where', f'{name}={first}')}."
    return _question(name, "has no role", _offer(*_likely_role(table, values, broken), name) + part)


def _question(name: str, fault: str, offers: str) -> str:
    ignore = option("ignore", name)
    return f"Column {listed([name])} {fault}.{offers} If it means nothing, say {ignore}."


def _offer(use: str, role: str, name: object) -> str:
    return f" If it {use}, say {option('columns', f'{role}={name}')}."


def _likely_role(table: Table, values: np.ndarray, broken: np.ndarray) -> tuple[str, str]:
    """The role that a doubt offers. This is only advice: no verdict depends on it."""
    done, kinds = table.done, pd.unique(values)
    for kind in kinds if len(kinds) == 2 else ():
        rows = values == kind
        first = rows & table.after(~rows)
        if first.sum() > 0.9 * rows.sum() and rows.mean() < 0.25:
            return "marks time limits", "truncated"
        if table.after(done)[first].all() and not (done & rows).any():
            return ("marks padding", "padding") if kind else ("marks real steps", "mask")
    if not broken.any() and len(set(values[table.after(done)])) == 1:
        return "counts each episode's steps", "step"
    is_label = np.count_nonzero(np.diff(values)) + 1 == len(kinds) > done.sum()
    return ("labels episodes", "episode") if is_label else ("labels environments", "env")


def repeats(table: Table, values: np.ndarray, flags: list[np.ndarray]) -> bool:
    """Whether the flags of each row, or those of the row before, determine its value."""
    inner = ~table.last
    kind, typical = np.dot(2 ** np.arange(len(flags)), flags)[inner], np.zeros(2 ** len(flags))
    for seen in (values[inner], np.roll(values, -1)[inner]):
        typical[kind] = seen
        if (typical[kind] == seen).all():
            return True
    return False


def count(table: Table, name: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows at which a counter starts again, and those at which it fails to count.

    It may count one stream's steps, those of all streams at once, or the rows of the table.
    """
    values = table.numbers(name) * 1.0
    follows = table.after(~table.changes(table.steps.get("gathered", table.steps["stream"])))
    rise = np.diff(values, prepend=values[0])
    restarts = follows & (rise <= 0) & (values == values.min())
    strides = [1, table.last.sum()]
    if table.options.named.get("step") and table.roles["step"] == [name]:
        strides.append(rise[rise > 0].min(initial=np.inf))
    misses = [~np.isclose(rise, stride) for stride in strides]
    if misses[0][follows & ~restarts].any():
        every = np.sort(_columns.as_numbers(table.frame[name]) * 1.0)
        misses += [~(rise > 0)] if (np.diff(every[~np.isnan(every)]) == 1).all() else []
    return restarts, min((miss & follows & ~restarts for miss in misses), key=np.sum)


def episode_clocks(table: Table) -> list[str]:
    """The counters that restart at uneven intervals, unlike labels that come round in turn."""

    def is_clock(restarts: np.ndarray, broken: np.ndarray) -> bool:
        return not broken.any() and len(set(np.diff(np.flatnonzero(restarts)))) > 2

    return [n for n in table.unused() if not _columns.is_content(n) and is_clock(*count(table, n))]


def _out_of_time(table: Table, name: str, times: np.ndarray) -> np.ndarray | None:
    """Where a clock goes back within an episode, skips equal ticks, or repeats each time alike."""
    if np.isnan(times).all():
        with warnings.catch_warnings(action="ignore"):  # pandas warns when it infers a format
            dates = pd.to_datetime(table.cells(name).astype(str), errors="coerce", utc=True)
        if dates.isna().all():
            return None
        times = (dates - dates.min()).dt.total_seconds().to_numpy()
    inside, rise = table.after(~table.done), np.diff(times, prepend=0)
    # Environments that take turns share each time. So do the steps of one whole second or update.
    stays, is_exact = np.diff(np.flatnonzero(rise)), (times % 1).any() or spoken(name) == "time"
    if is_exact and len(stays) > 10 and stays.min() == stays.max() > 1:
        return inside & (rise == 0)
    tick = rise[inside].min(initial=np.inf)
    has_ticks = tick > 0 and (np.abs((rise[inside] / tick + 0.5) % 1 - 0.5) < 0.01).all()
    return inside & (rise > 1.5 * tick if has_ticks else rise < 0)


def out_of_step(table: Table, name: str, broken: np.ndarray) -> str:
    """The doubt about a counter or a clock, with the option that would explain it."""
    values = pd.Series(table.numbers(name) * 1.0).groupby(table.steps["stream"])
    rises, distinct, offer = values.diff().dropna(), values.nunique().sum(), ""
    if (turns := round(len(broken) / max(distinct, 1))) > 1 and rises.min() >= 0:
        offer = _offer(f"counts the turns of {turns} environments", "env", turns)
    elif distinct == len(broken) and (rises.min() < 0 or rises.nunique() == 1):
        offer = _offer("numbers every step, and gives their order", "step", name)
    cause = "rows are missing, repeated or out of order"
    return _question(name, f"does not increase steadily at {table.place(broken)}: {cause}", offer)


def disagreement(table: Table, name: str, stray: np.ndarray) -> str:
    """Flags end episodes that a witness says go on. Name the option that fits the data."""
    ends, fix = table.changes(table.witnesses[name]), ""
    if np.roll(ends, 1)[1:][stray[1:]].all():
        fix = f"If the rows are newest first, reverse them. If the flags are late, say {_LATE}. "
    elif np.roll(table.done & ~table.last, -1)[stray].all():
        fix = f"If the flags that follow only repeat it, say {_RUNS}. "
    elif np.roll(ends, -1)[stray].all():
        fix = f"If the one row that follows is a dummy, say {_RESETS}. "
    elif _columns.PIECE in table.frame:
        fix = f"If each list is one step of several environments, say {option('time_axis', 0)}. "
    flag = f"A flag ends an episode at {table.place(stray)}, but in {listed([name])} its label"
    return f"{flag} goes on. {fix}If the flags are right, say {option('ignore', name)}."


def _runs(ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The last row and the length of each run of rows, from a mark on its last."""
    rows = np.flatnonzero(ends)
    return rows, np.diff(rows, prepend=-1)


def zeros(table: Table) -> np.ndarray:
    """The rows that a buffer never filled: no reward or flag, for far longer than any episode."""
    flagged, last = np.any([table.numbers(name) == 1 for name in table.marks()], axis=0), table.last
    if not flagged.any():
        return np.zeros_like(last)
    idle = (table.steps["reward"] == 0) & ~flagged
    stops, runs = _runs(table.changes(idle) | last)
    breaks, lengths = _runs(flagged | last)
    episodes = lengths[flagged[breaks]]
    unused = last[stops] & (runs > 2 * episodes.max())
    if table.name("reward").endswith("rew"):  # Tianshou has such a stretch for each environment
        unused = (last[stops] & (runs > episodes.max())) | (runs > 5 * np.quantile(episodes, 0.9))
    return np.repeat(unused & idle[stops], runs)


def _always_zero(rewards: np.ndarray, rows: np.ndarray, others: np.ndarray) -> bool:
    """Whether `rows` all pay nothing, which is all but impossible if they are like `others`."""
    if len(rows) < 5 or rewards[rows].any():
        return False
    share = (rewards[others] == 0).mean()
    return bool(share < 0.75 and share ** len(rows) < 1e-4)


def dummy_side(table: Table) -> str:
    """dm_env has a row that is no step "first" in each episode, and RLDS has one "last"."""
    if "step_type" in table.roles:
        return "first"
    if not any(re.search("is ?(first|last)$", spoken(name)) for name in table.marks()):
        return ""
    last = table.done | table.changes(*table.witnesses.values())
    first = table.steps.get("episode_start", table.after(last))
    if (first & last).any() or not first.any() or not last.any():
        return ""
    rewards, starts, ends = table.steps["reward"], np.flatnonzero(first), np.flatnonzero(last)
    if np.isnan(rewards[starts]).all() or _always_zero(rewards, starts, (starts + 1) % len(last)):
        return "first"
    never_pay = "episode_start" in table.steps and not np.nan_to_num(rewards[ends]).any()
    if table.flags and (never_pay or _always_zero(rewards, ends, ends - 1)):
        return "last"
    if "episode_start" in table.steps and not rewards[starts].any():
        finding = f"Every episode's first row pays 0. If it is dm_env's dummy row, say {_RESETS}."
        if first.mean() > 1 / _SHORT:
            table.suspect("episode_start", finding)
        table.notes.append(finding)
    return ""


def _misplaced_flags(table: Table, has_reset_rows: bool) -> str:
    """What the rewards around the endings suggest."""
    rewards, done, last = table.steps["reward"], table.done, table.last
    first, gaps = np.roll(last, 1), np.diff(np.flatnonzero(done))
    ends = np.flatnonzero(done & ~first & ~last & ~np.roll(last, -1))
    longer, twice = gaps[gaps > 1], (gaps == 1).sum()
    # By chance alone, about one episode in a typical length would last a single step.
    repeat = twice > 2 and len(longer) > 1 and twice / len(gaps) * np.median(longer) >= 5
    if repeat and not table.witnesses:
        return f"{twice:,} flags come straight after another. If they only repeat it, say {_RUNS}."
    # The very first row follows no reset row, so it shows what a first step really pays.
    are_idle = not done[ends + 1].any() and _always_zero(rewards, ends + 1, ends + 2)
    if are_idle and not has_reset_rows and (rewards[0] or not rewards[ends + 2].all()):
        return f"The row after each ending pays 0. If it is autoreset's dummy row, say {_RESETS}."
    if table.options.flags_late or len(ends) < 5 or table.witnesses:
        return ""
    before, beyond = (np.abs(rewards[rows] - rewards[rows - 1]) for rows in (ends, ends + 1))
    gap = before - beyond  # rewards usually jump between episodes
    if before.sum() > 3 * beyond.sum() and gap.mean() * np.sqrt(len(gap)) > 3 * gap.std():
        return f"Rewards jump just before the flags. If those are one row late, say {_LATE}."
    if done[first].all() and done[ends + 1].mean() ** first.sum() < 0.005:
        return f"The very first row is flagged. If the flags are one row late, say {_LATE}."
    if table.flags == ["done"] and all(_always_zero(rewards, ends, ends + k) for k in (-1, 1)):
        finding = f"Flagged rows pay 0. If they are autoreset's dummies, say {_LATE} and {_RESETS}."
        if done.mean() > 1 / _SHORT:
            return finding
        table.warnings.append(finding)
    return ""


def _altered_rewards(table: Table) -> str:
    """Signs that the rewards are running totals, are sorted, or hold a critic's guesses."""
    rewards, (breaks, lengths) = table.steps["reward"], _runs(table.done | table.last)
    rise, written = np.diff(rewards), pd.Series(rewards, table.steps["row"]).sort_index()
    moves = np.delete(rise, breaks[:-1])
    moves = moves[moves != 0]
    if len(breaks) >= 5 and len(moves) >= 20 and abs(np.sign(moves).mean()) >= 0.8:
        # A total starts each episode one step from 0, or from where it was, and outgrows its steps.
        start = min(np.abs(rewards[breaks[:-1] + 1]).mean(), np.abs(rise[breaks[:-1]]).mean())
        is_total = start < 3 * np.abs(moves).mean() < np.abs(rewards[breaks]).mean()
        if is_total and (start or len(moves) <= len(rewards) / 2):
            return "The rewards move one way, as a running total does. Save each step's own."
    is_sorted = written.is_monotonic_increasing or written.is_monotonic_decreasing
    is_sorted = is_sorted and len(breaks) >= 30 and not table.roles.get("step")
    if is_sorted and written.iloc[9] != written.iloc[-10]:
        return "The rows are sorted by reward. An audit needs them in the order of time."
    at_limit = breaks[(lengths == lengths.max()) & table.done[breaks]]
    is_buffer = not table.flags and "episode_start" in table.steps
    if is_buffer and len(at_limit) >= 3 and lengths.max() >= 5:
        final, others = rewards[at_limit], np.delete(rewards, [*at_limit, breaks[-1]])
        usual, is_large = np.unique(others), np.abs(final).mean() > 3 * np.abs(others).mean()
        if is_large if len(usual) > 100 else len(np.setdiff1d(final, usual)) > len(final) / 2:
            return (
                "The longest episodes end with unusual rewards. At a time limit, the buffer of "
                "Stable-Baselines3 adds γ·V, the critic's guess. Save the environment's own."
            )
    return ""


def time_limit(table: Table) -> int:
    """If the flags cannot show a time limit: the length at which there seems to be one, or 0."""
    if table.flags == ["terminated"] and not table.steps["truncated"].any():
        table.notes.append("No column marks time limits. Episodes that one cut short are joined.")
    if table.flags in ([], ["done"]):
        table.notes.append("No column says why an episode ended, so each counts as a termination.")
        breaks, lengths = _runs(table.done | table.last)
        finished = lengths[table.done[breaks]]
        if (finished == (longest := finished.max(initial=10))).sum() >= 5:
            table.notes.append(f"Many last just {longest:,} steps, which looks like a time limit.")
            return int(longest)
    return 0
