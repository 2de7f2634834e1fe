import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tests.ops.harness import OpCase, Rejects, Sample, fixed, floats, ints, one, slopes
from tests.ops.sliding import windows


def image_patches(x, ksizes, strides, rates, padding="valid"):
    found = windows(x, ksizes[2:], strides[2:], padding, dilation=rates[2:])
    return np.concatenate([found[..., i, j] for i, j in np.ndindex(*ksizes[2:])], 1)


def im2col(x, kernel_size, pad_mode="valid", pad=0, stride=1, dilation=1):
    found = windows(x, kernel_size, stride, pad_mode, pad, dilation)
    return np.einsum("nchwij->cijnhw", found)


def columns(x, ksizes=0, strides=1, dilations=1, pads=0, **older):
    if older:
        return im2col(x, **older)
    padded = np.pad(x, [(0, 0), (0, 0), (pads, pads), (pads, pads)])
    found = sliding_window_view(padded, ((ksizes - 1) * dilations + 1,) * 2, (2, 3))
    found = found[:, :, ::strides, ::strides, ::dilations, ::dilations]
    return np.einsum("nchwij->ncijhw", found).reshape(*x.shape[:2], ksizes**2, -1)


def patches(title, x, size, stride, rate, **attributes):
    sizes = {"ksizes": size, "strides": stride, "rates": rate}
    return Sample(title, x, **{name: [1, 1, n, n] for name, n in sizes.items()}, **attributes)


CASES = [
    OpCase(
        "ExtractImagePatches",
        image_patches,
        [
            patches("same", floats(1, 2, 3, 4), 2, 2, 1, padding="same"),
            patches("dilated", ints(2, 2, 3, 4, low=0, dtype=np.uint16), 2, 1, 2),
            patches("single cells", floats(1, 2, 2, 2), 1, 1, 1),
        ],
        errors=[
            Rejects(
                floats(1, 1, 2, 2), ksizes=2, strides=1, rates=2, raises=ValueError, match="not fit"
            )
        ],
    ),
    OpCase(
        "ThorIm2Col",
        im2col,
        [
            Sample(
                "padded", floats(2, 2, 2, 3), kernel_size=(2, 3), pad_mode="pad", pad=1, stride=2
            ),
        ],
    ),
    OpCase(
        "Im2Col",
        columns,
        [
            Sample("plain", floats(1, 2, 3, 3), ksizes=2),
            Sample("spaced", ints(1, 2, 4, 5), ksizes=2, strides=2, dilations=2, pads=1),
            Sample("the form of 1.x", floats(1, 2, 4, 4), kernel_size=2, stride=2),
        ],
    ),
    one(
        "Col2Im",
        lambda x, *_, **__: x.reshape(1, 1, 2, 2, 2).swapaxes(-1, -2).reshape(1, 1, 2, 4),
        *(floats(1, 1, 4, 2), (2, 4)),
        kernel_size=2,
        stride=2,
    ),
]


CASES += [
    one(
        "ops.fold",
        lambda x, *_, stride: x.reshape(1, 1, 2, 2, 2).swapaxes(-1, -2).reshape(1, 1, 2, 4),
        floats(1, 4, 2),
        (2, 4),
        2,
        stride=2,
    ),
    one(
        "ops.unfold",
        lambda x, size, stride: x.reshape(1, 2, 2, 2).swapaxes(-1, -2).reshape(1, 4, 2),
        floats(1, 1, 2, 4),
        2,
        stride=2,
    ),
]


def _padded(mode):
    return lambda x, sides: np.pad(x, [(0, 0), sides], mode)


def _unpadded(mode):
    return lambda dy, x, sides: slopes(lambda x: _padded(mode)(x, sides), dy, x)[0]


def _correlated(x, w):
    return np.einsum("ncwk,ock->now", sliding_window_view(x, w.shape[2], 2), w)


CASES += [
    one("ReflectionPad1D", _padded("reflect"), floats(2, 3), (2, 1)),
    one("ReplicationPad1D", _padded("edge"), floats(2, 3), (2, 1)),
    fixed("ReflectionPad1DGrad", _unpadded("reflect"), floats(2, 6), floats(2, 3), (2, 1)),
    fixed("ReplicationPad1DGrad", _unpadded("edge"), floats(2, 6), floats(2, 3), (2, 1)),
    OpCase(
        "Convolution",
        lambda x, w, bias, *_: _correlated(x, w) + bias[:, None],
        [
            Sample("plain", floats(1, 2, 4), floats(3, 2, 2), floats(3)),
            Sample("by name", floats(1, 2, 4), floats(3, 2, 2), floats(3), 1, "valid"),
        ],
    ),
    fixed(
        "ConvolutionGrad",
        lambda dy, x, w: (*slopes(_correlated, dy, x, w), dy.sum((0, 2))),
        *(floats(1, 3, 3), floats(1, 2, 4), floats(3, 2, 2)),
    ),
]
