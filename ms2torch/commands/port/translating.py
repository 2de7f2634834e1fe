"""The translator of one file. This part rewrites classes and statements."""

import ast
import inspect
import re
from typing import Any

import libcst as cst

import ms2torch as ms
from ms2torch.commands.port import primitives, rulebook
from ms2torch.commands.port.assignments import GONE, Assignments
from ms2torch.commands.port.definitions import parsed
from ms2torch.commands.port.members import OF_WINDOWS
from ms2torch.commands.port.outline import is_mindspore
from ms2torch.commands.port.specializing import Refused
from ms2torch.commands.port.terms import given, literal
from ms2torch.commands.port.walking import chain, code, tree
from ms2torch.compat import numpy_aliases

#: Where the file first imported MindSpore.
IMPORTS = "_imports_"
_METHODS = {"construct": "forward", "extend_repr": "extra_repr"}
_COMPILING = (
    "jit",
    "ms_function",
    "cell_attr_register",
    "constexpr",
    "add_flags",
    "lazy_inline",
    "jit_class",
    "ms_class",
    "_primexpr",
    "opt_init_args_register",
)
_FILLED = re.compile(
    r"(.+)\.data\.copy_\(((?:torch\.)?nn\.init\.\w+)"
    r"\(torch\.empty\(\1(?:\.data)?\.shape(?:, dtype=[\w.\[\]]+)?\)(.*)\)\)"
)
#: A tensor that shares its memory with no other, so that a Parameter need not copy it.
_FRESH = re.compile(r"torch\.(tensor|zeros|ones|full|rand|eye|empty)|nn\.init\.")


def _placeholder(name: str) -> cst.Expr:
    return cst.Expr(cst.Name(name))


def _is(statement: object, name: str) -> bool:
    body = statement.body if isinstance(statement, cst.SimpleStatementLine) else ()
    return len(body) == 1 and isinstance(body[0], cst.Expr) and chain(body[0].value) == name


def _in_todays_numpy(node: cst.Attribute) -> cst.BaseExpression:
    name = node.attr.value
    if name in numpy_aliases.BUILTINS:
        return cst.Name(name)
    return node.with_changes(attr=cst.Name(numpy_aliases.RENAMED.get(name, name)))


def _window_settings(base: type, call: Any, source: str) -> list[str]:
    """What a subclass of a convolution reads, and torch's does not keep as it was given."""
    wanted = [name for name in OF_WINDOWS if f"self.{name}" in source]
    if not (wanted and base.__name__.startswith("Conv") and rulebook.rule_for(base)):
        return []
    if any(isinstance(arg, ast.Starred) for arg in call.args):
        return []
    try:
        given = inspect.signature(base).bind(*call.args, **{k.arg: k.value for k in call.keywords})
    except TypeError:
        return []
    given.apply_defaults()
    values = {name: given.arguments[name] for name in wanted if name in given.arguments}
    texts = {k: ast.unparse(v) if isinstance(v, ast.AST) else repr(v) for k, v in values.items()}
    return [f"self.{OF_WINDOWS[name]} = {text}" for name, text in texts.items()]


def without_gone(statements: Any) -> tuple[list[Any], list[Any]]:
    """The statements that stay, and the comments of any that went from the end."""
    kept: list[Any] = []
    lines: list[Any] = []
    for statement in statements:
        if _is(statement, GONE):
            lines += statement.leading_lines
            if comment := statement.trailing_whitespace.comment:
                lines.append(cst.EmptyLine(comment=comment))
            continue
        own = list(statement.leading_lines)
        is_blank = lines and own and lines[-1].comment is None and own[0].comment is None
        lines = lines[:-1] if is_blank else lines
        kept.append(statement.with_changes(leading_lines=lines + own) if lines else statement)
        lines = []
    return kept, [line for line in lines if line.comment]


class Translator(Assignments):
    has_import_place = False

    # Imports

    def _is_top(self) -> bool:
        return len(self.path) == 2

    def _dropped_import(self) -> cst.Expr:
        is_first = self._is_top() and not self.has_import_place and len(self.path[-1].body) == 1
        self.has_import_place |= is_first
        return _placeholder(IMPORTS if is_first else GONE)

    def visit_Import(self, node: cst.Import) -> bool:
        return False

    def visit_ImportFrom(self, node: cst.ImportFrom) -> bool:
        return False

    def leave_Import(self, original_node: object, updated_node: Any) -> Any:
        kept = [alias for alias in updated_node.names if not is_mindspore(chain(alias.name))]
        if len(kept) == len(updated_node.names):
            return updated_node
        if not kept:
            return self._dropped_import()
        kept[-1] = kept[-1].with_changes(comma=cst.MaybeSentinel.DEFAULT)
        return updated_node.with_changes(names=kept)

    def leave_ImportFrom(self, original_node: object, updated_node: Any) -> Any:
        module = "" if updated_node.relative else chain(updated_node.module)
        if not is_mindspore(module):
            return updated_node
        if isinstance(updated_node.names, cst.ImportStar):
            self.mark(f"from {module} import *", "Import each name by itself, and port again.")
        return self._dropped_import()

    # Expressions

    def visit_Attribute(self, node: cst.Attribute) -> bool:
        return not self.mindspore_name(node)

    def _is_callee(self, node: cst.CSTNode) -> bool:
        return isinstance(self.path[-1], cst.Call) and self.path[-1].func is node

    def leave_Name(self, original_node: Any, updated_node: object) -> Any:
        parent = self.path[-1]
        labels = [getattr(parent, field, None) for field in ("attr", "keyword", "name", "target")]
        if any(label is original_node for label in labels) or self._is_callee(original_node):
            return updated_node
        name = self.mindspore_name(original_node)
        return (
            self.placed(self.value_of_name(name, original_node), original_node)
            if name
            else updated_node
        )

    def leave_Attribute(self, original_node: Any, updated_node: Any) -> Any:
        is_called = self._is_callee(original_node)
        if name := self.mindspore_name(original_node):
            if is_called:
                return updated_node
            return self.placed(self.value_of_name(name, original_node), original_node)
        last = original_node.attr.value
        if self.scope.imported(chain(original_node.value)) == "numpy":
            return _in_todays_numpy(updated_node)
        if last in self.project.clashes and not self.scope.imported(chain(original_node.value)):
            is_own = chain(original_node.value) == "self"
            if self.is_in_cell if is_own else self.kind(original_node.value) == "cell":
                return updated_node.with_changes(attr=cst.Name(f"{last}_"))
            if not is_own and not isinstance(self.path[-1], cst.AssignTarget | cst.AugAssign):
                inputs = [given(code(updated_node.value)), literal(last)]
                member = ast.Call(self.helper("methods", "own_member"), inputs, [])
                return self.placed(member, original_node)
        if last == "construct" or (last == "forward" and self._has_both()):
            return updated_node.with_changes(attr=cst.Name(_METHODS.get(last, "forward_")))
        found = None if is_called else self.attribute(original_node, updated_node)
        return updated_node if found is None else self.placed(found, original_node)

    def _has_both(self) -> bool:
        owner = self.scope.owner
        return owner is not None and "construct" in owner.names and "forward" in owner.names

    def leave_Call(self, original_node: Any, updated_node: Any) -> Any:
        found = self._call(original_node, updated_node)
        if found is None:
            return updated_node
        plain = ast.unparse(parsed(self.text(found)))
        if _FILLED.fullmatch(plain):
            found = given(_FILLED.sub(r"\2(\1\3)", plain).replace("'", '"'))
        return self.placed(found, original_node)

    def _call(self, original: cst.Call, updated: cst.Call) -> Any:
        callee = original.func
        if isinstance(self.path[-1], cst.Decorator) and self._only_compiles(callee):
            return None
        if name := self.mindspore_name(callee):
            if self._is_callee(original):
                self._made_with[original] = self.arguments(original, updated)
            if name.endswith("Parameter"):
                return self._parameter(name, original, updated)
            return self.call_of(name, original, updated)
        if found := self.primitive_call(original, updated) or self.signature_of(original):
            return found
        if not isinstance(callee, cst.Attribute) or not isinstance(updated.func, cst.Attribute):
            return None
        if callee.attr.value == "__init__" and code(callee.value).startswith("super("):
            return self._base_init(original, updated)
        made = tree(callee.value)
        if self.is_bare_primitive(tree(original)):
            return given(code(updated.func.value))
        if primitives.is_primitive_class(self.scope.mindspore(getattr(made, "func", None))):
            return self.mark(f"Primitive.{callee.attr.value}")
        return self.method(original, updated)

    def _parameter(self, name: str, original: cst.Call, updated: cst.Call) -> ast.expr:
        found = self.call_of(name, original, updated)
        copied: Any = found.args[0] if isinstance(found, ast.Call) and found.args else None
        if isinstance(copied, ast.Call) and getattr(copied.func, "attr", "") == "clone":
            data = copied.func.value  # type: ignore[attr-defined]
            if isinstance(data, ast.BinOp) or _FRESH.match(self.text(data)):
                found.args[0] = data  # type: ignore[attr-defined]
        return found

    def _base_init(self, original: cst.Call, updated: cst.Call) -> Any:
        base, callee = self.project.base_of(self.scope.owner), given(code(updated.func))
        if base is ms.nn.Cell and original.args:
            return ast.Call(callee, [], [])
        rule = rulebook.rule_for(base) if base else None
        kind = rulebook.class_for(base) if rule else None
        if rule is None or kind is None or isinstance(rule.node, ast.ClassDef):
            return None
        args, keywords = self.arguments(original, updated)
        try:
            layer = self.apply(rule, args, keywords)
        except Refused as refusal:
            return ast.Call(self.mark(f"nn.{base.__name__}", f"{refusal}."), args, keywords)
        if isinstance(layer, ast.Call) and self.text(layer.func) == self.text(kind):
            return ast.Call(callee, layer.args, layer.keywords)
        return ast.Call(self.helper("layers", "become"), [ast.Name("self"), layer], [])

    # Definitions

    def _only_compiles(self, node: cst.CSTNode) -> bool:
        return self.mindspore_name(node).rpartition(".")[2] in _COMPILING

    def visit_Decorator(self, node: cst.Decorator) -> bool:
        return not self._only_compiles(getattr(node.decorator, "func", node.decorator))

    def leave_Decorator(self, original_node: Any, updated_node: Any) -> Any:
        callee = getattr(original_node.decorator, "func", original_node.decorator)
        if self._only_compiles(callee):
            self.notes["jit and its like are left out. Use torch.compile on the whole model."] += 1
            return cst.RemoveFromParent()
        name = self.mindspore_name(callee)
        if not name or "NotPorted" not in code(updated_node.decorator):
            return updated_node
        self.comment("# It had: @" + " ".join(ast.unparse(tree(original_node.decorator)).split()))
        stand_in = ast.Attribute(self.mark(name, rulebook.advice_for(name)), "instead")
        return updated_node.with_changes(decorator=cst.parse_expression(self.text(stand_in)))

    def leave_FunctionDef(self, original_node: Any, updated_node: Any) -> Any:
        name, owner = original_node.name.value, self.scope.owner
        if owner is None or self.scope.parent is not owner or not self.is_in_cell:
            return updated_node
        if name == "construct" and "bprop" in owner.names:
            own = cst.Decorator(cst.Name(self.text(self.helper("gradients", "with_bprop"))))
            updated_node = updated_node.with_changes(decorators=[*updated_node.decorators, own])
        is_taken = name in self.project.clashes or (name == "forward" and self._has_both())
        new = f"{name}_" if is_taken else _METHODS.get(name, name)
        return updated_node.with_changes(name=cst.Name(new))

    def leave_IndentedBlock(self, original_node: object, updated_node: Any) -> Any:
        kept, comments = without_gone(updated_node.body)
        return updated_node.with_changes(body=kept, footer=[*comments, *updated_node.footer])

    # Statements

    def leave_If(self, original_node: object, updated_node: Any) -> Any:
        """A branch that only made primitives."""
        body = updated_node.body
        is_empty = isinstance(body, cst.IndentedBlock) and not (body.body or body.footer)
        is_elif = isinstance(self.path[-1], cst.If)
        if is_empty and chain(updated_node.test) and not (updated_node.orelse or is_elif):
            return cst.SimpleStatementLine([_placeholder(GONE)], updated_node.leading_lines)
        return updated_node

    def leave_Expr(self, original_node: Any, updated_node: Any) -> Any:
        """A call that comes to nothing in PyTorch."""
        is_empty = isinstance(original_node.value, cst.Call) and chain(updated_node.value)
        return _placeholder(GONE) if is_empty else updated_node

    def leave_SimpleStatementLine(self, original_node: Any, updated_node: Any) -> Any:
        before, after = original_node.body[0], updated_node.body[0]
        if len(original_node.body) == 1 and (copying := self.copy_before_write(before)):
            first = updated_node.with_changes(body=cst.parse_statement(copying).body)
            return cst.FlattenSentinel([first, cst.SimpleStatementLine(updated_node.body)])
        if isinstance(before, cst.AugAssign) and self._is_parameter(before.target):
            sign = code(after.operator).strip().removesuffix("=")
            setter = self.text(self.helper("parameters", "set_attribute"))
            value = f"{code(after.target)} {sign} ({code(after.value)})"
            line = cst.parse_statement(f'{setter}(self, "{after.target.attr.value}", {value})')
            return updated_node.with_changes(body=[*line.body, *updated_node.body[1:]])  # type: ignore[misc]
        if added := self._cell_settings(before):
            return cst.FlattenSentinel([updated_node, *map(cst.parse_statement, added)])
        if (
            len(original_node.body) > 1
            or not isinstance(before, cst.Assign)
            or len(before.targets) > 1
        ):
            return updated_node
        target = before.targets[0].target
        sources = self._assignment(target, before.value, code(after.targets[0].target), after.value)
        if sources is None:
            return updated_node
        first, *rest = [cst.parse_statement(source) for source in sources]
        first = updated_node.with_changes(body=first.body)
        return cst.FlattenSentinel([first, *rest]) if rest else first

    def _cell_settings(self, statement: Any) -> list[str]:
        """What follows a call of the base's `__init__`: a Cell starts in inference mode."""
        call = tree(statement.value) if isinstance(statement, cst.Expr) else None
        if getattr(getattr(call, "func", None), "attr", "") != "__init__" or not self.is_in_cell:
            return []
        owner: Any = self.scope.owner
        base = self.project.base_of(owner)
        if base is None or issubclass(base, ms.nn.Optimizer):
            return []
        family = [owner, *self.project.heirs(owner)]
        reads_mode = any("self.training" in ast.unparse(scope.node) for scope in family)
        given = [*call.args[:1], *[k.value for k in call.keywords if k.arg == "auto_prefix"]]  # type: ignore[union-attr]
        prefixes = [ast.unparse(value) for value in given if base is ms.nn.Cell]
        added = [f"self.auto_prefix = {text}" for text in prefixes if text not in ("True", "self")]
        added += _window_settings(base, call, "".join(ast.unparse(scope.node) for scope in family))
        return added + ["self.training = False"] * reads_mode
