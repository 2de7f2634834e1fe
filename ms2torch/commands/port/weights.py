"""A checkpoint's names and shapes, as the port's `state_dict` has them."""

from collections.abc import Iterator
from typing import Any

import torch

import ms2torch as ms
from ms2torch.commands import weight_names
from ms2torch.commands.port import rulebook
from ms2torch.commands.port.definitions import dotted
from ms2torch.commands.port.outline import TORCHS_OWN, Project, Value
from ms2torch.formats.weights import Weights


def _renamed(name: str, layer: type | None) -> str:
    """`name` ends in an attribute of `layer`, which is one of MindSpore's."""
    last = weight_names.last_part(name)
    new = "weight" if layer is ms.nn.PReLU else weight_names.TORCH_NAMES.get(last, last)
    return name.removesuffix(last) + new


def keys_of(cell: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each Parameter of a network, with its key in the port. A shared one has several."""
    layer = next(kind for kind in type(cell).__mro__ if kind.__module__.startswith("ms2torch."))
    layer = layer if rulebook.rule_for(layer) else ms.nn.Cell  # Any other keeps its names.
    listed = set()
    for name, value in vars(cell).items():
        if isinstance(value, ms.ParameterTuple) and layer is ms.nn.Cell:
            for i, parameter in enumerate(value):
                listed.add(id(parameter))
                own = parameter.name.removeprefix(path)
                yield path + (own if own.isidentifier() else f"{name}.{i}"), parameter
    for name, parameter in cell._params.items():
        if parameter is not None and id(parameter) not in listed:
            yield (path + name if layer is ms.nn.Cell else _renamed(path + name, layer)), parameter
    for name, child in cell._cells.items():
        if child is not None and not isinstance(child, ms.nn.Optimizer):
            is_inner = layer is ms.nn.BatchNorm3d  # It holds a BatchNorm2d, and torch's does not.
            name += "_" * (name in TORCHS_OWN)
            yield from keys_of(child, path if is_inner else f"{path}{name}.")


def stray_names(weights: Weights, project: Project) -> list[str]:
    """Names that are no path: MindSpore drops the prefix in nested lists and with `auto_prefix`."""
    attributes = {name for scope in project.cells for name in scope.attributes}
    return [
        name
        for name in weights
        if name.partition(".")[0] not in attributes
        and not weight_names.TRAINING_STATE.fullmatch(name)
    ]


def by_source(weights: Weights, project: Project) -> tuple[dict[str, torch.Tensor], list[str]]:
    """Without running the network. Also gives the names that are left out.

    The source tells which attributes hold the project's own Cells, whose names stay.
    """
    own: dict[str, set[str]] = {}
    held: dict[str, set[Any]] = {}
    for scope in project.cells:
        for name, values in scope.attributes.items():
            for value in (v for v in values if isinstance(v, Value)):
                maker = getattr(value.node, "func", None)
                layer = value.scope.mindspore(maker)
                held.setdefault(name, set()).add(
                    layer if isinstance(layer, type) else dotted(maker)
                )
                if layer is ms.Parameter:
                    own.setdefault(name, set()).add(scope.name)
    tensors = {
        name: value
        for name, value in weights.items()
        if isinstance(value, torch.Tensor) and not weight_names.TRAINING_STATE.fullmatch(name)
    }
    shapes = {name: tuple(value.shape) for name, value in tensors.items()}
    found = {}
    for name, tensor in tensors.items():
        *path, last = name.split(".")
        makers = held.get(path[-1], set()) if path else own.get(last, set())
        if ms.nn.PReLU in makers or (last == "w" and last not in own):
            key = _renamed(name, ms.nn.PReLU)
        elif makers & own.get(last, set()) or weight_names.torch_name(name, shapes) == name:
            key = name
        else:
            key = _renamed(name, None)
        if ms.nn.BatchNorm3d in held.get("".join(path[-2:-1]), ()):
            key = key.replace(".bn2d.", ".")
        found[key] = tensor.squeeze(2) if ms.nn.Conv1d in makers and tensor.ndim == 4 else tensor
    return found, [name for name in weights if name not in tensors]
