import numpy as np
from scipy import spatial

from tests.ops.cases.nn.batch_norm import BATCH
from tests.ops.harness import (
    OpCase,
    Sample,
    fixed,
    floats,
    no_gradient,
    one,
    slopes,
)

CASES = [
    OpCase(
        "LpNorm",
        lambda x, axis, p=2, keep_dims=False: (
            (abs(x) ** p).sum(axis, keepdims=keep_dims) ** (1 / p)
        ),
        [
            Sample("two axes", floats(2, 3, 2), axis=(1, 2), keep_dims=True),
            Sample("cubes", floats(2, 3), axis=0, p=3),
        ],
    ),
]


def renormed(x, p, dim, maxnorm):
    return x * np.minimum(maxnorm / (np.linalg.norm(x, p, 1 - dim, keepdims=True) + 1e-7), 1)


CASES += [
    one("Renorm", renormed, floats(3, 4), p=2, dim=0, maxnorm=2.0),
    one("EuclideanNorm", lambda x, axes: np.linalg.norm(x, axis=axes[0]), floats(2, 3), (1,)),
    one("Cdist", lambda a, b, p: abs(a[:, None] - b).sum(-1), floats(2, 3), floats(4, 3), p=1.0),
]


def distances(x):
    return spatial.distance.pdist(x).astype(x.dtype)


CASES += [
    one("Pdist", distances, floats(3, 2)),
    fixed(
        "PdistGrad",
        lambda dy, x, y: slopes(distances, dy, x)[0],
        *floats(1, 3),
        BATCH[:3],
        floats(3),
    ),
]


def cdist_slope(grad, x1, x2, distances):
    return ((grad / distances)[..., None] * (x1[:, None] - x2)).sum(1)


CASES += [
    one(
        "CdistGrad",
        cdist_slope,
        *(floats(2, 4), floats(2, 3), floats(4, 3), floats(2, 4, low=1)),
        grad=no_gradient,
    ),
]


CASES += [
    one(
        "ops.cdist",
        lambda a, b: np.linalg.norm(a[:, None] - b, axis=-1),
        floats(2, 3),
        floats(4, 3),
    ),
    one("ops.dist", lambda a, b, p: np.linalg.norm(a - b, p), floats(3), floats(3), 1),
    one("ops.matrix_norm", lambda a, order: np.linalg.norm(a, order, (-2, -1)), floats(2, 2, 3), 1),
    one("mint.norm", lambda x: np.linalg.norm(x), floats(2, 3)),
    one("mint.linalg.norm", np.linalg.norm, floats(2, 3), 1, 0, True),
    one(
        "mint.nn.functional.normalize",
        lambda x: x / np.linalg.norm(x, axis=1, keepdims=True),
        floats(2, 3),
    ),
    one("ops.renorm", renormed, floats(3, 4), 2, 0, 2.0),
    one("ops.vector_norm", np.linalg.norm, floats(2, 3), 1, 1),
]


def clustered(x, y, *_, use_actual_distance):
    distances = spatial.distance.cdist(x, y, "sqeuclidean").astype("f")
    members = np.eye(len(y), dtype="f")[distances.argmin(1)]
    return members.T @ x, members.sum(0)[:, None], distances.min(1).sum(keepdims=True)


POINTS, CENTRES = floats(6, 2), floats(3, 2)
CASES += [
    one(
        "NuclearNorm",
        lambda x, dim, keepdim: np.linalg.norm(x, "nuc", dim, keepdim),
        floats(2, 2, 3),
        dim=(0, 2),
        keepdim=True,
    ),
    fixed(
        "KMeansCentroids",
        clustered,
        POINTS,
        CENTRES,
        (CENTRES**2).sum(1)[None],
        (POINTS**2).sum(1)[:, None],
        use_actual_distance=True,
    ),
]
