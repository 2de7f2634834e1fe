import numpy as np
from scipy.special import expit

from tests.ops.harness import OpCase, Rejects, Sample, fixed, floats, ints, one, positives

ENDS, SIZES = np.int64([1, 1, 3]), np.int64([1, 0, 2])
#: The group of each row.
OF_ROW = [0, 2, 2]
CUT = "The groups' sizes cut the rows."


def by_row(x, weight):
    return np.einsum("mk,mkn->mn", x[:3], weight[OF_ROW])


def grouped(x, weight, bias=None, *rest, transpose_b=False, group_type=-1, **named):
    if group_type == -1:
        return tuple(a @ b for a, b in zip(x, weight, strict=True))
    matrices = weight[0].swapaxes(1, 2) if transpose_b else weight[0]
    if rest[2] is not None:
        matrices = (matrices + rest[3][0][:, None]) * rest[2][0][:, None]
    result = by_row(x[0], matrices) + (0 if bias is None else bias[0][OF_ROW])
    return (np.pad(result, [(0, len(x[0]) - 3), (0, 0)]),)


def by_token(x, weight, bias, scale, *rest):
    product = by_row(x[0].astype(int), weight[0]) + bias[0][OF_ROW]
    return ((product * scale[0][OF_ROW] * rest[3][0][:, None]).astype(np.float16),)


def summed_apart(x, y):
    return np.einsum("gk,mk,kn->gmn", np.eye(3, dtype=x.dtype)[:, OF_ROW], x, y)


def gmm(x, weight, bias, ends, group_type):
    return (summed_apart(x[0], weight[0]) if group_type else by_row(x[0], weight[0]),)


def accumulated(x, y, ends, out):
    out += summed_apart(x.T, y)
    return out


def ffn(x, first, second, counts=None, bias1=None, bias2=None, activation="fastgelu"):
    if counts is None:
        inner = x @ first
        return inner * expit(1.702 * inner) @ second
    gate, linear = np.split(by_row(x, first) + bias1[OF_ROW], 2, -1)
    return by_row(gate * expit(gate) * linear, second) + bias2[OF_ROW]


def int8(*shape):
    return ints(*shape, dtype=np.int8)


ROWS, NONE = {"split_item": 3, "group_type": 0}, [None] * 4

CASES = [
    OpCase(
        "GroupedMatmul",
        grouped,
        [
            Sample(
                "rows",
                [floats(4, 2)],
                [floats(3, 3, 2)],
                [floats(3, 3)],
                *NONE,
                ENDS,
                transpose_b=True,
                **ROWS,
            ),
            Sample("apart", [floats(2, 2), floats(1, 3)], [floats(2, 1), floats(3, 2)]),
            Sample(
                "int8",
                [floats(3, 2)],
                [int8(3, 2, 2)],
                None,
                None,
                None,
                [positives(3, 2)],
                [floats(3, 2)],
                ENDS,
                **ROWS,
            ),
        ],
        errors=[
            Rejects(
                [floats(2, 2)],
                [floats(3, 2, 2)],
                None,
                *NONE,
                ENDS,
                raises=ValueError,
                match="1 to 3, of 2",
                **ROWS,
            )
        ],
        reads_data=CUT,
    ),
    one(
        "GroupedMatmulV2",
        lambda x, weight, *rest: (by_row(x[0], weight[0]),),
        *([floats(3, 2)], [floats(3, 2, 2)], None, *NONE, (1, 1, 3), 3, 0),
    ),
    fixed(
        "GroupedMatmulV4",
        by_token,
        *([int8(3, 2)], [int8(3, 2, 2)], [ints(3, 2)], [positives(3, 2)], None, None, None),
        *([positives(3)], SIZES, None, None, None, 3, 0, 1),
        reads_data=CUT,
    ),
    OpCase(
        "Gmm",
        gmm,
        [
            Sample("rows", [floats(3, 2)], [floats(3, 2, 2)], None, [1, 1, 3], 0),
            Sample("sums", [floats(2, 3)], [floats(3, 2)], None, [1, 1, 3], 2),
        ],
    ),
    fixed(
        "GmmBackward",
        lambda dy, x, w, group_list: (
            by_row(dy[0], w[0].swapaxes(1, 2)),
            summed_apart(x[0].T, dy[0]),
        ),
        *([floats(3, 4)], [floats(3, 2)], [floats(3, 2, 4)]),
        [1, 1, 3],
    ),
    fixed(
        "InplaceGroupedMatmulAdd",
        accumulated,
        floats(3, 2),
        floats(3, 4),
        ENDS,
        floats(3, 2, 4),
        reads_data=CUT,
    ),
    OpCase(
        "FFNExt",
        ffn,
        [
            Sample("one", floats(2, 2), floats(2, 3), floats(3, 2)),
            Sample(
                "experts",
                floats(3, 2),
                floats(3, 2, 2),
                floats(3, 1, 2),
                (1, 0, 2),
                floats(3, 2),
                floats(3, 2),
                activation="swiglu",
            ),
        ],
    ),
]
