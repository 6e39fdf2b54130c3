"""`bfkit run`: execute lessons through papermill."""

import time
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bfkit._course import handouts, running
from bfkit._course.course import find_course
from bfkit._support import validate
from bfkit.lesson import locations, notebook_files, parameters

Values = Annotated[tuple[tuple[str, str], ...], Parameter(name="-p", allow_leading_hyphen=True)]


def run(
    *lessons: str, values: Values = (), out: Path | None = None, timeout: int = running.CELL_TIMEOUT
) -> int:
    """Execute lessons through papermill, and write them as HTML.

    Args:
        lessons: Each a number, a name or a path. By default all but the assignments.
        values: NAME VALUE sets a parameter in each lesson that has it. It may be repeated.
        out: The folder for the results. By default runs/DATE_TIME.
        timeout: The most seconds that one cell may take.
    """
    course, timeout = find_course(), validate.whole("--timeout", timeout, 1)
    paths = [locations.find_lesson(wanted) for wanted in lessons]
    paths = paths or [path for path in course.paths if not locations.is_assignment(path)]
    defaults = [parameters.defaults_of(notebook_files.read_notebook(path)) for path in paths]
    for name, _ in values:
        validate.choice("parameter", name, sorted(set().union(*defaults)))
    shares = [{name: text for name, text in values if name in own} for own in defaults]
    shares = list(map(parameters.convert_all, shares, defaults))  # a slip shows before any run
    out, finished = out or locations.new_run_folder(), []
    for number, (path, given) in enumerate(zip(paths, shares), 1):
        started, folder = time.monotonic(), locations.claim_folder(out / path.stem)
        try:
            running.run_lesson(path, given, folder, timeout=timeout)
            finished.append(folder / path.name)
            outcome = f"{folder.name:<28}{time.monotonic() - started:4.0f} s"
        except running.LessonError as error:
            outcome = f"FAILED {error}"
        print(f"[{number}/{len(paths)}] {outcome}", flush=True)
    print(f"Results: {out.resolve()}")
    if finished:
        index = handouts.write_handouts(finished, locations.claim_folder(out / "html"), course)
        print(f"Read them in a browser: {index}")
    return int(len(finished) < len(paths))
