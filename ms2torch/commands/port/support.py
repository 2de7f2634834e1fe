"""The output's one support module: the definitions that a port uses, and those that they use."""

import ast
import builtins
from collections.abc import Callable, Iterable
from typing import Any

from ms2torch.commands.port.definitions import (
    Definition,
    Member,
    Origin,
    definition,
    dotted,
    find,
    parsed,
)
from ms2torch.commands.port.terms import rebuilt
from ops_map.generations import CHANGES

MODULE = "port_support"
#: How other libraries' names are usually imported.
USUAL = {
    "torch.nn": ("nn", "from torch import nn"),
    "torch.nn.functional": ("F", "import torch.nn.functional as F"),
    "functools.partial": ("partial", "from functools import partial"),
    "numpy": ("np", "import numpy as np"),
}
_REGISTERING = ("primitive", "operation", "at_trace_time", "opaque")
#: Stands for the changes whose old meaning the port has, until all that ask are known.
_OLD = "<old meanings>"
_ASKING = ("means_old", "is_before")


def in_full(name: str) -> tuple[str, str]:
    """A library's name and its import, where the usual short name is taken or there is none."""
    return (
        name,
        f"import {'torch' if name.startswith('torch') else name.rpartition('.')[0] or name}",
    )


def _careful() -> Definition:
    return definition("operators", "careful")


class Support:
    def __init__(self, is_old: Callable[[str], bool]) -> None:
        self._is_old = is_old
        self._names: dict[Definition, str] = {}
        self._taken = {*dir(builtins), "torch", "math", *(short for short, _ in USUAL.values())}
        self._imports: set[str] = set()
        self._done: dict[Definition, str] = {}
        #: The source of each member of the class `Careful`.
        self._members: dict[str, str] = {}
        #: Second names, for where a local variable hides the first.
        self._aliases: set[str] = set()

    def name_of(self, definition: Definition) -> str:
        if definition not in self._names:
            name = definition.name
            while name in self._taken:
                name += "_"
            self._taken.add(name)
            self._names[definition] = name
        return self._names[definition]

    def source(self, used: Iterable[Definition]) -> str:
        for each in used:
            self._add(each)
        head = '"""What this port needs that PyTorch lacks. Written by `ms2torch port`."""\n\n'
        parts = dict(self._done)
        if self._members:
            members = [self._members[name] for name in sorted(self._members)]
            parts[definition("operators", "Careful")] += "".join(members)
        body = "\n\n\n".join([*parts.values(), *sorted(self._aliases)])
        old = [key for key in CHANGES if self._is_old(key) and f"'{key}'" in body]
        body = body.replace(_OLD, repr(tuple(old)))
        return head + "\n".join(sorted(self._imports, key=import_order)) + f"\n\n\n{body}\n"

    def _spell(self, origin: Origin, hidden: set[str]) -> str:
        if isinstance(origin, str):
            name, line = USUAL.get(origin) or in_full(origin)
            if name in hidden:
                name, line = in_full(origin)
            self._imports.add(line)
            return name
        self._add(origin)
        name = self.name_of(_careful() if isinstance(origin, Member) else origin)
        if name not in hidden:
            return name
        self._aliases.add(f"_{name}_ = {name}")
        return f"_{name}_"

    def _add_member(self, member: Member) -> None:
        name = member.member
        self._add(_careful())
        if name in self._members:
            return
        self._members[name] = ""
        rest = "" if member.is_property else ", *args, **keywords"
        body = f"raise NotImplementedError('Tensor.{name} was not ported.')"
        if member.code is not None:
            body = f"return {self._spell(member.code, set())}(self.tensor{rest})"
        head = "\n    @property" * member.is_property
        self._members[name] = f"\n{head}\n    def {name}(self{rest}):\n        {body}"

    def _add(self, definition: Definition) -> None:
        if isinstance(definition, Member):
            self._add_member(definition)
        if definition in self._done or isinstance(definition, Member):
            return
        self._done[definition] = ""
        if definition.name in _ASKING:
            code = f"def {self.name_of(definition)}(change):\n    return change in {_OLD}"
        else:
            node = self._standalone(definition)
            code = ast.unparse(ast.fix_missing_locations(node))
        del self._done[definition]  # It comes after what it uses.
        self._done[definition] = code

    def _standalone(self, definition: Definition) -> ast.AST:
        node = _Trimmer(self._is_old).visit(ast.parse(ast.unparse(definition.node)).body[0])
        is_assignment = isinstance(node, ast.Assign)
        parts = list(ast.walk(node.value if is_assignment else node))
        local = {part.arg for part in parts if isinstance(part, ast.arg)}
        local |= {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
        if not isinstance(node, ast.ClassDef):
            local |= {part.name for part in parts[1:] if isinstance(part, ast.FunctionDef)}

        def renamed(part: Any) -> Any:
            root = part.value if isinstance(part, ast.Attribute) else part
            if isinstance(root, ast.Name) and root.id not in local:
                origin = definition.find(root.id)
                is_module = isinstance(origin, str) and origin.startswith("ops_map.")
                if is_module:
                    origin = find(origin, part.attr)  # type: ignore[arg-type]
                if origin is not None and (is_module or part is root):
                    return ast.Name(self._spell(origin, local))
            return rebuilt(part, renamed)

        node = renamed(node)
        if not is_assignment:
            node.name = self.name_of(definition)
        return node


def import_order(line: str) -> tuple[int, bool, str]:
    module = line.split()[1]
    group = 2 if MODULE in module else int(module.startswith(("torch", "numpy")))
    return group, line.startswith("from"), line


class _Trimmer(ast.NodeTransformer):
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
        fields = [part for part in node.body if isinstance(part, ast.AnnAssign)]
        for field in fields:
            field.annotation = parsed("object")
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if dotted(node.annotation) == "object":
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
        if dotted(node.func) in ("shortcuts.takes_shortcuts", "shortcuts.widens"):
            return ast.Constant(False)
        if dotted(node.func) in _ASKING and getattr(node.args[0], "value", None) in CHANGES:
            return ast.Constant(self._is_old(ast.literal_eval(node.args[0])))
        return (
            self.visit(node.args[0]) if dotted(node.func) == "known" else self.generic_visit(node)
        )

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
