"""Just enough SVG for the pictures. Everything is drawn on white, to suit any theme."""

import base64
import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

INK, GREY, RULE = "#1c1c1c", "#5f6368", "#c8ced4"
KEY, QUERY, VALUE, OUTPUT, PLAIN = "#fbe3b5", "#cfe8f8", "#c9ecdf", "#f3d9e8", "#f1f3f4"
SELECTED, ERROR = "#0072b2", "#b3261e"
CHARACTER = 7.3  # the width of one character of 12-pixel monospace


def escape(text: str) -> str:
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
        self.marks.append(f'<text x="{x:g}" y="{y + 4:g}"{style}>{escape(text)}</text>')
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

    def arrow(self, *points: tuple[float, float]) -> None:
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
            f'viewBox="-10 -10 {width} {height}" role="img" aria-label="{escape(alt)}" '
            f'font-family="Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="12" '
            f'text-anchor="middle" fill="{INK}">'
            f'<rect x="-10" y="-10" width="{width}" height="{height}" fill="white"/>'
            f"{''.join(self.marks)}</svg>"
        )

    def img(self, alt: str) -> str:
        """As HTML. JupyterLab removes inline SVG from a notebook not yet trusted, but not this."""
        data = base64.b64encode(self.svg(alt).encode()).decode()
        return f'<img src="data:image/svg+xml;base64,{data}" alt="{escape(alt)}">'


@dataclass(frozen=True, repr=False)
class Picture:
    """Shows itself in a notebook. `val` is the program's output, and `text` its plain form."""

    drawing: Drawing
    alt: str
    text: str
    val: Any = None
    folds: Sequence[tuple[str, Drawing]] = ()

    def __repr__(self) -> str:
        return self.text

    def _repr_svg_(self) -> str:
        return self.drawing.svg(self.alt)

    def _repr_html_(self) -> str:
        parts = [self.drawing.img(self.alt)]
        for title, fold in self.folds:
            parts.append(f"<details><summary>{escape(title)}</summary>{fold.img(title)}</details>")
        return f'<div class="mathjax_ignore">{"".join(parts)}</div>'
