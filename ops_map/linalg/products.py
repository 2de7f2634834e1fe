"""Matrix products, inverses and factors."""

from typing import Annotated, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map import shortcuts
from ops_map.assertions import assert_async
from ops_map.checks import expect_dtype, expect_rank, expect_same_dtype, expect_shape
from ops_map.dtypes import INTEGERS, is_inexact, promote
from ops_map.environment import environment
from ops_map.generations import means_old
from ops_map.linalg.integer_products import multilinear
from ops_map.math.arithmetic import add
from ops_map.math.reductions import reduce_sum
from ops_map.registry import operation, primitive
from ops_map.signatures import NonNegativeInt, PositiveInt, non_negative


def _is_half_on_cpu(x: Tensor) -> bool:
    return x.is_cpu and x.itemsize == 2 and x.is_floating_point()


def _is_compiled_by_rows(x: Tensor, y: Tensor) -> bool:
    """Inductor makes a sum of products of such a batch, and would round each product."""
    is_batch = min(x.ndim, y.ndim) > 2
    return torch.compiler.is_dynamo_compiling() and is_batch and 1 in (x.shape[-2], y.shape[-1])


def _product(x: Tensor, y: Tensor) -> Tensor:
    expect_same_dtype(x, y)
    if x.shape[-1] != y.shape[-2 if y.ndim > 1 else 0]:
        raise ValueError(
            f"shapes {tuple(x.shape)} and {tuple(y.shape)} cannot be multiplied.\n"
            "The first input needs as many columns as the second has rows, after any transpose."
        )
    if x.dtype == torch.int8 and (environment.target == "Ascend" or means_old("int8_product")):
        x, y = x.int(), y.int()
    if shortcuts.widens(x, y) or (_is_half_on_cpu(x) and _is_compiled_by_rows(x, y)):
        return torch.matmul(x.float(), y.float()).to(x.dtype)
    if shortcuts.takes_shortcuts(x) and y.ndim == 2 and shortcuts.suits_onednn(x, y.t()):
        return shortcuts.linear(x, y.t())
    return multilinear(torch.matmul, (x, y), x.shape[-1])


@primitive("MatMul", plain="(x.T if transpose_a else x) @ (y.T if transpose_b else y)")
def mat_mul(
    x: Tensor, y: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    expect_rank(x, "x", 2)
    expect_rank(y, "y", 2)
    return _product(x.mT if transpose_a else x, y.mT if transpose_b else y)


@primitive("BatchMatMul", plain="(x.mT if transpose_a else x) @ (y.mT if transpose_b else y)")
def batch_mat_mul(
    x: Tensor, y: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """Batch axes broadcast on every device; MindSpore does that only on Ascend."""
    expect_rank(x, "x", 2, 8)
    expect_rank(y, "y", 2, 8)
    return _product(x.mT if transpose_a else x, y.mT if transpose_b else y)


@operation("matmul", method="matmul(tensor2)", ufunc="matmul(x1, x2)")
def matmul(x: Tensor, y: Tensor) -> Tensor:
    expect_rank(x, "x", 1, 8)
    expect_rank(y, "y", 1, 8)
    return _product(*promote(x, y))


def _channel_axis(x: Tensor, data_format: str) -> int:
    return x.ndim - 1 if data_format == "NHWC" else 1


@primitive("BiasAdd", instance="bias_add(input_x, bias)")
def bias_add(
    x: Tensor, bias: Tensor, *, data_format: Literal["NCHW", "NHWC", "NCDHW"] = "NCHW"
) -> Tensor:
    """The bias runs along the channel axis, which is axis 1 unless the format is NHWC."""
    expect_rank(x, "x", 2, 5)
    expect_same_dtype(x, bias)
    axis = _channel_axis(x, data_format)
    expect_shape(bias, "bias", (x.shape[axis],))
    return torch.add(x, bias.reshape((-1,) + (1,) * (x.ndim - axis - 1)))


@primitive("BiasAddGrad")
def bias_add_grad(dy: Tensor, *, data_format: Literal["NCHW", "NHWC", "NCDHW"] = "NCHW") -> Tensor:
    expect_rank(dy, "dy", 2, 5)
    channel = _channel_axis(dy, data_format)
    return reduce_sum(dy, [axis for axis in range(dy.ndim) if axis != channel])


@primitive("Dense", ops="dense(input, weight, bias=None)")
def dense(x: Tensor, w: Tensor, b: Tensor | None = None) -> Tensor:
    expect_same_dtype(x, w)
    if x.ndim == 0 or x.shape[-1] != w.shape[-1]:
        raise ValueError(
            f"an input of shape {tuple(x.shape)} does not fit in_channels={w.shape[-1]}.\n"
            f"Give the last axis {w.shape[-1]} elements, or change in_channels."
        )
    if not is_inexact(x.dtype):
        product = _product(x, w.t())
        return product if b is None else add(product, b)
    if shortcuts.widens(x, w, b) and not shortcuts.is_one_row(x, w):
        return shortcuts.in_float32(F.linear, x, w, b)
    if shortcuts.takes_shortcuts(x) and shortcuts.suits_onednn(x, w, b):
        return shortcuts.linear(x, w, b)
    return F.linear(x, w, b)


def _expect_square(x: Tensor) -> None:
    expect_dtype(x, "x", (torch.float32, torch.float64, torch.complex64, torch.complex128))
    if x.ndim < 2 or x.shape[-1] != x.shape[-2]:
        raise ValueError(f"'x' must hold square matrices, but has shape {tuple(x.shape)}.")


@primitive("MatrixInverse")
def matrix_inverse(x: Tensor, *, adjoint: bool = False) -> Tensor:
    """A singular matrix is an error; MindSpore returns meaningless numbers."""
    _expect_square(x)
    inverse, failures = torch.linalg.inv_ex(x.mH if adjoint else x)
    assert_async((failures == 0).all(), "a matrix is singular, so it has no inverse.")
    return inverse.contiguous()


def _diagonal_blocks(x: Tensor, size: int) -> Tensor:
    """The blocks along the diagonal, stacked. A short last one is completed by the identity."""
    expect_rank(x, "x", 2)
    if x.shape[0] <= size:
        return x.unsqueeze(0)
    missing = -x.shape[0] % size
    count = (x.shape[0] + missing) // size
    padded = F.pad(x, (0, missing, 0, missing)).reshape(count, size, count, size)
    added = torch.arange(count * size, device=x.device).reshape(count, size) >= x.shape[0]
    return padded.diagonal(0, 0, 2).movedim(-1, 0) + torch.diag_embed(added.to(x.dtype))


@primitive("Cholesky", ops="cholesky(input_x, upper=False)", method="cholesky(upper=False)")
def cholesky(
    x: Tensor, *, split_dim: Annotated[int | bool, non_negative] = 0, upper: bool = False
) -> Tensor:
    """With `split_dim`, factors the diagonal blocks of that size.

    In 2.x the first argument is `upper`, so a bool there means that.
    """
    _expect_square(x)
    if isinstance(split_dim, bool):
        upper = upper or split_dim
    elif split_dim:
        x = _diagonal_blocks(x, split_dim)
    factor, failures = torch.linalg.cholesky_ex(x, upper=upper)
    assert_async((failures == 0).all(), "a matrix is not positive definite.")
    return factor.contiguous()


@primitive("CholeskyTrsm")
def cholesky_trsm(x: Tensor, *, split_dim: NonNegativeInt = 0) -> Tensor:
    """The inverse of the lower Cholesky factor."""
    factor = cholesky(x, split_dim=split_dim)
    identity = torch.eye(factor.shape[-1], dtype=x.dtype, device=x.device)
    return torch.linalg.solve_triangular(factor, identity, upper=False).contiguous()


@primitive("DetTriangle")
def det_triangle(x: Tensor, *, fill_mode: Literal[0, 1] = 0) -> Tensor:
    """The determinant of lower triangular matrices, or with `fill_mode` 1 of upper ones."""
    _expect_square(x)
    outside = x.tril(-1) if fill_mode else x.triu(1)
    assert_async((outside == 0).all(), "a matrix is not triangular on the side of 'fill_mode'.")
    return x.diagonal(0, -2, -1).prod(-1)


@primitive("UpdateThorGradient", hosted=INTEGERS)
def update_thor_gradient(
    x1: Tensor, x2: Tensor, x3: Tensor, *, split_dim: PositiveInt = 1
) -> Tensor:
    """Block (i, j) of the gradient `x2` becomes x1[i] @ block @ x3[i, j]."""
    expect_rank(x2, "x2", 2)
    height, width = [min(size, split_dim) for size in x2.shape]
    down, across = [(size + split_dim - 1) // split_dim for size in x2.shape]
    expect_shape(x1, "x1", (down, height, height))
    expect_shape(x3, "x3", (down, across, width, width))
    padded = F.pad(x2, (0, across * width - x2.shape[1], 0, down * height - x2.shape[0]))
    blocks = padded.reshape(down, height, across, width).transpose(1, 2)
    updated = (x1[:, None] @ blocks @ x3).transpose(1, 2).reshape(padded.shape)
    return updated[: x2.shape[0], : x2.shape[1]].contiguous()
