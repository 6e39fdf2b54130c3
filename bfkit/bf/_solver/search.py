"""`solve`: the strongest search here. It uses no network, and sees nothing of a task but cases."""

import gc
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bfkit._support import files, validate
from bfkit._support.frontend import is_watched, progress_bar
from bfkit._support.validate import brief
from bfkit.bf._solver import words
from bfkit.bf._solver.attempts import Worker
from bfkit.bf._solver.judge import Grade, Judge, Question, parts, too_few, weigh
from bfkit.bf.catalogue import as_task
from bfkit.bf.machine import run
from bfkit.bf.result import Result
from bfkit.bf.reward import score
from bfkit.bf.task import Case, Task, failed
from bfkit.errors import InputError

_LEAST_SECONDS, _MISSES_SHOWN = 5, 10
# Shortening ends after this many machine steps without a gain: a second for a short program.
_PATIENCE_PER_CHARACTER, _MOST_PATIENCE = 25_000_000, 800_000_000
# A program that fits but is not trusted gets this many for each case: more cases, more hope.
_DOUBTFUL_PATIENCE = 200_000_000
_RIVALS, _STEPS_FOR_RIVALS = 500, 400_000_000  # whichever comes first
_HISTORY = ["programs", "seconds", "reward", "length", "program"]


@dataclass(kw_only=True)
class Solution(Result):
    """The record of a run of `solve`. `history` has a row for each new best program."""

    verdict: str  # verified, unverified, wrong (it fits the training cases only) or unsolved
    doubt: str | None  # why it is unverified or wrong
    question: Question | None

    @property
    def succeeded(self) -> bool:
        """Whether the program passes every case that is known, the held-out ones too."""
        return self.verdict in ("verified", "unverified")

    def report(self) -> str:
        """The program on the first line, and then all that is known about it."""
        task, program = self.task, self.program
        lines, misses = [program or "(the empty program)"], []
        if not self.succeeded:
            lines.append(f"FAILED on {task.name}: {self.doubt or 'no solution was found'}")
        for kind, cases, steps in parts(task):
            missed = failed(program, cases, task.base, steps)
            misses += [(case, steps) for case in missed]
            lines.append(f"passes {len(cases) - len(missed)} of {len(cases)} {kind} cases")
        for (x, y), steps in misses[:_MISSES_SHOWN]:
            output, status, _ = run(program, x, base=task.base, max_steps=steps)
            got = brief(output) if status == "success" else status
            lines.append(f"  input {brief(x)}: wanted {brief(y)}, got {got}")
        if self.succeeded:
            lines.append(f"unverified: {self.doubt}" if self.doubt else "verified")
        if question := self.question:
            lines.append(
                f"On the input {question.input} it writes {question.output}, and another program "
                f"that fits every case writes {question.rival_output}. To decide, add that input "
                "and its right output to the training cases."
            )
        first = f"; the first fit came after {self.programs_to_solve:,}" if self.solved else ""
        lines.append(f"{self.programs_run:,} programs in {self.seconds:.1f} s{first}")
        return "\n".join([*lines, *task.notes])


class _Record:
    """The best program so far, and how the search came by it."""

    def __init__(self, task: Task, judge: Judge) -> None:
        self.task, self.rivals_wanted = task, _RIVALS if too_few(task) else 0
        self.must_guess = judge.probes and not judge.longer  # what to write on a longer list
        lengths = [len(case.input) for case in task.cases]
        self.doubtful_patience = _DOUBTFUL_PATIENCE * max(len(lengths) * (len(set(lengths)) > 1), 4)
        self.program, self.grade, self.reward = "", Grade.WRONG, -math.inf
        self.rows: list[tuple] = []
        self.fits: set[str] = set()
        self.first_solution: dict[Grade, tuple] = {}  # its (programs, seconds), for each grade
        # A general program's guesses on longer lists, and the least size of any that made the same.
        self.guesses: int | None = None
        self.size, self.steps_at_gain = 0.0, 0
        self.adopted: tuple = ()
        self.offer("", Grade.WRONG, 0, (0, 0.0))

    def offer(self, program: str, grade: Grade, guesses: int, effort: tuple[int, float]) -> None:
        reward, status = score(program, self.task)
        is_better = (grade, reward, -len(program)) > (self.grade, self.reward, -len(self.program))
        if self.must_guess and grade == Grade.GENERAL:
            # Of two that disagree, believe the one with fewer ideas: a cheat is often the shorter.
            size = words.size(program)
            if self.guesses not in (None, guesses):
                is_better = size < self.size
            if self.guesses is None or size < self.size:
                self.guesses, self.size = guesses, size
        if is_better:
            self.program, self.grade, self.reward = program, grade, reward
            self.rows.append((*effort, reward, len(program), program))
        if status == "correct":
            self.fits.add(program)
            self.first_solution.setdefault(grade, effort)

    def steer(self, team: list[Worker]) -> bool:
        """Have them find a solution, then its rivals, then a better one. True means go on."""
        steps = sum(worker.archive.steps for worker in team)
        wants_rivals = not self.adopted and len(self.fits) < self.rivals_wanted
        if self.grade == Grade.WRONG:
            self.steps_at_gain = steps
        elif wants_rivals and steps - self.steps_at_gain < _STEPS_FOR_RIVALS:
            return True
        elif (best := (self.program, self.grade, self.size)) != self.adopted:
            self.adopted, self.steps_at_gain = best, steps
            for worker in team:
                worker.adopt(*best)
        wait = steps - self.steps_at_gain
        if self.grade == Grade.GENERAL:
            return wait < min(_PATIENCE_PER_CHARACTER * len(self.program), _MOST_PATIENCE)
        return self.grade < Grade.HOLDS or wait < self.doubtful_patience


def _load_kernels() -> None:
    """Compile the search, or fetch it from the disk cache."""
    was_collecting = gc.isenabled()
    gc.disable()  # it would spend a tenth of the time on the compiler's objects
    try:
        Worker(Judge(2, [Case([], [])], [], []), "").advance(1)
        score("", Task("", 2, [Case([], [])]))
    finally:
        if was_collecting:
            gc.enable()


def solve(
    task: Task | files.PathLike,
    *,
    seconds: float | None = 60,
    budget: int | None = None,
    seed: int = 0,
    workers: int = 1,
    shorten: bool = True,
    progress: bool = True,
) -> Solution:
    """Search for a general program that passes the task's cases, then shorten it while that gains.

    It stops after `seconds` or `budget` programs, whichever comes first; None lifts either limit.
    Unless the clock stops it, the same `seed` and `workers` give the same result. Interrupting it
    returns the best program so far. The result's `verdict` says how far the program can be trusted,
    and its `history` has a row for each new best program. `progress` shows a bar to a person.
    """
    start, task = time.perf_counter(), as_task(task)
    task.check_printable()
    if seconds is None and budget is None:
        raise InputError("give seconds or a budget of programs: the search may never end otherwise")
    limit = math.inf if seconds is None else validate.number("seconds", seconds, 0)
    allowance = 2**62 if budget is None else min(validate.whole("budget", budget, 1), 2**62)
    seed, workers = validate.whole("seed", seed, 0), validate.whole("workers", workers, 1, 64)
    shorten, progress = validate.flag("shorten", shorten), validate.flag("progress", progress)

    bar = progress_bar(
        total=allowance if budget else limit,
        desc="starting (the first time, this compiles)",
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}",
        disable=not (progress and is_watched()),
    )
    with bar, ThreadPoolExecutor(workers) as threads:
        _load_kernels()
        import pandas as pd

        # Compiling cannot be cut short, and must not leave the search with no time at all.
        ready = time.perf_counter()
        deadline = max(start + limit, ready + min(limit / 2, _LEAST_SECONDS))
        judge = Judge.for_search(task, seed, ready + (deadline - ready) / 4)
        team, record = [Worker(judge, f"{seed} {n}") for n in range(workers)], _Record(task, judge)
        run_all: Callable = threads.map if workers > 1 else map
        used, interrupted = 0, False
        bar.set_description_str("searching")
        try:
            # The workers go in step, so that timing cannot change the result.
            while used < allowance and time.perf_counter() < deadline:
                shares = [(allowance - used + number) // workers for number in range(workers)]
                found = list(run_all(Worker.advance, team, shares))
                used, elapsed = _programs_run(team), time.perf_counter() - start
                for program, grade, guesses in found:
                    record.offer(program, grade, guesses, (used, elapsed))
                best = f"reward {record.reward:.3f}, length {len(record.program)}"
                bar.set_description_str(f"searching: {used:,} programs, {best}", refresh=False)
                bar.update((used if budget else min(elapsed, limit)) - bar.n)
                if (record.grade == Grade.GENERAL and not shorten) or not record.steer(team):
                    break
        except KeyboardInterrupt:
            interrupted = True

    programs_to_solve, seconds_to_solve = record.first_solution.get(record.grade, (None, None))
    verdict, doubt, question = weigh(task, record.program, judge, record.fits)
    return Solution(
        task=task,
        program=record.program,
        solved=programs_to_solve is not None,
        held_out_accuracy=task.held_out_accuracy(record.program),
        longer_accuracy=task.longer_accuracy(record.program),
        programs_run=_programs_run(team),
        programs_to_solve=programs_to_solve,
        seconds_to_solve=seconds_to_solve,
        history=pd.DataFrame(record.rows, columns=_HISTORY),
        interrupted=interrupted,
        verdict=verdict,
        doubt=doubt,
        question=question,
        seconds=time.perf_counter() - start,
    )


def _programs_run(team: list[Worker]) -> int:
    return int(sum(worker.archive.programs for worker in team))
