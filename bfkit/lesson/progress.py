"""`monitor`: a progress bar, a live curve and a Stop button around a training loop."""

import html
import itertools
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import ipywidgets as widgets
from IPython import get_ipython
from matplotlib.figure import Figure

from bfkit._support.frontend import Interrupts, held_interrupts, is_live
from bfkit.lesson.outputs import show_widget, to_html, to_output

_LINE_STYLES = ["-", "--", ":", "-."]
_MOST_POINTS = 1000
# A widget's own click would wait in line behind the running cell; an interrupt does not. So this
# presses JupyterLab's ■, and says what to do where there is no such button.
_STOP_BUTTON = """<button class="jupyter-button" title="Keep what is learned so far." onclick="
const square = this.closest('.jp-NotebookPanel')?.querySelector(
  '[data-command=&quot;notebook:interrupt-kernel&quot;]');
this.replaceWith('If it goes on, interrupt the kernel (■).');
for (const type of ['mousedown', 'click'])
  square?.dispatchEvent(new MouseEvent(type, {bubbles: true}));
">Stop</button>"""

_stopped_cells: set[str] = set()


class CellStopped(KeyboardInterrupt):
    """The reader pressed Stop earlier in this cell."""

    def _render_traceback_(self) -> list[str]:
        return ["Stopped: this cell's other runs were not started. Run it again for its result."]


class Monitor:
    """Call `update` once a round, and leave the loop when `stopped` is true."""

    def __init__(self, total: int, unit: str, interrupts: Interrupts) -> None:
        self._total, self._unit, self._interrupts = total, unit, interrupts
        self._curves: dict[str, list[tuple[int, float]]] = defaultdict(list)
        self._done, self._next_drawing = 0, 0.0
        self._screen = widgets.HTML() if is_live() else None
        if self._screen:
            panel = widgets.VBox([widgets.HTML(_STOP_BUTTON), self._screen])
            self._place = show_widget(panel.add_class("bfkit-monitor"))

    @property
    def stopped(self) -> bool:
        return self._interrupts.seen

    @stopped.setter
    def stopped(self, stopped: bool) -> None:
        self._interrupts.seen = stopped

    def update(self, done: int, **values: float) -> None:
        self._done = done
        if not self._screen:
            return
        for name, value in values.items():
            self._curves[name].append((done, float(value)))
        if (started := time.monotonic()) >= self._next_drawing:
            self._screen.value = self._view()
            # Drawing may take a fifth of the time at most.
            self._next_drawing = time.monotonic() + max(0.25, 4 * (time.monotonic() - started))

    def _view(self) -> str:
        count = html.escape(f"{self._done:,} of {self._total:,} {self._unit}")
        bar = f'<div><progress value="{self._done}" max="{self._total}"></progress> {count}</div>'
        if not self._curves:
            return bar
        figure = Figure(figsize=(7, 2.4))
        axes = figure.subplots()
        for style, (name, points) in zip(itertools.cycle(_LINE_STYLES), self._curves.items()):
            thinned = points[:: len(points) // _MOST_POINTS + 1]
            axes.plot(*zip(*thinned), style, label=name.replace("_", " "))
        axes.set(xlabel=self._unit, xlim=(0, max(self._total, 1)))
        figure.legend(loc="outside upper left", ncols=4)
        return bar + to_html(to_output(figure, "The training curve so far."))

    def close(self) -> None:
        if self._screen:  # a picture takes the widget's place, because it outlives the kernel
            self._place.update({"text/html": self._view()}, raw=True)
            self._screen.close()
        if self.stopped:
            print(f"Stopped after {self._done:,} {self._unit}.")


@contextmanager
def monitor(total: int, unit: str = "steps") -> Iterator[Monitor]:
    """Watch a loop of `total` units.

    For a reader, Stop or an interrupt sets `stopped`, so that the loop ends between two rounds and
    the cell can show what it has. A second interrupt, or another monitor in that cell, ends it.
    """
    kernel = getattr(get_ipython(), "kernel", None)
    cell = kernel and kernel.get_parent()["header"]["msg_id"]
    if cell and cell in _stopped_cells:
        raise CellStopped
    with held_interrupts(listen=is_live(), second_raises=True) as interrupts:
        watcher = Monitor(total, unit, interrupts)
        try:
            yield watcher
        finally:
            watcher.close()
            if cell and watcher.stopped:
                _stopped_cells.add(cell)
