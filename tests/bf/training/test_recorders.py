import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

from bfkit import InputError, bf
from tests.bf.oracles import plain_passes

SMALL = {"sizes": [5], "max_length": 12, "batch_size": 16}
EASY = bf.Task("first", 256, [([3, 1], [3]), ([9], [9])])


def events(folder):
    return EventAccumulator(str(folder), {"scalars": 0, "histograms": 0, "tensors": 0}).Reload()


def test_tensorboard_reads_the_history_the_programs_and_the_weights(tmp_path):
    result = bf.train(
        "reverse", "reinforce+pqt", budget=300, replay_alpha=0.25, workers=2, tensorboard=tmp_path,
        **SMALL,
    )  # fmt: skip
    read, history = events(tmp_path), result.history
    assert set(read.Tags()["scalars"]) == set(history) - {"programs_run"}
    for name in read.Tags()["scalars"]:
        assert [point.step for point in read.Scalars(name)] == history.programs_run.tolist()
        assert [point.value for point in read.Scalars(name)] == pytest.approx(list(history[name]))

    texts = read.Tensors("best_program")
    assert read.SummaryMetadata("best_program").plugin_data.plugin_name == "text"
    assert [text.step for text in texts] == result.improvements.programs_run.tolist()
    shown = markdown_to_safe_html(texts[-1].tensor_proto.string_val[0])
    assert f"<code>{result.program.replace('<', '&lt;').replace('>', '&gt;')}" in shown

    histograms = [point.histogram_value for point in read.Histograms("importance_weights")]
    assert [each.max for each in histograms] == history.importance_max.tolist()
    assert all(sum(each.bucket) == each.num == 16 for each in histograms)
    assert np.ptp(history.importance_max) > 0


def test_a_resumed_run_replaces_the_events_that_its_checkpoint_lost(tmp_path):
    saved, options = tmp_path / "run.npz", SMALL | {"tensorboard": tmp_path / "events"}
    bf.train("reverse", budget=64, checkpoint=saved, **options)
    early = saved.read_bytes()
    bf.train("reverse", budget=128, checkpoint=saved, **options)
    saved.write_bytes(early)
    bf.train("reverse", budget=160, checkpoint=saved, **options)
    steps = [point.step for point in events(tmp_path / "events").Scalars("reward_mean")]
    assert steps == list(range(16, 161, 16))


def test_without_tensorboard_the_message_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboard.compat.proto.event_pb2", None)
    with pytest.raises(InputError, match="pip install tensorboard"):
        bf.train("reverse", budget=64, tensorboard=tmp_path)


def test_solutions_are_in_the_file_as_they_are_found_and_only_once(tmp_path):
    path, counts = tmp_path / "new" / "found.txt", []
    options = {"max_length": 4, "stop_on_success": False, "solutions_file": path}
    result = bf.train(
        EASY, "random", budget=2000, **options,
        callback=lambda _: counts.append(len(path.read_text().splitlines())),
    )  # fmt: skip
    heading, *programs = path.read_text().splitlines()
    assert heading == "# bfkit solutions 1" and programs == result.solutions.program.tolist()
    assert 1 < counts[0] < counts[-1] and all(plain_passes(code, EASY.cases) for code in programs)

    path.write_bytes(edited := b"\xef\xbb\xbf" + "\r\n".join([heading, *programs, "mine"]).encode())
    more = bf.train(EASY, "random", budget=6000, **options).solutions.program.tolist()
    assert path.read_bytes().startswith(edited)
    assert path.read_text("utf-8-sig").splitlines() == [
        heading,
        *programs,
        "mine",
        *more[len(programs) :],
    ]


def test_an_initial_program_that_ends_the_run_is_in_the_file(tmp_path):
    options = {"initial_programs": [",."], "max_length": 2, "solutions_file": tmp_path / "found"}
    assert bf.train(EASY, "pqt", **options).history.empty
    assert (tmp_path / "found").read_text().splitlines()[1:] == [",."]


@pytest.mark.parametrize("name", ["solutions_file", "tensorboard"])
def test_somebody_elses_file_is_left_alone(name, tmp_path):
    (path := tmp_path / "cases.csv").write_text("input,output\n")
    for wrong in (path, True):
        with pytest.raises(InputError, match="cases.csv|must be a path"):
            bf.train(EASY, "random", budget=200, **{name: wrong})
    assert path.read_text() == "input,output\n"
