"""Translating subscripts, where torch reads other items, or a write reaches other tensors."""

import ast
from typing import Any

import libcst as cst

from ms2torch.commands.port import aliasing
from ms2torch.commands.port.helpers import lowering
from ms2torch.commands.port.operators import Operators
from ms2torch.commands.port.terms import Facts, are_floats, given, literal, reference, value_of
from ms2torch.commands.port.walking import chain, code, tree


def root_of(node: cst.BaseExpression) -> cst.BaseExpression:
    """The x of `x[i][j]`."""
    return root_of(node.value) if isinstance(node, cst.Subscript) else node


def _is_target(node: cst.CSTNode, parent: cst.CSTNode) -> bool:
    return isinstance(parent, cst.AssignTarget | cst.AugAssign) and parent.target is node


def _sign_of(item: ast.expr, facts: Facts) -> str:
    """ ":" for None or an ellipsis, "i" for an int, "a" for an array, and "?" for either."""
    if isinstance(item, ast.Constant) and item.value in (None, ...):
        return ":"
    if facts.kind == "number" or type(value_of(item)) is int:
        return "i"
    return "a" if facts.kind in ("list", "array") or 0 not in (facts.ranks or {0}) else "?"


class Subscripts(Operators):
    def _index_may_differ(self, node: cst.Subscript) -> bool:
        """torch has no negative step, and moves no axis for an int that is apart from an array."""
        signs = ""
        for element in node.slice:
            item = element.slice
            if isinstance(item, cst.Slice):
                step = 1 if item.step is None else value_of(tree(item.step))
                if not (isinstance(step, int) and step > 0):
                    return True
                signs += ":"
            elif isinstance(item, cst.Index) and not item.star:
                facts = self.facts(item.value, node)
                if "uint8" in facts.dtypes:
                    return True
                signs += _sign_of(tree(item.value), facts)
        ends = signs.strip(":")
        is_apart = ":" in ends and set(ends) - {":", "i"}
        return bool(is_apart) and set(ends) != {":", "a"}

    def _is_in_chain(self, node: cst.CSTNode) -> bool:
        """Whether it is the `x[i]` of `x[i][j] = v`."""
        for depth, parent in enumerate(reversed(self.path)):
            if not (isinstance(parent, cst.Subscript) and parent.value is node):
                return bool(depth) and _is_target(node, parent)
            node = parent
        return False

    @property
    def aliases(self) -> aliasing.Aliases:
        return aliasing.aliases_of(self.project, self.specializer.is_old)

    @property
    def _is_in_graph(self) -> bool | None:
        return False if "graph" in self.specializer.unseen else self.project.is_in_graph(self.scope)

    @property
    def has_views(self) -> bool:
        """Whether this code is known to share memory as torch does."""
        return self._is_in_graph is False and not self.specializer.is_old("views")

    def of_items(self, name: str, *inputs: str, **keywords: bool | None) -> str:
        """A call of a helper whose meaning depends on whether it is in a graph."""
        keywords["graph"] = self._is_in_graph
        named = [ast.keyword(k, literal(v)) for k, v in keywords.items() if v is not None]
        return self.text(ast.Call(self.helper("items", name), [*map(given, inputs)], named))

    def is_likely_tensor(self, node: cst.CSTNode, user: cst.CSTNode) -> bool:
        kind = self.facts(node, user).kind
        return kind == "tensor" or (self._is_computing and self._may_be_tensor(node, kind))

    def _is_written_later(self, node: cst.Subscript) -> bool:
        """Whether a write to this `x[i]`, or to x, may follow while both are in use."""
        parent = self.path[-1]
        if isinstance(parent, cst.Arg) and isinstance(call := self.path[-2], cst.Call):
            return chain(call.func).rpartition(".")[2] in self.aliases.writers
        if isinstance(parent, cst.Return):
            return self.scope.name in self.aliases.feeding
        if not (isinstance(parent, cst.Assign) and (name := chain(parent.targets[0].target))):
            return False
        names = self.aliases.named_with(self.scope, {name, chain(root_of(node))})
        return bool(names & self.aliases.written(self.scope))

    def may_be_linked(self, node: cst.BaseExpression) -> bool:
        """Whether it may have come from `linked`."""
        if isinstance(node, cst.Name):
            is_given = self.scope.name in self.aliases.writers
            return is_given or self.aliases.holds_item(self.scope, node.value)
        return isinstance(node, cst.Subscript)

    def _may_gather(self, node: cst.Subscript) -> bool:
        """torch then takes only a value of the tensor's own dtype."""
        items = [element.slice for element in node.slice if isinstance(element.slice, cst.Index)]
        return any(_sign_of(tree(i.value), self.facts(i.value, node)) in "a?" for i in items)

    def _may_stop_gradient(self, target: cst.Subscript) -> bool:
        """Whether this statement may put a float that has a gradient into integers."""
        statement = next(
            n for n in reversed(self.path) if isinstance(n, cst.Assign | cst.AugAssign)
        )
        is_known = "shadow" in self.specializer.unseen or self.kind(statement.value) == "number"
        return not (is_known or are_floats(given("x", self.facts(target.value, target))))

    def leave_Subscript(self, original_node: Any, updated_node: Any) -> Any:
        whole, is_stored = original_node.value, _is_target(original_node, self.path[-1])
        if any(isinstance(parent, cst.Annotation | cst.Del) for parent in self.path):
            return updated_node
        is_chained = self._is_in_chain(original_node)
        is_linked = is_chained or (not is_stored and self._is_written_later(original_node))
        is_careful = self._index_may_differ(original_node)
        is_careful |= is_stored and (self.may_be_linked(whole) or self._may_gather(original_node))
        is_careful |= is_stored and self._may_stop_gradient(original_node)
        if not ((is_linked or is_careful) and self.is_likely_tensor(whole, original_node)):
            return updated_node
        if self.project.kind(tree(original_node).slice, self.scope) == "text":
            return updated_node
        wrapped = inner = code(updated_node.value)
        if is_linked:
            wrapped = self.of_items("linked", inner, chained=is_chained or None)
        for name in () if is_linked else ("__getitem__", "__setitem__")[: 1 + is_stored]:
            wrapped = self.text(ast.Call(reference(lowering.member(name)), [given(inner)], []))
        return updated_node.with_changes(value=cst.parse_expression(wrapped))
