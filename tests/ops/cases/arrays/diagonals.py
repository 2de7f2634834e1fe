import numpy as np

from tests.ops.harness import (
    OpCase,
    Rejects,
    Sample,
    floats,
    ints,
    one,
)


def eyes(*shape):
    return np.broadcast_to(np.eye(*shape[-2:], dtype=np.int32), shape).copy()


def set_diagonal(x, diagonal, assist):
    x, steps = x.copy(), np.arange(diagonal.shape[-1])
    x[..., steps, steps] = diagonal
    return x


CASES = [
    OpCase(
        "Diag",
        lambda x: np.diagflat(x).reshape(x.shape * 2),
        [Sample("matrix", floats(2, 3)), Sample("vector", ints(3))],
    ),
    OpCase(
        "DiagPart",
        lambda x: np.einsum("ii->i" if x.ndim == 2 else "ijij->ij", x),
        [Sample("four axes", floats(2, 3, 2, 3)), Sample("matrix", ints(3, 3))],
        errors=[Rejects(floats(2, 3), raises=ValueError, match="given twice")],
    ),
    OpCase(
        "MatrixDiag",
        lambda x, assist: x[..., None, :] * assist,
        [
            Sample("weights", floats(2), floats(3, 2, 2)),
            Sample("identity", ints(2, 3), eyes(2, 3, 3)),
        ],
        lambda dy, x, assist: ((dy * assist).sum((0, 1)), assist * 0),
        errors=[Rejects(ints(2), eyes(3, 3), raises=ValueError, match="square matrix")],
    ),
    OpCase(
        "MatrixDiagPart",
        lambda x, assist: np.diagonal(x, axis1=-2, axis2=-1),
        [
            Sample("wide", ints(2, 2, 3), eyes(2, 2, 3)),
            Sample("tall", ints(3, 2), eyes(3, 2)),
            Sample(
                "infinite",
                np.float32([[1, np.inf], [np.nan, 2]]),
                np.eye(2, dtype="f4"),
                check_grad=False,
            ),
        ],
    ),
    OpCase(
        "MatrixSetDiag",
        set_diagonal,
        [
            Sample("wide", ints(2, 2, 3), ints(2, 2), eyes(2, 2, 3)),
            Sample("tall", ints(3, 2), ints(2), eyes(3, 2)),
        ],
    ),
]


CASES += [
    one("TraceGrad", lambda dy, shape: np.eye(*shape, dtype=dy.dtype) * dy, floats(), (2, 3)),
    one("Tril", lambda x, diagonal: np.tril(x, diagonal), floats(3, 3), diagonal=-1),
    one("Triu", lambda x, diagonal: np.triu(x, diagonal), floats(3, 3), diagonal=1),
]


CASES += [
    one("TrilIndices", lambda row, col: np.int32(np.tril_indices(row, 0, col)), row=2, col=3),
    one("TriuIndices", lambda row, col: np.int32(np.triu_indices(row, 0, col)), row=2, col=3),
]


CASES += [
    one("mint.diag", np.diag, floats(3), 1),
    one("ops.diag_embed", lambda x: x[..., None] * np.eye(3, dtype=x.dtype), floats(2, 3)),
    one("ops.diagflat", np.diagflat, floats(2, 2), -1),
    one("ops.diagonal", np.diagonal, floats(3, 4), 1),
    one(
        "ops.diagonal_scatter",
        lambda x, src: x + np.diag(src - np.diag(x)),
        floats(3, 3),
        floats(3),
    ),
    one("mint.trace", np.trace, floats(3, 4)),
    one("mint.tril", np.tril, floats(3, 4), 1),
    one("mint.triu", np.triu, floats(3, 4), -1),
    one("ops.tril_indices", lambda n, m, k: np.stack(np.tril_indices(n, k, m)), 3, 4, 1),
    one("ops.triu_indices", lambda n, m, k: np.stack(np.triu_indices(n, k, m)), 3, 4, 1),
]


def filled(x, fill_value, wrap=False):
    x = x.copy()
    np.fill_diagonal(x, fill_value, wrap)
    return x


CASES += [
    one(
        "Diagonal",
        lambda x, offset, dim1, dim2: x.diagonal(offset, dim1, dim2),
        floats(3, 2, 4),
        offset=1,
        dim1=0,
        dim2=2,
    ),
    OpCase(
        "TraceV2",
        lambda x, offset=0: np.trace(x, offset, 1, 0),
        [Sample("offset", floats(3, 3, 2), 1), Sample("ints", ints(2, 2))],
    ),
    one(
        "TraceV2Grad",
        lambda dy, shape, offset: np.eye(*shape, -offset, dtype=dy.dtype) * dy,
        floats(),
        (3, 2),
        1,
    ),
    OpCase(
        "FillDiagonal",
        filled,
        [
            Sample("tall", floats(5, 2), fill_value=9.0),
            Sample("wrapped", floats(5, 2), fill_value=9.0, wrap=True),
            Sample("wide", ints(2, 5), fill_value=9.0),
            Sample("cube", floats(3, 3, 3), fill_value=9.0),
        ],
        errors=[
            Rejects(floats(2, 2, 3), fill_value=1.0, raises=ValueError, match="must all be equal")
        ],
    ),
]
