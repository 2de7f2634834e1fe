"""Translating Python's operators, where torch's may mean something else."""

import ast
from typing import Any

import libcst as cst

from ms2torch.commands.port.definitions import table
from ms2torch.commands.port.members import Members
from ms2torch.commands.port.terms import (
    are_alike,
    are_floats,
    facts_of,
    given,
    is_loose,
    reference,
    value_of,
)
from ms2torch.commands.port.walking import code, tree

_HELPERS = table("operators", "SIGNS")
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BITWISE = ("&", "|", "^")
_TESTING = (cst.If, cst.While, cst.IfExp, cst.Assert, cst.BooleanOperation, cst.CompIf)
_SAME_ON_INTEGERS = ("+", "-", "*", "//", "%")


class Operators(Members):
    def _needs_helper(self, sign: str, left: ast.expr, right: ast.expr) -> bool:
        """Where a dtype is not known, two things can differ. Before 2.3, `/` may give integers. And
        torch lets a 0-d tensor give way to a narrower one that has axes."""
        sides = [facts_of(left), facts_of(right)]
        if sign not in _HELPERS or not all(s.kind in (None, "tensor", "number") for s in sides):
            return False
        if sign in _COMPARISONS + _BITWISE:
            return self._may_be_mixed(left, right)
        if sign == "//" and any(s.kind == "tensor" for s in sides):
            return are_floats(left, right) or not are_alike(left, right)
        if are_floats(left, right) or (sign in _SAME_ON_INTEGERS and are_alike(left, right)):
            return False
        if any("bool" in side.dtypes for side in sides if side.kind == "tensor"):
            return True
        if all(side.dtypes for side in sides):
            return any(side.kind == "tensor" for side in sides)
        has_float = any(side.dtypes and side.dtypes <= {"float", "float32"} for side in sides)
        kinds = {side.kind for side in sides}
        may_be_whole = sign == "/" and not has_float and self.specializer.is_old("int_division")
        is_likely = "tensor" in kinds or (None in kinds and self._is_computing)
        # torch has no gradient for the first two, and subtracts no bools.
        names = [side.id for side in (left, right) if isinstance(side, ast.Name)]
        is_argument = any(None in self.scope.names.get(name, ()) for name in names)
        is_rare = sign in ("//", "%") or (sign == "-" and sides[0].kind == "number")
        if is_rare and is_argument and self.project.is_called_by_cells(self.scope):
            return True
        return is_likely and (may_be_whole or self._may_be_mixed(left, right))

    def _may_be_mixed(self, left: ast.expr, right: ast.expr) -> bool:
        """Whether they may be tensors of two dtypes, of which one is 0-d."""
        sides = [facts_of(left), facts_of(right)]
        kinds, dtypes = {side.kind for side in sides}, sides[0].dtypes | sides[1].dtypes
        if not kinds <= {"tensor", None} or not ("tensor" in kinds or self._is_computing):
            return False
        if any(isinstance(side, ast.Constant) for side in (left, right)):
            return False
        is_same = all(side.dtypes for side in sides) and len(dtypes) == 1
        return not (is_same or all(0 not in (side.ranks or {0}) for side in sides))

    def _with_helper(self, sign: str, left: ast.expr, right: ast.expr) -> ast.expr:
        return ast.Call(reference(_HELPERS[sign]), [left, right], [])

    def _side(self, original: cst.CSTNode, updated: Any, user: cst.CSTNode) -> ast.expr:
        bare = updated if isinstance(updated, cst.Tuple) else updated.with_changes(lpar=(), rpar=())
        return given(code(bare), self.facts(original, user))

    @property
    def _is_computing(self) -> bool:
        return self.project.is_given_tensors(self.scope)

    def leave_BinaryOperation(self, original_node: Any, updated_node: Any) -> Any:
        sign = code(original_node.operator).split()[0]
        left = self._side(original_node.left, updated_node.left, original_node)
        right = self._side(original_node.right, updated_node.right, original_node)
        if not self._needs_helper(sign, left, right):
            return updated_node
        return self.placed(self._with_helper(sign, left, right), original_node)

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
        sign = code(first.operator).split()[0]
        if len(original_node.comparisons) > 1 or sign not in _COMPARISONS:
            return updated_node
        left = self._side(original_node.left, updated_node.left, original_node)
        right = self._side(first.comparator, updated_node.comparisons[0].comparator, original_node)
        # A condition has one element, so neither side is likely to have an axis.
        is_test = isinstance(self.path[-1], _TESTING)
        if not is_test and self._needs_helper(sign, left, right):
            return self.placed(self._with_helper(sign, left, right), original_node)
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

    def combined(self, sign: str, left: ast.expr, right: ast.expr, value: Any) -> str:
        """The source of what `left += right` assigns. `value` is the right side's node."""
        if self._needs_helper(sign, left, right):
            return self.text(self._with_helper(sign, left, right))
        is_open = is_loose(right) and not value.lpar
        is_product = isinstance(getattr(right, "op", None), ast.Mult | ast.Div | ast.MatMult)
        text = f"({code(value)})" if is_open and not (is_product and sign in "+-") else code(value)
        return f"{self.text(left)} {sign} {text}"
