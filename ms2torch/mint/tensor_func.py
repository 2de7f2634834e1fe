"""mint's functions whose arguments need work."""

from typing import Any

from ms2torch import ops
from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Int, Ints, Operand, Sizes
from ms2torch.core.methods.as_functions import first_input
from ms2torch.core.methods.reductions import extreme
from ms2torch.core.methods.shapes import given_sizes
from ms2torch.core.random.generators import Generator
from ms2torch.core.random.seeding import stream_of
from ms2torch.core.tensor import Tensor
from ms2torch.mint.generated import randn
from ops_map.arrays import creation, searching
from ops_map.random import variates

__all__ = [
    "add", "addr_", "all", "any", "bmm", "empty", "empty_like", "full", "item", "max", "mean",
    "meshgrid", "min", "normal", "prod", "randint", "randint_like", "repeat_interleave", "squeeze",
    "sub", "sum", "where",
]  # fmt: skip


def add(input: Any, other: Operand, *, alpha: Any = 1) -> Tensor:
    return ops.AddExt()(input, other, alpha)


def sub(input: Tensor, other: Operand, *, alpha: Any = 1) -> Tensor:
    return ops.SubExt()(input, other, alpha)


def addr_(
    input: Tensor, vec1: Tensor, vec2: Tensor, beta: Operand = 1, alpha: Operand = 1
) -> Tensor:
    return input.copy_(input.addr(vec1, vec2, beta, alpha))


def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    return ops.bmm(input, mat2)


def sum(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: mstype.Type | None = None,
) -> Any:
    return ops.SumExt()(input, dim, keepdim, dtype)


def mean(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: mstype.Type | None = None,
) -> Any:
    return Tensor.mean(input, dim, keepdim, dtype=dtype)


def prod(
    input: Tensor,
    dim: Ints | None = None,
    keepdim: bool = False,
    *,
    dtype: mstype.Type | None = None,
) -> Any:
    return Tensor.prod(input, dim, keepdim, dtype)


def all(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Any:
    return Tensor.all(input.bool(), dim, keepdim)


def any(input: Tensor, dim: Ints | None = None, keepdim: bool = False) -> Any:
    return Tensor.any(input.bool(), dim, keepdim)


def _extreme(name: str, x: Tensor, dim: Int | None, keepdim: bool) -> Any:
    if not isinstance(keepdim, bool) or (dim is None and keepdim):
        raise located(TypeError, f"{name}: 'keepdim' must be a bool, and needs a 'dim'.")
    return extreme(
        first_input(name, x), name == "max", dim, keepdim, return_indices=dim is not None
    )


def max(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    if other is not None or isinstance(dim, Tensor):
        return ops.maximum(input, dim if other is None else other)
    return _extreme("max", input, dim, keepdim)


def min(input: Tensor, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    if other is not None or isinstance(dim, Tensor):
        return ops.minimum(input, dim if other is None else other)
    return _extreme("min", input, dim, keepdim)


def where(condition: Tensor, input: Tensor | None = None, other: Any = None) -> Any:
    return (
        call(searching.true_places, condition)
        if input is None
        else ops.where(condition, input, other)
    )


def squeeze(input: Tensor, dim: Ints) -> Any:
    axes = (dim,) if isinstance(dim, int) else dim
    axes = tuple([axis for axis in axes if input.ndim and input.shape[axis] == 1])
    return input.squeeze(axes) if axes else input


def meshgrid(*tensors: Tensor, indexing: str | None = None) -> Any:
    return ops.meshgrid(*given_sizes(tensors), indexing=indexing or "ij")


def repeat_interleave(
    input: Tensor, repeats: Ints, dim: Ints | None = None, *, output_size: Sizes | None = None
) -> Any:
    return Tensor.repeat_interleave(input, repeats, dim, output_size=output_size)


def item(input: Tensor) -> Any:
    return input._number("value")


def full(size: Any, fill_value: Operand, *, dtype: mstype.Type | None = None) -> Any:
    if isinstance(fill_value, Tensor):
        return fill_value.detach().astype(dtype or fill_value.dtype).broadcast_to(size).copy()
    return call(creation.full_ext, size, fill_value, dtype)


def empty(
    *size: Ints,
    dtype: mstype.Type | None = None,
    device: str | None = None,
    pin_memory: bool = False,
) -> Any:
    """Zeros, on the one device that the program runs on."""
    return call(creation.empty, given_sizes(size), dtype, device)


def empty_like(
    input: Tensor,
    *,
    dtype: mstype.Type | None = None,
    device: str | None = None,
    pin_memory: bool = False,
) -> Any:
    return empty(input.shape, dtype=dtype or input.dtype, device=device)


def randint(
    *args: object,
    generator: Generator | None = None,
    dtype: mstype.Type | None = None,
    device: str | None = None,
    **named: object,
) -> Any:
    """`(high, size)` or `(low, high, size)`."""
    given = [*args, *[named.pop(key) for key in ("low", "high", "size") if key in named]]
    given = [0, *given] if len(given) == 2 else given
    if named or len(given) != 3:
        raise located(TypeError, "randint takes (high, size) or (low, high, size).")
    return call(variates.randint, *given, stream_of(generator), dtype, device)


def randint_like(
    input: Tensor,
    *bounds: int,
    dtype: mstype.Type | None = None,
    device: str | None = None,
    **named: Any,
) -> Any:
    return randint(*bounds, size=input.shape, dtype=dtype or input.dtype, device=device, **named)


def normal(
    mean: Operand = 0.0,
    std: Operand = 1.0,
    size: Ints | None = None,
    generator: Generator | None = None,
) -> Any:
    if isinstance(mean, Tensor) or isinstance(std, Tensor):
        return call(variates.normal, mean, std, stream_of(generator))
    return randn(size, generator=generator) * std + mean
