import numpy as np

from tests.ops.harness import OpCase, Sample, fixed, floats, one, positives, slopes


def scores_of(q, k, scale, hidden=False, added=0):
    """All are (batch, heads, positions, features)."""
    k = k.repeat(q.shape[1] // k.shape[1], 1)
    return np.where(hidden, -np.inf, q @ k.swapaxes(-1, -2) * scale + added).astype(q.dtype)


def attend(q, k, v, scale, hidden=False, added=0, kept=1):
    powers = np.exp(scores_of(q, k, scale, hidden, added))
    weights = powers / np.maximum(powers.sum(-1, keepdims=True), 1e-30) * kept
    return (weights @ v.repeat(q.shape[1] // v.shape[1], 1)).astype(q.dtype)


def statistics(scores):
    top = scores.max(-1, keepdims=True)
    return top.repeat(8, -1), np.exp(scores - top).sum(-1, keepdims=True).repeat(8, -1)


def split(x, layout, width=2):
    x = x.reshape(*x.shape[:-1], -1, width) if layout.endswith("H") else x
    order = {"BNSD": "BNSD", "SBH": "SBND", "TH": "SND", "TND": "SND"}.get(layout, "BSND")
    return np.einsum(f"{order}->BNSD", x) if "B" in order else x.swapaxes(0, 1)[None]


def joined(x, layout):
    order = {"BNSD": "BNSD", "SBH": "SBND", "TH": "SND", "TND": "SND"}.get(layout, "BSND")
    x = np.einsum(f"BNSD->{order}", x)
    return x.reshape(*x.shape[:-2], -1) if layout.endswith("H") else x


def flash(
    q, k, v, heads, shift=None, bits=None, padding=None, mask=None, *, input_layout="BSH", **named
):
    scale, mode = named.get("scalar_value", 1.0), named.get("sparse_mode", 0)
    q, k, v = (split(x, input_layout) for x in (q, k, v))
    i, j = np.ogrid[: q.shape[2], : k.shape[2]]
    ahead, hidden = j - i - (k.shape[2] - q.shape[2]), False if mask is None else mask != 0
    if input_layout in ("TND", "TH"):
        ends = [named[name] for name in ("actual_seq_qlen", "actual_seq_kvlen")]
        rows, columns = [np.cumsum(end) if input_layout == "TH" else np.array(end) for end in ends]
        own, seen = rows.searchsorted(i, "right"), columns.searchsorted(j, "right")
        hidden = (own != seen) | (j - columns[own] > i - rows[own])
    elif mode:
        hidden = {
            2: j > i,
            3: ahead > 0,
            4: (ahead > named.get("next_tokens", 0)) | (-ahead > named.get("pre_tokens", 0)),
            5: (ahead > 0) & (j >= np.reshape(named.get("prefix", 0), (-1, 1, 1, 1))),
        }[mode]
    kept = 1 if bits is None else np.unpackbits(bits, -1, bitorder="little") / named["keep_prob"]
    added = 0 if shift is None else shift * scale
    return joined(attend(q, k, v, scale, hidden, added, kept), input_layout)


def speed(q, k, v, heads, layout, pse, scale, pse_type, sparse_mode):
    i, j = np.ogrid[: q.shape[2], : k.shape[2]]
    pse = pse * scale if pse_type == 1 else pse
    if pse_type > 1:
        pse = -pse[:, None, None] * np.abs(i - j) ** (1 / (pse_type - 1))
    hidden = (j > i) & (sparse_mode == 2)
    found = statistics(scores_of(q, k, scale, hidden, pse))
    return attend(q, k, v, scale, hidden, pse), *found, None, None, None, None


def grad_inputs():
    q, k, v = floats(1, 2, 3, 2), floats(1, 1, 4, 2), floats(1, 1, 4, 2)
    saved = (*statistics(scores_of(q, k, 0.5)), None, attend(q, k, v, 0.5))
    return q, k, v, floats(1, 2, 3, 2), None, None, None, None, *saved


def flash_grad(q, k, v, dy, *rest, **named):
    return *slopes(lambda *inputs: attend(*inputs, 0.5), dy, q, k, v), None


def ring(first, first_top, first_sum, second, second_top, second_sum):
    masses = first_sum * np.exp(first_top), second_sum * np.exp(second_top)
    mixed = split(first, "SBH") * masses[0][..., :1] + split(second, "SBH") * masses[1][..., :1]
    top = np.maximum(first_top, second_top)
    return joined(mixed / sum(masses)[..., :1], "SBH"), top, sum(masses) / np.exp(top)


def batch(rows=2, columns=3):
    return floats(2, rows, 4), floats(2, columns, 2), floats(2, columns, 2), 2


def by_heads():
    return floats(1, 2, 3, 2), floats(1, 1, 3, 2), floats(1, 1, 3, 2), 2, "BNSD"


MASK = np.uint8([[0, 1, 0], [1, 1, 1]])
BITS = np.uint8([0b10110101, 0b01111110, 3, 200]).reshape(2, 2, 1, 1)
PACKED = {"actual_seq_qlen": (1, 3), "actual_seq_kvlen": (2, 4), "sparse_mode": 3}
LENGTHS = {"actual_seq_qlen": (1, 2), "actual_seq_kvlen": (2, 2)}
CORNER = np.triu(np.ones((2, 2), "u1"), 1)

CASES = [
    one(
        "RingAttentionUpdate",
        ring,
        *[x for _ in "12" for x in (floats(2, 1, 4), floats(1, 2, 2, 8), positives(1, 2, 2, 8))],
    ),
    OpCase(
        "ops.flash_attention_score",
        flash,
        [
            Sample("masked", *batch(), floats(1, 2, 2, 3), None, None, MASK, scalar_value=0.5),
            Sample("from the first", *batch(), sparse_mode=2),
            Sample("from the last", *batch(), sparse_mode=3),
            Sample("band", *batch(3, 4), sparse_mode=4, pre_tokens=1, next_tokens=1),
            Sample("prefix", *batch(3, 3), sparse_mode=5, prefix=(2, 0)),
            Sample("SBH", floats(3, 2, 4), floats(2, 2, 4), floats(2, 2, 4), 2, input_layout="SBH"),
            Sample("dropout", *batch(1, 8), None, BITS, keep_prob=0.5),
            Sample(
                "TND",
                floats(3, 2, 2),
                floats(4, 1, 2),
                floats(4, 1, 2),
                2,
                input_layout="TND",
                **PACKED,
            ),
            Sample(
                "TH",
                floats(3, 4),
                floats(4, 2),
                floats(4, 2),
                2,
                None,
                None,
                None,
                CORNER,
                input_layout="TH",
                **LENGTHS,
            ),
        ],
    ),
    OpCase(
        "ops.speed_fusion_attention",
        speed,
        [
            Sample(
                f"pse {kind}",
                *by_heads(),
                pse,
                check_grad=False,
                scale=0.5,
                pse_type=kind,
                sparse_mode=kind & 2,
            )
            for kind, pse in enumerate([floats(1, 2, 3, 3)] * 2 + [positives(2)] * 2)
        ],
    ),
    fixed(
        "FlashAttentionScoreGrad",
        flash_grad,
        *grad_inputs(),
        head_num=2,
        scale_value=0.5,
        input_layout="BNSD",
    ),
]
