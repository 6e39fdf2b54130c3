"""The two methods with no network: uniform sampling and a genetic algorithm."""

import numpy as np
from numba import njit

from bfkit.bf._training.own_reward import Payment
from bfkit.bf._training.settings import GeneticSettings, Settings
from bfkit.bf.machine import END, SYMBOLS
from bfkit.bf.memory import Queue

_TOKENS = len(SYMBOLS)
_INSERT, _DELETE, _ROTATE, _REPLACE = range(4)


@njit(cache=True)
def _shift(row: np.ndarray, start: int, right: bool, incoming: int) -> None:
    """Move `row[start:]` by one place. One token falls off, and `incoming` fills the gap."""
    if right:
        for at in range(len(row) - 1, start, -1):
            row[at] = row[at - 1]
        row[start] = incoming
    else:
        for at in range(start, len(row) - 1):
            row[at] = row[at + 1]
        row[-1] = incoming


@njit(cache=True)
def mutate(programs: np.ndarray, places: np.ndarray, uniforms: np.ndarray, lowest: int) -> None:
    """Make one edit that keeps the length at each of the flat `places`, in place."""
    for n in range(len(places)):
        row, at = programs[places[n] // programs.shape[1]], places[n] % programs.shape[1]
        edit, symbol = int(4 * uniforms[n, 0]), lowest + int((_TOKENS - lowest) * uniforms[n, 1])
        if edit == _REPLACE:
            row[at] = symbol
        elif edit == _ROTATE:
            right = uniforms[n, 1] < 0.5
            _shift(row, 0, right, row[-1] if right else row[0])
        else:
            _shift(row, at, edit == _INSERT, symbol)


def cross(parents: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    """Each pair of neighbours swaps tails, with probability `rate`, at one point inside them."""
    pairs, length = parents.reshape(-1, 2, parents.shape[1]), parents.shape[1]
    chance, where = rng.random((2, len(pairs), 1, 1))
    cuts = np.where(chance < rate, 1 + (where * (length - 1)).astype(int), length)
    return np.where(np.arange(length) < cuts, pairs, pairs[:, ::-1]).reshape(parents.shape)


class Evolution:
    """Random programs until there is a population, which takes `GeneticSettings`."""

    def __init__(self, settings: Settings, rng: np.random.Generator) -> None:
        self.settings, self.rng = settings, rng
        self.breeding = settings if isinstance(settings, GeneticSettings) else None
        self.cost = settings.batch_size
        self.policy = self.importance = None
        self.queue = Queue(max(self.breeding.elites, 1) if self.breeding else 1)
        self._lowest = END if settings.eos else END + 1
        self._population = np.zeros((0, settings.max_length), np.uint8)
        self._rewards = np.zeros(0)

    def seed(self, tokens: np.ndarray, rewards: np.ndarray) -> None:
        if self.breeding and self.breeding.elites:
            self.queue.offer(tokens, rewards, self.breeding.elites)
        self._population, self._rewards = tokens.astype(np.uint8), rewards

    def propose(self) -> np.ndarray:
        shape = self.cost, self.settings.max_length
        if self.breeding is None or not len(self._population):
            self._children = self.rng.integers(self._lowest, _TOKENS, shape, np.uint8)
            return self._children
        candidates, rewards = self._population, self._rewards
        if self.queue:
            candidates = np.concatenate([candidates, self.queue.tokens.astype(np.uint8)])
            rewards = np.concatenate([rewards, self.queue.rewards])
        wheel = np.cumsum(np.maximum(rewards, 0) + 0.05)
        spins = self.rng.random(self.cost + self.cost % 2) * wheel[-1]
        parents = candidates[np.searchsorted(wheel[:-1], spins, side="right")]
        self._children = cross(parents, self.breeding.crossover_rate, self.rng)[: self.cost]
        places = np.flatnonzero(self.rng.random(shape) < self.breeding.mutation_rate)
        mutate(self._children, places, self.rng.random((len(places), 2)), self._lowest)
        return self._children

    def study(self, payment: Payment) -> None:
        self._earned = payment.totals

    def learn(self) -> dict[str, float]:
        if self.breeding:
            self.seed(self._children, self._earned)
        return {}

    def state(self) -> dict[str, np.ndarray]:
        return {
            "population/tokens": self._population,
            "population/rewards": self._rewards,
            "queue/tokens": self.queue.tokens,
            "queue/rewards": np.array(self.queue.rewards),
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        self._rewards = arrays["population/rewards"]
        shape = len(self._rewards), self.settings.max_length
        self._population = arrays["population/tokens"].reshape(shape)
        if len(arrays["queue/rewards"]):
            self.queue.offer(arrays["queue/tokens"], arrays["queue/rewards"])
