"""No check passes a wrong answer or fails the lesson's own, whatever the seed.

`BFKIT_SEEDS=200` tries more seeds. The exercises in a case file's `SLOW` get a tenth of them.
A case file's `EQUIVALENT` maps an exercise to the mutants that are right too, each with its reason.
`"*"` is for an answer that is a choice of settings, which the check simply tries.
"""

import ast
import copy
import dataclasses
import functools
import os
import time

import cloudpickle
import numpy as np
import pytest

from bfkit.lesson import checks
from bfkit.lesson.exercises import check
from tests.notebooks.mutants import mutants
from tests.notebooks.tools import LESSONS, cases, code_cells

SEEDS = int(os.environ.get("BFKIT_SEEDS", 10))
CONSTANTS = [0, 1, -1, 0.5, 40, True, np.nan, np.inf, "", "+.", [], [0], (0, 0), {}, np.zeros(3)]
RESHAPED = {
    "in a list": lambda right: [right],
    "twice": lambda right: (right, right),
    "in a column": lambda right: np.array(right)[..., None],
    "cut short": lambda right: right[:-1],
    "with one too many": lambda right: [*right, right[-1]],
}

pytestmark = pytest.mark.filterwarnings("ignore")  # wrong answers overflow, and worse
each_exercise = pytest.mark.parametrize(
    ("path", "name"),
    [
        pytest.param(path, name, id=f"{path.stem}-{name}")
        for path in LESSONS
        for name in checks.exercises_of(path.stem)
    ],
)


def names_in(statement, context):
    nodes = ast.walk(statement)
    return {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, context)}


def bound_by(statement):
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {alias.asname or alias.name for alias in statement.names}
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    targets = statement.targets if isinstance(statement, ast.Assign) else []
    return {name for target in targets for name in names_in(target, ast.Store)}


def needed_by(statement):
    arguments = {node.arg for node in ast.walk(statement) if isinstance(node, ast.arg)}
    inner = isinstance(statement, ast.FunctionDef | ast.ClassDef) and names_in(statement, ast.Store)
    return names_in(statement, ast.Load) - arguments - (inner or set())


@functools.cache
def namespace_of(path, name):
    """What the notebook defines, from running only the statements that `name` depends on."""
    statements = [each for cell in code_cells(path) for each in ast.parse(cell.source).body]
    wanted, kept = {name}, []
    for statement in reversed(statements):
        if bound_by(statement) & wanted:
            wanted = wanted - bound_by(statement) | needed_by(statement)
            kept.insert(0, statement)
    namespace = {}
    exec(compile(ast.Module(kept, []), path.name, "exec"), namespace)
    return namespace


def solution(path, name):
    return namespace_of(path, name)[name]


def mutated_solutions(path, name):
    for cell in code_cells(path):
        lines, inside = set(), False
        for number, line in enumerate(cell.source.splitlines(), 1):
            inside = "BEGIN SOLUTION" in line or (inside and "END SOLUTION" not in line)
            lines |= {number} if inside else set()
        for statement in ast.parse(cell.source).body:
            for label, mutant in mutants(statement, lines) if name in bound_by(statement) else ():
                namespace = dict(namespace_of(path, name))
                exec(compile(ast.Module([mutant], []), path.name, "exec"), namespace)
                yield label, namespace[name]


@functools.cache
def exercise_of(path, name):
    return checks.exercises_of(path.stem)[name]


def verdicts(path, name, answer, most=SEEDS, first=0):
    """The verdict at each seed, leaving out seeds that draw the same inputs as an earlier one."""
    exercise = exercise_of(path, name)
    count = max(1, most // 10) if name in getattr(cases(path), "SLOW", ()) else most
    seeds = {cloudpickle.dumps(exercise.inputs(np.random.default_rng(s))): s for s in range(count)}
    return {seed: check(name, exercise, answer, seed) for seed in seeds.values() if seed >= first}


def assert_fails(path, name, answer, label, most=SEEDS):
    for seed, verdict in verdicts(path, name, answer, most).items():
        assert verdict.status == "failed", f"{label} passes at seed {seed}"
        assert verdict.message.startswith(f"✗ {name}(")
        assert exercise_of(path, name).hint in verdict.message


@functools.cache
def trial_of(path, name):
    """One check of the right answer: the first call's arguments and result, and the CPU time."""
    calls, right, started = [], solution(path, name), time.process_time()

    def watched(*arguments, **named):
        calls.append((arguments, result := right(*arguments, **named)))
        return result if len(calls) > 1 else copy.copy(result)

    verdict = check(name, exercise_of(path, name), watched)
    assert verdict.status == "passed", verdict.message
    return *calls[0], time.process_time() - started


@pytest.mark.parametrize("path", LESSONS, ids=lambda path: path.stem)
def test_each_exercise_has_a_typical_mistake(path):
    known = checks.exercises_of(path.stem)
    assert len(known) >= 3 and known.keys() <= cases(path).WRONG.keys()


@each_exercise
def test_the_solution_passes(path, name):
    trial_of(path, name)  # at seed 0
    for seed, verdict in verdicts(path, name, solution(path, name), first=1).items():
        assert verdict.status == "passed", f"at seed {seed}: {verdict.message}"


@each_exercise
def test_the_mistake_in_the_hint_fails(path, name):
    wrong = cases(path).WRONG[name]
    for number, mistake in enumerate(wrong if isinstance(wrong, list) else [wrong]):
        assert_fails(path, name, mistake, f"mistake {number}")


@each_exercise
def test_no_return_and_constants_fail(path, name):
    for constant in [None, *CONSTANTS]:
        assert_fails(path, name, lambda *_, c=constant: copy.copy(c), repr(constant), SEEDS // 4)


@each_exercise
def test_a_right_result_fails_in_another_shape_or_for_other_arguments(path, name):
    arguments, right, _ = trial_of(path, name)
    if arguments:
        assert_fails(path, name, lambda *_: right, "the first result, every time", SEEDS // 4)
    for label, reshape in RESHAPED.items():
        if isinstance(right, str) and label == "cut short":
            continue  # a shorter program may still be right

        def reshaped(*arguments, reshape=reshape):
            return reshape(solution(path, name)(*arguments))

        assert_fails(path, name, reshaped, f"the result {label}", 2)


@each_exercise
def test_every_mutant_of_the_solution_fails_unless_it_is_right_too(path, name):
    """Of an exercise in `SLOW`, two are tried, and all if `BFKIT_SEEDS` is set."""
    *_, seconds = trial_of(path, name)
    impatient = dataclasses.replace(exercise_of(path, name), seconds=0.1 + 3 * seconds)
    found = list(mutated_solutions(path, name))
    right_too = getattr(cases(path), "EQUIVALENT", {}).get(name, {})
    assert right_too.keys() <= {"*", *(label for label, _ in found)}, "these are no mutants"
    found = [(label, mutant) for label, mutant in found if not {label, "*"} & right_too.keys()]
    if name in getattr(cases(path), "SLOW", ()) and "BFKIT_SEEDS" not in os.environ:
        found = found[:: max(1, -(-len(found) // 2))]
    passing = [label for label, each in found if check(name, impatient, each).status != "failed"]
    assert not passing, "these pass:\n" + "\n".join(passing)


def test_no_exercise_is_set_twice():
    names = [name for path in LESSONS for name in checks.exercises_of(path.stem)]
    assert [name for name in names if names.count(name) > 1] == []
