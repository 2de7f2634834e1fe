"""A Tensor's methods that reduce, accumulate or order along axes.

The releases spell the same two arguments as axis or dim, and keep_dims, keepdims or keepdim.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.methods.as_functions import in_ops
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase
from ops_map.arrays import ordering, shapes
from ops_map.dtypes import is_inexact
from ops_map.generations import follows_torch, is_before, means_old
from ops_map.linalg import norms
from ops_map.math import reductions, statistics
from ops_map.nn import activations

if TYPE_CHECKING:
    from ms2torch.core.hints import Int, Ints, Operand
    from ms2torch.core.tensor import Tensor


def _axes(
    axis: Ints | None = None,
    keep_dims: bool = False,
    *,
    dim: Ints | None = None,
    keepdim: bool = False,
    keepdims: bool = False,
) -> tuple[Any, bool]:
    """The axes, or None for all of them, and whether they are kept."""
    for flag in (keep_dims, keepdim, keepdims):
        if not isinstance(flag, int):
            raise located(TypeError, f"'keepdims' must be a bool, not {flag!r}.")
    return dim if axis is None else axis, bool(keep_dims or keepdim or keepdims)


def _reduce(function: Callable[..., Any], x: object, /, *args: Any, **keywords: Any) -> Any:
    axis, kept = _axes(*args, **keywords)
    return call(function, x, () if axis is None else axis, keep_dims=kept)


def _cast(x: object, dtype: mstype.Type | None) -> Any:
    return x if dtype is None else call(shapes.cast, x, mstype.parse_dtype(dtype))


def _sum_dtype(own: torch.dtype) -> mstype.Type | None:
    """The dtype that `sum` converts to first, if any."""
    if is_inexact(own) or own == torch.int64:
        return None
    if not means_old("int_sum"):
        return mstype.int64
    return mstype.int32 if own == torch.bool and not means_old("bool_sum") else None


def _asks_for_indices(args: tuple[Any, ...], keywords: dict[str, Any]) -> bool:
    if "dim" in keywords or "keepdim" in keywords:
        return True
    if not 1 <= len(args) <= 2 or type(args[0]) is not int or keywords:
        return False
    return not (state.graph_meaning or means_old("max_with_axis"))


def extreme(
    x: object,
    largest: bool,
    axis: Ints | None = None,
    keepdims: bool = False,
    initial: Operand | None = None,
    where: object = None,
    return_indices: bool = False,
    **spellings: Any,
) -> Any:
    """The maximum or minimum; with `return_indices`, the pair (values, indices)."""
    axis, kept = _axes(axis, keepdims=keepdims, **spellings)
    if initial is not None or isinstance(where, TensorBase):
        mask = where if isinstance(where, TensorBase) else None
        x = call(statistics.with_initial, x, initial, mask, largest=largest)
    if not return_indices:
        return _reduce(reductions.reduce_max if largest else reductions.reduce_min, x, axis, kept)
    if axis is None:
        index_dtype = mstype.int32 if means_old("index_dtype") else mstype.int64
        return extreme(x, largest), call(shapes.cast, 0, index_dtype)
    locate = reductions.arg_max_with_value if largest else reductions.arg_min_with_value
    indices, values = call(locate, x, axis=axis, keep_dims=kept)
    return values, indices


def _extreme_method(x: Any, largest: bool, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    if _asks_for_indices(args, keywords):
        return extreme(x, largest, *args, **{**keywords, "return_indices": True})
    has_one_axis = type(args[0] if args else keywords.get("axis")) is int and x.ndim
    is_plain = len(args) < 5 and "return_indices" not in keywords
    if state.tape is not None and has_one_axis and is_plain and not is_before("max_tie"):
        return extreme(x, largest, *args, **{**keywords, "return_indices": True})[0]
    return extreme(x, largest, *args, **keywords)


def located_extreme(
    x: object, largest: bool, axis: Ints | None, keep_dims: bool
) -> tuple[Any, Any]:
    """The result of `argmax_with_value`. Before 2.0 the indices come first."""
    values, indices = extreme(x, largest, axis, keep_dims, return_indices=True)
    return (indices, values) if means_old("extreme_pair") else (values, indices)


def _locate(
    function: Callable[..., Any], x: Any, dtype: torch.dtype, axis: Ints | None, kept: bool
) -> Tensor:
    if axis is None:
        return call(function, x.reshape(-1), axis=0, output_type=dtype)
    found = call(function, x, axis=axis, output_type=dtype)
    return found.expand_dims(axis) if kept else found


def _floored_norm(
    x: object, axis: Ints, p: float = 2, keep_dims: bool = False, epsilon: float = 1e-12
) -> Tensor:
    return call(norms.floored_norm, x, axis, p=p, keep_dims=keep_dims, epsilon=epsilon)


def _norm(
    x: object,
    ord: object = None,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: mstype.Type | None = None,
) -> Any:
    return call(norms.norm, _cast(x, dtype), dim, order=ord, keep_dims=keepdim)


def _old_median(x: Any, global_median: bool = False, axis: int = 0, keep_dims: bool = False) -> Any:
    if global_median:
        values, indices = _median(x.reshape(-1))
        return values, indices * 0
    return _median(x, axis, keep_dims)


def _median(x: object, axis: int = -1, keepdims: bool = False) -> Any:
    return call(statistics.median_along, x, axis, keep_dims=keepdims)


class TensorReductions(TensorBase):
    __slots__ = ()

    @in_ops(first="x")
    def mean(self, *args: object, dtype: mstype.Type | None = None, **keywords: object) -> Any:
        return _reduce(reductions.reduce_mean, _cast(self, dtype), *args, **keywords)

    @in_ops()
    def all(self, *args: object, **keywords: object) -> Any:
        return _reduce(reductions.reduce_all, self, *args, **keywords)

    @in_ops()
    def any(self, *args: object, **keywords: object) -> Any:
        return _reduce(reductions.reduce_any, self, *args, **keywords)

    def sum(self, *args: Any, **keywords: Any) -> Any:
        """`(axis, dtype, keepdims, initial)`, or `(dim, keepdim, *, dtype)`."""
        if len(args) == 2 and isinstance(args[1], bool):
            return self._sum(args[0], keepdims=args[1], **keywords)
        return self._sum(*args, **keywords)

    def _sum(
        self,
        axis: Ints | None = None,
        dtype: mstype.Type | None = None,
        keepdims: bool = False,
        initial: Operand | None = None,
        **spellings: object,
    ) -> Tensor:
        if initial is not None and not isinstance(initial, (int, float)):
            raise located(TypeError, f"Tensor.sum: 'initial' must be a number, not {initial!r}.")
        own = self._t.dtype
        # Older releases drop the fractions of the sum, not those of its terms.
        late = dtype is not None and is_inexact(own) and is_before("int_sum")
        terms = self if late else _cast(self, dtype or _sum_dtype(own))
        total = _reduce(reductions.reduce_sum, terms, axis, keepdims=keepdims, **spellings)
        if initial is None and not late:
            return total
        return _cast(total if initial is None else total + initial, dtype or total.dtype)

    @in_ops()
    def prod(
        self,
        axis: Ints | None = None,
        keep_dims: bool = False,
        dtype: mstype.Type | None = None,
        **spellings: object,
    ) -> Tensor:
        factors = _cast(self, dtype or _sum_dtype(self._t.dtype))
        return _reduce(reductions.reduce_prod, factors, axis, keep_dims, **spellings)

    def max(self, *args: object, **keywords: object) -> Any:
        return _extreme_method(self, True, args, keywords)

    def min(self, *args: object, **keywords: object) -> Any:
        return _extreme_method(self, False, args, keywords)

    @in_ops()
    def amax(self, axis: Ints | None = None, keepdims: bool = False, **keywords: Any) -> Any:
        return extreme(self, True, axis, keepdims, **keywords)

    @in_ops()
    def amin(self, axis: Ints | None = None, keepdims: bool = False, **keywords: Any) -> Any:
        return extreme(self, False, axis, keepdims, **keywords)

    @in_ops()
    def aminmax(
        self: Any, *, axis: int | None = 0, keepdims: bool = False
    ) -> tuple[Tensor, Tensor]:
        x = self
        if axis is None:
            x, axis = x.reshape((-1,) + (1,) * (x.ndim - 1) * keepdims), 0
        found = [extreme(x, most, axis, keepdims, return_indices=True) for most in (False, True)]
        return found[0][0], found[1][0]

    def ptp(self, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
        return self.amax(axis, keepdims) - self.amin(axis, keepdims)

    def argmax(self, *args: Any, **keywords: Any) -> Any:
        dtype = torch.int32 if means_old("argmax_dtype") else torch.int64
        return _locate(reductions.argmax, self, dtype, *_axes(*args, **keywords))

    def argmin(self, *args: Any, **keywords: Any) -> Any:
        return _locate(reductions.argmin, self, torch.int32, *_axes(*args, **keywords))

    def argmax_with_value(self, axis: Ints = 0, keep_dims: bool = False) -> Any:
        return located_extreme(self, True, axis, keep_dims)

    def argmin_with_value(self, axis: Ints = 0, keep_dims: bool = False) -> Any:
        return located_extreme(self, False, axis, keep_dims)

    @in_ops()
    def var(
        self, axis: Ints | None = None, ddof: int = 0, keepdims: bool = False, **new: Any
    ) -> Tensor:
        """The form with `dim`, `correction` or `keepdim` divides by n - 1 unless told otherwise."""
        if not isinstance(ddof, int):
            raise located(TypeError, f"'ddof' must be an int, not {ddof!r}.")
        ddof = new.pop("correction", ddof or 1) if new else ddof
        axis, kept = _axes(axis, keepdims=keepdims, **new)
        return call(statistics.variance, self, axis, ddof=int(ddof), keep_dims=kept)

    def std(
        self, axis: Ints | None = None, ddof: int = 0, keepdims: bool = False, **new: object
    ) -> Any:
        return self.var(axis, ddof, keepdims, **new).sqrt()

    @in_ops(first="A")
    def norm(self, *args: Any, **keywords: Any) -> Any:
        named_old = [key for key in keywords if key in ("axis", "p", "keep_dims", "epsilon")]
        if named_old or (args and not keywords and means_old("norm_order")):
            return _floored_norm(self, *args, **keywords)
        return _norm(self, *args, **keywords)

    def median(self, *args: Any, **keywords: Any) -> Any:
        if not args and not keywords and follows_torch("whole_median"):
            return call(statistics.median_ext, self)
        return self._median_along(*args, **keywords)

    @in_ops("median")
    def _median_along(self, *args: Any, **keywords: Any) -> Any:
        if "global_median" in keywords or "keep_dims" in keywords:
            return _old_median(self, *args, **keywords)
        if "dim" in keywords or "keepdim" in keywords:
            return _median(self, *_axes(*args, **keywords))
        is_old = "keepdims" not in keywords and means_old("median_order")
        return (_old_median if is_old else _median)(self, *args, **keywords)

    @in_ops()
    def logsumexp(self, *args: object, **keywords: object) -> Any:
        return _reduce(statistics.log_sum_exp, self, *args, **keywords)

    def count_nonzero(
        self,
        axis: Ints = (),
        keep_dims: bool = False,
        dtype: mstype.Type = mstype.int32,
        **new: Any,
    ) -> Tensor:
        if new:
            axis, dtype = _axes(**new)[0], mstype.int64
        counts = _cast(_cast(self, mstype.bool_), mstype.int64)
        return _cast(_reduce(reductions.reduce_sum, counts, axis, keep_dims), dtype).detach()

    def cumsum(
        self, axis: Ints | None = None, dtype: mstype.Type | None = None, *, dim: Ints | None = None
    ) -> Any:
        axis = dim if axis is None else axis
        terms: Any = self
        if not is_inexact(self._t.dtype) and self._t.element_size() < 4:
            terms = _cast(terms, mstype.int32)
        if axis is None:
            terms, axis = terms.reshape(-1), 0
        return _cast(call(reductions.cum_sum, terms, axis), dtype)

    def cumprod(self, dim: Ints, dtype: mstype.Type | None = None) -> Any:
        own = self._t.dtype
        if dtype is None and (is_inexact(own) or own == torch.int64):
            return call(reductions.cum_prod, self, dim)
        if means_old("cumprod_dtype"):
            return _cast(call(reductions.cum_prod, self, dim), dtype)
        return call(reductions.cum_prod, _cast(self, dtype or mstype.int64), dim)

    @in_ops()
    def cummax(self, axis: Ints) -> Any:
        return call(statistics.running_extreme, self, axis, largest=True)

    @in_ops()
    def cummin(self, axis: Ints) -> Any:
        return call(statistics.running_extreme, self, axis, largest=False)

    def softmax(
        self, axis: Ints = -1, dtype: mstype.Type | None = None, *, dim: Ints | None = None
    ) -> Any:
        return call(activations.softmax, _cast(self, dtype), axis=axis if dim is None else dim)

    @in_ops(first="input_x")
    def sort(
        self,
        axis: Ints = -1,
        descending: bool = False,
        stable: bool = False,
        *,
        dim: Ints | None = None,
    ) -> Any:
        """The order is always stable."""
        return call(ordering.sort, self, axis=axis if dim is None else dim, descending=descending)

    @in_ops()
    def argsort(self, *args: Any, **keywords: Any) -> Any:
        return self.sort(*args, **keywords)[1]

    @in_ops()
    def topk(self, k: Int, dim: Int | None = -1, largest: bool = True, sorted: bool = True) -> Any:
        axis = -1 if dim is None else dim
        return call(statistics.top_along, self, k, axis, largest=largest, sorted=sorted)

    @in_ops(first="input_x")
    def top_k(self, k: Int, sorted: bool = True) -> Any:
        return call(reductions.top_k, self, k, sorted=sorted)
