import numpy as np

from tests.ops.harness import OpCase, Sample, floats

CASES = [
    OpCase(
        "FloatStatus",
        lambda x: np.float32([not np.isfinite(x).all()]),
        [
            Sample("finite", floats(2, 3)),
            Sample("nan", np.float32([1, np.nan]), check_grad=False),
            Sample("infinity", np.float16([np.inf])),
        ],
    ),
]
