"""The annotations that operations are written with, and what the registry reads from them.

An attribute is checked against its annotation when its primitive is made. `Annotated[T, f]` adds
a converter `f(name, value)`, which may refuse the value or normalise it.
"""

from collections.abc import Callable, Sequence
from functools import cache
from types import UnionType
from typing import Annotated, Any, Literal, TypeAlias, Union, get_args, get_origin

import torch
from torch import Tensor

Converter: TypeAlias = Callable[[str, Any], Any]

Number: TypeAlias = bool | int | float | complex
#: An input that may also be a Python number.
Operand: TypeAlias = Tensor | Number
#: A tensor of indices or a mask. No gradient reaches it.
Index: TypeAlias = Annotated[Tensor, "index"]
#: A tensor that the operation updates in place.
Ref: TypeAlias = Annotated[Tensor, "written"]
Refs: TypeAlias = Annotated[Sequence[Tensor], "written"]
#: Sizes and axes, which programs also pass as tensors. Read them with `as_int` and `as_ints`.
Int: TypeAlias = Annotated[int | Tensor, "index"]
Ints: TypeAlias = Annotated[int | Sequence[int | Tensor] | Tensor, "index"]


def _marks(hint: Any) -> tuple[Any, ...]:
    return get_args(hint)[1:] if get_origin(hint) is Annotated else ()


@cache
def is_written(hint: Any) -> bool:
    return "written" in _marks(hint)


@cache
def holds_values(hint: Any) -> bool:
    if get_origin(hint) is Annotated:
        return "index" not in _marks(hint) and holds_values(get_args(hint)[0])
    return hint is Tensor or any(holds_values(part) for part in get_args(hint))


def accepted_types(hint: Any) -> tuple[type, ...]:
    """The classes that a value annotated with `hint` may have, elements aside."""
    origin, parts = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return accepted_types(parts[0])
    if origin in (Union, UnionType):
        return tuple(dict.fromkeys(kind for part in parts for kind in accepted_types(part)))
    if origin is Literal:
        return tuple(dict.fromkeys(type(part) for part in parts))
    if origin is Sequence:
        return (tuple, list)
    if hint is float:
        return (float, int)
    return (object,) if hint is Any else (origin or hint,)


def is_accepted(value: Any, kinds: tuple[type, ...]) -> bool:
    """Like isinstance, but a bool is not an int, as in MindSpore's checks."""
    if isinstance(value, bool):
        return bool in kinds or object in kinds
    return isinstance(value, kinds)


def describe_types(kinds: tuple[type, ...]) -> str:
    return " or ".join("None" if kind is type(None) else kind.__name__ for kind in kinds)


def converter(hint: Any) -> Converter:
    """The function that checks and normalises an attribute annotated with `hint`."""
    kinds = accepted_types(hint)
    steps = tuple(mark for mark in _marks(hint) if callable(mark))
    if get_origin(hint) is Literal:
        steps = (one_of(*get_args(hint)),)

    def convert(name: str, value: Any) -> Any:
        if not is_accepted(value, kinds):
            raise TypeError(
                f"'{name}' must be {describe_types(kinds)}, not {type(value).__name__} {value!r}."
            )
        for step in steps:
            value = step(name, value)
        return value

    return convert


def one_of(*choices: Any) -> Converter:
    """Strings match in any case, and take the spelling given here."""

    def convert(name: str, value: Any) -> Any:
        for choice in choices:
            if value == choice or (isinstance(value, str) and value.lower() == choice.lower()):
                return choice
        raise ValueError(f"'{name}' must be one of {list(choices)}, not {value!r}.")

    return convert


def within(
    low: float = float("-inf"), high: float = float("inf"), *, ends: str = "[]"
) -> Converter:
    """A number, or each of a sequence, lies in an interval; `ends` is such as "(]"."""

    def convert(name: str, value: Any) -> Any:
        for item in value if isinstance(value, (tuple, list)) else (value,):
            above = item >= low if ends[0] == "[" else item > low
            below = item <= high if ends[1] == "]" else item < high
            if not (above and below):
                raise ValueError(
                    f"'{name}' must lie in {ends[0]}{low}, {high}{ends[1]}, but is {value!r}."
                )
        return value

    return convert


def whole(name: str, value: Any) -> Any:
    """Each item of a sequence is an int. A list becomes a tuple."""
    if not isinstance(value, (tuple, list)):
        return value
    if not all(is_accepted(item, (int,)) for item in value):
        raise TypeError(f"'{name}' must hold ints, but is {value!r}.")
    return tuple(value)


def as_tuple(name: str, value: Any) -> tuple[int, ...]:
    return (value,) if isinstance(value, int) else whole(name, value)


def per_axis(count: int) -> Converter:
    """One positive int for each of `count` spatial axes, also given as one or led by (1, 1)."""

    def convert(name: str, value: Any) -> tuple[int, ...]:
        sizes = (value,) * count if isinstance(value, int) else whole(name, value)
        if len(sizes) == count + 2 and sizes[:2] == (1, 1):
            sizes = sizes[2:]
        if len(sizes) != count:
            raise ValueError(f"'{name}' must be an int or {count} ints, but is {value!r}.")
        return positive(name, sizes)

    return convert


positive = within(0, ends="()")
non_negative = within(0, ends="[)")

PositiveInt: TypeAlias = Annotated[int, positive]
NonNegativeInt: TypeAlias = Annotated[int, non_negative]
Probability: TypeAlias = Annotated[float, within(0, 1)]
Axes: TypeAlias = Annotated[int | Sequence[int], whole]
#: Axes that the primitive keeps as a tuple, even when it is given one.
AxisTuple: TypeAlias = Annotated[int | Sequence[int], as_tuple]
Pair: TypeAlias = Annotated[int | Sequence[int], per_axis(2)]
DataFormat: TypeAlias = Literal["NCHW", "NHWC"]
Reduction: TypeAlias = Literal["none", "mean", "sum"]


Two: TypeAlias = tuple[Tensor, Tensor]
Many: TypeAlias = tuple[Tensor, ...]


IndexType: TypeAlias = Annotated[torch.dtype, one_of(torch.int32, torch.int64)]
