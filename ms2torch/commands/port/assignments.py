"""Translating assignments: to Parameters, and of layers and primitives."""

import ast
import re
from typing import Any

import libcst as cst

import ms2torch as ms
from ms2torch.commands.port.definitions import definition, dotted, parsed
from ms2torch.commands.port.outline import Value
from ms2torch.commands.port.specializing import Dynamic, Refused
from ms2torch.commands.port.terms import given, is_loose, literal
from ms2torch.commands.port.walking import chain, code, tree
from ms2torch.commands.port.writes import Writes
from ms2torch.commands.weight_names import TORCH_NAMES

#: A statement that is to go, once its comments have moved to the next.
GONE = "_gone_"


class Assignments(Writes):
    def _assignment(self, target: Any, before: object, name: str, after: Any) -> list[str] | None:
        """The statements that take the place of `target = before`, if one will not do."""
        if isinstance(target, cst.Attribute) and self._may_set_weight(target, before):
            owner, _, last = name.rpartition(".")
            setter = self.text(self.helper("parameters", "set_attribute"))
            return [f'{setter}({owner}, "{last}", {code(after)})']
        if chain(target).rpartition(".")[0] == "self" and self._makes_parameters(before):
            holder = self.text(self.helper("parameters", "hold_parameters"))
            return [f'{holder}(self, "{target.attr.value}", {code(after)})']
        if not chain(target) or not isinstance(before, cst.Call):
            return None
        node = given(chain(target))
        if self.held(node) and self._is_only_called(node):
            return [GONE]
        if isinstance(after, cst.Call) and chain(after.func).rstrip("_") == "initialized":
            return self._initializations(name, after)
        if isinstance(target, cst.Name):
            return None
        if chain(target.value) == "self" and self.is_in_cell and self.kind(before) == "tensor":
            values = self.scope.values(node)
            if self.scope.mindspore(tree(before.func)) is ms.Parameter:
                return None
            if (
                len(values) == 1
                and self.scope.name == "__init__"
                and self.mindspore_name(before.func)
            ):
                label = self.text(literal(target.attr.value))
                return [f"self.register_buffer({label}, {code(after)}, persistent=False)"]
        return None

    def _makes_parameters(self, value: Any) -> bool:
        """Whether a Cell that is no optimizer is given a ParameterTuple, or a clone of one."""
        if not self.is_in_cell or self.project.is_optimizer(self.scope.owner):
            return False
        call: Any = tree(value)
        callee = getattr(call, "func", None)
        is_clone = getattr(callee, "attr", "") == "clone"
        return (is_clone and bool(call.args or call.keywords)) or self.scope.mindspore(
            callee
        ) is ms.ParameterTuple

    def _may_set_weight(self, target: cst.Attribute, value: Any) -> bool:
        """Whether it may give a Parameter new values, which torch refuses."""
        is_new = self.scope.mindspore(getattr(tree(value), "func", None)) is ms.Parameter
        if target.attr.value == "name" and chain(target.value) != "self":
            return self.meets_tensors and self.kind(target.value) is None
        if is_new or isinstance(tree(value), ast.Constant) or not self.meets_tensors:
            return False
        if chain(target.value) != "self":
            return target.attr.value in ("weight", "bias", *TORCH_NAMES)
        return self._is_parameter(target) and self.kind(value) in ("tensor", None)

    def _is_parameter(self, target: Any) -> bool:
        if not (self.is_in_cell and chain(target).rpartition(".")[0] == "self"):
            return False
        values = [v for v in self.scope.values(given(chain(target))) if isinstance(v, Value)]
        return any(v.scope.mindspore(getattr(v.node, "func", None)) is ms.Parameter for v in values)

    def _is_only_called(self, node: Any) -> bool:
        """Whether every use of a variable that holds a primitive has been inlined."""
        if isinstance(node, ast.Name):
            if self.scope.parent is None or self.scope is self.scope.owner:
                return False  # Another file may import it.
            places = [self.scope]
        else:
            places = [self.scope.owner, *self.project.heirs(self.scope.owner)]  # type: ignore[arg-type, list-item]
        for i, place in enumerate(places):
            parts = list(ast.walk(place.node))
            called = {id(part.func) for part in parts if isinstance(part, ast.Call) and not i}
            for part in parts:
                is_read = isinstance(getattr(part, "ctx", None), ast.Load)
                if is_read and dotted(part) == dotted(node) and id(part) not in called:
                    return False
        return True

    def _initializations(self, name: str, call: cst.Call) -> list[str] | None:
        """`initialized(layer, weight=...)` as the statements that a person would write."""
        layer = code(call.args[0].value)
        sources = [f"{name} = {layer}"]
        for arg in call.args[1:]:
            assert arg.keyword is not None
            part, init = arg.keyword.value, code(arg.value)
            is_function = "nn.init." in init.partition(",")[0] and not is_loose(parsed(init))
            if part == "bias" and re.search(r"\bbias=", layer):
                return None
            kind = "initializer" if is_function else "tensor" if init.startswith("torch.") else None
            inputs = {"tensor": given(f"{name}.{part}"), "init": given(init, kind)}
            try:
                sources.append(
                    self.text(self.specializer.inline(definition("initializers", "fill"), inputs))
                )
            except (Dynamic, Refused):
                return None
        return sources
