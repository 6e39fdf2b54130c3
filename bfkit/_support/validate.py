"""Checks on what users give: values, their functions and stored files. Each raises InputError."""

import difflib
import math
import numbers
import os
import reprlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeGuard, TypeVar

import numpy as np

from bfkit.errors import InputError

T = TypeVar("T")


_SHORT = reprlib.Repr()
_SHORT.maxlevel = 3
_SHORT.maxlist = _SHORT.maxtuple = 12
_SHORT.maxstring = _SHORT.maxother = 80


def brief(value: object) -> str:
    """`value` as a message may quote it: part of one line, however large it is."""
    if isinstance(value, int) and abs(value) > 10**100:
        return "a number of over 100 digits"
    text = _SHORT.repr(value).replace("\n", " ")
    return text if len(text) <= 80 else f"{text[:77]}..."


def _within(value: float, low: float | None, high: float | None) -> bool:
    return (low is None or value >= low) and (high is None or value <= high)


def _span(low: float | None, high: float | None) -> str:
    if low is None:
        return "" if high is None else f" of at most {high}"
    return f" of at least {low}" if high is None else f" from {low} to {high}"


def _is_finite(value: object) -> TypeGuard[float]:
    if isinstance(value, int | np.integer):
        return not isinstance(value, bool)
    return isinstance(value, numbers.Real) and math.isfinite(value)


def whole(name: str, value: object, low: float | None = None, high: float | None = None) -> int:
    """A whole number between inclusive limits; `1e3` counts as one."""
    if not (_is_finite(value) and value == int(value) and _within(value, low, high)):
        raise InputError(f"{name} must be a whole number{_span(low, high)}, not {brief(value)}")
    return int(value)


def number(name: str, value: object, low: float | None = None, high: float | None = None) -> float:
    """A finite number between inclusive limits."""
    if not (_is_finite(value) and _within(value, low, high)) or (
        isinstance(value, int) and abs(value) > 1e308
    ):
        raise InputError(f"{name} must be a number{_span(low, high)}, not {brief(value)}")
    return float(value)


def flag(name: str, value: object) -> bool:
    """True or False, and nothing that is merely truthy."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {brief(value)}")
    return bool(value)


def choice(name: str, value: object, options: Iterable[T]) -> T:
    """One of `options`. The error suggests the nearest and lists them all."""
    options = list(options)
    for option in options:
        if isinstance(value, type(option)) and value == option:
            return option
    spelled = [str(option) for option in options]
    nearest = difflib.get_close_matches(brief(value).strip("'").lower(), spelled, n=1)
    suggestion = f" Did you mean {nearest[0]!r}?" if nearest else ""
    raise InputError(
        f"unknown {name} {brief(value)}.{suggestion} Choose from: {', '.join(spelled)}"
    )


def path(name: str, value: object) -> Path:
    """`~` is the user's home, as in a shell."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be a path, not {brief(value)}")
    return Path(os.path.expanduser(value))


def function(name: str, value: Any) -> Callable[..., Any]:
    if not callable(value):
        raise InputError(f"{name} must be a function, not {brief(value)}")
    return value


def generator(rng: object) -> np.random.Generator:
    if not isinstance(rng, np.random.Generator):
        raise InputError(f"rng must be like np.random.default_rng(0), not {brief(rng)}")
    return rng


def at_most(what: object, count: int, most: int, unit: str, advice: str = "") -> None:
    """Refuse something that has too many of a `unit`, before time or memory is spent on it."""
    if count > most:
        fault = f"{what} has {count:,} {unit}, and the limit is {most:,}"
        raise InputError(f"{fault}: {advice}" if advice else fault)


def name_of(function: object) -> str:
    """What a user calls a function, also behind `functools.partial`."""
    return getattr(getattr(function, "func", function), "__name__", None) or brief(function)


def users_result(
    function: Callable[..., Any], *given: object, convert: Callable[[Any], T], wanted: str
) -> T:
    """`convert(function(*given))`, for a function that a user wrote.

    `convert` raises TypeError or ValueError for a result that is not `wanted`. That, or an error in
    the function, becomes one sentence: the function, what it was given and what it gave.
    """
    try:
        result = function(*given)
    except Exception as error:
        cause, fault = error, f"raised {type(error).__name__}: {error}"
    else:
        try:
            return convert(result)
        except (TypeError, ValueError) as error:
            cause, fault = error, f"gave {brief(result)}, but it must give {wanted}"
    raise InputError(f"{name_of(function)}({', '.join(map(brief, given))}) {fault}") from cause


@contextmanager
def stored(file: Path, kind: str) -> Iterator[Callable[[object], None]]:
    """Around code that reads a `kind` of file. Any error, or a false `require`, means damage."""
    damaged = InputError(f"{file} is cut short or damaged, or is not {kind}")

    def require(holds: object) -> None:
        if not holds:
            raise damaged

    try:
        file.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read {file}: {error.strerror}") from None
    try:
        yield require
    except (InputError, MemoryError):
        raise
    except Exception as error:  # a library raises whatever the damage happens to trip
        raise damaged from error


def check_version(what: object, found: object, newest: int) -> None:
    """Refuse a stored format's version unless it is one that this bfkit reads."""
    if found not in range(1, newest + 1):
        raise InputError(
            f"{what} has format version {found!r:.40}, and this bfkit reads up to {newest}: "
            "upgrade bfkit"
        )
