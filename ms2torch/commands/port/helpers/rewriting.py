"""Taking the wrapper round each tensor out of one definition of the runtime's."""

import ast
import builtins
import importlib
import re
from collections.abc import Callable
from types import FunctionType
from typing import Any, Literal, get_args, get_origin

import numpy as np
import torch

import ms2torch as ms
from ms2torch.commands.port import primitives, rulebook
from ms2torch.commands.port.definitions import (
    Definition,
    Member,
    definition,
    dotted,
    statements_after,
    table,
)
from ms2torch.commands.port.helpers.naming import Naming
from ms2torch.commands.port.helpers.subjects import (
    TYPES,
    Subject,
    is_careful,
    method_named,
    names_bound,
    source_of,
)
from ms2torch.commands.port.rules import runtime
from ms2torch.commands.port.rules.methods import SAME
from ms2torch.commands.port.specializing import Refused
from ms2torch.commands.port.terms import UNKNOWN, rebuilt, reference
from ms2torch.core import arguments, dispatch, errors, wrapping
from ms2torch.core import dtype as mstype
from ms2torch.core.hardware import residence
from ms2torch.core.methods.as_functions import first_input
from ms2torch.core.primitive import Primitive
from ms2torch.core.random import seeding
from ms2torch.core.state import state
from ops_map import generations

#: A call of one of these is its argument at this place.
_PASSING: dict[Any, int] = {
    **dict.fromkeys((wrapping.unwrap, wrapping.wrap, wrapping.wrap_tensor, wrapping.rewrap), 0),
    **dict.fromkeys((residence.nearest, residence.readable, seeding.stream_of), 0),
    first_input: 1,
}
_PREFIXES = {"ms2torch.numpy": "numpy_", "ms2torch.mint": "mint_", "ms2torch.scipy": "scipy_"}
#: Most values here are arrays, and most gaps are in parts that few programs reach.
_WITH_ARRAYS = tuple(
    f"ms2torch.{name}" for name in ("dataset", "mindrecord", "formats", "train", "nn.metrics")
)
#: An operator in these may be a Tensor's.
_WITH_OPERATORS = tuple(
    f"ms2torch.{name}"
    for name in ("ops.function", "core.methods", "numpy", "mint", "scipy", "nn.layer", "nn.loss")
)
_SIGNS = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.Pow: "**"}
_RENAMED = {"construct": "forward", "extend_repr": "extra_repr", "_cells": "_modules"}


def _normalises(hint: Any) -> bool:
    """Whether `argument` may give another value than it is given."""
    marks = [mark for mark in getattr(hint, "__metadata__", ()) if callable(mark)]
    is_text = get_origin(hint) is Literal and isinstance(get_args(hint)[0], str)
    return is_text or any("within" not in repr(mark) for mark in marks)


def _is_raw(node: ast.AST) -> bool:
    """Whether it reads torch's tensor, or an array, out of a Tensor."""
    return dotted(getattr(node, "func", None)).endswith(
        ("nearest", "readable", "unwrap", "asnumpy")
    )


def _helper_for(node: ast.BinOp) -> ast.expr | None:
    """Unless the source shows that torch's operator means the same."""
    sides = node.left, node.right
    is_sequence = any(isinstance(side, ast.Tuple | ast.List | ast.JoinedStr) for side in sides)
    constants = [side.value for side in sides if isinstance(side, ast.Constant)]
    may_be_whole = isinstance(node.op, ast.Div) and not any(type(c) is float for c in constants)
    is_size = all(re.search(r"\.shape|\.ndim|len\(", ast.unparse(side)) for side in sides)
    if is_sequence or is_size or (constants and not may_be_whole) or type(node.op) not in _SIGNS:
        return None
    return reference(table("operators", "SIGNS")[_SIGNS[type(node.op)]])


class Rewriting(Naming):
    """One definition, as `node`."""

    def __init__(
        self,
        subject: Subject,
        define: Callable[[Subject], Definition],
        member: Callable[[str], Member],
    ) -> None:
        super().__init__(define)
        self.after: list[ast.stmt] = []
        self.has_arrays, self._subject, self._member = False, subject, member
        try:
            self.module, node = source_of(subject)
        except (Refused, OSError) as refusal:
            self.module, name = subject.__module__, subject.__name__.replace("<lambda>", "function")
            stub: Any = ast.parse(f"def {name}(*args, **keywords): return gap()").body[0]
            stub.body[0].value.func = self._keyed(self._gap(f"{name}: {refusal}"))
            self.node: Any = stub
            return
        self.has_arrays = self.module.startswith(_WITH_ARRAYS)
        is_raw = re.search(r"\._t\b|\btorch\.|\bnp\.|unwrap\(", ast.unparse(node))
        self._has_operators = self.module.startswith(_WITH_OPERATORS) and not is_raw
        self._globals = vars(importlib.import_module(self.module)).copy()
        self._globals |= {"_base": subject.__base__} if isinstance(subject, type) else {}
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
            self._scopes = [names_bound(node.value)]
            node.value = self._visit(node.value)
        self.node = self._keyed(node if isinstance(node, ast.Assign) else self._visit(node))
        name = subject[1] if isinstance(subject, tuple) else node.name
        for statement in () if is_function else statements_after(self.module, name):
            self._scopes = [names_bound(statement)]
            self.after.append(self._keyed(self._visit(statement)))
        prefixes = [p for start, p in _PREFIXES.items() if self.module.startswith(start)]
        if (
            prefix := "tensor_"
            if is_method
            else "".join(prefixes) * (is_function and name[0] != "_")
        ):
            self.node.name = prefix + name.strip("_")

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
            case ast.BinOp() if self._has_operators and (helper := _helper_for(node)):
                return ast.Call(helper, [self._visit(node.left), self._visit(node.right)], [])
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
        self._scopes = [*[scope for scope in outer if "<class>" not in scope], names_bound(node)]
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
                self._scopes.append(names_bound(part.value))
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
        base: Any = (self._global(node) or [None])[0]
        if base is ms.nn.Cell:
            return reference(definition("runtime", "Cell"))
        rule = rulebook.rule_for(base) if isinstance(base, type) else None
        if base in TYPES or (rule and not isinstance(rule.node, ast.ClassDef)):
            return self._later(base) if rule and base not in TYPES else self._gap(base.__name__)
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
        if (
            name in _RENAMED
            or owner
            or is_raw
            or (is_called and name in (*SAME, "clone", "bool", "int", "long", "type_as"))
        ):
            return ast.Attribute(receiver, _RENAMED.get(name, name), node.ctx)
        if is_read and not is_own and self._may_be_careful(name):
            if name not in table("methods", "CAREFUL", "tensor_"):
                self.needs += [method_named(name)] * self._is_main
            careful: Any = ast.Name("careful", ast.Load())
            careful.origin = lambda: self._member(name)
            return ast.Attribute(ast.Call(careful, [receiver], []), name)
        if self._is_runtimes(name, is_own):
            raise Refused(name)
        return ast.Attribute(receiver, name, node.ctx)

    def _may_be_careful(self, name: str) -> bool:
        is_shared = any(hasattr(kind, name) for kind in (np.ndarray, str, list, dict, set))
        is_rare = self.has_arrays and (is_shared or name not in ("asnumpy", "set_data"))
        return is_careful(name) and (not is_rare or self.module.startswith("ms2torch.train"))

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
        if isinstance(node.func, ast.Attribute) and node.func.attr == "shard":
            return self._visit(node.func.value)  # A port runs whole.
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
        first = args and (self._global(args[0]) or [None])[0]
        if isinstance(callee, FunctionType) and isinstance(first, type) and hasattr(first, "_spec"):
            return called(
                self._visit(node.func), [reference(primitives.maker_of(first)), *args[1:]]
            )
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
