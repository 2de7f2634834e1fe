import numpy as np

from tests.ops.harness import (
    OpCase,
    Sample,
    floats,
)

CASES = [
    OpCase(
        "Correlate",
        lambda a, v, pad_mode="valid": np.correlate(a, v, pad_mode),
        [
            Sample("valid", floats(5), floats(2)),
            Sample("same", floats(2), floats(4), pad_mode="same"),
        ],
    ),
]
