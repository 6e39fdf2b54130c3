"""`train_many`: one model reinforced on many tasks at once."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from threadpoolctl import threadpool_limits

from bfkit._support import files, validate
from bfkit._support.validate import brief
from bfkit.bf._training.driver import Callback, drive
from bfkit.bf._training.network import Sampler
from bfkit.bf._training.own_reward import OwnReward
from bfkit.bf._training.presets import limits, resolve_many, within_budget
from bfkit.bf._training.recorders import recorders
from bfkit.bf._training.run_state import Found, Round, RunState, Scored, beats, best_of, joined
from bfkit.bf._training.settings import Changes, ClippedSettings, Settings
from bfkit.bf._training.start import Start, as_model
from bfkit.bf.catalogue import as_task
from bfkit.bf.model import Model
from bfkit.bf.task import Task
from bfkit.errors import InputError

if TYPE_CHECKING:
    import pandas as pd


@dataclass(kw_only=True)
class ManyTraining:
    """What `train_many` returns. `tasks` has a row for each task, `history` for each update."""

    model: Model
    method: str
    programs_run: int
    seconds: float
    interrupted: bool
    tasks: "pd.DataFrame" = field(repr=False)
    history: "pd.DataFrame" = field(repr=False)
    seed: int = field(repr=False)
    settings: Settings = field(repr=False)


class ManyTasks(RunState):
    """Each group of a batch is written for a task drawn at random."""

    FUNCTION = "train_many"
    searcher: Sampler

    def __init__(
        self,
        tasks: list[Task],
        method: str,
        settings: Settings,
        seed: int,
        reward: OwnReward | None,
        start: Model,
    ) -> None:
        super().__init__(tasks, method, settings, seed, reward, start.policy, start.digest)
        self.contexts = np.array([start.context(task) for task in tasks])
        self.group = (
            settings.group if isinstance(settings, ClippedSettings) else settings.batch_size
        )
        self.best: dict[int, Found] = {}
        self.solved_at: dict[int, int] = {}

    @property
    def solved(self) -> bool:
        return len(self.solved_at) == len(self.tasks)

    @property
    def headline(self) -> str:
        return f"{len(self.solved_at):,} of {len(self.tasks):,} tasks solved"

    def _explore(self, searcher: Sampler) -> Scored:
        drawn = searcher.rng.integers(len(self.tasks), size=searcher.cost // self.group).tolist()
        searcher.context = self.contexts[drawn]
        groups = zip(np.split(searcher.propose(), len(drawn)), (self.tasks[n] for n in drawn))
        parts = [self._score(group, task, task) for group, task in groups]
        return joined(parts)._replace(tasks=tuple(drawn))

    def commit(self, explored: Round) -> list[dict[str, float]]:
        return [self._record(scored, searcher.learn()) for searcher, scored in explored]

    def _record(self, scored: Scored, learned: dict[str, float]) -> dict[str, float]:
        for first, task in zip(range(0, len(scored.tokens), self.group), scored.tasks):
            top = best_of(scored, slice(first, first + self.group))
            if beats(scored, top, self.best.get(task)):
                self.best[task] = found = self._found(scored, top)
                if found.solved:
                    self.solved_at.setdefault(task, found.programs_run)
        self.programs_run += len(scored.tokens)
        return self._add_row(scored, {"tasks_solved": len(self.solved_at)}, learned)

    def _findings(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        return {"best": list(self.best.items()), "solved_at": list(self.solved_at.items())}, {}

    def _restore_findings(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        self.best = {task: Found(*row) for task, row in header["best"]}
        self.solved_at = dict(header["solved_at"])


def train_many(
    tasks: Iterable[Task | files.PathLike],
    method: str = "grpo",
    *,
    start: Start = "pretrained",
    budget: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    reward: Callable[[str, Task], object] | None = None,
    batch_reward: Callable[[list[str], Task], object] | None = None,
    checkpoint: files.PathLike | None = None,
    checkpoint_seconds: float = 60,
    progress: bool | None = None,
    callback: Callback | None = None,
    tensorboard: files.PathLike | None = None,
    **settings: Unpack[Changes],
) -> ManyTraining:
    """Reinforce a copy of the model `start` on all of `tasks`. The result's `.model` is that copy.

    `method` is "grpo", "dr_grpo", "dapo", "rloo", "ppo" or "sample". A program earns 1 if it passes
    its task's training cases and otherwise 0, unless `reward(program, task)` says what it earns.
    `batch_reward(programs, task)` says so for a group at once.
    The other arguments are those of `train`; docs/post-training.md lists the settings.
    """
    if isinstance(tasks, str | os.PathLike) or not isinstance(tasks, Iterable):
        raise InputError(f"tasks must be a list of tasks, not {brief(tasks)}")
    chosen, seed = [as_task(task) for task in tasks], validate.whole("seed", seed, 0)
    if not chosen:
        raise InputError("tasks must hold at least one task")
    model = as_model(start)
    resolved = resolve_many(method, model, **settings)
    budget, seconds = limits("classroom", budget, seconds)
    if budget is not None:
        resolved = within_budget(resolved, budget, "batch_size" in settings)
    run = ManyTasks(chosen, method, resolved, seed, OwnReward.of(reward, batch_reward), model)
    with threadpool_limits(1):  # the encoder's products are too small to share out
        interrupted = drive(
            run,
            budget,
            seconds,
            checkpoint,
            checkpoint_seconds,
            progress,
            callback,
            recorders(tensorboard),
        )
    made = {"method": method, "tasks": len(chosen), "programs": run.programs_run}
    notes = {"reinforced": made, "start": {"digest": run.start_digest, **model.notes}}
    trained = Model(run.searcher.policy, resolved.max_length, notes)
    return ManyTraining(
        model=trained.copy(critic_sizes=None, temperature=1.0),
        method=method,
        programs_run=run.programs_run,
        seconds=run.seconds,
        interrupted=interrupted,
        tasks=_table(run),
        history=run.history_frame(),
        seed=seed,
        settings=resolved,
    )


def _table(run: ManyTasks) -> "pd.DataFrame":
    import pandas as pd

    rows = []
    for number, task in enumerate(run.tasks):
        best, solved_at = run.best.get(number), run.solved_at.get(number)
        program = best.program if best else ""
        rows.append(
            {
                "task": task.name,
                "program": program,
                "reward": best.reward if best else None,
                "solved": solved_at is not None,
                "programs_to_solve": solved_at,
                "held_out_accuracy": task.held_out_accuracy(program) if solved_at else None,
                "longer_accuracy": task.longer_accuracy(program) if solved_at else None,
            }
        )
    return pd.DataFrame(rows)
