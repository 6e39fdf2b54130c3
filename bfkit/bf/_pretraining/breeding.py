"""The search that makes the corpus. It knows no task.

It mutates programs, keeps the shortest for each behaviour on a few probe inputs, and breeds most
from those whose behaviour is most regular.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from bfkit.bf._kernels.caching import Record, blank, copy, inner, kernel, occurrences, record
from bfkit.bf._pretraining import examples, regularity
from bfkit.bf._pretraining.examples import BITS, KINDS, NOTHING, SMALL_VALUES, WIDTH, run_once
from bfkit.bf._solver import words
from bfkit.bf._solver.behaviour import DRAFT, mix
from bfkit.bf._solver.mutation import below, load_dice, mutate, tidy
from bfkit.bf.machine import LEFT, RIGHT

LONGEST, MOST_OUTPUTS = 47, 48  # 47 characters leave room for the end token in 48
PROGRAM = record(
    behaviour=np.int64,  # a hash of the outputs on the probes
    rules=np.int64,  # a hash of the rules that describe them
    cost=np.float32,
    standing=np.float32,  # the cost, plus a charge for cheaper programs with these rules
    size=np.uint8,  # in characters
    length=np.uint8,  # in tokens, of which some stand for whole loops
    code=(np.uint8, LONGEST + 3),
)
_IGNORING_THE_KIND, _SAMENESS, _VARIETY, _CROWDING, _COSTLIEST = 7.0, 14.0, 2.2, 0.7, 30.0
# What branches on its input looks irregular, however plain it is, so there length counts for more.
_PER_CHARACTER, _PER_CHARACTER_IF_BRANCHING = 0.06, 0.2
_MEMORY = 1 << 19


class Probes(NamedTuple):
    inputs: np.ndarray
    lengths: np.ndarray
    base: int
    steps: int  # that a run may take
    per_character: float
    # The first two inputs may be twins, which differ only in what sets this kind apart from a
    # plain list. If so, these are the differences between their values, and 0.
    apart: np.ndarray


def popularity(count: int) -> np.ndarray:
    """How often to draw each of `count` programs that stand in order of cost."""
    odds = (np.arange(count) + 10 + count / 500) ** -0.8
    return odds / odds.sum()


def _are_twins(one: np.ndarray, other: np.ndarray, numbers: int) -> bool:
    """Whether they have one length, and differ in their numbers and in where their zeros are."""
    sets_apart = (one == 0) | (np.arange(len(one)) < numbers)
    return len(one) == len(other) and not np.any((one == other) & sets_apart)


@cache
def probes(kind: int) -> Probes:
    numbers, rest = examples.LAYOUTS[kind]
    rng, plain = np.random.default_rng(kind), (numbers, rest) == (0, examples.VALUES)
    if rest == BITS:
        rows = [[n >> k & 1 for k in range(4)] for n in range(15, -1, -1)]
    elif rest == NOTHING:
        table = [[23, 9, 14], [6, 17, 29], [12, 12, 5], [0, 5, 19], [7, 0, 2], [1, 2, 0], [2, 1, 9]]
        rows = [row[:numbers] for row in [*table, [3, 8, 8], [16, 3, 1]]] if numbers else [[]]
    else:
        rows, row = [], np.zeros(WIDTH, np.int32)
        spaced = np.arange(11, 250, 9)  # so that an output shows which input it came from
        small = rest == SMALL_VALUES
        for length in (8, 7, 1, 2, 3, 4, 5) if plain else (7, 7, 1, 2, 3, 4, 6, 5):
            while True:
                size = examples.draw_input(rng, kind, 9 if small else 255, length, row)
                values = row[:size].copy()
                if plain or len(rows) != 1 or _are_twins(values, np.array(rows[0]), numbers):
                    break
            if small and len(rows) == 1:
                values = rows[0] + rng.permutation(length) + 5
            if not small:
                listed = values[numbers:]
                listed[listed > 0] = rng.permutation(spaced)[: np.count_nonzero(listed)]
            rows.append(values.tolist())
    padded = np.array([row + [0] * (WIDTH - len(row)) for row in rows], np.int32)
    lengths = np.array([len(row) for row in rows], np.int32)
    base = 2 if rest == BITS else 256 if lengths.any() else 27
    twins = rest in (SMALL_VALUES, examples.SEVERAL_LISTS) or (numbers and rest)
    price = _PER_CHARACTER if plain or not lengths.any() else _PER_CHARACTER_IF_BRANCHING
    apart = padded[0] - padded[1] if twins else padded[0, :0]
    return Probes(padded, lengths, base, 1000 if rest == SMALL_VALUES else 500, price, apart)


@inner
def _sameness(digests: np.ndarray) -> float:
    """By how much the commonest output's share of the cases passes a half."""
    most = 0
    for digest in digests:
        most = max(most, occurrences(digests, digest))
    return max(most / len(digests) - 0.5, 0.0)


@inner
def _variety(outputs: np.ndarray, counts: np.ndarray) -> float:
    """Favours outputs that grow and hold different values, or saying little would always win."""
    different, output, growth = 0, outputs[0], counts[0] - min(counts) + 1
    for i in range(counts[0]):
        different += occurrences(output[:i], output[i]) == 0
    return np.log(min(max(different, 1), growth, 4))


@inner
def _treats_alike(apart: np.ndarray, outputs: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the twins' outputs are the same constants, or come from the same places."""
    alike = len(apart) > 0 and counts[0] == counts[1]
    for i in range(counts[0] if alike else 0):
        alike &= occurrences(apart, outputs[0, i] - outputs[1, i]) > 0
    return alike


@kernel
def _breed(
    parents: np.ndarray, probes: Probes, limit: float, dice: Record, room: tuple, found: np.ndarray
) -> int:
    """Mutate each parent once, and put the children worth keeping in `found`.

    `memory` holds (behaviour, size) for as many behaviours as it has room for.
    """
    draft, memory, outputs, counts, digests, space = room
    code, kept = draft.code, 0
    for parent in parents:
        donor, edits = parents[below(dice, len(parents))], 1 + below(dice, 1 + below(dice, 4))
        mutate(draft, parent.code[: parent.length], donor.code[: donor.length], edits, 32, dice)
        tidy(draft)
        size = 0
        for i in range(draft.length):
            size += words.LENGTHS[code[i]]
            if i and code[i - 1] == LEFT and code[i] == RIGHT:
                size += LONGEST
        if not 0 < size <= LONGEST:
            continue
        behaviour = written = 0
        for case in range(len(counts)):
            written = run_once(draft, probes.inputs[case], probes.base, probes.steps, MOST_OUTPUTS)
            if written < 0 or (written == 0 and case == 1 and counts[0] == 0):
                written = -1
                break
            digest = mix(written, 1000)
            for i in range(written):
                outputs[case, i], digest = draft.output[i], mix(digest, draft.output[i])
            counts[case], digests[case], behaviour = written, digest, mix(behaviour, digest)
        slot = memory[behaviour & (_MEMORY - 1)]
        if written < 0 or (slot[0] == behaviour and slot[1] <= size):
            continue
        cost = _SAMENESS * _sameness(digests) - _VARIETY * _variety(outputs, counts)
        cost += _IGNORING_THE_KIND * _treats_alike(probes.apart, outputs, counts)
        cost += size * probes.per_character
        irregular, rules = regularity.irregularity(probes, outputs, counts, limit - cost, space)
        cost += irregular
        slot[0], slot[1] = behaviour, size
        if cost <= limit:
            child = found[kept]
            child.behaviour, child.size, child.cost, child.rules = behaviour, size, cost, rules
            child.length = copy(code[: draft.length], child.code)
            kept += 1
    return kept


def breed(archives: list, mutants: int, room: int, rng: np.random.Generator) -> list[np.ndarray]:
    """One round: each kind's archive, cheapest first, after its share of `mutants`."""
    dice = load_dice(int(rng.integers(2**63, dtype=np.uint64)), 0.03, 0, 0, False)
    draft, bred = blank(DRAFT)[0], []
    everyone = np.concatenate([np.zeros(1, PROGRAM), *(old[: len(old) // 8] for old in archives)])
    for kind, (old, (_, _, share)) in enumerate(zip(archives, KINDS.values())):
        count, most = max(int(mutants * share), 1), max(int(room * share), 1)
        parents = everyone[rng.integers(len(everyone), size=count // 8 if len(old) else count)]
        if len(old):
            own = old.repeat(rng.multinomial(count - len(parents), popularity(len(old))))
            parents = np.concatenate([parents, own])
        memory = np.zeros((_MEMORY, 2), np.int64)
        memory[old["behaviour"] & (_MEMORY - 1)] = np.column_stack([old["behaviour"], old["size"]])
        limit = float(old["standing"][-1]) if len(old) == most else _COSTLIEST
        cases, found = probes(kind), np.zeros(count, PROGRAM)
        outputs = np.zeros((len(cases.inputs), MOST_OUTPUTS + 2), np.int32)
        counts = np.zeros(len(outputs), np.int32)
        work = outputs, counts, np.zeros(len(counts), np.int64), np.zeros(regularity.ROOM, np.int64)
        kept = _breed(parents, cases, limit, dice, (draft, memory, *work), found)
        bred.append(_ranked(np.concatenate([old, found[:kept]]))[:most])
    return bred


def _ranked(programs: np.ndarray) -> np.ndarray:
    """The shortest for each behaviour, best first. No one set of rules may crowd out the rest."""
    order = np.argsort(programs["size"], kind="stable")
    order = order[np.unique(programs["behaviour"][order], return_index=True)[1]]
    programs = programs[order[np.lexsort((programs["cost"][order], programs["rules"][order]))]]
    rules = np.ascontiguousarray(programs["rules"])
    ahead = np.arange(len(rules)) - np.searchsorted(rules, rules)
    programs["standing"] = programs["cost"] + _CROWDING * np.log1p(ahead)
    return programs[np.argsort(programs["standing"], kind="stable")]


def spell(program: np.void) -> str:
    code = words.spell(program["code"][: program["length"]])
    while "<>" in code:  # where a word walks back and the next token walks on
        code = code.replace("<>", "")
    return code
