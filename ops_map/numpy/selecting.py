"""`mindspore.numpy`'s functions that pick, search and treat arrays as sets."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ops_map.arrays import ordering
from ops_map.arrays.gathering import gather
from ops_map.checks import as_shape, checked_indices, expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import INTEGERS, widen
from ops_map.numpy.arranging import flat_or_axis
from ops_map.numpy.arrays import ArrayLike, Arrays, Flag, as_array, common, rows_of
from ops_map.registry import operation
from ops_map.signatures import Index, Int, Ints, one_of
from ops_map.surrogates import at_least_float32
from ops_map.torch_private import leave_graph

_order = one_of("C", "F")


@operation("numpy.where", numpy="where")
def where(condition: Index, x: Tensor | None = None, y: Tensor | None = None) -> Tensor:
    if x is None or y is None:
        raise TypeError("both 'x' and 'y' are needed.\nFor the places that are true, use argwhere.")
    x, y = common(x, y)
    return torch.where(condition.bool(), widen(x, modular=True), widen(y, modular=True)).to(x.dtype)


@operation("numpy.select", numpy="select")
def select(condlist: Arrays, choicelist: Arrays, default: ArrayLike = 0) -> Tensor:
    """The default takes the dtype of the choices."""
    conditions, choices = rows_of(condlist), common(*rows_of(choicelist))
    if len(conditions) != len(choices):
        raise ValueError(f"there are {len(conditions)} conditions, but {len(choices)} choices.")
    result = as_array(default, choices[0].dtype)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = where(condition, choice, result)
    return result


def _fitted(indices: Tensor, size: int, mode: str, *, negative: bool = False) -> Tensor:
    """Indices from 0 to `size` - 1. With `negative`, those from -`size` count from the end."""
    expect_dtype(indices, "indices", INTEGERS)
    indices = indices.to(torch.int64)
    mode = one_of("clip", "wrap", "raise")("mode", mode)
    if mode == "raise":
        return checked_indices(indices, size, negative=negative)
    if size == 0 and indices.numel():
        raise ValueError("nothing can be taken from an empty axis.")
    if mode == "wrap":
        return indices % size
    return indices.clamp(-size if negative else 0, size - 1) % size


@operation("numpy.take", numpy="take")
def take(a: Tensor, indices: Index, axis: Int | None = None, mode: str = "clip") -> Tensor:
    """Unlike in NumPy, "clip" lets a negative index count from the end."""
    a, axis = flat_or_axis(a, axis)
    return gather(a, _fitted(indices, a.shape[axis], mode, negative=True), axis)


@operation("numpy.take_along_axis", numpy="take_along_axis")
def take_along_axis(arr: Tensor, indices: Index, axis: Int | None) -> Tensor:
    arr, axis = flat_or_axis(arr, axis)
    expect_rank(indices, "indices", arr.ndim)
    places = checked_indices(indices, arr.shape[axis], negative=True)
    return torch.take_along_dim(widen(arr, modular=True), places, axis).to(arr.dtype)


@operation("numpy.choose", numpy="choose")
def choose(a: Index, choices: Arrays, mode: str = "clip") -> Tensor:
    if a.dtype not in INTEGERS:
        raise ValueError("'a' must hold integers.\nConvert it with astype.")
    places, *options = torch.broadcast_tensors(a, *common(*rows_of(choices)))
    places = _fitted(places, len(options), mode)
    return take_along_axis(torch.stack(options), places.unsqueeze(0), 0)[0]


def _strides(sizes: Sequence[int], order: str) -> list[int]:
    from_last = _order("order", order) == "C"
    return [math.prod(sizes[i + 1 :] if from_last else sizes[:i]) for i in range(len(sizes))]


@operation("numpy.unravel_index", differentiable=False, numpy="unravel_index")
def unravel_index(indices: Index, shape: Ints, order: str = "C") -> Tensor | tuple[Tensor, ...]:
    """Indices are clipped as in `take`. One index into one axis gives a vector, not a tuple."""
    sizes = as_shape(shape)
    flat = _fitted(indices, math.prod(sizes), "clip", negative=True)
    dtype = torch.int64 if indices.dtype == torch.int64 else torch.int32
    pairs = zip(_strides(sizes, order), sizes, strict=True)
    places = tuple([(flat // stride % size).to(dtype) for stride, size in pairs])
    return places[0].reshape(1) if indices.ndim == 0 and len(sizes) == 1 else places


@operation("numpy.ravel_multi_index", differentiable=False, numpy="ravel_multi_index")
def ravel_multi_index(
    multi_index: Arrays, dims: Ints, mode: str = "clip", order: str = "C"
) -> Tensor:
    """The result is float32."""
    places, sizes = rows_of(multi_index), as_shape(dims, "dims")
    if len(places) != len(sizes):
        raise ValueError(f"'multi_index' has {len(places)} rows, but 'dims' is {sizes}.")
    axes = zip(places, sizes, _strides(sizes, order), strict=True)
    terms = [_fitted(place, size, mode) * stride for place, size, stride in axes]
    return torch.stack(torch.broadcast_tensors(*terms)).sum(0).float()


def _comparable(x: Tensor, y: Tensor) -> list[Tensor]:
    """Both in a dtype that torch can order, and that does not round an integer to float16."""
    if x.dtype != y.dtype or x.dtype == torch.bool:
        x, y = [at_least_float32(v) if v.is_floating_point() else v.long() for v in (x, y)]
    return [widen(v).contiguous() for v in common(x, y)]


@operation("numpy.searchsorted", differentiable=False, numpy="searchsorted")
def searchsorted(a: Tensor, v: Tensor, side: str = "left", sorter: Tensor | None = None) -> Tensor:
    expect_rank(a, "a", 1)
    if sorter is not None:
        expect_shape(sorter, "sorter", a.shape)
        a = gather(a, sorter, 0)
    right = one_of("left", "right")("side", side) == "right"
    return torch.searchsorted(*_comparable(a, v), out_int32=True, right=right)


@operation("numpy.digitize", differentiable=False, numpy="digitize")
def digitize(x: Tensor, bins: Tensor, right: Flag = False) -> Tensor:
    side = "left" if right else "right"
    rising = searchsorted(bins, x, side)
    falling = bins.shape[0] - searchsorted(widen(bins).flip(0), x, side)
    return torch.where((widen(bins[:1]) <= widen(bins[-1:])).all(), rising, falling)


@operation("numpy.isin", differentiable=False, numpy="isin")
def isin(element: Tensor, test_elements: Tensor, invert: Flag = False) -> Tensor:
    return torch.isin(*_comparable(element, test_elements), invert=bool(invert))


@operation("numpy.in1d", differentiable=False, numpy="in1d")
def in1d(ar1: Tensor, ar2: Tensor, invert: Flag = False) -> Tensor:
    return isin(ar1.flatten(), ar2, invert)


@operation("numpy.argwhere", differentiable=False, numpy="argwhere")
def argwhere(a: Tensor) -> Tensor:
    if not a.ndim:
        raise ValueError("the input must have at least one axis.")
    leave_graph()
    return torch.argwhere(a.bool())


@operation("numpy.unique", numpy="unique")
def unique(x: Tensor, return_inverse: Flag = False) -> Tensor | tuple[Tensor, Tensor]:
    """Values come in the order of the Unique primitive, which sorts only on the GPU target."""
    values, inverse = ordering.unique(x.flatten())
    return (values, inverse) if return_inverse else values


def _expect_bools(**flags: object) -> None:
    for name, flag in flags.items():
        if not isinstance(flag, bool):
            raise TypeError(f"'{name}' must be a bool, not {flag!r}.")


def _sorted_set(x: Tensor) -> tuple[Tensor, Tensor]:
    """The distinct values in rising order, and where each first occurs."""
    values, places = ordering.sort(x.flatten())
    wide = widen(values)
    is_first = torch.cat([torch.ones_like(wide[:1], dtype=torch.bool), wide[1:] != wide[:-1]])
    return wide[is_first].to(x.dtype), places[is_first]


@operation("numpy.intersect1d", numpy="intersect1d")
def intersect1d(
    ar1: Tensor, ar2: Tensor, assume_unique: bool = False, return_indices: bool = False
) -> Tensor | tuple[Tensor, Tensor, Tensor]:
    """`assume_unique` is a promise that changes no result."""
    _expect_bools(assume_unique=assume_unique, return_indices=return_indices)
    leave_graph()
    (left, left_places), (right, right_places) = [_sorted_set(x) for x in common(ar1, ar2)]
    shared = isin(left, right)
    values = widen(left)[shared].to(left.dtype)
    if return_indices:
        return values, left_places[shared], right_places[isin(right, left)]
    return values


@operation("numpy.setdiff1d", numpy="setdiff1d")
def setdiff1d(ar1: Tensor, ar2: Tensor, assume_unique: bool = False) -> Tensor:
    _expect_bools(assume_unique=assume_unique)
    leave_graph()
    values = ar1.flatten() if assume_unique else _sorted_set(ar1)[0]
    return widen(values)[isin(values, ar2, invert=True)].to(ar1.dtype)
