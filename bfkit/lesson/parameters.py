"""A lesson's parameters: their names and types come from the literals of its parameters cell.

papermill only warns of a misspelled name, and passes `false`, `[1,2]` and YAML's `1e-4` as text.
"""

import ast
import difflib
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ruamel.yaml import YAML, YAMLError

from bfkit._support import validate
from bfkit._support.frontend import is_live
from bfkit.errors import InputError
from bfkit.lesson import notebook_files

Values = dict[str, Any]  # by name
Limit = tuple[float | None, float | None] | list[str] | list[int] | list[float]

_PAPERMILL_HEADER = "# Parameters\n"
_FLAGS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def literals(source: str) -> Values:
    """What a cell's `name = literal` lines assign."""
    assigned = {}
    with suppress(SyntaxError):
        for statement in ast.parse(source).body:
            match statement:
                case ast.Assign(targets=[ast.Name(id=name)], value=value):
                    with suppress(ValueError):
                        assigned[name] = ast.literal_eval(value)
    return assigned


def defaults_of(notebook: Mapping[str, Any]) -> Values:
    cells = [cell for cell in notebook["cells"] if "parameters" in notebook_files.tags(cell)]
    return literals("".join(cells[0]["source"])) if cells else {}


def _parsed(text: str, default: object) -> object:
    """Text from a command line, read as the type of `default` if it can be."""
    for kind in (int, float) if isinstance(default, int | float) else ():
        with suppress(ValueError):
            return kind(text)
    with suppress(ValueError, SyntaxError):
        if isinstance(parsed := ast.literal_eval(text), list | tuple | dict):
            return parsed
    if isinstance(default, list | tuple):
        return text.strip().removeprefix("[").removesuffix("]").replace(",", " ").split()
    with suppress(YAMLError):
        return YAML(typ="safe").load(text) if isinstance(default, dict) else text
    return text


def convert(name: str, value: Any, default: object, limit: Limit = (None, None)) -> object:
    """`value` in the type of `default`, within `limit`: (low, high) or a list of choices."""
    if isinstance(value, str) and isinstance(default, int | float | list | tuple | dict):
        value = _parsed(value, default)
    match default:
        case list() | tuple():
            items = value if isinstance(value, list | tuple) else [value]
            first = default[0] if default else None
            return type(default)(convert(f"each of {name}", item, first, limit) for item in items)
        case bool():
            value = validate.flag(name, _FLAGS.get(str(value).strip().lower(), value))
        case int() | float():
            check = validate.whole if isinstance(default, int) else validate.number
            value = check(name, value, *(limit if isinstance(limit, tuple) else ()))
        case dict() if not isinstance(value, dict):
            raise InputError(f'{name} must be a dict such as {{"option": 1}}, not {value!r}')
        case str() if isinstance(value, os.PathLike):
            value = os.fspath(value)
        case str() if not isinstance(value, str):
            advice = "put it in quotes, or give papermill -r, not -p"
            raise InputError(f"{name} must be text, not {value!r}: {advice}")
    return validate.choice(name, value, limit) if isinstance(limit, list) else value


def convert_all(given: Mapping[str, object], defaults: Mapping[str, object]) -> Values:
    names = [validate.choice("parameter", name, defaults) for name in given]
    return {name: convert(name, given[name], defaults[name]) for name in names}


def settle(namespace: Values, shipped: Values, limits: Mapping[str, Limit]) -> Values:
    """Check and convert, in place, the parameters in a running notebook's `namespace`.

    The `shipped` lesson lends their types, which `gamma = 1` would otherwise lose, and their
    spelling. The cell that ran just before shows a reader's own parameters, and any slips.
    """
    known = {*shipped, *limits}
    cells: Sequence[str] = ["", "", *namespace.get("In", [])[:-1]]
    by_papermill = cells[-1].startswith(_PAPERMILL_HEADER) and literals(cells[-2])
    own = by_papermill or literals(cells[-1])
    own = own if not known or known & own.keys() else {}
    for name in own.keys() - known:
        # gamma2 and gamma_b are a second gamma, and a value of another type is no slip either.
        others = [k for k in known if not re.fullmatch(rf"{k}(\d+|_\w+)|\w+_{k}", name)]
        for meant in difflib.get_close_matches(name.lower(), others, 1, 0.8):
            kinds = {type(own[name]), type(own.get(meant, own[name]))}
            if len(kinds) == 1 or kinds == {int, float}:
                advice = f"To add a parameter of that name, give lesson.begin `{name}=(None, None)`"
                raise InputError(f"unknown parameter {name!r}. Did you mean {meant!r}? ({advice}.)")
        if shipped and is_live():
            print(f"Note: {name} is a new parameter. It does nothing unless a cell below uses it.")
    for name in limits.keys() - namespace.keys():
        raise InputError(f"{name} is not set: put it in the parameters cell, and run that")
    names = [name for name in [*shipped, *own, *limits] if name in namespace]
    defaults = {name: shipped.get(name, own.get(name, namespace[name])) for name in names}
    for name in literals(cells[-1]) if by_papermill else ():
        validate.choice("parameter", name, defaults)
    for name, default in defaults.items():
        namespace[name] = convert(name, namespace[name], default, limits.get(name, (None, None)))
    return {name: namespace[name] for name in defaults}
