import numpy as np
from scipy import special

from tests.ops.harness import fixed, floats, one, positives, slopes

CHANCES = floats(4, low=0.1, high=0.9)


def binary_entropy(p, y):
    return -(y * np.log(p) + (1 - y) * np.log1p(-p)).mean()


CASES = [
    one("mint.nn.functional.binary_cross_entropy", binary_entropy, CHANCES, CHANCES[::-1].copy()),
    one(
        "mint.nn.functional.binary_cross_entropy_with_logits",
        lambda x, y: binary_entropy(special.expit(x), y),
        floats(4),
        CHANCES,
    ),
    one(
        "mint.nn.functional.kl_div",
        lambda x, y, reduction: (y * (np.log(y) - x)).sum(),
        floats(4),
        CHANCES,
        "sum",
    ),
    one("mint.nn.functional.l1_loss", lambda x, y: abs(x - y).mean(), floats(4), floats(4)),
    one(
        "mint.nn.functional.mse_loss",
        lambda x, y, reduction: (x - y) ** 2,
        floats(4),
        floats(4),
        "none",
    ),
    one(
        "ops.nll_loss",
        lambda x, labels: -x[[0, 2], [2, 0]].mean(),
        floats(3, 3),
        np.int32([2, -100, 0]),
    ),
    one(
        "mint.nn.functional.smooth_l1_loss",
        lambda x, y: special.huber(1, x - y).mean().astype(x.dtype),
        floats(6),
        floats(6),
    ),
]


_CLASSES = np.int64([[[0, 2]], [[-100, 1]]])


def _picked(x, target, weight):
    """Each place's weighted loss, and its weight."""
    weights = weight[target.clip(0)] * (target >= 0)
    return -np.take_along_axis(x, target.clip(0)[:, None], 1)[:, 0] * weights, weights


def _nll_2d(*inputs):
    losses, weights = _picked(*inputs)
    return losses.sum() / weights.sum(), weights.sum()


def _nll_2d_grad(dy, x, target, weight, *_):
    return slopes(lambda x: _nll_2d(x, target, weight)[0], dy, x)[0]


def _sparse_v2(x, labels):
    logs = x - np.log(np.exp(x).sum(1, keepdims=True))
    return -logs[[0, 1], labels], np.exp(logs) - np.eye(3, dtype=x.dtype)[labels]


CASES += [
    fixed("NLLLoss2d", _nll_2d, floats(2, 3, 1, 2), _CLASSES, positives(3)),
    fixed(
        "NLLLoss2dGrad",
        _nll_2d_grad,
        *(floats(), floats(2, 3, 1, 2), _CLASSES, positives(3), "mean", -100, floats()),
    ),
    fixed("SparseSoftmaxCrossEntropyWithLogitsV2", _sparse_v2, floats(2, 3), np.int32([2, 0])),
    fixed(
        "BinaryCrossEntropyWithLogitsBackward",
        lambda dy, x, y, weight: dy * weight * (1 / (1 + np.exp(-x)) - y) / 3,
        *(floats(), floats(3), positives(3) / 3, positives(3)),
    ),
    fixed("KLDivGrad", lambda dy, x, y, _: -dy * y / 2, floats(), *positives(2, 2, 3), "batchmean"),
    fixed("L1LossBackwardExt", lambda dy, x, y: dy * np.sign(x - y) / 3, floats(), *floats(2, 3)),
    one("MSELossGradExt", lambda dy, x, y, _: 2 * dy * (x - y), *floats(3, 3), "none"),
]
