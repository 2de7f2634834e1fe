"""Reading elements by index."""

import math

import torch
from torch import Tensor

from ops_map.checks import checked_indices, expect_rank, normalize_axis
from ops_map.registry import primitive
from ops_map.signatures import Index, Int


@primitive("Gather", also=("GatherV2",))
def gather(x: Tensor, indices: Index, axis: Int, *, batch_dims: int = 0) -> Tensor:
    """Unlike index_select, indices may have any rank and share batch axes with x."""
    expect_rank(x, "x", 1, 8)
    axis = normalize_axis(axis, x)
    batch = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    if not 0 <= batch <= axis or x.shape[:batch] != indices.shape[:batch]:
        raise ValueError(
            f"shapes {tuple(x.shape)} and {tuple(indices.shape)} do not share "
            f"{batch_dims} batch axes before axis {axis}."
        )
    indices = checked_indices(indices, x.shape[axis], negative=True)
    shape = x.shape[:axis] + indices.shape[batch:] + x.shape[axis + 1 :]
    if not batch:
        return torch.index_select(x, axis, indices.flatten()).reshape(shape)
    between, after = (1,) * (axis - batch), (1,) * (x.ndim - axis - 1)
    spread = indices.reshape((*x.shape[:batch], *between, math.prod(indices.shape[batch:]), *after))
    spread = spread.expand((*x.shape[:axis], -1, *x.shape[axis + 1 :]))
    return torch.gather(x, axis, spread).reshape(shape)


def flat_positions(indices: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Where each index vector (the last axis) falls among the leading axes of `shape`, merged."""
    expect_rank(indices, "indices", 1, 8)
    if indices.shape[-1] > len(shape):
        raise ValueError(f"indices of length {indices.shape[-1]} are too long for shape {shape}.")
    positions = indices.new_zeros(indices.shape[:-1], dtype=torch.int64)
    for axis in range(indices.shape[-1]):
        positions = positions * shape[axis] + checked_indices(indices[..., axis], shape[axis])
    return positions


@primitive("GatherNd")
def gather_nd(x: Tensor, indices: Index) -> Tensor:
    """The last axis of `indices` holds positions in the leading axes of x."""
    positions = flat_positions(indices, tuple(x.shape))
    depth = indices.shape[-1]
    rows = x.reshape((math.prod(x.shape[:depth]), *x.shape[depth:]))
    picked = torch.index_select(rows, 0, positions.flatten())
    return picked.reshape(positions.shape + x.shape[depth:])
