"""An answer's result as plain data: carrying it as JSON, comparing it and showing it."""

import dataclasses
import numbers
from collections import deque, namedtuple
from collections.abc import Mapping, Set, ValuesView
from typing import Any

import numpy as np

_LONGEST = 240
_COLLECTIONS = {"tuple": tuple, "set": set, "list": list, "dict": dict, "bytes": bytes}


def encode(value: Any) -> Any:
    """`value` in JSON's types, as a scalar or `[kind, items, …]`. Other objects raise TypeError."""
    match value:
        case np.ndarray() | np.generic():
            return ["array", [*map(encode, value.ravel().tolist())], value.dtype.str, value.shape]
        case None | bool() | int() | float() | str():
            return value
        case _ if hasattr(value, "tolist"):
            return encode(value.tolist())
        case numbers.Real():
            return float(value)
        case _ if hasattr(value, "_asdict") or dataclasses.is_dataclass(value):
            fields = value._asdict() if hasattr(value, "_asdict") else vars(value)
            return ["record", [*map(encode, fields.values())], list(fields)]
        case Mapping():
            return ["dict", [*map(encode, value.items())]]
        case Set() | tuple() | bytes() | list() | range() | deque() | ValuesView():
            kinds = (name for name, kind in _COLLECTIONS.items() if isinstance(value, kind))
            return [next(kinds, "set" if isinstance(value, Set) else "list"), [*map(encode, value)]]
    raise TypeError(f"{brief(value)} is not plain data (numbers, text, lists, dicts or arrays)")


def decode(encoded: Any) -> Any:
    """The value that `encode` was given. Whatever `encoded` holds, none of it is executed."""
    match encoded:
        case ["array", items, dtype, shape]:
            return np.array([*map(decode, items)], np.dtype(dtype).type).reshape(shape)[()]
        case ["record", items, fields]:
            return namedtuple("record", fields, rename=True)(*map(decode, items))
        case [kind, items]:
            return _COLLECTIONS[kind](map(decode, items))
    return encoded


def same(got: Any, expected: Any) -> bool:
    """Equal in shape and, up to rounding, in value. A list, a tuple and an array are alike."""
    got, expected = (x.tolist() if hasattr(x, "tolist") else x for x in (got, expected))
    match got, expected:
        case dict(), dict():
            return got.keys() == expected.keys() and all(same(got[k], expected[k]) for k in got)
        case list() | tuple(), list() | tuple():
            return len(got) == len(expected) and all(map(same, got, expected))
        case int() | float(), int():
            return abs(got - expected) < 1e-6
        case int() | float(), float():
            return bool(np.isclose(float(got), expected, 1e-5, 1e-8, equal_nan=True))
    return bool(got == expected)


def _written(value: Any, digits: int) -> str:
    match value.item() if isinstance(value, np.generic) else value:
        case np.ndarray():
            start = value[:_LONGEST] if value.ndim else value
            return f"array({_written(start.tolist(), digits)})"
        case float(number):
            rounded = round(number, digits) if abs(number) >= 1 else float(f"{number:.{digits}g}")
            return repr(rounded)
        case list() | tuple():
            items = ", ".join(_written(item, digits) for item in value[:_LONGEST])
            return f"[{items}]" if type(value) is list else f"({items}{',' * (len(value) == 1)})"
        case dict():
            return "{" + ", ".join(f"{k!r}: {_written(v, digits)}" for k, v in value.items()) + "}"
        case other:
            return getattr(other, "__name__", repr(other)) if callable(other) else repr(other)


def brief(value: object, digits: int = 4) -> str:
    """`value` as a verdict shows it: on one short line, with its numbers rounded."""
    text = _written(value, digits).replace("\n", " ")
    return text if len(text) <= _LONGEST else text[:_LONGEST] + " …"
