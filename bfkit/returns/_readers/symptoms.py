"""Signs, in the rewards, flags and counters, of how a file is laid out.

The arrays are flat, one environment after another, and `ends` are the rows that end an episode.
"""

import numpy as np

from bfkit.returns._readers.table import option, quoted

LATE, RESETS, RUNS = option("flags_late"), option("reset_rows"), option("terminal_runs")


def _always_zero(rewards: np.ndarray, rows: np.ndarray, others: np.ndarray) -> bool:
    """Whether `rows` all pay nothing, which would be a miracle if they were like `others`."""
    if len(rows) < 5 or rewards[rows].any():
        return False
    zeros = (rewards[others] == 0).mean()
    return bool(zeros < 0.75 and zeros ** len(rows) < 1e-4)


def reset_rows(rewards: np.ndarray, done: np.ndarray, ends: np.ndarray) -> str | None:
    # The rollout's first row follows no reset row, so it shows what a first step really pays.
    if done[ends + 1].any() or not _always_zero(rewards, ends + 1, ends + 2):
        return None
    if rewards[0] == 0 and rewards[ends + 2].all():
        return None
    return (
        "The row after each episode's end pays exactly 0, unlike the row after that. If those are "
        f"the dummy rows of next-step autoreset, read the file with {RESETS}."
    )


def late_flags(rewards: np.ndarray, ends: np.ndarray, starts_flagged: bool) -> str | None:
    """Rewards usually jump between episodes. With late flags they jump one row before each."""
    before = np.abs(rewards[ends] - rewards[ends - 1])
    after = np.abs(rewards[ends + 1] - rewards[ends])
    gap = before - after
    is_large = len(ends) >= 5 and before.sum() > 3 * after.sum()
    if is_large and gap.mean() * np.sqrt(len(gap)) > 3 * gap.std():
        evidence = "Rewards jump just before the flagged rows, and not after them"
    elif starts_flagged:
        evidence = "The very first row is flagged, though few episodes last one step"
    else:
        return None
    return f"{evidence}. If the flags are one row late, read the file with {LATE}."


def flagged_reset_rows(rewards: np.ndarray, ends: np.ndarray) -> str | None:
    if not (_always_zero(rewards, ends, ends - 1) and _always_zero(rewards, ends, ends + 1)):
        return None
    return (
        "Every flagged row pays exactly 0, unlike its neighbours. If the flags are one row late "
        f"and sit on the dummy rows of next-step autoreset, read the file with {LATE} and {RESETS}."
    )


def terminal_runs(ends: np.ndarray) -> str | None:
    lengths = np.diff(ends)
    longer = lengths[lengths > 1]
    repeats = len(lengths) - len(longer)
    # By chance alone, about one episode in a typical length would last a single step.
    if len(longer) < 2 or repeats < 3 or repeats / len(lengths) * np.median(longer) < 5:
        return None
    return (
        f"{repeats:,} flagged rows come straight after another, and count as one-step episodes. If "
        f"they only repeat an ending, read the file with {RUNS}."
    )


def hidden_time_limit(lengths: np.ndarray, name: str) -> str | None:
    if len(lengths) < 5 or lengths.max() < 10 or (lengths == lengths.max()).sum() < 5:
        return None
    return (
        f"Many episodes last exactly {lengths.max():,} steps, which looks like a time limit, but "
        f"{quoted(name)} cannot tell that from termination."
    )


def bootstrapped(rewards: np.ndarray, ends: np.ndarray, lengths: np.ndarray) -> str | None:
    """Stable-Baselines3's buffer adds γ·V to the reward at a time limit, where it stands out."""
    at_limit = ends[lengths == lengths.max(initial=0)]
    if len(at_limit) < 3 or lengths.max() < 5:
        return None
    final, others = rewards[at_limit], np.delete(rewards, at_limit)
    usual = np.unique(others[:100_000])
    if len(usual) <= 100:
        stands_out = len(np.setdiff1d(final, usual)) > len(final) / 2
    else:
        stands_out = np.abs(final).mean() > 3 * np.abs(others).mean()
    if not stands_out:
        return None
    return (
        f"The episodes that last {lengths.max():,} steps end with unusual rewards. At a time limit "
        "Stable-Baselines3's buffer adds γ·V, the critic's guess, to the reward. Save the "
        "environment's own rewards instead."
    )


def running_totals(rewards: np.ndarray, breaks: np.ndarray, name: str) -> str | None:
    """A total moves one way, by steps much smaller than itself, and starts one step from 0."""
    rise = np.diff(rewards)
    moves = np.delete(rise, breaks[:-1])
    moves = moves[moves != 0]
    if len(breaks) < 5 or len(moves) < 20 or abs(np.sign(moves).mean()) < 0.8:
        return None
    # A total of the whole run starts each episode one step from the last instead.
    start = min(np.abs(rewards[breaks[:-1] + 1]).mean(), np.abs(rise[breaks[:-1]]).mean())
    if not start < 3 * np.abs(moves).mean() < np.abs(rewards[breaks]).mean():
        return None
    if start == 0 and len(moves) > len(rewards) / 2:  # a total would hold the first reward too
        return None
    return (
        f"Within episodes {quoted(name)} {'climbs' if moves.sum() > 0 else 'sinks'} as a running "
        "total does. If it is one, save each step's own reward instead."
    )


def dummy_side(
    rewards: np.ndarray, first: np.ndarray, last: np.ndarray, has_starts: bool
) -> str | None:
    """Which row of every episode is no step: "first", "last", None, or "unknown" for the first."""
    if (first & last).any() or not first.any() or not last.any():
        return None
    for side, rows, inward in (("first", first, 1), ("last", last, -1)):
        if np.isnan(rewards[rows]).all():
            return side
        if _always_zero(rewards, np.flatnonzero(rows), np.flatnonzero(np.roll(rows, inward))):
            return side
    if has_starts and not rewards[last].any():
        return "last"
    return "unknown" if has_starts and not rewards[first].any() else None


def restarts(counter: np.ndarray, inner: np.ndarray) -> np.ndarray | None:
    """The rows after which a counter starts again, if it otherwise goes steadily up."""
    rise = np.append(np.diff(counter), 0)
    again = inner & ~(rise > 0)
    origins, strides = (
        np.unique(np.roll(counter, -1)[again]),
        np.unique(rise[inner & ~again].round(6)),
    )
    is_steady = len(origins) == 1 == len(strides) and origins[0] <= counter.min() + strides[0]
    return again if is_steady else None


def out_of_step(
    counter: np.ndarray, inside: np.ndarray, places: np.ndarray, streams: int
) -> np.ndarray:
    """The rows, within episodes, at which a counter shows that steps are missing or misplaced.

    It may count one stream's steps, or those of all streams together.
    """
    rise = np.append(np.diff(counter), 0)
    rows_between = np.append(np.diff(places), 0)
    fewest = min((inside & (rise != stride) for stride in (1, streams, rows_between)), key=np.sum)
    return np.roll(fewest, 1)


def rewound(counter: np.ndarray, endings: np.ndarray, places: np.ndarray) -> np.ndarray:
    """The rows that start an episode and turn back a counter that usually runs on."""
    back = endings & (np.roll(counter, -1) <= counter)
    is_rare = back.sum() < endings.sum() / 4
    return np.roll(back & is_rare & (np.roll(places, -1) > places), 1)


def disagreement(name: str, place: str, done: np.ndarray, ends: np.ndarray) -> str:
    """Flags end episodes that another column says go on. Name the fix that the data supports."""
    found = f"A flag ends an episode at {place}, but in {quoted(name)} its label goes on."
    stray, otherwise = done & ~ends, option("ignore", name)
    if (stray & ~np.roll(ends, 1))[1:].sum() <= 0.02 * stray.sum():
        fix = f"The flags sit on the first rows of episodes: if they are late, say {LATE}."
    elif not (stray & ~np.roll(done, -1)).any():
        fix = f"If the flags that follow only repeat it, say {RUNS}."
    elif not (stray & ~np.roll(ends, -1)).any():
        fix = f"If the one row that follows is a dummy, say {RESETS}."
    else:
        return f"{found} If the flags are right, say {otherwise}."
    return f"{found} {fix} Otherwise say {otherwise}."
