import numpy as np
from scipy.special import expit

import ms2torch as ms
from tests.ops.harness import OpCase, Sample, fixed, floats, ints, positives


def int8(*shape):
    return ints(*shape, dtype=np.int8)


def rounded(x):
    return np.round(x).clip(-128, 127).astype(np.int8)


def filled(x, smooth):
    scale = np.abs(x * smooth).max(-1) / 127
    return rounded(x * smooth / scale[:, None]), scale.astype(np.float32)


def of_int8(x, y, scale, offset, bias, by_token=None, transpose_x2=False, dtype=ms.float16):
    product = x.astype(int) @ (y.T if transpose_x2 else y)
    if dtype == ms.int8:
        return rounded((product + bias) * scale.astype(np.uint32).view(np.float32) + offset)
    return (product * scale * by_token[:, None] + bias).astype(np.float16)


def of_weight(x, weight, scale, offset, *rest, antiquant_group_size=0, transpose_weight=False):
    if antiquant_group_size:
        return x @ ((weight + offset.repeat(2, 1)) * scale.repeat(2, 1)).T
    return rounded((x @ ((weight + offset) * scale) + rest[2]) * rest[0] + rest[1])


def gated(x, by_expert, by_token, bias, smooth, offset, counts, left, mode):
    wide = x * by_expert.repeat(counts, 0) * by_token[:, None]
    return filled(wide[:, :2] * expit(wide[:, :2]) * wide[:, 2:], smooth.repeat(counts, 0))


PACKED = np.float32([0.25, 0.5]).view(np.uint32).astype(np.int64)

CASES = [
    fixed(
        "QuantV2",
        lambda x, scale, offset: rounded(x * scale + offset),
        floats(2, 3),
        positives(3) * 50,
        floats(3),
    ),
    fixed("DynamicQuantExt", filled, floats(2, 3), positives(3)),
    OpCase(
        "QuantBatchMatmul",
        of_int8,
        [
            Sample(
                "by token",
                int8(2, 3),
                int8(2, 3),
                positives(2),
                None,
                floats(2),
                positives(2),
                check_grad=False,
                transpose_x2=True,
            ),
            Sample(
                "to int8",
                int8(2, 3),
                int8(3, 2),
                PACKED,
                floats(2),
                ints(2),
                check_grad=False,
                dtype=ms.int8,
            ),
        ],
    ),
    OpCase(
        "WeightQuantBatchMatmul",
        of_weight,
        [
            Sample(
                "groups",
                floats(2, 4),
                int8(3, 4),
                positives(3, 2),
                floats(3, 2),
                check_grad=False,
                antiquant_group_size=2,
                transpose_weight=True,
            ),
            Sample(
                "to int8",
                floats(2, 4),
                int8(4, 3),
                *[floats(3) for _ in range(5)],
                check_grad=False,
            ),
        ],
    ),
    fixed(
        "DequantSwigluQuant",
        gated,
        *(ints(3, 4), positives(2, 4) / 9, positives(3), None, positives(2, 2), None),
        *(np.int64([1, 2]), True, "dynamic"),
    ),
]
