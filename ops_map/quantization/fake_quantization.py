"""Rounding values to a grid while keeping them as floats, for quantization-aware training.

`channel_axis` works as documented, though MindSpore's GPU kernels take the first axis regardless.
A gradient is cut at the range that the forward pass used, where MindSpore's own drops `symmetric`
and `narrow_range`. `quant_delay` counts the calls of one primitive, where MindSpore's graphs count
them for each place that calls it.
"""

from typing import Annotated, Any, Literal

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_shape, normalize_axis
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS
from ops_map.environment import environment
from ops_map.registry import primitive
from ops_map.signatures import NonNegativeInt, Probability, within

Bits = Literal[4, 7, 8]
AnyBits = Annotated[int, within(2, 16)]
Two = tuple[Tensor, Tensor]
Three = tuple[Tensor, Tensor, Tensor]


def widened(x: Tensor, name: str = "x") -> Tensor:
    """Half precision cannot count the steps of a grid."""
    expect_dtype(x, name, FLOATS)
    return x if x.dtype == torch.float64 else x.to(torch.float32)


def with_gradient_of(value: Tensor, surrogate: Tensor) -> Tensor:
    return value.detach() + (surrogate - surrogate.detach())


def along(values: Tensor, name: str, x: Tensor, axis: int | None) -> Tensor:
    """`values`, one for each slice of `x` on `axis` or else just one, shaped to broadcast."""
    expect_rank(x, "x", 1, 8)
    if axis is None:
        expect_shape(values, name, (1,))
        return widened(values, name)
    axis = 0 if x.ndim == 1 else normalize_axis(axis, x)
    expect_shape(values, name, (x.shape[axis],))
    return widened(values, name).reshape((x.shape[axis],) + (1,) * (x.ndim - axis - 1))


def divided(x: Tensor, count: int) -> Tensor:
    """Given a number, torch may multiply by its reciprocal, which moves ties between steps."""
    return x / torch.full_like(x, count)


def _check_settings(*, ema: bool = False, ema_decay: float = 1.0, **_: Any) -> None:
    if ema and not ema_decay:
        raise ValueError("with 'ema', 'ema_decay' must not be 0.")


def _delayed(delay: int, calls: Tensor | None, early: Tensor, late: Tensor) -> Tensor:
    """`early` for the first `delay` calls, and then `late`."""
    if not delay:
        return late
    if calls is None:
        raise ValueError("'quant_delay' needs `calls`, a 0-d tensor to count the calls in.")
    return torch.where(
        (calls.add_(1) > delay).to(late.device, non_blocking=calls.is_cpu),
        late,
        early.to(late.dtype),
    )


def _delayed_pair(delay: int, calls: Tensor | None, dout: Tensor, gradients: Two) -> Two:
    """During the delay the input's gradient passes unchanged, and the scale has none."""
    if not delay:
        return gradients
    dx, dalpha = gradients
    begun = _delayed(delay, calls, dx.new_zeros(()), dx.new_ones(())) > 0
    return torch.where(begun, dx, dout.to(dx.dtype)), torch.where(begun, dalpha, 0)


def _tracked_range(
    x: Tensor, low: Tensor, high: Tensor, axis: int | None, ema: bool, decay: float
) -> Two:
    old_low, old_high = along(low, "min", x, axis), along(high, "max", x, axis)
    rows = widened(x) if axis is None else widened(x).movedim(x.ndim - old_low.ndim, 0)
    new_low, new_high = rows.reshape(low.shape[0], -1).aminmax(dim=1)
    if ema:
        kept = 1 - decay if environment.target == "GPU" else decay
        new_low = kept * old_low.flatten() + (1 - kept) * new_low
        new_high = kept * old_high.flatten() + (1 - kept) * new_high
    return new_low.clamp(max=0).to(low.dtype), new_high.clamp(min=0).to(high.dtype)


@primitive("MinMaxUpdatePerLayer", differentiable=False, check=_check_settings)
def min_max_update_per_layer(
    x: Tensor, min: Tensor, max: Tensor, *, ema: bool = False, ema_decay: Probability = 0.999
) -> Two:
    """The range includes 0. `ema_decay` weighs the old range, but on the GPU target the new."""
    return _tracked_range(x, min, max, None, ema, ema_decay)


@primitive("MinMaxUpdatePerChannel", differentiable=False, check=_check_settings)
def min_max_update_per_channel(
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    ema: bool = False,
    ema_decay: Probability = 0.999,
    channel_axis: NonNegativeInt = 1,
) -> Two:
    """The range includes 0. `ema_decay` weighs the old range, but on the GPU target the new."""
    return _tracked_range(x, min, max, channel_axis, ema, ema_decay)


def _nudged(low: Tensor, high: Tensor, bits: int, narrow: bool, symmetric: bool = False) -> Three:
    """The ends and the step of the grid nearest to the range that has a point at zero."""
    low, high = low.detach(), high.detach()
    if symmetric:
        high = torch.maximum(high, -low)
        low = -high
    first, last = int(narrow), 2**bits - 1
    step = divided(high - low, last - first)
    zero = torch.where(step == 0, first, first - low / step)
    zero = (zero.clamp(first, last) + 0.5).floor()
    return (first - zero) * step, (last - zero) * step, step


def _snapped(x: Tensor, grid: Three, always_passes: Tensor | None = None) -> Tensor:
    """Ties round up. The gradient passes unchanged where x is on or between the grid's ends."""
    low, high, step = grid
    wide = widened(x)
    count = (wide.detach().clamp(low, high) - low) / torch.where(step == 0, 1, step)
    passes = (wide >= low) & (wide <= high)
    if always_passes is not None:
        passes = passes | always_passes
    value = (count + 0.5).floor() * step + low
    return with_gradient_of(value, torch.where(passes, wide, 0)).to(x.dtype)


def _fake_quant(x: Tensor, low: Tensor, high: Tensor, axis: int | None, *grid: Any) -> Tensor:
    return _snapped(x, _nudged(along(low, "min", x, axis), along(high, "max", x, axis), *grid))


def _fake_quant_grad(dout: Tensor, x: Tensor, *rest: Any) -> Tensor:
    expect_shape(dout, "dout", x.shape)
    return pullback(lambda x: _fake_quant(x, *rest), dout.to(x.dtype), x)[0]


@primitive("FakeQuantPerLayer", check=_check_settings)
def fake_quant_per_layer(
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: Bits = 8,
    ema: bool = False,
    ema_decay: Probability = 0.999,
    quant_delay: NonNegativeInt = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    training: bool = True,
    calls: Tensor | None = None,
) -> Tensor:
    """As in MindSpore, `ema` and `ema_decay` change nothing: MinMaxUpdate tracks the range."""
    rounded = _fake_quant(x, min, max, None, num_bits, narrow_range, symmetric)
    return _delayed(quant_delay if training else 0, calls, x, rounded)


@primitive("FakeQuantPerLayerGrad")
def fake_quant_per_layer_grad(
    dout: Tensor,
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: Bits = 8,
    quant_delay: NonNegativeInt = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    calls: Tensor | None = None,
) -> Tensor:
    dx = _fake_quant_grad(dout, x, min, max, None, num_bits, narrow_range, symmetric)
    return _delayed(quant_delay, calls, dout, dx)


@primitive("FakeQuantPerChannel", check=_check_settings)
def fake_quant_per_channel(
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: Bits = 8,
    ema: bool = False,
    ema_decay: Probability = 0.999,
    quant_delay: NonNegativeInt = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    training: bool = True,
    channel_axis: NonNegativeInt = 1,
    calls: Tensor | None = None,
) -> Tensor:
    """As in MindSpore, `ema` and `ema_decay` change nothing: MinMaxUpdate tracks the range."""
    rounded = _fake_quant(x, min, max, channel_axis, num_bits, narrow_range, symmetric)
    return _delayed(quant_delay if training else 0, calls, x, rounded)


@primitive("FakeQuantPerChannelGrad")
def fake_quant_per_channel_grad(
    dout: Tensor,
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: Bits = 8,
    quant_delay: NonNegativeInt = 0,
    symmetric: bool = False,
    narrow_range: bool = False,
    channel_axis: NonNegativeInt = 1,
    calls: Tensor | None = None,
) -> Tensor:
    dx = _fake_quant_grad(dout, x, min, max, channel_axis, num_bits, narrow_range, symmetric)
    return _delayed(quant_delay, calls, dout, dx)


def _vars_range(x: Tensor, low: Tensor, high: Tensor, axis: int | None) -> Two:
    """Without an axis, there is one range for all of x or one for each element."""
    if axis is None and low.shape == high.shape == (x.numel(),):
        return widened(low, "min").reshape(x.shape), widened(high, "max").reshape(x.shape)
    return along(low, "min", x, axis), along(high, "max", x, axis)


def _with_vars(x: Tensor, min: Tensor, max: Tensor, axis: int | None, *grid: Any) -> Tensor:
    low, high = _vars_range(x, min, max, axis)
    return _snapped(x, _nudged(low, high, *grid), (low == 0) & (high == 0))


def _with_vars_gradient(
    dout: Tensor, x: Tensor, min: Tensor, max: Tensor, axis: int | None, *grid: Any
) -> Three:
    """What does not pass to x goes to the end of the range that cut it off."""
    expect_shape(dout, "gradients", x.shape)
    dx = pullback(lambda x: _with_vars(x, min, max, axis, *grid), dout.to(x.dtype), x)[0]
    low, high, _ = _nudged(*_vars_range(x, min, max, axis), *grid)
    cut = widened(dout - dx)
    below = torch.where(x < low, cut, 0).sum_to_size(low.shape).flatten()
    above = torch.where(x > high, cut, 0).sum_to_size(high.shape).flatten()
    return dx, below.to(min.dtype), above.to(max.dtype)


@primitive("FakeQuantWithMinMaxVars")
def fake_quant_with_min_max_vars(
    x: Tensor, min: Tensor, max: Tensor, *, num_bits: AnyBits = 8, narrow_range: bool = False
) -> Tensor:
    """The range gets no gradient. A range of (0, 0) gives zeros, and passes all of x's."""
    return _with_vars(x, min, max, None, num_bits, narrow_range)


@primitive("FakeQuantWithMinMaxVarsGradient", differentiable=False)
def fake_quant_with_min_max_vars_gradient(
    gradients: Tensor,
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: AnyBits = 8,
    narrow_range: bool = False,
) -> Three:
    return _with_vars_gradient(gradients, x, min, max, None, num_bits, narrow_range)


@primitive("FakeQuantWithMinMaxVarsPerChannel")
def fake_quant_with_min_max_vars_per_channel(
    x: Tensor, min: Tensor, max: Tensor, *, num_bits: AnyBits = 8, narrow_range: bool = False
) -> Tensor:
    """The channels are the last axis."""
    return _with_vars(x, min, max, -1, num_bits, narrow_range)


@primitive("FakeQuantWithMinMaxVarsPerChannelGradient", differentiable=False)
def fake_quant_with_min_max_vars_per_channel_gradient(
    gradients: Tensor,
    x: Tensor,
    min: Tensor,
    max: Tensor,
    *,
    num_bits: AnyBits = 8,
    narrow_range: bool = False,
) -> Three:
    return _with_vars_gradient(gradients, x, min, max, -1, num_bits, narrow_range)


def _learned(x: Tensor, alpha: Tensor, quant_max: Tensor, neg_trunc: bool) -> Tensor:
    """`alpha` broadcasts to x. Below the range its slope is -1, even with `neg_trunc`."""
    wide, levels = widened(x), along(quant_max, "quant_max", x, None).detach()
    ratio = (wide / torch.where(alpha == 0, 1e-6, alpha)).detach()
    clipped = ratio.clamp(0 if neg_trunc else -1, 1)
    rounded = (clipped * levels + 0.5).floor() / levels
    inside = clipped == ratio
    slope = torch.where(inside, rounded - ratio, ratio.sign())
    surrogate = torch.where(inside, wide, 0) + slope * alpha
    return with_gradient_of(rounded * alpha, surrogate).to(x.dtype)


def _learned_grad(
    dout: Tensor,
    x: Tensor,
    alpha: Tensor,
    quant_max: Tensor,
    axis: int | None,
    neg_trunc: bool,
    *,
    summed: bool,
) -> Two:
    expect_shape(dout, "dout", x.shape)
    spread = along(alpha, "alpha", x, axis)
    spread = spread if summed else spread.expand(x.shape)
    dx, slopes = pullback(
        lambda x, a: _learned(x, a, quant_max, neg_trunc), dout.to(x.dtype), x, spread
    )
    return dx, (slopes.flatten() if summed else slopes).to(alpha.dtype)


@primitive("FakeLearnedScaleQuantPerLayer")
def fake_learned_scale_quant_per_layer(
    input_x: Tensor,
    alpha: Tensor,
    quant_max: Tensor,
    *,
    quant_delay: NonNegativeInt = 0,
    neg_trunc: bool = False,
    training: bool = True,
    calls: Tensor | None = None,
) -> Tensor:
    """`alpha` is the largest value, not the step."""
    rounded = _learned(input_x, along(alpha, "alpha", input_x, None), quant_max, neg_trunc)
    return _delayed(quant_delay if training else 0, calls, input_x, rounded)


@primitive("FakeLearnedScaleQuantPerChannel")
def fake_learned_scale_quant_per_channel(
    input_x: Tensor,
    alpha: Tensor,
    quant_max: Tensor,
    *,
    quant_delay: NonNegativeInt = 0,
    neg_trunc: bool = False,
    training: bool = True,
    channel_axis: NonNegativeInt = 1,
    calls: Tensor | None = None,
) -> Tensor:
    """`alpha` is the largest value, not the step."""
    rounded = _learned(input_x, along(alpha, "alpha", input_x, channel_axis), quant_max, neg_trunc)
    return _delayed(quant_delay if training else 0, calls, input_x, rounded)


@primitive("FakeLearnedScaleQuantPerLayerGrad", differentiable=False)
def fake_learned_scale_quant_per_layer_grad(
    dout: Tensor,
    x: Tensor,
    alpha: Tensor,
    quant_max: Tensor,
    *,
    quant_delay: NonNegativeInt = 0,
    neg_trunc: bool = False,
    calls: Tensor | None = None,
) -> Two:
    gradients = _learned_grad(dout, x, alpha, quant_max, None, neg_trunc, summed=True)
    return _delayed_pair(quant_delay, calls, dout, gradients)


@primitive("FakeLearnedScaleQuantPerChannelGrad", differentiable=False)
def fake_learned_scale_quant_per_channel_grad(
    dout: Tensor,
    x: Tensor,
    alpha: Tensor,
    quant_max: Tensor,
    *,
    quant_delay: NonNegativeInt = 0,
    neg_trunc: bool = False,
    channel_axis: NonNegativeInt = 1,
    calls: Tensor | None = None,
) -> Two:
    gradients = _learned_grad(dout, x, alpha, quant_max, channel_axis, neg_trunc, summed=True)
    return _delayed_pair(quant_delay, calls, dout, gradients)


@primitive("FakeLearnedScaleQuantPerLayerGradD", differentiable=False)
def fake_learned_scale_quant_per_layer_grad_d(
    dout: Tensor, x: Tensor, alpha: Tensor, quant_max: Tensor, *, neg_trunc: bool = False
) -> Two:
    """The gradient of `alpha` is left in the shape of x."""
    return _learned_grad(dout, x, alpha, quant_max, None, neg_trunc, summed=False)


@primitive("FakeLearnedScaleQuantPerChannelGradD", differentiable=False)
def fake_learned_scale_quant_per_channel_grad_d(
    dout: Tensor,
    x: Tensor,
    alpha: Tensor,
    quant_max: Tensor,
    *,
    neg_trunc: bool = False,
    channel_axis: NonNegativeInt = 1,
) -> Two:
    """The gradient of `alpha` is left in the shape of x."""
    return _learned_grad(dout, x, alpha, quant_max, channel_axis, neg_trunc, summed=False)


def channel_sums(x: Tensor, axis: int) -> Tensor:
    axis = normalize_axis(axis, x)
    return widened(x).movedim(axis, 0).reshape(x.shape[axis], -1).sum(1).to(x.dtype)


@primitive("FakeLearnedScaleQuantPerLayerGradDReduce")
def fake_learned_scale_quant_per_layer_grad_d_reduce(dout_alpha: Tensor) -> Tensor:
    return channel_sums(dout_alpha[None], 0)


@primitive("FakeLearnedScaleQuantPerChannelGradDReduce")
def fake_learned_scale_quant_per_channel_grad_d_reduce(
    dout_alpha: Tensor, *, channel_axis: NonNegativeInt = 1
) -> Tensor:
    return channel_sums(dout_alpha, channel_axis)
