"""What both kinds of plan share: lists, grids, seeds, and the run that each point becomes."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bfkit._support import files, validate
from bfkit._support.validate import brief
from bfkit.errors import InputError

MAX_RUNS = 100_000


@dataclass(frozen=True)
class Run:
    """One unit of work. It holds plain data only, since it travels to a worker."""

    key: str
    """A digest of everything that decides the result."""
    labels: Mapping[str, object]
    """The columns that say which run this is."""
    job: dict[str, Any] = field(repr=False)
    """All that a worker needs."""
    earlier_keys: Sequence[str] = ()
    """Its keys at earlier revisions of its method."""


def digest(value: object) -> str:
    text = json.dumps(files.plain(value), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def check_names(kind: str, given: Iterable[str], allowed: Iterable[str]) -> None:
    for name in given:
        validate.choice(kind, name, allowed)


def listed(name: str, value: object) -> list[Any]:
    """A list without repeats; a single value stands for a list of one."""
    values = value if isinstance(value, list) else [value]
    if not values or None in values:
        raise InputError(f"{name} needs at least one value, and none of them blank")
    seen = set()
    for item in values:
        if repr(item) in seen:
            raise InputError(f"{name} lists {brief(item)} twice")
        seen.add(repr(item))
    return values


def mapping(name: str, value: object) -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise InputError(f"{name} must hold `name: value` pairs, not {brief(value)}")
    return value or {}


def seeds(value: object) -> list[int]:
    """A count (3 means 0, 1, 2) or a list."""
    if not isinstance(value, list):
        return list(range(validate.whole("seeds (a count, or a list)", value, 1, MAX_RUNS)))
    return listed("seeds", [validate.whole("each seed", seed, 0) for seed in value])


def points(grid: object, fixed: Mapping[str, object], repeats: int) -> list[dict[str, Any]]:
    """Every combination of the grid's values. Each will be run `repeats` times."""
    axes = {name: listed(name, values) for name, values in mapping("grid", grid).items()}
    for name in axes:
        if name in fixed:
            raise InputError(f"{name} is both fixed and in the grid; keep one")
    count = repeats * math.prod(len(values) for values in axes.values())
    if count > MAX_RUNS:
        raise InputError(f"the plan has {count:,} runs; split it into plans of {MAX_RUNS:,}")
    return [dict(zip(axes, values)) for values in itertools.product(*axes.values())]


def describe(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())
