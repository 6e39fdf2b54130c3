"""What a program does on one case, compiled: a hash of its effects and how far it is from right."""

import numpy as np
from numba import types
from numba.extending import intrinsic

from bfkit.bf._kernels.caching import Record, inner, record, shared, signed
from bfkit.bf._solver import words
from bfkit.bf.machine import CLOSE, LEFT, MAX_STEPS, MINUS, OPEN, PLUS, READ, RIGHT, WRITE

# The parts of the error, which each attempt weighs in its own way.
PREFIX, ORDER, EXTRA, LENGTH, NEARNESS, ON_TAPE, EXACT = range(7)
# A run's readings: five cells from the start, five round the head, and six figures for the whole.
# After them stand the length and the first value of the wanted output.
READINGS, UNDER_HEAD, WRITTEN, WANTED_LENGTH, WANTED_FIRST = 16, 7, 14, 16, 17
LONGEST = 1000  # tokens in a program
_ROOM = 4 * LONGEST  # a buffer this long holds any edit of a program
_GAP_COST = np.log2(1 + np.arange(256)) / 8

# The program in hand, and the room to run it.
DRAFT = record(
    length=int,
    tape=(int, 2 * (MAX_STEPS + _ROOM)),
    output=(int, MAX_STEPS + 2),
    jumps=(np.int32, _ROOM),  # each bracket's partner
    code=(np.uint8, _ROOM),
)
CASE = record(
    limits=(int, 4),  # what `execute` takes
    places=(int, 256),  # [value % 256]: a bit for each of the target's first 63 positions
    weights=(float, 7),  # of the parts of the error
    readings=(int, READINGS + 2),  # of the last run: see `frontier`
    parent_error=float,
    parent_finished=int,
    input_length=int,
    width=int,  # of the attempt's longest input, with a 0 after it
    input=(np.int32, MAX_STEPS + 2),
    target=(np.int32, MAX_STEPS + 2),
)


@intrinsic
def _count_bits(_context: object, _bits: object) -> tuple:
    return types.int64(types.int64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])


@inner
def mix(digest: int, value: int) -> int:
    product = np.uint64(digest ^ value) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(1)
    return signed(product ^ (product >> np.uint64(29)))


@inner
def execute(draft: Record, values: np.ndarray, base: int, limits: np.ndarray | tuple) -> tuple:
    """(finished, steps, values written, values read, head, last cell used). Dirties the tape.

    `limits` are the most steps with a word as one, the most when it is spelled out, the room for
    cells and outputs, and a margin. A head that starts further right may not hit the tape's end.
    """
    code, jumps, tape, output = draft.code, draft.jumps, draft.tape, draft.output
    (step_limit, most_steps, room, margin), length = limits, draft.length
    at = read = written = steps = skipped = 0
    head = reach = margin
    cell, last_turn = signed(0), -1  # the cell is stored only when the head leaves it
    while at < length:
        token = code[np.uint64(at)]  # an unsigned index is quicker
        steps += 1
        if token == RIGHT:
            tape[np.uint64(head)] = cell
            head, reach = head + 1, max(reach, head + 1)
            cell = tape[np.uint64(head)]
        elif token == LEFT:
            if head == 0 and margin:
                break
            tape[np.uint64(head)] = cell
            head = max(head - 1, 0)
            cell = tape[np.uint64(head)]
        elif token == CLOSE:
            if cell:
                # A turn with no inner loop that changes none of these will repeat for ever.
                turn = cell << 32 | read << 16 | head
                if turn == last_turn or steps >= step_limit or reach > room:
                    break
                at, last_turn = signed(jumps[np.uint64(at)]), turn
            else:
                last_turn = -1
        elif token == OPEN:
            last_turn = -1
            if not cell:
                at = signed(jumps[np.uint64(at)])
        elif token == PLUS:
            cell = cell + 1 if cell + 1 < base else 0
        elif token == MINUS:
            cell = cell - 1 if cell else base - 1
        elif token == READ:
            cell, read = values[np.uint64(read)], min(read + 1, len(values) - 1)
        elif token == WRITE:
            if written > room:
                break
            output[np.uint64(written)] = cell
            written += 1
        else:
            tape[np.uint64(head)] = cell
            if token < words.FIRST_ARITHMETIC:
                skipped += words.run_transfer(token, tape, head, base)
            else:
                skipped += words.run_arithmetic(token, tape, head, base)
                head += token >= words.FIRST_TEST
            cell, reach, last_turn = tape[np.uint64(head)], max(reach, head + words.REACH), -1
            if skipped >= most_steps:
                break
        at += 1
    tape[head] = cell
    return at == length and steps + skipped < most_steps, steps, written, read, head, reach


@shared
def observe(draft: Record, case: Record, base: int) -> tuple[bool, float, int, int, int]:
    """(finished, error, hash of the final state, hash of the progress made, steps)

    The error is 0 exactly when the case is passed. It takes the case's readings.
    """
    tape, output, readings, weights = draft.tape, draft.output, case.readings, case.weights
    values, wanted = case.input[: case.width], readings[WANTED_LENGTH]
    finished, steps, written, read, head, reach = execute(draft, values, base, case.limits)
    if not finished:
        tape[: reach + 1] = 0
        written, read, head, reach = 0, 0, 0, -1
    read, first = min(read, case.input_length), max(case.limits[3] - 1, 0)
    for k in range(5):
        readings[k], readings[5 + k] = tape[first + k], tape[max(head + k - 2, 0)]
    state, on_tape, total, used = mix(head + 1, read << 16), 0, 0, 0
    for i in range(reach + 1):
        state += tape[i] * mix(i, 12345)
        total, used = total + tape[i], used + (tape[i] != 0)
        on_tape |= case.places[tape[i] & 255]
        tape[i] = 0
    readings[10], readings[11], readings[12] = total, used, head
    readings[13], readings[14], readings[15] = read, written, output[0] if written else 0

    # The longest common subsequence, one bit for each target position (Crochemore et al. 2001).
    unmatched, prefix, gaps = -1, 0, 0.0
    for i in range(written):
        state = mix(state, output[i])
        matches = unmatched & case.places[output[i] & 255]
        unmatched = signed(np.uint64(unmatched) + np.uint64(matches)) | (unmatched & ~matches)
        if i < wanted:
            gap = abs(output[i] - case.target[i])
            prefix += prefix == i and gap == 0
            gaps += _GAP_COST[min(gap, base - gap, 255)]
    if finished and prefix == written == wanted:
        return True, 0.0, state, 0, steps
    common = max(_count_bits(~unmatched), prefix)
    error = (
        weights[PREFIX] * (wanted - prefix)
        + weights[ORDER] * (wanted - common)
        + weights[EXTRA] * (written - common if finished else 2 + wanted)
        + weights[LENGTH] * abs(written - wanted)
        + weights[NEARNESS] * (gaps + max(wanted - written, 0))
        + weights[ON_TAPE] * (wanted - prefix - _count_bits(on_tape >> min(prefix, 63)))
        + weights[EXACT]
    )
    return finished, error, state, mix(prefix + 1, common << 20), steps
