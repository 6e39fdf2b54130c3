"""A program on an example, drawn as SVG: its layers, attention patterns and values.

Everything is drawn on white, to suit any theme.
"""

import base64
import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bfkit._support.validate import at_most, brief
from bfkit.errors import InputError
from bfkit.rasp._graph import MAX_ATTENDED, Node, Value, describe, evaluate, listed, matrix, owners

Point = tuple[float, float]

PAGE, ROW, THUMBNAIL, MARGIN = 820, 19, 176, 62
MOST_POSITIONS, MOST_HEADS = 24, 12  # beyond either, the layers fold away
INK, GREY, RULE = "#1c1c1c", "#5f6368", "#c8ced4"
KEY, QUERY, VALUE, OUTPUT, PLAIN = "#fbe3b5", "#cfe8f8", "#c9ecdf", "#f3d9e8", "#f1f3f4"
SELECTED, ERROR = "#0072b2", "#b3261e"
CHARACTER = 7.3  # the width of one character of 12-pixel monospace


def _escape(text: str) -> str:
    """Text that stays text. XML cannot hold control characters, so they are spelled out."""
    return html.escape("".join(c if c.isprintable() else ascii(c)[1:-1] for c in text))


@dataclass
class Drawing:
    """Its size grows to hold whatever is drawn."""

    width: float = 0
    height: float = 0
    marks: list[str] = field(default_factory=list)

    def reach(self, x: float, y: float) -> None:
        self.width, self.height = max(self.width, x), max(self.height, y)

    def text(self, x: float, y: float, text: str, anchor: str = "start", colour: str = INK) -> None:
        """One line, centred on the height `y`."""
        style = "" if anchor == "middle" else f' text-anchor="{anchor}"'
        style += "" if colour == INK else f' fill="{colour}"'
        self.marks.append(f'<text x="{x:g}" y="{y + 4:g}"{style}>{_escape(text)}</text>')
        share = {"start": 1, "middle": 0.5, "end": 0}[anchor]
        self.reach(x + share * CHARACTER * len(text), y + 8)

    def box(self, x: float, y: float, size: tuple[float, float], fill: str, text: str = "") -> None:
        width, height = size
        place = f'x="{x:g}" y="{y:g}" width="{width:g}" height="{height:g}"'
        self.marks.append(f'<rect {place} fill="{fill}" stroke="{RULE}"/>')
        self.reach(x + width, y + height)
        if text:
            self.text(x + width / 2, y + height / 2, text, "middle")

    def path(self, outline: str, stroke: str = "none", fill: str = "none") -> None:
        self.marks.append(f'<path d="{outline}" stroke="{stroke}" fill="{fill}"/>')

    def arrow(self, *points: Point) -> None:
        """Level and upright segments through the points, with a tip at the last."""
        self.path("M" + "L".join(f"{x:g} {y:g}" for x, y in points), stroke=INK)
        (x0, y0), (x, y) = points[-2:]
        dx, dy = (x > x0) - (x < x0), (y > y0) - (y < y0)
        tip = f"M{x:g} {y:g}l{-8 * dx - 4 * dy} {-8 * dy - 4 * dx}l{8 * dy} {8 * dx}z"
        self.path(tip, fill=INK)

    def place(self, other: "Drawing", x: float, y: float) -> None:
        self.marks += [f'<g transform="translate({x:g} {y:g})">', *other.marks, "</g>"]
        self.reach(x + other.width, y + other.height)

    def below(self, other: "Drawing", gap: float = 14) -> None:
        self.place(other, 0, self.height + gap * bool(self.marks))

    def svg(self, alt: str) -> str:
        width, height = round(self.width) + 20, round(self.height) + 20
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="-10 -10 {width} {height}" role="img" aria-label="{_escape(alt)}" '
            f'font-family="Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="12" '
            f'text-anchor="middle" fill="{INK}">'
            f'<rect x="-10" y="-10" width="{width}" height="{height}" fill="white"/>'
            f"{''.join(self.marks)}</svg>"
        )

    def img(self, alt: str) -> str:
        """As HTML. JupyterLab removes inline SVG from a notebook not yet trusted, but not this."""
        data = base64.b64encode(self.svg(alt).encode()).decode()
        return f'<img src="data:image/svg+xml;base64,{data}" alt="{_escape(alt)}">'


@dataclass(frozen=True, repr=False)
class Picture:
    """Shows itself in a notebook. `val` is the program's output, and `text` its plain form."""

    drawing: Drawing
    alt: str
    text: str
    val: Value = None
    folds: Sequence[tuple[str, Drawing]] = ()

    def __repr__(self) -> str:
        return self.text

    def _repr_svg_(self) -> str:
        return self.drawing.svg(self.alt)

    def _repr_html_(self) -> str:
        parts = [self.drawing.img(self.alt)]
        for title, fold in self.folds:
            parts.append(f"<details><summary>{_escape(title)}</summary>{fold.img(title)}</details>")
        return f'<div class="mathjax_ignore">{"".join(parts)}</div>'


def _clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _label(value: Value) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    text = str(int(value) if isinstance(value, bool) else value)
    return "␣" if text == " " else _clip(text, 12)


def _labels(column: np.ndarray) -> list[str]:
    return [_label(value) for value in column.tolist()]


def _width(labels: list[str]) -> int:
    """Of a cell that fits any of them."""
    return max(ROW, round(max(map(len, labels), default=0) * CHARACTER) + 5)


def _strip(title: str, labels: list[str], fill: str) -> Drawing:
    drawing, width = Drawing(), _width(labels)
    drawing.text(0, ROW / 2, title, colour=GREY)
    for i, label in enumerate(labels):
        row, place = divmod(i, (PAGE - MARGIN) // width)
        drawing.box(MARGIN + place * width, row * (ROW + 3), (width, ROW), fill, label)
    return drawing


def _runs(pattern: np.ndarray, corner: Point, cell: Point) -> str:
    """Each row's runs of selected keys, as one outline. None is too thin to see."""
    (left, top), (width, height), runs = corner, cell, []
    edges = np.argwhere(np.diff(pattern, prepend=False, append=False))
    for row, start, _, end in edges.reshape(-1, 4).tolist():
        x, y, run = left + start * width, top + row * height, max((end - start) * width, 1.5)
        runs.append(f"M{x:.4g} {y:.4g}h{run:.4g}v{max(height, 1.5):.3g}h{-run:.4g}z")
    return "".join(runs)


def _head(node: Node, title: str, values: dict[Node, np.ndarray]) -> Drawing:
    """Keys on top, queries on the left, values underneath and the output on the right."""
    selector, drawing = node if node.is_selector else node.parts[0], Drawing()
    sides = zip(*(comparison.parts for comparison in selector.comparisons))
    keys, queries = ([_labels(values[sop]) for sop in dict.fromkeys(side)] for side in sides)
    summed = [] if node is selector else _labels(values[node.parts[1]])
    size, width = len(keys[0]), max(map(_width, [*keys, summed]))
    left, top = max(sum(map(_width, queries)) + 4, 42), 24 + ROW * len(keys)
    right, bottom = left + size * width, top + size * ROW

    def across(y: int, fill: str, labels: list[str]) -> None:
        for j, label in enumerate(labels):
            drawing.box(left + j * width, y, (width, ROW), fill, label)

    def down(x: int, fill: str, labels: list[str]) -> None:
        for i, label in enumerate(labels):
            drawing.box(x, top + i * ROW, (_width(labels), ROW), fill, label)

    drawing.text(0, 7, _clip(title, max(30, int(right / CHARACTER) + 6)))
    drawing.text(left - 6, top - 14, "query", "end", GREY)
    drawing.text(right + 5, 10 + ROW, "key", colour=GREY)
    for i, labels in enumerate(keys):
        across(20 + ROW * i, KEY, labels)
    if node is not selector:
        across(bottom + 4, VALUE, summed)
        drawing.text(left - 6, bottom + 14, "value", "end", GREY)
        drawing.text(right + 5, bottom + 14, "sum", colour=GREY)
    for i, labels in enumerate(queries):
        down(left - 4 - sum(map(_width, queries[i:])), QUERY, labels)
    if node is not selector:
        down(right + 4, OUTPUT, _labels(values[node]))
    drawing.path(_runs(matrix(values[selector]), (left, top), (width, ROW)), fill=SELECTED)
    corners = [(left + i * width, top + i * ROW) for i in range(size + 1)]
    drawing.path("".join(f"M{left} {y}H{right}M{x} {top}V{bottom}" for x, y in corners), RULE)
    return drawing


def _thumbnail(node: Node, title: str, values: dict[Node, np.ndarray]) -> Drawing:
    """A long input's pattern, with no room for the values of single positions."""
    pattern = matrix(values[node if node.is_selector else node.parts[0]])
    drawing, cell = Drawing(), THUMBNAIL / len(pattern)
    drawing.text(0, 7, _clip(title, 24))
    drawing.box(0, 18, (THUMBNAIL, THUMBNAIL), "white")
    if np.count_nonzero(np.diff(pattern, axis=1)) > 20_000:  # finer than the pixels anyway
        step = -(-len(pattern) // THUMBNAIL)
        pattern, cell = pattern[::step, ::step], cell * step
    drawing.path(_runs(pattern, (0, 18), (cell, cell)), fill=SELECTED)
    if not node.is_selector:
        labels = _labels(values[node])
        output = f"{labels[0]} everywhere" if len(set(labels)) == 1 else " ".join(labels)
        drawing.text(0, THUMBNAIL + 30, _clip(f"= {output}", 24), colour=GREY)
    return drawing


def _flow(drawings: list[Drawing]) -> Drawing:
    """Side by side, wrapped at the edge of the page."""
    page, x, y = Drawing(), 0.0, 0.0
    for drawing in drawings:
        if x and x + drawing.width > PAGE:
            x, y = 0, page.height + 14
        page.place(drawing, x, y)
        x += drawing.width + 26
    return page


def _banner(text: str, width: float) -> Drawing:
    drawing = Drawing()
    drawing.box(0, 0, (width, ROW), PLAIN)
    drawing.text(6, ROW / 2, text)
    return drawing


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def draw(program: Node, example: list[Value]) -> Picture:
    at_most("the picture", len(example), MAX_ATTENDED, "positions")
    values, names = evaluate(program, example), owners(program)
    result, inputs = listed(program, values[program]), list(map(_label, example))
    heads = [node for node in program.nodes if node.kind == "aggregate"]
    titles = {head: names.get(head) or describe(head.parts[0]) for head in heads}
    layers = [[head for head in heads if head.layers == i + 1] for i in range(program.layers)]
    if program.is_selector:  # which is drawn as a last head
        titles[program] = describe(program)
        layers.append([program])
    panel = _thumbnail if len(result) > MOST_POSITIONS else _head
    drawing, folds, opened = _strip("input", inputs, PLAIN), [], []
    for number, layer in enumerate(layers, 1):
        panels = _flow([panel(head, titles[head], values) for head in layer])
        if panel is _thumbnail or len(titles) > MOST_HEADS:
            summary = f"layer {number}, {_count(len(layer), 'head')}: "
            summary += ", ".join(titles[head] for head in layer)
            drawing.below(_banner(_clip(summary, 108), PAGE), 6)
            folds.append((f"Layer {number}'s attention: rows are queries, columns keys", panels))
        else:
            opened.append(_banner(f"layer {number}", panels.width))
            opened[-1].below(panels, 8)
    if opened:
        drawing.below(_flow(opened), 12)
    alt = f"{describe(program)} on the input {_clip(' '.join(inputs), 60)}: "
    alt += f"{_count(len(layers), 'layer')}, {_count(len(titles), 'attention pattern')}."
    if not program.is_selector:
        outputs = _labels(values[program])
        drawing.below(_strip("output", outputs, OUTPUT), 6 if folds else 12)
        alt += f" The output is {_clip(' '.join(outputs), 60)}."
    return Picture(drawing, alt, repr(result), result, folds)


def on_example(program: Node, example: list[Value]) -> Picture:
    """A bare program's picture, or why it has none. Showing an object must not raise."""
    try:
        return draw(program, example)
    except InputError as error:
        advice = "Choose another with .input(...) or rasp.set_example(...)."
        drawing, message = Drawing(), f"On the example {brief(example)}, {error}. {advice}"
    for row, line in enumerate(textwrap.wrap(message, 100)):
        drawing.text(0, ROW * row, line, colour=ERROR)
    return Picture(drawing, message, message)
