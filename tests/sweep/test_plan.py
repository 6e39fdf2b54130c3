import json

import nbformat
import pytest

from bfkit.bf import settings
from bfkit.sweep import _searches
from tests.mutations import refusals
from tests.notebooks.tools import write_lesson
from tests.sweep.tools import runs_of

PLAN = "tasks: [twice.json]\nmethods: [pqt]\nbudget: 1000\n"


@pytest.fixture
def keys(write_plan):
    return lambda text, *encoding: [run.key for run in runs_of(write_plan(text, *encoding))]


def test_a_method_that_is_listed_twice_gets_the_tasks_of_both(write_plan):
    methods = "[{method: pqt, tasks: [add]}, {method: pqt, tasks: [echo]}]"
    runs = runs_of(write_plan(f"tasks: [add, length, echo]\nmethods: {methods}\nbudget: 1000"))
    assert [run.labels["task"] for run in runs] == ["add", "echo"]


def test_runs_go_seed_by_seed_and_solve_ignores_the_grid(write_plan):
    plan = write_plan(
        "tasks: [add, length]\n"
        "methods: [solve, reinforce, {method: pqt, queue_size: 3}]\n"
        "settings: {sizes: [8, 8], eos: yes}\n"
        "grid: {learning_rate: [1e-3, 1e-4]}\n"
        "seconds: 1\nseeds: [5, 2]"
    )
    runs = runs_of(plan)
    assert [run.labels["seed"] for run in runs] == [5] * 10 + [2] * 10
    assert [run.labels["variant"] for run in runs[:5]] == [
        "solve",
        "reinforce learning_rate=0.001",
        "reinforce learning_rate=0.0001",
        "pqt learning_rate=0.001 queue_size=3",
        "pqt learning_rate=0.0001 queue_size=3",
    ]
    wanted = {"sizes": [8, 8], "eos": True, "learning_rate": 1e-4, "queue_size": 3}
    assert wanted.items() <= runs[4].job["settings"].items()


@pytest.mark.parametrize(
    "change",
    [
        PLAN.replace("1000", "1001"),
        PLAN.replace("pqt", "reinforce"),
        PLAN + "seconds: 5",
        PLAN + "seeds: [1]",
        PLAN + "preset: paper",
        PLAN + "settings: {learning_rate: 0.1234}",
    ],
)
def test_what_decides_a_result_changes_its_key(change, keys):
    assert keys(change) != keys(PLAN)


def test_the_key_follows_cases_presets_and_revisions(write_plan, keys, monkeypatch):
    seen = keys(PLAN)
    task = write_plan(PLAN).with_name("twice.json")
    task.write_text(task.read_text().replace("200", "201"))
    seen += keys(PLAN)
    monkeypatch.setitem(settings.CLASSROOM, "pqt", {"max_length": 7})
    seen += keys(PLAN)
    monkeypatch.setitem(_searches.REVISIONS, "pqt", 99)
    assert len(set(seen + keys(PLAN))) == 4


def test_the_key_ignores_spelling(write_plan, keys):
    before = keys(PLAN)
    task = write_plan(PLAN).with_name("twice.json")
    task.with_name("moved.json").write_text(json.dumps(json.loads(task.read_text()), indent=4))
    respelled = "# Größe\r\nbudget: 1e3\r\nmethods:\r\n- pqt\r\ntasks: moved.json\r\n"
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        assert keys(respelled + "settings: {temperature: 1}", encoding) == before


def test_a_lessons_key_follows_an_input_in_the_working_folder(keys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where the kernel of a local worker would find it
    found = []
    for content in ("one", "two"):
        (tmp_path / "notes.txt").write_text(content)
        found.append(keys("lesson: tiny.ipynb\nparameters: {source: notes.txt}"))
    assert found[0] != found[1]


def test_a_lessons_key_follows_the_data_and_modules_of_its_course(write_plan, keys):
    home = write_plan("").parent
    write_lesson(home / "notebooks/20_mine.ipynb", "import helpers", parameters="file = 'a.txt'")
    (home / "data").mkdir()
    found = set(keys("lesson: notebooks/20_mine.ipynb"))
    for name in ("a.txt", "data/b.txt", "notebooks/helpers.py"):
        (home / name).write_text("1")
        found.update(keys("lesson: notebooks/20_mine.ipynb"))
    assert len(found) == 4


def test_a_lessons_key_follows_its_code_and_inputs_but_not_its_prose(write_plan, keys):
    text = "lesson: tiny.ipynb\nparameters: {source: inputs, loud: no}"
    home = write_plan(text).parent
    (home / "inputs").mkdir()
    (home / "inputs" / "a.txt").write_text("one")
    first = keys(text)
    notebook = nbformat.read(home / "tiny.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_markdown_cell("More words."))
    nbformat.write(notebook, home / "tiny.ipynb")
    assert keys(text.replace("no}", "false, gamma: 5e-1}")) == first
    (home / "inputs" / "a.txt").write_text("two")
    second = keys(text)
    notebook.cells.append(nbformat.v4.new_code_cell("gamma = 0"))
    nbformat.write(notebook, home / "tiny.ipynb")
    assert len({*first, *second, *keys(text), *keys(text.replace("no}", "yes}"))}) == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a plan holds"),
        ("- add", "a plan holds"),
        (PLAN + "seed: 1", "Did you mean 'seeds'"),
        (PLAN.replace("twice.json", "revers"), "Did you mean 'reverse'"),
        (PLAN.replace("twice.json", "absent.csv"), "absent.csv"),
        (PLAN.replace("twice.json", "all, add"), "'add' twice"),
        (PLAN.replace("twice.json", "3"), "each task must be"),
        (PLAN.replace("pqt", "pqt, pqt"), "'pqt' twice"),
        (PLAN.replace("pqt", "dpo"), "unknown method 'dpo'"),
        (PLAN.replace("pqt", ""), "methods needs at least one"),
        (PLAN.replace("pqt", "{pqt: {eos: true}}"), "own settings as"),
        (
            PLAN.replace("pqt", "solve") + "settings: {eos: true}",
            "none of the plan's methods uses eos",
        ),
        (PLAN.replace("pqt", "grpo, random") + "grid: {queue_weight: [1]}", "uses queue_weight"),
        (PLAN.replace("pqt", "genetic") + "start: pretrained", "uses start"),
        (PLAN.replace("pqt", "pqt, {method: grpo, elites: 1}"), "grpo does not use elites"),
        (PLAN.replace("1000", "1,000"), "budget must be a whole number.*'1,000'"),
        (PLAN.replace("budget: 1000", ""), "give each run a limit"),
        (PLAN + "seconds: 1:30", "seconds must be a number.*'1:30'"),
        (PLAN + "seeds: 0", "seeds.*not 0"),
        (PLAN + "seeds: [1, 1.0]", "seeds lists 1 twice"),
        (PLAN + "preset: papr", "Did you mean 'paper'"),
        (PLAN + "settings: {learning_rat: 1}", "Did you mean 'learning_rate'"),
        (PLAN + "settings: {learning_rate: [1, 2]}", "learning_rate must be.*under `grid:`"),
        (PLAN + "settings: {batch_size: 2000}", "budget must be.*at least 2000"),
        (PLAN + "settings: [eos]", "settings must hold"),
        (PLAN + "grid: {seed: [1, 2]}", "seed is no setting"),
        (PLAN + "settings: {eos: true}\ngrid: {eos: [true]}", "both fixed and in the grid"),
        (PLAN + "seeds: 60000\ngrid: {eos: [true, false]}", "120,000 runs"),
        ("lesson: 99", "unknown lesson '99'"),
        ("lesson: tiny.ipynb\ntasks: all", "unknown entry for a lesson's plan 'tasks'"),
        ("lesson: tiny.ipynb\ngrid: {gama: [1]}", "Did you mean 'gamma'"),
        ("lesson: tiny.ipynb\ngrid: {gamma: [high]}", "gamma must be a number"),
        ("lesson: tiny.ipynb\ngrid: {seed: [1]}\nseeds: 2", "not both"),
    ],
)
def test_a_bad_plan_names_its_fault(text, message, write_plan):
    with pytest.raises(ValueError, match=f"plan.yaml: .*{message}"):
        runs_of(write_plan(text))


def test_a_mutated_plan_is_read_or_briefly_refused(tmp_path):
    raw = b"tasks: [add]\nmethods: [&a {method: pqt, sizes: [8]}, {<<: *a, eos: yes}]\n"
    raw += b"budget: 2e3\nseeds: [1, 2]\ngrid:\n  temperature: [1, 0.5]\n"
    (tmp_path / "plan.yaml").write_bytes(raw)
    assert len(runs_of(tmp_path / "plan.yaml")) == 8
    assert refusals(runs_of, tmp_path / "plan.yaml", raw) > 100
