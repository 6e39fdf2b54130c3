"""Code as top-level statements, and which of them a name depends on."""

import ast
import dis
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import CodeType
from typing import NamedTuple

from IPython.core.inputtransformer2 import TransformerManager


class Statement(NamedTuple):
    cell: int
    code: str
    reads: frozenset[str]  # global names, also inside its functions
    changes: frozenset[str]  # what it binds, or may change in place; `*` for what cannot be told


def _own_names(code: CodeType, *operations: str) -> set[str]:
    return {step.argval for step in dis.get_instructions(code) if step.opname in operations}


def _names(code: CodeType, *operations: str) -> set[str]:
    """The names that the code, or a function inside it, gives to one of these operations."""
    inner = [_names(each, *operations) for each in code.co_consts if isinstance(each, CodeType)]
    return _own_names(code, *operations).union(*inner)


def _root(node: ast.AST) -> str:
    return re.split(r"\W", ast.unparse(node))[0]


def _changed_in_place(tree: ast.AST, modules: set[str]) -> Iterator[str]:
    """The `x` of `x[0] = …` and `x.a = …`, and of `x.add(…)` and `fill(x)` as statements."""
    for node in ast.walk(tree):
        match node:
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                yield _root(node)
            case ast.Expr(ast.Call(ast.Attribute(owner, method))):
                if _root(owner) not in modules or method == "seed":
                    yield _root(owner)
            case ast.Expr(ast.Call(ast.Name(name), given)) if name not in ("print", "display"):
                yield from map(ast.unparse, given)


def statements(cells: Mapping[int, str]) -> list[Statement]:
    """The statements of numbered cells. A cell that is no Python counts as one."""
    found = []
    modules = {"page", "super"}  # calling their functions changes nothing that an answer reads
    effects: dict[str, set[str]] = {}  # the globals that a call of each function may change
    for number, source in cells.items():
        try:
            trees = ast.parse(TransformerManager().transform_cell(source)).body
            texts = [ast.unparse(tree) for tree in trees]
            codes = [compile(t, "", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT) for t in texts]
        except (SyntaxError, ValueError, RuntimeError, MemoryError):
            found.append(Statement(number, source, frozenset(), frozenset("*")))
            continue
        for tree, text, code in zip(trees, texts, codes):
            reads = _names(code, "LOAD_NAME", "LOAD_GLOBAL")
            if reads & {"get_ipython", "exec", "eval", "globals"}:  # they take names in strings
                reads |= set(re.findall(r"\w+", text))
            binds = _own_names(code, "STORE_NAME")
            changed = set(_changed_in_place(tree, modules)) & reads | _names(code, "STORE_GLOBAL")
            changed = changed.union(*(effects.get(name, ()) for name in reads))
            match tree:
                case ast.FunctionDef(name) | ast.ClassDef(name):
                    effects[name], changed = changed, set()
                case ast.Import(names) | ast.ImportFrom(_, names):
                    modules |= binds
                    binds |= {"*"} & {alias.name for alias in names}
                case _ if "get_ipython" in reads:  # a magic
                    binds.add("*")
            found.append(Statement(number, text, frozenset(reads), frozenset(binds | changed)))
    return found


def needed(
    every: Sequence[Statement], names: Iterable[str], chosen: Iterable[Statement] = ()
) -> list[Statement]:
    """In order: the `chosen` statements, and all that they or the `names` may depend on."""
    kept, wanted = set(chosen), {"*", *names}
    while True:
        wanted = wanted.union(*(statement.reads for statement in kept))
        if not (more := {each for each in every if each.changes & wanted} - kept):
            return [statement for statement in every if statement in kept]
        kept |= more
