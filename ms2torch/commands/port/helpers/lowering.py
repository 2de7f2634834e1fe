"""The runtime's own functions, methods and classes, rewritten to work on torch's tensors.

A port's helper is thus the code that ms2torch runs, less the wrapper round each tensor. What needs
more of the runtime is a gap, which raises if it is reached.
"""

import ast
import builtins
import importlib
import inspect
import sys
import textwrap
from functools import cache
from types import FunctionType, ModuleType
from typing import Any, Literal, TypeAlias, get_args, get_origin

import numpy as np
import torch

import ms2torch as ms
from ms2torch.commands.port import primitives, rulebook
from ms2torch.commands.port.definitions import (
    Definition,
    Member,
    Origin,
    definition,
    dotted,
    find,
    statements_after,
    table,
    top_names,
)
from ms2torch.commands.port.rules import runtime
from ms2torch.commands.port.rules.methods import SAME
from ms2torch.commands.port.specializing import Refused, has_gap
from ms2torch.commands.port.terms import UNKNOWN, literal, rebuilt, reference
from ms2torch.compat.stand_ins import is_stand_in
from ms2torch.core import arguments, dispatch, errors, wrapping
from ms2torch.core import dtype as mstype
from ms2torch.core.hardware import residence
from ms2torch.core.methods.as_functions import first_input
from ms2torch.core.primitive import Primitive
from ms2torch.core.random import seeding
from ms2torch.core.state import state
from ops_map import generations
from ops_map.registry import Spec

#: A function, a class, or the module and the name of an assignment.
Subject: TypeAlias = Any

#: A call of one of these is its argument at this place.
_PASSING: dict[Any, int] = {
    **dict.fromkeys((wrapping.unwrap, wrapping.wrap, wrapping.wrap_tensor, wrapping.rewrap), 0),
    **dict.fromkeys((residence.nearest, residence.readable, seeding.stream_of), 0),
    first_input: 1,
}
_TYPES = {
    ms.Tensor: "torch.Tensor",
    wrapping.TensorBase: "torch.Tensor",
    ms.Parameter: "torch.nn.Parameter",
    ms.nn.Cell: "torch.nn.Module",
    mstype.Type: "torch.dtype",
}
_PREFIXES = {"ms2torch.numpy": "numpy_", "ms2torch.mint": "mint_", "ms2torch.scipy": "scipy_"}
#: Most values here are arrays, and most gaps are in parts that few programs reach.
_WITH_ARRAYS = tuple(
    f"ms2torch.{name}" for name in ("dataset", "mindrecord", "formats", "train", "nn.metrics")
)
#: Attributes that a tensor of torch's has too, with the same meaning.
_SAME_ATTRIBUTES = ("shape", "ndim", "dtype", "requires_grad", "data", "itemsize", "nbytes", "grad")
_RENAMED = {"construct": "forward", "extend_repr": "extra_repr", "_cells": "_modules"}


def is_careful(name: str) -> bool:
    """Whether a Tensor has this member, and torch's may lack it or mean something else."""
    if name in table("methods", "CAREFUL", "tensor_"):
        return True
    is_member = isinstance(inspect.getattr_static(ms.Tensor, name, None), FunctionType | property)
    return is_member and name not in _SAME_ATTRIBUTES and not name.startswith("__")


def _method(name: str) -> Any:
    own = inspect.getattr_static(ms.Tensor, name, None)
    return own.fget if isinstance(own, property) else own


@cache
def member(name: str) -> Member:
    """`careful(x).name`. Its code is None if it cannot be ported."""
    is_property = isinstance(inspect.getattr_static(ms.Tensor, name, None), property)
    code = table("methods", "CAREFUL", "tensor_").get(name) or helper_for(_method(name))
    careful = definition("operators", "careful")
    place = careful.module, careful.name, careful.node
    return Member(*place, member=name, code=code, is_property=is_property or name == "name")


def helper_for(value: object) -> Definition | None:
    """None if it has a gap that its ordinary use could reach."""
    if not _is_ours(value) or value in _TYPES or getattr(value, "_spec", None):
        return None
    if rule := rulebook.stand_in_for(value):
        return rule
    subject = _subject_of(value)
    return _defined(subject) if _is_portable(subject) else None


def _subject_of(value: Any) -> Subject:
    """A closure is had by making it again, with the assignment that names it."""
    if isinstance(value, FunctionType) and "<locals>" in value.__qualname__:
        module = value.__module__
        for name, held in vars(sys.modules[module]).items():
            if held is value and isinstance(top_names(module).get(name), Definition):
                return module, name
    return value


def _is_ours(value: object) -> bool:
    is_code = isinstance(value, FunctionType | type)
    return is_code and str(value.__module__).startswith("ms2torch.") and not is_stand_in(value)


@cache
def _is_portable(subject: Subject) -> bool:
    seen, waiting = set(), [subject]
    while waiting:
        if (current := waiting.pop()) not in seen:
            seen.add(current)
            found = _lowered(current)
            if found.gaps:
                return False
            is_base = isinstance(current, type)
            bases = [each for each in found.needs if is_base and each in current.__mro__]
            waiting += bases if found.has_arrays else found.needs
    return True


@cache
def _defined(subject: Subject) -> Definition:
    found = _lowered(subject)
    node: Any = found.node
    name = subject[1] if isinstance(subject, tuple) else node.name
    is_own = isinstance(subject, type) and all(map(_has_no_protocol, subject.__mro__))
    return Definition(found.module, name, node, found.origin, tuple(found.after), is_own)


def _has_no_protocol(kind: type) -> bool:
    """Whether only the port's own code calls the methods of its subclasses."""
    return kind in (object, torch.nn.Module) or kind.__module__.startswith("ms2torch.")


@cache
def _lowered(subject: Subject) -> "_Lowering":
    return _Lowering(subject)


def _constant(value: object) -> ast.expr:
    if isinstance(value, mstype.Type) and value.torch is not None:
        return _from_library(str(value.torch))
    if value is mstype.string:
        return ast.Name("str", ast.Load())
    if type(value) in (tuple, list) and value:
        return ast.Tuple([_constant(item) for item in value], ast.Load())  # type: ignore[attr-defined]
    if isinstance(value, bool | int | str | None):
        return ast.Constant(value)
    raise Refused(type(value).__name__)


def _from_library(name: str) -> ast.expr:
    home, _, last = name.rpartition(".")
    return ast.Attribute(reference(home), last, ast.Load())


def _normalises(hint: Any) -> bool:
    """Whether `argument` may give another value than it is given."""
    marks = [mark for mark in getattr(hint, "__metadata__", ()) if callable(mark)]
    is_text = get_origin(hint) is Literal and isinstance(get_args(hint)[0], str)
    return is_text or any("within" not in repr(mark) for mark in marks)


def _names_bound(node: Any) -> set[str]:
    """In a function or a lambda."""
    parts = list(ast.walk(node))
    names = {part.arg for part in parts if isinstance(part, ast.arg)}
    names |= {part.name for part in parts[1:] if isinstance(part, ast.FunctionDef | ast.ClassDef)}
    names |= {p.id for p in parts if isinstance(p, ast.Name) and isinstance(p.ctx, ast.Store)}
    return names - {name for part in parts if isinstance(part, ast.Global) for name in part.names}


def _source_of(subject: Subject) -> tuple[str, Any]:
    """Its module and its statement."""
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
            node.body.append(ast.Assign([ast.Name(name, ast.Store())], _constant(value), lineno=0))
    return module, node


class _Lowering:
    """One definition. Each global name in `node` is a key that `origin` resolves."""

    def __init__(self, subject: Subject) -> None:
        #: What could not be ported, and what else of the runtime's it needs, on its main path.
        self.gaps: list[str] = []
        self.needs: list[Subject] = []
        self.after: list[ast.stmt] = []
        self.has_arrays, self._subject, self._is_main = False, subject, True
        self._origins: dict[str, Any] = {}
        self._scopes: list[set[str]] = []
        try:
            self.module, node = _source_of(subject)
        except (Refused, OSError) as refusal:
            self.module, name = subject.__module__, subject.__name__.replace("<lambda>", "function")
            self.node: Any = ast.parse(f"def {name}(*args, **keywords): return gap()").body[0]
            self.node.body[0].value.func = self._keyed(self._gap(f"{name}: {refusal}"))
            return
        self.has_arrays = self.module.startswith(_WITH_ARRAYS)
        self._globals = vars(importlib.import_module(self.module)).copy()
        self._globals |= {"_base": subject.__base__} if isinstance(subject, type) else {}
        #: The module that each name was imported from inside a function.
        self._imported: dict[str, str] = {}
        is_function = isinstance(subject, FunctionType)
        is_method = is_function and "." in subject.__qualname__
        if is_function:
            node.decorator_list = [
                d
                for d in node.decorator_list
                if "contextmanager" in dotted(d) or dotted(d).endswith("cache")
            ]
        if names := getattr(subject, "old_keywords", None) if is_method else None:
            keywords = [ast.keyword(old, ast.Constant(new)) for old, new in names.items()]
            node.decorator_list = [
                ast.Call(reference(definition("stand_ins", "also")), [], keywords)
            ]
        if isinstance(node, ast.Assign):
            self._scopes = [{name for name in _names_bound(node.value)}]
            node.value = self._visit(node.value)
        self.node = self._keyed(node if isinstance(node, ast.Assign) else self._visit(node))
        name = subject[1] if isinstance(subject, tuple) else node.name
        for statement in () if is_function else statements_after(self.module, name):
            self._scopes = [_names_bound(statement)]
            self.after.append(self._keyed(self._visit(statement)))
        prefixes = [p for start, p in _PREFIXES.items() if self.module.startswith(start)]
        if (
            prefix := "tensor_"
            if is_method
            else "".join(prefixes) * (is_function and name[0] != "_")
        ):
            self.node.name = prefix + name.strip("_")

    def origin(self, key: str) -> Origin | None:
        found = self._origins.get(key)
        return found() if callable(found) else found

    def _keyed(self, node: Any) -> Any:
        if isinstance(node, ast.Global):
            found = [self._keyed(self._visit(ast.Name(name))) for name in node.names]
            names = [each.id for each in found if isinstance(each, ast.Name)]
            return ast.Global(names) if names else ast.Pass()
        if not hasattr(node, "origin"):
            return rebuilt(node, self._keyed)
        if node.origin in (
            definition("ops_map.generations", n) for n in ("means_old", "is_before")
        ):
            self._origins[key := node.id] = node.origin  # It keeps its name, for the trimmer.
        else:
            self._origins[key := f"global_{len(self._origins)}"] = node.origin
        return ast.Name(key, ast.Load())

    def _later(self, subject: Subject) -> ast.expr:
        """It is itself lowered only when it is written out, since it may need this one."""
        self.needs += [subject] * self._is_main
        node: Any = ast.Name("later", ast.Load())
        node.origin = lambda: _defined(subject)
        return node

    def _gap(self, name: str) -> ast.expr:
        self.gaps += [name] * self._is_main
        stand_in = reference(definition("stand_ins", "NotPorted"))
        return ast.Call(stand_in, [literal(f"ms2torch's {name}")], [])

    def _global(self, node: ast.AST) -> tuple[Any, str, str] | None:
        """What a dotted name stands for, with the module and the name under which it is held."""
        root, *rest = dotted(node).split(".")
        is_local = any(root in scope for scope in self._scopes) and root not in self._imported
        if is_local or root not in self._globals:
            return None
        found = self._globals[root], self._imported.get(root, self.module), root
        for name in rest:
            owner = found[0]
            is_held = isinstance(owner, ModuleType) and owner.__name__.startswith(("ms2t", "ops_m"))
            if not (is_held or owner is ms.Tensor):
                return None
            found = getattr(owner, name, UNKNOWN), owner.__name__, name
        return found

    def _named(self, value: Any, module: str, name: str) -> ast.expr:
        if (module, name) == (seeding.__name__, "times_seeded"):
            return ast.Attribute(reference(definition("stand_ins", "environment")), name)
        if isinstance(value, type) and value in _TYPES:
            return _from_library(_TYPES[value])
        if rule := rulebook.stand_in_for(value):
            return reference(rule)
        if isinstance(value, Primitive):
            if getattr(value, "_spec", None):
                return primitives.as_value(primitives.operation_of(value))
            rule = rulebook.rule_for(value)
            if rule and not has_gap(rule):
                return reference(rule)
        if isinstance(value, FunctionType) and isinstance(getattr(value, "spec", None), Spec):
            return reference(primitives.entry_of(value.spec))  # type: ignore[attr-defined]
        if _is_ours(value):
            rule = rulebook.rule_for(value)
            if rule and (
                isinstance(value, type) or (not has_gap(rule) and not has_plain_form(value))
            ):
                return rulebook.class_for(value) or reference(rule)
            if getattr(value, "_spec", None):
                raise Refused(name)  # Its instances are functions, so it is no type.
            return self._later(_subject_of(value))
        if isinstance(value, mstype.Type):
            return _constant(value)
        origin = top_names(module).get(name) if module != "Tensor" else None
        if isinstance(origin, str) and origin.startswith("ms2torch"):
            if isinstance(value, ModuleType):
                raise Refused(name)
            return self._named(value, *origin.rsplit(".", 1))
        if origin is None:
            return _constant(value)
        if isinstance(origin, Definition) and module.startswith("ms2torch"):
            return self._later((module, name))
        return reference(find(module, name))  # type: ignore[arg-type]

    def _visit(self, node: Any) -> Any:
        try:
            return self._lower(node)
        except Refused as refusal:
            if not isinstance(node, ast.expr) or not isinstance(
                getattr(node, "ctx", ast.Load()), ast.Load
            ):
                if isinstance(node, ast.stmt):
                    return ast.Expr(ast.Call(self._gap(str(refusal)), [], []))
                raise
            return self._gap(str(refusal) or ast.unparse(node)[:40])

    def _lower(self, node: Any) -> Any:
        match node:
            case _ if hasattr(node, "origin"):
                return node
            case ast.ImportFrom(module=str(module)) if module.startswith(("ms2torch", "ops_map")):
                for alias in node.names:
                    home = importlib.import_module(module)
                    self._globals[alias.asname or alias.name] = getattr(home, alias.name, UNKNOWN)
                    self._imported[alias.asname or alias.name] = module
                return ast.Pass()
            case ast.Call(ast.Attribute(attr="startswith"), [ast.Constant("ms2torch.")]):
                own = ast.BinOp(ast.Name("__package__"), ast.Add(), ast.Constant("."))
                return ast.Call(self._visit(node.func), [own], [])
            case ast.Name(id="globals"):
                raise Refused("globals")
            case ast.arg():
                return ast.arg(node.arg)
            case ast.ClassDef():
                return self._class(node)
            case ast.FunctionDef() | ast.Lambda():
                return self._function(node)
            case ast.AnnAssign(value=None):
                return ast.Pass()
            case ast.AnnAssign(value=ast.expr() as value):
                return self._lower(ast.Assign([node.target], value, lineno=0))
            case ast.Expr(value=ast.Call(func=ast.Name(name))) if name == "argument" or (
                name.startswith(("expect_", "leave_graph")) and name != "expect_harmless"
            ):
                return ast.Pass()
            case ast.Expr(value=ast.Call(func=callee)) if dotted(callee) == "options.update":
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

    def _function(self, node: Any) -> Any:
        outer = self._scopes
        defaults = rebuilt(node.args, self._visit)
        decorators = [self._visit(each) for each in getattr(node, "decorator_list", ())]
        self._scopes = [*[scope for scope in outer if "<class>" not in scope], _names_bound(node)]
        try:
            if isinstance(node, ast.Lambda):
                return ast.Lambda(defaults, self._visit(node.body))
            node.args, node.decorator_list, node.returns = defaults, decorators, None
            node.body = [self._visit(statement) for statement in node.body]
            return node
        finally:
            self._scopes = outer

    def _class(self, node: Any) -> Any:
        is_cell = isinstance(self._subject, type) and issubclass(self._subject, ms.nn.Cell)
        has_fields = bool(node.decorator_list) or "NamedTuple" in map(dotted, node.bases)
        node.bases = [self._base(base) for base in node.bases]
        node.decorator_list = [self._visit(each) for each in node.decorator_list]
        body, names = [], {"<class>"}
        self._scopes.append(names)
        for part in node.body:
            name = getattr(part, "name", "")
            self._is_main = not name or name[0] == "_" or name == "construct"
            self._is_main &= not self.has_arrays or name in ("", "__init__")
            if isinstance(part, ast.AnnAssign) and has_fields:
                hint = self._visit(part.annotation) if node.decorator_list else ast.Name("object")
                part.annotation, part.value = hint, part.value and self._visit(part.value)
            elif isinstance(part, ast.Assign | ast.AnnAssign) and part.value:
                targets = getattr(part, "targets", None) or [part.target]  # type: ignore[union-attr]
                self._scopes.append(_names_bound(part.value))
                part = ast.Assign(targets, self._visit(part.value), lineno=0)
                self._scopes.pop()
                names.update(map(dotted, targets))
            else:
                part = self._visit(part)
            names.add(name)
            if name and is_cell:
                part.name = _RENAMED.get(name, name)
            body += [part] * (name not in ("__init_subclass__", "__setstate__", "__getstate__"))
        self._scopes.pop()
        node.body, node.keywords, self._is_main = body or [ast.Pass()], [], True
        return node

    def _base(self, node: ast.expr) -> ast.expr:
        base = (self._global(node) or [None])[0]
        if base is ms.nn.Cell:
            return reference(definition("runtime", "Cell"))
        rule = rulebook.rule_for(base) if isinstance(base, type) else None
        if base in _TYPES or (rule and not isinstance(rule.node, ast.ClassDef)):
            return self._later(base) if rule and base not in _TYPES else self._gap(base.__name__)
        return self._visit(node)

    def _attribute(self, node: ast.Attribute, is_called: bool) -> ast.expr:
        name, owner = node.attr, self._global(node.value)
        if owner and owner[0] is state:
            if name not in ("graph_meaning", "tape"):
                raise Refused(f"state.{name}")
            return ast.Attribute(reference(definition("stand_ins", "environment")), name)
        is_read = isinstance(node.ctx, ast.Load)
        if name in ("_t", "torch") and is_read:
            return self._visit(node.value)
        receiver = self._visit(node.value)
        if name == "cls_name":
            return ast.Attribute(ast.Call(ast.Name("type"), [receiver], []), "__name__")
        is_own = dotted(node.value) == "self" and isinstance(self._subject, type)
        is_raw = getattr(node.value, "attr", "") == "_t" or _is_raw(node.value)
        if name in _RENAMED or owner or is_raw or (is_called and name in SAME):
            return ast.Attribute(receiver, _RENAMED.get(name, name), node.ctx)
        if is_read and not is_own and self._may_be_careful(name):
            if name not in table("methods", "CAREFUL", "tensor_"):
                self.needs += [_method(name)] * self._is_main
            careful: Any = ast.Name("careful", ast.Load())
            careful.origin = lambda: member(name)
            return ast.Attribute(ast.Call(careful, [receiver], []), name)
        if self._is_runtimes(name, is_own):
            raise Refused(name)
        return ast.Attribute(receiver, name, node.ctx)

    def _may_be_careful(self, name: str) -> bool:
        is_shared = any(hasattr(kind, name) for kind in (np.ndarray, str, list, dict, set))
        is_rare = self.has_arrays and (is_shared or name not in ("asnumpy", "set_data"))
        return is_careful(name) and not is_rare

    def _is_runtimes(self, name: str, is_own: bool) -> bool:
        """Whether only the runtime's Tensors, Cells or primitives have this attribute."""
        if name.startswith("__") or hasattr(torch.nn.Module, name) or name == "training":
            return False
        if is_own:
            bases = [b for b in (ms.nn.Cell, Primitive) if issubclass(self._subject, b)]
            own = (
                [vars(kind) for kind in self._subject.__mro__ if not issubclass(bases[0], kind)]
                if bases
                else []
            )
            is_lent = hasattr(getattr(runtime, bases[0].__name__), name) if bases else True
            return not (is_lent or any(name in names for names in own)) and hasattr(bases[0], name)
        is_private = name.startswith("_") and any(
            hasattr(k, name) for k in (ms.Parameter, ms.nn.Cell, Primitive)
        )
        return (is_private and not self.has_arrays) or name in ("_t", "_params", "_checked")

    def _call(self, node: ast.Call) -> ast.expr | None:
        callee = (self._global(node.func) or [UNKNOWN])[0]
        args: Any = node.args

        def called(function: ast.expr, given: list[ast.expr]) -> ast.Call:
            return ast.Call(
                function, [*map(self._visit, given)], [*map(self._visit, node.keywords)]
            )

        if callee is dispatch.call or callee is errors.located:
            return called(self._visit(args[0]), args[1:])
        if callee is arguments.argument:
            return self._argument(*args[1:])
        if callee is generations.follows_torch:
            return called(reference(definition("ops_map.generations", "follows_torch")), args)
        if isinstance(callee, FunctionType) and callee in _PASSING:
            return self._visit(args[_PASSING[callee]])
        if callee is ms.Tensor or callee is ms.Parameter:
            name = "to_tensor" if callee is ms.Tensor else "new_parameter"
            return called(reference(definition("conversions", name)), args)
        if isinstance(callee, type) and (rule := rulebook.rule_for(callee)):
            return called(reference(rule), args)
        if primitives.is_primitive_class(callee) and getattr(callee, "_spec", None):
            given = called(ast.Constant(None), args)
            return primitives.instance(callee, given.args, given.keywords)
        if callee is UNKNOWN and isinstance(node.func, ast.Attribute):
            rule = table("methods", "OF_CELLS").get(node.func.attr)
            if rule and not ast.unparse(node.func.value).startswith("super("):
                return called(reference(rule), [node.func.value, *args])
            return called(self._attribute(node.func, is_called=True), args)
        return None

    def _argument(self, name: ast.expr, value: ast.expr, hint: ast.expr) -> ast.expr:
        names = {part.id for part in ast.walk(hint) if isinstance(part, ast.Name)}
        is_fixed = all(self._global(ast.Name(n)) or hasattr(builtins, n) for n in names)
        if is_fixed and not _normalises(eval(ast.unparse(hint), self._globals)):
            return self._visit(value)
        converter = reference(definition("ops_map.signatures", "converter"))
        inputs = [self._visit(name), self._visit(value)]
        return ast.Call(ast.Call(converter, [self._visit(hint)], []), inputs, [])


def has_plain_form(value: object) -> bool:
    """Whether a rule for it is only a short way, beside the runtime's own function."""
    module = getattr(value, "__module__", "") if isinstance(value, FunctionType) else ""
    return module.startswith("ms2torch.ops.function.") and "python_func" not in module


def _is_raw(node: ast.AST) -> bool:
    """Whether it reads torch's tensor out of a Tensor."""
    return dotted(getattr(node, "func", None)).endswith(("nearest", "readable", "unwrap"))
