import numpy as np

from tests.ops.cases.nn.unpooling import pooled
from tests.ops.harness import floats, one
from tests.ops.sliding import halved

CASES = [
    one("AdaptiveMaxPool3D", lambda x, _: pooled(x, "i4"), floats(1, 1, 2, 4, 2), (1, 2, 1)),
    one(
        "AdaptiveAvgPool3D",
        lambda x, **_: x.mean((2, 4), keepdims=True),
        floats(1, 2, 2, 3, 2),
        output_size=(1, None, 1),
    ),
]


CASES += [
    *[
        one(name, lambda x, size: halved(np.mean, x), floats(1, 2, *[4] * rank), 2)
        for rank, name in enumerate(
            (
                "ops.adaptive_avg_pool1d",
                "mint.nn.functional.adaptive_avg_pool2d",
                "ops.adaptive_avg_pool3d",
            ),
            1,
        )
    ],
    *[
        one(
            f"ops.adaptive_max_pool{rank}d",
            lambda x, size: halved(np.max, x),
            floats(1, 2, *[4] * rank),
            2,
        )
        for rank in (1, 2)
    ],
    *[
        one(
            f"ops.lp_pool{rank}d",
            lambda x, p, size: halved(np.sum, x * x) ** 0.5,
            floats(1, 2, *[4] * rank),
            2,
            2,
        )
        for rank in (1, 2)
    ],
]
