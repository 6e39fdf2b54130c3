"""A plan of searches for BF programs: its runs, and how a worker executes one."""

import functools
import itertools
import json
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bfkit import bf
from bfkit._support import files, validate
from bfkit._support.validate import brief
from bfkit.bf.model import as_model
from bfkit.bf.own_method import check_method
from bfkit.bf.settings import IMPLIED, METHODS, NETWORK, check_name, resolve, spelled_out, used_by
from bfkit.errors import InputError
from bfkit.sweep import _own_code, _plan
from bfkit.sweep._plan import Finished, Run, Table

# Raise a method's number when its code changes what it finds from the same settings and seed.
REVISIONS = dict.fromkeys(METHODS, 1) | {"solve": 4}
SHORT_RUN, CURVE_POINTS = 100_000, 20

_REWARDS = ["reward", "batch_reward"]
_SHARED = ["preset", "start", "advantage", *_REWARDS]  # entries that count as settings
_ENTRIES = ["tasks", "methods", "seeds", "budget", "seconds", "settings", "grid", "together"]
_FLAGS = {"yes": True, "on": True, "no": False, "off": False}


def expand(plan: Table, folder: Path) -> list[Run]:
    """Seed by seed, so that a sweep stopped early holds whole seeds."""
    _plan.check_names("entry", plan, _ENTRIES + _SHARED)
    budget, seconds = plan.get("budget"), plan.get("seconds")
    if budget is None and seconds is None:
        raise InputError("give each run a limit: `budget:` in programs, `seconds:`, or both")
    limits: Table = {
        "budget": None if budget is None else validate.whole("budget", budget, 1),
        "seconds": None if seconds is None else validate.number("seconds", seconds, 0.001),
    }
    tasks, seeds = _tasks(plan.get("tasks"), folder), _plan.seeds(plan.get("seeds", 1))
    if together := validate.flag("together", _flag(plan.get("together", False))):
        tasks = {"+".join(tasks): {"together": list(tasks.values())}}
    variants, wanted, load = {}, set(), functools.cache(as_model)
    for label, method, given, only in _variants(plan, len(tasks) * len(seeds), together):
        _plan.check_names("task of a method", only, tasks)
        variants[label] = _job(method, given, folder, limits["budget"], together, load)
        wanted |= {(label, name) for name in only or tasks}
    digests = {name: _plan.digest(task) for name, task in tasks.items()}
    runs = []
    for seed, name, label in itertools.product(seeds, tasks, variants):
        if (label, name) in wanted:
            job = variants[label]
            labels = {"task": name, "method": job["method"], "variant": label, "seed": seed}
            job = job | limits | {"seed": seed, "task": digests[name], "cases": tasks[name]}
            runs.append(Run(_key(job), labels | limits, job))
    return runs


def _key(job: Table) -> str:
    """A digest of all that decides the result. Settings at their implied values are left out."""
    names = "method", "revision", "start", "code", "budget", "seconds", "seed", "task"
    implied = IMPLIED.items() if job["method"] in METHODS else ()
    settings = dict(pair for pair in job["settings"].items() if pair not in implied)
    return _plan.digest({name: job[name] for name in names if name in job} | {"settings": settings})


def earlier_keys(runs: list[Run], records: list[Table]) -> dict[str, str]:
    """For a run's key, that of its record from an earlier revision of its method or preset."""
    keys, found = {record["key"] for record in records}, {}
    stored = {repr(s): s for r in records if isinstance(s := r["results"].get("settings"), dict)}
    for (key, _, job), settings in itertools.product(runs, stored.values()):
        for revision in range(1, job.get("revision", 1)):
            earlier = _key(job | {"revision": revision, "settings": settings})
            used = spelled_out(job["method"], settings) if earlier in keys else None
            if used is not None and all(used.get(n) == job["settings"][n] for n in job["given"]):
                found[key] = earlier
    return found


def _revision(method: str, settings: Table) -> int:
    # A KL term has another gradient since revision 2, and the presets with a target are new.
    is_changed = method in METHODS and any(map(settings.get, ("kl_weight", "target_entropy")))
    return REVISIONS.get(method, 1) + is_changed


def _flag(value: object) -> object:
    return _FLAGS.get(value.lower(), value) if isinstance(value, str) else value


def _tasks(given: object, folder: Path) -> dict[str, Table]:
    tasks: dict[str, Table] = {}
    for entry in _plan.listed("tasks", given):
        if not isinstance(entry, str):
            raise InputError(f"each task must be a name or a file's path, not {brief(entry)}")
        for wanted in bf.PAPER_TASKS if entry == "all" else [entry]:
            path = folder / validate.path("task", wanted)
            is_ours = wanted in (*bf.PAPER_TASKS, *bf.WARM_UP_TASKS)
            is_file = not is_ours and (path.is_file() or path.suffix != "")
            task = bf.read_task(path) if is_file else bf.get_task(wanted)
            task.check_printable()
            if (name := wanted if is_file else task.name) in tasks:
                raise InputError(f"tasks lists {name!r} twice")
            tasks[name] = _as_data(task, built_in=None if is_file else name)
    return tasks


def _as_data(task: bf.Task, built_in: str | None) -> Table:
    """A built-in task's name stands for its sampler, which cannot travel."""
    cases = {"cases": files.plain(task.cases), "held_out": files.plain(task.held_out)}
    return {"built_in": built_in, "base": task.base, **cases}


def _uses(method: str, name: str) -> bool:
    if name in ("seed", "task", "method", *_ENTRIES):
        raise InputError(f"{name} is no setting; use the plan's own {', '.join(_ENTRIES[:5])}")
    if method not in METHODS:  # a user's own takes whatever is not about our networks
        return method != "solve" and name not in ("preset", "start", "advantage")
    if name == "start":
        return method in NETWORK
    return name in ("preset", *_REWARDS) or check_name(name) in used_by(method)


def _variants(plan: Table, repeats: int, together: bool) -> Iterator[tuple[str, str, Table, list]]:
    """Each method at each point of the grid: its label, method, settings and own tasks."""
    shared = {name: plan[name] for name in _SHARED if name in plan}
    shared |= _plan.mapping("settings", plan.get("settings"))
    entries = _plan.listed("methods", plan.get("methods"))
    points = _plan.points(plan.get("grid"), shared, repeats * len(entries))
    unused = {*shared, *points[0]} - {"preset"}
    for entry in entries:
        own: Table = dict(entry) if isinstance(entry, dict) else {"method": entry}
        if (method := own.pop("method", None)) is None:
            raise InputError(
                "write a method's own settings as {method: pqt, ...}, and a function as "
                f"file.py:function with no space, not {brief(entry)}"
            )
        if not _own_code.is_named(method):
            validate.choice("method", method, REVISIONS)
        if together and method not in METHODS:
            raise InputError(f"{method} works on one task at a time; remove it or `together:`")
        only = _plan.listed("a method's tasks", own.pop("tasks")) if "tasks" in own else []
        if wrong := [name for name in own if not _uses(method, name)]:
            raise InputError(f"{method} does not use {', '.join(wrong)}")
        for point in [{}] if method == "solve" else points:
            given = {name: value for name, value in (shared | point).items() if _uses(method, name)}
            unused -= given.keys()
            given = ({"start": "pretrained"} if together else {}) | given | own
            shown = {n: v for n, v in given.items() if _own_code.is_named(v) and n in _SHARED}
            shown = ({"start": given["start"]} if given.get("start") else {}) | shown
            yield f"{method} {_plan.describe(shown | point | own)}".strip(), method, given, only
    if unused:
        raise InputError(f"none of the plan's methods uses {', '.join(sorted(unused))}")


def _job(
    method: str, given: Table, folder: Path, budget: int | None, together: bool, load: Callable
) -> Table:
    """Check one variant, and spell out every setting, so that no result depends on a preset."""
    job: Table = {"method": method, "given": ()}
    named = {role: name for role in _REWARDS if (name := given.pop(role, None))}
    if len(named) > 1:
        raise InputError("give reward or batch_reward, not both")
    own = {"method": method, "advantage": given.get("advantage")}
    named |= {role: name for role, name in own.items() if _own_code.is_named(name)}
    for role, name in named.items():
        job.setdefault("code", {})[role] = _own_code.read(name, folder)
        with _own_code.loaded(job["code"][role]) as function:
            if role == "method":
                check_method(function, given)
            elif role == "advantage":  # one update, so that a slip does not fail every run
                bf.train("echo", "grpo", budget=8, advantage=function, progress=False)
            else:
                _own_code.taking_a_task(function)
    model = None
    if (start := given.pop("start", None)) is not None:
        if not isinstance(start, str):
            raise InputError(f"start must be `pretrained` or a model's path, not {brief(start)}")
        path = str((folder / validate.path("start", start)).resolve())
        model = load(start := start if start == "pretrained" else path)
        job |= {"start_from": start, "start": model.digest}
    if method in METHODS:
        preset = None if together else given.pop("preset", "classroom")
        function_name = {"advantage": given.pop("advantage")} if "advantage" in named else {}
        given, job["given"] = {name: _flag(value) for name, value in given.items()}, tuple(given)
        try:
            given = resolve(method, preset, model, budget, given) | function_name
        except InputError as error:
            meant_an_axis = str(error).endswith("]") and "must be a" in str(error)
            advice = "; to try several values, list them under `grid:`" if meant_an_axis else ""
            raise InputError(f"{error}{advice}") from None
    return job | {"settings": given, "revision": _revision(method, given)}


def execute(job: Table) -> Finished:
    method, settings = job["method"], job["settings"]
    if _revision(method, settings) != job["revision"]:
        raise InputError(f"this worker has another {method}; install the client's bfkit")
    options = {name: job[name] for name in ("budget", "seconds", "seed")} | settings
    if "start" in job:
        options["start"] = as_model(job["start_from"])
        if options["start"].digest != job["start"]:
            raise InputError(f"this worker's {job['start_from']} is another model than the plan's")
    # Timed and short runs should not pay for saving, and a user's function may hold state.
    is_long = job["seconds"] is None and job["budget"] > SHORT_RUN
    if "checkpoint" in job and is_long and method in METHODS and "code" not in job:
        options["checkpoint"] = job["checkpoint"]
    if method in REVISIONS:
        ours = {n: v for n, v in settings.items() if n not in job.get("code", ())}
        _compile(method, json.dumps(ours), job.get("start_from"))
    tasks = list(map(_rebuilt, job["cases"].get("together", [job["cases"]])))
    with ExitStack() as stack:
        for role, code in job.get("code", {}).items():
            options[role] = stack.enter_context(_own_code.loaded(code))
            if role in _REWARDS:
                cases = bf.Task("task", tasks[0].base, tasks[0].cases)
                options[role] = _own_code.taking_a_task(options[role], cases)
        stack.enter_context(threadpool_limits(1))  # last, since the rest may load another BLAS
        if "together" in job["cases"]:
            result: Any = bf.train_many(tasks, method, progress=False, **options)
        else:
            result = _search(tasks[0], **{"method": method} | options)
    if result.interrupted:
        raise RuntimeError("the run was interrupted before its limit")
    results, outputs = (_of_many if "together" in job["cases"] else _of_one)(result)
    results |= {"programs_run": result.programs_run, "settings": settings, "curve": _curve(result)}
    return files.plain(results), result.seconds, outputs


def _rebuilt(data: Table) -> bf.Task:
    if data["built_in"] is None:
        return bf.Task("task", data["base"], data["cases"], data["held_out"])
    task = bf.get_task(data["built_in"])
    if _as_data(task, task.name) != data:
        raise InputError(f"this worker's {task.name} has other cases; install the client's bfkit")
    return task


def _search(task: bf.Task, method: Any, **options: Any) -> Any:
    if callable(method):
        return bf.search_with(task, method, **options)
    search = bf.solve if method == "solve" else functools.partial(bf.train, method=method)
    return search(task, progress=False, **options)


@functools.cache
def _compile(method: str, settings_text: str, start: str | None) -> None:
    """Compile before the clock starts, on a task that stays unsolved and one that does not."""
    settings = json.loads(settings_text) | ({"start": start} if start else {})
    budget = 3 * settings.get("batch_size", 1000) * settings.get("workers", 1)
    for task in (bf.get_task("reverse"), bf.Task("silence", 256, [([], [])])):  # type: ignore
        _search(task, method, budget=budget, seconds=None, **settings)


def _of_one(result: Any) -> tuple[Table, dict[str, bytes]]:
    reached = [bf.score(result.program, result.task).reward, *dict(result.task_rewards).values()]
    return {
        "solved": result.solved,
        "programs_to_solve": result.programs_to_solve,
        "seconds_to_solve": result.seconds_to_solve and round(result.seconds_to_solve, 4),
        "program": result.program,
        "reward": round(max(reached), 6),
        "held_out_accuracy": result.held_out_accuracy,
        "longer_accuracy": result.longer_accuracy,
    }, {}


def _of_many(result: Any) -> tuple[Table, dict[str, bytes]]:
    means = result.history.get("task_reward_mean", result.history.reward_mean)
    solved, costs = result.tasks.solved, result.tasks.programs_to_solve
    results = {"solved": solved.all(), "tasks_solved": solved.sum()}
    results["programs_to_solve"] = costs.max() if solved.all() else None
    with tempfile.TemporaryDirectory() as folder:
        result.model.save(path := Path(folder) / "model.safetensors")
        return results | {"reward": round(means.tail(20).mean(), 6)}, {path.name: path.read_bytes()}


def _curve(result: Any) -> Table:
    """A few points of the history, always with our reward, so that variants can be compared."""
    history = result.history
    counts = history.iloc[:, 0].to_numpy()  # of the programs run
    limits = np.unique(np.ceil(np.linspace(0, result.programs_run, CURVE_POINTS + 1)[1:]))
    columns = {name: history[name] for name in ("reward_mean", "entropy") if name in history}
    if "task_reward_mean" in history:
        columns["reward_mean"] = history.task_reward_mean
    window = max(1, len(history) // CURVE_POINTS)
    steps: Table = {
        name: (counts, c.rolling(window, min_periods=1).mean()) for name, c in columns.items()
    }
    if getattr(result, "task_rewards", None):
        steps["best_reward"] = tuple(zip(*result.task_rewards))
    elif (best := history.get("best_reward", history.get("reward"))) is not None and len(best):
        steps["best_reward"] = counts, best.cummax()
    return {"programs_run": limits.astype(int)} | {
        name: np.array(values)[np.maximum(np.searchsorted(at, limits, "right") - 1, 0)].round(4)
        for name, (at, values) in steps.items()
    }
