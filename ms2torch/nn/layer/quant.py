"""Dense and convolution layers that train with quantized weights."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core import notices
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.hints import Activation, Init, Sizes
from ms2torch.core.parameter import Parameter
from ms2torch.core.random.initializers import initializer
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.activation import as_activation
from ms2torch.nn.layer.conv import _Conv
from ms2torch.nn.layer.fake_quant import QuantConfig, QuantDtype, quant_config_default
from ms2torch.nn.layer.normalization import BatchNorm2d
from ms2torch.ops import functional as F
from ms2torch.ops import generated as P
from ops_map.signatures import PositiveInt

__all__ = [
    "Conv2dBnFoldQuant",
    "Conv2dBnFoldQuantOneConv",
    "Conv2dBnWithoutFoldQuant",
    "Conv2dQuant",
    "DenseQuant",
]


def _weight_quantizer(config: QuantConfig, dtype: object, channels: int) -> Any:
    return config.weight(ema=False, channel_axis=0, num_channels=channels, quant_dtype=dtype)


_FREEZE_STEP = 100000


class DenseQuant(Cell):
    bias: Any

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        has_bias: bool = True,
        activation: Activation | None = None,
        quant_config: QuantConfig = quant_config_default,
        quant_dtype: object = QuantDtype.INT8,
    ) -> None:
        super().__init__()
        self.in_channels = argument(self, "in_channels", in_channels, PositiveInt)
        self.out_channels = argument(self, "out_channels", out_channels, PositiveInt)
        self.has_bias = argument(self, "has_bias", has_bias, bool)
        self.weight = Parameter(initializer(weight_init, (out_channels, in_channels)))
        self.bias = Parameter(initializer(bias_init, out_channels)) if has_bias else None
        self.matmul, self.bias_add = P.MatMul(transpose_b=True), P.BiasAdd()
        self.activation = as_activation(self, activation)
        self.activation_flag = self.activation is not None
        self.fake_quant_weight = _weight_quantizer(quant_config, quant_dtype, out_channels)

    def construct(self, x: Tensor) -> Tensor:
        x = self.matmul(x, self.fake_quant_weight(self.weight))
        x = self.bias_add(x, self.bias) if self.has_bias else x
        return self.activation(x) if self.activation_flag else x


class Conv2dQuant(_Conv):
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
        quant_config: QuantConfig = quant_config_default,
        quant_dtype: object = QuantDtype.INT8,
    ) -> None:
        conv = P.Conv2D(out_channels, kernel_size, 1, pad_mode, padding, stride, dilation, group)
        weights = (has_bias, weight_init, bias_init, mstype.float32)
        self._init_for(conv, (in_channels, out_channels), padding, *weights)
        self.conv = conv
        self.quant_config, self.quant_dtype = quant_config, quant_dtype
        self.fake_quant_weight = _weight_quantizer(quant_config, quant_dtype, out_channels)

    def construct(self, x: Tensor) -> Tensor:
        return self._add_bias(self.conv(x, self.fake_quant_weight(self.weight)))


class Conv2dBnWithoutFoldQuant(Conv2dQuant):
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
        eps: float = 1e-5,
        momentum: float = 0.997,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        quant_config: QuantConfig = quant_config_default,
        quant_dtype: object = QuantDtype.INT8,
    ) -> None:
        window = (kernel_size, stride, pad_mode, padding, dilation, group)
        weights = (has_bias, weight_init, bias_init, quant_config, quant_dtype)
        super().__init__(in_channels, out_channels, *window, *weights)
        self.batchnorm = BatchNorm2d(out_channels, eps, momentum)

    def construct(self, x: Tensor) -> Any:
        return self.batchnorm(Conv2dQuant.construct(self, x))


class _FoldedNorm(Conv2dQuant):
    """The weights are quantized after a batch norm's scale has been folded into them."""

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
        eps: float = 1e-5,
        momentum: float = 0.997,
        has_bias: bool = False,
        weight_init: Init = "normal",
        bias_init: Init = "zeros",
        beta_init: Init = "zeros",
        gamma_init: Init = "ones",
        mean_init: Init = "zeros",
        var_init: Init = "ones",
        fake: bool = True,
        quant_config: QuantConfig = quant_config_default,
        quant_dtype: object = QuantDtype.INT8,
        freeze_bn: int = _FREEZE_STEP,
    ) -> None:
        window = (kernel_size, stride, pad_mode, padding, dilation, group)
        weights = (has_bias, weight_init, bias_init, quant_config, quant_dtype)
        super().__init__(in_channels, out_channels, *window, *weights)
        self.eps, self.momentum, self.freeze_bn = eps, momentum, freeze_bn
        self.fake = argument(self, "fake", fake, bool)
        self.gamma = Parameter(initializer(gamma_init, out_channels))
        self.beta = Parameter(initializer(beta_init, out_channels))
        self.moving_mean = Parameter(initializer(mean_init, out_channels), requires_grad=False)
        self.moving_variance = Parameter(initializer(var_init, out_channels), requires_grad=False)
        self._make_norm()

    def _make_norm(self) -> None:
        raise NotImplementedError

    def _convolve_folded(self, x: Tensor, scale: Tensor) -> Tensor:
        weight = self.weight * scale.reshape(-1, 1, 1, 1)
        return self.conv(x, self.fake_quant_weight(weight) if self.fake else weight)


class Conv2dBnFoldQuantOneConv(_FoldedNorm):
    """As in MindSpore, its bias is never added."""

    def _make_norm(self) -> None:
        if self.freeze_bn != _FREEZE_STEP:
            notices.substitute(
                "Conv2dBnFoldQuantOneConv counts no steps",
                "'freeze_bn' was ignored",
                "Use Conv2dBnFoldQuant to freeze the statistics after a number of steps.",
            )
        self.freeze_bn = self.fake_quant_weight.mode == "LEARNED_SCALE"
        self.bn_train = P.BatchNorm(True, self.eps, 1 - self.momentum)
        self.bn_infer = P.BatchNorm(False, self.eps)

    def construct(self, x: Tensor) -> Tensor:
        scale = self.gamma / F.sqrt(self.moving_variance + self.eps)
        x = self._convolve_folded(x, scale)
        if self.freeze_bn:
            return self.bias_add(x, self.beta - scale * self.moving_mean)
        norm = self.bn_train if self.training else self.bn_infer
        unscaled = x / scale.reshape(-1, 1, 1)
        return norm(unscaled, self.gamma, self.beta, self.moving_mean, self.moving_variance)[0]


class Conv2dBnFoldQuant(_FoldedNorm):
    """A first convolution, with the plain weights, gives the batch's statistics."""

    def _make_norm(self) -> None:
        self.step = Parameter(initializer("zeros", 1, mstype.int32), requires_grad=False)
        self.bn_train = P.BatchNormFold(self.momentum, self.eps, True, self.freeze_bn)
        self.batchnorm_fold2_train = P.BatchNormFold2(self.freeze_bn)
        self.correct_mul = P.CorrectionMul(0)

    def construct(self, x: Tensor) -> Tensor:
        if not self.training:
            scale = self.gamma / F.sqrt(self.moving_variance + self.eps)
            x = self._add_bias(self._convolve_folded(x, scale))
            return self.bias_add(x, self.beta - scale * self.moving_mean)
        plain = self._add_bias(self.conv(x, self.weight))
        mean, std, running_mean, running_std = self.bn_train(
            plain, self.moving_mean, self.moving_variance, self.step
        )
        weight = self.correct_mul(self.weight, self.gamma, running_std)
        x = self._add_bias(self.conv(x, self.fake_quant_weight(weight) if self.fake else weight))
        statistics = (std, mean, running_std, running_mean, self.step)
        x = self.batchnorm_fold2_train(x, self.beta, self.gamma, *statistics)
        F.assign_add(self.step, 1)
        return x
