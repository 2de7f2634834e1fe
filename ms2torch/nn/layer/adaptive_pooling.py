"""Layers that pool to a given size or by a norm, and those that undo a max pooling."""

from collections.abc import Sequence
from typing import Annotated, Any

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Sizes
from ms2torch.core.tensor import Tensor
from ms2torch.ops.function.pooling_func import fractional_max_pool2d, fractional_max_pool3d
from ops_map.nn import adaptive_pooling
from ops_map.signatures import PositiveInt, per_axis, within
from ops_map.windows import amounts

__all__ = [
    "AdaptiveAvgPool1d", "AdaptiveAvgPool2d", "AdaptiveAvgPool3d", "AdaptiveMaxPool1d",
    "AdaptiveMaxPool2d", "AdaptiveMaxPool3d", "FractionalMaxPool2d", "FractionalMaxPool3d",
    "LPPool1d", "LPPool2d", "MaxUnpool1d", "MaxUnpool2d", "MaxUnpool3d",
]  # fmt: skip


class _Windows(Cell):
    #: How many spatial axes there are.
    _axes: int

    def _sizes(self, name: str, value: object) -> tuple[int, ...]:
        return argument(self, name, value, Annotated[int | Sequence[int], per_axis(self._axes)])


class _AdaptivePool(_Windows):
    """A size of None keeps that axis as it is."""

    def __init__(self, output_size: Sizes) -> None:
        super().__init__()
        self.output_size = output_size
        if self._axes == 1:
            argument(self, "output_size", output_size, PositiveInt)
        if isinstance(output_size, (tuple, list)):
            self._sizes("output_size", [1 if size is None else size for size in output_size])
            self._target = tuple(output_size)
        else:
            self._target = self._sizes("output_size", output_size)

    def extend_repr(self) -> str:
        return f"output_size={self.output_size}"


class _AdaptiveAvgPool(_AdaptivePool):
    def construct(self, input: Tensor) -> Tensor:
        return call(adaptive_pooling.adaptive_mean, input, output_size=self._target)


class AdaptiveAvgPool1d(_AdaptiveAvgPool):
    _axes = 1


class AdaptiveAvgPool2d(_AdaptiveAvgPool):
    _axes = 2


class AdaptiveAvgPool3d(_AdaptiveAvgPool):
    _axes = 3


class _AdaptiveMaxPool(_AdaptivePool):
    def __init__(self, output_size: Sizes, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = argument(self, "return_indices", return_indices, bool)

    def construct(self, input: Tensor) -> Any:
        found = call(adaptive_pooling.adaptive_max, input, output_size=self._target)
        return found if self.return_indices else found[0]


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    _axes = 1

    def construct(self, x: Tensor) -> Any:
        return super().construct(x)


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    _axes = 2


class AdaptiveMaxPool3d(_AdaptiveMaxPool):
    _axes = 3


class _FractionalMaxPool(_Windows):
    def __init__(
        self,
        kernel_size: Sizes,
        output_size: Sizes | None = None,
        output_ratio: Any = None,
        return_indices: bool = False,
        _random_samples: Tensor | None = None,
    ) -> None:
        super().__init__()
        if output_size is None and output_ratio is None:
            raise located(ValueError, f"{self.cls_name}: pass 'output_size' or 'output_ratio'.")
        self.kernel_size = self._sizes("kernel_size", kernel_size)
        self.output_size = None if output_size is None else self._sizes("output_size", output_size)
        if output_size is None:
            shares = Annotated[float | Sequence[float], within(0, 1, ends="()")]
            argument(self, "output_ratio", output_ratio, shares)
        single = isinstance(output_ratio, float)
        self.output_ratio = (output_ratio,) * self._axes if single else output_ratio
        self.return_indices = argument(self, "return_indices", return_indices, bool)
        self._random_samples = _random_samples

    def construct(self, input: Any) -> Any:
        sizes = (self.kernel_size, self.output_size, self.output_ratio)
        pool = fractional_max_pool2d if self._axes == 2 else fractional_max_pool3d
        return pool(input, *sizes, self.return_indices, self._random_samples)


class FractionalMaxPool2d(_FractionalMaxPool):
    _axes = 2


class FractionalMaxPool3d(_FractionalMaxPool):
    _axes = 3


class _LPPool(_Windows):
    def __init__(
        self,
        norm_type: float,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__()
        self.norm_type = argument(self, "norm_type", norm_type, float)
        if norm_type == 0:
            raise located(ValueError, f"{self.cls_name}: 'norm_type' cannot be 0.")
        self.kernel_size = self._sizes("kernel_size", kernel_size)
        self.stride = self.kernel_size if stride is None else self._sizes("stride", stride)
        self.ceil_mode = argument(self, "ceil_mode", ceil_mode, bool)

    def construct(self, x: Tensor) -> Tensor:
        return call(
            adaptive_pooling.norm_pool,
            x,
            norm_type=self.norm_type,
            kernel_size=self.kernel_size,
            stride=self.stride,
            ceil_mode=self.ceil_mode,
        )


class LPPool1d(_LPPool):
    _axes = 1


class LPPool2d(_LPPool):
    _axes = 2


class _MaxUnpool(_Windows):
    def __init__(self, kernel_size: Sizes, stride: Sizes | None = None, padding: Sizes = 0) -> None:
        super().__init__()
        self.kernel_size = self._sizes("kernel_size", kernel_size)
        self.stride = self.kernel_size if stride is None else self._sizes("stride", stride)
        self.padding = argument(
            self, "padding", padding, Annotated[int | Sequence[int], amounts(self._axes)]
        )

    def construct(self, x: Tensor, indices: Tensor, output_size: Sizes | None = None) -> Tensor:
        return call(
            adaptive_pooling.max_unpool,
            x,
            indices,
            kernel_size=self.kernel_size,
            stride=self.stride,
            padding=self.padding,
            output_size=output_size,
        )


class MaxUnpool1d(_MaxUnpool):
    _axes = 1


class MaxUnpool2d(_MaxUnpool):
    _axes = 2


class MaxUnpool3d(_MaxUnpool):
    _axes = 3
