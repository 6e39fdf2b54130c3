"""Tables and choices as sums of ReLUs."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from bfkit.rasp._compiler.circuit import ONE, ZERO, Circuit, Form, Units, require, stage

_WORTH_A_BLOCK = 200  # units


def _corners(x: Form, inputs: Sequence[int], outputs: Sequence[int]) -> Units:
    """Straight lines of whole slope, with a unit wherever the slope changes."""
    units: Units = [(ONE, outputs[0])]
    slope = 0
    for left, right, low, high in zip(inputs, inputs[1:], outputs, outputs[1:]):
        even = (high - low) % (right - left) == 0
        new = (high - low) // (right - left) if even else high - low
        if new != slope:
            units.append((x - left, new - slope))
        if not even:
            units.append((x - (left + 1), -new))
        slope = new if even else 0
    return units


def _steps(x: Form, inputs: Sequence[int], outputs: Sequence[int], slope: int) -> Units:
    """A line with jumps, each a quarter away from any input, so that small errors do not grow."""
    units: Units = [(ONE, outputs[0]), (x - inputs[0], slope)]
    quarters = x * 4
    for left, right, low, high in zip(inputs, inputs[1:], outputs, outputs[1:]):
        if jump := high - low - slope * (right - left):
            units += [(quarters - (4 * left + 1), jump / 2), (quarters - (4 * left + 3), -jump / 2)]
    return units


def _bends(outputs: np.ndarray) -> int:
    return int(np.count_nonzero(np.diff(outputs, 2)))


def _in_rows(circuit: Circuit, x: Form, first: int, outputs: Sequence[int]) -> Form | None:
    """A long table such as x // 2, as two short ones, if its rows repeat up to a constant."""
    plans = []
    for width in (8, 16, 32, 64, 128):
        margins = first % width, -(first + len(outputs)) % width
        rows = np.pad(outputs, margins, "edge").reshape(-1, width)
        shapes, shape = np.unique(rows - rows[:, :1], axis=0, return_inverse=True)
        plans.append((2 * len(rows) + _bends(shapes.ravel()), width, rows, shapes, shape.ravel()))
    units, width, rows, shapes, shape = min(plans, key=lambda plan: plan[0])
    if units + _WORTH_A_BLOCK > _bends(np.array(outputs)):
        return None
    inputs = range(first, first + len(outputs))
    row = np.array(inputs) // width - first // width
    moves = (shape[row] - np.array(inputs) // width) * width
    base, move = (_one_layer(circuit, x, inputs, y.tolist()) for y in (rows[row, 0], moves))
    return base + _one_layer(circuit, x + move, range(shapes.size), shapes.ravel().tolist())


def _one_layer(circuit: Circuit, x: Form, inputs: Sequence[int], outputs: Sequence[int]) -> Form:
    """With the fewest units: steps or corners, built from the left or from the right."""
    plans = []
    for way in ((x, inputs, outputs), (ZERO - x, [-i for i in inputs[::-1]], outputs[::-1])):
        ((slope, _),) = Counter((np.diff(way[2]) // np.diff(way[1])).tolist()).most_common(1)
        plans += [_steps(*way, slope), _corners(*way)]
    units = min(plans, key=lambda plan: sum(weight != 0 for _, weight in plan))
    return circuit.relus(units, min(outputs), max(outputs))


def table(circuit: Circuit, x: Form, inputs: Sequence[int], outputs: Sequence[int]) -> Form:
    """Any function of `x`, which is one of the rising `inputs`."""
    is_long = len(inputs) > _WORTH_A_BLOCK
    if x.inherited():
        require(circuit.error(x))
        if not (is_long and circuit.dtype is np.float64):
            return circuit.relus(_steps(x, inputs, outputs, 0), min(outputs), max(outputs), True)
        x = circuit.rounded(x, inputs[0], inputs[-1])  # so many units would pile up its error
    if is_long and inputs[-1] - inputs[0] == len(inputs) - 1:
        return _in_rows(circuit, x, inputs[0], outputs) or _one_layer(circuit, x, inputs, outputs)
    return _one_layer(circuit, x, inputs, outputs)


def choice(circuit: Circuit, branches: Sequence[tuple[Form, Form]], low: int, high: int) -> Form:
    """Of (on, value) pairs, the value whose `on` is 1. All values lie from `low` to `high`.

    A unit is switched off by taking from its input the most that it can be. Doing that to the
    units that work out a value lets the choice share their MLP, and not wait for the next.
    """
    switches, values = zip(*branches)
    last = stage(*values)
    latest = [d for value in values for d, _ in value.terms if d.stage == last]
    reused = [form for d in latest for form, _ in d.by_units]
    is_exact = not any(form.inherited() for form in (*switches, *reused))
    is_ready = stage(*switches) < last and not any(d.named for d in latest)
    shares_mlp = is_exact and is_ready and 0 < len(reused) <= _WORTH_A_BLOCK
    units: Units = []
    for on, value in branches:
        late = tuple((d, times) for d, times in value.terms if shares_mlp and d.stage == last)
        for d, times in late:
            for form, weight in d.by_units:
                units.append((form + (on - 1) * max(form.highest(), 0), weight * times))
        rest = value - Form(late)
        least, most = -(ZERO - rest).highest(), rest.highest()
        if not late:
            least, most = max(least, low), min(most, high)
        units += [(on, least), (rest - least + (on - 1) * (most - least), int(most > least))]
    return circuit.relus(units, low, high)


def copy(circuit: Circuit, value: Form, low: int, high: int) -> Form:
    """The value in a dimension of its own."""
    return choice(circuit, [(ONE, value)], low, high)
