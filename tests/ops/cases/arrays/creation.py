import numpy as np

import ms2torch as ms
from tests.ops.cases.math.reductions import in_numpy
from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    fixed,
    floats,
    ints,
    no_gradient,
    one,
)


def filled(value):
    return lambda shape, dtype=ms.float32: np.full(shape, value, ms.dtype_to_nptype(dtype))


def one_hot(indices, depth, on, off, axis=-1):
    return np.moveaxis(np.where(indices[..., None] == np.arange(depth), on, off), -1, axis)


SHAPES = [Sample("default", (2, 3)), Sample("int", 2, ms.int8), Sample("0-d", (), ms.bool_)]
LIKE = [Sample("floats", floats(2, 3)), Sample("ints", ints(2))]
ON, OFF = np.float32(0.9), np.float32(0.1)


def inner_range(x, start, limit=None, delta=1.0):
    return (x * delta + (0 if limit is None else start)).astype(x.dtype)


CASES = [
    OpCase(
        "OneHot",
        one_hot,
        [
            Sample("out of range", np.int32([2, -1, 0, 3]), 3, ON, OFF),
            Sample("middle", ints(2, 2, low=0, high=3), 3, np.int32(1), np.int32(0), axis=1),
        ],
        grad=no_gradient,
        errors=[Rejects(ints(2), 3, 1.0, 0.0, raises=TypeError, match="must be Tensor")],
    ),
    OpCase(
        "Fill",
        lambda dtype, shape, value: filled(value)(shape, dtype),
        [Sample("float16", ms.float16, (2, 3), 1.5), Sample("0-d", ms.int32, (), 7)],
        errors=[Rejects(ms.float32, (-1,), 0, raises=ValueError, match="negative")],
    ),
    OpCase(
        "FillV2",
        np.full,
        [Sample("matrix", (2, 3), np.float32(1.5)), Sample("empty", (0,), np.int8(1))],
        errors=[Rejects((2,), np.float32([1, 2]), raises=ValueError, match="one number")],
    ),
    OpCase("Zeros", filled(0), SHAPES),
    OpCase("Ones", filled(1), SHAPES),
    OpCase("ZerosLike", np.zeros_like, LIKE),
    OpCase("OnesLike", np.ones_like, LIKE),
    OpCase(
        "ScalarToTensor",
        lambda x, dtype=ms.float32: filled(x)((), dtype),
        [Sample("default", 2), Sample("typed", 2.5, ms.float64)],
    ),
    OpCase(
        "TupleToArray",
        lambda x: np.array(x, np.int32 if isinstance(x[0], int) else np.float32),
        [Sample("ints", (1, 2)), Sample("floats", (1.5,))],
        errors=[Rejects((1, 2.5), raises=TypeError, match="one type")],
    ),
    OpCase(
        "Eye",
        lambda n, m, t: np.eye(n, m, dtype=ms.dtype_to_nptype(t)),
        [Sample("wide", 2, 3, ms.float16), Sample("tall", 3, 1, ms.uint32)],
        errors=[Rejects(-1, 2, ms.int32, raises=ValueError, match="negative")],
    ),
    OpCase(
        "SequenceMask",
        lambda lengths, maxlen: np.arange(maxlen) < lengths[..., None],
        [Sample("matrix", np.int32([[0, 2], [5, 1]]), 3)],
        errors=[Rejects(ints(2), 0, raises=ValueError, match="positive")],
    ),
    OpCase(
        "Meshgrid",
        lambda tensors, indexing="xy": tuple(np.meshgrid(*tensors, indexing=indexing)),
        [
            Sample("xy", (floats(2), floats(3), floats(1))),
            Sample("ij", (ints(2), ints(3)), indexing="ij"),
        ],
        errors=[Rejects((floats(2), ints(2)), raises=TypeError, match="one dtype")],
    ),
    OpCase(
        "Range",
        lambda *bounds: np.arange(*bounds, dtype="f" if np.result_type(bounds[0]) == "f" else "l"),
        [
            Sample("floats", *np.float32([2.25, 5.5, 1.25])),
            Sample("falling", *np.int32([3, -11, -5])),
            Sample("numbers", 1, 1, 2),
        ],
        no_gradient,
        errors=[
            Rejects(0, 5, 0, raises=ValueError, match="never end"),
            Rejects(5, 0, 1, raises=ValueError, match="away from"),
            Rejects(*np.int32([0, 5, 1]), maxlen=4, raises=ValueError, match="5 values"),
        ],
        reads_data="the bounds give the length",
    ),
    OpCase(
        "InnerRange",
        inner_range,
        [
            Sample("ints", np.int32([1, 2, 3]), start=1.0, limit=8.0, delta=2.0),
            Sample("limit only", floats(2), start=4.0),
        ],
        no_gradient,
        errors=[Rejects(ints(2), start=3.0, limit=1.0, raises=ValueError, match="away from")],
    ),
]


RETYPED = [Sample("own dtype", floats(2, 3)), Sample("another dtype", ints(2), ms.float16)]


CASES += [
    OpCase("OnesLikeExt", lambda x, to=None: np.ones_like(x, in_numpy(to)), RETYPED, no_gradient),
    OpCase("ZerosLikeExt", lambda x, to=None: np.zeros_like(x, in_numpy(to)), RETYPED, no_gradient),
]


CASES += [
    one(
        "RaggedRange",
        lambda *_, **__: (np.int64([0, 2, 2, 4]), np.int32([2, 4, 8, 5])),
        *(np.int32([2, 5, 8]), np.int32([5, 5, 3]), np.int32([2, 1, -3])),
        Tsplits=ms.int64,
        reads_data="It counts.",
    ),
]


CASES += [
    one("mint.arange", lambda *bounds: np.arange(*bounds), 1, 8, 3),
    one("mint.eye", lambda n, m: np.eye(n, m, dtype="f"), 2, 3),
    fixed("mint.full_like", np.full_like, ints(2, 3), 7),
    one("mint.linspace", lambda *given: np.linspace(*given, dtype="f"), -1, 2, 4),
    one("mint.ones", lambda size: np.ones(size, "f"), (2, 3)),
    one("mint.zeros", lambda size, dtype: np.zeros(size, "i4"), (2, 3), dtype=ms.int32),
]


CASES += [
    fixed("Fills", np.full_like, floats(2, 3), 1.5),
    one(
        "RangeV2",
        lambda *bounds: np.arange(*bounds, dtype="i4"),
        *np.int32([1, 8, 3]),
        reads_data="the bounds give the length",
    ),
]
