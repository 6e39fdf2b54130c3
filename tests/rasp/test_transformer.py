import json
import random
from pathlib import Path

import numpy as np
import pytest
import safetensors
import safetensors.numpy

from bfkit import rasp
from bfkit.errors import InputError
from tests.mutations import mutants
from tests.rasp.oracles import SMALL, forward, plain_step

RELEASED = Path(__file__).parents[1] / "released" / "0.1.0" / "files" / "cumsum.safetensors"


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "sums and more.safetensors"
    rasp.compile(rasp.cumsum(), [0, 1, 2], 3).save(path)
    return path


def contents(path):
    with safetensors.safe_open(path, framework="numpy") as file:
        return safetensors.numpy.load_file(path), json.loads(file.metadata()["description"])


def test_the_learner_comes_back(tmp_path):
    learner, path = rasp.QLearner(SMALL), tmp_path / "learner.safetensors"
    model = learner.compile()
    model.save(path)
    loaded = rasp.Transformer.load(path)
    assert (loaded.dimensions, loaded.heads) == (model.dimensions, model.heads)
    state = learner.start
    for _ in range(30):
        state, expected = loaded.step(state), plain_step(state, 3)
        assert state == expected


def test_the_file_alone_is_enough(saved):
    weights, description = contents(saved)
    vocabulary = description["vocabulary"]
    ids = forward(weights, [len(vocabulary)] + [vocabulary.index(token) for token in (2, 0, 1)])
    assert [description["outputs"][i] for i in ids[1:]] == [2, 2, 3]


def test_values_keep_their_types(tmp_path):
    values = [True, 1, 1.5, "é", None, (1, ("a", 2))]
    rasp.compile(rasp.tokens.map(values.__getitem__), range(6), 6).save(tmp_path / "m")
    assert repr(rasp.Transformer.load(tmp_path / "m")(range(6))) == repr(values)
    with pytest.raises(ValueError, match="JSON cannot hold"):
        rasp.compile(rasp.tokens * 1j, [1, 2], 1).save(tmp_path / "complex")
    with pytest.raises(ValueError, match="JSON cannot hold"):
        rasp.compile(rasp.tokens > 1, [1, float("inf")], 1).save(tmp_path / "complex")
    assert not (tmp_path / "complex").exists()


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda w, d: d.update(version=3), "format version 3"),
        (lambda w, d: d.update(version=2), "or damaged"),
        (lambda w, d: d.pop("format"), "or damaged"),
        (lambda w, d: d.pop("outputs"), "or damaged"),
        (lambda w, d: d.update(length=9), "or damaged"),
        (lambda w, d: d.update(heads=[[1]]), "or damaged"),
        (lambda w, d: d.update(vocabulary="012"), "or damaged"),
        (lambda w, d: w.pop("0.v"), "or damaged"),
        (lambda w, d: w.update({"7.q": w["0.q"]}), "or damaged"),
        (lambda w, d: w.update(embed=w["embed"] * np.nan), "or damaged"),
    ],
)
def test_a_file_with_no_checksum_is_still_checked(tmp_path, damage, message):
    weights, description = contents(RELEASED)
    damage(weights, description)
    path = tmp_path / "model"
    safetensors.numpy.save_file(weights, path, {"description": json.dumps(description)})
    with pytest.raises(InputError, match=message):
        rasp.Transformer.load(path)


def flipped(content, count):
    """One bit each, half of them in the header."""
    rng = random.Random(0)
    for _ in range(count):
        changed = bytearray(content)
        changed[rng.randrange(rng.choice([len(content), 1500]))] ^= 1 << rng.randrange(8)
        yield bytes(changed)


@pytest.mark.parametrize("has_checksum", [True, False])
def test_a_mutated_file_is_refused_in_a_line_or_opens(saved, tmp_path, has_checksum):
    original, path, refused = saved if has_checksum else RELEASED, tmp_path / "mutant", 0
    intact, content = rasp.Transformer.load(original), original.read_bytes()
    for mutant in [*mutants(content, 400), *flipped(content, 600)]:
        path.write_bytes(mutant)
        try:
            model = rasp.Transformer.load(path)
        except InputError as error:
            refused += 1
            assert "damaged" in str(error) or not has_checksum
            assert str(path) in str(error) and len(str(error)) < len(str(path)) + 130
            continue
        if has_checksum:
            assert (model.dimensions, model.outputs) == (intact.dimensions, intact.outputs)
            assert all(np.array_equal(model.weights[n], w) for n, w in intact.weights.items())
    assert refused > 500


def test_a_released_file_keeps_to_its_length_and_can_be_saved_again(tmp_path):
    rasp.Transformer.load(RELEASED).save(tmp_path / "again")
    model = rasp.Transformer.load(tmp_path / "again")
    assert model([[2, 0, 1], [1, 1, 1]]) == [[2, 2, 3], [1, 2, 3]]
    with pytest.raises(InputError, match="reads length 3, not 2"):
        model([2, 0])


def test_causal_and_padded_come_back(tmp_path):
    rasp.compile(rasp.cumsum(), [0, 1], 3, causal=True).save(tmp_path / "m")
    model = rasp.Transformer.load(tmp_path / "m")
    assert model.causal and model([1, 1]) == [1, 2]


def test_a_batch():
    model = rasp.compile(rasp.index(rasp.length() - 1 - rasp.indices), "abc", 4)
    assert model(["abc", "", "c"]) == [list("cba"), [], ["c"]]
    assert model(np.array([list("ab"), list("ca")])) == [list("ba"), list("ac")]
    assert model(["a", "b"]) == ["b", "a"] and model.batch(["a", "b"]) == [["a"], ["b"]]
    assert model.batch([]) == model([]) == []
    assert rasp.compile(rasp.shift(), ["to", "be"], 2)(["to", "be"]) == ["_", "to"]


def test_what_is_no_safetensors_file_is_named(saved, tmp_path):
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-9])
    (tmp_path / "empty").write_bytes(b"")
    for name in ("cut", "empty", "missing", ""):
        message = "cut short" if (tmp_path / name).is_file() else "cannot read"
        with pytest.raises(ValueError, match=message):
            rasp.Transformer.load(tmp_path / name)


def test_bad_input_is_named(saved):
    model = rasp.Transformer.load(saved)
    for text, message in (
        ([0] * 4, "up to length 3, not 4"),
        ([0, 1, 7], "7 is not in"),
        (5, "not 5"),
    ):
        with pytest.raises(ValueError, match=message):
            model(text)
    for ids in ([0, 0, 0], [0, 0, 0, -1], [0, 0, 0, 99]):
        with pytest.raises(ValueError, match="decode takes 4 ids"):
            model.decode(ids)
