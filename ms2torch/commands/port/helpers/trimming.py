"""Taking out of a definition what a port has no use for."""

import ast
from collections.abc import Callable
from typing import Any

from ms2torch.commands.port.definitions import dotted, parsed
from ops_map.generations import CHANGES

_REGISTERING = ("primitive", "operation", "at_trace_time", "opaque")
#: Questions whose answer only chooses a faster way.
_FOR_SPEED = ("shortcuts.takes_shortcuts", "shortcuts.widens", "_is_for_inductor")
#: Operators that are registered so that a compiler does not look inside, and what they run.
_OPAQUE = {"torch.ops.ms2torch.sweep_lattice": "_sweep", "opaque_rnns.run_whole": "opaque_rnns.run"}
ASKING = ("means_old", "is_before")


class Trimmer(ast.NodeTransformer):
    """Takes out annotations, checks on inputs, shortcuts, and what other releases would do."""

    def __init__(self, is_old: Callable[[str], bool]) -> None:
        self._is_old = is_old

    def generic_visit(self, node: Any) -> Any:
        had_body = isinstance(getattr(node, "body", None), list)
        super().generic_visit(node)
        if had_body:
            ends = [i for i, s in enumerate(node.body) if isinstance(s, ast.Return | ast.Raise)]
            node.body = (node.body[: ends[0] + 1] if ends else node.body) or [ast.Pass()]
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.returns = None
        node.decorator_list = [
            d for d in node.decorator_list if dotted(getattr(d, "func", d)) not in _REGISTERING
        ]
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> Any:
        return ast.arg(node.arg)

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        fields: Any = [part for part in node.body if isinstance(part, ast.AnnAssign)]
        for field in fields:
            is_read = node.decorator_list and "global_" in ast.unparse(node.decorator_list[0])
            field.annotation, field.is_field = (
                field.annotation if is_read else parsed("object"),
                True,
            )
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if hasattr(node, "is_field"):
            return node
        return node.value and self.generic_visit(ast.Assign([node.target], node.value))

    def visit_Expr(self, node: ast.Expr) -> Any:
        name = dotted(getattr(node.value, "func", None)).lstrip("_")
        return (
            None
            if name.startswith("expect_") or name == "leave_graph"
            else self.generic_visit(node)
        )

    def visit_Call(self, node: ast.Call) -> Any:
        if dotted(node.func) in _FOR_SPEED:
            return ast.Constant(False)
        if dotted(node.func) in ASKING and getattr(node.args[0], "value", None) in CHANGES:
            return ast.Constant(self._is_old(ast.literal_eval(node.args[0])))
        return (
            self.visit(node.args[0]) if dotted(node.func) == "known" else self.generic_visit(node)
        )

    def visit_Attribute(self, node: ast.Attribute) -> Any:
        name = dotted(node)
        return parsed(_OPAQUE[name]) if name in _OPAQUE else self.generic_visit(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        self.generic_visit(node)
        first, *rest = node.values
        if not isinstance(first, ast.Constant):
            return node
        if bool(first.value) == isinstance(node.op, ast.Or):
            return first
        return rest[0] if len(rest) == 1 else ast.BoolOp(node.op, rest)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        match node:
            case ast.UnaryOp(ast.Not(), ast.Constant(value)):
                return ast.Constant(not value)
            case ast.UnaryOp(ast.Not(), ast.Compare(left, [ast.Is()], right)):
                return ast.Compare(left, [ast.IsNot()], right)
        return node

    def visit_If(self, node: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        return node

    visit_IfExp = visit_If
