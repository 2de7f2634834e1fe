import numpy as np

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    fixed,
    floats,
    ints,
    no_gradient,
    one,
    positives,
)


def replace(old, new):
    return new


def divide(old, new):
    return old / new if old.dtype.kind == "f" else np.trunc(old / new)


def apply(combine, x, vectors, updates):
    """Updates x in place, one index vector after another."""
    updates = np.broadcast_to(updates, vectors.shape[:-1] + x.shape[vectors.shape[-1] :])
    for place in np.ndindex(vectors.shape[:-1]):
        x[tuple(vectors[place])] = combine(x[tuple(vectors[place])], updates[place])
    return x


def picked(x, vectors):
    return x[tuple(np.moveaxis(vectors, -1, 0))]


ROWS = np.int32([[2, 0], [2, 2]])
VECTORS = np.int32([[1, 2], [0, 1], [1, 2]])


def by_rows(name, combine, *errors):
    """The gradients of the primitives that write a variable are in test_array_ops.py."""
    samples = [
        Sample("repeats", floats(3, 2), ROWS, positives(2, 2, 2), check_grad=False),
        Sample("ints", np.int32([70, 5, -70]), ROWS, np.int32([[2, -3], [3, 2]])),
        Sample("number", floats(3, 2, dtype="f2"), np.int64([1]), 2),
    ]
    errors += (
        Rejects(floats(2), np.int32([-1]), floats(1), raises=RuntimeError, match="out of range"),
        Rejects(floats(2, 2), np.int32([1]), floats(2), raises=ValueError, match="'updates' must"),
        Rejects(ints(2), np.int32([1]), floats(1), raises=TypeError, match="never converted"),
    )
    return OpCase(
        name,
        lambda x, rows, updates: apply(combine, x, rows[..., None], updates),
        samples,
        errors=errors,
    )


def by_vectors(name, combine, grad=None, writes=True):
    samples = [
        Sample("repeats", floats(2, 3, 2), VECTORS, floats(3, 2), check_grad=not writes),
        Sample("element", ints(2, 3, dtype="u2"), np.int64([1, 2]), np.uint16(4)),
    ]
    errors = [
        Rejects(floats(2), np.int32([[2]]), floats(1), raises=RuntimeError, match="out of range")
    ]
    return OpCase(
        name,
        lambda x, *rest: apply(combine, x if writes else x.copy(), *rest),
        samples,
        grad,
        errors,
    )


def by_fixed_rows(name, combine):
    return OpCase(
        name,
        lambda x, v, indices: apply(combine, x.copy(), np.reshape(indices, (-1, 1)), v),
        [
            Sample("two", floats(3, 2), floats(2, 2), indices=(2, 0)),
            Sample("one", ints(2), ints(1), indices=1),
        ],
        errors=[Rejects(floats(2), floats(1), indices=2, raises=ValueError, match="must lie in")],
    )


def index_add(x, indices, y, axis, check_index_bound=True):
    valid = (indices >= 0) & (indices < x.shape[axis])
    np.add.at(np.moveaxis(x, axis, 0), indices[valid], np.moveaxis(y, axis, 0)[valid])
    return x


def dynamic_stitch(indices, data):
    count = max(places.max() for places in indices) + 1
    result = np.zeros((count, *data[0].shape[indices[0].ndim :]), data[0].dtype)
    for places, values in zip(indices, data, strict=True):
        result[places] = values
    return result


CASES = [
    by_rows("ScatterUpdate", replace),
    by_rows("ScatterAdd", np.add),
    by_rows("ScatterSub", np.subtract),
    by_rows("ScatterMul", np.multiply),
    by_rows(
        "ScatterDiv",
        divide,
        Rejects(ints(1), np.int32([0]), 0, raises=RuntimeError, match="update of 0"),
    ),
    by_rows("ScatterMax", np.maximum),
    by_rows("ScatterMin", np.minimum),
    by_vectors("ScatterNdUpdate", replace),
    by_vectors("ScatterNdAdd", np.add),
    by_vectors("ScatterNdSub", np.subtract),
    by_vectors("ScatterNonAliasingAdd", np.add),
    by_vectors(
        "TensorScatterUpdate",
        replace,
        lambda dy, x, at, updates: (apply(replace, dy.copy(), at, 0), picked(dy, at)),
        writes=False,
    ),
    by_vectors("TensorScatterAdd", np.add, writes=False),
    by_fixed_rows("InplaceUpdate", replace),
    by_fixed_rows("InplaceAdd", np.add),
    by_fixed_rows("InplaceSub", np.subtract),
    OpCase(
        "ScatterNd",
        lambda at, updates, shape: apply(np.add, np.zeros(shape, updates.dtype), at, updates),
        [Sample("repeats", VECTORS, floats(3, 2), (2, 3, 2))],
        errors=[Rejects(VECTORS, floats(3), (2, 3, 2), raises=ValueError, match="'updates' must")],
    ),
    OpCase(
        "IndexAdd",
        index_add,
        [
            Sample(
                "columns", floats(2, 3), np.int32([2, 2]), floats(2, 2), axis=-1, check_grad=False
            ),
            Sample(
                "unchecked", ints(3), np.int32([3, 1, -1]), ints(3), axis=0, check_index_bound=False
            ),
        ],
        errors=[
            Rejects(
                ints(3), np.int32([3]), ints(1), axis=0, raises=RuntimeError, match="out of range"
            )
        ],
    ),
    OpCase(
        "DynamicStitch",
        dynamic_stitch,
        [
            Sample("a gap", (np.int32(4), np.int32([[0, 3]])), (floats(2), floats(1, 2, 2))),
            Sample("repeats", (np.int32([0, 1]), np.int32([0])), (ints(2), ints(1))),
        ],
        reads_data="the indices give the length",
    ),
]


CASES += [
    OpCase(
        "Scatter",
        lambda x, dim, index, src, how: {"none": src, "add": x + src, "multiply": x * src}[how],
        [
            Sample(how, floats(2, 1), 1, np.int64([[0], [0]]), floats(2, 1), how)
            for how in ("none", "add", "multiply")
        ],
    ),
]


POINTS = np.int32([[0, 1], [1, 2], [0, 1]])


COMBINED = {"Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}


COMBINED |= {"Max": np.maximum, "Min": np.minimum}


def combined(ufunc, in_place):
    def reference(x, indices, updates):
        x = x if in_place else x.copy()
        ufunc.at(x, tuple(indices.T), updates)
        return x

    return reference


def replaced(x, indices, v):
    x = x.copy()
    x[list(indices)] = v
    return x


def added_along(x, indices, updates, axis, reduction):
    x = x.copy()
    np.add.at(x, (np.arange(len(x))[:, None], indices), updates)
    return x


CASES += [
    *[
        one(f"TensorScatter{name}", combined(ufunc, False), floats(2, 3), POINTS, positives(3))
        for name, ufunc in COMBINED.items()
    ],
    *[
        one(
            f"ScatterNd{n}", combined(u, True), floats(2, 3), POINTS, positives(3), grad=no_gradient
        )
        for n, u in list(COMBINED.items())[1:]
    ],
    one(
        "TensorScatterElements",
        added_along,
        *(floats(3, 3), POINTS, floats(3, 2)),
        axis=1,
        reduction="add",
    ),
    one("InplaceUpdateV2", replaced, floats(3, 2), (2, 0), floats(2, 2)),
]


CASES += [
    one("ops.tensor_scatter_elements", added_along, floats(3, 3), POINTS, floats(3, 2), 1, "add"),
]


def added_to_columns(x, indices, updates, axis):
    np.add.at(x, (slice(None), indices), updates)
    return x


CASES += [
    fixed(
        "InplaceIndexAdd", added_to_columns, floats(2, 3), np.int32([2, 2]), floats(2, 2), axis=1
    ),
    one(
        "ScatterAddWithAxis",
        lambda x, at, y, axis: x + np.eye(3, dtype=x.dtype)[at[:, 0]] * y,
        floats(2, 3),
        np.int32([[2], [0]]),
        floats(2, 1),
        axis=1,
    ),
]
