"""`x[i] = v` in a graph, which gives the name x a new value and leaves the old one to other names.

Python hands `__setitem__` the object and not the name. So the name is read from the user's source,
as MindSpore's compiler reads it, and is rebound in the user's frame.
"""

import ast
import ctypes
import linecache
import sys
from collections import defaultdict
from functools import lru_cache
from typing import Any

import torch

from ms2torch.core.errors import user_frame, user_line
from ms2torch.core.wrapping import TensorBase, rewrap
from ops_map.torch_private import at_trace_time, bind_traced_local, traced_local

#: One step to what is assigned to: ("name", "x"), ("attribute", "rows") or ("key", 0). A name after
#: the first step holds a key, and "other" is any other index.
_Step = tuple[str, Any]
_Path = tuple[_Step, ...]


def _key(node: ast.expr) -> _Step:
    if isinstance(node, ast.Name):
        return "name", node.id
    try:
        key = ast.literal_eval(node)
    except ValueError:
        key = None
    return ("key", key) if isinstance(key, (int, str)) else ("other", None)


def _path(node: ast.expr) -> _Path:
    if isinstance(node, ast.Attribute):
        return (*_path(node.value), ("attribute", node.attr))
    if isinstance(node, ast.Subscript):
        return (*_path(node.value), _key(node.slice))
    return (("name", node.id) if isinstance(node, ast.Name) else ("other", None),)


@lru_cache(maxsize=256)
def _paths_by_line(source: str) -> dict[int, list[_Path]]:
    """What the statement on each line assigns an item of, from left to right."""
    found = defaultdict(list)
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except SyntaxError:
        return {}
    for node in nodes:
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            for number in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                found[number].append(_path(node.value))
    return found


@lru_cache(maxsize=4096)
def _paths_at(file: str, number: int) -> tuple[_Path, ...]:
    return tuple(_paths_by_line("".join(linecache.getlines(file))).get(number, ()))


@at_trace_time
def _running() -> tuple[str, tuple[_Path, ...]]:
    line = user_line()
    return ("", ()) if line is None else (line.file, _paths_at(line.file, line.number))


@at_trace_time
def in_chained_write() -> bool:
    """Whether the user's line has the form `x[i][j] = v`.

    MindSpore's graph compiler makes that a write to x, though `y = x[i]; y[j] = v` is none.
    """
    return any(len(path) > 1 and path[-1][0] != "attribute" for path in _running()[1])


def _local(file: str, name: str) -> Any:
    if torch.compiler.is_dynamo_compiling():
        return traced_local(file, name)
    frame = user_frame()
    return None if frame is None or frame.f_locals is frame.f_globals else frame.f_locals.get(name)


def _bind_local(file: str, name: str, value: object) -> None:
    if torch.compiler.is_dynamo_compiling():
        bind_traced_local(file, name, value)
    elif frame := user_frame():
        frame.f_locals[name] = value
        if sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(frame), ctypes.c_int(0))


def _replace(file: str, path: _Path, old: TensorBase, new: TensorBase) -> bool:
    """Put `new` where `path` comes to `old`, if it does."""
    value: Any = _local(file, path[0][1]) if path[0][0] == "name" else None
    if value is old:
        _bind_local(file, path[0][1], new)
        return True
    for kind, word in path[1:]:
        key = _local(file, word) if kind == "name" else word
        if kind == "attribute":
            found = getattr(value, key, None)
        elif type(value) in (list, tuple, dict) and isinstance(key, (int, str)):
            found = value.get(key) if type(value) is dict else value[key]
        else:
            return False
        if found is old and kind == "attribute":
            setattr(value, key, new)
            return True
        if found is old and type(value) is not tuple:
            value[key] = new
            return True
        value = found
    return False


def target_of(tensor: Any) -> Any:
    """What the running `x[i] = v` writes to: a second wrapper, which x is from now on."""
    file, paths = _running()
    twin = rewrap(tensor)
    for path in paths:
        if _replace(file, path, tensor, twin):
            return twin
    return tensor
