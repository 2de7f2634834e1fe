import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, ints


def product(x, y, transpose_a=False, transpose_b=False):
    return (x.swapaxes(-1, -2) if transpose_a else x) @ (y.swapaxes(-1, -2) if transpose_b else y)


def bias_add(x, bias, data_format="NCHW"):
    return x + bias if data_format == "NHWC" else np.moveaxis(np.moveaxis(x, 1, -1) + bias, -1, 1)


CASES = [
    OpCase(
        "MatMul",
        product,
        [
            Sample("plain", floats(2, 3), floats(3, 4)),
            Sample("transposed", floats(3, 2), floats(4, 3), transpose_a=True, transpose_b=True),
            Sample("ints", ints(2, 3), ints(3, 2)),
        ],
        errors=[
            Rejects(floats(2, 3), floats(2, 3), raises=ValueError, match="cannot be multiplied"),
            Rejects(floats(2, 2), ints(2, 2), raises=TypeError, match="Float32 and Int32"),
            Rejects(floats(2, 2, 2), floats(2, 2), raises=ValueError, match="must have 2 axes"),
        ],
    ),
    OpCase(
        "BatchMatMul",
        product,
        [
            Sample("plain", floats(2, 2, 3), floats(2, 4, 3), transpose_b=True),
            Sample("broadcast", ints(2, 1, 2, 3), ints(3, 3, 2)),
        ],
    ),
    OpCase(
        "BiasAdd",
        bias_add,
        [
            Sample("images", floats(2, 3, 2, 2), floats(3)),
            Sample("NHWC", floats(2, 2, 2, 3), floats(3), data_format="NHWC"),
        ],
        errors=[Rejects(floats(2, 3), floats(1), raises=ValueError, match=r"shape \(3,\)")],
    ),
]
