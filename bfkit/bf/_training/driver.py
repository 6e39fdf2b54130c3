"""The loop around a run's state, with its limits, checkpoints, progress bar and interrupts."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from bfkit._support import files, validate
from bfkit._support.frontend import is_watched
from bfkit._support.interrupts import held_interrupts
from bfkit._support.progress_bar import progress_bar
from bfkit._support.validate import brief
from bfkit.bf._training.recorders import Recorder
from bfkit.bf._training.run_state import RunState
from bfkit.errors import InputError

Callback = Callable[[dict[str, float]], object]


def drive(
    run: RunState,
    budget: int | None,
    seconds: float | None,
    checkpoint: files.PathLike | None,
    checkpoint_seconds: float,
    progress: bool | None,
    callback: Callback | None,
    recorders: list[Recorder],
) -> bool:
    """Step `run` until it is finished. Returns whether it was interrupted."""
    if seconds is not None:
        seconds = validate.number("seconds", seconds, 0)
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {brief(callback)}")
    if checkpoint is not None and not isinstance(checkpoint, str | os.PathLike):
        raise InputError(f"checkpoint must be a file's path, not {brief(checkpoint)}")
    checkpoint_seconds = validate.number("checkpoint_seconds", checkpoint_seconds, 0)
    progress = is_watched() if progress is None else validate.flag("progress", progress)
    for task in run.tasks if run.own_reward is None else ():
        task.check_printable()

    if checkpoint is not None:
        # Saving at once finds a bad path now, not after an hour.
        (run.restore if Path(checkpoint).exists() else run.save)(checkpoint)
    save_at = time.perf_counter() + checkpoint_seconds
    watching = progress_bar(
        total=budget and int(budget), initial=run.programs_run, unit=" programs", unit_scale=True,
        delay=1, desc=run.method, disable=not progress,
    )  # fmt: skip
    with watching as bar, held_interrupts() as interrupts, ExitStack() as stack:
        records = [stack.enter_context(recorder(run)) for recorder in recorders]
        threads = stack.enter_context(ThreadPoolExecutor(run.workers))
        while not (interrupts.seen or _finished(run, budget, seconds)):
            explored = interrupts.allow(run.explore, threads)
            if explored is None:
                break
            rows = run.commit(explored)
            for record in records:
                record([(row, searcher.importance) for row, (searcher, _) in zip(rows, explored)])
            if progress:
                bar.set_postfix_str(run.headline, refresh=False)
                bar.update(run.programs_run - bar.n)
            if checkpoint is not None and time.perf_counter() >= save_at:
                run.save(checkpoint)
                save_at = time.perf_counter() + checkpoint_seconds
            if callback and sum(bool(interrupts.allow(callback, row)) for row in rows):
                break
        run.stop_clock()
        if checkpoint is not None:
            run.save(checkpoint)
        return interrupts.seen


def _finished(run: RunState, budget: int | None, seconds: float | None) -> bool:
    if run.solved and run.settings.stop_on_success:
        return True
    if budget is not None and run.programs_run + run.cost > budget:
        return True
    return seconds is not None and run.programs_run > 0 and run.seconds >= seconds
