"""One safetensors file: the weights, a JSON description, and a checksum of both."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from bfkit._support import files, validate
from bfkit.errors import InputError

FORMAT, VERSION = "bfkit-transformer", 2
FIELDS = ("causal", "vocabulary", "outputs", "dimensions", "heads")  # of a Transformer
Weights = dict[str, np.ndarray]
Description = dict[str, Any]  # as JSON holds it


def _checksum(text: str, weights: Weights) -> str:
    tensors = b"".join(weights[name].tobytes() for name in sorted(weights))
    return hashlib.sha256(text.encode() + tensors).hexdigest()


def _tuples(value: Any) -> Any:
    return tuple(map(_tuples, value)) if isinstance(value, list) else value


def write(path: Path, weights: Weights, about: Description) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION} | about, default=repr)
    for name in ("vocabulary", "outputs"):  # which must come back as they are; JSON lacks infinity
        if _tuples(json.loads(text, parse_constant=str)[name]) != tuple(about[name]):
            raise InputError(f"JSON cannot hold the {name} {validate.brief(about[name])}")
    arrays = {name: np.ascontiguousarray(array) for name, array in weights.items()}
    metadata = {"description": text, "sha256": _checksum(text, arrays)}
    files.write_bytes(path, safetensors.numpy.save(arrays, metadata))


def _is_whole(w: Weights, about: Description) -> bool:
    """Whether the weights are finite floats of just the shapes that the description implies."""
    width, special = len(about["dimensions"]), 1 + about["padded"]
    shapes: dict[str, tuple[int, ...]] = {
        "embed": (len(about["vocabulary"]) + special, width),
        "position": (about["length"] + 1, width),
        "unembed": (width, len(about["outputs"]) + special),
    }
    for i, heads in enumerate(map(len, about["heads"])):
        keys, values, units = w[f"{i}.q"].shape[2], w[f"{i}.v"].shape[2], len(w[f"{i}.b1"])
        shapes[f"{i}.q"] = shapes[f"{i}.k"] = (heads, width, keys)
        shapes[f"{i}.v"], shapes[f"{i}.o"] = (heads, width, values), (heads, values, width)
        shapes[f"{i}.w1"], shapes[f"{i}.b1"] = (width, units), (units,)
        shapes[f"{i}.w2"], shapes[f"{i}.b2"] = (units, width), (width,)
    names: Any = sum(about["heads"], about["dimensions"])  # which fails unless they are lists
    return (
        shapes == {name: array.shape for name, array in w.items()}
        and all(array.dtype.char in "fd" and np.isfinite(array).all() for array in w.values())
        and [type(about[name]) for name in FIELDS] == [bool, list, list, list, list]
        and all(isinstance(name, str) for name in names)
    )


def read(path: Path) -> tuple[Weights, Description]:
    """The description's `outputs` have their tuples back, and what version 1 lacks is filled in."""
    with validate.stored(path, "a file that Transformer.save wrote") as require:
        with safetensors.safe_open(path, "numpy") as file:
            text, checksum = file.metadata()["description"], file.metadata().get("sha256")
        weights = safetensors.numpy.load_file(path)
        about = {"causal": False, "padded": False} | json.loads(text)
        require(about["format"] == FORMAT and checksum in (None, _checksum(text, weights)))
        validate.check_version(path, about["version"], VERSION)
        require((checksum or about["version"] == 1) and _is_whole(weights, about))
        return weights, about | {"outputs": list(_tuples(about["outputs"]))}
