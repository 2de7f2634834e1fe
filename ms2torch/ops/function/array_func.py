"""Functions that make, shape, join and pick from arrays."""

import builtins
from collections.abc import Callable, Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core import writes
from ms2torch.core.dispatch import call
from ms2torch.core.dtype import float32
from ms2torch.core.errors import located
from ms2torch.core.hints import Int, Ints, Nested, Operand
from ms2torch.core.old_keywords import also
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import map_tensors
from ms2torch.ops import generated as P
from ms2torch.ops.function.generated import cast
from ms2torch.ops.operations.instances import Instance
from ops_map.arrays import creation, gathering, joining, ordering, searching, shapes
from ops_map.dtypes import number_dtype
from ops_map.generations import means_old
from ops_map.math import arithmetic

__all__ = [
    "arange", "broadcast_to", "cat", "concat", "eye", "fill", "flatten", "full", "full_like",
    "gather", "hstack", "identity", "linspace", "meshgrid", "one_hot", "ones_like", "pack", "range",
    "reshape_", "row_stack", "searchsorted", "sequence_mask", "shape_", "split", "squeeze", "stack",
    "stop_gradient", "stop_gradient_", "strided_slice", "tensor_range", "unique", "unstack",
    "vstack", "zeros_like",
]  # fmt: skip


@also(input_x="input")
def flatten(input: Tensor, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Tensor:
    """Unlike the method, this keeps the first axis."""
    if input.ndim < 2 and (start_dim, end_dim) == (1, -1):
        return (
            input.reshape(-1, 1) if input.ndim and means_old("flat_vector") else input.reshape(-1)
        )
    return input.flatten(order, start_dim=start_dim, end_dim=end_dim)


def split(
    tensor: Tensor,
    split_size_or_sections: Ints | None = None,
    axis: Ints | None = None,
    **keywords: object,
) -> Any:
    """Programs read this signature to learn which release they run on."""
    if split_size_or_sections is None:
        return Tensor.split(tensor, **({} if axis is None else {"axis": axis}), **keywords)
    return Tensor.split(
        tensor, split_size_or_sections, *(() if axis is None else (axis,)), **keywords
    )


def unstack(input_x: Tensor, axis: int = 0) -> Any:
    return call(joining.unstack, input_x, axis=axis)


def hstack(tensors: Sequence[Tensor]) -> Tensor:
    rows = [item.reshape(1) if item.ndim == 0 else item for item in tensors]
    return concat(rows, 0 if rows[0].ndim == 1 else 1)


def vstack(inputs: Sequence[Tensor]) -> Tensor:
    return concat([item.reshape(1, -1) if item.ndim < 2 else item for item in inputs])


def row_stack(tensors: Sequence[Tensor]) -> Tensor:
    return vstack(tensors)


def searchsorted(
    sorted_sequence: Tensor,
    values: Tensor,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    if right and side == "left":
        raise located(ValueError, "searchsorted: right=True contradicts side='left'.")
    side = side or ("right" if right else "left")
    return call(
        searching.insertion_points, sorted_sequence, values, sorter, side=side, out_int32=out_int32
    )


@also(x="input")
def unique(input: Tensor) -> Any:
    values, numbers = call(ordering.unique, input.reshape(-1))
    return values, numbers.reshape(input.shape)


def meshgrid(*inputs: Any, indexing: str = "xy") -> Any:
    """1.x takes the Tensors as one tuple."""
    if isinstance(inputs[0], (tuple, list)):
        return P.Meshgrid(*inputs[1:] or (indexing,))(inputs[0])
    return P.Meshgrid(indexing)(inputs)


@also(stop="end", rtype="dtype")
def arange(
    start: Operand = 0,
    end: Operand | None = None,
    step: Operand = 1,
    *,
    dtype: mstype.Type | None = None,
) -> Tensor:
    values = call(creation.arange, *((0, start) if end is None else (start, end)), step)
    return values if dtype is None else values.astype(dtype)


@also(limit="end", delta="step")
def range(start: Operand, end: Operand, step: Operand, maxlen: int = 1000000) -> Tensor:
    if builtins.any(isinstance(bound, Tensor) for bound in (start, end, step)):
        return P.Range(maxlen)(start, end, step)
    return call(creation.arange, start, end, step)


@also(stop="end", num="steps")
def linspace(start: Operand, end: Operand, steps: Int) -> Tensor:
    bounds = [float(bound) if isinstance(bound, int) else bound for bound in (start, end)]
    return call(arithmetic.lin_space, *bounds, steps)


def full(size: Ints, fill_value: Operand, *, dtype: mstype.Type | None = None) -> Tensor:
    """The default dtype is int64, whatever the value."""
    return call(creation.full, dtype or mstype.int64, size, fill_value)


def full_like(input: Tensor, fill_value: Operand, *, dtype: mstype.Type | None = None) -> Tensor:
    return call(creation.full, dtype or input.dtype, input.shape, fill_value)


def one_hot(
    indices: Tensor, depth: Int, on_value: Operand = 1, off_value: Operand = 0, axis: int = -1
) -> Tensor:
    on, off = [
        value if isinstance(value, Tensor) else cast(value, mstype.FROM_TORCH[number_dtype(value)])
        for value in (on_value, off_value)
    ]
    return call(creation.one_hot, indices, depth, on, off, axis=axis)


def sequence_mask(lengths: Tensor, maxlen: Int | None = None) -> Tensor:
    return P.SequenceMask()(lengths, lengths.max() if maxlen is None else maxlen)


class _Fill(P.Fill, Instance):
    _public_name = "fill"

    @also(dtype="type")
    def __call__(self, type: mstype.Type, shape: Ints, value: Operand) -> Tensor:
        """`ops.fill` gives its value a gradient, which the primitive does not."""
        return call(creation.full, type, shape, value)


fill = _Fill()


def identity(x: Nested) -> Any:
    """Takes any value, as 1.x's does."""
    return map_tensors(lambda tensor: call(shapes.identity, tensor), x)


def gather(input_params: Tensor, input_indices: Tensor, axis: Ints, batch_dims: int = 0) -> Tensor:
    return call(gathering.gather, input_params, input_indices, axis, batch_dims=batch_dims)


@also(input_x="tensors")
def concat(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    return call(joining.concat, tensors, axis=axis)


cat = concat


@also(input_x="tensors", x="tensors")
def stack(tensors: Sequence[Tensor], axis: int = 0) -> Tensor:
    return call(joining.stack, tensors, axis=axis)


pack = stack


@also(input_x="input")
def squeeze(input: Tensor, axis: Ints | None = None) -> Tensor:
    return call(shapes.squeeze, input, axis=() if axis is None else axis)


@also(x="input")
def broadcast_to(input: Tensor, shape: Ints) -> Tensor:
    return Tensor.broadcast_to(input, shape)


def strided_slice(
    input_x: Tensor,
    begin: Ints,
    end: Ints,
    strides: Ints,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
) -> Tensor:
    masks = (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    return P.StridedSlice(*masks)(input_x, begin, end, strides)


@also(t="dtype")
def eye(n: Int, m: Int | None = None, dtype: mstype.Type | None = None) -> Tensor:
    return P.Eye()(n, n if m is None else m, dtype or float32)


def _like(function: Callable[..., Any], value: object, target: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return type(value)([_like(function, item, target) for item in value])
    return call(function, value) if target is None else cast(call(function, value), target)


def zeros_like(input: Nested, *, dtype: mstype.Type | None = None) -> Any:
    return _like(creation.zeros_like, input, dtype)


@also(input_x="input")
def ones_like(input: Nested, *, dtype: mstype.Type | None = None) -> Any:
    return _like(creation.ones_like, input, dtype)


def stop_gradient(value: Nested) -> Any:
    return map_tensors(lambda tensor: call(shapes.stop_gradient, tensor), value)


def stop_gradient_(input: Tensor) -> None:
    """No later use of `input` passes a gradient back."""
    if input._is_parameter:
        raise located(
            NotImplementedError,
            "stop_gradient_ cannot cut off a Parameter.\nWrite `p = ops.stop_gradient(p)`.",
        )
    writes.take_place_of(input, stop_gradient(input))
    input._shadow = None


def new_ones(input: Tensor, size: Ints, *, dtype: mstype.Type | None = None) -> Tensor:
    return input.new_ones(size, dtype)


def new_zeros(input: Tensor, size: Ints, *, dtype: mstype.Type | None = None) -> Tensor:
    return input.new_zeros(size, dtype)


def index_fill_ext(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    return input.index_fill(dim, index, value)


tensor_range, shape_, reshape_ = P.Range(), P.Shape(), P.Reshape()
