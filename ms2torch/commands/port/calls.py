"""Translating MindSpore's names: calls of them, and their use as values and as types."""

import ast
import contextlib
import functools
import inspect
import re
from typing import Any

import libcst as cst

import ms2torch as ms
from ms2torch.commands.port import primitives, rulebook
from ms2torch.commands.port.definitions import Definition, dotted
from ms2torch.commands.port.helpers import lowering, subjects
from ms2torch.commands.port.outline import Value, is_mindspore
from ms2torch.commands.port.primitives import Operation
from ms2torch.commands.port.specializing import Dynamic, Refused, bind, has_gap
from ms2torch.commands.port.terms import UNKNOWN, given, literal, reference, value_of
from ms2torch.commands.port.walking import Walker, chain, code, tree
from ms2torch.core.primitive import Primitive

#: A primitive's methods that say where it runs.
_LABELS = re.compile("target|fusion|recompute|reuse|keep_alive|side_effect|split|skip_redis")
_PLACING = ("shard", "recompute")


def _bare(node: object) -> Any:
    """`P.Add().shard(...)` without the `shard`."""
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        is_label = node.func.attr == "add_prim_attr" and _LABELS.search(ast.unparse(node.args[0]))
        if not (node.func.attr in _PLACING or is_label):
            break
        node = node.func.value
    return node


class Calls(Walker):
    def mindspore_name(self, node: cst.CSTNode) -> str:
        name = self.scope.imported(chain(node))
        return name if is_mindspore(name) else ""

    def apply(self, rule: Definition, args: list[Any], keywords: list[Any]) -> ast.expr:
        """A rule's expression for these arguments, or else a call of the rule."""
        self.note_from(rule)
        if isinstance(rule.node, ast.ClassDef):
            return ast.Call(reference(rule), args, keywords)
        try:
            bound = bind(rule, args, keywords)
        except Dynamic:
            return ast.Call(reference(rule), args, keywords)
        read = {node.id for node in ast.walk(rule.node) if isinstance(node, ast.Name)}
        for name in sorted(bound.keys() - read - {"cell"}):
            self.notes[f"The argument {name!r} is left out; it changes no result."] += 1
        try:
            return self.specializer.inline(rule, bound)
        except Dynamic:
            names = {id(value): name for name, value in bound.items()}
            keywords = [ast.keyword(names[id(k.value)], k.value) for k in keywords]
            return ast.Call(reference(rule), args, keywords)

    def run(self, operation: Operation, args: list[Any], keywords: list[Any]) -> ast.expr:
        keywords = keywords + [ast.keyword(k, v) for k, v in operation.attributes.items()]
        with contextlib.suppress(Dynamic):
            bound = bind(operation.function, args, keywords)
            names = {id(value): name for name, value in bound.items()}
            keywords = [ast.keyword(names.get(id(k.value), k.arg), k.value) for k in keywords]
            if plain := operation.plain_for(bound):
                return self.specializer.inline(plain, bound)
        return ast.Call(reference(operation.entry), args, keywords)

    def plainly(self, rule: Definition, args: list[Any], keywords: list[Any]) -> ast.expr | None:
        """A rule's expression, if it can be worked out for these arguments."""
        try:
            return self.specializer.inline(rule, bind(rule, args, keywords))
        except (Dynamic, Refused):
            return None

    def is_bare_primitive(self, node: ast.expr) -> bool:
        return _bare(node) is not node

    def _is_halvable(self, kind: type) -> bool:
        may_halve = self.project.has_o1 and "O1" not in self.specializer.unseen
        return may_halve and self.is_in_cell and kind in ms.amp.get_white_list()

    def held(self, node: ast.expr) -> Operation | None:
        """The primitive that a variable or `self.name` always is, if it can be inlined."""
        values = self.scope.values(node)
        if not values or not all(isinstance(v, Value) and not v.is_item for v in values):
            return None
        call = _bare(values[0].node)
        kind = values[0].scope.mindspore(getattr(call, "func", None))
        if not primitives.is_primitive_class(kind):
            return None
        if isinstance(node, ast.Attribute) and self._is_halvable(kind):
            return None
        owner = self.scope.owner
        heirs = self.project.heirs(owner) if owner and isinstance(node, ast.Attribute) else set()
        parts = [*call.args, *(keyword.value for keyword in call.keywords)]
        if (
            len({ast.dump(_bare(value.node)) for value in values}) > 1
            or any(value_of(part) is UNKNOWN for part in parts)
            or any(getattr(node, "attr", "") in heir.attributes for heir in heirs)
        ):
            return None
        try:
            return primitives.made(kind, call.args, call.keywords)
        except Refused:
            return None

    def call_of(self, name: str, original: cst.Call, updated: cst.Call) -> ast.expr:
        """A call of what MindSpore names `name`."""
        value = rulebook.thing(name)
        args, keywords = self.arguments(original, updated)
        if value is ms.nn.Cell and not original.args and (module := rulebook.class_for(value)):
            return ast.Call(ast.Attribute(ast.Call(module, [], []), "eval"), [], [])
        try:
            return self._translated(name, value, args, keywords)
        except Refused as refusal:
            reason = str(refusal).rstrip(".")
            reason = f"{reason[0].upper()}{reason[1:]}." if reason else rulebook.advice_for(name)
            stand_in = self.mark(name, reason)
        if primitives.is_primitive_class(value) or self.is_at_import():
            if original.args:
                self.comment("# It was: " + " ".join(ast.unparse(tree(original)).split()))
            return stand_in
        return ast.Call(stand_in, args, keywords)

    def _translated(self, name: str, value: Any, args: list[Any], keywords: list[Any]) -> ast.expr:
        last = name.rpartition(".")[2]
        if same := self._torch_name(name, value):
            return self._from_mint(ast.Call(self._from_torch(same), args, keywords), value)
        rule, helper = rulebook.rule_for(value), lowering.helper_for(value)
        is_plain_form = isinstance(value, Primitive) or subjects.has_plain_form(value)
        if rule and (is_plain_form or has_gap(rule)):
            if plain := self.plainly(rule, args, keywords):
                return plain
        elif rule:
            try:
                return self.apply(rule, args, keywords)
            except Refused:
                if helper is None:
                    raise
        if rulebook.has_no_effect(value):
            self.notes[f"{last} is left out. Choose a device with .to(), and torch.compile."] += 1
            return args[0] if args and last in ("lazy_inline", "jit_class") else literal(None)
        if primitives.is_primitive_class(value) and not helper:
            made = primitives.instance(value, args, keywords)
            holders = [
                x for x in self.path if not isinstance(x, (cst.Element, cst.Tuple, cst.IfExp))
            ]
            is_held = isinstance(holders[-1], cst.Assign) and self._is_halvable(value)
            return ast.Call(self.helper("precision", "Halvable"), [made], []) if is_held else made
        if isinstance(value, Primitive) and getattr(value, "_spec", None):
            return self.run(primitives.operation_of(value), args, keywords)
        if helper:
            names = getattr(value, "old_keywords", {})
            keywords = [ast.keyword(names.get(k.arg, k.arg), k.value) for k in keywords]
            return ast.Call(reference(helper), args, keywords)
        if found := self._inside_helper(name):
            return ast.Call(found, args, keywords)
        raise Refused("")

    def _inside_helper(self, name: str) -> ast.expr | None:
        """An attribute of a class, or an instance that takes no argument."""
        owner, _, last = name.rpartition(".")
        value, holder = rulebook.thing(name), owner and rulebook.thing(owner)
        if isinstance(value, functools.partial) and (rule := rulebook.rule_for(value.func)):
            inputs = [reference(rule), *map(literal, value.args)]
            return ast.Call(reference("functools.partial"), inputs, [])
        if isinstance(holder, type) and (helper := lowering.helper_for(holder)):
            return ast.Attribute(reference(helper), last)
        if isinstance(value, Primitive) and (helper := lowering.helper_for(type(value))):
            return ast.Call(reference(helper), [], [])
        return None

    def _from_mint(self, made: ast.expr, kind: object) -> ast.expr:
        """A layer keeps torch's names for its weights, and starts in MindSpore's mode."""
        name = kind.__name__ if rulebook.is_layer(kind) else ""  # type: ignore[attr-defined]
        if name.endswith(("Norm", "Embedding", "PReLU")) or "BatchNorm" in name:
            made = ast.Call(self.helper("parameters", "with_torch_names"), [made], [])
        is_idle = "BatchNorm" in name and not self.specializer.is_old("mint_norm_mode")
        is_idle |= "Dropout" in name
        return ast.Call(ast.Attribute(made, "eval"), [], []) if is_idle else made

    def _torch_name(self, name: str, value: object) -> str | None:
        """Before 2.3, which brought `mint`, its functions follow the old meanings here."""
        has_no_nan, release = "NaN" in self.specializer.unseen, self.specializer.release
        return rulebook.torch_name(name, value, has_no_nan, has_mint=release >= (2, 3))

    def _from_torch(self, name: str) -> ast.expr:
        home = next(
            h for h in ("torch.nn.functional", "torch.nn", "torch") if name.startswith(h + ".")
        )
        return ast.Attribute(reference(home), name.removeprefix(home + "."))

    def value_of_name(self, name: str, node: cst.CSTNode) -> ast.expr:
        """One of MindSpore's names, where it is not called."""
        value = rulebook.thing(name)
        if same := self._torch_name(name, value):
            return self._from_torch(same)
        if type(value) in (int, float, str):
            return literal(value)
        rule, kind = rulebook.rule_for(value), rulebook.class_for(value)
        if kind is not None and (rule is None or self._is_type(node) or _takes_nothing(rule)):
            return kind
        if rule and not (self._is_type(node) or has_gap(rule) or subjects.has_plain_form(value)):
            self.note_from(rule)
            return reference(rule)
        if helper := lowering.helper_for(value):
            return reference(helper)
        if found := self._inside_helper(name):
            return found
        with contextlib.suppress(Refused):
            if isinstance(value, Primitive):
                return primitives.as_value(primitives.operation_of(value))
            if primitives.is_primitive_class(value) and not self._is_type(node):
                return reference(primitives.maker_of(value))
        if any(isinstance(parent, cst.Annotation) for parent in self.path):
            return ast.Name("object")
        return self.mark(name, rulebook.advice_for(name))

    def _is_type(self, node: cst.CSTNode) -> bool:
        for parent in reversed(self.path):
            if isinstance(parent, cst.Annotation):
                return True
            if isinstance(parent, cst.ClassDef):
                return any(base.value is node for base in parent.bases)
            if isinstance(parent, cst.Call):
                return chain(parent.func) in ("isinstance", "issubclass")
            if isinstance(parent, cst.Comparison):
                return "type(" in code(parent) or "__class__" in code(parent)
            if isinstance(parent, cst.BaseSmallStatement):
                break
        return False

    def is_at_import(self) -> bool:
        """Whether the expression is computed when its file is imported, and its value is kept."""
        for parent, child in zip(self.path, [*self.path[1:], None], strict=True):
            is_body = isinstance(parent, cst.FunctionDef) and child is parent.body
            is_main = isinstance(parent, cst.If) and "__main__" in code(parent.test)
            if is_body or is_main or isinstance(parent, cst.Lambda | cst.Expr):
                return False
        return True

    def signature_of(self, call: cst.Call) -> ast.expr | None:
        """`inspect.signature` of one of MindSpore's functions, answered as ms2torch would."""
        if self.scope.imported(chain(call.func)) != "inspect.signature" or len(call.args) != 1:
            return None
        subject = tree(call.args[0].value)
        is_base = ast.unparse(subject).startswith("super(") and subject.attr == "__init__"
        value = self.project.base_of(self.scope.owner) if is_base else self.scope.mindspore(subject)
        if value is UNKNOWN or not callable(value):
            return None
        names = [literal(name) for name in inspect.signature(value).parameters]
        return ast.Call(self.helper("functions", "signature_with"), names, [])

    def primitive_call(self, original: cst.Call, updated: cst.Call) -> ast.expr | None:
        """A call of a primitive that is made on the spot, or that a variable holds."""
        callee, operation = original.func, None
        with contextlib.suppress(Refused):
            if isinstance(callee, cst.Call):
                kind = self.scope.mindspore(tree(callee.func))
                if primitives.is_primitive_class(kind):
                    inner: Any = self._made_with.get(callee) or ([], [])
                    operation = primitives.made(kind, *inner)
            elif chain(callee):
                operation = self.held(given(chain(callee)))
        if operation is None:
            return None
        args, keywords = self.arguments(original, updated)
        try:
            return self.run(operation, args, keywords)
        except Refused as refusal:
            return ast.Call(self.mark(operation.spec.name, f"{refusal}."), args, keywords)

    @property
    def _made_with(self) -> dict[cst.Call, Any]:
        """The translated arguments of primitives that are called where they are made."""
        return vars(self).setdefault("_arguments", {})


def _takes_nothing(rule: Definition) -> bool:
    node: Any = rule.node
    is_bare = isinstance(rule.node, ast.FunctionDef) and not ast.unparse(node.args)
    return is_bare and bool(dotted(node.body[0].value.func))
