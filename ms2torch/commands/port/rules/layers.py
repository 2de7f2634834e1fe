"""Containers, activations, and dense, embedding, padding and recurrent layers."""

from collections import OrderedDict
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ms2torch.commands.port.rules.initializers import initialized, started
from ms2torch.commands.port.rules.normalizations import batch_norm1d, batch_norm2d
from ms2torch.commands.port.rules.stand_ins import known
from ms2torch.commands.port.rules.windows import conv2d
from ops_map.arrays.creation import one_hot
from ops_map.generations import is_before
from ops_map.image.resizing import resize_bilinear
from ops_map.math.clipping import limit_norm
from ops_map.nn.activations import h_swish, relu, relu6
from ops_map.nn.fused_lstm import lstm
from ops_map.nn.patches import extract_image_patches


def sequential(*cells: Any) -> nn.Sequential:
    if len(cells) != 1:
        return nn.Sequential(*cells)
    if isinstance(cells[0], (list, tuple)):
        return nn.Sequential(*cells[0])
    if isinstance(cells[0], (OrderedDict, nn.Module)):
        return nn.Sequential(cells[0])
    return nn.Sequential(OrderedDict(cells[0]))


def module_list(cells: Any = None, *, auto_prefix: Any = True) -> nn.ModuleList:
    return nn.ModuleList() if known(cells is None) else nn.ModuleList(cells)


class Apply(nn.Module):
    """A function as a layer."""

    def __init__(self, function: Any, **settings: Any) -> None:
        super().__init__()
        self.function = partial(function, **settings)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)


def become(module: nn.Module, layer: nn.Module) -> None:
    """Initialise an instance of a subclass as `layer` is."""
    if not isinstance(module, type(layer)):
        module.__class__ = type(type(module).__name__, (type(module), type(layer)), {})
    vars(module).update(vars(layer))


class ReLU(nn.ReLU):
    """On some targets NaN becomes 0."""

    def forward(self, input: Tensor) -> Tensor:
        return relu(input)


class ReLU6(nn.ReLU6):
    """The slope at exactly 6 is not torch's."""

    def forward(self, input: Tensor) -> Tensor:
        return relu6(input)


class HSwish(nn.Hardswish):
    """The slopes at exactly -3 and 3 are not torch's."""

    def forward(self, input: Tensor) -> Tensor:
        return h_swish(input)


def get_activation(name: Any) -> Any:
    if name is None or not isinstance(name, str):
        return name
    kinds: dict[str, Any] = {
        "relu": ReLU,
        "relu6": ReLU6,
        "tanh": nn.Tanh,
        "sigmoid": nn.Sigmoid,
        "logsigmoid": nn.LogSigmoid,
        "gelu": partial(nn.GELU, approximate="tanh"),
        "elu": nn.ELU,
        "silu": nn.SiLU,
        "leakyrelu": partial(nn.LeakyReLU, 0.2),
        "prelu": nn.PReLU,
        "hswish": HSwish,
        "hsigmoid": nn.Hardsigmoid,
        "softmax": partial(nn.Softmax, dim=-1),
        "logsoftmax": partial(nn.LogSoftmax, dim=-1),
    }
    return kinds[name]()


class ActivatedLinear(nn.Linear):
    def __init__(
        self, in_features: int, out_features: int, bias: bool = True, activation: Any = None
    ) -> None:
        super().__init__(in_features, out_features, bias)
        self.activation = activation

    def forward(self, x: Tensor) -> Tensor:
        x = super().forward(x)
        return self.activation(x.reshape(-1, x.shape[-1])).reshape(x.shape)


def linear(in_features: int, out_features: int, bias: bool = True, activation: Any = None) -> Any:
    if activation is None:
        return nn.Linear(in_features, out_features, bias=bias)
    return ActivatedLinear(in_features, out_features, bias=bias, activation=activation)


def dense(
    in_channels: Any,
    out_channels: Any,
    weight_init: Any = None,
    bias_init: Any = None,
    has_bias: Any = True,
    activation: Any = None,
) -> nn.Linear:
    build: Any = nn.Linear
    if not known(activation is None):
        build = partial(linear, activation=get_activation(activation))
    layer = build(in_channels, out_channels, bias=has_bias)
    return started(layer, weight_init, bias_init, has_bias)


def _chain(first: Any, batchnorm: Any, activation: Any, alpha: Any) -> Any:
    last = nn.LeakyReLU(alpha) if activation == "leakyrelu" else get_activation(activation)
    parts = [first, ("batchnorm", batchnorm), ("activation", last)]
    return nn.Sequential(OrderedDict(part for part in parts if part[1] is not None))


def conv_bn_act(
    in_channels: Any,
    out_channels: Any,
    kernel_size: Any,
    stride: Any = 1,
    pad_mode: Any = "same",
    padding: Any = 0,
    dilation: Any = 1,
    group: Any = 1,
    has_bias: Any = False,
    weight_init: Any = "normal",
    bias_init: Any = "zeros",
    has_bn: Any = False,
    momentum: Any = 0.997,
    eps: Any = 1e-5,
    activation: Any = None,
    alpha: Any = 0.2,
    after_fake: Any = True,
) -> Any:
    window = (kernel_size, stride, pad_mode, padding, dilation, group)
    conv = conv2d(in_channels, out_channels, *window, has_bias, weight_init, bias_init)
    batchnorm = batch_norm2d(out_channels, eps, momentum) if has_bn else None
    return _chain(("conv", conv), batchnorm, activation, alpha)


def dense_bn_act(
    in_channels: Any,
    out_channels: Any,
    weight_init: Any = "normal",
    bias_init: Any = "zeros",
    has_bias: Any = True,
    has_bn: Any = False,
    momentum: Any = 0.9,
    eps: Any = 1e-5,
    activation: Any = None,
    alpha: Any = 0.2,
    after_fake: Any = True,
) -> Any:
    layer = dense(in_channels, out_channels, weight_init, bias_init, has_bias)
    batchnorm = batch_norm1d(out_channels, eps, momentum) if has_bn else None
    return _chain(("dense", layer), batchnorm, activation, alpha)


def zero_row(layer: Any, row: Any) -> Any:
    """MindSpore's padding row starts as zeros, and is trained like the rest."""
    if row is not None:
        layer.weight.data[row] = 0
    return layer


def embedding(
    vocab_size: Any,
    embedding_size: Any,
    use_one_hot: Any = False,
    embedding_table: Any = "normal",
    dtype: Any = None,
    padding_idx: Any = None,
) -> nn.Embedding:
    layer = initialized(nn.Embedding(vocab_size, embedding_size), weight=embedding_table)
    return zero_row(layer, padding_idx)


def dropout(keep_prob: Any = 0.5, p: Any = None, dtype: Any = None) -> nn.Dropout:
    if known(p is None or isinstance(p, torch.dtype)):
        return nn.Dropout(1 - keep_prob).eval()
    return nn.Dropout(p).eval()


def prelu(channel: Any = 1, w: Any = 0.25) -> nn.PReLU:
    """Note: nn.PReLU uses a negative slope as it is; MindSpore before 2.0 takes it as 0."""
    if isinstance(w, float):
        return nn.PReLU(channel, init=w)
    return initialized(nn.PReLU(channel), weight=torch.as_tensor(w))


def last_first(paddings: Any) -> Any:
    return tuple([side for pair in reversed(paddings) for side in pair])


def pad(paddings: Any, mode: Any = "CONSTANT") -> Any:
    if mode == "CONSTANT" and known(len(paddings) == 4 and not any(paddings[0] + paddings[1])):
        return nn.ZeroPad2d(last_first(paddings[2:]))
    if mode == "CONSTANT":
        return Apply(F.pad, pad=last_first(paddings))
    if mode == "REFLECT" and len(paddings) == 4 and not any(paddings[0] + paddings[1]):
        return nn.ReflectionPad2d(last_first(paddings[2:]))
    raise NotImplementedError("only zeros, and reflection of an image's sides, are translated")


def unfold(ksizes: Any, strides: Any, rates: Any, padding: Any = "valid") -> Any:
    ksizes, strides, rates = (tuple(sizes[1:3]) for sizes in (ksizes, strides, rates))
    return Apply(
        extract_image_patches, ksizes=ksizes, strides=strides, rates=rates, padding=padding.upper()
    )


def encode(indices: Tensor, depth: int, values: Any, dtype: Any, axis: int) -> Tensor:
    on, off = (torch.as_tensor(value, dtype=dtype) for value in values)
    return one_hot(indices, depth, on, off, axis=axis)


def resize(
    x: Tensor, size: Any = None, scale_factor: Any = None, align_corners: bool = False
) -> Tensor:
    size = size or tuple(scale_factor * length for length in x.shape[2:])
    return resize_bilinear(x, size=size, align_corners=align_corners)


def _torchs(mode: Any) -> Any:
    if mode == "bicubic":
        raise NotImplementedError("its cubic is not torch's; call ops.interpolate")
    return mode


def product(x1: Tensor, x2: Tensor, transpose_x1: bool, transpose_x2: bool) -> Tensor:
    x1 = x1.mT if transpose_x1 and x1.ndim > 1 else x1
    x2 = x2.mT if transpose_x2 and x2.ndim > 1 else x2
    dtype = torch.promote_types(x1.dtype, x2.dtype)
    return x1.to(dtype) @ x2.to(dtype)


def central_crop(image: Tensor, fraction: float) -> Tensor:
    height, width = image.shape[-2:]
    top, left = (int(round(size * (1 - fraction) / 2, 6)) for size in (height, width))
    return image[..., top : height - top, left : width - left]


class PackedLSTM(nn.Module):
    """The LSTM of MindSpore before 1.6, whose weights are in one flat tensor."""

    def __init__(self, batch_first: bool, has_weight: bool, **sizes: Any) -> None:
        super().__init__()
        self.batch_first, self.sizes, self.training = batch_first, sizes, False
        if has_weight:
            count = sum(weight.numel() for weight in nn.LSTM(*self._usual()).parameters())
            bound = sizes["hidden_size"] ** -0.5
            self.weight = nn.Parameter(torch.empty(count, 1, 1).uniform_(-bound, bound))

    def _usual(self) -> list[Any]:
        first = [self.sizes[key] for key in ("input_size", "hidden_size", "num_layers", "has_bias")]
        return [*first, False, 0.0, self.sizes["bidirectional"]]

    def forward(self, x: Tensor, h: Any, c: Any = None, w: Any = None) -> Any:
        sizes = self.sizes if self.training else {**self.sizes, "dropout": 0.0}
        inputs = (*h, self.weight) if w is None else (h, c, w)
        y, h, c, *_ = lstm(x.transpose(0, 1) if self.batch_first else x, *inputs, **sizes)
        y = y.transpose(0, 1) if self.batch_first else y
        return (y, (h, c)) if w is None else (y, h, c, None, None)


def _recurrent(kind: Any, sizes: Any, has_bias: Any, batch_first: Any, rest: Any) -> Any:
    layer = kind(
        *sizes, bias=has_bias, batch_first=batch_first, dropout=rest[0], bidirectional=rest[1]
    )
    return layer if known(rest[0] == 0) else layer.eval()


def _packed(has_weight: Any, sizes: Any, has_bias: Any, batch_first: Any, rest: Any) -> Any:
    return PackedLSTM(
        batch_first=batch_first,
        has_weight=has_weight,
        input_size=sizes[0],
        hidden_size=sizes[1],
        num_layers=sizes[2],
        has_bias=has_bias,
        dropout=rest[0],
        bidirectional=rest[1],
    )


def lstm_layer(
    input_size: Any,
    hidden_size: Any,
    num_layers: Any = 1,
    has_bias: Any = True,
    batch_first: Any = False,
    dropout: Any = 0.0,
    bidirectional: Any = False,
) -> nn.LSTM:
    rest = ((input_size, hidden_size, num_layers), has_bias, batch_first, (dropout, bidirectional))
    return _packed(True, *rest) if is_before("lstm") else _recurrent(nn.LSTM, *rest)


def gru(
    input_size: Any,
    hidden_size: Any,
    num_layers: Any = 1,
    has_bias: Any = True,
    batch_first: Any = False,
    dropout: Any = 0.0,
    bidirectional: Any = False,
) -> nn.GRU:
    sizes = (input_size, hidden_size, num_layers)
    return _recurrent(nn.GRU, sizes, has_bias, batch_first, (dropout, bidirectional))


def lstm_cell(
    input_size: Any,
    hidden_size: Any,
    has_bias: Any = True,
    batch_first: Any = None,
    dropout: Any = None,
    bidirectional: Any = None,
) -> nn.LSTMCell:
    has_no_options = known(batch_first is None and dropout is None and bidirectional is None)
    if has_no_options and not is_before("lstm"):
        return nn.LSTMCell(input_size, hidden_size, bias=has_bias)
    rest = (dropout or 0.0, bidirectional or False)
    return _packed(False, (input_size, hidden_size, 1), has_bias, batch_first, rest)


RULES: dict[str, Any] = {
    "SequentialCell": sequential,
    "CellList": module_list,
    "CellDict": lambda cells=None: nn.ModuleDict() if cells is None else nn.ModuleDict(cells),
    "Dense": dense,
    "Conv2dBnAct": conv_bn_act,
    "DenseBnAct": dense_bn_act,
    "Embedding": embedding,
    "Dropout": dropout,
    "Dropout2d": lambda p=0.5: nn.Dropout2d(p).eval(),
    "Identity": lambda: nn.Identity(),
    "Flatten": lambda start_dim=1, end_dim=-1: nn.Flatten(start_dim=start_dim, end_dim=end_dim),
    "get_activation": get_activation,
    "ReLU": ReLU,
    "ReLU6": ReLU6,
    "Sigmoid": lambda: nn.Sigmoid(),
    "LogSigmoid": lambda: nn.LogSigmoid(),
    "Tanh": lambda: nn.Tanh(),
    "SiLU": lambda: nn.SiLU(),
    "Mish": lambda: nn.Mish(),
    "HSwish": HSwish,
    "HSigmoid": lambda: nn.Hardsigmoid(),
    "ELU": lambda alpha=1.0: nn.ELU(alpha=alpha),
    "LeakyReLU": lambda alpha=0.2: nn.LeakyReLU(alpha),
    "PReLU": prelu,
    "GELU": lambda approximate=True: nn.GELU(approximate="tanh" if approximate else "none"),
    "Softmax": lambda axis=-1: nn.Softmax(dim=axis),
    "LogSoftmax": lambda axis=-1: nn.LogSoftmax(dim=axis),
    "Pad": pad,
    "ZeroPad2d": lambda padding: nn.ZeroPad2d(padding),
    "ConstantPad2d": lambda padding, value: nn.ConstantPad2d(padding, value),
    "ReflectionPad2d": lambda padding: nn.ReflectionPad2d(padding),
    "PixelShuffle": lambda upscale_factor: nn.PixelShuffle(upscale_factor),
    "Upsample": lambda size=None, scale_factor=None, mode="nearest", align_corners=None: (
        nn.Upsample(
            size=size, scale_factor=scale_factor, mode=_torchs(mode), align_corners=align_corners
        )
    ),
    "ResizeBilinear": lambda: Apply(resize),
    "Unfold": unfold,
    "CentralCrop": lambda central_fraction: Apply(central_crop, fraction=central_fraction),
    "OneHot": lambda axis=-1, depth=1, on_value=1.0, off_value=0.0, dtype=torch.float32: Apply(
        encode, depth=depth, values=(on_value, off_value), dtype=dtype, axis=axis
    ),
    "Norm": lambda axis=(), keep_dims=False: Apply(
        torch.linalg.vector_norm, dim=None if axis == () else axis, keepdim=keep_dims
    ),
    "ClipByNorm": lambda axis=None: Apply(limit_norm, axis=() if axis is None else axis),
    "MatMul": lambda transpose_x1=False, transpose_x2=False: Apply(
        product, transpose_x1=transpose_x1, transpose_x2=transpose_x2
    ),
    "LSTM": lstm_layer,
    "LSTMCell": lstm_cell,
    "GRU": gru,
}
