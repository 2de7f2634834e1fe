import numpy as np

from tests.ops.harness import OpCase, Sample, floats

KINDS = [
    Sample("floats", np.float32([1, np.nan, np.inf, -np.inf]), check_grad=False),
    Sample("uint16", np.uint16([3])),
    Sample("bools", np.array([True])),
]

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
    OpCase("IsNan", np.isnan, KINDS),
    OpCase("IsInf", np.isinf, KINDS),
    OpCase("IsFinite", np.isfinite, KINDS),
]
