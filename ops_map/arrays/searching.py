"""Finding where values are, or where they would go."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ops_map.arrays.gathering import coordinates_of
from ops_map.checks import as_int, as_shape, checked_indices, expect_rank
from ops_map.dtypes import INTEGERS, WIDE_UNSIGNED, promote, widen
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, IndexType, Int, Ints, Many, Operand, one_of


@primitive("Bucketize", differentiable=False)
def bucketize(x: Tensor, *, boundaries: Sequence[float]) -> Tensor:
    """A value on a boundary falls above it."""
    edges = torch.tensor(boundaries, dtype=torch.float32, device=x.device)
    return torch.bucketize(x.contiguous(), edges, out_int32=True, right=True)


@primitive("UnravelIndex", differentiable=False)
def unravel_index(indices: Index, dims: Ints) -> Tensor:
    expect_rank(indices, "indices", 0, 1)
    shape = as_shape(dims, "dims")
    places = checked_indices(indices.flatten(), torch.Size(shape).numel())
    return coordinates_of(places, shape).T.reshape(-1, *indices.shape).to(indices.dtype)


@primitive("UpperBound", differentiable=False)
def upper_bound(sorted_x: Tensor, values: Tensor, *, out_type: IndexType = torch.int32) -> Tensor:
    return torch.searchsorted(sorted_x.contiguous(), values.contiguous(), right=True).to(out_type)


@primitive("LowerBound", differentiable=False)
def lower_bound(sorted_x: Tensor, values: Tensor, *, out_type: IndexType = torch.int32) -> Tensor:
    return torch.searchsorted(sorted_x.contiguous(), values.contiguous()).to(out_type)


@primitive("ListDiff", differentiable=False, hosted=WIDE_UNSIGNED)
def list_diff(x: Tensor, y: Tensor, *, out_idx: IndexType = torch.int32) -> tuple[Tensor, Tensor]:
    """The elements of x that y lacks, and their places."""
    expect_rank(x, "x", 1)
    expect_rank(y, "y", 1)
    places = nonzero((x.unsqueeze(1) != y).all(1)).flatten()
    return x[places], places.to(out_idx)


@primitive("NonZero", differentiable=False)
def nonzero(x: Tensor) -> Tensor:
    expect_rank(x, "x", 1, 8)
    return torch.nonzero(widen(x, modular=True))


@primitive("NonZeroWithValue", differentiable=False)
def non_zero_with_value(x: Tensor, *, transpose: bool = False) -> Many:
    """The values, their rows and then their columns, each filled up with zeros; and their count."""
    expect_rank(x, "x", 2)
    places = (x == 0).flatten().to(torch.uint8).argsort(stable=True)
    values = x.flatten()[places]
    coordinates = coordinates_of(places * (values != 0), x.shape)
    return values, coordinates.T.flatten().int(), (x != 0).sum().int().reshape(1)


@primitive("NonZeroWithValueShape", differentiable=False)
def non_zero_with_value_shape(value: Tensor, index: Index, count: Int) -> Many:
    """NonZeroWithValue's results without their filling."""
    kept = as_int(count, "count")
    return value[:kept].clone(), index.reshape(2, -1)[:, :kept].clone()


@operation("searchsorted", differentiable=False)
def insertion_points(
    x: Tensor, values: Operand, sorter: Index | None, *, side: str, out_int32: bool
) -> Tensor:
    """Unlike the primitive SearchSorted, this promotes its inputs."""
    expect_rank(x, "x", 1, 8)
    right = one_of("left", "right")("side", side) == "right"
    if sorter is not None:
        if sorter.shape != x.shape:
            raise ValueError(f"'sorter' is {tuple(sorter.shape)}, but must be {tuple(x.shape)}.")
        x = x.gather(-1, checked_indices(sorter, x.shape[-1]))
    if type(values) is int and x.dtype in INTEGERS:  # The number may not fit the dtype.
        x = x.to(torch.int64)
    x, wanted = [widen(part).contiguous() for part in promote(x, values)]
    return torch.searchsorted(x, wanted, right=right, out_int32=out_int32)


@operation("nonzero", differentiable=False, mint="nonzero")
def nonzero_ext(input: Tensor, *, as_tuple: bool = False) -> Tensor | Many:
    return torch.nonzero(input, as_tuple=as_tuple)  # type: ignore[call-overload]


@operation(
    "searchsorted",
    differentiable=False,
    mint="searchsorted(sorted_sequence, values, *, out_int32=False, right=False, side=None, "
    "sorter=None)",
)
def searchsorted(
    sorted_sequence: Tensor,
    values: Operand,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Index | None = None,
) -> Tensor:
    return torch.searchsorted(
        sorted_sequence, values, out_int32=out_int32, right=right, side=side, sorter=sorter
    )


@operation("bucketize", differentiable=False, ops="bucketize")
def bucketize_ext(
    input: Tensor, boundaries: Sequence[float] | Tensor, *, right: bool = False
) -> Tensor:
    edges = torch.as_tensor(boundaries, dtype=torch.float32, device=input.device)
    return torch.bucketize(input, edges, out_int32=True, right=right)


@operation("where", differentiable=False)
def true_places(condition: Tensor) -> Many:
    return torch.where(condition)
