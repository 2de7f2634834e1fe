"""Attention with several heads, between the projections of its inputs and of its output."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_rank, expect_shape
from ops_map.dtypes import NAMES
from ops_map.registry import operation


def _as_scores(mask: Tensor, name: str, dtype: torch.dtype) -> Tensor:
    """What a mask adds to the scores. True hides a key."""
    if mask.is_floating_point():
        return mask.to(dtype)
    if mask.dtype not in (torch.bool, torch.uint8):
        raise ValueError(f"'{name}' must hold bools or floats, but is {NAMES[mask.dtype]}.")
    return torch.zeros_like(mask, dtype=dtype).masked_fill(mask.bool(), -math.inf)


def _joined_masks(
    attn_mask: Tensor | None, padding: Tensor | None, shape: Sequence[int], dtype: torch.dtype
) -> Tensor | None:
    """Both as one that broadcasts to `shape`: (batch, heads, queries, keys)."""
    batch, heads, queries, keys = shape
    if attn_mask is not None:
        expect_rank(attn_mask, "attn_mask", 2, 3)
        expect_shape(attn_mask, "attn_mask", (batch * heads, queries, keys)[-attn_mask.ndim :])
        attn_mask = _as_scores(attn_mask, "attn_mask", dtype)
        attn_mask = attn_mask if attn_mask.ndim == 2 else attn_mask.reshape(shape)
    if padding is None:
        return attn_mask
    padding = _as_scores(padding, "key_padding_mask", dtype).reshape(batch, 1, 1, keys)
    return padding if attn_mask is None else attn_mask + padding


@operation("MultiheadAttention")
def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    learned: Sequence[Tensor],
    attn_mask: Tensor | None,
    key_padding_mask: Tensor | None,
    *,
    num_heads: int,
    batch_first: bool,
    add_zero_attn: bool,
    dropout: float,
    need_weights: bool,
    average_weights: bool,
) -> tuple[Tensor, ...]:
    """The result, and the weights if they are asked for. `learned` is one more key and value.

    A bool padding mask always hides its keys, as documented. Beside a float `attn_mask`, MindSpore
    adds 1 to their scores instead.
    """
    expect_rank(query, "query", 2, 3)
    expect_rank(key, "key", query.ndim)
    expect_shape(value, "value", key.shape)
    batched = query.ndim == 3
    if not batched:
        query, key, value = query[None], key[None], value[None]
    elif not batch_first:
        query, key, value = query.transpose(0, 1), key.transpose(0, 1), value.transpose(0, 1)
    batch, keys = query.shape[0], key.shape[1]
    if key.shape[0] != batch:
        raise ValueError(f"the batch has {batch} items in 'query' and {key.shape[0]} in 'key'.")
    if key_padding_mask is not None:
        expect_shape(key_padding_mask, "key_padding_mask", (batch, keys) if batched else (keys,))
    shape = (batch, num_heads, query.shape[1], keys)
    mask = _joined_masks(attn_mask, key_padding_mask, shape, query.dtype)
    if learned:
        key = torch.cat([key, learned[0].expand(batch, 1, -1)], 1)
        value = torch.cat([value, learned[1].expand(batch, 1, -1)], 1)
    if add_zero_attn:
        key, value = F.pad(key, (0, 0, 0, 1)), F.pad(value, (0, 0, 0, 1))
    if mask is not None and key.shape[1] != keys:
        mask = F.pad(mask, (0, key.shape[1] - keys))
    q, k, v = [x.unflatten(2, (num_heads, -1)).transpose(1, 2) for x in (query, key, value)]
    reported = []
    if need_weights:
        scores = (q / math.sqrt(q.shape[-1])) @ k.transpose(-2, -1)
        weights = F.dropout(torch.softmax(scores if mask is None else scores + mask, -1), dropout)
        mixed = weights @ v
        reported = [weights.mean(1) if average_weights else weights]
    else:
        mixed = F.scaled_dot_product_attention(q, k, v, mask, dropout)
    result = mixed.transpose(1, 2).flatten(2)
    if not batched:
        return tuple([part[0] for part in (result, *reported)])
    return result if batch_first else result.transpose(0, 1), *reported
