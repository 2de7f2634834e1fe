"""A Tensor's methods that pick, place, repeat or cut out elements."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.methods.as_functions import in_ops
from ms2torch.core.old_keywords import also
from ms2torch.core.wrapping import TensorBase, unwrap
from ops_map.arrays import (
    diagonals,
    gathering,
    joining,
    masking,
    ordering,
    rearranging,
    scattering,
    searching,
    segments,
    slicing,
)
from ops_map.checks import normalize_axis
from ops_map.generations import follows_torch, means_old
from ops_map.math import arithmetic

if TYPE_CHECKING:
    from ms2torch.core import dtype as mstype
    from ms2torch.core.hints import Int, Ints, Operand, Sizes
    from ms2torch.core.sparse import COOTensor, CSRTensor
    from ms2torch.core.tensor import Tensor


def _split_evenly(x: object, axis: int = 0, output_num: int = 1) -> Any:
    return call(joining.split, x, axis=axis, output_num=output_num)


def _split_by_size(
    x: object,
    split_size_or_sections: Ints | None = None,
    axis: int = 0,
    *,
    split_size: Ints | None = None,
    dim: int | None = None,
) -> Any:
    sizes = split_size if split_size_or_sections is None else split_size_or_sections
    return call(joining.split_by_size, x, sizes, axis if dim is None else dim)


def _repeat_each(x: object, repeats: Ints, axis: Ints | None = None) -> Tensor:
    return call(joining.repeat, x, repeats, axis)


def _repeat_whole(x: Any, *sizes: Ints, repeats: Ints | None = None) -> Tensor:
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

    def choose(self: Any, choices: Any, mode: str = "clip") -> Tensor:
        if not isinstance(choices, TensorBase):
            choices = [
                self._result_class(item) if isinstance(item, (list, tuple)) else item
                for item in choices
            ]
        return call(gathering.choose, self, choices, mode=mode)

    def searchsorted(self: Any, v: Any, side: str = "left", sorter: Tensor | None = None) -> Tensor:
        v, sorter = [
            self._result_class(item) if isinstance(item, (list, tuple)) else item
            for item in (v, sorter)
        ]
        return call(searching.insertion_points, self, v, sorter, side=side, out_int32=True)

    def gather(
        self, input_indices: Int | None = None, axis: Any = None, batch_dims: int = 0, **new: Any
    ) -> Tensor:
        """`gather(indices, axis)` picks whole slices, and `gather(dim, index)` single elements."""
        if isinstance(input_indices, int):
            return self.gather_elements(input_indices, *([] if axis is None else [axis]), **new)
        if new:
            return self.gather_elements(**new)
        return call(gathering.gather, self, input_indices, axis, batch_dims=batch_dims)

    @in_ops()
    def gather_elements(self, dim: Ints, index: Tensor) -> Any:
        return call(gathering.gather_d, self, dim, index)

    @in_ops()
    def index_select(
        self, axis: Ints | None = None, index: Tensor | None = None, *, dim: Ints | None = None
    ) -> Any:
        return call(gathering.gather, self, index, dim if axis is None else axis)

    @in_ops()
    def masked_select(self, mask: Tensor) -> Tensor:
        return call(gathering.masked_select, self, mask)

    def select(
        self: Any, condition: Tensor | None = None, y: Tensor | None = None, **new: object
    ) -> Tensor:
        """`select(condition, y)` mixes two tensors, and `select(dim, index)` takes one slice."""
        if isinstance(condition, TensorBase):
            return self.where(condition, y, **new)
        dim, index = new.pop("dim", condition), new.pop("index", y)
        return call(slicing.select_view, self, index, dim, **new)

    @in_ops()
    def narrow(
        self,
        axis: Ints | None = None,
        start: Int | None = None,
        length: Int | None = None,
        *,
        dim: Ints | None = None,
    ) -> Any:
        return call(slicing.narrow, self, dim if axis is None else axis, start, length)

    @in_ops()
    def nonzero(self, *, as_tuple: bool = False) -> Any:
        found = call(searching.nonzero, self)
        return found.unbind(1) if as_tuple else found

    @in_ops()
    def argwhere(self) -> Tensor:
        return call(searching.nonzero, self)

    @in_ops(first="x")
    def unique_with_pad(self, pad_num: Tensor) -> Any:
        return call(ordering.unique_with_pad, self, pad_num)

    def trace(
        self: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: mstype.Type | None = None
    ) -> Tensor:
        return self.diagonal(offset, axis1, axis2).sum(-1, dtype)

    def diag(self, diagonal: int = 0) -> Tensor:
        if diagonal or (self._t.ndim == 2 and follows_torch("matrix_diag")):
            return call(diagonals.diag_ext, self, diagonal)
        return call(diagonals.diag, self)

    @in_ops()
    def tril(self, diagonal: int = 0) -> Tensor:
        return call(diagonals.triangle, self, diagonal, upper=False)

    @in_ops()
    def triu(self, diagonal: int = 0) -> Tensor:
        return call(diagonals.triangle, self, diagonal, upper=True)

    @in_ops()
    def flip(self, dims: Ints) -> Tensor:
        return call(rearranging.reverse_v2, self, axis=dims)

    @in_ops(first="x")
    def reverse(self, axis: Ints) -> Any:
        return self.flip(axis)

    @in_ops()
    def roll(self, shifts: Ints, dims: Ints | None = None) -> Tensor:
        return call(rearranging.roll_along, self, shifts, dims)

    @also(reps="dims")
    def tile(self, dims: Ints = (), *more: Int) -> Tensor:
        return call(joining.tile, self, (dims, *more) if more else dims)

    def repeat(self, *args: Any, **keywords: Any) -> Any:
        """NumPy's repeat, and from 2.6 torch's, which tiles."""
        fits_old = len(args) <= 1 or (len(args) == 2 and not isinstance(args[1], (tuple, list)))
        if "axis" in keywords or (fits_old and means_old("repeat")):
            return _repeat_each(self, *args, **keywords)
        return _repeat_whole(self, *args, **keywords)

    def repeat_interleave(
        self, repeats: Ints, dim: Ints | None = None, *, output_size: Sizes | None = None
    ) -> Any:
        """`output_size` only spares MindSpore's kernel a sum."""
        return _repeat_each(self, repeats, dim)

    def split(self, *args: Any, **keywords: Any) -> Any:
        """Takes the size of a part and the axis; before 2.0, the axis and the number of parts."""
        may_be_old = keywords.keys() <= ({"axis"} if not args else set()) and not (
            args and isinstance(args[0], (tuple, list))
        )
        if "output_num" in keywords or (may_be_old and means_old("split")):
            return _split_evenly(self, *args, **keywords)
        return _split_by_size(self, *args, **keywords)

    @in_ops()
    def chunk(self, chunks: int, axis: int = 0, *, dim: int | None = None) -> Any:
        if chunks < 1:
            raise located(ValueError, f"chunk: 'chunks' must be at least 1, but is {chunks}.")
        axis = normalize_axis(axis if dim is None else dim, self._t)
        return _split_by_size(self, max(-(-self._t.shape[axis] // chunks), 1), axis)

    @in_ops()
    def unbind(self, dim: int = 0) -> Any:
        return call(joining.unstack, self, axis=dim)

    @in_ops()
    def scatter(
        self,
        axis: Ints | None = None,
        index: Tensor | None = None,
        src: Tensor | None = None,
        *,
        dim: Ints | None = None,
        value: Any = None,
        reduce: str = "none",
    ) -> Any:
        axis, src = dim if axis is None else axis, value if src is None else src
        return call(scattering.scatter_elements, self, index, src, axis, reduction=reduce)

    def scatter_add(self, *args: Any, **keywords: Any) -> Any:
        """`(indices, updates)` adds slices, and `(dim, index, src)` single elements."""
        add = _add_elements if len(args) + len(keywords) == 3 else _add_slices
        return add(self, *args, **keywords)

    @in_ops("tensor_scatter_sub", first="input_x")
    def scatter_sub(self, indices: Tensor, updates: Tensor) -> Tensor:
        return _add_slices(self, indices, -updates)

    @in_ops("tensor_scatter_mul", first="input_x")
    def scatter_mul(self, indices: Tensor, updates: Tensor) -> Tensor:
        return call(scattering.scatter_reducing, self, indices, updates, how="prod")

    @in_ops("tensor_scatter_div", first="input_x")
    def scatter_div(self: Any, indices: Tensor, updates: Tensor) -> Tensor:
        return call(arithmetic.real_div, self, self.fill(1).scatter_mul(indices, updates))

    @in_ops("tensor_scatter_max", first="input_x")
    def scatter_max(self, indices: Tensor, updates: Tensor) -> Tensor:
        return call(scattering.scatter_reducing, self, indices, updates, how="amax")

    @in_ops("tensor_scatter_min", first="input_x")
    def scatter_min(self, indices: Tensor, updates: Tensor) -> Tensor:
        return call(scattering.scatter_reducing, self, indices, updates, how="amin")

    @in_ops(first="x")
    @also(dim="axis")
    def index_fill(self: Any, axis: Ints, index: Tensor, value: Operand) -> Tensor:
        filled, axis = self.value(), unwrap(axis)
        filled[(slice(None),) * normalize_axis(axis, self._t) + (index,)] = value
        return filled

    def index_add(self, *args: Any, **keywords: Any) -> Tensor:
        """`(indices, y, axis)` changes a Parameter, and `(dim, index, source)` makes a Tensor."""
        is_new = "dim" in keywords or (args and isinstance(args[0], int))
        return (_add_along if is_new else _add_to_variable)(self, *args, **keywords)

    def to_coo(self: Any) -> COOTensor:
        from ms2torch.core.sparse import COOTensor

        if self.ndim != 2:
            raise located(ValueError, f"only a matrix becomes sparse, not shape {self.shape}.")
        indices = self.nonzero().int()
        return COOTensor(indices, self.gather_nd(indices), self.shape)

    def to_csr(self) -> CSRTensor:
        return self.to_coo().to_csr()

    @in_ops(first="x")
    def inplace_update(self, v: Tensor, indices: Tensor) -> Tensor:
        return call(scattering.inplace_update_v2, self, indices, v)

    @in_ops(first="x")
    def unsorted_segment_max(self, segment_ids: Tensor, num_segments: Int) -> Tensor:
        return call(segments.unsorted_segment_max, self, segment_ids, num_segments)

    @in_ops(first="x")
    def unsorted_segment_min(self, segment_ids: Tensor, num_segments: Int) -> Tensor:
        return call(segments.unsorted_segment_min, self, segment_ids, num_segments)

    @in_ops(first="x")
    def unsorted_segment_prod(self, segment_ids: Tensor, num_segments: Int) -> Tensor:
        return call(segments.unsorted_segment_prod, self, segment_ids, num_segments)


def _add_slices(x: object, indices: Tensor, updates: Tensor) -> Tensor:
    return call(scattering.tensor_scatter_add, x, indices, updates)


def _add_elements(x: object, dim: Ints, index: Tensor, src: Tensor) -> Any:
    return call(scattering.scatter_elements, x, index, src, dim, reduction="add")


def _add_along(
    x: TensorBase, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1
) -> Tensor:
    return call(masking.index_add, x, dim, index, source, alpha=unwrap(alpha))


def _add_to_variable(
    x: TensorBase,
    indices: Tensor,
    y: Tensor,
    axis: int,
    use_lock: bool = True,
    check_index_bound: bool = True,
) -> Tensor:
    return call(scattering.index_add, x, indices, y, axis=axis, check_index_bound=check_index_bound)
