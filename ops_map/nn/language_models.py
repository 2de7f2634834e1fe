"""The fused operations of language models."""

from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_shape
from ops_map.dtypes import FLOATS
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, one_of
from ops_map.surrogates import at_least_float32

#: Where each layout has its batch, heads, positions and features, once the heads are split off.
_LAYOUTS = {"BSH": (0, 2, 1, 3), "BSND": (0, 2, 1, 3), "BNSD": (0, 1, 2, 3), "SBH": (1, 2, 0, 3)}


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


@operation("flash_attention_score")
def fused_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    shift: Tensor | None,
    hidden: Index | None,
    *,
    heads: int,
    scale: float,
    keep_prob: float,
    band: tuple[int, int],
    layout: str,
    sparse_mode: int,
) -> Tensor:
    """Unlike in torch, a true item of the mask hides, and `shift` is added before the scale.

    In sparse modes 2 to 4 the mask is only a pattern for the kernel, and the mode decides.
    """
    order = _LAYOUTS[one_of(*_LAYOUTS)("input_layout", layout)]
    inputs = [query, key, value]
    if layout.endswith("H"):
        inputs = [x.unflatten(-1, (-1, query.shape[-1] // heads)) for x in inputs]
    q, k, v = [x.permute(order) for x in inputs]
    rows, columns = q.shape[2], k.shape[2]
    if one_of(0, 1, 2, 3, 4)("sparse_mode", sparse_mode) > 1:
        ahead = (
            torch.arange(columns, device=q.device) - torch.arange(rows, device=q.device)[:, None]
        )
        ahead = ahead if sparse_mode == 2 else ahead - (columns - rows)
        hidden = (ahead > band[1]) | (-ahead > band[0]) if sparse_mode == 4 else ahead > 0
    added = None if shift is None else (shift * scale).to(q.dtype)
    if hidden is not None:
        added = torch.where(hidden.bool(), -torch.inf, q.new_zeros(()) if added is None else added)
    mixed = F.scaled_dot_product_attention(
        q, k, v, added, 1 - keep_prob, scale=scale, enable_gqa=k.shape[1] != q.shape[1]
    )
    mixed = mixed.permute([order.index(axis) for axis in range(4)])
    return mixed.flatten(-2) if layout.endswith("H") else mixed
