"""`search_with`: a user's own search, counted and timed by the same rules as ours."""

import inspect
import math
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bfkit._support import files, validate
from bfkit._support.validate import brief
from bfkit.bf._kernels.interpreter import CORRECT
from bfkit.bf._training.own_reward import OwnReward
from bfkit.bf._training.run_state import Found
from bfkit.bf.catalogue import as_task
from bfkit.bf.machine import to_code
from bfkit.bf.result import Result
from bfkit.bf.reward import score_texts, score_with_status
from bfkit.bf.task import Task
from bfkit.errors import InputError


class _Finished(BaseException):
    """Not an Exception, so that a method's own error handling lets it through."""


class _Scorer:
    def __init__(self, task: Task, budget: float, seconds: float, own: OwnReward | None) -> None:
        self.task, self.budget, self.limit, self.own = task, budget, seconds, own
        self.best: list[Found] = []
        self.count, self.start = 0, time.perf_counter()

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.start

    @property
    def is_over(self) -> bool:
        return bool(self.best) and (
            self.best[-1].solved or self.count >= self.budget or self.seconds >= self.limit
        )

    def __call__(self, programs: str | Sequence[str] | np.ndarray) -> Any:
        if isinstance(programs, str):
            return float(self([programs])[0])
        if self.is_over:
            raise _Finished
        if not isinstance(programs, list | tuple | np.ndarray) or not len(programs):
            raise InputError(f"score takes a program or a list of them, not {brief(programs)}")
        allowed: Any = programs[: int(min(len(programs), self.budget - self.count))]
        are_texts = isinstance(allowed[0], str)
        spell = str if are_texts else to_code
        rewards, statuses = (score_texts if are_texts else score_with_status)(allowed, self.task)
        if self.own:
            texts = list(map(spell, allowed))
            rewards = self.own(texts, max(1, *map(len, texts))).totals
        solving = np.flatnonzero(statuses == CORRECT)
        top = int(solving[0] if len(solving) else rewards.argmax())
        if len(solving) or not self.best or rewards[top] > self.best[-1].reward:
            found = float(rewards[top]), bool(len(solving)), spell(allowed[top])
            self.best.append(Found(self.count + top + 1, self.seconds, *found))
        self.count += len(allowed)
        if self.is_over:
            raise _Finished
        return rewards


def check_method(method: object, settings: dict[str, object]) -> None:
    if not callable(method):
        raise InputError(f"method must be a function, not {brief(method)}")
    try:
        inspect.signature(method).bind("task", "score", "rng", **settings)
    except TypeError as error:
        raise InputError(
            f"{getattr(method, '__name__', 'the method')} must take (task, score, rng) and any "
            f"settings that it is given: {error}"
        ) from None


def search_with(
    task: Task | files.PathLike,
    method: Callable[..., object],
    *,
    budget: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    reward: Callable[[str], object] | None = None,
    batch_reward: Callable[[list[str]], object] | None = None,
    **settings: object,
) -> Result:
    """Call `method(task, score, rng, **settings)`, and record the programs that it scores.

    Its `task` has only the base and the training cases. `score` takes a program, a list of them or
    an array of tokens, and gives their rewards. It ends the method at the first solution, after
    `budget` programs, or after `seconds` (60, if there is no budget). If the method returns a
    program, that is scored too. The other arguments are those of `train`.
    """
    import pandas as pd

    task, own = as_task(task), OwnReward.of(reward, batch_reward)
    check_method(method, settings)
    rng = np.random.default_rng(validate.whole("seed", seed, 0))
    limit = (
        (60 if budget is None else math.inf)
        if seconds is None
        else validate.number("seconds", seconds, 0)
    )
    allowance = math.inf if budget is None else validate.whole("budget", budget, 1)
    cases = Task("task", task.base, task.cases)  # a copy, which the method is free to spoil
    score_texts([""], task)  # compiles, before the clock starts
    score, interrupted = _Scorer(task, allowance, limit, own), False
    try:
        if isinstance(answer := method(cases, score, rng, **settings), str):
            score(answer)
    except _Finished:
        pass
    except KeyboardInterrupt:
        interrupted = True
    if not (score.best or interrupted):
        raise InputError("the method must call score(program), or return a program")
    spent, best = score.seconds, score.best[-1] if score.best else Found(0, 0, 0, False, "")
    return Result(
        task=task,
        program=best.program,
        solved=best.solved,
        held_out_accuracy=task.held_out_accuracy(best.program),
        longer_accuracy=task.longer_accuracy(best.program),
        programs_run=score.count,
        seconds=spent,
        programs_to_solve=best.programs_run if best.solved else None,
        seconds_to_solve=best.seconds if best.solved else None,
        history=pd.DataFrame(score.best, columns=Found._fields),
        interrupted=interrupted,
    )
