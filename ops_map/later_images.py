"""The primitives for images and volumes that 2.x added."""

from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_shape, expect_dtype, expect_rank, expect_shape
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS, REALS, widen
from ops_map.regions import crop_and_resize
from ops_map.registry import primitive
from ops_map.signatures import Index, Ints, Operand, Pair
from ops_map.surrogates import at_least_float32
from ops_map.upsampling import cubic_along
from ops_map.windows import Triple, as_sizes, dilated, last_axis_first, window_padding

Padded = Literal["SAME", "VALID"]


def _check_alignment(align_corners: bool, half_pixel_centers: bool) -> None:
    if align_corners and half_pixel_centers:
        raise ValueError("'align_corners' and 'half_pixel_centers' cannot both be True.")


@primitive("ResizeBicubic", check=_check_alignment)
def resize_bicubic(
    images: Tensor, size: Ints, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    """TensorFlow's cubic, not torch's."""
    expect_rank(images, "images", 4)
    expect_dtype(images, "images", FLOATS)
    x = at_least_float32(images)
    for axis, new in enumerate(as_sizes(size, "size", 2), 2):
        x = cubic_along(x, axis, new, align_corners, half_pixel_centers)
    return x.to(images.dtype)


@primitive("ResizeBicubicGrad", check=_check_alignment, differentiable=False)
def resize_bicubic_grad(
    grads: Tensor, image: Tensor, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Tensor:
    how = {"align_corners": align_corners, "half_pixel_centers": half_pixel_centers}
    size = tuple(grads.shape[2:])
    return pullback(lambda x: resize_bicubic(x, size, **how), grads.to(image.dtype), image)[0]


@primitive("ResizeArea")
def resize_area(images: Tensor, size: Ints, *, align_corners: bool = False) -> Tensor:
    """Channels are last, and the result is float32. Cells that are partly covered count in part."""
    expect_rank(images, "images", 4)
    x = images.float()
    for axis, new in enumerate(as_sizes(size, "size", 2), 1):
        old = x.shape[axis]
        step = (old - 1) / (new - 1) if align_corners and new > 1 and old > 1 else old / new
        edges = torch.arange(new + 1, device=x.device).unsqueeze(1) * step
        below = (edges - torch.arange(old, device=x.device)).clamp(min=0)
        # The last cell goes on past the edge.
        below = torch.cat((below[:, :-1].clamp(max=1), below[:, -1:]), 1)
        x = (x.movedim(axis, -1) @ (below.diff(dim=0) / step).T).movedim(-1, axis)
    return x


@primitive("CropAndResizeGradBoxes", differentiable=False)
def crop_and_resize_grad_boxes(
    grads: Tensor,
    images: Tensor,
    boxes: Tensor,
    box_index: Index,
    *,
    method: Literal["bilinear"] = "bilinear",
) -> Tensor:
    size = tuple(grads.shape[1:3])
    return pullback(lambda b: crop_and_resize(images, b, box_index, size), grads.float(), boxes)[0]


@primitive("CropAndResizeGradImage", differentiable=False)
def crop_and_resize_grad_image(
    grads: Tensor,
    boxes: Tensor,
    box_index: Index,
    image_size: Ints,
    *,
    T: torch.dtype,
    method: Literal["bilinear", "nearest", "bilinear_v2"] = "bilinear",
) -> Tensor:
    def crop(images: Tensor) -> Tensor:
        return crop_and_resize(images, boxes, box_index, tuple(grads.shape[1:3]), method=method)

    wide = grads.float()
    return pullback(crop, wide, wide.new_zeros(as_shape(image_size, "image_size")))[0].to(T)


@primitive("AdjustContrastv2")
def adjust_contrast(images: Tensor, contrast_factor: Operand) -> Tensor:
    expect_rank(images, "images", 3, 8)
    expect_dtype(images, "images", FLOATS)
    x = at_least_float32(images)
    mean = x.mean((-3, -2), keepdim=True)
    return ((x - mean) * contrast_factor + mean).to(images.dtype)


@primitive("ExtractGlimpse", differentiable=False)
def extract_glimpse(
    x: Tensor,
    size: Ints,
    offsets: Tensor,
    *,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    noise: Literal["uniform", "gaussian", "zero"] = "uniform",
) -> Tensor:
    """Noise outside the image has the range, or the mean and spread, of its item and channel."""
    expect_rank(x, "x", 4)
    expect_shape(offsets, "offsets", (len(x), 2))
    at, inside = [], []
    for axis, length in enumerate(as_sizes(size, "size", 2)):
        whole = x.shape[axis + 1]
        centre = offsets[:, axis] * (whole if normalized else 1)
        centre = (centre + whole) / 2 if centered else centre
        cells = (centre - length / 2).long().unsqueeze(1) + torch.arange(length, device=x.device)
        at.append(cells.clamp(0, whole - 1))
        inside.append(cells == at[-1])
    items = torch.arange(len(x), device=x.device)
    found = x[items[:, None, None], at[0][:, :, None], at[1][:, None]]
    over: Any = {"dim": (1, 2), "keepdim": True}
    filling = torch.zeros_like(found)
    if noise == "uniform":
        filling = torch.lerp(x.amin(**over), x.amax(**over), torch.rand_like(found))
    elif noise == "gaussian":
        filling = x.mean(**over) + x.std(**over, correction=0) * torch.randn_like(found)
    return torch.where((inside[0][:, :, None] & inside[1][:, None])[..., None], found, filling)


def _windows(x: Tensor, spans: Any, strides: Any, padding: str, fill: float = 0) -> Tensor:
    x = F.pad(x, last_axis_first(window_padding(x.shape[2:], spans, strides, padding)), value=fill)
    for axis, span in enumerate(spans):
        x = x.unfold(axis + 2, span, strides[axis])
    return x


@primitive("ExtractVolumePatches")
def extract_volume_patches(
    x: Tensor, *, kernel_size: Triple, strides: Triple, padding: Padded
) -> Tensor:
    """The channel varies fastest within a patch."""
    expect_rank(x, "x", 5)
    found = _windows(widen(x, modular=True), kernel_size, strides, padding)
    return found.permute(0, 5, 6, 7, 1, 2, 3, 4).flatten(1, 4).to(x.dtype, copy=True)


@primitive("Dilation2D")
def dilation_2d(
    x: Tensor,
    filter: Tensor,
    *,
    stride: Pair,
    dilation: Pair,
    pad_mode: Padded = "SAME",
    data_format: Literal["NCHW"] = "NCHW",
) -> Tensor:
    """The largest sum of a cell and the filter, in each window."""
    expect_rank(x, "x", 4)
    expect_rank(filter, "filter", 3)
    expect_dtype(x, "x", REALS)
    gaps: Any = dilation
    wide = x if x.is_floating_point() else x.double()
    found = _windows(wide, dilated(filter.shape[1:], gaps), stride, pad_mode, -torch.inf)
    sums = found[..., :: gaps[0], :: gaps[1]] + filter.to(wide.dtype)[:, None, None]
    return sums.flatten(-2).max(-1).values.to(x.dtype)


def _dilation_gradient(which: int, x: Tensor, filter: Tensor, dy: Tensor, **window: Any) -> Tensor:
    wide = [t if t.is_floating_point() else t.double() for t in (dy, x, filter)]
    return pullback(lambda *given: dilation_2d(*given, **window), *wide)[which].to(x.dtype)


@primitive("Dilation2DBackpropInput", differentiable=False)
def dilation_2d_backprop_input(
    x: Tensor,
    filter: Tensor,
    dy: Tensor,
    *,
    stride: Pair,
    dilation: Pair,
    pad_mode: Padded = "SAME",
    data_format: Literal["NCHW"] = "NCHW",
) -> Tensor:
    return _dilation_gradient(0, x, filter, dy, stride=stride, dilation=dilation, pad_mode=pad_mode)


@primitive("Dilation2DBackpropFilter", differentiable=False)
def dilation_2d_backprop_filter(
    x: Tensor,
    filter: Tensor,
    dy: Tensor,
    *,
    stride: Pair,
    dilation: Pair,
    pad_mode: Padded = "SAME",
    data_format: Literal["NCHW"] = "NCHW",
) -> Tensor:
    return _dilation_gradient(1, x, filter, dy, stride=stride, dilation=dilation, pad_mode=pad_mode)
