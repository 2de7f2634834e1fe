"""The runtime's functions, classes and assignments that a port may be given, and their source."""

import ast
import inspect
import sys
import textwrap
from types import FunctionType
from typing import Any, TypeAlias

import ms2torch as ms
from ms2torch.commands.port.definitions import (
    Definition,
    table,
    top_names,
)
from ms2torch.commands.port.specializing import Refused
from ms2torch.commands.port.terms import reference
from ms2torch.compat.stand_ins import is_stand_in
from ms2torch.core import dtype as mstype
from ms2torch.core import wrapping

#: A function, a class, or the module and the name of an assignment.
Subject: TypeAlias = Any
TYPES = {
    ms.Tensor: "torch.Tensor",
    wrapping.TensorBase: "torch.Tensor",
    ms.Parameter: "torch.nn.Parameter",
    ms.nn.Cell: "torch.nn.Module",
    mstype.Type: "torch.dtype",
}
#: Attributes that a tensor of torch's has too, with the same meaning.
_SAME_ATTRIBUTES = ("shape", "ndim", "dtype", "requires_grad", "data", "itemsize", "nbytes", "grad")


def is_ours(value: object) -> bool:
    is_code = isinstance(value, FunctionType | type)
    return is_code and str(value.__module__).startswith("ms2torch.") and not is_stand_in(value)


def has_plain_form(value: object) -> bool:
    """Whether a rule for it is only a short way, beside the runtime's own function."""
    module = getattr(value, "__module__", "") if isinstance(value, FunctionType) else ""
    return module.startswith("ms2torch.ops.function.") and "python_func" not in module


def subject_of(value: Any) -> Subject:
    """A closure is had by making it again, with the assignment that names it."""
    if isinstance(value, FunctionType) and "<locals>" in value.__qualname__:
        module = value.__module__
        for name, held in vars(sys.modules[module]).items():
            if held is value and isinstance(top_names(module).get(name), Definition):
                return module, name
    return value


def is_of_mindir(subject: Subject) -> bool:
    return "mindir" in (subject[0] if isinstance(subject, tuple) else subject.__module__).split(".")


def source_of(subject: Subject) -> tuple[str, Any]:
    """Its module and its statement."""
    if is_of_mindir(subject):
        raise Refused("a model file is ported by a command of its own")
    if isinstance(subject, tuple):
        return subject[0], ast.parse(ast.unparse(top_names(subject[0])[subject[1]].node)).body[0]  # type: ignore[union-attr]
    module, plain = subject.__module__, inspect.unwrap(subject)
    if isinstance(subject, FunctionType):
        if set(plain.__code__.co_freevars) - {"__class__"} or plain.__name__ == "<lambda>":
            raise Refused("it holds state")
        return plain.__module__, ast.parse(textwrap.dedent(inspect.getsource(plain))).body[0]
    own = top_names(module).get(subject.__name__) if module in sys.modules else None
    if isinstance(own, Definition) and isinstance(own.node, ast.ClassDef):
        return module, ast.parse(ast.unparse(own.node)).body[0]
    # It was made by `type`, from one base and some constants.
    node: Any = ast.parse(f"class {subject.__name__}(_base): pass").body[0]
    for name, value in vars(subject).items():
        if not name.startswith("__"):
            node.body.append(ast.Assign([ast.Name(name, ast.Store())], constant(value), lineno=0))
    return module, node


def is_careful(name: str) -> bool:
    """Whether a Tensor has this member, and torch's may lack it or mean something else."""
    if name in table("methods", "CAREFUL", "tensor_"):
        return True
    is_member = isinstance(inspect.getattr_static(ms.Tensor, name, None), FunctionType | property)
    return is_member and name not in _SAME_ATTRIBUTES and not name.startswith("__")


def method_named(name: str) -> Any:
    own = inspect.getattr_static(ms.Tensor, name, None)
    return own.fget if isinstance(own, property) else own


def constant(value: object) -> ast.expr:
    if isinstance(value, mstype.Type) and value.torch is not None:
        return from_library(str(value.torch))
    if value is mstype.string:
        return ast.Name("str", ast.Load())
    if type(value) in (tuple, list) and value:
        return ast.Tuple([constant(item) for item in value], ast.Load())  # type: ignore[attr-defined]
    if isinstance(value, bool | int | str | None):
        return ast.Constant(value)
    raise Refused(type(value).__name__)


def from_library(name: str) -> ast.expr:
    home, _, last = name.rpartition(".")
    return ast.Attribute(reference(home), last, ast.Load())


def names_bound(node: Any) -> set[str]:
    """In a function or a lambda."""
    parts = list(ast.walk(node))
    names = {part.arg for part in parts if isinstance(part, ast.arg)}
    names |= {part.name for part in parts[1:] if isinstance(part, ast.FunctionDef | ast.ClassDef)}
    names |= {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
    return names - {name for part in parts if isinstance(part, ast.Global) for name in part.names}
