import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bfkit import bf
from bfkit.bf._kernels.interpreter import STEP_LIMIT, score_rows
from bfkit.bf.reward import STATUSES, score_with_status
from tests.bf.oracles import plain_run, plain_score

straight = st.text("><+-.,", max_size=7)
loops = st.recursive(
    straight, lambda inner: st.tuples(straight, inner, inner).map(lambda p: "{}[{}]{}".format(*p))
)


def test_by_hand():
    task = bf.Task("two", 10, [([], [3, 5])])
    assert bf.score("++++.+.++++.", task) == (pytest.approx(0.45 / 4), "wrong")
    assert bf.score("+++.++.", task) == (1, "correct")
    assert bf.score("+++.++._", task, simplify=True, max_length=16).reward == 3.5 / 4
    assert bf.score("+++.++._", task, simplify=True, max_length=4).reward == 3 / 4
    assert bf.score("+[]", task) == (-0.5, "step-limit")
    assert bf.score("", task) == (0, "wrong")


@pytest.mark.parametrize("name, length", [("reverse", 100), ("count-up", 18), ("bool-logic", 40)])
def test_random_programs_score_as_in_plain_python(name, length):
    task = bf.get_task(name)
    tokens = np.random.default_rng(0).integers(1, 9, (300, length))
    rewards, statuses = score_with_status(tokens, task)
    for row, reward, status in zip(tokens, rewards, statuses):
        expected = plain_score(bf.to_code(row), task.cases, task.base)
        assert (reward, STATUSES[status]) == pytest.approx(expected, abs=1e-12), bf.to_code(row)


def assert_exact_steps(code, values, base):
    """The shortcuts must give the right output, and flip to the step limit at the very step."""
    output, status, steps = plain_run(code, values, base, 3000)
    task = bf.Task("own output", base, [(values, output[:3])])
    tokens = bf.to_tokens(code).astype(np.uint8)[None]
    for limit in (max(steps, 1), steps + (status == "success")):
        programs = tokens, np.array([len(code)]), np.ones(1)
        rewards, statuses = score_rows(programs, task.packed, base, limit)
        expected = plain_score(code, task.cases, base, max_steps=limit)
        assert (rewards[0], STATUSES[statuses[0]]) == pytest.approx(expected, abs=1e-9), code


@settings(max_examples=300)
@given(loops, st.lists(st.integers(0, 5), max_size=4), st.sampled_from([6, 27, 256, 2**30]))
def test_step_counts_are_exact_in_nested_loops(code, values, base):
    assert_exact_steps(f"+{code}.>.>.", values, base)


def test_step_counts_are_exact_in_single_loops():
    rng = np.random.default_rng(0)
    for _ in range(1200):
        start, body = ("".join(rng.choice(list("><><+-.,"), rng.integers(7))) for _ in range(2))
        values = rng.integers(0, 12, rng.integers(5)).tolist()
        assert_exact_steps(f"{start}-[{body}]<.>.>.", values, 12)


@pytest.mark.parametrize("code", ["+>+>+>+>+>+>-<<<<<<[>+]", ",[>,]", "+[>>>>>+<<<<+]", "-[>,+]"])
def test_loops_that_walk_right(code):
    assert_exact_steps(code, [1] * 200 + [255], 256)


def test_a_row_ends_at_its_first_zero_inclusive():
    rows = [bf.to_tokens(code) for code in (",[.,]._+[]", ",[.,].>>>>", "_.........")]
    rewards = bf.score_batch(rows, "echo", simplify=True, max_length=20)
    assert rewards == pytest.approx([1 - 7 / 80, 1 - 10 / 80, 0])


def test_the_end_token_is_a_step():
    task = bf.Task("silence", 2, [([], [])])
    assert score_with_status([[1] * 4999 + [0]], task)[1][0] == STEP_LIMIT
    assert bf.score_batch([[1] * 4999], task)[0] == 1


def test_any_integer_layout_and_empty_batches():
    tokens = np.random.default_rng(1).integers(0, 9, (6, 12))
    expected = bf.score_batch(tokens, "echo")
    assert np.array_equal(bf.score_batch(np.asfortranarray(tokens, np.int8), "echo"), expected)
    assert np.array_equal(bf.score_batch(tokens[::2], "echo"), expected[::2])
    assert bf.score_batch(tokens[:0], "echo").shape == (0,)
    assert bf.score_batch(tokens[:, :0], "echo").tolist() == [0] * 6


@pytest.mark.parametrize(
    "tokens, named",
    [
        ([[1, 9]], "row 0 holds 9"),
        ([[1], [-1]], "row 1 holds -1"),
        ([[1, 257]], "257"),
        ([[1.0]], "float64"),
        ([1, 2], r"\(2,\)"),
        ([[1], [1, 2]], "pad"),
    ],
)
def test_bad_tokens_are_named(tokens, named):
    with pytest.raises(ValueError, match=named):
        bf.score_batch(tokens, "echo")


@pytest.mark.reference
def test_recorded_rewards(reference):
    rows = json.loads((reference / "bf_rewards.json").read_text())
    assert rows
    for row in rows:
        task = bf.read_task(reference / "tasks" / f"{row['task']}.json")
        options = {"simplify": row["simplify"], "max_length": row["max_length"]}
        reward = pytest.approx(row["reward"], abs=1e-12)
        assert bf.score(row["code"], task, **options) == (reward, row["status"])
        if set(row["code"]) <= set(bf.SYMBOLS) and "_" not in row["code"][:-1]:
            assert bf.score_batch([bf.to_tokens(row["code"])], task, **options)[0] == reward
