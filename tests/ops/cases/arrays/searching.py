import numpy as np

from tests.ops.harness import (
    fixed,
    floats,
    ints,
    no_gradient,
    one,
)

CASES = [
    one(
        "Bucketize",
        lambda x, boundaries: np.digitize(x, boundaries).astype(np.int32),
        np.float32([0, 1, 1.5, 3]),
        boundaries=[1.0, 2.0],
        grad=no_gradient,
    ),
    one(
        "UnravelIndex",
        lambda i, dims: np.int32(np.unravel_index(i, dims)),
        np.int32([2, 4]),
        (2, 3),
    ),
]


ROWS, SEGMENTS = np.int32([2, 0, 0]), np.int32([0, 0, 2])


CASES += [
    one("NonZero", np.argwhere, ints(2, 3, low=0, high=2), reads_data="It counts."),
    one(
        "UpperBound",
        lambda x, v: (x <= v.T).sum(1)[None].astype("i4"),
        ROWS[None, ::-1],
        ROWS[None],
    ),
    one(
        "LowerBound", lambda x, v: (x < v.T).sum(1)[None].astype("i4"), ROWS[None, ::-1], ROWS[None]
    ),
    one(
        "ListDiff",
        lambda x, y: (x[~np.isin(x, y)], np.int32([1, 2])),
        *(ROWS, ROWS[:1]),
        reads_data="It counts.",
    ),
]


CASES += [
    one(
        "ops.bucketize",
        lambda x, edges: np.searchsorted(edges, x).astype("i4"),
        np.float32([-1, 0, 2]),
        [0.0, 1.0],
    ),
    one(
        "mint.nonzero",
        np.argwhere,
        np.int32([[0, 2], [3, 0]]),
        reads_data="the values give the size",
    ),
    one(
        "mint.searchsorted",
        lambda x, v, right: np.searchsorted(x, v, "right"),
        np.float32([1, 2, 4]),
        np.float32([2, 0]),
        right=True,
    ),
]


CASES += [
    fixed(
        "NonZeroWithValue",
        lambda x: (np.float32([5, 7, 0, 0]), np.int32([0, 1, 0, 0, 1, 0, 0, 0]), np.int32([2])),
        np.float32([[0, 5], [7, 0]]),
    ),
    fixed(
        "NonZeroWithValueShape",
        lambda x, at, count: (x[:count], at.reshape(2, 3)[:, :count]),
        floats(3),
        ints(6),
        2,
    ),
]
