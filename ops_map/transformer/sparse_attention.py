"""Attention to chosen keys, and the choosing of them: DeepSeek's NSA and DSA."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_ints, expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS
from ops_map.registry import primitive
from ops_map.signatures import Index, Ints, Many, Two, one_of
from ops_map.surrogates import at_least_float32
from ops_map.transformer.flash_attention import Attention, expect_absent, in_lanes, spans
from ops_map.transformer.kv_caches import pages

_UNBOUNDED = 2**63 - 1


def _sequences(
    x: Tensor, layout: str, lengths: Ints | None, table: Tensor | None = None
) -> list[Tensor]:
    """Each sequence's own tokens. Packed ones come with their ends, and the others with lengths."""
    if one_of("BSND", "TND", "PA_BSND")("layout", layout) == "TND":
        return [x[span] for span in spans(lengths, "actual_seq_lengths", len(x))]
    if layout == "PA_BSND":
        if table is None or lengths is None:
            raise ValueError("paged keys need 'block_table' and their lengths.")
        x = pages(x, table)
    sizes = (None,) * len(x) if lengths is None else as_ints(lengths, "actual_seq_lengths")
    return [item[:size] for item, size in zip(x, sizes, strict=True)]


def _laid_out(parts: Sequence[Tensor], query: Tensor, layout: str, fill: float = 0) -> Tensor:
    def padded(x: Tensor, rows: int) -> Tensor:
        return F.pad(x, (0, 0, 0, 0, 0, rows - len(x)), value=fill)

    if layout == "TND":
        return padded(torch.cat(list(parts)), len(query))
    return torch.stack([padded(part, query.shape[1]) for part in parts])


def _later(rows: int, columns: int, like: Tensor) -> Tensor:
    """The keys after each query, when the last query has the last key."""
    return like.new_ones(rows, columns, dtype=torch.bool).triu(columns - rows + 1)


def _top(scores: Tensor, count: int) -> Two:
    """Where there are too few, the index is -1."""
    scores = F.pad(scores, (0, max(count - scores.shape[-1], 0)), value=-math.inf)
    values, indices = [x[..., :count] for x in scores.sort(dim=-1, descending=True, stable=True)]
    return values, indices.masked_fill(values == -math.inf, -1).int()


def _by_key_head(query: Tensor, key: Tensor, value: Tensor, scale: float) -> Attention:
    """Of one sequence. Each head of the keys is an item of the batch, with its own mask."""
    grouped = query.unflatten(1, (key.shape[1], -1)).permute(1, 2, 0, 3)
    return Attention(grouped, key.transpose(0, 1)[:, None], value.transpose(0, 1)[:, None], scale)


def _by_token(x: Tensor) -> Tensor:
    return x.flatten(0, 1).transpose(0, 1)


def _to_blocks(attention: Attention, chosen: Tensor, size: int) -> Attention:
    """`chosen` is (queries, key heads, blocks). One that is listed twice counts twice."""
    columns = attention.key.shape[2]
    blocks = -(-columns // size)
    places = torch.where((chosen < 0) | (chosen >= blocks), blocks, chosen).long().transpose(0, 1)
    counts = attention.query.new_zeros(*places.shape[:2], blocks + 1, dtype=torch.float32)
    counts = counts.scatter_add(2, places, torch.ones_like(places, dtype=torch.float32))
    return attention._replace(added=counts.log().repeat_interleave(size, 2)[:, None, :, :columns])


@primitive(
    "SparseFlashAttention",
    ops="sparse_flash_attention(query, key, value, sparse_indices, scale_value, *, "
    "block_table=None, actual_seq_lengths_query=None, actual_seq_lengths_kv=None, query_rope=None, "
    "key_rope=None, sparse_block_size=1, layout_query='BSND', layout_kv='BSND', sparse_mode=3, "
    "pre_tokens=9223372036854775807, next_tokens=9223372036854775807, attention_mode=0, "
    "return_softmax_lse=False)",
)
def sparse_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sparse_indices: Index,
    scale_value: float,
    block_table: Index | None = None,
    actual_seq_lengths_query: Ints | None = None,
    actual_seq_lengths_kv: Ints | None = None,
    query_rope: Tensor | None = None,
    key_rope: Tensor | None = None,
    sparse_block_size: int = 1,
    layout_query: Literal["BSND", "TND"] = "BSND",
    layout_kv: str = "BSND",
    sparse_mode: int = 3,
    pre_tokens: int = _UNBOUNDED,
    next_tokens: int = _UNBOUNDED,
    attention_mode: int = 0,
    return_softmax_lse: bool = False,
) -> Many:
    """The statistics are empty unless they are asked for."""
    if query_rope is not None and key_rope is not None:
        query, key = torch.cat((query, query_rope), -1), torch.cat((key, key_rope), -1)
    own = [_sequences(x, layout_query, actual_seq_lengths_query) for x in (query, sparse_indices)]
    seen = [_sequences(x, layout_kv, actual_seq_lengths_kv, block_table) for x in (key, value)]
    parts = []
    for q, chosen, k, v in zip(*own, *seen, strict=True):
        part = _to_blocks(_by_key_head(q, k, v, scale_value), chosen, sparse_block_size)
        is_causal = one_of(0, 3)("sparse_mode", sparse_mode) == 3
        parts.append(part._replace(hidden=_later(len(q), len(k), q)) if is_causal else part)
    result = _laid_out([_by_token(part.result()) for part in parts], query, layout_query)
    if not return_softmax_lse:
        return result, *[query.new_zeros(0, dtype=torch.float32) for _ in range(2)]
    pairs = [[x[..., 0].permute(2, 0, 1) for x in part.statistics()] for part in parts]
    found = [_laid_out([pair[i] for pair in pairs], query, layout_query) for i in (0, 1)]
    return result, *[x.transpose(-2, -3) for x in found]


@primitive(
    "LightningIndexer",
    differentiable=False,
    ops="lightning_indexer(query, key, weights, *, actual_seq_lengths_query=None, "
    "actual_seq_lengths_key=None, block_table=None, layout_query='BSND', layout_key='BSND', "
    "sparse_count=2048, sparse_mode=3, pre_tokens=9223372036854775807, "
    "next_tokens=9223372036854775807, return_value=False)",
)
def lightning_indexer(
    query: Tensor,
    key: Tensor,
    weights: Tensor,
    actual_seq_lengths_query: Ints | None = None,
    actual_seq_lengths_key: Ints | None = None,
    block_table: Index | None = None,
    layout_query: Literal["BSND", "TND"] = "BSND",
    layout_key: str = "BSND",
    sparse_count: int = 2048,
    sparse_mode: int = 3,
    pre_tokens: int = _UNBOUNDED,
    next_tokens: int = _UNBOUNDED,
    return_value: bool = False,
) -> Two:
    """Each query's best keys, and their scores: a weighted sum over the heads of ReLU(q·k)."""
    expect_dtype(query, "query", FLOATS)
    own = [_sequences(x, layout_query, actual_seq_lengths_query) for x in (query, weights)]
    keys, found = _sequences(key, layout_key, actual_seq_lengths_key, block_table), []
    for q, w, k in zip(*own, keys, strict=True):
        by_head = _by_key_head(q, k, k, 1.0).scores().relu()
        scores = (by_head * w.t().reshape(*by_head.shape[:3], 1)).sum(1)
        if one_of(0, 3)("sparse_mode", sparse_mode) == 3:
            scores = scores.masked_fill(_later(len(q), len(k), q), -math.inf)
        found.append(_top(scores.transpose(0, 1), sparse_count))
    values = _laid_out([pair[0] for pair in found], query, layout_query, -math.inf)
    return _laid_out([pair[1] for pair in found], query, layout_query, -1), values.to(query.dtype)


@primitive(
    "NsaCompress",
    ops="nsa_compress(input, weight, compress_block_size, compress_stride, *, actual_seq_len)",
)
def nsa_compress(
    input: Tensor,
    weight: Tensor,
    compress_block_size: int,
    compress_stride: int,
    actual_seq_len: Ints | None = None,
) -> Tensor:
    """A weighted sum over each window of each packed sequence."""
    expect_dtype(input, "input", FLOATS)
    expect_rank(input, "input", 3)
    expect_shape(weight, "weight", (compress_block_size, input.shape[1]))
    sums = [
        (
            at_least_float32(x).unfold(0, compress_block_size, compress_stride)
            * weight.t()[:, None]
        ).sum(-1)
        for x in _sequences(input, "TND", actual_seq_len)
        if len(x) >= compress_block_size
    ]
    return torch.cat([input[:0], *[x.to(input.dtype) for x in sums]])


def _packed_results(parts: Sequence[Attention], query: Tensor) -> list[Tensor]:
    found = [[part.result(), *[in_lanes(x) for x in part.statistics()]] for part in parts]
    return [_laid_out([_by_token(each[i]) for each in found], query, "TND") for i in range(3)]


@primitive(
    "NsaSelectAttention",
    ops="nsa_select_attention(query, key, value, topk_indices, scale_value, head_num, "
    "select_block_size, select_block_count, *, atten_mask=None, actual_seq_qlen, actual_seq_kvlen)",
)
def nsa_select_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    topk_indices: Index,
    scale_value: float,
    head_num: int,
    select_block_size: int,
    select_block_count: int,
    atten_mask: Index | None = None,
    actual_seq_qlen: Ints | None = None,
    actual_seq_kvlen: Ints | None = None,
) -> Many:
    expect_absent(atten_mask=atten_mask)
    expect_shape(topk_indices, "topk_indices", (len(query), key.shape[1], select_block_count))
    own = [_sequences(x, "TND", actual_seq_qlen) for x in (query, topk_indices)]
    seen = [_sequences(x, "TND", actual_seq_kvlen) for x in (key, value)]
    parts = [
        _to_blocks(_by_key_head(q, k, v, scale_value), chosen, select_block_size)
        for q, chosen, k, v in zip(*own, *seen, strict=True)
    ]
    return tuple(_packed_results(parts, query))


@primitive(
    "NsaCompressAttention",
    ops="nsa_compress_attention(query, key, value, scale_value, head_num, compress_block_size, "
    "compress_stride, select_block_size, select_block_count, *, topk_mask=None, atten_mask=None, "
    "actual_seq_qlen, actual_cmp_seq_kvlen, actual_sel_seq_kvlen)",
)
def nsa_compress_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    scale_value: float,
    head_num: int,
    compress_block_size: int,
    compress_stride: int,
    select_block_size: int,
    select_block_count: int,
    topk_mask: Index | None = None,
    atten_mask: Index | None = None,
    actual_seq_qlen: Ints | None = None,
    actual_cmp_seq_kvlen: Ints | None = None,
    actual_sel_seq_kvlen: Ints | None = None,
) -> Many:
    """Attention to compressed keys. Its weights also rank the blocks that are to be selected."""
    seen = [_sequences(x, "TND", actual_cmp_seq_kvlen) for x in (key, value)]
    blocks = spans(actual_sel_seq_kvlen, "actual_sel_seq_kvlen", _UNBOUNDED)
    step, width = select_block_size // compress_stride, compress_block_size // compress_stride
    parts, chosen = [], []
    for q, k, v, span in zip(_sequences(query, "TND", actual_seq_qlen), *seen, blocks, strict=True):
        hidden = None if atten_mask is None else atten_mask[: len(q), : len(k)].bool()
        parts.append(_by_key_head(q, k, v, scale_value)._replace(hidden=hidden))
        weights, count = parts[-1].weights().detach().sum(1), span.stop - span.start
        # Block j takes the weight of key step * j - m - n, for each m < step and n < width.
        behind = (
            step * torch.arange(count, device=q.device)
            - torch.arange(len(k), device=q.device)[:, None]
        )
        overlap = torch.minimum(behind + 1, step + width - 1 - behind).clamp(0, min(step, width))
        worth = weights @ overlap.to(weights.dtype)
        if topk_mask is not None:
            worth = worth.masked_fill(topk_mask[: len(q), :count].bool(), -math.inf)
        chosen.append(_top(worth.transpose(0, 1), select_block_count)[1])
    result, top, total = _packed_results(parts, query)
    return result, _laid_out(chosen, query, "TND", -1), top, total
