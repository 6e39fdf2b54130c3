"""From a RASP program to a transformer's weights: exactly, or not at all."""

import math
import warnings
from collections.abc import Iterable

import numpy as np

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.errors import InputError
from bfkit.rasp._compiler.arithmetic import Arithmetic, check_repeats
from bfkit.rasp._compiler.attention import Attention
from bfkit.rasp._compiler.circuit import PADDING, ZERO, Circuit, Form, Imprecise, require
from bfkit.rasp._compiler.layout import Layout
from bfkit.rasp._compiler.values import NOWHERE, View, check_count
from bfkit.rasp._graph import Node, Value, apply, describe, full_name, matrix, owners, sequence
from bfkit.rasp.language import SOp
from bfkit.rasp.transformer import Transformer

MAX_LENGTH = 2048


class Compilation:
    """One attempt, in one circuit. `views` holds every s-op's possible values."""

    def __init__(self, circuit: Circuit, vocabulary: list[Value], causal: bool = False) -> None:
        self.circuit, self.vocabulary, self.causal = circuit, vocabulary, causal
        self.arithmetic = Arithmetic(circuit, vocabulary)
        self.views: dict[Node, View] = {}
        self.fixed: dict[Node, np.ndarray] = {}  # whatever is the same on every input

    def run(self, program: SOp) -> Transformer:
        """If this raises, `node` is the one to blame."""
        named = owners(program)
        for node in program.nodes:
            self.node, self.circuit.name = node, named.get(node) or describe(node)
            self._lower(node)
            if node.label and node in self.views and self.views[node].source is not NOWHERE:
                self.views[node] = self.arithmetic.name(self.views[node], node.label)
        logits, outputs = self._logits(self.views[program])
        self.layout = layout = Layout(self.circuit, logits)
        return Transformer(
            layout.weights, self.vocabulary, outputs, layout.names, layout.heads, self.causal
        )

    def _lower(self, node: Node) -> None:
        if node.kind == "tokens":
            self.views[node] = View(self.arithmetic.token, self.vocabulary)
        elif self._is_fixed(node):
            self._precompute(node)
        elif node.kind == "map":
            parts = [self.views[part] for part in node.parts]
            self.views[node] = self.arithmetic.map(node.function, parts)
        elif node.kind == "aggregate":
            attention = Attention(self.arithmetic, node.parts[0], self.views)
            if self.causal and len(pairs := np.argwhere(np.triu(attention.may, 1))):
                raise InputError(
                    f"it looks right (position {pairs[0, 0]} may select position {pairs[0, 1]}), "
                    "and causal attention cannot: join its selector, by &, with "
                    "key(indices) <= query(indices), or leave out causal=True"
                )
            self.views[node] = attention.aggregate(self.views[node.parts[1]], node.data)

    def _is_fixed(self, node: Node) -> bool:
        """What a head finds to its right depends on where the input ends."""
        is_fixed = all(part in self.fixed for part in node.parts)
        if is_fixed and node.kind == "aggregate" and (self.circuit.padded or self.causal):
            return not np.triu(matrix(self.fixed[node.parts[0]]), 1).any()
        return is_fixed

    def _precompute(self, node: Node) -> None:
        """What depends on the position alone goes in the position embedding."""
        parts, any_input = [self.fixed[part] for part in node.parts], np.zeros(self.circuit.length)
        try:
            values = self.fixed[node] = apply(node, parts, any_input)
        except Exception as error:
            raise InputError(f"it fails on every input of full length ({error})") from None
        if len(values) != len(any_input):
            raise InputError(f"it has length {len(values)}, and the input has {len(any_input)}")
        if not node.is_selector:
            self.views[node] = View(self.arithmetic.position, values.tolist())
            check_repeats(repr(values.tolist()), repr(apply(node, parts, any_input).tolist()))

    def _logits(self, result: View) -> tuple[list[Form], list[Value]]:
        """The logit 2·code·x − code² peaks at the code nearest x. Failure and padding follow."""
        coding = self.arithmetic.coding(result.values)
        x = self.arithmetic.number(result, coding)
        logits = [x * (2 * code) - code * code for code in coding.codes]
        require(x.inherited() + max(self.circuit.error(f) - f.inherited() for f in logits))
        # The winner's logit lies between -reach and reach.
        reach = max(abs(code) + 1 for code in coding.codes) ** 2
        logits.append(sum(self.arithmetic.faults, ZERO) * (4 * reach) - 2 * reach)
        require(self.circuit.error(logits[-1]) / reach)
        if self.circuit.padded:
            logits.append(PADDING * (2 * math.ceil(max(map(Form.size, logits)))) - 2 * reach)
        return logits, coding.values


def _check_vocabulary(vocabulary: Iterable[Value]) -> list[Value]:
    if isinstance(vocabulary, set | frozenset):
        vocabulary = sorted(vocabulary, key=repr)
    tokens = sequence(vocabulary, "the vocabulary")
    if not tokens or not all(isinstance(t, str | int | float) and t == t for t in tokens):
        raise InputError(f"the vocabulary must list characters or numbers, not {brief(vocabulary)}")
    tokens = list({repr(token): token for token in tokens}.values())
    check_count(len(tokens), "the vocabulary has")
    return tokens


def _narrowest(
    sop: SOp, tokens: list[Value], length: int, causal: bool, padded: bool
) -> Transformer:
    for dtype in (np.float32, np.float64):
        attempt = Compilation(Circuit(dtype, len(tokens), length, padded), tokens, causal)
        try:
            return attempt.run(sop)
        except Imprecise as error:
            reason = f"precision: even in float64, {error}"
        except InputError as error:
            reason = str(error)
            break
    raise InputError(f"cannot compile {full_name(attempt.node, sop)}: {reason}")


def compile(
    sop: SOp,
    vocabulary: Iterable[Value],
    length: int,
    *,
    causal: bool = False,
    exact_length: bool = False,
) -> Transformer:
    """A transformer that equals `sop` on every input of up to `length` tokens from `vocabulary`.

    With `causal`, no position attends to a later one. With `exact_length` the model is a little
    smaller, and takes no shorter input. Its weights are float32 where that is provably enough, and
    otherwise float64. On an input where the program itself would raise, so does the model.
    """
    if not isinstance(sop, SOp):
        raise InputError(f"only an s-op can be compiled, not {brief(sop)}")
    tokens = _check_vocabulary(vocabulary)
    length = validate.whole("length", length, 1, MAX_LENGTH)
    causal = validate.flag("causal", causal)
    has_literal = any(node.kind == "literal" for node in sop.nodes)  # which fits one length only
    if validate.flag("exact_length", exact_length) or has_literal:
        return _narrowest(sop, tokens, length, causal, padded=False)
    try:
        return _narrowest(sop, tokens, length, causal, padded=True)
    except InputError as error:
        warning = f"this model reads length {length} only; for all lengths we {error}"
    model = _narrowest(sop, tokens, length, causal, padded=False)
    warnings.warn(warning, stacklevel=2)
    return model
