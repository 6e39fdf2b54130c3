import hashlib
import json
import random

import numpy as np
import pytest
import safetensors.numpy

from bfkit import InputError, bf
from bfkit.bf import model as model_file
from bfkit.bf._pretraining import corpus
from tests import mutations
from tests.bf import plain_policy
from tests.bf.oracles import plain_passes
from tests.notebooks.tools import ROOT


@pytest.fixture(scope="module")
def shipped():
    return bf.pretrained()


@pytest.fixture
def small():
    return bf.Model.untrained((4,), (2,), max_length=12)


def test_the_shipped_model_is_the_one_that_its_card_describes(shipped):
    assert model_file.SHIPPED.stat().st_size <= 5_000_000
    assert shipped.notes["corpus"] == hashlib.sha256(corpus.shipped().text).hexdigest()
    card = (ROOT / "docs" / "training.md").read_text("utf-8")
    assert shipped.digest[:16] in card and f"{shipped.notes['programs']:,}" in card


def test_the_shipped_model_reads_its_task(shipped):
    """This fails if the features change their meaning and the weights stay."""
    tasks = bf.generated_tasks(30, seed=5, kept_out=True)
    proposals = [set(shipped.propose(task, 128)) for task in tasks]

    def solved(programs):
        return sum(
            any(plain_passes(code, task.cases, task.base) for code in own)
            for task, own in zip(tasks, programs)
        )

    assert solved(proposals) >= 12 and solved(proposals[::-1]) <= 4
    tokens, contexts = bf.generated_examples(512, np.random.default_rng(0))
    loss = -shipped.policy.read(tokens, contexts).log_prob.mean()
    assert loss == pytest.approx(shipped.notes["losses"][-1], rel=0.12)


def test_proposals_follow_the_plain_policy(small):
    context, programs = small.context("echo"), small.propose("echo", 4000)
    probs = plain_policy.probabilities(small.policy.weights, [0], True, context=context)[0]
    probs[bf.SYMBOLS.index("]")] = 0
    shares = [sum((code + "_")[0] == symbol for code in programs) / 4000 for symbol in bf.SYMBOLS]
    assert np.abs(shares - probs / probs.sum()).max() < 0.025
    assert small.propose("echo", 7) == programs[:7] != small.propose("echo", 7, seed=1)
    assert small.propose("echo", 0) == [] and max(map(len, programs)) <= 12


def test_it_sees_neither_a_name_nor_held_out_cases(small):
    task = bf.get_task("reverse")
    assert np.array_equal(small.context(task), small.context(bf.Task("x", 256, task.cases)))
    assert not np.array_equal(small.context(task), small.context("echo"))


def test_it_takes_a_file_and_any_base(shipped, tmp_path):
    path = tmp_path / "twice.csv"
    path.write_text(
        "input,output\n7 20 12,7 7 20 20 12 12\n9,9 9\n5 17 23 11,5 5 17 17 23 23 11 11"
    )
    cases = bf.read_task(path).cases
    for task in (path, str(path), bf.Task("", 27, cases), bf.Task("", 2**30, cases)):
        base = bf.as_task(task).base
        assert any(plain_passes(code, cases, base) for code in set(shipped.propose(task, 128)))


def test_odd_tasks_give_bounded_contexts(small):
    rng = random.Random(0)
    for _ in range(200):
        base, longest = rng.choice([2, 3, 27, 256, 2**30]), rng.choice([0, 1, 3, 40, 256])

        def values(base=base, longest=longest):
            choices = [0, 1, base - 1, rng.randrange(base)]
            return rng.choices(choices, k=rng.randint(0, longest))

        cases = {tuple(np.trim_zeros(values(), "b")): values() for _ in range(rng.choice([1, 70]))}
        assert np.abs(small.context(bf.Task("", base, list(cases.items())))).max() <= 4.001


def test_long_cases_are_passed_over_and_a_task_of_nothing_else_is_refused(small):
    long, short = ([1] * 300, [2]), ([3, 4], [4])
    both, alone = (small.context(bf.Task("", 256, cases)) for cases in ([long, short], [short]))
    assert np.array_equal(both, alone)
    with pytest.raises(InputError, match="up to 256 inputs .* add shorter ones"):
        small.propose(bf.Task("", 256, [long]), 1)


def test_saving_loses_nothing(small, tmp_path):
    small.notes = {"made by": "a test é", "losses": [1.5]}
    small.copy(critic_sizes=(3,)).save(tmp_path / "m")
    loaded = bf.pretrained(tmp_path / "m")
    assert (loaded.digest, loaded.notes, loaded.max_length) == (small.digest, small.notes, 12)
    assert loaded.propose("echo", 20) == small.propose("echo", 20)
    small.save(tmp_path / "m", half=True)
    for name, array in bf.pretrained(str(tmp_path / "m")).policy.weights.items():
        assert np.array_equal(array, small.policy.weights[name].astype(np.float16))


def test_copies_share_nothing(small, shipped):
    for first, second in ((small, small.copy()), (shipped, bf.pretrained())):
        assert first.digest == second.digest
        second.policy.weights["policy.head"][0, 0] += 1
        assert first.digest != second.digest


def test_a_copy_gains_or_loses_no_layer(shipped):
    sizes = shipped.policy.sizes
    for other in ({"sizes": [*sizes, sizes[-1]]}, {"sizes": [3]}, {"embedding_size": 3}):
        with pytest.raises(ValueError, match="keeps sizes and embedding_size"):
            shipped.copy(**other)


def test_no_mutant_of_a_file_loads_as_another_model(small, tmp_path):
    def read(path):
        loaded = bf.pretrained(path)
        assert (loaded.digest, loaded.max_length) == (small.digest, 12)

    path = tmp_path / "m"
    small.save(path)
    raw = path.read_bytes()
    assert mutations.refusals(read, path, raw) > 250
    for at in range(8 + int.from_bytes(raw[:8], "little")):  # each byte of the header
        path.write_bytes(raw[:at] + bytes([raw[at] ^ 1]) + raw[at + 1 :])
        with pytest.raises(InputError):
            read(path)
            pytest.fail(f"byte {at} does not matter")


def test_other_files_get_a_message(small, tmp_path):
    path, weights = tmp_path / "m", {"w": np.zeros(2, np.float32)}
    for content, message in [
        (b"", "damaged, or is not a model"),
        (safetensors.numpy.save(weights), "damaged, or is not a model"),
        (safetensors.numpy.save(weights, {"bfkit.model": "[]"}), "damaged"),
        (safetensors.numpy.save(weights, {"bfkit.model": json.dumps({"version": 2})}), "upgrade"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            bf.pretrained(path)
    for wrong, message in [(tmp_path / "gone", "No such file"), (3, "path must be")]:
        with pytest.raises(InputError, match=message):
            bf.pretrained(wrong)
    with pytest.raises(InputError, match="cannot write"):
        small.save(tmp_path)
    small.policy.weights["embedding"][0] = 1e6
    with pytest.raises(InputError, match="overflowed"):
        small.save(path, half=True)
