import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, ints


def gather(x, indices, axis, batch_dims=0):
    if batch_dims == 0:
        return np.take(x, indices, axis)
    pairs = zip(x, indices, strict=True)
    return np.stack([gather(*pair, axis - 1, batch_dims - 1) for pair in pairs])


CASES = [
    OpCase(
        "Gather",
        gather,
        [
            Sample("matrix of indices", floats(2, 4, 3), np.int32([[3, 0], [1, 1]]), 1),
            Sample("from the end", floats(3), np.int64([-1, -3]), 0),
            Sample("0-d index", floats(3, 2), np.int32(1), -1),
            Sample("batch", floats(2, 3, 4, 2), ints(2, 5, low=0, high=4), 2, batch_dims=1),
        ],
        errors=[
            Rejects(floats(2, 3, 4), ints(1), 3, raises=ValueError, match="axis 3 does not exist"),
            Rejects(floats(3), np.int32([3]), 0, raises=RuntimeError, match="out of range"),
            Rejects(floats(3), floats(1), 0, raises=TypeError, match="'indices' is Float32"),
        ],
    ),
    OpCase(
        "GatherNd",
        lambda x, indices: x[tuple(np.moveaxis(indices, -1, 0))],
        [
            Sample("rows", floats(2, 3, 2), np.int32([[1, 2], [0, 1], [1, 2]])),
            Sample("element", floats(2, 3), np.int64([1, 2])),
        ],
        errors=[Rejects(floats(3), np.int32([[-1]]), raises=RuntimeError, match="out of range")],
    ),
]
