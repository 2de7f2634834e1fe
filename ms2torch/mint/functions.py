"""mint's functions. Each is an operation that `ops` has too, or else torch's own."""

from typing import Any

from ms2torch import ops
from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.tables import define
from ms2torch.core.tensor import Tensor
from ms2torch.core.tensor_methods import given_sizes

#: These mean what `ops`' functions of the same name do.
_AS_IN_OPS = """
    abs bitwise_and bitwise_or bitwise_xor bmm cdist cross div divide einsum eq floor_divide fmod
    ge greater greater_equal gt isfinite isinf isnan le less less_equal logical_and logical_not
    logical_or lt matmul maximum minimum mm mul ne neg negative not_equal pow remainder square
"""
_PLAIN = """
    acos(input); acosh(input); addbmm(input, batch1, batch2, *, beta=1, alpha=1)
    addcdiv(input, tensor1, tensor2, *, value=1); addmm(input, mat1, mat2, *, beta=1, alpha=1)
    addmv(input, mat, vec, *, beta=1, alpha=1)
    allclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False)
    amax(input, dim=(), keepdim=False); amin(input, dim=(), keepdim=False); arccos(input)
    arccosh(input); arcsin(x); arcsinh(input); arctan(input); arctan2(input, other); arctanh(input)
    argmax(input, dim=None, keepdim=False); argmin(input, dim=None, keepdim=False)
    argsort(input, dim=-1, descending=False, stable=False); asin(input); asinh(input); atan(input)
    atan2(input, other); atanh(input); baddbmm(input, batch1, batch2, *, beta=1, alpha=1)
    bernoulli(input, *, generator=None); bincount(input, weights=None, minlength=0)
    bitwise_not(input); cat(tensors, dim=0); ceil(input); clamp(input, min=None, max=None)
    clone(input); concat(tensors, dim=0); cos(input); cosh(input); cummax(input, dim)
    cummin(input, dim); cumprod(input, dim, dtype=None); cumsum(input, dim, dtype=None)
    diag(input, diagonal=0); diff(input, n=1, dim=-1, prepend=None, append=None); dot(input, other)
    dstack(tensors); erf(input); erfc(input); erfinv(input); exp(input); exp2(input); expm1(input)
    flip(input, dims); float_power(input, exponent); floor(input); frac(input)
    full_like(input, fill_value, *, dtype=None); gather(input, dim, index); gcd(input, other)
    histc(input, bins=100, min=0, max=0); hstack(tensors)
    index_add(input, dim, index, source, *, alpha=1); index_select(input, dim, index)
    inverse(input); isclose(input, other, rtol=1e-05, atol=1e-08, equal_nan=False); isneginf(input)
    lerp(input, end, weight); log(input); log10(input); log1p(input); log2(input)
    logaddexp(input, other); logaddexp2(input, other); logical_xor(input, other)
    logsumexp(input, dim, keepdim=False); masked_select(input, mask)
    median(input, dim=None, keepdim=False)
    multinomial(input, num_samples, replacement=False, *, generator=None); mv(input, vec)
    nan_to_num(input, nan=None, posinf=None, neginf=None); nonzero(input, *, as_tuple=False)
    ones_like(input, *, dtype=None); outer(input, vec2); polar(abs, angle)
    rand_like(input, *, dtype=None); randn_like(input, *, dtype=None)
    reciprocal(input)
    roll(input, shifts, dims=None); rsqrt(input); scatter(input, dim, index, src)
    scatter_add(input, dim, index, src)
    searchsorted(sorted_sequence, values, *, out_int32=False, right=False, side=None, sorter=None)
    sigmoid(input); sign(input); sin(input); sinc(input); sinh(input); sqrt(input)
    stack(tensors, dim=0); std(input, dim=None, *, correction=1, keepdim=False)
    std_mean(input, dim=None, *, correction=1, keepdim=False); take(input, index); tan(input)
    tanh(input); tile(input, dims); topk(input, k, dim=-1, largest=True, sorted=True); trace(input)
    triangular_solve(b, A, upper=True, transpose=False, unitriangular=False)
    tril(input, diagonal=0); triu(input, diagonal=0)
    unique_consecutive(input, return_inverse=False, return_counts=False, dim=None)
    var(input, dim=None, *, correction=1, keepdim=False)
    var_mean(input, dim=None, *, correction=1, keepdim=False); vdot(input, other)
    xlogy(input, other); zeros_like(input, *, dtype=None)
    addcmul(input, tensor1, tensor2, *, value=1); clip(input, min=None, max=None); fix(input)
    equal(input, other); trunc(input); round(input, *, decimals=0); count_nonzero(input, dim=None)
    unique(input, sorted=True, return_inverse=False, return_counts=False, dim=None)
    sort(input, *, dim=-1, descending=False, stable=True); softmax(input, dim, *, dtype=None)
    kthvalue(input, k, dim=-1, keepdim=False); norm(input, p="fro", dim=None, keepdim=False, *,
        dtype=None)
    _where(condition) = where
    _normal(mean, std, *, generator=None) = normal
    _nansum(input, dim=None, keepdim=False, dtype=None) = nansum
"""
_VIEWS = """
    broadcast_to(input, shape); chunk(input, chunks, dim=0); imag(input)
    narrow(input, dim, start, length); permute(input, dims); ravel(input); real(input)
    select(input, dim, index); split(tensor, split_size_or_sections, dim=0)
    swapaxes(input, axis0, axis1); transpose(input, dim0, dim1); unbind(input, dim=0)
    unsqueeze(input, dim)
    flatten(input, start_dim=0, end_dim=-1); reshape(input, shape); t(input)
"""
_NEW = """
    _arange(start, end, step, *, dtype=None) = arange; _eye(n, m, *, dtype=None) = eye
    _full(size, value, *, dtype=None) = full; ones(size, *, dtype=None)
    zeros(size, *, dtype=None)
    linspace(start, end, steps, *, dtype=None); randperm(n, *, generator=None, dtype=int64)
    _rand(size, *, generator=None, dtype=None) = rand; _randn(size, *, generator=None,
        dtype=None) = randn
    _randint(low, high, size, *, generator=None, dtype=None) = randint
"""
_TORCH: dict[str, Any] = globals()
_TORCH.update({name: getattr(ops, name) for name in _AS_IN_OPS.split()})
define(_TORCH, _PLAIN)
define(_TORCH, _VIEWS, view=True)
define(_TORCH, _NEW, creates=True)


def add(input: Any, other: Any, *, alpha: Any = 1) -> Any:
    return ops.AddExt()(input, other, alpha)


def sub(input: Any, other: Any, *, alpha: Any = 1) -> Any:
    return ops.SubExt()(input, other, alpha)


def sum(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    return ops.SumExt()(input, dim, keepdim, dtype)


def nansum(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    return _TORCH["_nansum"](input, dim, keepdim, dtype)


def mean(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    return Tensor.mean(input, dim, keepdim, dtype=dtype)


def prod(input: Any, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Any:
    return Tensor.prod(input, dim, keepdim, dtype)


def all(input: Any, dim: Any = None, keepdim: bool = False) -> Any:
    return Tensor.all(input.bool(), dim, keepdim)


def any(input: Any, dim: Any = None, keepdim: bool = False) -> Any:
    return Tensor.any(input.bool(), dim, keepdim)


def max(input: Any, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    if other is not None or isinstance(dim, Tensor):
        return ops.maximum(input, dim if other is None else other)
    return Tensor.max(input) if dim is None else Tensor.max(input, dim=dim, keepdim=keepdim)


def min(input: Any, dim: Any = None, keepdim: bool = False, *, other: Any = None) -> Any:
    if other is not None or isinstance(dim, Tensor):
        return ops.minimum(input, dim if other is None else other)
    return Tensor.min(input) if dim is None else Tensor.min(input, dim=dim, keepdim=keepdim)


def where(condition: Any, input: Any = None, other: Any = None) -> Any:
    return _TORCH["_where"](condition) if input is None else ops.where(condition, input, other)


def squeeze(input: Any, dim: Any) -> Any:
    axes = (dim,) if isinstance(dim, int) else dim
    axes = tuple([axis for axis in axes if input.ndim and input.shape[axis] == 1])
    return input.squeeze(axes) if axes else input


def meshgrid(*tensors: Any, indexing: str | None = None) -> Any:
    return ops.meshgrid(*given_sizes(tensors), indexing=indexing or "ij")


def repeat_interleave(input: Any, repeats: Any, dim: Any = None, *, output_size: Any = None) -> Any:
    return Tensor.repeat_interleave(input, repeats, dim, output_size=output_size)


def item(input: Any) -> Any:
    return input._number("value")


def arange(start: Any = 0, end: Any = None, step: Any = 1, *, dtype: Any = None) -> Any:
    return _TORCH["_arange"](*((0, start) if end is None else (start, end)), step, dtype=dtype)


def full(size: Any, fill_value: Any, *, dtype: Any = None) -> Any:
    if isinstance(fill_value, Tensor):
        return ops.broadcast_to(fill_value.astype(dtype or fill_value.dtype), tuple(size)).copy()
    return _TORCH["_full"](size, fill_value, dtype=dtype)


def eye(n: int, m: int | None = None, dtype: Any = None) -> Any:
    return _TORCH["_eye"](n, n if m is None else m, dtype=dtype)


def _expect_here(device: Any) -> None:
    if device is not None and str(device).lower() not in ("cpu", "ascend", "npu", "gpu"):
        raise located(ValueError, f"'device' must be CPU, GPU or Ascend, not {device!r}.")


def empty(*size: Any, dtype: Any = None, device: Any = None, pin_memory: bool = False) -> Any:
    """Zeros, on the one device that the program runs on."""
    _expect_here(device)
    return ops.zeros(given_sizes(size), dtype or mstype.float32)


def empty_like(
    input: Any, *, dtype: Any = None, device: Any = None, pin_memory: bool = False
) -> Any:
    return empty(input.shape, dtype=dtype or input.dtype, device=device)


def rand(*size: Any, generator: Any = None, dtype: Any = None) -> Any:
    return _TORCH["_rand"](given_sizes(size), generator=generator, dtype=dtype)


def randn(*size: Any, generator: Any = None, dtype: Any = None) -> Any:
    return _TORCH["_randn"](given_sizes(size), generator=generator, dtype=dtype)


def randint(*args: Any, generator: Any = None, dtype: Any = None, **named: Any) -> Any:
    """`(high, size)` or `(low, high, size)`."""
    given = [*args, *[named.pop(key) for key in ("low", "high", "size") if key in named]]
    given = [0, *given] if len(given) == 2 else given
    return _TORCH["_randint"](*given, generator=generator, dtype=dtype, **named)


def randint_like(input: Any, *bounds: Any, dtype: Any = None, **named: Any) -> Any:
    return randint(*bounds, size=input.shape, dtype=dtype or input.dtype, **named)


def normal(mean: Any = 0.0, std: Any = 1.0, size: Any = None, generator: Any = None) -> Any:
    if isinstance(mean, Tensor) or isinstance(std, Tensor):
        return _TORCH["_normal"](mean, std, generator=generator)
    return randn(size, generator=generator) * std + mean


__all__ = [
    name
    for name, value in list(_TORCH.items())
    if name in _AS_IN_OPS.split()
    or (name[0] != "_" and getattr(value, "__module__", "") == __name__)
]
