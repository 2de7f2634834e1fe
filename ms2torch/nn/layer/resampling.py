"""Layers that resize images, or move values between their pixels and channels."""

from collections.abc import Sequence
from typing import Annotated, Any

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Ints, Sizes
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.image import resizing, upsampling
from ops_map.signatures import PositiveInt, whole

__all__ = [
    "ChannelShuffle",
    "PixelShuffle",
    "PixelUnshuffle",
    "ResizeBilinear",
    "Unfold",
    "Upsample",
]


class Upsample(Cell):
    def __init__(
        self,
        size: Ints | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.scale_factor, self.mode = size, scale_factor, mode
        self.align_corners, self.recompute_scale_factor = align_corners, recompute_scale_factor

    def construct(self, x: Tensor) -> Any:
        return call(
            upsampling.upsample,
            x,
            size=self.size,
            scale_factor=self.scale_factor,
            mode=self.mode,
            align_corners=self.align_corners,
            recompute_scale_factor=self.recompute_scale_factor,
        )


class ResizeBilinear(Cell):
    """Unlike Upsample, it samples cells at their corners by default."""

    def __init__(self, half_pixel_centers: bool = False) -> None:
        super().__init__()
        self.half_pixel_centers = argument(self, "half_pixel_centers", half_pixel_centers, bool)

    def construct(
        self,
        x: Any,
        size: Sizes | None = None,
        scale_factor: object = None,
        align_corners: bool = False,
    ) -> Any:
        if not isinstance(align_corners, bool):
            raise located(
                TypeError, f"ResizeBilinear: 'align_corners' must be bool, not {align_corners!r}."
            )
        if (size is None) == (scale_factor is None):
            raise located(
                ValueError, "ResizeBilinear: pass exactly one of 'size' and 'scale_factor'."
            )
        if size is None:
            size = tuple([scale_factor * length for length in x.shape[2:]])
        return call(
            resizing.resize_bilinear,
            x,
            size=size,
            align_corners=align_corners,
            half_pixel_centers=self.half_pixel_centers,
        )


class PixelShuffle(Cell):
    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = argument(self, "upscale_factor", upscale_factor, PositiveInt)

    def construct(self, input: Tensor) -> Any:
        return call(upsampling.pixel_shuffle, input, factor=self.upscale_factor)


class PixelUnshuffle(Cell):
    def __init__(self, downscale_factor: int) -> None:
        super().__init__()
        self.downscale_factor = argument(self, "downscale_factor", downscale_factor, PositiveInt)

    def construct(self, input: Tensor) -> Any:
        return call(upsampling.pixel_unshuffle, input, factor=self.downscale_factor)


class ChannelShuffle(Cell):
    def __init__(self, groups: int) -> None:
        super().__init__()
        self.groups = argument(self, "groups", groups, PositiveInt)

    def construct(self, x: Tensor) -> Any:
        if x.ndim < 2 or x.shape[1] % self.groups:
            raise located(
                ValueError,
                f"ChannelShuffle: axis 1 of shape {x.shape} does not split into "
                f"{self.groups} groups.",
            )
        grouped = x.reshape((x.shape[0], self.groups, x.shape[1] // self.groups, -1))
        return grouped.swapaxes(1, 2).reshape(x.shape)


class Unfold(Cell):
    """Sizes are given as (1, rows, columns, 1), though the input has its channels first."""

    def __init__(self, ksizes: Sizes, strides: Sizes, rates: Sizes, padding: str = "valid") -> None:
        super().__init__()
        pairs = []
        for name, value in {"ksizes": ksizes, "strides": strides, "rates": rates}.items():
            sizes = argument(self, name, value, Annotated[Sequence[int], whole])
            if len(sizes) != 4 or sizes[0] != 1 or sizes[3] != 1:
                raise located(
                    ValueError, f"Unfold: '{name}' must be (1, rows, columns, 1), not {value}."
                )
            pairs.append((1, 1, *sizes[1:3]))
        self.extract_image_patches = P.ExtractImagePatches(pairs[0], pairs[1], pairs[2], padding)

    def construct(self, input_x: Tensor) -> Any:
        return self.extract_image_patches(input_x)
