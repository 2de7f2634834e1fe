import numpy as np
from scipy.special import expit, softmax

from tests.ops.harness import OpCase, Sample, fixed, floats, one, positives, slopes

EXPERTS = np.int32([[0, 2], [2, 1], [0, 2]])
#: Each choice's place once they are sorted by expert, and the token in each place.
PLACES, TOKENS = np.int32([0, 3, 4, 2, 1, 5]), [0, 2, 1, 0, 1, 2]
ROWS = np.int32([[0, 3], [1, 4], [2, 5]])


def best(scores, k):
    experts = np.argsort(-scores)[:, :k]
    return np.take_along_axis(scores, experts, 1), experts.astype(np.int32)


def gating(x, finished, k):
    weights, experts = best(softmax(x, -1), k)
    return weights, np.where(finished[:, None], 4, experts), ROWS


def in_best_groups(scores, groups, kept, counted):
    worth = best(scores.reshape(len(scores) * groups, -1), counted)[0].sum(1).reshape(-1, groups)
    is_kept = worth >= best(worth, kept)[0][:, -1:]
    return scores * is_kept.repeat(scores.shape[1] // groups, 1)


def router(x, bias, groups, kept, counted, k):
    experts = best(in_best_groups(expit(x) + bias, groups, kept, counted), k)[1]
    weights = np.take_along_axis(expit(x), experts, 1)
    return 2.5 * weights / weights.sum(1, keepdims=True), experts


def group_topk(scores, room, *sizes):
    scores[:] = in_best_groups(scores, *sizes)
    return scores


def routed(x, experts, active, capacity, count, drops, flag, before):
    counts = np.int32([2, 1, 3])
    if drops:
        padded = np.concatenate([x, x[:1] * 0])
        return padded[[[0, 2], [1, 3], [0, 1]]], np.int32([0, 4, 5, 2, 1, -1]), None, counts
    return (
        x[TOKENS[: active or None]],
        PLACES,
        counts.cumsum(dtype="i4") if flag == 1 else counts,
        None,
    )


def finalized(rows, x1, x2, bias, scales, places, experts):
    chosen = np.stack([rows[places[:3]], rows[places[3:]]], 1) + bias[experts]
    return x1 + x2 + np.einsum("nk,nkh->nh", scales, chosen)


def restored(rows, places, probs=None):
    rows = np.concatenate([rows, rows * 0])[places]
    return rows if probs is None else np.einsum("nk,nkh->nh", probs, rows.reshape(3, 2, -1))


def queued(experts, capacity, count, by_rank):
    tokens, slots = np.zeros((1, count, capacity), "i4"), experts * (capacity + 1)
    for place in sorted(np.ndindex(experts.shape), key=lambda at: at[2] * by_rank):
        row = tokens[0, experts[place]]
        if (turn := np.count_nonzero(row)) < capacity:
            row[turn] = place[1] + 1
            slots[place] += turn + 1
    return tokens, slots


CROWDED = np.int32([[[0, 2], [1, 2], [2, 0]]])
CASES = [
    fixed(
        "MoeComputeExpertTokens", lambda *_: np.int32([2, 3, 5, 5]), np.int32([0, 0, 1, 2, 2]), 4
    ),
    OpCase(
        "MoeTokenPermute",
        lambda x, experts, count=None: (x[TOKENS[:count]], PLACES),
        [Sample("all", floats(3, 2), EXPERTS), Sample("some", floats(3, 2), EXPERTS, 4)],
    ),
    OpCase(
        "MoeTokenUnpermute",
        restored,
        [
            Sample("weighted", floats(6, 2), PLACES, floats(3, 2)),
            Sample("some", floats(4, 2), PLACES),
        ],
    ),
    fixed(
        "MoeTokenPermuteGrad",
        lambda dy, places, k: slopes(lambda x: x[TOKENS], dy, dy[:3])[0],
        floats(6, 2),
        PLACES,
        2,
    ),
    fixed(
        "MoeTokenUnpermuteGrad",
        lambda x, dy, places, p: slopes(lambda x, p: restored(x, places, p), dy, x, p),
        *(floats(6, 2), floats(3, 2), PLACES, floats(3, 2)),
    ),
    fixed("MoeGatingTopKSoftmax", gating, floats(3, 4), np.bool_([0, 1, 0]), 2),
    fixed("FusedAddTopKDiv", router, floats(4, 12), positives(12) / 9, 4, 2, 2, 4),
    fixed("GroupTopk", group_topk, positives(3, 8), np.arange(8, dtype="i4"), 4, 2, 1),
    one(
        "MoeInitRouting",
        lambda x, *_: (x[TOKENS[:4]], PLACES.reshape(3, 2).T.ravel(), np.sort(EXPERTS, None)),
        *(floats(3, 2), ROWS, EXPERTS, 2),
    ),
    OpCase(
        "MoeInitRoutingV2",
        routed,
        [
            Sample("all", floats(3, 2), EXPERTS, 0, 0, 3, 0, 2, False),
            Sample("some", floats(3, 2), EXPERTS, 4, 0, 3, 0, 1, False),
            Sample("capacity", floats(3, 2), EXPERTS, 0, 2, 3, 1, 0, True),
        ],
    ),
    one(
        "ops.moe_init_routing_v2",
        lambda *given: routed(*given)[:3],
        floats(3, 2),
        EXPERTS,
        0,
        0,
        3,
        0,
        1,
        False,
    ),
    OpCase(
        "TopKRouter",
        queued,
        [Sample(f"drop type {kind}", CROWDED, 2, 3, kind) for kind in (0, 1)],
    ),
    one(
        "MoeFinalizeRouting",
        finalized,
        floats(6, 2),
        *[floats(3, 2) for _ in range(4)],
        PLACES,
        EXPERTS,
    ),
]
