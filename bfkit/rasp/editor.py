"""A maze that the reader edits by clicking."""

from collections.abc import Sequence
from functools import partial

import ipywidgets as widgets
import traitlets

from bfkit.rasp import maze

_TOOLS = {"wall or floor": "#", "move start": "S", "move goal": "G"}
_LOOKS = {  # name, colour of the button, colour of its text
    ".": ("floor", "#f1f3f4", "#5f6368"),
    "#": ("wall", "#444444", "white"),
    "S": ("start", "#56B4E9", "black"),
    "G": ("goal", "#E69F00", "black"),
}


class MazeEditor(widgets.VBox):
    """`value` is the list of rows. It always has one start and one goal, though maybe no path."""

    value = traitlets.List(traitlets.Unicode())

    def __init__(self, grid: Sequence[str]) -> None:
        rows = maze.check_grid(grid)
        self.width = len(rows[0])
        self.tool = widgets.ToggleButtons(options=_TOOLS)
        self.cells = []
        for cell in range(len(rows) * self.width):
            button = widgets.Button(layout={"width": "36px", "height": "36px", "padding": "0"})
            button.on_click(partial(self._click, cell))
            self.cells.append(button.add_class("bfkit-maze-cell"))
        columns = {"grid_template_columns": f"repeat({self.width}, 40px)"}
        super().__init__([self.tool, widgets.GridBox(self.cells, layout=columns)])
        self.value = list(rows)

    def _click(self, cell: int, _button: widgets.Button) -> None:
        symbols, tool = list("".join(self.value)), self.tool.value
        if symbols[cell] in "SG":
            return
        if tool != "#":
            symbols[symbols.index(tool)] = "."
        symbols[cell] = "." if symbols[cell] == tool else tool
        self.value = maze.rows("".join(symbols), self.width)

    @traitlets.observe("value")
    def _paint(self, _change: object) -> None:
        for cell, (button, symbol) in enumerate(zip(self.cells, "".join(self.value))):
            name, button.style.button_color, button.style.text_color = _LOOKS[symbol]
            button.description = symbol
            button.tooltip = f"row {cell // self.width}, column {cell % self.width}: {name}"
