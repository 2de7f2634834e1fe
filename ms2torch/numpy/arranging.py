"""The functions that rearrange arrays, pick from them and apply a program's own functions."""

from collections.abc import Callable, Sequence
from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.numpy.spelling import spelled, to_tensor, to_tensors
from ops_map import joining, numpy_arranging, numpy_selecting

__all__ = [
    "append", "apply_along_axis", "apply_over_axes", "argwhere", "array_split", "array_str",
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast_arrays", "broadcast_to", "choose",
    "column_stack", "concatenate", "dsplit", "dstack", "expand_dims", "flip", "fliplr", "flipud",
    "hsplit", "hstack", "intersect1d", "moveaxis", "piecewise", "ravel", "repeat", "reshape",
    "roll", "rollaxis", "rot90", "select", "size", "split", "squeeze", "stack", "swapaxes", "take",
    "take_along_axis", "tile", "transpose", "unique", "unravel_index", "vsplit", "vstack", "where",
]  # fmt: skip

size = spelled(numpy_arranging.size)
reshape = spelled(numpy_arranging.reshape)
ravel = spelled(numpy_arranging.ravel)
expand_dims = spelled(numpy_arranging.expand_dims)
squeeze = spelled(numpy_arranging.squeeze)
transpose = spelled(numpy_arranging.transpose)
swapaxes = spelled(numpy_arranging.swapaxes)
moveaxis = spelled(numpy_arranging.moveaxis)
rollaxis = spelled(numpy_arranging.rollaxis)
broadcast_to = spelled(numpy_arranging.broadcast_to)
concatenate = spelled(numpy_arranging.concatenate)
append = spelled(numpy_arranging.append)
stack = spelled(numpy_arranging.stack)
vstack = spelled(numpy_arranging.vstack)
hstack = spelled(numpy_arranging.hstack)
dstack = spelled(numpy_arranging.dstack)
column_stack = spelled(numpy_arranging.column_stack)
tile = spelled(numpy_arranging.tile)
repeat = spelled(numpy_arranging.repeat)
flip = spelled(numpy_arranging.flip)
flipud = spelled(numpy_arranging.flipud)
fliplr = spelled(numpy_arranging.fliplr)
rot90 = spelled(numpy_arranging.rot90)
roll = spelled(numpy_arranging.roll)
where = spelled(numpy_selecting.where)
select = spelled(numpy_selecting.select)
take = spelled(numpy_selecting.take)
take_along_axis = spelled(numpy_selecting.take_along_axis)
choose = spelled(numpy_selecting.choose)
unravel_index = spelled(numpy_selecting.unravel_index)
argwhere = spelled(numpy_selecting.argwhere)
unique = spelled(numpy_selecting.unique)
intersect1d = spelled(numpy_selecting.intersect1d)


def _one_or_list(arrays: list[Any]) -> Any:
    return arrays[0] if len(arrays) == 1 else arrays


def atleast_1d(*arys: Any) -> Any:
    return _one_or_list([call(numpy_arranging.at_least, a, 1) for a in to_tensors(arys)])


def atleast_2d(*arys: Any) -> Any:
    return _one_or_list([call(numpy_arranging.at_least, a, 2) for a in to_tensors(arys)])


def atleast_3d(*arys: Any) -> Any:
    return _one_or_list([call(numpy_arranging.at_least_3d, a) for a in to_tensors(arys)])


def broadcast_arrays(*args: Any) -> list[Any]:
    return list(call(numpy_arranging.broadcast_arrays, to_tensors(args)))


def _parts(operation: Any, x: Any, cuts: Any, axis: Any) -> Sequence[Any]:
    """A number of sections gives a tuple, and indices give a list."""
    parts = call(operation, to_tensor(x), cuts, axis)
    return parts if isinstance(cuts, int) else list(parts)


def array_split(x: Any, indices_or_sections: Any, axis: int = 0) -> Sequence[Any]:
    return _parts(numpy_arranging.array_split, x, indices_or_sections, axis)


def split(x: Any, indices_or_sections: Any, axis: int = 0) -> Sequence[Any]:
    return _parts(numpy_arranging.split, x, indices_or_sections, axis)


def vsplit(x: Any, indices_or_sections: Any) -> Sequence[Any]:
    return split(x, indices_or_sections, 0)


def hsplit(x: Any, indices_or_sections: Any) -> Sequence[Any]:
    return split(x, indices_or_sections, 1)


def dsplit(x: Any, indices_or_sections: Any) -> Sequence[Any]:
    return split(x, indices_or_sections, 2)


def array_str(a: Any) -> str:
    return str(to_tensor(a))


def apply_along_axis(
    func1d: Callable[..., Any], axis: int, arr: Any, *args: Any, **kwargs: Any
) -> Any:
    vectors = moveaxis(arr, axis, -1)
    *others, length = vectors.shape
    # A copy, since the function may write to the vector that it is given.
    rows = call(joining.unstack, concatenate([reshape(vectors, (-1, length))]))
    results = stack([func1d(row, *args, **kwargs) for row in rows])
    first, added = axis % vectors.ndim, results.ndim - 1
    results = reshape(results, (*others, *results.shape[1:]))
    return moveaxis(results, tuple(range(-added, 0)), tuple(range(first, first + added)))


def apply_over_axes(func: Callable[..., Any], a: Any, axes: Any) -> Any:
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


def piecewise(x: Any, condlist: Any, funclist: Any, *args: Any, **kw: Any) -> Any:
    """Each function sees all of `x`, and where conditions overlap the first one wins."""
    x = to_tensor(x)
    conditions = condlist if isinstance(condlist, (tuple, list)) else atleast_1d(condlist)
    pieces = [piece(x, *args, **kw) if callable(piece) else piece for piece in funclist]
    pieces = broadcast_arrays(x, *pieces)[1:]
    if len(pieces) == len(conditions) + 1:
        *pieces, otherwise = call(joining.unstack, stack(pieces))
        return select(conditions, pieces, otherwise)
    return select(conditions, pieces)
