"""Replacing the elements that a mask or an index chooses."""

from collections.abc import Sequence
from typing import Annotated

import torch
from torch import Tensor

from ops_map.checks import checked_indices, expect_dtype, expect_same_dtype, normalize_axis
from ops_map.dtypes import as_tensor, widen
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Int, Operand, one_of


@primitive("IndexFill")
def index_fill(x: Tensor, dim: Int, index: Index, value: Operand) -> Tensor:
    axis = normalize_axis(dim, x)
    at = checked_indices(index.flatten(), x.shape[axis], negative=True)
    chosen = torch.zeros(x.shape[axis], dtype=torch.bool, device=x.device).index_fill(0, at, True)
    return masked_fill(x, chosen.reshape((-1,) + (1,) * (x.ndim - axis - 1)), value)


@primitive("MaskedScatter", method="masked_scatter(mask, source|tensor)")
def masked_scatter(x: Tensor, mask: Index, updates: Tensor) -> Tensor:
    return x.masked_scatter(mask, updates)


@primitive("MaskedFill")
def masked_fill(x: Tensor, mask: Index, value: Operand) -> Tensor:
    """The value is cast to the dtype of x, and x may also broadcast to the mask."""
    expect_dtype(mask, "mask", (torch.bool,))
    return torch.where(mask, as_tensor(value, x.dtype), x)


@operation("index_add", mint="index_add")
def index_add(input: Tensor, dim: int, index: Index, source: Tensor, *, alpha: float = 1) -> Tensor:
    if source.dtype == torch.bool:  # A compiler would multiply it by `alpha` into an integer.
        source, alpha = source & bool(alpha), 1
    return torch.index_add(input, dim, index, source, alpha=alpha)


@operation("scatter", mint="scatter")
def scatter(input: Tensor, dim: int, index: Index, src: Operand) -> Tensor:
    return torch.scatter(input, dim, index, src)


@operation("scatter_add", mint="scatter_add")
def scatter_add(input: Tensor, dim: int, index: Index, src: Tensor) -> Tensor:
    return torch.scatter_add(input, dim, index, src)


@operation("index_copy", method="index_copy")
def index_copy(input: Tensor, dim: int, index: Index, tensor: Tensor) -> Tensor:
    return torch.index_copy(input, dim, index, tensor)


@operation("put", method="put")
def put(input: Tensor, index: Index, source: Tensor, accumulate: bool = False) -> Tensor:
    return torch.put(input, index, source, accumulate=accumulate)


@operation("index_put", method="index_put(indices, values, accumulate=False)")
def index_put(
    x: Tensor, indices: Annotated[Sequence[Tensor], "index"], values: Tensor, accumulate: bool
) -> Tensor:
    return torch.index_put(x, tuple(indices), values.to(x.dtype), accumulate)


@primitive("IndexPut")
def index_put_by_flag(
    x1: Tensor,
    x2: Tensor,
    indices: Annotated[Sequence[Tensor], "index"],
    *,
    accumulate: Annotated[int | bool, one_of(0, 1)] = 0,
) -> Tensor:
    expect_same_dtype(x1, x2)
    places = [checked_indices(at, x1.shape[i], negative=True) for i, at in enumerate(indices)]
    return index_put(widen(x1, modular=True), places, x2, bool(accumulate)).to(x1.dtype)
