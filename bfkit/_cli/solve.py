"""`bfkit solve`. It exits with 0 when the program passes the training cases, and 1 otherwise."""

import argparse
import json
import time

from bfkit._support import validate
from bfkit.bf import machine
from bfkit.bf._readers.task_files import read_task
from bfkit.bf._solver.search import solve
from bfkit.bf.catalogue import DEFINITIONS, as_task
from bfkit.bf.result import Result
from bfkit.errors import InputError

_MISSES_SHOWN = 10
_VALUES_SHOWN = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("task", metavar="TASK_OR_FILE", help="a built-in task's name, or a JSON or CSV file")
    add("--seconds", type=float, metavar="N", help="time limit (60, or none with --budget)")
    add("--budget", type=float, metavar="N", help="most programs to try; repeatable for a seed")
    add("--seed", type=int, default=0, metavar="N")
    add("--workers", type=int, default=1, metavar="N", help="cores to use (1)")
    add("--base", type=int, metavar="N", help="cells wrap at N (the file's base, or 256)")
    add(
        "--text",
        nargs="?",
        const=True,
        default=False,
        choices=["input", "output"],
        help="read the file's cases, or only this column, as text",
    )
    add(
        "--column",
        action="append",
        default=[],
        metavar="ROLE=NAME",
        help="the file's column for input, output, held_out or base; may be repeated",
    )
    add("--ignore", action="append", default=[], metavar="NAME", help="a column that means nothing")
    add("--no-shorten", action="store_true", help="stop at the first solution")
    add("--json", action="store_true", help="print the result as JSON")


def _brief(values: list[int]) -> str:
    return str(values) if len(values) <= _VALUES_SHOWN else f"{values[:_VALUES_SHOWN]}..."


def _report(result: Result) -> str:
    task, misses = result.task, result.misses
    lines = [result.program or "(the empty program)"]
    lines.append(f"passes {len(task.cases) - len(misses)} of {len(task.cases)} training cases")
    if result.held_out_accuracy is None:
        lines.append("no held-out cases: it is untested on other inputs")
    else:
        passed = round(result.held_out_accuracy * len(task.held_out))
        lines.append(f"passes {passed} of {len(task.held_out)} held-out cases")
    if result.longer_accuracy is not None:
        passed = round(result.longer_accuracy * len(task.longer))
        lines.append(f"passes {passed} of {len(task.longer)} longer cases")
    if result.doubt:
        lines.append(f"unverified: {result.doubt}")
    effort = f"{result.programs_run:,} programs in {result.seconds:.1f} s"
    if result.solved:
        first = f"{result.programs_to_solve:,} in {result.seconds_to_solve:.1f} s"
        lines.append(f"{effort}; the first solution came after {first}")
    else:
        lines.append(f"no solution after {effort}; this program misses:")
    for case in misses[:_MISSES_SHOWN]:
        outcome = machine.run(result.program, case.input, base=task.base)
        got = _brief(outcome.output) if outcome.status == "success" else outcome.status
        lines.append(f"  input {_brief(case.input)}: wanted {_brief(case.output)}, got {got}")
    if len(misses) > _MISSES_SHOWN:
        lines.append(f"  and {len(misses) - _MISSES_SHOWN} more (--json lists them all)")
    return "\n".join([*lines, *task.notes])


def _as_json(result: Result) -> str:
    left_out = ("task", "history")
    fields = {name: value for name, value in vars(result).items() if name not in left_out}
    misses = [case._asdict() for case in result.misses]
    return json.dumps(
        {"task": result.task.name, **fields, "misses": misses, "notes": result.task.notes}
    )


def _seconds_left(args: argparse.Namespace) -> float | None:
    if args.seconds is None and args.budget is not None:
        return None
    limit = validate.number("seconds", 60 if args.seconds is None else args.seconds, 0)
    return max(limit - (time.perf_counter() - args.started), limit / 2)


def _columns(pairs: list[str]) -> dict[str, list[str]]:
    columns: dict[str, list[str]] = {}
    for pair in pairs:
        role, _, name = pair.partition("=")
        if not name:
            raise InputError(f"--column takes ROLE=NAME, not {validate.brief(pair)}")
        columns.setdefault(role, []).append(name)
    return columns


def run(args: argparse.Namespace) -> int:
    if args.base is None and not (args.text or args.column or args.ignore):
        task = as_task(args.task)
    elif args.task in DEFINITIONS:
        raise InputError(
            f"--base, --text, --column and --ignore are for task files, and {args.task} is built in"
        )
    else:
        task = read_task(
            args.task,
            base=args.base,
            text=args.text,
            columns=_columns(args.column),
            ignore=args.ignore,
        )
    result = solve(
        task,
        seconds=_seconds_left(args),
        budget=args.budget,
        seed=args.seed,
        workers=args.workers,
        shorten=not args.no_shorten,
    )
    print(_as_json(result) if args.json else _report(result))
    if result.interrupted:
        return 130
    return 0 if result.solved else 1
