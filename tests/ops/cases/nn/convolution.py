import numpy as np
from scipy import signal

from tests.ops.harness import OpCase, Rejects, Sample, floats, one
from tests.ops.sliding import in_format, transposed, windows


@in_format
def conv(x, w, pad_mode="valid", pad=0, stride=1, dilation=1, group=1, pad_list=None, **_):
    if pad_list:
        pad_mode, pad = "pad", pad_list
    found = windows(x, w.shape[2:], stride, pad_mode, pad, dilation)
    found = found.reshape(*found.shape[: x.ndim], -1)
    pairs = zip(
        np.split(found, group, 1), np.split(w.reshape(*w.shape[:2], -1), group), strict=True
    )
    return np.concatenate([np.einsum("nc...k,ock->no...", *pair) for pair in pairs], 1)


def depthwise(x, w, **attributes):
    channels = [conv(x[:, [c]], w[:, [c]], **attributes) for c in range(x.shape[1])]
    return np.concatenate(channels, 1)


def input_gradient(dy, w, shape, forward=conv, **attributes):
    return transposed(lambda x: forward(x, w, **attributes), dy, shape)


def weight_gradient(dy, x, shape, forward=conv, **attributes):
    return transposed(lambda w: forward(x, w, **attributes), dy, shape)


def conv3d_transpose(x, w, stride, pad_mode="valid", pad=(0,) * 6, output_padding=0, **_):
    sizes, kernel = np.array(x.shape[2:]), np.array(w.shape[2:])
    sizes = {
        "same": sizes * stride,
        "valid": sizes * stride + np.maximum(kernel - stride, 0),
        "pad": (sizes - 1) * stride + kernel - pad[::2] - pad[1::2] + output_padding,
    }[pad_mode]
    shape = (len(x), w.shape[1], *sizes)
    return input_gradient(x, w, shape, stride=stride, pad_mode=pad_mode, pad=pad)


def backward(settings, order, forward=conv):
    """Samples whose inputs are picked by `order` from dy, x, w and the two shapes."""
    samples = []
    for title, (x, w, attributes) in settings.items():
        dy = floats(*forward(np.zeros(x), np.zeros(w), **attributes).shape)
        inputs = {"dy": dy, "x": floats(*x), "w": floats(*w), "x_shape": x, "w_shape": w}
        samples.append(Sample(title, *[inputs[name] for name in order.split()], **attributes))
    return samples


def transposing(title, **attributes):
    x, w = floats(1, 2, 1, 2, 2), floats(2, 1, 1, 2, 3)
    return Sample(title, x, w, in_channel=2, out_channel=1, kernel_size=(1, 2, 3), **attributes)


PLANE = {"out_channel": 2, "kernel_size": (2, 3)}
PLANES = {
    "same": ((1, 1, 3, 4), (2, 1, 2, 3), PLANE | {"pad_mode": "same", "stride": 2}),
    "unread cells": ((1, 2, 3, 6), (2, 1, 2, 3), PLANE | {"stride": 2, "group": 2}),
    "listed": ((1, 1, 2, 3), (2, 1, 2, 3), PLANE | {"pad_list": (1, 0, 0, 2), "dilation": 2}),
    "NHWC": ((1, 2, 4, 1), (2, 2, 3, 1), PLANE | {"data_format": "NHWC"}),
}
VOLUME = {"out_channel": 1, "kernel_size": 2}
VOLUMES = {
    "same": ((1, 2, 2, 3, 2), (1, 2, 2, 2, 2), VOLUME | {"pad_mode": "same", "stride": 2}),
    "six sides": (
        (1, 1, 1, 2, 2),
        (1, 1, 2, 2, 2),
        VOLUME | {"pad_mode": "pad", "pad": (1, 0, 0, 0, 1, 2)},
    ),
}
DEPTHWISE = {
    "doubled": ((1, 2, 3, 3), (2, 2, 2, 2), {"channel_multiplier": 2, "kernel_size": 2}),
    "same": (
        (1, 2, 2, 3),
        (1, 2, 2, 2),
        {"channel_multiplier": 1, "kernel_size": 2, "pad_mode": "same", "stride": 2},
    ),
}


def sample(title, x, w, **attributes):
    return Sample(title, floats(*x), floats(*w), out_channel=w[0], kernel_size=3, **attributes)


def rejects(x, **keywords):
    return Rejects(x, floats(2, 2, 3, 3), out_channel=2, kernel_size=3, **keywords)


CASES = [
    OpCase(
        "Conv2D",
        conv,
        [
            sample("same with stride", (1, 2, 6, 5), (3, 2, 3, 3), pad_mode="same", stride=2),
            sample("four sides", (1, 2, 4, 4), (2, 2, 3, 3), pad_mode="pad", pad=(0, 2, 1, 0)),
            sample("dilated groups", (2, 4, 6, 5), (2, 2, 3, 3), dilation=2, group=2),
            sample("NHWC", (1, 4, 5, 2), (3, 3, 3, 2), pad_mode="SAME", data_format="NHWC"),
        ],
        errors=[
            rejects(floats(1, 3, 4, 4), raises=RuntimeError, match="3 channels"),
            rejects(floats(2, 4, 4), raises=ValueError, match="must have 4 axes"),
            rejects(floats(1, 2, 2, 2), raises=ValueError, match="does not fit"),
            rejects(floats(1, 2, 4, 4), pad=1, raises=ValueError, match="pad_mode='pad'"),
            rejects(floats(1, 2, 4, 4), pad_mode="full", raises=ValueError, match="one of"),
        ],
    ),
    OpCase(
        "Conv2DBackpropInput",
        input_gradient,
        backward(PLANES, "dy w x_shape"),
        errors=[
            Rejects(
                floats(1, 2, 2, 2),
                floats(2, 1, 2, 3),
                (1, 1, 5, 5),
                **PLANE,
                raises=ValueError,
                match="'dout' must have shape",
            )
        ],
    ),
    OpCase("Conv2DBackpropFilter", weight_gradient, backward(PLANES, "dy x w_shape")),
    OpCase("Conv3D", conv, backward(VOLUMES, "x w")),
    OpCase(
        "Conv3DBackpropInput",
        lambda w, dy, shape, **rest: input_gradient(dy, w, shape, **rest),
        backward(VOLUMES, "w dy x_shape"),
    ),
    OpCase(
        "Conv3DBackpropFilter",
        lambda x, dy, shape, **rest: weight_gradient(dy, x, shape, **rest),
        backward(VOLUMES, "x dy w_shape"),
    ),
    OpCase(
        "Conv3DTranspose",
        conv3d_transpose,
        [
            transposing("same", pad_mode="same", stride=(1, 2, 2)),
            transposing("valid", stride=(2, 1, 2)),
            transposing(
                "output padding",
                pad_mode="pad",
                pad=(0, 0, 0, 1, 1, 1),
                stride=(1, 1, 2),
                output_padding=(0, 0, 1),
            ),
        ],
        errors=[
            Rejects(
                in_channel=1,
                **VOLUME,
                pad_mode="pad",
                output_padding=1,
                raises=ValueError,
                match="must be below",
            )
        ],
    ),
    OpCase("DepthwiseConv2dNative", depthwise, backward(DEPTHWISE, "x w", depthwise)),
    OpCase(
        "DepthwiseConv2dNativeBackpropInput",
        lambda shape, w, dy, **rest: input_gradient(dy, w, shape, depthwise, **rest),
        backward(DEPTHWISE, "x_shape w dy", depthwise),
    ),
    OpCase(
        "DepthwiseConv2dNativeBackpropFilter",
        lambda x, shape, dy, **rest: weight_gradient(dy, x, shape, depthwise, **rest),
        backward(DEPTHWISE, "x w_shape dy", depthwise),
    ),
]


CASES += [
    *[
        one(
            f"mint.nn.functional.conv{rank}d",
            lambda x, w: signal.correlate(x[0], w[0], "valid")[None],
            floats(1, 2, *[3] * rank),
            floats(1, 2, *[2] * rank),
        )
        for rank in (1, 2, 3)
    ],
    one(
        "ops.conv_transpose2d",
        lambda x, w: signal.convolve(x, w),
        floats(1, 1, 2, 3),
        floats(1, 1, 2, 2),
    ),
]
