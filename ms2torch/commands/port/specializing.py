"""Working a rule out for the arguments of one call, until a single expression is left."""

import ast
import contextlib
import functools
import inspect
import math
import re
from collections import OrderedDict
from collections.abc import Collection
from typing import Any, TypeAlias

import numpy as np
import torch

from ms2torch.commands.port.definitions import RULES, Definition, dotted
from ms2torch.commands.port.terms import (
    UNKNOWN,
    are_floats,
    facts_of,
    items_of,
    literal,
    rebuilt,
    reference,
    value_of,
)
from ops_map.generations import CHANGES

Bound: TypeAlias = dict[str, ast.expr]

#: What a value of each kind may be, as far as `isinstance` can tell.
_EXAMPLES: dict[str | None, tuple[Any, ...]] = {
    "tensor": (torch.empty(0),),
    "array": (np.empty(0),),
    "number": (0, 0.0),
    "tuple": ((),),
    "list": ([],),
    "dict": (OrderedDict(),),
    "cell": (torch.nn.Identity(),),
    "initializer": (print,),
    "dtype": (torch.float32,),
    "text": ("",),
}
_PURE: dict[str, Any] = {"math": math}
_PURE |= {f.__name__: f for f in (all, any, bool, float, int, isinstance, len, list, max, min)}
_PURE |= {f.__name__: f for f in (reversed, str, sum, tuple, type)}
#: The defaults of torch's functions that have no signature.
_DEFAULTS = {"keepdim": False, "dtype": None, "descending": False, "approximate": "none"}
_FLOAT = re.compile(r"(torch\.)?b?float\d*")
_TAKE_SIZES = ("reshape", "permute", "view", "expand", "repeat")
_SAME_NAMES = (
    {"axis", "dim", "axes", "dims"},
    {"keep_dims", "keepdims", "keepdim"},
    {"x", "input", "input_x", "tensor", "a", "logits"},
    {"shape", "size"},
    {"y", "other"},
)


class Dynamic(Exception):
    """The rule cannot be worked out until the program runs."""


class Refused(Exception):
    """There is no translation. The message says why."""


def bind(rule: Definition, args: list[ast.expr], keywords: list[ast.keyword]) -> Bound:
    """The arguments that were given, by the names of the rule's parameters."""
    if any(isinstance(a, ast.Starred) for a in args) or any(k.arg is None for k in keywords):
        raise Dynamic
    own: ast.arguments = rule.node.args  # type: ignore[attr-defined]
    positional = [parameter.arg for parameter in own.args]
    names = positional + [parameter.arg for parameter in own.kwonlyargs]
    bound = dict(zip(positional, args, strict=False))
    if own.vararg:
        bound[own.vararg.arg] = ast.Tuple(args[len(positional) :], ast.Load())
    elif len(args) > len(positional):
        raise Refused(f"it is given {len(args)} arguments, and {len(positional)} are translated")
    for keyword in keywords:
        same = next((group for group in _SAME_NAMES if keyword.arg in group), set())
        name = keyword.arg if keyword.arg in names else min(same & set(names), default=None)
        if name is None and own.kwarg:
            raise Dynamic
        if name is None or name in bound:
            raise Refused(f"its argument {keyword.arg!r} has no translation")
        bound[name] = keyword.value
    return bound


def _defaults(own: ast.arguments) -> Bound:
    pairs = [*zip(own.args[::-1], own.defaults[::-1], strict=False)]
    return {p.arg: d for p, d in [*pairs, *zip(own.kwonlyargs, own.kw_defaults, strict=True)] if d}


def _examples(node: ast.expr) -> tuple[Any, ...]:
    if (value := value_of(node)) is not UNKNOWN:
        return (value,)
    if isinstance(node, ast.Tuple | ast.List):
        return _EXAMPLES[type(node).__name__.lower()]
    return _EXAMPLES.get(facts_of(node).kind, ())


def _is_partial(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and dotted(node.func).endswith("partial")


def _spliced(items: list[ast.expr]) -> list[ast.expr]:
    found = []
    for item in items:
        inner = items_of(item.value) if isinstance(item, ast.Starred) else None
        text = getattr(item.value, "text", "") if isinstance(item, ast.Starred) else ""
        if inner and len(items) == 1 and "\n" in text and text[0] == "[":
            whole: Any = ast.Name("items")  # Its line breaks and comments are kept.
            whole.text = text[1:-1]
            return [whole]
        found += [item] if inner is None else inner
    return found


class Specializer:
    def __init__(self, release: tuple[int, int], unseen: Collection[str] = ()) -> None:
        """`unseen` has those of `observing.EVENTS` that a run was free of."""
        self.release, self.unseen = release, unseen

    def is_old(self, key: str) -> bool:
        return self.release < CHANGES[key].since

    def inline(self, rule: Definition, bound: Bound) -> ast.expr:
        node: Any = rule.node
        values = {
            name: self._fold(default, rule, {})
            for name, default in _defaults(node.args).items()
            if name not in bound
        }
        values |= bound
        for parameter in node.args.args + node.args.kwonlyargs:
            if parameter.arg not in values:
                raise Refused(f"its argument {parameter.arg!r} is missing")
        result = self._run(node.body, rule, values)
        calls = [part for part in ast.walk(result or node) if isinstance(part, ast.Call)]
        if result is None or len(set(calls)) < len(calls):  # An argument would be computed twice.
            raise Dynamic
        return result

    def _run(self, body: list[ast.stmt], rule: Definition, values: Bound) -> ast.expr | None:
        for statement in body:
            match statement:
                case ast.Return(value=ast.expr() as result):
                    return self._fold(result, rule, values)
                case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(ast.Name(id=name)):
                    values[name] = self._fold(statement.value, rule, values)
                case ast.If():
                    is_true = self._truth(statement.test, rule, values)
                    taken = statement.body if is_true else statement.orelse
                    if (found := self._run(taken, rule, values)) is not None:
                        return found
                case ast.Raise(exc=ast.Call(args=[message])):
                    raise Refused(ast.literal_eval(message))
                case ast.Expr(value=ast.Constant()):
                    pass
                case _:
                    raise Dynamic
        return None

    def _truth(self, test: ast.expr, rule: Definition, values: Bound) -> bool:
        if isinstance(test, ast.BoolOp):
            deciding, is_open = isinstance(test.op, ast.Or), False
            for part in test.values:
                try:
                    if self._truth(part, rule, values) == deciding:
                        return deciding
                except Dynamic:
                    is_open = True
            if is_open:
                raise Dynamic
            return not deciding
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            return not self._truth(test.operand, rule, values)
        folded = self._fold(test, rule, values)
        if isinstance(folded, ast.Tuple) and items_of(folded):
            return True
        if (value := value_of(folded)) is UNKNOWN:
            raise Dynamic
        return bool(value)

    def _constant(self, node: ast.expr, values: Bound) -> ast.expr | None:
        """The value of an expression that uses only literals."""
        names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
        free = {name.id for name in names} - {n.id for n in names if isinstance(n.ctx, ast.Store)}
        scope = {n: value_of(values[n]) if n in values else _PURE.get(n, UNKNOWN) for n in free}
        if not names or any(value is UNKNOWN for value in scope.values()):
            return None
        with contextlib.suppress(TypeError, ValueError, SyntaxError, AttributeError, LookupError):
            found = literal(eval(ast.unparse(node), scope))
            return None if value_of(found) is UNKNOWN else found
        return None

    def _fold(self, node: object, rule: Definition, values: Bound) -> Any:
        if isinstance(node, ast.Name):
            if node.id in values:
                return values[node.id]
            origin = rule.find(node.id)
            return node if origin is None else reference(origin)
        if isinstance(node, ast.expr) and (constant := self._constant(node, values)):
            return constant
        if isinstance(node, ast.IfExp):
            taken = node.body if self._truth(node.test, rule, values) else node.orelse
            return self._fold(taken, rule, values)
        is_gap = isinstance(node, ast.Constant) and node.value is Ellipsis
        if is_gap or isinstance(node, ast.comprehension | ast.Lambda | ast.BoolOp):
            raise Dynamic
        if isinstance(node, ast.Call) and dotted(node.func) == "known":
            try:
                return literal(self._truth(node.args[0], rule, values))
            except Dynamic:
                return literal(False)
        if isinstance(node, ast.Call) and dotted(node.func) == "floats":
            return literal(are_floats(*[self._fold(arg, rule, values) for arg in node.args]))
        if isinstance(node, ast.Call) and dotted(node.func) == "stops_no_gradient":
            return literal(
                self._stops_no_gradient(*[self._fold(a, rule, values) for a in node.args])
            )
        if isinstance(node, ast.Compare) and getattr(node.left, "attr", "") == "ndim":
            ranks = facts_of(self._fold(node.left.value, rule, values)).ranks  # type: ignore[attr-defined]
            tests = [ast.Compare(literal(rank), node.ops, node.comparators) for rank in ranks]
            if len(answers := {eval(ast.unparse(test)) for test in tests}) != 1:
                raise Dynamic
            return literal(answers.pop())
        if isinstance(node, ast.Call) and dotted(node.func) == "isinstance":
            kinds = eval(ast.unparse(node.args[1]), rule.namespace)
            examples = _examples(self._fold(node.args[0], rule, values))
            if len(answers := {isinstance(example, kinds) for example in examples}) != 1:
                raise Dynamic
            return literal(answers.pop())
        folded = rebuilt(node, lambda child: self._fold(child, rule, values))
        return self._call(folded) if isinstance(folded, ast.Call) else _simplified(folded)

    def _stops_no_gradient(self, x: ast.expr, dtype: ast.expr) -> bool:
        sources, targets = facts_of(x).dtypes, facts_of(dtype).dtypes or {ast.unparse(dtype)}
        is_whole = bool(sources) and not any(map(_FLOAT.fullmatch, sources))
        return "shadow" in self.unseen or is_whole or all(map(_FLOAT.fullmatch, targets))

    def _call(self, call: Any) -> ast.expr:
        call.args = _spliced(call.args)
        if _is_partial(call.func):
            inner = call.func
            call = ast.Call(
                inner.args[0], inner.args[1:] + call.args, inner.keywords + call.keywords
            )
        name, origin = dotted(call.func), getattr(call.func, "origin", None)
        if name in ("means_old", "is_before"):
            return literal(self.is_old(value_of(call.args[0])))
        if name == "len" and (items := items_of(call.args[0])) is not None:
            return literal(len(items))
        if name == "tuple" and (ranges := _ranges(call.args[0])):
            return ranges
        is_rule = isinstance(origin, Definition) and origin.module.startswith(RULES)
        if is_rule and isinstance(origin.node, ast.FunctionDef):  # type: ignore[union-attr]
            try:
                return self.inline(origin, bind(origin, call.args, call.keywords))  # type: ignore[arg-type]
            except Dynamic:
                if name.startswith("_") or has_gap(origin):  # It is of no use at run time.
                    raise
        if getattr(call.func, "attr", "") in _TAKE_SIZES and len(call.args) == 1:
            call.args = items_of(call.args[0]) or call.args
        defaults = _defaults_of(call.args[0] if _is_partial(call) else call.func)
        call.keywords = [k for k in call.keywords if not _is_default(k, defaults)]
        is_bare = _is_partial(call) and len(call.args) == 1 and not call.keywords
        return call.args[0] if is_bare else call


def has_gap(rule: Any) -> bool:
    """Whether it leaves some calls to the runtime's own code, by giving `...`."""
    returns = [part for part in ast.walk(rule.node) if isinstance(part, ast.Return | ast.IfExp)]
    results = [getattr(part, key, None) for part in returns for key in ("value", "body", "orelse")]
    return any(isinstance(result, ast.Constant) and result.value is ... for result in results)


def _is_default(keyword: ast.keyword, defaults: dict[str, Any]) -> bool:
    if keyword.arg not in defaults:
        return False
    value, default = value_of(keyword.value), defaults[keyword.arg]
    return type(default) in (bool, int, float, str, tuple, type(None)) and value == default


def _defaults_of(callee: ast.expr) -> dict[str, Any]:
    root: Any = callee
    while isinstance(root, ast.Attribute):
        root = root.value
    origin = getattr(root, "origin", None)
    if isinstance(origin, Definition):
        function = origin.namespace.get(origin.name)
    elif dotted(callee).startswith("torch."):
        function = functools.reduce(getattr, dotted(callee).split(".")[1:], torch)
    else:
        return _DEFAULTS
    try:
        return {name: p.default for name, p in inspect.signature(function).parameters.items()}  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return _DEFAULTS


def _ranges(node: ast.expr) -> ast.expr | None:
    """`map(slice, starts, stops, steps)` as the ranges of a subscript."""
    if not (isinstance(node, ast.Call) and dotted(node.func) == "map"):
        return None
    columns: Any = [items_of(column) for column in node.args[1:]]
    if None in columns:
        return None
    ranges: list[ast.expr] = [
        ast.Slice(None if value_of(start) == 0 else start, stop, None if value_of(by) == 1 else by)
        for start, stop, by in zip(*columns, strict=False)
    ]
    return ast.Tuple(ranges, ast.Load())


def _simplified(node: object) -> Any:
    match node:
        case ast.Tuple() | ast.List():
            node.elts = _spliced(node.elts)
        case ast.Subscript(value=ast.Dict() as rows) if value_of(node.slice) is not UNKNOWN:
            for key, value in zip(rows.keys, rows.values, strict=True):
                if value_of(key) == value_of(node.slice):  # type: ignore[arg-type]
                    return value
            raise Refused(f"{value_of(node.slice)!r} has no translation")
        case ast.Subscript(value=ast.Dict()):
            raise Dynamic
        case ast.Subscript() if items_of(node.value) and isinstance(value_of(node.slice), int):
            with contextlib.suppress(IndexError):
                return node.value.elts[value_of(node.slice)]  # type: ignore[attr-defined]
        case ast.Compare(ops=[ast.Is() | ast.IsNot() as test], comparators=[ast.Constant(None)]):
            if examples := _examples(node.left):
                return literal((examples[0] is None) == isinstance(test, ast.Is))
        case ast.BinOp(
            left=ast.Constant(1),
            op=ast.Sub(),
            right=ast.BinOp(left=ast.Constant(1), op=ast.Sub(), right=inner),
        ):
            return inner
    return node
