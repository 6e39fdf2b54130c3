"""Two ways to remember programs: a queue of the best, and a buffer to replay them from."""

import heapq
import math

import numpy as np
from numpy.typing import ArrayLike

from bfkit._support import validate
from bfkit._support.compiling import compiled
from bfkit._support.validate import brief
from bfkit.bf.machine import to_code
from bfkit.bf.reward import check_tokens
from bfkit.errors import InputError

MOST_REPLAYED = 10_000_000


def _rows(tokens: ArrayLike, held: list[bytes]) -> np.ndarray:
    tokens = check_tokens(tokens)
    if not tokens.shape[1] or (held and tokens.shape[1] != len(held[0])):
        wanted = f"{len(held[0])} tokens" if held else "a token"
        raise InputError(f"programs must all have {wanted}, not {tokens.shape[1]}")
    return tokens


def _rewards(rewards: ArrayLike, count: int) -> np.ndarray:
    rewards = np.asarray(rewards, float)
    if rewards.shape != (count,) or not np.isfinite(rewards).all():
        raise InputError(f"rewards must be {count} finite numbers, not {brief(rewards)}")
    return rewards


def _tokens(rows: list[bytes]) -> np.ndarray:
    flat = np.frombuffer(b"".join(rows), np.uint8)
    return flat.reshape(len(rows), len(rows[0]) if rows else 0)


class Queue:
    """The `size` best distinct programs so far, best first.

    With `one_per_reward`, programs that earn the very same reward are taken to behave alike, and
    the newest stands for them all. That keeps near-copies of one program from filling the queue.
    """

    def __init__(self, size: int = 10, *, one_per_reward: bool = False) -> None:
        self.size = validate.whole("size", size, 1)
        self.one_per_reward = validate.flag("one_per_reward", one_per_reward)
        self.rewards: list[float] = []
        self._rows: list[bytes] = []

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def tokens(self) -> np.ndarray:
        return _tokens(self._rows).astype(np.int64)

    @property
    def programs(self) -> list[str]:
        return [to_code(list(row)) for row in self._rows]

    def offer(self, tokens: ArrayLike, rewards: ArrayLike, count: int | None = None) -> None:
        """Offer the `count` best of these programs, or all of them."""
        rows = _rows(tokens, self._rows)
        rewards = _rewards(rewards, len(rows))
        count = len(rows) if count is None else validate.whole("count", count, 0)
        for index in np.argsort(-rewards, kind="stable")[:count]:
            row, reward = rows[index].tobytes(), float(rewards[index])
            if len(self) == self.size and reward < self.rewards[-1]:
                break
            if row in self._rows:
                continue
            if self.one_per_reward and reward in self.rewards:
                self._rows[self.rewards.index(reward)] = row
                continue
            place = sum(held >= reward for held in self.rewards)
            self._rows.insert(place, row)
            self.rewards.insert(place, reward)
            del self._rows[self.size :], self.rewards[self.size :]

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The tokens of `count` programs, drawn uniformly with replacement."""
        if not self._rows:
            raise InputError("the queue is empty: offer it a program first")
        picks = validate.generator(rng).random(validate.whole("count", count, 1)) * len(self)
        return _tokens([self._rows[int(pick)] for pick in picks.tolist()]).astype(np.int64)


@compiled
def _set_leaf(log_sums: np.ndarray, slot: int, value: float) -> None:
    node = len(log_sums) // 2 + slot
    log_sums[node] = value
    while node > 1:
        node //= 2
        log_sums[node] = np.logaddexp(log_sums[2 * node], log_sums[2 * node + 1])


@compiled
def _descend(log_sums: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """One slot for each row of `uniforms`, which holds a coin toss for each level of the tree."""
    nodes = np.ones(len(uniforms), np.int64)
    for n in range(len(uniforms)):
        for toss in uniforms[n]:
            left = 2 * nodes[n]
            nodes[n] = left + (toss >= math.exp(log_sums[left] - log_sums[nodes[n]]))
    return nodes - len(log_sums) // 2


class ReplayBuffer:
    """Distinct programs, drawn with probability proportional to exp(reward / temperature).

    When it is full, a better program takes the place of the worst. Adding and drawing walk a binary
    tree of log-sums, so they take the same time however full it is, and nothing overflows.
    """

    def __init__(self, capacity: int = 100_000, temperature: float = 1.0) -> None:
        self.capacity = validate.whole("capacity", capacity, 1, MOST_REPLAYED)
        self.temperature = validate.number("temperature", temperature, 1e-9)
        self._levels = (self.capacity - 1).bit_length()
        self._log_sums = np.full(2 << self._levels, -np.inf)
        self._worst: list[tuple[float, int]] = []  # a heap of each reward and its slot
        self._rewards = np.zeros(self.capacity)
        self._rows: list[bytes] = []
        self._slots: dict[bytes, int] = {}

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def tokens(self) -> np.ndarray:
        return _tokens(self._rows)

    @property
    def rewards(self) -> np.ndarray:
        return self._rewards[: len(self)].copy()

    def add(self, tokens: ArrayLike, rewards: ArrayLike) -> None:
        rows = _rows(tokens, self._rows)
        for row, reward in zip(map(bytes, rows), _rewards(rewards, len(rows)).tolist()):
            slot = len(self._rows)
            if row in self._slots or (slot == self.capacity and reward <= self._worst[0][0]):
                continue
            if slot == self.capacity:
                _, slot = heapq.heappop(self._worst)
                del self._slots[self._rows[slot]]
            heapq.heappush(self._worst, (reward, slot))
            self._rows[slot : slot + 1], self._slots[row], self._rewards[slot] = [row], slot, reward
            _set_leaf(self._log_sums, slot, reward / self.temperature)

    def draw(self, count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The tokens and rewards of `count` programs, drawn with replacement."""
        if not self._rows:
            raise InputError("the buffer is empty: add a program first")
        shape = validate.whole("count", count, 1), self._levels
        slots = _descend(self._log_sums, validate.generator(rng).random(shape))
        return _tokens([self._rows[slot] for slot in slots]).astype(np.int64), self._rewards[slots]

    def log_prob(self, tokens: ArrayLike) -> np.ndarray:
        """The log-probability that one draw gives each program: -inf if it is not in the buffer."""
        rows = _rows(tokens, self._rows)
        slots = np.array([self._slots.get(bytes(row), -1) for row in rows], np.int64)
        held = self._rewards[slots] / self.temperature - self._log_sums[1]
        return np.where(slots >= 0, held, -np.inf)
