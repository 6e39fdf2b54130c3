"""The LSTM that writes programs, with an optional critic and an optional context."""

import functools
import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, InitVar, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.bf._kernels import lstm
from bfkit.bf._kernels.buffers import Network, Pool, Room, blank_writing
from bfkit.bf._kernels.encoder import Encoding, encoder_shapes
from bfkit.bf.reward import check_tokens
from bfkit.errors import InputError

MOST_LAYERS, MOST_WEIGHTS = 1000, 25_000_000


def layer_sizes(name: str, sizes: object) -> list[int]:
    if not isinstance(sizes, list | tuple | range | np.ndarray) or not len(sizes):
        raise InputError(f"{name} must list each layer's size, as (35, 35), not {brief(sizes)}")
    validate.at_most(name, len(sizes), MOST_LAYERS, "layers")
    return [validate.whole(f"each of {name}", size, 1, 4096) for size in sizes]


@dataclass(eq=False, repr=False)
class Batch:
    """Programs, and what the policy made of each of their tokens.

    Past a program's end the token is 0 with probability 1, so sums over positions need no mask.
    A token that may not come next has probability 0 and a hugely negative, finite logarithm.
    """

    tokens: np.ndarray  # (program, position)
    lengths: np.ndarray  # (program,), the end token included
    probs: np.ndarray  # (program, position, token)
    log_probs: np.ndarray  # (program, position, token)
    taken: np.ndarray  # (program, position, token): 1 for the token that was written, else 0
    entropy: np.ndarray  # (program, position)
    log_prob: np.ndarray  # (program,): of the whole program
    values: np.ndarray | None  # (program, position): the critic's, if there is one
    # What the backward pass needs. A user may edit the arrays above.
    _policy: "Policy"
    _inputs: np.ndarray
    _lengths: np.ndarray
    _networks: tuple[Network, ...]
    _encoding: Encoding | None

    @property
    def mask(self) -> np.ndarray:
        """(program, position): True up to and including each program's last token."""
        return (np.arange(self.tokens.shape[1])[:, None] < self.lengths).T

    def __repr__(self) -> str:
        return "Batch({} programs of up to {} tokens)".format(*self.tokens.shape)


@functools.cache
def _shapes(embedding_size: int, stacks: tuple, context_sizes: Any) -> dict[str, tuple[int, ...]]:
    """The name and the shape of each array of weights."""
    shapes: dict[str, tuple[int, ...]] = {"embedding": (lstm.TOKENS, embedding_size)}
    for name, sizes in stacks:
        for n, (below, size) in enumerate(zip((embedding_size, *sizes), sizes)):
            shapes[f"{name}.lstm{n}.kernel"] = (below + size, 4 * size)
            shapes[f"{name}.lstm{n}.bias"] = (4 * size,)
        shapes[f"{name}.head"] = (sizes[-1], lstm.TOKENS if name == "policy" else 1)
    return shapes | (encoder_shapes(context_sizes, dict(stacks)) if context_sizes else {})


@dataclass(eq=False)
class Policy:
    """An embedding, stacked LSTM layers of `sizes` and a linear head over the nine tokens.

    With `eos` a program may end early, at token 0. Logits are divided by `temperature`. With `tidy`
    it writes only balanced brackets and none of `+- -+ <> >< [] ][`. `critic_sizes` adds a second
    stack, on the same embedding, that predicts the reward. `weights` may be changed freely.

    With `context_sizes`, programs are written for a context of `context_sizes[0]` numbers. ReLU
    layers of the other sizes encode it, and every LSTM layer reads the result at every token.
    """

    sizes: Sequence[int] = (35, 35)
    seed: InitVar[int | np.random.Generator] = 0
    _: KW_ONLY
    embedding_size: int = 10
    critic_sizes: Sequence[int] | None = None
    context_sizes: Sequence[int] | None = None
    eos: bool = False
    tidy: bool = False
    temperature: float = 1.0
    init_scale: InitVar[float] = 0.5
    dtype: Any = "float32"

    def __post_init__(self, seed: int | np.random.Generator, init_scale: float) -> None:
        self.sizes = tuple(layer_sizes("sizes", self.sizes))
        self._stacks: tuple = (("policy", self.sizes),)
        if self.critic_sizes is not None:
            self.critic_sizes = tuple(layer_sizes("critic_sizes", self.critic_sizes))
            self._stacks += (("value", self.critic_sizes),)
        if self.context_sizes is not None:
            self.context_sizes = tuple(layer_sizes("context_sizes", self.context_sizes))
        self.embedding_size = validate.whole("embedding_size", self.embedding_size, 1, 4096)
        self.eos, self.tidy = validate.flag("eos", self.eos), validate.flag("tidy", self.tidy)
        self.temperature = validate.number("temperature", self.temperature, 1e-3, 1e6)
        self.dtype = np.dtype(float_name("dtype", self.dtype))
        init_scale = validate.number("init_scale", init_scale, 0, 1e3)
        if not isinstance(seed, np.random.Generator):
            seed = np.random.default_rng(validate.whole("seed", seed, 0))

        shapes, self._pool = _shapes(self.embedding_size, self._stacks, self.context_sizes), Pool()
        count = sum(map(math.prod, shapes.values()))
        validate.at_most(
            "the policy", count, MOST_WEIGHTS, "weights", "use fewer or smaller layers"
        )
        self.weights = {name: np.zeros(shape, self.dtype) for name, shape in shapes.items()}
        for name, shape in shapes.items():
            if not name.endswith("bias"):
                limit = 1.0 if name == "embedding" else np.sqrt(3 * init_scale / np.mean(shape))
                self.weights[name][...] = seed.uniform(-limit, limit, shape)

    def copy(self, **options: Any) -> "Policy":
        """The same weights in new arrays, with other `options`. A new critic is random."""
        new = replace(self, **options)
        if (new.sizes, new.embedding_size) != (self.sizes, self.embedding_size):
            raise InputError("a copy has the same weights, so it keeps sizes and embedding_size")
        for name in new.weights.keys() & self.weights.keys():
            if new.critic_sizes == self.critic_sizes or not name.startswith("value."):
                new.weights[name][...] = self.weights[name]
        return new

    def sample(
        self,
        count: int,
        length: int,
        rng: np.random.Generator,
        *,
        given: ArrayLike | None = None,
        context: ArrayLike | None = None,
    ) -> Batch:
        """Write `count` programs of up to `length` tokens, after reading any `given` ones.

        `context` is one row for all programs, a row for each, or a row for each of equal groups.
        """
        count = validate.whole("count", count, 1 if given is None else 0)
        length = validate.whole("length", length, 1)
        given = None if given is None else check_tokens(given)
        return self._run(given, count, length, validate.generator(rng), context)

    def read(self, tokens: ArrayLike, context: ArrayLike | None = None) -> Batch:
        """The batch that `sample` would return had it written `tokens` (program, position)."""
        tokens = check_tokens(tokens)
        return self._run(tokens, 0, tokens.shape[1], None, context)

    def backpropagate(
        self, batch: Batch, logit_gradient: ArrayLike, value_gradient: ArrayLike | None = None
    ) -> dict[str, np.ndarray]:
        """A loss's gradient for each weight, from its gradient for the softmax's inputs.

        `logit_gradient` is shaped like `batch.probs` and `value_gradient` like `batch.values`;
        entries past a program's end are ignored. The gradient is taken at the weights that made the
        batch, whatever has been sampled or updated since.
        """
        if not isinstance(batch, Batch) or batch._policy is not self:
            raise InputError(f"batch must be one that this policy made, not {brief(batch)}")
        if value_gradient is not None and batch.values is None:
            raise InputError("value_gradient needs a critic: make the policy with critic_sizes")
        # The kernels check no bounds, so shapes come from what the batch's user cannot change.
        shape = len(batch._lengths), len(batch._inputs) - 1
        outputs = [_shaped("logit_gradient", logit_gradient, (*shape, lstm.TOKENS)).T]
        if batch.values is not None:
            given = np.zeros_like(batch.values) if value_gradient is None else value_gradient
            outputs.append(_shaped("value_gradient", given, shape).T[None])
        gradients: dict[str, np.ndarray] = {}
        for network, output in zip(batch._networks, outputs):
            for name, part in network.backward(batch._inputs, batch._lengths, output).items():
                gradients[name] = gradients[name] + part if name in gradients else part
        if batch._encoding is not None:
            gradients |= batch._encoding.backward(batch._networks)
        return gradients

    def _run(
        self, given: np.ndarray | None, count: int, length: int, rng: Any, context: ArrayLike | None
    ) -> Batch:
        """Read the `given` tokens, if there are any, and then write `count` more programs."""
        if given is not None:
            if given.shape[1] != length or not (count or given.size):
                raise InputError(f"give programs of {length or 1} tokens, not shape {given.shape}")
            if not (self.eos or given.all()):
                raise InputError("the token 0 ends a program, and needs a policy with eos=True")
        total = count + (0 if given is None else len(given))
        room = Room(self._stacks, total, length, self.dtype, bool(self.context_sizes), self.eos)
        actor, *critics = networks = self._loaded(room)
        if encoding := self._encoded(context, total):
            encoding.load_into(networks)

        # Programs run along the last axis in memory, which keeps NumPy's inner loops long.
        uniforms = rng.random((length, count)) if count else np.zeros((length, 0))
        writing = blank_writing(given, uniforms, self.dtype)
        lstm.write(actor.sizes, actor.weights, actor.trace, writing, self.eos, self.tidy)
        if not np.isfinite(writing.log_prob).all():
            self._pool = Pool()  # its spare arrays may hold NaN too
            raise InputError("the policy's weights have overflowed: use a lower learning_rate")
        inputs, lengths, values = writing.tokens, writing.lengths, None
        for critic in critics:
            values = np.zeros((total, length), self.dtype, order="F")
            lstm.evaluate(critic.sizes, critic.weights, critic.trace, inputs, lengths, values.T)
        self._pool.lend(room, networks, until_gone=inputs)  # any copy of the batch holds it too

        lengths = lengths[:total]
        lengths.flags.writeable = False  # the backward pass relies on them
        log_probs, probs, taken, entropy, log_prob = (
            np.ascontiguousarray(part[..., :total]).T for part in writing[4:]
        )
        seen = inputs[1:, :total].T.copy(), lengths, probs, log_probs, taken, entropy, log_prob
        return Batch(*seen, values, self, inputs, lengths.copy(), networks, encoding)

    def _loaded(self, room: Room) -> tuple[Network, ...]:
        """The policy's network and any critic's, each with a copy of today's weights."""
        self.embedding_size = np.shape(self.weights["embedding"])[-1]  # they may be another's
        for name, shape in _shapes(self.embedding_size, self._stacks, self.context_sizes).items():
            if (found := np.asarray(self.weights.get(name, [])).shape) != shape:
                raise InputError(f"weights[{name!r}] must have shape {shape}, not {found}")
        networks = self._pool.take(room)
        for network, scale in zip(networks, (1 / self.temperature, 1.0)):
            network.load(self.weights, scale)
        return networks

    def _encoded(self, context: ArrayLike | None, count: int) -> Encoding | None:
        if self.context_sizes is None and context is None:
            return None
        if self.context_sizes is None or context is None:
            raise InputError("give context=model.context(task) to a model's policy, and no other")
        rows, width = np.atleast_2d(context), self.context_sizes[0]
        rows = _shaped("context", rows, (len(rows), width)).astype(self.dtype)
        if not len(rows) or count % len(rows):
            raise InputError(f"{count} programs cannot share {len(rows)} rows of context equally")
        if not np.isfinite(rows).all():
            raise InputError("context must hold finite numbers")
        return Encoding(self.weights, len(self.context_sizes) - 1, rows, count)


def float_name(name: str, dtype: object) -> str:
    named = np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else dtype
    return validate.choice(name, named, ("float32", "float64"))


def _shaped(name: str, array: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    array = np.asarray(array)
    if array.shape != shape or array.dtype.kind not in "fiub":
        found = f"{array.dtype} of shape {array.shape}"
        raise InputError(f"{name} must be numbers of shape {shape}, not {found}")
    return array
