"""Making, reading and replacing diagonals.

The `Matrix*` primitives take `assist`, which weights each element: programs pass identity matrices.
"""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ops_map.checks import (
    as_int,
    as_shape,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    normalize_axes,
)
from ops_map.dtypes import as_tensor, result_dtype, widen
from ops_map.environment import current_device
from ops_map.math.reductions import sum_ext
from ops_map.registry import operation, primitive
from ops_map.signatures import IndexType, Int, Ints, NonNegativeInt, Operand


@primitive("Diag", ops="diag(input|input_x)")
def diag(x: Tensor) -> Tensor:
    """The result has every axis of x twice, so a matrix gives four axes."""
    expect_rank(x, "x", 1, 4)
    return torch.diag_embed(widen(x, modular=True).flatten()).reshape(x.shape + x.shape).to(x.dtype)


@primitive("DiagPart")
def diag_part(x: Tensor) -> Tensor:
    """The inverse of Diag."""
    half = x.shape[: x.ndim // 2]
    if not x.ndim or x.shape != half + half:
        raise ValueError(f"the shape must be some sizes given twice, but is {tuple(x.shape)}.")
    count = math.prod(half)
    return x.reshape(count, count).diagonal().reshape(half).clone()


def _weighted(x: Tensor, weights: Tensor) -> Tensor:
    """A weight of 0 also removes an infinity or NaN."""
    expect_same_dtype(x, weights)
    weights = weights.detach()
    return torch.where(weights == 0, x.new_zeros(()), x * weights)


def _across(x: Tensor) -> int:
    """The matrix axis that a diagonal does not span."""
    return -1 if x.shape[-2] < x.shape[-1] else -2


@primitive("MatrixDiag")
def matrix_diag(x: Tensor, assist: Tensor) -> Tensor:
    expect_rank(x, "x", 1, 7)
    expect_rank(assist, "assist", x.ndim + 1, 8)
    sizes = zip(reversed(x.shape), reversed(assist.shape[:-1]), strict=False)
    if assist.shape[-2] != assist.shape[-1] or any(a != 1 and a != b for a, b in sizes):
        raise ValueError(
            f"'assist' must hold a square matrix for each row of shape {tuple(x.shape)}, "
            f"but has shape {tuple(assist.shape)}."
        )
    return _weighted(x.unsqueeze(-2), assist)


@primitive("MatrixDiagPart")
def matrix_diag_part(x: Tensor, assist: Tensor) -> Tensor:
    expect_rank(x, "x", 2, 8)
    expect_shape(assist, "assist", x.shape)
    return _weighted(x, assist).sum(_across(x)).to(x.dtype)


@primitive("MatrixSetDiag")
def matrix_set_diag(x: Tensor, diagonal: Tensor, assist: Tensor) -> Tensor:
    expect_rank(x, "x", 2, 8)
    expect_shape(assist, "assist", x.shape)
    expect_shape(diagonal, "diagonal", (*x.shape[:-2], min(x.shape[-2], x.shape[-1])))
    return _weighted(x, 1 - assist) + _weighted(diagonal.unsqueeze(_across(x)), assist)


@primitive("Tril")
def tril(x: Tensor, *, diagonal: int = 0) -> Tensor:
    return triangle(x, diagonal, upper=False)


@primitive("Triu")
def triu(x: Tensor, *, diagonal: int = 0) -> Tensor:
    return triangle(x, diagonal, upper=True)


@primitive("TraceGrad")
def trace_grad(dy: Tensor, x_shape: Ints) -> Tensor:
    rows, columns = as_shape(x_shape, "x_shape")
    diagonal = torch.eye(rows, columns, dtype=torch.bool, device=dy.device)
    return (diagonal * widen(dy, modular=True).reshape(())).to(dy.dtype)


@primitive("Diagonal")
def diagonal_by_attributes(
    input: Tensor, *, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    return diagonal(input, offset, dim1, dim2)


@primitive("TraceV2")
def trace_v2(
    input: Tensor, offset: int = 0, axis1: int = 1, axis2: int = 0, dtype: torch.dtype | None = None
) -> Tensor:
    """Integers give int64."""
    return sum_ext(diagonal_view(input, offset, axis1, axis2), -1, dtype=dtype)


@primitive("TraceV2Grad")
def trace_v2_grad(
    dout: Tensor, shape: Ints, offset: int = 0, axis1: int = 1, axis2: int = 0
) -> Tensor:
    zeros = dout.new_zeros(as_shape(shape))
    spread = dout.unsqueeze(-1).expand(diagonal_view(zeros, offset, axis1, axis2).shape)
    return torch.diagonal_scatter(zeros, spread, offset, axis1, axis2)


@primitive("FillDiagonal", method="fill_diagonal(fill_value, wrap=False)")
def fill_diagonal(input_x: Tensor, *, fill_value: Operand, wrap: bool = False) -> Tensor:
    """A new tensor. With `wrap`, a tall matrix has the diagonal again after each empty row."""
    expect_rank(input_x, "input_x", 2, 8)
    rows, columns = input_x.shape[:2]
    if input_x.ndim > 2 and any(size != rows for size in input_x.shape):
        raise ValueError(f"the sizes of shape {tuple(input_x.shape)} must all be equal.")
    places = torch.arange(input_x.numel(), device=input_x.device).reshape(input_x.shape)
    chosen = places % sum([columns**axis for axis in range(input_x.ndim)]) == 0
    if input_x.ndim == 2:
        chosen = chosen & (places < (rows * (columns + 1) if wrap else columns * columns))
    return torch.where(chosen, as_tensor(fill_value, input_x.dtype), input_x)


@primitive("TrilIndices", differentiable=False)
def tril_indices(
    *, row: NonNegativeInt, col: NonNegativeInt, offset: int = 0, dtype: IndexType = torch.int32
) -> Tensor:
    return torch.tril_indices(row, col, offset, dtype=dtype, device=current_device())


@primitive("TriuIndices", differentiable=False)
def triu_indices(
    *, row: NonNegativeInt, col: NonNegativeInt, offset: int = 0, dtype: IndexType = torch.int32
) -> Tensor:
    return torch.triu_indices(row, col, offset, dtype=dtype, device=current_device())


@operation("Tril, Triu")
def keep_triangle(x: Tensor, k: Int, *, upper: bool) -> Tensor:
    """As in 1.x, a vector stands for the square matrix that has it in every row."""
    expect_rank(x, "x", 1, 8)
    matrices = x.expand(len(x), -1) if x.ndim == 1 else x
    return (torch.triu if upper else torch.tril)(matrices, as_int(k, "k"))


@operation("eye", differentiable=False)
def identity_matrices(like: Tensor, *, shape: Sequence[int]) -> Tensor:
    """The `assist` of the Matrix* primitives."""
    if len(shape) < 2:
        raise ValueError(f"an input of shape {tuple(like.shape)} has too few axes.")
    return torch.eye(shape[-2], shape[-1], dtype=like.dtype, device=like.device).expand(shape)


@operation(
    "diagonal",
    ops="diagonal(input, offset=0, dim1=0, dim2=1)",
    method="diagonal(offset=0, axis1=0, axis2=1)",
)
def diagonal(x: Tensor, offset: Int, first: Int, second: Int) -> Tensor:
    """A copy, not a view."""
    return diagonal_view(x, offset, first, second).clone()


@operation("DiagonalView", view=True)
def diagonal_view(x: Tensor, offset: Int, first: Int, second: Int) -> Tensor:
    expect_rank(x, "x", 2, 8)
    return torch.diagonal(x, as_int(offset, "offset"), *normalize_axes((first, second), x))


@operation("tril or triu")
def triangle(x: Tensor, offset: Int, *, upper: bool) -> Tensor:
    expect_rank(x, "x", 2, 8)
    return (torch.triu if upper else torch.tril)(x, as_int(offset, "diagonal"))


@operation("diag_embed", ops="diag_embed")
def diag_embed(input: Tensor, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    return torch.diag_embed(input, offset=offset, dim1=dim1, dim2=dim2)


@operation("diagflat", ops="diagflat", method="diagflat")
def diagflat(input: Tensor, offset: int = 0) -> Tensor:
    return torch.diagflat(input, offset=offset)


@operation("tril_indices", differentiable=False, ops="tril_indices")
def tril_indices_ext(
    row: int, col: int, offset: int = 0, *, dtype: torch.dtype = torch.int64
) -> Tensor:
    return torch.tril_indices(row, col, offset=offset, dtype=dtype, device=current_device())


@operation("triu_indices", differentiable=False, ops="triu_indices")
def triu_indices_ext(
    row: int, col: int, offset: int = 0, *, dtype: torch.dtype = torch.int64
) -> Tensor:
    return torch.triu_indices(row, col, offset=offset, dtype=dtype, device=current_device())


@operation("diag", mint="diag")
def diag_ext(input: Tensor, diagonal: int = 0) -> Tensor:
    return torch.diag(input, diagonal=diagonal)


@operation("trace", mint="trace")
def trace(input: Tensor) -> Tensor:
    return torch.trace(input)


@operation("tril", mint="tril")
def tril_ext(input: Tensor, diagonal: int = 0) -> Tensor:
    return torch.tril(input, diagonal=diagonal)


@operation("triu", mint="triu")
def triu_ext(input: Tensor, diagonal: int = 0) -> Tensor:
    return torch.triu(input, diagonal=diagonal)


@operation("diagonal_scatter", ops="diagonal_scatter", method="diagonal_scatter")
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """Unlike in torch, the inputs are promoted."""
    dtype = result_dtype(input, src)
    return torch.diagonal_scatter(input.to(dtype), src.to(dtype), offset, dim1, dim2)
