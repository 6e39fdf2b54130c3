"""Against the real TransformerLens. Nothing is downloaded."""

import sys

import numpy as np
import pytest

from bfkit import rasp
from bfkit.rasp import indices, key, query, tokens
from tests.rasp.oracles import FOUR, plain_step

same = key(tokens) == query(tokens)
rank = ((key(tokens) < query(tokens)) | (same & (key(indices) < query(indices)))).width()


@pytest.fixture(scope="module")
def torch():
    pytest.importorskip("transformer_lens")
    return pytest.importorskip("torch")


def run(torch, model, lens, texts, hooks=()):
    ids = torch.tensor(np.array([model.encode(text) for text in texts]))
    logits = lens.run_with_hooks(ids, fwd_hooks=list(hooks))
    return [model.decode(row) for row in logits.argmax(dim=-1)]


@pytest.mark.parametrize(
    "program, causal",
    [
        (tokens * 2, False),
        (rasp.cumsum() / (indices + 1), True),
        ((key(rank) == query(indices)).value(tokens), False),
    ],
)
def test_the_same_outputs_on_a_batch_of_any_lengths(torch, program, causal):
    model = rasp.compile(program, range(5), 32, causal=causal)
    rng = np.random.default_rng(0)
    texts = [rng.integers(5, size=size) for size in (1, 2, 9, 31, 32, 32)]
    lens = model.to_transformer_lens()
    assert run(torch, model, lens, texts) == [program(text).val for text in texts]
    assert (lens.cfg.attention_dir == "causal") == causal


def test_the_learner_its_cache_and_its_hooks(torch):
    learner = rasp.QLearner(FOUR)
    model, states = learner.compile(), [learner.start]
    lens = model.to_transformer_lens()
    for _ in range(12):
        states.append(plain_step(states[-1], 4))
    assert list(map("".join, run(torch, model, lens, states[:-1]))) == states[1:]

    state = states[-1]
    _, cache = lens.run_with_cache(torch.tensor(model.encode(state))[None])
    stream = model.stream(state)
    for block, names in enumerate(model.heads):
        for half, name in enumerate(["resid_pre", "resid_mid", "resid_post"]):
            assert np.array_equal(cache[name, block][0], stream[2 * block + half])
        assert np.array_equal(
            cache["pattern", block][0, : len(names)], model.attention(state, block)
        )

    def zero(index):
        def hook(activation, hook):
            activation[:, 1:, index] = 0
            return activation

        return hook

    place, action = model.heads[0].index("place"), model.dimensions.index("action")
    for hook, ours in [
        (("blocks.0.attn.hook_z", zero(place)), model.ablate(head="place")),
        (("blocks.5.hook_resid_pre", zero(action)), model.ablate(dimension="action", block=5)),
    ]:
        assert run(torch, model, lens, states, [hook]) == ours.batch(states) != model.batch(states)


def test_without_the_library_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "bfkit.rasp._lens", None)
    monkeypatch.delattr("bfkit.rasp._lens", raising=False)
    with pytest.raises(ImportError, match="pip install .transformer-lens"):
        rasp.compile(tokens, "ab", 1).to_transformer_lens()
