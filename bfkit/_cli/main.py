"""The `bfkit` command. Each command's module is imported only when it is asked for."""

import argparse
import importlib
import io
import os
import re
import sys
import time
from collections.abc import Sequence

from bfkit import __version__
from bfkit.errors import InputError

# Each is a module with `add_arguments(parser)` and `run(args)`. Loading them all takes seconds.
_COMMANDS = {
    "init": ("bfkit._cli.init", "copy the lessons and data into a folder"),
    "run": ("bfkit._cli.run", "execute lessons through papermill"),
    "solve": ("bfkit._cli.solve", "search for a BF program that fits a task"),
    "exec": ("bfkit._cli.execute", "run a BF program from a file"),
    "pretrain": (
        "bfkit._cli.pretrain",
        "build a corpus of BF programs and a model that writes them",
    ),
    "audit": ("bfkit._cli.audit", "check reward normalisers on a rollout"),
    "sweep": ("bfkit._cli.sweep", "run a plan of searches or lessons on Dask"),
    "handouts": ("bfkit._cli.handouts", "write the lessons as HTML, PDF and student notebooks"),
    "grade": ("bfkit._cli.grade", "execute submitted notebooks and mark their exercises"),
}
_DASHED_VALUE = re.compile(r"-(?!-?[A-Za-z]|-?$)")


def _parser(wanted: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="bfkit", description="A reinforcement learning workbook.")
    parser.add_argument("--version", action="version", version=f"bfkit {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, (path, summary) in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == wanted:
            module = importlib.import_module(path)
            module.add_arguments(command)
            command.set_defaults(command_function=module.run)
    return parser


def _attach_values(argv: Sequence[str]) -> list[str]:
    """Join values to their names by =, or argparse takes -1e-3 and the program -[+] for options."""
    words: list[str] = []
    for word in argv:
        after_a_name = words[-2:-1] == ["-p"] and "=" not in words[-1]
        after_an_option = bool(words and re.fullmatch(r"--[\w-]+", words[-1]))
        if after_a_name or (after_an_option and _DASHED_VALUE.match(word)):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot encode γ
    started = time.perf_counter()
    try:
        args = _parser(argv[0] if argv else None).parse_args(_attach_values(argv))
        args.started = started  # before the command's imports, which a time limit must count
        return int(args.command_function(args))
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return 141
    except (InputError, OSError) as error:
        print(f"bfkit: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("bfkit: out of memory; use a smaller input or fewer workers", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("bfkit: interrupted", file=sys.stderr)
        return 130
