"""Methods that `ops` has as functions too. The generator writes those from this record."""

from collections.abc import Callable
from typing import Any, TypeVar

from ms2torch.core.errors import located
from ms2torch.core.wrapping import TensorBase

Method = TypeVar("Method", bound=Callable[..., Any])
Given = TypeVar("Given")

#: What the releases have called such a function's first parameter.
FIRST_NAMES = ("input", "input_x", "input_data", "x", "x1", "tensor", "A")
#: Each method, the names of its function, and the name of that one's first parameter.
AS_FUNCTIONS: list[tuple[Callable[..., Any], list[str], str]] = []


def in_ops(names: str = "", *, first: str = "input") -> Callable[[Method], Method]:
    """By default the function has the method's name."""

    def record(method: Method) -> Method:
        AS_FUNCTIONS.append((method, names.split() or [method.__name__], first))
        return method

    return record


def first_input(function: str, value: Given) -> Given:
    if not isinstance(value, TensorBase):
        given = type(value).__name__
        raise located(TypeError, f"{function}: the first input must be a Tensor, not {given}.")
    return value
