"""`ms2torch ops`: the registry, as a table."""

import ast
import inspect
import textwrap
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from rich.console import Console
from rich.table import Table
from rich.text import Text

from ms2torch import ops
from ms2torch.core.errors import nearest
from ms2torch.ops import refused, structural
from ops_map.registry import PRIMITIVES

#: Modules that check and convert inputs. What they call says nothing about the operation.
_SUPPORT = ("ops_map.checks", "ops_map.dtypes", "ops_map.environment", "ops_map.generations")
_PREFIXES = {"torch": "torch", "F": "F", "dist": "torch.distributed"}
_QUESTIONS = ("numel", "is_floating_point", "dim", "size")


class Entry(NamedTuple):
    name: str
    torch_ops: str
    difference: str


@cache
def _torch_ops(function: Callable[..., Any]) -> tuple[str, ...]:
    """The torch functions and methods that `function` and its helpers call, from their source."""
    function = inspect.unwrap(function)
    names = vars(inspect.getmodule(function))
    body = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    found: list[str] = []
    for node in (n for statement in getattr(body, "body", []) for n in ast.walk(statement)):
        callee = node.func if isinstance(node, ast.Call) else None
        owner = callee.value if isinstance(callee, ast.Attribute) else callee
        helper = names.get(owner.id) if isinstance(owner, ast.Name) else None
        module = getattr(helper, "__module__", None) or ""
        if isinstance(owner, ast.Name) and owner.id.startswith("foreach_"):
            found.append(f"torch._{owner.id}")
        elif isinstance(callee, ast.Attribute) and getattr(owner, "id", None) in _PREFIXES:
            found.append(f"{_PREFIXES[getattr(owner, 'id', '')]}.{callee.attr}")
        elif module.startswith("ops_map.") and module not in _SUPPORT:
            is_itself = inspect.unwrap(helper) is function  # type: ignore[arg-type]
            if not is_itself and module != "ops_map.torch_private":
                found += _torch_ops(helper)
        elif isinstance(callee, ast.Attribute) and callee.attr not in _QUESTIONS:
            found += [f"Tensor.{callee.attr}"] if hasattr(torch.Tensor, callee.attr) else []
    return tuple(dict.fromkeys(found))


def _sentence(documented: Any) -> str:
    return " ".join((documented.__doc__ or "").split())


def entries() -> list[Entry]:
    rows = [Entry(name, "", _sentence(getattr(structural, name))) for name in structural.__all__]
    for name, spec in PRIMITIVES.items():
        calls = _torch_ops(spec.function)
        functions = [call for call in calls if not call.startswith("Tensor.")]
        note = _sentence(spec.function) if name == spec.name else f"Another name for {spec.name}."
        rows.append(Entry(name, ", ".join(functions or calls), note))
    return sorted(rows, key=lambda row: row.name.lower())


def show(name: str | None) -> None:
    rows = entries()
    if name is None:
        table = Table("primitive", "torch", "how it differs", box=None, pad_edge=False)
        table.columns[0].no_wrap = True
        for row in rows:
            table.add_row(*map(Text, row))
        console = Console()
        Console(width=None if console.is_terminal else 200).print(table)
        print(f"{len(rows)} primitives. Refused: {', '.join(sorted(refused.REASONS))}")
        return
    if name in refused.REASONS:
        raise LookupError(f"{name} is refused.\n  {refused.REASONS[name]}")
    wanted = name.rpartition(".")[2].replace("_", "").lower()
    matches = [row for row in rows if row.name.lower() == wanted]
    if not matches:
        near = nearest(name.rpartition(".")[2], [row.name for row in rows])
        hint = f"The nearest supported name is {near}. " if near else ""
        raise LookupError(f"{name} is not translated.\n  {hint}`ms2torch ops` lists them all.")
    for row in matches:
        primitive = getattr(ops, row.name)
        print(f"{row.name}{_arguments(primitive.__init__)}{_arguments(primitive.__call__)}")
        print(f"  torch:   {row.torch_ops or 'none'}")
        print(f"  differs: {row.difference or 'only in implicit casts and argument checks'}")


def _arguments(method: Callable[..., Any]) -> str:
    parameters = list(inspect.signature(method).parameters.values())[1:]
    return f"({', '.join(str(p.replace(annotation=p.empty)) for p in parameters)})"
