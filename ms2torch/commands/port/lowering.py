"""The runtime's own functions and Tensor methods, rewritten to work on torch's tensors.

A port's helper is thus the code that ms2torch runs, less the wrapper round each tensor.
"""

import ast
import builtins
import inspect
import textwrap
from functools import cache
from types import FunctionType, ModuleType
from typing import Any, Literal, get_args, get_origin

import ms2torch as ms
from ms2torch.commands.port import primitives
from ms2torch.commands.port.definitions import (
    Definition,
    Member,
    Origin,
    definition,
    dotted,
    find,
    parsed,
    table,
)
from ms2torch.commands.port.rules.methods import SAME
from ms2torch.commands.port.specializing import Refused
from ms2torch.commands.port.terms import UNKNOWN, rebuilt, reference, value_of
from ms2torch.core import arguments, conversion, dispatch, errors, wrapping
from ms2torch.core import dtype as mstype
from ms2torch.core.hardware import residence
from ms2torch.core.methods.as_functions import first_input
from ms2torch.core.primitive import Primitive
from ms2torch.core.random import seeding
from ms2torch.core.state import state
from ops_map.registry import Spec

#: A call of one of these is its argument at this place.
_PASSING: dict[Any, int] = {
    **dict.fromkeys((wrapping.unwrap, wrapping.wrap, wrapping.wrap_tensor, wrapping.rewrap), 0),
    **dict.fromkeys((residence.nearest, residence.readable, seeding.stream_of), 0),
    first_input: 1,
}
_TYPES = {ms.Tensor: "Tensor", wrapping.TensorBase: "Tensor", mstype.Type: "dtype"}
#: With the module and the name of the rule that stands for each.
_STAND_INS = {
    mstype.parse_dtype: ("conversions", "parse_dtype"),
    mstype.pytype_to_dtype: ("conversions", "parse_dtype"),
    conversion.from_data: ("conversions", "to_tensor"),
    seeding.stream_for: ("stand_ins", "stream_for"),
    ms.COOTensor: ("stand_ins", "Sparse"),
    ms.CSRTensor: ("stand_ins", "Sparse"),
}
_PREFIXES = {"ms2torch.numpy": "numpy_", "ms2torch.mint": "mint_", "ms2torch.scipy": "scipy_"}
#: Attributes that a tensor of torch's has too, with the same meaning.
_SAME_ATTRIBUTES = ("shape", "ndim", "dtype", "requires_grad", "data", "itemsize", "nbytes", "grad")
_FIELDS = ("graph_meaning", "tape")


def is_careful(name: str) -> bool:
    """Whether a Tensor has this member, and torch's may lack it or mean something else."""
    if name in table("methods", "CAREFUL"):
        return True
    is_member = isinstance(inspect.getattr_static(ms.Tensor, name, None), FunctionType | property)
    return is_member and name not in _SAME_ATTRIBUTES and not name.startswith("__")


@cache
def member(name: str) -> Member:
    """`careful(x).name`. Its code is None if it cannot be ported."""
    own = inspect.getattr_static(ms.Tensor, name, None)
    is_property = isinstance(own, property) or name == "name"
    code = table("methods", "CAREFUL", "tensor_").get(name)
    code = code or helper_for(own.fget if isinstance(own, property) else own)
    careful = definition("operators", "careful")
    return Member(careful.module, careful.name, careful.node, None, name, code, is_property)


def helper_for(function: object) -> Definition | None:
    """None if it, or anything that it calls, needs more of the runtime than torch has."""
    return _lowered(function) if _is_ours(function) and _is_portable(function) else None


def _is_ours(value: object) -> bool:
    return isinstance(value, FunctionType) and value.__module__.startswith("ms2torch.")


@cache
def _is_portable(function: FunctionType) -> bool:
    seen, waiting = set(), [function]
    while waiting:
        if (current := waiting.pop()) not in seen:
            seen.add(current)
            if (found := _rewritten(current)) is None:
                return False
            waiting += found.callees
    return True


@cache
def _lowered(function: FunctionType) -> Definition:
    found: Any = _rewritten(function)
    return Definition(function.__module__, found.node.name, found.node, found.origin)


@cache
def _rewritten(function: FunctionType) -> "_Lowering | None":
    try:
        return _Lowering(function)
    except Refused:
        return None


def _source_of(value: object) -> ast.expr:
    """A constant of the runtime's."""
    if isinstance(value, mstype.Type) and value.torch is not None:
        return _from_torch(str(value.torch))
    if isinstance(value, type) and value.__module__ in ("builtins", "numpy"):
        is_builtin = getattr(builtins, value.__name__, None) is value
        return ast.Name(value.__name__) if is_builtin else _from_numpy(value)
    if type(value) in (tuple, list) and value:
        return ast.Tuple([_source_of(item) for item in value], ast.Load())  # type: ignore[attr-defined]
    if type(value) is dict and value:
        return ast.Dict([*map(_source_of, value)], [*map(_source_of, value.values())])
    if isinstance(value, float):
        return parsed(f"float('{value}')")
    if isinstance(value, bool | int | str | None):
        return ast.Constant(value)
    raise Refused(repr(value))


def _from_torch(name: str) -> ast.expr:
    return ast.Attribute(reference("torch"), name.removeprefix("torch."))


def _from_numpy(kind: type) -> ast.expr:
    if kind.__module__ != "numpy":
        raise Refused(kind.__name__)
    return ast.Attribute(reference("numpy"), kind.__name__)


def _normalises(hint: Any) -> bool:
    """Whether `argument` may give another value than it is given."""
    marks = [mark for mark in getattr(hint, "__metadata__", ()) if callable(mark)]
    is_text = get_origin(hint) is Literal and isinstance(get_args(hint)[0], str)
    return is_text or any("within" not in mark.__qualname__ for mark in marks)


class _Lowering:
    """One function. Each global name in `node` is a key that `origin` resolves."""

    def __init__(self, function: FunctionType) -> None:
        self._function = plain = inspect.unwrap(function)
        if plain.__closure__ or plain.__name__ == "<lambda>":
            raise Refused("it holds state")
        node: Any = ast.parse(textwrap.dedent(inspect.getsource(plain))).body[0]
        self._is_method = "." in plain.__qualname__
        parts = list(ast.walk(node))
        self._local = {part.arg for part in parts if isinstance(part, ast.arg)}
        self._local |= {part.name for part in parts[1:] if isinstance(part, ast.FunctionDef)}
        stored = [part for part in parts if isinstance(getattr(part, "ctx", None), ast.Store)]
        self._local |= set(map(dotted, stored))
        #: The runtime's functions that it needs.
        self.callees: list[FunctionType] = []
        self._origins: dict[str, Any] = {}
        node.decorator_list = []
        if names := getattr(function, "old_keywords", None) if self._is_method else None:
            keywords = [ast.keyword(old, ast.Constant(new)) for old, new in names.items()]
            node.decorator_list = [
                ast.Call(reference(definition("stand_ins", "also")), [], keywords)
            ]
        self.node = self._keyed(self._visit(node))
        prefixes = [p for start, p in _PREFIXES.items() if plain.__module__.startswith(start)]
        prefix = "tensor_" if self._is_method else "".join(prefixes) * (node.name[0] != "_")
        self.node.name = prefix + node.name.strip("_") if prefix else node.name

    def origin(self, key: str) -> Origin | None:
        found = self._origins.get(key)
        if isinstance(found, FunctionType):
            return _lowered(found)
        return member(found[0]) if isinstance(found, tuple) else found

    def _keyed(self, node: Any) -> Any:
        if not hasattr(node, "origin"):
            return rebuilt(node, self._keyed)
        self._origins[key := f"global_{len(self._origins)}"] = node.origin
        return ast.Name(key, ast.Load())

    def _later(self, origin: object) -> ast.expr:
        """What is itself lowered only when it is written out, since it may call this function."""
        node: Any = ast.Name("later", ast.Load())
        node.origin = origin
        return node

    def _global(self, node: ast.AST) -> tuple[Any, str, str] | None:
        """What a dotted name stands for, with the module and the name under which it is held."""
        root, *rest = dotted(node).split(".")
        if root in self._local or root not in self._function.__globals__:
            return None
        found = self._function.__globals__[root], self._function.__module__, root
        for name in rest:
            owner = found[0]
            is_held = isinstance(owner, ModuleType) and owner.__name__.startswith(("ms2t", "ops_m"))
            if not (is_held or owner is ms.Tensor):
                return None
            found = getattr(owner, name), owner.__name__, name
        return found

    def _named(self, value: Any, module: str, name: str) -> ast.expr:
        if isinstance(value, type) and value in _TYPES:
            return _from_torch(_TYPES[value])
        if callable(value) and not isinstance(value, Primitive) and value in _STAND_INS:
            return reference(definition(*_STAND_INS[value]))
        if isinstance(value, Primitive):
            return primitives.as_value(primitives.operation_of(value))
        if isinstance(spec := getattr(value, "spec", None), Spec):
            return reference(primitives.entry_of(spec))
        if _is_ours(value):
            self.callees.append(value)
            return self._later(value)
        origin = find(module, name) if module != "Tensor" else None
        home = origin.module if isinstance(origin, Definition) else origin or "ms2torch."
        if home.startswith(("ms2torch.commands", "ops_map")) or not home.startswith("ms2torch"):
            return reference(origin)  # type: ignore[arg-type]
        return _source_of(value)

    def _visit(self, node: Any) -> Any:
        match node:
            case ast.Import() | ast.ImportFrom() | ast.Global() | ast.With():
                raise Refused("it needs the runtime")
            case ast.arg():
                return ast.arg(node.arg)
            case ast.FunctionDef():
                node.returns = None
            case ast.AnnAssign():
                value = node.value
                return (
                    self._visit(ast.Assign([node.target], value, lineno=0)) if value else ast.Pass()
                )
            case ast.Expr(value=ast.Call(func=ast.Name("expect_harmless" | "argument"))):
                return ast.Pass()
            case ast.Subscript() if (self._global(node.value) or [0])[0] is mstype.FROM_TORCH:
                return self._visit(node.slice)
            case ast.Call() if found := self._call(node):
                return found
            case ast.Name() | ast.Attribute() if named := self._global(node):
                return self._named(*named)
            case ast.Attribute():
                return self._attribute(node, is_called=False)
        return rebuilt(node, self._visit)

    def _attribute(self, node: ast.Attribute, is_called: bool) -> ast.expr:
        name, owner = node.attr, self._global(node.value)
        if owner and owner[0] is state:
            if name not in _FIELDS:
                raise Refused(name)
            return ast.Attribute(reference(definition("stand_ins", "environment")), name)
        is_read = isinstance(node.ctx, ast.Load)
        if name in ("_t", "torch") and is_read:
            return self._visit(node.value)
        receiver = self._visit(node.value)
        is_raw = getattr(node.value, "attr", "") == "_t" or _is_raw(node.value)
        if owner or is_raw or (is_called and name in SAME):
            return ast.Attribute(receiver, name, node.ctx)
        if is_read and is_careful(name):
            own = inspect.getattr_static(ms.Tensor, name, None)
            if name not in table("methods", "CAREFUL"):
                self.callees.append(own.fget if isinstance(own, property) else own)  # type: ignore[arg-type]
            return ast.Attribute(ast.Call(self._later((name,)), [receiver], []), name)
        if name.startswith("_") and not name.startswith("__"):
            raise Refused(name)
        return ast.Attribute(receiver, name, node.ctx)

    def _call(self, node: ast.Call) -> ast.expr | None:
        callee = (self._global(node.func) or [UNKNOWN])[0]
        args: Any = node.args

        def called(function: ast.expr, given: list[ast.expr]) -> ast.expr:
            return ast.Call(
                function, [*map(self._visit, given)], [*map(self._visit, node.keywords)]
            )

        if callee is dispatch.call:
            return called(self._visit(args[0]), args[1:])
        if callee is errors.located:
            return called(self._visit(args[0]), args[1:])
        if callee is arguments.argument:
            return self._argument(*args[1:])
        if callee is ms.Tensor:
            return called(reference(definition("conversions", "to_tensor")), args)
        if isinstance(callee, FunctionType) and callee in _PASSING:
            return self._visit(args[_PASSING[callee]])
        if primitives.is_primitive_class(callee):
            given: Any = called(node.func, args)
            return primitives.as_value(primitives.made(callee, given.args, given.keywords))
        if callee is UNKNOWN and isinstance(node.func, ast.Attribute):
            return called(self._attribute(node.func, is_called=True), args)
        return None

    def _argument(self, name: ast.expr, value: ast.expr, hint: ast.expr) -> ast.expr:
        names = {part.id for part in ast.walk(hint) if isinstance(part, ast.Name)}
        is_fixed = not names & self._local and value_of(hint) is UNKNOWN
        if not is_fixed or not _normalises(eval(ast.unparse(hint), self._function.__globals__)):
            return self._visit(value)
        converter = reference(definition("ops_map.signatures", "converter"))
        inputs = [self._visit(name), self._visit(value)]
        return ast.Call(ast.Call(converter, [self._visit(hint)], []), inputs, [])


def _is_raw(node: ast.AST) -> bool:
    """Whether it reads torch's tensor out of a Tensor."""
    return dotted(getattr(node, "func", None)).endswith(("nearest", "readable", "unwrap"))
