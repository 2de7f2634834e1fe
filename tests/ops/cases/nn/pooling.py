import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, one
from tests.ops.sliding import halved, in_format, transposed, windows


def cells(x, kernel_size=1, strides=1, pad_mode="valid", pad=0, ceil_mode=False, fill=np.nan):
    """Each window's values along one last axis. Cells beyond the padding are NaN."""
    if ceil_mode:
        pairs = np.broadcast_to(pad, 6).reshape(3, 2)
        last = np.ceil((x.shape[2:] + pairs.sum(1) - kernel_size) / strides).astype(int)
        last -= last * strides >= x.shape[2:] + pairs[:, 0]
        x = np.pad(x, [(0, 0), (0, 0), *pairs], constant_values=fill)
        beyond = np.maximum(last * strides + kernel_size - x.shape[2:], 0)
        pad, fill = np.stack([0 * beyond, beyond], 1).ravel(), np.nan
    found = windows(x, kernel_size, strides, pad_mode, pad, fill=fill)
    return found.reshape(*found.shape[: x.ndim], -1)


@in_format
def max_pool(x, pad_list=0, **window):
    return np.nanmax(cells(x, pad=pad_list, **window), -1)


@in_format
def avg_pool(x, **window):
    return np.nanmean(cells(x, **window), -1)


def avg_pool3d(x, count_include_pad=True, divisor_override=0, **window):
    found = cells(x, fill=0 if count_include_pad else np.nan, **window)
    return np.nansum(found, -1) / divisor_override if divisor_override else np.nanmean(found, -1)


def argmax(x, **window):
    places = np.broadcast_to(np.arange(x[0].size, dtype=float).reshape(x.shape[1:]), x.shape)
    first = (cells(x, **window) == max_pool(x, **window)[..., None]).argmax(-1, keepdims=True)
    return np.take_along_axis(cells(places, **window), first, -1)[..., 0].astype(np.int32)


def picked(x, places):
    return np.stack([item.ravel()[chosen] for item, chosen in zip(x, places, strict=True)])


def scattered(x, dy, places, **_):
    return transposed(lambda unit: picked(unit, places), dy, x.shape)


@in_format
def max_pool_grad(x, out, dy, **window):
    return scattered(x, dy, argmax(x, **window))


def max_pool_grad_grad(x, out, grad, **window):
    return picked(grad, argmax(x, **window))


def avg_pool_grad(x, out, dy, **window):
    return transposed(lambda unit: avg_pool(unit, **window), dy, x.shape)


def avg_pool3d_grad(shape, dy, pads=0, **window):
    return transposed(lambda unit: avg_pool3d(unit, pad=pads, **window), dy, shape)


def adaptive_avg_pool(x, output_size):
    for axis, new in zip((-2, -1), np.broadcast_to(output_size, 2), strict=True):
        old = x.shape[axis]
        new = new or old
        bins = [range(i * old // new, -(-(i + 1) * old // new)) for i in range(new)]
        x = np.stack([x.take(found, axis).mean(axis) for found in bins], axis)
    return x


def samples(settings, order):
    """Inputs are picked by `order` from x, out, dy, a gradient `dx` for x, and argmax."""
    found = []
    for title, (shape, window) in settings.items():
        x = floats(*shape)
        out = max_pool(x, **window)
        inputs = {"x": x, "out": out, "dy": floats(*out.shape), "dx": floats(*shape)}
        if "argmax" in order:
            inputs["argmax"] = argmax(x, **window)
        found.append(Sample(title, *[inputs[name] for name in order.split()], **window))
    return found


PLANES = {
    "same": ((2, 2, 3, 4), {"kernel_size": 3, "strides": 2, "pad_mode": "same"}),
    "valid": ((1, 1, 3, 4), {"kernel_size": (2, 3)}),
}
FORMATS = PLANES | {"NHWC": ((1, 2, 3, 2), {"kernel_size": 2, "data_format": "NHWC"})}
VOLUMES = {
    "same": ((1, 2, 2, 3, 2), {"kernel_size": 2, "strides": (1, 2, 2), "pad_mode": "same"}),
    "valid": ((1, 1, 2, 2, 3), {"kernel_size": (2, 1, 2)}),
}
CEILED = {"kernel_size": (1, 3, 3), "strides": 2, "pad_mode": "pad", "ceil_mode": True}
UNEVEN, EVEN = (0, 0, 1, 0, 0, 2), (0, 0, 1, 1, 1, 1)

CASES = [
    OpCase(
        "MaxPool",
        max_pool,
        [
            Sample("same", floats(1, 2, 6, 5) - 3, kernel_size=3, strides=2, pad_mode="same"),
            Sample("stride 1", floats(1, 1, 3, 4), kernel_size=(2, 3)),
            Sample("NHWC", floats(1, 4, 4, 2), kernel_size=2, strides=2, data_format="NHWC"),
        ],
        errors=[Rejects(floats(1, 1, 2, 2), kernel_size=0, raises=ValueError, match="must lie")],
    ),
    OpCase("MaxPoolGrad", max_pool_grad, samples(FORMATS, "x out dy")),
    OpCase("MaxPoolGradGrad", max_pool_grad_grad, samples(PLANES, "x out dx")),
    OpCase(
        "MaxPoolWithArgmax",
        lambda x, **window: (max_pool(x, **window), argmax(x, **window)),
        [
            *samples(PLANES, "x"),
            Sample(
                "ties with the padding",
                np.full((1, 1, 2, 2), -np.inf, np.float32),
                check_grad=False,
                kernel_size=3,
                pad_mode="same",
            ),
        ],
    ),
    OpCase(
        "MaxPoolGradWithArgmax",
        scattered,
        samples(PLANES, "x dy argmax"),
        errors=[
            Rejects(
                floats(1, 1, 1, 1),
                floats(1, 1, 1, 1),
                np.int32([[[[1]]]]),
                raises=RuntimeError,
                match="out of range",
            )
        ],
    ),
    OpCase(
        "MaxPoolGradGradWithArgmax",
        lambda x, grad, places, **_: picked(grad, places),
        samples(PLANES, "x dx argmax"),
    ),
    OpCase(
        "MaxPool3D",
        max_pool,
        [*samples(VOLUMES, "x"), Sample("ceil", floats(1, 1, 1, 3, 4), pad_list=UNEVEN, **CEILED)],
        errors=[Rejects(ceil_mode=True, raises=ValueError, match="needs pad_mode='pad'")],
    ),
    OpCase("MaxPool3DGrad", max_pool_grad, samples(VOLUMES, "x out dy")),
    OpCase("MaxPool3DGradGrad", max_pool_grad_grad, samples(VOLUMES, "x out dx")),
    OpCase(
        "AvgPool",
        avg_pool,
        samples(FORMATS, "x"),
        errors=[Rejects(floats(1, 1, 2, 2), kernel_size=3, raises=ValueError, match="not fit")],
    ),
    OpCase("AvgPoolGrad", avg_pool_grad, samples(FORMATS, "x out dy")),
    OpCase(
        "AvgPool3D",
        avg_pool3d,
        [
            Sample("uneven", floats(1, 1, 1, 3, 4), pad=UNEVEN, **CEILED),
            Sample("half", floats(1, 1, 1, 3, 4, dtype=np.float16), pad=EVEN, **CEILED),
            Sample("small", floats(1, 1, 1, 2, 4), pad=EVEN, count_include_pad=False, **CEILED),
            Sample(
                "divisor", floats(1, 1, 2, 2, 3), kernel_size=2, pad_mode="same", divisor_override=3
            ),
        ],
    ),
    OpCase(
        "AvgPool3DGrad",
        avg_pool3d_grad,
        [
            Sample("ceil", (1, 1, 1, 3, 4), floats(1, 1, 1, 2, 2), pads=UNEVEN, **CEILED),
            Sample("plain", (1, 1, 2, 2, 3), floats(1, 1, 1, 1, 2), kernel_size=2),
        ],
    ),
    OpCase(
        "AdaptiveAvgPool2D",
        adaptive_avg_pool,
        [
            Sample("overlapping", floats(1, 2, 3, 5), output_size=2),
            Sample("height kept", floats(1, 2, 3), output_size=(None, 4)),
        ],
        errors=[Rejects(output_size=(1, 2, 3), raises=ValueError, match="must be an int")],
    ),
]


CASES += [
    *[
        one(
            f"mint.nn.functional.avg_pool{rank}d",
            lambda x, size: halved(np.mean, x),
            floats(1, 1, *[4] * rank),
            2,
        )
        for rank in (1, 2, 3)
    ],
]
