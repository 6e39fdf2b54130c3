"""What a user may write in place of ours: a reward, an advantage, or a whole search.

Each is called with care and checked. A search is counted and timed by the same rules as ours.
"""

import inspect
import math
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bfkit._support import files, validate
from bfkit._support.validate import brief, users_result
from bfkit.bf._run import Found, Record, Scores
from bfkit.bf.catalogue import as_task
from bfkit.bf.machine import to_code
from bfkit.bf.result import Result
from bfkit.bf.reward import score_texts, score_with_status
from bfkit.bf.task import Task
from bfkit.errors import InputError

_ANSWER = "a finite number, or one for each token of the program"


def _numbers(shapes: list[tuple[int, ...]], answer: object) -> np.ndarray:
    found = np.asarray(getattr(answer, "reward", answer))  # what `bf.score` gives will do
    is_finite = found.dtype.kind in "biuf" and all(map(math.isfinite, found.flat))
    if not is_finite or found.shape not in shapes:
        raise ValueError
    return found.astype(float)


def own_advantages(function: Callable[..., object], rewards: np.ndarray) -> np.ndarray:
    convert = partial(_numbers, [rewards.shape])
    wanted = f"finite numbers (no NaN) of the same shape, {rewards.shape}"
    return users_result(function, rewards.copy(), convert=convert, wanted=wanted)


class OwnReward:
    """`reward(program)` or `batch_reward(programs)`, called by one thread at a time."""

    def __init__(self, reward: Any, batch_reward: Any, takes_task: bool = False) -> None:
        if reward is not None and batch_reward is not None:
            raise InputError("give reward or batch_reward, not both")
        self.name = "batch_reward" if reward is None else "reward"
        self.function = validate.function(self.name, batch_reward if reward is None else reward)
        self.takes_task, self.pays_each_token, self._lock = takes_task, False, threading.Lock()

    def __call__(self, programs: list[str], task: Task) -> list[np.ndarray]:
        """For each program, its reward, or one for each of its tokens."""
        more = [task] if self.takes_task else []
        checks = [partial(_numbers, [(), (len(code),)]) for code in programs]

        def check_all(answers: Sequence[object]) -> list[np.ndarray]:
            if isinstance(answers, dict | set):
                raise TypeError
            return [check(answer) for check, answer in zip(checks, answers, strict=True)]

        with self._lock:
            if self.name == "reward":
                ask = partial(users_result, self.function, wanted=_ANSWER)
                return [ask(code, *more, convert=check) for code, check in zip(programs, checks)]
            wanted = f"a list with, for each of its {len(programs)} programs, {_ANSWER}"
            return users_result(self.function, [*programs], *more, convert=check_all, wanted=wanted)

    def by_token(self, tokens: np.ndarray, task: Task) -> np.ndarray:
        """What each token is paid. A single number is paid at a program's last token."""
        programs, paid = list(map(to_code, tokens)), np.zeros(tokens.shape)
        for row, code, answer in zip(paid, programs, self(programs, task)):
            row[len(code) - answer.size : len(code)] = answer
            if answer.ndim:
                self.pays_each_token = True
        return paid


class _Finished(BaseException):
    """Not an Exception, so that a method's own error handling lets it through."""


def check_method(method: object, settings: dict[str, object]) -> None:
    signature = inspect.signature(validate.function("method", method))
    try:
        signature.bind("task", "score", "rng", **settings)
    except TypeError as error:
        name = validate.name_of(method)
        raise InputError(f"{name} must take (task, score, rng) and its settings: {error}") from None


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

    task = as_task(task)
    own = None if reward is batch_reward is None else OwnReward(reward, batch_reward)
    check_method(method, settings)
    rng = np.random.default_rng(validate.whole("seed", seed, 0))
    score_texts([""], task)  # compiles, before the clock starts
    record = Record(budget, seconds, max_solutions=1)

    def stop_if_finished() -> None:
        if record.solutions or not record.can_run(1):
            raise _Finished

    def score(programs: Any) -> Any:
        if isinstance(programs, str):
            return float(score([programs])[0])
        stop_if_finished()
        if not isinstance(programs, list | tuple | np.ndarray) or not len(programs):
            raise InputError(f"score takes a program or a list of them, not {brief(programs)}")
        allowed: Any = programs[: min(len(programs), record.budget - record.programs_run)]
        are_texts = isinstance(allowed[0], str)
        scores = Scores(*(score_texts if are_texts else score_with_status)(allowed, task))
        if own:
            paid = own(list(map(str if are_texts else to_code, allowed)), task)
            totals = np.array([each.sum() for each in paid])
            scores = Scores(totals, scores.statuses, task_rewards=scores.rewards)
        record.notice(allowed, scores)
        stop_if_finished()
        return scores.rewards

    try:
        cases = Task("task", task.base, task.cases)  # a copy, which the method is free to spoil
        if isinstance(answer := method(cases, score, rng, **settings), str):
            score(answer)
    except _Finished:
        pass
    except KeyboardInterrupt:
        record.interrupted = True
    if not (record.best or record.interrupted):
        raise InputError("the method must call score(program), or return a program")
    history = pd.DataFrame(record.improvements, columns=Found._fields)
    return Result(**record.outcome(task), history=history)
