"""The rule for columns: a log reads back as it was paid, or it gets no verdict."""

import bz2
import json
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bfkit
from bfkit import InputError, returns
from tests.returns import streams
from tests.returns.readers.test_structure import assert_reads, log

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def endings(whole, rng):
    terminated = whole["done"] & ~whole["cut"]
    choices = [
        {"done": whole["done"]},
        {"terminated": terminated, "truncated": whole["cut"]},
        {"dones": whole["done"] * 1.0, "info.TimeLimit.truncated": whole["cut"] * 1},
        {"discount": 1.0 - whole["done"], "extras/truncation": whole["cut"]},
        {"terminals": terminated, "episode_starts": whole["step"] == 0},
        {"Terminal": terminated, "episodeId": "game " + whole["episode"].astype(str)},
        {"done": whole["done"].map({True: "yes", False: None})},
    ]
    return choices[rng.integers(len(choices))]


def harmless(whole, rng):
    size = len(whole)
    columns = {
        "obs_3": rng.integers(0, 9, size),
        "nextState": rng.integers(0, 2, size),
        "action": rng.choice(["left", "right"], size),
        "lives": rng.integers(0, 4, size),
        "log_prob": -rng.random(size),
        "wind": rng.normal(size=size),
        "algorithm": ["ppo"] * size,
        "alive": ~whole["done"],
        "fresh": whole["step"] == 0,
        "tally": np.arange(size) + 7,
        "age": whole["step"] + 1,
        "episode_seed": rng.permutation(10**4)[whole["episode"]],
        "iteration": np.arange(size) // 128,
        "timestamp": (
            np.datetime64("2024-01-01") + np.arange(size) * np.timedelta64(1, "s")
        ).astype(str),
    }
    return {name: values for name, values in columns.items() if rng.random() < 0.4}


def witness(whole, rng):
    rows = np.arange(len(whole))
    choices = {"global_step": rows + 1, "step": whole["step"], "t": whole["step"], "n": rows}
    choices |= {"sim_time": whole["step"] * 0.02, "Unnamed: 0": rows}
    return dict([list(choices.items())[rng.integers(len(choices))]])


def written(table, folder, rng):
    """The table in one of the supported forms, with its columns in any order."""
    table, path = table[rng.permutation(table.columns)], folder / "log"
    kind = rng.choice(["csv", "european", "bz2", "lines", "json", "npz", "parquet", "frame"])
    if kind == "frame":
        return table.reset_index(drop=True)
    if kind in ("csv", "european"):
        table.to_csv(path, index=False, **({"sep": ";", "decimal": ","} if kind != "csv" else {}))
    elif kind == "bz2":
        path.write_bytes(bz2.compress(table.to_csv(index=False).encode(), int(rng.integers(1, 9))))
    elif kind == "npz":
        with path.open("wb") as file:
            np.savez(
                file, **{name: np.array(cells.fillna("").tolist()) for name, cells in table.items()}
            )
    elif kind == "parquet":
        pytest.importorskip("pyarrow")
        table.to_parquet(path, index=False)
    else:
        table.to_json(path, orient="records", lines=kind == "lines")
    return path


@pytest.mark.parametrize("seed", range(60))
def test_any_layout_reads_back_and_no_damage_under_a_witness_gets_a_verdict(seed, tmp_path):
    rng, whole = np.random.default_rng(seed), log(seed, 40)
    whole["reward"] *= rng.choice([1, -0.25])
    table = whole[["reward"]].assign(**endings(whole, rng), **harmless(whole, rng))
    table = table.assign(**witness(whole, rng))
    assert_reads(written(table, tmp_path, rng), whole)
    inner = np.flatnonzero((whole["step"] > 0) & ~whole["done"])
    damaged = [
        table.sample(frac=1, random_state=seed),
        table[::-1],
        table.iloc[np.lexsort([rng.random(len(table)), whole["reward"]])],
        table.drop(rng.choice(inner, 1)),
        table.sample(frac=0.7, random_state=seed).sort_index(),
    ][seed % 5]
    try:
        report = returns.audit(written(damaged, tmp_path, rng), normalisers="gymnasium")
    except InputError:
        return
    assert report.attrs["verdict"] is None


def offered(source):
    """The first option that the first doubt gives to paste."""
    report = returns.audit(source, normalisers="gymnasium")
    assert report.attrs["verdict"] is None
    return dict(re.findall(r'(\w+)="(.*?)"', report.attrs["warnings"][0])[:1])


@pytest.mark.parametrize("order", [[5], "reward", -1])
def test_a_saved_index_restores_the_order(order, tmp_path):
    table = log(0)[["reward", "done"]]
    if order == "reward":
        mixed = table.sort_values("reward")
    else:
        mixed = table[::-1] if order == -1 else table.sample(frac=1, random_state=5)
    mixed.to_csv(tmp_path / "a.csv")
    for source in (mixed, tmp_path / "a.csv"):
        assert_reads(source, table, **offered(source))


def test_an_index_with_gaps_offers_no_repair(tmp_path):
    whole = log(0)
    whole[whole["episode"] % 5 > 0][["reward", "done"]].to_csv(tmp_path / "a.csv")
    assert offered(tmp_path / "a.csv") == {"ignore": "column 1"}


def test_dates_as_an_index_show_the_order():
    whole = log(0)
    dated = whole[["reward", "done"]].set_axis(pd.date_range("2024", periods=len(whole), freq="s"))
    assert_reads(dated, whole)
    assert offered(dated.sample(frac=1, random_state=0))


def test_reordered_rows_without_a_counter():
    whole = log(1)
    assert offered(whole[["reward", "done"]].sort_values("reward").to_dict("list"))
    assert offered(whole[["reward", "episode"]][::-1].to_dict("list"))


@pytest.mark.parametrize("size", [7, 10])
def test_lines_that_are_fragments(size, tmp_path):
    whole = log(0)[:1250]
    table = whole.rename(columns={"episode": "eps_id", "step": "t"}).drop(columns="cut")
    for labelled in (True, False):
        parts = (table if labelled else table[["reward", "done"]]).groupby(table.index // size)
        lines = [json.dumps({"type": "SampleBatch"} | part.to_dict("list")) for _, part in parts]
        (path := tmp_path / "a.json").write_text("\n".join(lines))
        assert_reads(path, whole, **({} if labelled else offered(path)))


@pytest.mark.parametrize(("name", "parts"), [("rew", 1), ("rew", 3), ("rewards", 1)])
@pytest.mark.parametrize("seed", range(2))
def test_a_buffer_that_is_partly_filled(name, parts, seed):
    whole = log(seed)
    whole.loc[0, "reward"] = 1  # or the first episode's zeros could not be told from unused rows
    buffer = {name: whole["reward"], "done": whole["done"]}
    buffer = {key: np.tile(np.pad(values, (0, 700)), parts) for key, values in buffer.items()}
    assert_reads(buffer, pd.concat([whole] * parts), **offered(buffer))
    assert returns.read_rollout(buffer, ignore="zeros").steps == len(buffer["done"])


@pytest.mark.parametrize("name", ["truncation", "extras.state_extras.truncation"])
def test_a_truncation_flag_outranks_a_discount_of_zero(name):
    whole = log(1)
    source = {"reward": whole["reward"], "discount": 1.0 - whole["done"], name: whole["cut"] * 1.0}
    true = np.var(
        streams.slow_true(whole["reward"].tolist(), (whole["done"] & ~whole["cut"]).tolist(), 0.99)
    )
    found = returns.audit(source, truncation="continues")["true_variance"]
    assert found.iloc[0] == pytest.approx(true)


def test_a_trackers_rows_of_losses(tmp_path):
    whole = log(1)[["reward", "done"]]
    losses = pd.DataFrame({"train/loss": 0.5}, index=whole.index[::50])
    table = pd.concat([whole, losses]).sort_index(kind="stable", ignore_index=True)
    table.rename_axis("_step").to_csv(tmp_path / "a.csv")
    assert_reads(tmp_path / "a.csv", whole)
    table.loc[5, ["reward", "done"]] = None  # a step that is missing is no such row
    with pytest.raises(InputError, match="at row 5"):
        returns.read_rollout(table)


@pytest.mark.parametrize(
    "form",
    ["tensor({})", "[{}]", "[[{}]]", "tensor([{}], device='cuda:0')", "np.float32({})"]
    + ["array([{}], dtype=float32)", "tf.Tensor({}, shape=(), dtype=float32)"],
)
def test_printed_arrays(form, tmp_path):
    whole = log(1)[["reward", "done"]]
    whole.map(form.format).assign(truncated="").to_csv(tmp_path / "a.csv")
    assert_reads(tmp_path / "a.csv", whole)


@pytest.mark.parametrize("cell", ["(5)", "[1, 2]", "[1,5]", "[1. 2.]"])
def test_brackets_that_hold_no_single_reward(cell):
    with pytest.raises(InputError, match="at row 1"):
        returns.read_rollout({"reward": ["1", cell], "done": [0, 1]})


def test_a_last_reward_that_equals_the_sum_of_the_others_is_a_step():
    table = {"reward": [1] * 100 + [100], "done": [0] * 100 + [1]}
    assert returns.read_rollout(table).steps == 101


def test_environments_in_turn_without_a_label(tmp_path):
    lanes = [log(2 * i)[:900] for i in range(4)]
    table = pd.concat(lanes).sort_index(kind="stable")[["reward", "done"]]
    table.set_axis(["rewards.0", "terminated.0"], axis=1).to_csv(tmp_path / "a.csv", index=False)
    assert returns.read_rollout(tmp_path / "a.csv", columns="reward=rewards.0").doubts
    counted = table.reset_index(names="step").rename_axis(None)
    timed = counted.assign(step=0.02 * counted["step"]).rename(columns={"step": "time"})
    for source in (tmp_path / "a.csv", table.to_dict("list") | {"num_envs": 4}, counted, timed):
        assert offered(source) == {"columns": "env=4"}
        assert_reads(source, *lanes, columns="env=4")


def test_the_lane_of_a_car_is_not_taken_for_an_environment():
    whole = log(1)
    source = whole[["reward", "done"]].assign(lane_id=np.arange(len(whole)) // 7 % 3)
    assert "'lane_id' has no role" in returns.read_rollout(source).doubts[0]
    assert_reads(source, whole, ignore="lane_id")


def test_rewards_that_show_late_flags_withhold_the_verdict():
    whole = log(0)
    source = {"rewards": whole["reward"], "dones": whole["done"].shift(fill_value=False)}
    assert offered(source) == {"columns": "done=dones"}
    assert returns.audit(returns.read_rollout(source, flags_late=True)).attrs["verdict"]
    confirmed = returns.read_rollout(source, columns="done=dones")
    assert not confirmed.doubts and "flags_late=True" in confirmed.warnings[0]


def test_an_audit_of_a_csv_names_it_and_runs_code_in_twelve_files(tmp_path):
    log(0).drop(columns="cut").to_csv(tmp_path / "steps.csv")
    returns.audit(tmp_path / "steps.csv")  # compiling is no part of it
    visited = set()
    sys.setprofile(lambda frame, *_: visited.add(frame.f_code.co_filename))
    try:
        report = returns.audit(tmp_path / "steps.csv")
    finally:
        sys.setprofile(None)
    assert 5 < sum(Path(bfkit.__file__).parent in Path(name).parents for name in visited) <= 12
    assert "steps.csv" in report.attrs["verdict"]
