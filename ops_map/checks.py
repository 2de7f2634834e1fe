"""Checks on inputs. A message's first line is the cause, and any further line is the way out."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ops_map.assertions import assert_async, raise_failed
from ops_map.dtypes import INTEGERS, NAMES
from ops_map.signatures import Int, Ints
from ops_map.torch_private import is_exporting, leave_graph


def read(tensor: Tensor) -> Any:
    """A tensor's values as Python numbers. A graph cannot hold this."""
    leave_graph()
    raise_failed()
    return tensor.tolist()


def as_int(value: Int, name: str) -> int:
    if type(value) is int:
        return value
    if isinstance(value, Tensor) and value.numel() == 1 and value.dtype in INTEGERS:
        return read(value.reshape(()))
    if isinstance(value, bool) or not isinstance(value, (int, torch.SymInt)):
        raise TypeError(f"'{name}' must be an int, not {type(value).__name__} {value!r}.")
    return value


def as_ints(values: Ints, name: str) -> tuple[int, ...]:
    if isinstance(values, Tensor):
        values = read(values.flatten())
    if isinstance(values, (tuple, list)):
        return tuple([as_int(value, name) for value in values])
    return (as_int(values, name),)  # type: ignore[arg-type]


def normalize_axis(axis: Int, x: Tensor, *, added: int = 0) -> int:
    """`axis` counted from the front of `x`, or of a result with `added` more axes."""
    axis = as_int(axis, "axis")
    rank = max(x.ndim + added, 1)
    if not -rank <= axis < rank:
        raise ValueError(
            f"axis {axis} does not exist in an input of shape {tuple(x.shape)}.\n"
            f"Pass an axis from {-rank} to {rank - 1}."
        )
    return axis + rank if axis < 0 else axis


def normalize_axes(axes: Ints, x: Tensor) -> tuple[int, ...]:
    normalized = tuple([normalize_axis(axis, x) for axis in as_ints(axes, "axis")])
    if len(set(normalized)) != len(normalized):
        raise ValueError(f"the axes {normalized} name one axis twice.")
    return normalized


def as_shape(shape: Ints, name: str = "shape") -> tuple[int, ...]:
    sizes = as_ints(shape, name)
    for size in sizes:
        if size < 0:
            raise ValueError(f"'{name}' must hold no negative size, but is {sizes}.")
    return sizes


def expect_rank(x: Tensor, name: str, low: int, high: int | None = None) -> None:
    """`x` has exactly `low` axes, or from `low` to `high`."""
    if not low <= x.ndim <= (low if high is None else high):
        ranks = low if high is None else f"{low} to {high}"
        raise ValueError(f"'{name}' must have {ranks} axes, but has shape {tuple(x.shape)}.")


def expect_shape(x: Tensor, name: str, shape: Sequence[int]) -> None:
    if tuple(x.shape) != tuple(shape):
        raise ValueError(f"'{name}' must have shape {tuple(shape)}, not {tuple(x.shape)}.")


def expect_dtype(x: Tensor, name: str, allowed: Sequence[torch.dtype]) -> None:
    if x.dtype not in allowed:
        names = ", ".join(NAMES[dtype] for dtype in allowed)
        raise TypeError(f"'{name}' is {NAMES[x.dtype]}.\nConvert it with astype to: {names}.")


def expect_same_dtype(x: Tensor, y: Tensor) -> None:
    if x.dtype != y.dtype:
        raise TypeError(
            f"the inputs must have one dtype, but are {NAMES[x.dtype]} and {NAMES[y.dtype]}.\n"
            "Convert one of them with astype."
        )


def expect_tensors(tensors: Sequence[Tensor], name: str) -> None:
    if not isinstance(tensors, (tuple, list)) or not all(isinstance(t, Tensor) for t in tensors):
        raise TypeError(f"'{name}' must be a tuple or list of Tensors.")
    if not tensors:
        raise ValueError(f"'{name}' must hold at least one Tensor.")


def checked_indices(indices: Tensor, size: int, *, negative: bool = False) -> Tensor:
    """`indices` as int64 from 0 to `size` - 1, or a RuntimeError, with no read of the data.

    With `negative`, indices from -`size` count from the end.
    """
    expect_dtype(indices, "indices", INTEGERS)
    indices = indices.to(torch.int64)
    if negative:
        indices = torch.where(indices < 0, indices + size, indices)
    if is_exporting():  # A file keeps no assertion, and what runs it checks the index itself.
        return indices
    # A fused kernel may run before the assertion does, so it must be safe by itself.
    safe = indices.clamp(0, size - 1)
    assert_async((safe == indices).all(), "an index is out of range for the axis that it selects.")
    return safe


def is_device(name: object) -> bool:
    kinds = ("cpu", "gpu", "cuda", "ascend", "npu")
    return isinstance(name, str) and name.lower().partition(":")[0] in kinds


def expect_device(device: str | None) -> None:
    """Any of MindSpore's names stands for the one device that the program runs on."""
    if device is not None and not is_device(device):
        raise ValueError(f"'device' must be CPU, GPU or Ascend, not {device!r}.")
