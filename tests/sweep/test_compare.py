import io

import numpy as np
import pandas as pd
import pytest

from bfkit import InputError, bf, sweep
from tests.notebooks.tools import ROOT


def results(rng, effect=0.0, tasks=6, seeds=5):
    """Tasks and seeds differ far more than the two variants do, so only pairing sees `effect`."""
    rows = [
        {
            "task": f"t{task}",
            "seed": seed,
            "variant": name,
            "reward": luck + gain + rng.normal(0, 0.1),
        }
        for task in range(tasks)
        for seed, luck in enumerate(task + rng.normal(size=seeds))
        for name, gain in (("old", 0), ("new $x$", effect))
    ]
    about = {"status": "done", "programs_run": 100, "programs_to_solve": np.nan, "curve": None}
    return pd.DataFrame(rows).assign(solved=False, **about).sample(frac=1, random_state=0)


def test_a_difference_is_paired_by_task_and_seed():
    runs = results(np.random.default_rng(0), effect=0.2)
    table, figure = sweep.compare(runs, "old", measures=["reward"])
    old, new = (table.set_index("variant").loc[name] for name in ("old", "new $x$"))
    assert new["mean"] == pytest.approx(runs.reward[runs.variant != "old"].mean())
    assert new.low < old.high and 0.1 < new.difference_low < 0.2 < new.difference_high < 0.3
    assert (old.difference, old.runs) == (0, 30)
    figure.savefig(io.BytesIO(), dpi=20)


def test_only_what_every_variant_has_finished_counts():
    runs = results(np.random.default_rng(0))
    runs.loc[(runs.task == "t5") & (runs.variant == "old"), "status"] = "failed"
    table = sweep.compare(runs, measures="reward").table
    assert set(table.runs) == {25}
    assert table["mean"].mean() == pytest.approx(runs.reward[runs.task != "t5"].mean())


@pytest.mark.parametrize("over", ["seeds", "tasks"])
def test_an_interval_holds_the_truth_about_95_times_in_100(over):
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        levels = rng.normal(size=20) if over == "tasks" else np.linspace(-3, 3, 20)
        low, high = sweep.bootstrap([level + rng.normal(size=3) for level in levels], over, 400)
        held.append(low < 0 < high)
    assert 0.89 < np.mean(held) < 0.98


def test_with_nothing_to_redraw_there_is_no_interval():
    table = sweep.compare(results(np.random.default_rng(0), tasks=1, seeds=1)).table
    assert table.low.isna().all() and table["mean"].notna().all()


def test_a_sweep_keeps_curves_and_settings_that_repeat_it(write_plan, sweep_here, tmp_path):
    methods = "[{method: pqt, start: pretrained, gradient_share: 1}, genetic, solve]"
    sweep_here(write_plan(f"tasks: [riffle]\nmethods: {methods}\nbudget: 1280"))
    run = sweep.read_results(tmp_path / "out").iloc[0]
    again = bf.train("riffle", "pqt", start="pretrained", budget=1280, **run.settings)
    assert again.settings.gradient_share == 1
    assert run.curve["best_reward"][1::2] == again.history.best_reward.round(4).tolist()
    figure = sweep.compare(tmp_path / "out").figure
    ends = [line.get_ydata()[-1] for line in figure.axes[1].lines]
    assert ends[:2] == pytest.approx(sweep.read_results(tmp_path / "out").reward[:2], abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"baseline": "olt"}, "Did you mean 'old'"), ({"measures": ["task"]}, "unknown measure")],
)
def test_slips_are_named(options, message):
    with pytest.raises(InputError, match=message):
        sweep.compare(results(np.random.default_rng(0)), **options)


def test_the_exported_table_compares_as_its_folder_does():
    folder = ROOT / "data/sweeps/pretrained"
    exported = pd.read_csv(folder / "results.csv")
    pd.testing.assert_frame_equal(sweep.compare(exported).table, sweep.compare(folder).table)
    with pytest.raises(InputError, match="no task and seed"):
        sweep.compare(exported[exported.seed == 99])
