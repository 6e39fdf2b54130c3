import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from bfkit import returns
from bfkit._cli.main import main
from tests.returns import streams

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DATA = Path(__file__).parents[2] / "data"
SB3 = "stable-baselines3"


def rollout_of(make, shape=200_000, seed=0):
    return returns.Rollout(*make(np.random.default_rng(seed), shape))


def mountain_car(steps=200_000):
    return returns.Rollout(-np.ones(steps), np.zeros(steps), np.arange(steps) % 200 == 199)


def test_rewards_on_final_steps():
    rollout = rollout_of(streams.sparse)
    report = returns.audit(rollout)
    true = np.var(streams.slow_true(rollout.rewards[:5000], rollout.done()[:5000], 0.99))
    short = returns.Rollout(rollout.rewards[:5000], rollout.done()[:5000])
    assert returns.audit(short)["true_variance"].tolist() == pytest.approx([true] * 7)
    assert report["verdict"].tolist() == ["right"] * 2 + ["too large"] * 5
    row = report.loc[SB3]
    assert row.factor_low < row.scale_factor < row.factor_high
    assert row.scale_factor == pytest.approx((0.9469 / 0.0744) ** 0.5, rel=0.03)
    assert "Cause: rewards on final steps." in report.attrs["verdict"]
    assert "right here: gymnasium, gymnasium-next-step." in report.attrs["verdict"]
    assert "reversible" not in report.attrs["verdict"]


@pytest.mark.parametrize("make", [streams.first_step, streams.rising])
def test_a_stream_that_is_not_reversible(make):
    report = returns.audit(rollout_of(make))
    assert set(report["verdict"]) == {"too small"}
    assert "Cause: a stream that is not reversible." in report.attrs["verdict"]
    assert "ScaleReward" in report.attrs["verdict"]
    assert "final steps" not in report.attrs["verdict"]


def test_dense_rewards_are_right():
    report = returns.audit(rollout_of(streams.dense), normalisers=SB3)
    assert report["verdict"].tolist() == ["right"]
    assert "What to do: nothing" in report.attrs["verdict"]
    assert not report.attrs["warnings"]


def test_masked_resets():
    rng = np.random.default_rng(0)
    rollout = returns.Rollout(rng.normal(size=(20_000, 8)), rng.random((20_000, 8)) < 0.01)
    report = returns.audit(rollout)
    assert report.index[report["verdict"] != "right"].tolist() == ["gymnasium-disabled"]
    assert "Cause: masked resets." in report.attrs["verdict"]


def test_tiny_rewards_drown_in_the_starting_values():
    rewards, done = streams.dense(np.random.default_rng(0), 20_000)
    report = returns.audit(returns.Rollout(rewards * 1e-7, done))
    assert set(report["verdict"]) == {"too small"}
    assert "Cause: starting values." in report.attrs["verdict"]


def test_both_readings_of_truncation_are_shown_and_neither_is_blamed():
    report = returns.audit(mountain_car())
    row = report.loc["gymnasium"]
    assert (row.estimated_variance, row.other_true_variance) == pytest.approx((2.46, 2.46), 0.01)
    assert row.true_variance == pytest.approx(581, abs=0.5)
    assert row.verdict == "right if truncation continues"
    assert report.loc[SB3, "verdict"] == "right if truncation ends"
    assert "Neither reading is a mistake" in report.attrs["verdict"]
    assert "Cause" not in report.attrs["verdict"]
    with pytest.warns(UserWarning, match='0 episodes terminate.*truncation="ends"'):
        swapped = returns.audit(mountain_car(), truncation="continues").loc["gymnasium"]
    assert swapped.true_variance == pytest.approx(row.other_true_variance)
    assert swapped.other_true_variance == pytest.approx(row.true_variance)


def test_spike_and_share_clipped():
    report = returns.audit(mountain_car(10_000))
    assert report.loc["gymnasium", "warm_up_spike"] == pytest.approx(70.714, abs=1e-3)
    assert report.loc[SB3, ["warm_up_spike", "share_clipped"]].tolist() == [10, 1 / 10_000]
    assert report.loc["gymnasium", "share_clipped"] == 0


def test_intervals_cover_the_closed_form():
    truth = {"gymnasium": 1, SB3: (0.9469 / 0.074375) ** 0.5}
    covered = []
    for seed in range(60):
        report = returns.audit(rollout_of(streams.sparse, 30_000, seed), normalisers=truth)
        factors = list(truth.values())
        covered.append((report["factor_low"] < factors) & (report["factor_high"] > factors))
        assert (report["factor_high"] / report["factor_low"]).max() < 1.25
    assert np.mean(covered, axis=0).min() >= 0.85


def test_padding_is_not_counted():
    rewards, terminated, truncated = streams.mixed(np.random.default_rng(0), (900, 3))
    lengths = [900, 400, 650]
    report = returns.audit(returns.Rollout(rewards, terminated, truncated, lengths=lengths), 0.9)
    columns = [
        (r[:n], d[:n], 0.9) for r, d, n in zip(rewards.T, (terminated | truncated).T, lengths)
    ]
    true = np.concatenate([streams.slow_true(*column) for column in columns])
    v2 = np.concatenate([streams.slow_forward(*column, False) for column in columns])
    assert report.loc[SB3, "true_variance"] == pytest.approx(true.var())
    assert report.loc[SB3, "estimated_variance"] == pytest.approx(v2.var())
    assert report.attrs["steps"] == 1950


@pytest.mark.parametrize(
    ("rewards", "done", "message"),
    [
        ([1, 2, 3], [0, 0, 1], "too few episodes"),
        ([1, 2, 3], [0, 0, 0], "too few episodes"),
        ([1], [1], "zero variance"),
        ([0] * 500, [0, 1] * 250, "zero variance"),
        ([0.1] * 500, [1] * 500, "zero variance"),
        ([1] + [0] * 499, [0, 1] * 250, "too few episodes pay"),
    ],
)
def test_no_verdict_without_evidence(rewards, done, message):
    with pytest.warns(UserWarning, match=message):
        report = returns.audit(returns.Rollout(rewards, done))
    assert report.attrs["verdict"] is None
    assert report["verdict"].isna().all() and report["factor_low"].isna().all()


def test_short_stretches_warn_of_their_unfinished_episodes():
    with pytest.warns(UserWarning, match="Unfinished episodes change"):
        report = returns.audit(rollout_of(streams.sparse, (128, 64)))
    assert 0.4 < report.attrs["unfinished_share"] < 0.7
    rollout = rollout_of(streams.sparse, (128, 64))
    finished = np.flip(np.flip(rollout.done(), 0).cumsum(axis=0) > 0, 0)
    without = returns.true_return(rollout.rewards, rollout.done(), 0.99)[finished].var()
    factors = (without / report["estimated_variance"]) ** 0.5
    assert factors.between(report["factor_low"], report["factor_high"]).all()


@pytest.mark.parametrize("seed", range(25))
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_rollout_gets_finite_figures_and_a_readable_verdict(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 400), rng.integers(1, 4)
    rewards = rng.choice([1e-9, 1, 1e20]) * rng.integers(-1, 2, shape) + rng.choice([0, 1])
    flags = (rng.random(shape) < rng.choice([0, 0.3, 1]) for _ in range(2))
    reading = str(rng.choice(["ends", "continues"]))
    report = returns.audit(returns.Rollout(rewards, *flags), rng.choice([0, 0.9, 1]), reading)
    assert np.isfinite(report[["estimated_variance", "true_variance"]]).all(axis=None)
    words = (report.attrs["verdict"] or report.attrs["warnings"][0]).replace(".", " ").split()
    assert not {"nan", "inf"} & set(words)


def test_the_shipped_hopper_rollout_misleads_both_sums():
    report = returns.audit(DATA / "hopper.npz")
    assert (report["estimated_variance"] / report["true_variance"]).between(0.68, 0.82).all()
    assert "not reversible" in report.attrs["verdict"]


@pytest.mark.parametrize(
    "settings", [{"gamma": 1.1}, {"truncation": "end"}, {"normalisers": []}, {"seed": -1}]
)
def test_bad_settings(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        returns.audit(mountain_car(10), **settings)


def test_command_prints_a_verdict_and_draws(capsys, tmp_path):
    image = tmp_path / "factors.png"
    assert main(["audit", str(DATA / "frozenlake.csv"), "--plot", str(image)]) == 0
    assert "Cause: rewards on final steps" in " ".join(capsys.readouterr().out.split())
    assert image.read_bytes().startswith(b"\x89PNG")


def test_json_is_one_strict_object_even_without_a_verdict(capsys, tmp_path):
    (tmp_path / "a.csv").write_text("pay,over\n0,0\n0,0\n0,1\n")
    options = ["--column", "reward=pay", "--columns", "done=over", "--flags-late", "--gamma", "0.5"]
    assert main(["audit", str(tmp_path / "a.csv"), "--json", "--normaliser", SB3, *options]) == 0
    out, err = capsys.readouterr()
    printed = json.loads(out, parse_constant=pytest.fail)
    assert (printed["verdict"], printed["gamma"], err) == (None, 0.5, "")
    assert "zero variance" in printed["warnings"][0]
    assert [row["normaliser"] for row in printed["normalisers"]] == [SB3]
    assert main(["audit", str(tmp_path / "a.csv"), *options]) == 0
    assert "Warning: No verdict" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "message"),
    [([], "no such file"), (["--gamma", "2"], "gamma"), (["--column", "r"], "ROLE=NAME")],
)
def test_command_refuses_bad_input(capsys, options, message):
    assert main(["audit", "missing.csv", "--json", *options]) == 2
    out, err = capsys.readouterr()
    assert not out and message in err


def test_the_guides_cleanrl_wrapper_leads_to_the_live_wrappers_estimate(tmp_path):
    guide = (DATA.parent / "docs" / "returns.md").read_text(encoding="utf-8")
    script = {}
    exec(guide.split("### CleanRL")[1].split("```")[1].removeprefix("python"), script)

    def make_env(index):
        env = script["SaveSteps"](gym.make("CartPole-v1", max_episode_steps=30), index)
        return gym.wrappers.NormalizeReward(env)

    envs = gym.vector.SyncVectorEnv([lambda i=i: make_env(i) for i in range(2)])
    returns.record(envs, 1000)
    script["write_steps"](tmp_path / "rollout.csv")
    live = [env.return_rms for env in envs.envs]
    expected = np.average([rms.var for rms in live], weights=[rms.count for rms in live])
    report = returns.audit(tmp_path / "rollout.csv", normalisers="cleanrl")
    assert report["estimated_variance"].item() == pytest.approx(expected)
    assert not report.attrs["warnings"]


def test_the_guides_remedy_for_cleanrl_is_ours():
    guide = (DATA.parent / "docs" / "returns.md").read_text(encoding="utf-8")
    script = {}
    exec(guide.split("### The remedy in CleanRL")[1].split("```")[1].removeprefix("python"), script)
    stream = streams.mixed(np.random.default_rng(0), 500)
    theirs = script["ScaleReward"](streams.Playback(*stream), 0.9)
    ours = returns.ScaleReward(streams.Playback(*stream), 0.9, clip=np.inf)
    assert returns.record(theirs, 500).rewards == pytest.approx(returns.record(ours, 500).rewards)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_one_flag_gives_no_verdict_that_a_time_limit_would_overturn():
    car = mountain_car(20_000)
    merged = {"reward": car.rewards, "done": car.done()}
    report, true = returns.audit(merged), returns.audit(car).loc["gymnasium", "scale_factor"]
    assert report["verdict"][["gymnasium", SB3]].tolist() == ["unclear", "right"]
    assert report.loc["gymnasium", "factor_high"] == pytest.approx(true)
    settled = returns.audit(returns.read_rollout(merged, columns="terminated=done"))
    assert settled.loc["gymnasium", "verdict"] == "right"


def test_the_command_runs_where_nothing_can_be_written(tmp_path):
    """Not even root can make a folder inside a file."""
    shutil.copytree(DATA.parent / "bfkit", tmp_path / "bfkit", ignore=lambda *_: ["__pycache__"])
    for folder in (tmp_path / "bfkit" / "returns" / "__pycache__", tmp_path / "home"):
        folder.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(tmp_path / "home"))
    code = "import sys, bfkit._cli.main as cli; print(cli.__file__); sys.exit(cli.main())"
    command = [sys.executable, "-c", code, "audit", DATA / "frozenlake.csv"]
    printed = subprocess.check_output(command, cwd=tmp_path, env=os.environ | homes, text=True)
    assert str(tmp_path.resolve()) in printed and "too large" in printed
