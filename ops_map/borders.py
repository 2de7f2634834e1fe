"""Padding given as torch gives it: before and after the last axis, then the one before it."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_rank
from ops_map.joining import mirror_pad
from ops_map.registry import operation


def _pairs(x: Tensor, padding: Sequence[int]) -> list[tuple[int, int]]:
    """A pair for every axis of `x`, first axis first."""
    expect_rank(x, "x", len(padding) // 2, 8)
    given = [(padding[i], padding[i + 1]) for i in range(len(padding) - 2, -1, -2)]
    pairs = [(0, 0)] * (x.ndim - len(given)) + given
    if any(x.shape[axis] + min(*pair, sum(pair)) < 0 for axis, pair in enumerate(pairs)):
        raise ValueError(f"a padding of {padding} cuts more than the shape {tuple(x.shape)} has.")
    return pairs


@operation("ConstantPad")
def pad_with_constant(x: Tensor, *, padding: Sequence[int], value: float) -> Tensor:
    _pairs(x, padding)
    return F.pad(x, list(padding), value=value)


@operation("ReflectionPad")
def pad_with_reflection(x: Tensor, *, padding: Sequence[int]) -> Tensor:
    """Unlike torch's, it takes any rank."""
    return mirror_pad(x, tuple(_pairs(x, padding)))  # type: ignore[arg-type]


@operation("ReplicationPad")
def pad_with_edges(x: Tensor, *, padding: Sequence[int]) -> Tensor:
    """Unlike torch's, it takes any rank and dtype."""
    for axis, (before, after) in enumerate(_pairs(x, padding)):
        if before or after:
            cells = torch.arange(-before, x.shape[axis] + after, device=x.device)
            x = x.index_select(axis, cells.clamp(0, x.shape[axis] - 1))
    return x
