"""Translating the methods and attributes of Tensors, Cells and optimizers."""

import ast
import inspect
import re
import sys
from pathlib import Path
from typing import Any

import libcst as cst
import numpy as np
import torch

import ms2torch as ms
from ms2torch.commands.port import primitives, rulebook
from ms2torch.commands.port.calls import Calls
from ms2torch.commands.port.definitions import dotted, table
from ms2torch.commands.port.helpers import lowering, subjects
from ms2torch.commands.port.outline import Imported, Value, is_mindspore
from ms2torch.commands.port.rules.methods import SAME, SAME_ON_FLOATS
from ms2torch.commands.port.specializing import Refused
from ms2torch.commands.port.terms import are_floats, facts_of, given, literal, reference
from ms2torch.commands.port.walking import chain, code, tree
from ms2torch.commands.weight_names import TORCH_NAMES

#: Attributes of layers, with torch's names for them.
_RENAMED = {**TORCH_NAMES, "group": "groups", "epsilon": "eps", "vocab_size": "num_embeddings"}
#: A subclass of a convolution keeps these arguments itself, under these names.
OF_WINDOWS = {"pad_mode": "pad_mode", "padding": "given_padding", "data_format": "data_format"}
_OF_DENSE = {"in_channels": "in_features", "out_channels": "out_features"}
#: Attributes of layers that torch's have too, and that mean the same.
_KEPT = """weight bias in_channels out_channels kernel_size stride padding dilation num_features eps
momentum normalized_shape num_groups num_channels training reduction get_loss append extend insert
construct""".split()  # noqa: SIM905
_OF_PARAMETERS = ("set_data", "shape", "dtype", "data", "requires_grad", "asnumpy")
#: Primitives that MindSpore's layers hold for their subclasses, and that have no attributes.
_LENT = {"cast": "Cast", "mul": "Mul", "reduce_mean": "ReduceMean", "reduce_sum": "ReduceSum"}
_LIBRARIES = {"numpy", "cv2", "PIL", "scipy", "pandas", *sys.stdlib_module_names}
_PLAIN = table("methods", "PLAIN", "plain_")
_OF_CELLS = table("methods", "OF_CELLS")
#: Whatever else may have a method of a Tensor's name.
_OTHERS = (np.ndarray, str, list, dict, set, Path, torch.nn.Module)


class Members(Calls):
    @property
    def uses_tensors(self) -> bool:
        file = self.scope
        while file.parent:
            file = file.parent
        names = [v.name for vs in file.names.values() for v in vs if isinstance(v, Imported)]
        return self.is_in_cell or any(is_mindspore(n) and ".dataset" not in n for n in names)

    @property
    def meets_tensors(self) -> bool:
        """Whether a value of unknown kind may be a tensor here."""
        return self.uses_tensors or self.project.is_given_tensors(self.scope)

    def _layer_of(self, node: cst.CSTNode) -> Any:
        """The layer of MindSpore's that an expression is known to be."""
        name = chain(node)
        if name == "self":
            base = self.project.base_of(self.scope.owner)
            return None if base is ms.nn.Cell else base
        for parent, child in list(zip(self.path, self.path[1:], strict=False))[::-1]:
            if isinstance(parent, cst.If) and child is not parent.orelse and name:
                for test in ast.walk(tree(parent.test)):
                    if (
                        isinstance(test, ast.Call)
                        and dotted(test.func) == "isinstance"
                        and dotted(test.args[0]) == name
                    ):
                        kinds = test.args[1]
                        found = self.scope.mindspore(getattr(kinds, "elts", [kinds])[0])
                        return found if rulebook.is_layer(found) else None
        values = self.scope.values(given(name)) if name else []
        made = [
            v.scope.mindspore(getattr(v.node, "func", None)) for v in values if isinstance(v, Value)
        ]
        return next(filter(rulebook.is_layer, made), None)

    def _is_own_member(self, receiver: cst.CSTNode, name: str) -> bool:
        owner = self.scope.owner
        return chain(receiver) == "self" and bool(
            owner and (name in owner.attributes or name in owner.names)
        )

    def attribute(self, original: cst.Attribute, updated: cst.Attribute) -> Any:
        """An attribute that is not called."""
        name, receiver, parent = original.attr.value, original.value, self.path[-1]
        owner = given(code(updated.value))
        if self._is_own_member(receiver, name) or self.scope.imported(chain(receiver)):
            return None
        is_read = not isinstance(parent, cst.AssignTarget | cst.AugAssign | cst.Del)
        kind = self.facts(receiver, original).kind
        is_attribute = name == "name" or isinstance(getattr(ms.Tensor, name, None), property)
        if is_attribute and subjects.is_careful(name) and self._may_be_tensor(receiver, kind):
            if not is_read:
                return ast.Attribute(owner, "ms_name") if kind and name == "name" else None
            if kind and name in ("size", "name"):
                found = ast.Attribute(owner, "numel" if name == "size" else "ms_name")
                return ast.Call(found, [], []) if name == "size" else found
            return self.careful(owner, name) if lowering.member(name).code else None
        if name == "_cells":
            return ast.Attribute(owner, "_modules")
        if name == "cls_name" and self.uses_tensors:
            return ast.Attribute(ast.Attribute(owner, "__class__"), "__name__")
        is_stored = isinstance(parent, cst.AssignTarget)
        if name == "cell_list" and self.uses_tensors and not is_stored:
            return ast.Call(ast.Name("list"), [owner], [])
        layer = self._layer_of(receiver)
        if layer is not None and rulebook.rule_for(layer) is None:
            return None  # It is the runtime's own class, with MindSpore's names.
        if layer is None:
            is_weight = getattr(parent, "attr", None) and parent.attr.value in _OF_PARAMETERS
            is_norm = re.search("bn|norm", code(receiver).rpartition(".")[2])
            is_sure = name not in ("gamma", "beta") or is_weight or is_norm
            is_renamed = name in TORCH_NAMES and is_sure and chain(receiver) != "self"
            return ast.Attribute(owner, TORCH_NAMES[name]) if is_renamed else None
        if name == "has_bias":
            return ast.Compare(ast.Attribute(owner, "bias"), [ast.IsNot()], [literal(None)])
        renamed = _RENAMED | (_OF_DENSE if layer is ms.nn.Dense else {})
        renamed |= OF_WINDOWS if chain(receiver) == "self" and "Conv" in layer.__name__ else {}
        if name in renamed:
            return ast.Attribute(owner, renamed[name])
        return None

    def _may_be_tensor(self, receiver: cst.CSTNode, kind: str | None) -> bool:
        if kind is not None:
            return kind == "tensor"
        is_imported = isinstance(receiver, cst.Name) and self.scope.imported(receiver.value)
        is_foreign = self.scope.imported(chain(receiver)).partition(".")[0] in _LIBRARIES
        is_own = chain(receiver) in ("self", "cls") or code(receiver).startswith("super(")
        return self.meets_tensors and not (is_imported or is_foreign or is_own)

    def careful(self, owner: ast.expr, name: str) -> ast.expr:
        return ast.Attribute(ast.Call(reference(lowering.member(name)), [owner], []), name)

    def method(self, original: cst.Call, updated: cst.Call) -> Any:
        assert isinstance(original.func, cst.Attribute)
        name, receiver = original.func.attr.value, original.func.value
        is_self, of_tensors = (
            chain(receiver) == "self",
            subjects.is_careful(name) and name != "name",
        )
        is_known = of_tensors or name in _OF_CELLS or hasattr(ms.nn.Cell, name)
        if not (is_known or is_self) or self._is_own_member(receiver, name) or name[0] == "_":
            return None
        if isinstance(receiver, cst.Name) and self.scope.imported(receiver.value):
            return None
        facts = self.facts(receiver, original)
        args, keywords = self.arguments(original, updated)
        owner = given(code(updated.func.value), facts)  # type: ignore[attr-defined]
        try:
            if is_self:
                return self._of_self(name, owner, args, keywords)
            if name in _OF_CELLS and facts.kind in (None, "cell", "optimizer"):
                return self.apply(_OF_CELLS[name], [owner, *args], keywords)
            if facts.kind == "cell" and hasattr(ms.nn.Cell, name):
                return None if name == "construct" or hasattr(torch.nn.Module, name) else _refuse()
            if of_tensors and self._may_be_tensor(receiver, facts.kind):
                return self._of_tensor(name, owner, args, keywords)
        except Refused as refusal:
            reason = f"{str(refusal).capitalize()}." if str(refusal) else ""
            stand_in = self.mark(f"{'Tensor' if of_tensors else 'Cell'}.{name}", reason)
            return ast.Call(stand_in, [owner, *args], keywords)
        return None

    def _of_tensor(self, name: str, owner: Any, args: list[Any], keywords: list[Any]) -> Any:
        """None leaves the call as it is, which is right for whatever else `owner` may be."""
        if not keywords and (name in SAME or (name in SAME_ON_FLOATS and are_floats(owner, *args))):
            return None
        if (
            name == "clone"
            and self.project.is_called_by_cells(self.scope)
            and not (args or keywords)
        ):
            return None
        is_shared = any(hasattr(kind, name) for kind in _OTHERS) or self.project.defines(name)
        is_tensor = owner.facts.kind == "tensor" or not is_shared
        is_tensor |= any(facts_of(arg).kind == "dtype" for arg in args)
        if not is_tensor and not _may_take(name, args, keywords):
            return None
        plain = self.plainly(_PLAIN[name], [owner, *args], keywords) if name in _PLAIN else None
        as_written = ast.Call(ast.Attribute(owner, name), args, keywords)
        if plain and (is_tensor or self.text(plain) == self.text(as_written)):
            return plain
        if owner.facts.kind == "tensor" and lowering.member(name).code is None:
            _refuse()
        return ast.Call(self.careful(owner, name), args, keywords)

    def _of_self(self, name: str, owner: Any, args: list[Any], keywords: list[Any]) -> Any:
        if not self.is_in_cell:
            return None
        if name in _OF_CELLS:
            return self.apply(_OF_CELLS[name], [owner, *args], keywords)
        base = self.project.base_of(self.scope.owner)
        if name in _LENT and base and (name == "cast" or issubclass(base, ms.nn.LossBase)):
            return self.run(primitives.made(getattr(ms.ops, _LENT[name]), [], []), args, keywords)
        if base is ms.nn.Conv2d and name == "conv2d" and len(args) == 2:
            return ast.Call(ast.Attribute(owner, "_conv_forward"), [*args, literal(None)], [])
        if base in (ms.nn.Conv2d, ms.nn.Dense) and name == "bias_add":
            return self.run(primitives.made(ms.ops.BiasAdd, [], []), args, keywords)
        if base is ms.nn.LayerNorm and name == "layer_norm" and len(args) == 3:
            plain = ast.Attribute(reference("torch.nn"), "LayerNorm.forward")
            return ast.Tuple([ast.Call(plain, [owner, args[0]], []), literal(None), literal(None)])
        is_inherited = base is not None and len(self.scope.owner.node.bases) == 1  # type: ignore[union-attr]
        rule = rulebook.rule_for(base)
        is_copied = isinstance(
            getattr(rule or lowering.helper_for(base), "node", None), ast.ClassDef
        )
        is_lent = is_inherited and (
            hasattr(ms.nn.Cell, name) or not (base is ms.nn.Cell or is_copied)
        )
        is_later = any(name in heir.names for heir in self.project.heirs(self.scope.owner))  # type: ignore[arg-type]
        if is_lent and not is_later and name not in _KEPT and not hasattr(torch.nn.Module, name):
            _refuse()
        return None


def _may_take(name: str, args: list[Any], keywords: list[Any]) -> bool:
    """Whether a Tensor's method could be what is called: one of a string's is not."""
    if name == "split":
        return bool(args or keywords) and not any(facts_of(arg).kind == "text" for arg in args)
    if any(isinstance(arg, ast.Starred) for arg in args) or not all(k.arg for k in keywords):
        return True
    method = getattr(ms.Tensor, name, print)
    names = getattr(method, "old_keywords", {})
    try:
        inspect.signature(method).bind(
            None, *args, **{names.get(k.arg, k.arg): k for k in keywords}
        )
    except TypeError:
        return False
    return True


def _refuse() -> Any:
    raise Refused("")
