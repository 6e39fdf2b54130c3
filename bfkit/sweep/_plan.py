"""What both kinds of plan share: their YAML, lists, grids and seeds, and the runs they become.

A plan is YAML 1.2, so `1e-4` is a number and `no` is text.
"""

import hashlib
import itertools
import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ruamel.yaml import YAML, YAMLError, events
from ruamel.yaml.error import MarkedYAMLError

from bfkit._support import files, validate
from bfkit._support.validate import brief
from bfkit.errors import InputError

MOST_DEPTH, MOST_VALUES, MAX_RUNS = 20, 200_000, 100_000

Table = dict[str, Any]
Finished = tuple[Table, float, dict[str, bytes]]  # a run's results, its seconds and its files


class Run(NamedTuple):
    key: str  # a digest of everything that decides the result
    labels: Table  # the columns that say which run this is
    job: Table  # all that a worker needs, as plain data


def _check(parsed: Iterable[events.Event]) -> None:
    """Refuse what would be too large with its aliases spelled out, before anything is built."""
    sizes: dict[str, int] = {}
    opened: list[tuple[str, int]] = []
    total, after_comma = 0, -1
    for event in parsed:
        line = f"line {event.start_mark.line + 1}"
        if isinstance(event, events.CollectionStartEvent):
            opened.append((event.anchor, total))
            sizes[event.anchor] = MOST_VALUES  # until it ends, so that it cannot hold itself
            total += 1
        elif isinstance(event, events.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = total - before
        elif isinstance(event, events.AliasEvent):
            total += sizes.get(event.anchor, 1)
        elif isinstance(event, events.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 100
            total += sizes[event.anchor]
            if event.start_mark.index == after_comma and re.fullmatch(r"0\d\d", event.value):
                raise InputError(
                    f"{line}: the comma before {event.value} starts a new item; "
                    "write large numbers as 2000000, 2_000_000 or 2e6"
                )
            after_comma = event.end_mark.index + 1
        if len(opened) > MOST_DEPTH:
            raise InputError(f"{line}: lists and mappings may nest only {MOST_DEPTH} deep")
        if total > MOST_VALUES:
            raise InputError(f"{line}: with its aliases, the plan passes {MOST_VALUES:,} values")


def _plain(value: object) -> object:
    """`value` in JSON's types, which are all that a run's key and its worker can take."""
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            wrong = next(key for key in value if not isinstance(key, str))
            raise InputError(f"expected a name before the colon, not {brief(wrong)}")
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_plain, value))
    return value if isinstance(value, str | int | float | None) else str(value)


def parse(text: str) -> object:
    """The one document in `text`, or an InputError that names the line."""
    try:
        _check(YAML(typ="safe", pure=True).parse(text))
        loaded = YAML(typ="safe", pure=True).load_all(text)
        documents = [_plain(document) for document in loaded if document is not None]
    except MarkedYAMLError as error:
        mark, problem = error.problem_mark or error.context_mark, f"{error.problem!s:.100}"
        advice = " (indent with spaces, not tabs)" if "\\t" in problem else ""
        problem = problem.partition(" with value")[0]
        raise InputError(f"line {mark.line + 1} is not YAML: {problem}{advice}") from None
    except InputError:
        raise
    except (YAMLError, ValueError, TypeError, LookupError, RecursionError) as error:
        raise InputError(f"this cannot be read as YAML: {brief(str(error))}") from None
    if len(documents) > 1:
        raise InputError("there are several documents, split by ---; keep one plan to a file")
    return documents[0] if documents else None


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
    item, count = Counter(map(repr, values)).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} lists {item:.80} twice")
    return values


def mapping(name: str, value: object) -> Table:
    if value is not None and not isinstance(value, dict):
        raise InputError(f"{name} must hold `name: value` pairs, not {brief(value)}")
    return value or {}


def seeds(value: object) -> list[int]:
    """A count (3 means 0, 1, 2) or a list."""
    if not isinstance(value, list):
        return list(range(validate.whole("seeds (a count, or a list)", value, 1, MAX_RUNS)))
    return listed("seeds", [validate.whole("each seed", seed, 0) for seed in value])


def points(grid: object, fixed: Mapping[str, object], repeats: int) -> list[Table]:
    """Every combination of the grid's values. Each will be run `repeats` times."""
    axes = {name: listed(name, values) for name, values in mapping("grid", grid).items()}
    for name in axes.keys() & fixed.keys():
        raise InputError(f"{name} is both fixed and in the grid; keep one")
    count = repeats * math.prod(len(values) for values in axes.values())
    validate.at_most("the plan", count, MAX_RUNS, "runs", "split it")
    return [dict(zip(axes, values)) for values in itertools.product(*axes.values())]


def describe(values: Mapping[str, object]) -> str:
    return " ".join(f"{name}={value}" for name, value in values.items())
