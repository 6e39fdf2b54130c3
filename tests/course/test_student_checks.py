"""A student's checks give the instructor's verdicts, and hold no oracle."""

import gzip

import pytest

from bfkit._cli.main import main
from bfkit.lesson import checks
from bfkit.lesson.exercises import check
from tests.course.tools import write, write_course

# Every word that starts with `secret` belongs to an oracle alone.
START = '''"""secret in a docstring"""
import functools
import numpy as np
from bfkit.lesson import Exercise

def _shared(n):
    return n + n

def secret_helper(n):
    return _shared(n)  # secret in a comment

def secret_oracle(n, *_):
    return secret_helper(n)

def _judge(got, n):
    return None if got == _shared(n) + n else "It is not that."

def _numbers(rng):
    return [(3,), (rng.integers(4, 99),)]

EXERCISES = {"triple": Exercise(_numbers, "Add it again.", judge=_judge)}
'''
FORMS = {
    "by name": 'EXERCISES["double"] = Exercise(_numbers, "", oracle=secret_oracle)',
    "by place": 'EXERCISES["double"] = Exercise(_numbers, "", lambda secret: secret * 2)',
    "partial": 'EXERCISES["double"] = Exercise(_numbers, "", functools.partial(secret_oracle))',
    "apart": 'D = Exercise(_numbers, "", lambda secret: 2 * secret)\nEXERCISES["double"] = D',
    "a table": "secrets = {n: secret_oracle(n) for n in range(99)}\n"
    'EXERCISES.update(double=Exercise(_numbers, "", oracle=secrets.get))',
    "a table of oracles": 'RIGHT = {"double": lambda secret: 2 * secret}\n'
    'EXERCISES |= {name: Exercise(_numbers, "", oracle=f) for name, f in RIGHT.items()}',
    "a factory": 'def stage(right): return Exercise(_numbers, "", oracle=lambda n: right(n))\n'
    'EXERCISES |= {"double": stage(secret_oracle)}',
    "a loop": 'for name, right in [("double", secret_oracle)]:\n'
    '    EXERCISES[name] = Exercise(_numbers, "", oracle=right)',
    "inputs from it": 'EXERCISES["double"] = Exercise(\n'
    '    lambda rng: [(secret_oracle(2),), (0.5,)], "", oracle=secret_oracle)',
    "observed": 'EXERCISES["double"] = Exercise(lambda rng: [(rng.random(), abs, rng)], "",\n'
    "    oracle=secret_oracle, observe=lambda answer, n, own, rng: answer(own(n)))",
}


def send(tmp_path, form):
    write_course(tmp_path / "course")
    mine = write(tmp_path / "course/notebooks/checks/20_sums.py", START + form)
    assert main(["init", "ada", "--student", "--from", "course"]) == 0
    return mine, tmp_path / "ada/notebooks/checks/20_sums.py.gz"


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_oracle_goes_and_the_verdicts_stay(tmp_path, form):
    mine, hers = send(tmp_path, form)
    assert b"secret" not in gzip.decompress(hers.read_bytes())
    for name, right in {"double": lambda n: 2 * n, "triple": lambda n: 3 * n}.items():
        for answer, status in [(right, "passed"), (lambda n: 6, "failed")]:
            verdict = check(name, checks.read_checks(hers)[name], answer)
            assert verdict == check(name, checks.read_checks(mine)[name], answer)
            assert verdict.status == status


def test_an_oracle_that_a_judge_needs_is_named(tmp_path, capsys):
    send(tmp_path, 'EXERCISES["double"] = Exercise(_numbers, "", oracle=_shared)')
    assert "Warning: students can read double's oracle" in capsys.readouterr().out
