"""Traced passes through a stack of LSTM layers: forwards, choosing each token, and backwards.

Every layer's arrays are padded to the widest layer's size. Lanes past a layer's own size hold
harmless junk that no product reads. `buffers.py` lays the arrays out.
"""

from dataclasses import replace
from typing import Any, NamedTuple

from bfkit.bf._kernels import tracing
from bfkit.bf._kernels.tracing import Array, Value, Variable, current, larger, loop, product, where
from bfkit.bf.machine import CLOSE, END, LEFT, MINUS, OPEN, PLUS, RIGHT, SYMBOLS

TOKENS = len(SYMBOLS)
FORBIDDEN = -1e9  # the logit of a token that may not come next; finite, so that p log p is 0
DRAW = -1  # in place of a token: sample one

# Outside a kernel the fields of these tuples are NumPy's arrays, and inside they are traced ones.


class Weights(NamedTuple):
    """A stack's weights, or their gradients. The gates i, j, f, o lie side by side.

    The weights are scaled so that every gate is `logistic(sum)`; the gradients are not.
    """

    table: Any  # (layer, token, gates): the bias, plus in layer 0 the token's whole effect
    kernels: Any  # (layer, input, gates): the units of the layer below, then the layer's own
    head: Any  # (unit, output)
    context: Any  # (layer, program, gates): added at every step; one row of zeros if there is none


class Trace(NamedTuple):
    """What the forward pass leaves for the backward pass. Time 0 is the zero state.

    The first five are parts of one array, so that a step's share can be fetched in one sweep.
    Programs that have ended take no room: at each time, the others fill the first rows, in order.
    """

    gates: Any  # (layer, time + 1, program, gates): beside the state that the step began with
    cells: Any  # (layer, time + 1, program, unit)
    hidden: Any
    # The same two, closed up for the next step. If no program can end early, the very same arrays.
    old_cells: Any
    old_hidden: Any
    programs: Any  # (time, row): whose row it is
    running: Any  # (time,): how many rows are in use
    outputs: Any  # (program, output): scratch for the head's outputs, or their gradients


class Writing(NamedTuple):
    """A batch as it is written. Programs run along the last axis, padded to whole vectors."""

    tokens: Any  # (time + 1, program): END, and then each token or DRAW
    lengths: Any  # (program,)
    depths: Any  # (program,): how many brackets are open
    uniforms: Any  # (time, program)
    log_probs: Any  # (token, time, program)
    probs: Any
    taken: Any
    entropy: Any  # (time, program)
    log_prob: Any  # (program,)


def _gates(gates: Array, u: Value, size: Value) -> tuple[Value, Value, Value, Value]:
    """Every gate is kept as a sigmoid, and j is recovered by tanh(x) = 2 sigmoid(2x) - 1."""
    i, j, f, o = (gates.vector(n * size + u) for n in range(4))
    return i, 2.0 * j - 1.0, f, o


def _copy(source: Array, target: Array, count: Value) -> None:
    for at in loop(0, count, current.lanes):
        target[at] = source.vector(at)


def _add(source: Array, target: Array, count: Value) -> None:
    for at in loop(0, count, current.lanes):
        target[at] = target.vector(at) + source.vector(at)


def _size_below(sizes: Array, layer: Value) -> Value:
    """Layer 0 has no input product: there are only nine tokens, so it looks their effect up."""
    return where(layer > 0, sizes[larger(layer - 1, 0)], 0)


def _close_up(sizes: Array, trace: Trace, lengths: Array, t: Value) -> Value:
    """Give rows to the programs that run at time `t`, and count them."""
    count, last = Variable(0), larger(t - 1, 0)
    apart = trace.old_cells.address != trace.cells.address
    for row in loop(0, where(t > 0, trace.running[last], lengths.shape[0])):
        program = where(t > 0, trace.programs[last, row], row)
        with tracing.when(t < lengths[program]):
            trace.programs[t, count.value] = program
            for layer in loop(0, where(apart, sizes.shape[0], 0)):
                for old, new in ((trace.old_cells, trace.cells), (trace.old_hidden, trace.hidden)):
                    _copy(new[layer, t, row], old[layer, t, count.value], sizes[layer])
            count.value += 1
    trace.running[t] = count.value
    return count.value


def _spread_out(flow: Array, trace: Trace, t: Value, later_rows: Value) -> None:
    """Move the rows of time `t` + 1 to their places at time `t`, with zeros between."""
    later, rows = Variable(later_rows), trace.running[t]
    for row in loop(where(rows > later_rows, rows - 1, -1), -1, -1):
        source = larger(later.value - 1, 0)
        theirs = trace.programs[where(later_rows > 0, t + 1, t), source]
        went_on = (later.value > 0) & (theirs == trace.programs[t, row])
        for at in loop(0, flow.shape[1], current.lanes):
            flow[row, at] = where(went_on, flow.vector(source, at), 0.0)
        later.value -= where(went_on, 1, 0)


def _layer_forward(
    sizes: Array, weights: Weights, trace: Trace, inputs: Array, layer: Value, t: Value
) -> None:
    size, below = sizes[layer], _size_below(sizes, layer)
    rows, programs = trace.running[t], trace.programs[t]
    gates, lower = trace.gates[layer, t], trace.hidden[layer - 1, t + 1]
    cells, hidden = trace.cells[layer, t + 1], trace.hidden[layer, t + 1]
    table, kernel, context = weights.table[layer], weights.kernels[layer], weights.context[layer]

    def first(row: Value, at: Value) -> Value:
        own_context = context[tracing.smaller(programs[row], context.shape[0] - 1)]
        return table.vector(inputs[programs[row]], at) + own_context.vector(at)

    own, before = replace(kernel, address=kernel[below].address), trace.old_cells[layer, t]
    terms = [(lower, kernel, below), (trace.old_hidden[layer, t], own, size)]
    soon = tracing.Prefetcher(trace.gates[layer, t + 2], rows, rows * 4 * size * (below + size))
    for row, at, total in product((rows, 4 * size), terms, first, soon):
        gates[row, at] = tracing.logistic(total)
    for row in loop(0, rows):
        for u in loop(0, size, current.lanes):
            i, j, f, _ = _gates(gates[row], u, size)
            cells[row, u] = before.vector(row, u) * f + i * j
    # A loop of its own, so that the processor need not wait for the cell that it has just made.
    for row in loop(0, rows):
        for u in loop(0, size, current.lanes):
            squashed = 2.0 * tracing.logistic(cells.vector(row, u) * (-2 * tracing.LOG2_E)) - 1.0
            hidden[row, u] = squashed * gates.vector(row, 3 * size + u)


def _step(
    sizes: Array, weights: Weights, trace: Trace, inputs: Array, lengths: Array, t: Value
) -> Value:
    """Feed each running program a token, and count them. The head's outputs go to the trace."""
    rows, top = _close_up(sizes, trace, lengths, t), sizes.shape[0] - 1
    for layer in loop(0, top + 1):
        _layer_forward(sizes, weights, trace, inputs, layer, t)
    term = trace.hidden[top, t + 1], weights.head, sizes[top]
    for row, at, total in product((rows, TOKENS), [term], widest=1 + (current.lanes < TOKENS)):
        trace.outputs[row, at] = total
    return rows


def _untidy(previous: Value, depth: Value, left: Value) -> Value:
    """One bit for each token that would undo the last one or leave the brackets unbalanced."""
    bits = where(depth > 0, 1 << END, 1 << CLOSE) | where(depth + 3 > left, 1 << OPEN, 0)
    for one, other in ((OPEN, CLOSE), (RIGHT, LEFT), (PLUS, MINUS)):
        bits |= where(previous == one, 1 << other, 0) | where(previous == other, 1 << one, 0)
    return where(depth >= left, ~(1 << CLOSE), bits)


def _softmax(writing: Writing, t: Value, at: Value, barred: Value, running: Value) -> None:
    """Turn the logits in `log_probs` into log-probabilities, and fill in `probs` and `entropy`."""
    log_probs, probs = writing.log_probs, writing.probs
    top, total, entropy = (Variable(probs.filled(first)) for first in (FORBIDDEN, 0, 0))
    for token in loop(0, TOKENS):
        logit = where(running, log_probs.vector(token, t, at), 0.0)
        log_probs[token, t, at] = logit = where(barred >> token & 1 == 1, FORBIDDEN, logit)
        top.value = larger(top.value, logit)
    for token in loop(0, TOKENS):
        log_probs[token, t, at] = shifted = log_probs.vector(token, t, at) - top.value
        # The float32 exp never quite reaches 0, but a forbidden token must.
        probs[token, t, at] = weight = where(shifted < FORBIDDEN / 2, 0.0, tracing.exp(shifted))
        total.value += weight
    log_total = total.value.through("log")
    for token in loop(0, TOKENS):
        probs[token, t, at] = prob = probs.vector(token, t, at) / total.value
        log_probs[token, t, at] = log_prob = log_probs.vector(token, t, at) - log_total
        entropy.value -= prob * log_prob
    writing.entropy[t, at] = entropy.value


def _drawn(writing: Writing, t: Value, at: Value) -> Value:
    """The last possible token whose share of [0, 1) starts at or before the uniform number."""
    drawn, start = Variable(writing.tokens.filled(END)), Variable(writing.uniforms.filled(0))
    for token in loop(0, TOKENS):
        prob = writing.probs.vector(token, t, at).widened()
        reached = (start.value <= writing.uniforms.vector(t, at)) & (prob > 0.0)
        drawn.value = where(reached, token, drawn.value)
        start.value += prob
    return drawn.value


def _choose(writing: Writing, t: Value, eos: Value, tidy: Value) -> None:
    """Settle each program's token at time `t`, whose logits wait in `log_probs`."""
    tokens, lengths, depths = writing.tokens, writing.lengths, writing.depths
    for at in loop(0, lengths.shape[0], current.lanes):
        running, depth = t < lengths.vector(at), depths.vector(at)
        untidy = _untidy(tokens.vector(t, at), depth, writing.uniforms.shape[0] - t)
        barred = where(running, where(tidy, untidy, 0) | where(eos, 0, 1 << END), -1)
        given = where(running, tokens.vector(t + 1, at), END)
        _softmax(writing, t, at, where(given == DRAW, barred, barred & ~(1 << given)), running)
        tokens[t + 1, at] = chosen = where(given == DRAW, _drawn(writing, t, at), given)
        log_prob = Variable(writing.probs.filled(0))
        for token in loop(0, TOKENS):
            hit = chosen == token
            writing.taken[token, t, at] = where(hit, writing.taken.filled(1), 0.0)
            log_prob.value = where(hit, writing.log_probs.vector(token, t, at), log_prob.value)
        writing.log_prob[at] = writing.log_prob.vector(at) + log_prob.value.widened()
        depths[at] = larger(0, depth + where(chosen == OPEN, 1, 0) - where(chosen == CLOSE, 1, 0))
        lengths[at] = where(running & (chosen == END), t + 1, lengths.vector(at))


@tracing.kernel
def write(
    sizes: Array, weights: Weights, trace: Trace, writing: Writing, eos: Value, tidy: Value
) -> None:
    """Run the policy, and replace each DRAW in `writing.tokens` by a sampled token."""
    for t in loop(0, trace.running.shape[0]):
        for row in loop(0, _step(sizes, weights, trace, writing.tokens[t], writing.lengths, t)):
            program = trace.programs[t, row]
            for token in range(TOKENS):
                writing.log_probs[token, t, program] = trace.outputs[row, token]
        _choose(writing, t, eos, tidy)


@tracing.kernel
def evaluate(
    sizes: Array, weights: Weights, trace: Trace, tokens: Array, lengths: Array, values: Array
) -> None:
    """Run a one-output stack over `tokens`, into `values` (time, program)."""
    for t in loop(0, values.shape[0]):
        for row in loop(0, _step(sizes, weights, trace, tokens[t], lengths, t)):
            values[t, trace.programs[t, row]] = trace.outputs[row, 0]


class Flow(NamedTuple):
    """The backward pass's own arrays."""

    kernels: Any  # (layer, gates / 2, 2 * input): transposed, with each two gates interleaved
    head: Any  # (output, unit)
    inputs: Any  # (layer + 1, program, input): the gradient of each kernel's input, then the head's
    cells: Any  # (layer, program, unit)
    sums: Any  # (program, gates): the gradients of the gates' arguments


def _gate_gradients(
    sizes: Array, trace: Trace, flow: Flow, layer: Value, t: Value, row: Value
) -> None:
    size, below = sizes[layer], _size_below(sizes, layer)
    sums, carried = flow.sums[row], flow.cells[layer, row]
    # Last vector first: its junk lanes spill into the next gate, which is written after it.
    for u in loop((size - 1) // current.lanes * current.lanes, -1, -current.lanes):
        i, j, f, o = _gates(trace.gates[layer, t, row], u, size)
        h, before = trace.hidden.vector(layer, t + 1, row, u), trace.old_cells[layer, t, row]
        squashed = h / (o + 1e-300)  # tanh(c), at less than the price of a tanh
        dh = flow.inputs.vector(layer + 1, row, u) + flow.inputs.vector(layer, row, below + u)
        dc = carried.vector(u) + dh * (o - h * squashed)
        kept, let_in = dc * f, dc * i
        carried[u] = kept
        sums[u] = let_in * j * (1.0 - i)
        sums[size + u] = let_in * (1.0 - j * j)
        sums[2 * size + u] = kept * before.vector(u) * (1.0 - f)
        sums[3 * size + u] = dh * h * (1.0 - o)


def _layer_backward(
    sizes: Array, trace: Trace, flow: Flow, found: Weights, inputs: Array, layer: Value, t: Value
) -> None:
    size, below, rows = sizes[layer], _size_below(sizes, layer), trace.running[t]
    # The trace has left the cache by now, so the products fetch the part that comes next.
    # Anything fetched sooner would push the weights out of a 512 kB cache.
    coming = trace.gates[where(layer > 0, layer, sizes.shape[0]) - 1, where(layer > 0, t, t - 1)]
    soon = tracing.Prefetcher(coming, rows, rows * 8 * size * (below + size))
    for row in loop(0, rows):
        _gate_gradients(sizes, trace, flow, layer, t, row)
        program = trace.programs[t, row]
        _add(flow.sums[row], found.table[layer, inputs[program]], 4 * size)
        with tracing.when(found.context.shape[1] > 1):
            _add(flow.sums[row], found.context[layer, program], 4 * size)
    # Taking two gates at a time doubles the columns, and so halves what is lost to padding.
    term = flow.sums, flow.kernels[layer], 2 * size
    for row, at, pairs in product((rows, 2 * (below + size)), [term], None, soon, paired=True):
        flow.inputs[layer, row, at // 2] = tracing.pair_sums(pairs)

    kernel, own, lower = found.kernels[layer], trace.old_hidden[layer, t], trace.hidden[layer - 1]
    for part in loop(where(layer > 0, 0, 1), 2):  # the layer below's units, then its own
        total = replace(kernel, address=kernel[part * below].address)
        seen = replace(own, address=where(part > 0, own.address, lower[t + 1].address))
        term, units = (seen.T, flow.sums, rows), where(part > 0, size, below)
        for unit, at, added in product((units, 4 * size), [term], total.vector, soon):
            total[unit, at] = added


@tracing.kernel
def backward(
    sizes: Array, trace: Trace, flow: Flow, tokens: Array, output_gradient: Array, found: Weights
) -> None:
    """Backpropagate `output_gradient` (output, time, program) through time, into `found`."""
    layers, count, outputs = sizes.shape[0], output_gradient.shape[0], trace.outputs
    size, later_rows = sizes[layers - 1], Variable(0)
    for t in loop(output_gradient.shape[1] - 1, -1, -1):
        for layer in loop(0, layers):
            _spread_out(flow.inputs[layer], trace, t, later_rows.value)
            _spread_out(flow.cells[layer], trace, t, later_rows.value)
        later_rows.value = rows = trace.running[t]
        for output in loop(0, count):
            for at in loop(0, output_gradient.shape[2], current.lanes):
                output_gradient.part((output, t - 1, at)).address.prefetch()
            for row in loop(0, rows):
                outputs[row, output] = output_gradient[output, t, trace.programs[t, row]]
        term = trace.hidden[layers - 1, t + 1].T, outputs, rows
        for unit, at, total in product((size, count), [term], found.head.vector, widest=1):
            found.head[unit, at] = total
        for row, at, total in product((rows, size), [(outputs, flow.head, count)], widest=1):
            flow.inputs[layers, row, at] = total
        for layer in loop(layers - 1, -1, -1):
            _layer_backward(sizes, trace, flow, found, tokens[t], layer, t)
