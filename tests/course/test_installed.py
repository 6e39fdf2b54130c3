"""The package away from its checkout: built as a wheel, and copied out by `bfkit init`."""

import os
import subprocess
import sys
import zipfile

import pytest

from bfkit._course import confinement
from tests.course.tools import table, write
from tests.course.tools import work as submission
from tests.notebooks.tools import LESSONS, ROOT, write_lesson


@pytest.mark.slow
def test_the_wheel_runs_a_course_in_an_empty_folder(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", str(tmp_path)]
    subprocess.run(build, cwd=ROOT, check=True)
    site, work = tmp_path / "site packages", tmp_path / "my course"
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(site)
    # A file in its place makes each __pycache__ unwritable, even for root.
    for package in site.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    installed = set(site.rglob("*"))
    environment = {**os.environ, "PYTHONPATH": str(site), "XDG_CACHE_HOME": str(tmp_path / "cache")}

    def python(*arguments, cwd=tmp_path):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.check_output(command, cwd=cwd, env=environment, text=True)

    assert python("-c", "import bfkit; print(bfkit.__file__)").startswith(str(site))
    python("-m", "bfkit", "init", work)
    for folder in ("notebooks", "data"):
        for path in (work / folder).rglob("[!.]*.*"):
            assert path.read_bytes() == (ROOT / path.relative_to(work)).read_bytes()
    assert len(list(work.glob("notebooks/*.ipynb"))) == len(LESSONS)
    assert len(list(work.glob("notebooks/checks/*.py"))) == len(LESSONS)

    reads = "assert lesson.data('paper_results.csv').stat().st_size"
    write_lesson(work / "notebooks" / "90_small.ipynb", reads)
    (work / "data" / "paper_results.csv").unlink()

    # A submission gets the package, which it must compile itself, but not the lessons in it.
    peeks = f"""import bfkit, os
from bfkit import bf
def expected_reward(policy, chances):
    assert bfkit.__file__.startswith({str(site)!r}) and bf.run("+.").output == [1]
    return policy @ chances
def updated_average(average, count, reward):
    open(os.path.dirname(bfkit.__file__) + "/course/notebooks/{LESSONS[0].name}")
    return (average * count + reward) / (count + 1)
"""
    write(tmp_path / "class" / "ada.ipynb", submission(peeks, lesson=LESSONS[0].stem))
    is_confined = bool(confinement.available())
    commands = [["run", "90"], ["grade", "../class", *["--unconfined"] * (not is_confined)]]
    both = f"from bfkit._cli.main import main; assert not any(map(main, {commands}))"
    assert "index.html" in python("-c", both, cwd=work)
    (row,) = table(tmp_path / "class" / "grades.csv")
    assert row["00_expected_reward"] == "passed"
    assert row["00_updated_average"] == ("failed" if is_confined else "passed")
    assert set(site.rglob("*")) == installed
