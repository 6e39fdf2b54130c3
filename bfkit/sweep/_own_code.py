"""A function that a plan names as `file.py:function`. Its file's text travels with the run."""

import ast
import functools
import inspect
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

from bfkit._support import files, validate
from bfkit._support.validate import brief
from bfkit.errors import InputError

MOST_BYTES = 1_000_000
Code = dict[str, str]  # the file's `name`, its `source`, and the `function`'s name


def is_named(entry: object) -> bool:
    return isinstance(entry, str) and (".py" in entry or ":" in entry)


def read(entry: object, folder: Path) -> Code:
    file, _, function = str(entry).rpartition(":")
    if not (file.endswith(".py") and function.isidentifier()):
        raise InputError(f"name a function as file.py:function, with no space, not {brief(entry)}")
    path = folder / validate.path("file", file)
    source = files.read_text(path, MOST_BYTES)
    try:
        tree = ast.parse(source, path.name)
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.msg}") from None
    for node in ast.walk(tree):
        modules = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for module in [node.module or ""] if isinstance(node, ast.ImportFrom) else modules:
            top = module.partition(".")[0]
            if path.with_name(f"{top}.py").is_file():
                raise InputError(
                    f"{file} imports {top}.py, but only {file} goes to the workers and into the "
                    "run's key: put all that it needs in the one file"
                )
    return {"name": path.name, "source": source, "function": function}


@contextmanager
def loaded(code: Code) -> Iterator[Callable[..., Any]]:
    """The function, from a fresh import: no run inherits another's global variables."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        # A real file, for tracebacks and for numba's cache.
        path = Path(folder) / Path(code["name"]).name
        path.write_text(code["source"], "utf-8")
        name = f"own_{Path(folder).name}"
        sys.modules[name] = module = ModuleType(name)
        module.__file__ = str(path)
        try:
            try:
                exec(compile(code["source"], path, "exec"), vars(module))
            except (Exception, SystemExit) as error:
                raise InputError(f"importing {path.name} failed: {error!r:.300}") from error
            if not callable(function := getattr(module, code["function"], None)):
                own = [n for n, f in vars(module).items() if getattr(f, "__module__", "") == name]
                raise InputError(
                    f"{path.name} has no function {code['function']}; it has {brief(own)}"
                )
            yield function
        finally:
            del sys.modules[name]


def taking_a_task(reward: Callable[..., Any], default: object = None) -> Callable[..., Any]:
    """A plan's reward may have an argument `task`, after the program or programs."""
    signature = inspect.signature(reward)
    wants_task = "task" in signature.parameters
    try:
        signature.bind("program", **{"task": None} if wants_task else {})
    except TypeError as error:
        raise InputError(f"a reward must take (program) or (program, task): {error}") from None

    @functools.wraps(reward)
    def call(written: object, task: object = default) -> object:
        return reward(written, task=task) if wants_task else reward(written)

    return call
