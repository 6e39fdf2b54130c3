"""The `bfkit` command. Each command is a function, whose signature and docstring give its flags."""

import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from cyclopts import App, CycloptsError, Parameter

from bfkit import __version__
from bfkit._support import validate
from bfkit.errors import InputError

# A function is imported only when it is asked for, since importing them all takes seconds.
_COMMANDS = {
    "init": ("init:init", "Copy the lessons and data into a folder."),
    "run": ("run:run", "Execute lessons through papermill."),
    "solve": ("solve:solve", "Search for a BF program that fits a task."),
    "exec": ("execute:execute", "Run a BF program from a file."),
    "pretrain": ("pretrain:pretrain", "Build a corpus of BF programs, and train a model on it."),
    "audit": ("audit:audit", "Check reward normalisers on a rollout."),
    "sweep": ("sweep:sweep", "Run a plan of searches or lessons on Dask."),
    "handouts": ("handouts:handouts", "Write the lessons as HTML, PDF and student notebooks."),
    "grade": ("grade:grade", "Mark the exercises of submitted notebooks."),
}


def _app() -> App:
    app = App(
        name="bfkit",
        help="A reinforcement learning workbook.",
        version=f"bfkit {__version__}",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for name, (function, summary) in _COMMANDS.items():
        app.command(f"bfkit._cli.{function}", name=name, help=summary)
    return app


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status. Bad input gives a message and 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a Windows pipe cannot encode γ
    try:
        command, given, _ = _app().parse_args(argv, print_error=False, exit_on_error=False)
        for name, value in given.arguments.items():
            if isinstance(value, Path):  # no shell expands the ~ in --out=~/runs
                given.arguments[name] = validate.path(name, value)
        return command(*given.args, **given.kwargs) or 0
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # for the flush at exit
        return 141
    except (InputError, OSError, CycloptsError) as error:
        print(f"bfkit: {error}", file=sys.stderr)
        return 2
    except MemoryError:
        print("bfkit: out of memory; use a smaller input or fewer workers", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("bfkit: interrupted", file=sys.stderr)
        return 130
