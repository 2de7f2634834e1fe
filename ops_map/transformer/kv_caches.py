"""Caches of keys and values, and attention to those that are kept in pages."""

from types import SimpleNamespace
from typing import Annotated, Literal, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_ints, checked_indices, expect_rank, expect_same_dtype, normalize_axis
from ops_map.registry import primitive
from ops_map.signatures import Index, NonNegativeInt, PositiveInt, Ref, one_of
from ops_map.transformer.flash_attention import Attention, spans
from ops_map.transformer.quantized_products import as_scale

MaybeRef: TypeAlias = Annotated[Tensor | None, "written"]
QuantMode: TypeAlias = Literal["DEFAULT", "PERTOKEN"]
#: These write in place in a graph too, since a copy of a cache would cost more than the whole step.
CACHE_WRITERS = frozenset(
    ("DecoderKVCache", "KVCacheMgr", "KVCacheScatterUpdate", "PromptKVCache", "ReshapeAndCache")
)
#: Whether the program has made a PagedAttention, which only MindSpore's inference kernels run.
paging = SimpleNamespace(is_used=False)


def _note_paging(**attributes: object) -> None:
    paging.is_used = True


def pages(cache: Tensor, table: Tensor) -> Tensor:
    """Each row of `table` lists the blocks of one sequence. It is padded with any number."""
    return cache[table.long().clamp(0, len(cache) - 1)].flatten(1, 2)


@primitive(
    "ReshapeAndCache",
    differentiable=False,
    ops="reshape_and_cache(key, value=None, key_cache=None, value_cache=None, slot_mapping=None)",
)
def reshape_and_cache(
    key: Tensor,
    value: Tensor | None = None,
    key_cache: MaybeRef = None,
    value_cache: MaybeRef = None,
    slot_mapping: Index | None = None,
) -> Tensor:
    """Writes each token to its slot, unless that is negative. The result is the key."""
    if key_cache is None or slot_mapping is None:
        raise ValueError("it needs 'key_cache' and 'slot_mapping'.")
    [tokens] = (slot_mapping.flatten() >= 0).nonzero(as_tuple=True)
    blocks, size = key_cache.shape[:2]
    slots = checked_indices(slot_mapping.flatten()[tokens], blocks * size)
    for x, cache in ((key, key_cache), (value, value_cache)):
        if x is not None and cache is not None:
            expect_same_dtype(x, cache)
            rows = x.reshape(slot_mapping.numel(), *cache.shape[2:])
            cache[slots // size, slots % size] = rows[tokens]
    return key.clone()


def _write(cache: Tensor, update: Tensor, items: Tensor, starts: Tensor, axis: int) -> None:
    """Item i of `update` goes to item `items[i]` of the cache, from `starts[i]` along `axis`."""
    expect_same_dtype(cache, update)
    places = starts.view(-1, 1) + torch.arange(update.shape[axis], device=cache.device)
    index = checked_indices(items, len(cache))[:, None], checked_indices(places, cache.shape[axis])
    cache.movedim(axis, 1)[index] = update.movedim(axis, 1)


@primitive(
    "KVCacheScatterUpdate",
    differentiable=False,
    ops="kv_cache_scatter_update(var, indices, updates, axis, reduce='none')",
)
def kv_cache_scatter_update(
    var: Ref, indices: Index, updates: Tensor, axis: int, reduce: str = "none"
) -> Tensor:
    """An index is where an item's update begins, or a pair of an item and that."""
    one_of("none", "update")("reduce", reduce)
    expect_rank(indices, "indices", 1, 2)
    items = torch.arange(len(updates), device=var.device) if indices.ndim == 1 else indices[:, 0]
    starts = indices if indices.ndim == 1 else indices[:, 1].contiguous()
    _write(var, updates, items, starts, normalize_axis(axis, var))
    return var


@primitive("KVCacheMgr", differentiable=False)
def kv_cache_mgr(past: Ref, cur: Tensor, index: Index) -> Tensor:
    return kv_cache_scatter_update(past, index, cur, 2)


@primitive("DecoderKVCache", differentiable=False)
def decoder_kv_cache(
    cache: Ref,
    update: Tensor,
    valid_seq_len: Index,
    batch_index: Index,
    seq_len_axis: Index,
    new_max_seq_len: Index,
    cur_max_seq_len: Index,
) -> Tensor:
    """An item of negative length is skipped. MindSpore does not read the last four inputs."""
    [items] = (valid_seq_len.flatten()[: len(update)] >= 0).nonzero(as_tuple=True)
    _write(cache, update[items], items, valid_seq_len.flatten()[items], cache.ndim - 2)
    return cache


@primitive("PromptKVCache", differentiable=False)
def prompt_kv_cache(
    cache: Ref,
    update: Tensor,
    valid_seq_len: Index,
    batch_index: Index,
    seq_len_axis: Index,
    new_max_seq_len: Index,
    cur_max_seq_len: Index,
    *,
    align_mode: Literal["LEFT"] = "LEFT",
) -> Tensor:
    """The prompts begin the items that `batch_index` names."""
    items = batch_index.flatten()[: len(update)]
    _write(cache, update, items, torch.zeros_like(items), cache.ndim - 2)
    return cache


def _from_int8(x: Tensor, scale: Tensor, offset: Tensor | None, mode: str) -> Tensor:
    """`x` is (sequences, positions, heads, features)."""

    def spread(given: Tensor) -> Tensor:
        if mode == "PERTOKEN":
            return given.reshape(-1, given.shape[-1])[: len(x), : x.shape[1], None, None]
        return given.reshape(x.shape[2:])

    return (x.float() + (0 if offset is None else spread(offset))) * spread(as_scale(scale))


@primitive("PagedAttention", differentiable=False, check=_note_paging)
def paged_attention(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor | None = None,
    block_tables: Index | None = None,
    context_lens: Index | None = None,
    antiquant_scale: Tensor | None = None,
    antiquant_offset: Tensor | None = None,
    attn_mask: Index | None = None,
    q_seq_lens: Index | None = None,
    alibi_mask: Tensor | None = None,
    *,
    head_num: PositiveInt,
    scale_value: float,
    kv_head_num: PositiveInt,
    kv_cache_quant_mode: QuantMode = "DEFAULT",
    mask_mode: Literal["MASK_DEFAULT", "TRAPEZOIDAL"] = "MASK_DEFAULT",
    mla_v_dim: NonNegativeInt = 0,
) -> Tensor:
    """The queries are packed, one for each sequence unless `q_seq_lens` says otherwise. Any item of
    the mask but 0 hides. With `mla_v_dim`, a value is the start of its key."""
    if block_tables is None or context_lens is None or (value_cache is None and not mla_v_dim):
        raise ValueError("it needs 'value_cache', 'block_tables' and 'context_lens'.")
    lengths, size = as_ints(context_lens, "context_lens"), key_cache.shape[1]
    columns, room = max(lengths), block_tables.shape[-1] * size
    if columns > room:
        raise ValueError(f"a sequence has {columns} tokens, and its blocks hold {room}.")
    table = block_tables.reshape(len(lengths), -1)[:, : -(-columns // size)]

    def cached(cache: Tensor, which: int) -> Tensor:
        x = pages(cache.flatten(2), table)[:, :columns].unflatten(2, (kv_head_num, -1))
        if antiquant_scale is not None:
            offset = None if antiquant_offset is None else antiquant_offset[which]
            x = _from_int8(x, antiquant_scale[which], offset, kv_cache_quant_mode).to(query.dtype)
        # A cache may hold anything past a sequence's end, NaN too.
        return x.masked_fill(unused[..., None, None], 0).transpose(1, 2)

    places = torch.arange(columns, device=query.device)
    unused = places >= context_lens.view(-1, 1)
    key = cached(key_cache, 0)
    if mla_v_dim > key.shape[-1]:
        raise ValueError(f"'mla_v_dim' is {mla_v_dim}, but a key has {key.shape[-1]} features.")
    value = key[..., :mla_v_dim] if mla_v_dim or value_cache is None else cached(value_cache, 1)
    packed = query.reshape(-1, head_num, key.shape[-1])
    counts = (len(packed) // len(lengths),) * len(lengths) if q_seq_lens is None else q_seq_lens
    own = spans(counts, "q_seq_lens", len(packed), summed=False)
    rows = max(span.stop - span.start for span in own)

    def by_sequence(x: Tensor) -> Tensor:
        if len(x) == rows * len(own):
            return x.unflatten(0, (len(own), rows))
        return torch.nn.utils.rnn.pad_sequence([x[span] for span in own], batch_first=True)

    hidden, added = unused[:, None], None
    if mask_mode == "TRAPEZOIDAL":
        first = (context_lens.flatten() - torch.as_tensor(counts, device=query.device)).view(
            -1, 1, 1
        )
        hidden = hidden | (places > first + torch.arange(rows, device=query.device)[:, None])
    elif attn_mask is not None:
        hidden = hidden | by_sequence(attn_mask.flatten(0, -2)[:, :columns] != 0)
    if alibi_mask is not None:
        added = alibi_mask[..., :columns]
        added = added if added.ndim == 4 else added.reshape(len(added), -1, 1, columns)
    queries = by_sequence(packed).transpose(1, 2)
    mixed = Attention(queries, key, value, scale_value, hidden[:, None], added).result()
    mixed = mixed.transpose(1, 2)
    if len(packed) != rows * len(own):
        mixed = torch.cat([mixed[i, : span.stop - span.start] for i, span in enumerate(own)])
        mixed = F.pad(mixed, (0, 0, 0, 0, 0, len(packed) - len(mixed)))
    return mixed.reshape(*query.shape[:-1], -1)


@primitive("PagedAttentionMask", differentiable=False)
def paged_attention_mask(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    block_tables: Index,
    context_lens: Index,
    antiquant_scale: Tensor | None = None,
    antiquant_offset: Tensor | None = None,
    alibi_mask: Tensor | None = None,
    *,
    head_num: PositiveInt,
    scale_value: float,
    kv_head_num: PositiveInt,
    kv_cache_quant_mode: QuantMode = "DEFAULT",
) -> Tensor:
    return paged_attention(
        *(query, key_cache, value_cache, block_tables, context_lens),
        *(antiquant_scale, antiquant_offset, None, None, alibi_mask),
        head_num=head_num,
        scale_value=scale_value,
        kv_head_num=kv_head_num,
        kv_cache_quant_mode=kv_cache_quant_mode,
    )
