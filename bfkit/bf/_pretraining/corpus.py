"""Programs, each with the kind of input that it is for; their files; and tasks made of them."""

import gzip
import zlib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.bf._kernels.interpreter import CORRECT
from bfkit.bf._pretraining.breeding import popularity
from bfkit.bf._pretraining.examples import KINDS, MOST_OUTPUTS, describe_programs, draw_cases
from bfkit.bf._pretraining.unseen_tasks import UNSEEN, build
from bfkit.bf.catalogue import DEFINITIONS, get_task
from bfkit.bf.machine import SYMBOLS, as_rows, partners
from bfkit.bf.reward import score_with_status
from bfkit.bf.task import Task
from bfkit.errors import InputError

SHIPPED = Path(__file__).parent / "corpus.txt.gz"
FORMAT_VERSION, LONGEST, _HEADING = 1, 255, "bfkit corpus "
_KEPT_OUT = 32  # one program in this many


def token_table(programs: Sequence[str]) -> np.ndarray:
    """A row for each program, padded with at least one end token."""
    return as_rows([f"{program}_" for program in programs])[0]


def without_solutions(programs: Sequence[str]) -> list[str]:
    """Those that pass the training cases of no built-in task and no unseen one."""
    table, solves = token_table(programs), np.zeros(len(programs), bool)
    for task in [*map(get_task, DEFINITIONS), *(build(name, *UNSEEN[name]) for name in UNSEEN)]:
        rows = np.arange(len(table))
        for cases in (task.cases[:1], task.cases):  # one case rules out nearly all, and quickly
            rows = rows[score_with_status(table[rows], Task("", task.base, cases))[1] == CORRECT]
        solves[rows] = True
    return [program for program, solved in zip(programs, solves) if not solved]


class Corpus:
    """Programs, and the number of each one's kind. If `ranked`, a kind's first are drawn most."""

    def __init__(self, by_kind: Mapping[str, Sequence[str]], ranked: bool) -> None:
        lists = [by_kind.get(kind, []) for kind in KINDS]
        self.programs = [program for programs in lists for program in programs]
        self.kinds = np.repeat(np.arange(len(KINDS)), list(map(len, lists)))
        self.tokens = token_table(self.programs)
        lines = [line for kind, programs in zip(KINDS, lists) for line in (kind, *programs)]
        self.text = "\n".join([f"{_HEADING}{FORMAT_VERSION}", *lines, ""]).encode()
        hashes = np.array([zlib.crc32(program.encode()) for program in self.programs])
        kept_out = ranked & (hashes % _KEPT_OUT == 0)
        weights = popularity if ranked else np.ones
        odds = [kind.share * weights(len(own)) for kind, own in zip(KINDS.values(), lists)]
        self._ladders = [np.cumsum(np.concatenate(odds) * side) for side in (~kept_out, kept_out)]

    def draw(self, count: int, rng: Generator, kept_out: bool = False) -> np.ndarray:
        """The numbers of `count` programs, with repeats."""
        ladder = self._ladders[kept_out]
        return np.searchsorted(ladder, rng.random(count) * ladder[-1], side="right")

    def examples(self, count: int, rng: Generator, kept_out: bool = False) -> tuple:
        """Tokens and contexts for `count` drawn programs, but for any that failed on its inputs."""
        rows = self.draw(count, rng, kept_out)
        contexts, worked = describe_programs(self.tokens[rows], self.kinds[rows], rng)
        return self.tokens[rows[worked]], contexts[worked]


def _checked(label: str, code: str) -> str:
    # BF would skip other characters, but the commas and stops among them would be run.
    if other := code.strip(SYMBOLS[1:]):
        raise InputError(f"{label} holds {other[0]!r}, which is not BF: put comments after a #")
    validate.at_most(label, len(code), LONGEST, "symbols")
    if code.count("[") + code.count("]") != len(partners(code)):
        raise InputError(f"{label} has a bracket with no partner: {brief(code)}")
    return code


def load(path: Path) -> Corpus:
    """A corpus from its file, which is its gzipped `text`."""
    by_kind: dict[str, list[str]] = {}
    with validate.stored(path, "a corpus that bfkit saved") as require:
        heading, *lines = gzip.decompress(path.read_bytes()).decode().splitlines()
        validate.check_version(path, int(heading.removeprefix(_HEADING)), FORMAT_VERSION)
        kind, label = "", f"{path} is damaged: a program"
        for line in lines:
            if line in KINDS:
                by_kind[kind := line] = []
            else:
                by_kind[kind].append(_checked(label, line))
        require(any(by_kind.values()))
    return Corpus(by_kind, ranked=True)


@cache
def shipped() -> Corpus:
    return load(SHIPPED)


def from_programs(labelled: Iterable[tuple[str, object]]) -> Corpus:
    """A user's (label, program) pairs, each under every kind of input for which it writes."""
    programs = []
    for label, text in labelled:
        if not isinstance(text, str):
            raise InputError(f"{label} must be text such as ',[.,]', not {brief(text)}")
        if code := _checked(label, "".join(text.partition("#")[0].split()).removesuffix("_")):
            programs.append((label, code))
    if not programs:
        raise InputError("there are no programs to learn from: give one to a line, such as ,[.,]")
    table, rng = token_table([code for _, code in programs]), np.random.default_rng(0)
    every_kind = [np.full(len(table), kind) for kind in range(len(KINDS))]
    works = np.array([describe_programs(table, kinds, rng)[1] for kinds in every_kind])
    for label, code in (programs[n] for n in np.flatnonzero(~works.any(axis=0))):
        raise InputError(
            f"{label} writes nothing, writes over {MOST_OUTPUTS} values or does not end, "
            f"on every kind of input: {brief(code)}"
        )
    lists = ([programs[n][1] for n in np.flatnonzero(row)] for row in works)
    return Corpus(dict(zip(KINDS, lists)), ranked=False)


def generated_examples(count: int, rng: Generator, *, kept_out: bool = False) -> tuple:
    """A batch for pretraining: the tokens of `count` programs of the shipped corpus, and for each
    the context of a task that it solves, whose cases are drawn afresh.
    """
    count, kept_out = validate.whole("count", count, 1, 50_000), validate.flag("kept_out", kept_out)
    validate.generator(rng)
    parts: list[tuple[np.ndarray, np.ndarray]] = []
    while missing := count - sum(len(tokens) for tokens, _ in parts):
        parts.append(shipped().examples(missing, rng, kept_out))
    return tuple(map(np.concatenate, zip(*parts)))


def generated_tasks(count: int, seed: int = 0, *, kept_out: bool = False) -> list[Task]:
    """Tasks made by running `count` different programs of the shipped corpus on fresh inputs.

    With `kept_out`, the programs are ones that pretraining never saw, and that are never drawn
    without it. A task has up to 16 training cases and 16 held out, and does not hold its program.
    """
    corpus, kept_out = shipped(), validate.flag("kept_out", kept_out)
    count = validate.whole("count", count, 0, 2_000 if kept_out else 50_000)
    rng = np.random.default_rng([validate.whole("seed", seed, 0), kept_out])
    tasks: dict[str, Task] = {}
    while len(tasks) < count:
        row = corpus.draw(1, rng, kept_out)[0]
        if corpus.programs[row] not in tasks:
            base, cases = draw_cases(corpus.tokens[row], corpus.kinds[row], 32, rng)
            if cases:
                name = f"{'kept-out' if kept_out else 'generated'}-{seed}-{len(tasks)}"
                tasks[corpus.programs[row]] = Task(name, base, cases[:16], cases[16:])
    return list(tasks.values())
