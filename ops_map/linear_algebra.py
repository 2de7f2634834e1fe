"""Matrix products."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_rank, expect_same_dtype, expect_shape
from ops_map.dtypes import is_inexact, promote, widen
from ops_map.registry import operation, primitive


def _product(x: Tensor, y: Tensor) -> Tensor:
    expect_same_dtype(x, y)
    if x.shape[-1] != y.shape[-2 if y.ndim > 1 else 0]:
        raise ValueError(
            f"shapes {tuple(x.shape)} and {tuple(y.shape)} cannot be multiplied.\n"
            "The first input needs as many columns as the second has rows, after any transpose."
        )
    if is_inexact(x.dtype):
        return torch.matmul(x, y)
    if x.device.type == "cpu" and x.dtype != torch.bool:
        return torch.matmul(widen(x, modular=True), widen(y, modular=True)).to(x.dtype)
    # Accelerators have no integer matrix product.
    rows, columns = x.to(torch.int64), y.to(torch.int64)
    if y.ndim == 1:
        return (rows * columns).sum(-1).to(x.dtype)
    columns = columns if x.ndim == 1 else columns.unsqueeze(-3)
    return (rows.unsqueeze(-1) * columns).sum(-2).to(x.dtype)


@primitive("MatMul")
def mat_mul(
    x: Tensor, y: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    expect_rank(x, "x", 2)
    expect_rank(y, "y", 2)
    return _product(x.mT if transpose_a else x, y.mT if transpose_b else y)


@primitive("BatchMatMul")
def batch_mat_mul(
    x: Tensor, y: Tensor, *, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    """Batch axes broadcast on every device; MindSpore does that only on Ascend."""
    expect_rank(x, "x", 2, 8)
    expect_rank(y, "y", 2, 8)
    return _product(x.mT if transpose_a else x, y.mT if transpose_b else y)


@operation("matmul")
def matmul(x: Tensor, y: Tensor) -> Tensor:
    expect_rank(x, "x", 1, 8)
    expect_rank(y, "y", 1, 8)
    return _product(*promote(x, y))


@primitive("BiasAdd")
def bias_add(
    x: Tensor, bias: Tensor, *, data_format: Literal["NCHW", "NHWC", "NCDHW"] = "NCHW"
) -> Tensor:
    """The bias runs along the channel axis, which is axis 1 unless the format is NHWC."""
    expect_rank(x, "x", 2, 5)
    expect_same_dtype(x, bias)
    axis = x.ndim - 1 if data_format == "NHWC" else 1
    expect_shape(bias, "bias", (x.shape[axis],))
    return torch.add(x, bias.reshape((-1,) + (1,) * (x.ndim - axis - 1)))


@operation("Dense")
def dense(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    expect_same_dtype(x, weight)
    if x.ndim == 0 or x.shape[-1] != weight.shape[-1]:
        raise ValueError(
            f"an input of shape {tuple(x.shape)} does not fit in_channels={weight.shape[-1]}.\n"
            f"Give the last axis {weight.shape[-1]} elements, or change in_channels."
        )
    return F.linear(x, weight, bias)
