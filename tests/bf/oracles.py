"""The machine and the reward as plainly as they can be written. They share no code with bfkit."""


def plain_run(code, values=(), base=256, max_steps=5000):
    """(output, status, steps)"""

    def partner(start):
        direction, depth, at = (1 if code[start] == "[" else -1), 0, start
        while 0 <= at < len(code):
            depth += (code[at] == "[") - (code[at] == "]")
            if depth == 0:
                return at
            at += direction
        return start

    jumps = {at: partner(at) for at, symbol in enumerate(code) if symbol in "[]"}
    tape, waiting, output = {}, list(values), []
    at = head = steps = 0
    while at < len(code):
        cell = tape.get(head, 0)
        match code[at]:
            case ">":
                head += 1
            case "<" if head > 0:
                head -= 1
            case "+":
                tape[head] = (cell + 1) % base
            case "-":
                tape[head] = (cell - 1) % base
            case ".":
                output.append(cell)
            case ",":
                tape[head] = waiting.pop(0) if waiting else 0
            case "[" if cell == 0:
                at = jumps[at]
            case "]" if cell != 0:
                at = jumps[at]
        at += 1
        steps += 1
        if steps == max_steps:
            return output, "step-limit", steps
    return output, "success", steps


def plain_passes(code, cases, base=256, max_steps=5000):
    """Whether `code` passes every (input, output) pair."""
    return all(plain_run(code, x, base, max_steps)[:2] == (list(y), "success") for x, y in cases)


def plain_score(code, cases, base=256, simplify=False, max_length=100, max_steps=5000):
    """(reward, status)"""
    total, verdict = 0.0, "correct"
    for values, target in cases:
        output, status, _ = plain_run(code, values, base, max_steps)
        if status != "success":
            return -2 / (4 * len(cases)), status
        distance = sum(abs(got - wanted) for got, wanted in zip(output, target))
        distance += base * abs(len(output) - len(target))
        unit = base * max(1, len(target))
        total += (unit - distance) / unit
        if output == list(target):
            total += 2 + (min(max(1 - len(code) / max_length, 0), 1) if simplify else 1)
        else:
            verdict = "wrong"
    return total / (4 * len(cases)), verdict
