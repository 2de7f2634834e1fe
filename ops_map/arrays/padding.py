"""Padding given as torch gives it: before and after the last axis, then the one before it."""

from collections.abc import Sequence
from typing import Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.arrays.joining import mirror_pad
from ops_map.checks import as_ints, expect_rank
from ops_map.derivatives import pullback
from ops_map.dtypes import as_tensor, is_inexact, widen
from ops_map.registry import operation, primitive
from ops_map.signatures import Ints, Operand, one_of
from ops_map.surrogates import at_least_float32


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


@operation("pad")
def pad(x: Tensor, padding: Ints, value: Operand | None, *, mode: str) -> Tensor:
    """The amounts come in pairs, from the last axis backwards. A negative one crops."""
    amounts = as_ints(padding, "padding")
    mode = one_of("constant", "reflect", "replicate", "circular")("mode", mode)
    if len(amounts) % 2 or len(amounts) > 2 * x.ndim:
        raise ValueError(f"{amounts} is not a pair for each last axis of {tuple(x.shape)}.")
    if mode != "constant":
        if value is not None:
            raise ValueError(f"the mode {mode!r} takes no 'value'.")
        padded_axes = x.shape[x.ndim - len(amounts) // 2 :]
        result = F.pad(x.reshape(1, -1, *padded_axes), amounts, mode)
        return result.reshape(x.shape[: x.ndim - len(padded_axes)] + result.shape[2:])
    if isinstance(value, Tensor):
        inside = F.pad(torch.ones_like(x, dtype=torch.bool), amounts)
        return torch.where(inside, F.pad(x, amounts), as_tensor(value, x.dtype).reshape(()))
    return F.pad(widen(x, modular=True), amounts, value=value).to(x.dtype)  # type: ignore[arg-type]


PadMode = Literal["constant", "reflect", "edge", "circular"]


def _sides(paddings: Ints, contiguous: bool) -> tuple[int, ...]:
    given = as_ints(paddings, "paddings")
    half = len(given) // 2
    return given if contiguous else tuple([given[i // 2 + i % 2 * half] for i in range(len(given))])


@primitive("PadV3")
def pad_v3(
    x: Tensor,
    paddings: Ints,
    constant_value: Operand | None = None,
    *,
    mode: PadMode = "constant",
    paddings_contiguous: bool = True,
) -> Tensor:
    """Unless they are contiguous, the amounts before each axis come first, then those after."""
    value = constant_value if mode == "constant" else None
    sides = _sides(paddings, paddings_contiguous)
    return pad(x, sides, value, mode="replicate" if mode == "edge" else mode)


@primitive("PadV3Grad")
def pad_v3_grad(
    dy: Tensor, paddings: Ints, *, mode: PadMode = "reflect", paddings_contiguous: bool = True
) -> Tensor:
    sides, shape = _sides(paddings, paddings_contiguous), list(dy.shape)
    for i in range(len(sides) // 2):
        shape[-1 - i] -= sides[2 * i] + sides[2 * i + 1]
    wide = at_least_float32(dy) if is_inexact(dy.dtype) else dy.double()
    return pullback(lambda x: pad_v3(x, sides, mode=mode), wide, wide.new_zeros(shape))[0].to(
        dy.dtype
    )


@operation("pad", mint_nn="pad")
def pad_ext(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    return F.pad(input, pad, mode, value)
