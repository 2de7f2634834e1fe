"""Arithmetic, reductions and products."""

import string
from collections.abc import Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Ints, Number, Operand
from ms2torch.core.methods.reductions import extreme, located_extreme
from ms2torch.core.old_keywords import also
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ms2torch.ops.function.generated import cast
from ops_map.generations import means_old
from ops_map.linalg import contractions, products
from ops_map.numpy import creation

__all__ = [
    "argmax", "argmin", "count_nonzero", "cumprod", "cumsum", "div", "divide", "einsum", "matmul",
    "max", "min", "std", "std_mean", "subtract", "sum", "trace", "vander", "var_mean",
]  # fmt: skip


def sum(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: mstype.Type | None = None,
) -> Any:
    return Tensor.sum(input, dim, dtype, keepdim)


def _extreme(largest: bool, x: Tensor, axis: Ints | None, keepdims: bool, **keywords: Any) -> Any:
    if axis is None and means_old("extreme_axis"):
        axis = 0
    if keywords.keys() - {"keep_dims"}:
        return extreme(x, largest, axis, keepdims, return_indices=True, **keywords)
    return located_extreme(x, largest, axis, keywords.get("keep_dims", keepdims))


def max(input: Tensor, axis: Ints | None = None, keepdims: bool = False, **keywords: object) -> Any:
    return _extreme(True, input, axis, keepdims, **keywords)


def min(input: Tensor, axis: Ints | None = None, keepdims: bool = False, **keywords: object) -> Any:
    return _extreme(False, input, axis, keepdims, **keywords)


def _arg_axis(x: Tensor, axis: Ints | None) -> Any:
    return -1 if axis is None and x.ndim > 1 and means_old("extreme_axis") else axis


@also(x="input")
def argmax(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    axis: Ints | None = None,
    output_type: mstype.Type | None = None,
) -> Any:
    if isinstance(keepdim, mstype.Type):
        keepdim, output_type = False, keepdim
    found = Tensor.argmax(input, _arg_axis(input, axis if dim is None else dim), keepdim)
    return found if output_type is None else found.astype(output_type)


@also(x="input")
def argmin(input: Tensor, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    return Tensor.argmin(input, _arg_axis(input, axis), keepdims)


def _std_and_mean(
    x: Tensor, axis: Ints = (), unbiased: bool = True, keep_dims: bool = False
) -> Any:
    return x.std(axis, unbiased, keep_dims), x.mean(axis, keep_dims)


def std(input: Tensor, *args: Any, **keywords: Any) -> Any:
    named_old = "unbiased" in keywords or "keep_dims" in keywords
    if named_old or (not keywords.keys() - {"axis"} and means_old("std_pair")):
        return _std_and_mean(input, *args, **keywords)
    return Tensor.std(input, *args, **keywords)


def trace(input: Tensor) -> Tensor:
    """Unlike the method, this keeps an integer's dtype."""
    return Tensor.trace(input).astype(input.dtype)


def _subscripts(labels: Sequence[Any]) -> str:
    if any(label is not ... and label not in range(52) for label in labels):
        raise located(ValueError, f"einsum: a subscript of {labels} lies outside 0 to 51.")
    letters = string.ascii_uppercase + string.ascii_lowercase
    return "".join(["..." if label is ... else letters[label] for label in labels])


def einsum(equation: str | Tensor, *operands: Any) -> Tensor:
    """In place of an equation, each operand may be followed by the numbers of its axes."""
    if isinstance(equation, Tensor):
        given: Sequence[Any] = (equation, *operands)
        result = ""
        if len(given) % 2:
            given, result = given[:-1], "->" + _subscripts(given[-1])
        operands = tuple(given[::2])
        equation = ",".join([_subscripts(labels) for labels in given[1::2]]) + result
    if len(operands) == 1 and isinstance(operands[0], (tuple, list)):
        operands = tuple(operands[0])
    return call(contractions.einsum, operands, equation=equation)


def subtract(input: Operand, other: Operand, *, alpha: Number = 1) -> Tensor:
    return Tensor.sub(input, other, alpha=alpha)  # type: ignore[arg-type]


def count_nonzero(
    x: Tensor, axis: Ints = (), keep_dims: bool = False, dtype: mstype.Type = mstype.int32
) -> Tensor:
    return Tensor.count_nonzero(x, axis, keep_dims, dtype)


@also(x="input", y="other")
def div(input: Any, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
    return Tensor.div(input, other, rounding_mode=rounding_mode)


divide = div


@also(x1="input", x2="other")
def matmul(input: Tensor, other: Operand, dtype: mstype.Type | None = None) -> Tensor:
    product = call(products.matmul, input, other)
    return product if dtype is None else cast(product, dtype)


def cumsum(x: Tensor, axis: Any, dtype: mstype.Type | None = None) -> Tensor:
    return P.CumSum()(x if dtype is None else cast(x, dtype), axis)


def cumprod(input: Tensor, dim: Ints, dtype: mstype.Type | None = None) -> Any:
    return Tensor.cumprod(input, dim, dtype)


def vander(x: Tensor, N: int | None = None) -> Tensor:
    x = x if x.is_floating_point() or x.is_complex() else x.long()
    return call(creation.vander, x, N)[:, :N]  # There, an N of 0 means all columns.


def var_mean(input: Tensor, axis: Ints | None = None, ddof: int = 0, keepdims: bool = False) -> Any:
    return input.var(axis, ddof, keepdims), input.mean(axis, keepdims)


def std_mean(input: Tensor, axis: Ints | None = None, ddof: int = 0, keepdims: bool = False) -> Any:
    return input.std(axis, ddof, keepdims), input.mean(axis, keepdims)
