"""Translating Python's operators and subscripts, where torch's may mean something else."""

import ast
from typing import Any

import libcst as cst

from ms2torch.commands.port.definitions import parsed
from ms2torch.commands.port.helpers import lowering
from ms2torch.commands.port.members import Members
from ms2torch.commands.port.terms import (
    Facts,
    are_alike,
    are_floats,
    facts_of,
    given,
    is_loose,
    reference,
    value_of,
)
from ms2torch.commands.port.walking import code, tree

#: The helper for each sign.
_HELPERS = {
    "+": "plus",
    "-": "minus",
    "*": "times",
    "/": "divide",
    "//": "floor_divide",
    "%": "modulo",
    "**": "power",
}
_ORDERINGS = (
    *(cst.Equal, cst.NotEqual, cst.LessThan, cst.LessThanEqual),
    *(cst.GreaterThan, cst.GreaterThanEqual),
)
_SAME_ON_INTEGERS = ("+", "-", "*", "//", "%")


class Operators(Members):
    def _needs_helper(self, sign: str, left: ast.expr, right: ast.expr) -> bool:
        """Where a dtype is not known, two things can differ. Before 2.3, `/` may give integers. And
        torch lets a 0-d float32 tensor give way to a half one that has axes."""
        sides = [facts_of(left), facts_of(right)]
        if sign not in _HELPERS or not all(s.kind in (None, "tensor", "number") for s in sides):
            return False
        if sign == "//" and any(s.kind == "tensor" for s in sides) and are_floats(left, right):
            return True
        if are_floats(left, right) or (sign in _SAME_ON_INTEGERS and are_alike(left, right)):
            return False
        if any("bool" in side.dtypes for side in sides if side.kind == "tensor"):
            return True
        if all(side.dtypes for side in sides):
            return any(side.kind == "tensor" for side in sides)
        has_float = any(side.dtypes and side.dtypes <= {"float", "float32"} for side in sides)
        kinds = {side.kind for side in sides}
        may_be_whole = sign == "/" and not has_float and self.specializer.is_old("int_division")
        may_be_mixed = self.project.has_halves and "number" not in kinds
        is_likely = "tensor" in kinds or (None in kinds and self._is_computing)
        return is_likely and (may_be_whole or may_be_mixed)

    @property
    def _is_computing(self) -> bool:
        return self.project.is_given_tensors(self.scope)

    def leave_BinaryOperation(self, original_node: Any, updated_node: Any) -> Any:
        sign, sides = code(original_node.operator).split()[0], []
        for key in ("left", "right"):
            facts = self.facts(getattr(original_node, key), original_node)
            bare = getattr(updated_node, key)
            bare = bare if isinstance(bare, cst.Tuple) else bare.with_changes(lpar=(), rpar=())
            sides.append(given(code(bare), facts))
        if not self._needs_helper(sign, *sides):
            return updated_node
        return self.placed(
            ast.Call(self.helper("operators", _HELPERS[sign]), sides, []), original_node
        )

    def leave_UnaryOperation(self, original_node: Any, updated_node: Any) -> Any:
        """MindSpore's `~` is a logical not for every dtype."""
        if not isinstance(original_node.operator, cst.BitInvert):
            return updated_node
        operand = original_node.expression
        facts = self.facts(operand, original_node)
        if facts.dtypes == {"bool"} or not self._may_be_tensor(operand, facts.kind):
            return updated_node
        inputs = [given(code(updated_node.expression))]
        return self.placed(ast.Call(self.helper("operators", "invert"), inputs, []), original_node)

    def leave_Comparison(self, original_node: Any, updated_node: Any) -> Any:
        """torch would wrap -1 round to 255 beside a tensor of uint8. It does not wrap a float."""
        first = original_node.comparisons[0]
        if len(original_node.comparisons) > 1 or not isinstance(first.operator, _ORDERINGS):
            return updated_node
        sides = [original_node.left, first.comparator]
        for place, (own, other) in enumerate([sides, sides[::-1]]):
            value, facts = value_of(tree(own)), self.facts(other, original_node)
            is_input = isinstance(other, cst.Name) and self.scope.name == "construct"
            is_tensor = facts.kind == "tensor" or (facts.kind is None and is_input)
            is_narrow = not facts.dtypes or facts.dtypes & {"uint8", "int8"}
            is_wide = type(value) is int and not 0 <= value < 128 and abs(value) < 2**24
            if is_tensor and is_narrow and is_wide:
                number = cst.parse_expression(f"{value}.0")
                new = updated_node.comparisons[0].with_changes(comparator=number)
                return updated_node.with_changes(
                    **{"comparisons": [new]} if place else {"left": number}
                )
        return updated_node

    def leave_AugAssign(self, original_node: Any, updated_node: Any) -> Any:
        """In MindSpore `x += y` leaves other names for x as they were."""
        target = original_node.target
        if not (isinstance(target, cst.Name) and self.meets_tensors):
            return updated_node
        left = given(target.value, self.facts(target, original_node.value))
        right = given(code(updated_node.value), self.facts(original_node.value, target))
        kinds = {facts_of(left).kind, facts_of(right).kind}
        is_likely = self._is_computing and kinds <= {None, "number"} and not facts_of(left).kind
        if not ("tensor" in kinds or is_likely) or kinds & {"list", "array"}:
            return updated_node
        sign, value = (
            code(updated_node.operator).strip().removesuffix("="),
            code(updated_node.value),
        )
        if self._needs_helper(sign, left, right):
            total = self.text(ast.Call(self.helper("operators", _HELPERS[sign]), [left, right], []))
        else:
            is_open = is_loose(parsed(value)) and not updated_node.value.lpar
            is_product = isinstance(getattr(right, "op", None), ast.Mult | ast.Div | ast.MatMult)
            value = f"({value})" if is_open and not (is_product and sign in "+-") else value
            total = f"{target.value} {sign} {value}"
        targets = [cst.AssignTarget(target)]
        return cst.Assign(targets, cst.parse_expression(total), updated_node.semicolon)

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

    def leave_Subscript(self, original_node: Any, updated_node: Any) -> Any:
        whole = original_node.value
        if any(isinstance(parent, cst.Annotation | cst.Del) for parent in self.path):
            return updated_node
        if not self._index_may_differ(original_node):
            return updated_node
        kind = self.facts(whole, original_node).kind
        if not (kind == "tensor" or (self._is_computing and self._may_be_tensor(whole, kind))):
            return updated_node
        is_stored = isinstance(self.path[-1], cst.AssignTarget | cst.AugAssign)
        for name in ("__getitem__", "__setitem__")[: 1 + is_stored]:
            careful = reference(lowering.member(name))
            wrapped = self.text(ast.Call(careful, [given(code(updated_node.value))], []))
        return updated_node.with_changes(value=cst.parse_expression(wrapped))


def _sign_of(item: ast.expr, facts: Facts) -> str:
    """ ":" for None or an ellipsis, "i" for an int, "a" for an array, and "?" for either."""
    if isinstance(item, ast.Constant) and item.value in (None, ...):
        return ":"
    if facts.kind == "number" or type(value_of(item)) is int:
        return "i"
    return "a" if facts.kind in ("list", "array") or 0 not in (facts.ranks or {0}) else "?"
