"""Lesson 07 on a reader's own file."""

import pytest
from nbformat import v4

from tests.notebooks.test_readers import printed, run  # noqa: F401
from tests.returns.readers.test_structure import log

pytestmark = pytest.mark.slow


def skip_to_your_data(*between):
    def edit(cells):
        helpers = next(cell for cell in cells if "def in_words" in cell.source)
        helpers.source = helpers.source.partition("maze = ")[0]
        (yours,) = (cell for cell in cells if "returns.read_rollout(\n" in cell.source)
        cells[3:] = [helpers, *map(v4.new_code_cell, between), yours]

    return edit


def test_07_audits_the_file_that_is_set_now(run, tmp_path):  # noqa: F811
    (tmp_path / "mine.csv").write_text("reward,done\n0,0\n1,1\n")
    later = skip_to_your_data("import pathlib; rollout = pathlib.Path('mine.csv')")
    results = run("07", {"env_id": ""}, later)["results"]
    assert (results["source"], results["steps_audited"]) == ("mine.csv", 2)
    assert "No verdict on mine.csv: too few episodes" in printed(tmp_path)


def test_07_messages_name_the_lessons_parameters(run, tmp_path):  # noqa: F811
    log(0).rename(columns={"reward": "pay", "cut": "quux"}).to_csv(tmp_path / "mine.csv")
    given = {"rollout": "mine.csv", "env_id": "", "columns": "reward=pay"}
    results = run("07", given, skip_to_your_data())["results"]
    assert not any(results["verdicts"].values()) and 'ignore="quux"' in printed(tmp_path)
