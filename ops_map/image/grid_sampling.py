"""Sampling images and volumes at the places that a grid gives."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_ints, expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS
from ops_map.registry import operation, primitive
from ops_map.signatures import Ints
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


@primitive("AffineGrid", ops="affine_grid(theta, size|output_size, align_corners=False)")
def affine_grid(theta: Tensor, output_size: Ints, *, align_corners: bool = False) -> Tensor:
    expect_dtype(theta, "theta", FLOATS)
    size = list(as_ints(output_size, "output_size"))
    return F.affine_grid(at_least_float32(theta), size, align_corners).to(theta.dtype)


@primitive("AffineGridGrad", differentiable=False)
def affine_grid_grad(y_grad: Tensor, x_size: Ints, *, align_corners: bool = False) -> Tensor:
    expect_rank(y_grad, "y_grad", 4, 5)
    axes = y_grad.ndim - 2
    same = torch.eye(axes, axes + 1, dtype=y_grad.dtype, device=y_grad.device)
    places = affine_grid(same.expand(len(y_grad), -1, -1), x_size, align_corners=align_corners)
    return y_grad.flatten(1, -2).mT @ F.pad(places, (0, 1), value=1).flatten(1, -2)


@primitive(
    "MultiScaleDeformableAttn",
    ops="multi_scale_deformable_attn_function(value, shape, offset, locations, weight)",
)
def multi_scale_deformable_attn(
    value: Tensor, shape: Ints, offset: Ints, locations: Tensor, weight: Tensor
) -> Tensor:
    """Deformable DETR's. `shape` and `offset` say where each level's map lies in `value`."""
    expect_rank(value, "value", 4)
    expect_rank(locations, "locations", 6)
    expect_shape(weight, "weight", locations.shape[:-1])
    sizes, starts = as_ints(shape, "shape"), as_ints(offset, "offset")
    if not len(sizes) == 2 * len(starts) == 2 * weight.shape[3]:
        raise ValueError(f"'shape' and 'offset' must each describe {weight.shape[3]} levels.")
    # Each head of each item is an image of its own.
    maps = at_least_float32(value).movedim(1, -1).flatten(0, 1)
    grids = 2 * at_least_float32(locations).transpose(1, 2).flatten(0, 1) - 1
    sampled = []
    for level, start in enumerate(starts):
        height, width = sizes[2 * level : 2 * level + 2]
        image = maps.narrow(2, start, height * width).unflatten(2, (height, width))
        sampled.append(F.grid_sample(image, grids[:, :, level], align_corners=False))
    shares = weight.transpose(1, 2).flatten(0, 1).unsqueeze(1)
    mixed = (torch.stack(sampled, 3) * shares).sum((3, 4))
    return mixed.reshape(len(value), -1, mixed.shape[2]).mT.to(value.dtype)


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
