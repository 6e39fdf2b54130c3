"""Checking an answer. `attempt` runs it; `verdict` sees only plain data, so can run apart."""

import copy
import ctypes
import numbers
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from bfkit.errors import InputError
from bfkit.lesson.values import brief, decode, encode, same

Arguments = tuple[Any, ...]

_JUDGE_SECONDS = 120
_judging = threading.RLock()  # an instructor's judge need not be safe for threads
_KINDS: dict[type, tuple[type, str]] = {
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "a string"),
}


@dataclass(frozen=True)
class Exercise:
    """`inputs(rng)` lists argument tuples, smallest first.

    The result of `answer(*arguments)`, or of `observe(answer, *arguments)`, must be plain data and
    equal `oracle(*arguments)`. An open exercise has `judge(result, *arguments)` instead, which says
    what is wrong or returns None. In a student's copy, `oracle` is the list of its results.

    `returns` is the type that each call of the answer must give: `int` and `float` take NumPy's
    numbers too. By default anything will do but None; `object` allows even that.
    `seconds` is how long the answer may compute on one input.
    """

    inputs: Callable[[np.random.Generator], Sequence[Arguments]]
    hint: str
    oracle: Callable[..., object] | list[Any] | None = None
    judge: Callable[..., str | None] | None = None
    observe: Callable[..., object] | None = None
    points: float = 1
    returns: type | None = None
    seconds: float = 15

    @property
    def judges_an_object(self) -> bool:
        """The judge is given an object that is no plain data, so it must run beside the answer."""
        is_plain = getattr(self.returns, "__module__", "builtins") in ("builtins", "numpy")
        return bool(self.judge and not self.observe and not is_plain)


class Verdict(NamedTuple):
    status: str  # passed, failed or unfinished; in grading also timeout, missing or not run
    message: str


class _Fault(BaseException):
    """A call of the answer went wrong. No `except Exception` in a check may swallow that."""


class _OutOfTime(BaseException):
    """Raised inside whatever code has used up its time."""


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Break off the block once it has computed for `seconds`. A busy machine gets longer."""
    thread, done = ctypes.c_ulong(threading.get_ident()), threading.Event()
    started, computed = time.monotonic(), time.process_time()

    def is_late() -> bool:
        waited = time.monotonic() - started
        return max(min(waited, time.process_time() - computed), waited / 8) > seconds

    def watch() -> None:  # an alarm signal would work neither on Windows nor in a thread
        while not done.wait(0.05):
            if is_late():
                ctypes.pythonapi.PyThreadState_SetAsyncExc(thread, ctypes.py_object(_OutOfTime))
                done.wait(1)  # then again, in case the block catches everything

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        if is_late():  # numba turns the exception into one of its own
            raise _OutOfTime


def attempt(
    name: str, answer: Any, arguments: Arguments, observe: Any, returns: type | None, seconds: float
) -> tuple[str, str, Any]:
    """Try `answer` on one input: the outcome, the call as typed, and the result or the fault."""
    if not callable(answer):
        advice = f"Write it as `def {name}(…):`, and give that name to nothing else."
        return "failed", f"{name} is {brief(answer)}, not a function.", advice
    own = copy.deepcopy(arguments)  # the answer may change what it is given
    calls: deque[Any] = deque([((), {}, None)], 3)

    def watched(*given: object, **named: object) -> object:
        calls.append([given, named, None])
        try:
            calls[-1][2] = result = answer(*given, **named)
        except NotImplementedError:
            raise
        except (Exception, SystemExit) as error:
            raise _Fault(f"raised {type(error).__name__}: {error}") from error
        kind, words = _KINDS.get(returns or object, (returns or object, None))
        if result is None and not isinstance(None, returns or ()):
            raise _Fault("gave None: is a `return` missing?")
        if not isinstance(result[()] if type(result) is np.ndarray else result, kind):
            words = words or f"of the type {kind.__name__}"
            raise _Fault(f"gave {brief(result)}, which is not {words}")
        return result

    try:
        with _time_limit(seconds):
            outcome, detail = "result", encode(observe(watched, *own) if observe else watched(*own))
    except NotImplementedError:
        return "unfinished", name, ""
    except _OutOfTime:
        outcome, detail = "timeout", f"did not finish within {seconds:g} s: does a loop never end?"
    except _Fault as fault:
        outcome, detail = "failed", str(fault)
    except Exception as error:  # a result of the wrong shape can trip `observe` anywhere
        outcome, detail = "failed", _tripped(calls[-1][2], error)

    given, named, _ = calls[-1]
    unused = {id(copied): original for copied, original in zip(own, arguments)}
    typed = [brief(unused.pop(id(value), value)) for value in given]
    typed += [f"{key}={brief(unused.pop(id(value), value))}" for key, value in named.items()]
    rest = [brief(value) for value in unused.values() if not isinstance(value, np.random.Generator)]
    is_one_of_many = typed and outcome == "result" and len(calls) > 2
    call = f"{name}({'…' if is_one_of_many else ', '.join(typed)})"
    return outcome, f"{call} on {', '.join(rest)}" if rest else call, detail


def _tripped(result: object, error: BaseException) -> str:
    return f"gave {brief(result)}\n  and using that raised {type(error).__name__}: {error}"


def cases_of(name: str, exercise: Exercise, seed: int) -> list[tuple[Arguments, Any]]:
    """Each input with the oracle's result. An error in the oracle is raised."""
    oracle = exercise.oracle
    inputs = list(exercise.inputs(np.random.default_rng(0 if isinstance(oracle, list) else seed)))
    if not inputs or (oracle is None) == (exercise.judge is None):
        raise InputError(f"the check of {name} needs inputs, and either an oracle or a judge")
    if not isinstance(oracle, list):
        oracle = [oracle(*copy.deepcopy(given)) if oracle else None for given in inputs]
    return [(given, decode(encode(result))) for given, result in zip(inputs, oracle, strict=True)]


def _fault(exercise: Exercise, encoded: Any, arguments: Arguments, expected: Any) -> str | None:
    result = None
    try:
        with _judging, _time_limit(max(exercise.seconds, _JUDGE_SECONDS)):
            result = decode(encoded)
            if exercise.judge:
                return exercise.judge(result, *copy.deepcopy(arguments))
            if same(result, expected):
                return None
    except (Exception, _OutOfTime) as error:
        return _tripped(result, error)
    digits = 4 if brief(result) != brief(expected) else 9
    return f"gave      {brief(result, digits)}\n  should be {brief(expected, digits)}"


def verdict(
    name: str, exercise: Exercise, cases: Sequence[tuple[Arguments, Any]], run: Callable[..., Any]
) -> Verdict:
    """Report the first, and so the smallest, case that fails. `run` is `attempt`, somewhere."""
    if exercise.judges_an_object and (judge := exercise.judge):
        beside = lambda answer, *given: judge(answer(*given), *given)  # noqa: E731
        exercise = replace(exercise, observe=beside, judge=lambda fault, *_: fault)
    for arguments, expected in cases:
        returns = object if exercise.oracle and expected is None else exercise.returns
        outcome, call, detail = run(arguments, exercise.observe, returns, exercise.seconds)
        if outcome == "unfinished":
            return Verdict(outcome, f"○ {name} is not written yet.")
        fault = _fault(exercise, detail, arguments, expected) if outcome == "result" else detail
        if fault or outcome != "result":
            status = outcome if outcome in ("timeout", "missing", "not run") else "failed"
            return Verdict(status, f"✗ {call or name}\n  {fault}\n  Hint: {exercise.hint}")
    return Verdict("passed", f"✓ {name} passes its check.")


def check(name: str, exercise: Exercise, answer: object, seed: int = 0) -> Verdict:
    """The verdict on an answer in this process, where running out of time is a failure."""
    found = verdict(name, exercise, cases_of(name, exercise, seed), partial(attempt, name, answer))
    return found._replace(status="failed") if found.status == "timeout" else found
