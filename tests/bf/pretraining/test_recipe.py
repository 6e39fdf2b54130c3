import gzip
import hashlib
import itertools
import os
import signal

import numpy as np
import pandas as pd
import pytest
from tqdm import tqdm

from bfkit import InputError, bf
from bfkit._cli.main import main
from tests.bf.oracles import plain_passes, plain_run

TINY = ["--size", "tiny"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    assert main(["pretrain", str(folder), *TINY]) == 0
    return folder


@pytest.mark.parametrize("kind", [tuple, iter, np.array, pd.Series])
def test_programs_may_be_any_sequence_of_texts(kind):
    model = bf.pretrain(programs=kind([",.", ",+."]), size="tiny", steps=1, progress=False)
    assert model.notes["programs"] == 2


def test_the_tiny_recipe_builds_a_model_that_reads_its_context(built):
    model = bf.pretrained(built / "model.safetensors")
    text = gzip.decompress((built / "corpus.txt.gz").read_bytes())
    programs = [line for line in text.decode().splitlines() if not line[0].isalpha()]
    assert len(programs) > 2000 and model.notes["corpus"] == hashlib.sha256(text).hexdigest()
    tokens, contexts = bf.generated_examples(512, np.random.default_rng(0), kept_out=True)
    own, another = (
        -model.policy.read(tokens, c).log_prob.mean() for c in (contexts, contexts[::-1])
    )
    assert own < another - 2 and model.notes["losses"][-1] < 0.6 * model.notes["losses"][0]
    assert ",[.,]" in programs  # a near miss stays
    assert not any(plain_passes(code, bf.get_task("echo").cases) for code in programs)


@pytest.mark.skipif(os.name == "nt", reason="it sends itself a signal")
def test_an_interrupted_run_goes_on_to_the_same_files(built, tmp_path, monkeypatch, capsys):
    steps = itertools.count(1)

    def after_a_step(bar):
        if next(steps) in (2, 40):  # in the search, and in the training
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(tqdm, "update", after_a_step)
    assert [main(["pretrain", str(tmp_path), *TINY]) for _ in range(3)] == [130, 130, 0]
    assert "interrupted" in capsys.readouterr().err
    assert next(steps) == 6 + 150 + 1  # nothing was done twice
    for name in ("corpus.txt.gz", "model.safetensors"):
        assert (tmp_path / name).read_bytes() == (built / name).read_bytes()


@pytest.mark.parametrize("other", [["--seed", "1"], ["--steps", "3"], ["--programs", "shipped"]])
def test_a_folder_is_not_taken_over_by_other_settings(built, other, capsys):
    before = {path: path.read_bytes() for path in built.iterdir()}
    assert main(["pretrain", str(built), *TINY, *other]) == 2
    assert "other settings" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in built.iterdir()}


@pytest.mark.parametrize("name", ["model.safetensors", "corpus.txt.gz"])
def test_a_file_that_the_run_did_not_make_is_not_overwritten(name, tmp_path):
    (tmp_path / name).write_text("my own")
    with pytest.raises(InputError, match=f"{name} .* another folder"):
        bf.pretrain(tmp_path, size="tiny")


def test_a_user_s_programs_are_learned(tmp_path):
    path = tmp_path / "mine.txt"
    path.write_text(
        "# my programs, one to a line.\r\n,[...,]  # thrice, each.\r\n\r\n,,+.\r\n", "utf-16"
    )
    assert main(["pretrain", str(tmp_path / "out"), *TINY, "--programs", str(path)]) == 0
    model = bf.pretrained(tmp_path / "out" / "model.safetensors")
    assert model.notes["programs"] == 2
    for code in (",[...,]", ",,+."):
        cases = [(x, plain_run(code, x)[0]) for x in ([40, 7, 90], [13, 77], [5, 60, 31, 99])]
        assert model.propose(bf.Task("", 256, cases), 20).count(code) >= 15


def test_going_on_from_a_model_leaves_it_alone_and_makes_room_for_long_programs():
    start = bf.Model.untrained((4,), (3,))
    digest = start.digest
    model = bf.pretrain(
        programs=["+" * 80 + "."], start=start, size="tiny", steps=2, progress=False
    )
    assert start.digest == digest == model.notes["start"] != model.digest
    assert (model.policy.sizes, model.max_length, start.max_length) == ((4,), 82, 48)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"programs": []}, "no programs to learn from"),
        ({"programs": [",.", ",[."]}, "program 2 has a bracket with no partner"),
        ({"programs": [",.", "+[]"]}, "program 2 writes nothing, .* or does not end"),
        ({"programs": ["+" * 300]}, "300 symbols, and the limit is 255"),
        ({"programs": [",. then print it, please"]}, "program 1 holds 't'.* after a #"),
        ({"programs": [3]}, "program 1 must be text"),
        ({"programs": 3}, "a file or a list"),
        ({"programs": "missing.txt"}, "cannot read missing.txt"),
        ({"programs": "missing.txt.gz"}, "cannot read missing.txt.gz"),
        ({"size": "huge"}, "unknown size"),
        ({"steps": 0}, "steps must be"),
        ({"start": "missing"}, "start must be"),
    ],
)
def test_bad_input_is_named(options, message):
    with pytest.raises(InputError, match=message):
        bf.pretrain(**{"size": "tiny", "progress": False} | options)
