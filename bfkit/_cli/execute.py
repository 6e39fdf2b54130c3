"""`bfkit exec`. It exits with 0 when the program ends, and 1 at the step limit."""

import argparse
import os
import sys

from bfkit._support import validate
from bfkit.bf._readers.cells import parse_values
from bfkit.bf._readers.programs import read_program
from bfkit.bf.machine import MOST_STEPS, MOST_VALUES, Machine
from bfkit.errors import InputError

_STRIDE = 100_000  # steps between two writes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", metavar="FILE", help="a BF program, with or without comments")
    add("--input", metavar="TEXT", help="what the program reads (default: standard input)")
    add("--numbers", action="store_true", help="read and write numbers such as 1 2 3, not text")
    add("--base", type=int, default=256, metavar="N", help="cells wrap at N (256)")
    add("--max-steps", type=float, default=MOST_STEPS, metavar="N", help="give up after N (5e7)")


def _input(args: argparse.Namespace, code: str) -> list[int]:
    raw = os.fsencode(args.input or "")
    if args.input is None and "," in code and sys.stdin is not None:
        if sys.stdin.isatty():
            end = "Ctrl-Z" if sys.platform == "win32" else "Ctrl-D"
            print(f"Type any input, and then {end} on a line of its own.", file=sys.stderr)
        if len(raw := sys.stdin.buffer.read(MOST_VALUES + 1)) > MOST_VALUES:
            raise InputError(f"the input may have {MOST_VALUES:,} bytes")
    return parse_values(raw.decode(errors="replace")) if args.numbers else list(raw)


def run(args: argparse.Namespace) -> int:
    code, limit = read_program(args.file), validate.whole("--max-steps", args.max_steps, 1)
    if args.base > 256 and not args.numbers:
        raise InputError("text needs a --base of at most 256: add --numbers")
    machine, written = Machine(code, _input(args, code), args.base), 0
    if lonely := machine.unmatched():
        print(f"bfkit: {len(lonely)} bracket(s) have no partner, and do nothing", file=sys.stderr)
    while machine.position < len(code) and machine.steps < limit:
        if len(machine.tape) > MOST_VALUES:
            raise InputError(f"the program uses more than {MOST_VALUES:,} cells")
        machine.advance(min(_STRIDE, limit - machine.steps))
        if args.numbers and machine.output:
            print(" " * bool(written) + " ".join(map(str, machine.output)), end="", flush=True)
        elif machine.output:
            sys.stdout.buffer.write(bytes(machine.output))
            sys.stdout.buffer.flush()
        written += len(machine.output)
        machine.output.clear()
    if args.numbers:
        print()
    if machine.position < len(code):
        print(f"bfkit: stopped after {limit:,} steps; see --max-steps", file=sys.stderr)
    return int(machine.position < len(code))
