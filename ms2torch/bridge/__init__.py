"""The bridge to PyTorch: Cells as Modules, Modules as Cells, and tensors both ways with no copy."""

from typing import Any

import ms2torch.capture  # It must be the first to import torch.

# isort: split
import torch

from ms2torch.bridge.cell_module import CellModule, as_module
from ms2torch.bridge.crossing import as_ours, as_theirs
from ms2torch.bridge.module_cell import ModuleCell
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor

__all__ = ["from_torch", "to_torch"]


def to_torch(value: object) -> Any:
    """A Cell as a `torch.nn.Module`, or Tensors as torch's. Both sides share their memory."""
    if isinstance(value, Cell):
        return as_module(value)
    if not isinstance(value, (Tensor, tuple, list, dict)):
        raise _refused("to_torch", "a Cell or a Tensor", value)
    return as_theirs(value)


def from_torch(value: object) -> Any:
    """A `torch.nn.Module` as a Cell, or torch's tensors as ours. Both sides share their memory."""
    if isinstance(value, CellModule):
        return value._cell
    if isinstance(value, torch.nn.Module):
        return ModuleCell(value)
    if not isinstance(value, (torch.Tensor, tuple, list, dict)):
        raise _refused("from_torch", "a torch Module or tensor", value)
    return as_ours(value)


def _refused(function: str, wanted: str, value: object) -> TypeError:
    kind = f"{type(value).__module__}.{type(value).__qualname__}"
    return located(
        TypeError,
        f"{function} takes {wanted}, not {kind}.\nTensors may be in tuples, lists and dicts.",
    )
