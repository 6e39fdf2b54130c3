import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bfkit import bf
from bfkit.bf.machine import Machine
from tests.bf.oracles import plain_run

programs = st.text("><+-[].,_x", max_size=30)
inputs = st.lists(st.integers(0, 4), max_size=5)


@pytest.mark.parametrize(
    "code, values, output, steps",
    [
        ("", [], [], 0),
        (",[.-]", [2], [2, 1], 8),
        ("-.+.", [], [255, 0], 4),
        ("+<<.", [], [1], 4),
        (",,.", [9], [0], 3),
        ("]+[.", [], [1], 4),
        ("[+.]_é.", [], [0], 4),
    ],
)
def test_by_hand(code, values, output, steps):
    assert bf.run(code, values) == (output, "success", steps)


def test_the_limit_counts_even_on_the_last_character():
    assert bf.run("++.", max_steps=3) == ([2], "step-limit", 3)
    assert bf.run("++.", max_steps=4).status == "success"


@pytest.mark.parametrize("code", [".[", ".]", ".]["])
def test_strict_brackets_refuse_to_run(code):
    assert bf.run(code, strict_brackets=True) == ([], "syntax-error", 0)


@given(programs, inputs, st.sampled_from([5, 27, 256, 512]), st.integers(1, 300))
def test_run_equals_the_plain_interpreter(code, values, base, max_steps):
    expected = plain_run(code, values, base, max_steps)
    assert bf.run(code, values, base=base, max_steps=max_steps) == expected


@given(programs, inputs, st.integers(0, 40))
def test_single_steps_add_up(code, values, steps):
    leaping, stepping = Machine(code, values), Machine(code, values)
    leaping.advance(steps)
    for _ in range(steps):
        stepping.advance(1)
    assert vars(leaping) == vars(stepping)


@pytest.mark.parametrize("values", [b"Hi", (72, 105), np.array([72, 105], np.uint8), [72.0, 105]])
def test_any_sequence_of_whole_numbers_is_an_input(values):
    assert bf.run(",[++++.,]", values, base=512).output == [76, 109]


@pytest.mark.parametrize(
    "arguments, named",
    [
        ({"code": None}, "None"),
        ({"input": [256]}, "256"),
        ({"input": [-1]}, "-1"),
        ({"input": [1.5]}, "1.5"),
        ({"input": "12"}, "'12'"),
        ({"input": 3}, "list"),
        ({"base": 1}, "base"),
        ({"max_steps": 0}, "max_steps"),
        ({"strict_brackets": "no"}, "strict_brackets"),
    ],
)
def test_bad_arguments_are_named(arguments, named):
    with pytest.raises(ValueError, match=named):
        bf.run(**{"code": "."} | arguments)


def test_tokens_and_text():
    assert bf.to_tokens("_><+-[].,").tolist() == list(range(9))
    assert bf.to_code(np.array([8, 7, 0, 3, 0])) == ",._"
    with pytest.raises(ValueError, match="'x'"):
        bf.to_tokens("+x")
    with pytest.raises(ValueError, match="9"):
        bf.to_code([9])


@pytest.mark.reference
def test_recorded_runs(reference):
    rows = json.loads((reference / "bf_runs.json").read_text())
    assert rows
    for row in rows:
        options = {key: row[key] for key in ("base", "max_steps", "strict_brackets")}
        expected = (row["output"], row["status"], row["steps"])
        assert bf.run(row["code"], row["input"], **options) == expected, row["code"]
