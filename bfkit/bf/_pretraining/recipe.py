"""`pretrain`: from nothing to a corpus and a model, in stages that can be stopped and resumed."""

import gzip
import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from bfkit._support import files, validate
from bfkit._support.frontend import held_interrupts, progress_bar
from bfkit._support.validate import brief
from bfkit.bf import _checkpoint as checkpoint
from bfkit.bf._pretraining import breeding, corpus, imitation
from bfkit.bf._pretraining.corpus import Corpus
from bfkit.bf._pretraining.examples import KINDS
from bfkit.bf.model import Model, Start, as_model
from bfkit.errors import InputError


class Recipe(NamedTuple):
    rounds: int
    mutants: int  # in a round
    room: int  # for programs
    sizes: tuple[int, ...]
    encoder_sizes: tuple[int, ...]
    steps: int
    batch_size: int
    learning_rate: float


RECIPES = {
    "tiny": Recipe(6, 20_000, 3_000, (32,), (32,), 150, 64, 2e-2),
    "small": Recipe(20, 200_000, 30_000, (64,), (96,), 600, 128, 2e-2),
    "full": Recipe(90, 800_000, 160_000, (128, 128), (384, 256), 7_500, 256, 6e-3),
}
_SECONDS_BETWEEN_SAVES = 30
_MODEL, _CORPUS = "model.safetensors", "corpus.txt.gz"

Arrays = dict[str, np.ndarray]


def _stage(
    folder: Path | None, progress: bool, name: str, steps: int, state: Arrays, plan: object
) -> Iterator[int]:
    """The steps still to be taken. The caller keeps `state` up to date, and it is saved here."""
    done, plan, path = 0, files.plain(plan), folder and folder / f"{name}.npz"
    if path and path.exists():
        header, arrays = checkpoint.read(path)
        if header.get("pretraining") != plan or arrays.keys() != state.keys():
            raise InputError(f"{path} is of a run with other settings: use them, or another folder")
        done = header["done"]
        state |= arrays
    saved_at = time.monotonic()
    bar = progress_bar(total=steps, initial=done, desc=name, disable=not progress)
    with bar, held_interrupts() as interrupts:
        for step in range(done, steps):
            yield step
            bar.update()
            due = time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES
            if path and (due or interrupts.seen or step + 1 == steps):
                checkpoint.write(path, {"pretraining": plan, "done": step + 1}, state)
                saved_at = time.monotonic()
            if interrupts.seen:
                raise KeyboardInterrupt


def _generate(recipe: Recipe, seed: int, stage: Callable, folder: Path | None) -> Corpus:
    archives = {kind: np.zeros(0, breeding.PROGRAM) for kind in KINDS}
    for step in stage("search", recipe.rounds, archives, [*recipe[:3], seed]):
        rng = np.random.default_rng([seed, 0, step])
        bred = breeding.breed(list(archives.values()), recipe.mutants, recipe.room, rng)
        archives.update(zip(KINDS, bred))
    lists = (corpus.without_solutions([*map(breeding.spell, own)]) for own in archives.values())
    made = Corpus(dict(zip(archives, lists)), ranked=True)
    if folder:
        files.write_bytes(folder / _CORPUS, gzip.compress(made.text, mtime=0))
    return made


def _own_corpus(programs: files.PathLike | Iterable[str]) -> Corpus:
    if isinstance(programs, str | os.PathLike):
        if programs == "shipped":
            return corpus.shipped()
        if (path := validate.path("programs", programs)).suffix == ".gz":
            return corpus.load(path)
        lines = files.read_text(path).split("\n")
        return corpus.from_programs((f"{programs}, line {n}", x) for n, x in enumerate(lines, 1))
    if not np.iterable(programs):
        raise InputError(f"programs must be a file or a list of programs, not {brief(programs)}")
    return corpus.from_programs((f"program {n}", code) for n, code in enumerate(programs, 1))


def pretrain(
    folder: files.PathLike | None = None,
    *,
    size: str = "full",
    programs: files.PathLike | Iterable[str] | None = None,
    start: Start | None = None,
    steps: int | None = None,
    seed: int = 0,
    progress: bool = True,
) -> Model:
    """Generate a corpus, and teach a model to write its programs from their cases.

    `size` is "tiny", "small" or "full", which is the shipped model's recipe. `programs` takes the
    generated corpus's place: a list, a file with one to a line, or "shipped". `start` is a model to
    go on from, its file, or "pretrained". A `folder` receives `model.safetensors`, and lets the
    same call resume after an interruption.
    """
    recipe = RECIPES[validate.choice("size", size, RECIPES)]
    seed, progress = validate.whole("seed", seed, 0), validate.flag("progress", progress)
    if steps is not None:
        recipe = recipe._replace(steps=validate.whole("steps", steps, 1, 10_000_000))
    folder = None if folder is None else validate.path("folder", folder)
    products = {"training": _MODEL} | ({"search": _CORPUS} if programs is None else {})
    for name, made in products.items():
        if folder and (folder / made).exists() and not (folder / f"{name}.npz").exists():
            raise InputError(f"{folder} holds {made} with no run to resume: use another folder")
    stage = partial(_stage, folder, progress)
    if start is None:
        model = Model.untrained(recipe.sizes, recipe.encoder_sizes, seed=seed)
    else:
        model = as_model(start).copy(dtype="float32", temperature=1.0)
    source = _generate(recipe, seed, stage, folder) if programs is None else _own_corpus(programs)
    model.max_length = max(model.max_length, source.tokens.shape[1])
    model.notes = {
        "corpus": hashlib.sha256(source.text).hexdigest(),
        "programs": len(set(source.programs)),
        "start": model.digest if start is not None else None,
        **{name: getattr(recipe, name) for name in ("steps", "batch_size", "learning_rate")},
        "seed": seed,
    }
    with threadpool_limits(1):
        _imitate(model, source, recipe, seed, stage)
    if folder:
        model.save(folder / _MODEL, half=True)
    return model


def _imitate(model: Model, source: Corpus, recipe: Recipe, seed: int, stage: Callable) -> None:
    weights = model.policy.weights
    state = weights | imitation.blank_moments(weights) | {"losses": np.full(recipe.steps, np.nan)}
    for step in stage("training", recipe.steps, state, [model.notes, recipe[3:]]):
        weights.update({name: state[name] for name in weights})  # a resumed run has new arrays
        rng = np.random.default_rng([seed, 1, step])
        tokens, contexts = source.examples(recipe.batch_size, rng)
        state["losses"][step], gradients = imitation.loss(model.policy, tokens, contexts)
        rate = recipe.learning_rate * imitation.schedule(step, recipe.steps)
        imitation.update(weights, gradients, state, step, rate)
    weights.update({name: state[name] for name in weights})
    parts = np.array_split(state["losses"], min(recipe.steps, 100))
    model.notes["losses"] = [round(float(part.mean()), 3) for part in parts]
