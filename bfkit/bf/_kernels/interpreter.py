"""The compiled interpreter behind the reward. Its step counts are exactly those of `machine.run`.

A program becomes a list of operations: move, add, then one action. An innermost loop is cut short
when it provably never ends, or when its effect can be had by multiplication.
"""

import numpy as np

from bfkit.bf._kernels.caching import inner, kernel, signed
from bfkit.bf.machine import CLOSE, END, LEFT, MINUS, OPEN, PLUS, READ, RIGHT, WRITE

CORRECT, WRONG, STEP_LIMIT = range(3)

# Since `<` stops at cell 0, any string of moves takes the head to max(head + move, floor).
# `waiting` is working space: a stack of open brackets.
_FIELDS = "move", "floor", "add", "action", "steps", "partner", "innermost", "waiting"
OPERATION = np.dtype([(name, np.int32) for name in _FIELDS])
_ENDLESS = -1


@inner
def _translate(tokens: np.ndarray, length: int, base: int, ops: np.ndarray) -> int:
    """Fill `ops` and return their number. A bracket with no partner becomes an empty action."""
    count = move = floor = add = steps = depth = 0
    last_closed = -1
    for i in range(length + 1):
        token = tokens[i] if i < length else END
        shift = (token == RIGHT) - (token == LEFT)
        acting = (token >= WRITE) | (token == OPEN) | ((token == CLOSE) & (depth > 0))
        # Symbols come in no predictable order, so write the operation always and keep it or not.
        op = ops[np.uint64(count)]
        op.move, op.floor, op.add = move, floor, add
        op.action, op.steps = token * acting, steps + acting
        if token == OPEN:
            ops[depth].waiting = count
            depth += 1
        elif token == CLOSE and depth:
            depth -= 1
            opening = ops[depth].waiting
            op.partner, ops[opening].partner = opening, count
            op.innermost, last_closed = last_closed < opening, count
        complete = acting | ((shift != 0) & (add != 0)) | (i == length)
        count += complete
        keep = 1 - complete
        move, floor = move * keep + shift, max(floor * keep + shift, 0)
        steps = steps * keep + 1 - acting
        add = add * keep + (token == PLUS) - (token == MINUS)
        add += base * ((add < 0) - (add >= base))
    for level in range(depth):
        ops[ops[level].waiting].action = END
    return count


@inner
def _turns_to_zero(cell: int, change: int, base: int, most: int) -> int:
    if change == 1:
        return base - cell
    if change == base - 1:
        return cell
    for turns in range(1, min(base, most) + 1):
        cell += change - base * (cell + change >= base)
        if cell == 0:
            return turns
    return _ENDLESS


@inner
def _skip_turns(loop: np.ndarray, tape: np.ndarray, head: int, base: int, left: tuple) -> tuple:
    """Do all but the last turn of an innermost loop that has come back to the same cell.

    Returns the steps that this took, or _ENDLESS, and the number of values written.
    """
    steps_left, input_left, output_matters = left
    at, steps, change, reads, writes, overwritten = head, 0, signed(0), 0, 0, False
    for op in loop:
        at = max(at + op.move, op.floor)
        steps += op.steps
        reads += op.action == READ
        writes += op.action == WRITE
        if at == head:
            change += op.add - base * (change + op.add >= base)
            if op.action == READ:
                change, overwritten = 0, True
    if overwritten:
        return (_ENDLESS if change and not input_left else 0), 0
    if change == 0:
        return _ENDLESS, 0
    if (reads and input_left) or (writes and output_matters):
        return 0, 0
    turns = _turns_to_zero(tape[head], change, base, steps_left)
    if turns == _ENDLESS or turns * steps >= steps_left:
        return _ENDLESS, 0
    # A cell that the loop reads into goes wrong here, but the last turn overwrites it.
    for op in loop:
        at = max(at + op.move, op.floor)
        tape[at] = (tape[at] + (turns - 1) * op.add) % base
    return (turns - 1) * steps, (turns - 1) * writes


@inner
def _distance(ops: np.ndarray, tape: np.ndarray, case: tuple, base: int, max_steps: int) -> int:
    """How far the output is from the target, or _ENDLESS. The tape is zeros before and after."""
    values, target = case
    # Not a bare 0, for which numba would compile the functions below once more.
    at = head = reach = read = written = steps = distance = signed(0)
    last_head, fresh_from = -1, -1  # of the innermost loop now running
    while at < len(ops):
        op = ops[np.uint64(at)]
        head = max(head + op.move, op.floor)
        reach = max(reach, head)
        cell = tape[np.uint64(head)] + op.add
        cell -= base if cell >= base else 0
        steps += op.steps
        if op.action == READ:
            cell = values[np.uint64(read)] if read < len(values) else 0
            read += 1
        tape[np.uint64(head)] = cell
        if op.action == WRITE:
            distance += abs(cell - target[np.uint64(written)]) if written < len(target) else base
            written += 1
        elif op.action == OPEN:
            last_head, fresh_from = -1, -1
            if cell == 0:
                at = op.partner
        elif op.action == CLOSE and cell:
            if steps >= max_steps:
                break
            if head == last_head and op.innermost:
                left = max_steps - steps, read < len(values), written < len(target)
                skipped, writes = _skip_turns(ops[op.partner + 1 : at + 1], tape, head, base, left)
                if skipped == _ENDLESS:
                    break
                steps += skipped
                written += writes
                distance += writes * base
            elif head > last_head >= 0 and op.innermost:
                # Far enough into blank tape, with nothing to read, each turn is like the last.
                if fresh_from < 0:
                    span, reads = 0, False
                    for inside in ops[op.partner + 1 : at + 1]:
                        span += abs(inside.move) + inside.floor
                        reads |= inside.action == READ
                    if read >= len(values) or not reads:
                        fresh_from = reach + 2 * span
                elif head > fresh_from:
                    break
            at, last_head = op.partner, head
        at += 1
    for i in range(reach + 1):  # for so few cells, a slice is slower
        tape[i] = 0
    if at < len(ops) or steps >= max_steps:
        return _ENDLESS
    return distance + base * max(len(target) - written, 0)


@kernel
def _score_rows(programs: tuple, cases: tuple, base: int, max_steps: int, room: tuple) -> None:
    (tokens, lengths, bonuses), (ops, tape, rewards, statuses) = programs, room
    inputs, input_lengths, targets, target_lengths = cases
    for row in range(len(tokens)):
        program = ops[: _translate(tokens[row], lengths[row], base, ops)]
        total, status = 0.0, CORRECT
        for case in range(len(inputs)):
            values = inputs[case, : input_lengths[case]]
            target = targets[case, : target_lengths[case]]
            distance = _distance(program, tape, (values, target), base, max_steps)
            if distance == _ENDLESS:
                total, status = -2.0, STEP_LIMIT
                break
            unit = base * max(1, len(target))
            total += (unit - distance) / unit
            if distance:
                status = WRONG
            else:
                total += 2 + bonuses[row]
        rewards[row], statuses[row] = total / (4 * len(inputs)), status


def score_rows(programs: tuple, cases: tuple, base: int, max_steps: int) -> tuple:
    """The rewards and statuses, on packed `cases`, of `programs`: (tokens, lengths, bonuses)."""
    count, width = programs[0].shape
    rewards, statuses = np.empty(count), np.empty(count, np.int8)
    ops, tape = np.empty(width + 1, OPERATION), np.zeros(max_steps + 2 * width + 1, np.int32)
    _score_rows(programs, cases, base, max_steps, (ops, tape, rewards, statuses))
    return rewards, statuses
