"""Grids: what makes one valid, how moves work, and how far away the goal is."""

from collections.abc import Sequence

from bfkit._support.validate import at_most, brief
from bfkit.errors import InputError

MOVES = ((0, -1), (-1, 0), (0, 1), (1, 0))  # left, up, right, down
MAX_CELLS = 100  # keeps every s-op of the learner within 1024 values


def check_grid(grid: Sequence[str]) -> tuple[str, ...]:
    """The rows of a rectangular grid whose goal can be reached."""
    is_list = isinstance(grid, Sequence) and not isinstance(grid, str)
    if not (is_list and grid and all(isinstance(row, str) for row in grid)):
        raise InputError(f'grid must be a list of rows, such as ["...", "S#G"], not {brief(grid)}')
    at_most("the grid", sum(map(len, grid)), MAX_CELLS, "cells")
    if len({len(row) for row in grid}) > 1:
        widths = brief([len(row) for row in grid])
        raise InputError(f"the grid is ragged: its rows have lengths {widths}, which must be equal")
    cells = "".join(grid)
    if strange := sorted(set(cells) - set(".#SG")):
        raise InputError(f"the grid holds {strange[0]!r}: use . floor, # wall, S start and G goal")
    for symbol, meaning in (("S", "start"), ("G", "goal")):
        if (count := cells.count(symbol)) != 1:
            raise InputError(f"the grid must have exactly one {meaning} {symbol}, not {count}")
    if cells.index("G") not in distances(grid):
        raise InputError(f"the grid {brief(list(grid))} is unsolvable: no path leads from S to G")
    return tuple(grid)


def move(grid: Sequence[str], cell: int, action: int) -> int:
    """The cell that an action leads to. Walls and edges leave the agent where it is."""
    width = len(grid[0])
    row, column = cell // width + MOVES[action][0], cell % width + MOVES[action][1]
    is_open = 0 <= row < len(grid) and 0 <= column < width and grid[row][column] != "#"
    return row * width + column if is_open else cell


def distances(grid: Sequence[str]) -> dict[int, int]:
    """The fewest moves from the start to each cell that can be reached."""
    start = "".join(grid).index("S")
    found, queue = {start: 0}, [start]
    for cell in queue:  # which grows as we go
        for action in range(len(MOVES)):
            if (neighbour := move(grid, cell, action)) not in found:
                found[neighbour] = found[cell] + 1
                queue.append(neighbour)
    return found


def rows(cells: str, width: int) -> list[str]:
    return [cells[i : i + width] for i in range(0, len(cells), width)]
