"""Translating the methods and attributes of Tensors, Cells and optimizers."""

import ast
import re
from typing import Any

import libcst as cst
import torch

import ms2torch as ms
from ms2torch.commands.port import rulebook
from ms2torch.commands.port.calls import Calls
from ms2torch.commands.port.definitions import dotted, table
from ms2torch.commands.port.outline import Imported, Value, is_mindspore
from ms2torch.commands.port.rules.methods import SAME
from ms2torch.commands.port.specializing import Refused
from ms2torch.commands.port.terms import given, literal, reference
from ms2torch.commands.port.walking import chain, code, tree
from ms2torch.commands.weight_names import TORCH_NAMES

#: Attributes of layers, with torch's names for them.
_RENAMED = {**TORCH_NAMES, "group": "groups", "epsilon": "eps", "vocab_size": "num_embeddings"}
_OF_DENSE = {"in_channels": "in_features", "out_channels": "out_features"}
#: Attributes of layers that torch's have too, and that mean the same.
_KEPT = """weight bias in_channels out_channels kernel_size stride padding dilation num_features eps
momentum normalized_shape num_groups num_channels training reduction get_loss append extend insert
construct""".split()  # noqa: SIM905
_OF_PARAMETERS = ("set_data", "shape", "dtype", "data", "requires_grad", "asnumpy")
#: Primitives that MindSpore's layers hold for their subclasses, and that have no attributes.
_LENT = {"cast": "Cast", "mul": "Mul", "reduce_mean": "ReduceMean", "reduce_sum": "ReduceSum"}
_OPTIMIZER = re.compile(r"(.*[._])?(opt|optim|optimizer)(_[a-zA-Z]|\d)?")
_SHARED = table("methods", "SHARED")
_OWN = table("methods", "OWN")


class Members(Calls):
    @property
    def uses_tensors(self) -> bool:
        file = self.scope
        while file.parent:
            file = file.parent
        names = [v.name for vs in file.names.values() for v in vs if isinstance(v, Imported)]
        return self.is_in_cell or any(is_mindspore(n) and ".dataset" not in n for n in names)

    def is_optimizer(self, node: cst.CSTNode) -> bool:
        if not chain(node) or self.scope.imported(chain(node)) or not self.uses_tensors:
            return False
        kind = self.kind(node)
        return kind == "optimizer" or (kind is None and bool(_OPTIMIZER.fullmatch(chain(node))))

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
        if name in ("size", "name") and self.kind(receiver) == "tensor":
            found = ast.Attribute(owner, "numel" if name == "size" else "ms_name")
            return ast.Call(found, [], []) if name == "size" else found
        if name == "parameters" and self.is_optimizer(receiver):
            return ast.Call(self.helper("training", "optimized"), [owner], [])
        if name == "_cells":
            return ast.Attribute(owner, "_modules")
        if name == "cls_name" and self.uses_tensors:
            return ast.Attribute(ast.Attribute(owner, "__class__"), "__name__")
        is_stored = isinstance(parent, cst.AssignTarget)
        if name == "cell_list" and self.uses_tensors and not is_stored:
            return ast.Call(ast.Name("list"), [owner], [])
        layer = self._layer_of(receiver)
        if layer is None:
            is_weight = getattr(parent, "attr", None) and parent.attr.value in _OF_PARAMETERS
            is_norm = re.search("bn|norm", code(receiver).rpartition(".")[2])
            is_sure = name not in ("gamma", "beta") or is_weight or is_norm
            is_renamed = name in TORCH_NAMES and is_sure and chain(receiver) != "self"
            return ast.Attribute(owner, TORCH_NAMES[name]) if is_renamed else None
        if name == "has_bias":
            return ast.Compare(ast.Attribute(owner, "bias"), [ast.IsNot()], [literal(None)])
        renamed = _RENAMED | (_OF_DENSE if layer is ms.nn.Dense else {})
        if name in renamed:
            return ast.Attribute(owner, renamed[name])
        return None

    def method(self, original: cst.Call, updated: cst.Call) -> Any:
        assert isinstance(original.func, cst.Attribute)
        name, receiver = original.func.attr.value, original.func.value
        is_known = (
            name in _OWN or name in _SHARED or hasattr(ms.Tensor, name) or hasattr(ms.nn.Cell, name)
        )
        is_self = chain(receiver) == "self"
        if not (is_known or is_self) or self._is_own_member(receiver, name):
            return None
        is_module = isinstance(receiver, cst.Name) and self.scope.imported(receiver.value)
        if (
            is_module
            or self.scope.imported(chain(receiver)).startswith("numpy")
            or name.startswith("__")
        ):
            return None
        kind = self.kind(receiver)
        args, keywords = self.arguments(original, updated)
        owner = given(code(updated.func.value), kind)  # type: ignore[attr-defined]
        try:
            if is_self:
                return self._of_self(name, owner, args, keywords)
            if name in _OWN and kind in (None, "tensor", "cell"):
                return self.apply(_OWN[name], [owner, *args], keywords)
            if kind == "cell" and hasattr(ms.nn.Cell, name) and not hasattr(torch.nn.Module, name):
                return None if name == "construct" else _refuse()
            is_cast = name == "astype" and any(
                a.known_as == "dtype" for a in args if hasattr(a, "known_as")
            )
            is_text = any(isinstance(getattr(a, "value", None), str) for a in args)
            is_likely = self.scope.name == "construct" and name != "copy"
            is_likely &= name == "astype" or not is_text
            if kind == "tensor" or (kind is None and (is_cast or is_likely)):
                if name in _SHARED:
                    return self.apply(_SHARED[name], [owner, *args], keywords)
                return _refuse() if kind and name not in SAME and hasattr(ms.Tensor, name) else None
            is_computing = self.is_in_cell and not self.scope.name.startswith("_")
            if kind is None and name == "astype" and is_computing and is_text:
                return self._dispatched(name, owner, args, keywords)
            if kind is None and name in _SHARED and self.uses_tensors and not is_text:
                return self._of_either(name, owner, args, keywords)
        except Refused as refusal:
            reason = f"{str(refusal).capitalize()}." if str(refusal) else ""
            stand_in = self.mark(f"{'Cell' if kind == 'cell' else 'Tensor'}.{name}", reason)
            return ast.Call(stand_in, [owner, *args], keywords)
        return None

    def _of_self(self, name: str, owner: Any, args: list[Any], keywords: list[Any]) -> Any:
        if not self.is_in_cell:
            return None
        if name in _OWN and hasattr(ms.nn.Cell, name):
            return self.apply(_OWN[name], [owner, *args], keywords)
        base = self.project.base_of(self.scope.owner)
        if (
            name in _LENT
            and base is not None
            and (name == "cast" or issubclass(base, ms.nn.LossBase))
        ):
            return self.run(rulebook.made(getattr(ms.ops, _LENT[name]), [], []), args, keywords)
        if base is ms.nn.Conv2d and name == "conv2d" and len(args) == 2:
            return ast.Call(ast.Attribute(owner, "_conv_forward"), [*args, literal(None)], [])
        if base in (ms.nn.Conv2d, ms.nn.Dense) and name == "bias_add":
            return self.run(rulebook.made(ms.ops.BiasAdd, [], []), args, keywords)
        if base is ms.nn.LayerNorm and name == "layer_norm" and len(args) == 3:
            plain = ast.Attribute(reference("torch.nn"), "LayerNorm.forward")
            return ast.Tuple([ast.Call(plain, [owner, args[0]], []), literal(None), literal(None)])
        is_inherited = base is not None and len(self.scope.owner.node.bases) == 1  # type: ignore[union-attr]
        is_lent = is_inherited and (base is not ms.nn.Cell or hasattr(base, name))
        is_later = any(name in heir.names for heir in self.project.heirs(self.scope.owner))  # type: ignore[arg-type]
        if is_lent and not is_later and name not in _KEPT and not hasattr(torch.nn.Module, name):
            _refuse()
        return None

    def _of_either(self, name: str, owner: object, args: list[Any], keywords: list[Any]) -> Any:
        """It may be a tensor or an array. Most methods serve both as they are written."""
        if name in ("copy", "astype", "view") or (name in ("max", "min", "split") and not args):
            return None
        if name not in ("transpose", "repeat", "split", "max", "min", "var", "std"):
            is_spelled_alike = all(keyword.arg != "keep_dims" for keyword in keywords)
            return None if is_spelled_alike else self.apply(_SHARED[name], [owner, *args], keywords)
        return self._dispatched(name, owner, args, keywords)

    def _dispatched(self, name: str, owner: Any, args: list[Any], keywords: list[Any]) -> Any:
        chosen = [owner, literal(name), reference(_SHARED[name])]
        return ast.Call(ast.Call(self.helper("methods", "method"), chosen, []), args, keywords)


def _refuse() -> Any:
    raise Refused("")
