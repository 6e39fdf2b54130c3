"""One worker of `solve`: attempt after attempt, each on a few cases with its own idea of close."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bfkit.bf import behaviour, frontier, mutation
from bfkit.bf.behaviour import Cases, Scratch
from bfkit.bf.frontier import CLOSEST, ENTRIES, PROGRAMS, STEPS
from bfkit.bf.machine import MAX_STEPS, to_code, to_tokens
from bfkit.bf.task import Case, pack

_SLICE_STEPS = 10_000_000  # some tens of milliseconds
_BRIEF = 300_000  # programs in the shortest attempt


class Plan(NamedTuple):
    programs: int
    cases: int
    smallness: int  # each case is the smallest of this many
    parts: list[float]
    error_scale: float  # what the empty program's error is worth, in characters
    patience: float
    crowding: float
    run_discount: float
    steps_per_value: float
    steps_per_unit: float  # for counting loops, whose time grows with the values themselves


def _table(cases: Sequence[Case], base: int, plan: Plan | None = None) -> Cases:
    sizes = np.array([len(case.input) + len(case.output) for case in cases])
    limits = np.full(len(cases), MAX_STEPS)
    places = np.zeros((len(cases) if plan else 1, 256), np.int64)
    if plan:
        for row, case in enumerate(cases):
            largest = max([0, *case.input, *case.output])
            steps = plan.steps_per_value * (8 + sizes[row]) + plan.steps_per_unit * largest
            limits[row] = min(steps, MAX_STEPS)
            for position, value in enumerate(case.output[:63]):
                places[row, value % 256] |= 1 << position
    room = np.minimum(2 * sizes + 8, MAX_STEPS)
    return Cases(*pack(cases), base, limits, room, places)


def _bulk(case: Case) -> float:
    return len(case.input) + len(case.output) + max([0, *case.input]) / 64


class Worker:
    def __init__(self, cases: Sequence[Case], base: int, seed: str) -> None:
        self.pool, self.base = cases, base
        self.pool_table = _table(cases, base)
        self.random = random.Random(seed)
        self.rng = np.array([self.random.getrandbits(64)], np.uint64)
        self.archive = frontier.Archive.empty()
        cells = 2 * MAX_STEPS + mutation.ROOM
        self.scratch = Scratch(
            np.zeros(mutation.ROOM, np.uint8),
            np.zeros(mutation.ROOM, np.int32),
            np.zeros(cells, np.int64),
            np.zeros(cells, np.int64),
        )
        computed = [bool(set(case.output) - {0, *case.input}) for case in cases]
        self.computes = 4 * sum(computed) > len(cases)  # outputs are not just inputs rearranged
        self.creep_every = 16 if not self.computes else 4 if len(cases) > 2 else 2
        self.attempts = self.attempt_ends = 0
        self.solution: str | None = None
        self.waiting: list[str] = []

    @property
    def programs_run(self) -> int:
        return int(self.archive.counts[PROGRAMS])

    @property
    def steps_run(self) -> int:
        return int(self.archive.counts[STEPS])

    def _spread(self, low: float, high: float) -> float:
        return low * (high / low) ** self.random.random()

    def _sometimes(self, chance: float, low: float, high: float) -> float:
        return self._spread(low, high) if self.random.random() < chance else 0.0

    def _plan(self) -> Plan:
        """No one setting suits all tasks, so draw one from the ranges that did well on many."""
        # Creeping up on the right numbers builds constants, and misleads on everything else.
        creeps = (self.attempts + 2) % self.creep_every == 0
        brief = creeps or self.solution is not None
        parts = [0.0] * 7
        parts[behaviour.PREFIX] = self._spread(0.1, 1)
        parts[behaviour.ORDER] = self._sometimes(0.5, 0.1, 1)
        parts[behaviour.EXTRA] = self._spread(0.05, 0.8)
        parts[behaviour.LENGTH] = self._sometimes(0.5, 0.05, 0.5)
        parts[behaviour.NEARNESS] = self._spread(0.5, 3) * creeps
        parts[behaviour.ON_TAPE] = self._sometimes(0.5 if self.computes else 0.25, 0.05, 0.5)
        parts[behaviour.EXACT] = self._spread(0.05, 2)
        patience = self._spread(1.5, 5)
        if creeps:  # each value must be worth the signs that it takes
            scale = self._spread(30, 200) * max(len(self.pool[0].output), 2)
        else:
            scale = self._spread(7, 50) * patience
        return Plan(
            programs=_BRIEF if brief else _BRIEF * (2, 3, 2, 4, 12)[self.attempts % 5],
            cases=3 + int(4 * self.random.random()),
            smallness=1 + int(6 * self.random.random()),
            parts=parts,
            error_scale=scale,
            patience=patience,
            crowding=self._spread(0.2, 4),
            run_discount=float(creeps),
            steps_per_value=self._spread(10, 30),
            steps_per_unit=self._sometimes(0.7 if self.computes else 0.1, 8, 20),
        )

    def _start_attempt(self) -> None:
        self.plan = plan = self._plan()
        self.attempts += 1
        self.attempt_ends = self.programs_run + plan.programs
        unused = list(self.pool)
        chosen: list[Case] = []
        while unused and len(chosen) < plan.cases:
            drawn = [int(len(unused) * self.random.random()) for _ in range(plan.smallness)]
            chosen.append(unused.pop(min(drawn, key=lambda index: _bulk(unused[index]))))
        self._focus(chosen, [self.solution or ""])

    def _focus(self, cases: list[Case], seeds: list[str]) -> None:
        """Start an empty archive for these cases; `seeds` will be the first programs in it."""
        plan, archive = self.plan, self.archive
        self.cases, self.table = cases, _table(cases, self.base, plan)
        lengths = self.table.target_lengths
        shares = 1 / np.sqrt(lengths + 2)
        per_value = sum(plan.parts) - plan.parts[behaviour.EXTRA] - plan.parts[behaviour.EXACT]
        total = math.fsum(shares * (per_value * lengths + plan.parts[behaviour.EXACT]))
        self.taste = frontier.Taste(
            np.outer(shares, plan.parts) * plan.error_scale / total,
            plan.patience,
            plan.crowding,
            run_discount=plan.run_discount * (self.solution is None),
            shorter_than=mutation.ROOM if self.solution is None else len(self.solution),
        )
        archive.counts[[ENTRIES, frontier.TEXT_USED, CLOSEST]] = 0
        archive.slots.view(np.int64).fill(0)
        for table in (archive.crowds, archive.recent, archive.parent_finished):
            table.fill(0)
        self.waiting = seeds[::-1]

    def _program(self, index: int) -> str:
        entry = self.archive.entries[index]
        return to_code(self.archive.text[entry["start"] :][: entry["length"]])

    def _leaders(self, count: int) -> list[str]:
        costs = self.archive.entries["cost"][: self.archive.counts[ENTRIES]]
        return [self._program(index) for index in np.argsort(costs, kind="stable")[:count]]

    def _next_fit(self, program_limit: int, step_limit: int) -> int:
        """The length of a program in the scratch space that fits this attempt's cases, or -1."""
        archive, scratch = self.archive, self.scratch
        while self.waiting and self.programs_run < program_limit:
            tokens = to_tokens(self.waiting.pop())
            scratch.code[: len(tokens)] = tokens
            length = mutation.tidy(scratch.code, len(tokens), scratch.jumps)
            if length >= 0 and frontier.consider(
                archive, scratch, length, self.table, self.taste, math.inf
            ):
                return length
        return frontier.expand(
            archive, scratch, self.table, self.taste, self.rng, program_limit, step_limit
        )

    def shorten(self, solution: str) -> None:
        """From now on look only for programs shorter than `solution`, starting from it."""
        self.solution, self.attempt_ends = solution, 0

    def load_kernels(self) -> None:
        self.advance(1)
        self._next_fit(0, 0)
        behaviour.first_miss(self.scratch, 0, self.pool_table, 0)

    def advance(self, programs: int) -> tuple[str, bool]:
        """Search for a moment: the closest program of this attempt, and whether it passes all."""
        if self.programs_run >= self.attempt_ends or frontier.is_full(self.archive):
            self._start_attempt()
        limit = min(self.programs_run + programs, self.attempt_ends)
        length = self._next_fit(limit, self.steps_run + _SLICE_STEPS)
        if length < 0:
            return self._program(self.archive.counts[CLOSEST]), False
        program = to_code(self.scratch.code[:length])
        start = int(len(self.pool) * self.random.random())
        missed = behaviour.first_miss(self.scratch, length, self.pool_table, start)
        if missed >= 0:
            cases = [self.pool[missed], *self.cases][: frontier.MOST_CASES]
            self._focus(cases, [program, self.solution or "", *self._leaders(100)])
        return program, missed < 0
