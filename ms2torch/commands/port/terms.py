"""Expressions on their way into the output: the user's, which keep their text, and the rules'."""

import ast
import copy
import json
from collections.abc import Callable
from typing import Any, NamedTuple

from ms2torch.commands.port.definitions import Origin, parsed

UNKNOWN: Any = object()
_FLOATS = {"float16", "bfloat16", "float32", "float64"}
_WIDE_INTEGERS = {"int32", "int64"}
_LOOSE = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.IfExp, ast.Lambda, ast.NamedExpr)


class Facts(NamedTuple):
    """What is known of a value. Empty sets say nothing."""

    kind: str | None = None
    dtypes: frozenset[str] = frozenset()
    ranks: frozenset[int] = frozenset()


def facts_of(node: ast.AST) -> Facts:
    value = value_of(node)
    if type(value) in (int, float):
        return Facts("number", frozenset([type(value).__name__]))
    return getattr(node, "facts", Facts())


def are_alike(*nodes: ast.expr) -> bool:
    """Whether they are tensors of one dtype that holds numbers, and numbers of no wider kind."""
    found = [facts_of(item) for node in nodes for item in items_of(node) or [node]]
    if not all(
        facts.kind == "number" or (facts.dtypes and facts.kind == "tensor") for facts in found
    ):
        return False
    dtypes = {dtype for facts in found if facts.kind != "number" for dtype in facts.dtypes}
    are_ints = all(facts.dtypes == {"int"} for facts in found if facts.kind == "number")
    return len(dtypes) == 1 and (dtypes <= _FLOATS or (dtypes <= _WIDE_INTEGERS and are_ints))


def are_floats(*nodes: ast.expr) -> bool:
    found = [facts_of(item) for node in nodes for item in items_of(node) or [node]]
    return are_alike(*nodes) and any(facts.dtypes & _FLOATS for facts in found)


def given(code: str, facts: Facts | str | None = None) -> ast.expr:
    """An argument that the user wrote."""
    node: Any = parsed(code)
    for item in getattr(node, "elts", ()):
        if not isinstance(item, ast.Starred):
            item.text = ast.get_source_segment(f"({code}\n)", item)
    is_bare = isinstance(node, ast.Tuple | ast.GeneratorExp) and not node.col_offset
    node.text = f"({code})" if is_bare else code
    node.facts = facts if isinstance(facts, Facts) else Facts(facts)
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
