"""Sums of products over chosen axes."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map import shortcuts
from ops_map.arrays.shapes import transpose
from ops_map.checks import (
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_tensors,
    normalize_axes,
    normalize_axis,
)
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, INTEGERS, WIDE_UNSIGNED, is_inexact, promote_all
from ops_map.linalg.integer_products import einsum_terms, multilinear
from ops_map.math.arithmetic import mul, of_widened
from ops_map.registry import operation, primitive
from ops_map.signatures import Ints, Many


def _expect_floats(x: Tensor, y: Tensor) -> None:
    expect_dtype(x, "x1", FLOATS)
    expect_same_dtype(x, y)


def _expect_contractible(x: Tensor, left: Sequence[int], y: Tensor, right: Sequence[int]) -> None:
    if [x.shape[i] for i in left] != [y.shape[i] for i in right]:
        raise ValueError(
            f"axes {tuple(left)} of shape {tuple(x.shape)} do not match "
            f"axes {tuple(right)} of shape {tuple(y.shape)}."
        )


@operation("tensor_dot", ops="tensor_dot(x1, x2, axes)")
def tensor_dot(x: Tensor, y: Tensor, *, axes: Any) -> Tensor:
    """The summed axes are flattened, so their sizes may also match in reverse order."""
    _expect_floats(x, y)
    if isinstance(axes, int):
        if not 0 <= axes <= min(x.ndim, y.ndim):
            raise ValueError(f"{axes} axes cannot be summed over.")
        axes = (tuple(range(x.ndim - axes, x.ndim)), tuple(range(axes)))
    if len(axes) != 2:
        raise ValueError(f"'axes' must be an int or a pair, but is {axes}.")
    left, right = normalize_axes(axes[0], x), normalize_axes(axes[1], y)
    sizes = [x.shape[i] for i in left]
    if sizes[::-1] != [y.shape[i] for i in right]:
        _expect_contractible(x, left, y, right)
    rows = x.movedim(left, tuple(range(-len(left), 0)))
    columns = y.movedim(right, tuple(range(len(right))))
    return torch.tensordot(rows, columns.reshape((*sizes, *columns.shape[len(right) :])), len(left))


@operation("dot", ops="dot(input|x1, other|x2)")
def dot(x: Tensor, y: Tensor) -> Tensor:
    expect_rank(x, "x1", 2, 8)
    expect_rank(y, "x2", 2, 8)
    return tensor_dot(x, y, axes=(-1, -2))


@operation("batch_dot", ops="batch_dot(x1, x2, axes=None)")
def batch_dot(x: Tensor, y: Tensor, *, axes: Any) -> Tensor:
    """The first axis is the batch. A result with no other axis gets one of size 1."""
    _expect_floats(x, y)
    expect_rank(x, "x1", 2, 8)
    expect_rank(y, "x2", 2, 8)
    axes = (-1, -1 if y.ndim == 2 else -2) if axes is None else axes
    axes = (axes, axes) if isinstance(axes, int) else axes
    if not isinstance(axes, (tuple, list)) or len(axes) != 2:
        raise ValueError(f"'axes' must be an int or a pair, but is {axes!r}.")
    left, right = normalize_axis(axes[0], x), normalize_axis(axes[1], y)
    if left == 0 or right == 0:
        raise ValueError("the batch axis cannot be summed over.")
    _expect_contractible(x, (0, left), y, (0, right))
    rows, columns = x.movedim(left, -1), y.movedim(right, 1)
    batch, inner = x.shape[0], x.shape[left]
    product = torch.bmm(rows.reshape(batch, -1, inner), columns.reshape(batch, inner, -1))
    return product.reshape((batch, *(rows.shape[1:-1] + columns.shape[2:] or (1,))))


@operation("outer", mint="outer(input, vec2)")
def outer(x: Tensor, y: Tensor) -> Tensor:
    expect_rank(x, "input", 1)
    expect_rank(y, "vec2", 1)
    return mul(x.unsqueeze(1), y)


@primitive("Einsum")
def einsum(x: Sequence[Tensor], *, equation: str) -> Tensor:
    expect_tensors(x, "operands")
    factors = promote_all(x)
    if is_inexact(factors[0].dtype):
        return torch.einsum(equation, *factors)
    terms = einsum_terms(equation, factors)
    return multilinear(lambda *each: torch.einsum(equation, *each), factors, terms)


@primitive("Ger")
def ger(x1: Tensor, x2: Tensor) -> Tensor:
    return outer(x1, x2)


@primitive("ConjugateTranspose")
def conjugate_transpose(x: Tensor, perm: Ints) -> Tensor:
    return torch.conj_physical(transpose(x, perm)).clone()


@primitive("Cross")
def cross(x1: Tensor, x2: Tensor, *, dim: int = -65530) -> Tensor:
    """By default, along the first axis of size 3."""
    if dim == -65530 and 3 not in x1.shape:
        raise ValueError(f"no axis of shape {tuple(x1.shape)} has the size 3.")
    axis = list(x1.shape).index(3) if dim == -65530 else dim
    return of_widened(lambda a, b: torch.linalg.cross(a, b, dim=axis), x1, x2)


@primitive("EinsumGrad", differentiable=False)
def einsum_grad(x: Sequence[Tensor], dy: Tensor | Sequence[Tensor], *, equation: str) -> Many:
    dy = dy if isinstance(dy, Tensor) else dy[0]
    return pullback(lambda *given: einsum(given, equation=equation), dy, *x)


@operation("BiDense")
def bilinear_form(x1: Tensor, x2: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    expect_same_dtype(x1, weight)
    expect_same_dtype(x2, weight)
    if x1.shape[:-1] != x2.shape[:-1] or x1.shape[-1:] + x2.shape[-1:] != weight.shape[1:]:
        raise ValueError(
            f"inputs of shapes {tuple(x1.shape)} and {tuple(x2.shape)} do not fit.\n"
            f"They must differ only in their last axes, of sizes {tuple(weight.shape[1:])}."
        )
    return F.bilinear(x1, x2, weight, bias)


@operation("addbmm", hosted=INTEGERS, ops="addbmm", method="addbmm", mint="addbmm")
def addbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    if batch1.ndim != 3 or batch2.ndim != 3:  # MindSpore sums the product's first axis anyway.
        return beta * input + alpha * (batch1 @ batch2).sum(0).to(batch1.dtype)
    return torch.addbmm(input, batch1, batch2, beta=beta, alpha=alpha)


@operation("inner", hosted=INTEGERS, ops="inner", method="inner")
def inner(input: Tensor, other: Tensor) -> Tensor:
    return torch.inner(input, other)


@operation("kron", hosted=WIDE_UNSIGNED, ops="kron(input|x, other|y)")
def kron(input: Tensor, other: Tensor) -> Tensor:
    """torch's takes views that the strides of its inputs may not allow."""
    return torch.kron(input.contiguous(), other.contiguous())


@operation("mv", hosted=INTEGERS, ops="mv(mat, vec)", method="mv", mint="mv")
def mv(input: Tensor, vec: Tensor) -> Tensor:
    return torch.mv(input, vec)


@operation("vecdot", ops="vecdot(x, y, *, axis=-1)")
def vecdot(x: Tensor, y: Tensor, *, axis: int = -1) -> Tensor:
    return torch.linalg.vecdot(x, y, dim=axis)


@operation("bidense", hosted=INTEGERS, ops="bidense")
def bilinear(input1: Tensor, input2: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return F.bilinear(input1, input2, weight, bias=bias)


@operation("addmm", hosted=INTEGERS, mint="addmm")
def addmm(
    input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    return torch.addmm(input, mat1, mat2, beta=beta, alpha=alpha)


@operation("addmv", hosted=INTEGERS, mint="addmv")
def addmv(input: Tensor, mat: Tensor, vec: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    return torch.addmv(input, mat, vec, beta=beta, alpha=alpha)


@operation("baddbmm", hosted=INTEGERS, mint="baddbmm")
def baddbmm(
    input: Tensor, batch1: Tensor, batch2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    return torch.baddbmm(input, batch1, batch2, beta=beta, alpha=alpha)


@operation("dot", hosted=INTEGERS, mint="dot")
def dot_ext(input: Tensor, other: Tensor) -> Tensor:
    return torch.dot(input, other)


@operation("vdot", hosted=INTEGERS, mint="vdot")
def vdot(input: Tensor, other: Tensor) -> Tensor:
    return torch.vdot(input, other)


@operation("linear", hosted=INTEGERS, mint_nn="linear")
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if shortcuts.widens(input, weight, bias) and not shortcuts.is_one_row(input, weight):
        return shortcuts.in_float32(F.linear, input, weight, bias)
    if shortcuts.takes_shortcuts(input) and shortcuts.suits_onednn(input, weight, bias):
        return shortcuts.linear(input, weight, bias)
    return F.linear(input, weight, bias=bias)


@operation("cross", ops="cross", method="cross")
def cross_ext(input: Tensor, other: Tensor, dim: int | None = None) -> Tensor:
    """By default, along the first axis of size 3."""
    if dim is None and 3 not in input.shape:
        raise ValueError(f"no axis of shape {tuple(input.shape)} has the size 3.")
    dim = list(input.shape).index(3) if dim is None else dim
    return torch.linalg.cross(input.movedim(dim, -1), other.movedim(dim, -1)).movedim(-1, dim)
