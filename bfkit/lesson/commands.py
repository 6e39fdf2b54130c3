"""The commands that work on lessons: init, run, handouts and grade."""

import itertools
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bfkit import files, validate
from bfkit.lesson import course, grading, handouts, running, starter


def add_init_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR")
    parser.add_argument("--student", action="store_true", help="with stubs for the solutions")


def run_init(args: Namespace) -> int:
    for path in starter.copy_course(args.folder, student=args.student):
        print(f"Kept your version of {path}")
    print(f"The course is in {args.folder}. There, run `jupyter lab notebooks` or `bfkit run`.")
    return 0


def add_run_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "lessons", nargs="*", metavar="LESSON", help="a number, a name or a path (default: all)"
    )
    parser.add_argument(
        "-p",
        dest="parameters",
        nargs=2,
        action="append",
        default=[],
        metavar=("NAME", "VALUE"),
        help="set a parameter in each lesson that has it",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: runs/DATE_TIME")
    parser.add_argument(
        "--timeout",
        type=int,
        default=running.CELL_TIMEOUT,
        metavar="SECONDS",
        help="the longest that one cell may take (default: %(default)s)",
    )


def run_run(args: Namespace) -> int:
    paths = [course.find_lesson(wanted) for wanted in args.lessons] or course.lessons()
    timeout = validate.whole("--timeout", args.timeout, 1)
    out, finished = running.run_course(paths, dict(args.parameters), args.out, timeout)
    print(f"Results: {out.resolve()}")
    if finished:
        index = handouts.write_handouts(finished, course.claim_folder(out / "html"))
        print(f"Read them in a browser: {index.resolve()}")
    return 0 if len(finished) == len(paths) else 1


def add_handouts_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        nargs="?",
        type=Path,
        metavar="RUNS",
        help="a folder of executed runs, or one notebook (default: the course as it is stored)",
    )
    parser.add_argument("--student", action="store_true", help="no solutions; adds notebooks")
    parser.add_argument("--pdf", action="store_true", help="also PDFs; needs Chromium or the like")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: handouts, or handouts-student"
    )


def run_handouts(args: Namespace) -> int:
    paths = handouts.find_notebooks(args.source) if args.source else course.lessons()
    out = args.out or Path("handouts-student" if args.student else "handouts")
    index = handouts.write_handouts(paths, out, student=args.student, pdf=args.pdf)
    print(f"The whole course, with each lesson beside it: {index.resolve()}")
    return 0


def add_grade_arguments(parser: ArgumentParser) -> None:
    parser.epilog = (
        "This executes the students' code with your rights and is no sandbox. "
        "The solutions are public."
    )
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="the submitted notebooks")
    parser.add_argument(
        "--seed", type=int, default=1, help="draws the checks' inputs (default: %(default)s)"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=300,
        help="time limit for one notebook (default: %(default)s)",
    )
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: FOLDER/grades.csv")


def run_grade(args: Namespace) -> int:
    seed = validate.whole("--seed", args.seed, 0)
    seconds = validate.number("--seconds", args.seconds, 1)
    if args.out and args.out.exists():
        raise ValueError(f"{args.out} exists and may hold your edits; choose another --out")
    print("Executing the students' code with your rights. This is no sandbox.")
    grades = grading.grade(args.folder, seed=seed, seconds=seconds)
    names = itertools.chain(["grades.csv"], (f"grades-{n}.csv" for n in itertools.count(2)))
    out = args.out or next(path for name in names if not (path := args.folder / name).exists())
    files.write_csv(out, grades)
    print(f"Grades: {out.resolve()}")
    return 0
