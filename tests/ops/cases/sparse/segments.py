import numpy as np

from tests.ops import harness
from tests.ops.cases.arrays.searching import ROWS, SEGMENTS
from tests.ops.harness import floats, one

CASES = [
    harness.one(
        "SparseSegmentSumGrad",
        lambda dy, *_: np.stack([dy[0] + dy[1], dy[0] * 0, dy[0]]),
        *(floats(2, 2), np.int32([0, 2, 0]), np.int32([0, 0, 1]), 3),
    ),
    harness.one(
        "SparseSegmentSqrtNGrad",
        lambda dy, *_: np.stack([dy[0] / 2**0.5 + dy[1], dy[0] * 0, dy[0] / 2**0.5]),
        *(floats(2, 2), np.int32([0, 2, 0]), np.int32([0, 0, 1]), 3),
    ),
]


def summed(x, rows, segments, count=3, root=False):
    totals = np.stack([x[rows[segments == i]].sum(0) for i in range(count)])
    counts = np.bincount(segments, minlength=count).clip(1)[:, None].astype(x.dtype)
    return totals / np.sqrt(counts) if root else totals


CASES += [
    one("SparseSegmentSum", summed, floats(3, 2), ROWS, SEGMENTS, reads_data="It counts."),
    one(
        "SparseSegmentSqrtN",
        lambda *given: summed(*given, root=True),
        *(floats(3, 2), ROWS, SEGMENTS),
        reads_data="It counts.",
    ),
    one("SparseSegmentSumWithNumSegments", summed, floats(3, 2), ROWS, SEGMENTS, 4),
    one(
        "SparseSegmentSqrtNWithNumSegments",
        lambda *given: summed(*given, root=True),
        *(floats(3, 2), ROWS, SEGMENTS, 4),
    ),
]


def mean(x, rows, segments, count=3):
    counts = np.bincount(segments, minlength=count).clip(1)[:, None].astype(x.dtype)
    return summed(x, rows, segments, count) / counts


CASES += [
    one("SparseSegmentMean", mean, floats(3, 2), ROWS, SEGMENTS, reads_data="It counts."),
    one("SparseSegmentMeanWithNumSegments", mean, floats(3, 2), ROWS, SEGMENTS, 4),
    one(
        "SparseSegmentMeanGrad",
        lambda dy, *_: np.stack([dy[0] / 2 + dy[1], dy[0] * 0, dy[0] / 2]),
        *(floats(2, 2), np.int32([0, 2, 0]), np.int32([0, 0, 1]), 3),
    ),
]
