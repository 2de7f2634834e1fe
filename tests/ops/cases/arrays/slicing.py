import numpy as np

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    floats,
    one,
)

#: Bounds and masks, with the subscript that each stands for, on a tensor of shape (3, 4, 2).
SLICES = {
    "strides": (((2, -9), (-9, 9), (-1, 2)), {}, np.s_[2:-9:-1, -9:9:2]),
    "open ends": (((1, 1), (2, 0), (1, -2)), {"begin_mask": 2, "end_mask": 3}, np.s_[1:, ::-2]),
    "ellipsis": (
        ((0, 0, -1), (0, 0, 0), (1, 1, 1)),
        {"new_axis_mask": 1, "ellipsis_mask": 2, "shrink_axis_mask": 4},
        np.s_[None, ..., -1],
    ),
    "empty": (((2,), (1,), (1,)), {}, np.s_[2:1]),
}
SHAPE = (3, 4, 2)


def subscript(*bounds):
    return next(index for known, _, index in SLICES.values() if known == bounds)


def placed(x, index, value):
    x = x.copy()
    x[index] = value
    return x


CASES = [
    OpCase(
        "StridedSlice",
        lambda x, *bounds, **masks: x[subscript(*bounds)],
        [
            Sample(title, floats(*SHAPE), *bounds, **masks)
            for title, (bounds, masks, _) in SLICES.items()
        ],
        errors=[
            Rejects(floats(2), (0,), (1,), (0,), raises=ValueError, match="no 0"),
            Rejects(floats(2), (0, 0), (1, 1), (1, 1), raises=ValueError, match="2 axes"),
            Rejects(
                floats(2),
                (2,),
                (3,),
                (1,),
                shrink_axis_mask=1,
                raises=IndexError,
                match="out of range",
            ),
            Rejects(floats(2), ellipsis_mask=3, raises=ValueError, match="one position"),
        ],
    ),
    OpCase(
        "StridedSliceGrad",
        lambda dy, shape, *bounds, **masks: placed(
            np.zeros(shape, dy.dtype), subscript(*bounds), dy
        ),
        [
            Sample(title, floats(*SHAPE)[index].copy(), SHAPE, *bounds, **masks)
            for title, (bounds, masks, index) in SLICES.items()
        ],
        errors=[
            Rejects(floats(1), (3,), (0,), (2,), (1,), raises=ValueError, match="'dy' must have")
        ],
    ),
    OpCase(
        "SliceGrad",
        lambda dy, x, begin, size: placed(np.zeros_like(x), np.s_[1:2, 1:], dy),
        [Sample("corner", floats(1, 2), floats(2, 3), (1, 1), (1, -1))],
    ),
    OpCase(
        "TensorCopySlices",
        lambda x, value, *bounds: placed(x, subscript(*bounds), value),
        [Sample("strides", floats(*SHAPE), floats(3, 2, 2), *SLICES["strides"][0])],
    ),
]


CASES += [
    one("mint.narrow", lambda x, dim, start, length: x[:, 1:3], floats(2, 4), 1, 1, 2),
    one("mint.select", lambda x, dim, index: x[:, index], floats(2, 4), 1, -1),
    one(
        "ops.select_scatter",
        lambda x, row, axis, index: np.stack([x[0], row]),
        floats(2, 3),
        floats(3),
        0,
        1,
    ),
    one(
        "ops.slice_scatter",
        lambda x, y, axis, start: np.hstack([x[:, :1], y]),
        floats(2, 3),
        floats(2, 2),
        1,
        1,
    ),
]


CASES += [one("SelectView", np.take, floats(2, 3), -1, 1)]
