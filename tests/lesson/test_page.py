import json

import pandas as pd
import pytest

from bfkit import lesson


@pytest.fixture(autouse=True)
def results_go_to_tmp_path(tmp_path, monkeypatch):
    monkeypatch.setenv("BFKIT_LESSON_FOLDER", str(tmp_path))


def test_a_false_claim_fails_at_the_defaults():
    with pytest.raises(AssertionError, match="claims that it learns"):
        lesson.begin("00_start_here", {"seed": 0}).claim(False, "it learns")


def test_a_false_claim_is_denied_with_other_parameters(tmp_path, capsys):
    lesson.begin("00_start_here", {"seed": 1}).claim(False, "it learns")
    assert (
        'does NOT show what the text says of the defaults ("it learns")' in capsys.readouterr().out
    )
    assert json.loads((tmp_path / "summary.json").read_text())["claims"] == {"it learns": False}


def test_a_result_is_kept_as_it_was_and_a_slip_spoils_no_later_one(tmp_path):
    page, rewards = lesson.begin("90_small", {}), [1]
    page.record(rewards=rewards)
    rewards.clear()
    with pytest.raises(TypeError, match="DataFrame"):
        page.record(table=pd.DataFrame())
    page.record(best=2)
    results = json.loads((tmp_path / "summary.json").read_text())["results"]
    assert results == {"rewards": [1], "best": 2}


def test_a_saved_table_keeps_its_labels_and_every_digit(tmp_path):
    frame = pd.DataFrame({"ratio": [0.123456789]}, index=pd.Index(["v1"], name="sequence"))
    lesson.begin("90_small", {}).table(frame, "ratios", digits=2, show=False)
    assert (tmp_path / "ratios.csv").read_text() == "sequence,ratio\nv1,0.123456789\n"


def test_a_shown_table_is_whole_and_escaped(capsys):
    lesson.begin("90_small", {}).table(pd.DataFrame({"program": ["<b>" * 40]}), "programs")
    assert "&lt;b&gt;" * 40 in capsys.readouterr().out


@pytest.mark.parametrize(
    ("namespace", "given", "said"),
    [
        ({"doubler": lambda: ",[->++<]>."}, "doubler", "✓ doubler passes"),
        ({"doubler": ",[->++<]>."}, "doubler", "✗ doubler is ',[->++<]>.', not a function."),
        ({"result": 0.25}, "result", "no brackets or quotes.\n  It was given 0.25.\n  It can"),
        ({"text": "doubler"}, "text", "It was given 'doubler'."),
        ({"other": sorted}, "other", "no check named sorted.\n  It can check: near_miss, doubler"),
    ],
)
def test_check_explains_whatever_it_is_given(namespace, given, said, capsys):
    lesson.begin("01_bf_machine", namespace).check(namespace[given])
    assert said in capsys.readouterr().out


@pytest.mark.parametrize("start", [0, 1], ids=["at its start", "at an extreme"])
def test_a_broken_widget_callback_fails_a_batch_run(monkeypatch, start):
    monkeypatch.setenv("BFKIT_EXTREMES", "1")
    with pytest.raises(ZeroDivisionError):
        lesson.explore(lambda n=start: str(1 / n), n=(0, 5))
