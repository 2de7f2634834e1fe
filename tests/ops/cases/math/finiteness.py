import numpy as np

from tests.ops.cases.math.arithmetic import GAPS
from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    fixed,
    floats,
)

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


CASES += [
    OpCase(
        "CheckNumerics",
        lambda x: x,
        [Sample("finite", floats(3))],
        errors=[Rejects(np.float32([np.nan]), raises=RuntimeError, match="NaN or infinity")],
    ),
]


CASES += [
    fixed("NanToNum", np.nan_to_num, GAPS, nan=5.0),
]


CASES += [
    *[
        fixed(name, getattr(np, name.partition(".")[2]), np.float32([1, np.nan, np.inf, -np.inf]))
        for name in ("ops.isneginf", "ops.isposinf", "mint.nan_to_num")
    ],
]


CASES += [
    OpCase(
        "AllFinite",
        lambda xs: ~np.isfinite(np.concatenate(xs)).all(),
        [
            Sample("finite", [floats(2), floats(1)], check_grad=False),
            Sample("overflow", [floats(2), np.float32([np.inf])], check_grad=False),
        ],
    ),
]
