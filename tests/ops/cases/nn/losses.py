import numpy as np

from tests.ops.cases.nn.activations import softmax
from tests.ops.harness import OpCase, Rejects, Sample, floats, no_gradient, positives


def sparse(logits, labels, is_grad=False):
    hits = np.eye(logits.shape[1], dtype=logits.dtype)[labels]
    if is_grad:
        return (softmax(logits) - hits) / len(logits)
    return -(hits * np.log(softmax(logits))).sum(1).mean()


def dense(logits, labels):
    return -np.where(labels == 0, 0, labels * np.log(softmax(logits))).sum(1), softmax(
        logits
    ) - labels


def reduced(loss, reduction):
    if reduction == "batchmean":
        return loss.sum() / loss.dtype.type(len(loss))
    return {"none": np.asarray, "mean": np.mean, "sum": np.sum}[reduction](loss)


def spread(dy, x, reduction):
    """The gradient that reaches each element of a loss."""
    return dy * np.ones_like(x) / {"mean": x.size, "batchmean": len(x)}.get(reduction, 1)


def chances(*shape):
    return floats(*shape, low=0.1, high=0.9)


def bce(x, y, weight=1, reduction="mean"):
    return reduced(-weight * (y * np.log(x + 1e-12) + (1 - y) * np.log(1 - x + 1e-12)), reduction)


def bce_grad(x, y, dy, weight=1, reduction="mean"):
    return spread(dy, x, reduction) * weight * (x - y) / np.maximum(x * (1 - x), 1e-12)


def bce_gradients(dy, x, y, *weight, reduction="mean"):
    for_labels = spread(dy, x, reduction) * np.log((1 - x + 1e-12) / (x + 1e-12))
    for_logits = bce_grad(x, y, dy, *weight, reduction=reduction)
    return for_logits, for_labels * np.prod(weight, 0), *no_gradient(dy, *weight)


def with_logits(x, y, weight, pos_weight, reduction="mean"):
    x = x.astype(np.result_type(x, y))
    loss = weight * (pos_weight * y * np.logaddexp(0, -x) + (1 - y) * np.logaddexp(0, x))
    return reduced(loss, reduction).astype(x.dtype)


def with_logits_gradients(dy, x, y, weight, pos_weight, reduction="mean"):
    up = spread(dy, x, reduction) * weight
    for_logits = (y * pos_weight + 1 - y) / (1 + np.exp(-x)) - y * pos_weight
    for_labels = pos_weight * np.logaddexp(0, -x) - np.logaddexp(0, x)
    return up * for_logits, up * for_labels, weight * 0, pos_weight * 0


def smooth_l1(x, y, beta=1.0, reduction="none"):
    gap = np.abs(x - y)
    return reduced(np.where(gap < beta, gap * gap / (2 * beta), gap - beta / 2), reduction)


def nll_weights(x, labels, weight, ignore_index):
    hits = (labels[:, None] == np.arange(len(weight))) & (labels[:, None] != ignore_index)
    return (hits * weight).reshape(x.shape)


def nll(x, labels, weight, reduction="mean", ignore_index=-100):
    weights = nll_weights(x, labels, weight, ignore_index)
    losses = -np.atleast_2d(weights * x).sum(1)
    loss = losses.sum() / weights.sum() if reduction == "mean" else reduced(losses, reduction)
    return loss.astype(x.dtype), weights.sum()


def nll_grad(x, dy, labels, weight, total, reduction="mean", ignore_index=-100):
    up = dy / total if reduction == "mean" else dy
    return -nll_weights(x, labels, weight, ignore_index) * np.asarray(up)[..., None]


LABELS = np.int32([2, 0, 2])

CASES = [
    OpCase(
        "SoftmaxCrossEntropyWithLogits",
        dense,
        [
            Sample("rows that do not sum to 1", floats(2, 3), positives(2, 3)),
            Sample("masked class", np.float32([[1, -np.inf, 0]]), np.float32([[1, 0, 0]])),
        ],
        grad=lambda dy, x, labels: (dy[0][:, None] * (softmax(x) - labels), labels * 0),
        errors=[Rejects(floats(2, 3), floats(1, 3), raises=ValueError, match=r"shape \(2, 3\)")],
    ),
    OpCase(
        "SparseSoftmaxCrossEntropyWithLogits",
        sparse,
        [
            Sample("loss", floats(3, 4), np.int32([3, 0, 1])),
            Sample("gradient", floats(3, 4), np.int64([3, 0, 1]), is_grad=True),
        ],
        errors=[Rejects(floats(1, 2), np.int32([-100]), raises=RuntimeError, match="out of range")],
    ),
    OpCase(
        "SigmoidCrossEntropyWithLogits",
        lambda x, labels: np.logaddexp(np.zeros_like(x), x) - x * labels,
        [Sample("matrix", floats(2, 3), floats(2, 3, low=0, high=1))],
        grad=lambda dy, x, labels: (dy * (1 / (1 + np.exp(-x)) - labels), labels * 0),
    ),
    OpCase(
        "SigmoidCrossEntropyWithLogitsGrad",
        lambda x, labels, dy: dy * (1 / (1 + np.exp(-x)) - labels),
        [Sample("matrix", floats(2, 3), chances(2, 3), floats(2, 3))],
    ),
    OpCase(
        "BinaryCrossEntropy",
        bce,
        [
            Sample("weighted", chances(2, 3), chances(2, 3), positives(2, 3)),
            Sample("sum", chances(3), chances(3), reduction="sum"),
            Sample("certain and right", np.float32([0, 1]), np.float32([0, 1]), reduction="none"),
            Sample("certain and wrong", np.float32([0, 1]), np.float32([1, 0]), reduction="none"),
        ],
        grad=bce_gradients,
        errors=[Rejects(chances(3), chances(3), chances(2, 3), raises=ValueError, match="weight")],
    ),
    OpCase(
        "BinaryCrossEntropyGrad",
        bce_grad,
        [
            Sample("mean", chances(2, 3), chances(2, 3), floats(), positives(2, 3)),
            Sample("none", chances(3), chances(3), floats(3), reduction="none"),
        ],
        grad=no_gradient,
    ),
    OpCase(
        "BCEWithLogitsLoss",
        with_logits,
        [
            Sample("mean", floats(2, 3), chances(2, 3), positives(2, 1), positives(3)),
            Sample("far", np.float32([-200, 200]), chances(2), *positives(2, 2), reduction="none"),
            Sample("mixed", floats(3, dtype=np.float16), *chances(3, 3), reduction="sum"),
        ],
        grad=with_logits_gradients,
        errors=[Rejects(*floats(3, 3), floats(2), raises=ValueError, match="pos_weight")],
    ),
    OpCase(
        "KLDivLoss",
        lambda x, y, reduction="mean": reduced(np.where(y > 0, y * (np.log(y) - x), 0), reduction),
        [
            Sample("negative label", floats(2), np.float32([-1, 1]), reduction="none"),
            Sample("mean", floats(2, 3), chances(2, 3)),
            Sample("batchmean", floats(2, 3), chances(2, 3), reduction="batchmean"),
            Sample("zero label", floats(2), np.float32([0, 1]), reduction="none"),
        ],
        grad=lambda dy, x, y, reduction="mean": (-y * spread(dy, x, reduction), y * 0),
    ),
    OpCase(
        "KLDivLossGrad",
        lambda dy, x, y, reduction="mean": -y * spread(dy, x, reduction),
        [
            Sample("mean", floats(), floats(2, 3), chances(2, 3)),
            Sample("none", floats(3), floats(3), chances(3), reduction="none"),
        ],
        grad=no_gradient,
    ),
    OpCase(
        "SmoothL1Loss",
        smooth_l1,
        [
            Sample("none", *floats(2, 2, 3), beta=1.5),
            Sample("mean", *floats(2, 4), reduction="mean"),
            Sample("float16", *floats(2, 4, dtype=np.float16)),
        ],
        errors=[Rejects(*floats(2, 3), beta=0.0, raises=ValueError, match="beta")],
    ),
    OpCase(
        "SmoothL1LossGrad",
        lambda x, y, dy, beta: dy * np.clip((x - y) / beta, -1, 1),
        [Sample("matrix", *floats(3, 2, 3), beta=1.5)],
    ),
    OpCase("L2Loss", lambda x: np.sum(x * x / 2), [Sample("matrix", floats(2, 3))]),
    OpCase(
        "NLLLoss",
        nll,
        [
            Sample("mean", floats(3, 4), LABELS, positives(4)),
            Sample("ignored", floats(3, 4), LABELS, positives(4), reduction="none", ignore_index=0),
            Sample("one row", floats(4), LABELS[:1], positives(4), reduction="sum"),
            Sample("mixed", floats(3, 4, dtype=np.float16), LABELS, positives(4)),
        ],
        grad=lambda dy, x, labels, weight, **attributes: (
            nll_grad(x, dy[0], labels, weight, nll(x, labels, weight)[1], **attributes),
            weight * 0,
        ),
        errors=[Rejects(floats(3, 2), LABELS, floats(2), raises=RuntimeError, match="range")],
    ),
    OpCase(
        "NLLLossGrad",
        nll_grad,
        [
            Sample("mean", floats(3, 4), floats(), LABELS, positives(4), positives()),
            Sample("none", floats(3, 4), floats(3), LABELS, floats(4), floats(), reduction="none"),
        ],
        grad=no_gradient,
    ),
]
