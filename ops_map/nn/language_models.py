"""The fused norms, gates and rotary embeddings of language models."""

from functools import partial
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import checked_indices, expect_dtype, expect_shape, normalize_axis
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS
from ops_map.registry import primitive
from ops_map.signatures import Index, Many, Two, one_of
from ops_map.surrogates import at_least_float32


@primitive("RmsNorm", ops="rms_norm(x, gamma, epsilon=1e-06)")
def rms_norm(x: Tensor, gamma: Tensor, *, epsilon: float = 1e-6) -> tuple[Tensor, Tensor]:
    """Also gives the reciprocal of the root mean square."""
    expect_dtype(x, "x", FLOATS)
    expect_shape(gamma, "gamma", x.shape[x.ndim - gamma.ndim :])
    wide = at_least_float32(x)
    scale = torch.rsqrt(wide.square().mean(tuple(range(-gamma.ndim, 0)), keepdim=True) + epsilon)
    return (wide * scale * gamma).to(x.dtype), scale


@primitive("RotaryPositionEmbedding", ops="rotary_position_embedding(x, cos, sin, mode=0)")
def rotary_position_embedding(
    x: Tensor, cos: Tensor, sin: Tensor, mode: Literal[0, 1] = 0
) -> Tensor:
    """Mode 0 pairs each feature with the one half a row on, and mode 1 with its neighbour."""
    if one_of(0, 1)("mode", mode) == 0:
        first, second = x.chunk(2, -1)
        return x * cos + torch.cat((-second, first), -1) * sin
    return x * cos + torch.stack((-x[..., 1::2], x[..., ::2]), -1).flatten(-2) * sin


@primitive("RotaryPositionEmbeddingGrad", differentiable=False)
def rotary_position_embedding_grad(
    dy: Tensor, cos: Tensor, sin: Tensor, dx: Tensor | None = None, mode: Literal[0, 1] = 0
) -> Many:
    """`dx` is the forward input. Without it, the gradients for `cos` and `sin` are zeros."""
    x = torch.zeros_like(dy) if dx is None else dx
    return pullback(partial(rotary_position_embedding, mode=mode), dy, x, cos, sin)


def _rows_of_angles(tokens: int, sin: Tensor, lengths: Tensor) -> Tensor:
    """Which row of the angles each token takes. They are either one for each token, or a table by
    position, in which each packed sequence starts again."""
    own = torch.arange(tokens, device=sin.device)
    ends = lengths.flatten().cumsum(0)
    starts = F.pad(ends, (1, 0))[torch.bucketize(own, ends, right=True)]
    if len(sin) == tokens:
        # Angles for each token are the same wherever a sequence starts, and a table's are not.
        is_table = (ends[-1] == tokens) & (sin[starts] != sin[0]).any()
        return own - starts * is_table
    return checked_indices((own - starts) * (own < ends[-1]), len(sin))


@primitive(
    "ApplyRotaryPosEmb",
    differentiable=False,
    ops="apply_rotary_pos_emb_(query, key, cos, sin, position_ids, cos_format=0)",
)
def apply_rotary_pos_emb(
    query: Tensor,
    key: Tensor,
    cos: Tensor,
    sin: Tensor,
    position_ids: Index,
    *,
    cos_format: Literal[0, 1, 2, 3] = 0,
) -> Two:
    """Odd formats pair neighbours. In formats 2 and 3, `position_ids` are sequences' lengths."""
    expect_dtype(query, "query", FLOATS)
    width = cos.shape[-1]
    tokens = query.shape[:2].numel() if query.ndim > 2 else len(query)
    cos, sin = cos.reshape(-1, width), sin.reshape(-1, width)
    if cos_format < 2:
        rows = checked_indices(position_ids.reshape(tokens), len(cos))
    else:
        rows = _rows_of_angles(tokens, sin, position_ids)
    cos, sin = at_least_float32(cos[rows, None]), at_least_float32(sin[rows, None])

    def turned(x: Tensor) -> Tensor:
        heads = x.reshape(tokens, -1, width)
        rotated = rotary_position_embedding(heads, cos, sin, 1 if cos_format % 2 else 0)
        return rotated.reshape(x.shape).to(x.dtype)

    return turned(query), turned(key)


@primitive("RmsNormGrad", differentiable=False)
def rms_norm_grad(dy: Tensor, x: Tensor, rstd: Tensor, gamma: Tensor) -> Two:
    expect_dtype(x, "x", FLOATS)
    axes, normal = tuple(range(-gamma.ndim, 0)), at_least_float32(x) * rstd
    slope = at_least_float32(dy) * gamma
    for_x = (slope - normal * (slope * normal).mean(axes, keepdim=True)) * rstd
    return for_x.to(x.dtype), (dy * normal).sum_to_size(gamma.shape)


@primitive("AddRmsNorm", ops="add_rms_norm(x1, x2, gamma, epsilon=1e-06)")
def add_rms_norm(x1: Tensor, x2: Tensor, gamma: Tensor, epsilon: float = 1e-6) -> Many:
    """The two results of `rms_norm`, and the sum."""
    total = x1 + x2
    return *rms_norm(total, gamma, epsilon=epsilon), total


@primitive(
    "AddLayerNormV2",
    ops="add_layer_norm(x1, x2, gamma, beta, epsilon=1e-05, additional_output=False)",
)
def add_layer_norm(
    x1: Tensor,
    x2: Tensor,
    gamma: Tensor,
    beta: Tensor,
    epsilon: float = 1e-5,
    additionalOut: bool = False,
) -> Many:
    """The result, the mean, the reciprocal of the standard deviation, and the sum."""
    expect_dtype(x1, "x1", FLOATS)
    total = x1 + x2
    variance, mean = torch.var_mean(at_least_float32(total), -1, correction=0, keepdim=True)
    scale = torch.rsqrt(variance + epsilon)
    return ((total - mean) * scale * gamma + beta).to(total.dtype), mean, scale, total


@primitive("AddLayerNormGrad", differentiable=False)
def add_layer_norm_grad(
    dy: Tensor,
    x1: Tensor,
    x2: Tensor,
    rstd: Tensor,
    mean: Tensor,
    gamma: Tensor,
    dsumOptional: Tensor | None,
) -> Many:
    """The gradients for the sum, for gamma and for beta."""
    for_centred, for_gamma = rms_norm_grad(dy, x1 + x2 - mean, rstd, gamma)
    for_sum = for_centred - for_centred.mean(-1, keepdim=True)
    for_sum = for_sum if dsumOptional is None else for_sum + dsumOptional
    return for_sum.to(dy.dtype), for_gamma, at_least_float32(dy).sum_to_size(gamma.shape)


@primitive("Swiglu", ops="swiglu")
def swiglu(x: Tensor, dim: int = -1) -> Tensor:
    expect_dtype(x, "input", FLOATS)
    dim = normalize_axis(dim, x)
    if x.shape[dim] % 2:
        raise ValueError(f"axis {dim} of {tuple(x.shape)} cannot be halved.")
    gate, linear = x.chunk(2, dim)
    return F.silu(gate) * linear


@primitive("SwigluGrad", differentiable=False)
def swiglu_grad(grad_output: Tensor, input: Tensor, dim: int = -1) -> Tensor:
    return pullback(lambda x: swiglu(x, dim), grad_output, input)[0]
