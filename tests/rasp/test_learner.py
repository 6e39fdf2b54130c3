import gc
import json
import math
import random
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
import pytest

from bfkit import rasp
from bfkit.rasp._compiler.circuit import Circuit
from bfkit.rasp._compiler.compiler import Compilation
from bfkit.rasp.learner import VOCABULARY, build
from tests.rasp.oracles import FOUR, SMALL, first_state, forward, plain_step, random_maze


def follow(step, state, steps, *settings):
    for _ in range(steps):
        expected = plain_step(state, *settings)
        assert step(state) == expected
        state = expected
    return state


def random_state(rng, height, width):
    """Any table and any place, which reaches the saturated and falling updates at once."""
    cells = list("".join(random_maze(rng, height, width)))
    agent = rng.choice([i for i, symbol in enumerate(cells) if symbol in ".S"])
    cells[agent] = "$" if cells[agent] == "S" else "@"
    entries = rng.choice([range(256), range(236, 256), (0, 17, 255)])
    table = bytes(rng.choices(entries, k=4 * len(cells))).hex()
    return f"{''.join(cells)}|{rng.randrange(1, 2048):011b}|{table}"


@pytest.mark.parametrize(
    "grid", [SMALL, FOUR, random_maze(random.Random(1), 3, 4), random_maze(random.Random(2), 4, 2)]
)
def test_equals_plain_python_over_5000_steps_and_learns_within_2000(grid):
    learner = rasp.QLearner(grid)
    assert learner.start == first_state(grid)
    assert learner.greedy_moves(learner.start) >= learner.shortest
    state = follow(learner.step, learner.start, 2000, len(grid[0]))
    assert learner.greedy_moves(state) == learner.shortest
    follow(learner.step, state, 3000, len(grid[0]))


@pytest.mark.parametrize("grid", [SMALL, FOUR])
def test_the_weights_equal_plain_python_over_5000_steps_on_another_maze(grid):
    other = random_maze(random.Random(3), len(grid), len(grid[0]))
    assert other != grid
    follow(rasp.QLearner(grid).compile().step, first_state(other), 5000, len(grid[0]))


@pytest.mark.filterwarnings("ignore:the shortest path")
@pytest.mark.parametrize(
    "height, width, a, g",
    [(1, 2, 0, None), (5, 1, 2, 3), (3, 3, 9, 0), (4, 4, 1, 4), (2, 5, 3, 9), (8, 8, 1, 4)],
)
def test_one_step_from_any_state(height, width, a, g):
    rng = random.Random(height)
    learner = rasp.QLearner(random_maze(rng, height, width), 2**-a, 1 if g is None else 1 - 2**-g)
    model = learner.compile()
    for i in range(10 if height == 8 else 80):
        state = random_state(rng, height, width)
        expected = plain_step(state, width, a, g)
        assert learner.step(state) == learner.plain_step(state) == model.step(state) == expected
        if i < 5:
            assert "".join(model.decode(forward(model.weights, model.encode(state)))) == expected


@pytest.mark.reference
def test_recorded_answers(reference):
    rows = json.loads((reference / "rasp_q_learning.json").read_text("utf-8"))
    assert rows
    for row in rows:
        learner = rasp.QLearner(row["grid"], row["alpha"], row["gamma"], row["register"])
        states = [learner.start]
        for steps, expected in row["state_after_steps"].items():
            while len(states) <= int(steps):
                states.append(learner.step(states[-1]))
            assert states[int(steps)] == expected


def test_size_on_four_by_four():
    learner = rasp.QLearner(FOUR)
    assert learner.program.layers <= 6 and learner.program.heads <= 40
    model = learner.compile()
    assert model.parameters <= 80_000 and len(model.heads) <= 13
    assert {array.dtype for array in model.weights.values()} == {np.dtype(np.float32)}


def test_the_weights_bear_noise_of_1e_8():
    model, rng = rasp.QLearner(FOUR).compile(), np.random.default_rng(0)
    for seed in range(5):
        noisy = {name: w + rng.normal(0, 1e-8, w.shape) for name, w in model.weights.items()}
        follow(replace(model, weights=noisy).step, random_state(random.Random(seed), 4, 4), 30, 4)


def test_memory_stays_flat():
    learner = rasp.QLearner(SMALL)
    state = follow(learner.step, learner.start, 20, 3)
    tracemalloc.start()
    try:
        follow(learner.step, state, 50, 3)
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 5_000
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("height, width", [(2, 3), (4, 4), (10, 10), (1, 100)])
def test_in_earnest_value_sets_and_tables_are_small_and_known_before_any_run(height, width):
    program, cells = build(height, width, 1, 15 / 16), height * width
    assert len(set(VOCABULARY)) <= 32
    circuit = Circuit(np.float32, len(VOCABULARY), 9 * cells + 13, padded=False)
    analysis = Compilation(circuit, list(VOCABULARY))
    analysis.run(program)
    possible = {node: set(view.values) for node, view in analysis.views.items()}
    for node in program.nodes:
        if isinstance(node, rasp.SOp):
            assert len(possible[node]) <= 1024, node
        if node.kind == "map" and node.function.__name__ not in ("where", "add", "sub"):
            assert len(node.parts) <= 2, node
            assert math.prod(len(possible[part]) for part in node.parts) <= 4096, node
    rng = random.Random(0)
    for _ in range(5 if cells < 20 else 0):
        state = random_state(rng, height, width)
        for node, values in possible.items():
            assert set(node(state).val) <= values, node


def test_in_earnest_the_program_knows_the_shape_alone():
    ours = rasp.QLearner(FOUR).compile().weights
    theirs = rasp.QLearner(["G#..", "..#.", "#...", "..S."], register="1" * 11).compile().weights
    assert ours.keys() == theirs.keys()
    assert all(np.array_equal(ours[name], theirs[name]) for name in ours)


def test_in_earnest_only_aggregates_move_values_and_the_host_adds_nothing():
    learner = rasp.QLearner(SMALL)
    state = random_state(random.Random(0), 2, 3)
    assert "literal" not in {node.kind for node in learner.program.nodes}
    seen = {node: node(state).val for node in learner.program.nodes}
    for node in learner.program.nodes:
        if node.kind == "map":  # called alone and backwards, a map cannot learn from neighbours
            rows = list(zip(*(seen[part] for part in node.parts)))
            assert [node.function(*row) for row in rows[::-1]] == seen[node][::-1]
    learner.program = rasp.tokens
    assert learner.step(state) == state


def test_arrivals_are_told_from_other_ways_to_the_start():
    learner = rasp.QLearner(["SG"])
    states = [learner.start]
    for _ in range(4):  # left, up, right, down
        states.append(plain_step(states[-1], 2))
    assert learner.arrivals(states) == [3]


def test_reading_a_state():
    learner = rasp.QLearner(["SG"])
    state = "$G|00010100001|20181020" + "0" * 8
    assert learner.q_values(state).tolist() == [[[2, 1.5, 1, 2], [0, 0, 0, 0]]]
    assert (learner.greedy_moves(state), learner.greedy_moves(learner.start)) == (1, math.inf)
    assert rasp.QLearner(FOUR).shortest == 6


@pytest.mark.parametrize("gamma, g, longest", [(1, None, 15), (0.5, 1, 5)])
def test_the_warning_comes_just_where_learning_stops(gamma, g, longest):
    for moves in (longest, longest + 1):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            learner = rasp.QLearner(["S" + "." * (moves - 1) + "G"], 1, gamma)
        state = learner.start
        for _ in range(6000):
            state = plain_step(state, moves + 1, 0, g)
        assert (learner.greedy_moves(state) == moves) == (moves == longest) == (not caught)
    assert f"{longest + 1} moves" in str(caught[0].message) and "saturate" in str(caught[0].message)


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"grid": ["S..", ".G"]}, r"ragged.*\[3, 2\]"),
        ({"grid": ["S#G"]}, "unsolvable"),
        ({"grid": ["S#", "#G"]}, "unsolvable"),
        ({"grid": "S.G"}, "list of rows"),
        ({"grid": []}, "list of rows"),
        ({"grid": ["S.x", "..G"]}, "holds 'x'"),
        ({"grid": ["S.S", "..G"]}, "one start S, not 2"),
        ({"grid": ["S.."]}, "one goal G, not 0"),
        ({"grid": ["S" + "." * 99 + "G"]}, "101 cells"),
        ({"grid": ["S" + "." * 5000] + ["." * 5001] * 5000}, "25,010,001 cells"),
        ({"register": "0" * 11}, "all-zero register"),
        ({"register": "0101"}, "11 bits"),
        ({"register": 10100001}, "string of 11 bits"),
        ({"alpha": 0.3}, "alpha must be 1, 1/2.*0.3"),
        ({"alpha": 0}, "alpha must be"),
        ({"gamma": 0.9}, "gamma must be 1, or.*0.9"),
        ({"gamma": 1.5}, "gamma must be a number from 0 to 1"),
        ({"gamma": math.nan}, "gamma"),
        ({"gamma": "1"}, "gamma"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        rasp.QLearner(**{"grid": SMALL} | settings)


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("|0001", "|001", "11 bits"),
        ("...", "@..", "one agent"),
        ("G", ".", "one goal"),
        ("00010100001", "0" * 11, "all-zero"),
        ("|0000", "|00FF", "lower-case hex"),
    ],
)
def test_bad_states_are_named(old, new, message):
    learner = rasp.QLearner(SMALL)
    with pytest.raises(ValueError, match=message):
        learner.step(learner.start.replace(old, new))
