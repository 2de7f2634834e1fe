"""Sorting, searching, ranking and finding distinct values."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ops_map.arrays.gathering import in_range
from ops_map.checks import (
    as_int,
    checked_indices,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    normalize_axis,
    read,
)
from ops_map.dtypes import FLOATS, REALS, WIDE_UNSIGNED, as_tensor, widen
from ops_map.environment import environment
from ops_map.generations import means_old
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Int, Many, Operand, Two, one_of
from ops_map.torch_private import leave_graph


@primitive("Sort")
def sort(x: Tensor, *, axis: int = -1, descending: bool = False) -> tuple[Tensor, Tensor]:
    """Equal values keep their order, and the indices are int32."""
    axis = normalize_axis(axis, x)
    values, indices = torch.sort(widen(x), dim=axis, descending=descending, stable=True)
    return values.to(x.dtype), indices.to(torch.int32)


@primitive("SearchSorted", differentiable=False, older_order=("out_int32", "right"))
def search_sorted(
    sequence: Tensor,
    values: Tensor,
    sorter: Index | None = None,
    *,
    dtype: torch.dtype = torch.int64,
    right: bool = False,
    out_int32: bool = False,
) -> Tensor:
    """Dtypes are not promoted."""
    out_int32 = out_int32 or one_of(torch.int32, torch.int64)("dtype", dtype) == torch.int32
    expect_dtype(sequence, "sequence", REALS)
    expect_same_dtype(sequence, values)
    expect_rank(sequence, "sequence", 1, 8)
    if sequence.ndim != 1 and sequence.shape[:-1] != values.shape[:-1]:
        raise ValueError(
            f"the shapes {tuple(sequence.shape)} and {tuple(values.shape)} "
            "may differ only on the last axis, unless the sequence has just one."
        )
    sequence, values = widen(sequence).contiguous(), widen(values).contiguous()
    if sorter is not None:
        expect_shape(sorter, "sorter", sequence.shape)
        sequence = sequence.gather(-1, checked_indices(sorter, sequence.shape[-1]))
    return torch.searchsorted(sequence, values, out_int32=out_int32, right=right)


def _check_places(*, k: int) -> None:
    if k < 1 and means_old("in_top_none"):
        raise ValueError(f"'k' must be at least 1, but is {k}.")


@primitive("InTopK", differentiable=False, check=_check_places, ops="intopk(x1, x2, k)")
def in_top_k(x1: Tensor, x2: Index, *, k: int) -> Tensor:
    """Whether class `x2[i]` is among the k best of row i. A tie counts.

    A class that is out of range, or whose score is not finite, is not among them.
    """
    expect_dtype(x1, "x1", FLOATS)
    expect_rank(x1, "x1", 2)
    expect_shape(x2, "x2", x1.shape[:1])
    classes, valid = in_range(x2, x1.shape[1])
    scores = x1.gather(1, classes.unsqueeze(1))
    return valid & scores.squeeze(1).isfinite() & ((x1 > scores).sum(1) < k)


def _first_places(groups: Tensor, places: Tensor) -> Tensor:
    """The least of `places` in each group. Groups that do not occur get the length."""
    return torch.full_like(places, places.shape[0]).scatter_reduce(0, groups, places, "amin")


def _distinct(x: Tensor, by_value: bool) -> tuple[Tensor, Tensor]:
    """Where each distinct value first occurs, padded with the length; and each element's number."""
    expect_rank(x, "x", 1)
    values, order = torch.sort(widen(x.detach(), modular=not by_value), stable=True)
    changes = torch.cat([torch.zeros_like(order[:1]), (values[1:] != values[:-1]).to(torch.int64)])
    groups = changes.cumsum(0)
    first, numbers = _first_places(groups, order), groups.scatter(0, order, groups)
    if not by_value:
        first, by_place = torch.sort(first)
        numbers = torch.argsort(by_place)[numbers]
    return first, numbers.to(torch.int64 if x.dtype == torch.int64 else torch.int32)


@primitive("Unique")
def unique(x: Tensor) -> tuple[Tensor, Tensor]:
    """Values come in order of first occurrence, but sorted on the GPU target.

    A value's gradient goes to its first occurrence.
    """
    first, numbers = _distinct(x, by_value=environment.target == "GPU")
    count = read((first < x.shape[0]).sum())
    return widen(x, modular=True)[first[:count]].to(x.dtype), numbers


@primitive("UniqueGrad")
def unique_grad(dout: Sequence[Tensor], out: Sequence[Index]) -> Tensor:
    """The gradient of Unique. MindSpore declares this primitive, and has no CPU kernel for it."""
    dy, (y, numbers) = dout[0], out
    expect_shape(dy, "dout[0]", y.shape)
    expect_rank(numbers, "out[1]", 1)
    groups = checked_indices(numbers, dy.shape[0])
    places = torch.arange(groups.shape[0], device=groups.device)
    is_first = _first_places(groups, places)[groups] == places
    return torch.where(is_first, dy[groups], dy.new_zeros(()))


@primitive("UniqueWithPad", differentiable=False)
def unique_with_pad(x: Tensor, pad_num: Operand) -> tuple[Tensor, Tensor]:
    """Values come in order of first occurrence, and `pad_num` fills up to the length of x."""
    expect_dtype(x, "x", (torch.int32, torch.int64, torch.float32))
    if isinstance(pad_num, float) and not x.is_floating_point():
        raise TypeError(f"'pad_num' must be an int, not float {pad_num!r}.")
    first, numbers = _distinct(x, by_value=False)
    return torch.cat([x, as_tensor(pad_num, x.dtype).reshape(1)])[first], numbers


@primitive("NthElement", hosted=WIDE_UNSIGNED)
def nth_element(x: Tensor, n: Int, *, reverse: bool = False) -> Tensor:
    expect_rank(x, "x", 1, 8)
    n = as_int(n, "n")
    if not 0 <= n < x.shape[-1]:
        raise ValueError(f"'n' must lie in [0, {x.shape[-1]}), but is {n}.")
    found = x.detach().sort(-1, reverse).values[..., n]
    if not x.requires_grad:
        return found
    # Equal elements share the gradient.
    chosen = x == found.unsqueeze(-1)
    change = torch.where(chosen & x.isfinite(), x - x.detach(), 0)
    return found + change.sum(-1) / chosen.sum(-1).clamp(min=1)


@operation("msort", hosted=WIDE_UNSIGNED, ops="msort", method="msort")
def msort(input: Tensor) -> Tensor:
    return torch.msort(input)


@operation("argsort", hosted=WIDE_UNSIGNED, differentiable=False, mint="argsort")
def argsort(input: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    return torch.argsort(input, dim=dim, descending=descending, stable=stable)


@operation("topk", mint="topk")
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Two:
    return torch.topk(input, k, dim=dim, largest=largest, sorted=sorted)


@operation("unique_consecutive", integer_gradients=False, mint="unique_consecutive")
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Tensor | Many:
    return torch.unique_consecutive(
        input, return_inverse=return_inverse, return_counts=return_counts, dim=dim
    )


@operation("unique", integer_gradients=False, method="unique", mint="unique")
def unique_ext(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Tensor | Many:
    return torch.unique(
        input, sorted=sorted, return_inverse=return_inverse, return_counts=return_counts, dim=dim
    )


@operation("sort", hosted=WIDE_UNSIGNED, mint="sort")
def sort_ext(
    input: Tensor, *, dim: int = -1, descending: bool = False, stable: bool = False
) -> Two:
    """The order is always stable."""
    return torch.sort(input, dim=dim, descending=descending, stable=True)


@operation("kthvalue", method="kthvalue", mint="kthvalue")
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Two:
    return torch.kthvalue(input, k, dim=dim, keepdim=keepdim)


@operation(
    "unique_consecutive",
    integer_gradients=False,
    ops="unique_consecutive(input|x, return_inverse|return_idx=False, return_counts=False, "
    "dim|axis=None)",
    method="unique_consecutive(return_inverse|return_idx=False, return_counts=False, "
    "dim|axis=None)",
)
def runs(
    input: Tensor, return_inverse: bool, return_counts: bool, dim: int | None
) -> Tensor | Many:
    found = torch.unique_consecutive(
        input, return_inverse=return_inverse, return_counts=return_counts, dim=dim
    )
    if isinstance(found, tuple) and means_old("run_counts"):
        return (found[0], *[numbers.int() for numbers in found[1:]])
    return found


@primitive(
    "UniqueConsecutive",
    differentiable=False,
    renamed={"return_idx": "return_inverse", "axis": "dim"},
)
def runs_by_flags(
    input: Tensor, *, return_idx: bool = False, return_counts: bool = False, axis: int | None = None
) -> Many:
    """It always gives three results; one that is not asked for is a zero."""
    leave_graph()
    values, numbers, counts = runs(widen(input, modular=True), True, True, axis)
    numbers = numbers if return_idx else numbers.new_zeros(())
    return values.to(input.dtype), numbers, counts if return_counts else counts.new_zeros(())
