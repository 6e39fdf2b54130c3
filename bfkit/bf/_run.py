"""The state of a training run: what it has learned, and what it has found."""

import array
import math
import time
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bfkit._support import validate
from bfkit.bf._kernels.interpreter import CORRECT, STEP_LIMIT
from bfkit.bf.machine import END, to_code
from bfkit.bf.memory import Queue, ReplayBuffer
from bfkit.bf.model import Model
from bfkit.bf.optimizer import Optimizer
from bfkit.bf.policy import Policy
from bfkit.bf.settings import NETWORK, Settings
from bfkit.bf.task import Task

if TYPE_CHECKING:
    import pandas as pd

Row = dict[str, float]  # of the history


class Rewarded(NamedTuple):
    tokens: np.ndarray
    rewards: np.ndarray


class Scores(NamedTuple):
    rewards: np.ndarray
    statuses: np.ndarray
    per_token: np.ndarray | None = None  # None if all is paid at the end; replayed programs first
    task_rewards: np.ndarray | None = None  # ours, where `rewards` are the user's own


class Found(NamedTuple):
    programs_run: int
    seconds: float
    reward: float
    solved: bool
    program: str


class Learner:
    """All that training changes. A restart makes a new one."""

    def __init__(self, settings: Settings, start: Policy | None, rng: np.random.Generator) -> None:
        self.policy = _new_policy(settings, start, rng) if settings.method in NETWORK else None
        self.reference = None
        if self.policy and settings.kl_weight:
            self.reference = self.policy.copy(critic_sizes=None)
        self.optimizer = Optimizer(settings.optimizer, settings.learning_rate, settings.clip_norm)
        self.ema = np.zeros(settings.max_length)
        self.queue: Queue | None = None
        if settings.queue_weight:
            self.queue = Queue(settings.queue_size, one_per_reward=settings.queue_one_per_reward)
        elif settings.method == "genetic" and settings.elites:
            self.queue = Queue(settings.elites)
        self.replay: ReplayBuffer | None = None
        if settings.replayed:
            self.replay = ReplayBuffer(settings.replay_capacity, settings.replay_temperature)
        self.population: Rewarded | None = None


def _new_policy(settings: Settings, start: Policy | None, rng: np.random.Generator) -> Policy:
    names = "sizes", "embedding_size", "eos", "tidy", "temperature", "init_scale", "dtype"
    options: dict[str, Any] = {name: settings[name] for name in names}
    if "critic" in (settings.baseline, settings.advantage):
        options["critic_sizes"] = settings.critic_sizes
    if start is None or "critic_sizes" in options:  # otherwise no random weight would be kept
        options["seed"] = rng
    return start.copy(**options) if start else Policy(**options)


class Record:
    """A search's limits, its count of programs, its clock, and the best programs of each task."""

    def __init__(self, budget: int | None, seconds: float | None, max_solutions: int) -> None:
        seconds = 60 if budget is seconds is None else seconds
        self.budget: Any = math.inf if budget is None else validate.whole("budget", budget, 1)
        self.time_limit = math.inf if seconds is None else validate.number("seconds", seconds, 0)
        self.programs_run, self.max_solutions, self.interrupted = 0, max_solutions, False
        self.started, self.stopped = time.perf_counter(), math.inf
        self.best: dict[int, Found] = {}  # by the task's number
        self.solved_at: dict[int, int] = {}
        self.improvements: list[Found] = []
        self.solutions: dict[str, Found] = {}
        self.task_rewards: list[tuple[int, float]] = []  # under a user's reward, each best of ours

    @property
    def seconds(self) -> float:
        return min(self.stopped, time.perf_counter()) - self.started

    def can_run(self, count: int) -> bool:
        """Whether the limits allow `count` more programs. There is always time for the first."""
        has_time = not self.programs_run or self.seconds < self.time_limit
        return has_time and self.programs_run + count <= self.budget

    def notice(self, programs: Any, scores: Scores, task: int = 0, rows: slice = np.s_[:]) -> None:
        """Count the programs, as text or as tokens, of one task. Any solution beats any other."""
        rewards, statuses, ours = scores.rewards[rows], scores.statuses[rows], scores.task_rewards

        def found(index: int) -> Found:
            code = programs[index] if isinstance(programs[index], str) else to_code(programs[index])
            outcome = float(rewards[index]), bool(statuses[index] == CORRECT), code
            return Found(self.programs_run + index + 1, self.seconds, *outcome)

        solving = (statuses == CORRECT).nonzero()[0].tolist()
        top = max(solving, key=rewards.__getitem__) if solving else int(rewards.argmax())
        best = self.best.get(task)
        if best is None or (bool(solving), rewards[top]) > (best.solved, best.reward):
            self.best[task] = found(top)
            self.improvements.append(self.best[task])
        for index in solving:
            self.solved_at.setdefault(task, self.programs_run + index + 1)
            if len(self.solutions) < self.max_solutions:
                self.solutions.setdefault((solution := found(index)).program, solution)
        self.programs_run += len(rewards)
        if ours is not None and (not self.task_rewards or ours.max() > self.task_rewards[-1][1]):
            self.task_rewards.append((self.programs_run, float(ours.max())))

    def outcome(self, task: Task) -> dict[str, Any]:
        """The fields that the result of every search on one task has."""
        program = self.best[0].program if self.best else ""
        first = next(iter(self.solutions.values()), None)
        return {
            "task": task,
            "program": program,
            "solved": first is not None,
            "programs_run": self.programs_run,
            "seconds": self.seconds,
            "interrupted": self.interrupted,
            "programs_to_solve": first and first.programs_run,
            "seconds_to_solve": first and first.seconds,
            "task_rewards": self.task_rewards,
            "held_out_accuracy": task.held_out_accuracy(program),
            "longer_accuracy": task.longer_accuracy(program),
        }


class Run(Record):
    """One call of `train`, or of `train_many`. A checkpoint holds all of it."""

    def __init__(
        self, tasks: list[Task], settings: Settings, start: Model | None, seed: int, **limits: Any
    ) -> None:
        self.tasks, self.settings, self.seed, many = tasks, settings, seed, settings.many
        self.start_digest = start.digest if start else None
        self.start = (start.policy if many else start.policy_for(tasks[0])) if start else None
        self.contexts = np.array(list(map(start.context, tasks))) if start and many else None
        # `train_many` gives only the best program of each task, and no list of solutions.
        super().__init__(**limits, max_solutions=0 if many else settings.max_solutions)
        self.rng = np.random.default_rng(seed)
        self.learner = Learner(settings, self.start, self.rng)
        self.has_own_reward = False
        self.kept: Sequence[str] = ()  # settings that a checkpoint's older preset decided
        self.initial: Rewarded | None = None
        self.restarts = self.attempt_improved_at = 0
        self.attempt_best: float | None = None
        self.importance: deque[np.ndarray] = deque(maxlen=settings.workers)  # of the last round
        self.columns: list[str] = []
        self.history = array.array("d")  # row after row: far smaller than a list of dicts

    @property
    def batch_size(self) -> int:
        """How many new programs the next batch has."""
        return self.settings.batch_size - (self.settings.replayed if self.learner.replay else 0)

    def is_finished(self) -> bool:
        has_succeeded = self.settings.stop_on_success and len(self.solved_at) == len(self.tasks)
        return has_succeeded or not self.can_run(self.batch_size * self.settings.workers)

    def add_row(self, tokens: np.ndarray, tasks: Sequence[int], scores: Scores, more: Row) -> Row:
        """Record one update: its new programs in a group for each of `tasks`, and `more`."""
        count, length = tokens.shape
        for number, task in enumerate(tasks):
            group = slice(number * count // len(tasks), (number + 1) * count // len(tasks))
            self.notice(tokens[group], scores, task, group)
        if self.settings.eos:
            ends = tokens == END
            length = np.where(ends.any(axis=1), ends.argmax(axis=1) + 1, length).mean()
        ranked, statuses = np.sort(scores.rewards).tolist(), scores.statuses.tolist()
        one_task = {"best_reward": self.best[tasks[0]].reward, "restarts": self.restarts}
        row = {
            "programs_run": self.programs_run,
            "reward_mean": sum(ranked) / count,
            "reward_median": (ranked[count // 2] + ranked[(count - 1) // 2]) / 2,
            "reward_max": ranked[-1],
            "reward_min": ranked[0],
            **({"tasks_solved": len(self.solved_at)} if self.settings.many else one_task),
            "solved_share": statuses.count(CORRECT) / count,
            "step_limit_share": statuses.count(STEP_LIMIT) / count,
            "length_mean": float(length),
            **more,
        }
        if scores.task_rewards is not None:
            row["task_reward_mean"] = scores.task_rewards.mean()
        self.columns = self.columns or list(row)
        self.history.extend(map(row.__getitem__, self.columns))
        return row

    def history_frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = self.columns or ["programs_run", "restarts"]
        history = pd.DataFrame(np.array(self.history).reshape(-1, len(columns)), columns=columns)
        counts = {"programs_run", "restarts", "replay_size", "tasks_solved"}
        return history.astype(dict.fromkeys(counts & set(columns), np.int64))
