from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from bfkit import returns
from tests.returns import streams

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def read(tmp_path):
    def read(content, encoding="utf-8", **options):
        (tmp_path / "a.csv").write_bytes(content.encode(encoding))
        return returns.read_rollout(tmp_path / "a.csv", **options)

    return read


def with_reset_rows(rewards, done):
    after = np.flatnonzero(done) + 1
    return np.insert(rewards, after, 0), np.insert(done, after, False)


def late(done):
    return np.append(False, done[:-1])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "content",
    [
        "reward,terminated,truncated\n0.5,0,0\n-1200.25,1,0\n3,0,1\n",
        "Reward;Terminated;TRUNCATED\r\n0,5;FALSE;FALSE\r\n-1.200,25;TRUE;FALSE\r\n3;FALSCH;WAHR",
        "Rewards, café run\n\n,,\nrewards, terminals, timeouts\n"
        '.5, 0.0, 0.0\n\n"-1,200.25",1.0,0\n3,0,1',
        'reward,done,truncated,\n"0,5",false,false,\n"-1200,25",true,false,\n3,true,true,\n,,,\n',
        "sep=|\nnote|Reward|done|terminated\na, b|5e-1|0|0\n# half time\n|-1 200.25|1|1\n|+3|1|0\n",
        "episodeId\treward\tterminated\nb\t0,5\t0,0\nb\t-1200,25\t1,0\na\t3\t0,0\nc\t0\t0\n",
    ],
)
def test_tables_as_people_save_them(read, content, encoding):
    rollout = read(content, encoding)
    assert rollout.rewards[:3].tolist() == [0.5, -1200.25, 3]
    assert rollout.terminated[:3].tolist() == [False, True, False]
    assert rollout.truncated[:3].tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no header row"),
        ("reward,done\n", "no rows"),
        ("1,0\n2,1\n", "no reward column among '1', '0'.*columns=\"reward=NAME\""),
        ("reward,x\n1,0\n", "says where episodes end"),
        ("reward,Rewards,done\n1,1,0\n", "ambiguous: it could be 'reward', 'Rewards'"),
        ("reward,done,done\n1,1,0\n", "done column is ambiguous"),
        ("title\n\nreward,done\n1,0\n\nNaN,0\n", "column 'reward' has 'NaN' at row 6"),
        ("reward,done\n,1\n", "column 'reward' has '' at row 2"),
        ("reward,done\n1,0\n1,2\n", "column 'done' has '2' at row 3"),
        ("reward,done\n1,0\n1\n", "column 'done' has None at row 3"),
        ("reward,done\n0,1,0\n", "row 2 has more cells than the header"),
        ("reward,done\n0,1\n\n0,1,0,1,0\n", "row 4 has more cells than the header"),
        ('reward,done\n0,1\n"0,1\n0,1\n', "row 3 opens a quotation"),
        ("reward,done\n1\0005,1\n" * 50, "damaged"),
        ('reward,done\n"1,234",0\n', "'1,234' at row 2.*thousands and decimals"),
        ("reward;done\n1,5;0\n1.5;0\n", "'1.5' at row 3.*one kind of decimal mark"),
        ("episode,reward\n1,0\n,0\n", "'episode' has '' at row 3"),
        ('#{"t_start": 1.0, "env_id": "CartPole-v1"}\nr,l,t\n9.0,9,0.1\n', "per episode.*record"),
        ("episode,reward,length\n0,9,9\n1,12,12\n", "one row per episode"),
        ("episode,episodic_return\n0,9\n", "one row per episode"),
    ],
)
def test_bad_tables_name_the_column_or_row(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_the_user_can_name_and_ignore_columns(read):
    content = "Pay,reward,over,done\n1,5,0,1\n2,5,1,1\n"
    rollout = read(content, columns={"rewards": "pay", "terminated": "over", "done": None})
    assert (rollout.rewards.tolist(), rollout.done().tolist()) == ([1, 2], [False, True])
    for columns, message in [
        ({"reward": "pya"}, "no column 'pya'"),
        ({"rewrd": "Pay"}, "Did you mean 'reward'"),
        ({"reward": "Pay", "done": "Pay"}, "each name once"),
        (["Pay"], "must be ROLE=NAME"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(content, columns=columns)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"reward": [1, 2], "done": [0]}, r"'reward' has \(2,\), 'done' has \(1,\)"),
        ({"reward": [[1, 2], [1]], "done": [[0], [1]]}, "'done' is ragged: episode 0"),
        (pd.DataFrame({"reward": [1, None], "done": [0, 0]}), "NaN at row 1"),
        (
            pd.DataFrame({"reward": [1, 2], "done": pd.array([False, None])}),
            "'done' has .* at row 1",
        ),
        (pd.DataFrame([[1, 1, 0]], columns=["reward", "reward", "done"]), "ambiguous"),
        ([1, 2], "not from a list"),
    ],
)
def test_bad_arrays(source, message):
    with pytest.raises(ValueError, match=message):
        returns.read_rollout(source)


@pytest.mark.parametrize("options", [{"time_axis": 2}, {"decimal": ";"}, {"flags_late": "no"}])
def test_bad_options(read, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        read("reward,done\n1,1\n", **options)


def test_a_rollout_shares_no_memory_with_its_source():
    table = pd.DataFrame({"reward": [1.0, 2.0], "done": [False, True]})
    rollout = returns.read_rollout(table)
    rollout.rewards[:], rollout.terminated[:] = 0, False
    assert table.to_dict("list") == {"reward": [1, 2], "done": [False, True]}


def test_a_long_table_is_sorted_into_its_environments():
    rewards, terminated, truncated = streams.mixed(np.random.default_rng(0), (40, 12))
    wide = {"rewards": rewards, "terminated": terminated, "truncated": truncated}
    long = pd.DataFrame({name: array.ravel() for name, array in wide.items()})
    long.index = pd.Index(np.tile([f"env{i}" for i in range(12)], 40), name="env_id")
    for source in (wide, long, {name: array[..., None] for name, array in wide.items()}):
        rollout = returns.read_rollout(source)
        assert_array_equal(rollout.rewards, rewards)
        assert_array_equal(rollout.truncated, truncated)


def test_episode_labels():
    alone = returns.read_rollout({"reward": [1, 2, 3, 4], "episode": [7, 7, 2, 2]})
    assert alone.terminated.tolist() == [False, True, False, False]
    mixed = {"reward": [1, 10, 2, 20], "episode": [0, 1, 0, 1], "done": [0, 0, 1, 1]}
    with pytest.warns(UserWarning, match="interleaved"):
        assert returns.read_rollout(mixed).rewards.tolist() == [1, 2, 10, 20]
    two_runs = {"reward": [1, 2, 3, 4], "episode": [0, 1, 0, 1], "done": [1, 1, 1, 1]}
    assert returns.read_rollout(two_runs).rewards.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("seed", range(5))
def test_late_flags_and_reset_rows_are_undone_in_each_environment(seed):
    rng = np.random.default_rng(seed)
    real = [(rng.normal(size=200), rng.random(200) < 0.1) for _ in range(3)]
    logged = [with_reset_rows(*stream) for stream in real]
    rewards = np.column_stack([r[:200] for r, _ in logged])
    dones = np.column_stack([late(d[:200]) for _, d in logged])
    with pytest.warns(UserWarning, match="flags_late=True.* and reset_rows=True"):
        returns.read_rollout({"rewards": rewards, "dones": dones})
    rollout = returns.read_rollout(
        {"rewards": rewards, "dones": dones}, flags_late=True, reset_rows=True
    )
    for i, (length, (paid, done)) in enumerate(zip(rollout.lengths, real)):
        assert_array_equal(rollout.rewards[:length, i], paid[:length])
        assert_array_equal(rollout.terminated[: length - 1, i], done[: length - 1])


@pytest.mark.parametrize("make", [streams.sparse, streams.rising])
def test_late_flags_are_suspected(make):
    rewards, done = make(np.random.default_rng(0), 3000)
    with pytest.warns(UserWarning, match="flags_late=True"):
        returns.read_rollout({"rewards": rewards, "dones": late(done)})


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            dict(zip(["reward", "done"], with_reset_rows(np.ones(90), np.arange(90) % 9 == 8))),
            "reset_rows=True",
        ),
        ({"reward": np.ones(90), "dones": np.arange(90) % 9 == 0}, "very first row is flagged"),
        ({"reward": np.ones(200), "terminals": np.arange(200) % 40 > 35}, "terminal_runs=True"),
        ({"reward": [1, 1, 1, 1], "done": [0, 0, 1, 0], "episode": [0, 0, 1, 1]}, "label goes on"),
        ({"reward": [1, 1, 1, 1], "done": [0, 0, 1, 1], "step": [0, 0, 1, 1]}, "does not increase"),
        ({"reward": [1, 1], "done": [0, 0], "terminated": [0, 1]}, "disagree"),
        ({"reward": np.ones((2, 50)), "done": np.zeros((2, 50))}, "transpose"),
    ],
)
def test_other_suspicions(table, message):
    with pytest.warns(UserWarning, match=message):
        returns.read_rollout(table)


def test_sound_rollouts_raise_no_suspicion():
    rng = np.random.default_rng(0)
    makers = [streams.sparse, streams.dense, streams.first_step, streams.rising]
    sound = [returns.Rollout(*make(rng, steps)) for make in makers for steps in (700, 20_000)]
    sound += [returns.record(name, 1500) for name in ("CartPole-v1", "Blackjack-v1", "Pendulum-v1")]
    data = Path(__file__).parents[3] / "data"
    sound += [returns.read_rollout(data / name) for name in ("hopper.npz", "frozenlake.csv")]
    for rollout in sound:
        assert not returns.read_rollout(
            {"reward": rollout.rewards, "done": rollout.done()}
        ).warnings


def test_terminal_runs_keep_their_first_row():
    table = {"rewards": [0, 1, 2, 3, 4], "terminals": [0, 1, 1, 1, 0]}
    assert returns.read_rollout(table, terminal_runs=True).rewards.tolist() == [0, 1, 4]


def test_a_false_claim_of_reset_rows_is_refused(read):
    with pytest.raises(ValueError, match="row 3 follows an episode's end but has a reward"):
        read("reward,done\n1,1\n1,0\n", reset_rows=True)


def test_a_merged_flag_is_noted():
    notes = returns.read_rollout({"reward": np.ones(200), "done": np.arange(200) % 20 == 19}).notes
    assert "counts as a termination" in notes[0] and "looks like a time limit" in notes[1]
