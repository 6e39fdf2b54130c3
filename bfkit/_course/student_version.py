"""The student's version of a lesson and of its checks: no trace of a solution or an oracle."""

import ast
import copy
import functools
import io
import json
import re
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any
from urllib.parse import unquote

import cloudpickle
from nbformat import NotebookNode, from_dict

from bfkit._course.statements import needed, statements
from bfkit._support import validate
from bfkit.errors import InputError
from bfkit.lesson import checks, exercises
from bfkit.lesson.notebook_files import code_cells, tags
from bfkit.lesson.values import decode, encode

TAGS = ["parameters", "injected-parameters", "solution", "written", "claims", "nbval-ignore-output"]
STUB = "raise NotImplementedError  # replace this line with your answer"
PROSE_STUB = "*Your answer:*"

_SOLUTION = re.compile(r"^([ \t]*)# BEGIN SOLUTION *\n.*?^[ \t]*# END SOLUTION *$", re.M | re.S)
_MARKER = re.compile(r"(#|<!--)\s*(BEGIN|END)\W*SOL", re.I)
_DETAILS = re.compile(r"<(/?)details\b[^>]*>", re.I)
# Code comes first, so that a comment or a link shown as an example stays.
_CODE = r"(```.*?```|`[^`\n]*`)"
_LINK = rf"{_CODE}|(?<!!)\[([^][]*)\]\((?!\w+:|#)(?:\./)?([^()#\s]*\.(?:ipynb|md))(?:#[^()\s]*)?\)"

_TABLES = {"EXERCISES", "RETIRED"}
_WITHHELD = ast.parse("lambda *_: None", mode="eval").body


def _stubbed(cell: NotebookNode, where: str) -> str:
    """A slip in a tag or a marker would leak an answer, so each is refused."""
    for tag in tags(cell):
        validate.choice(f"tag in {where}:", tag, TAGS)
    if cell.cell_type == "code":  # outside a function, a raise would stop the notebook
        source = _SOLUTION.sub(lambda at: at[1] + STUB if at[1] else "# your answer", cell.source)
    else:
        source = _SOLUTION.sub(PROSE_STUB, cell.source)
    if _MARKER.search(source) or (source != cell.source) != ("solution" in tags(cell)):
        raise InputError(
            f"{where}: a solution needs the tag 'solution' on its cell, and the lines "
            "'# BEGIN SOLUTION' and '# END SOLUTION' around it"
        )
    return source


def _without_folded(prose: str, words: str, where: str) -> str:
    """Drop HTML comments, and each folded block that has one of the `words` in its summary."""
    prose = re.sub(rf"{_CODE}|<!--.*?-->", lambda found: found[1] or "", prose, flags=re.S)
    summary = re.compile(
        rf"\s*<summary\b((?!</summary).)*?(?<![a-z])({words})s?(?![a-z])", re.I | re.S
    )
    kept, start, depth = [], 0, 0
    for tag in _DETAILS.finditer(prose):
        if depth:
            depth, start = depth + (-1 if tag[1] else 1), tag.end()
        elif not tag[1] and summary.match(prose, tag.end()):
            kept.append(prose[start : tag.start()].rstrip())
            depth = 1
    if depth:
        raise InputError(f"{where}: a <details> is never closed by </details>")
    return "".join([*kept, prose[start:]])


def unlinked(notebook: NotebookNode, present: Container[str]) -> NotebookNode:
    """A copy in which each link to a notebook or a page that is not `present` is plain text."""

    def kept(link: re.Match[str]) -> str:
        return link[0] if link[1] or unquote(link[3]) in present else link[2]

    notebook = copy.deepcopy(notebook)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(_LINK, kept, cell.source, flags=re.S)
    return notebook


def student_version(notebook: NotebookNode, name: str, hide_answers: bool = False) -> NotebookNode:
    """With `hide_answers`, the folded answers to predictions go too."""
    student = copy.deepcopy(notebook)
    kernel = {key: notebook.metadata.get(key, {}) for key in ("kernelspec", "language_info")}
    student.metadata = from_dict(kernel)
    every = statements(code_cells(student))
    for end, statement in enumerate(every, 1):  # an output that follows from a solution goes
        sources = needed(every[:end], [], [statement])
        if any("solution" in tags(student.cells[source.cell - 1]) for source in sources):
            cell = student.cells[statement.cell - 1]
            cell.outputs, cell.execution_count = [], None
    for number, cell in enumerate(student.cells, 1):
        cell.source = _stubbed(cell, where := f"{name}, cell {number}")
        if cell.cell_type != "code":
            cell.source = _without_folded(cell.source, "solution" + "|answer" * hide_answers, where)
        for picture in list(cell.get("attachments", {})):
            if f"attachment:{picture}" not in unquote(cell.source):
                del cell.attachments[picture]
        kept = [tag for tag in tags(cell) if tag != "solution"]
        folded = {"jupyter": {"source_hidden": True}} if "claims" in kept else {}
        cell.metadata = from_dict({"tags": kept, **folded} if kept else {})
    return student


class Parcel(cloudpickle.Pickler):
    """A pickle of the grader's own objects, with only the functions and globals that they use."""

    def __init__(self, *contents: object) -> None:
        self.functions: list[FunctionType] = []
        super().__init__(buffer := io.BytesIO())
        self.dump(contents)
        self.pickled = buffer.getvalue()

    def reducer_override(self, part: Any) -> Any:
        if isinstance(part, FunctionType):
            self.functions.append(part)
        if hasattr(part, "cache_info") and hasattr(part, "__wrapped__"):  # else pickled by its name
            return functools.cache, (part.__wrapped__,)
        return super().reducer_override(part)


def _lambdas(functions: Iterable[Any]) -> set[tuple[int, tuple[str, ...]]]:
    """The line and the arguments of each, by which its source is found."""
    codes = [each.__code__ for each in functions if isinstance(each, FunctionType)]
    return {(code.co_firstlineno, code.co_varnames[: code.co_argcount]) for code in codes}


class _Withholder(ast.NodeTransformer):
    """Blanks each oracle; where the tables are made, also each function that is not `used`."""

    def __init__(self, used: list[FunctionType], oracles: list[Any], defined: set[str]) -> None:
        self._used, self._oracles = _lambdas(used), _lambdas(oracles)
        self._unused = defined - {function.__code__.co_name for function in used}
        self.in_table = False

    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case ast.keyword("oracle"):
                return ast.keyword("oracle", _WITHHELD)
            case ast.Lambda(arguments):
                place = node.lineno, tuple(each.arg for each in arguments.args)
                is_secret = self.in_table or place in self._oracles
                return _WITHHELD if is_secret and place not in self._used else node
            case ast.Name(name) if self.in_table and name in self._unused:
                return _WITHHELD
            case ast.Call(called, given):
                if ast.unparse(called).endswith("Exercise") and len(given) > 2:
                    given[2] = _WITHHELD
                self.generic_visit(node)
                node.func = called
                return node
        return self.generic_visit(node)


def _if_plain(inputs: list[Any]) -> list[Any] | None:
    """The inputs, if a recording gives them back as they are."""
    with suppress(TypeError):
        if repr(decode(encode(inputs))) == repr(inputs):
            return inputs
    return None


def without_oracles(path: Path) -> str:
    """A file of checks with recorded values for its oracles. It warns of each that has to stay.

    Of the code there stays what judges and `observe` need, and `inputs` that are not plain data.
    """
    source, known = checks.source_of(path), checks.read_checks(path, retired=True)
    if "\nRECORDED = " in source:
        return source
    recorded, kept = {}, []
    for name, exercise in known.items():
        given, results = map(list, zip(*exercises.cases_of(name, exercise, 0)))
        recorded[name] = encode([inputs := _if_plain(given), results if exercise.oracle else None])
        kept += [exercise.judge, exercise.observe, None if inputs else exercise.inputs]
    used = [each for each in Parcel(kept).functions if each.__code__.co_filename == str(path)]

    trees = ast.parse(source).body
    functions = {tree.name for tree in trees if isinstance(tree, ast.FunctionDef)}
    withholder = _Withholder(used, [exercise.oracle for exercise in known.values()], functions)
    for tree, statement in zip(trees, statements({0: source})):
        withholder.in_table = bool(statement.changes & _TABLES)
        withholder.visit(tree)
    left = needed(statements(dict(enumerate(map(ast.unparse, trees)))), _TABLES)
    code = "\n".join(statement.code for statement in left)
    try:
        exec(code, {"__name__": __name__, "__file__": str(path)})
    except Exception as error:  # the file is an instructor's input
        raise InputError(f"{path} fails without its oracles ({error!r}): call none in it") from None
    record = json.dumps({"format_version": checks.RECORDED_FORMAT, "exercises": recorded})
    defined = set().union(*(statement.changes for statement in left))
    for name, exercise in known.items():
        if exercise.oracle in used or getattr(exercise.oracle, "__name__", "") in defined:
            print(f"Warning: students can read {name}'s oracle, since {path} needs it elsewhere.")
    return f"{code}\nRECORDED = {record!r}\n"
