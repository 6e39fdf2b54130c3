"""One update of REINFORCE or the queue: propose programs, hear their rewards, learn."""

import numpy as np

from bfkit.bf._training import losses
from bfkit.bf._training.network import Learner, mean_entropy
from bfkit.bf._training.own_reward import Payment, returns_of
from bfkit.bf._training.settings import NeuralSettings
from bfkit.bf.memory import Queue, ReplayBuffer
from bfkit.bf.policy import Policy


class NeuralUpdate(Learner):
    settings: NeuralSettings

    def __init__(
        self, settings: NeuralSettings, rng: np.random.Generator, start: Policy | None = None
    ) -> None:
        super().__init__(settings, rng, start, has_critic=settings.baseline == "critic")
        self.ema = np.zeros(settings.max_length)
        self.queue = Queue(settings.queue_size, one_per_reward=settings.queue_one_per_reward)
        # New programs beyond `gradient_share` need no backward pass: they teach through the queue.
        self._others = np.zeros((0, settings.max_length), np.int64)
        self.buffer = None
        if settings.replayed:
            self.buffer = ReplayBuffer(settings.replay_capacity, settings.replay_temperature)

    @property
    def cost(self) -> int:
        return self.settings.batch_size - (self.settings.replayed if self.buffer else 0)

    def propose(self) -> np.ndarray:
        # Remembered programs ride in the same batch as new ones, which costs less than a second.
        remembered, self._replayed_rewards = [], np.zeros(0)
        if self.queue:
            remembered.append(self.queue.draw(self.settings.queue_batch, self.rng))
        if self.buffer:
            self.replayed, self._replayed_rewards = self.buffer.draw(
                self.settings.replayed, self.rng
            )
            remembered.append(self.replayed)
        given = np.concatenate(remembered) if remembered else None
        studied = max(1, round(self.settings.gradient_share * self.cost))
        length = self.settings.max_length
        self._batch = self.policy.sample(studied, length, self.rng, given=given)
        tokens = self._batch.tokens[-studied:]
        if studied == self.cost:
            self._others = tokens[:0]
            return tokens
        self._others = self.policy.sample(self.cost - studied, length, self.rng).tokens
        return np.concatenate([tokens, self._others])

    def study(self, payment: Payment) -> None:
        """`payment.per_token`, if there is any, starts with the replayed programs."""
        batch, settings = self._batch, self.settings
        self._rewards = np.concatenate([self._replayed_rewards, payment.totals])
        count = len(self._rewards) - len(self._others)
        own, per_token = slice(-count, None), payment.per_token
        paid = Payment(self._rewards[:count], None if per_token is None else per_token[:count])
        self._returns = returns_of(paid, batch.lengths[own], settings.max_length, settings.discount)
        values = None if batch.values is None else batch.values[own]
        advantages = self._advantages(self._returns, values)
        if self.buffer is not None:
            self.importance = np.ones(count)
        if self.buffer:
            self.importance = losses.importance_weights(
                batch.log_prob[own],
                self.buffer.log_prob(batch.tokens[own]),
                len(self.replayed) / count,
                settings.replay_rescale,
            )
            advantages = advantages * self.importance[:, None]
        reference = self._reference_log_probs(batch.tokens[own])
        self._loss = losses.loss(self.policy, batch, self._returns, advantages, settings, reference)

    def learn(self) -> dict[str, float]:
        batch, settings, count = self._take_batch(), self.settings, len(self._returns)
        own, new = slice(-count, None), slice(len(self.replayed) - count, None)
        row = self._step(self._loss, mean_entropy(batch, new))
        losses.move_baseline(self.ema, self._returns, batch.lengths[own], settings.ema_decay)
        if settings.queue_weight:
            tokens = np.concatenate([batch.tokens[own], self._others])
            self.queue.offer(tokens, self._rewards, settings.queue_offers)
        if self.buffer is not None and self.importance is not None:
            self.buffer.add(batch.tokens[new], self._rewards[:count][new])
            row |= _spread(self.importance) | {"replay_size": len(self.buffer)}
        return row | self._norms(self._loss)

    def _advantages(self, returns: np.ndarray, values: np.ndarray | None) -> np.ndarray:
        if values is not None:
            return returns - values
        if self.settings.baseline == "ema":
            return (returns.T - self.ema[:, None]).T  # laid out like the batch, which is faster
        if self.settings.baseline == "quantile":
            threshold = np.sort(returns, axis=0)[int(self.settings.quantile * (len(returns) - 1))]
            return np.maximum(returns - threshold, 0)
        return returns

    def state(self) -> dict[str, np.ndarray]:
        arrays = super().state() | {"ema": self.ema}
        for name, memory in (("queue", self.queue), ("replay", self.buffer)):
            if memory:
                arrays[f"{name}/tokens"] = memory.tokens
                arrays[f"{name}/rewards"] = np.array(memory.rewards)
        return arrays

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        super().restore(arrays)
        self.ema[:] = arrays["ema"]
        if "queue/tokens" in arrays:
            self.queue.offer(arrays["queue/tokens"], arrays["queue/rewards"])
        if self.buffer is not None and "replay/tokens" in arrays:
            self.buffer.add(arrays["replay/tokens"], arrays["replay/rewards"])


def _spread(weights: np.ndarray) -> dict[str, float]:
    relative = weights / weights.max() if weights.any() else np.ones(len(weights))
    return {
        "importance_min": weights.min(),
        "importance_max": weights.max(),
        "importance_std": weights.std(),
        "effective_sample_size": relative.sum() ** 2 / np.sum(relative**2),
    }
