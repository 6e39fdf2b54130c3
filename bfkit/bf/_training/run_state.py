"""What every training run keeps: its searcher, its generator, its clock and its history."""

import array
import hashlib
import json
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bfkit._support import files
from bfkit._support.validate import brief
from bfkit.bf._kernels.interpreter import CORRECT, STEP_LIMIT
from bfkit.bf._training import checkpoint
from bfkit.bf._training.clipped_update import ClippedUpdate
from bfkit.bf._training.genetic import Evolution
from bfkit.bf._training.network import Sampler
from bfkit.bf._training.neural_update import NeuralUpdate
from bfkit.bf._training.own_reward import OwnReward, Payment, by_token
from bfkit.bf._training.settings import (
    IMPLIED,
    ClippedSettings,
    NetworkSettings,
    NeuralSettings,
    Settings,
)
from bfkit.bf.machine import END, to_code
from bfkit.bf.policy import Policy
from bfkit.bf.reward import score_with_status
from bfkit.bf.task import Task
from bfkit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

# These may change when a run is resumed, for they do not alter its course.
_FREE_SETTINGS = ("stop_on_success", "max_solutions")


class Found(NamedTuple):
    programs_run: int
    seconds: float
    reward: float
    solved: bool
    program: str


class Scored(NamedTuple):
    tokens: np.ndarray
    rewards: np.ndarray
    statuses: np.ndarray
    per_token: np.ndarray | None = None
    tasks: tuple[int, ...] = ()  # with many tasks, each group's


Searcher = Sampler | Evolution
Round = list[tuple[Searcher, Scored]]


class RunState(ABC):
    """A round is `explore`, which may be broken off, and then `commit`, which may not.

    Replicas explore side by side from the same weights. Their updates are then made in a fixed
    order, so that the timing of threads cannot change a result.
    """

    FUNCTION = "train"

    def __init__(
        self,
        tasks: list[Task],
        method: str,
        settings: Settings,
        seed: int,
        reward: OwnReward | None,
        start: Policy | None,
        start_digest: str | None,
    ) -> None:
        self.tasks, self.method, self.settings, self.seed = tasks, method, settings, seed
        self.own_reward, self.has_own_reward = reward, reward is not None
        self.start, self.start_digest = start, start_digest
        self.rng = np.random.default_rng(seed)
        self.programs_run = 0
        self.columns: list[str] = []
        self.history = array.array("d")  # row after row: far smaller than a list of dicts
        self._started = time.perf_counter()
        self._stopped: float | None = None
        self.improvements: list[Found] = []
        self.workers: int = settings.get("workers", 1)
        self._start_afresh()

    def __getstate__(self) -> dict[str, object]:
        return self.__dict__ | {"own_reward": None}  # a result must travel even if a lambda cannot

    @property
    def seconds(self) -> float:
        return (self._stopped or time.perf_counter()) - self._started

    def stop_clock(self) -> None:
        self._stopped = time.perf_counter()

    @property
    def cost(self) -> int:
        """How many programs the next round will run."""
        return self.searcher.cost * self.workers

    @property
    @abstractmethod
    def solved(self) -> bool: ...

    @property
    @abstractmethod
    def headline(self) -> str:
        """A few words for the progress bar."""

    def explore(self, threads: Executor) -> Round:
        """Propose, score and study. If it fails, nothing has happened."""
        before = self.rng.bit_generator.state
        try:
            for replica in self.replicas:
                replica.rng = np.random.default_rng(self.rng.integers(2**63))
            others = threads.map(self._study, self.replicas)
            return [self._study(self.searcher), *others]
        except BaseException:
            self.rng.bit_generator.state = before
            raise

    def _study(self, searcher: Searcher) -> tuple[Searcher, Scored]:
        scored = self._explore(searcher)
        searcher.study(Payment(scored.rewards, scored.per_token))
        return searcher, scored

    @abstractmethod
    def _explore(self, searcher: Any) -> Scored: ...

    @abstractmethod
    def commit(self, explored: Round) -> list[dict[str, float]]:
        """Learn and record. Returns the history's new rows."""

    @abstractmethod
    def _findings(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        """This kind of run's own part of a checkpoint's header and arrays."""

    @abstractmethod
    def _restore_findings(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None: ...

    def _start_afresh(self) -> None:
        self.searcher = first = self._new_searcher()
        self.replicas = [
            first.replica() for _ in range(self.workers - 1) if isinstance(first, Sampler)
        ]

    def _new_searcher(self) -> Searcher:
        if isinstance(self.settings, NeuralSettings):
            return NeuralUpdate(self.settings, self.rng, self.start)
        if isinstance(self.settings, ClippedSettings):
            return ClippedUpdate(self.settings, self.rng, self.start)
        if isinstance(self.settings, NetworkSettings):
            return Sampler(self.settings, self.rng, self.start)
        return Evolution(self.settings, self.rng)

    def _score(self, tokens: np.ndarray, task: Task, *for_own_reward: Task) -> Scored:
        settings = self.settings
        rewards, statuses = score_with_status(
            tokens, task, simplify=settings.simplify, max_length=settings.max_length
        )
        if not settings.partial_credit:
            rewards = np.where(statuses == CORRECT, rewards, 0.0)
        if self.own_reward is None:
            return Scored(tokens, rewards, statuses)
        paid = self.own_reward(list(map(to_code, tokens)), tokens.shape[1], *for_own_reward)
        return Scored(tokens, paid.totals, statuses, paid.per_token)

    def _found(self, scored: Scored, index: int | np.intp) -> Found:
        """One of the batch that is about to be counted."""
        number, code = self.programs_run + int(index) + 1, to_code(scored.tokens[index])
        solved = bool(scored.statuses[index] == CORRECT)
        return Found(number, self.seconds, float(scored.rewards[index]), solved, code)

    def _add_row(
        self, scored: Scored, standing: dict[str, float], rest: dict[str, float]
    ) -> dict[str, float]:
        tokens, rewards, statuses = scored[:3]
        ranked, count = np.sort(rewards).tolist(), len(rewards)
        row = {
            "programs_run": self.programs_run,
            "reward_mean": sum(ranked) / count,
            "reward_median": (ranked[count // 2] + ranked[(count - 1) // 2]) / 2,
            "reward_max": ranked[-1],
            "reward_min": ranked[0],
            **standing,
            "solved_share": np.count_nonzero(statuses == CORRECT) / count,
            "step_limit_share": np.count_nonzero(statuses == STEP_LIMIT) / count,
            "length_mean": float(_lengths(tokens).mean()) if self.settings.eos else tokens.shape[1],
            **rest,
        }
        self.columns = self.columns or list(row)
        self.history.extend(row.values())
        return row

    def history_frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = self.columns or ["programs_run", "restarts"]
        rows = np.array(self.history).reshape(-1, len(columns))
        history = pd.DataFrame(rows, columns=columns, copy=False)
        counts = ["programs_run", "restarts", "replay_size", "tasks_solved"]
        for name in history.columns.intersection(counts):
            history[name] = history[name].astype(np.int64)
        return history

    def _identity(self) -> dict[str, object]:
        """Everything that decides the run's course."""
        return {
            "method": self.method,
            "function": self.FUNCTION,
            "start": self.start_digest,
            "task": f"cases {_digest(self.tasks)}",
            "seed": self.seed,
            "reward": "the user's" if self.has_own_reward else "bfkit's",
        } | {name: value for name, value in self.settings.items() if name not in _FREE_SETTINGS}

    def save(self, path: files.PathLike) -> None:
        header, arrays = self._findings()
        header |= {
            "run": self._identity(),
            "programs_run": self.programs_run,
            "columns": self.columns,
            "seconds": self.seconds,
            "generator": self.rng.bit_generator.state,
        }
        arrays |= self.searcher.state() | {"history": np.array(self.history)}
        checkpoint.write(path, header, arrays)

    def restore(self, path: files.PathLike) -> None:
        """Take up the saved run. Call this on a new run only."""
        header, arrays = checkpoint.read(path)
        if not isinstance(header.get("run"), dict):
            raise checkpoint.damaged(path)
        for name, value in self._identity().items():
            if (saved := (IMPLIED | {"function": "train"} | header["run"]).get(name)) != value:
                raise InputError(
                    f"{path} holds another run: its {name} is {brief(saved)}, not {brief(value)}. "
                    "Repeat the call that made it, or choose another file name"
                )
        try:
            self.searcher.restore(arrays)
            self.rng.bit_generator.state = header["generator"]
            self.programs_run, self.columns = header["programs_run"], header["columns"]
            self.history.frombytes(
                np.ascontiguousarray(arrays["history"], float).view(np.uint8).data
            )
            self._restore_findings(header, arrays)
            self._started = time.perf_counter() - header["seconds"]
        except (KeyError, TypeError, ValueError):
            raise checkpoint.damaged(path) from None


def best_of(scored: Scored, rows: slice = slice(0, None)) -> int:
    """Any solution beats any other program, though a long one may earn less."""
    rewards, solving = scored.rewards[rows], np.flatnonzero(scored.statuses[rows] == CORRECT)
    return rows.start + int(
        solving[rewards[solving].argmax()] if len(solving) else rewards.argmax()
    )


def beats(scored: Scored, index: int, best: Found | None) -> bool:
    rank = scored.statuses[index] == CORRECT, scored.rewards[index]
    return best is None or rank > (best.solved, best.reward)


def _digest(tasks: Iterable[Task]) -> str:
    digest = hashlib.sha256()
    for task in tasks:
        digest.update(json.dumps([task.base, task.cases]).encode())
    return digest.hexdigest()[:16]


def joined(parts: list[Scored]) -> Scored:
    tokens, rewards, statuses = map(np.concatenate, zip(*(part[:3] for part in parts)))
    whole = Scored(tokens, rewards, statuses)
    if all(part.per_token is None for part in parts):
        return whole
    paid = [
        by_token(Payment(part.rewards, part.per_token), _lengths(part.tokens), part.tokens.shape[1])
        for part in parts
    ]
    return whole._replace(per_token=np.concatenate(paid))


def _lengths(tokens: np.ndarray) -> np.ndarray:
    ends = tokens == END
    return np.where(ends.any(axis=1), ends.argmax(axis=1) + 1, tokens.shape[1])
