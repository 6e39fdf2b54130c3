"""A BF program from a file."""

import os
import re

from bfkit._support import files
from bfkit._support.validate import brief
from bfkit.bf.machine import LONGEST_CODE
from bfkit.errors import InputError

SOLUTIONS_HEADING = "# bfkit solutions"


def read_program(path: files.PathLike) -> str:
    """The eight symbols in a text file. All else is a comment, and so is a first line of `#!`."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be the path of a program, not {brief(path)}")
    text = files.read_text(os.path.expanduser(path), 4 * LONGEST_CODE)
    if text.startswith(SOLUTIONS_HEADING):
        raise InputError(f"{path} lists many programs: copy one of its lines to a file of its own")
    code = re.sub(r"\A#!.*|[^][><+\-.,]", "", text)
    if not code:
        raise InputError(f"{path} holds none of BF's symbols, > < + - [ ] . ,")
    return code
