"""Resizing and sampling images."""

import inspect
import math
from collections.abc import Sequence
from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Ints
from ms2torch.core.old_keywords import also
from ms2torch.core.tensor import Tensor
from ops_map.image import grid_sampling, resizing, upsampling

__all__ = ["grid_sample", "interpolate", "upsample"]


def _resize_linearly(
    x: Tensor,
    roi: object = None,
    scales: Any = None,
    sizes: Any = None,
    coordinate_transformation_mode: str = "align_corners",
    mode: str = "linear",
) -> Tensor:
    """1.x's interpolate. `roi` has no effect there either."""
    how = coordinate_transformation_mode
    if how not in ("align_corners", "half_pixel", "asymmetric") or (mode, x.ndim) not in (
        ("linear", 3),
        ("bilinear", 4),
    ):
        raise located(ValueError, f"interpolate: no {mode!r} with {how!r} for shape {x.shape}.")
    if (scales is None) == (sizes is None):
        raise located(ValueError, "interpolate: pass either 'scales' or 'sizes'.")
    sizes = sizes or [int(n * scale) for n, scale in zip(x.shape[2:], scales[2:], strict=True)]
    resized = call(
        resizing.resize_bilinear_v2,
        x if x.ndim == 4 else x.expand_dims(2),
        sizes if x.ndim == 4 else (1, *sizes),
        align_corners=how == "align_corners",
        half_pixel_centers=how == "half_pixel",
    )
    return resized if x.ndim == 4 else resized.squeeze(2)


def upsample(
    input: Tensor,
    size: Ints | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
) -> Any:
    if (size is None) == (scale_factor is None):
        raise located(ValueError, "interpolate: pass either 'size' or 'scale_factor'.")
    scales = (
        (scale_factor,) * (input.ndim - 2)
        if isinstance(scale_factor, (int, float))
        else scale_factor
    )
    if scales is not None and (recompute_scale_factor or mode == "area"):
        size = [math.floor(n * scale) for n, scale in zip(input.shape[2:], scales, strict=True)]
        scales = None
    return call(
        upsampling.interpolate,
        input,
        size,
        scales=scales,
        mode=mode,
        align_corners=align_corners,
    )


def interpolate(input: Tensor, *args: Any, **keywords: Any) -> Any:
    is_old = "sizes" in keywords or "scales" in keywords or (args[2:] and type(args[2]) is not str)
    return (_resize_linearly if is_old else upsample)(input, *args, **keywords)


@also(input_x="input")
def grid_sample(
    input: Tensor,
    grid: Tensor,
    mode: str = "bilinear",
    padding_mode: str = "zeros",
    align_corners: bool | None = None,
    *,
    interpolation_mode: str | None = None,
) -> Any:
    return call(
        grid_sampling.grid_sample,
        input,
        grid,
        mode=interpolation_mode or mode,
        padding_mode=padding_mode,
        align_corners=bool(align_corners),
    )


# Programs read the signature to learn which release they run on.
interpolate.__signature__ = inspect.signature(upsample)  # type: ignore[attr-defined]
