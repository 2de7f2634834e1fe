"""Translating `x[i] = v` and `x += y`, so that each reaches the names that it does in MindSpore."""

import ast
import re
from typing import Any

import libcst as cst

from ms2torch.commands.port.definitions import dotted
from ms2torch.commands.port.subscripts import Subscripts, root_of
from ms2torch.commands.port.terms import Facts, facts_of, given
from ms2torch.commands.port.walking import chain, code, tree

#: Callees whose result never shares memory with an operand.
_FRESH = re.compile(
    r"(?i)(new_)?(zeros|ones|empty|full|fill|arange|eye|concat|cat|stack|tile|where|select"
    r"|tensor|copy|clone|len|int|range|array|sum|mean|max|min|exp|log|sqrt|matmul)(_?like)?$"
)
_TENSORS = ("tensor", None)


class Writes(Subscripts):
    def _is_shared(self, statement: cst.CSTNode) -> bool:
        text = ast.unparse(ast.parse(code(statement).rstrip("; ")))
        return self.aliases.shared_writes(self.scope).get(text, False)

    def copy_before_write(self, statement: Any) -> str | None:
        """For `x[i] = v`, where x may share memory in torch that it does not in MindSpore."""
        if not isinstance(statement, cst.Assign | cst.AugAssign) or not self.meets_tensors:
            return None
        holder = statement.targets[0] if isinstance(statement, cst.Assign) else statement
        target: Any = holder.target
        while isinstance(target, cst.Subscript) and target.value is not root_of(target):
            target = target.value
        if not (isinstance(target, cst.Subscript) and isinstance(target.value, cst.Name)):
            return None
        name, kind = target.value.value, self.facts(target.value, target).kind
        is_key = self.project.kind(tree(target).slice, self.scope) == "text"
        if kind not in (None, "tensor") or is_key or self.scope.holder(name) is not self.scope:
            return None
        if name == "self" or not (kind or self._is_computing) or self.has_views:
            return None
        if self._is_shared(statement):
            return f"{name} = {self.of_items('copied_in_graph', name)}"
        if kind and self.specializer.is_old("views") and not self.may_be_linked(target.value):
            return f"{name} = {name}.clone()"
        return f"{name} = {self.of_items('copied_unless_viewed', name)}"

    def _kept_apart(self, original: Any, updated: Any) -> Any:
        """A result that a write is to change, or to leave, apart from its operands."""
        node = tree(original)
        if not isinstance(node, ast.Call | ast.Attribute) or self.kind(original) not in _TENSORS:
            return updated
        parts = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
        own = [p.id for p in parts if p.id != "self" and self.scope.holder(p.id) is self.scope]
        is_bound = any(isinstance(part, ast.comprehension | ast.Lambda) for part in ast.walk(node))
        callee = dotted(getattr(node, "func", None)).rpartition(".")[2]
        is_layer = isinstance(original, cst.Call) and self.kind(original.func) == "cell"
        if (
            not own
            or is_bound
            or is_layer
            or callee in self.aliases.passing
            or _FRESH.match(callee)
        ):
            return updated
        return cst.parse_expression(self.of_items("apart", code(updated), *dict.fromkeys(own)))

    def leave_Assign(self, original_node: Any, updated_node: Any) -> Any:
        name = chain(original_node.targets[0].target)
        if not (name.isidentifier() and self._is_computing and self.aliases.written(self.scope)):
            return updated_node
        read = {
            part.id for part in ast.walk(tree(original_node.value)) if isinstance(part, ast.Name)
        }
        if self.has_views or not self.aliases.may_meet_write(self.scope, {name, *read}):
            return updated_node
        return updated_node.with_changes(
            value=self._kept_apart(original_node.value, updated_node.value)
        )

    def leave_AugAssign(self, original_node: Any, updated_node: Any) -> Any:
        """`x += y` leaves other names for x as they were, except in the graphs of late releases."""
        target, value = original_node.target, updated_node.value
        right = given(code(value), self.facts(original_node.value, target))
        if facts_of(right).kind in ("list", "array", "text", "tuple") or not self.meets_tensors:
            return updated_node
        if isinstance(target, cst.Subscript):
            is_simple = not any(isinstance(part, ast.Call) for part in ast.walk(tree(target)))
            if not (is_simple and self.is_likely_tensor(target.value, target)):
                return updated_node
            left = given(code(updated_node.target), Facts(self.facts(target.value, target).kind))
        elif isinstance(target, cst.Name):
            left = given(target.value, self.facts(target, original_node.value))
            kinds = {facts_of(left).kind, facts_of(right).kind}
            is_likely = self._is_computing and kinds <= {None, "number"} and not facts_of(left).kind
            if not ("tensor" in kinds or is_likely) or kinds & {"list", "array"}:
                return updated_node
        else:
            return updated_node
        total = self.combined(code(updated_node.operator).strip()[:-1], left, right, value)
        if (
            isinstance(target, cst.Name)
            and self._is_in_graph is not False
            and self._is_shared(original_node)
        ):
            total = self.of_items("in_place", target.value, total)
        targets = [cst.AssignTarget(updated_node.target)]
        return cst.Assign(targets, cst.parse_expression(total), updated_node.semicolon)
