"""One run of a plan of searches, on a worker."""

import functools
import json
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from bfkit import bf
from bfkit._support import files
from bfkit.bf._training.settings import IMPLIED
from bfkit.bf._training.start import as_model
from bfkit.bf.result import Result
from bfkit.bf.task import Case
from bfkit.errors import InputError
from bfkit.sweep._plans import own_code
from bfkit.sweep._plans.searches import REVISIONS, as_data

SHORT_RUN = 100_000  # programs
Finished = tuple[dict[str, Any], float, dict[str, bytes]]  # results, seconds, the files made


def _rebuilt(data: dict[str, Any]) -> bf.Task:
    if data["built_in"] is None:
        return bf.Task("task", data["base"], data["cases"], data["held_out"])
    task = bf.get_task(data["built_in"])
    if as_data(task, task.name) != data:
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
    budget = 3 * job["settings"].get("batch_size", 1000) * job["settings"].get("workers", 1)
    for task in (bf.get_task("reverse"), bf.Task("silence", 256, [Case([], [])])):
        _search(task, job["method"], job["settings"], budget=budget, seconds=None, **_start(job))


def _warm_up(job: dict[str, Any]) -> None:
    """Compile what the job needs, so that its clock times the search alone."""
    needed = job.keys() & {"method", "settings", "start", "start_from"}
    if job["method"] in REVISIONS:
        _compile(json.dumps({name: job[name] for name in sorted(needed)}))


def _can_resume(job: dict[str, Any]) -> bool:
    """Timed and short runs should not pay for saving, and a user's function may hold state."""
    is_long = job["seconds"] is None and job["budget"] > SHORT_RUN
    return is_long and job["method"] != "solve" and "code" not in job


def execute(job: dict[str, Any]) -> Finished:
    if REVISIONS.get(job["method"], 1) != job["revision"]:
        raise InputError(f"this worker has another {job['method']}; install the client's bfkit")
    _warm_up(job)
    more = {name: job[name] for name in ("budget", "seconds", "seed")} | _start(job)
    if "checkpoint" in job and _can_resume(job):
        more["checkpoint"] = job["checkpoint"]
    with ExitStack() as stack:
        for role, code in job.get("code", {}).items():
            function = stack.enter_context(own_code.loaded(code))
            more[role] = function if role == "method" else own_code.taking_a_task(function)
        stack.enter_context(threadpool_limits(1))  # last, since the rest may load another BLAS
        return (_execute_together if "together" in job["task"] else _execute_one)(job, more)


def _execute_one(job: dict[str, Any], more: dict[str, Any]) -> Finished:
    task = _rebuilt(job["task"])
    for role in more.keys() & {"reward", "batch_reward"}:
        more[role] = functools.partial(more[role], task=bf.Task("task", task.base, task.cases))
    if "method" in more:
        result = bf.search_with(task, **more, **job["settings"])
    else:
        result = _search(task, job["method"], job["settings"], **more)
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
        "longer_accuracy": result.longer_accuracy,
        "settings": job["settings"],
    }
    return files.plain(results), result.seconds, {}


def _execute_together(job: dict[str, Any], more: dict[str, Any]) -> Finished:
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
