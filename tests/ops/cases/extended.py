import numpy as np

import ms2torch as ms
from tests.ops.harness import OpCase, Rejects, Sample, floats, ints, no_gradient

SCALED = [Sample("broadcast", floats(2, 3), floats(3), 0.5), Sample("ints", ints(2), ints(2))]
FRACTION = [Rejects(ints(2), ints(2), 0.5, raises=ValueError, match="'alpha' must be an int")]
LIKE = [Sample("own dtype", floats(2, 3)), Sample("another dtype", ints(2), ms.float16)]


def in_numpy(dtype):
    return dtype and ms.dtype_to_nptype(dtype)


CASES = [
    OpCase(
        "Scatter",
        lambda x, dim, index, src, how: {"none": src, "add": x + src, "multiply": x * src}[how],
        [
            Sample(how, floats(2, 1), 1, np.int64([[0], [0]]), floats(2, 1), how)
            for how in ("none", "add", "multiply")
        ],
    ),
    OpCase("AddExt", lambda x, y, alpha=1: x + alpha * y, SCALED, errors=FRACTION),
    OpCase("SubExt", lambda x, y, alpha=1: x - alpha * y, SCALED, errors=FRACTION),
    OpCase(
        "SumExt",
        lambda x, dim=None, keep=False, dtype=None: x.sum(dim, in_numpy(dtype), keepdims=keep),
        [
            Sample("kept axis", floats(2, 3), 1, True),
            Sample("ints widen", ints(2, 3)),
            Sample("given dtype", ints(2, 3), (0,), False, ms.float32),
        ],
    ),
    OpCase(
        "LpNorm",
        lambda x, axis, p=2, keep_dims=False: (
            (abs(x) ** p).sum(axis, keepdims=keep_dims) ** (1 / p)
        ),
        [
            Sample("two axes", floats(2, 3, 2), axis=(1, 2), keep_dims=True),
            Sample("cubes", floats(2, 3), axis=0, p=3),
        ],
    ),
    OpCase("OnesLikeExt", lambda x, to=None: np.ones_like(x, in_numpy(to)), LIKE, no_gradient),
    OpCase("ZerosLikeExt", lambda x, to=None: np.zeros_like(x, in_numpy(to)), LIKE, no_gradient),
]
