"""Tasks from JSON files."""

import json

from bfkit import files
from bfkit.bf.task import Task


def read_task(path: files.PathLike) -> Task:
    found = json.loads(files.read_text(path))
    return Task(found["name"], found["base"], found["cases"], found.get("held_out", ()))
