"""Whether a notebook or a command has a reader."""

import sys


def _request() -> dict[str, object]:
    """What the front end asked of the kernel for this cell; nothing, outside a kernel."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    kernel = getattr(shell, "kernel", None)
    return {} if kernel is None else kernel.get_parent().get("content", {})


def is_live() -> bool:
    """A person is running this cell. papermill, nbval and nbconvert all refuse keyboard input."""
    return bool(_request().get("allow_stdin"))


def keeps_outputs() -> bool:
    """The cell's outputs go into a notebook. nbval only compares them, and runs on past errors."""
    return bool(_request().get("stop_on_error"))


def is_watched() -> bool:
    """A progress bar would be seen by a person, and not end up in a log or a pipe."""
    return is_live() or (sys.stderr is not None and sys.stderr.isatty())
