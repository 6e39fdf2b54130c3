import copy
import itertools
import math
import operator
import random

import numpy as np
import pytest

from bfkit import rasp
from bfkit.errors import InputError
from bfkit.rasp import SOp, aggregate, indices, key, query, raw, select, tokens, where
from tests.rasp.oracles import VOCABULARIES, outcome, random_program

before = key(indices) < query(indices)
same = key(tokens) == query(tokens)


@pytest.mark.parametrize(
    "program, text, expected",
    [
        (tokens, "hey", ["h", "e", "y"]),
        (tokens * 2 - indices, np.array([3, 1]), [6, 1]),
        ((1 + -tokens) // 2 ^ 1, [3, -4], [-2, 3]),
        (np.int64(10) - tokens, [1, 2], [9, 8]),
        (1 / tokens, [2, 4], [0.5, 0.25]),
        ((tokens / 3).round(), [2, 4], [1, 1]),
        ((tokens == "l") + (tokens == "l"), "al", [0, 2]),
        (~(tokens == "l"), "al", [True, False]),
        (tokens.has("aeiou"), "he", [False, True]),
        (tokens * tokens * tokens * tokens, [2**30], [2**120]),
        (where(indices == 1, "xyz", "q"), "abc", ["q", "y", "q"]),
        (tokens + [10, 20], [1, 2], [11, 22]),
        (raw([1, 2]) + raw([3, 4]), "hello", [4, 6]),
        (SOp.zip(lambda a, b, c: a * b + c, tokens, indices, "!"), "ab", ["!", "b!"]),
        (before.value(tokens, "_"), [5, 6, 7], ["_", 5, 11]),
        ((query(indices) > key(indices)).value(1), "abc", [0, 1, 2]),
        ((~before).width(), "abc", [3, 2, 1]),
        ((before & same).value(1), "abab", [0, 0, 1, 1]),
        ((before | same).value(1), "abab", [2, 3, 3, 4]),
        (aggregate(select(indices, indices, lambda k, q: k == 2 - q), tokens), "abc", list("cba")),
        (same.value(indices.map(lambda i: (i, None))), "ab", [(0, None), (1, None)]),
        (rasp.cumsum()(rasp.atoi()), "123", [1, 3, 6]),
        (same(tokens % 2).width(), [1, 2, 3], [2, 1, 2]),
        (rasp.minimum(), [], []),
    ],
)
def test_examples(program, text, expected):
    assert repr(program(text).val) == repr(expected)


def test_a_result_can_be_the_next_input():
    assert rasp.cumsum()(rasp.atoi()("123")).toseq() == [1, 3, 6]


def test_a_selector_is_indexed_by_key_then_query():
    assert before("ab").val == [[False, True], [False, False]]
    assert (key(indices) == query(1))("ab").val == [[False, False], [True, True]]


def test_only_an_aggregate_adds_a_layer():
    once = same.width()
    assert ((tokens + 1) * indices).layers == 0
    assert (once + before.value(tokens)).layers == 1
    twice = (key(once) == query(1)).value(once)
    assert (twice.layers, twice.heads, twice("ab").layer) == (2, 2, 2)


def test_a_deep_program_does_not_overflow_the_stack():
    program = tokens
    for _ in range(3000):
        program = program + 1
    assert program([0]).val == [3000]


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_equal_plain_python(seed):
    rng = random.Random(seed)
    for _ in range(40):
        vocabulary = rng.choice(VOCABULARIES)
        program, meaning = random_program(rng, vocabulary, rng.randint(1, 8))
        for length in range(1, 7):
            text = tuple(rng.choices(vocabulary, k=length))
            assert outcome(lambda t, p=program: p(t).val, text) == outcome(meaning, text)


@pytest.mark.parametrize(
    "mistake, message",
    [
        (lambda: (tokens + [1, 2])([1, 2, 3]), r"unequal length \(3 and 2\)"),
        (lambda: before.value("ab")("abc"), "unequal length"),
        (lambda: (key([1]) == query(tokens)).width()([1, 2]), "unequal length"),
        (lambda: (tokens == 1) and (tokens == 2), "use where"),
        (lambda: 0 < indices < 3, "use where"),
        (lambda: before or same, "&, | and ~"),
        (lambda: key(tokens) == tokens, r"compare key\(...\) with query"),
        (lambda: key(tokens) < key(indices), r"compare key\(...\) with query"),
        (lambda: before & tokens, "is not a selector"),
        (lambda: before.value(1, tokens), "one plain value"),
        (lambda: same.value(tokens).name("twins")("aa"), "`twins`.*only numbers can be summed"),
        (lambda: (1 // tokens + 1).name("odd")([0]), "`1 // tokens` in `odd`.*zero"),
        (lambda: tokens(5), "a string or a list, not 5"),
        (lambda: tokens + None, "not None"),
        (lambda: SOp.zip(tokens, operator.neg), "takes a function"),
        (lambda: key(indices) + 1 == query(indices), r"half of a selector.*key\(indices \+ 1\)"),
        (lambda: key(tokens).value(1), "compare a key with a query first"),
        (lambda: key(tokens)("ab"), "compare a key with a query first"),
        (lambda: key(tokens) == "a", r"write query\(...\) around"),
        (lambda: key(tokens) == query(tokens) & key(indices) < query(indices), "put brackets"),
        (lambda: (tokens == indices).value(1), "`tokens == indices` is an s-op.*only a selector"),
        (lambda: tokens[0], r"index\(i, sop\)"),
        (lambda: len(tokens), r"length\(\)"),
        (lambda: math.sqrt(tokens), r"sop.map\(f\)"),
        (lambda: rasp.length - 1 * indices, "`length` is a function"),
        (lambda: tokens(1, 2, 3), "one string or list"),
        (lambda: tokens.has(indices), "takes a collection"),
        (lambda: tokens.map(lambda token: token + indices)([1]), r"SOp.zip\(f, a, b\)"),
        (lambda: (tokens + 1)([1, "b"]), "at position 1 it gets 'b' and 1"),
        (lambda: where(same, 1, 0), r"is a selector.*\.value\(v\)"),
        (lambda: tokens("ab") + 1, "is a result.*before you run it"),
        (lambda: tokens.input("a" * 50_000), "the limit is 10,000"),
        (lambda: tokens(range(10**12)), "over 1,000,000 items"),
        (lambda: before.width()("a" * 50_000), "up to 10,000 positions"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(ValueError, match=message):
        mistake()


THINGS = [tokens, before, key(tokens), query(tokens), tokens("ab"), before("ab")]
UNARY = [operator.neg, operator.pos, operator.invert, abs, round, bool, int, float, len, list]
UNARY += [lambda x: x(), lambda x: x("ab"), lambda x: x[0], lambda x: "a" in x, range, key]
UNARY += [operator.attrgetter(name) for name in ("val", "value", "map", "name", "width", "other")]
BINARY = "add sub mul truediv floordiv mod pow matmul and or xor lshift lt le gt ge eq ne"


def test_no_use_of_any_object_ends_in_pythons_own_words():
    uses = [(use, thing) for use in UNARY for thing in THINGS]
    for name, a, b in itertools.product(BINARY.split(), THINGS, [*THINGS, 1, np.int64(1), [1]]):
        uses += [(getattr(operator, f"__{name}__"), *pair) for pair in ((a, b), (b, a))]
    refused = 0
    for use, *arguments in uses:
        try:
            use(*arguments)
        except (InputError, AttributeError) as error:
            refused += 1
            assert len(str(error)) < 300 and "object has no" not in str(error)
    assert refused > len(uses) / 2


@pytest.mark.parametrize(
    "thing, name, message",
    [
        (tokens, "val", "run it first"),
        (before, "val", "run it first"),
        (tokens, "nmae", "did you mean .name"),
        (tokens, "upper", r"sop.map\(f\)"),
        (tokens("ab"), "map", "before you run it"),
    ],
)
def test_a_missing_attribute_gets_advice(thing, name, message):
    with pytest.raises(AttributeError, match=message):
        getattr(thing, name)


def test_probes_and_copies_still_work():
    assert not hasattr(tokens, "val") and not hasattr(key(tokens), "name")
    assert copy.deepcopy(before.width())("ab") == [0, 1]


def test_raspys_other_names():
    selector = rasp.Key(indices) < rasp.Query(indices)
    assert isinstance(key(1), rasp.Key) and isinstance(query(1), rasp.Query)
    assert isinstance(selector("ab"), rasp.Sel) and selector("ab") == before("ab")
    result = selector.value(tokens)(rasp.Seq([4, 5, 6]))
    assert isinstance(result, rasp.Seq) and (list(result), result[-1]) == ([0, 4, 9], 9)
    assert rasp.draw(result).val == [0, 4, 9] and rasp.draw(key(indices)).val == [0, 1, 2, 3, 4]
    assert rasp.draw(selector, "ab").val == before("ab").val and "block" in rasp.draw().alt
