import numpy as np
import pytest
from scipy.special import logsumexp

from bfkit import bf


def programs_and_rewards(count, seed):
    """Many repeats, and a reward that depends on the program alone."""
    rng = np.random.default_rng(seed)
    tokens = rng.integers(1, 9, (count, 2))
    return tokens, rng.normal(size=(9, 9))[tokens[:, 0], tokens[:, 1]]


def best_distinct(tokens, rewards, count):
    return sorted({(r, bf.to_code(row)) for row, r in zip(tokens, rewards)}, reverse=True)[:count]


@pytest.mark.parametrize("size", [1, 5, 100])
def test_the_queue_holds_the_best_distinct_programs(size):
    (tokens, rewards), queue = programs_and_rewards(200, size), bf.Queue(size)
    for start in range(0, 200, 8):
        queue.offer(tokens[start : start + 8], rewards[start : start + 8])
    assert list(zip(queue.rewards, queue.programs)) == best_distinct(tokens, rewards, size)
    assert [bf.to_code(row) for row in queue.tokens] == queue.programs


def test_the_queue_takes_only_as_many_offers_as_asked():
    queue = bf.Queue(5)
    queue.offer([[1], [2], [3]], [0.1, 0.3, 0.2], 2)
    assert queue.programs == ["<", "+"]


@pytest.mark.parametrize(("one_per_reward", "kept"), [(False, [">", "<"]), (True, ["<", "+"])])
def test_equal_rewards(one_per_reward, kept):
    queue = bf.Queue(2, one_per_reward=one_per_reward)
    queue.offer([[1], [2], [3]], [0.5, 0.5, 0.1])
    assert queue.programs == kept


def test_the_queue_draws_uniformly():
    queue = bf.Queue(4)
    queue.offer([[1], [2], [3]], [9.0, 1.0, 0.0])
    counts = np.bincount(queue.draw(9000, np.random.default_rng(0)).ravel())
    assert counts == pytest.approx([0, 3000, 3000, 3000], abs=200)


@pytest.mark.parametrize("capacity", [1, 2, 7, 16, 1000])
@pytest.mark.parametrize("temperature", [1e-6, 0.5])
def test_the_buffer_keeps_the_best_and_draws_by_softmax(capacity, temperature):
    tokens, rewards = programs_and_rewards(300, capacity)
    buffer = bf.ReplayBuffer(capacity, temperature)
    for start in range(0, 300, 30):
        buffer.add(tokens[start : start + 30], rewards[start : start + 30])
    kept = dict(map(reversed, best_distinct(tokens, rewards, capacity)))
    assert dict(zip(map(bf.to_code, buffer.tokens), buffer.rewards)) == kept

    total = logsumexp(np.array(list(kept.values())) / temperature)
    expected = [kept.get(bf.to_code(row), -np.inf) / temperature - total for row in tokens]
    np.testing.assert_allclose(buffer.log_prob(tokens), expected, atol=1e-8)

    drawn, their_rewards = buffer.draw(5000, np.random.default_rng(0))
    codes = [bf.to_code(row) for row in drawn]
    assert their_rewards.tolist() == [kept[code] for code in codes]
    for code, reward in kept.items():
        mean = 5000 * np.exp(reward / temperature - total)
        assert abs(codes.count(code) - mean) < 5 * np.sqrt(mean) + 1


@pytest.mark.parametrize(("kind", "put"), [(bf.Queue, "offer"), (bf.ReplayBuffer, "add")])
def test_misuse_is_named(kind, put):
    memory = kind(3)
    with pytest.raises(ValueError, match="empty"):
        memory.draw(1, np.random.default_rng(0))
    getattr(memory, put)([[1, 2]], [0.0])
    for tokens, rewards, message in [
        ([[1]], [0.0], "2 tokens"),
        ([[1, 9]], [0.0], "0 to 8"),
        ([1, 2], [0.0], "shape"),
        ([[1, 3]], [np.nan], "finite"),
        ([[1, 3]], [0.0, 1.0], "1 finite"),
    ]:
        with pytest.raises(ValueError, match=message):
            getattr(memory, put)(tokens, rewards)
