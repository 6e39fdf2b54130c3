"""The rewards and flags of one or several environments, and the checks on such arrays."""

import numbers

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bfkit._support import files, validate
from bfkit.errors import InputError

FORMAT_KEY, FORMAT_VERSION = "bfkit_rollout_format", 1
READINGS = ("ends", "continues")
MOST_STEPS, MOST_STREAMS = 50_000_000, 100_000
LARGEST_REWARD = 1e30  # far beyond any real reward, and no return overflows even float32
FINITE = f"finite numbers, of size {LARGEST_REWARD:g} at most"
BINARY = "flags: True or False, 1 or 0"


def shown(cell: object) -> str:
    cell = cell.item() if isinstance(cell, np.generic) else cell
    return "NaN" if isinstance(cell, float) and np.isnan(cell) else validate.brief(cell)


def _refuse(name: str, values: np.ndarray, bad: np.ndarray, wanted: str) -> None:
    if bad.any():
        index = np.unravel_index(bad.argmax(), bad.shape)
        place = f"row {index[0]}" + "".join(f", environment {i}" for i in index[1:])
        raise InputError(f"{name} has {shown(values[index])} at {place}; it must hold {wanted}")


def _as_array(name: str, values: ArrayLike, wanted: str) -> np.ndarray:
    if np.ma.is_masked(values):
        raise InputError(f"{name} has masked entries: drop them, or give the rollout lengths")
    try:
        array = np.asarray(values)
    except ValueError:
        raise InputError(f"{name} is ragged: its rows must all have the same length") from None
    if array.ndim not in (1, 2):
        shapes = f"(steps,) or (steps, environments), not {array.shape}"
        raise InputError(f"{name} must have the shape {shapes}")
    if array.dtype.kind not in "biuf":
        fits = [isinstance(x, numbers.Real | np.bool_) and abs(x) < 1e300 for x in array.flat]  # type: ignore[operator]
        _refuse(name, array, ~np.array(fits, bool).reshape(array.shape), wanted)
    return array


def as_rewards(values: ArrayLike) -> np.ndarray:
    rewards = np.ascontiguousarray(_as_array("rewards", values, FINITE), dtype=float)
    # One pass settles the usual case: NaN and overflow both survive into the sum of squares.
    with np.errstate(over="ignore", invalid="ignore"):
        if not np.vdot(rewards, rewards) <= LARGEST_REWARD**2:
            _refuse("rewards", rewards, ~(np.abs(rewards) <= LARGEST_REWARD), FINITE)
    return rewards


def as_flags(name: str, values: ArrayLike, rewards: np.ndarray) -> np.ndarray:
    array = _as_array(name, values, BINARY)
    if array.shape != rewards.shape:
        shapes = f"rewards has {rewards.shape}, {name} has {array.shape}"
        raise InputError(f"the arrays must have the same length and shape, but {shapes}")
    if array.dtype == bool:  # a view of other memory can hold any byte
        array = array.view(np.uint8)
        if array.max(initial=0) <= 1:
            return np.ascontiguousarray(array).view(bool)
    _refuse(name, array, (array != 0) & (array != 1), BINARY)
    return np.ascontiguousarray(array != 0)


def as_columns(array: np.ndarray) -> np.ndarray:
    """A view with one column for each environment."""
    return array[:, None] if array.ndim == 1 else array


class Rollout:
    """Arrays of shape (T,), or (T, N) for N environments. Row t's flags belong to its reward.

    Every row is a real step, except that column i is padded with zeros after `lengths[i]` rows.
    `source` names its file, `notes` say how that was read, and `warnings` what looked wrong in it.
    `doubts` are open questions about its meaning: while there are any, an audit gives no verdict.
    """

    source = ""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    time_limit = 0  # if a file has one flag: the length at which endings may be truncations

    def __init__(
        self,
        rewards: ArrayLike,
        terminated: ArrayLike,
        truncated: ArrayLike | None = None,
        *,
        lengths: ArrayLike | None = None,
    ) -> None:
        self.rewards = as_rewards(rewards)
        truncated = np.zeros(self.rewards.shape, bool) if truncated is None else truncated
        self.terminated = as_flags("terminated", terminated, self.rewards)
        self.truncated = as_flags("truncated", truncated, self.rewards)
        if not self.rewards.size:
            raise InputError("the rollout has no steps")
        validate.at_most("the rollout", self.rewards.size, MOST_STEPS, "values")
        validate.at_most("the rollout", self.rewards[0].size, MOST_STREAMS, "environments")
        self.lengths = lengths
        if self._lengths is not None:
            real = self.real()
            self.rewards, self.terminated, self.truncated = (a * real for a in self.arrays())

    @property
    def lengths(self) -> np.ndarray:
        """Each environment's number of steps. It follows the arrays if they are shortened."""
        rows, environments = as_columns(_as_array("rewards", self.rewards, FINITE)).shape
        return np.minimum([rows] * environments if self._lengths is None else self._lengths, rows)

    @lengths.setter
    def lengths(self, lengths: ArrayLike | None) -> None:
        rows, environments = as_columns(np.asarray(self.rewards)).shape
        given = [rows] * environments if lengths is None else np.ravel(lengths).tolist()
        given = [validate.whole("a length", length, 1, rows) for length in given]
        if len(given) != environments:
            raise InputError(f"there are {environments} environments but {len(given)} lengths")
        self._lengths = np.array(given) if min(given) < rows else None

    @property
    def steps(self) -> int:
        return int(self.lengths.sum())

    def __repr__(self) -> str:
        sizes = f"steps={self.steps}, environments={len(self.lengths)}"
        return f"Rollout({sizes}, finished_episodes={self.done().sum()})"

    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.rewards, self.terminated, self.truncated

    def real(self) -> np.ndarray:
        """True for steps, False for padding."""
        return (np.arange(len(self.rewards))[:, None] < self.lengths).reshape(self.rewards.shape)

    def done(self, truncation: str = "ends") -> np.ndarray:
        """The steps that end a return: a time limit either "ends" it, or it "continues"."""
        ends = validate.choice("truncation", truncation, READINGS) == "ends"
        return self.terminated | self.truncated if ends else self.terminated

    def to_frame(self) -> pd.DataFrame:
        """One row a step, with an `env` column if there are several environments."""
        self = checked(self)
        real = as_columns(self.real()).T
        columns = {"env": np.nonzero(real)[0]} if len(real) > 1 else {}
        for name, array in zip(("rewards", "terminated", "truncated"), self.arrays()):
            columns[name] = as_columns(array).T[real]
        return pd.DataFrame(columns)

    def save(self, path: files.PathLike) -> None:
        """Write an .npz or .csv file that `read_rollout` reads back."""
        frame, path = self.to_frame(), validate.path("path", path)
        if validate.choice("file ending", path.suffix.lower(), [".npz", ".csv"]) == ".csv":
            frame = frame.astype({"terminated": int, "truncated": int})
            return files.write_text(path, frame.to_csv(index=False, lineterminator="\n"))
        is_even = len(frame) == np.size(self.rewards)
        arrays = dict(zip(frame.columns[-3:], checked(self).arrays())) if is_even else dict(frame)
        with files.atomic(path) as file:
            np.savez_compressed(file, **arrays, **{FORMAT_KEY: FORMAT_VERSION})  # type: ignore[arg-type]


def from_streams(arrays: list[np.ndarray], lengths: np.ndarray) -> Rollout:
    """A rollout from rewards and flags in which one environment follows another."""
    if len(lengths) == 1:
        return Rollout(*arrays)
    validate.at_most("the padded rollout", lengths.max() * len(lengths), MOST_STEPS, "values")
    grids = [np.zeros((lengths.max(), len(lengths)), array.dtype) for array in arrays]
    for grid, array in zip(grids, arrays):
        grid.T[np.arange(len(grid)) < lengths[:, None]] = array
    return Rollout(*grids, lengths=lengths)


def checked(rollout: Rollout) -> Rollout:
    """The rollout, validated afresh: its arrays may have been replaced.

    Compiled code checks no bounds, so nothing else may be passed to it.
    """
    if not isinstance(rollout, Rollout):
        raise InputError(f"rollout must be a Rollout, not a {type(rollout).__name__}")
    fresh = Rollout(*rollout.arrays(), lengths=rollout.lengths)
    vars(fresh).update(vars(rollout) | vars(fresh))  # with its source, notes and doubts
    return fresh
