"""Pooling layers. Each also takes an input without the batch axis."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Sizes
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.nn import adaptive_pooling, pooling
from ops_map.signatures import Pair, PositiveInt
from ops_map.windows import Triple, amounts

__all__ = ["AvgPool1d", "AvgPool2d", "AvgPool3d", "MaxPool1d", "MaxPool2d", "MaxPool3d"]


def _squeezed(result: Any, axis: int) -> Any:
    if isinstance(result, tuple):
        return tuple([part.squeeze(axis) for part in result])
    return result.squeeze(axis)


def _unpacked(value: object) -> Any:
    """A sequence of one item serves every axis."""
    return value[0] if isinstance(value, (tuple, list)) and len(value) == 1 else value


class _Pool(Cell):
    """Pools images. A 1-d layer treats its input as an image of one row."""

    _axes = 2

    def __init__(self, kernel_size: Sizes, stride: Sizes, pad_mode: str, data_format: str) -> None:
        super().__init__()
        if self._axes == 1:
            kernel_size = (1, argument(self, "kernel_size", kernel_size, PositiveInt))
            stride = (1, argument(self, "stride", stride, PositiveInt))
        self.kernel_size, self.stride = _unpacked(kernel_size), _unpacked(stride)
        self.format = data_format
        self.pad_mode = argument(self, "pad_mode", pad_mode, pooling.PoolPadMode)
        #: The options of the padded form, or None where the layer's primitive does the work.
        self._window: dict[str, Any] | None = None

    def _amounts(self, name: str, value: object) -> tuple[int, ...]:
        """An option with an int for each axis, also given as one."""
        hint = Annotated[int | Sequence[int], amounts(self._axes)]
        return argument(self, name, _unpacked(value), hint)

    def _pair(self, name: str, value: object, neutral: int) -> tuple[int, ...]:
        return (neutral, *self._amounts(name, value))[-2:]

    def _padded_sizes(self) -> tuple[Any, Any]:
        argument(self, "data_format", self.format, Literal["NCHW"])
        return argument(self, "kernel_size", self.kernel_size, Pair), argument(
            self, "stride", self.stride, Pair
        )

    def _pool(self, x: Tensor) -> Any:
        raise NotImplementedError

    def construct(self, x: Tensor) -> Any:
        rank, axes = x.ndim, self._axes
        if rank == 4 and axes == 2:
            return self._pool(x)
        if rank not in (axes + 1, axes + 2):
            raise located(
                ValueError,
                f"{type(self).__name__}: 'x' must have {axes + 1} or {axes + 2} axes, "
                f"but has shape {x.shape}.",
            )
        x = x.expand_dims(0) if rank == axes + 1 else x
        result = self._pool(x) if axes > 1 else _squeezed(self._pool(x.expand_dims(2)), 2)
        return _squeezed(result, 0) if rank == axes + 1 else result

    def extend_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}"


class _MaxPool(_Pool):
    def _set_options(
        self, padding: Sizes, dilation: Sizes, return_indices: bool, ceil_mode: bool
    ) -> None:
        self.padding, self.return_indices = padding, return_indices
        if self.pad_mode != "PAD":
            if padding != 0 or dilation != 1 or return_indices or ceil_mode:
                raise located(
                    ValueError,
                    f"{type(self).__name__}: padding, dilation, return_indices and ceil_mode need "
                    f"pad_mode='pad', not {self.pad_mode.lower()!r}.",
                )
            self.max_pool = P.MaxPool(self.kernel_size, self.stride, self.pad_mode, self.format)
            return
        kernel_size, stride = self._padded_sizes()
        self._window = {
            "kernel_size": kernel_size,
            "stride": stride,
            "padding": self._pair("padding", padding, 0),
            "dilation": argument(self, "dilation", self._pair("dilation", dilation, 1), Pair),
            "ceil_mode": argument(self, "ceil_mode", ceil_mode, bool),
            "return_indices": argument(self, "return_indices", return_indices, bool),
        }

    def _pool(self, x: Tensor) -> Any:
        if self._window is None:
            return self.max_pool(x)
        return call(pooling.max_pool_padded, x, **self._window)


class MaxPool1d(_MaxPool):
    _axes = 1

    def __init__(
        self,
        kernel_size: int = 1,
        stride: int = 1,
        pad_mode: str = "valid",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, "NCHW")
        self._set_options(padding, dilation, return_indices, ceil_mode)


class MaxPool2d(_MaxPool):
    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
        data_format: str = "NCHW",
    ) -> None:
        if isinstance(padding, str):  # 1.x has the format in this place.
            padding, data_format = 0, padding
        super().__init__(kernel_size, stride, pad_mode, data_format)
        self._set_options(padding, dilation, return_indices, ceil_mode)


class MaxPool3d(_Pool):
    _axes = 3

    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes = 1,
        pad_mode: str = "valid",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, "NCDHW")
        self.padding = self._amounts("padding", padding)
        self.return_indices = argument(self, "return_indices", return_indices, bool)
        if dilation == 1 and not return_indices:
            self.max_pool = P.MaxPool3D(
                self.kernel_size, self.stride, pad_mode, self.padding, ceil_mode or None
            )
            return
        if self.pad_mode != "PAD":
            raise located(
                ValueError,
                f"MaxPool3d: dilation and return_indices need pad_mode='pad', not {pad_mode!r}.",
            )
        self._window = {
            "kernel_size": argument(self, "kernel_size", self.kernel_size, Triple),
            "stride": argument(self, "stride", self.stride, Triple),
            "padding": self.padding,
            "dilation": argument(self, "dilation", _unpacked(dilation), Triple),
            "ceil_mode": argument(self, "ceil_mode", ceil_mode, bool),
            "return_indices": return_indices,
        }

    def _pool(self, x: Tensor) -> Tensor:
        if self._window is None:
            return self.max_pool(x)
        return call(adaptive_pooling.max_pool_volumes, x, **self._window)


class _AvgPool(_Pool):
    def _set_options(
        self, padding: Sizes, ceil_mode: bool, count_include_pad: bool, divisor_override: int | None
    ) -> None:
        """As in MindSpore, the padding of 'same' can count only once another option is set."""
        has_options = padding != 0 or ceil_mode or not count_include_pad
        if self.pad_mode != "PAD" and not has_options and divisor_override is None:
            self.avg_pool = P.AvgPool(self.kernel_size, self.stride, self.pad_mode, self.format)
            return
        rows, columns = self._pair("padding", padding, 0)
        if self.pad_mode != "PAD" and (rows or columns):
            raise located(
                ValueError,
                f"{type(self).__name__}: padding needs pad_mode='pad', "
                f"not {self.pad_mode.lower()!r}.",
            )
        if divisor_override is not None:
            argument(self, "divisor_override", divisor_override, PositiveInt)
        kernel, strides = self._padded_sizes()
        self._window = {
            "kernel": kernel,
            "strides": strides,
            "pad_mode": self.pad_mode,
            "sides": (rows, rows, columns, columns),
            "ceil_mode": argument(self, "ceil_mode", ceil_mode, bool),
            "count_include_pad": argument(self, "count_include_pad", count_include_pad, bool),
            "divisor": divisor_override or 0,
        }

    def _pool(self, x: Tensor) -> Tensor:
        if self._window is None:
            return self.avg_pool(x)
        return call(pooling.avg_pool_padded, x, **self._window)


class AvgPool1d(_AvgPool):
    """'same' always gives ceil(width / stride) values, as documented. MindSpore gives a single one
    where 'valid' would."""

    _axes = 1

    def __init__(
        self,
        kernel_size: int = 1,
        stride: int = 1,
        pad_mode: str = "valid",
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, "NCHW")
        self._set_options(padding, ceil_mode, count_include_pad, None)


class AvgPool2d(_AvgPool):
    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes = 1,
        pad_mode: str = "valid",
        padding: Any = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
        data_format: str = "NCHW",
    ) -> None:
        if isinstance(padding, str):  # 1.x has the format in this place.
            padding, data_format = 0, padding
        super().__init__(kernel_size, stride, pad_mode, data_format)
        self._set_options(padding, ceil_mode, count_include_pad, divisor_override)


class AvgPool3d(_Pool):
    _axes = 3

    def __init__(
        self,
        kernel_size: Sizes = 1,
        stride: Sizes = 1,
        pad_mode: str = "valid",
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, pad_mode, "NCDHW")
        sides = tuple(amount for amount in self._amounts("padding", padding) for _ in range(2))
        if divisor_override is not None:
            argument(self, "divisor_override", divisor_override, PositiveInt)
        counting = (ceil_mode, count_include_pad, divisor_override or 0)
        self.avg_pool = P.AvgPool3D(self.kernel_size, self.stride, pad_mode, sides, *counting)

    def _pool(self, x: Tensor) -> Tensor:
        return self.avg_pool(x)
