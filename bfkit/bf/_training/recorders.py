"""What a run can write as it goes: TensorBoard's events, and a file of solutions."""

import codecs
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from bfkit._support import files
from bfkit._support.validate import brief
from bfkit.bf._readers.programs import SOLUTIONS_HEADING
from bfkit.errors import InputError

# After each round: every new row of the history, with its importance weights if it has any.
Record = Callable[[list[tuple[dict[str, float], np.ndarray | None]]], None]
Recorder = Callable[[Any], AbstractContextManager[Record]]  # given the run, once it is restored


def recorders(
    tensorboard: files.PathLike | None, solutions_file: files.PathLike | None = None
) -> list[Recorder]:
    wanted = []
    for name, path, kind in (
        ("tensorboard", tensorboard, _events),
        ("solutions_file", solutions_file, _solutions),
    ):
        if isinstance(path, str | os.PathLike):
            wanted.append(partial(kind, Path(path).expanduser()))
        elif path is not None:
            raise InputError(f"{name} must be a path, not {brief(path)}")
    return list(wanted)


@contextmanager
def _events(folder: Path, run: Any) -> Iterator[Record]:
    try:
        from tensorboard.compat.proto.event_pb2 import Event, SessionLog
        from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
        from tensorboard.plugins.text.summary_v2 import text_pb
        from tensorboard.summary.writer.event_file_writer import EventFileWriter
    except ImportError:
        raise InputError("writing events needs TensorBoard: pip install tensorboard") from None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # An absolute path, so that no name is taken for a remote store's.
        writer = EventFileWriter(str(folder.resolve()), max_queue_size=1000, flush_secs=2)
    except OSError as error:
        raise InputError(f"cannot write events to {folder}: {error.strerror}") from None
    shown = len(run.improvements)

    def write(step: float, **content: object) -> None:
        writer.add_event(Event(wall_time=time.time(), step=int(step), **content))

    def record(updates: list[tuple[dict[str, float], np.ndarray | None]]) -> None:
        nonlocal shown
        for found in run.improvements[shown:]:
            # Indented, or TensorBoard would read the program as Markdown.
            text = f"reward {found.reward:.4f}{', solved' * found.solved}\n\n    {found.program}"
            write(found.programs_run, summary=text_pb("best_program", text))
        shown = len(run.improvements)
        for row, weights in updates:
            summary = Summary()
            for name, value in row.items():
                if name != "programs_run":
                    summary.value.add(tag=name, simple_value=value)
            if weights is not None:
                edges = np.linspace(weights.min(), weights.max() + 1e-9, 21)
                histogram = HistogramProto(
                    min=weights.min(), max=weights.max(), num=len(weights), sum=weights.sum(),
                    sum_squares=np.sum(weights**2), bucket_limit=edges[1:],
                    bucket=np.histogram(weights, edges)[0],
                )  # fmt: skip
                summary.value.add(tag="importance_weights", histo=histogram)
            write(row["programs_run"], summary=summary)

    try:
        if run.programs_run:  # tells TensorBoard to drop what came after the checkpoint
            write(run.programs_run + 1, session_log=SessionLog(status=SessionLog.START))
        yield record
    finally:
        writer.close()


@contextmanager
def _solutions(path: Path, run: Any) -> Iterator[Record]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("a+b", buffering=0)
    except OSError as error:
        raise InputError(f"cannot write solutions to {path}: {error.strerror}") from None
    with file:
        file.seek(0)
        old, heading = (
            file.readall().removeprefix(codecs.BOM_UTF8),
            f"{SOLUTIONS_HEADING} 1".encode(),
        )
        if old and old.splitlines()[0].strip() != heading:
            raise InputError(
                f"{path} does not start with {heading.decode()!r}: choose another name"
            )
        file.write(heading + b"\n" if not old else b"" if old.endswith(b"\n") else b"\n")
        known, seen = set(old.split()), 0

        def record(_: object) -> None:
            nonlocal seen
            if len(run.solutions) > seen:
                new = [code.encode() for code in islice(run.solutions, seen, None)]
                file.write(b"".join(code + b"\n" for code in new if code not in known))
                seen = len(run.solutions)

        record([])
        yield record
