"""The two methods with no network: uniform sampling and a genetic algorithm."""

import numpy as np

from bfkit._support.compiling import compiled
from bfkit.bf._run import Learner
from bfkit.bf.machine import END, SYMBOLS
from bfkit.bf.settings import Settings

_TOKENS = len(SYMBOLS)
_INSERT, _DELETE, _ROTATE, _REPLACE = range(4)


@compiled
def _push(row: np.ndarray, incoming: int) -> None:
    """Put `incoming` first. The other tokens move along, and the last one falls off."""
    for at in range(len(row) - 1, 0, -1):
        row[at] = row[at - 1]
    row[0] = incoming


@compiled
def mutate(programs: np.ndarray, places: np.ndarray, uniforms: np.ndarray, lowest: int) -> None:
    """Make one edit that keeps the length at each of the flat `places`, in place."""
    for n in range(len(places)):
        row, at = programs[places[n] // programs.shape[1]], places[n] % programs.shape[1]
        edit, symbol = int(4 * uniforms[n, 0]), lowest + int((_TOKENS - lowest) * uniforms[n, 1])
        if edit == _REPLACE:
            row[at] = symbol
        elif edit == _ROTATE:
            ring = row[:: 1 if uniforms[n, 1] < 0.5 else -1]
            _push(ring, ring[-1])
        else:  # a deletion is an insertion at the far end of the tail
            _push(row[at:][:: 1 if edit == _INSERT else -1], symbol)


def cross(parents: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Each pair of neighbours swaps tails, with probability `rate`, at one point inside them."""
    pairs, length = parents.reshape(-1, 2, parents.shape[1]), parents.shape[1]
    chance, where = rng.random((2, len(pairs), 1, 1))
    cuts = np.where(chance < rate, 1 + (where * (length - 1)).astype(int), length)
    return np.where(np.arange(length) < cuts, pairs, pairs[:, ::-1]).reshape(parents.shape)


def breed(learner: Learner, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    """The next generation. With no population, every token is drawn uniformly."""
    count, lowest = settings.batch_size, END if settings.eos else END + 1
    if learner.population is None:
        return rng.integers(lowest, _TOKENS, (count, settings.max_length), np.uint8)
    candidates, rewards = learner.population
    if learner.queue:
        candidates = np.concatenate([candidates, learner.queue.tokens.astype(np.uint8)])
        rewards = np.concatenate([rewards, learner.queue.rewards])
    wheel = np.cumsum(np.maximum(rewards, 0) + 0.05)
    spins = rng.random(count + count % 2) * wheel[-1]
    parents = candidates[np.searchsorted(wheel[:-1], spins, side="right")]
    children = cross(parents.astype(np.uint8), settings.crossover_rate, rng)[:count]
    places = np.flatnonzero(rng.random(children.shape) < settings.mutation_rate)
    mutate(children, places, rng.random((len(places), 2)), lowest)
    return children
