"""What a run can write as it goes: a progress bar, TensorBoard's events, and its solutions.

Each function wraps the loop, as `tqdm` does: it writes what a round brought, and passes it on.
"""

import codecs
import time
from collections.abc import Generator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import numpy as np

from bfkit._support.frontend import progress_bar
from bfkit.bf._run import Row, Run
from bfkit.bf.machine import SOLUTIONS_HEADING
from bfkit.errors import InputError

Rounds = Generator[list[Row]]  # each round's new rows of the history


def with_bar(rounds: Rounds, run: Run) -> Rounds:
    counts = {"total": run.budget, "initial": run.programs_run, "unit": " programs"}
    with progress_bar(desc=run.settings.method, unit_scale=True, delay=1, **counts) as bar:
        for rows in rounds:
            solved = f"{len(run.solved_at):,} solved"
            best = f"best reward {rows[-1].get('best_reward', 0):.3f}"
            bar.set_postfix_str(solved if run.settings.many else best, refresh=False)
            bar.update(run.programs_run - bar.n)
            yield rows


def with_events(rounds: Rounds, run: Run, folder: Path) -> Rounds:
    try:
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.plugins.text.summary_v2 import text_pb
        from tensorboard.summary.writer.event_file_writer import EventFileWriter

        folder.mkdir(parents=True, exist_ok=True)
        # An absolute path, so that no name is taken for a remote store's.
        writer = EventFileWriter(str(folder.resolve()), max_queue_size=1000, flush_secs=2)
    except ImportError:
        raise InputError("writing events needs TensorBoard: pip install tensorboard") from None
    except OSError as error:
        raise InputError(f"cannot write events to {folder}: {error.strerror}") from None

    def write(step: float, **content: object) -> None:
        writer.add_event(Event(wall_time=time.time(), step=int(step), **content))

    shown = len(run.improvements) if run.history else 0
    with closing(writer):
        if run.history:  # tells TensorBoard to drop what came after the checkpoint
            write(run.programs_run + 1, session_log={"status": "START"})
        for rows in rounds:
            for best in run.improvements[shown:]:
                # Indented, or TensorBoard would read the program as Markdown.
                text = f"reward {best.reward:.4f}{', solved' * best.solved}\n\n    {best.program}"
                write(best.programs_run, summary=text_pb("best_program", text))
            shown = len(run.improvements)
            for row in rows:
                tags = [name for name in row if name != "programs_run"]
                values = [{"tag": tag, "simple_value": row[tag]} for tag in tags]
                write(row["programs_run"], summary={"value": values})
            for row, weights in zip(rows, run.importance):
                histogram = {"tag": "importance_weights", "histo": _histogram(weights)}
                write(row["programs_run"], summary={"value": [histogram]})
            yield rows


def _histogram(values: np.ndarray) -> dict[str, object]:
    edges = np.linspace(values.min(), values.max() + 1e-9, 21)
    about = {"min": values.min(), "max": values.max(), "num": len(values)}
    about |= {"sum": values.sum(), "sum_squares": np.sum(values**2)}
    return about | {"bucket_limit": edges[1:], "bucket": np.histogram(values, edges)[0]}


def with_solutions(rounds: Rounds, run: Run, path: Path) -> Rounds:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b", buffering=0)
    except OSError as error:
        raise InputError(f"cannot write solutions to {path}: {error.strerror}") from None
    with file:
        heading, old = f"{SOLUTIONS_HEADING} 1", path.read_bytes().removeprefix(codecs.BOM_UTF8)
        if old and old.splitlines()[0].strip() != heading.encode():
            raise InputError(f"{path} does not start with {heading!r}: choose another name")
        if not old.endswith(b"\n"):
            file.write(b"\n" if old else f"{heading}\n".encode())
        known, seen = set(old.split()), 0
        for rows in chain([[]], rounds):  # an initial program may be a solution
            if len(run.solutions) > seen:
                new = [code.encode() for code in islice(run.solutions, seen, None)]
                file.write(b"".join(code + b"\n" for code in new if code not in known))
                seen = len(run.solutions)
            yield rows
