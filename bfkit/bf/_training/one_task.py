"""A run on one task: its best programs, its solutions and its restarts."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from bfkit.bf._kernels.interpreter import CORRECT
from bfkit.bf._training.network import Sampler
from bfkit.bf._training.own_reward import OwnReward
from bfkit.bf._training.run_state import (
    Found,
    Round,
    RunState,
    Scored,
    Searcher,
    beats,
    best_of,
    joined,
)
from bfkit.bf._training.settings import Settings
from bfkit.bf._training.start import for_one_task
from bfkit.bf.machine import END, RIGHT, to_tokens
from bfkit.bf.model import Model
from bfkit.bf.task import Task

_COUNTERS = ("restarts", "attempt_best", "attempt_improved_at")


class OneTask(RunState):
    def __init__(
        self,
        task: Task,
        method: str,
        settings: Settings,
        seed: int,
        reward: OwnReward | None,
        start: Model | None,
    ) -> None:
        policy, digest = (for_one_task(start, task), start.digest) if start else (None, None)
        super().__init__([task], method, settings, seed, reward, policy, digest)
        self.task = task
        self.solutions: dict[str, Found] = {}
        self.initial: tuple[np.ndarray, np.ndarray] | None = None
        self.restarts = self.attempt_improved_at = 0
        self.attempt_best: float | None = None

    @property
    def solved(self) -> bool:
        return bool(self.solutions)

    @property
    def headline(self) -> str:
        return f"best reward {self.improvements[-1].reward:.3f}"

    @property
    def _unseeded(self) -> list[str]:
        return self.settings.initial_programs if self.initial is None else []

    @property
    def cost(self) -> int:
        return len(self._unseeded) or super().cost

    def explore(self, threads: Executor) -> Round:
        if self._unseeded:
            return [(self.searcher, self._score(self._initial_tokens(), self.task))]
        return super().explore(threads)

    def _explore(self, searcher: Searcher) -> Scored:
        scored = self._score(searcher.propose(), self.task)
        if scored.per_token is None or not isinstance(searcher, Sampler):
            return scored
        # The replay buffer keeps only totals, so the user's reward is asked again.
        again = [self._score(searcher.replayed, self.task)] if len(searcher.replayed) else []
        return scored._replace(per_token=joined([*again, scored]).per_token)

    def commit(self, explored: Round) -> list[dict[str, float]]:
        if self._unseeded:
            self._notice(scored := explored[0][1])
            self.initial = scored.tokens, scored.rewards
            self.searcher.seed(*self.initial)
            return []
        rows = []
        for searcher, scored in explored:
            learned = searcher.learn()
            self._notice(scored)
            best = {"best_reward": self.improvements[-1].reward}
            rows.append(self._add_row(scored, best, {"restarts": self.restarts, **learned}))
        self._restart_if_stuck(max(row["reward_max"] for row in rows))
        return rows

    def _initial_tokens(self) -> np.ndarray:
        # Without an end token, moves to the right are the padding that changes no output.
        padding = END if self.settings.eos else RIGHT
        tokens = np.full((len(self._unseeded), self.settings.max_length), padding)
        for row, code in zip(tokens, self._unseeded):
            row[: len(code)] = to_tokens(code)
        return tokens

    def _notice(self, scored: Scored) -> None:
        """Count the programs, and note a new best and any new solutions."""
        top = best_of(scored)
        if beats(scored, top, self.improvements[-1] if self.improvements else None):
            self.improvements.append(self._found(scored, top))
        for index in np.flatnonzero(scored.statuses == CORRECT):
            if len(self.solutions) >= self.settings.max_solutions:
                break
            solution = self._found(scored, index)
            self.solutions.setdefault(solution.program, solution)
        self.programs_run += len(scored.tokens)

    def _restart_if_stuck(self, reward: float) -> None:
        patience = self.settings.restart_after
        if self.attempt_best is None or reward > self.attempt_best:
            self.attempt_best, self.attempt_improved_at = reward, self.programs_run
        elif patience and self.programs_run - self.attempt_improved_at >= patience:
            if self.solutions:
                return
            self.restarts += 1
            self._start_afresh()
            self.attempt_best, self.attempt_improved_at = None, self.programs_run
            if self.initial is not None:
                self.searcher.seed(*self.initial)

    def _findings(self) -> tuple[dict[str, object], dict[str, np.ndarray]]:
        header = {name: getattr(self, name) for name in _COUNTERS}
        header |= {"improvements": self.improvements, "solutions": list(self.solutions.values())}
        return header, dict(zip(("initial/tokens", "initial/rewards"), self.initial or ()))

    def _restore_findings(self, header: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        for name in _COUNTERS:
            setattr(self, name, header[name])
        self.improvements = [Found(*row) for row in header["improvements"]]
        self.solutions = {row[-1]: Found(*row) for row in header["solutions"]}
        if "initial/tokens" in arrays:
            rewards = arrays["initial/rewards"]
            shape = len(rewards), self.settings.max_length
            self.initial = arrays["initial/tokens"].reshape(shape), rewards
