"""The search runs a word in one go. It must do what the plain interpreter does with its text.

No public call shows this: a wrong word would only make `solve` waste its time.
"""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from numba import njit

from bfkit import bf
from bfkit.bf._kernels.caching import blank
from bfkit.bf._solver import behaviour, mutation, words
from tests.bf.oracles import plain_run

TOKEN = {text: token for token, text in enumerate(words.TEXTS)}
ANY_WORD = st.integers(words.FIRST_WORD, len(words.TEXTS) - 1)
TOKENS = st.lists(st.integers(1, 8) | st.sampled_from([TOKEN["."], TOKEN[","]]) | ANY_WORD)
VALUES = st.lists(st.integers(0, 4), max_size=4)


@njit
def tidy(draft):
    return mutation.tidy(draft)


def tidied(tokens):
    draft = blank(behaviour.DRAFT)[0]
    draft.length, draft.code[: len(tokens)] = len(tokens), tokens
    return draft, tidy(draft), words.spell(draft.code[: max(draft.length, 0)])


@njit
def execute(draft, values, base, limits):
    return behaviour.execute(draft, values, base, limits)


def passes(tokens, case, base, margin=0):
    draft, is_worth_running, _ = tidied(tokens)
    if not is_worth_running:
        return False
    limits = 5000, 5000, 5000, margin
    finished, _, written, *_ = execute(draft, np.array([*case[0], 0]), base, limits)
    return finished and draft.output[:written].tolist() == case[1]


@given(TOKENS, VALUES)
def test_tidying_keeps_what_a_program_writes(tokens, values):
    tokens = tokens + [TOKEN["]"]] * tokens.count(TOKEN["["])
    _, is_worth_running, text = tidied(tokens)
    output, status, _ = plain_run(words.spell(tokens), values, 5, 500)
    if is_worth_running and status == "success":
        assert plain_run(text, values, 5, 500)[:2] == (output, status)


@pytest.mark.parametrize("word", range(words.FIRST_WORD, words.FIRST_ARITHMETIC))
def test_a_word_changes_the_tape_and_counts_steps_as_its_text_does(word):
    tokens = [*bf.to_tokens(",>,>,>,>,<<"), word, *bf.to_tokens(".<<.>.>.>.>.")]
    text, verdicts = words.spell(tokens), set()
    # The step limit falls between two values of the middle cell: both sides must agree on where.
    low, high = 0, 2500
    while high - low > 1:
        values = [3, 2999, middle := (low + high) // 2, 7, 11]
        output = plain_run(text, values, 3000, 10**6)[0]
        in_time = plain_run(text, values, 3000)[1] == "success"
        assert passes(tokens, (values, output), 3000) == in_time
        low, high = (middle, high) if in_time else (low, middle)
        verdicts.add(in_time)
    assert verdicts == {True, False}


@given(TOKENS, VALUES)
@example([TOKEN[","], TOKEN["[-<+>]"], TOKEN["."]], [3])
def test_a_program_with_words_passes_only_what_its_text_writes(tokens, values):
    text = tidied(tokens)[2]
    output, status, _ = plain_run(text, values, 5, 100_000)  # some words' steps are estimates
    for wanted in (output, [0] * len(output), [*output, 1]):
        if passes(tokens, (values, wanted), 5):
            assert (output, status) == (wanted, "success")


@pytest.mark.parametrize("base", [2, 7, 256])
def test_an_arithmetic_word_does_what_its_text_does(base):
    rng = np.random.default_rng(base)
    for word in range(words.FIRST_ARITHMETIC, len(words.TEXTS)):
        tokens = [*bf.to_tokens(">>,>,"), word, *bf.to_tokens("<<<" + ".>" * 10)]
        edge = words.ARITHMETIC[word - words.FIRST_ARITHMETIC, 1] % base
        pairs = [
            [0, 0],
            [1, 1],
            [1, edge],
            [0, max(edge - 1, 0)],
            *rng.integers(0, min(base, 60), (2, 2)).tolist(),
        ]
        for pair in pairs:
            output = plain_run(words.spell(tokens), pair, base, 10**5)[0]
            assert passes(tokens, (pair, output), base), (word, pair)


def test_an_arithmetic_word_refuses_cells_that_are_not_blank():
    tokens = [*bf.to_tokens(">>>>>+<<<<<,"), words.FIRST_ARITHMETIC, TOKEN["."]]
    assert not passes(tokens, ([6], [3]), 256)
    assert passes(
        [TOKEN[">"], *tokens[:5], TOKEN[">"], *tokens[5:11], TOKEN["<"], *tokens[11:]],
        ([6], [3]),
        256,
    )


@given(TOKENS)
def test_reading_a_text_keeps_it_and_finds_its_words(tokens):
    text = words.spell(tokens)
    assert words.spell(words.read(text)) == text
    assert len(words.read(text)) <= len(tokens)


def test_with_a_margin_the_tapes_end_cannot_be_leant_on():
    tokens = bf.to_tokens(",<<<.")
    assert passes(tokens, ([5], [5]), 256) and passes(tokens, ([5], [0]), 256, margin=3)
    assert not passes(tokens, ([5], [0]), 256, margin=2)


def test_every_token_fits_in_a_byte():
    assert len(set(words.TEXTS)) == len(words.TEXTS) <= 256
