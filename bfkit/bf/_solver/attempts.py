"""One worker of `solve`: attempt after attempt, each on a few cases with its own idea of close.

No one plan suits all tasks, so each attempt draws its own from ranges that did well on many.
"""

import math
from collections.abc import Sequence
from random import Random

import numpy as np

from bfkit.bf._kernels.caching import blank
from bfkit.bf._solver import behaviour, frontier, mutation, words
from bfkit.bf._solver.frontier import Plan
from bfkit.bf._solver.judge import Grade, Judge
from bfkit.bf.machine import LONGER_STEPS, MAX_STEPS, RIGHT, to_tokens
from bfkit.bf.task import Case, between

_SLICE_STEPS = 10_000_000  # some tens of milliseconds
_BRIEF = 300_000  # programs in the shortest attempt
_LENGTHS = (1, 1, 1, 2, 1, 1, 4)  # brief attempts find more per second; a few tasks need long ones
_MARGIN, _MOST_CASES = 4, 16
_MOST_FITS = 50  # programs that fit an attempt's cases, and are not taken up
_FOCUS_STEPS = 500_000  # roughly what starting an archive costs


def _spread(rng: Random, low: float, high: float, chance: float = 1) -> float:
    """Uniform in the logarithm, or else 0."""
    return low * (high / low) ** rng.random() if rng.random() < chance else 0.0


def _plain(rng: Random, base: int, computes: bool) -> Plan:
    """Size is length and nothing else earns favour, which suits shortening.

    `computes` says that the outputs are not just the inputs rearranged.
    """
    parts = np.zeros(7)
    parts[behaviour.PREFIX] = _spread(rng, 0.1, 1)
    parts[behaviour.ORDER] = _spread(rng, 0.1, 1, 0.5)
    parts[behaviour.EXTRA] = _spread(rng, 0.05, 0.8)
    parts[behaviour.LENGTH] = _spread(rng, 0.05, 0.5, 0.5)
    parts[behaviour.ON_TAPE] = _spread(rng, 0.05, 0.5, 0.5 if computes else 0.25)
    parts[behaviour.EXACT] = _spread(rng, 0.1, 2)
    patience = _spread(rng, 1.5, 5)
    return Plan(
        base=base,
        cases=between(rng, 3, 6),
        smallness=between(rng, 1, 6),
        parts=parts,
        error_scale=_spread(rng, 7, 50) * patience,
        patience=patience,
        crowding=_spread(rng, 0.2, 4),
        steps_per_value=_spread(rng, 10, 30),
        steps_per_unit=_spread(rng, 10, 25, 0.7 if computes else 0.1),
    )


def _curious(rng: Random, base: int, computes: bool) -> Plan:
    """Uses words, and favours programs that compute something new."""
    patience = _spread(rng, 2.5, 6) if computes else _spread(rng, 3, 9)
    return _plain(rng, base, computes)._replace(
        cases=between(rng, 4, 7),
        error_scale=_spread(rng, 10, 45) * patience,
        patience=patience,
        crowding=_spread(rng, 0.15, 1) * patience,
        novelty=_spread(rng, 0.45, 1.3) * patience,
        clue=_spread(rng, 0.7, 2.2, 0.8) * patience,
        word_share=_spread(rng, 0.05, 0.15, 0.9),
    )


def _table(cases: Sequence[Case], plan: Plan, usual_length: int) -> np.ndarray:
    """The cases as the compiled search reads them."""
    table, wanted = blank(behaviour.CASE, len(cases)), np.array([len(y) for _, y in cases])
    for row, (x, y) in zip(table, cases):
        size, largest = len(x) + len(y), max([0, *x, *y])
        steps = plan.steps_per_value * (8 + size) + plan.steps_per_unit * largest
        steps *= max(1, len(x) / max(usual_length, 1))
        most = LONGER_STEPS if len(x) > usual_length else MAX_STEPS
        row.limits = min(steps, most), most, min(2 * size + 8 + plan.margin, MAX_STEPS), plan.margin
        row.input_length = count = min(len(x), MAX_STEPS)
        row.input[:count], row.target[: len(y)] = x[:count], y[: len(row.target)]
        row.readings[behaviour.WANTED_LENGTH :] = len(y), row.target[0]
        for position, value in enumerate(y[:63]):
            row.places[value % 256] |= 1 << position
    shares, exact = 1 / np.sqrt(wanted + 2), plan.parts[behaviour.EXACT]
    per_value = sum(plan.parts) - plan.parts[behaviour.EXTRA] - exact
    total = math.fsum(shares * (per_value * wanted + exact))
    table.weights = np.outer(shares, plan.parts) * plan.error_scale / total
    table.width = table.input_length.max() + 1
    return table


def _bulk(case: Case) -> float:
    return len(case.input) + len(case.output) + max([0, *case.input]) / 64


class Worker:
    def __init__(self, judge: Judge, seed: str) -> None:
        self.judge, self.random, cases = judge, Random(seed), judge.cases
        self.usual_length = max(len(case.input) for case in cases)
        self.largest = max(max(case.input, default=0) for case in cases)
        self.dice = {"state": self.random.getrandbits(64)}
        self.archive, self.draft = blank(frontier.ARCHIVE)[0], blank(behaviour.DRAFT)[0]
        self.computes = 4 * sum(bool(set(y) - {0, *x}) for x, y in cases) > len(cases)
        self.creep_every = 16 if not self.computes else 4 if len(cases) > 2 else 2
        self.attempts = self.attempts_to_shorten = self.attempt_ends = 0
        self.solution, self.grade, self.shortens = "", Grade.WRONG, False
        self.size_to_beat = 0.0  # stays 0 where only a shorter text can win

    def _plan(self, met_cheat: bool, has_lists: bool) -> tuple[Plan, int]:
        """The next attempt's plan, and how many programs it may run."""
        rng, shortens, base = self.random, self.shortens, self.judge.base
        if (self.attempts + 2) % self.creep_every == 0:
            # Creeping up on the right numbers builds constants, and misleads on everything else.
            plan = _plain(rng, base, self.computes)
            plan.parts[behaviour.NEARNESS] = _spread(rng, 0.5, 3)
            # Each of the wanted values must be worth the signs that it takes.
            scale = _spread(rng, 30, 200) * max(len(self.judge.cases[0].output), 2)
            return plan._replace(error_scale=scale, run_discount=float(not shortens)), _BRIEF
        if shortens and self.attempts_to_shorten % 2 == 0:
            return _plain(rng, base, self.computes), _BRIEF
        plan, by_length = _curious(rng, base, self.computes), shortens and not self.size_to_beat
        if by_length and max(words.read(self.solution), default=0) < words.FIRST_ARITHMETIC:
            return plan, _BRIEF
        # Not at first, so that a program without constants gets its chance.
        if self.attempts and rng.random() < (0.1 if met_cheat else 0.5):
            # Words with constants can learn a few small cases by heart, so take more and larger.
            share, cases = _spread(rng, 0.02, 0.1), plan.cases + between(rng, 0, 4)
            plan = plan._replace(arithmetic_share=share, cases=cases, smallness=between(rng, 1, 2))
        if not shortens and rng.random() < (0.85 if met_cheat else 0.5 * has_lists):
            plan = plan._replace(margin=_MARGIN)
        return plan, _BRIEF * (1 if shortens else _LENGTHS[self.attempts % len(_LENGTHS)])

    def _start_attempt(self) -> None:
        rng, longer, unused = self.random, self.judge.longer, list(self.judge.cases)
        met_cheat = Grade.WRONG < self.grade < Grade.GENERAL
        has_lists = bool(longer or self.judge.probes)
        # Until the solution is general, most attempts look for a better one of any length.
        now_and_then = met_cheat and self.attempts_to_shorten % 6 == 4
        self.shortens = self.grade == Grade.GENERAL or now_and_then
        plan, programs = self._plan(met_cheat, has_lists)
        self.plan, self.fits, self.attempt_ends = plan, 0, self.archive.programs + programs
        shares, scans = (plan.word_share, plan.arithmetic_share), has_lists and plan.word_share > 0
        self.dice = mutation.load_dice(self.dice["state"], *shares, self.largest, scans)
        self.attempts += 1
        self.attempts_to_shorten += 1
        chosen: list[Case] = []
        while unused and len(chosen) < plan.cases:
            drawn = [between(rng, 0, len(unused) - 1) for _ in range(plan.smallness)]
            chosen.append(unused.pop(min(drawn, key=lambda index: _bulk(unused[index]))))
        for place in range(1, min(3, len(chosen)) if longer and met_cheat else 0):
            if rng.random() < 0.6:
                chosen[-place] = longer[int(len(longer) * rng.random() ** 2)]
        self._focus(chosen, [])

    def _focus(self, cases: list[Case], seeds: list[np.ndarray]) -> None:
        """Start an empty archive for these cases; `seeds` will be among its first programs."""
        plan, archive = self.plan, self.archive
        self.cases, self.table = cases, _table(cases, plan, self.usual_length)
        too_long = len(self.solution) if self.shortens else plan.shorter_than
        self.plan = plan._replace(shorter_than=too_long, smaller_than=self.size_to_beat)
        archive.count = archive.text_used = archive.closest = 0
        archive.slots.view(int)[:] = archive.crowds[:] = archive.recent[:] = 0
        archive.steps += _FOCUS_STEPS
        start = self.solution if self.shortens and not plan.novelty else ""
        self.waiting = [*seeds[::-1], to_tokens(start), words.read(start)]

    def _tokens(self, index: int) -> np.ndarray:
        entry = self.archive["entries"][index]
        return self.archive.text[entry["start"] :][: entry["length"]].copy()

    def _find_fit(self, programs: int) -> bool:
        """Whether a program that fits this attempt's cases was found. It is then the draft."""
        archive, draft = self.archive, self.draft
        limits = min(archive.programs + programs, self.attempt_ends), archive.steps + _SLICE_STEPS
        while self.waiting and archive.programs < limits[0]:
            draft.length = len(tokens := self.waiting.pop())
            draft.code[: len(tokens)] = tokens
            if frontier.expand(archive, draft, self.table, self.plan, self.dice, limits):
                return True
        draft.length = -1
        return frontier.expand(archive, draft, self.table, self.plan, self.dice, limits)

    def adopt(self, solution: str, grade: Grade, size: float) -> None:
        """From now on look only for shorter or smaller programs: from `solution` and afresh."""
        if grade == Grade.GENERAL or self.grade == Grade.WRONG:
            self.attempts_to_shorten = 0
        if grade == Grade.GENERAL or self.shortens:
            self.attempt_ends = 0
        self.solution, self.grade, self.size_to_beat = solution, grade, size

    def advance(self, programs: int) -> tuple[str, Grade, int]:
        """Search for a moment: the closest program of this attempt, its grade and its guesses."""
        archive = self.archive
        if archive.programs >= self.attempt_ends or frontier.is_full(archive):
            self._start_attempt()
        margin = [RIGHT] * self.plan.margin  # the steps that the search left out
        if not self._find_fit(programs):
            return words.spell([*margin, *self._tokens(archive.closest)]), Grade.WRONG, 0
        tokens = self.draft.code[: self.draft.length].tolist()
        grade, missed, steps, guesses = self.judge(margin + tokens, self.random.random())
        archive.steps += steps
        if missed and missed not in self.cases:
            cheapest = np.argsort(archive["entries"]["cost"][: archive.count], kind="stable")[:100]
            self._focus([missed, *self.cases][:_MOST_CASES], [tokens, *map(self._tokens, cheapest)])
        self.fits += grade < Grade.GENERAL or not self.shortens
        if self.fits >= _MOST_FITS:
            self.attempt_ends = 0
        return words.spell(margin + tokens), grade, guesses
