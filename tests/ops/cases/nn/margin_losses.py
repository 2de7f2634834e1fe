import numpy as np
from scipy import special

from tests.ops.harness import fixed, floats, one, slopes


def triplet(x, positive, negative, margin):
    near, far = (np.linalg.norm(x - other + 1e-6, axis=1) for other in (positive, negative))
    return np.maximum(near - far + margin, 0).mean()


CASES = [
    one("SoftMarginLoss", lambda x, y: np.log1p(np.exp(-x * y)).mean(), *floats(2, 3)),
    fixed(
        "SoftMarginLossGrad", lambda x, y, dy: -y * special.expit(-x * y) * dy / 3, *floats(3, 3)
    ),
    one("TripletMarginLoss", triplet, *floats(3, 2, 3), 3.0),
]


CASES += [
    one(
        "mint.nn.functional.cosine_embedding_loss",
        lambda a, b, alike: (1 - a @ b.T / np.linalg.norm(a) / np.linalg.norm(b))[0, 0],
        floats(1, 3),
        floats(1, 3),
        np.int32([1]),
    ),
    one(
        "ops.huber_loss",
        lambda x, y, reduction, delta: special.huber(delta, x - y).astype(x.dtype),
        floats(6),
        floats(6),
        "none",
        0.5,
    ),
    one(
        "ops.multilabel_margin_loss",
        lambda x, labels: (np.maximum(1 - x[:, 2] + x[0, :2], 0) / 3).sum(),
        floats(1, 3),
        np.int32([[2, -1, 0]]),
    ),
    *[
        one(
            f"{home}.soft_margin_loss",
            lambda x, y: np.log1p(np.exp(-x * y)).mean(),
            floats(4),
            floats(4),
            check_grad=False,
        )
        for home in ("ops", "mint.nn.functional")
    ],
]


def _multi_margin(x, target, p=1, **unused):
    margins = (1 - x[np.arange(len(x)), target][:, None] + x).clip(0) ** p
    return (margins.sum(1) - 1).mean() / x.shape[1]


def _two_labels(x):
    return (1 - x[[2, 0], None] + x[[1, 3]]).clip(0).sum() / 4


_LISTED, _IS_LISTED = np.int32([2, 0, -1, 1]), np.int32([1, 0, 1, 0])

CASES += [
    one("MultiMarginLoss", _multi_margin, floats(2, 3), np.int64([2, 0]), p=2),
    fixed(
        "MultiMarginLossGrad",
        lambda dy, x, target: slopes(lambda x: _multi_margin(x, target), dy, x)[0],
        *(floats(), floats(2, 3), np.int64([2, 0])),
    ),
    one("MultilabelMarginLoss", lambda x, _: (_two_labels(x), _IS_LISTED), floats(4), _LISTED),
    fixed(
        "MultilabelMarginLossGrad",
        lambda dy, x, *_: slopes(_two_labels, dy, x)[0],
        *(floats(), floats(4), _LISTED, _IS_LISTED),
    ),
]
