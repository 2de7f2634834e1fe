"""Why a program asks for a name: to use it, or to learn whether it is there."""

import ast
import dis
import inspect
import linecache
import sys
import warnings
from functools import lru_cache
from types import FrameType
from typing import NamedTuple

_ANY_ERROR = {"Exception", "BaseException"}
_IMPORT_ERRORS = {"ImportError", "ModuleNotFoundError", *_ANY_ERROR}
_ATTRIBUTE_ERRORS = {"AttributeError", *_ANY_ERROR}
_ASKING = {"hasattr", "getattr"}
_PASSING_ON = ("ms2torch.compat", "importlib", "_frozen_importlib")


class _Layout(NamedTuple):
    """Ranges of lines in one file."""

    #: With the errors that they recover from, and the name of their function or class.
    guarded: list[tuple[range, set[str], str]]
    #: The decorators and the signature of each function or class, with its name.
    headers: list[tuple[range, str]]
    #: Statements whose value is thrown away.
    discarded: list[range]


def _lines(first: ast.stmt, last: ast.stmt) -> range:
    return range(first.lineno, (last.end_lineno or last.lineno) + 1)


def _named_in(*nodes: ast.expr) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


def _recovered_from(node: ast.Try | ast.With) -> set[str]:
    if isinstance(node, ast.With):
        managers = [item.context_expr for item in node.items]
        return _named_in(*[m for m in managers if "suppress(" in ast.unparse(m)])
    recovering = [h for h in node.handlers if not isinstance(h.body[-1], ast.Raise)]
    return set().union(*[_named_in(h.type) if h.type else _ANY_ERROR for h in recovering])


@lru_cache(maxsize=8)
def _layout(source: str) -> _Layout:
    found = _Layout([], [], [])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        waiting: list[tuple[ast.AST, str]] = [(ast.parse(source), "<module>")]
    while waiting:
        node, scope = waiting.pop()
        if isinstance(node, (ast.Try, ast.With)):
            found.guarded.append(
                (_lines(node.body[0], node.body[-1]), _recovered_from(node), scope)
            )
        elif isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)):
            start = min(part.lineno for part in (node, *node.decorator_list))
            scope = node.name
            found.headers.append((range(start, max(node.body[0].lineno, node.lineno + 1)), scope))
        elif isinstance(node, ast.Expr):
            found.discarded.append(_lines(node, node))
        parts = ast.iter_child_nodes(node)
        waiting += [(part, scope) for part in parts if not isinstance(part, ast.expr)]
    return found


def _layout_of(frame: FrameType) -> _Layout | None:
    linecache.checkcache(frame.f_code.co_filename)
    source = "".join(linecache.getlines(frame.f_code.co_filename, frame.f_globals))
    try:
        return _layout(source) if source else None
    except SyntaxError:  # The file has changed since it was loaded.
        return None


def _asker() -> tuple[FrameType, bool]:
    """The frame of the program's that asks, and whether it does so through `find_spec`."""
    frame, looks = sys._getframe(1), False
    while frame.f_back is not None:
        module = str(frame.f_globals.get("__name__"))
        is_root = module == "ms2torch" and frame.f_code.co_name == "__getattr__"
        if not (is_root or module.startswith(_PASSING_ON)):
            break
        looks |= module == "importlib.util" and frame.f_code.co_name == "find_spec"
        frame = frame.f_back
    return frame, looks


def _recovers(frame: FrameType, errors: set[str]) -> bool:
    """Only this frame's own handlers count: a library wraps whole imports in `except Exception`."""
    if (layout := _layout_of(frame)) is None:
        return not errors.isdisjoint(frame.f_code.co_names)
    line, scope = frame.f_lineno, frame.f_code.co_name
    return any(line in at and errors & caught for at, caught, own in layout.guarded if own == scope)


def _instruction(frame: FrameType) -> str:
    code, place = frame.f_code.co_code, frame.f_lasti
    while dis.opname[code[place]] == "CACHE":
        place -= 2
    return dis.opname[code[place]]


def probes_for_name() -> bool:
    """Through `hasattr` or `getattr`, or under a handler that would take a fallback."""
    frame, _ = _asker()
    instruction = _instruction(frame)
    if instruction.startswith(("IMPORT", "CALL_INTRINSIC")):
        return _recovers(frame, _IMPORT_ERRORS)
    asks = not instruction.startswith("LOAD") and not _ASKING.isdisjoint(frame.f_code.co_names)
    return asks or _recovers(frame, _ATTRIBUTE_ERRORS)


def only_looks() -> bool:
    return _asker()[1]


def probes_for_module() -> bool:
    frame, looks = _asker()
    return looks or _recovers(frame, _IMPORT_ERRORS)


def is_declaring() -> bool:
    """Whether the program computes a decorator or a default, or a value that a module keeps as it
    is imported. The result may then never be used."""
    frame, _ = _asker()
    if (layout := _layout_of(frame)) is None:
        return False
    line, code = frame.f_lineno, frame.f_code
    if any(line in at and name != code.co_name for at, name in layout.headers):
        return True
    is_imported = frame.f_globals.get("__name__") != "__main__"
    is_top_level = not code.co_flags & inspect.CO_OPTIMIZED or code.co_name.endswith("comp>")
    return is_imported and is_top_level and not any(line in at for at in layout.discarded)
