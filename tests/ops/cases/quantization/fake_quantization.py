import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, no_gradient


def spread(values, x, axis):
    """`values` for each element of x."""
    if values.size == x.size:
        return values.reshape(x.shape)
    return np.moveaxis(np.moveaxis(np.zeros_like(x), axis, -1) + values, -1, axis)


def summed(terms, like, axis):
    if like.size == terms.size:
        return terms.ravel()
    return np.moveaxis(terms, axis, 0).reshape(like.size, -1).sum(1)


def tracked(x, low, high, ema=False, ema_decay=0.999, channel_axis=1):
    rows, kept = np.moveaxis(x, channel_axis, 0).reshape(low.size, -1), ema_decay * ema
    low, high = kept * low + (1 - kept) * rows.min(1), kept * high + (1 - kept) * rows.max(1)
    return np.minimum(low, 0), np.maximum(high, 0)


def grid(x, low, high, num_bits=8, narrow_range=False, symmetric=False, channel_axis=1):
    low, high = spread(low, x, channel_axis), spread(high, x, channel_axis)
    if symmetric:
        low, high = np.minimum(low, -high), np.maximum(high, -low)
    steps = 2**num_bits - 1 - narrow_range
    step = (high - low) / steps
    start = -np.clip(np.floor(np.nan_to_num(-low / step) + 0.5), 0, steps) * step
    return start, start + steps * step, step


def fake_quant(x, low, high, **attributes):
    start, end, step = grid(x, low, high, **attributes)
    return np.floor(np.nan_to_num(np.clip(x, start, end) / step) + 0.5) * step


def passed(dy, x, low, high, **attributes):
    with np.errstate(all="ignore"):
        start, end, _ = grid(x, low, high, **attributes)
    return dy * ((x >= start) & (x <= end))


def fake_quant_grad(dy, x, low, high, **attributes):
    return passed(dy, x, low, high, **attributes), low * 0, high * 0


def with_vars(x, low, high, **attributes):
    return fake_quant(x, low, high, channel_axis=-1, **attributes)


def vars_gradient(dy, x, low, high, **attributes):
    with np.errstate(all="ignore"):
        start, end, step = grid(x, low, high, channel_axis=-1, **attributes)
    below, above = (x < start) & (step > 0), (x > end) & (step > 0)
    return dy * ~(below | above), summed(dy * below, low, -1), summed(dy * above, low, -1)


def vars_grad(dy, x, low, high, **attributes):
    return vars_gradient(dy, x, low, high, **attributes)[0], low * 0, high * 0


def learned(x, alpha, levels, neg_trunc=False, channel_axis=1):
    alpha = spread(alpha, x, channel_axis)
    return np.floor(np.clip(x / alpha, neg_trunc - 1, 1) * levels + 0.5) / levels * alpha


def learned_terms(dy, x, alpha, levels, neg_trunc=False, channel_axis=1):
    error = learned(x, alpha, levels, neg_trunc, channel_axis) - x
    alpha = spread(alpha, x, channel_axis)
    above, below = x > alpha, x < (neg_trunc - 1) * alpha
    return dy * ~(above | below), np.select([above, below], [dy, -dy], dy * error / alpha)


def learned_gradient(dy, x, alpha, levels, neg_trunc=False, channel_axis=1):
    dx, terms = learned_terms(dy, x, alpha, levels, neg_trunc, channel_axis)
    return dx, summed(terms, alpha, channel_axis)


def learned_grad(dy, x, alpha, levels, **attributes):
    return *learned_gradient(dy, x, alpha, levels, **attributes), levels * 0


def backward(samples):
    return [
        Sample(s.title, floats(*s.inputs[0].shape), *s.inputs, check_grad=False, **s.attributes)
        for s in samples
    ]


ONE = np.float32([-0.7]), np.float32([1.2])
THREE = np.float32([-0.7, 0.3, -1.5]), np.float32([1.2, 1.4, -0.2])
ZERO = np.float32([0]), np.float32([0])
LEVELS = np.float32([7])

PER_LAYER = [
    Sample("four bits", floats(3, 4), *ONE, num_bits=4),
    Sample("symmetric", floats(3, 4), *ONE, symmetric=True, narrow_range=True),
    Sample(
        "ties and ends",
        np.float32([[-0.25, 0.125, 3.5, 4]]),
        *np.float32([[-0.125], [3.625]]),
        num_bits=4,
    ),
    Sample("empty range", floats(2, 2), *ZERO),
]
PER_CHANNEL = [
    Sample("middle axis", floats(2, 3, 2), *THREE, num_bits=4),
    Sample("first axis", floats(3, 4), *THREE, narrow_range=True, channel_axis=0),
]
VARS = [
    Sample("three bits", floats(3, 4), *ONE, num_bits=3),
    Sample("each element", floats(3, 1), *THREE, narrow_range=True),
    Sample("empty range", floats(4), *ZERO),
]
VARS_PER_CHANNEL = [Sample("last axis", floats(2, 2, 3), *THREE, num_bits=5)]
LEARNED = [
    Sample("signed", floats(3, 4), ONE[1], LEVELS),
    Sample("truncated", floats(3, 4), ONE[1], LEVELS, neg_trunc=True),
]
LEARNED_PER_CHANNEL = [
    Sample("middle axis", floats(2, 3, 2), np.abs(THREE[0]), LEVELS),
    Sample("first axis", floats(3, 4), np.abs(THREE[0]), LEVELS, neg_trunc=True, channel_axis=0),
]

CASES = [
    OpCase(
        "FakeQuantPerLayer",
        fake_quant,
        PER_LAYER,
        fake_quant_grad,
        [
            Rejects(raises=ValueError, match="num_bits", num_bits=5),
            Rejects(floats(3), *THREE, raises=ValueError, match=r"'min' must have shape \(1,\)"),
        ],
    ),
    OpCase("FakeQuantPerLayerGrad", passed, backward(PER_LAYER)),
    OpCase(
        "FakeQuantPerChannel",
        fake_quant,
        PER_CHANNEL,
        fake_quant_grad,
        [Rejects(floats(3, 2), *THREE, raises=ValueError, match=r"shape \(2,\)")],
    ),
    OpCase("FakeQuantPerChannelGrad", passed, backward(PER_CHANNEL)),
    OpCase(
        "MinMaxUpdatePerLayer",
        tracked,
        [
            Sample("positive", floats(2, 3, low=1), *ONE),
            Sample("averaged", floats(2, 3), *ONE, ema=True, ema_decay=0.8),
        ],
        no_gradient,
    ),
    OpCase(
        "MinMaxUpdatePerChannel",
        tracked,
        [
            Sample("middle axis", floats(2, 3, 2), *THREE),
            Sample("averaged", floats(3, 2), *THREE, ema=True, ema_decay=0.8, channel_axis=0),
        ],
        no_gradient,
    ),
    OpCase("FakeQuantWithMinMaxVars", with_vars, VARS, vars_grad),
    OpCase("FakeQuantWithMinMaxVarsGradient", vars_gradient, backward(VARS)),
    OpCase("FakeQuantWithMinMaxVarsPerChannel", with_vars, VARS_PER_CHANNEL, vars_grad),
    OpCase("FakeQuantWithMinMaxVarsPerChannelGradient", vars_gradient, backward(VARS_PER_CHANNEL)),
    OpCase("FakeLearnedScaleQuantPerLayer", learned, LEARNED, learned_grad),
    OpCase("FakeLearnedScaleQuantPerLayerGrad", learned_gradient, backward(LEARNED)),
    OpCase("FakeLearnedScaleQuantPerLayerGradD", learned_terms, backward(LEARNED)),
    OpCase(
        "FakeLearnedScaleQuantPerLayerGradDReduce",
        lambda x: x.sum()[None],
        [Sample("matrix", floats(2, 3))],
    ),
    OpCase("FakeLearnedScaleQuantPerChannel", learned, LEARNED_PER_CHANNEL, learned_grad),
    OpCase("FakeLearnedScaleQuantPerChannelGrad", learned_gradient, backward(LEARNED_PER_CHANNEL)),
    OpCase("FakeLearnedScaleQuantPerChannelGradD", learned_terms, backward(LEARNED_PER_CHANNEL)),
    OpCase(
        "FakeLearnedScaleQuantPerChannelGradDReduce",
        lambda x: x.sum((0, 2)),
        [Sample("middle axis", floats(2, 3, 2))],
    ),
]
