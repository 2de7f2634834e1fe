"""The rest of 2.x's functions for layers: other ranks, normalisation, and language models."""

from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tables import define
from ms2torch.ops import generated as P
from ms2torch.ops import nn_functions
from ops_map import language_models, linear_algebra, rectifiers

_TORCH: dict[str, Any] = globals()
define(
    _TORCH,
    """
    _unpool1d(*given) = nn.functional.max_unpool1d; _unpool2d(*given) = nn.functional.max_unpool2d
    _unpool3d(*given) = nn.functional.max_unpool3d
    """,
)


def celu(x: Any, alpha: float = 1.0) -> Any:
    return P.CeLU(alpha)(x)


def threshold(input: Any, thr: float, value: float) -> Any:
    return call(rectifiers.threshold, input, threshold=thr, value=value)


def rrelu(input: Any, lower: float = 1 / 8, upper: float = 1 / 3) -> Any:
    return call(rectifiers.randomized_relu, input, lower=lower, upper=upper, training=True)


def batch_norm(
    input_x: Any,
    running_mean: Any,
    running_var: Any,
    weight: Any,
    bias: Any,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Any:
    return P.BatchNorm(training, eps, momentum)(input_x, weight, bias, running_mean, running_var)[0]


def lrn(
    x: Any,
    depth_radius: int = 5,
    bias: float = 1.0,
    alpha: float = 1.0,
    beta: float = 0.5,
    norm_region: str = "ACROSS_CHANNELS",
) -> Any:
    return P.LRN(depth_radius, bias, alpha, beta, norm_region)(x)


def _only(value: Any) -> Any:
    return value if isinstance(value, int) else value[0]


def conv1d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    sides = (0, 0, _only(padding), padding if isinstance(padding, int) else padding[-1])
    window = ((1, _only(stride)), pad_mode, sides, (1, _only(dilation)), groups)
    return nn_functions.conv2d(input[:, :, None], weight[:, :, None], bias, *window).squeeze(2)


def _six_sides(padding: Any) -> Any:
    is_per_axis = not isinstance(padding, int) and len(padding) == 3
    return tuple([size for size in padding for _ in range(2)]) if is_per_axis else padding


def conv3d(
    input: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    pad_mode: str = "valid",
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
) -> Any:
    window = (pad_mode, _six_sides(padding), stride, dilation, groups)
    output = P.Conv3D(weight.shape[0], weight.shape[2:], 1, *window)(input, weight)
    return output if bias is None else call(linear_algebra.bias_add, output, bias)


def avg_pool1d(
    input_x: Any,
    kernel_size: Any = 1,
    stride: Any = 1,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Any:
    if input_x.ndim != 3:
        raise located(ValueError, f"avg_pool1d needs 3 axes, but the input is {input_x.shape}.")
    sides = (0, 0, _only(padding), padding if isinstance(padding, int) else padding[-1])
    window = ((1, _only(kernel_size)), (1, _only(stride)), sides, ceil_mode, count_include_pad)
    return nn_functions.avg_pool2d(input_x[:, :, None], *window).squeeze(2)


def avg_pool3d(
    input_x: Any,
    kernel_size: Any = 1,
    stride: Any = 1,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int = 0,
) -> Any:
    window = (kernel_size, stride, "pad", _six_sides(padding), ceil_mode, count_include_pad)
    return P.AvgPool3D(*window, divisor_override or 0)(input_x)


def _unpooling(name: str) -> Any:
    def unpool(
        x: Any,
        indices: Any,
        kernel_size: Any,
        stride: Any = None,
        padding: Any = 0,
        output_size: Any = None,
    ) -> Any:
        sizes = output_size[-int(name[-2]) :] if output_size else None
        return _TORCH[name](x, indices.long(), kernel_size, stride or None, padding, sizes)

    unpool.__name__ = unpool.__qualname__ = f"max{name}"
    return unpool


max_unpool1d, max_unpool2d, max_unpool3d = [_unpooling(f"_unpool{rank}d") for rank in (1, 2, 3)]


def rms_norm(x: Any, gamma: Any, epsilon: float = 1e-6) -> Any:
    return P.RmsNorm(epsilon)(x, gamma)


def add_rms_norm(x1: Any, x2: Any, gamma: Any, epsilon: float = 1e-6) -> Any:
    total = x1 + x2
    return (*rms_norm(total, gamma, epsilon), total)


def swiglu(input: Any, dim: int = -1) -> Any:
    gates, values = P.Split(dim, 2)(input)
    return gates.silu() * values


def rotary_position_embedding(x: Any, cos: Any, sin: Any, mode: int = 0) -> Any:
    return P.RotaryPositionEmbedding()(x, cos, sin, mode)


def _refuse(function: str, **arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise located(
                NotImplementedError,
                f"{function}: '{name}' is not supported.\nLeave it out, and pass a full attn_mask.",
            )


def flash_attention_score(
    query: Any,
    key: Any,
    value: Any,
    head_num: int,
    real_shift: Any = None,
    drop_mask: Any = None,
    padding_mask: Any = None,
    attn_mask: Any = None,
    prefix: Any = None,
    actual_seq_qlen: Any = None,
    actual_seq_kvlen: Any = None,
    keep_prob: float = 1.0,
    scalar_value: float = 1.0,
    pre_tokens: int = 2147483647,
    next_tokens: int = 2147483647,
    inner_precise: int = 0,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
) -> Any:
    lengths = {"actual_seq_qlen": actual_seq_qlen, "actual_seq_kvlen": actual_seq_kvlen}
    masks = {"drop_mask": drop_mask, "padding_mask": padding_mask, "prefix": prefix}
    _refuse("flash_attention_score", **masks, **lengths)
    return call(
        language_models.fused_attention,
        *(query, key, value, real_shift, attn_mask),
        heads=head_num,
        scale=scalar_value,
        keep_prob=keep_prob,
        band=(pre_tokens, next_tokens),
        layout=input_layout,
        sparse_mode=sparse_mode,
    )


__all__ = [
    name
    for name, value in list(globals().items())
    if name[0] != "_" and getattr(value, "__module__", "") == __name__
]
