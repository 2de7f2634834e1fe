import numpy as np
from scipy import special

from tests.ops.harness import floats, one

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
