"""A student's process. It runs what the grader sends, and answers with lines of JSON."""

import json
import os
import pickle
import sys
from typing import Any

from IPython.core.interactiveshell import InteractiveShell
from numba.core import caching
from traitlets.config import Config

from bfkit.lesson import exercises, locations, page


def _nothing(*_: object, **__: object) -> None:
    return None


def _reply(parcel: bytes, shell: InteractiveShell, functions: dict[str, Any]) -> tuple[Any, ...]:
    """`functions` has the last one of each answer's name, so that `gae = gae(…)` loses nothing."""
    try:
        action, subject, *details = pickle.loads(parcel)
    except Exception:
        return "not run", "", "its check needs a module that cannot be read in grading"
    if action == "execute":
        result = shell.run_cell(subject, silent=True)
        for name in details:
            value = shell.user_ns.get(name)
            if callable(value) and not type(value).__module__.startswith("bfkit"):
                functions[name] = value
        error = result.error_before_exec or result.error_in_exec
        return "result", "", type(error).__name__ if error else ""
    shell.user_ns.update(functions)
    if subject not in shell.user_ns:
        return "missing", "", "there is no such function"
    return exercises.attempt(subject, shell.user_ns[subject], *details)


def serve() -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.system = shell.showtraceback = shell.ask_exit = _nothing  # so `!` and `%pip` do nothing
    page.Page.check = _nothing  # type: ignore[method-assign]
    locations.original_of = _nothing  # the installed lesson cannot be read from here
    # numba reads compiled code only from a folder that it could also write to.
    caching._CacheLocator.ensure_cache_path = caching.Cache.save_overload = _nothing
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    os.chdir(os.path.join(os.environ["HOME"], "notebooks"))
    sys.path.insert(0, os.getcwd())
    functions: dict[str, Any] = {}
    print("ready", file=replies)
    while requests.peek():
        print(json.dumps(_reply(pickle.load(requests), shell, functions)), file=replies)
