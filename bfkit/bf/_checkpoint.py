"""Checkpoints: a NumPy `.npz` archive of plain arrays, one of which holds a JSON header."""

import hashlib
import json
import time
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bfkit._support import files, validate
from bfkit._support.validate import brief
from bfkit.bf._run import Found, Learner, Rewarded, Run
from bfkit.bf.settings import IMPLIED
from bfkit.errors import InputError

FORMAT, VERSION = "bfkit training checkpoint", 1
_KIND = "a bfkit training checkpoint: move it away, or choose another file name"
_COUNTERS = ["programs_run", "columns", "restarts", "attempt_best", "attempt_improved_at"]
_COUNTERS += ["kept", "task_rewards"]
_FREE = ("stop_on_success", "max_solutions")  # a resumed run may change these
# Checkpoints with no entry "kept" were made when the preset for a model had other values of these.
_RETUNED = ["batch_size", "entropy_weight", "target_entropy", "restart_after"]
_RETUNED += ["learning_rate", "passes"]


def write(path: Path, header: dict[str, object], arrays: dict[str, np.ndarray]) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION} | header)
    members: dict[str, Any] = {"header": np.frombuffer(text.encode(), np.uint8)} | arrays
    with files.atomic(path) as file:
        np.savez(file, **members)


def read(path: Path) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    with validate.stored(path, _KIND) as require, path.open("rb") as file:
        require(not zipfile.ZipFile(file).testzip())  # every CRC, before anything is believed
        arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        header = json.loads(arrays.pop("header").tobytes())
        require(header["format"] == FORMAT)
    validate.check_version(path, header.get("version"), VERSION)
    return header, arrays


def _identity(run: Run) -> dict[str, object]:
    """Everything that decides a run's course."""
    cases = "".join(json.dumps([task.base, task.cases]) for task in run.tasks)
    about = {
        "method": run.settings.method,
        "function": "train_many" if run.settings.many else "train",
        "start": run.start_digest,
        "task": f"cases {hashlib.sha256(cases.encode()).hexdigest()[:16]}",
        "seed": run.seed,
        "reward": "the user's" if run.has_own_reward else "bfkit's",
    }
    settings = {name: value for name, value in run.settings.items() if name not in _FREE}
    return about | {name: "the user's" if callable(v) else v for name, v in settings.items()}


def _weights(learner: Learner) -> Iterator[tuple[str, np.ndarray]]:
    for folder, policy in (("weights", learner.policy), ("reference", learner.reference)):
        if policy:
            yield from ((f"{folder}/{name}", array) for name, array in policy.weights.items())


def save(path: Path, run: Run) -> None:
    learner = run.learner
    header = {name: getattr(run, name) for name in (*_COUNTERS, "seconds", "improvements")}
    header |= {"run": _identity(run), "generator": run.rng.bit_generator.state}
    header |= {"best": list(run.best.items()), "solved_at": list(run.solved_at.items())}
    header["solutions"] = list(run.solutions.values())
    arrays = dict(_weights(learner)) | {"ema": learner.ema, "history": np.array(run.history)}
    arrays["optimizer/moments"] = learner.optimizer.moments
    arrays["optimizer/steps"] = np.array(learner.optimizer.steps)
    memories = run.initial, learner.population, learner.queue, learner.replay
    for name, memory in zip(("initial", "population", "queue", "replay"), memories):
        if memory:
            arrays |= {f"{name}/tokens": memory.tokens, f"{name}/rewards": np.array(memory.rewards)}
    write(path, header, arrays)


def resume(path: Path, run: Run) -> None:
    """Make a new `run` go on from the file, or say how the two differ."""
    header, arrays = read(path)
    with validate.stored(path, _KIND):
        saved = IMPLIED | {"function": "train"} | header["run"]
    kept = header.setdefault("kept", _RETUNED if run.start and not run.settings.many else ())
    kept = [name for name in kept if name in run.settings and name not in run.settings.given]
    for name, value in _identity(run).items():
        if name not in kept and saved.get(name) != value:
            raise InputError(
                f"{path} holds another run: its {name} is {brief(saved.get(name))}, not "
                f"{brief(value)}. Repeat the call that made it, or choose another file name"
            )
    with validate.stored(path, _KIND):
        run.settings = replace(run.settings, **{name: saved[name] for name in kept})
        _restore(run, header, arrays)


def _restore(run: Run, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    run.learner = learner = Learner(run.settings, run.start, run.rng)
    vars(run).update({name: header[name] for name in _COUNTERS if name in header})
    run.rng.bit_generator.state = header["generator"]
    run.started = time.perf_counter() - header["seconds"]
    run.history.frombytes(np.asarray(arrays["history"], float).tobytes())
    run.improvements = [Found(*row) for row in header.get("improvements", ())]
    run.solutions = {row[-1]: Found(*row) for row in header.get("solutions", ())}
    # Earlier files of `train` leave these two out, since they follow from the two above.
    best = header.get("best", enumerate(run.improvements[-1:]))
    run.best = {task: Found(*row) for task, row in best}
    first = [found.programs_run for found in run.solutions.values()][:1]
    run.solved_at = dict(header.get("solved_at", enumerate(first)))

    for name, array in _weights(learner):
        array[...] = arrays[name].reshape(array.shape)
    learner.ema[:] = arrays.get("ema", 0)
    learner.optimizer.moments = arrays.get("optimizer/moments", learner.optimizer.moments)
    learner.optimizer.steps = int(arrays.get("optimizer/steps", 0))
    remembered = {
        name: Rewarded(arrays[f"{name}/tokens"].reshape(-1, run.settings.max_length), rewards)
        for name in ("initial", "population", "queue", "replay")
        if len(rewards := arrays.get(f"{name}/rewards", np.zeros(0)))
    }
    run.initial, learner.population = remembered.get("initial"), remembered.get("population")
    if learner.queue is not None and "queue" in remembered:
        learner.queue.offer(*remembered["queue"])
    if learner.replay is not None and "replay" in remembered:
        learner.replay.add(*remembered["replay"])
