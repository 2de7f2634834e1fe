"""A Tensor's methods that pick, place, repeat or cut out elements."""

from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.wrapping import TensorBase, unwrap
from ops_map import (
    arithmetic,
    diagonals,
    gathering,
    joining,
    later_scattering,
    ordering,
    picking,
    rearranging,
    scattering,
    segments,
)
from ops_map.checks import normalize_axis
from ops_map.generations import means_old


def _split_evenly(x: Any, axis: int = 0, output_num: int = 1) -> Any:
    return call(joining.split, x, axis=axis, output_num=output_num)


def _split_by_size(
    x: Any,
    split_size_or_sections: Any = None,
    axis: int = 0,
    *,
    split_size: Any = None,
    dim: int | None = None,
) -> Any:
    sizes = split_size if split_size_or_sections is None else split_size_or_sections
    return call(picking.split_by_size, x, sizes, axis if dim is None else dim)


def _repeat_each(x: Any, repeats: Any, axis: Any = None) -> Any:
    return call(picking.repeat, x, repeats, axis)


def _repeat_whole(x: Any, *sizes: Any, repeats: Any = None) -> Any:
    counts: Any = sizes or (repeats,)
    counts = counts[0] if isinstance(counts[0], (tuple, list)) else counts
    if len(counts) < x.ndim:
        raise located(
            ValueError,
            f"Tensor.repeat needs a count for each axis of shape {x.shape}, but got {counts}.\n"
            "For NumPy's repeat, pass axis=, or --api with a release before 2.6.",
        )
    return x.tile(counts)


class TensorSelection(TensorBase):
    __slots__ = ()

    def take(self, indices: Any, axis: Any = None, mode: str = "clip") -> Any:
        return call(picking.take, self, indices, axis, mode=mode)

    def choose(self: Any, choices: Any, mode: str = "clip") -> Any:
        if not isinstance(choices, TensorBase):
            choices = [
                self._result_class(item) if isinstance(item, (list, tuple)) else item
                for item in choices
            ]
        return call(picking.choose, self, choices, mode=mode)

    def searchsorted(self: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
        v, sorter = [
            self._result_class(item) if isinstance(item, (list, tuple)) else item
            for item in (v, sorter)
        ]
        return call(picking.insertion_points, self, v, sorter, side=side, out_int32=True)

    def gather(
        self, input_indices: Any = None, axis: Any = None, batch_dims: int = 0, **new: Any
    ) -> Any:
        """`gather(indices, axis)` picks whole slices, and `gather(dim, index)` single elements."""
        if isinstance(input_indices, int):
            return self.gather_elements(input_indices, *([] if axis is None else [axis]), **new)
        if new:
            return self.gather_elements(**new)
        return call(gathering.gather, self, input_indices, axis, batch_dims=batch_dims)

    def gather_elements(self, dim: Any, index: Any) -> Any:
        return call(gathering.gather_d, self, dim, index)

    def gather_nd(self, indices: Any) -> Any:
        return call(gathering.gather_nd, self, indices)

    def index_select(self, axis: Any = None, index: Any = None, *, dim: Any = None) -> Any:
        return call(gathering.gather, self, index, dim if axis is None else axis)

    def masked_select(self, mask: Any) -> Any:
        return call(gathering.masked_select, self, mask)

    def select(self: Any, condition: Any = None, y: Any = None, **new: Any) -> Any:
        """`select(condition, y)` mixes two tensors, and `select(dim, index)` takes one slice."""
        if isinstance(condition, TensorBase):
            return self.where(condition, y, **new)
        dim, index = new.pop("dim", condition), new.pop("index", y)
        return self.narrow(dim, index, 1, **new).squeeze(dim)

    def narrow(
        self, axis: Any = None, start: Any = None, length: Any = None, *, dim: Any = None
    ) -> Any:
        return call(picking.narrow, self, dim if axis is None else axis, start, length)

    def nonzero(self, *, as_tuple: bool = False) -> Any:
        found = call(picking.nonzero, self)
        return found.unbind(1) if as_tuple else found

    def argwhere(self) -> Any:
        return call(picking.nonzero, self)

    def unique_with_pad(self, pad_num: Any) -> Any:
        return call(ordering.unique_with_pad, self, pad_num)

    def diagonal(self, offset: Any = 0, axis1: Any = 0, axis2: Any = 1) -> Any:
        return call(picking.diagonal, self, offset, axis1, axis2)

    def trace(self, offset: Any = 0, axis1: Any = 0, axis2: Any = 1, dtype: Any = None) -> Any:
        return self.diagonal(offset, axis1, axis2).sum(-1, dtype)

    def diag(self: Any, diagonal: int = 0) -> Any:
        if not diagonal:
            return call(diagonals.diag, self)
        return self.diagflat(diagonal) if self.ndim == 1 else self.diagonal(diagonal).copy()

    def tril(self, diagonal: Any = 0) -> Any:
        return call(picking.triangle, self, diagonal, upper=False)

    def triu(self, diagonal: Any = 0) -> Any:
        return call(picking.triangle, self, diagonal, upper=True)

    def flip(self, dims: Any) -> Any:
        return call(rearranging.reverse_v2, self, axis=dims)

    def reverse(self, axis: Any) -> Any:
        return self.flip(axis)

    def roll(self, shifts: Any, dims: Any = None) -> Any:
        return call(picking.roll, self, shifts, dims)

    def tile(self, *dims: Any, reps: Any = None) -> Any:
        counts = dims[0] if len(dims) == 1 else dims
        return call(joining.tile, self, counts if reps is None else reps)

    def repeat(self, *args: Any, **keywords: Any) -> Any:
        """NumPy's repeat, and from 2.6 torch's, which tiles."""
        fits_old = len(args) <= 1 or (len(args) == 2 and not isinstance(args[1], (tuple, list)))
        if "axis" in keywords or (fits_old and means_old("repeat")):
            return _repeat_each(self, *args, **keywords)
        return _repeat_whole(self, *args, **keywords)

    def repeat_interleave(self, repeats: Any, dim: Any = None, *, output_size: Any = None) -> Any:
        """`output_size` only spares MindSpore's kernel a sum."""
        return _repeat_each(self, repeats, dim)

    def split(self, *args: Any, **keywords: Any) -> Any:
        """Takes the size of a part and the axis; before 2.0, the axis and the number of parts."""
        may_be_old = not keywords and not (args and isinstance(args[0], (tuple, list)))
        if "output_num" in keywords or (may_be_old and means_old("split")):
            return _split_evenly(self, *args, **keywords)
        return _split_by_size(self, *args, **keywords)

    def chunk(self, chunks: int, axis: int = 0, *, dim: int | None = None) -> Any:
        if chunks < 1:
            raise located(ValueError, f"chunk: 'chunks' must be at least 1, but is {chunks}.")
        axis = normalize_axis(axis if dim is None else dim, self._t)
        return _split_by_size(self, max(-(-self._t.shape[axis] // chunks), 1), axis)

    def unbind(self, dim: int = 0) -> Any:
        return call(joining.unstack, self, axis=dim)

    def scatter(
        self,
        axis: Any = None,
        index: Any = None,
        src: Any = None,
        *,
        dim: Any = None,
        value: Any = None,
        reduce: str = "none",
    ) -> Any:
        axis, src = dim if axis is None else axis, value if src is None else src
        return call(picking.scatter_elements, self, index, src, axis, reduction=reduce)

    def scatter_add(self, *args: Any, **keywords: Any) -> Any:
        """`(indices, updates)` adds slices, and `(dim, index, src)` single elements."""
        add = _add_elements if len(args) + len(keywords) == 3 else _add_slices
        return add(self, *args, **keywords)

    def scatter_sub(self, indices: Any, updates: Any) -> Any:
        return _add_slices(self, indices, -updates)

    def scatter_mul(self, indices: Any, updates: Any) -> Any:
        return call(picking.scatter_reducing, self, indices, updates, how="prod")

    def scatter_div(self: Any, indices: Any, updates: Any) -> Any:
        return call(arithmetic.real_div, self, self.fill(1).scatter_mul(indices, updates))

    def scatter_max(self, indices: Any, updates: Any) -> Any:
        return call(picking.scatter_reducing, self, indices, updates, how="amax")

    def scatter_min(self, indices: Any, updates: Any) -> Any:
        return call(picking.scatter_reducing, self, indices, updates, how="amin")

    def index_fill(self: Any, axis: Any, index: Any, value: Any) -> Any:
        filled, axis = self.value(), unwrap(axis)
        filled[(slice(None),) * normalize_axis(axis, self._t) + (index,)] = value
        return filled

    def inplace_update(self, v: Any, indices: Any) -> Any:
        return call(later_scattering.inplace_update_v2, self, indices, v)

    def unsorted_segment_max(self, segment_ids: Any, num_segments: Any) -> Any:
        return call(segments.unsorted_segment_max, self, segment_ids, num_segments)

    def unsorted_segment_min(self, segment_ids: Any, num_segments: Any) -> Any:
        return call(segments.unsorted_segment_min, self, segment_ids, num_segments)

    def unsorted_segment_prod(self, segment_ids: Any, num_segments: Any) -> Any:
        return call(segments.unsorted_segment_prod, self, segment_ids, num_segments)


def _add_slices(x: Any, indices: Any, updates: Any) -> Any:
    return call(scattering.tensor_scatter_add, x, indices, updates)


def _add_elements(x: Any, dim: Any, index: Any, src: Any) -> Any:
    return call(picking.scatter_elements, x, index, src, dim, reduction="add")
