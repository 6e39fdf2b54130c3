"""The user's own normaliser, the installed ones, and windows of a training run."""

import functools
import json

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import SyncVectorEnv

from bfkit import returns
from bfkit._cli.main import main
from bfkit.errors import InputError
from tests.returns import streams
from tests.returns.test_normalisers import MODES, installed_presets

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "error::RuntimeWarning")
SB3 = "stable-baselines3"


def sparse(shape=4000):
    return returns.Rollout(*streams.sparse(np.random.default_rng(0), shape, 0.03))


@pytest.mark.parametrize("mode", MODES)
def test_the_installed_vector_wrapper_ends_where_it_did_in_training(mode):
    def make():
        makers = [lambda: gym.make("FrozenLake-v1", max_episode_steps=12, is_slippery=False)] * 3
        return SyncVectorEnv(makers, autoreset_mode=MODES[mode])

    def policy(seed):
        rng = np.random.default_rng(seed)
        return lambda _: rng.integers(1, 3, 3)

    live = gym.wrappers.vector.NormalizeReward(make(), 0.9)
    returns.record(live, 600, policy(0))
    normalisers = [f"installed-gymnasium-{mode}", gym.wrappers.vector.NormalizeReward]
    report = returns.audit(
        returns.record(make(), 600, policy(0)),
        0.9,
        normalisers=normalisers + installed_presets(mode),
        autoreset=mode,
    )
    assert report["estimated_variance"].tolist() == pytest.approx([live.return_rms.var] * 3, 2e-3)
    assert report["factor_low"].tolist() == pytest.approx([report["factor_low"].iloc[2]] * 3, 1e-2)
    assert report["versions"].iloc[0] == f"Gymnasium {gym.__version__}"


def test_a_clip_does_not_hide_the_divisor():
    def cleanrl(env, gamma):
        return gym.wrappers.ClipReward(gym.wrappers.NormalizeReward(env, gamma), -0.5, 0.5)

    report = returns.audit(sparse((2000, 2)), 0.9, normalisers=["gymnasium", cleanrl])
    assert report["scale_factor"].iloc[1] == pytest.approx(report["scale_factor"].iloc[0])
    assert report["share_clipped"].iloc[1] == pytest.approx((sparse((2000, 2)).rewards > 0).mean())


def test_stable_baselines3s_own_wrapper():
    wrapper = pytest.importorskip("stable_baselines3.common.vec_env").VecNormalize
    report = returns.audit(sparse((2000, 2)), 0.9, normalisers=[SB3, f"installed-{SB3}", wrapper])
    for column in ("scale_factor", "factor_low", "share_clipped"):
        assert report[column].tolist() == pytest.approx([report[column].iloc[0]] * 3, 1e-5)


def test_the_remedy_is_audited_as_right():
    normalisers = {"one": returns.ScaleReward, "all": lambda env: returns.ScaleVectorReward(env)}
    rollout = returns.Rollout(*streams.rising(np.random.default_rng(0), 5000))
    report = returns.audit(rollout, normalisers=normalisers)
    assert report["scale_factor"].tolist() == pytest.approx([1, 1], 1e-3)
    assert "all was run as a vector wrapper with next-step" in " ".join(report.attrs["notes"])


def test_a_function_gets_the_flags_for_which_it_has_a_default():
    def scale(r, done=None):
        return r / returns.true_return(r, np.zeros(len(r)) if done is None else done, 0.9).std()

    report = returns.audit(sparse(), 0.9, normalisers=scale)
    assert report["scale_factor"]["scale"] == pytest.approx(1, abs=0.01)


def test_functions():
    def v2(rewards, dones, gamma):
        return rewards / returns.forward_v2(rewards, dones, gamma).std()

    def shifted(rewards, by):
        return (rewards - 3) / by

    mine = [v2, functools.partial(shifted, by=4), SB3]
    report = returns.audit(sparse(), 0.9, normalisers=mine)
    assert report.index.tolist() == ["v2", "shifted", SB3]
    assert report["estimated_variance"]["shifted"] == pytest.approx(16)
    assert report["scale_factor"]["v2"] == pytest.approx(report["scale_factor"][SB3], 2e-3)
    assert "Cause: rewards on final steps" in report.attrs["verdict"].split("\n")[0]


@pytest.mark.parametrize(
    ("normaliser", "message"),
    [
        (lambda rewards: np.sign(rewards), "has no scale"),
        (lambda rewards: 1.0, "a scaled reward for each"),
        (lambda r, d: r, "any of done, terminated"),
        (lambda env: None, "must return the environment"),
        (lambda rewards: rewards[1000], r"yours, .*\(array.*raised IndexError"),
        (lambda env: gym.RewardWrapper(env), "yours, run as a wrapper .* failed: NotImplemented"),
        (lambda env: env.missing, "cannot wrap"),
        (gym.wrappers.NormalizeReward(streams.Playback([1], [1])), "lambda env: MyWrapper"),
    ],
)
def test_what_is_no_normaliser(normaliser, message):
    with pytest.raises(InputError, match=message):
        returns.audit(sparse(100), normalisers=normaliser)


def test_a_preset_for_another_gymnasium_is_pointed_out(monkeypatch):
    monkeypatch.setattr(gym, "__version__", "1.2.0")
    report = returns.audit(sparse(), normalisers="gymnasium-same-step")
    assert "installed-gymnasium-same-step" in report.attrs["warnings"][0]
    assert not returns.audit(sparse(), normalisers="gymnasium-1.2-same-step").attrs["warnings"]


def improving(lengths=None):
    """A run whose rewards grow tenfold halfway."""
    rewards, done = streams.sparse(np.random.default_rng(0), (2400, 3), 0.1)
    rewards[1200:], done[1199] = 10 * rewards[1200:], True
    rewards *= np.random.default_rng(1).choice([-1, 1], rewards.shape)
    return returns.Rollout(rewards, done, lengths=lengths)


@pytest.mark.parametrize("lengths", [[2400] * 3, [2400, 900, 1900]])
def test_a_window_sets_all_that_was_seen_against_its_own_returns(lengths):
    rollout = improving(lengths)
    report = returns.audit(
        rollout, 0.9, normalisers=[SB3, "gymnasium", "installed-gymnasium"], window=(1500, 2000)
    )
    columns = [(r[:n], d[:n], 0.9) for r, d, n in zip(rollout.rewards.T, rollout.done().T, lengths)]
    true = np.concatenate([streams.slow_true(*column)[1500:2000] for column in columns])
    seen = np.concatenate([streams.slow_forward(*column, False)[:2000] for column in columns])
    assert report.loc[SB3, "true_variance"] == pytest.approx(true.var())
    assert report.loc[SB3, "estimated_variance"] == pytest.approx(seen.var(), 1e-3)
    assert report["scale_factor"].iloc[2] == pytest.approx(report["scale_factor"].iloc[1])
    assert "gymnasium: rewards come out" in report.attrs["verdict"]
    assert "earlier steps" in report.attrs["verdict"]


def test_windows_follow_a_changing_policy():
    factors = returns.audit_windows(improving(), windows=4, normalisers="gymnasium")["scale_factor"]
    # The estimate is the mean of the windows so far, whose variances are as 1, 1, 100 and 100.
    assert factors.tolist() == pytest.approx([1, 1, (100 / 34) ** 0.5, (100 / 50) ** 0.5], 0.25)
    assert "--windows" in " ".join(returns.audit(improving()).attrs["notes"])


@pytest.mark.parametrize("window", [(5, 5), (9000, None), 7, (0.5, 9)])
def test_bad_windows(window):
    with pytest.raises(InputError, match="window"):
        returns.audit(sparse(), window=window)


@pytest.mark.parametrize("shape", [100, (100, 1)])
def test_a_window_that_holds_only_padding(shape):
    rollout = returns.Rollout(np.ones(shape), np.zeros(shape), lengths=[60])
    with pytest.raises(InputError, match="holds none of the 60 rows"):
        returns.audit(rollout, window=(80, None))


def test_the_command_takes_a_module_and_windows(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    improving().save("a.npz")
    (tmp_path / "my_scaling.py").write_text("def scale(rewards):\n    return rewards / 2\n")
    command = ["audit", "a.npz", "--normaliser", "my_scaling:scale"]
    assert main([*command, "--window=-600:", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["window"] == [1800, 2400]
    assert printed["normalisers"][0]["estimated_variance"] == pytest.approx(4)
    assert main([*command, "--windows", "3", "--plot", "a.png"]) == 0
    assert "1600" in capsys.readouterr().out and (tmp_path / "a.png").stat().st_size


@pytest.mark.parametrize("make", [streams.sparse, streams.dense, streams.rising])
@pytest.mark.parametrize("preset", [SB3, "gymnasium"])
@pytest.mark.parametrize("start", [0, 10_000])
def test_normalised_rewards_are_noticed(make, preset, start):
    raw = returns.Rollout(*make(np.random.default_rng(0), 30_000))
    scaled = returns.replay(raw, preset).rewards
    for rewards, expected in ((raw.rewards, False), (scaled, True)):
        report = returns.audit(returns.Rollout(rewards[start:], raw.done()[start:]))
        assert ("already normalised" in " ".join(report.attrs["warnings"])) == expected
