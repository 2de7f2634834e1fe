import numpy as np

import ms2torch as ms
from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    bools,
    floats,
    ints,
    no_gradient,
    one,
)


def cast(x, dtype):
    return np.asarray(x).astype(ms.dtype_to_nptype(dtype))


def broadcast_to(x, shape):
    own = (1,) * (len(shape) - x.ndim) + x.shape
    return np.broadcast_to(x, [o if n == -1 else n for o, n in zip(own, shape, strict=True)])


RANKS = [Sample("3-d", floats(2, 3, 4)), Sample("0-d", floats()), Sample("bools", bools(0, 2))]


def summed_axes(s0, s1):
    rank = max(len(s0), len(s1))
    padded = [np.array((1,) * (rank - len(s)) + s) for s in (s0, s1)]
    return tuple(np.flatnonzero((sizes == 1) & (s0 != s1)) for sizes in padded)


CASES = [
    OpCase(
        "Reshape",
        np.reshape,
        [Sample("inferred", floats(2, 6), (3, -1)), Sample("0-d", floats(1), ())],
        errors=[
            Rejects(floats(4), (3,), raises=ValueError, match=r"\(4,\) cannot take the shape"),
            Rejects(floats(4), (-1, -1), raises=ValueError, match="one of them may be -1"),
            Rejects(floats(4), (2.0, 2), raises=TypeError, match="must be an int"),
        ],
    ),
    OpCase("Shape", np.shape, RANKS),
    OpCase("DynamicShape", lambda x: np.array(x.shape, np.int64), RANKS),
    OpCase("GpuConvertToDynamicShape", np.copy, RANKS),
    OpCase("Rank", np.ndim, RANKS),
    OpCase("Size", np.size, RANKS),
    OpCase("DType", lambda x: ms.pytype_to_dtype(x.dtype), RANKS),
    OpCase(
        "Cast",
        cast,
        [
            Sample("wider", floats(3), ms.float64),
            Sample("truncates", np.float32([-1.9, 2.7]), ms.int32),
            Sample("to bool", np.float32([0, -0.4]), ms.bool_, check_grad=False),
            Sample("number", 1.5, ms.float16),
            Sample("same", ints(2), ms.int32),
        ],
        errors=[Rejects(floats(2), "float32", raises=TypeError, match="dtype")],
    ),
    OpCase("Identity", np.copy, RANKS),
    OpCase("StopGradient", np.copy, RANKS, grad=no_gradient),
    OpCase(
        "Flatten",
        lambda x: x.reshape(len(x), -1),
        [Sample("3-d", floats(2, 3, 4)), Sample("vector", floats(3))],
    ),
    OpCase(
        "ExpandDims",
        np.expand_dims,
        [Sample("last", floats(2, 3), -1), Sample("0-d", floats(), 0)],
        errors=[Rejects(floats(2), 2, raises=ValueError, match="from -2 to 1")],
    ),
    OpCase(
        "Squeeze",
        lambda x, axis=None: np.squeeze(x, axis),
        [Sample("all", floats(1, 3, 1)), Sample("one", floats(1, 3, 1), axis=-1)],
    ),
    OpCase(
        "Transpose",
        np.transpose,
        [Sample("3-d", floats(2, 3, 4), (2, 0, -2))],
        errors=[Rejects(floats(2, 3), (0,), raises=ValueError, match="no permutation")],
    ),
    OpCase(
        "BroadcastTo",
        broadcast_to,
        [Sample("new axis", floats(3, 1), shape=(2, -1, 4))],
        errors=[Rejects(floats(3), shape=(3, 2), raises=ValueError, match="does not broadcast")],
    ),
    OpCase("ErrorOnDynamicShapeInput", lambda x: x, [Sample("matrix", floats(2, 3))]),
    OpCase(
        "SameTypeShape",
        lambda x, y: x,
        [Sample("alike", floats(2), floats(2))],
        errors=[
            Rejects(floats(2), ints(2), raises=TypeError, match="one dtype"),
            Rejects(floats(2), floats(1), raises=ValueError, match="shape"),
        ],
    ),
    OpCase("FlattenGrad", np.reshape, [Sample("images", floats(2, 6), (2, 3, 2))]),
    OpCase("TransShape", np.reshape, [Sample("matrix", floats(2, 3), (3, 2))]),
    OpCase(
        "DynamicBroadcastGradientArgs",
        summed_axes,
        [Sample("both", (4, 1, 2, 1), (2, 7)), Sample("equal", (1, 2), (1, 2))],
        errors=[Rejects((2,), (3,), raises=ValueError, match="do not broadcast")],
    ),
    OpCase(
        "InvertPermutation",
        lambda x: tuple(np.argsort(x).tolist()),
        [Sample("five", (3, 4, 0, 2, 1))],
        errors=[
            Rejects((0, 0), raises=ValueError, match="once"),
            Rejects(ints(2), raises=ValueError, match="not a Tensor"),
        ],
    ),
    OpCase(
        "DataFormatDimMap",
        lambda x, src_format="NHWC": np.int32(
            [0, 3, 1, 2] if src_format == "NHWC" else [0, 1, 2, 3]
        )[x],
        [
            Sample("default", np.int32([0, 1, 2, 3, -1])),
            Sample("same format", np.int32(-3), src_format="NCHW"),
        ],
    ),
]


CASES += [
    one("Expand", np.broadcast_to, floats(2, 1), (2, 3)),
]


CASES += [
    one("IdentityN", tuple, (floats(2), ints(3))),
]


CASES += [
    *[
        one(f"ops.atleast_{n}d", getattr(np, f"atleast_{n}d"), floats(*(2,) * (n - 1)))
        for n in (1, 2, 3)
    ],
    one("mint.broadcast_to", np.broadcast_to, floats(3), (2, 3)),
    one("mint.flatten", lambda x, start: x.reshape(2, 6), floats(2, 3, 2), 1),
    one("mint.permute", np.transpose, floats(2, 3, 1), (2, 0, 1)),
    one("mint.ravel", np.ravel, floats(2, 3)),
    one("mint.reshape", np.reshape, floats(2, 3), (3, -1)),
    one("Tensor.sum_to_size", lambda x, *size: x.sum(0, keepdims=True), floats(2, 3), 1, 3),
    one("mint.swapaxes", np.swapaxes, floats(2, 3, 1), 0, 2),
    one("mint.t", np.transpose, floats(2, 3)),
    one("mint.transpose", np.swapaxes, floats(2, 3, 1), -1, 1),
    one("mint.unsqueeze", np.expand_dims, floats(2, 3), -1),
]


CASES += [
    one("Unsqueeze", np.expand_dims, floats(2, 3), axis=(-1, 1)),
    one("DataFormatVecPermute", lambda x: x[[0, 3, 1, 2]], ints(4, 2)),
    one("ConvertToDynamic", np.copy, floats(2)),
]
