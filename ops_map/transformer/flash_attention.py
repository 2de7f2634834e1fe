"""Ascend's attention for training, on torch's fused kernel.

Unlike in torch, a true item of a mask hides its key. A query that sees no key gives zeros.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.bit_masks import unpack_bits
from ops_map.checks import as_ints, expect_dtype, expect_rank, expect_same_dtype
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Ints, Many, Two, one_of, within
from ops_map.surrogates import at_least_float32

UNBOUNDED = 2147483647
#: Where each layout has its batch, heads, positions and features, once the heads are split off.
_ORDERS = {"BSH": (0, 2, 1, 3), "BSND": (0, 2, 1, 3), "BNSD": (0, 1, 2, 3), "SBH": (1, 2, 0, 3)}
#: These lay the sequences end to end.
_PACKED = ("TND", "TH")
#: Ascend repeats each of softmax's statistics this many times.
_LANES = 8
#: The statistics are taken from this many scores at a time.
_SCORES_AT_ONCE = 2**24
Layout: TypeAlias = Literal["BSH", "BSND", "BNSD", "SBH", "TND", "TH"]


class Attention(NamedTuple):
    """Everything is, or broadcasts to, (batch, heads, positions, features or keys)."""

    query: Tensor
    key: Tensor
    value: Tensor
    scale: float
    hidden: Tensor | None = None
    #: What is added to the scaled scores.
    added: Tensor | None = None
    is_causal: bool = False

    def _bias(self) -> Tensor | None:
        added = None if self.added is None else self.added.to(self.query.dtype)
        if self.hidden is None:
            return added
        return torch.where(
            self.hidden, -math.inf, self.query.new_zeros(()) if added is None else added
        )

    def _folded(self, x: Tensor) -> Tensor:
        """The heads that share a key become rows of one, so that no key is copied."""
        return x.unflatten(1, (self.key.shape[1], -1)).flatten(2, 3)

    def _unfolded(self, x: Tensor) -> Tensor:
        return x.unflatten(2, (self.query.shape[1] // self.key.shape[1], -1)).flatten(1, 2)

    def result(self, keep_prob: float = 1.0) -> Tensor:
        query, key, value = self[:3]
        bias, is_grouped = self._bias(), key.shape[1] != query.shape[1]
        # With values of another width torch has no fused kernel, and copies the keys for each head.
        folds = is_grouped and not self.is_causal and value.shape[3] != query.shape[3]
        if folds and bias is not None:
            bias = self._folded(bias.expand(*query.shape[:3], key.shape[2]))
        mixed = F.scaled_dot_product_attention(
            *(self._folded(query) if folds else query, key, value),
            *(bias, 1 - keep_prob, self.is_causal),
            scale=self.scale,
            enable_gqa=is_grouped and not folds,
        )
        return self._unfolded(mixed) if folds else mixed

    def scores(self, first: int = 0, count: int | None = None) -> Tensor:
        """Those of some of the queries, in float32 at least."""
        rows = slice(first, None if count is None else first + count)
        query = self._folded(at_least_float32(self.query[:, :, rows]))
        scores = self._unfolded(query @ at_least_float32(self.key).mT) * self.scale
        bias = self._bias()
        if bias is not None:
            scores = scores + (bias if bias.shape[-2] == 1 else bias[..., rows, :])
        if self.is_causal:
            later = torch.ones_like(scores[0, 0], dtype=torch.bool).triu(first + 1)
            scores = scores.masked_fill(later, -math.inf)
        return scores

    def weights(self) -> Tensor:
        scores = self.scores()
        sees = (scores > -math.inf).any(-1, keepdim=True)
        return torch.where(sees, scores, 0).softmax(-1) * sees

    def mixed(self, weights: Tensor) -> Tensor:
        return self._unfolded(self._folded(weights) @ self.value.to(weights.dtype))

    def statistics(self) -> tuple[Tensor, Tensor]:
        """Each query's largest score, and its sum of exp(score - largest). They have no slope."""
        batch, heads, rows, _ = self.query.shape
        step = max(_SCORES_AT_ONCE // max(batch * heads * self.key.shape[2], 1), 1)
        tops, sums = [], []
        with torch.no_grad():
            for first in range(0, max(rows, 1), step):
                scores = self.scores(first, step)
                tops.append(scores.amax(-1, keepdim=True).clamp(torch.finfo(scores.dtype).min))
                sums.append((scores - tops[-1]).exp().sum(-1, keepdim=True))
        return torch.cat(tops, 2), torch.cat(sums, 2)


def in_lanes(statistic: Tensor) -> Tensor:
    return statistic.repeat_interleave(_LANES, -1)


def to_heads(query: Tensor, key: Tensor, value: Tensor, heads: int, layout: str) -> list[Tensor]:
    """The three as (batch, heads, positions, features). Packed sequences are a batch of one."""
    inputs = [query, key, value]
    for name, x in zip(("query", "key", "value"), inputs, strict=True):
        expect_rank(x, name, len(layout))
    if layout.endswith("H"):
        width = query.shape[-1] // heads
        if query.shape[-1] % heads or key.shape[-1] % width:
            raise ValueError(
                f"{query.shape[-1]} and {key.shape[-1]} features do not make whole heads, with "
                f"{heads} in the query."
            )
        counts = (heads, key.shape[-1] // width, key.shape[-1] // width)
        inputs = [x.unflatten(-1, (count, -1)) for x, count in zip(inputs, counts, strict=True)]
    if layout in _PACKED:
        inputs, layout = [x[None] for x in inputs], "BSND"
    inputs = [x.permute(_ORDERS[layout]) for x in inputs]
    if inputs[0].shape[1] != heads or heads % inputs[1].shape[1]:
        raise ValueError(
            f"there should be {heads} heads in the query, and a divisor of that in the key, but "
            f"there are {inputs[0].shape[1]} and {inputs[1].shape[1]}."
        )
    return inputs


def from_heads(x: Tensor, layout: str) -> Tensor:
    order = _ORDERS["BSND" if layout in _PACKED else layout]
    x = x.permute([order.index(axis) for axis in range(4)])
    x = x.flatten(-2) if layout.endswith("H") else x
    return x[0] if layout in _PACKED else x


def spans(ends: Ints | None, name: str, total: int, *, summed: bool = True) -> list[slice]:
    """Where each packed sequence lies. Unless they are `summed`, the numbers are lengths."""
    if ends is None:
        raise ValueError(f"packed sequences need '{name}'.")
    found, start = [], 0
    for number in as_ints(ends, name):
        end = number if summed else start + number
        if not start <= end <= total:
            raise ValueError(f"'{name}' has a sequence from {start} to {end}, of {total} tokens.")
        found.append(slice(start, end))
        start = end
    return found


def outside_band(ahead: Tensor, sparse_mode: int, band: tuple[int, int]) -> Tensor:
    """`ahead` is how far each key lies after its query's diagonal."""
    if sparse_mode != 4:
        return ahead > 0
    return (ahead > min(band[1], UNBOUNDED)) | (-ahead > min(band[0], UNBOUNDED))


def as_hidden(mask: Tensor, rows: int, columns: int) -> Tensor:
    """A mask may be larger than the scores. One of three axes has a batch and no heads."""
    mask = mask[:, None] if mask.ndim == 3 else mask
    return mask[..., :rows, :columns] != 0


class _Settings(NamedTuple):
    heads: int
    layout: str
    scale: float
    sparse_mode: int
    band: tuple[int, int]


def _masked(
    inputs: Sequence[Tensor],
    added: Tensor | None,
    mask: Tensor | None,
    prefix: Ints | None,
    settings: _Settings,
) -> Attention:
    """In sparse modes 2 to 5 the mask is only a pattern for Ascend's kernel, and the mode decides.
    In mode 0 the band only says which blocks of the mask are worth a visit."""
    query, key, value = inputs
    rows, columns, mode = query.shape[2], key.shape[2], settings.sparse_mode
    if added is not None and added.shape[-2] != rows:
        # Long causal sequences come with ALiBi's last rows, which differ by a constant.
        added = added[..., -1:, added.shape[-1] - columns :]
    if mode < 2:
        hidden = None if mask is None else as_hidden(mask, rows, columns)
    elif added is None and (mode == 2 or (mode == 3 and rows == columns)):
        return Attention(query, key, value, settings.scale, is_causal=True)
    else:
        places = torch.arange(columns, device=query.device)
        ahead = places - torch.arange(rows, device=query.device)[:, None]
        hidden = outside_band(ahead - (mode != 2) * (columns - rows), mode, settings.band)
        if mode == 5:
            if prefix is None:
                raise ValueError("sparse mode 5 needs 'prefix'.")
            shared = torch.as_tensor(prefix, device=query.device).view(-1, 1, 1, 1)
            hidden = hidden & (places >= shared)
    return Attention(query, key, value, settings.scale, hidden, added)


def _sequences(
    inputs: tuple[Tensor, Tensor, Tensor],
    added: Tensor | None,
    mask: Tensor | None,
    prefix: Ints | None,
    ends: tuple[Ints | None, Ints | None],
    settings: _Settings,
) -> list[Attention]:
    """One for the whole batch, or one for each packed sequence."""
    layout = one_of(*_ORDERS, *_PACKED)("input_layout", settings.layout)
    one_of(0, 1, 2, 3, 4, 5)("sparse_mode", settings.sparse_mode)
    expect_dtype(inputs[0], "query", FLOATS)
    expect_same_dtype(inputs[0], inputs[1])
    query, key, value = to_heads(*inputs, settings.heads, layout)
    if layout not in _PACKED:
        return [_masked((query, key, value), added, mask, prefix, settings)]
    if layout == "TH" and mask is not None:
        # The kernel for inference takes lengths, and a corner of the causal mask for all of it.
        settings = settings._replace(sparse_mode=3)
    rows = spans(ends[0], "actual_seq_qlen", query.shape[2], summed=layout == "TND")
    columns = spans(ends[1], "actual_seq_kvlen", key.shape[2], summed=layout == "TND")
    shared = (None,) * len(rows) if prefix is None else as_ints(prefix, "prefix")
    return [
        _masked(
            (query[:, :, own], key[:, :, seen], value[:, :, seen]),
            None if added is None else added[i % len(added)][None],
            *(mask, shared[i], settings),
        )
        for i, (own, seen) in enumerate(zip(rows, columns, strict=True))
    ]


def _joined(parts: Sequence[Tensor], query: Tensor, layout: str) -> Tensor:
    """Tokens after the last packed sequence get zeros."""
    if layout not in _PACKED:
        return parts[0]
    whole = torch.cat(list(parts), 2)
    return F.pad(whole, (0, 0, 0, len(query) - whole.shape[2]))


def _statistics(parts: Sequence[Attention], query: Tensor, layout: str) -> tuple[Tensor, Tensor]:
    pairs = [part.statistics() for part in parts]
    top, total = [in_lanes(_joined([pair[i] for pair in pairs], query, layout)) for i in (0, 1)]
    return (from_heads(top, "TND"), from_heads(total, "TND")) if layout in _PACKED else (top, total)


def _results(parts: Sequence[Attention], keep_prob: float, bits: Tensor | None) -> list[Tensor]:
    within(0, 1, ends="(]")("keep_prob", keep_prob)
    if bits is None:
        return [part.result(keep_prob) for part in parts]
    kept, results = unpack_bits(bits).flatten(), []
    for part in parts:
        weights = part.weights()
        own, kept = kept[: weights.numel()].view(weights.shape), kept[weights.numel() :]
        results.append(part.mixed(weights * own / keep_prob).to(part.query.dtype))
    return results


@operation(
    "flash_attention_score",
    ops="flash_attention_score(query, key, value, head_num, real_shift=None, drop_mask=None, "
    "padding_mask=None, attn_mask=None, prefix=None, actual_seq_qlen=None, actual_seq_kvlen=None, "
    "keep_prob=1.0, scalar_value=1.0, pre_tokens=2147483647, next_tokens=2147483647, "
    "inner_precise=0, input_layout='BSH', sparse_mode=0)",
)
def flash_attention_score(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    real_shift: Tensor | None = None,
    drop_mask: Index | None = None,
    padding_mask: Index | None = None,
    attn_mask: Index | None = None,
    prefix: Ints | None = None,
    actual_seq_qlen: Ints | None = None,
    actual_seq_kvlen: Ints | None = None,
    keep_prob: float = 1.0,
    scalar_value: float = 1.0,
    pre_tokens: int = UNBOUNDED,
    next_tokens: int = UNBOUNDED,
    inner_precise: int = 0,
    input_layout: str = "BSH",
    sparse_mode: int = 0,
) -> Tensor:
    """`real_shift` is added before the scale."""
    expect_absent(padding_mask=padding_mask)
    settings = _Settings(
        head_num, input_layout, scalar_value, sparse_mode, (pre_tokens, next_tokens)
    )
    added = None if real_shift is None else real_shift * scalar_value
    ends = (actual_seq_qlen, actual_seq_kvlen)
    parts = _sequences((query, key, value), added, attn_mask, prefix, ends, settings)
    results = _results(parts, keep_prob, drop_mask)
    return from_heads(_joined(results, query, input_layout), input_layout)


@operation("FlashAttentionScore", differentiable=False)
def softmax_statistics(
    query: Tensor,
    key: Tensor,
    real_shift: Tensor | None,
    attn_mask: Index | None,
    prefix: Ints | None,
    actual_seq_qlen: Ints | None,
    actual_seq_kvlen: Ints | None,
    *,
    settings: Sequence[Any],
) -> Two:
    chosen, ends = _Settings(*settings), (actual_seq_qlen, actual_seq_kvlen)
    added = None if real_shift is None else real_shift * chosen.scale
    parts = _sequences((query, key, key), added, attn_mask, prefix, ends, chosen)
    return _statistics(parts, query, chosen.layout)


def expect_absent(**reserved: object) -> None:
    for name, value in reserved.items():
        if value is not None:
            raise ValueError(f"MindSpore reserves '{name}', and gives it no meaning.\nPass None.")


def _alibi(slopes: Tensor, part: Attention, offset: int, root: bool) -> Tensor:
    rows, columns = [torch.arange(x.shape[2], device=x.device) for x in part[:2]]
    distance = (rows[:, None] + offset - columns).abs().to(slopes.dtype)
    return -slopes[..., None, None] * (distance.sqrt() if root else distance)


@operation(
    "speed_fusion_attention",
    ops="speed_fusion_attention(query, key, value, head_num, input_layout, pse=None, *, "
    "padding_mask=None, atten_mask=None, scale=1.0, keep_prob=1.0, pre_tokens=2147483647, "
    "next_tokens=2147483647, inner_precise=0, prefix=None, actual_seq_qlen=None, "
    "actual_seq_kvlen=None, sparse_mode=0, gen_mask_parallel=True, sync=False, pse_type=1, "
    "q_start_idx=None, kv_start_idx=None)",
)
def speed_fusion_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    head_num: int,
    input_layout: str,
    pse: Tensor | None = None,
    padding_mask: Index | None = None,
    atten_mask: Index | None = None,
    scale: float = 1.0,
    keep_prob: float = 1.0,
    pre_tokens: int = UNBOUNDED,
    next_tokens: int = UNBOUNDED,
    inner_precise: int = 0,
    prefix: Ints | None = None,
    actual_seq_qlen: Ints | None = None,
    actual_seq_kvlen: Ints | None = None,
    sparse_mode: int = 0,
    gen_mask_parallel: bool = True,
    sync: bool = False,
    pse_type: int = 1,
    q_start_idx: Ints | None = None,
    kv_start_idx: Ints | None = None,
) -> Many:
    """The last four results let Ascend's backward kernel redraw the dropout. Here they are 0."""
    expect_absent(padding_mask=padding_mask)
    settings = _Settings(head_num, input_layout, scale, sparse_mode, (pre_tokens, next_tokens))
    ends = (actual_seq_qlen, actual_seq_kvlen)
    is_slopes = one_of(0, 1, 2, 3)("pse_type", pse_type) > 1 and pse is not None
    added = pse * scale if pse is not None and pse_type == 1 else pse
    # A bias of zero stands in for the slopes', so that a causal mask is written out.
    added = query.new_zeros(1, 1, 1, 1) if is_slopes else added
    parts = _sequences((query, key, value), added, atten_mask, prefix, ends, settings)
    if pse is not None and is_slopes:
        [ahead], [behind] = [as_ints(at or 0, "start_idx") for at in (q_start_idx, kv_start_idx)]
        slopes = pse.view(-1, head_num)
        own = slopes.expand(len(parts), -1)[:, None] if input_layout in _PACKED else [slopes]
        parts = [
            part._replace(added=_alibi(own[i], part, ahead - behind, pse_type == 3))
            for i, part in enumerate(parts)
        ]
    result = from_heads(
        _joined(_results(parts, keep_prob, None), query, input_layout), input_layout
    )
    unused = [query.new_zeros(1, dtype=torch.int64) for _ in range(3)]
    return result, *_statistics(parts, query, input_layout), query.new_zeros(1), *unused


@primitive("FlashAttentionScoreGrad", differentiable=False)
def flash_attention_score_grad(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dy: Tensor,
    pse_shift: Tensor | None = None,
    drop_mask: Index | None = None,
    padding_mask: Index | None = None,
    atten_mask: Index | None = None,
    softmax_max: Tensor | None = None,
    softmax_sum: Tensor | None = None,
    softmax_in: Tensor | None = None,
    attention_in: Tensor | None = None,
    prefix: Ints | None = None,
    actual_seq_qlen: Ints | None = None,
    actual_seq_kvlen: Ints | None = None,
    *,
    head_num: int,
    keep_prob: float = 1.0,
    scale_value: float = 1.0,
    pre_tokens: int = 65536,
    next_tokens: int = 65536,
    inner_precise: int = 1,
    input_layout: Layout = "BSH",
    sparse_mode: int = 0,
) -> Many:
    """The statistics and the result may be of more keys than these, as in ring attention."""
    expect_absent(padding_mask=padding_mask)
    if softmax_max is None or softmax_sum is None or attention_in is None:
        raise ValueError("it needs 'softmax_max', 'softmax_sum' and 'attention_in'.")
    if keep_prob < 1 or input_layout in _PACKED:
        raise NotImplementedError(
            "dropout and packed sequences are not supported here.\nUse mindspore.grad."
        )
    settings = _Settings(
        head_num, input_layout, scale_value, sparse_mode, (pre_tokens, next_tokens)
    )
    slope, result, _ = to_heads(dy, attention_in, attention_in, head_num, input_layout)

    def unnormalized(query: Tensor, key: Tensor, value: Tensor, shift: Tensor) -> Tensor:
        added = None if pse_shift is None else shift * scale_value
        [part] = _sequences((query, key, value), added, atten_mask, prefix, (None, None), settings)
        weights = (part.scores() - softmax_max[..., :1]).exp() / softmax_sum[..., :1]
        return (part.mixed(weights) - weights.sum(-1, keepdim=True) * result).to(dy.dtype)

    shift = dy.new_zeros(0) if pse_shift is None else pse_shift
    return pullback(unnormalized, slope, query, key, value, shift)


@primitive(
    "RingAttentionUpdate",
    ops="ring_attention_update(prev_attn_out, prev_softmax_max, prev_softmax_sum, cur_attn_out, "
    "cur_softmax_max, cur_softmax_sum, actual_seq_qlen=None, layout='SBH')",
)
def ring_attention_update(
    prev_attn_out: Tensor,
    prev_softmax_max: Tensor,
    prev_softmax_sum: Tensor,
    cur_attn_out: Tensor,
    cur_softmax_max: Tensor,
    cur_softmax_sum: Tensor,
    actual_seq_qlen: Index | None = None,
    layout: str = "SBH",
) -> Many:
    """The attention to two sets of keys, from that to each."""
    top = torch.maximum(prev_softmax_max, cur_softmax_max)
    before = prev_softmax_sum * (prev_softmax_max - top).exp()
    total = before + cur_softmax_sum * (cur_softmax_max - top).exp()
    share = (before / total)[..., :1]
    if one_of("SBH", "TND")("layout", layout) == "SBH":
        share = from_heads(share, "SBH")
        share = share.repeat_interleave(cur_attn_out.shape[-1] // share.shape[-1], -1)
    result = prev_attn_out * share + cur_attn_out * (1 - share)
    return result.to(cur_attn_out.dtype), top, total
