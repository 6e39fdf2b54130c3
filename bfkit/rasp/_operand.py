"""Python's operators on the language's objects, and advice where one is used as another."""

import difflib
import operator
from functools import partialmethod
from typing import Any, ClassVar, NoReturn

from bfkit._support.validate import brief
from bfkit.errors import InputError, NoSuchAttribute
from bfkit.rasp._graph import Function


def _method(function: Function) -> Function:
    return lambda self, *other: self._operate(function, self, *other)


def _methods(function: Function) -> tuple[Function, Function]:
    """For `self + other` and for `other + self`."""
    return _method(function), lambda self, other: self._operate(function, other, self)


class Operand:
    """Every operator calls `_operate`. A use that a subclass lacks gets a sentence of advice.

    `_what` says what the object is. `_advice` maps the names of attributes and of special methods,
    separated by spaces, to what would work in their place; "other" stands for all the rest.
    """

    _what: ClassVar[str]
    _advice: ClassVar[dict[str, str]]
    __array_ufunc__ = None  # so that a NumPy number on the left defers to our operators

    __add__, __radd__ = _methods(operator.add)
    __sub__, __rsub__ = _methods(operator.sub)
    __mul__, __rmul__ = _methods(operator.mul)
    __truediv__, __rtruediv__ = _methods(operator.truediv)
    __floordiv__, __rfloordiv__ = _methods(operator.floordiv)
    __mod__, __rmod__ = _methods(operator.mod)
    __pow__, __rpow__ = _methods(operator.pow)
    __lshift__, __rlshift__ = _methods(operator.lshift)
    __rshift__, __rrshift__ = _methods(operator.rshift)
    __and__, __rand__ = _methods(operator.and_)
    __or__, __ror__ = _methods(operator.or_)
    __xor__, __rxor__ = _methods(operator.xor)
    __eq__, __ne__ = _method(operator.eq), _method(operator.ne)
    __lt__, __le__ = _method(operator.lt), _method(operator.le)
    __gt__, __ge__ = _method(operator.gt), _method(operator.ge)
    __neg__, __abs__, __invert__ = _method(operator.neg), _method(abs), _method(operator.not_)
    __hash__ = object.__hash__

    def _operate(self, function: Function, *operands: Any) -> Any:
        self._refuse("other")

    def _quoted(self) -> str:
        return brief(self)

    def _slip(self, use: str) -> str:
        advice = {name: text for names, text in self._advice.items() for name in names.split()}
        return f"`{self._quoted()}` is {self._what}: {advice.get(use, advice['other'])}"

    def _refuse(self, use: str, *_: object) -> NoReturn:
        raise InputError(self._slip(use))

    def _no_attribute(self, name: str) -> NoReturn:
        if name.startswith("_") or not self.__dict__:  # copy and pickle probe an empty object
            raise AttributeError(name)
        nearest = difflib.get_close_matches(name, [n for n in dir(self) if n[0] != "_"], 1, 0.75)
        if nearest and name not in ("val", "value"):
            raise NoSuchAttribute(f"`{self._quoted()}` has no .{name}: did you mean .{nearest[0]}?")
        raise NoSuchAttribute(self._slip(name))


# Set here and not in the class, so that a type checker still finds these slips.
Operand.__getattr__ = Operand._no_attribute  # type: ignore[attr-defined]
_REFUSED = "getitem setitem len contains bool call int float index round pos matmul rmatmul"
for _name in _REFUSED.split():
    setattr(Operand, f"__{_name}__", partialmethod(Operand._refuse, _name))
