"""Sweeps that start from a model."""

import pytest

from bfkit import bf
from bfkit.sweep import _cluster, compare, read_results
from tests.sweep.tools import runs_of

PLAN = "tasks: [echo, twice.json]\nmethods: [grpo, sample]\nbudget: 256\nstart: my.safetensors\n"


@pytest.fixture
def save_model(write_plan):
    def save(seed=0, name="my.safetensors"):
        model = bf.Model.untrained((8,), (8,), max_length=8, seed=seed)
        model.save(write_plan("").parent / name)
        return model

    return save


def keys(path):
    return {run.key for run in runs_of(path)}


def test_a_key_follows_the_weights_and_not_the_path(write_plan, save_model):
    save_model(), save_model(name="copy")
    first, job = keys(write_plan(PLAN)), runs_of(write_plan(PLAN))[0].job
    assert len(first) == 4 and first == keys(write_plan(PLAN.replace("my.safetensors", "copy")))
    save_model(seed=1)
    assert not first & keys(write_plan(PLAN))
    assert "another model" in _cluster.execute(job)[0]["error"]


def test_each_run_is_that_of_train(write_plan, save_model, sweep_here, tmp_path):
    model = save_model()
    methods = "[grpo, {method: pqt, kl_weight: 0}, random]"
    assert sweep_here(write_plan(PLAN.replace("[grpo, sample]", methods)))[0] == 0
    runs = read_results(tmp_path / "out").query("task == 'echo'").set_index("variant")
    for variant, method, options in [
        ("grpo start=my.safetensors", "grpo", {"start": model}),
        ("pqt start=my.safetensors kl_weight=0", "pqt", {"start": model, "kl_weight": 0}),
        ("random", "random", {}),
    ]:
        assert runs.program[variant] == bf.train("echo", method, budget=256, **options).program


def test_training_together_leaves_its_model(write_plan, save_model, sweep_here, tmp_path):
    model = save_model()
    plan = write_plan(PLAN.replace("256", "2560") + "together: yes")
    assert sweep_here(plan)[0] == 0
    grpo, _ = read_results(tmp_path / "out").itertuples()
    direct = bf.train_many(["echo", plan.parent / "twice.json"], start=model, budget=2560)
    stored = bf.pretrained(tmp_path / "out" / "outputs" / grpo.key / "model.safetensors")
    assert stored.digest == direct.model.digest != model.digest
    assert grpo.tasks_solved == direct.tasks.solved.sum()


def test_training_together_is_solved_when_its_last_task_is(write_plan, sweep_here, tmp_path):
    plan = "tasks: [echo, remove-last]\nmethods: [sample]\nbudget: 3200\ntogether: yes"
    assert sweep_here(write_plan(plan))[0] == 0
    direct = bf.train_many(["echo", "remove-last"], "sample", budget=3200).tasks
    (run,) = read_results(tmp_path / "out").itertuples()
    assert run.solved and run.programs_to_solve == max(direct.programs_to_solve)
    assert compare(tmp_path / "out").figure.axes[0].lines[0].get_ydata()[-1] == 1


def test_training_together_goes_on_from_where_it_was_killed(
    write_plan, save_model, sweep_here, tmp_path, monkeypatch
):
    def train_many(*arguments, real=bf.train_many, **options):
        return real(*arguments, **options, callback=watch, checkpoint_seconds=60 if seen else 0)

    def watch(row):
        seen.append(row["programs_run"])
        if len(seen) == 3:
            raise MemoryError

    seen, model = [], save_model()
    text = PLAN.replace("256", "101_000").replace(", sample", "")
    plan = write_plan(text + "together: yes")
    direct = bf.train_many(["echo", plan.parent / "twice.json"], start=model, budget=101_000)
    monkeypatch.setattr(bf, "train_many", train_many)
    assert [sweep_here(plan)[0] for _ in range(2)] == [1, 0]
    assert seen == direct.history.programs_run.tolist()  # no batch was run twice
    (stored,) = tmp_path.glob("out/outputs/*/model.safetensors")
    assert bf.pretrained(stored).digest == direct.model.digest


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAN.replace("my.", "lost."), "path of a saved one"),
        (PLAN.replace("my.safetensors", "3"), "start must be"),
        (
            PLAN.replace("grpo", "{method: random, start: my.safetensors}"),
            "random does not use start",
        ),
        (PLAN.replace("grpo", "pqt") + "together: yes", "one task at a time"),
        (PLAN.replace("grpo", "solve") + "together: yes", "one task at a time"),
        (PLAN + "together: 2", "True or False"),
    ],
)
def test_a_bad_plan_is_named(write_plan, save_model, text, message):
    save_model()
    with pytest.raises(ValueError, match=message):
        runs_of(write_plan(text))
