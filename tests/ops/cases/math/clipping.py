import numpy as np

from tests.ops.harness import (
    OpCase,
    Sample,
    fixed,
    floats,
    one,
)

CASES = [
    OpCase(
        "mint.clamp",
        np.clip,
        [Sample("numbers", floats(6), -1, 0.5), Sample("one bound", floats(6), None, floats(6))],
    ),
]


CASES += [
    fixed(
        "ScaleGrad",
        lambda x, y, scale: (x * scale, y * scale.astype("e")),
        floats(2),
        floats(3, dtype="e"),
        floats(),
    ),
    one(
        "ClipByNorm",
        lambda x, limit, axis: (
            x * np.minimum(1, limit / np.linalg.norm(x, axis=axis, keepdims=True))
        ),
        np.float32([[3, 4], [0.1, 0.2]]),
        np.float32([2]),
        axis=1,
    ),
]
