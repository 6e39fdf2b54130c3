"""From the head's outputs to the next token, traced, for a vector of programs at a time."""

from typing import Any, NamedTuple

from bfkit.bf._kernels.arithmetic import as_float64, exp, larger, log
from bfkit.bf._kernels.tracing import Value, Variable, current, loop, where
from bfkit.bf.machine import CLOSE, END, LEFT, MINUS, OPEN, PLUS, RIGHT, SYMBOLS

TOKENS = len(SYMBOLS)
FORBIDDEN = -1e9  # the logit of a token that may not come next; finite, so that p log p is 0
DRAW = -1  # in place of a token: sample one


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
        probs[token, t, at] = weight = where(shifted < FORBIDDEN / 2, 0.0, exp(shifted))
        total.value += weight
    log_total = log(total.value)
    for token in loop(0, TOKENS):
        probs[token, t, at] = prob = probs.vector(token, t, at) / total.value
        log_probs[token, t, at] = log_prob = log_probs.vector(token, t, at) - log_total
        entropy.value -= prob * log_prob
    writing.entropy[t, at] = entropy.value


def _drawn(writing: Writing, t: Value, at: Value) -> Value:
    """The last possible token whose share of [0, 1) starts at or before the uniform number."""
    drawn, start = Variable(writing.tokens.filled(END)), Variable(writing.uniforms.filled(0))
    for token in loop(0, TOKENS):
        prob = as_float64(writing.probs.vector(token, t, at))
        reached = (start.value <= writing.uniforms.vector(t, at)) & (prob > 0.0)
        drawn.value = where(reached, token, drawn.value)
        start.value += prob
    return drawn.value


def choose(writing: Writing, t: Value, eos: Value, tidy: Value) -> None:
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
        writing.log_prob[at] = writing.log_prob.vector(at) + as_float64(log_prob.value)
        depths[at] = larger(0, depth + where(chosen == OPEN, 1, 0) - where(chosen == CLOSE, 1, 0))
        lengths[at] = where(running & (chosen == END), t + 1, lengths.vector(at))
