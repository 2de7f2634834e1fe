import numpy as np

from tests.ops.harness import fixed, floats, one, slopes

FILTER = {"stride": 1, "dilation": 1, "pad_mode": "SAME"}


def dilation(x, filter, **_):
    padded = np.pad(x[0, 0], (0, 1), constant_values=-np.inf)
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 2))
    return (windows + filter[0]).max((2, 3))[None, None]


CASES = [
    one(
        "ExtractVolumePatches",
        lambda x, **_: np.moveaxis(x, 1, -1).reshape(1, 8, 1, 1, 1),
        floats(1, 2, 2, 1, 2),
        kernel_size=(2, 1, 2),
        strides=1,
        padding="VALID",
    ),
    one("Dilation2D", dilation, floats(1, 1, 2, 3), floats(1, 2, 2), **FILTER),
    *[
        fixed(
            f"Dilation2DBackprop{name}",
            lambda x, filter, dy, i=i, **_: slopes(dilation, dy, x, filter)[i],
            *(floats(1, 1, 2, 3), floats(1, 2, 2), floats(1, 1, 2, 3)),
            **FILTER,
        )
        for i, name in enumerate(("Input", "Filter"))
    ],
]
