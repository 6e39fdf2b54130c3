import json

import numpy as np
import pytest
import safetensors
import safetensors.numpy

from bfkit import rasp
from tests.rasp.oracles import SMALL, forward, plain_step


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
    assert not (tmp_path / "complex").exists()


@pytest.mark.parametrize(
    "damage, message",
    [
        (lambda w, d: d.update(version=2), "format version 2"),
        (lambda w, d: d.pop("format"), "no bfkit-transformer description"),
        (lambda w, d: d.pop("outputs"), "outputs"),
        (lambda w, d: d.update(length=9), "position must be"),
        (lambda w, d: w.pop("0.v"), "0.v"),
        (lambda w, d: w.update({"7.q": w["0.q"]}), "7.q"),
        (lambda w, d: w.update(embed=w["embed"] * np.nan), "not finite"),
    ],
)
def test_a_damaged_description_is_named(saved, tmp_path, damage, message):
    weights, description = contents(saved)
    damage(weights, description)
    path = tmp_path / "damaged"
    safetensors.numpy.save_file(weights, path, {"description": json.dumps(description)})
    with pytest.raises(ValueError, match=message):
        rasp.Transformer.load(path)


def test_what_is_no_safetensors_file_is_named(saved, tmp_path):
    (tmp_path / "cut").write_bytes(saved.read_bytes()[:-9])
    (tmp_path / "empty").write_bytes(b"")
    for name in ("cut", "empty", "missing", ""):
        with pytest.raises(ValueError, match="cannot read"):
            rasp.Transformer.load(tmp_path / name)


def test_bad_input_is_named(saved):
    model = rasp.Transformer.load(saved)
    for text, message in (([0, 1], "length 3, not 2"), ([0, 1, 7], "7 is not in"), (5, "not 5")):
        with pytest.raises(ValueError, match=message):
            model(text)
    for ids in ([0, 0, 0], [0, 0, 0, -1], [0, 0, 0, 99]):
        with pytest.raises(ValueError, match="decode takes 4 ids"):
            model.decode(ids)
