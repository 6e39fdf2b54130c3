"""Handing runs to Dask workers. Nothing else in bfkit imports Dask."""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from bfkit.errors import InputError
from bfkit.sweep._plans.grid import Run
from bfkit.sweep._workers import worker

if TYPE_CHECKING:
    from distributed import Client, Future

CONNECT_SECONDS = 10
LOOPBACK = "127.0.0.1"
DASK_SETTINGS = {
    # By default every Dask process wakes 50 to 150 times a second to watch itself.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "5s",
    # Dask's value has a worker return each batch's memory to the system, and fault it in again.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
}


@contextmanager
def connect(scheduler: str | None, workers: int) -> Iterator["Client"]:
    """A client of `scheduler`, or of a new cluster that listens on loopback only."""
    try:
        import dask
        from distributed import Client, LocalCluster
    except ImportError:
        raise InputError("running a sweep needs Dask: pip install distributed") from None
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(DASK_SETTINGS))
        target = scheduler or stack.enter_context(
            LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                memory_limit=0,  # Dask's even shares would kill a run that the machine can hold
                host=LOOPBACK,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0"},
                silence_logs=logging.CRITICAL,
            )
        )
        try:
            client = Client(target, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"no Dask scheduler answers at {scheduler!r} ({error}); "
                "give the address that `dask scheduler` printed"
            ) from None
        yield stack.enter_context(client)


def outcomes(
    client: "Client", runs: Sequence[Run], warn: Callable[[str], None]
) -> Iterator[tuple[Run, worker.Outcome]]:
    """Each run as it ends. Runs start in order, and only when a worker is free.

    Submitting them all at once would let Dask reorder them, and would let a run that kills
    its worker count against those queued behind it.
    """
    from distributed import wait

    waiting = deque(runs)
    running: dict[Future, Run] = {}
    warned: set[str] = set()
    while waiting or running:
        threads = _threads(client)
        for warning in set(_warnings(threads)) - warned:
            warned.add(warning)
            warn(warning)
        while waiting and len(running) < max(1, sum(threads)):
            run = waiting.popleft()
            running[client.submit(worker.execute, run.job, pure=False)] = run
        try:
            with client.as_current():
                wait(list(running), timeout=1, return_when="FIRST_COMPLETED")
        except TimeoutError:
            continue
        except Exception:
            _threads(client)  # a lost scheduler is the likely cause, and has the better message
            raise
        for future in [future for future in running if future.done()]:
            if future.cancelled():
                raise _lost()
            try:
                outcome = future.result(timeout=CONNECT_SECONDS)
            except TimeoutError:
                continue  # its worker died holding the result, so Dask is running it again
            except Exception as error:
                _threads(client)
                outcome = worker.failure(error)
            yield running.pop(future), outcome


def _lost() -> OSError:
    return OSError("lost the scheduler; finished runs are stored, so run the plan again to go on")


def _threads(client: "Client") -> list[int]:
    if client.status != "running":
        raise _lost()
    try:
        return list(client.nthreads().values())
    except (OSError, RuntimeError, AttributeError):
        raise _lost() from None


def _warnings(threads: Sequence[int]) -> Iterator[str]:
    if not threads:
        yield "The scheduler has no workers; waiting for one."
    elif max(threads) > 1:
        yield "Runs that share a worker slow each other down: start workers with --nthreads 1."
