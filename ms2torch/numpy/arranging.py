"""The functions that rearrange arrays, pick from them and apply a program's own functions."""

from collections.abc import Callable, Sequence
from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import ArrayLike, Ints
from ms2torch.core.tensor import Tensor
from ms2torch.numpy.arguments import to_tensor, to_tensors
from ms2torch.numpy.generated import concatenate, expand_dims, moveaxis, reshape, select, stack
from ops_map.arrays import joining
from ops_map.numpy import arranging

__all__ = [
    "apply_along_axis", "apply_over_axes", "array_split", "array_str", "atleast_1d", "atleast_2d",
    "atleast_3d", "broadcast_arrays", "dsplit", "hsplit", "piecewise", "split", "vsplit",
]  # fmt: skip


def _one_or_list(arrays: list[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else arrays


def atleast_1d(*arys: ArrayLike) -> Any:
    return _one_or_list([call(arranging.at_least, a, 1) for a in to_tensors(arys)])


def atleast_2d(*arys: ArrayLike) -> Any:
    return _one_or_list([call(arranging.at_least, a, 2) for a in to_tensors(arys)])


def atleast_3d(*arys: ArrayLike) -> Any:
    return _one_or_list([call(arranging.at_least_3d, a) for a in to_tensors(arys)])


def broadcast_arrays(*args: object) -> list[Any]:
    return list(call(arranging.broadcast_arrays, to_tensors(args)))


def _parts(operation: Any, x: ArrayLike, cuts: object, axis: Ints) -> Sequence[Any]:
    """A number of sections gives a tuple, and indices give a list."""
    parts = call(operation, to_tensor(x), cuts, axis)
    return parts if isinstance(cuts, int) else list(parts)


def array_split(x: ArrayLike, indices_or_sections: Ints, axis: int = 0) -> Sequence[Any]:
    return _parts(arranging.array_split, x, indices_or_sections, axis)


def split(x: ArrayLike, indices_or_sections: Ints, axis: int = 0) -> Sequence[Any]:
    return _parts(arranging.split, x, indices_or_sections, axis)


def vsplit(x: ArrayLike, indices_or_sections: Ints) -> Sequence[Any]:
    return split(x, indices_or_sections, 0)


def hsplit(x: ArrayLike, indices_or_sections: Ints) -> Sequence[Any]:
    return split(x, indices_or_sections, 1)


def dsplit(x: ArrayLike, indices_or_sections: Ints) -> Sequence[Any]:
    return split(x, indices_or_sections, 2)


def array_str(a: ArrayLike) -> str:
    return str(to_tensor(a))


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: ArrayLike, *args: object, **kwargs: object
) -> Any:
    vectors = moveaxis(arr, axis, -1)
    *others, length = vectors.shape
    # A copy, since the function may write to the vector that it is given.
    rows = call(joining.unstack, concatenate([reshape(vectors, (-1, length))]))
    results = stack([func1d(row, *args, **kwargs) for row in rows])
    first, added = axis % vectors.ndim, results.ndim - 1
    results = reshape(results, (*others, *results.shape[1:]))
    return moveaxis(results, tuple(range(-added, 0)), tuple(range(first, first + added)))


def apply_over_axes(func: Callable[..., Any], a: ArrayLike, axes: Ints) -> Tensor:
    result = to_tensor(a)
    rank = result.ndim
    for axis in (axes,) if isinstance(axes, int) else axes:
        result = func(result, axis=axis)
        if result.ndim not in (rank, rank - 1):
            raise located(
                ValueError,
                f"numpy.apply_over_axes: the function gave the shape {result.shape}.\n"
                f"It must keep all {rank} axes, or drop only the one that it is given.",
            )
        result = result if result.ndim == rank else expand_dims(result, axis)
    return result


def piecewise(x: ArrayLike, condlist: Any, funclist: Any, *args: object, **kw: object) -> Any:
    """Each function sees all of `x`, and where conditions overlap the first one wins."""
    x = to_tensor(x)
    conditions = condlist if isinstance(condlist, (tuple, list)) else atleast_1d(condlist)
    pieces = [piece(x, *args, **kw) if callable(piece) else piece for piece in funclist]
    pieces = broadcast_arrays(x, *pieces)[1:]
    if len(pieces) == len(conditions) + 1:
        *pieces, otherwise = call(joining.unstack, stack(pieces))
        return select(conditions, pieces, otherwise)
    return select(conditions, pieces)
