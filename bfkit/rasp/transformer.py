"""A plain transformer, to run, look into, patch and save. Nothing here knows about RASP."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from bfkit._support import files, validate
from bfkit._support.validate import brief
from bfkit.errors import InputError
from bfkit.rasp import _storage
from bfkit.rasp._graph import Value, sequence

if TYPE_CHECKING:
    from transformer_lens.model_bridge import TransformerBridge

Tokens = Iterable[Value]
Seen = dict[tuple[bool, int], np.ndarray]  # a pass's activations, by `is_head` and `step`
_AT_ONCE = 2**21  # numbers in the largest array of one pass over part of a batch


class Edit(NamedTuple):
    """The `part` of one activation is replaced by `values`.

    That is what the heads of block `step` bring, before `o`, or else the stream at stage `step`.
    """

    is_head: bool
    step: int
    part: tuple[Any, ...]
    values: ArrayLike


@dataclass(frozen=True, eq=False, repr=False)
class Transformer:
    """Weights, and the names that go with them.

    Token i of `vocabulary` has id i; then come the start token and, if it is `padded`, the padding.
    Output id i means `outputs[i]`; then come "the program fails here" and the padding. `dimensions`
    names the residual stream, with working values in brackets; `heads` names each block's heads.
    """

    weights: dict[str, np.ndarray]
    vocabulary: list[Value]
    outputs: list[Value]
    dimensions: list[str]
    heads: list[list[str]]
    causal: bool = False
    edits: tuple[Edit, ...] = ()  # see `patch`

    @property
    def length(self) -> int:
        return len(self.weights["position"]) - 1

    @property
    def padded(self) -> bool:
        """Whether it takes inputs shorter than its length."""
        return len(self.weights["embed"]) > len(self.vocabulary) + 1

    @property
    def parameters(self) -> int:
        return sum(array.size for array in self.weights.values())

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {repr(token): i for i, token in enumerate(self.vocabulary)}

    def encode(self, input: Tokens) -> np.ndarray:
        """`length + 1` ids: the start token, the input's tokens, and padding after a short one."""
        tokens, start = sequence(input, "the input"), len(self.vocabulary)
        spare = self.length - len(tokens)
        if spare < 0 or (spare and not self.padded):
            reads = "up to length" if self.padded else "length"
            raise InputError(f"this transformer reads {reads} {self.length}, not {len(tokens)}")
        ids = [self._ids.get(repr(token), -1) for token in tokens]
        if -1 in ids:
            strange = brief(tokens[ids.index(-1)])
            raise InputError(f"{strange} is not in the vocabulary {brief(self.vocabulary)}")
        return np.array([start, *ids, *[start + 1] * spare])

    def decode(self, ids: ArrayLike) -> list[Value]:
        """The values that output ids stand for, without the start position and the padding."""
        ids, failure = np.asarray(ids), len(self.outputs)
        last = failure + self.padded
        in_range = ids.dtype.kind in "iu" and ((ids >= 0) & (ids <= last)).all()
        if ids.shape != (self.length + 1,) or not in_range:
            raise InputError(
                f"decode takes {self.length + 1} ids from 0 to {last}, not {brief(ids.tolist())}"
            )
        real = ids[1 : 1 + np.count_nonzero(ids[1:] <= failure)]
        if (failed := real >= failure).any():
            advice = "the model is patched" if self.edits else "run the s-op itself to see why"
            raise InputError(
                f"the program has no value on this input (position {failed.argmax()}); {advice}"
            )
        return [self.outputs[i] for i in real.tolist()]

    def _shares(self, queries: np.ndarray, keys: np.ndarray) -> np.ndarray:
        """Attention weights, [query, key], before they are divided by their sum."""
        scores = queries @ keys.mT
        if self.causal:
            scores[..., ~np.tri(self.length + 1, dtype=bool)] = -np.inf
        scores -= scores.max(axis=-1, keepdims=True)
        return np.exp(scores, out=scores)

    def _attend(self, x: np.ndarray, block: int) -> np.ndarray:
        """What the heads bring to each position, before `o`: [position, head, value].

        Each head's answers take the place of its values.
        """
        q, k, v = (x[..., None, :, :] @ self.weights[f"{block}.{name}"] for name in "qkv")
        for queries, keys, values in zip(*(each.swapaxes(0, -3) for each in (q, k, v))):
            # Often every position after the start asks the same, and one answer does for all.
            if not self.causal and (queries[..., 2:, :] == queries[..., 1:-1, :]).all():
                queries = queries[..., :2, :]
            shares = self._shares(queries, keys)
            answers = shares @ values / shares.sum(axis=-1, keepdims=True)
            values[..., :1, :], values[..., 1:, :] = answers[..., :1, :], answers[..., 1:, :]
        return v.swapaxes(-3, -2)

    def _forward(self, ids: np.ndarray, seen: Seen | None = None) -> np.ndarray:
        """The output ids, for one input or a batch. The activations are put in `seen`."""

        def visit(is_head: bool, step: int, activation: np.ndarray) -> np.ndarray:
            for edit in self.edits:
                if (edit.is_head, edit.step) == (is_head, step):
                    activation = activation.copy()
                    activation[edit.part] = edit.values
            if seen is not None:
                seen[is_head, step] = activation
            return activation

        w = self.weights
        x = visit(False, 0, w["embed"][ids] + w["position"])
        for i in range(len(self.heads)):
            if len(o := w[f"{i}.o"]):
                brought = visit(True, i, self._attend(x, i))
                x = x + brought.reshape(*ids.shape, -1) @ o.reshape(-1, x.shape[-1])
            x = visit(False, 2 * i + 1, x)
            hidden = np.maximum(x @ w[f"{i}.w1"] + w[f"{i}.b1"], 0)
            x = visit(False, 2 * i + 2, x + hidden @ w[f"{i}.w2"] + w[f"{i}.b2"])
        return (x @ w["unembed"]).argmax(axis=-1)

    def _activations(self, input: Tokens) -> Seen:
        seen: Seen = {}
        self._forward(self.encode(input), seen)
        return seen

    def __call__(self, input: Tokens) -> list[Value]:
        """The output. A list of lists, or of strings that are not tokens, is taken as a batch."""
        items = sequence(input, "the input")
        spelled = all(len(token) == 1 for token in self.vocabulary if isinstance(token, str))
        kinds = (list, tuple, range, np.ndarray, str) if spelled else (list, tuple, np.ndarray)
        all_inputs = all(isinstance(item, kinds) for item in items)
        if all_inputs and not all(isinstance(item, str) and len(item) == 1 for item in items):
            return self.batch(items)
        return self.decode(self._forward(self.encode(items)))

    def batch(self, inputs: Iterable[Tokens]) -> list[list[Value]]:
        """The output for each input. Their lengths may differ."""
        listed, outputs = sequence(inputs, "a batch"), []
        widest = max(max(array.shape) for array in self.weights.values())
        size = max(1, _AT_ONCE // (widest * (self.length + 1)))
        for start in range(0, len(listed), size):
            ids = np.array([self.encode(input) for input in listed[start : start + size]])
            outputs += [self.decode(row) for row in self._forward(ids)]
        return outputs

    def step(self, state: str) -> str:
        """The output as a string, ready to be the next input."""
        return "".join(map(str, self.decode(self._forward(self.encode(state)))))

    def stream(self, input: Tokens) -> np.ndarray:
        """The residual stream, [stage, position, dimension]: first, and after each half block."""
        return np.stack([x for (is_head, _), x in self._activations(input).items() if not is_head])

    def attention(self, input: Tokens, block: int) -> np.ndarray:
        """One block's attention weights, [head, query, key]."""
        block = validate.whole("block", block, 0, len(self.heads) - 1)
        x = self.stream(input)[2 * block]
        shares = self._shares(x @ self.weights[f"{block}.q"], x @ self.weights[f"{block}.k"])
        return shares / shares.sum(axis=-1, keepdims=True)

    def patch(
        self,
        source: Tokens | None,
        *,
        dimension: str | None = None,
        head: str | None = None,
        block: int | None = None,
        positions: Sequence[int] | None = None,
    ) -> Transformer:
        """This model, with one dimension or head held at what it gives on the input `source`.

        A dimension is replaced throughout `block`, and later blocks read what that leaves; with no
        block, it is replaced wherever it is read. `positions` count in the input, from 0.
        """
        if (dimension is None) == (head is None):
            raise InputError("name one thing to change: either dimension=... or head=...")
        blocks = list(enumerate(self.heads))
        steps = range(2 * len(blocks) + 1)
        if block is not None:
            i = validate.whole("block", block, 0, max(len(blocks) - 1, 0))
            blocks, steps = blocks[i : i + 1], steps[2 * i : 2 * i + 3]
        chosen = range(self.length) if positions is None else sequence(positions, "positions")
        rows = np.array([validate.whole("a position", p, 0, self.length - 1) for p in chosen], int)
        part: tuple[Any, ...]
        if dimension is not None:
            d = _only_one("dimension", dimension, self.dimensions)
            is_head, part = False, np.s_[..., rows + 1, d]
        else:
            heads = [(i, h, name) for i, names in blocks for h, name in enumerate(names)]
            what = "head" if block is None else f"head of block {block}"
            i, h, _ = heads[_only_one(what, head, [name for _, _, name in heads])]
            is_head, steps, part = True, range(i, i + 1), np.s_[..., rows + 1, h, :]
        seen = None if source is None else self._activations(source)
        edits = [Edit(is_head, i, part, seen[is_head, i][part] if seen else 0) for i in steps]
        return replace(self, edits=(*self.edits, *edits))

    def ablate(
        self,
        *,
        dimension: str | None = None,
        head: str | None = None,
        block: int | None = None,
        positions: Sequence[int] | None = None,
    ) -> Transformer:
        """As `patch`, but with zeros."""
        return self.patch(None, dimension=dimension, head=head, block=block, positions=positions)

    def __repr__(self) -> str:
        notes = ", causal" * self.causal + ", patched" * bool(self.edits)
        return (
            f"<Transformer: {len(self.heads)} blocks, {sum(map(len, self.heads))} heads, "
            f"{len(self.dimensions)} dimensions, {self.parameters:,} parameters, "
            f"{self.weights['embed'].dtype}{notes}>"
        )

    def _weights_alone(self, action: str) -> dict[str, np.ndarray]:
        if self.edits:
            raise InputError(f"a patch is no part of the weights: {action} the unpatched model")
        return self.weights

    def to_transformer_lens(self) -> TransformerBridge:
        """The same model in TransformerLens, which reads the ids of `encode` and gives logits."""
        try:
            from bfkit.rasp import _lens
        except ImportError as error:
            advice = 'pip install "transformer-lens>=4.5,<5"'
            raise ImportError(f"this needs TransformerLens 4: {advice}") from error
        return _lens.bridge(self._weights_alone("convert"), len(self.heads), self.causal)

    def save(self, path: files.PathLike) -> None:
        """One safetensors file, with a JSON description and a checksum in its metadata."""
        about = {name: getattr(self, name) for name in ("length", "padded", *_storage.FIELDS)}
        _storage.write(validate.path("path", path), self._weights_alone("save"), about)

    @staticmethod
    def load(path: files.PathLike) -> Transformer:
        """What `save` wrote, in this version or an earlier one."""
        weights, about = _storage.read(validate.path("path", path))
        return Transformer(weights, **{name: about[name] for name in _storage.FIELDS})


def _only_one(what: str, name: str | None, names: list[str]) -> int:
    if not names:
        raise InputError(f"there is no {what}")
    if name not in names:  # the message lists the named s-ops, not every working value
        validate.choice(what, name, [n for n in names if not n.startswith("(")] or names)
    if names.count(str(name)) > 1:
        raise InputError(f"this older model has more than one {what} {name!r}: compile it again")
    return names.index(str(name))
