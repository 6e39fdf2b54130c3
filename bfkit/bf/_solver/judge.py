"""How far a program can be trusted: on the cases, on longer ones, and on inputs with no answer.

A cheat such as `<<<<<<` is found out even where no answer is known. On a longer input it meets a
*situation* that it met on no case: at some symbol the head is off the first cell, a loop is
entered or takes a third turn, or input is left unread. A general program only takes more turns.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from enum import IntEnum
from random import Random
from typing import NamedTuple

import numpy as np

from bfkit.bf import machine
from bfkit.bf._kernels.caching import kernel
from bfkit.bf._kernels.interpreter import CORRECT, WRONG
from bfkit.bf._solver import words
from bfkit.bf._solver.behaviour import mix
from bfkit.bf.machine import CLOSE, LEFT, MINUS, OPEN, PLUS, READ, RIGHT, WRITE, run
from bfkit.bf.reward import score_texts
from bfkit.bf.task import LONG_ENOUGH, Case, Task, failed, lengthen, pack, visible_input

ENOUGH = 40  # unseen cases. tests/benchmarks/verdicts.py measures what so many let through
_EXTRA_CASES, _EXTRA_LONGER_CASES, _INPUTS_TRIED, _SHORT = 1000, 100, 400, 20
_PROBES, _PROBE_LENGTH, _PROBE_STEPS, _CELLS = 12, 40, 5_000_000, 100_000
# How much of a situation is noted: nothing inside a word, and at its start only the head's place.
_NOTHING, _PLACE, _ALL = 0, 1, 3


class Grade(IntEnum):
    WRONG = 0
    FITS = 1  # the cases of ordinary length
    HOLDS = 2  # on the longer cases too, if there are any
    GENERAL = 3  # and it does nothing new on the probes


class Question(NamedTuple):
    """An input on which the program and a `rival`, which fits every case too, disagree."""

    input: list[int]
    output: list[int]
    rival: str
    rival_output: list[int]


@kernel
def _first_miss(program: np.ndarray, cases: tuple, numbers: tuple, tape: np.ndarray) -> tuple:
    """The first case from `start` on that fails, or -1; the steps taken; a hash of the outputs.

    It sets a bit of `seen[position]` for each situation met there. The last position is the end.
    """
    code, jumps, noted, repeats, seen = program
    base, most_steps, start, has_answers = numbers
    inputs, input_lengths, targets, target_lengths = cases
    total = digest = 0
    for offset in range(len(inputs)):
        case = (start + offset) % len(inputs)
        count, wanted = input_lengths[case], target_lengths[case]
        at = head = reach = read = written = steps = 0
        while code[at] and steps < most_steps and head < len(tape) - 1:
            token, cell = code[at], tape[head]
            turns_on = cell == 0 if OPEN <= token <= CLOSE else token == READ and read >= count
            seen[at] |= 1 << (((head == 0) + 2 * turns_on) & noted[at])
            if token <= LEFT:
                head = head + 1 if token == RIGHT else max(head - 1, 0)
                reach = max(reach, head)
            elif token == PLUS:
                tape[head] = cell + 1 if cell + 1 < base else 0
            elif token == MINUS:
                tape[head] = cell - 1 if cell else base - 1
            elif token == READ:
                tape[head], read = inputs[case, min(read, count)], read + 1
            elif token == WRITE:
                if has_answers and (written >= wanted or cell != targets[case, written]):
                    break
                written, digest = written + 1, mix(digest + case, cell)
            elif turns_on == (token == OPEN):
                repeats[at] += token == CLOSE and noted[at] == _ALL
                seen[at] |= (repeats[at] > 1) << 4
                at = jumps[at]
            at, steps = at + 1, steps + 1
        tape[: reach + 1] = repeats[:] = 0
        total += steps
        if code[at] or steps >= most_steps or (has_answers and written < wanted):
            return case, total, digest
        seen[at] |= 1 << (read < count)
    return -1, total, digest


def _probes(cases: Sequence[Case], base: int, is_bare: bool, rng: Random) -> list[Case]:
    """Inputs well beyond the cases' lengths, with no answers. Only a list can be lengthened."""
    inputs = [case.input for case in cases]
    most = max(map(len, inputs))
    # No cell can count the values of a list as long as the base.
    longest = max(min(max(2 * most, _PROBE_LENGTH), base - 1), most + 2)
    examples = inputs[:50] + inputs[-50:]
    if most >= LONG_ENOUGH or not (len(set(map(len, examples))) > 1 or (is_bare and most > 2)):
        return []
    grown = (lengthen(examples, most + 1, longest, rng) for _ in range(_PROBES))
    return [Case([value % base for value in values], []) for values in grown]


class Judge:
    """Runs a program's text, symbol by symbol, under the real step limits."""

    def __init__(self, base: int, cases: list, longer: list, probes: list) -> None:
        self.base, self.cases, self.longer, self.probes = base, cases, longer, probes
        limits = machine.MAX_STEPS, machine.LONGER_STEPS, _PROBE_STEPS
        stages = zip(Grade, (cases, longer, probes), limits)
        self.stages = [(grade, own, pack(own, steps), steps) for grade, own, steps in stages if own]

    @classmethod
    def for_search(cls, task: Task, seed: int, deadline: float) -> "Judge":
        """It has the training cases and more from the samplers, but none that is held out."""
        task, rng = replace(task), Random(f"cases {seed}")  # checks again: a case may be edited
        longer = task.draw(task.longer_sampler, _EXTRA_LONGER_CASES, rng, deadline)
        longer.sort(key=lambda case: len(case.input))
        cases = [*task.cases, *task.draw(task.sampler, _EXTRA_CASES, rng, deadline)]
        probes = _probes(cases + longer, task.base, not task.sampler, Random(f"probes {seed}"))
        return cls(task.base, cases, longer, probes)

    def __call__(self, tokens: list, chance: float = 0.0) -> tuple[Grade, Case | None, int, int]:
        """(grade, a case that it misses, steps taken, a hash of its guesses on the probes)

        `chance`, from 0 to 1, says which of the cases to try first.
        """
        text, lengths = words.spell(tokens), words.LENGTHS[tokens]
        code, jumps, noted, _, seen = program = np.zeros((5, len(text) + 1), int)
        code[:-1], partners = machine.as_rows([text])[0][0], machine.partners(text)
        jumps[list(partners)] = list(partners.values())
        noted[np.cumsum([0, *lengths])] = [*np.where(lengths == 1, _ALL, _PLACE), _ALL]
        tape, total = np.zeros(_CELLS, np.int32), 0
        for grade, cases, packed, steps in self.stages:
            known, has_answers = seen.copy(), grade < Grade.HOLDS
            start = int(chance * len(cases)) if grade == Grade.WRONG else 0
            numbers = self.base, steps, start, has_answers
            missed, spent, guesses = _first_miss(program, packed, numbers, tape)
            total += spent
            if missed >= 0:
                return grade, cases[missed] if has_answers else None, total, 0
        is_new = self.probes and (seen & ~known)[noted != _NOTHING].any()
        return Grade.HOLDS if is_new else Grade.GENERAL, None, total, guesses if self.probes else 0


def parts(task: Task) -> list[tuple[str, Sequence[Case], int]]:
    """Each kind of case that the task has, with its step limit."""
    kinds = {"training": task.cases, "held-out": task.held_out, "longer": task.longer}
    limits = machine.MAX_STEPS, machine.MAX_STEPS, machine.LONGER_STEPS
    return [(kind, cases, steps) for (kind, cases), steps in zip(kinds.items(), limits) if cases]


def weigh(task: Task, program: str, judge: Judge, fits: Collection[str]) -> tuple:
    """The verdict, the doubt and the question, from the search's `judge` and the `fits` found."""
    if task.misses(program):
        return "unsolved", None, None
    for kind, cases, steps in parts(task)[1:]:
        if missed := failed(program, cases, task.base, steps):
            return "wrong", f"it fails {len(missed)} of {len(cases)} {kind} cases", None
    missing = ENOUGH - len(task.held_out)
    further = replace(task, cases=judge.cases).draw(task.sampler, missing, Random(0), math.inf)
    known, longer = [*judge.cases, *task.held_out, *further], [*judge.longer, *task.longer]
    grade, *_ = Judge(task.base, known, longer, judge.probes)(list(words.read(program)))
    if grade < Grade.HOLDS:
        return "wrong", "it fails on further cases from the task's samplers", None
    doubt, question = too_few(task), None
    if not doubt and grade == Grade.HOLDS and len({len(case.input) for case in known}) > 1:
        doubt = "on longer inputs it does something that no case has tested; add a longer case"
    if task.sampler is None:
        signs = [(at, symbol) for at, symbol in enumerate(program) if symbol in "+-"]
        nudged = [program[:i] + n * sign + program[i + 1 :] for i, sign in signs for n in (0, 2)]
        question = _question(task, program, {*nudged, *(fits if doubt else ())})
    if question and not doubt:
        doubt = "the cases do not decide one of its constants"
    return "unverified" if doubt else "verified", doubt, question


def too_few(task: Task) -> str | None:
    """Why the cases that the search never saw are not enough, if they are not."""
    seen = {visible_input(x): tuple(y) for x, y in task.cases}
    known = seen | {visible_input(x): tuple(y) for x, y in [*task.held_out, *task.longer]}
    width, *others = {len(x) for x, _ in [*task.cases, *task.held_out, *task.longer]}
    if task.sampler or (not others and len(known) >= task.base ** min(width, 20)):
        return None  # more can be drawn, or there is no other input of that length
    unseen = [output for key, output in known.items() if key not in seen]
    if len(unseen) < ENOUGH:
        return f"it takes {ENOUGH} held-out cases with new inputs, and there are {len(unseen)}"
    if len(set(unseen)) == 1 < len(set(known.values())):
        return "all the held-out cases have the same output; hold out some that have another"
    return None


def _similar_inputs(cases: Sequence[Case]) -> list[tuple[int, ...]]:
    """Short inputs like the cases': of their lengths, with their zeros and in their range."""
    rng, short = Random(0), [case.input for case in cases if len(case.input) <= _SHORT]
    values = [value for example in short for value in example if value] or [1]
    choices = range(min(values), max(values) + 1)
    inputs = dict.fromkeys(
        tuple(v and rng.choice([v, rng.choice(example) or v, rng.choice(choices)]) for v in example)
        for example in (rng.choices(short, k=10 * _INPUTS_TRIED) if short else ())
    )
    return list(inputs)[:_INPUTS_TRIED]


def _question(task: Task, program: str, others: set[str]) -> Question | None:
    """The simplest of the `others` that fits and disagrees with `program`, on a small input."""
    known = [*task.cases, *task.held_out]
    runs = {x: run(program, x, base=task.base) for x in _similar_inputs(known)}
    guesses = [Case(list(x), y) for x, (y, status, _) in runs.items() if status == "success"]
    rivals = sorted(others, key=lambda code: (words.size(code), code))
    for cases, wanted in ((known[:100], CORRECT), (guesses or known, WRONG), (known, CORRECT)):
        statuses = score_texts(rivals, Task("", task.base, cases))[1]
        rivals = [rival for rival, status in zip(rivals, statuses) if status == wanted]
    if not rivals:
        return None
    x, y = min(failed(rivals[0], guesses, task.base), key=lambda case: (len(case[0]), case[0]))
    return Question(x, y, rivals[0], run(rivals[0], x, base=task.base).output)
