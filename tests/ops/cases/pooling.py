import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats
from tests.ops.sliding import in_format, windows


@in_format
def max_pool(x, kernel_size=1, strides=1, pad_mode="valid"):
    return windows(x, kernel_size, strides, pad_mode, fill=-np.inf).max((-1, -2))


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
]
