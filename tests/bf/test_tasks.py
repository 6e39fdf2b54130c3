import hashlib

import pytest

from bfkit import bf
from bfkit.bf.catalogue import DEFINITIONS

BY_HAND = {
    "reverse": ([1, 2, 3], [3, 2, 1, 0]),
    "remove-char": ([5, 1, 6], [5, 6, 0]),
    "count-char": ([1, 5, 1], [2]),
    "add": ([200, 57], [1, 0]),
    "bool-logic": ([0, 1, 1], [1]),
    "print-hello": ([], [8, 5, 12, 12, 15]),
    "echo-twice": ([1, 2], [1, 2, 0, 1, 2, 0]),
    "echo-thrice": ([4], [4, 0, 4, 0, 4, 0]),
    "copy-reverse": ([1, 2], [1, 2, 0, 2, 1, 0, 1, 2, 0]),
    "zero-cascade": ([4, 5, 6], [4, 5, 0, 6, 0, 0]),
    "cascade": ([4, 5, 6], [4, 5, 5, 6, 6, 6, 0]),
    "shift-left": ([1, 2, 3], [2, 3, 1, 0]),
    "shift-right": ([1, 2, 3], [3, 1, 2, 0]),
    "riffle": ([1, 2, 3, 4, 5], [5, 1, 4, 2, 3, 0]),
    "unriffle": ([1, 2, 3, 4, 5], [2, 4, 5, 3, 1, 0]),
    "middle-char": ([4, 5, 6], [5]),
    "remove-last": ([1, 2, 3], [1, 2, 0]),
    "remove-last-two": ([1, 2, 3], [1, 0]),
    "echo-alternating": ([1, 2, 3, 4, 5], [1, 3, 5, 2, 4, 0]),
    "echo-half": ([1, 2, 3, 4, 5], [1, 2, 0]),
    "length": ([7, 7, 7], [3]),
    "echo-second-seq": ([1, 2, 0, 3, 4, 0], [3, 4, 0]),
    "echo-nth-seq": ([3, 7, 0, 0, 8, 9, 0, 6, 0], [8, 9, 0]),
    "substring": ([1, 2, 6, 7, 8, 9, 0], [7, 8]),
    "divide-2": ([7], [3]),
    "dedup": ([2, 2, 5, 3, 3, 0], [2, 5, 3, 0]),
    "count-up": ([25], [25, 26, 0, 1, 2, 3]),
    "print-8-9": ([], [8, 9]),
    "reverse-three": ([1, 2, 3], [3, 2, 1]),
    "echo": ([1, 2], [1, 2, 0]),
}
NAMES = bf.PAPER_TASKS + bf.WARM_UP_TASKS


@pytest.mark.parametrize("name", NAMES)
def test_rule_and_cases(name):
    values, output = BY_HAND[name]
    assert DEFINITIONS[name]["function"](values) == output
    task = bf.get_task(name)
    sizes = {"add": 9, "bool-logic": 8, "count-up": 8, "reverse-three": 8}
    assert len(task.cases) == (sizes.get(name, 16) if values else 1)
    assert bool(task.held_out) == (bool(values) and name != "bool-logic")
    inputs = [bytes(case.input).rstrip(b"\0") for case in (*task.cases, *task.held_out)]
    assert len(set(inputs)) == len(inputs)


def test_cases_never_change():
    """Shipped results and the lessons' outputs depend on these exact cases."""
    everything = repr([(task.cases, task.held_out) for task in map(bf.get_task, NAMES)])
    assert len(bf.PAPER_TASKS) == 26
    assert hashlib.sha256(everything.encode()).hexdigest()[:12] == "a2e8c0232ac3"


@pytest.mark.reference
@pytest.mark.parametrize("name", bf.PAPER_TASKS)
def test_rules_agree_with_the_recorded_cases(reference, name):
    recorded = bf.read_task(reference / "tasks" / f"{name}.json")
    assert recorded.base == bf.get_task(name).base
    zero_as_data = name in ("unriffle", "echo-alternating", "remove-last-two")
    for values, output in recorded.cases:
        if not (zero_as_data and 0 in values):
            assert DEFINITIONS[name]["function"](values) == output


def test_an_unknown_name_gets_the_nearest():
    with pytest.raises(ValueError, match="Did you mean 'reverse'"):
        bf.as_task("revers")


def test_a_task_a_name_or_a_path(tmp_path):
    task = bf.get_task("add")
    assert bf.as_task(task) is task and bf.as_task("add") == task
    (tmp_path / "add").write_text("input,output\n1,2\n")
    assert bf.as_task(tmp_path / "add").cases == (([1], [2]),)
    with pytest.raises(ValueError, match="cannot read missing.csv"):
        bf.as_task("missing.csv")
    with pytest.raises(ValueError, match="not 3"):
        bf.as_task(3)


@pytest.mark.parametrize(
    "get", [bf.get_task, bf.as_task, lambda name: bf.train(name, budget=8).task]
)
def test_using_up_a_task_s_lists_does_not_change_the_built_in_one(get):
    before, spoiled = repr(bf.get_task("reverse").cases), get("reverse")
    for values, _ in (*spoiled.cases, *spoiled.held_out, *spoiled.longer):
        values.pop(0)  # as a reader's own interpreter may
    fresh = bf.get_task("reverse")
    assert repr(fresh.cases) == before
    assert all(y == [*x[::-1], 0] for x, y in (*fresh.held_out, *fresh.longer))


def test_from_a_function_and_a_sampler():
    def make(seed):
        return bf.Task.from_function(
            max, lambda rng: [rng.randint(1, 5), rng.randint(1, 5)], include=[[9, 1]], seed=seed
        )

    task = make(0)
    assert task == make(0) != make(1)
    assert task.cases[0] == ([9, 1], [9])
    assert (len(task.cases), len(task.held_out)) == (16, 10)
    assert all(output == [max(values)] for values, output in task.held_out)


def test_a_function_may_change_its_argument_but_must_stay_in_the_base():
    assert bf.Task.from_function(list.pop, lambda rng: [1, 2]).cases == (([1, 2], [2]),)
    with pytest.raises(ValueError, match=r"200.* gave .*400"):
        bf.Task.from_function(lambda x: [2 * x[0]], lambda rng: [200])


@pytest.mark.parametrize(
    "cases, held_out, named",
    [
        ([], [], "no training cases"),
        (None, [], "must be .input, output. pairs"),
        ([[1, 2, 3]], [], "case 1 must be an input and an output"),
        ([([1], [1]), ([2], [10])], [], "case 2: .*10"),
        ([([1], [1])], [([1], [2])], "case 1 and held-out case 1 contradict"),
        ([([1], [1]), ([1, 0], [2])], [], "an input reads as 0"),
    ],
)
def test_bad_cases_are_named(cases, held_out, named):
    with pytest.raises(ValueError, match=named):
        bf.Task("bad", 10, cases, held_out)


def test_misses_and_held_out_accuracy():
    task = bf.Task("t", 10, [([1], [1]), ([2], [3])], [([4], [4]), ([5], [6])])
    assert task.misses(",.") == [([2], [3])]
    assert task.held_out_accuracy(",.") == 0.5
    assert task.held_out_accuracy(",.[]") == 0
    assert bf.get_task("print-hello").held_out_accuracy("") is None


@pytest.mark.parametrize(
    "slip, said",
    [(lambda x: None, "gave None"), (lambda x: [300], r"gave \[300\]"), (lambda x: x[5], "raised")],
)
def test_a_slip_in_a_rule_gets_one_sentence(slip, said):
    def my_rule(x):
        return slip(x)

    with pytest.raises(ValueError, match=rf"^my_rule\(\[4, 2\]\) {said}"):
        bf.Task.from_function(my_rule, lambda rng: [4, 2])
