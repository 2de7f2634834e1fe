"""What can be told of a file's names without running it: where each is bound, and to what kind."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch

import ms2torch as ms
from ms2torch.commands.port import primitives, rulebook
from ms2torch.commands.port.definitions import dotted
from ms2torch.commands.port.terms import UNKNOWN
from ms2torch.core.random.initializers import Initializer

_BY_NODE = {
    ast.List: "list",
    ast.ListComp: "list",
    ast.Tuple: "tuple",
    ast.Dict: "dict",
    ast.JoinedStr: "text",
}
_BY_CALL = {"list": "list", "sorted": "list", "tuple": "tuple", "OrderedDict": "dict"}
_BY_CALL |= {"int": "number", "float": "number", "len": "number", "round": "number", "str": "text"}
_BY_ATTRIBUTE = {"shape": "tuple", "ndim": "number", "size": "number", "dtype": "dtype"}
_BY_METHOD = {"asnumpy": "array", "item": "number", "tolist": "list", "trainable_params": "list"}
_NO_TENSORS = {"Shape": "tuple", "shape": "tuple", "DType": "dtype", "dtype": "dtype"}
_NO_TENSORS |= {"Rank": "number", "rank": "number", "Size": "number", "size": "number"}
_HALF = re.compile(r"float16|fp16|\.half\b|amp_level|auto_mixed_precision")
_O1 = re.compile(r"'O1'|auto_mixed_precision|amp_level=[^']")
_OPAQUE = ("make_range", "tuple_len", "partial", "depend", "identity", "constexpr", "Depend")


#: What a Module has and a Cell lacks, so that a program may use the name for its own ends.
TORCHS_OWN = {n for n in dir(torch.nn.Module) if n[0] != "_" and not hasattr(ms.nn.Cell, n)}
TORCHS_OWN -= {"forward"}


class Imported(NamedTuple):
    name: str


class Value(NamedTuple):
    """An expression and its scope. For a loop's variable, it is what is iterated."""

    node: ast.expr
    scope: "Scope"
    is_item: bool = False


@dataclass(eq=False)
class Scope:
    node: Any
    parent: "Scope | None" = None
    children: list["Scope"] = field(default_factory=list)
    #: Each name's values: a Value, an import, a kind, or None for one that cannot be told.
    names: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))
    #: For a class, the same for `self.name`.
    attributes: dict[str, list[Any]] = field(default_factory=lambda: defaultdict(list))

    @property
    def owner(self) -> "Scope | None":
        """The class that it is in."""
        return self if isinstance(self.node, ast.ClassDef) else self.parent and self.parent.owner

    @property
    def name(self) -> str:
        return getattr(self.node, "name", "")

    def holder(self, name: str) -> "Scope | None":
        scope: Scope | None = self
        while scope is not None:
            if name in scope.names and (scope is self or not isinstance(scope.node, ast.ClassDef)):
                return scope
            scope = scope.parent
        return None

    def values(self, node: ast.expr) -> list[Any]:
        """What a name or an attribute of `self` is bound to."""
        if isinstance(node, ast.Name):
            return holder.names[node.id] if (holder := self.holder(node.id)) else []
        if isinstance(node, ast.Attribute) and dotted(node.value) == "self" and self.owner:
            return self.owner.attributes.get(node.attr, [])
        return []

    def imported(self, name: str) -> str:
        """A dotted name in full, if it starts with an import."""
        root, dot, rest = name.partition(".")
        found = [v.name for v in self.values(ast.Name(root)) if isinstance(v, Imported)]
        return max(found, key=is_mindspore) + dot + rest if found else ""

    def mindspore(self, node: ast.AST | None) -> Any:
        """What of MindSpore's an expression names, or UNKNOWN."""
        name = self.imported(dotted(node))
        return rulebook.thing(name) if is_mindspore(name) else UNKNOWN

    def all(self) -> Iterator["Scope"]:
        yield self
        for child in self.children:
            yield from child.all()


def is_mindspore(name: str) -> bool:
    return name.partition(".")[0] == "mindspore"


def outline(tree: ast.Module) -> Scope:
    scope = Scope(tree)
    _collect(tree, scope)
    return scope


def _bind(target: ast.expr, value: Any, scope: Scope) -> None:
    if isinstance(target, ast.Name):
        scope.names[target.id].append(value)
    elif isinstance(target, ast.Attribute) and dotted(target.value) == "self" and scope.owner:
        scope.owner.attributes[target.attr].append(value)
    elif isinstance(target, ast.Tuple | ast.List | ast.Starred):
        parts = [target.value] if isinstance(target, ast.Starred) else target.elts
        sources = getattr(getattr(value, "node", None), "elts", ())
        is_paired = len(sources) == len(parts) and not value.is_item if sources else False
        for i, part in enumerate(parts):
            item = None if value is None or value.is_item else value._replace(is_item=True)
            _bind(part, Value(sources[i], scope) if is_paired else item, scope)


def _collect(node: ast.AST, scope: Scope) -> None:
    for child in ast.iter_child_nodes(node):
        inner = scope
        match child:
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
                inner = Scope(child, scope)
                scope.children.append(inner)
                scope.names[child.name].append(inner)
            case ast.arg():
                is_input = scope.name == "construct" and scope.node.args.args[1:2] == [child]
                is_tensor = is_input or scope.mindspore(child.annotation) is ms.Tensor
                scope.names[child.arg].append("tensor" if is_tensor else None)
            case ast.Import():
                for alias in child.names:
                    name = alias.name if alias.asname else alias.name.partition(".")[0]
                    scope.names[alias.asname or name].append(Imported(name))
            case ast.ImportFrom():
                for alias in child.names:
                    name = f"{'.' * child.level}{child.module or ''}.{alias.name}"
                    scope.names[alias.asname or alias.name].append(Imported(name))
            case ast.Assign():
                for target in child.targets:
                    _bind(target, Value(child.value, scope), scope)
            case ast.AnnAssign(value=ast.expr() as value) | ast.NamedExpr(value=value):
                _bind(child.target, Value(value, scope), scope)
            case ast.AugAssign():
                _bind(
                    child.target,
                    Value(ast.BinOp(child.target, child.op, child.value), scope),
                    scope,
                )
            case ast.For() | ast.comprehension():
                _bind(child.target, Value(child.iter, scope, True), scope)
            case ast.withitem(optional_vars=ast.expr() as target):
                _bind(target, None, scope)
        _collect(child, inner)


class Project:
    """The classes of all files, by their bare names."""

    def __init__(self, files: list[Scope]) -> None:
        scopes = [scope for file in files for scope in file.all()]
        self.classes = [scope for scope in scopes if isinstance(scope.node, ast.ClassDef)]
        self._heirs = defaultdict(list)
        for scope in self.classes:
            for base in scope.node.bases:
                self._heirs[dotted(base).rpartition(".")[2]].append(scope)
        self.cells: set[Scope] = set()
        for scope in self.classes:
            if "construct" in scope.names or self.base_of(scope) is not None:
                self.cells |= {scope, *self.heirs(scope)}
        #: The classes and functions that give a Cell.
        self.builders = {scope.name for scope in self.cells}
        for scope in scopes:
            last = scope.node.body[-1] if scope.node.body else None
            if isinstance(last, ast.Return) and last.value and scope.owner is None:
                self.builders |= {scope.name} if self.kind(last.value, scope) == "cell" else set()
        #: The names of the project's own methods.
        self.methods = {name for scope in self.classes for name in scope.names}
        own = {name for scope in self.cells for name in (*scope.names, *scope.attributes)}
        #: Members of the project's Cells that would hide a Module's.
        self.clashes = own & TORCHS_OWN
        self.has_halves = any(_HALF.search(ast.unparse(file.node)) for file in files)
        #: Whether amp's level O1 may be chosen.
        self.has_o1 = any(_O1.search(ast.unparse(file.node)) for file in files)
        in_cells = [s for s in scopes if s.parent in self.cells and s.name != "__init__"]
        computing = [s for s in scopes if s.name and _computes(s)]
        compiled = list(filter(_is_compiled, scopes))
        self._given_tensors = _reached(scopes, in_cells + computing + compiled)
        self._called_by_cells = _reached(scopes, in_cells)
        self._compiled = _reached(scopes, compiled)
        self.files = files

    def is_optimizer(self, scope: Scope | None) -> bool:
        base = self.base_of(scope)
        return base is not None and issubclass(base, ms.nn.Optimizer)

    def defines(self, method: str) -> bool:
        return method in self.methods

    def is_given_tensors(self, scope: Scope | None) -> bool:
        """Whether it is in a function that a Cell calls, or that is given a Tensor's result."""
        return _is_among(scope, self._given_tensors)

    def is_in_graph(self, scope: Scope) -> bool | None:
        """None in a function that a Cell calls, where the mode decides."""
        if _is_among(scope, self._compiled):
            return True
        return None if self.is_called_by_cells(scope) else False

    def is_called_by_cells(self, scope: Scope) -> bool:
        return _is_among(scope, self._called_by_cells)

    def is_mask(self, node: ast.expr, scope: Scope) -> bool:
        """For a tensor: whether it is a comparison, or a variable that may hold one."""
        sources = [v.node for v in scope.values(node) if isinstance(v, Value)] or [node]
        return any(isinstance(source, ast.Compare) for source in sources)

    def heirs(self, scope: Scope) -> set[Scope]:
        found: set[Scope] = set()
        pending = [scope]
        while pending:
            new = set(self._heirs.get(pending.pop().name, ())) - found - {scope}
            found |= new
            pending += new
        return found

    def base_of(self, scope: Scope | None) -> Any:
        """The Cell of MindSpore's that a class derives from directly."""
        bases = [scope.mindspore(base) for base in scope.node.bases] if scope else []
        return next(filter(rulebook.is_layer, bases), None)

    def kind(self, node: ast.expr, scope: Scope, seen: frozenset[int] = frozenset()) -> str | None:
        """tensor, array, number, text, tuple, list, dict, cell, initializer, dtype or optimizer."""
        if isinstance(scope.mindspore(node), ms.dtype.Type):
            return "dtype"
        if values := scope.values(node):
            return self._common(values, seen, scope)
        match node:
            case ast.Constant():
                return {int: "number", float: "number", str: "text"}.get(type(node.value))
            case ast.Name(id="self") if scope.owner in self.cells:
                return "cell"
            case ast.Attribute():
                own = self.kind(node.value, scope, seen)
                is_whole = own in ("tensor", "array") and node.attr in ("T", "data")
                return own if is_whole else _BY_ATTRIBUTE.get(node.attr) if own else None
            case ast.Subscript():
                own = self.kind(node.value, scope, seen)
                if getattr(node.value, "attr", "") == "shape":
                    return "tuple" if isinstance(node.slice, ast.Slice) else "number"
                return own if own in ("tensor", "array") else None
            case ast.UnaryOp(op=ast.USub() | ast.Invert()):
                return self.kind(node.operand, scope, seen)
            case ast.BinOp() | ast.Compare():
                sides = [
                    node.left,
                    node.right if isinstance(node, ast.BinOp) else node.comparators[0],
                ]
                kinds = {self.kind(side, scope, seen) for side in sides}
                wins = ("tensor", "array", "list", "tuple", "text")[
                    : 5 if hasattr(node, "op") else 2
                ]
                found = next((kind for kind in wins if kind in kinds), None)
                return found or ("number" if kinds == {"number"} else None)
            case ast.IfExp():
                kinds = {self.kind(side, scope, seen) for side in (node.body, node.orelse)}
                return kinds.pop() if len(kinds) == 1 else None
            case ast.Call():
                return self._result(node, scope, seen)
        return _BY_NODE.get(type(node))

    def _common(self, values: list[Any], seen: frozenset[int], scope: Scope) -> str | None:
        if id(values) in seen or len(seen) > 6:
            return "itself"
        if scope.owner in self.cells and values is scope.names.get("self"):
            return "cell"
        kinds = {self._of_value(value, seen | {id(values)}) for value in values[:8]} - {"itself"}
        if kinds == {"tensor", None} and scope.name == "construct":
            is_optional = any(getattr(getattr(v, "node", 0), "value", 0) is None for v in values)
            return None if is_optional else "tensor"
        return kinds.pop() if len(kinds) == 1 else None

    def _of_value(self, value: object, seen: frozenset[int]) -> str | None:
        if not isinstance(value, Value):
            return value if isinstance(value, str) else None
        if not value.is_item:
            is_update = isinstance(value.node, ast.BinOp) and not hasattr(value.node, "lineno")
            found = self.kind(value.node, value.scope, seen)
            return "itself" if is_update and found is None else found
        source = dotted(getattr(value.node, "func", value.node)).rpartition(".")[2]
        if source in ("range", "shape"):
            return "number"
        if source in ("get_parameters", "trainable_params"):
            return "tensor"
        found = self.kind(value.node, value.scope, seen)
        return found if found in ("tensor", "array") else None

    def _result(self, call: ast.Call, scope: Scope, seen: frozenset[int]) -> str | None:
        name, last = scope.imported(dotted(call.func)), dotted(call.func).rpartition(".")[2]
        if is_mindspore(name):
            return _made_by(name, rulebook.thing(name))
        if name.startswith(("numpy.", "math.")):
            return "array" if name.startswith("numpy.") else "number"
        held = [v.node for v in scope.values(call.func) if isinstance(v, Value) and not v.is_item]
        for source in held or [call.func]:
            if primitives.is_primitive_class(
                kind := scope.mindspore(getattr(source, "func", None))
            ):
                return (
                    None if kind.__name__ in _OPAQUE else _NO_TENSORS.get(kind.__name__, "tensor")
                )
        if last in self.builders or last == "to_float":
            return "cell"
        if held and scope.owner in self.cells and isinstance(call.func, ast.Attribute):
            return "tensor" if self.kind(call.func, scope, seen) == "cell" else None
        if isinstance(call.func, ast.Attribute):
            own = self.kind(call.func.value, scope, seen)
            keeps = own in ("tensor", "array", "itself")
            return _BY_METHOD.get(call.func.attr) or (own if keeps else _BY_CALL.get(last))
        return _BY_CALL.get(last)


def _is_among(scope: Scope | None, scopes: set[Scope]) -> bool:
    return scope is not None and (scope in scopes or _is_among(scope.parent, scopes))


def _is_compiled(scope: Scope) -> bool:
    decorators = [getattr(d, "func", d) for d in getattr(scope.node, "decorator_list", ())]
    return any(scope.imported(dotted(d)).endswith((".jit", ".ms_function")) for d in decorators)


def _reached(scopes: list[Scope], waiting: list[Scope]) -> set[Scope]:
    """These functions, and the functions and classes that they call, directly or not."""
    named = defaultdict(list)
    for scope in scopes:
        named[scope.name].append(scope)
    found: set[Scope] = set()
    waiting = list(waiting)
    while waiting:
        if (scope := waiting.pop()) not in found:
            found.add(scope)
            waiting += [s for name in _callees(scope) for s in named[name.rpartition(".")[2]]]
    return found


def _computes(scope: Scope) -> bool:
    homes = ("mindspore.ops", "mindspore.mint", "mindspore.Tensor")
    return any(scope.imported(name).startswith(homes) for name in _callees(scope))


def _callees(scope: Scope) -> set[str]:
    calls = [part for part in ast.walk(scope.node) if isinstance(part, ast.Call)]
    return {dotted(call.func) for call in calls} - {""}


def _made_by(name: str, value: object) -> str | None:
    last = name.rpartition(".")[2]
    if isinstance(value, type):
        kinds = {ms.nn.Optimizer: "optimizer", ms.nn.Cell: "cell", ms.Tensor: "tensor"}
        kinds |= {Initializer: "initializer"}
        return next((kind for base, kind in kinds.items() if issubclass(value, base)), None)
    is_array_function = bool({"ops", "numpy", "mint"} & set(name.split(".")))
    if last in ("initializer", "tensor", "from_numpy") or (
        is_array_function and last not in _OPAQUE
    ):
        return _NO_TENSORS.get(last, "tensor")
    return None
