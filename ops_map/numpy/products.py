"""`mindspore.numpy`'s products of vectors and matrices, convolutions and polynomials."""

import math
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import (
    as_int,
    as_shape,
    expect_rank,
    expect_same_dtype,
    normalize_axes,
    normalize_axis,
)
from ops_map.dtypes import as_inexact, is_inexact, widen
from ops_map.environment import environment
from ops_map.linalg import products
from ops_map.math import arithmetic
from ops_map.math.unary import neg
from ops_map.numpy.arranging import concatenate
from ops_map.numpy.arrays import Arrays, common, rows_of
from ops_map.numpy.creation import full, identity
from ops_map.numpy.elementwise import multiply
from ops_map.registry import operation, primitive
from ops_map.signatures import Int, Ints, one_of
from ops_map.surrogates import at_least_float32


@operation("numpy.tensordot", numpy="tensordot")
def tensordot(a: Tensor, b: Tensor, axes: Ints = 2) -> Tensor:
    """It goes through `matmul`, which takes integers on every device."""
    pair: Any = axes
    if isinstance(axes, int) and 0 <= axes <= min(a.ndim, b.ndim):
        pair = (tuple(range(a.ndim - axes, a.ndim)), tuple(range(axes)))
    if not isinstance(pair, (tuple, list)) or len(pair) != 2:
        raise ValueError(f"'axes' must count axes of both inputs or be a pair, but is {axes}.")
    left, right = normalize_axes(pair[0], a), normalize_axes(pair[1], b)
    sizes = [a.shape[i] for i in left]
    if sizes != [b.shape[i] for i in right]:
        raise ValueError(
            f"axes {left} of shape {tuple(a.shape)} do not match "
            f"axes {right} of shape {tuple(b.shape)}."
        )
    rows = a.movedim(left, tuple(range(a.ndim - len(left), a.ndim)))
    columns = b.movedim(right, tuple(range(len(right))))
    front, back, inner = rows.shape[: a.ndim - len(left)], columns.shape[len(right) :], sizes
    rows = rows.reshape(math.prod(front), math.prod(inner))
    columns = columns.reshape(math.prod(inner), math.prod(back))
    return products.matmul(rows, columns).reshape((*front, *back))


@operation("numpy.dot", numpy="dot")
def dot(a: Tensor, b: Tensor) -> Tensor:
    return tensordot(a, b, (-1, max(b.ndim - 2, 0))) if a.ndim and b.ndim else multiply(a, b)


@operation("numpy.inner", numpy="inner")
def inner(a: Tensor, b: Tensor) -> Tensor:
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else multiply(a, b)


@operation("numpy.outer", numpy="outer")
def outer(a: Tensor, b: Tensor) -> Tensor:
    return multiply(a.flatten().unsqueeze(1), b.flatten())


@operation("numpy.kron", numpy="kron")
def kron(a: Tensor, b: Tensor) -> Tensor:
    a, b = common(a, b)
    return torch.kron(*[widen(x, modular=True).contiguous() for x in (a, b)]).to(a.dtype)


@operation("numpy.multi_dot", numpy="multi_dot")
def multi_dot(arrays: Arrays) -> Tensor:
    factors = common(*rows_of(arrays))
    if len(factors) < 2:
        raise ValueError("at least two arrays are needed, but one was given.")
    if len(factors) == 2:
        return dot(*factors)
    for i, factor in enumerate(factors):
        expect_rank(factor, "arrays", 1 if i in (0, len(factors) - 1) else 2, 2)
        if i and factor.shape[0] != factors[i - 1].shape[-1]:
            raise ValueError(f"the shapes {[tuple(f.shape) for f in factors]} do not chain.")
    if is_inexact(factors[0].dtype):
        return torch.linalg.multi_dot(factors)
    return dot(factors[0], multi_dot(factors[1:]))


@operation("numpy.matrix_power", numpy="matrix_power")
def matrix_power(a: Tensor, n: int) -> Tensor:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"'a' must hold square matrices, but has shape {tuple(a.shape)}.")
    if as_int(n, "n") < 0:
        raise ValueError(f"'n' must not be negative, but is {n}.")
    if is_inexact(a.dtype):
        return torch.linalg.matrix_power(a, n)
    if n == 0:
        return full(tuple(a.shape), identity(a.shape[-1], a.dtype))
    even = matrix_power(products.matmul(a, a), n // 2)
    return products.matmul(even, a) if n % 2 else even


@operation("numpy.cross", numpy="cross")
def cross(
    a: Tensor, b: Tensor, axisa: Int = -1, axisb: Int = -1, axisc: Int = -1, axis: Int | None = None
) -> Tensor:
    """A vector of two lies in the plane z = 0, and two of those give only z."""
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = common(a.movedim(normalize_axis(axisa, a), -1), b.movedim(normalize_axis(axisb, b), -1))
    if a.shape[-1:] not in ((2,), (3,)) or b.shape[-1:] not in ((2,), (3,)):
        raise ValueError(f"vectors need 2 or 3 elements, not {a.shape[-1:]} and {b.shape[-1:]}.")
    spatial = [F.pad(widen(x, modular=True), (0, 3 - x.shape[-1])) for x in (a, b)]
    product = torch.linalg.cross(*torch.broadcast_tensors(*spatial)).to(a.dtype)
    if a.shape[-1] == b.shape[-1] == 2:
        return product[..., 2].contiguous()
    return product.movedim(-1, normalize_axis(axisc, product))


def _slide(a: Tensor, v: Tensor, mode: str) -> Tensor:
    """The sums of products as `v` slides along `a`, which is at least as long."""
    size = v.shape[0]
    margins = {"valid": (0, 0), "same": (size // 2, (size - 1) // 2), "full": (size - 1, size - 1)}
    padded = F.pad(a, margins[one_of("valid", "same", "full")("mode", mode)])
    return F.conv1d(padded.reshape(1, 1, -1), v.reshape(1, 1, -1)).flatten()


def _signals(a: Tensor, v: Tensor) -> list[Tensor]:
    """Both as vectors, in a float that keeps integers exact."""
    if a.ndim > 1 or v.ndim > 1 or not a.numel() or not v.numel():
        raise ValueError(
            f"two vectors with elements are needed, not {tuple(a.shape)} and {tuple(v.shape)}."
        )
    if is_inexact(a.dtype):
        return [at_least_float32(x.flatten()) for x in (a, v)]
    return [x.flatten().to(environment.widest_float) for x in (a, v)]


@operation("numpy.convolve", numpy="convolve")
def convolve(a: Tensor, v: Tensor, mode: str = "full") -> Tensor:
    a, v = common(a, v)
    long, short = _signals(*((a, v) if a.numel() >= v.numel() else (v, a)))
    result = _slide(long, short.flip(0), mode)
    return (result if is_inexact(a.dtype) else result.round()).to(a.dtype)


@operation("numpy.correlate", numpy="correlate")
def correlate(a: Tensor, v: Tensor, mode: str = "valid") -> Tensor:
    """Integers give float32, and int64 gives float64."""
    a, v = common(a, v)
    first, second = _signals(a, v.conj())
    if a.numel() >= v.numel():
        result = _slide(first, second, mode)
    else:
        result = _slide(second, first, mode).flip(0)
    return result if a.dtype == torch.int64 else result.to(as_inexact(a).dtype)


@primitive("Correlate")
def correlate_signals(
    a: Tensor, v: Tensor, *, pad_mode: Literal["valid", "same", "full"] = "valid"
) -> Tensor:
    """Integers give float32, and int64 gives float64."""
    expect_same_dtype(a, v)
    return correlate(a, v, pad_mode)


def _coefficients(p: Tensor) -> Tensor:
    expect_rank(p, "a polynomial", 0, 1)
    return p.flatten()


def _powers(p: Tensor, last: int) -> Tensor:
    """One int32 for each coefficient, falling to `last`."""
    return torch.arange(p.shape[0] + last - 1, last - 1, -1, dtype=torch.int32, device=p.device)


@operation("numpy.polyadd", numpy="polyadd")
def polyadd(a1: Tensor, a2: Tensor) -> Tensor:
    size = max(a1.numel(), a2.numel())
    return arithmetic.add(*[F.pad(_coefficients(p), (size - p.numel(), 0)) for p in (a1, a2)])


@operation("numpy.polysub", numpy="polysub")
def polysub(a1: Tensor, a2: Tensor) -> Tensor:
    return polyadd(a1, neg(a2))


@operation("numpy.polymul", numpy="polymul")
def polymul(a1: Tensor, a2: Tensor) -> Tensor:
    return convolve(a1, a2)


@operation("numpy.polyval", numpy="polyval")
def polyval(p: Tensor, x: Tensor) -> Tensor:
    p, x = _coefficients(p), at_least_float32(as_inexact(x))
    return multiply(p, x.unsqueeze(-1) ** _powers(p, 0)).sum(-1)


@operation("numpy.polyder", numpy="polyder")
def polyder(p: Tensor, m: int = 1) -> Tensor:
    p = _coefficients(p).clone()
    for _ in range(as_shape(m, "m")[0]):
        p = multiply(p[:-1], _powers(p[:-1], 1))
    return p


@operation("numpy.polyint", numpy="polyint")
def polyint(p: Tensor, m: int = 1, k: Tensor | None = None) -> Tensor:
    p = _coefficients(p).clone()
    constants = p.new_zeros(1) if k is None else k.flatten()
    constants = constants.expand(as_shape(m, "m")) if constants.shape[0] == 1 else constants
    if constants.shape[0] < m:
        raise ValueError(f"'k' must hold 1 constant or {m}, but holds {constants.shape[0]}.")
    for i in range(as_shape(m, "m")[0]):
        p = concatenate((as_inexact(p) / _powers(p, 1), constants[i : i + 1]))
    return p
