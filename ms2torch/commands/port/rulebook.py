"""Which rule translates a name of MindSpore's. Aliases agree, since rules are kept by object."""

import ast
import inspect
import operator
import pkgutil
from functools import cache
from typing import Any

import torch

import ms2torch as ms
from ms2torch.commands.check.names import resolve
from ms2torch.commands.port.definitions import (
    Definition,
    dotted,
    table,
)
from ms2torch.commands.port.terms import UNKNOWN, reference
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import unwrap

_TABLES = {
    "initializers": "common.initializer.",
    "windows": "nn.",
    "normalizations": "nn.",
    "layers": "nn.",
    "conversions": "",
    "functions": "",
    "gradients": "",
    "optimizers": "",
    "rare_optimizers": "nn.",
    "torch_optimizers": "experimental.optim.",
    "settings": "",
    "checkpoints": "",
    "losses": "",
    "precision": "",
}
#: Calls that tell MindSpore how to run, and say nothing of what is computed.
WITHOUT_EFFECT = (
    "ops.add_flags",
    "lazy_inline",
    "jit_class",
    "parallel.set_algo_parameters",
    "parallel._cost_model_context.set_cost_model_context",
    "parallel._cost_model_context._set_multi_subgraphs",
)
#: Of `mint`. They differ from torch's for some dtypes, or at NaN or infinity.
_NOT_TORCHS = ("all", "any", "floor_divide", "nansum", "one_hot", "threshold", "Threshold")
#: These are torch's, but for one that cycles no momentum, and the base, whose protocol differs.
_SCHEDULERS, _OWN_SCHEDULERS = (
    "ms2torch.experimental.optim.lr_scheduler",
    ("CyclicLR", "LRScheduler"),
)
_ADVICE = {
    "communication parallel": "Use torch.distributed.",
}


def thing(name: str) -> Any:
    """The object that ms2torch has under a dotted name of MindSpore's, or UNKNOWN."""
    found = resolve(name)
    if found.trouble:
        return UNKNOWN
    if found.value is None:
        parent, _, last = name.rpartition(".")
        owner = thing(parent)
        return UNKNOWN if owner is UNKNOWN else getattr(owner, last, UNKNOWN)
    return found.value


def advice_for(name: str) -> str:
    parts = set(name.split("."))
    return next((text for keys, text in _ADVICE.items() if parts & set(keys.split())), "")


@cache
def _rules() -> list[tuple[Any, Definition]]:
    return [
        (thing(f"mindspore.{prefix}{name}"), rule)
        for module, prefix in _TABLES.items()
        for name, rule in table(module, "RULES").items()
    ]


def rule_for(value: object) -> Definition | None:
    if value is UNKNOWN:
        return None
    is_method = inspect.ismethod(value)
    return next((r for own, r in _rules() if own is value or (is_method and own == value)), None)


@cache
def _stand_ins() -> list[tuple[Any, Definition]]:
    rows = table("runtime", "STAND_INS").items()
    return [
        (pkgutil.resolve_name(":".join(f"ms2torch.{k}".rsplit(".", 1))), rule) for k, rule in rows
    ]


def stand_in_for(value: object) -> Definition | None:
    """What stands for an inner part of the runtime."""
    return next((rule for own, rule in _stand_ins() if own is value), None)


def has_no_effect(value: object) -> bool:
    return value is not UNKNOWN and any(thing(f"mindspore.{n}") is value for n in WITHOUT_EFFECT)


def torch_name(name: str, value: object, has_no_nan: bool, has_mint: bool) -> str | None:
    """torch's name for what means the same there: a dtype, a scheduler, or a part of `mint`."""
    if getattr(value, "__module__", "") == _SCHEDULERS and value.__name__ not in _OWN_SCHEDULERS:  # type: ignore[attr-defined]
        return f"torch.optim.lr_scheduler.{value.__name__}"  # type: ignore[attr-defined]
    if value is ms.nn.ReLU:
        return "torch.nn.ReLU" if has_no_nan else None
    if isinstance(value, ms.dtype.Type) and isinstance(unwrap(value), torch.dtype):
        return str(unwrap(value))
    path = name.partition("mindspore.mint.")[2] * has_mint
    last = path.rpartition(".")[2]
    if last in _NOT_TORCHS or (last.lower().rstrip("_") == "relu" and not has_no_nan):
        return None
    try:
        return f"torch.{path}" if path and operator.attrgetter(path)(torch) else None
    except AttributeError:
        return None


def class_for(value: object) -> ast.expr | None:
    """The class of what a rule builds, for a base, an annotation or `isinstance`."""
    own = {ms.nn.Cell: "nn.Module", Tensor: "torch.Tensor", ms.Parameter: "nn.Parameter"}
    own |= {ms.dtype.Type: "torch.dtype"}
    name = own.get(value) if inspect.isclass(value) else None
    if name is None and (rule := rule_for(value)) and inspect.isclass(value):
        node: Any = rule.node
        if isinstance(node, ast.ClassDef):
            return reference(rule)
        name = dotted(node.returns) or dotted(getattr(node.body[-1].value, "func", None))
    if name is None or not name.startswith(("nn.", "torch.")):
        return None
    root, _, rest = name.partition(".")
    return ast.Attribute(reference("torch.nn" if root == "nn" else "torch"), rest)


def is_layer(value: object) -> bool:
    return inspect.isclass(value) and issubclass(value, ms.nn.Cell)
