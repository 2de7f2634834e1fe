"""The functions of `ops` that are a Tensor's methods."""

import ast
import inspect
import textwrap
from collections.abc import Callable
from typing import Any

import ms2torch.core.tensor  # noqa: F401 (its methods fill the record)
from ms2torch.commands.generate import source
from ms2torch.core.methods.as_functions import AS_FUNCTIONS, FIRST_NAMES


def _function(method: Callable[..., Any], names: list[str], first: str) -> str:
    name, *aliases = names
    node: Any = ast.parse(textwrap.dedent(inspect.getsource(method))).body[0]
    node.args.args[0] = ast.arg(first, ast.Name("Tensor"))
    parameters = list(inspect.signature(method).parameters.values())[1:]
    forms = {"VAR_POSITIONAL": "*{0}", "KEYWORD_ONLY": "{0}={0}", "VAR_KEYWORD": "**{0}"}
    passed = [forms.get(p.kind.name, "{0}").format(p.name) for p in parameters]
    taken = {first, *[p.name for p in parameters]}
    old_names = {old: first for old in FIRST_NAMES if old not in taken}
    old_names |= getattr(method, "old_keywords", {})
    head = f"def {name}({ast.unparse(node.args)}) -> {ast.unparse(node.returns)}:\n"
    given = [f'first_input("{name}", {first})', *passed]
    text = source.taking_old(old_names) + head.replace("'", '"').replace("builtins.", "")
    text += source.listed(f"return Tensor.{method.__name__}", given, "", 4)
    return text + (f"\n\n{' = '.join([*aliases, name])}\n" if aliases else "")


def module() -> str:
    rows = sorted(AS_FUNCTIONS, key=lambda row: row[1])
    about = "The functions of `mindspore.ops` that are a Tensor's methods."
    names = [name for _, own, _ in rows for name in own]
    return source.module(about, [_function(*row) for row in rows], names)
