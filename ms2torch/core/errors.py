"""Errors that give the cause, the user's line and the way out."""

import difflib
import linecache
import os
import sys
from collections.abc import Iterable
from types import FrameType
from typing import NamedTuple, TypeVar

import torch

import ops_map
from ops_map.torch_private import traced_stack

Error = TypeVar("Error", bound=BaseException)

OUR_FOLDERS = (
    os.path.dirname(os.path.dirname(__file__)) + os.sep,
    os.path.dirname(ops_map.__file__) + os.sep,
)
_NOT_THE_USERS = (*OUR_FOLDERS, os.path.dirname(torch.__file__) + os.sep, "<frozen ", "<eval_")
_STANDARD_LIBRARY = os.path.dirname(difflib.__file__) + os.sep
#: How alike two names must be for one to be offered for the other.
_NEAR = 0.75


class Line(NamedTuple):
    file: str
    number: int
    function: str

    def __str__(self) -> str:
        here = os.getcwd() + os.sep
        source = linecache.getline(self.file, self.number).strip()
        place = f"{self.file.removeprefix(here)}:{self.number} in {self.function}"
        return f"{place}: {source}" if source else place


def is_users_file(path: str) -> bool:
    if path.startswith(_STANDARD_LIBRARY):  # Installed packages may be kept inside it.
        inside = path.removeprefix(_STANDARD_LIBRARY).partition(os.sep)[0]
        if inside.removesuffix(".py") in sys.stdlib_module_names:
            return False
    return not path.startswith(_NOT_THE_USERS)


def user_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None and not is_users_file(frame.f_code.co_filename):
        frame = frame.f_back
    return frame


def user_line() -> Line | None:
    """The innermost line of the user's own code that is running, or being traced."""
    for traced in reversed(traced_stack()):
        if is_users_file(traced.filename):
            return Line(traced.filename, traced.lineno, traced.name)
    frame = user_frame()
    return Line(frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name) if frame else None


def located(kind: type[Error], message: str) -> Error:
    """An error whose message has the user's line after its first, the cause."""
    cause, *way_out = message.split("\n")
    line = user_line()
    error = kind("\n  ".join([cause, *([f"at {line}"] if line else []), *way_out]))
    error.ms2torch_located = True  # type: ignore[attr-defined]
    return error


def is_located(error: BaseException) -> bool:
    return hasattr(error, "ms2torch_located")


def nearest(name: str, supported: Iterable[str]) -> str | None:
    public = {known.lower(): known for known in sorted(supported) if not known.startswith("_")}
    matches = difflib.get_close_matches(name.lower(), public, n=1, cutoff=_NEAR)
    return public[matches[0]] if matches else None


def advice_for(owner: str, name: str, supported: Iterable[str]) -> str:
    near = nearest(name, supported)
    hint = f"The nearest supported name is {owner}.{near}. " if near else ""
    return f"{hint}Check the spelling, or build it from the operations that `ms2torch ops` lists."


def unsupported(kind: type[Error], owner: str, name: str, supported: Iterable[str]) -> Error:
    """The error for a name that `owner` does not have."""
    advice = advice_for(owner, name, supported)
    return located(kind, f"{owner}.{name} is not supported by ms2torch.\n{advice}")
