import numpy as np

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    floats,
    ints,
    one,
)


def sort(x, axis=-1, descending=False):
    order = np.argsort(-x if descending else x, axis, kind="stable")
    return np.take_along_axis(x, order, axis), order.astype(np.int32)


def search_sorted(sequence, values, out_int32=False, right=False):
    before = (np.less_equal if right else np.less)(sequence[..., None, :], values[..., None])
    return before.sum(-1).astype(np.int32 if out_int32 else np.int64)


def in_top_k(scores, classes, k):
    return np.array(
        [
            0 <= c < len(row) and np.isfinite(row[c]) and (row > row[c]).sum() < k
            for row, c in zip(scores, classes, strict=True)
        ]
    )


def unique(x):
    values = list(dict.fromkeys(x.tolist()))
    numbers = [values.index(value) for value in x.tolist()]
    return np.array(values, x.dtype), np.array(numbers, "i8" if x.dtype == "i8" else "i4")


def unique_with_pad(x, pad):
    values, numbers = unique(x)
    return np.pad(values, (0, len(x) - len(values)), constant_values=pad), numbers


def unique_grad(dout, out):
    dx = np.zeros(out[1].shape, dout[0].dtype)
    dx[np.unique(out[1], return_index=True)[1]] = dout[0]
    return dx


REPEATS = np.float32([5, 1, 5, 2, 1])

CASES = [
    OpCase(
        "Sort",
        sort,
        [
            Sample("columns", floats(3, 2), axis=0),
            Sample("ties", REPEATS.astype("f2"), descending=True),
        ],
        errors=[Rejects(floats(2), axis=1, raises=ValueError, match="does not exist")],
    ),
    OpCase(
        "SearchSorted",
        search_sorted,
        [
            Sample("rows", np.sort(ints(2, 4)), ints(2, 3)),
            Sample(
                "right",
                np.float32([1, 2, 2]),
                np.float32([[2], [0]]),
                right=True,
                out_int32=True,
                check_grad=False,
            ),
        ],
        errors=[
            Rejects(floats(2, 3), floats(3, 3), raises=ValueError, match="only on the last axis")
        ],
    ),
    OpCase(
        "InTopK",
        in_top_k,
        [
            Sample("random", floats(4, 5), ints(4, low=0, high=5), k=2, check_grad=False),
            Sample("none", floats(1, 2), np.int32([0]), k=0, check_grad=False),
            Sample(
                "edges",
                np.float32([[1, 1], [np.inf, 1], [1, 2]]),
                np.int32([1, 0, 2]),
                k=1,
                check_grad=False,
            ),
        ],
    ),
    OpCase(
        "Unique",
        unique,
        [
            Sample("floats", REPEATS),
            Sample("int64", ints(9, low=0, high=4, dtype="i8")),
            Sample("empty", ints(0)),
        ],
        lambda dy, x: unique_grad((dy,), unique(x)),
        errors=[Rejects(ints(2, 2), raises=ValueError, match="1 axes")],
        reads_data="the values give the length",
    ),
    OpCase("UniqueGrad", unique_grad, [Sample("repeats", (floats(3), ints(5)), unique(REPEATS))]),
    OpCase(
        "UniqueWithPad",
        unique_with_pad,
        [Sample("repeats", REPEATS.astype("i4"), -1), Sample("distinct", np.int64([3, 1]), 0)],
    ),
]


CASES += [
    OpCase(
        "NthElement",
        lambda x, n, reverse: np.sort(x)[..., -1 - n],
        [Sample("from the top", floats(2, 4), 1, reverse=True)],
        errors=[Rejects(floats(2), 2, raises=ValueError, match="'n' must lie")],
    ),
]


CASES += [
    one("mint.argsort", lambda x, dim, descending: np.argsort(-x, dim), floats(2, 4), 1, True),
    one(
        "mint.kthvalue",
        lambda x, k: (np.sort(x)[:, k - 1], np.argsort(x)[:, k - 1]),
        floats(2, 4),
        2,
    ),
    one("ops.msort", lambda x: np.sort(x, 0), floats(4, 2)),
    one("mint.sort", lambda x, dim: (np.sort(x, dim), np.argsort(x, dim)), floats(4, 2), dim=0),
    one("mint.topk", lambda x, k: (-np.sort(-x)[:, :k], np.argsort(-x)[:, :k]), floats(2, 4), 2),
    one(
        "mint.unique",
        lambda x, **_: np.unique(x, return_counts=True),
        np.int32([3, 1, 3]),
        return_counts=True,
        reads_data="the values give the size",
    ),
    *[
        one(
            f"{home}.unique_consecutive",
            lambda x, **_: (np.int32([3, 1, 3]), np.int64([2, 1, 1])),
            np.int32([3, 3, 1, 3]),
            return_counts=True,
            reads_data="the values give the size",
        )
        for home in ("ops", "mint")
    ],
]


CASES += [
    one(
        "UniqueConsecutive",
        lambda x, **_: (x[[0, 2, 3]], np.int64(0), np.int64([2, 1, 1])),
        np.int32([1, 1, 2, 1]),
        return_counts=True,
        reads_data="the runs give the length",
    ),
]
