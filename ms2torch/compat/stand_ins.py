"""What stands for a name that we cannot serve. It may be imported, subclassed, used as a decorator
and given as a default, and raises when it is really used."""

import sys
from abc import ABCMeta
from functools import cache
from typing import Any, NoReturn, SupportsIndex

from ms2torch.compat import probing
from ms2torch.core.errors import advice_for, located
from ms2torch.core.pickling import _blank
from ms2torch.core.primitive import Primitive

_COMPARISONS = "lt le gt ge contains"
_CONVERSIONS = "iter len int float index array fspath enter exit neg invert setitem"
_ARITHMETIC = "add sub mul truediv floordiv mod pow matmul and or xor"


class Unserved(NotImplementedError):
    """The error of a stand-in."""


def _refusal(path: str, advice: str) -> Unserved:
    if not advice:
        owner, _, name = f"mindspore.{path}".rpartition(".")
        module = sys.modules.get(owner.replace("mindspore", "ms2torch", 1))
        advice = advice_for(owner, name, dir(module) if module else ())
    return located(Unserved, f"mindspore.{path} is not supported by ms2torch.\n{advice}")


class StandIn(ABCMeta):
    """Each stand-in is a class, whatever it stands for, and this is its class."""

    _path: str
    _advice: str
    #: Otherwise it stands for a value, which is not known and so cannot be tested or compared.
    _is_definition: bool

    def _refuse(cls, *_: object, **__: object) -> NoReturn:
        raise _refusal(cls._path, cls._advice)

    def _derived(cls, *_: object, **__: object) -> "StandIn":
        if not probing.is_declaring():
            cls._refuse()
        return stand_in(cls._path, "value", cls._advice)

    __call__ = __getitem__ = _derived

    def __getattr__(cls, name: str) -> Any:
        if name.startswith("__") or probing.probes_for_name():
            raise AttributeError(f"mindspore.{cls._path} is not supported by ms2torch.")
        return stand_in(f"{cls._path}.{name}", "value", cls._advice)

    def __bool__(cls) -> bool:
        return cls._is_definition or cls._refuse()

    def __eq__(cls, other: object) -> bool:
        is_data = isinstance(other, (int, float, str, tuple, list))
        return cls._refuse() if is_data and not cls._is_definition else cls is other

    __hash__ = ABCMeta.__hash__

    def __repr__(cls) -> str:
        return f"<unsupported mindspore.{cls._path}>"


for _name in f"{_COMPARISONS} {_CONVERSIONS}".split():
    setattr(StandIn, f"__{_name}__", StandIn._refuse)
for _name in _ARITHMETIC.split():
    setattr(StandIn, f"__{_name}__", StandIn._derived)
    setattr(StandIn, f"__r{_name}__", StandIn._derived)


class UnservedPrimitive(Primitive):
    """One may be made, since programs make them for branches that only another device takes."""

    _path: str
    _advice: str

    def __init__(self, *args: object, **keywords: object) -> None:
        super().__init__(type(self).__name__)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        raise _refusal(self._path, self._advice)

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        if "_path" not in vars(type(self)):  # It is the program's own subclass.
            return super().__reduce_ex__(protocol)
        return _blank, (":".join(f"ms2torch.{self._path}".rsplit(".", 1)),), vars(self)


@cache
def stand_in(path: str, kind: str, advice: str) -> Any:
    """`kind` is that of `catalog.Definition`."""
    name, body = path.rpartition(".")[2], {"_path": path, "_advice": advice}
    if kind == "error":  # Nothing of ours raises it, which is all that a handler needs.
        return type(name, (Exception,), {})
    if kind == "primitive":
        return type(name, (UnservedPrimitive,), body)
    is_definition = kind in ("class", "function") or (kind == "compiled" and name[0].isupper())
    return StandIn(name, (), {**body, "_is_definition": is_definition})


def is_stand_in(value: object) -> bool:
    return isinstance(value, type) and (
        type(value) is StandIn or issubclass(value, UnservedPrimitive)
    )
