import numpy as np

from tests.ops.cases.activations import softmax
from tests.ops.harness import OpCase, Rejects, Sample, floats, positives


def sparse(logits, labels, is_grad=False):
    hits = np.eye(logits.shape[1], dtype=logits.dtype)[labels]
    if is_grad:
        return (softmax(logits) - hits) / len(logits)
    return -(hits * np.log(softmax(logits))).sum(1).mean()


def dense(logits, labels):
    return -np.where(labels == 0, 0, labels * np.log(softmax(logits))).sum(1), softmax(
        logits
    ) - labels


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
]
