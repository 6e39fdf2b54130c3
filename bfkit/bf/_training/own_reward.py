"""A user's reward function, and the returns of rewards that are paid token by token."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.errors import InputError


class Payment(NamedTuple):
    totals: np.ndarray  # (program,)
    per_token: np.ndarray | None = None  # (program, position); None if all comes at the end


class OwnReward:
    """`reward(program, ...)` or `batch_reward(programs, ...)`, called by one thread at a time."""

    def __init__(self, function: Callable[..., object], takes_batches: bool) -> None:
        self.function, self.takes_batches = function, takes_batches
        self._lock = threading.Lock()

    @classmethod
    def of(cls, reward: object, batch_reward: object) -> "OwnReward | None":
        if reward is not None and batch_reward is not None:
            raise InputError("give reward or batch_reward, not both")
        for name, function in (("reward", reward), ("batch_reward", batch_reward)):
            if callable(function):
                return cls(function, name == "batch_reward")
            if function is not None:
                raise InputError(f"{name} must be a function, not {brief(function)}")
        return None

    def __call__(self, programs: list[str], width: int, *others: object) -> Payment:
        with self._lock:
            if self.takes_batches:
                answers = _listed(given := self.function(list(programs), *others))
                if answers is None or len(answers) != len(programs):
                    raise InputError(
                        f"batch_reward must give an answer for each of its {len(programs)} "
                        f"programs, not {brief(given)}"
                    )
            else:
                answers = [self.function(code, *others) for code in programs]
        paid, any_per_token = np.zeros((len(programs), width)), False
        for row, code, answer in zip(paid, programs, answers):
            name, answer = f"reward({brief(code)})", getattr(answer, "reward", answer)
            if (parts := _listed(answer)) is None:
                row[len(code) - 1] = _number(name, answer)
                continue
            if len(parts) != len(code):
                raise InputError(
                    f"{name} must be a number, or one for each of the {len(code)} tokens, "
                    f"not {len(parts)}"
                )
            row[: len(code)], any_per_token = [_number(name, part) for part in parts], True
        return Payment(paid.sum(axis=1), paid if any_per_token else None)


def _listed(answer: object) -> list | None:
    answer = answer.tolist() if hasattr(answer, "tolist") else answer
    return list(answer) if isinstance(answer, Sequence) and not isinstance(answer, str) else None


def _number(name: str, answer: object) -> float:
    return validate.number(name, int(answer) if isinstance(answer, bool | np.bool_) else answer)


def by_token(payment: Payment, lengths: np.ndarray, width: int) -> np.ndarray:
    if payment.per_token is not None:
        return payment.per_token
    return (np.arange(width) == lengths[:, None] - 1) * payment.totals[:, None]


def discounted(values: np.ndarray, factor: float) -> np.ndarray:
    """At each position, its value plus `factor` times the same sum at the next."""
    sums = np.array(values, float)
    for t in reversed(range(sums.shape[1] - 1)):
        sums[:, t] += factor * sums[:, t + 1]
    return sums


def returns_of(payment: Payment, lengths: np.ndarray, width: int, discount: float) -> np.ndarray:
    """(program, position): what each token goes on to earn. One column if all earn the same."""
    if payment.per_token is None and discount == 1:
        return payment.totals[:, None]
    returns = discounted(by_token(payment, lengths, width), discount)
    # Past its end a program repeats its last return, for baselines that compare it with others.
    return np.take_along_axis(returns, np.minimum(np.arange(width), lengths[:, None] - 1), axis=1)
