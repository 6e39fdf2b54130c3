"""The BF machine, one character at a time, and programs as text or as tokens."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bfkit._support import validate
from bfkit._support.validate import brief
from bfkit.errors import InputError

SYMBOLS = "_><+-[].,"
END, RIGHT, LEFT, PLUS, MINUS, OPEN, CLOSE, WRITE, READ = range(9)
MAX_STEPS = 5000
LONGER_STEPS = 1_000_000  # for the longer cases, which judge the logic and not the speed
MAX_BASE = 2**30  # the compiled interpreters add two cells in 32 bits
# However high `max_steps` is, a run ends in seconds and in a few hundred megabytes.
MOST_STEPS, MOST_VALUES = 50_000_000, 5_000_000
LONGEST_CODE = 10_000_000
SOLUTIONS_HEADING = "# bfkit solutions"  # starts a file of many programs
_STRIDE = 1_000_000
_TOKEN_OF_BYTE = np.array([max(SYMBOLS.find(chr(byte)), END) for byte in range(128)], np.uint8)


class Run(NamedTuple):
    output: list[int]
    status: str  # success, step-limit or syntax-error
    steps: int


def check_code(code: object) -> str:
    if not isinstance(code, str):
        raise InputError(f"code must be text such as ',[.,]', not {brief(code)}")
    validate.at_most("code", len(code), LONGEST_CODE, "characters")
    return code


def check_values(name: str, values: Any, base: int) -> list[int]:
    """`values` as a list of plain integers that fit in a cell."""
    if isinstance(values, str | dict | set) or not np.iterable(values):
        raise InputError(f"{name} must be a list of whole numbers, not {brief(values)}")
    values, label = list(values), f"each value of {name}"
    if all(type(value) is int and 0 <= value < base for value in values):
        return values
    return [validate.whole(label, value, 0, base - 1) for value in values]


def to_tokens(code: str) -> np.ndarray:
    """One token for each character of `code`."""
    for symbol in check_code(code):
        if symbol not in SYMBOLS:
            raise InputError(f"{symbol!r} in {brief(code)} is no token; the tokens are {SYMBOLS}")
    return np.array([SYMBOLS.index(symbol) for symbol in code], dtype=np.int64)


def as_rows(programs: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Any texts as tokens, and their lengths. Before a row's end, END is a step with no effect."""
    lengths = np.array([len(check_code(code)) for code in programs], int)
    width = int(lengths.max(initial=0))
    raw = "".join(code.ljust(width) for code in programs).encode("ascii", "replace")
    return _TOKEN_OF_BYTE[np.frombuffer(raw, np.uint8)].reshape(len(programs), width), lengths


def to_code(tokens: Iterable[int]) -> str:
    """The text of one row of tokens, up to and including its first `_`."""
    row = tokens.tolist() if isinstance(tokens, np.ndarray) else tokens
    code = "".join(SYMBOLS[token] for token in check_values("tokens", row, len(SYMBOLS)))
    return "".join(code.partition("_")[:2])


def partners(code: str) -> dict[int, int]:
    """For each bracket that has a partner, the partner's position."""
    found, waiting = {}, []
    for position, symbol in enumerate(code):
        if symbol == "[":
            waiting.append(position)
        elif symbol == "]" and waiting:
            opening = waiting.pop()
            found[opening], found[position] = position, opening
    return found


class Machine:
    """A program part of the way through its run.

    Other conventions can be set: `open_left` lets the tape grow to the left too, and `eof` is what
    `,` reads after the input's end, where None leaves the cell unchanged.
    """

    open_left = False
    eof: int | None = 0

    def __init__(self, code: str, input: Iterable[int] = (), base: int = 256) -> None:
        self.code = check_code(code)
        self.base = validate.whole("base", base, 2, MAX_BASE)
        self.input = check_values("input", input, self.base)
        self.partners, self.tape, self.met_left_end = partners(code), [0], False
        self.output: list[int] = []
        self.position = self.head = self.reads = self.steps = 0

    def unmatched(self) -> list[int]:
        """The positions of the brackets that have no partner."""
        brackets = (at for at, symbol in enumerate(self.code) if symbol in "[]")
        return [at for at in brackets if at not in self.partners]

    def advance(self, steps: int) -> None:
        """Execute `steps` more characters, or as many as are left."""
        code, tape, base, jumps = self.code, self.tape, self.base, self.partners
        position, head, done = self.position, self.head, 0
        while done < steps and position < len(code):
            symbol = code[position]
            if symbol == ">":
                head += 1
                if head == len(tape):
                    tape.append(0)
            elif symbol == "<":
                if head:
                    head -= 1
                elif self.open_left:
                    head, tape[:0] = len(tape) - 1, [0] * len(tape)
                else:
                    self.met_left_end = True
            elif symbol == "+":
                tape[head] = (tape[head] + 1) % base
            elif symbol == "-":
                tape[head] = (tape[head] - 1) % base
            elif symbol == ".":
                self.output.append(tape[head])
            elif symbol == ",":
                if self.reads < len(self.input):
                    tape[head] = self.input[self.reads]
                elif self.eof is not None:
                    tape[head] = self.eof % base
                self.reads += 1
            elif symbol == ("]" if tape[head] else "["):
                position = jumps.get(position, position)
            position += 1
            done += 1
        self.position, self.head, self.steps = position, head, self.steps + done


def run(
    code: str,
    input: Iterable[int] = (),
    *,
    base: int = 256,
    max_steps: int = MAX_STEPS,
    strict_brackets: bool = False,
) -> Run:
    """Run `code` on `input`. Every character executed is a step, whether it is BF or not."""
    max_steps = validate.whole("max_steps", max_steps, 1)
    machine = Machine(code, input, base)
    if validate.flag("strict_brackets", strict_brackets) and machine.unmatched():
        return Run([], "syntax-error", 0)
    while machine.steps < max_steps and machine.position < len(code):
        if machine.steps >= MOST_STEPS or len(machine.output) + len(machine.tape) > MOST_VALUES:
            raise InputError(
                f"the program has not ended after {machine.steps:,} steps. A run may take "
                f"{MOST_STEPS:,}, and hold {MOST_VALUES:,} cells and outputs: lower max_steps"
            )
        machine.advance(min(_STRIDE, max_steps - machine.steps))
    status = "step-limit" if machine.steps >= max_steps else "success"
    return Run(machine.output, status, machine.steps)


def run_text(code: str, text: str = "", *, max_steps: int = MOST_STEPS) -> str:
    """What `code` writes on reading `text`, both as UTF-8. It is an error if it does not end."""
    if not isinstance(text, str):
        raise InputError(f"text must be a string, not {brief(text)}: for numbers, use run")
    output, status, steps = run(code, text.encode(errors="replace"), max_steps=max_steps)
    written = bytes(output).decode(errors="replace")
    if status != "success":
        raise InputError(f"the run has not ended after {steps:,} steps; it wrote {brief(written)}")
    return written
