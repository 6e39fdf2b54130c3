import numpy as np
import pytest

from bfkit import InputError, bf
from tests.bf.oracles import plain_score


def test_programs_are_scored_and_counted_up_to_the_first_solution():
    heard = []

    def method(task, score, rng, programs):
        assert (task.name, task.held_out, task.longer, task.sampler) == ("task", (), (), None)
        heard.extend([score(",."), *score(programs), *score(np.array([[8, 7, 0, 7]]))])
        try:
            score(["+", ",[.,].", ",[.,].>"])
        except Exception:
            pytest.fail("a method's own handler caught the end of the run")
        pytest.fail("the run went on")

    result = bf.search_with("echo", method, programs=["", "é,.,.", "+[]"])
    cases = bf.get_task("echo").cases
    expected = [plain_score(code, cases)[0] for code in (",.", "", "é,.,.", "+[]", ",._")]
    assert heard == pytest.approx(expected)
    assert (result.program, result.programs_to_solve, result.programs_run) == (",[.,].", 7, 8)
    assert result.solved and result.held_out_accuracy == result.longer_accuracy == 1


def guess(task, score, rng):
    while True:
        score(rng.integers(1, 9, (64, 5)))


def test_the_limits_and_the_seed_hold():
    first, again, other = (bf.search_with("reverse", guess, budget=100, seed=s) for s in (0, 0, 1))
    assert first.programs_run == 100 and not first.solved
    assert first.program == again.program != other.program
    assert bf.search_with("reverse", guess, seconds=0).programs_run == 64


def test_a_returned_program_counts_and_a_reward_may_be_the_users():
    assert bf.search_with("echo", lambda *_: ",[.,].").programs_to_solve == 1
    result = bf.search_with("reverse", guess, budget=640, reward=lambda code: code.count("+"))
    assert result.history.reward.iloc[-1] == result.program.count("+") > 2


@pytest.mark.parametrize(
    "method, settings, message",
    [
        ("pqt", {}, "must be a function"),
        (lambda task: "", {}, r"must take \(task, score, rng\)"),
        (guess, {"size": 3}, "unexpected keyword argument 'size'"),
        (lambda *_: None, {}, "must call score"),
        (lambda task, score, rng: score([]), {}, "a program or a list"),
        (lambda task, score, rng: score([1, 2]), {}, "shape"),
        (lambda task, score, rng: score(["+", 2]), {}, "code must be text"),
    ],
)
def test_slips_are_named(method, settings, message):
    with pytest.raises(InputError, match=message):
        bf.search_with("echo", method, **settings)
