"""Whatever takes a path reads it by the same rule."""

import pytest

from bfkit import InputError, bf, rasp, returns, sweep
from bfkit._cli.main import main

TINY = {"size": "tiny", "steps": 1, "progress": False}
# For each file's name: a call that writes it, and one that reads it.
FILES = {
    "rollout.npz": (lambda at: returns.Rollout([1, 2], [0, 1]).save(at), returns.read_rollout),
    "model": (lambda at: bf.Model.untrained().save(at), bf.pretrained),
    "start": (
        lambda at: bf.Model.untrained().save(at),
        lambda at: bf.train("echo", start=at, budget=8),
    ),
    "weights": (lambda at: rasp.compile(rasp.tokens, "a", 1).save(at), rasp.Transformer.load),
    "run.npz": (
        lambda at: bf.train("echo", budget=64).save(at),
        lambda at: bf.train("echo", budget=64, checkpoint=at),
    ),
    "pretrained": (
        lambda at: bf.pretrain(at, programs=[",."], **TINY),
        lambda at: bf.pretrained(f"{at}/model.safetensors"),
    ),
}
READERS = [bf.read_task, bf.read_program, bf.pretrained, rasp.Transformer.load, sweep.read_results]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An empty home, beside a working folder in which nothing may be left."""
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    yield tmp_path / "home"
    assert not list((tmp_path / "work").iterdir())


@pytest.mark.parametrize("name", FILES)
def test_a_tilde_is_the_home_for_writing_and_reading(name, home):
    write, read = FILES[name]
    write(f"~/{name}")
    assert (home / name).exists()
    read(f"~/{name}")


def test_a_tilde_that_no_shell_has_expanded(home):
    assert main(["init", "~/course"]) == 0
    assert main(["handouts", "~/course/notebooks/00_start_here.ipynb", "--out=~/pages"]) == 0
    assert (home / "pages" / "index.html").is_file()


@pytest.mark.parametrize("read", [*READERS, returns.read_rollout])
def test_a_tilde_before_no_user_s_name_is_part_of_a_file_s_name(read):
    with pytest.raises(InputError, match=r"~\$book"):
        read("~$book")  # as Excel names its lock files


@pytest.mark.parametrize("call", [*READERS, *(write for write, _ in FILES.values())])
def test_what_is_no_path_is_named(call):
    with pytest.raises(InputError, match="must be a path, not 3"):
        call(3)
