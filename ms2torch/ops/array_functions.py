"""2.x's functions on arrays. Most are a Tensor's methods under the same name."""

import builtins
from collections.abc import Callable
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core import tensor_elementwise
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.core.tensor_reductions import extreme, located_extreme
from ms2torch.ops import functions as F
from ms2torch.ops import generated as P
from ops_map import arithmetic, comparison, composed, creation, joining, ordering, picking
from ops_map.dtypes import number_dtype
from ops_map.generations import means_old

#: The functions that take the arguments of the method with their name, or of the one after `:`.
_AS_METHODS = """
    addcdiv addcmul addmm addmv addr all amax amin any approximate_equal argsort argwhere baddbmm
    bmm chunk clamp clip clone cummax cummin det diag divide flip gather_elements ger hardshrink
    index_fill index_select inplace_update inverse isclose lerp logit logsumexp masked_fill
    masked_select matrix_determinant mean median mm moveaxis movedim nan_to_num narrow nonzero norm
    numel outer permute prod ravel reverse roll round scatter soft_shrink softshrink:soft_shrink
    sort subtract svd swapaxes swapdims t tensor_scatter_div:scatter_div
    tensor_scatter_max:scatter_max tensor_scatter_min:scatter_min tensor_scatter_mul:scatter_mul
    tensor_scatter_sub:scatter_sub top_k topk trace tril triu unbind unique_with_pad
    unsorted_segment_max unsorted_segment_min unsorted_segment_prod unsqueeze var
    is_complex is_floating_point
"""
#: What the first parameter has been called.
_FIRST = ("input", "input_x", "x", "tensor", "A")


def _from_method(name: str, method: str) -> Callable[..., Any]:
    def function(*args: Any, **keywords: Any) -> Any:
        args = args or tuple([keywords.pop(key) for key in _FIRST if key in keywords])
        if not args or not isinstance(args[0], Tensor):
            given = type(args[0]).__name__ if args else "nothing"
            raise located(TypeError, f"{name}: the first input must be a Tensor, not {given}.")
        return getattr(Tensor, method)(*args, **keywords)

    function.__name__ = function.__qualname__ = name
    return function


def sum(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    return Tensor.sum(input, dim, dtype, keepdim)


def _extreme(largest: bool, x: Any, axis: Any, keepdims: bool, **keywords: Any) -> Any:
    if axis is None and means_old("extreme_axis"):
        axis = 0
    if keywords.keys() - {"keep_dims"}:
        return extreme(x, largest, axis, keepdims, return_indices=True, **keywords)
    return located_extreme(x, largest, axis, keywords.get("keep_dims", keepdims))


def max(input: Any, axis: Any = None, keepdims: bool = False, **keywords: Any) -> Any:
    return _extreme(True, input, axis, keepdims, **keywords)


def min(input: Any, axis: Any = None, keepdims: bool = False, **keywords: Any) -> Any:
    return _extreme(False, input, axis, keepdims, **keywords)


def _arg_axis(x: Any, axis: Any) -> Any:
    return -1 if axis is None and x.ndim > 1 and means_old("extreme_axis") else axis


def argmax(
    input: Any, dim: Any = None, keepdim: Any = False, *, axis: Any = None, output_type: Any = None
) -> Any:
    if isinstance(keepdim, mstype.Type):
        keepdim, output_type = False, keepdim
    found = Tensor.argmax(input, _arg_axis(input, axis if dim is None else dim), keepdim)
    return found if output_type is None else found.astype(output_type)


def argmin(input: Any, axis: Any = None, keepdims: bool = False) -> Any:
    return Tensor.argmin(input, _arg_axis(input, axis), keepdims)


def _std_and_mean(x: Any, axis: Any = (), unbiased: bool = True, keep_dims: bool = False) -> Any:
    return x.std(axis, unbiased, keep_dims), x.mean(axis, keep_dims)


def std(input: Any, *args: Any, **keywords: Any) -> Any:
    named_old = "unbiased" in keywords or "keep_dims" in keywords
    if named_old or (not keywords.keys() - {"axis"} and means_old("std_pair")):
        return _std_and_mean(input, *args, **keywords)
    return Tensor.std(input, *args, **keywords)


def flatten(input: Any, order: str = "C", *, start_dim: int = 1, end_dim: int = -1) -> Any:
    """Unlike the method, this keeps the first axis."""
    if input.ndim < 2 and (start_dim, end_dim) == (1, -1):
        return input.reshape(-1)
    return input.flatten(order, start_dim=start_dim, end_dim=end_dim)


def diagonal(input: Any, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Any:
    return call(picking.diagonal, input, offset, dim1, dim2)


def repeat_interleave(input: Any, repeats: Any, axis: Any = None) -> Any:
    return call(picking.repeat, input, repeats, axis)


def split(
    tensor: Any, split_size_or_sections: Any = None, axis: Any = None, **keywords: Any
) -> Any:
    """Programs read this signature to learn which release they run on."""
    if split_size_or_sections is None:
        return Tensor.split(tensor, **({} if axis is None else {"axis": axis}), **keywords)
    return Tensor.split(
        tensor, split_size_or_sections, *(() if axis is None else (axis,)), **keywords
    )


def unstack(input_x: Any, axis: int = 0) -> Any:
    return call(joining.unstack, input_x, axis=axis)


def hstack(tensors: Any) -> Any:
    rows = [item.reshape(1) if item.ndim == 0 else item for item in tensors]
    return F.concat(rows, 0 if rows[0].ndim == 1 else 1)


def vstack(inputs: Any) -> Any:
    return F.concat([item.reshape(1, -1) if item.ndim < 2 else item for item in inputs])


def row_stack(tensors: Any) -> Any:
    return vstack(tensors)


def where(condition: Any, input: Any, other: Any) -> Any:
    return call(comparison.select, condition, input, other)


def tensor_scatter_elements(
    input_x: Any, indices: Any, updates: Any, axis: int = 0, reduction: str = "none"
) -> Any:
    return call(picking.scatter_elements, input_x, indices, updates, axis, reduction=reduction)


def searchsorted(
    sorted_sequence: Any,
    values: Any,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Any = None,
) -> Any:
    if right and side == "left":
        raise located(ValueError, "searchsorted: right=True contradicts side='left'.")
    side = side or ("right" if right else "left")
    return call(
        picking.insertion_points, sorted_sequence, values, sorter, side=side, out_int32=out_int32
    )


def unique(input: Any) -> Any:
    values, numbers = call(ordering.unique, input.reshape(-1))
    return values, numbers.reshape(input.shape)


def einsum(equation: str, *operands: Any) -> Any:
    if len(operands) == 1 and isinstance(operands[0], (tuple, list)):
        operands = tuple(operands[0])
    return call(composed.einsum, operands, equation=equation)


def meshgrid(*inputs: Any, indexing: str = "xy") -> Any:
    """1.x takes the Tensors as one tuple."""
    if isinstance(inputs[0], (tuple, list)):
        return P.Meshgrid(*inputs[1:] or (indexing,))(inputs[0])
    return P.Meshgrid(indexing)(inputs)


def arange(start: Any = 0, end: Any = None, step: Any = 1, *, dtype: Any = None) -> Any:
    values = call(composed.arange, *((0, start) if end is None else (start, end)), step)
    return values if dtype is None else values.astype(dtype)


def range(start: Any, end: Any, step: Any, maxlen: int = 1000000) -> Any:
    if builtins.any(isinstance(bound, Tensor) for bound in (start, end, step)):
        return P.Range(maxlen)(start, end, step)
    return call(composed.arange, start, end, step)


def linspace(start: Any, end: Any, steps: Any) -> Any:
    bounds = [float(bound) if isinstance(bound, int) else bound for bound in (start, end)]
    return call(arithmetic.lin_space, *bounds, steps)


def full(size: Any, fill_value: Any, *, dtype: Any = None) -> Any:
    """The default dtype is int64, whatever the value."""
    return call(creation.full, dtype or mstype.int64, size, fill_value)


def full_like(input: Any, fill_value: Any, *, dtype: Any = None) -> Any:
    return call(creation.full, dtype or input.dtype, input.shape, fill_value)


def one_hot(indices: Any, depth: Any, on_value: Any = 1, off_value: Any = 0, axis: int = -1) -> Any:
    on, off = [
        value
        if isinstance(value, Tensor)
        else F.cast(value, mstype.FROM_TORCH[number_dtype(value)])
        for value in (on_value, off_value)
    ]
    return call(creation.one_hot, indices, depth, on, off, axis=axis)


def iou(anchor_boxes: Any, gt_boxes: Any, mode: str = "iou") -> Any:
    return P.IOU(mode)(anchor_boxes, gt_boxes)


def intopk(x1: Any, x2: Any, k: int) -> Any:
    return P.InTopK(k)(x1, x2)


truncate_div, truncate_mod = P.TruncateDiv(), P.TruncateMod()
unsorted_segment_sum = P.UnsortedSegmentSum()
scatter_add, scatter_nd_add, scatter_nd_sub = P.ScatterAdd(), P.ScatterNdAdd(), P.ScatterNdSub()

for _entry in _AS_METHODS.split():
    _name, _, _method = _entry.partition(":")
    globals()[_name] = _from_method(_name, _method or _name)
for _name in tensor_elementwise.NAMES:
    globals()[_name] = vars(F).get(_name) or tensor_elementwise.spelling(_name)

__all__ = [
    name
    for name, value in list(globals().items())
    if name in tensor_elementwise.NAMES
    or (name[0] != "_" and getattr(value, "__module__", "").startswith("ms2torch.ops."))
]
