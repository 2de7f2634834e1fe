"""2.x's further ways of combining updates by index, and reductions over sorted segments."""

from typing import Literal

import torch
from torch import Tensor

from ops_map import picking, scattering
from ops_map.checks import as_ints, expect_rank, expect_shape, read
from ops_map.registry import primitive
from ops_map.scattering import Combine, add_rows, combine_nd, reducing, scatter, update_nd
from ops_map.signatures import Index, Ints, Ref


@primitive("TensorScatterSub")
def tensor_scatter_sub(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(scattering.subtract_rows, x, indices, updates)


@primitive("TensorScatterMul")
def tensor_scatter_mul(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(reducing("prod"), x, indices, updates)


@primitive("TensorScatterDiv")
def tensor_scatter_div(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(scattering.divide_rows, x, indices, updates)


@primitive("TensorScatterMax")
def tensor_scatter_max(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(reducing("amax"), x, indices, updates)


@primitive("TensorScatterMin")
def tensor_scatter_min(x: Tensor, indices: Index, updates: Tensor) -> Tensor:
    return combine_nd(reducing("amin"), x, indices, updates)


@primitive("TensorScatterElements")
def tensor_scatter_elements(
    x: Tensor,
    indices: Index,
    updates: Tensor,
    *,
    axis: int = 0,
    reduction: Literal["none", "add"] = "none",
) -> Tensor:
    return picking.scatter_elements(x, indices, updates, axis, reduction=reduction)


@primitive("InplaceUpdateV2")
def inplace_update_v2(x: Tensor, indices: Ints, v: Tensor) -> Tensor:
    """Despite the name, x is unchanged."""
    return scattering.inplace_update(x, v, indices=as_ints(indices, "indices"))


@primitive("ScatterNdMul", differentiable=False)
def scatter_nd_mul(x: Ref, indices: Index, updates: Tensor, *, use_locking: bool = False) -> Tensor:
    return update_nd(reducing("prod"), x, indices, updates)


@primitive("ScatterNdDiv", differentiable=False)
def scatter_nd_div(x: Ref, indices: Index, updates: Tensor, *, use_locking: bool = False) -> Tensor:
    return update_nd(scattering.divide_rows, x, indices, updates)


@primitive("ScatterNdMax", differentiable=False)
def scatter_nd_max(x: Ref, indices: Index, updates: Tensor, *, use_locking: bool = False) -> Tensor:
    return update_nd(reducing("amax"), x, indices, updates)


@primitive("ScatterNdMin", differentiable=False)
def scatter_nd_min(x: Ref, indices: Index, updates: Tensor, *, use_locking: bool = False) -> Tensor:
    return update_nd(reducing("amin"), x, indices, updates)


def _by_segment(how: str, empty: int, x: Tensor, segment_ids: Tensor) -> Tensor:
    """There are as many segments as the last id says."""
    expect_rank(x, "x", 1, 8)
    expect_shape(segment_ids, "segment_ids", x.shape[:1])
    ids = read(segment_ids)
    if ids != sorted(ids) or (ids and ids[0] < 0):
        raise ValueError("'segment_ids' must be sorted, and not negative.")

    def combine(rows: Tensor, positions: Tensor, updates: Tensor) -> Tensor:
        places = positions.reshape((-1,) + (1,) * (updates.ndim - 1)).expand_as(updates)
        return rows.scatter_reduce(0, places, updates, how, include_self=False)

    start = x.new_full((ids[-1] + 1 if ids else 0, *x.shape[1:]), empty)
    reduce: Combine = add_rows if how == "sum" else combine
    return scatter(reduce, start, segment_ids.long(), x)


@primitive("SegmentSum")
def segment_sum(x: Tensor, segment_ids: Index) -> Tensor:
    return _by_segment("sum", 0, x, segment_ids)


@primitive("SegmentMean")
def segment_mean(x: Tensor, segment_ids: Index) -> Tensor:
    total = segment_sum(x, segment_ids)
    counts = segment_sum(torch.ones_like(x), segment_ids)
    rounding = None if x.is_floating_point() or x.is_complex() else "trunc"
    return torch.div(total, torch.where(counts == 0, 1, counts), rounding_mode=rounding)


@primitive("SegmentProd")
def segment_prod(x: Tensor, segment_ids: Index) -> Tensor:
    return _by_segment("prod", 1, x, segment_ids)


@primitive("SegmentMax")
def segment_max(x: Tensor, segment_ids: Index) -> Tensor:
    """An empty segment gives 0."""
    return _by_segment("amax", 0, x, segment_ids)


@primitive("SegmentMin")
def segment_min(x: Tensor, segment_ids: Index) -> Tensor:
    """An empty segment gives 0."""
    return _by_segment("amin", 0, x, segment_ids)
