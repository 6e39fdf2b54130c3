import re

import pytest
from nbformat import v4

from bfkit._course.student_version import student_version

SOLVED = "def answer():\n    # BEGIN SOLUTION\n    return 6 * 7\n    # END SOLUTION"


def solved_notebook(source=SOLVED, tags=("solution",)):
    printed = v4.new_output("stream", text="42\n")
    cells = [
        v4.new_code_cell(source, metadata={"tags": list(tags), "note": "42"}, id="a"),
        v4.new_code_cell("print(answer())", outputs=[printed], id="b"),
    ]
    return v4.new_notebook(cells=cells, metadata={"widgets": {"state": "42"}})


def test_no_solution_is_left_in_source_outputs_or_metadata():
    student = student_version(solved_notebook(), "lesson")
    assert "raise NotImplementedError" in student.cells[0].source
    assert not re.search(r"42|6 \* 7", repr(student))


@pytest.mark.parametrize(
    ("source", "tags", "message"),
    [
        (SOLVED, ["soluton"], "Did you mean 'solution'"),
        (SOLVED, [], "needs the tag"),
        (SOLVED.replace("END SOLUTION", "END SOLUTON"), ["solution"], "END SOLUTION"),
        ("def answer():\n    return 42", ["solution"], "BEGIN SOLUTION"),
    ],
)
def test_a_slip_that_would_leak_a_solution_is_refused(source, tags, message):
    with pytest.raises(ValueError, match=message):
        student_version(solved_notebook(source, tags), "lesson")


def prose(source, **more):
    notebook = v4.new_notebook(cells=[v4.new_markdown_cell(source, **more)])
    return student_version(notebook, "lesson", hide_answers=True).cells[0]


@pytest.mark.parametrize(
    "answer",
    [
        "<details><summary>The answer</summary>\n\n42\n\n</details>",
        "<DETAILS open>\n<summary><b>Show solution</b></summary>42</DETAILS>",
        "<details><summary>Answers</summary><details><summary>a</summary>42</details>42</details>",
        "<details><summary>_Solution_</summary>42</details>",
        "<!-- They will say 41.\nIt is 42. -->",
    ],
)
def test_an_answer_in_prose_goes_and_a_hint_stays(answer):
    hint = "<details><summary>A hint</summary>The answer is even.</details> `<!-- shown -->`"
    left = prose(f"Predict.\n\n{answer}\n\n{hint}\n\n{answer}\n\nOn we go.").source
    assert left.split() == f"Predict. {hint} On we go.".split()


def test_an_answer_that_is_never_closed_is_refused():
    with pytest.raises(ValueError, match="never closed"):
        prose("<details><summary>The answer</summary>42<details>")


def test_a_written_solution_goes_with_its_picture():
    source = "![](attachment:a%20b.png)\n# BEGIN SOLUTION\n42 ![](attachment:c.png)\n# END SOLUTION"
    pictures = {name: {"image/png": ""} for name in ("a b.png", "c.png")}
    cell = prose(source, attachments=pictures, metadata={"tags": ["solution"]})
    assert "42" not in cell.source and list(cell.attachments) == ["a b.png"]


def test_outputs_that_follow_from_an_answer_go_and_others_stay():
    cleared = {
        "found = [answer()]": True,
        "kept = []; table = {}": False,
        "kept.append(found); table[0] = found": True,
        "def show():\n    other = kept": True,
        "show()": True,
        "print('answer', other)": False,
        "%time timed = table": True,
        "print(timed)": True,
    }
    notebook = solved_notebook()
    notebook.cells[1:] = [v4.new_code_cell(c, outputs=notebook.cells[1].outputs) for c in cleared]
    student = student_version(notebook, "lesson")
    assert {cell.source: not cell.outputs for cell in student.cells[1:]} == cleared


@pytest.mark.parametrize("magic", ["", "%%time\n"])
def test_an_output_goes_however_it_reaches_the_answer(magic):
    notebook = solved_notebook(magic + SOLVED)
    notebook.cells.insert(0, v4.new_code_cell("def experiment():\n    return answer()"))
    notebook.cells.append(v4.new_code_cell("experiment()", outputs=notebook.cells[-1].outputs))
    assert not any(cell.outputs for cell in student_version(notebook, "lesson").cells)


def test_a_solution_outside_a_function_does_not_stop_the_notebook():
    notebook = solved_notebook("answer = None\n# BEGIN SOLUTION\nanswer = 42\n# END SOLUTION")
    namespace = {}
    exec(student_version(notebook, "lesson").cells[0].source, namespace)
    assert namespace["answer"] is None


def test_a_folded_solution_goes_even_where_answers_stay():
    answer, solution = (
        f"<details><summary>{w}</summary>42</details>" for w in ("Answer", "Solution")
    )
    notebook = v4.new_notebook(cells=[v4.new_markdown_cell(answer + solution)])
    assert student_version(notebook, "lesson").cells[0].source == answer
