"""A model that reads a task's cases and writes programs for it, and its file."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from bfkit._support import files, validate
from bfkit._support.validate import brief
from bfkit.bf._kernels.encoder import Encoding
from bfkit.bf._pretraining.features import FEATURES, describe
from bfkit.bf.catalogue import as_task
from bfkit.bf.machine import SYMBOLS
from bfkit.bf.policy import Policy, layer_sizes
from bfkit.bf.task import Task
from bfkit.errors import InputError

SHIPPED = Path(__file__).parent / "_pretraining" / "model.safetensors"
FORMAT_VERSION = 1  # it also stands for the meaning of the numbers in a context
_KEY = "bfkit.model"
_BATCH, _LONGEST, _MOST_PROPOSALS = 128, 1000, 10_000_000


class Model:
    """A `policy` whose context is a description of a task's training cases.

    It writes programs of up to `max_length` tokens. `notes` say how it was made.
    """

    def __init__(
        self, policy: Policy, max_length: int, notes: Mapping[str, Any] | None = None
    ) -> None:
        if not isinstance(policy, Policy) or (policy.context_sizes or [0])[0] != FEATURES:
            raise InputError(f"policy must be that of a model, not {brief(policy)}")
        self.policy, self.notes = policy, dict(notes or {})
        self.max_length = validate.whole("max_length", max_length, 1, _LONGEST)

    @classmethod
    def untrained(
        cls,
        sizes: Sequence[int] = (32,),
        encoder_sizes: Sequence[int] = (32,),
        *,
        max_length: int = 48,
        seed: int = 0,
    ) -> "Model":
        """Random weights, with LSTM layers of `sizes`."""
        context_sizes = (FEATURES, *layer_sizes("encoder_sizes", encoder_sizes))
        options: dict[str, Any] = {"embedding_size": 32, "eos": True, "tidy": True}
        policy = Policy(sizes, seed, context_sizes=context_sizes, init_scale=1.0, **options)
        return cls(policy, max_length)

    def __repr__(self) -> str:
        count = sum(array.size for array in self._weights().values())
        return f"Model({count:,} weights, digest {self.digest[:12]})"

    def context(self, task: Task | files.PathLike) -> np.ndarray:
        """All that the model sees of a task: numbers made from its base and training cases."""
        task = as_task(task)
        task.check_printable()
        return describe(task.cases, task.base)

    def policy_for(self, task: Task) -> Policy:
        """A policy with no context that writes what the model writes for this task.

        A context that never changes is only a bias, so there is no encoder left to run or to train.
        """
        old, depth = self.policy.weights, len(self.policy.context_sizes or ()) - 1
        encoded = Encoding(old, depth, self.context(task)[None], 1).layers[-1][0]
        policy = self.policy.copy(context_sizes=None, critic_sizes=None)
        for name, array in policy.weights.items():
            if name.endswith("bias"):
                array += np.dot(encoded, old[name.replace("bias", "context")])
        return policy

    def propose(self, task: Task | files.PathLike, count: int, seed: int = 0) -> list[str]:
        """`count` programs, drawn independently. None has been run, and some may be alike."""
        context, count = self.context(task), validate.whole("count", count, 0, _MOST_PROPOSALS)
        rng = np.random.default_rng(validate.whole("seed", seed, 0))
        programs: list[str] = []
        while len(programs) < count:
            tokens = self.policy.sample(_BATCH, self.max_length, rng, context=context).tokens
            programs += ["".join(SYMBOLS[t] for t in row if t) for row in tokens.tolist()]
        return programs[:count]

    def copy(self, **options: Any) -> "Model":
        """A model with weights of its own. `options` are Policy's, such as `critic_sizes`."""
        return Model(self.policy.copy(**options), self.max_length, self.notes)

    @property
    def digest(self) -> str:
        """The SHA-256 of the weights that `save` writes."""
        return _digest(self._weights())

    def save(self, path: files.PathLike, *, half: bool = False) -> None:
        """Write a safetensors file, without any critic. `half` rounds the weights to 16 bits."""
        dtype = np.float16 if validate.flag("half", half) else np.float32
        with np.errstate(over="ignore"):
            weights = {name: array.astype(dtype) for name, array in self._weights().items()}
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise InputError("the model's weights have overflowed, so it was not saved")
        options = "embedding_size", "sizes", "context_sizes", "eos", "tidy"
        header = {
            "version": FORMAT_VERSION,
            "max_length": self.max_length,
            "policy": {name: getattr(self.policy, name) for name in options},
            "notes": files.plain(self.notes),
        }
        text = json.dumps(header | {"checksum": _digest(weights, json.dumps(header))})
        files.write_bytes(
            validate.path("path", path), safetensors.numpy.save(weights, {_KEY: text})
        )

    def _weights(self) -> dict[str, np.ndarray]:
        return {
            name: np.ascontiguousarray(array, np.float32)
            for name, array in self.policy.weights.items()
            if not name.startswith("value.")
        }


Start = Model | files.PathLike


def _digest(weights: Mapping[str, np.ndarray], text: str = "") -> str:
    digest = hashlib.sha256(text.encode())
    for name, array in sorted(weights.items()):
        digest.update(f"{name} {array.shape}".encode() + array.astype("<f4").tobytes())
    return digest.hexdigest()


def pretrained(path: files.PathLike | None = None) -> Model:
    """A fresh copy of the model that comes with bfkit, or of the one saved at `path`."""
    path = SHIPPED if path is None else validate.path("path", path)
    with validate.stored(path, "a model that bfkit saved") as require:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads(file.metadata()[_KEY])
        validate.check_version(path, header["version"], FORMAT_VERSION)
        weights = safetensors.numpy.load_file(path)
        require(header.pop("checksum") == _digest(weights, json.dumps(header)))
    policy = Policy(**header["policy"])
    policy.weights = {name: weights[name].astype(np.float32) for name in policy.weights}
    return Model(policy, header["max_length"], header["notes"])


def as_model(start: Start) -> Model:
    """A model of the caller's own, so that the user's is never changed."""
    if isinstance(start, Model):
        return start.copy(critic_sizes=None)
    if start == "pretrained":
        return pretrained()
    if isinstance(start, str | os.PathLike) and validate.path("start", start).exists():
        return pretrained(start)
    wanted = "'pretrained', a model, or the path of a saved one"
    raise InputError(f"start must be {wanted}, not {brief(start)}")
