import re

import pytest
from nbformat import v4

from bfkit._cli.main import main
from bfkit.lesson import checks, notebook_files
from tests.course.test_student_version import solved_notebook
from tests.course.tools import edit, write, write_course
from tests.notebooks.tools import LESSONS, ROOT, write_lesson


def page_of(tmp_path, *cells):
    notebook_files.write_notebook(tmp_path / "one.ipynb", v4.new_notebook(cells=list(cells)))
    assert main(["handouts", "one.ipynb"]) == 0
    return (tmp_path / "handouts" / "one.html").read_text("utf-8").partition("<body>")[2]


def test_maths_becomes_mathml_but_not_in_code(tmp_path):
    text = "Inline $a_1 *\nb_1$, `$x$`, $5 or $6.\n\n$$\nx\n- y\n$$"
    body = page_of(tmp_path, v4.new_markdown_cell(text))
    assert re.findall(r'<math [^>]*display="(\w+)"', body) == ["inline", "block"]
    assert "<code>$x$</code>, $5 or $6." in body


def test_a_claim_s_code_is_left_out_but_not_its_notice(tmp_path):
    notice = v4.new_output("stream", text="does NOT show")
    claims = v4.new_code_cell("page.claim(wins)", metadata={"tags": ["claims"]}, outputs=[notice])
    body = page_of(tmp_path, claims)
    assert "wins" not in body and "does NOT show" in body


def test_the_student_course_holds_no_line_of_a_solution(tmp_path, capsys):
    assert main(["handouts", str(ROOT), "--student", "--out", str(tmp_path)]) == 0
    assert len(list(tmp_path.glob("*.html"))) == len(LESSONS) + 1
    whole = (tmp_path / "index.html").read_text("utf-8")
    assert not re.findall(r"SOLUTION|href=.[^>:]*\.(md|ipynb)", whole)
    assert "<summary>The answer" in whole and "Warning" not in capsys.readouterr().out
    for path in LESSONS:
        student = notebook_files.read_notebook(tmp_path / "notebooks" / path.name)
        left = re.sub(r"\s", "", "".join(cell.source for cell in student.cells))
        sources = "\n".join(cell.source for cell in notebook_files.read_notebook(path).cells)
        solutions = re.findall(r"# BEGIN SOLUTION(.*?)# END SOLUTION", sources, re.S)
        assert len(solutions) >= 3
        left += re.sub(
            r"\s", "", checks.source_of(checks.file_in(tmp_path / "notebooks", path.stem))
        )
        assert [text for text in solutions if re.sub(r"\s", "", text) in left] == []


def test_student_handouts_spare_edits_and_keep_away_from_solutions(tmp_path, capsys):
    notebook_files.write_notebook(tmp_path / "one.ipynb", solved_notebook())
    command = ["handouts", str(tmp_path / "one.ipynb"), "--out"]
    assert main([*command, str(tmp_path / "full")]) == 0
    assert main([*command, str(tmp_path / "full"), "--student"]) == 2
    assert "shows solutions" in capsys.readouterr().err

    again = [*command, str(tmp_path / "student"), "--student"]
    assert [main(again), main(again)] == [0, 0]
    copy = tmp_path / "student" / "notebooks" / "one.ipynb"
    copy.write_text(copy.read_text().replace("raise NotImplementedError", "return 41"))
    assert main(again) == 2
    assert "return 41" in copy.read_text()


@pytest.mark.parametrize("name", ["index.html", "one.html", "one.pdf"])
def test_a_file_that_bfkit_did_not_write_is_not_replaced(name, tmp_path, capsys):
    notebook_files.write_notebook(tmp_path / "one.ipynb", solved_notebook())
    (site := tmp_path / "site").mkdir()
    (site / name).write_text("my own")
    assert main(["handouts", "one.ipynb", "--student", "--pdf", "--out", "site"]) == 2
    assert name in capsys.readouterr().err
    assert {path.name: path.read_text() for path in site.iterdir()} == {name: "my own"}


@pytest.mark.slow
def test_a_run_is_handed_out_with_its_own_values_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table = "import pandas as pd\nprint(label)\npage.table(pd.DataFrame({label: [label]}), 't')"
    path = write_lesson(tmp_path / "90_small.ipynb", table).rename(tmp_path / "a&amp;b.ipynb")
    assert main(["run", str(path), "-p", "label", "<marquee>", "--out", "run"]) == 0
    assert main(["handouts", "run", "--student"]) == 0
    page = (tmp_path / "handouts-student" / "index.html").read_text("utf-8")
    assert page.count("&lt;marquee&gt;") == 4 and "<marquee" not in page
    assert "a&amp;amp;b" in page


def test_a_missing_browser_is_named_before_anything_is_written(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("BFKIT_BROWSER", "no-such-browser")
    assert main(["handouts", "--pdf", "--out", str(tmp_path / "out")]) == 2
    assert "Chromium, Chrome or Edge" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_pages_follow_the_instructor_s_course(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, _, _ = (write_course(tmp_path, name) for name in ("20_a", "21_b", "22_c"))
    text = '![a "maze"](my%20maze.png) [c](22_c.ipynb#end) [b](21_b.ipynb) [guide](../docs/x.md)'
    edit(first, lambda notebook: notebook.cells.append(v4.new_markdown_cell(text)))
    write(tmp_path / "notebooks" / "my maze.png", b"abc")
    assert main(["handouts", "--student"]) == 0
    write(tmp_path / "notebooks" / "course.toml", 'title = "A <b>"\nlessons = ["22_c", "20_a"]')
    assert main(["handouts", "--student"]) == 0

    out = tmp_path / "handouts-student"
    assert not list(out.rglob("21_b*"))
    page = (out / "20_a.html").read_text("utf-8")
    bar = ["22_c.html", "index.html#contents"]
    assert re.findall(r'<a href="([^"]*)"', page) == [*bar, "22_c.html", *bar]
    assert '<img src="data:image/png;base64,YWJj" alt="a &quot;maze&quot;"' in page
    assert "<title>A &lt;b&gt;</title>" in (out / "index.html").read_text("utf-8")
