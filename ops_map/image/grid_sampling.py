"""Sampling images and volumes at the places that a grid gives."""

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank
from ops_map.dtypes import FLOATS
from ops_map.registry import operation, primitive
from ops_map.surrogates import at_least_float32


@operation("grid_sample")
def grid_sample(
    x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    expect_rank(x, "input", 4, 5)
    return F.grid_sample(x, grid, mode, padding_mode, align_corners)


@primitive("GridSampler2D", also=("GridSampler3D",))
def grid_sampler(
    x: Tensor,
    grid: Tensor,
    *,
    interpolation_mode: Literal["bilinear", "nearest", "bicubic"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = False,
) -> Tensor:
    expect_rank(x, "x", 4, 5)
    wide, grid = at_least_float32(x), at_least_float32(grid)
    return F.grid_sample(wide, grid, interpolation_mode, padding_mode, align_corners).to(x.dtype)


@primitive("GridSampler2DGrad", also=("GridSampler3DGrad",), differentiable=False)
def grid_sampler_grad(
    dy: Tensor,
    x: Tensor,
    grid: Tensor,
    *,
    interpolation_mode: Literal["bilinear", "nearest", "bicubic"] = "bilinear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: bool = False,
) -> tuple[Tensor, Tensor]:
    expect_dtype(x, "x", FLOATS)
    modes = (
        ("bilinear", "nearest", "bicubic").index(interpolation_mode),
        ("zeros", "border", "reflection").index(padding_mode),
    )
    aten = torch.ops.aten
    backward = aten.grid_sampler_2d_backward if x.ndim == 4 else aten.grid_sampler_3d_backward
    wide = [at_least_float32(tensor) for tensor in (dy, x, grid)]
    dx, d_grid = backward(*wide, *modes, align_corners, (True, True))
    return dx.to(x.dtype), d_grid.to(x.dtype)


@operation("affine_grid", ops="affine_grid(theta, size|output_size, align_corners=False)")
def affine_grid(theta: Tensor, size: Sequence[int], align_corners: bool = False) -> Tensor:
    return F.affine_grid(theta, size, align_corners=align_corners)  # type: ignore[arg-type]


@operation("grid_sample", mint_nn="grid_sample")
def grid_sample_ext(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
) -> Tensor:
    return F.grid_sample(
        input, grid, mode=mode, padding_mode=padding_mode, align_corners=align_corners
    )
