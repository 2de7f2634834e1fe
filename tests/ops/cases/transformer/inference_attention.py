import numpy as np

from tests.ops.cases.transformer.flash_attention import attend, joined, scores_of, split
from tests.ops.harness import OpCase, Sample, floats, ints, positives


def int8(*shape):
    return ints(*shape, dtype=np.int8)


def each_item(q, k, v, rows, columns, scale, mode=0, mask=None, added=None):
    """Each item alone, on the slices of its rows and columns that are in use."""
    result = np.zeros(q.shape, q.dtype)
    for b, (own, seen) in enumerate(zip(rows, columns, strict=True)):
        parts = q[b : b + 1, :, own], k[b : b + 1, :, seen], v[b : b + 1, :, seen]
        i, j = np.ogrid[: parts[0].shape[2], : parts[1].shape[2]]
        hidden = j - j.max() > i - i.max() if mode == 3 else False
        hidden = hidden if mask is None else mask[b, ..., seen] != 0
        shift = 0 if added is None else added[..., own, seen]
        result[b, :, own] = attend(*parts, scale, hidden, shift)[0]
    return result


def prompt(q, k, v, mask, rows, columns, shift, *scales, num_heads, scale_value, sparse_mode=0):
    q, k, v = (split(x, "BSH") for x in (q, k, v))
    if q.dtype == np.int8:
        scores = scores_of(q * scales[0], k, scale_value)
        powers = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = np.round(powers * scales[1]) @ v * scales[2] / powers.sum(-1, keepdims=True)
        return joined(mixed, "BSH").astype(np.float16)
    used = [slice(n) for n in rows], [slice(n) for n in columns]
    result = joined(each_item(q, k, v, *used, scale_value, sparse_mode, mask, shift), "BSH")
    return np.round(result * scales[3] + scales[4]).astype(np.int8) if scales else result


def incremental(q, k, v, mask, lengths, *rest, num_heads, block_size=0, num_key_value_heads=0):
    scale, offset, table, padding = (*rest[6:], None, None, None, None)[:4]
    k, v = k[0], v[0]
    if table is not None:
        k, v = (x[table].reshape(len(table), -1, 2) for x in (k, v))
    if scale is not None:
        k, v = (k + offset[0]) * scale[0], (v + offset[1]) * scale[1]
    last = [n if padding is None else k.shape[1] - padding[0] for n in lengths]
    seen = [slice(end - n, end) for n, end in zip(lengths, last, strict=True)]
    heads = (split(x, "BSH") for x in (q, k, v))
    return joined(each_item(*heads, [slice(1)] * len(q), seen, 1.0, 0, mask), "BSH")


def infer(q, k, v, num_heads, input_layout):
    return each_item(q, *pad(k), *pad(v), [slice(2)] * 2, [slice(3), slice(2)], 1.0), None


def pad(items):
    return [
        np.concatenate([np.pad(x, [(0, 0), (0, 0), (0, 3 - x.shape[2]), (0, 0)]) for x in items])
    ]


def with_denominator(q, k, v, num_heads, input_layout, softmax_lse_flag=False):
    if isinstance(k, list):
        return infer(q, k, v, num_heads, input_layout)
    denominator = np.log(np.exp(scores_of(q, k, 1.0)).sum(-1, keepdims=True))
    return attend(q, k, v, 1.0).swapaxes(1, 2), denominator


def ragged():
    return [floats(1, 1, 3, 2), floats(1, 1, 2, 2)]


def one(value):
    return np.float32([value])


PROMPT = (floats(2, 3, 4), floats(2, 4, 2), floats(2, 4, 2), None, (3, 2), (4, 3))
TWO = {"num_heads": 2, "scale_value": 0.5}
STALE = floats(2, 4, 2)
STALE[1, 3] = np.nan
STEP = (floats(2, 1, 4), [STALE], [STALE], None, (4, 3), *[None] * 6)
TABLE = np.int32([[2, 0], [1, -1]])

CASES = [
    OpCase(
        "FusedInferAttentionScore",
        with_denominator,
        [
            Sample(
                "denominator",
                floats(2, 2, 3, 2),
                floats(2, 1, 3, 2),
                floats(2, 1, 3, 2),
                check_grad=False,
                num_heads=2,
                input_layout="BNSD_BSND",
                softmax_lse_flag=True,
            ),
            Sample(
                "a list",
                floats(2, 2, 2, 2),
                ragged(),
                ragged(),
                check_grad=False,
                num_heads=2,
                input_layout="BNSD",
            ),
        ],
    ),
    OpCase(
        "PromptFlashAttention",
        prompt,
        [
            Sample("causal", *PROMPT, floats(1, 2, 3, 4), check_grad=False, sparse_mode=3, **TWO),
            Sample("to int8", *PROMPT, *[None] * 4, one(20), one(3), check_grad=False, **TWO),
            Sample(
                "of int8",
                int8(1, 2, 4),
                int8(1, 3, 2),
                int8(1, 3, 2),
                *[None] * 4,
                one(0.05),
                one(127),
                one(0.01),
                check_grad=False,
                **TWO,
            ),
        ],
    ),
    OpCase(
        "IncreFlashAttention",
        incremental,
        [
            Sample("lengths", *STEP, check_grad=False, num_heads=2),
            Sample(
                "mask",
                *STEP[:3],
                np.bool_([[1, 0, 0, 0], [0, 1, 0, 0]]),
                *STEP[4:],
                check_grad=False,
                num_heads=2,
            ),
            Sample(
                "padded",
                *STEP[:4],
                (3, 2),
                *[None] * 9,
                np.int64([1]),
                check_grad=False,
                num_heads=2,
            ),
            Sample(
                "paged int8",
                *(STEP[0], [int8(3, 2, 2)], [int8(3, 2, 2)], None, (3, 2), *[None] * 6),
                *(positives(2, 2) / 9, floats(2, 2), TABLE),
                check_grad=False,
                num_heads=2,
                num_key_value_heads=1,
                block_size=2,
            ),
        ],
    ),
]
