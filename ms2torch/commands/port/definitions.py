"""The source of rules and of `ops_map` functions, and what their global names refer to."""

import ast
import importlib
import re
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

RULES = "ms2torch.commands.port.rules"
#: What `ops_map` asks of a running program, which a port answers by itself.
_STAND_INS = (
    "assert_async",
    "raise_failed",
    "is_exporting",
    "leave_graph",
    "environment",
    "current_device",
)


@dataclass(frozen=True, eq=False)
class Definition:
    module: str
    name: str
    node: ast.stmt
    #: For one that was made and not read, what each of its global names refers to.
    origins: "Callable[[str], Origin | None] | None" = None
    #: The statements of its module that complete it.
    after: tuple[ast.stmt, ...] = ()
    #: Whether it is a class of which only the methods that are named somewhere are needed.
    is_shaken: bool = False

    def find(self, name: str) -> "Origin | None":
        return self.origins(name) if self.origins else find(self.module, name)

    @property
    def namespace(self) -> dict[str, Any]:
        return vars(importlib.import_module(self.module))


@dataclass(frozen=True, eq=False)
class Member(Definition):
    """The function `careful`, where the port takes this member of its result."""

    member: str = ""
    #: None for one that cannot be ported.
    code: Definition | None = None
    is_property: bool = False


#: One of ours, or the dotted name of another library's.
Origin: TypeAlias = Definition | str


def parsed(code: str) -> ast.expr:
    return ast.parse(f"({code}\n)", mode="eval").body


def dotted(node: ast.AST | None) -> str:
    """`a.b.c` for such an expression, and else nothing."""
    if isinstance(node, ast.Attribute):
        return f"{start}.{node.attr}" if (start := dotted(node.value)) else ""
    return node.id if isinstance(node, ast.Name) else ""


def function_of(module: str, name: str, arguments: ast.arguments, result: ast.expr) -> Definition:
    node: Any = ast.parse(f"def {name}(): return None").body[0]
    node.args, node.body[0].value = arguments, result
    return Definition(module, name, node)


@cache
def _statements(module: str) -> list[ast.stmt]:
    path = getattr(importlib.import_module(module), "__file__", None)
    return ast.parse(Path(path).read_bytes()).body if path else []


@cache
def top_names(module: str) -> dict[str, Origin]:
    names: dict[str, Origin] = {}
    for node in _statements(module):
        if isinstance(node, ast.Import):
            for alias in node.names:
                name = alias.name if alias.asname else alias.name.partition(".")[0]
                names[alias.asname or name] = name
        elif isinstance(node, ast.ImportFrom):
            names |= {a.asname or a.name: f"{node.module}.{a.name}" for a in node.names}
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names[node.name] = Definition(module, node.name, node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                for i, part in enumerate(getattr(target, "elts", [target])):
                    value: Any = node.value
                    value = value if part is target else parsed(f"({ast.unparse(value)})[{i}]")
                    single = ast.fix_missing_locations(ast.Assign([part], value))
                    names[dotted(part)] = Definition(module, dotted(part), single)
    return names


def statements_after(module: str, name: str) -> list[ast.stmt]:
    """The loops and calls at the top of a module that change what it defines as `name`."""
    found = [node for node in _statements(module) if isinstance(node, ast.For | ast.Expr)]
    pattern = rf"^{name}\.|setattr\({name},"
    return [ast.parse(text).body[0] for text in map(ast.unparse, found) if re.search(pattern, text)]


def find(module: str, name: str) -> Origin | None:
    """What the global `name` is in `module`. None for a builtin."""
    origin = top_names(module).get(name)
    if isinstance(origin, str) and origin.startswith(("ops_map.", RULES)):
        home, _, last = origin.rpartition(".")
        if origin in sys.modules:
            return origin
        return find(f"{RULES}.stand_ins" if last in _STAND_INS else home, last)
    if isinstance(origin, str) and origin.startswith("ms2torch."):  # A rule uses the runtime's.
        lowering = importlib.import_module("ms2torch.commands.port.helpers.lowering")
        helper = lowering.helper_for(vars(sys.modules[module])[name])
        return helper or lowering.defined(tuple(origin.rsplit(".", 1)))
    return origin


def definition(module: str, name: str) -> Definition:
    found = find(module if module.startswith("ops_map") else f"{RULES}.{module}", name)
    assert isinstance(found, Definition)
    return found


@cache
def table(module: str, name: str, prefix: str = "") -> dict[str, Definition]:
    """A module's dict of rules. A key may hold several names, and a lambda takes the first."""
    holder = definition(module, name)
    rows: Any = holder.node.value  # type: ignore[attr-defined]
    found: dict[str, Any] = {}
    for key, value in zip(rows.keys, rows.values, strict=True):
        names = key.value.split()
        if isinstance(value, ast.Lambda):
            own = prefix + names[0].rpartition(".")[2]
            rule = function_of(holder.module, own, value.args, value.body)
        else:
            rule = definition(module, value.id)
        found |= dict.fromkeys(names, rule)
    return found
