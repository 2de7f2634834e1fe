"""Functions that are chosen by type, mapped over sequences, or meant for compile time."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.gradients.row_gradients import is_rows
from ms2torch.core.parameter import Parameter
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ms2torch.core.tracing.folding import folded
from ms2torch.core.wrapping import tensors_in
from ms2torch.ops.function.python_func import typeof

__all__ = ["HyperMap", "Map", "MultitypeFuncGraph", "add_flags", "constexpr", "core"]

_TYPES: dict[str, tuple[type, ...]] = {
    "Tensor": (Tensor,),
    "Ref": (Parameter,),
    "Number": (bool, int, float, complex, np.number),
    "Bool": (bool,),
    "Int": (int, np.integer),
    "UInt": (np.unsignedinteger,),
    "Float": (float, np.floating),
    "String": (str,),
    "Tuple": (tuple,),
    "List": (list,),
    "Dictionary": (dict,),
    "Slice": (slice,),
    "Ellipsis": (type(...),),
    "None": (type(None),),
    "TypeType": (mstype.Type,),
}
#: Classes that lie above this module, or that we lack, each under the names that it has had.
_BY_CLASS_NAME = {
    "RowTensor": ("RowTensor",),
    "SparseTensor": ("SparseTensor", "COOTensor"),
    "COOTensor": ("SparseTensor", "COOTensor"),
    "CSRTensor": ("CSRTensor",),
    "MapTensor": ("MapParameter",),
    **dict.fromkeys(("EnvType", "UMonad", "IOMonad", "RefKeyType", "Class", "Undetermined"), ()),
}
#: These also take the values of a narrower type, which must win.
_BROAD = ("Number", "Tensor", "Function")


def _type_name(given: object) -> str:
    if not isinstance(given, (str, mstype.Type)):
        raise located(TypeError, f"register takes types or their names, not {given!r}.")
    name = str(given).replace(" ", "")
    kind = name.partition("[")[0].rstrip("0123456789")
    if kind not in _TYPES and kind not in _BY_CLASS_NAME and kind != "Function":
        raise located(
            RuntimeError, f"{name!r} is not the name of a type.\nThe names are: {list(_TYPES)}."
        )
    return name if "[" in name else kind


def _matches(name: str, value: Any) -> bool:
    if name in _TYPES:
        return isinstance(value, _TYPES[name]) and not (name == "Int" and type(value) is bool)
    if name == "RowTensor":
        return is_rows(value)
    if name in _BY_CLASS_NAME:
        return type(value).__name__ in _BY_CLASS_NAME[name]
    return callable(value) if name == "Function" else str(typeof(value)) == name


class MultitypeFuncGraph:
    """A function with one body for each registered list of argument types."""

    def __init__(self, name: str, read_value: bool = False) -> None:
        self.name = name
        self.entries: list[tuple[tuple[str, ...], Callable[..., Any]]] = []

    def register(self, *type_names: object) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        names = tuple(_type_name(name) for name in type_names)

        def add(body: Callable[..., Any]) -> Callable[..., Any]:
            self.entries.append((names, body))
            self.entries.sort(key=lambda entry: sum(name in _BROAD for name in entry[0]))
            return body

        return add

    def _body_for(self, args: tuple[Any, ...]) -> Callable[..., Any] | None:
        for names, body in self.entries:
            if len(names) == len(args) and all(map(_matches, names, args)):
                return body
        return None

    def __call__(self, *args: Any) -> Any:
        body = self.entries[0][1] if len(self.entries) == 1 else self._body_for(args)
        if body is None:
            given = tuple(type(arg).__name__ for arg in args)
            raise located(
                ValueError,
                f"{self.name} has no body for the types {given}.\n"
                f"It has: {[names for names, _ in self.entries]}.",
            )
        return body(*args)


class Map:
    """Applies a function to the items of sequences of one length."""

    def __init__(self, ops: Callable[..., Any] | None = None, reverse: bool = False) -> None:
        self.ops = ops
        self.reverse = reverse

    def __call__(self, *args: Any) -> Any:
        if self.ops is None:
            return self._over(args[0], args[1:])
        return self._over(self.ops, args)

    def _item(self, function: Callable[..., Any], items: tuple[Any, ...]) -> Any:
        return function(*items)

    def _over(self, function: Callable[..., Any], sequences: tuple[Any, ...]) -> Any:
        first = sequences[0]
        if not isinstance(first, (tuple, list)):
            return function(*sequences)
        for other in sequences:
            if not isinstance(other, (tuple, list)) or len(other) != len(first):
                raise located(
                    ValueError,
                    f"{type(self).__name__} needs sequences of one length, {len(first)}.",
                )
        order = range(len(first) - 1, -1, -1) if self.reverse else range(len(first))
        results = [self._item(function, tuple([s[i] for s in sequences])) for i in order]
        results = results[::-1] if self.reverse else results
        # Only MindSpore's graph compiler maps a list to a list.
        return results if isinstance(first, list) and state.graph_meaning else tuple(results)


class HyperMap(Map):
    """A Map that also goes into nested sequences."""

    def _item(self, function: Callable[..., Any], items: tuple[Any, ...]) -> Any:
        return self._over(function, items)


def constexpr(
    fn: Callable[..., Any] | None = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
    check: bool = True,
) -> Any:
    """Any Python runs inside construct, so outside a trace the function is called each time."""
    if fn is None:
        return functools.partial(constexpr, get_instance=get_instance)
    function = folded(fn)
    return function if get_instance else lambda: function


def _primexpr(
    fn: Callable[..., Any] | None = None,
    get_instance: bool = True,
    name: str | None = None,
    reuse_result: bool = True,
) -> Any:
    return constexpr(fn, get_instance)


def add_flags(fn: Callable[..., Any] | None = None, **flags: Any) -> Any:
    """The flags steer MindSpore's own compiler, and are only kept."""
    if fn is None:
        return functools.partial(add_flags, **flags)
    for name in ("fp16", "fp32", "bf16"):
        if flags.get(name):
            raise located(
                NotImplementedError,
                f"the flag {name} on a function is not supported.\nCall to_float on its Cell.",
            )
    vars(fn).setdefault("_mindspore_flags", {}).update(flags)
    return fn


def core(fn: Callable[..., Any] | None = None, **flags: object) -> Any:
    return add_flags(fn, core=True, **flags)


def jit_class(cls: type) -> type:
    """Any object may be used inside construct, so the class stays as it is."""
    if not isinstance(cls, type) or issubclass(cls, Cell):
        raise located(TypeError, f"jit_class takes a class that is not a Cell, not {cls!r}.")
    return cls


ms_class = jit_class


def _is_mutable(value: object) -> bool:
    if isinstance(value, (tuple, list, dict)):
        items = value.values() if isinstance(value, dict) else value
        return all(_is_mutable(item) for item in items)
    return isinstance(value, (Tensor, int, float))


def mutable(input_data: object, dynamic_len: bool = False) -> Any:
    """Gives a container a gradient in a graph. A value becomes variable by itself as it changes."""
    if not _is_mutable(input_data):
        raise located(
            TypeError,
            f"mutable takes Tensors and numbers, in tuples, lists or dicts, not {input_data!r}.",
        )
    if not isinstance(dynamic_len, bool):
        raise located(TypeError, f"mutable: 'dynamic_len' must be a bool, not {dynamic_len!r}.")
    if dynamic_len and not isinstance(input_data, (tuple, list)):
        raise located(TypeError, "mutable: only a tuple or a list can have a dynamic length.")
    if not isinstance(input_data, Tensor):
        for tensor in tensors_in(input_data):
            tensor._in_mutable = True
    return input_data
