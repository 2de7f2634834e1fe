"""Convolution layers."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Init, Sizes
from ms2torch.core.parameter import Parameter
from ms2torch.core.random.initializers import initializer, layer_defaults
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.generations import means_old
from ops_map.nn import convolution
from ops_map.signatures import NonNegativeInt, PositiveInt
from ops_map.windows import amounts

__all__ = [
    "Conv1d",
    "Conv1dTranspose",
    "Conv2d",
    "Conv2dTranspose",
    "Conv3d",
    "Conv3dTranspose",
    "_Conv",
]


def _window(primitive: Any) -> tuple[Any, ...]:
    """Read at each call, since programs change a layer's primitive after it is made."""
    attrs = primitive.attrs
    return (
        attrs["pad_mode"],
        attrs["pad"],
        attrs["stride"],
        attrs["dilation"],
        attrs["group"],
        attrs["data_format"],
    )


class _Conv(Cell):
    """Owns the weight and the bias. Sizes are given as a tuple with an int for each axis."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Sizes,
        pad_mode: str,
        padding: Sizes,
        dilation: Sizes,
        group: int,
        has_bias: bool,
        weight_init: Init | None,
        bias_init: Init | None,
        data_format: str = "NCHW",
        transposed: bool = False,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.in_channels = argument(self, "in_channels", in_channels, PositiveInt)
        self.out_channels = argument(self, "out_channels", out_channels, PositiveInt)
        self.has_bias = argument(self, "has_bias", has_bias, bool)
        self.group = argument(self, "group", group, PositiveInt)
        self.kernel_size, self.stride, self.dilation = kernel_size, stride, dilation
        self.pad_mode, self.padding = pad_mode, padding
        self.data_format = self.format = data_format
        self.bias_add = P.BiasAdd("NHWC" if self.format == "NHWC" else "NCHW")
        if self.in_channels % self.group or self.out_channels % self.group:
            raise located(
                ValueError,
                f"{type(self).__name__}: {self.in_channels} and {self.out_channels} channels do "
                f"not both divide into {self.group} groups.",
            )
        first, second = self.out_channels, self.in_channels
        if transposed:
            first, second = second, first
        shape = (first, second // self.group, *self.kernel_size)
        self.weight_init, self.bias_init = layer_defaults(
            weight_init, bias_init, math.prod(shape[1:])
        )
        if self.format == "NHWC":
            shape = (shape[0], *shape[2:], shape[1])
        self.weight = Parameter(initializer(self.weight_init, shape, dtype))
        self.bias: Any = (
            Parameter(initializer(self.bias_init, self.out_channels, dtype))
            if self.has_bias
            else None
        )

    def _init_for(self, primitive: Any, channels: Any, padding: Sizes, *parameters: Any) -> None:
        """Initialise with the window of `primitive`, which has checked and normalised it.

        `parameters` are has_bias, weight_init, bias_init and dtype.
        """
        pad_mode, _, stride, dilation, group, data_format = _window(primitive)
        window = (primitive.kernel_size, stride, pad_mode, padding, dilation, group)
        has_bias, weight_init, bias_init, dtype = parameters
        transposed = not isinstance(primitive, (P.Conv2D, P.Conv3D))
        weights = (has_bias, weight_init, bias_init, data_format, transposed, dtype)
        _Conv.__init__(self, channels[0], channels[1], *window, *weights)
        # Subclasses that write their own construct use these.
        self.shape, self.expand_dims, self.squeeze = P.Shape(), P.ExpandDims(), P.Squeeze(2)

    def _add_bias(self, x: Tensor) -> Tensor:
        return self.bias_add(x, self.bias) if self.has_bias else x

    def _convolve(self, primitive: Any, x: Tensor) -> Tensor:
        """One kernel adds the bias too, unless the program has replaced either primitive."""
        is_own = type(primitive) is P.Conv2D or type(primitive) is P.Conv3D
        if is_own and type(self.bias_add) is P.BiasAdd:
            bias = self.bias if self.has_bias else None
            return call(convolution.convolve, x, self.weight, bias, window=_window(primitive))
        return self._add_bias(primitive(x, self.weight))

    def _spread(
        self, x: Tensor, bias: Tensor | None, window: object, output_padding: Sizes | None = None
    ) -> Tensor:
        spread = convolution.convolve_transposed
        return call(spread, x, self.weight, bias, window=window, output_padding=output_padding)

    def _convolve_transposed(
        self, primitive: Any, x: Tensor, output_padding: Sizes | None = None
    ) -> Tensor:
        if type(primitive) is P.Conv2DTranspose or type(primitive) is P.Conv3DTranspose:
            if type(self.bias_add) is P.BiasAdd:
                bias = self.bias if self.has_bias else None
                return self._spread(x, bias, _window(primitive), output_padding)
            return self._add_bias(self._spread(x, None, _window(primitive), output_padding))
        if x.ndim == 5:
            return self._add_bias(primitive(x, self.weight))
        # A stand-in for Conv2DTranspose is told the shape that the layer's own would give.
        sides = (self.padding,) * 4 if isinstance(self.padding, int) else self.padding
        window = (self.pad_mode, sides, self.stride, self.dilation, self.group)
        return self._add_bias(primitive(x, self.weight, self._spread(x, None, window).shape))

    def extend_repr(self) -> str:
        return (
            f"input_channels={self.in_channels}, output_channels={self.out_channels}, "
            f"kernel_size={self.kernel_size}, stride={self.stride}, pad_mode={self.pad_mode}, "
            f"padding={self.padding}, dilation={self.dilation}, group={self.group}, "
            f"has_bias={self.has_bias}"
        )


def _one_row_window(
    layer: Cell, kernel_size: int, stride: int, padding: int, dilation: int
) -> dict[str, Any]:
    """A 1-d layer convolves an image of one row, and its weight has that axis too."""
    argument(layer, "padding", padding, NonNegativeInt)
    sizes = {"kernel_size": kernel_size, "stride": stride, "dilation": dilation}
    window = {name: (1, argument(layer, name, size, PositiveInt)) for name, size in sizes.items()}
    return {**window, "pad": (0, 0, padding, padding)}


def _one_row_init(weight_init: Init | None) -> Any:
    return weight_init.expand_dims(2) if isinstance(weight_init, Tensor) else weight_init


def _one_row(layer: Cell, x: Tensor) -> Tensor:
    if x.ndim != 3:
        raise located(
            ValueError, f"{type(layer).__name__}: 'x' must have 3 axes, but has shape {x.shape}."
        )
    return x.expand_dims(2)


class Conv1d(_Conv):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        window = _one_row_window(self, kernel_size, stride, padding, dilation)
        primitive = P.Conv2D(out_channels, pad_mode=pad_mode, group=group, **window)
        self._init_for(
            primitive,
            (in_channels, out_channels),
            window["pad"],
            has_bias,
            _one_row_init(weight_init),
            bias_init,
            dtype,
        )
        self.conv2d = primitive

    def construct(self, x: Tensor) -> Tensor:
        return self._convolve(self.conv2d, _one_row(self, x)).squeeze(2)


class Conv2d(_Conv):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        pad_mode: str = "same",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        data_format: str = "NCHW",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        primitive = P.Conv2D(
            out_channels, kernel_size, 1, pad_mode, padding, stride, dilation, group, data_format
        )
        self._init_for(
            primitive, (in_channels, out_channels), padding, has_bias, weight_init, bias_init, dtype
        )
        self.conv2d = primitive

    def construct(self, x: Tensor) -> Tensor:
        return self._convolve(self.conv2d, x)


class Conv3d(_Conv):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        pad_mode: str = "same",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        data_format: str = "NCDHW",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        primitive = P.Conv3D(
            out_channels, kernel_size, 1, pad_mode, padding, stride, dilation, group, data_format
        )
        self._init_for(
            primitive, (in_channels, out_channels), padding, has_bias, weight_init, bias_init, dtype
        )
        self.conv3d = primitive

    def construct(self, x: Tensor) -> Tensor:
        return self._convolve(self.conv3d, x)


class Conv1dTranspose(_Conv):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        window = _one_row_window(self, kernel_size, stride, padding, dilation)
        primitive = P.Conv2DTranspose(in_channels, pad_mode=pad_mode, group=group, **window)
        self._init_for(
            primitive,
            (in_channels, out_channels),
            window["pad"],
            has_bias,
            _one_row_init(weight_init),
            bias_init,
            dtype,
        )
        self.conv2d_transpose = primitive

    def construct(self, x: Tensor) -> Tensor:
        return self._convolve_transposed(self.conv2d_transpose, _one_row(self, x)).squeeze(2)


def _starts_with_dilation(later: tuple[Any, ...], named: dict[str, Any]) -> bool:
    """Whether Conv2dTranspose's arguments after `padding` are in the order of 1.x."""
    if len(later) > 2:
        return isinstance(later[2], bool)  # `has_bias` in 1.x, `group` in 2.x.
    if "dilation" in named or ("group" in named and len(later) == 2):
        return False
    if 0 in (later[0] if isinstance(later[0], (tuple, list)) else later[:1]):
        return False
    return means_old("deconv_order")


class Conv2dTranspose(_Conv):
    """After `padding` come output_padding (not in 1.x), dilation, group, has_bias, weight_init,
    bias_init and dtype."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        pad_mode: str = "same",
        padding: Sizes = 0,
        *later: Any,
        **named: Any,
    ) -> None:
        if later and _starts_with_dilation(later, named):
            later = (0, *later)
        self._build(
            in_channels, out_channels, kernel_size, stride, pad_mode, padding, *later, **named
        )

    def _build(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes,
        pad_mode: str,
        padding: Sizes,
        output_padding: Sizes = 0,
        dilation: Sizes = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        primitive = P.Conv2DTranspose(
            in_channels, kernel_size, pad_mode, padding, None, 1, stride, dilation, group
        )

        def check(name: str, cells: Any) -> Any:
            convolution.check_output_padding(cells, **primitive.attrs)
            return cells

        self.output_padding = output_padding
        self._zeros = argument(
            self,
            "output_padding",
            output_padding,
            Annotated[int | Sequence[int], amounts(2), check],
        )
        self._init_for(
            primitive, (in_channels, out_channels), padding, has_bias, weight_init, bias_init, dtype
        )
        self.conv2d_transpose = primitive

    def construct(self, x: Tensor) -> Tensor:
        result = self._convolve_transposed(self.conv2d_transpose, x)
        rows, columns = self._zeros
        if rows or columns:
            return call(convolution.extend_with_zeros, result, rows=rows, columns=columns)
        return result


class Conv3dTranspose(_Conv):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        pad_mode: str = "same",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        group: int = 1,
        output_padding: Sizes = 0,
        has_bias: bool = False,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        data_format: str = "NCDHW",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        primitive = P.Conv3DTranspose(
            in_channels,
            out_channels,
            kernel_size,
            1,
            pad_mode,
            padding,
            stride,
            dilation,
            group,
            output_padding,
            data_format,
        )
        self._init_for(
            primitive, (in_channels, out_channels), padding, has_bias, weight_init, bias_init, dtype
        )
        self.conv3d_transpose = primitive
        self.output_padding = primitive.attrs["output_padding"]

    def construct(self, x: Tensor) -> Tensor:
        return self._convolve_transposed(self.conv3d_transpose, x, self.output_padding)
