"""Reading elements by index."""

import math
from collections.abc import Sequence
from typing import Literal, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import (
    as_int,
    as_shape,
    checked_indices,
    expect_dtype,
    expect_rank,
    expect_shape,
    normalize_axis,
)
from ops_map.dtypes import INTEGERS, as_tensor, promote_all, widen
from ops_map.environment import environment
from ops_map.generations import is_before
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, Index, Int, Operand, one_of
from ops_map.torch_private import leave_graph


def skips_strays() -> bool:
    """Whether an index out of range reads 0 and writes nothing, as on GPU up to 2.1."""
    return environment.target == "GPU" and is_before("gpu_strays")


def in_range(indices: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """`indices` as int64 with strays moved into range, and which of them were no strays."""
    expect_dtype(indices, "indices", INTEGERS)
    indices = indices.to(torch.int64)
    safe = indices.clamp(0, size - 1)
    return safe, safe == indices


def _zero_strays(picked: Tensor, valid: Tensor, trailing: int) -> Tensor:
    """`valid` describes the axes of `picked` before the last `trailing`."""
    return torch.where(valid.reshape(valid.shape + (1,) * trailing), picked, picked.new_zeros(()))


def _take(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    shape = x.shape[:axis] + indices.shape + x.shape[axis + 1 :]
    return torch.index_select(x, axis, indices.flatten()).reshape(shape)


def _take_or_zero(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    safe, valid = in_range(indices, x.shape[axis])
    return _zero_strays(_take(x, safe, axis), valid, x.ndim - axis - 1)


@primitive(
    "Gather", also=("GatherV2",), plain="x[indices] if axis == 0 and batch_dims == 0 else ..."
)
def gather(x: Tensor, indices: Index, axis: Int, *, batch_dims: int = 0) -> Tensor:
    """Unlike index_select, indices may have any rank and share batch axes with x.

    On the GPU target, up to 2.1, an index that is negative or too large gives zeros.
    """
    expect_rank(x, "x", 1, 8)
    axis = normalize_axis(axis, x)
    batch = batch_dims + indices.ndim if batch_dims < 0 else batch_dims
    if not 0 <= batch <= axis or x.shape[:batch] != indices.shape[:batch]:
        raise ValueError(
            f"shapes {tuple(x.shape)} and {tuple(indices.shape)} do not share "
            f"{batch_dims} batch axes before axis {axis}."
        )
    wide = widen(x, modular=True)
    if not batch and skips_strays():
        return _take_or_zero(wide, indices, axis).to(x.dtype)
    indices = checked_indices(indices, x.shape[axis], negative=True)
    if not batch:
        return _take(wide, indices, axis).to(x.dtype)
    shape = x.shape[:axis] + indices.shape[batch:] + x.shape[axis + 1 :]
    between, after = (1,) * (axis - batch), (1,) * (x.ndim - axis - 1)
    spread = indices.reshape((*x.shape[:batch], *between, math.prod(indices.shape[batch:]), *after))
    spread = spread.expand((*x.shape[:axis], -1, *x.shape[axis + 1 :]))
    return torch.gather(wide, axis, spread).reshape(shape).to(x.dtype)


@primitive("SparseGatherV2")
def sparse_gather_v2(x: Tensor, indices: Index, axis: Int) -> Tensor:
    """On axis 0, a Parameter's gradient holds only the rows that were read."""
    return gather(x, indices, axis)


@primitive("EmbeddingLookup")
def embedding_lookup(params: Tensor, indices: Index, offset: Int) -> Tensor:
    """`params` holds a table's rows from `offset` on, and any other row reads as zeros.

    A Parameter's gradient holds only the rows that were read.
    """
    expect_rank(params, "params", 1, 2)
    expect_dtype(indices, "indices", INTEGERS)
    rows = indices.to(torch.int64) - as_int(offset, "offset")
    return _take_or_zero(widen(params, modular=True), rows, 0).to(params.dtype)


def _gathered_rows(x: Tensor, indices: Tensor, axis: Int) -> Tensor | None:
    if normalize_axis(axis, x):
        return None
    return indices.clone() if skips_strays() else indices.remainder(x.shape[0])


def _looked_up_rows(params: Tensor, indices: Tensor, offset: Int) -> Tensor:
    return indices - as_int(offset, "offset")


#: For each primitive with a sparse gradient, which rows of its first input a call reads.
ROWS_READ = {"SparseGatherV2": _gathered_rows, "EmbeddingLookup": _looked_up_rows}


def _index_depth(indices: Tensor, shape: tuple[int, ...]) -> int:
    expect_rank(indices, "indices", 1, 8)
    if indices.shape[-1] > len(shape):
        raise ValueError(f"indices of length {indices.shape[-1]} are too long for shape {shape}.")
    return indices.shape[-1]


def flat_positions(indices: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Where each index vector (the last axis) falls among the leading axes of `shape`, merged."""
    depth = _index_depth(indices, shape)
    positions = indices.new_zeros(indices.shape[:-1], dtype=torch.int64)
    for axis in range(depth):
        positions = positions * shape[axis] + checked_indices(indices[..., axis], shape[axis])
    return positions


def flat_positions_or_strays(indices: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Like `flat_positions`, with -1 for a vector out of range where the target skips those."""
    if not skips_strays():
        return flat_positions(indices, shape)
    depth = _index_depth(indices, shape)
    positions = indices.new_zeros(indices.shape[:-1], dtype=torch.int64)
    for axis in range(depth):
        safe, valid = in_range(indices[..., axis], shape[axis])
        positions = torch.where(valid & (positions >= 0), positions * shape[axis] + safe, -1)
    return positions


def as_rows(x: Tensor, depth: int) -> Tensor:
    """`x` with its first `depth` axes merged, in a dtype that torch has kernels for."""
    return widen(x, modular=True).reshape((math.prod(x.shape[:depth]), *x.shape[depth:]))


@primitive("GatherNd", instance="gather_nd(input_x, indices)", method="gather_nd")
def gather_nd(x: Tensor, indices: Index) -> Tensor:
    """The last axis of `indices` holds positions in the leading axes of x."""
    positions = flat_positions_or_strays(indices, tuple(x.shape))
    take = _take_or_zero if skips_strays() else _take
    return take(as_rows(x, indices.shape[-1]), positions, 0).to(x.dtype)


def _places_along(x: Tensor, dim: Int, index: Tensor) -> tuple[int, Tensor]:
    dim = normalize_axis(dim, x)
    if index.ndim != x.ndim or any(index.shape[i] > x.shape[i] for i in range(x.ndim) if i != dim):
        raise ValueError(
            f"an index of shape {tuple(index.shape)} does not fit {tuple(x.shape)}.\n"
            f"It needs the same rank, and may be longer only on axis {dim}."
        )
    return dim, checked_indices(index, x.shape[dim] if x.ndim else 1, negative=True)


@primitive("GatherD", instance="gather_d")
def gather_d(x: Tensor, dim: Int, index: Index) -> Tensor:
    """torch.gather, where a negative index counts from the end."""
    return torch.gather(widen(x, modular=True), *_places_along(x, dim, index)).to(x.dtype)


@primitive("GatherDGrad")
def gather_d_grad(index: Index, grad: Tensor, *, dim: int = 0, shape: Axes | None = None) -> Tensor:
    """`shape` is that of GatherD's input."""
    if shape is None:
        raise ValueError("'shape' is None.\nPass the shape of GatherD's input.")
    expect_shape(grad, "grad", index.shape)
    wide = widen(grad, modular=True)
    zeros = wide.new_zeros(as_shape(shape))
    return zeros.scatter_add(*_places_along(zeros, dim, index), wide).to(grad.dtype)


@primitive("GatherDGradV2")
def gather_d_grad_v2(x: Index, dim: Int, index: Index, dout: Tensor) -> Tensor:
    """Only the shape of x is used."""
    return gather_d_grad(index, dout, dim=as_int(dim, "dim"), shape=tuple(x.shape))


def _selection_shape(x: Tensor, mask: Tensor) -> tuple[int, ...]:
    expect_dtype(mask, "mask", (torch.bool,))
    sizes = zip(reversed(x.shape), reversed(mask.shape), strict=False)
    if any(a != b and a != 1 and b != 1 for a, b in sizes):
        raise ValueError(f"the shapes {tuple(x.shape)} and {tuple(mask.shape)} do not broadcast.")
    return torch.broadcast_shapes(x.shape, mask.shape)


@primitive("MaskedSelect")
def masked_select(x: Tensor, mask: Index) -> Tensor:
    _selection_shape(x, mask)
    leave_graph()
    return torch.masked_select(widen(x, modular=True), mask).to(x.dtype)


@primitive("MaskedSelectGrad")
def masked_select_grad(x: Index, mask: Index, grad: Tensor) -> Tensor:
    """Only the shape of x is used."""
    shape = _selection_shape(x, mask)
    expect_rank(grad, "grad", 1)
    chosen = mask.expand(shape).flatten()
    # Place 0 holds the zero that each element which was not selected reads.
    values = torch.cat([grad.new_zeros(1), grad])
    places = checked_indices(chosen.cumsum(0) * chosen, values.shape[0])
    spread = _take(widen(values, modular=True), places, 0).reshape(shape)
    return spread.sum_to_size(x.shape).to(grad.dtype)


#: What is done with an index that is out of range.
Mode: TypeAlias = Literal["raise", "wrap", "clip"]


def _within(indices: Tensor, size: int, mode: str, *, negative: bool) -> Tensor:
    expect_dtype(indices, "indices", (*INTEGERS, torch.bool))
    indices = indices.to(torch.int64)
    mode = one_of("raise", "wrap", "clip")("mode", mode)
    if mode == "raise":
        return checked_indices(indices, size, negative=negative)
    if mode == "wrap":
        return indices % size
    if negative:
        indices = torch.where(indices < 0, indices + size, indices)
    return indices.clamp(0, size - 1)


@operation("take", method='take(indices|index, axis=None, mode="clip")')
def take(x: Tensor, indices: Index, axis: Int | None, *, mode: Mode) -> Tensor:
    """Unlike in NumPy, a negative index counts from the end even when clipping."""
    if axis is None:
        x, axis = x.flatten(), 0
    axis = normalize_axis(axis, x)
    positions = _within(indices, x.shape[axis], mode, negative=True)
    picked = widen(x, modular=True).index_select(axis, positions.flatten()).to(x.dtype)
    return picked.reshape(x.shape[:axis] + indices.shape + x.shape[axis + 1 :])


@operation("choose")
def choose(indices: Index, choices: Tensor | Sequence[Operand], *, mode: Mode) -> Tensor:
    """Floats keep their fractions, as documented; MindSpore passes them through int32."""
    options = [as_tensor(choice) for choice in choices]
    positions = _within(indices, len(options), mode, negative=False)
    positions, *options = torch.broadcast_tensors(positions, *promote_all(options))
    return torch.stack(options).gather(0, positions.unsqueeze(0)).squeeze(0)


def coordinates_of(places: Tensor, shape: Sequence[int]) -> Tensor:
    steps = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return torch.stack([places // step % size for step, size in zip(steps, shape, strict=True)], 1)


@operation("combinations", ops="combinations(input|x, r=2, with_replacement=False)")
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    leave_graph()
    return torch.combinations(input, r=r, with_replacement=with_replacement)


@operation("take", ops="take", mint="take")
def take_ext(input: Tensor, index: Index) -> Tensor:
    return torch.take(input, index)


@operation("embedding", ops="embedding", mint_nn="embedding")
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
) -> Tensor:
    return F.embedding(
        input,
        weight,
        padding_idx=padding_idx,
        max_norm=max_norm,
        norm_type=norm_type,
        scale_grad_by_freq=scale_grad_by_freq,
    )


@operation("gather", mint="gather")
def gather_ext(input: Tensor, dim: int, index: Index) -> Tensor:
    return torch.gather(input, dim, index)


@operation("index_select", mint="index_select")
def index_select(input: Tensor, dim: int, index: Index) -> Tensor:
    return torch.index_select(input, dim, index)


@operation("masked_select", mint="masked_select")
def masked_select_ext(input: Tensor, mask: Index) -> Tensor:
    return torch.masked_select(input, mask)
