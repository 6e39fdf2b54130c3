"""From a circuit to arrays: drop what nothing reads, keep the padding inert, and name the rest."""

import math
from collections.abc import Sequence

import numpy as np

from bfkit.rasp._compiler.circuit import FLAGS, PADDING, Circuit, Dimension, Form, Head, check_size


def _unique(name: str, taken: set[str]) -> str:
    candidate, count = name, 1
    while candidate in taken:
        count += 1
        candidate = f"{name} #{count}"
    taken.add(candidate)
    return candidate


def _needed(circuit: Circuit, logits: Sequence[Form]) -> list[Dimension]:
    """The dimensions that are named, or that the output depends on."""
    needed = {*FLAGS[:2], *(d for form in logits for d, _ in form.terms)}
    for dimension in reversed(circuit.dimensions):
        if dimension in needed or dimension.named:
            needed.update([dimension], (d for form in dimension.reads for d, _ in form.terms))
    return [dimension for dimension in circuit.dimensions if dimension in needed]


class Layout:
    """The weights of a finished circuit, and the names of its dimensions and heads."""

    def __init__(self, circuit: Circuit, logits: Sequence[Form]) -> None:
        self.circuit, self.parameters = circuit, 0
        self.rows = {dimension: row for row, dimension in enumerate(_needed(circuit, logits))}
        self.weights = self._embeddings()
        self.heads: list[list[str]] = []
        taken: set[str] = set()
        for i in range((max(d.stage for d in self.rows) + 1) // 2):
            moves: dict[Head, list[tuple[Form, int]]] = {}
            for d, row in self.rows.items():
                if d.stage == 2 * i + 1 and d.by_head:
                    moves.setdefault(d.by_head[0], []).append((d.by_head[1], row))
            block = self._attention(moves) | self._mlp(2 * i + 2)
            self.weights |= {f"{i}.{name}": array for name, array in block.items()}
            self.heads.append([_unique(head.name, taken) for head in moves])
        self.weights["unembed"] = self._zeros(len(self.rows), len(logits))
        for logit, column in zip(logits, self.weights["unembed"].T):
            self._read(logit, column)
        taken = set()  # named s-ops choose first
        names = {d: _unique(d.name, taken) for d in sorted(self.rows, key=lambda d: not d.named)}
        self.names = [names[d] for d in self.rows]

    def _zeros(self, *shape: int) -> np.ndarray:
        self.parameters += math.prod(shape)
        check_size(self.parameters)
        return np.zeros(shape, self.circuit.dtype)

    def _read(self, form: Form, column: np.ndarray, factor: float = 1) -> None:
        """Fill a column of a matrix, so that it reads `form` from the stream."""
        for d, weight in form.terms:
            column[self.rows[d]] = weight / d.scale * factor

    def _embeddings(self) -> dict[str, np.ndarray]:
        tokens, special = self.circuit.tokens, 1 + self.circuit.padded
        embed = self._zeros(tokens + special, len(self.rows))
        position = self._zeros(self.circuit.length + 1, len(self.rows))
        embed[tokens:, 1 : 1 + special] = np.eye(special)  # the start's flag, and the padding's
        for d, row in self.rows.items():
            embed[:tokens, row] = d.by_token or 0
            position[1:, row] = np.multiply(d.by_position or 0, d.scale)
        return {"embed": embed, "position": position}

    def _attention(self, moves: dict[Head, list[tuple[Form, int]]]) -> dict[str, np.ndarray]:
        keys = max((len(head.scores) for head in moves), default=1)
        values = max(map(len, moves.values()), default=1)
        q, k, v = (self._zeros(len(moves), len(self.rows), size) for size in (keys, keys, values))
        o = self._zeros(len(moves), values, len(self.rows))
        for h, (head, moved) in enumerate(moves.items()):
            for column, (query, key) in enumerate(head.scores):
                # Queries and keys of like size bear the most noise.
                shift = 2.0 ** round(math.log2(max(query.size(), 1) / max(key.size(), 1)) / 2)
                self._read(query, q[h, :, column], 1 / shift)
                self._read(key, k[h, :, column], shift)
            for column, (value, row) in enumerate(moved):
                self._read(value, v[h, :, column])
                o[h, column, row] = head.gain
        return {"q": q, "k": k, "v": v, "o": o}

    def _mlp(self, stage: int) -> dict[str, np.ndarray]:
        units: dict[Form, dict[int, float]] = {}
        for d, row in self.rows.items():
            for form, weight in d.by_units if d.stage == stage else ():
                units.setdefault(form, {})[row] = weight
        w1, w2 = self._zeros(len(self.rows), len(units)), self._zeros(len(units), len(self.rows))
        for unit, (form, outputs) in enumerate(units.items()):
            if self.circuit.padded and form.reads_position():
                form -= PADDING * math.ceil(2 * form.size())  # which switches the unit off there
            self._read(form, w1[:, unit])
            w2[unit, list(outputs)] = list(outputs.values())
        b1, b2 = (self._zeros(size) for size in w2.shape)
        return {"w1": w1, "b1": b1, "w2": w2, "b2": b2}
