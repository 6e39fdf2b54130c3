import numpy as np
import pytest

from bfkit.lesson.exercises import Exercise, check, same

TOTAL = Exercise(lambda rng: [([],), ([1],), ([1, 2],), ([1, 2, 3],)], "Add them all.", oracle=sum)


def test_the_smallest_failing_input_is_shown_with_the_hint():
    verdict = check("total", TOTAL, lambda values: max(values, default=0))
    assert verdict == (
        "failed",
        "✗ total([1, 2])\n  gave      2\n  should be 3\n  Hint: Add them all.",
    )


def test_an_exception_is_a_verdict():
    assert "raised IndexError" in check("total", TOTAL, lambda values: values[0]).message


def test_emptying_the_argument_does_not_fool_the_oracle():
    assert check("total", TOTAL, lambda values: values.clear() or 0).status == "failed"


@pytest.mark.parametrize(
    ("got", "expected", "alike"),
    [
        (np.float32(0.1), 0.1, True),
        ((1, [2.0]), [1, np.array([2])], True),
        (1_000_001, 1_000_000, False),
        (0.0, np.zeros(3), False),
        (np.zeros((3, 1)), np.zeros(3), False),
        (np.zeros(3), 0.0, False),
        (float("nan"), 1.0, False),
        (None, 0, False),
        ("1", 1, False),
        ({"a": 1, "b": 2}, {"a": 1}, False),
    ],
)
def test_sameness_forgives_rounding_but_not_shape(got, expected, alike):
    assert same(got, expected) is alike
