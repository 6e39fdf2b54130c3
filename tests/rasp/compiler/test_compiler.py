import itertools
import math
import random

import numpy as np
import pytest

from bfkit import rasp
from bfkit.rasp import SOp, indices, key, query, select, tokens, where
from bfkit.rasp._compiler.circuit import Circuit, Imprecise
from bfkit.rasp._compiler.compiler import Compilation
from tests.rasp.oracles import COMPARE, VOCABULARIES, forward, outcome, random_program

before = key(indices) < query(indices)
same = key(tokens) == query(tokens)
rank = ((key(tokens) < query(tokens)) | (same & before)).width()
depth = rasp.cumsum(tokens == "(") - rasp.cumsum(tokens == ")")
left = rasp.shift(1, 0)

PROGRAMS = {
    "tokens": (tokens, "ab"),
    "constant": (indices * 0, "ab"),
    "histogram": (same.width(), "abc"),
    "reverse": ((key(rasp.length() - indices - 1) == query(indices)).value(tokens), "abc"),
    "sort letters": ((key(rank) == query(indices)).value(tokens), "abc"),
    "sort numbers": ((key(rank) == query(indices)).value(tokens), [-5, 0, 30]),
    "window": ((~before & (key(indices) <= query(indices + 2))).value(tokens), [-2, 1, 4]),
    "neither": ((~(same | before)).value(tokens, -9), [-2, 1, 4]),
    "empty with a letter": ((key(tokens) > query(tokens)).value(tokens, "?"), [-2, 1, 4]),
    "never": ((same & ~same).value(tokens, 5), [0, 1]),
    "predicate": (select(tokens, indices, lambda k, q: (k + q) % 3 == 0).value(indices), [1, 2]),
    "balanced": ((rasp.minimum(depth) >= 0) & (rasp.index(3, depth) == 0), "()"),
    "mean so far": (rasp.cumsum() / (indices + 1), [-1, 0, 2]),
    "halves": (rasp.cumsum(rasp.shift(1, 0, tokens / 2)), [-1, 0, 3]),
    "sums of sums": (rasp.cumsum(rasp.cumsum(rasp.cumsum())), [-1, 0, 2]),
    "True is not 1": (before.value(tokens == "a").map(str), "ab"),
    "three arguments": (SOp.zip(lambda *a: a, tokens, indices, rasp.shift()), "ab"),
    "huge labels": (where(rasp.shift(1, 0), tokens * 10**30, -(10**9)), [0, 1, 2]),
    "sines": ((tokens + indices).sin(), [0, 1]),
    "divides by zero": (indices // tokens, [0, 1, 2]),
    "sums letters": (same.value(tokens), "abcd"),
    "two names that cancel": ((left - (left + 0).name("again")).name("zero"), [0, 1, 2]),
    "two names that leave 1": (
        (left - (left + 0).name("again") + 1).name("unit") + tokens,
        [0, 1, 2],
    ),
    "sums a mixture": (before.value(tokens), [1, 2, "a"]),
}


def agree(program, model, text):
    expected = outcome(lambda t: program(t).val, text)
    assert outcome(model, text) == expected, text
    by_formula = forward(model.weights, model.encode(text), model.causal)
    assert outcome(model.decode, by_formula) == expected, text


@pytest.mark.parametrize("name", PROGRAMS)
def test_equal_on_every_input_even_in_type_and_in_failure(name):
    program, vocabulary = PROGRAMS[name]
    model = rasp.compile(program, vocabulary, 4)
    assert len(set(model.dimensions)) == len(model.dimensions) and model.dimensions[0] == "one"
    for length in range(5):
        for text in itertools.product(vocabulary, repeat=length):
            agree(program, model, text)


@pytest.mark.filterwarnings("ignore:this model reads")
@pytest.mark.parametrize("seed", range(10))
def test_random_programs(seed):
    rng, compiled = random.Random(seed), 0
    for _ in range(30):
        vocabulary, length = rng.choice(VOCABULARIES), rng.randint(1, 7)
        program, _ = random_program(rng, vocabulary, rng.randint(1, 7))
        try:
            model = rasp.compile(program, vocabulary, length, exact_length=rng.random() < 0.3)
        except ValueError as error:
            assert str(error).startswith("cannot compile `")
            continue
        compiled += 1
        for _ in range(8):
            size = rng.randint(1, length) if model.padded else length
            agree(program, model, rng.choices(vocabulary, k=size))
    assert compiled >= 22


@pytest.mark.filterwarnings("ignore:this model reads")
def test_random_programs_are_causal_or_refused():
    rng, compiled = random.Random(0), 0
    for _ in range(300):
        vocabulary = rng.choice(VOCABULARIES)
        program, _ = random_program(rng, vocabulary, rng.randint(1, 4))
        try:
            model = rasp.compile(program, vocabulary, 5, causal=True)
        except ValueError:
            continue
        compiled += any(model.heads)
        for size in (2, 4, 5, 5):
            agree(program, model, rng.choices(vocabulary, k=size))
    assert compiled >= 5


@pytest.mark.parametrize(
    "program",
    [
        rasp.cumsum() / (indices + 1),
        (same & before).width(),
        rasp.shift(tokens, "_"),
        rasp.index(rasp.cumsum(tokens % 2) - 1),
        select(indices, indices, lambda k, q: k == q // 2).value(tokens),
    ],
)
def test_what_looks_left_is_causal(program):
    model = rasp.compile(program, range(3), 4, causal=True)
    for text in itertools.product(range(3), repeat=4):
        agree(program, model, text)
    for block in range(len(model.heads)):
        assert not np.triu(model.attention([2, 0, 1], block), 1).any()


@pytest.mark.parametrize("exact_length", [False, True])
@pytest.mark.parametrize(
    "culprit", [same.width(), rasp.length(), rasp.shift(-1, 0), rasp.index(1), rasp.index(tokens)]
)
def test_what_looks_right_is_refused_by_name(culprit, exact_length):
    program = rasp.cumsum(culprit.name("culprit"))
    with pytest.raises(ValueError, match="^cannot compile `culprit`: it looks right"):
        rasp.compile(program, range(3), 4, causal=True, exact_length=exact_length)


def test_a_program_that_fits_one_length_only_says_so():
    program = SOp.zip(max, tokens, rasp.shift(1, 0), rasp.length())
    with pytest.warns(UserWarning, match="reads length 50 only.*too many values"):
        model = rasp.compile(program, range(80), 50)
    agree(program, model, range(30, 80))
    for fixed in (model, rasp.compile(tokens + list(range(50)), [0], 50)):
        with pytest.raises(ValueError, match="reads length 50, not 2"):
            fixed([0, 0])


@pytest.mark.parametrize("compare", COMPARE)
def test_many_kinds_of_key(compare):
    rng = random.Random(0)
    program = (compare(key(tokens), query(tokens)) & ~before).value(indices)
    model = rasp.compile(program, range(0, 300, 3), 7)
    for size in (3, 7, 7, 7, 7):
        agree(program, model, [3 * rng.choice([0, 10, 11, 21, 22, 99]) for _ in range(size)])


@pytest.mark.parametrize("function", [lambda x: x // 2, lambda x: x % 3, lambda x: abs(x) // 2])
def test_a_long_table_that_repeats_is_right_everywhere(function):
    program = (rasp.shift(1, 0) * 25 + tokens - 301).map(function)
    model = rasp.compile(program, range(25), 2)
    texts = list(itertools.product(range(25), repeat=2))
    assert model.batch(texts) == [program(text).val for text in texts]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_dimension_keeps_within_its_proved_bounds(dtype):
    rng, inexact = random.Random(0), 0
    for _ in range(60):
        vocabulary = rng.choice(VOCABULARIES)
        attempt = Compilation(Circuit(dtype, len(vocabulary), 6, padded=False), list(vocabulary))
        try:
            model = attempt.run(random_program(rng, vocabulary, 5)[0])
        except (ValueError, Imprecise):
            continue
        final = model.stream(rng.choices(vocabulary, k=6))[-1]
        assert final[0].nonzero()[0].tolist() == [model.dimensions.index("start")]
        for numbers, dimension in zip(final.T, attempt.layout.rows):
            numbers = numbers[1:] / dimension.scale
            assert np.abs(numbers - numbers.round()).max() <= dimension.error
            assert dimension.low <= numbers.round().min() <= numbers.round().max() <= dimension.high
            inexact += dimension.error > 0
    assert inexact > 20


def test_long_sums_hold_at_their_extremes():
    program = rasp.cumsum() % 7
    model = rasp.compile(program, range(-9, 10), 100)
    assert model.weights["embed"].dtype == np.float64
    for text in ([9] * 100, [-9] * 100, [9, -9] * 50):
        agree(program, model, text)


def test_a_named_s_op_has_its_own_dimension():
    program = (rasp.shift(1, 0).name("left") + tokens).name("pair") * 2
    model = rasp.compile(program, range(4), 3)
    final = model.stream([3, 1, 2])[-1]
    assert final[:, model.dimensions.index("pair")].tolist() == [0, 3, 4, 3]
    assert model.heads[0] == ["left"]
    assert model.attention([3, 1, 2], 0)[0].argmax(axis=1).tolist() == [0, 0, 1, 2]


wide = rasp.shift(1, 0) * 200 + tokens
many = [key(tokens) == query(rasp.shift(i, 0)) for i in range(13)]


@pytest.mark.parametrize(
    "program, vocabulary, reason",
    [
        (tokens * rasp.shift(1, 0), range(300), "too many values: its table would have 90,000"),
        (wide, range(200), "too many values"),
        (rasp.cumsum(), [0, 1, 10**6], "too many values: its sum"),
        (rasp.cumsum(), [0.1, 0.2], "precision: floating point would round"),
        (rasp.cumsum(), [1.0, math.inf], "precision"),
        ((key(tokens) != query(tokens)).width(), range(1500), "too many values: its selector"),
        (
            rasp.Selector.zip(max, *many).width(),
            [0, 1],
            "comparisons number 13, and the most is 12",
        ),
        ((key(tokens) < query(tokens)).width(), [1, "a"], "cannot be compared"),
        ((key(1) == query(1)).value(tokens), "ab", "only numbers can be summed"),
        (tokens + 1, "ab", "fails on every input"),
        (tokens + [1, 2], [0, 1], "has length 2"),
        (tokens.map(lambda _: random.random()), "ab", "different answers"),
        (indices.map(lambda _: random.random()), "ab", "different answers"),
        (tokens.map(lambda t: [t]), "ab", "can change"),
    ],
)
def test_refusals_give_the_name_and_the_reason(program, vocabulary, reason):
    with pytest.raises(ValueError, match=f"^cannot compile .*`culprit`: .*{reason}"):
        rasp.compile(where(indices == 0, 0, program.name("culprit")), vocabulary, 6)


def test_rounding_that_could_grow_past_float64_is_refused():
    program = rasp.cumsum()
    for _ in range(60):  # each choice doubles the bound on the error of its condition
        program = where(program, indices % 2, tokens)
    with pytest.raises(ValueError, match="precision: even in float64"):
        rasp.compile(program, [0, 1], 6)


@pytest.mark.parametrize(
    "arguments, message",
    [
        ((same, "ab", 3), "only an s-op"),
        ((tokens, "", 3), "vocabulary must list"),
        ((tokens, [math.nan], 3), "vocabulary must list"),
        ((tokens, 7, 3), "not 7"),
        ((tokens, "ab", 0), "length must be"),
        ((tokens, "ab", 10**9), "length must be a whole number from 1 to 2048"),
        ((tokens, range(10**12), 3), "the vocabulary has over 1,000,000"),
        ((tokens, range(20_000), 3), "vocabulary has 20,000, and the most is 16,384"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        rasp.compile(*arguments)
