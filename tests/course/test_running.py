import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from nbformat import v4
from papermill import PapermillExecutionError

from bfkit import lesson
from bfkit._cli.main import main
from bfkit._course.running import refresh
from bfkit.lesson import notebook_files
from tests.course.tools import papermill, work, write
from tests.notebooks.tools import nbval, write_lesson

pytestmark = pytest.mark.slow

FIGURE = """import matplotlib.pyplot as plt
figure, axes = plt.subplots()
axes.plot([0, size])
page.figure(figure, "line", alt="A line.")
"""


def summaries(folder):
    return [json.loads(path.read_text("utf-8")) for path in sorted(folder.rglob("summary.json"))]


def test_a_plain_papermill_batch_gets_its_types_and_can_be_gathered(tmp_path, warm_kernels):
    path = write_lesson(tmp_path / "90_small.ipynb", "page.record(twice=2 * size, rate=1 / size)")
    (out := tmp_path / "out [1]").mkdir()
    others = ["-p", "quick", "false", "-y", "rate: 5e-1"]
    papermill(path, out / "4.ipynb", "-p", "size", "4e0", *others)
    with pytest.raises(PapermillExecutionError):
        papermill(path, out / "0.ipynb", "-p", "size", "0e0", *others)
    runs = lesson.gather(out)
    assert runs.status.tolist() == ["failed", "done"] and "ZeroDivisionError" in runs.error[0]
    assert runs.loc[1, ["size", "rate", "twice", "result_rate"]].tolist() == [4, 0.5, 8, 0.25]
    assert runs.quick.tolist() == [False, False] and runs["size"].dtype == int
    assert runs.folder.nunique() == 2 and f"go to {runs.folder[1]}" in (out / "4.ipynb").read_text()
    shutil.rmtree(runs.folder[1])
    assert lesson.gather([out / "4.ipynb", path]).status.tolist() == ["missing"] * 2
    with pytest.raises(lesson.InputError, match="no notebook at"):
        lesson.gather(tmp_path / "none")


def test_plain_papermill_fails_on_a_misspelled_parameter(tmp_path, warm_kernels):
    path = write_lesson(tmp_path / "90_small.ipynb")
    with pytest.raises(PapermillExecutionError, match="parameter 'sise'. Did you mean 'size'"):
        papermill(path, "out.ipynb", "-p", "sise", "3")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["90", "-p", "sise", "3"], "Did you mean 'size'?"),
        (["small", "-p", "size", "many"], "size must be a whole number, not 'many'"),
        (["90", "-p", "rate", "-1e-3"], "rate must be a number from 0 to 1, not -0.001"),
        (["90", "-p", "size", "-[+]"], "size must be a whole number, not '-[+]'"),
        (["90", "--timeout", "0"], "--timeout must be a whole number of at least 1, not 0"),
        (["90_smal"], "Did you mean '90_small'?"),
    ],
)
def test_bad_input_exits_2_with_its_cause(tmp_path, capsys, arguments, message):
    write_lesson(tmp_path / "90_small.ipynb")
    assert main(["run", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_two_runs_at_once_keep_their_own_results(tmp_path, warm_kernels):
    path = write_lesson(tmp_path / "90_small.ipynb", FIGURE)
    before = path.read_bytes()
    command, labels = ["run", "--out", "a {b}", "-p", "label"], ['"; $HOME \\', "007"]
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(main, [[*command, label] for label in labels])) == [0, 0]
    assert {found["parameters"]["label"] for found in summaries(tmp_path / "a {b}")} == {*labels}
    assert len(list(tmp_path.rglob("line.png"))) == len(list(tmp_path.rglob("index.html"))) == 2
    assert path.read_bytes() == before
    assert set(lesson.gather(tmp_path / "a*" / "*" / "*.ipynb").label) == {*labels}


def test_each_lesson_gets_its_own_parameters_on_our_own_interpreter(tmp_path, monkeypatch):
    spec = '{"argv": ["no-such-python"], "language": "python"}'
    write(tmp_path / "jupyter/kernels/python3/kernel.json", spec)
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path / "jupyter"))
    for name, code in [("90_a", "size = 2"), ("91_b", "other = 2")]:
        cells = [v4.new_code_cell(f"{code}  # lesson.begin(", metadata={"tags": ["parameters"]})]
        cells.append(v4.new_code_cell(f"import sys; assert sys.prefix == {sys.prefix!r}"))
        notebook_files.write_notebook(tmp_path / f"{name}.ipynb", v4.new_notebook(cells=cells))
    assert main(["run", "-p", "size", "1e3"]) == 0
    assert lesson.gather("runs")["size"].fillna(0).tolist() == [1000, 0]


def test_a_lesson_imports_the_module_beside_it_from_any_folder(tmp_path):
    write(tmp_path / "notebooks/90_a.ipynb", work("from helpers import TWO; assert TWO == 2"))
    write(tmp_path / "notebooks/helpers.py", "TWO = 2")
    assert main(["run", "90"]) == 0


def test_a_failed_lesson_exits_1_and_the_next_still_runs(tmp_path, capsys):
    write(tmp_path / "90_hangs.ipynb", work("import time; time.sleep(600)"))
    write(tmp_path / "91_buggy.ipynb", work("raise ValueError('a bug, and not bad input')"))
    write(tmp_path / "92_fine.ipynb", work("pass"))
    write(tmp_path / "93_assignment_big.ipynb", work("pass"))
    assert main(["run", "--out", "out", "--timeout", "3"]) == 1
    hangs, buggy, fine, *_ = capsys.readouterr().out.splitlines()
    assert hangs == "[1/3] FAILED 90_hangs: a cell ran past --timeout 3 s"  # and no assignment
    assert buggy.startswith("[2/3] FAILED 91_buggy: ValueError")
    assert fine.startswith("[3/3] 92_fine")


def test_refresh_is_steady_and_a_wrong_number_fails_nbval(tmp_path, warm_kernels):
    path = write_lesson(tmp_path / "notebooks" / "90_small.ipynb", "print(size * 21)", FIGURE)
    figure = tmp_path / "figures" / "90_line.png"
    refresh(path)
    first = path.read_bytes(), figure.read_bytes()
    refresh(path)
    assert (path.read_bytes(), figure.read_bytes()) == first

    notebook = notebook_files.read_notebook(path)
    assert notebook.cells[2].outputs[0].text == "42\n"
    notebook.cells[2].outputs[0].text = "43\n"
    notebook_files.write_notebook(path, notebook)
    status, report = nbval(path, tmp_path / "runs")
    assert status == 1 and "Cell 2: Cell outputs differ" in report
