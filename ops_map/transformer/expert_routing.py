"""Choosing each token's experts, sorting the tokens by expert, and putting the results back."""

import math

import torch
from torch import Tensor

from ops_map.checks import checked_indices, expect_dtype, expect_rank
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, Ints, Many, Ref, Two, one_of
from ops_map.surrogates import at_least_float32
from ops_map.transformer.flash_attention import expect_absent


def _best(scores: Tensor, count: int) -> Two:
    """Unlike torch's topk, it takes the first of equals."""
    values, indices = scores.sort(dim=-1, descending=True, stable=True)
    return values[..., :count], indices[..., :count]


def _by_expert(experts: Tensor) -> Two:
    """The choices in the order of their experts, and each choice's place in that order."""
    order = experts.flatten().argsort(stable=True)
    return order, order.argsort()


def _rows(x: Tensor, places: Tensor) -> Tensor:
    """A token that was dropped has a place outside `x`, and gives zeros."""
    safe = places.long().clamp(0, len(x) - 1)
    return torch.where((safe == places)[..., None], x[safe], 0)


def _outside_best_groups(scores: Tensor, groups: int, kept: int, per_group: int) -> Tensor:
    """A group's worth is the sum of its best `per_group` scores."""
    worth = _best(scores.unflatten(-1, (groups, -1)), per_group)[0].sum(-1)
    outside = torch.ones_like(worth, dtype=torch.bool).scatter(-1, _best(worth, kept)[1], False)
    return outside.repeat_interleave(scores.shape[-1] // groups, -1)


@primitive("MoeGatingTopKSoftmax", differentiable=False)
def moe_gating_top_k_softmax(x: Tensor, finished: Index | None = None, k: int = 1) -> Many:
    """A finished token goes to the expert after the last. Rows are numbered choice by choice."""
    weights, experts = _best(at_least_float32(x).softmax(-1), k)
    if finished is not None:
        experts = experts.masked_fill(finished[..., None], x.shape[-1])
    rows = torch.arange(experts.numel(), device=x.device).view(k, -1).t().reshape(experts.shape)
    return weights.to(x.dtype), experts.int(), rows.int()


@primitive("TopKRouter", differentiable=False)
def top_k_router(input: Index, capacity: int, expert_num: int, drop_type: int = 0) -> Two:
    """Each expert's tokens, counted from 1, and each choice's slot. An expert has `capacity` slots
    after a first one for the choices that it drops. With `drop_type` 1 all first choices come
    before any second one; with 0 the tokens take turns."""
    expect_rank(input, "input", 3)
    by_rank = one_of(0, 1)("drop_type", drop_type) == 1
    tokens = torch.arange(1, input.shape[1] + 1, device=input.device)[:, None].expand(input.shape)
    experts, tokens = (input.mT, tokens.mT) if by_rank else (input, tokens)
    queue = checked_indices(experts.flatten(1).long(), expert_num).unsqueeze(-1)
    arrivals = (queue == torch.arange(expert_num, device=input.device)).cumsum(1)
    turn = arrivals.gather(2, queue)[..., 0]
    slots = queue[..., 0] * (capacity + 1) + torch.where(turn > capacity, 0, turn)
    taken = slots.new_zeros(len(input), expert_num * (capacity + 1))
    taken = taken.scatter(1, slots, tokens.flatten(1)).unflatten(1, (expert_num, -1))
    slots = slots.view(experts.shape)
    return taken[..., 1:].to(input.dtype), (slots.mT if by_rank else slots).to(input.dtype)


@primitive(
    "FusedAddTopKDiv",
    differentiable=False,
    ops="fused_add_topk_div(x, add_num, group_num, group_topk, n, k, activate_type=0, "
    "is_norm=True, scale=2.5, mapping_num=None, mapping_table=None, enable_expert_mapping=False)",
)
def fused_add_topk_div(
    x: Tensor,
    add_num: Tensor,
    group_num: int,
    group_topk: int,
    n: int,
    k: int,
    activate_type: int = 0,
    is_norm: bool = True,
    scale: float = 2.5,
    mapping_num: Index | None = None,
    mapping_table: Index | None = None,
    enable_expert_mapping: bool = False,
) -> Two:
    """DeepSeek's router. `add_num` steers the choice, and is no part of the weights."""
    one_of(0)("activate_type", activate_type)
    if enable_expert_mapping:
        raise NotImplementedError("'enable_expert_mapping' places experts on several devices.")
    weights = at_least_float32(x).sigmoid()
    scores = weights + add_num
    outside = _outside_best_groups(scores, group_num, group_topk, n)
    experts = _best(scores.masked_fill(outside, 0), k)[1]
    weights = weights.gather(-1, experts)
    return weights / weights.sum(-1, keepdim=True) * scale if is_norm else weights, experts.int()


@primitive(
    "GroupTopk", differentiable=False, ops="group_topk(token, idx_arr, group_num, k, k_inner=1)"
)
def group_topk(token: Ref, idx_arr: Index, group_num: int, k: int, k_inner: int = 1) -> Tensor:
    """Sets the scores outside the best `k` groups to 0. `idx_arr` is only room for the kernel."""
    return token.masked_fill_(_outside_best_groups(token, group_num, k, k_inner), 0)


@primitive(
    "MoeComputeExpertTokens",
    differentiable=False,
    ops="moe_compute_expert_tokens(sorted_experts, num_expert)",
)
def moe_compute_expert_tokens(sorted_experts: Index, num_expert: int) -> Tensor:
    """Where each expert's tokens end."""
    experts = torch.arange(num_expert, dtype=sorted_experts.dtype, device=sorted_experts.device)
    return torch.searchsorted(sorted_experts, experts, right=True).to(sorted_experts.dtype)


@primitive("MoeInitRouting", ops="moe_init_routing(x, row_idx, expert_idx, active_num)")
def moe_init_routing(x: Tensor, row_idx: Index, expert_idx: Index, active_num: int) -> Many:
    order = _by_expert(expert_idx)[0]
    sources = row_idx.flatten()[order].long()
    expanded = x[sources[: active_num * expert_idx.shape[-1]] % len(x)]
    return expanded, sources.argsort().int(), expert_idx.flatten()[order]


@primitive("MoeInitRoutingV2")
def moe_init_routing_v2(
    x: Tensor,
    expert_idx: Index,
    active_num: int,
    expert_capacity: int,
    expert_num: int,
    drop_pad_mode: int,
    expert_tokens_count_or_cumsum_flag: int,
    expert_tokens_before_capacity_flag: bool,
) -> Many:
    """With `drop_pad_mode`, each expert takes `expert_capacity` rows. A dropped one is at -1."""
    expect_rank(x, "x", 2)
    expect_rank(expert_idx, "expert_idx", 2)
    (order, places), choices = _by_expert(expert_idx), expert_idx.shape[1]
    ends = moe_compute_expert_tokens(expert_idx.flatten()[order], expert_num).int()
    counts = ends.diff(prepend=ends.new_zeros(1)) if expert_num else ends.clone()
    if one_of(0, 1)("drop_pad_mode", drop_pad_mode) == 0:
        expanded = x[order[: active_num or None] // choices]
    else:
        experts, starts = checked_indices(expert_idx.flatten(), expert_num), ends - counts
        seats = torch.arange(expert_capacity, device=x.device)
        taken = order[(starts[:, None] + seats).clamp(max=len(order) - 1)] // choices
        expanded = _rows(x, torch.where(seats < counts[:, None], taken, -1))
        seat = places - starts[experts]
        places = torch.where(seat < expert_capacity, experts * expert_capacity + seat, -1)
    flag = one_of(0, 1, 2)("expert_tokens_count_or_cumsum_flag", expert_tokens_count_or_cumsum_flag)
    return expanded, places.int(), ends if flag == 1 else counts.clone(), counts


@operation(
    "moe_init_routing_v2",
    ops="moe_init_routing_v2(x, expert_idx, active_num, expert_capacity, expert_num, "
    "drop_pad_mode, expert_tokens_count_or_cumsum_flag, expert_tokens_before_capacity_flag)",
)
def moe_init_routing_asked(
    x: Tensor,
    expert_idx: Index,
    active_num: int,
    expert_capacity: int,
    expert_num: int,
    drop_pad_mode: int,
    count_flag: int,
    before_flag: bool,
) -> Many:
    """Only the counts that the flags ask for."""
    settings = (active_num, expert_capacity, expert_num, drop_pad_mode, count_flag, before_flag)
    expanded, places, counts, before = moe_init_routing_v2(x, expert_idx, *settings)
    if drop_pad_mode:
        return (expanded, places, before) if before_flag else (expanded, places)
    return (expanded, places, counts) if count_flag else (expanded, places)


@primitive(
    "MoeFinalizeRouting",
    ops="moe_finalize_routing(expanded_x, x1, x2=None, bias=None, scales=None, "
    "expanded_row_idx=None, expanded_expert_idx=None)",
)
def moe_finalize_routing(
    expanded_x: Tensor,
    x1: Tensor,
    x2: Tensor | None = None,
    bias: Tensor | None = None,
    scales: Tensor | None = None,
    expanded_row_idx: Index | None = None,
    expanded_expert_idx: Index | None = None,
) -> Tensor:
    """The rows are listed choice by choice, and the scales token by token."""
    expect_dtype(expanded_x, "expanded_x", FLOATS)
    if expanded_row_idx is None or (bias is not None and expanded_expert_idx is None):
        raise ValueError("it needs 'expanded_row_idx', and for a bias 'expanded_expert_idx'.")
    rows = at_least_float32(_rows(expanded_x, expanded_row_idx.view(-1, len(x1)).t()))
    if bias is not None and expanded_expert_idx is not None:
        rows = rows + bias[checked_indices(expanded_expert_idx, len(bias))]
    total = x1 + (rows if scales is None else rows * scales[..., None]).sum(1)
    return (total if x2 is None else total + x2).to(expanded_x.dtype)


@primitive(
    "MoeTokenPermute",
    ops="moe_token_permute(tokens, indices, num_out_tokens=None, padded_mode=False)",
)
def moe_token_permute(
    tokens: Tensor, indices: Index, num_out_tokens: int | None = None, padded_mode: bool = False
) -> Two:
    """Also gives each choice's place in the result."""
    expect_absent(padded_mode=padded_mode or None)
    expect_rank(tokens, "tokens", 2)
    expect_rank(indices, "indices", 1, 2)
    if len(indices) != len(tokens):
        raise ValueError(f"there are {len(tokens)} tokens, and indices for {len(indices)}.")
    order, places = _by_expert(indices)
    return tokens[order[: num_out_tokens or None] // math.prod(indices.shape[1:])], places.int()


@primitive(
    "MoeTokenUnpermute",
    also=("InnerMoeTokenUnpermute",),
    ops="moe_token_unpermute(permuted_tokens, sorted_indices, probs=None, padded_mode=False, "
    "restore_shape=None)",
)
def moe_token_unpermute(
    permuted_tokens: Tensor,
    sorted_indices: Index,
    probs: Tensor | None = None,
    padded_mode: bool = False,
    restore_shape: Ints | None = None,
) -> Tensor:
    expect_dtype(permuted_tokens, "permuted_tokens", FLOATS)
    expect_absent(padded_mode=padded_mode or None)
    expect_rank(permuted_tokens, "permuted_tokens", 2)
    if probs is None:
        return _rows(permuted_tokens, sorted_indices)
    rows = at_least_float32(_rows(permuted_tokens, sorted_indices.view(probs.shape)))
    return (rows * probs[..., None]).sum(1).to(permuted_tokens.dtype)


@primitive("MoeTokenPermuteGrad", differentiable=False)
def moe_token_permute_grad(
    permuted_tokens_grad: Tensor,
    sorted_indices: Index,
    num_topk: int = 1,
    padded_mode: bool = False,
) -> Tensor:
    rows = moe_token_unpermute(permuted_tokens_grad, sorted_indices, None, padded_mode)
    return rows.unflatten(0, (-1, num_topk)).sum(1)


@primitive("MoeTokenUnpermuteGrad", differentiable=False)
def moe_token_unpermute_grad(
    permuted_tokens: Tensor,
    unpermuted_tokens_grad: Tensor,
    sorted_indices: Index,
    probs: Tensor | None = None,
    padded_mode: bool = False,
    restore_shape: Ints | None = None,
) -> Many:
    def forward(tokens: Tensor, probs: Tensor) -> Tensor:
        return moe_token_unpermute(tokens, sorted_indices, probs, padded_mode)

    weights = permuted_tokens.new_ones(len(sorted_indices), 1) if probs is None else probs
    return pullback(forward, unpermuted_tokens_grad, permuted_tokens, weights)
