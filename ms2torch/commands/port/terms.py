"""Expressions on their way into the output: the user's, which keep their text, and the rules'."""

import ast
import copy
import json
from collections.abc import Callable
from typing import Any

from ms2torch.commands.port.definitions import Origin, parsed

UNKNOWN: Any = object()
_LOOSE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Lambda, ast.NamedExpr)


def given(code: str, kind: str | None = None) -> ast.expr:
    """An argument that the user wrote."""
    node: Any = parsed(code)
    for item in getattr(node, "elts", ()):
        if not isinstance(item, ast.Starred):
            item.text = ast.get_source_segment(f"({code}\n)", item)
    is_bare = isinstance(node, ast.Tuple | ast.GeneratorExp) and not node.col_offset
    node.text, node.known_as = f"({code})" if is_bare else code, kind
    return node


def literal(value: object) -> ast.expr:
    """Rounded, so that 1 - 0.9 reads 0.1."""
    return parsed(repr(float(f"{value:.13g}") if type(value) is float else value))


def value_of(node: ast.AST) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return UNKNOWN


def reference(origin: Origin) -> ast.Name:
    node: Any = ast.Name(origin if isinstance(origin, str) else origin.name, ast.Load())
    node.origin = origin
    return node


def items_of(node: ast.AST) -> list[ast.expr] | None:
    """The items of a tuple or a list that is written out."""
    if isinstance(node, ast.Tuple | ast.List):
        return None if any(isinstance(item, ast.Starred) for item in node.elts) else node.elts
    return None


def rebuilt(node: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of `node` with `change` applied to each child."""
    twin = copy.copy(node)
    for name, child in ast.iter_fields(node):
        if isinstance(child, list):
            setattr(twin, name, [change(c) if isinstance(c, ast.AST) else c for c in child])
        elif isinstance(child, ast.AST):
            setattr(twin, name, change(child))
    return twin


def is_loose(node: ast.AST) -> bool:
    """Whether it needs brackets as an operand."""
    return isinstance(node, _LOOSE)


def written(node: ast.expr, spell: Callable[[Origin], str]) -> str:
    def text(part: Any, is_operand: bool) -> Any:
        if hasattr(part, "origin"):
            return ast.Name(spell(part.origin))
        if hasattr(part, "text"):
            is_open = is_loose(part) and parsed(part.text).col_offset == 1  # It has no brackets.
            is_open = is_open or isinstance(getattr(part, "value", None), int | float)
            return ast.Name(f"({part.text})" if is_operand and is_open else part.text)
        if isinstance(part, ast.Constant) and isinstance(part.value, str):
            return ast.Name(json.dumps(part.value, ensure_ascii=False))
        return rebuilt(part, lambda child: text(child, _binds(part, child)))

    return ast.unparse(text(node, False))


def _binds(parent: ast.AST, child: ast.AST) -> bool:
    if isinstance(parent, ast.Attribute | ast.Subscript | ast.Starred):
        return child is parent.value
    if isinstance(parent, ast.Call):
        return child is parent.func
    return is_loose(parent) and value_of(child) is UNKNOWN
