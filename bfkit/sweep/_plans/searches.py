"""Searches for BF programs: a plan's tasks, methods, settings and seeds as runs, and one run."""

import functools
import json
import tempfile
from pathlib import Path
from typing import Any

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
from bfkit.bf.result import Result
from bfkit.bf.task import Case
from bfkit.errors import InputError
from bfkit.sweep._plans import grid
from bfkit.sweep._plans.grid import Run

# Raise a method's number when its code changes what it finds from the same settings and seed.
REVISIONS = dict.fromkeys(METHODS, 1) | {"solve": 2}

_ENTRIES = ["tasks", "methods", "seeds", "budget", "seconds", "preset", "settings", "grid"]
_ENTRIES += ["start", "together"]
_BUILT_IN = (*bf.PAPER_TASKS, *bf.WARM_UP_TASKS)
_FLAGS = {"yes": True, "on": True, "no": False, "off": False}


def expand(plan: dict[str, Any], folder: Path) -> list[Run]:
    grid.check_names("entry", plan, _ENTRIES)
    limits = _limits(plan)
    tasks = _tasks(plan.get("tasks"), folder)
    seeds = grid.seeds(plan.get("seeds", 1))
    together = validate.flag("together", _flag(plan.get("together", False)))
    if together:
        tasks = {"+".join(tasks): {"together": list(tasks.values())}}
    variants = _variants(plan, folder, limits["budget"], len(tasks) * len(seeds), together)
    for _, _, only in variants.values():
        grid.check_names("each of a method's own tasks", only, tasks)
    digests = {name: grid.digest(task) for name, task in tasks.items()}
    runs = []
    for seed in seeds:
        for name, task in tasks.items():
            for label, (variant, whereabouts, only) in variants.items():
                if only and name not in only:
                    continue
                job = {**variant, **limits, "seed": seed}
                labels = {"task": name, "method": job["method"], "variant": label, "seed": seed}
                key = grid.digest({**job, "task": digests[name]})
                runs.append(Run(key, labels | limits, {**job, **whereabouts, "task": task}))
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
            tasks[name] = _as_data(task, built_in=None if is_file else name)
    return tasks


def _as_data(task: bf.Task, built_in: str | None) -> dict[str, Any]:
    """A built-in task's name stands for its sampler, which cannot travel."""
    cases = {"cases": files.plain(task.cases), "held_out": files.plain(task.held_out)}
    return {"built_in": built_in, "base": task.base, **cases}


def _variants(
    plan: dict[str, Any], folder: Path, budget: int | None, repeats: int, together: bool
) -> dict[str, tuple[dict[str, Any], dict[str, str], list[str]]]:
    """Each method at each point of the grid, by its label: its start's place and its own tasks."""
    shared = grid.mapping("settings", plan.get("settings"))
    if "preset" in plan:
        shared = {"preset": validate.choice("preset", plan["preset"], PRESETS), **shared}
    if "start" in plan or (together and "start" not in grid.mapping("grid", plan.get("grid"))):
        shared = {"start": plan.get("start", "pretrained"), **shared}
    load = functools.cache(as_model)
    entries = grid.listed("methods", plan.get("methods"))
    points = grid.points(plan.get("grid"), shared, repeats * len(entries))
    variants = {}
    for entry in entries:
        own = dict(entry) if isinstance(entry, dict) else {"method": entry}
        if "method" not in own:
            raise InputError(f"write a method's own settings as {{method: pqt, ...}}, not {entry}")
        method = validate.choice("method", own.pop("method"), REVISIONS)
        only = grid.listed("a method's tasks", own.pop("tasks")) if "tasks" in own else []
        if method == "solve" and own:
            raise InputError(f"solve has no settings; remove {', '.join(own)}")
        if method == "solve" and together:
            raise InputError("solve works on one task at a time; remove it or `together:`")
        for point in [{}] if method == "solve" else points:
            given, shown = shared | point | own, point | own
            start = given.pop("start", None)
            if method not in NETWORK_METHODS and "start" not in own:
                start = None
            model, whereabouts = None, {}
            if start is not None:
                whereabouts = {"start_from": _whereabouts(start, folder)}
                model, shown = load(whereabouts["start_from"]), {"start": start} | shown
            settings = (
                {} if method == "solve" else _resolved(method, given, budget, model, together)
            )
            variant = {"method": method, "revision": REVISIONS[method], "settings": settings}
            variant |= {"start": model.digest} if model else {}
            variants[f"{method} {grid.describe(shown)}".strip()] = variant, whereabouts, only
    if list(variants) == ["solve"] and (plan.get("settings") or plan.get("grid")):
        raise InputError("solve has no settings; remove `settings:` and `grid:`")
    return variants


def _whereabouts(start: object, folder: Path) -> str:
    if not isinstance(start, str):
        raise InputError(f"start must be `pretrained` or a saved model's path, not {brief(start)}")
    return start if start == "pretrained" else str((folder / Path(start).expanduser()).resolve())


def _resolved(
    method: str, given: dict[str, Any], budget: int | None, model: bf.Model | None, together: bool
) -> dict[str, Any]:
    """Every setting spelled out, so that a result outlives neither a preset nor a default."""
    for name in given:
        if name in ("seed", "task", "method", *_ENTRIES) and name != "preset":
            raise InputError(f"{name} is no setting; use the plan's own {', '.join(_ENTRIES[:5])}")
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


def _rebuilt(data: dict[str, Any]) -> bf.Task:
    if data["built_in"] is None:
        return bf.Task("task", data["base"], data["cases"], data["held_out"])
    task = bf.get_task(data["built_in"])
    if _as_data(task, task.name) != data:
        raise InputError(f"this worker's {task.name} has other cases; install the client's bfkit")
    return task


def _start(job: dict[str, Any]) -> dict[str, bf.Model]:
    if "start" not in job:
        return {}
    model = as_model(job["start_from"])
    if model.digest != job["start"]:
        raise InputError(f"this worker's {job['start_from']} is another model than the plan's")
    return {"start": model}


def _search(task: bf.Task, method: str, settings: dict[str, Any], **more: Any) -> Result:
    if method == "solve":
        return bf.solve(task, progress=False, **more)
    # A stored run leaves out what is implied, even where a preset now has another value.
    return bf.train(task, method, progress=False, **more, **IMPLIED | settings)


@functools.cache
def _compile(job_text: str) -> None:
    # One task that stays unsolved and one that is solved at once, to reach every compiled call.
    job = json.loads(job_text)
    budget = 3 * job["settings"].get("batch_size", 1000)
    for task in (bf.get_task("reverse"), bf.Task("silence", 256, [Case([], [])])):
        _search(task, job["method"], job["settings"], budget=budget, seconds=None, **_start(job))


def warm_up(job: dict[str, Any]) -> None:
    """Compile what the job needs, so that its clock times the search alone."""
    needed = job.keys() & {"method", "settings", "start", "start_from"}
    _compile(json.dumps({name: job[name] for name in sorted(needed)}))


def execute(job: dict[str, Any]) -> tuple[dict[str, Any], float, dict[str, bytes]]:
    """The run's results, its seconds and the files that it made."""
    if REVISIONS[job["method"]] != job["revision"]:
        raise InputError(f"this worker has another {job['method']}; install the client's bfkit")
    more = {name: job[name] for name in ("budget", "seconds", "seed")} | _start(job)
    if "together" in job["task"]:
        return _execute_together(job, more)
    result = _search(_rebuilt(job["task"]), job["method"], job["settings"], **more)
    if result.interrupted:
        raise RuntimeError("the search was interrupted before its limit")
    results = {
        "solved": result.solved,
        "programs_to_solve": result.programs_to_solve,
        "seconds_to_solve": result.seconds_to_solve and round(result.seconds_to_solve, 4),
        "programs_run": result.programs_run,
        "program": result.program,
        "reward": round(bf.score(result.program, result.task).reward, 6),
        "held_out_accuracy": result.held_out_accuracy,
        "settings": job["settings"],
    }
    return files.plain(results), result.seconds, {}


def _execute_together(
    job: dict[str, Any], more: dict[str, Any]
) -> tuple[dict[str, Any], float, dict[str, bytes]]:
    tasks = map(_rebuilt, job["task"]["together"])
    result = bf.train_many(
        tasks, job["method"], progress=False, **more, **IMPLIED | job["settings"]
    )
    if result.interrupted:
        raise RuntimeError("the training was interrupted before its limit")
    results = {
        "solved": result.tasks.solved.all(),
        "tasks_solved": result.tasks.solved.sum(),
        "programs_run": result.programs_run,
        "reward": round(result.history.reward_mean.tail(20).mean(), 6),
        "settings": job["settings"],
    }
    with tempfile.TemporaryDirectory() as folder:
        result.model.save(path := Path(folder) / "model.safetensors")
        return files.plain(results), result.seconds, {path.name: path.read_bytes()}
