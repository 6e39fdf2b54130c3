"""Searches for BF programs: a plan's tasks, methods, settings and seeds as runs."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

from bfkit import bf
from bfkit._support import files, validate
from bfkit._support.validate import brief
from bfkit.bf._training.presets import (
    METHODS,
    NETWORK_METHODS,
    PRESETS,
    resolve,
    resolve_many,
    within_budget,
)
from bfkit.bf._training.settings import IMPLIED
from bfkit.bf._training.start import as_model
from bfkit.bf.own_method import check_method
from bfkit.errors import InputError
from bfkit.sweep._plans import grid, own_code
from bfkit.sweep._plans.grid import Run

# Raise a method's number when its code changes what it finds from the same settings and seed.
REVISIONS = dict.fromkeys(METHODS, 1) | {"solve": 4}

_ENTRIES = ["tasks", "methods", "seeds", "budget", "seconds", "preset", "settings", "grid"]
_REWARDS = ["reward", "batch_reward"]
_ENTRIES += ["start", "together", *_REWARDS]
_BUILT_IN = (*bf.PAPER_TASKS, *bf.WARM_UP_TASKS)
_FLAGS = {"yes": True, "on": True, "no": False, "off": False}


class _Variant(NamedTuple):
    job: dict[str, Any]  # all of it is in the key
    whereabouts: dict[str, str]  # of its starting model
    only: list[str]  # its own tasks, if it has any


def expand(plan: dict[str, Any], folder: Path) -> list[Run]:
    grid.check_names("entry", plan, _ENTRIES)
    limits = _limits(plan)
    tasks = _tasks(plan.get("tasks"), folder)
    seeds = grid.seeds(plan.get("seeds", 1))
    together = validate.flag("together", _flag(plan.get("together", False)))
    if together:
        tasks = {"+".join(tasks): {"together": list(tasks.values())}}
    variants = _variants(plan, folder, limits["budget"], len(tasks) * len(seeds), together)
    for variant in variants.values():
        grid.check_names("task of a method", variant.only, tasks)
    digests = {name: grid.digest(task) for name, task in tasks.items()}
    runs = []
    for seed in seeds:
        for name, task in tasks.items():
            for label, (own, whereabouts, only) in variants.items():
                if only and name not in only:
                    continue
                job = {**own, **limits, "seed": seed}
                labels = {"task": name, "method": job["method"], "variant": label, "seed": seed}
                *earlier, key = (
                    grid.digest({**job, "task": digests[name], "revision": revision})
                    for revision in range(1, job["revision"] + 1)
                )
                runs.append(Run(key, labels | limits, job | whereabouts | {"task": task}, earlier))
    return runs


def _flag(value: object) -> object:
    return _FLAGS.get(value.lower(), value) if isinstance(value, str) else value


def _limits(plan: dict[str, Any]) -> dict[str, Any]:
    budget, seconds = plan.get("budget"), plan.get("seconds")
    if budget is None and seconds is None:
        raise InputError("give each run a limit: `budget:` in programs, `seconds:`, or both")
    return {
        "budget": None if budget is None else validate.whole("budget", budget, 1),
        "seconds": None if seconds is None else validate.number("seconds", seconds, 0.001),
    }


def _tasks(given: object, folder: Path) -> dict[str, dict[str, Any]]:
    tasks: dict[str, dict[str, Any]] = {}
    for entry in grid.listed("tasks", given):
        if not isinstance(entry, str):
            raise InputError(f"each task must be a name or a file's path, not {brief(entry)}")
        for wanted in bf.PAPER_TASKS if entry == "all" else [entry]:
            path = folder / Path(wanted).expanduser()
            is_file = wanted not in _BUILT_IN and (path.is_file() or path.suffix != "")
            task = bf.read_task(path) if is_file else bf.get_task(wanted)
            task.check_printable()
            name = wanted if is_file else task.name
            if name in tasks:
                raise InputError(f"tasks lists {name!r} twice")
            tasks[name] = as_data(task, built_in=None if is_file else name)
    return tasks


def as_data(task: bf.Task, built_in: str | None) -> dict[str, Any]:
    """A built-in task's name stands for its sampler, which cannot travel."""
    cases = {"cases": files.plain(task.cases), "held_out": files.plain(task.held_out)}
    return {"built_in": built_in, "base": task.base, **cases}


def _variants(
    plan: dict[str, Any], folder: Path, budget: int | None, repeats: int, together: bool
) -> dict[str, _Variant]:
    """Each method at each point of the grid, by its label."""
    shared = grid.mapping("settings", plan.get("settings"))
    shared = {name: plan[name] for name in ("start", *_REWARDS) if name in plan} | shared
    if "preset" in plan:
        shared = {"preset": validate.choice("preset", plan["preset"], PRESETS), **shared}
    if together and "start" not in grid.mapping("grid", plan.get("grid")):
        shared = {"start": "pretrained", **shared}
    load = functools.cache(as_model)
    entries = grid.listed("methods", plan.get("methods"))
    points = grid.points(plan.get("grid"), shared, repeats * len(entries))
    variants = {}
    for entry in entries:
        method, own, only = _method(entry, together)
        for point in [{}] if method == "solve" else points:
            given, shown = ({} if method == "solve" else shared) | point | own, point | own
            named = {role: name for role in _REWARDS if (name := given.pop(role, None))}
            if len(named) > 1:
                raise InputError("give reward or batch_reward, not both")
            start, shown = given.pop("start", None), named | shown
            model, whereabouts = None, {}
            if start is not None and (method in NETWORK_METHODS or "start" in own):
                whereabouts = {"start_from": _whereabouts(start, folder)}
                model, shown = load(whereabouts["start_from"]), {"start": start} | shown
            if method not in REVISIONS:
                named["method"] = method
                given.pop("preset", None)
            elif method != "solve":
                given = _resolved(method, given, budget, model, together)
            job = {"method": method, "revision": REVISIONS.get(method, 1), "settings": given}
            job |= {"start": model.digest} if model else {}
            job |= {"code": _checked_code(named, folder, given)} if named else {}
            variants[f"{method} {grid.describe(shown)}".strip()] = _Variant(job, whereabouts, only)
    if list(variants) == ["solve"] and any(map(plan.get, ("settings", "grid", *_REWARDS))):
        raise InputError("solve has no settings; remove `settings:`, `grid:` and any reward")
    return variants


def _method(entry: object, together: bool) -> tuple[str, dict[str, Any], list[str]]:
    """An entry of `methods`: its name, its own settings and its own tasks."""
    own: dict[str, Any] = dict(entry) if isinstance(entry, dict) else {"method": entry}
    if "method" not in own:
        raise InputError(
            "write a method's own settings as {method: pqt, ...}, and a function as "
            f"file.py:function with no space, not {brief(entry)}"
        )
    method = own.pop("method")
    if not own_code.is_named(method):
        validate.choice("method", method, REVISIONS)
    only = grid.listed("a method's tasks", own.pop("tasks")) if "tasks" in own else []
    if method == "solve" and own:
        raise InputError(f"solve has no settings; remove {', '.join(own)}")
    if method not in METHODS and together:
        raise InputError(f"{method} works on one task at a time; remove it or `together:`")
    if method not in METHODS and "start" in own:
        raise InputError(f"start is for methods with a network of ours, and not for {method}")
    return method, own, only


def _checked_code(
    named: dict[str, str], folder: Path, settings: dict[str, Any]
) -> dict[str, own_code.Code]:
    code = {role: own_code.read(name, folder) for role, name in named.items()}
    for role, each in code.items():
        with own_code.loaded(each) as function:
            if role == "method":
                _refuse_entries(settings)
                check_method(function, settings)
            else:
                own_code.taking_a_task(function)
    return code


def _refuse_entries(settings: dict[str, Any]) -> None:
    for name in settings:
        if name in ("seed", "task", "method", *_ENTRIES) and name != "preset":
            raise InputError(f"{name} is no setting; use the plan's own {', '.join(_ENTRIES[:5])}")


def _whereabouts(start: object, folder: Path) -> str:
    if not isinstance(start, str):
        raise InputError(f"start must be `pretrained` or a saved model's path, not {brief(start)}")
    return start if start == "pretrained" else str((folder / Path(start).expanduser()).resolve())


def _resolved(
    method: str, given: dict[str, Any], budget: int | None, model: bf.Model | None, together: bool
) -> dict[str, Any]:
    """Every setting spelled out, so that a result outlives neither a preset nor a default."""
    _refuse_entries(given)
    settings: dict[str, Any] = {name: _flag(value) for name, value in given.items()}
    try:
        if together:
            resolved = resolve_many(method, model, **settings)
        else:
            resolved = resolve(method, settings.pop("preset", "classroom"), model, **settings)
    except ValueError as error:
        meant_an_axis = str(error).endswith("]") and "must be a" in str(error)
        advice = "; to try several values, list them under `grid:`" if meant_an_axis else ""
        raise InputError(f"{error}{advice}") from None
    if budget is not None:
        resolved = within_budget(resolved, budget, "batch_size" in given)
    return {name: value for name, value in resolved.items() if (name, value) not in IMPLIED.items()}
