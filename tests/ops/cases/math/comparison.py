import numpy as np

from tests.ops.cases.math.arithmetic import GAPS
from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    bools,
    fixed,
    floats,
    ints,
    one,
)


def comparison(name, reference):
    samples = [
        Sample("broadcast", ints(2, 1, 3, low=0, high=3), ints(4, 1, low=0, high=3)),
        Sample("floats", floats(3), floats(3)),
        Sample("int with fraction", np.int32([1, 2]), 1.5),
        Sample("number first", 1, np.float16([0, 1, 2])),
        Sample("uint32", np.uint32([2**31 + 1, 5]), np.uint32([7, 5])),
        Sample("nan", np.float32([np.nan, 1]), np.float32([np.nan, 1]), check_grad=False),
    ]
    errors = [Rejects(floats(2), floats(3), raises=ValueError, match="do not broadcast")]
    return OpCase(name, reference, samples, errors=errors)


def logic(name, reference):
    return OpCase(
        name,
        reference,
        [Sample("broadcast", bools(3, 4), bools(4)), Sample("bool", bools(3), True)],
    )


def bitwise(name, reference):
    samples = [Sample("ints", ints(3, 4), ints(4)), Sample("bools", bools(4), bools(4))]
    errors = [Rejects(floats(2), floats(2), raises=TypeError, match="Float32")]
    return OpCase(name, reference, samples, errors=errors)


CASES = [
    comparison("Less", np.less),
    comparison("LessEqual", np.less_equal),
    comparison("Greater", np.greater),
    comparison("GreaterEqual", np.greater_equal),
    comparison("Equal", np.equal),
    comparison("NotEqual", np.not_equal),
    logic("LogicalAnd", np.logical_and),
    logic("LogicalOr", np.logical_or),
    OpCase(
        "LogicalNot", np.logical_not, [Sample("bools", bools(4)), Sample("ints", np.int32([0, 3]))]
    ),
    bitwise("BitwiseAnd", np.bitwise_and),
    bitwise("BitwiseOr", np.bitwise_or),
    bitwise("BitwiseXor", np.bitwise_xor),
    OpCase(
        "Select",
        np.where,
        [
            Sample("same shapes", bools(2, 3), floats(2, 3), floats(2, 3)),
            Sample("broadcast", bools(2, 3), floats(3), floats()),
        ],
        errors=[
            Rejects(floats(2), floats(2), floats(2), raises=TypeError, match="condition.*Bool")
        ],
    ),
    OpCase(
        "ApproximateEqual",
        lambda x, y, tolerance=1e-5: np.abs(x - y) < tolerance,
        [Sample("strict", np.float32([1, 2, 3]), np.float32([2, 4, 6]), tolerance=2.0)],
        errors=[Rejects(floats(2), floats(1), raises=ValueError, match="must have shape")],
    ),
    OpCase(
        "EqualCount",
        lambda x, y: np.array([(x == y).sum()], x.dtype),
        [Sample("ints", ints(3, 4, low=0, high=2), ints(3, 4, low=0, high=2))],
        errors=[Rejects(ints(2), ints(1), raises=ValueError, match="must have shape")],
    ),
    OpCase(
        "Invert",
        np.invert,
        [Sample("int16", ints(4, dtype=np.int16)), Sample("uint16", np.uint16([0, 40000]))],
        errors=[Rejects(floats(2), raises=TypeError, match="Float32")],
    ),
    OpCase(
        "PopulationCount",
        lambda x: np.unpackbits(x[:, None].view(np.uint8), 1).sum(1, dtype=np.uint8),
        [Sample("int16", np.int16([-1, 0, 5])), Sample("uint64", np.uint64([2**63 + 3]))],
    ),
]


CASES += [
    one("LeftShift", np.left_shift, ints(4), ints(4, low=0, high=4)),
    one("RightShift", np.right_shift, ints(4), ints(4, low=0, high=4)),
]


CASES += [
    one("LogicalXor", np.logical_xor, *bools(2, 5)),
    fixed("IsClose", np.isclose, GAPS, GAPS[[0, 1, 3, 2]]),
]


CASES += [
    fixed(
        "mint.allclose",
        np.allclose,
        np.float32([1, 2]),
        np.float32([1, 2.01]),
        0.1,
        reads_data="it gives a bool",
    ),
    one("ops.bitwise_not", np.invert, bools(4)),
    fixed(
        "mint.equal",
        np.array_equal,
        np.int32([1, 2]),
        np.int32([1, 3]),
        reads_data="it gives a bool",
    ),
    fixed("ops.is_nonzero", lambda x: bool(x[0]), np.int32([4]), reads_data="it gives a bool"),
    fixed("mint.isclose", np.isclose, np.float32([1, 2, np.nan]), np.float32([1, 2.01, np.nan])),
]


CASES += [
    OpCase(
        "CompareAndBitpack",
        lambda x, limit: (
            np.packbits(x, -1, "little") if x.dtype == bool else np.packbits(x > limit, -1)
        ),
        [
            Sample("floats", floats(2, 16), floats(), check_grad=False),
            Sample("bools", bools(8), bools()),
        ],
        errors=[Rejects(floats(7), floats(), raises=ValueError, match="multiple of 8")],
    ),
]
