"""The compiled heart of `solve`: an archive with one program per behaviour, expanded best first.

A program's cost is its size plus its error, plus charges for joining a crowd of programs that have
got exactly as far and for computing nothing new. Its place in the queue is its cost plus
`patience` × log(times expanded).

A *reading* is one number from the end of a run, such as a cell or the head's position. Its
*pattern* is how it changes from case to case. The difference of two inputs is a new pattern long
before it improves the output, so it earns attention where the error gives no hint.
"""

import math
from typing import NamedTuple

import numpy as np

from bfkit.bf._kernels.caching import Record, copy, inner, kernel, record, shared
from bfkit.bf._solver import behaviour, words
from bfkit.bf._solver.behaviour import READINGS, WANTED_FIRST, WANTED_LENGTH, mix, observe
from bfkit.bf._solver.mutation import below, mutate, splice, tidy
from bfkit.bf.machine import MINUS, PLUS, WRITE

_CAPACITY, _CHILDREN = 2**18, 32
_RUN_COST = np.diff(np.log2(np.arange(1, 4002)))  # a run of n signs costs 1 + log2(n)

# An entry's cost is infinite once a smaller program has the same behaviour.
_ENTRY = record(start="i4", length="i4", expansions="i4", size="f4", error="f4", cost="f4")
ARCHIVE = record(
    programs=int,  # run so far, in all attempts
    steps=int,
    count=int,  # of entries
    text_used=int,
    closest=int,
    patterns=(int, READINGS),  # the crowds of the last program's patterns
    slots=(record(behaviour=int, entry=int), 2 * _CAPACITY),  # a hash table; behaviour 0 is free
    entries=(_ENTRY, _CAPACITY),
    queue=(record(priority="f4", entry="i4"), _CAPACITY),  # a binary heap of all entries
    crowds=(np.int32, _CAPACITY),
    recent=(np.uint16, _CAPACITY),  # fingerprints of programs run lately
    text=(np.uint8, 64 * _CAPACITY),
)


class Plan(NamedTuple):
    """What one attempt takes for close, and for worth a look."""

    base: int
    cases: int
    smallness: int  # each case is the smallest of this many
    parts: np.ndarray  # the weight of each part of the error
    error_scale: float  # what the empty program's error is worth, in characters
    patience: float
    crowding: float
    steps_per_value: float
    steps_per_unit: float  # for counting loops, whose time grows with the values themselves
    run_discount: float = 0.0  # 1 makes long runs of + and - cheap; 0 counts every character
    novelty: float = 0.0
    clue: float = 0.0  # the charge for holding none
    word_share: float = 0.0
    arithmetic_share: float = 0.0
    margin: int = 0  # blank cells left of the head. With any, the tape's end cannot be leant on
    # A fit is reported only if it has fewer characters than the one, or less size than the other.
    shorter_than: int = behaviour.LONGEST + 1
    smaller_than: float = 0.0


@inner
def _size(draft: Record, run_discount: float) -> tuple[float, int]:
    """What the program is charged, and its number of characters."""
    code, size, characters, run = draft.code, 0.0, 0, 0
    for i in range(draft.length):
        size, characters = size + words.SIZES[code[i]], characters + words.LENGTHS[code[i]]
        if i and code[i] == code[i - 1] and PLUS <= code[i] <= MINUS:
            size -= run_discount * (1 - _RUN_COST[run])
            run += 1
        else:
            run = 0
    return size, characters


@inner
def _pattern(cases: np.ndarray, column: int, base: int) -> int:
    """A hash that ignores a constant offset, and is 0 for a reading that never changes."""
    digest = changes = 0
    for case in range(1, len(cases)):
        change = cases[case].readings[column] - cases[0].readings[column]
        digest, changes = mix(digest, change + base * (change < 0)), changes | change
    return digest if changes else 0


@inner
def _staleness(archive: Record, cases: np.ndarray, plan: Plan, progress: int) -> float:
    """The charges for programs that got as far and share its rarest pattern, and for no clue.

    A clue is a reading with the pattern of the wanted output's length or first value.
    """
    clues = _pattern(cases, WANTED_LENGTH, plan.base), _pattern(cases, WANTED_FIRST, plan.base)
    rarest, has_clue = 2**31, False
    for column in range(READINGS):
        pattern = _pattern(cases, column, plan.base)
        has_clue |= pattern != 0 and pattern in clues
        archive.patterns[column] = crowd = mix(pattern + 1, progress) & (_CAPACITY - 1)
        rarest = min(rarest, archive.crowds[crowd])
    return plan.novelty * math.log1p(rarest) + plan.clue * (not has_clue)


@inner
def _enqueue(queue: np.ndarray, entry: int, priority: float) -> None:
    at = entry
    while at and queue[(at - 1) // 2].priority > priority:
        queue[at] = queue[(at - 1) // 2]
        at = (at - 1) // 2
    queue[at].priority, queue[at].entry = priority, entry


@inner
def _postpone_first(queue: np.ndarray, count: int, priority: float) -> None:
    at, entry = 0, queue[0].entry
    while 2 * at + 1 < count:
        child = 2 * at + 1
        if child + 1 < count and queue[child + 1].priority < queue[child].priority:
            child += 1
        if queue[child].priority >= priority:
            break
        queue[at] = queue[child]
        at = child
    queue[at].priority, queue[at].entry = priority, entry


@kernel
def is_full(archive: Record) -> bool:
    return archive.count > _CAPACITY - 2 * _CHILDREN or archive.text_used > 63 * _CAPACITY


@shared
def _consider(archive: Record, draft: Record, cases: np.ndarray, plan: Plan, bar: float) -> bool:
    """Run the draft, and keep it if it is new and costs less than `bar`.

    Returns whether it fits all the cases and is short enough to report.
    """
    entries, slots, crowds = archive.entries, archive.slots, archive.crowds
    code = draft.code[: draft.length]
    archive.programs += 1
    size, characters = _size(draft, plan.run_discount)
    error = parent_so_far = parent_rest = 0.0
    digest = progress = 0
    for case in cases:
        parent_rest += case.parent_error
    for case in cases:
        finished, miss, state, reached, steps = observe(draft, case, plan.base)
        archive.steps += steps
        error += miss
        parent_so_far += case.parent_error
        parent_rest -= case.parent_error
        # Most children are hopeless after one case, even if the others go twice as well.
        hope = 0.5 * parent_rest * min(1.0, error / (parent_so_far + 1e-9))
        if size + error + hope > bar or (case.parent_finished and not finished):
            return False
        digest, progress = mix(digest, state), mix(progress, reached)

    fits = error == 0 and (size < plan.smaller_than or characters < plan.shorter_than)
    digest |= 1  # so that it is never 0
    slot, crowd = (digest >> 8) & (len(slots) - 1), progress & (_CAPACITY - 1)
    while slots[slot].behaviour and slots[slot].behaviour != digest:
        slot = (slot + 1) & (len(slots) - 1)
    cost = size + error + plan.crowding * math.log1p(crowds[crowd])
    if slots[slot].behaviour:
        rival = entries[slots[slot].entry]
        if size > rival.size - 0.01:
            if size < rival.size + 0.01 and draft.length == rival.length:
                copy(code, archive.text[rival.start :])  # the same effect, but other neighbours
            return fits
        cost, rival.cost = rival.cost - rival.size + size, np.inf
    else:
        if plan.novelty and cost <= bar:
            cost += _staleness(archive, cases, plan, progress)
        if cost > bar:
            return fits
        crowds[crowd] += 1
        for column in range(READINGS if plan.novelty else 0):
            crowds[archive.patterns[column]] += 1

    slots[slot].behaviour, slots[slot].entry = digest, archive.count
    entry, closest = entries[archive.count], entries[archive.closest]
    entry.start, entry.length, entry.expansions = archive.text_used, draft.length, 0
    entry.size, entry.error, entry.cost = size, error, cost
    _enqueue(archive.queue, archive.count, cost)
    if entry.error + 0.01 * size < closest.error + 0.01 * closest.size:
        archive.closest = archive.count
    archive.count += 1
    archive.text_used += copy(code, archive.text[entry.start :])
    return fits


@inner
def _ran_lately(recent: np.ndarray, draft: Record, bar: float) -> bool:
    """A program that was turned away deserves another try once the bar has moved."""
    digest = int(bar / 2) << 40
    for i in range(draft.length):
        digest = digest * 131 + draft.code[i]
    digest = mix(mix(digest, draft.length), 0)
    slot, fingerprint = digest & (len(recent) - 1), digest >> 40 & 0xFFFF
    previous, recent[slot] = recent[slot], fingerprint
    return previous == fingerprint


@inner
def _write_next_value(draft: Record, case: Record, base: int) -> None:
    """Add the signs and the `.` that write the next value of a case that it has just run."""
    written, cell = case.readings[behaviour.WRITTEN], case.readings[behaviour.UNDER_HEAD]
    if case.parent_finished and written < case.readings[WANTED_LENGTH]:
        up = (case.target[written] - cell) % base
        splice(draft, draft.length, 0, min(up, base - up, 255), PLUS if 2 * up <= base else MINUS)
        splice(draft, draft.length, 0, 1, WRITE)


@kernel
def expand(
    archive: Record, draft: Record, cases: np.ndarray, plan: Plan, dice: Record, limits: tuple
) -> bool:
    """Whether it found a fit, which is then the draft, before the `limits` of programs and steps.

    If it is given a draft, whose length is not -1, it tries only that.
    """
    if draft.length >= 0:
        return tidy(draft) and _consider(archive, draft, cases, plan, np.inf)
    entries, queue = archive.entries, archive.queue
    while archive.programs < limits[0] and archive.steps < limits[1] and not is_full(archive):
        parent, bar = entries[queue[0].entry], queue[0].priority + 1 + plan.patience
        parent.expansions += 1
        wear, text = math.log1p(parent.expansions), archive.text[parent.start :][: parent.length]
        _postpone_first(queue, archive.count, parent.cost + plan.patience * wear)
        if parent.cost == np.inf:
            continue
        draft.length = copy(text, draft.code)
        tidy(draft)
        archive.programs += 1
        for case in cases:
            case.parent_finished, case.parent_error, _, _, steps = observe(draft, case, plan.base)
            archive.steps += steps
        for child in range(min(_CHILDREN, limits[0] - archive.programs)):
            edits = 1  # more, once the near neighbours have been tried
            while below(dice, 16) < min(3 + int(1.5 * wear), 11) and edits < 6:
                edits += 1
            donor = entries[queue[below(dice, min(archive.count, 1024))].entry]
            if child or not plan.run_discount:
                genes = archive.text[donor.start : donor.start + donor.length]
                mutate(draft, text, genes, edits, plan.base, dice)
            else:
                _write_next_value(draft, cases[0], plan.base)
            is_new = tidy(draft) and not _ran_lately(archive.recent, draft, bar)
            archive.steps += 50 + 2 * draft.length  # roughly what making a child costs
            if is_new and _consider(archive, draft, cases, plan, bar):
                return True
    return False
