"""`explore`: controls over a function in JupyterLab, and one static view of it in a batch run.

ipywidgets' own `interact` hides exceptions from papermill, and now and then hangs it.
"""

import html
import inspect
import os
import traceback
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from typing import Any

import ipywidgets as widgets

from bfkit._support.frontend import is_live
from bfkit.errors import InputError
from bfkit.lesson.outputs import Output, show_widget, to_html, to_output

View = Callable[..., object]
Controls = Mapping[str, Any]

# In a narrow window a label takes a line of its own, so that its slider keeps a track.
# A saved notebook keeps no widgets, so each panel is followed by a still of its first view. The
# panel, while it lives, hides the still; the still hides the error that JupyterLab shows for a
# panel whose kernel has gone.
_PANEL_STYLE = """<style>.still-{key} {{ display: none }}
.bfkit-explore {{ container-type: inline-size }} @container (max-width: 30em) {{
.bfkit-explore > .widget-inline-hbox {{ flex-wrap: wrap; height: auto }}
.bfkit-explore > * > .widget-label {{ flex: 0 0 100%; text-align: left }} }}</style>"""
_STILL = """<div class="bfkit-still still-{key}">{view}<p>{caption}</p></div><style>
.jp-OutputArea-child:not(:has(.bfkit-explore)):has(+ * .bfkit-still) {{ display: none }}</style>"""


def _with_ends(controls: Controls, values: Mapping[str, object]) -> dict[str, Any]:
    """The sliders whose high end is a function of the controls' values, with that end now."""
    moving = {n: c for n, c in controls.items() if isinstance(c, tuple) and callable(c[1])}
    return {name: (low, high(**values), *step) for name, (low, high, *step) in moving.items()}


def _control(name: str, spec: Any, start: Any) -> widgets.Widget:
    common = {"value": start, "description": name.replace("_", " ")}
    common |= {"style": {"description_width": "11em"}, "layout": {"width": "min(44em, 98%)"}}
    match spec:
        case bool():
            return widgets.Checkbox(**common | {"style": {}})
        case str():
            return widgets.Text(continuous_update=False, **common)
        case list():
            return widgets.Dropdown(options=spec if start in spec else [start, *spec], **common)
        case (low, high, *step):  # a parameter may lie outside the slider's usual range
            common |= {"min": min(low, start), "max": max(high, start), "continuous_update": False}
            if all(isinstance(bound, int) for bound in spec):
                return widgets.IntSlider(step=step[0] if step else 1, **common)
            size = step[0] if step else (high - low) / 100
            decimals = max(len(f"{x:.6f}".rstrip("0").split(".")[1]) for x in (size, start))
            return widgets.FloatSlider(step=size, readout_format=f".{decimals}f", **common)
    return spec


def _outputs(view: View, values: Mapping[str, object], alt: str) -> list[Output]:
    shown = view(**values)
    return [to_output(part, alt) for part in (shown if isinstance(shown, tuple) else [shown])]


def _try_extremes(view: View, controls: Controls) -> None:
    """Typed text may be refused, but a slider or a menu must not offer what fails."""
    for name, spec in controls.items():
        ends = {bool: [False, True], str: ["", "<b>$&\\"], list: spec}.get(type(spec), [])
        for value in spec[:2] if isinstance(spec, tuple) else ends:
            with suppress(InputError) if isinstance(spec, str) else nullcontext():
                _outputs(view, {name: value}, "")
    _outputs(view, {name: c[0] for name, c in controls.items() if isinstance(c, tuple)}, "")


def _show_panel(view: View, controls: Controls, inputs: Controls, alt: str, caption: str) -> None:
    screen = widgets.HTML().add_class("bfkit-view").add_class("jp-RenderedHTMLCommon")

    def redraw(_change: object = None) -> None:
        values = {name: control.value for name, control in inputs.items()}
        try:
            for name, (_, high, *_) in _with_ends(controls, values).items():
                inputs[name].max = high
                values[name] = inputs[name].value
            screen.value = "".join(map(to_html, _outputs(view, values, alt)))
        except InputError as error:
            screen.value = f'<p class="bfkit-refusal">{html.escape(str(error))}</p>'
        except Exception:  # a callback's traceback would vanish into the log console
            screen.value = f'<pre class="bfkit-error">{html.escape(traceback.format_exc())}</pre>'

    for control in inputs.values():
        control.observe(redraw, names="value")
    redraw()
    style = widgets.HTML(_PANEL_STYLE.format(key=screen.model_id), layout={"display": "none"})
    show_widget(widgets.VBox([*inputs.values(), screen, style]).add_class("bfkit-explore"))
    still = _STILL.format(key=screen.model_id, view=screen.value, caption=caption)
    Output({"text/html": still}, {}).show()


def explore(view: View, *, alt: str = "An adjustable figure.", **controls: Any) -> None:
    """Show what `view` returns, with a control for each named argument.

    `view` returns a figure, a table, text, anything that Jupyter can display, or a tuple of those,
    and its defaults are the starting values. A control is `(low, high[, step])` for a slider, a
    list for a menu, a string for a text box, a bool for a tick box, or a widget with a `value`.
    A slider's `high` may be a function that takes the value of every control by name.
    """
    arguments = inspect.signature(view).parameters
    for name in controls:
        if name not in arguments or arguments[name].default is inspect.Parameter.empty:
            raise InputError(f"the function needs an argument {name} with a default to start from")
    start = {name: arguments[name].default for name in controls}
    fixed = controls | _with_ends(controls, start)
    names = ", ".join(name.replace("_", " ") for name in controls)
    caption = f"(A still view. In JupyterLab, run this cell to change: {names}.)"
    if is_live():
        inputs = {name: _control(name, spec, start[name]) for name, spec in fixed.items()}
        return _show_panel(view, controls, inputs, alt, caption)
    for output in _outputs(view, start, alt):
        output.show()
    print(caption)
    if os.environ.get("BFKIT_EXTREMES"):
        _try_extremes(view, fixed)
