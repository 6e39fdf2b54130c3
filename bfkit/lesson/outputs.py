"""Figures, tables and text as notebook outputs."""

import base64
import html
import io
from typing import Any, NamedTuple

import matplotlib.pyplot as plt
import pandas as pd
from IPython.core.formatters import DisplayFormatter
from IPython.display import DisplayHandle, display
from ipywidgets import Widget
from matplotlib.figure import Figure

_DPI, _SCREEN_DPI = 120, 96


class Output(NamedTuple):
    """One output as Jupyter stores it: its forms by MIME type, and their metadata."""

    data: dict[str, Any]
    metadata: dict[str, Any]

    def show(self) -> None:
        display(self.data, metadata=self.metadata, raw=True)


def figure_output(figure: Figure, alt: str, **metadata: object) -> Output:
    figure.savefig(png := io.BytesIO(), format="png", dpi=_DPI, metadata={"Software": None})
    plt.close(figure)
    width = int.from_bytes(png.getvalue()[16:20]) * _SCREEN_DPI // _DPI
    data = {"image/png": base64.b64encode(png.getvalue()).decode(), "text/plain": "<figure>"}
    return Output(data, {"image/png": {"alt": alt, "width": width}, **metadata})


def has_labels(frame: pd.DataFrame) -> bool:
    """Whether the index says more than the row's number."""
    return frame.index.names != [None] or not pd.api.types.is_integer_dtype(frame.index)


def table_output(frame: pd.DataFrame, digits: int = 3) -> Output:
    rounded = f"{{:z,.{digits}f}}".format
    options = {"index": has_labels(frame), "float_format": rounded, "na_rep": "–"}
    with pd.option_context("display.max_colwidth", None):
        # The class stops MathJax from reading a pair of dollar signs in a cell as maths.
        markup = frame.to_html(border=0, classes="tex2jax_ignore mathjax_ignore", **options)
        return Output({"text/html": markup, "text/plain": frame.to_string(**options)}, {})


def to_output(shown: object, alt: str) -> Output:
    if isinstance(shown, Figure):
        return figure_output(shown, alt)
    if isinstance(shown, pd.DataFrame):
        return table_output(shown)
    if isinstance(shown, str):
        return Output({"text/plain": shown}, {})
    data, metadata = DisplayFormatter().format(shown)
    if "image/svg+xml" in data:
        metadata.setdefault("image/svg+xml", {}).setdefault("alt", alt)
    return Output(data, metadata)


def show_widget(widget: Widget) -> DisplayHandle:
    """With no text to fall back on, and alike for ipywidgets 7 and 8."""
    view = {"model_id": widget.model_id, "version_major": 2, "version_minor": 0}
    data = {"application/vnd.jupyter.widget-view+json": view, "text/plain": ""}
    return display(data, raw=True, display_id=True)


def to_html(output: Output) -> str:
    """The richest form of an output that needs neither a script nor a network."""
    if "text/html" in output.data:
        return str(output.data["text/html"])
    for kind in sorted((kind for kind in output.data if kind.startswith("image/")), reverse=True):
        content, details = output.data[kind], output.metadata.get(kind, {})
        content = base64.b64encode(content.encode()).decode() if "<" in content else content  # SVG
        source = html.escape(f"data:{kind};base64,{content.strip()}")
        alt = html.escape(details.get("alt", "A figure drawn by the code above."))
        width = f' width="{int(details["width"])}"' if "width" in details else ""
        return f'<img src="{source}" alt="{alt}"{width} style="max-width:100%;height:auto">'
    text = html.escape(output.data.get("text/plain", ""))
    return f'<pre class="mathjax_ignore" style="line-height:1.3;white-space:pre-wrap">{text}</pre>'
