import numpy as np

from tests.ops.cases.transformer.flash_attention import attend
from tests.ops.harness import OpCase, Rejects, Sample, fixed, floats, ints, positives


def to_slots(key, value, keys, values, slots):
    for x, cache in ((key, keys), (value, values)):
        for row, slot in zip(x, slots, strict=True):
            if slot >= 0:
                cache[divmod(slot, cache.shape[1])] = row.reshape(cache.shape[2:])
    return key


def written(cache, update, items, starts):
    for part, item, start in zip(update, items, starts, strict=True):
        if start >= 0:
            cache[item, :, start : start + part.shape[1]] = part
    return cache


def paged(query, keys, values, table, lengths, *rest, mask_mode="", mla_v_dim=0, **named):
    scale, offset, mask, counts, alibi = (*rest, *[None] * 5)[:5]
    if scale is not None:
        keys, values = (keys + offset[0]) * scale[0], (values + offset[1]) * scale[1]
    values = keys[..., :mla_v_dim] if mla_v_dim else values
    items = np.repeat(range(len(lengths)), 1 if counts is None else counts)
    found = []
    for token, item in enumerate(items):
        count = lengths[item] - (mask_mode == "TRAPEZOIDAL") * (items[token + 1 :] == item).sum()
        k, v = (np.concatenate(x[table[item]])[:count].swapaxes(0, 1)[None] for x in (keys, values))
        hidden = False if mask is None else mask[token, :count] != 0
        added = 0 if alibi is None else alibi[token, ..., :count]
        found.append(attend(query[token].reshape(1, 2, 1, 2), k, v, 0.5, hidden, added))
    return np.reshape(found, (len(query), -1))


def with_alibi(*inputs, **named):
    return paged(*inputs[:7], None, None, inputs[7])


def pages(tokens=2, make=floats, **kind):
    caches = make(3, 2, 1, 2, **kind), make(3, 2, 1, 2, **kind)
    return floats(tokens, 4), *caches, np.int32([[2, 0], [1, -1]]), np.int32([3, 2])


HEADS = {"head_num": 2, "scale_value": 0.5, "kv_head_num": 1}
SEVERAL, UNREAD = np.int32([2, 1]), [np.int64([0])] * 3
MASK = np.float32([[0, -1e4, 0, 0], [0, 0, 0, 0], [1, 0, 0, 0]])
LENGTHS = "A sequence's length says how many blocks to read."
SAMPLES = {
    "one each": (pages(), {}),
    "masked": ((*pages(3), None, None, MASK, SEVERAL), {}),
    "causal": ((*pages(3), None, None, None, SEVERAL), {"mask_mode": "TRAPEZOIDAL"}),
    "latent": (pages(), {"mla_v_dim": 1}),
    "int8": ((*pages(2, ints, dtype=np.int8), positives(2, 2) / 9, floats(2, 2)), {}),
}

CASES = [
    fixed(
        "KVCacheScatterUpdate",
        lambda cache, starts, update, axis: written(cache, update, (0, 1), starts),
        *(floats(2, 1, 4, 2), np.int64([2, 0]), floats(2, 1, 2, 2), -2),
    ),
    fixed(
        "KVCacheMgr",
        lambda cache, update, starts: written(cache, update, (0, 1), starts),
        *(floats(2, 1, 4, 2), floats(2, 1, 1, 2), np.int32([3, 1])),
    ),
    fixed(
        "DecoderKVCache",
        lambda cache, update, starts, *unread: written(cache, update, (0, 1), starts),
        *(floats(2, 1, 4, 2), floats(2, 1, 1, 2), np.int64([-1, 2]), np.int64([0, 1]), *UNREAD),
        reads_data="An item of negative length is skipped.",
    ),
    fixed(
        "PromptKVCache",
        lambda cache, update, _, items, *unread: written(cache, update, items, (0, 0)),
        *(floats(3, 1, 4, 2), floats(2, 1, 3, 2), np.int64([0, 0]), np.int64([2, 0]), *UNREAD),
    ),
    fixed(
        "ReshapeAndCache",
        to_slots,
        *(floats(3, 4), floats(3, 4), floats(2, 2, 2, 2), floats(2, 2, 2, 2), np.int32([3, -1, 0])),
        reads_data="A negative slot is skipped.",
    ),
    OpCase(
        "PagedAttention",
        paged,
        [
            Sample(title, *inputs, check_grad=False, **HEADS, **more)
            for title, (inputs, more) in SAMPLES.items()
        ],
        errors=[
            Rejects(*pages()[:4], np.int32([5, 1]), raises=ValueError, match="hold 4", **HEADS)
        ],
        reads_data=LENGTHS,
    ),
    fixed(
        "PagedAttentionMask",
        with_alibi,
        *pages(),
        None,
        None,
        floats(2, 2, 1, 4),
        reads_data=LENGTHS,
        **HEADS,
    ),
]
