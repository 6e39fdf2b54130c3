"""What every search returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from bfkit.bf.task import Case, Task

if TYPE_CHECKING:
    import pandas as pd


@dataclass(kw_only=True)
class Result:
    task: Task = field(repr=False)
    program: str  # the best so far
    solved: bool  # on the training cases
    held_out_accuracy: float | None  # None if the task has no held-out cases
    longer_accuracy: float | None = None  # None if it has no longer cases
    programs_run: int
    seconds: float
    programs_to_solve: int | None  # at the first solution, before any shortening
    seconds_to_solve: float | None
    history: "pd.DataFrame" = field(repr=False)
    interrupted: bool = False
    # With a reward of the user's: (programs run, reward) at each new best by our reward.
    task_rewards: list[tuple[int, float]] = field(default_factory=list, repr=False)

    @property
    def misses(self) -> list[Case]:
        """The training cases that the program does not pass."""
        return self.task.misses(self.program)
