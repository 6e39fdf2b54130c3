"""The policy of a neural method: where it starts, and what any way of training it needs."""

import copy
from typing import Self

import numpy as np

from bfkit.bf._training import losses
from bfkit.bf._training.own_reward import Payment
from bfkit.bf._training.settings import LearningSettings, NetworkSettings
from bfkit.bf.memory import Queue
from bfkit.bf.optimizer import Optimizer, global_norm
from bfkit.bf.policy import Batch, Policy


class Sampler:
    """The method `sample`, which learns nothing.

    `propose` and `study` change nothing that replicas share. So they can run side by side, and an
    update can be given up until `learn`.
    """

    def __init__(
        self,
        settings: NetworkSettings,
        rng: np.random.Generator,
        start: Policy | None = None,
        critic_sizes: list[int] | None = None,
    ) -> None:
        self.settings, self.rng = settings, rng
        self.policy = Policy(
            settings.sizes,
            0 if start and not critic_sizes else rng,  # no draws for weights that are replaced
            critic_sizes=critic_sizes,
            context_sizes=start.context_sizes if start else None,
            embedding_size=settings.embedding_size,
            eos=settings.eos,
            tidy=settings.tidy,
            temperature=settings.temperature,
            init_scale=settings.init_scale,
            dtype=settings.dtype,
        )
        for name, array in start.weights.items() if start else ():
            self.policy.weights[name][...] = array
        self.queue = Queue()
        self.context: np.ndarray | None = None  # with many tasks, a row for each group
        self.replayed = np.zeros((0, settings.max_length), np.int64)  # ahead of the new programs
        self.importance: np.ndarray | None = None  # of the last batch, with replay

    @property
    def cost(self) -> int:
        """How many new programs the next update proposes."""
        return self.settings.batch_size

    def replica(self) -> Self:
        """One that shares all that is learned, with room of its own for a batch."""
        twin = copy.copy(self)
        twin.policy = copy.copy(self.policy)
        return twin

    def seed(self, tokens: np.ndarray, rewards: np.ndarray) -> None:
        self.queue.offer(tokens, rewards)

    def propose(self) -> np.ndarray:
        length = self.settings.max_length
        self._batch = self.policy.sample(self.cost, length, self.rng, context=self.context)
        return self._batch.tokens

    def study(self, payment: Payment) -> None:
        """Work out what to learn from the batch last proposed."""

    def learn(self) -> dict[str, float]:
        """Make the update. Returns its part of the history."""
        return {"entropy": mean_entropy(self._take_batch())}

    def _take_batch(self) -> Batch:
        # Let go of it, so that the next batch can reuse its memory while that is still in cache.
        return self.__dict__.pop("_batch")

    def state(self) -> dict[str, np.ndarray]:
        return {f"weights/{name}": array for name, array in self.policy.weights.items()}

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        _fill(self.policy, arrays, "weights")


class Learner(Sampler):
    """Adds an optimiser and, for a KL term, the policy as it was at the start."""

    settings: LearningSettings

    def __init__(
        self,
        settings: LearningSettings,
        rng: np.random.Generator,
        start: Policy | None,
        has_critic: bool,
    ) -> None:
        super().__init__(settings, rng, start, settings.critic_sizes if has_critic else None)
        self.optimizer = Optimizer(settings.optimizer, settings.learning_rate, settings.clip_norm)
        self.reference = None
        if settings.kl_weight:
            self.reference = copy.deepcopy(self.policy)
            self.reference.critic_sizes = None

    def replica(self) -> Self:
        twin = super().replica()
        twin.reference = copy.copy(self.reference)
        return twin

    def _reference_log_probs(self, tokens: np.ndarray) -> np.ndarray | None:
        if self.reference is None:
            return None
        return losses.chosen_log_probs(self.reference.read(tokens, context=self.context))

    def _step(self, loss: losses.Loss, entropy: float) -> dict[str, float]:
        """Move the weights, and describe the move."""
        norm = self.optimizer.step(self.policy.weights, loss.gradients)
        limit = self.optimizer.clip_norm
        return {f"{name}_loss": value for name, value in loss.terms.items()} | {
            "entropy": entropy,
            "gradient_norm": norm,
            "clipped_gradient_norm": norm if limit is None else min(norm, limit),
            "weight_norm": global_norm(self.policy.weights.values()),
        }

    def _norms(self, loss: losses.Loss) -> dict[str, float]:
        row = {}
        for name, weight in self.policy.weights.items() if self.settings.record_norms else ():
            row[f"weight_norm/{name}"] = global_norm([weight])
            row[f"gradient_norm/{name}"] = global_norm([loss.gradients[name]])
        return row

    def state(self) -> dict[str, np.ndarray]:
        arrays = super().state() | {
            "optimizer/moments": self.optimizer.moments,
            "optimizer/steps": np.array(self.optimizer.steps),
        }
        if self.reference:
            arrays |= {f"reference/{name}": kept for name, kept in self.reference.weights.items()}
        return arrays

    def restore(self, arrays: dict[str, np.ndarray]) -> None:
        super().restore(arrays)
        self.optimizer.moments = arrays["optimizer/moments"]
        self.optimizer.steps = int(arrays["optimizer/steps"])
        if self.reference:
            _fill(self.reference, arrays, "reference")


def mean_entropy(batch: Batch, rows: slice = slice(None)) -> float:
    return float(batch.entropy[rows].sum() / batch.lengths[rows].sum())


def _fill(policy: Policy, arrays: dict[str, np.ndarray], folder: str) -> None:
    for name, array in policy.weights.items():
        array[...] = arrays[f"{folder}/{name}"].reshape(array.shape)
