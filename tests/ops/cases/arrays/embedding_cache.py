import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, ints


def update_cache(table, indices, updates, limit):
    for index, row in zip(indices.ravel(), updates, strict=True):
        if 0 <= index < limit:
            table[index] = row
    return np.zeros(1, table.dtype)


def sub_and_filter(x, limit, offset):
    places = np.flatnonzero((x >= offset) & (x < offset + limit))
    return x.ravel()[places] - offset, places.astype(x.dtype)


def pad_and_shift(x, bounds, part):
    padded = np.full(bounds[-1], -1, x.dtype)
    padded[bounds[part] : bounds[part + 1]] = x[: bounds[part + 1] - bounds[part]]
    return padded


def dynamic_assign(variable, value):
    variable.resize(value.shape, refcheck=False)
    variable[...] = value
    return variable


CASES = [
    OpCase(
        "UpdateCache",
        update_cache,
        [
            Sample("strays", ints(4, 2), np.int32([[0, -1, 2, 3, 2, 7]]), ints(6, 2), 3),
            Sample(
                "floats", floats(3), np.int64([-1, 2]), floats(2), np.int64(3), check_grad=False
            ),
        ],
        errors=[
            Rejects(ints(2, 2), np.int32([2]), ints(1, 2), 9, raises=RuntimeError, match="range")
        ],
    ),
    OpCase(
        "SubAndFilter",
        sub_and_filter,
        [Sample("some", ints(2, 5), 6, -2), Sample("none", ints(3, dtype=np.int64), 4, 20)],
        reads_data="the number of values kept",
    ),
    OpCase(
        "MapUniform",
        lambda keys, size, groups: keys % groups * size + keys // groups,
        [Sample("matrix", np.arange(12, dtype=np.int32).reshape(3, 4), 4, 3)],
        errors=[Rejects(np.int32([99]), 2, 2, raises=RuntimeError, match="beyond")],
    ),
    OpCase(
        "PadAndShift",
        pad_and_shift,
        [Sample("middle", ints(5), np.int32([0, 1, 4, 6]), 1)],
        errors=[Rejects(ints(5), np.int32([0, 2]), 1, raises=ValueError, match="shift_idx")],
        reads_data="the result's length",
    ),
    OpCase(
        "DynamicAssign",
        dynamic_assign,
        [Sample("shorter", ints(5), ints(3)), Sample("same", ints(2, 2), ints(2, 2))],
        errors=[Rejects(ints(2), floats(2), raises=TypeError, match="never converted")],
        reads_data="the variable's new shape",
    ),
]
