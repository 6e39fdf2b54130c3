"""A plan file, checked in whole and spelled out as runs before any of them starts."""

from dataclasses import dataclass
from pathlib import Path

from bfkit import files
from bfkit.sweep import lessons, searches, yaml_text
from bfkit.sweep.grid import Run


@dataclass(frozen=True)
class Plan:
    text: str
    runs: list[Run]
    """Seed by seed, so that a sweep stopped early holds whole seeds."""


def read_plan(path: files.PathLike) -> Plan:
    text = files.read_text(path)
    try:
        entries = yaml_text.parse(text)
        if not isinstance(entries, dict):
            raise ValueError("a plan holds `tasks:` and `methods:`, or `lesson:`, one to a line")
        expand = lessons.expand if "lesson" in entries else searches.expand
        return Plan(text, expand(entries, Path(path).parent))
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
