"""A band of a matrix's diagonals."""

from typing import Literal, TypeAlias

import torch
from torch import Tensor

from ops_map.checks import as_int, as_ints, expect_rank, expect_same_dtype, expect_shape
from ops_map.dtypes import as_tensor
from ops_map.registry import primitive
from ops_map.signatures import Int, Ints, Operand

Align: TypeAlias = Literal["RIGHT_LEFT", "LEFT_RIGHT", "LEFT_LEFT", "RIGHT_RIGHT"]


def _ends(k: Ints) -> tuple[int, int]:
    given = as_ints(k, "k")
    if not 1 <= len(given) <= 2 or given[0] > given[-1]:
        raise ValueError(f"'k' must be one diagonal, or the lowest and the highest, not {given}.")
    return given[0], given[-1]


def _layout(x: Tensor, k: Ints, align: str) -> tuple[Tensor, Tensor, Tensor]:
    """The row and the column in x of each place in the packed band, and which places have one."""
    expect_rank(x, "x", 2, 8)
    (low, high), (rows, columns) = _ends(k), x.shape[-2:]
    if low <= -rows or high >= columns:
        raise ValueError(f"a matrix of shape {(rows, columns)} has no diagonals {low} to {high}.")
    longest = min(rows + min(high, 0), columns - max(low, 0))
    offsets = torch.arange(high, low - 1, -1, device=x.device).unsqueeze(1)
    lengths = torch.minimum(rows + offsets.clamp(max=0), columns - offsets.clamp(min=0))
    above, below = align.split("_")
    is_right = ((offsets >= 0) & (above == "RIGHT")) | ((offsets <= 0) & (below == "RIGHT"))
    steps = torch.arange(longest, device=x.device) - (longest - lengths) * is_right
    inside = (steps >= 0) & (steps < lengths)
    return (steps - offsets.clamp(max=0)) * inside, (steps + offsets.clamp(min=0)) * inside, inside


@primitive("MatrixDiagPartV3", ops='matrix_diag_part(x, k=0, padding_value=0, align="RIGHT_LEFT")')
def matrix_diag_part_v3(
    x: Tensor, k: Ints, padding_value: Operand, *, align: Align = "RIGHT_LEFT"
) -> Tensor:
    rows, columns, inside = _layout(x, k, align)
    band = torch.where(inside, x[..., rows, columns], as_tensor(padding_value, x.dtype).detach())
    return band.squeeze(-2) if len(inside) == 1 else band


@primitive("MatrixSetDiagV3", ops='matrix_set_diag(x, diagonal, k=0, align="RIGHT_LEFT")')
def matrix_set_diag_v3(
    x: Tensor, diagonal: Tensor, k: Ints, *, align: Align = "RIGHT_LEFT"
) -> Tensor:
    expect_same_dtype(x, diagonal)
    rows, columns, inside = _layout(x, k, align)
    expect_shape(diagonal, "diagonal", x.shape[:-2] + inside.shape[len(inside) == 1 :])
    count = x.shape[-2] * x.shape[-1]
    # The places that hold padding all go to one spare element.
    places = torch.where(inside, rows * x.shape[-1] + columns, count).flatten()
    flat = torch.cat((x.flatten(-2), x.new_zeros((*x.shape[:-2], 1))), -1)
    values = diagonal.reshape((*x.shape[:-2], len(places)))
    return flat.index_copy(-1, places, values)[..., :count].reshape(x.shape)


@primitive(
    "MatrixDiagV3",
    ops='matrix_diag(x, k=0, num_rows=-1, num_cols=-1, padding_value=0, align="RIGHT_LEFT")',
)
def matrix_diag_v3(
    x: Tensor,
    k: Ints,
    num_rows: Int,
    num_cols: Int,
    padding_value: Operand,
    *,
    align: Align = "RIGHT_LEFT",
) -> Tensor:
    """A size of -1 is the least that holds the band; if both are, the matrix is square."""
    low, high = _ends(k)
    least = (x.shape[-1] - min(high, 0), x.shape[-1] + max(low, 0))
    given = (as_int(num_rows, "num_rows"), as_int(num_cols, "num_cols"))
    sizes = [least[i] if size < 0 else size for i, size in enumerate(given)]
    sizes = [max(least)] * 2 if max(given) < 0 else sizes
    batch = x.shape[: -1 if low == high else -2]
    empty = as_tensor(padding_value, x.dtype).detach().reshape(()).expand((*batch, *sizes))
    return matrix_set_diag_v3(empty, x, (low, high), align=align)


@primitive("MatrixBandPart", instance="matrix_band_part")
def matrix_band_part(x: Tensor, lower: Int, upper: Int) -> Tensor:
    """A negative count keeps that whole side."""
    expect_rank(x, "x", 2, 8)
    lower, upper = as_int(lower, "lower"), as_int(upper, "upper")
    kept = x.clone() if lower < 0 else x.triu(-lower)
    return kept if upper < 0 else kept.tril(upper)
