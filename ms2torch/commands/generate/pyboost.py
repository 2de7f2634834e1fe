"""The classes that `pyboost_table.py` declares."""

import ast
import inspect
import operator
import textwrap
from collections.abc import Iterator
from inspect import Parameter
from types import SimpleNamespace

from ms2torch import mint, ops
from ms2torch.commands.generate import source
from ms2torch.commands.generate.pyboost_table import CLASSES
from ms2torch.commands.generate.source import declared, listed
from ms2torch.core.tensor import Tensor
from ms2torch.mint.primitives import kernels
from ops_map.spellings import rows_of, written_parameters

_OWNERS = SimpleNamespace(mint=mint, ops=ops, Tensor=Tensor, kernels=kernels)


def _parameters(path: str) -> tuple[list[Parameter], str]:
    """A function's parameters, with their annotations as text, and the annotation of its result."""
    text = textwrap.dedent(inspect.getsource(operator.attrgetter(path)(_OWNERS)))
    node = ast.parse(text).body[0]
    assert isinstance(node, ast.FunctionDef) and node.returns is not None
    if path.startswith("Tensor."):
        node.args.args[0] = ast.arg("input", ast.Name("Tensor"))
    elif node.name == "__call__":
        del node.args.args[0]
    hints = {a.arg: a.annotation for a in (*node.args.args, *node.args.kwonlyargs)}
    found = [
        p.replace(annotation=ast.unparse(hints[p.name] or ast.Name("Any")))
        for p in written_parameters(ast.unparse(node.args))
        if p.kind is not p.VAR_POSITIONAL
    ]
    return found, ast.unparse(node.returns)


def _class(name: str, path: str, written: str | None) -> str:
    own, result = _parameters(path)
    if written is None:
        public = [p.replace(kind=p.POSITIONAL_OR_KEYWORD) for p in own]
    else:
        public = list(written_parameters(written))
    keywords = {p.name: p for p in own if p.kind is p.KEYWORD_ONLY}
    rest = iter(own)
    inputs, attributes, passed = ["self"], {}, []
    for parameter in public:
        target = keywords.get(parameter.name) or next(rest)
        value = parameter.name
        if parameter.kind is parameter.KEYWORD_ONLY:
            attributes[value] = declared(parameter, target.annotation)
            value = f'self.attrs["{value}"]'
        else:
            inputs.append(declared(parameter, target.annotation))
        passed.append(f"{target.name}={value}" if target.name in keywords else value)
    text = f"class {name}(NamedPrimitive):\n"
    if attributes:
        text += listed("def __init__", ["self", *attributes.values()], " -> None:", 4)
        text += listed("super().__init__", [f"{key}={key}" for key in attributes], "", 8) + "\n"
    text += listed("def __call__", inputs, f" -> {result}:", 4)
    return text + listed(f"return {path}", passed, "", 8)


def _classes() -> Iterator[tuple[str, str]]:
    for path, row in CLASSES.items():
        for names, written in rows_of(row):
            for name in names:
                if name in vars(ops):
                    raise ValueError(f"the primitive {name} is declared twice")
                yield name, _class(name, path, written)


def module() -> str:
    classes = dict(sorted(_classes()))
    about = "2.x's primitives that are one of our functions under another signature."
    return source.module(about, classes.values(), classes)
