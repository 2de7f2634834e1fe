import numpy as np

from tests.ops.harness import floats, one

MATRIX = np.arange(1, 13, dtype=np.float32).reshape(3, 4)


#: Diagonals 1 to -1 of MATRIX, the short one at the left.
BAND = np.float32([[2, 7, 12], [1, 6, 11], [5, 10, 0]])


def in_band(x, low, high):
    return np.tril(np.triu(x, low), high)


def unpacked(band):
    return np.diag(band[1]) + np.diag(band[2, :2], -1) + np.diag(band[0, 1:], 1)


CASES = [
    one("MatrixDiagPartV3", lambda *_: BAND, MATRIX, (-1, 1), 0, check_grad=False),
    one(
        "MatrixSetDiagV3",
        lambda x, band, k: x - in_band(x, *k) + unpacked(band),
        *(floats(3, 3), floats(3, 3), (-1, 1)),
    ),
    one("MatrixDiagV3", lambda band, *_: unpacked(band), floats(3, 3), (-1, 1), -1, -1, 0),
    one("MatrixBandPart", lambda x, lower, upper: in_band(x, -9, upper), floats(3, 4), -1, 1),
]
