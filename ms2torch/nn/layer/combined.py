"""A convolution or dense layer, with a batch normalisation and an activation after it."""

from typing import Any

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.hints import Activation, Init, Sizes
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.activation import LeakyReLU, as_activation
from ms2torch.nn.layer.basic import Dense
from ms2torch.nn.layer.conv import Conv2d
from ms2torch.nn.layer.normalization import BatchNorm1d, BatchNorm2d

__all__ = ["Conv2dBnAct", "DenseBnAct"]


class _BnAct(Cell):
    has_bn: bool
    batchnorm: Any

    def _set_activation(
        self, activation: Activation | None, alpha: float, after_fake: bool
    ) -> None:
        self.has_act = activation is not None
        self.after_fake = argument(self, "after_fake", after_fake, bool)
        leaky = activation == "leakyrelu"
        self.activation = LeakyReLU(alpha) if leaky else as_activation(self, activation)

    def _finish(self, x: Tensor) -> Tensor:
        x = self.batchnorm(x) if self.has_bn else x
        return self.activation(x) if self.has_act else x


class Conv2dBnAct(_BnAct):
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
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bn: bool = False,
        momentum: float = 0.997,
        eps: float = 1e-5,
        activation: Activation | None = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        window = (kernel_size, stride, pad_mode, padding, dilation, group)
        self.conv = Conv2d(in_channels, out_channels, *window, has_bias, weight_init, bias_init)
        self.has_bn = argument(self, "has_bn", has_bn, bool)
        if has_bn:
            self.batchnorm = BatchNorm2d(out_channels, eps, momentum)
        self._set_activation(activation, alpha, after_fake)

    def construct(self, x: Tensor) -> Tensor:
        return self._finish(self.conv(x))


class DenseBnAct(_BnAct):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bias: bool = True,
        has_bn: bool = False,
        momentum: float = 0.9,
        eps: float = 1e-5,
        activation: Activation | None = None,
        alpha: float = 0.2,
        after_fake: bool = True,
    ) -> None:
        super().__init__()
        self.dense = Dense(in_channels, out_channels, weight_init, bias_init, has_bias)
        self.has_bn = argument(self, "has_bn", has_bn, bool)
        if has_bn:
            self.batchnorm = BatchNorm1d(out_channels, eps, momentum)
        self._set_activation(activation, alpha, after_fake)

    def construct(self, x: Tensor) -> Any:
        return self._finish(self.dense(x))
