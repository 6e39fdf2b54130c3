"""The grader's side of a student's process: starting it in a copy of its files, and asking it."""

import json
import os
import pickle
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE, STDOUT, Popen
from typing import Any

import matplotlib

from bfkit._course import confinement
from bfkit._course.student_version import Parcel
from bfkit.errors import InputError
from bfkit.lesson import locations

_LONGEST_REPLY = 50_000_000
_THREADS = ["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"]
_SWITCHES = ["PIP_DRY_RUN", "PIP_NO_INDEX", "PYTHONNOUSERSITE", "PYTHONUTF8"]
_PLACES = ["HOME", "TMPDIR", "IPYTHONDIR", "MPLCONFIGDIR", "BFKIT_LESSON_FOLDER"]


class Kernel:
    """A student's process. It is killed when it is late, or when the grader is `stopping`."""

    def __init__(self, process: Any, stopping: threading.Event) -> None:
        self._process, self._stopping, self.is_alive = process, stopping, True

    def kill(self) -> None:
        """With all that it started."""
        self.is_alive, process = False, self._process
        with suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()

    def ask(self, seconds: float, *request: object) -> tuple[str, str, Any]:
        """The reply, in the form of `exercises.attempt`. It is only ever read as JSON."""
        answered, deadline = threading.Event(), time.monotonic() + seconds

        def watch() -> None:
            while not answered.wait(0.1):
                if self._stopping.is_set() or time.monotonic() > deadline:
                    self.kill()

        parcel = pickle.dumps(Parcel(*request).pickled)
        threading.Thread(target=watch, daemon=True).start()
        try:
            self._process.stdin.write(parcel)
            self._process.stdin.flush()
            outcome, call, detail = json.loads(self._process.stdout.readline(_LONGEST_REPLY))
            return outcome, call, detail
        except (OSError, ValueError, TypeError, RecursionError):
            self.kill()
        finally:
            answered.set()
            if self._stopping.is_set():  # what this did to the kernel must not become a mark
                raise CancelledError
        is_late = time.monotonic() > deadline
        return ("timeout", "", "out of time") if is_late else ("not run", "", "the kernel died")


class Kernels:
    """Starts students' processes, which see neither the `lessons` nor the `private` places."""

    def __init__(self, lessons: Path, private: Sequence[Path], unconfined: bool) -> None:
        self.method = None if unconfined else confinement.available()
        if not self.method and not unconfined:
            raise InputError(
                "the students' code cannot be confined here: that needs Linux with bubblewrap, or "
                "with Landlock (6.2 or later). To run it with all of your rights, add --unconfined"
            )
        self.stopping = threading.Event()
        private = [path.resolve() for path in (*private, Path.home(), Path.cwd())]
        paths = [Path(entry).resolve() for entry in sys.path]
        # Python may import from a project's folder, as in an editable install. That is no library.
        projects = [at for at in paths if (at / "notebooks").is_dir() or at.is_relative_to(lessons)]
        projects += [at for at in paths if any(place.is_relative_to(at) for place in private)]
        libraries = [path for path in paths if path not in projects]
        installed = [locations.SHIPPED, *(path / "bfkit/course" for path in paths)]
        hidden = [lessons, *private, *(root / "notebooks" for root in installed)]
        self._roots = confinement.readable([*libraries, locations.SHIPPED / "data"], hidden)
        imported = [path for path in paths if path in libraries or (path / "bfkit").is_dir()]
        passed_on = ["PATH", "LD_LIBRARY_PATH"] if self.method else os.environ
        self._environment = {name: os.environ[name] for name in passed_on if name in os.environ}
        self._environment |= dict.fromkeys(_THREADS + _SWITCHES, "1") | {"MPLBACKEND": "agg"}
        self._environment["PYTHONPATH"] = os.pathsep.join(map(str, imported))

    @contextmanager
    def started(self, contents: Mapping[str, Path]) -> Iterator[Kernel]:
        """A process in `notebooks/` of a new folder with these files."""
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            own = Path(scratch).resolve()
            fonts = {at.name: at for at in Path(matplotlib.get_cachedir()).glob("fontlist*.json")}
            (own / "notebooks").mkdir()
            for name, path in {**contents, **fonts}.items():
                with suppress(OSError):  # a name that this system refuses
                    (own / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(path, own / name)
            command = confinement.command(self.method, self._roots, own)
            env = self._environment | dict.fromkeys(_PLACES, str(own))
            pipes: dict[str, Any] = {"stdin": PIPE, "stdout": PIPE, "stderr": STDOUT}
            # It starts elsewhere: until it is confined, nothing may load from the student's files.
            process: Any = Popen(command, cwd=own.anchor, env=env, start_new_session=True, **pipes)
            with suppress(BrokenPipeError), process:
                kernel = Kernel(process, self.stopping)
                try:
                    said = [b""]
                    while said[-1].strip() != b"ready":
                        said.append(process.stdout.readline())
                        if not said[-1]:  # no fault of the student's, so it must not become a mark
                            raise OSError(f"a kernel could not start: {said[-2].decode('latin-1')}")
                    yield kernel
                finally:
                    kernel.kill()
