import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, ints


def slice_(x, begin, size):
    return x[tuple(slice(b, None if n == -1 else b + n) for b, n in zip(begin, size, strict=True))]


MIXED = Rejects((floats(2), ints(2)), raises=TypeError, match="Float32 and Int32")

CASES = [
    OpCase(
        "Concat",
        lambda xs, axis=0: np.concatenate(xs, axis),
        [
            Sample("columns", (floats(2, 1), floats(2, 3)), axis=-1),
            Sample("with empty", [ints(0, 2), ints(1, 2)]),
        ],
        errors=[
            MIXED,
            Rejects((floats(2, 2), floats(2, 3)), raises=ValueError, match="only on axis 0"),
            Rejects((), raises=ValueError, match="at least one"),
        ],
    ),
    OpCase(
        "Stack",
        lambda xs, axis=0: np.stack(xs, axis),
        [
            Sample("last", [floats(2, 3), floats(2, 3)], axis=-1),
            Sample("0-d", [floats(), floats()]),
        ],
        errors=[MIXED],
    ),
    OpCase(
        "Split",
        lambda x, axis=0, output_num=1: np.split(x, output_num, axis),
        [Sample("three", floats(2, 6), axis=1, output_num=3), Sample("one", floats(2))],
        errors=[
            Rejects(floats(3), output_num=2, raises=ValueError, match="2 equal parts"),
            Rejects(floats(3), output_num=0, raises=ValueError, match="'output_num' must lie"),
        ],
    ),
    OpCase(
        "Slice",
        slice_,
        [Sample("to the end", floats(3, 4), (1, 1), (1, -1))],
        errors=[Rejects(floats(4), (1,), (4,), raises=ValueError, match="leave the shape")],
    ),
    OpCase(
        "Tile",
        np.tile,
        [Sample("more axes", floats(2, 2), (2, 1, 3)), Sample("fewer", ints(2, 2), (2,))],
    ),
    OpCase(
        "Pad",
        lambda x, paddings: np.pad(x, paddings),
        [Sample("uneven", floats(2, 3), paddings=((1, 0), (0, 2)))],
        errors=[Rejects(floats(2), paddings=((-1, 0),), raises=ValueError, match="must lie")],
    ),
]
