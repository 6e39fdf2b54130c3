"""The built-in tasks, each a rule and a sampler of inputs.

The rules of the 26 are those of Abolafia et al. (2018); the cases are drawn here.
"""

import itertools
import os
import zlib
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from random import Random
from typing import Any

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.bf._readers import read_task
from bfkit.bf.task import Task, between
from bfkit.errors import InputError

TaskLike = Task | str | os.PathLike[str]
Values = list[int]
Rule = Callable[[Values], Values]
_LONGER = {"shortest": 8, "longest": 24}


def _values(rng: Random, shortest: int = 1, longest: int = 6, below: int = 256) -> Values:
    return [between(rng, 1, below - 1) for _ in range(between(rng, shortest, longest))]


def _cells(rng: Random, count: int, base: int) -> Values:
    return [between(rng, 0, base - 1) for _ in range(count)]


def _with_a_one(rng: Random, **lengths: int) -> Values:
    values = [value + 1 for value in _values(rng, below=255, **lengths)]
    values[between(rng, 0, len(values) - 1)] = 1
    return values


def _with_many_ones(rng: Random, **lengths: int) -> Values:
    share = rng.random()
    return [1 if rng.random() < share else value for value in _values(rng, below=27, **lengths)]


def _two_runs(rng: Random, shortest: int = 1, longest: int = 5) -> Values:
    return [*_values(rng, shortest, longest), 0, *_values(rng, shortest, longest), 0]


def _numbered_runs(rng: Random, shortest: int = 1, longest: int = 6) -> Values:
    n = between(rng, 1, longest)
    runs = [[*_values(rng, 0, 3), 0] for _ in range(between(rng, max(n, shortest), longest))]
    return [n, *itertools.chain(*runs)]


def _slice_and_values(rng: Random, shortest: int = 2, longest: int = 15) -> Values:
    values = _values(rng, shortest, longest)
    start = between(rng, 0, len(values) - 1)
    return [start, between(rng, 0, len(values) - 1 - start), *values, 0]


def _repeats(rng: Random) -> Values:
    unused, values = [1, 2, 3, 4, 5, 6], []
    for _ in range(between(rng, 1, 4)):
        values += [unused.pop(between(rng, 0, len(unused) - 1))] * between(rng, 1, 4)
    return [*values, 0]


def _many_repeats(rng: Random) -> Values:
    values, length = [between(rng, 1, 6)], between(rng, *_LONGER.values())
    while len(values) < length:
        values.append(values[-1] if rng.random() < 0.6 else between(rng, 1, 6))
    return [*values, 0]


def _first_run(values: Values) -> Values:
    return values[: values.index(0)] if 0 in values else values


def _nth_run(n: int, values: Values) -> Values:
    for _ in range(n - 1):
        values = values[len(_first_run(values)) + 1 :]
    return [*_first_run(values), 0]


def _logic(bits: Values) -> Values:
    p, q, r = bits
    return [int((p and not r) or (not q and not r) or (not p and q and r))]


def _riffle(x: Values) -> Values:
    from_both_ends = [value for pair in zip(x[::-1], x) for value in pair]
    return from_both_ends[: len(x)] + [0] * (len(x) % 2)


def _without_repeats(x: Values) -> Values:
    return [*(value for value, _ in itertools.groupby(_first_run(x))), 0]


def _any_length(rule: Rule, sampler: Callable[..., Values], **options: Any) -> dict:
    """This and the next two give the arguments of `Task.from_function`."""
    return {"function": rule, "sampler": sampler, "longer": partial(sampler, **_LONGER)} | options


def _listwise(rule: Rule, longest: int = 6, below: int = 256) -> dict:
    sampler = partial(_values, longest=longest, below=below)
    return _any_length(lambda values: rule(_first_run(values)), sampler)


def _numbers(rule: Rule, count: int, base: int, **options: Any) -> dict:
    sampler = partial(_cells, count=count, base=base)
    return {"function": rule, "sampler": sampler, "base": base} | options


_SUMS = [[7, 0], [0, 3], [2, 1], [250, 6], [200, 99]]
_PAPER: dict[str, dict[str, Any]] = {
    "reverse": _listwise(lambda x: [*x[::-1], 0]),
    "remove-char": _any_length(lambda x: [*(v for v in _first_run(x) if v != 1), 0], _with_a_one),
    "count-char": _any_length(lambda x: [_first_run(x).count(1)], _with_many_ones, base=27),
    "add": _numbers(lambda pair: [sum(pair) % 256, 0], 2, 256, cases=9, include=_SUMS),
    "bool-logic": _numbers(_logic, 3, 2, include=list(itertools.product((0, 1), repeat=3))),
    "print-hello": _numbers(lambda _: [8, 5, 12, 12, 15], 0, 27),
    "echo-twice": _listwise(lambda x: [*x, 0] * 2),
    "echo-thrice": _listwise(lambda x: [*x, 0] * 3),
    "copy-reverse": _listwise(lambda x: [*x, 0, *x[::-1], 0, *x, 0]),
    "zero-cascade": _listwise(lambda x: [w for k, v in enumerate(x) for w in [v] + [0] * k]),
    "cascade": _listwise(lambda x: [v for n, v in enumerate(x, 1) for _ in range(n)] + [0], 6, 20),
    "shift-left": _listwise(lambda x: [*x[1:], *x[:1], 0]),
    "shift-right": _listwise(lambda x: [*x[-1:], *x[:-1], 0]),
    "riffle": _listwise(_riffle, 8, 20),
    "unriffle": _listwise(lambda x: [*x[1::2], *x[0::2][::-1], 0], 8, 20),
    "middle-char": _listwise(lambda x: [x[len(x) // 2] if len(x) % 2 else 0], 10),
    "remove-last": _listwise(lambda x: [*x[:-1], 0], 6, 20),
    "remove-last-two": _listwise(lambda x: [*x[:-2], 0], 6, 10),
    "echo-alternating": _listwise(lambda x: [*x[0::2], *x[1::2], 0], 8, 20),
    "echo-half": _listwise(lambda x: [*x[: len(x) // 2], 0], 9, 20),
    "length": _listwise(lambda x: [len(x)], 14),
    "echo-second-seq": _any_length(partial(_nth_run, 2), _two_runs),
    "echo-nth-seq": _any_length(lambda v: _nth_run(v[0], v[1:]), _numbered_runs),
    "substring": _any_length(lambda v: v[2 + v[0] :][: v[1]], _slice_and_values),
    "divide-2": _numbers(lambda v: [v[0] // 2], 1, 256),
    "dedup": _any_length(_without_repeats, _repeats, longer=_many_repeats),
}
_THREE_LETTERS = partial(_values, shortest=3, longest=3, below=27)
_WARM_UPS: dict[str, dict[str, Any]] = {
    "count-up": _numbers(lambda v: [(v[0] + k) % 27 for k in range(6)], 1, 27, cases=8),
    "print-8-9": _numbers(lambda _: [8, 9], 0, 27),
    "reverse-three": _numbers(lambda v: v[::-1], 3, 27, cases=8, sampler=_THREE_LETTERS),
    "echo": _listwise(lambda x: [*x, 0]),
}

PAPER_TASKS = tuple(_PAPER)
WARM_UP_TASKS = tuple(_WARM_UPS)
DEFINITIONS = _PAPER | _WARM_UPS


@cache
def _build(name: str) -> Task:
    return Task.from_function(name=name, seed=zlib.crc32(name.encode()), **DEFINITIONS[name])


def get_task(name: str) -> Task:
    """A copy of one of `PAPER_TASKS` or `WARM_UP_TASKS`, with the same cases on every machine."""
    return replace(_build(validate.choice("task", name, DEFINITIONS)))


def as_task(task: TaskLike) -> Task:
    """A Task as it is, a built-in task by its name, or a task file by its path."""
    if isinstance(task, Task):
        return task
    if not isinstance(task, str | os.PathLike):
        raise InputError(f"task must be a Task, a task's name or a file's path, not {brief(task)}")
    is_word = isinstance(task, str) and Path(task).stem == task and not os.path.isfile(task)
    return get_task(str(task)) if is_word or task in DEFINITIONS else read_task(task)


def without_copying(task: TaskLike) -> Task:
    """As `as_task`, for a caller that shows the cases to nobody. Copying would slow it down."""
    return _build(task) if isinstance(task, str) and task in DEFINITIONS else as_task(task)
