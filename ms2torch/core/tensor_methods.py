"""A Tensor's methods that compute. Each is a spelling of `ops_map` functions."""

from typing import Any

import torch

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase
from ops_map import activations, composed, linear_algebra, reductions, shapes, unary
from ops_map.dtypes import is_inexact
from ops_map.generations import means_old


def _reduce(
    function: Any,
    x: TensorBase,
    axis: Any = None,
    keep_dims: bool = False,
    *,
    dim: Any = None,
    keepdim: bool = False,
    keepdims: bool = False,
) -> Any:
    """The releases spell the two arguments in all of these ways."""
    axis = dim if axis is None else axis
    kept = keep_dims or keepdim or keepdims
    return call(function, x, () if axis is None else axis, keep_dims=bool(kept))


def _asks_for_indices(args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    if "dim" in keywords or "keepdim" in keywords:
        return True
    if not args or type(args[0]) is not int or "keepdims" in keywords:
        return False
    return not (state.graph_meaning or means_old("max_with_axis"))


def _with_indices(function: Any, x: TensorBase, dim: int, keepdim: bool = False) -> Any:
    indices, values = call(function, x, axis=dim, keep_dims=keepdim)
    return values, indices


def _sizes(given: tuple[Any, ...]) -> Any:
    """Sizes given one by one, or as one sequence."""
    return (
        given[0] if len(given) == 1 and isinstance(given[0], (tuple, list, TensorBase)) else given
    )


class TensorMethods(TensorBase):
    __slots__ = ()

    def abs(self) -> Any:
        return call(unary.abs_, self)

    def neg(self) -> Any:
        return call(unary.neg, self)

    def square(self) -> Any:
        return call(unary.square, self)

    def sqrt(self) -> Any:
        return call(unary.sqrt, self)

    def exp(self) -> Any:
        return call(unary.exp, self)

    def log(self) -> Any:
        return call(unary.log, self)

    def sin(self) -> Any:
        return call(unary.sin, self)

    def cos(self) -> Any:
        return call(unary.cos, self)

    def sigmoid(self) -> Any:
        return call(activations.sigmoid, self)

    def tanh(self) -> Any:
        return call(activations.tanh, self)

    def copy(self) -> Any:
        return call(shapes.identity, self)

    def clone(self) -> Any:
        return call(shapes.identity, self)

    def detach(self) -> Any:
        return call(shapes.stop_gradient, self)

    def mean(self, *args: Any, **keywords: Any) -> Any:
        return _reduce(reductions.reduce_mean, self, *args, **keywords)

    def all(self, *args: Any, **keywords: Any) -> Any:
        return _reduce(reductions.reduce_all, self, *args, **keywords)

    def any(self, *args: Any, **keywords: Any) -> Any:
        return _reduce(reductions.reduce_any, self, *args, **keywords)

    def max(self, *args: Any, **keywords: Any) -> Any:
        if _asks_for_indices(args, keywords):
            return _with_indices(reductions.arg_max_with_value, self, *args, **keywords)
        return _reduce(reductions.reduce_max, self, *args, **keywords)

    def min(self, *args: Any, **keywords: Any) -> Any:
        if _asks_for_indices(args, keywords):
            return _with_indices(reductions.arg_min_with_value, self, *args, **keywords)
        return _reduce(reductions.reduce_min, self, *args, **keywords)

    def astype(self, dtype: Any, copy: Any = True) -> Any:
        """As in MindSpore, a Tensor that has the dtype already is not copied."""
        return call(shapes.cast, self, mstype.parse_dtype(dtype))

    def to(self, dtype: Any) -> Any:
        return self.astype(dtype)

    def reshape(self, *shape: Any) -> Any:
        return call(shapes.reshape, self, _sizes(shape))

    view = reshape

    def flatten(self, order: str = "C", *, start_dim: Any = 0, end_dim: Any = -1) -> Any:
        if order not in ("C", "F"):
            raise located(ValueError, f"Tensor.flatten: 'order' must be 'C' or 'F', not {order!r}.")
        source = self.transpose() if order == "F" else self
        return call(shapes.merge_axes, source, start_dim, end_dim)

    def expand_dims(self, axis: Any) -> Any:
        return call(shapes.expand_dims, self, axis)

    def unsqueeze(self, dim: Any) -> Any:
        return self.expand_dims(dim)

    def squeeze(self, axis: Any = None) -> Any:
        return call(shapes.squeeze, self, axis=() if axis is None else axis)

    def transpose(self, *axes: Any) -> Any:
        """A permutation; two bare ints swap those axes, where they cannot be one."""
        rank = self._t.ndim
        if not axes or axes[0] is None:
            return call(shapes.transpose, self, tuple(range(rank - 1, -1, -1)))
        if len(axes) == 2 and (rank != 2 or _swaps_matrix(*axes)):
            return self.swapaxes(*axes)
        return call(shapes.transpose, self, _sizes(axes))

    def permute(self, *axis: Any) -> Any:
        return call(shapes.transpose, self, _sizes(axis))

    def swapaxes(self, axis0: Any, axis1: Any) -> Any:
        return call(shapes.swap_axes, self, axis0, axis1)

    @property
    def T(self) -> Any:
        return self.transpose()

    def matmul(self, tensor2: Any) -> Any:
        return call(linear_algebra.matmul, self, tensor2)

    def sum(
        self,
        axis: Any = None,
        dtype: Any = None,
        keepdims: Any = False,
        *,
        dim: Any = None,
        keepdim: Any = False,
    ) -> Any:
        if dtype is True or dtype is False:
            dtype, keepdims = None, dtype
        axis = dim if axis is None else axis
        dtype = dtype or _sum_dtype(self._t.dtype)
        source = self if dtype is None else self.astype(dtype)
        axis = () if axis is None else axis
        return call(reductions.reduce_sum, source, axis, keep_dims=keepdims or keepdim)

    def var(self, axis: Any = None, ddof: Any = 0, keepdims: Any = False) -> Any:
        return call(composed.variance, self, axis, ddof=int(ddof), keep_dims=keepdims)

    def std(self, axis: Any = None, ddof: Any = 0, keepdims: Any = False) -> Any:
        return self.var(axis, ddof, keepdims).sqrt()

    def _locate(self, function: Any, axis: Any, keepdims: Any, dtype: torch.dtype) -> Any:
        if axis is None:
            found = call(function, self.reshape(-1), axis=0, output_type=dtype)
            return found.reshape((1,) * self._t.ndim) if keepdims else found
        found = call(function, self, axis=axis, output_type=dtype)
        return found.expand_dims(axis) if keepdims else found

    def argmax(self, axis: Any = None, keepdims: Any = False) -> Any:
        dtype = torch.int32 if means_old("argmax_dtype") else torch.int64
        return self._locate(reductions.argmax, axis, keepdims, dtype)

    def argmin(self, axis: Any = None, keepdims: Any = False) -> Any:
        return self._locate(reductions.argmin, axis, keepdims, torch.int32)

    def half(self) -> Any:
        return self.astype(mstype.float16)

    def float(self) -> Any:
        return self.astype(mstype.float32)

    def double(self) -> Any:
        return self.astype(mstype.float64)

    def int(self) -> Any:
        return self.astype(mstype.int32)

    def long(self) -> Any:
        return self.astype(mstype.int64)

    def bool(self) -> Any:
        return self.astype(mstype.bool_)


def _sum_dtype(own: torch.dtype) -> mstype.Type | None:
    """The dtype that `sum` converts to first, if any."""
    if is_inexact(own) or own == torch.int64:
        return None
    if not means_old("int_sum"):
        return mstype.int64
    return mstype.int32 if own == torch.bool and not means_old("bool_sum") else None


def _swaps_matrix(first: Any, second: Any) -> bool:
    """(1, 0) swaps under either meaning, and (0, 1) only under the new one."""
    if first % 2 == 0 and second % 2 == 1:
        return not (state.graph_meaning or means_old("transpose_pair"))
    return True
