"""Ascend's attention for inference: on a padded batch, with keys that may be paged or int8."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import torch
from torch import Tensor

from ops_map.registry import primitive
from ops_map.signatures import Index, Ints, NonNegativeInt, PositiveInt
from ops_map.transformer.flash_attention import (
    UNBOUNDED,
    Attention,
    as_hidden,
    expect_absent,
    from_heads,
    outside_band,
    to_heads,
)
from ops_map.transformer.kv_caches import pages
from ops_map.transformer.quantized_products import as_scale, to_int8

Layout: TypeAlias = Literal["BSH", "BNSD", "BSND", "BNSD_BSND"]
SparseMode: TypeAlias = Literal[0, 1, 2, 3, 4]


def _places(x: Tensor, lengths: Ints | None, padding: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each position's place in its sequence, and the lengths. `padding` aligns them at the end."""
    room = x.shape[2]
    sizes = torch.as_tensor(room if lengths is None else lengths, device=x.device).view(-1, 1, 1)
    places = torch.arange(room, device=x.device).view(1, 1, room)
    if lengths is not None and padding is not None:
        places = places - (room - padding.clamp(min=0).view(()) - sizes)
    return places, sizes


def _expanded(x: Tensor, scale: Tensor | None, offset: Tensor | None, per_token: bool) -> Tensor:
    """Keys or values, from int8."""
    if scale is None:
        return x
    if per_token:
        shape = (-1, 1, scale.shape[-1], 1)
    else:
        shape = (1, 1, 1, 1) if scale.numel() == 1 else (1, x.shape[1], 1, x.shape[3])
    x = x.to(scale.dtype) if offset is None else x + offset.reshape(shape)[:, :, : x.shape[2]]
    return x * scale.reshape(shape)[:, :, : x.shape[2]]


def _of_int8(attention: Attention, scales: Sequence[Tensor | None]) -> Tensor:
    """The exponentials are rounded to int8 too, before they are divided by their sum."""
    of_scores, of_weights, of_result = scales
    if of_scores is None or of_weights is None or of_result is None:
        raise ValueError("an int8 query needs the first three scales of quantization.")
    query = attention.query * as_scale(of_scores)
    scores = attention._replace(query=query, key=attention.key.to(query.dtype)).scores()
    powers = (scores - scores.amax(-1, keepdim=True)).exp().nan_to_num(0)
    mixed = attention.mixed(to_int8(powers * of_weights).to(powers.dtype)) * as_scale(of_result)
    return (mixed / powers.sum(-1, keepdim=True).clamp(min=1)).half()


@primitive(
    "FusedInferAttentionScore",
    differentiable=False,
    ops="fused_infer_attention_score(query, key, value, *, pse_shift=None, atten_mask=None, "
    "actual_seq_lengths=None, actual_seq_lengths_kv=None, dequant_scale1=None, quant_scale1=None, "
    "dequant_scale2=None, quant_scale2=None, quant_offset2=None, antiquant_scale=None, "
    "antiquant_offset=None, block_table=None, query_padding_size=None, kv_padding_size=None, "
    "key_antiquant_scale=None, key_antiquant_offset=None, value_antiquant_scale=None, "
    "value_antiquant_offset=None, key_shared_prefix=None, value_shared_prefix=None, "
    "actual_shared_prefix_len=None, num_heads=1, scale=1.0, pre_tokens=2147483647, "
    "next_tokens=2147483647, input_layout='BSH', num_key_value_heads=0, sparse_mode=0, "
    "inner_precise=1, block_size=0, antiquant_mode=0, key_antiquant_mode=0, "
    "value_antiquant_mode=0, softmax_lse_flag=False)",
)
def fused_infer_attention_score(
    query: Tensor,
    key: Tensor | Sequence[Tensor],
    value: Tensor | Sequence[Tensor],
    pse_shift: Tensor | None = None,
    attn_mask: Index | None = None,
    actual_seq_lengths: Ints | None = None,
    actual_seq_lengths_kv: Ints | None = None,
    dequant_scale1: Tensor | None = None,
    quant_scale1: Tensor | None = None,
    dequant_scale2: Tensor | None = None,
    quant_scale2: Tensor | None = None,
    quant_offset2: Tensor | None = None,
    antiquant_scale: Tensor | None = None,
    antiquant_offset: Tensor | None = None,
    block_table: Index | None = None,
    query_padding_size: Index | None = None,
    kv_padding_size: Index | None = None,
    key_antiquant_scale: Tensor | None = None,
    key_antiquant_offset: Tensor | None = None,
    value_antiquant_scale: Tensor | None = None,
    value_antiquant_offset: Tensor | None = None,
    key_shared_prefix: Tensor | None = None,
    value_shared_prefix: Tensor | None = None,
    actual_shared_prefix_len: Ints | None = None,
    *,
    num_heads: PositiveInt = 1,
    scale_value: float = 1.0,
    pre_tokens: int = UNBOUNDED,
    next_tokens: int = UNBOUNDED,
    input_layout: Layout = "BSH",
    num_key_value_heads: NonNegativeInt = 0,
    sparse_mode: SparseMode = 0,
    inner_precise: int = 1,
    block_size: NonNegativeInt = 0,
    antiquant_mode: Literal[0, 1] = 0,
    softmax_lse_flag: bool = False,
    key_antiquant_mode: Literal[0, 1] = 0,
    value_antiquant_mode: Literal[0, 1] = 0,
) -> tuple[Tensor, Tensor]:
    """Also gives the log of softmax's denominator, if asked. `pse_shift` follows the scale.

    A list of keys has one tensor for the batch, or one for each of its items.
    """
    expect_absent(key_shared_prefix=key_shared_prefix, value_shared_prefix=value_shared_prefix)
    layout, _, layout_out = input_layout.partition("_")
    key, value = [[x] if isinstance(x, Tensor) else list(x) for x in (key, value)]
    axis = layout.index("S")
    if len(key) > 1 and actual_seq_lengths_kv is None:
        actual_seq_lengths_kv = [x.shape[axis] for x in key]
    if block_table is None:
        q, k, v = to_heads(query, _batched(key, axis), _batched(value, axis), num_heads, layout)
    else:
        q = to_heads(query, query, query, num_heads, layout)[0]
        k, v = [
            _paged(x[0], block_table, block_size, num_key_value_heads or num_heads)
            for x in (key, value)
        ]
    rows, columns = q.shape[2], k.shape[2]

    if key_antiquant_scale is not None:
        k = _expanded(k, key_antiquant_scale, key_antiquant_offset, key_antiquant_mode == 1)
        v = _expanded(v, value_antiquant_scale, value_antiquant_offset, value_antiquant_mode == 1)
    elif antiquant_scale is not None:
        offsets = (None, None) if antiquant_offset is None else antiquant_offset
        k = _expanded(k, antiquant_scale[0], offsets[0], antiquant_mode == 1)
        v = _expanded(v, antiquant_scale[1], offsets[1], antiquant_mode == 1)
    elif k.dtype != q.dtype:
        raise TypeError("the key must have the query's dtype, or come with 'antiquant_scale'.")
    k, v = k.to(q.dtype), v.to(q.dtype)

    own, own_count = _places(q, actual_seq_lengths if rows > 1 else None, query_padding_size)
    seen, seen_count = _places(k, actual_seq_lengths_kv, kv_padding_size)
    hidden = None
    if sparse_mode > 1 and rows > 1:
        ahead = seen[:, :, None] - own[..., None]
        ahead = ahead - (sparse_mode != 2) * (seen_count - own_count)[..., None]
        hidden = outside_band(ahead, sparse_mode, (pre_tokens, next_tokens))
    elif attn_mask is not None and sparse_mode < 2:
        by_item = rows == 1 and attn_mask.ndim == 2
        hidden = as_hidden(attn_mask[:, None] if by_item else attn_mask, rows, columns)
    if actual_seq_lengths_kv is not None:
        unused = (seen < 0) | (seen >= seen_count)
        hidden = unused[:, :, None] if hidden is None else hidden | unused[:, :, None]
        # A cache may hold anything there, NaN too.
        k, v = k.masked_fill(unused[..., None], 0), v.masked_fill(unused[..., None], 0)
    added = None if pse_shift is None else pse_shift[..., :rows, :columns]
    attention = Attention(q, k, v, scale_value, hidden, added)

    if q.dtype == torch.int8:
        result = _of_int8(attention, (dequant_scale1, quant_scale1, dequant_scale2))
    else:
        result = attention.result()
    if actual_seq_lengths is not None and rows > 1:
        result = result.masked_fill(((own < 0) | (own >= own_count))[..., None], 0)
    if quant_scale2 is not None:
        shape = (1,) if quant_scale2.numel() == 1 else (num_heads, 1, -1)
        offset = 0 if quant_offset2 is None else quant_offset2.reshape(shape)
        result = to_int8(result.float() * quant_scale2.reshape(shape) + offset)
    denominator = q.new_zeros(1, dtype=torch.float32)
    if softmax_lse_flag:
        top, total = attention.statistics()
        denominator = (top + total.log()).float()
    return from_heads(result, layout_out or layout), denominator


def _batched(items: list[Tensor], axis: int) -> Tensor:
    if len(items) == 1:
        return items[0]
    by_position = [item[0].movedim(axis - 1, 0) for item in items]
    return torch.nn.utils.rnn.pad_sequence(by_position, batch_first=True).movedim(1, axis)


def _paged(cache: Tensor, table: Tensor, block_size: int, heads: int) -> Tensor:
    """A cache is (blocks, block size, features), or (blocks, heads, block size, features)."""
    by_position = cache.unflatten(2, (heads, -1)) if cache.ndim == 3 else cache.transpose(1, 2)
    if by_position.shape[1] != block_size:
        raise ValueError(f"'block_size' is {block_size}, in a cache of {tuple(cache.shape)}.")
    return pages(by_position, table).transpose(1, 2)


@primitive(
    "PromptFlashAttention",
    differentiable=False,
    ops="prompt_flash_attention(query, key, value, attn_mask=None, actual_seq_lengths=None, "
    "actual_seq_lengths_kv=None, pse_shift=None, deq_scale1=None, quant_scale1=None, "
    "deq_scale2=None, quant_scale2=None, quant_offset2=None, num_heads=1, scale_value=1.0, "
    "pre_tokens=2147483647, next_tokens=0, input_layout='BSH', num_key_value_heads=0, "
    "sparse_mode=0, inner_precise=1)",
)
def prompt_flash_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Index | None = None,
    actual_seq_lengths: Ints | None = None,
    actual_seq_lengths_kv: Ints | None = None,
    pse_shift: Tensor | None = None,
    deq_scale1: Tensor | None = None,
    quant_scale1: Tensor | None = None,
    deq_scale2: Tensor | None = None,
    quant_scale2: Tensor | None = None,
    quant_offset2: Tensor | None = None,
    *,
    num_heads: PositiveInt = 1,
    scale_value: float = 1.0,
    pre_tokens: int = UNBOUNDED,
    next_tokens: int = 0,
    input_layout: Layout = "BSH",
    num_key_value_heads: NonNegativeInt = 0,
    sparse_mode: SparseMode = 0,
    inner_precise: int = 1,
) -> Tensor:
    return fused_infer_attention_score(
        *(query, key, value, pse_shift, attn_mask, actual_seq_lengths, actual_seq_lengths_kv),
        *(deq_scale1, quant_scale1, deq_scale2, quant_scale2, quant_offset2),
        num_heads=num_heads,
        scale_value=scale_value,
        pre_tokens=pre_tokens,
        next_tokens=next_tokens,
        input_layout=input_layout,
        sparse_mode=sparse_mode,
    )[0]


@primitive(
    "IncreFlashAttention",
    differentiable=False,
    ops="incre_flash_attention(query, key, value, attn_mask=None, actual_seq_lengths=None, "
    "pse_shift=None, dequant_scale1=None, quant_scale1=None, dequant_scale2=None, "
    "quant_scale2=None, quant_offset2=None, antiquant_scale=None, antiquant_offset=None, "
    "block_table=None, num_heads=1, input_layout='BSH', scale_value=1.0, num_key_value_heads=0, "
    "block_size=0, inner_precise=1, kv_padding_size=None)",
)
def incre_flash_attention(
    query: Tensor,
    key: Tensor | Sequence[Tensor],
    value: Tensor | Sequence[Tensor],
    attn_mask: Index | None = None,
    actual_seq_lengths: Ints | None = None,
    pse_shift: Tensor | None = None,
    dequant_scale1: Tensor | None = None,
    quant_scale1: Tensor | None = None,
    dequant_scale2: Tensor | None = None,
    quant_scale2: Tensor | None = None,
    quant_offset2: Tensor | None = None,
    antiquant_scale: Tensor | None = None,
    antiquant_offset: Tensor | None = None,
    block_table: Index | None = None,
    kv_padding_size: Index | None = None,
    *,
    num_heads: PositiveInt = 1,
    input_layout: Layout = "BSH",
    scale_value: float = 1.0,
    num_key_value_heads: NonNegativeInt = 0,
    block_size: NonNegativeInt = 0,
    inner_precise: int = 1,
) -> Tensor:
    """Here `actual_seq_lengths` are those of the keys."""
    return fused_infer_attention_score(
        *(query, key, value, pse_shift, attn_mask, None, actual_seq_lengths),
        *(dequant_scale1, quant_scale1, dequant_scale2, quant_scale2, quant_offset2),
        *(antiquant_scale, antiquant_offset, block_table, None, kv_padding_size),
        num_heads=num_heads,
        scale_value=scale_value,
        input_layout=input_layout,
        num_key_value_heads=num_key_value_heads,
        block_size=block_size,
    )[0]
