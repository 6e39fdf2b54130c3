"""Named weights in, named gradients out: the padded arrays that the LSTM kernels work on."""

import math
import threading
import weakref
from collections import defaultdict, deque
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from bfkit._support.validate import brief
from bfkit.bf._kernels import lstm
from bfkit.bf._kernels.lstm import DRAW, TOKENS, Writing
from bfkit.bf._kernels.tracing import LOG2_E
from bfkit.errors import InputError

MOST_BATCH_BYTES = 2_000_000_000
COLUMNS = 16  # a multiple of every processor's vector length


def padded(count: int) -> int:
    return -(-count // COLUMNS) * COLUMNS


def aligned_zeros(dtype: np.dtype, *shape: int) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    raw = np.zeros(math.prod(shape) * dtype.itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, raw, -raw.ctypes.data % 64)


def blank_writing(given: np.ndarray | None, uniforms: np.ndarray, dtype: np.dtype) -> Writing:
    """The `given` programs, and then one to draw for each column of `uniforms` (time, program)."""
    first, (length, drawn) = 0 if given is None else len(given), uniforms.shape
    count = first + drawn
    room = padded(count)
    tokens, dice = np.zeros((length + 1, room), np.int64), np.zeros((length, room))
    tokens[1:, first:count], dice[:, first:count] = DRAW, uniforms
    if given is not None:
        tokens[1:, :first] = given.T
    lengths, depths = np.zeros((2, room), np.int64)
    lengths[:count] = length
    log_probs, probs, taken = np.empty((3, TOKENS, length, room), dtype)
    entropy = np.empty((length, room), dtype)
    return Writing(tokens, lengths, depths, dice, log_probs, probs, taken, entropy, np.zeros(room))


class Room(NamedTuple):
    """All that decides the shapes of a batch's arrays."""

    stacks: tuple[tuple[str, tuple[int, ...]], ...]  # each one's name and sizes
    programs: int
    length: int
    dtype: np.dtype
    has_context: bool
    ends_early: bool


class Pool:
    """The arrays of batches that are gone, for each thread to reuse: fresh memory is slow."""

    def __init__(self) -> None:
        self._spare: dict[int, deque] = defaultdict(lambda: deque(maxlen=4))

    def __reduce__(self) -> tuple[type, tuple]:
        return Pool, ()

    def take(self, room: Room) -> tuple["Network", ...]:
        spare = self._spare[threading.get_ident()]
        for entry in reversed(spare.copy()):
            if entry[0] == room:
                spare.remove(entry)
                return entry[1]
        rows, numbers = padded(room.programs), 0
        for _, sizes in room.stacks:  # every layer is padded to the widest
            units = padded(max(sizes))
            numbers += len(sizes) * units * (6 * rows * (room.length + 1) + 24 * units)
        if (numbers + 8 * TOKENS * rows * room.length) * room.dtype.itemsize > MOST_BATCH_BYTES:
            raise InputError(
                f"{brief(room.programs)} programs of {brief(room.length)} tokens would take over "
                f"{MOST_BATCH_BYTES / 1e9:.0f} GB: use smaller batches or a smaller network"
            )
        return tuple(Network(name, sizes, room) for name, sizes in room.stacks)

    def lend(self, room: Room, networks: tuple["Network", ...], until_gone: object) -> None:
        weakref.finalize(until_gone, self._spare[threading.get_ident()].append, (room, networks))


class Network:
    """One stack ("policy" or "value") with room for one batch. It keeps a copy of the weights."""

    def __init__(self, name: str, sizes: tuple[int, ...], room: Room) -> None:
        _, count, length, dtype, has_context, ends_early = room
        self.name, self.sizes, self.dtype = name, np.array(sizes, np.int64), dtype
        self.layers = [
            (f"{name}.lstm{n}.kernel", f"{name}.lstm{n}.bias", below + size, size)
            for n, (below, size) in enumerate(zip((0, *sizes), sizes))
        ]
        self.slopes = [np.repeat(np.array([1, 2, 1, 1], dtype) * -LOG2_E, size) for size in sizes]
        depth, units, gates = len(sizes), padded(max(sizes)), padded(4 * max(sizes))
        inputs = max(inputs for _, _, inputs, _ in self.layers)
        zeros = partial(aligned_zeros, dtype)
        self.weights = lstm.Weights(
            table=zeros(depth, TOKENS, gates),
            kernels=zeros(depth, inputs, gates),
            head=zeros(units, COLUMNS),
            context=zeros(depth, padded(count) if has_context else 1, gates),
        )
        self.gradients = lstm.Weights(*(zeros(*array.shape) for array in self.weights))
        starts = [gates + n * units for n in range(4 if ends_early else 2)]
        record = zeros(depth, length + 1, count, starts[-1] + units)
        sums, cells, hidden, *closed_up = np.split(record, starts, axis=-1)
        old_cells, old_hidden = closed_up or (cells, hidden)
        rows = np.zeros((length, count), np.int64), np.zeros(length, np.int64)
        outputs = zeros(count, COLUMNS)
        self.trace = lstm.Trace(sums, cells, hidden, old_cells, old_hidden, *rows, outputs)
        self.flow = lstm.Flow(
            kernels=zeros(depth, gates // 2, padded(2 * inputs)),
            head=zeros(TOKENS, units),
            inputs=zeros(depth + 1, count, padded(inputs) + COLUMNS),
            cells=zeros(depth, count, units),
            sums=zeros(count, gates + COLUMNS),
        )

    def load(self, named: Mapping[str, np.ndarray], output_scale: float = 1.0) -> None:
        self.embedding = np.array(named["embedding"], self.dtype)
        self.output_scale = output_scale
        for n, (kernel_name, bias_name, inputs, size) in enumerate(self.layers):
            kernel, gates = np.asarray(named[kernel_name], self.dtype), 4 * size
            table, slopes = self.weights.table[n, :, :gates], self.slopes[n]
            table[:] = named[bias_name]
            table[:, 2 * size : 3 * size] += 1  # the forget gate starts out mostly open
            if not n:
                self.input_kernel = kernel[:-size].copy()
                table += self.embedding @ self.input_kernel
            table *= slopes
            np.multiply(kernel[-inputs:], slopes, out=self.weights.kernels[n, :inputs, :gates])
        head = np.asarray(named[f"{self.name}.head"], self.dtype)
        self.weights.head[: len(head), : head.shape[1]] = head * output_scale

    def backward(
        self, tokens: np.ndarray, lengths: np.ndarray, output_gradient: np.ndarray
    ) -> dict[str, np.ndarray]:
        """`output_gradient` is (output, time, program)."""
        found = self.gradients
        for array in found:
            array.fill(0)
        pair = np.result_type(self.dtype, np.complex64)  # moves two neighbours as one number
        for n, (_, _, inputs, size) in enumerate(self.layers):
            kernel = self.weights.kernels[n, :inputs, : 4 * size] / self.slopes[n]
            self.flow.kernels[n].view(pair)[: 2 * size, :inputs] = kernel.view(pair).T
        self.flow.head[:] = self.weights.head[:, :TOKENS].T
        output_gradient = np.ascontiguousarray(output_gradient[:, : lengths.max()], self.dtype)
        lstm.backward(self.sizes, self.trace, self.flow, tokens, output_gradient, found)
        named = {}
        for n, (kernel_name, bias_name, inputs, size) in enumerate(self.layers):
            table, kernel = found.table[n, :, : 4 * size], found.kernels[n, :inputs, : 4 * size]
            if n:
                named[kernel_name] = kernel.copy()
            else:
                named[kernel_name] = np.concatenate([self.embedding.T @ table, kernel])
                named["embedding"] = table @ self.input_kernel.T
            named[bias_name] = table.sum(axis=0)
        head = found.head[: self.sizes[-1], : len(output_gradient)]
        named[f"{self.name}.head"] = head * self.output_scale
        return named
