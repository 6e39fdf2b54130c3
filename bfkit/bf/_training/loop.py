"""`train`: a search for one task's program, and its result."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from bfkit._support import files, validate
from bfkit.bf._training import checkpoint as checkpoints
from bfkit.bf._training.driver import Callback, drive
from bfkit.bf._training.one_task import OneTask
from bfkit.bf._training.own_reward import OwnReward
from bfkit.bf._training.presets import limits, resolve, within_budget
from bfkit.bf._training.recorders import recorders
from bfkit.bf._training.run_state import Found
from bfkit.bf._training.settings import Changes
from bfkit.bf._training.start import Start, as_model
from bfkit.bf.catalogue import as_task
from bfkit.bf.policy import Policy
from bfkit.bf.result import TrainingResult
from bfkit.bf.task import Task
from bfkit.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(kw_only=True)
class Training(TrainingResult):
    """What `train` returns: its record, its policy, and all that is needed to go on."""

    policy: Policy | None = field(repr=False)
    _run: OneTask = field(repr=False)

    def plot(self) -> "Figure":
        """Everything in `history`, against programs run."""
        from bfkit.bf import plots

        return plots.training(self)

    def save(self, path: files.PathLike) -> None:
        """Write a checkpoint that `train(..., checkpoint=path)` goes on from."""
        if Path(path).exists():
            checkpoints.read(path)  # refuses a file that is not ours to replace
        self._run.save(path)


def train(
    task: Task | files.PathLike,
    method: str = "reinforce",
    *,
    preset: str = "classroom",
    start: Start | None = None,
    budget: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    reward: Callable[[str], object] | None = None,
    batch_reward: Callable[[list[str]], object] | None = None,
    checkpoint: files.PathLike | None = None,
    checkpoint_seconds: float = 60,
    progress: bool | None = None,
    callback: Callback | None = None,
    tensorboard: files.PathLike | None = None,
    solutions_file: files.PathLike | None = None,
    **settings: Unpack[Changes],
) -> Training:
    """Search for a program that passes the task's training cases.

    `method` is "reinforce", "a2c", "pqt", "reinforce+pqt", "ppo", "rloo", "grpo", "dr_grpo",
    "dapo", "sample", "random" or "genetic". `preset` ("classroom" or "paper") fills in the
    `settings` that are not given: docs/bf-training.md and docs/post-training.md list them, and the
    result's `.settings` shows them all.

    A network begins with random weights, or as a copy of `start`: "pretrained", a model, or the
    path of a saved one.

    The run ends at the first solution (unless `stop_on_success=False`), before the batch that would
    take it past `budget` programs, after `seconds`, or at an interrupt. With neither limit, the
    classroom preset has 60 seconds and the paper's 20 million programs.

    `reward(program)` replaces our reward with a number, or one for each token, and
    `batch_reward(programs)` with a list of those. The task's cases still decide what is solved.

    `checkpoint` is a file to save to, now and then and at the end. If it exists the run goes on
    from there, and the limits count from the first start. `progress` shows a bar, by default only
    to a person. `callback(row)` gets each new row of the history, and returns True to stop.
    `tensorboard` is a folder for its events, and each new solution is added to `solutions_file`.
    """
    if isinstance(task, list | tuple):
        raise InputError("train takes one task: make a Task of cases, or use train_many for many")
    task, seed = as_task(task), validate.whole("seed", seed, 0)
    model = None if start is None else as_model(start)
    resolved = resolve(method, preset, model, **settings)
    budget, seconds = limits(preset, budget, seconds)
    if budget is not None:
        resolved = within_budget(resolved, budget, "batch_size" in settings)
    run = OneTask(task, method, resolved, seed, OwnReward.of(reward, batch_reward), model)
    interrupted = drive(
        run,
        budget,
        seconds,
        checkpoint,
        checkpoint_seconds,
        progress,
        callback,
        recorders(tensorboard, solutions_file),
    )
    return _result(run, interrupted)


def _result(run: OneTask, interrupted: bool) -> Training:
    import pandas as pd

    best = run.improvements[-1] if run.improvements else None
    first = next(iter(run.solutions.values()), None)
    solutions = pd.DataFrame(list(run.solutions.values()), columns=Found._fields)
    program, queue = best.program if best else "", run.searcher.queue
    return Training(
        task=run.task,
        program=program,
        reward=best.reward if best else None,
        solved=first is not None,
        held_out_accuracy=run.task.held_out_accuracy(program),
        longer_accuracy=run.task.longer_accuracy(program),
        programs_run=run.programs_run,
        seconds=run.seconds,
        programs_to_solve=first.programs_run if first else None,
        seconds_to_solve=first.seconds if first else None,
        history=run.history_frame(),
        interrupted=interrupted,
        method=run.method,
        seed=run.seed,
        settings=run.settings,
        improvements=pd.DataFrame(run.improvements, columns=Found._fields),
        solutions=solutions.drop(columns="solved"),
        queue=pd.DataFrame({"reward": queue.rewards, "program": queue.programs}),
        policy=run.searcher.policy,
        _run=run,
    )
