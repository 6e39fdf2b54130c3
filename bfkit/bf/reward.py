"""The reward: partial credit for outputs near the target, and a bonus for exact ones."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bfkit._support import validate
from bfkit.bf._kernels.interpreter import CORRECT, STEP_LIMIT, WRONG, score_rows
from bfkit.bf.catalogue import TaskLike, without_copying
from bfkit.bf.machine import END, MAX_STEPS, SYMBOLS, as_rows
from bfkit.bf.task import Task
from bfkit.errors import InputError

STATUSES = {CORRECT: "correct", WRONG: "wrong", STEP_LIMIT: "step-limit"}


class Score(NamedTuple):
    reward: float
    status: str


def _score(
    tokens: np.ndarray, lengths: np.ndarray, task: TaskLike, simplify: bool, max_length: int
) -> tuple[np.ndarray, np.ndarray]:
    task, max_length = without_copying(task), validate.whole("max_length", max_length, 1)
    bonuses = np.maximum(1 - validate.flag("simplify", simplify) * lengths / max_length, 0)
    return score_rows((tokens, lengths, bonuses), task.packed, task.base, MAX_STEPS)


def check_tokens(tokens: ArrayLike) -> np.ndarray:
    wanted = "tokens must be an integer array of shape (programs, length)"
    try:
        table = np.asarray(tokens)
    except ValueError:
        raise InputError(f"{wanted}; pad the shorter rows with 0") from None
    if table.ndim != 2 or (table.size and table.dtype.kind not in "iu"):
        raise InputError(f"{wanted}, not {table.dtype} of shape {table.shape}")
    if table.size and (table.min() < 0 or table.max() >= len(SYMBOLS)):
        row, column = np.argwhere((table < 0) | (table >= len(SYMBOLS)))[0]
        raise InputError(f"tokens run from 0 to 8, but row {row} holds {table[row, column]}")
    return np.array(table, dtype=np.uint8, order="C")


def score_with_status(
    tokens: np.ndarray, task: TaskLike, *, simplify: bool = False, max_length: int = 100
) -> tuple[np.ndarray, np.ndarray]:
    """As `score_batch`, and also each program's status: CORRECT, WRONG or STEP_LIMIT."""
    table = check_tokens(tokens)
    ends = np.ones((len(table), table.shape[1] + 1), bool)
    np.equal(table, END, out=ends[:, :-1])
    lengths = np.minimum(ends.argmax(axis=1) + 1, table.shape[1])
    return _score(table, lengths, task, simplify, max_length)


def score_batch(
    tokens: np.ndarray, task: TaskLike, *, simplify: bool = False, max_length: int = 100
) -> np.ndarray:
    """The reward of each row of `tokens`. A row ends at its first 0, which counts in its length."""
    return score_with_status(tokens, task, simplify=simplify, max_length=max_length)[0]


def score_texts(programs: Sequence[str], task: Task) -> tuple[np.ndarray, np.ndarray]:
    return _score(*as_rows(programs), task, False, 1)


def score(code: str, task: TaskLike, *, simplify: bool = False, max_length: int = 100) -> Score:
    """The reward of `code` on the task's training cases; with `simplify`, shorter earns more."""
    rewards, statuses = _score(*as_rows([code]), task, simplify, max_length)
    return Score(float(rewards[0]), STATUSES[statuses[0]])
