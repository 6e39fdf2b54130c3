"""The compiled interpreter behind the reward. Its step counts are those of `machine.run`."""

import numpy as np
from numba import njit

from bfkit.bf.machine import CLOSE, END, LEFT, MINUS, OPEN, PLUS, READ, RIGHT, WRITE

CORRECT, WRONG, STEP_LIMIT = range(3)
MOVE, FLOOR, ADD, ACTION, COST, JUMP = range(6)


@njit(cache=True, nogil=True)
def _translate(tokens, length, base, ops, stack, paired):  # type: ignore[no-untyped-def]
    depth = 0
    for i in range(length):
        paired[i] = False
        if tokens[i] == OPEN:
            stack[depth] = i
            depth += 1
        elif tokens[i] == CLOSE and depth:
            depth -= 1
            paired[i] = paired[stack[depth]] = True
    count = move = floor = add = cost = depth = 0
    for i in range(length + 1):
        token = tokens[i] if i < length else END
        moving = token == RIGHT or token == LEFT
        acting = token == READ or token == WRITE or (i < length and paired[i])
        if acting or (moving and add) or i == length:
            ops[count, MOVE], ops[count, FLOOR], ops[count, ADD] = move, floor, add % base
            ops[count, ACTION], ops[count, COST] = token if acting else END, cost + acting
            if acting and token == OPEN:
                stack[depth] = count
                depth += 1
            elif acting and token == CLOSE:
                depth -= 1
                ops[count, JUMP], ops[stack[depth], JUMP] = stack[depth], count
            count += 1
            move = floor = add = cost = 0
        cost += not acting
        if moving:
            move += 1 if token == RIGHT else -1
            floor = floor + 1 if token == RIGHT else max(floor - 1, 0)
        add += (token == PLUS) - (token == MINUS)
    return count


@njit(cache=True, nogil=True)
def score_rows(tokens, lengths, inputs, targets, target_lengths, base, max_steps, bonuses):  # type: ignore[no-untyped-def]
    rewards = np.empty(len(tokens))
    statuses = np.empty(len(tokens), np.int8)
    width = tokens.shape[1] + 1
    ops, stack = np.zeros((width, 6), np.int32), np.zeros(width, np.int32)
    paired = np.zeros(width, np.bool_)
    tape = np.zeros(max_steps + width, np.int32)
    for row in range(len(tokens)):
        count = _translate(tokens[row], lengths[row], base, ops, stack, paired)
        total, status = 0.0, CORRECT
        for case in range(len(inputs)):
            at = head = reach = read = written = steps = distance = 0
            wanted = target_lengths[case]
            while at < count and steps < max_steps:
                head = max(head + ops[at, MOVE], ops[at, FLOOR])
                reach = max(reach, head)
                cell = tape[head] + ops[at, ADD]
                cell -= base if cell >= base else 0
                steps += ops[at, COST]
                action = ops[at, ACTION]
                if action == READ:
                    cell = inputs[case, min(read, inputs.shape[1] - 1)]
                    read += 1
                elif action == WRITE:
                    distance += abs(cell - targets[case, written]) if written < wanted else base
                    written += 1
                elif action == (CLOSE if cell else OPEN):
                    at = ops[at, JUMP]
                tape[head] = cell
                at += 1
            tape[: reach + 1] = 0
            if steps >= max_steps:
                total, status = -2.0, STEP_LIMIT
                break
            distance += base * max(wanted - written, 0)
            unit = base * max(1, wanted)
            total += (unit - distance) / unit
            if distance:
                status = WRONG
            else:
                total += 2 + bonuses[row]
        rewards[row], statuses[row] = total / (4 * len(inputs)), status
    return rewards, statuses
