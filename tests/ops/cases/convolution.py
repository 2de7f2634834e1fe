import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats
from tests.ops.sliding import in_format, windows


@in_format
def conv2d(x, w, out_channel, kernel_size, pad_mode="valid", pad=0, stride=1, dilation=1, group=1):
    found = np.split(windows(x, kernel_size, stride, pad_mode, pad, dilation), group, 1)
    pairs = zip(found, np.split(w, group), strict=True)
    return np.concatenate([np.einsum("nchwij,ocij->nohw", *pair) for pair in pairs], 1)


def sample(title, x, w, **attributes):
    return Sample(title, floats(*x), floats(*w), out_channel=w[0], kernel_size=3, **attributes)


def rejects(x, **keywords):
    return Rejects(x, floats(2, 2, 3, 3), out_channel=2, kernel_size=3, **keywords)


CASES = [
    OpCase(
        "Conv2D",
        conv2d,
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
]
