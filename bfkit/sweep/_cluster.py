"""Handing runs to Dask workers, and what a worker does with one. Nothing else imports Dask."""

import functools
import json
import logging
import platform
import re
import subprocess
import sys
import traceback
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module, metadata
from pathlib import Path
from typing import TYPE_CHECKING

import joblib

import bfkit
from bfkit.errors import InputError
from bfkit.sweep._plan import Run, Table

if TYPE_CHECKING:
    from distributed import Client, Future

Outcome = tuple[Table, dict[str, bytes]]  # a run's record, and the files that it wrote

CONNECT_SECONDS, LOOPBACK = 10, "127.0.0.1"
DASK_SETTINGS = {
    # By default every Dask process wakes 50 to 150 times a second to watch itself.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    # Dask's value has a worker return each batch's memory to the system, and fault it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}
_LOST = "lost the scheduler; finished runs are stored, so run the plan again to go on"


@contextmanager
def connect(where: str | int | None, most: int = sys.maxsize) -> Iterator["Client"]:
    """A client of the scheduler at `where`, or of so many new workers, on loopback only."""
    try:
        import dask
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError("running a sweep needs Dask: pip install distributed") from None
    with dask.config.set(DASK_SETTINGS), ExitStack() as stack:
        if not isinstance(where, str):
            # Physical cores, since two threads of one core would distort each other's times.
            cluster = LocalCluster(
                n_workers=min(where or joblib.cpu_count(only_physical_cores=True), most),
                threads_per_worker=1,
                memory_limit=0,  # Dask's even shares would kill a run that the machine can hold
                host=LOOPBACK,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
                silence_logs=logging.CRITICAL,
            )
            where = stack.enter_context(cluster)
        try:
            client = Client(where, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {where!r} ({error}); "
                "give the address that `dask scheduler` printed"
            ) from None
        yield stack.enter_context(client)


def outcomes(runs: Sequence[Run], where: str | int | None) -> Iterator[tuple[Run, Outcome]]:
    """Each run as it ends. Runs start in order, and only when a worker is free.

    Submitting them all at once would let Dask reorder them, and would let a run that kills
    its worker count against those queued behind it.
    """
    if not runs:
        return
    waiting, warn = deque(runs), functools.cache(functools.partial(print, file=sys.stderr))
    running: dict[Future, Run] = {}
    with connect(where, len(runs)) as client, client.as_current():
        from distributed import wait

        while waiting or running:
            if not (threads := _threads(client)):
                warn("The scheduler has no workers; waiting for one.")
            elif max(threads) > 1:
                warn("Runs that share a worker slow each other down: use --nthreads 1.")
            while waiting and len(running) < max(1, sum(threads)):
                run = waiting.popleft()
                running[client.submit(execute, run.job, pure=False)] = run
            with suppress(Exception):  # a time-out, or a lost scheduler, which `_threads` reports
                wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
            for future in [future for future in running if future.done()]:
                if future.cancelled():
                    raise OSError(_LOST)
                try:
                    outcome = future.result(timeout=CONNECT_SECONDS)
                except TimeoutError:
                    continue  # its worker died holding the result, so Dask is running it again
                except Exception as error:
                    _threads(client)
                    outcome = _failure(error), {}
                yield running.pop(future), outcome


def _threads(client: "Client") -> list[int]:
    with suppress(OSError, RuntimeError, AttributeError):
        if client.status == "running":
            return list(client.nthreads().values())
    raise OSError(_LOST)


def _failure(error: BaseException) -> Table:
    message = "".join(traceback.format_exception_only(error)).strip()
    return {"status": "failed", "error": message[-2000:]}


def execute(job: Table) -> Outcome:
    """What a worker does with one job. A failure is a record too."""
    try:
        # Imported here because the scheduler loads this module too, and would stall on them.
        kind = import_module(f"bfkit.sweep.{'_lessons' if 'notebook' in job else '_searches'}")
        results, seconds, outputs = kind.execute(job)
    except (Exception, SystemExit) as error:  # a user's method may call sys.exit
        return _failure(error) | provenance(), {}
    record = {"status": "done", "seconds_run": round(seconds, 3), "results": results}
    return record | provenance(), outputs


@functools.cache
def provenance() -> Table:
    """Which code ran, and on what: the checkout's commit or pip's record, and the processor."""
    package, commit, processor = Path(bfkit.__file__).parent, None, platform.machine()

    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", "-C", str(package), *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    with suppress(OSError, KeyError, subprocess.CalledProcessError, metadata.PackageNotFoundError):
        if (package.parent / ".git").exists():
            commit = git("rev-parse", "HEAD")[:12] + "+edits" * bool(
                git("status", "--porcelain", ".")
            )
        else:
            origin = metadata.distribution("bfkit").read_text("direct_url.json") or "{}"
            commit = json.loads(origin)["vcs_info"]["commit_id"][:12]
    with suppress(OSError, IndexError):
        processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    return {"bfkit": bfkit.__version__, "commit": commit, "processor": processor}
