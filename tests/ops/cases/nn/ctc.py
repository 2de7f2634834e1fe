"""The references list every alignment."""

import itertools

import numpy as np

from tests.ops.cases.nn.activations import softmax
from tests.ops.harness import OpCase, Rejects, Sample, floats, no_gradient


def collapsed(symbols):
    return [symbol for symbol, _ in itertools.groupby(symbols)]


def summed(chances, paths):
    """The loss and the logits' gradient. A path is a list of indices into `chances`."""
    weights = [np.prod([chances[index] for index in path]) for path in paths]
    gradient = np.zeros_like(chances)
    for path, weight in zip(paths, weights, strict=True):
        for index in path:
            gradient[index[:-1]] += chances[index[:-1]] * weight / sum(weights)
            gradient[index] -= weight / sum(weights)
    return -np.log(sum(weights)), gradient


def ctc(chances, rows, steps, blank, merge=True):
    loss, gradient = np.zeros_like(chances[0, :, 0]), np.zeros_like(chances)
    for item, row in enumerate(rows):
        paths = [
            list(enumerate(path))
            for path in itertools.product(range(chances.shape[2]), repeat=steps[item])
            if [s for s in (collapsed(path) if merge else path) if s != blank] == list(row)
        ]
        loss[item], gradient[:, item] = summed(chances[:, item], paths)
    return loss, gradient


def sparse_ctc(x, indices, values, steps, **flags):
    blank = x.shape[2] - 1
    rows = [values[(indices[:, 0] == item) & (values != blank)] for item in range(len(steps))]
    if flags.get("preprocess_collapse_repeated"):
        rows = [collapsed(row) for row in rows]
    fits = np.array([len(row) for row in rows]) <= steps
    rows = [row if fit else [] for row, fit in zip(rows, fits, strict=True)]
    return ctc(softmax(x), rows, steps * fits, blank, flags.get("ctc_merge_repeated", True))


def padded_ctc(log_probs, targets, steps, lengths, blank=0, zero_infinity=False):
    rows = [row[:length] for row, length in zip(targets, lengths, strict=True)]
    loss, gradient = ctc(np.exp(log_probs), rows, steps, blank)
    return np.where(np.isinf(loss) & zero_infinity, 0, loss), gradient


def ctc_v2(log_probs, targets, steps, lengths, blank=0, **attributes):
    alpha = np.zeros((len(targets), len(log_probs), 2 * targets.shape[1] + 1), log_probs.dtype)
    for item, row in enumerate(targets):
        for t in range(steps[item]):
            for path in itertools.product(range(log_probs.shape[2]), repeat=t + 1):
                said = [symbol for symbol in collapsed(path) if symbol != blank]
                if said == list(row[: lengths[item]][: len(said)]):
                    weight = np.exp(log_probs[range(t + 1), item, path].sum())
                    alpha[item, t, 2 * len(said) - (path[-1] != blank)] += weight
    return padded_ctc(log_probs, targets, steps, lengths, blank, **attributes)[0], np.log(alpha)


def rnnt(acts, labels, frames, lengths, blank_label=0):
    loss, gradient = np.zeros(len(acts), acts.dtype), np.zeros_like(acts)
    for item, row in enumerate(labels):
        paths, steps = [], frames[item] + lengths[item]
        for emitting in itertools.combinations(range(steps - 1), lengths[item]):
            said = [sum(earlier < step for earlier in emitting) for step in range(steps)]
            paths.append(
                [(n - u, u, row[u] if n in emitting else blank_label) for n, u in enumerate(said)]
            )
        loss[item], gradient[item] = summed(softmax(acts[item]), paths)
    return loss, gradient


def sparse(values, steps=(4, 3)):
    indices = np.int64([[0, 0], [0, 1], [0, 2], [1, 0], [1, 1]])
    return floats(4, 2, 3), indices, np.int32(values), np.int32(steps)


def log_probs():
    return np.log(softmax(floats(3, 2, 3)))


TARGETS = np.int32([[1, 1], [2, -1]])

CASES = [
    OpCase(
        "CTCLoss",
        sparse_ctc,
        [
            Sample("repeat and padding", *sparse([0, 0, 1, 1, 2])),
            Sample("collapsed", *sparse([0, 0, 1, 1, 1]), preprocess_collapse_repeated=True),
            Sample("unmerged", *sparse([0, 0, 1, 1, 1]), ctc_merge_repeated=False),
            Sample(
                "too long", *sparse([0, 1, 0, 2, 2], (2, 3)), ignore_longer_outputs_than_inputs=True
            ),
        ],
        grad=lambda dy, *inputs, **flags: sparse_ctc(*inputs, **flags)[1] * dy[0][:, None],
        errors=[
            Rejects(*sparse([0, 1, 0, 1, 0], (2, 3)), raises=RuntimeError, match="more labels"),
            Rejects(*sparse([0, 2, 0, 1, 0]), raises=RuntimeError, match="follows the blank"),
            Rejects(*sparse([0, 1, 0, 1, 0], (5, 3)), raises=RuntimeError, match="longer than"),
        ],
    ),
    OpCase(
        "CTCLossV2",
        ctc_v2,
        [
            Sample("tensors", log_probs(), TARGETS, np.int32([3, 2]), np.int32([2, 1])),
            Sample("no labels", log_probs(), TARGETS, (3, 2), (1, 0), blank=2),
            Sample("no alignment", log_probs(), TARGETS, (2, 2), (2, 1), zero_infinity=True),
        ],
        grad=lambda dy, *inputs, **given: padded_ctc(*inputs, **given)[1] * dy[0][:, None],
        errors=[
            Rejects(log_probs(), TARGETS, (3, 3), (1, 1), blank=3, raises=ValueError, match="blank")
        ],
    ),
    OpCase(
        "CTCLossV2Grad",
        lambda dy, *inputs: padded_ctc(*inputs[:4])[1] * dy[:, None],
        [
            Sample(
                "two", floats(2), log_probs(), TARGETS, (3, 2), (2, 1), floats(2), floats(2, 3, 5)
            )
        ],
        grad=no_gradient,
    ),
    OpCase(
        "RNNTLoss",
        rnnt,
        [
            Sample("ragged", floats(2, 3, 3, 3), TARGETS, np.int32([3, 2]), np.int32([2, 1])),
            Sample(
                "no labels", floats(2, 1, 3, 3), TARGETS, *np.int32([[1, 1], [2, 0]]), blank_label=2
            ),
        ],
        grad=lambda dy, *inputs, **given: rnnt(*inputs, **given)[1] * dy[0][:, None, None, None],
    ),
]
