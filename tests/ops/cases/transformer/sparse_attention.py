import numpy as np
from scipy.special import softmax

from tests.ops.harness import fixed, floats, one


def to_listed(q, k, v, listed, scale):
    """One query's heads, on the keys of one head that are listed, twice if they are twice."""
    scores = q @ k[listed, 0].T * scale
    top = scores.max(1, keepdims=True)
    return softmax(scores, 1) @ v[listed, 0], top, np.exp(scores - top).sum(1, keepdims=True)


def sparse(q, k, v, chosen, scale):
    found = [
        to_listed(q[0, i], k[0], v[0], [j for j in chosen[0, i, 0] if 0 <= j <= i + 2], scale)[0]
        for i in range(2)
    ]
    return np.stack(found)[None], None, None


def indexer(q, k, w, rows, columns, table, layout, key_layout, count):
    keys = np.concatenate(k[table[0]])[:3, 0]
    scores = np.einsum("in,inj->ij", w, np.maximum(q @ keys.T, 0))
    scores = np.pad(
        np.where(np.tri(2, 3, 1), scores, -np.inf), [(0, 0), (0, 1)], constant_values=-np.inf
    )
    order = np.argsort(-scores, kind="stable")
    values = np.take_along_axis(scores, order, 1)
    return np.where(values > -np.inf, order, -1).astype("i4")[:, None], values[:, None]


def selected(q, k, v, blocks, scale, *sizes):
    found = [
        to_listed(
            q[i], k, v, [4 * (i > 0) + 2 * b + j for b in blocks[i, 0] for j in (0, 1)], scale
        )
        for i in range(3)
    ]
    result, top, total = map(np.stack, zip(*found, strict=True))
    return result, top.repeat(8, -1), total.repeat(8, -1)


def compressed(q, k, v, scale, heads, block, stride, size, count, *rest):
    weights = softmax(q @ k[:, 0].T * scale, -1)
    worth = np.zeros((len(q), 4))
    for j, m, n in np.ndindex(4, size // stride, block // stride):
        if 0 <= (key := size // stride * j - m - n) < len(k):
            worth[:, j] += weights[..., key].sum(1)
    return weights @ v[:, 0], np.argsort(-worth)[:, None, :count].astype("i4"), None, None


CASES = [
    one(
        "NsaCompress",
        lambda x, w, *sizes: np.stack([(x[i : i + 2] * w[..., None]).sum(0) for i in (0, 1, 4)]),
        *(floats(6, 2, 2), floats(2, 2), 2, 1, (3, 4, 6)),
    ),
    one(
        "SparseFlashAttention",
        sparse,
        *(floats(1, 2, 2, 2), floats(1, 4, 1, 2), floats(1, 4, 1, 3)),
        *(np.int32([[[[3, 0, -1]], [[3, 1, 1]]]]), 0.5),
    ),
    fixed(
        "LightningIndexer",
        indexer,
        *(floats(2, 3, 2), floats(2, 2, 1, 2), floats(2, 3), (2,), (3,), np.int32([[1, 0]])),
        *("TND", "PA_BSND", 4),
    ),
    fixed(
        "NsaSelectAttention",
        selected,
        *(floats(3, 2, 2), floats(10, 1, 2), floats(10, 1, 3)),
        *(np.int32([[[1, 0]], [[2, 1]], [[0, 2]]]), 0.5, 2, 2, 2, None, (1, 3), (4, 10)),
    ),
    one(
        "NsaCompressAttention",
        compressed,
        *(floats(3, 2, 2), floats(7, 1, 2), floats(7, 1, 2), 0.5, 2, 2, 1, 2, 2),
        *(None, None, (3,), (7,), (4,)),
    ),
]
