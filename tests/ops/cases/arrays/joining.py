import itertools

import numpy as np
from scipy import linalg

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    floats,
    ints,
    one,
)


def slice_(x, begin, size):
    return x[tuple(slice(b, None if n == -1 else b + n) for b, n in zip(begin, size, strict=True))]


MIXED = Rejects((floats(2), ints(2)), raises=TypeError, match="Float32 and Int32")


def mirror_pad(x, paddings, mode="REFLECT"):
    return np.pad(x, paddings, mode.lower())


def mirror_pad_grad(dy, paddings, mode="REFLECT"):
    dx = np.zeros(np.subtract(dy.shape, np.sum(paddings, 1)), dy.dtype)
    np.add.at(dx.reshape(-1), mirror_pad(np.arange(dx.size).reshape(dx.shape), paddings, mode), dy)
    return dx


def concat_offset(tensors, axis):
    starts = np.cumsum([0] + [t.shape[axis] for t in tensors[:-1]])
    return tuple(
        tuple((start * np.eye(tensors[0].ndim, dtype=int)[axis]).tolist()) for start in starts
    )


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
        errors=[Rejects(floats(2), paddings=((-1, 0),), raises=ValueError, match="no negative")],
    ),
    OpCase(
        "Unstack",
        lambda x, axis=0: tuple(np.moveaxis(x, axis, 0)),
        [Sample("last", floats(2, 3), axis=-1), Sample("vector", ints(2))],
        errors=[Rejects(floats(2), num=3, raises=ValueError, match="'num' is 3")],
    ),
    OpCase(
        "ParallelConcat",
        np.concatenate,
        [Sample("rows", (floats(1, 2), floats(1, 2)))],
        errors=[Rejects((floats(2, 2), floats(2, 2)), raises=ValueError, match="must have shape")],
    ),
    OpCase(
        "ConcatOffset",
        concat_offset,
        [Sample("three", (ints(2, 3), ints(2, 1), ints(2, 2)), axis=-1)],
    ),
    OpCase(
        "Padding",
        lambda x, pad_dim_size: np.pad(x, ((0, 0), (0, pad_dim_size - 1))),
        [Sample("column", floats(2, 1), pad_dim_size=3)],
        errors=[Rejects(floats(2, 2), raises=ValueError, match="must have shape")],
    ),
    OpCase(
        "MirrorPad",
        mirror_pad,
        [
            Sample("reflect", floats(2, 3), np.int32([[1, 0], [2, 2]])),
            Sample("symmetric", ints(2, 3), ((2, 1), (0, 3)), mode="SYMMETRIC"),
            Sample("nothing", floats(2), ((0, 0),)),
        ],
        errors=[Rejects(floats(2), ((2, 0),), raises=ValueError, match="at most 1")],
        reads_data="the paddings give the shape",
    ),
    OpCase(
        "MirrorPadGrad",
        mirror_pad_grad,
        [
            Sample("reflect", floats(3, 7), np.int32([[1, 0], [2, 2]])),
            Sample("symmetric", ints(5, 6), ((2, 1), (0, 3)), mode="SYMMETRIC"),
        ],
        reads_data="the paddings give the shape",
    ),
]


CASES += [
    one(
        "SplitV",
        lambda x, **_: (x[:1], x[1:]),
        floats(4),
        size_splits=(1, -1),
        split_dim=0,
        num_split=2,
    ),
]


CASES += [
    one("ops.block_diag", linalg.block_diag, floats(2, 2), floats(1, 3)),
    one(
        "ops.cartesian_prod",
        lambda *each: np.array(list(itertools.product(*each))),
        floats(2),
        floats(3),
    ),
    one("mint.cat", np.concatenate, [floats(2, 1), floats(2, 3)], 1),
    one("mint.chunk", lambda x, count, dim: np.split(x, [3], dim), floats(2, 5), 2, 1),
    one("ops.column_stack", np.column_stack, [floats(2), floats(2, 3)]),
    one("ops.dstack", np.dstack, [floats(2, 3), floats(2, 3)]),
    one("mint.hstack", np.hstack, [floats(2, 1), floats(2, 3)]),
    *[
        one(
            f"ops.{kind}split",
            lambda x, n, axis=axis: np.array_split(x, n, axis),
            floats(3, 3, 3),
            2,
        )
        for axis, kind in enumerate("vhd")
    ],
    one("ops.repeat_elements", np.repeat, floats(2, 3), 2, 1),
    one("ops.repeat_interleave", np.repeat, floats(2, 3), (1, 0, 2), 1),
    one("mint.split", lambda x, sizes, dim: np.split(x, [1], dim), floats(2, 4), [1, 3], 1),
    one("mint.stack", np.stack, [floats(2, 3), floats(2, 3)], -1),
    one("ops.tensor_split", np.array_split, floats(2, 5), (1, 3), 1),
    one("mint.tile", np.tile, floats(2, 3), (2, 1, 2)),
    one("mint.unbind", lambda x, dim: list(x.T), floats(2, 3), 1),
]


CASES += [
    one(
        "ConcatOffsetV1",
        lambda *_: tuple(np.int32([[0, 0], [0, 2], [0, 7]])),
        1,
        tuple(np.int32([[1, 2], [1, 5], [1, 4]])),
    ),
    OpCase(
        "FlattenConcat",
        lambda xs, fusion_size: (np.append(xs[0], xs[2]), xs[3].ravel(), xs[1].copy()),
        [
            Sample(
                "by dtype and size",
                [floats(1, 2), ints(2), floats(1), floats(2, 2)],
                fusion_size=12,
            )
        ],
    ),
]
