"""One update of PPO, RLOO or GRPO: one or more passes over a batch."""

import numpy as np

from bfkit.bf._training import clipped_loss
from bfkit.bf._training.network import Learner, mean_entropy
from bfkit.bf._training.own_reward import Payment
from bfkit.bf._training.settings import ClippedSettings
from bfkit.bf.policy import Policy


class ClippedUpdate(Learner):
    settings: ClippedSettings

    def __init__(
        self, settings: ClippedSettings, rng: np.random.Generator, start: Policy | None = None
    ) -> None:
        super().__init__(settings, rng, start, has_critic=settings.advantage == "critic")

    def study(self, payment: Payment) -> None:
        reference = self._reference_log_probs(self._batch.tokens)
        self._fixed = clipped_loss.experience(self._batch, payment, reference, self.settings)
        self._first_pass = clipped_loss.loss(self.policy, self._batch, self._fixed, self.settings)
        self._rewards = payment.totals

    def learn(self) -> dict[str, float]:
        """The history gets the last pass's loss."""
        batch, settings, (loss, clipped) = self._take_batch(), self.settings, self._first_pass
        tokens, entropy = batch.tokens, mean_entropy(batch)
        row = self._step(loss, entropy)
        for _ in range(settings.passes - 1):
            del batch  # frees its room for the next reading
            batch = self.policy.read(tokens, context=self.context)
            loss, clipped = clipped_loss.loss(self.policy, batch, self._fixed, settings)
            row = self._step(loss, entropy)
        equal = np.ptp(self._rewards.reshape(-1, settings.group), axis=1) == 0
        row |= {"clipped_share": clipped, "equal_groups_share": float(equal.mean())}
        return row | self._norms(loss)
