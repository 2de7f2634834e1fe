"""The arithmetic of 2.x's neural-network functions, where no primitive has it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import as_ints, checked_indices, expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS, INTEGERS, as_tensor, widen
from ops_map.registry import operation
from ops_map.signatures import Index, Ints, Operand, one_of

_RANKS = {
    "nearest": (3, 5),
    "nearest-exact": (3, 4),
    "area": (3, 5),
    "linear": (3, 3),
    "bilinear": (4, 4),
    "bicubic": (4, 4),
    "trilinear": (5, 5),
}


def _keys_cubic(x: Tensor, axis: int, new: int) -> Tensor:
    """TensorFlow's cubic: a = -0.5, offsets in steps of 1/1024, and no weight past the edges."""
    old = x.shape[axis]
    at = (torch.arange(new, device=x.device, dtype=torch.float32) + 0.5) * (old / new) - 0.5
    at = (at * 1024).round() / 1024
    gap = (at.unsqueeze(1) - torch.arange(old, device=x.device)).abs()
    near, far = (1.5 * gap - 2.5) * gap * gap + 1, ((2.5 - 0.5 * gap) * gap - 4) * gap + 2
    weights = torch.where(gap <= 1, near, far) * (gap < 2)
    weights = (weights / weights.sum(1, keepdim=True)).to(x.dtype)
    return (x.movedim(axis, -1) @ weights.T).movedim(-1, axis)


@operation("interpolate")
def interpolate(
    x: Tensor,
    size: Ints | None,
    *,
    scales: tuple[float, ...] | None,
    mode: str,
    align_corners: bool | None,
) -> Tensor:
    """Unless the corners are aligned, the cubic kernel is TensorFlow's and not torch's."""
    mode = one_of(*_RANKS)("mode", mode)
    expect_rank(x, "input", *_RANKS[mode])
    sizes = None if size is None else as_ints(size, "size")
    if sizes is not None and not isinstance(size, (tuple, list)) and len(sizes) == 1:
        sizes *= x.ndim - 2
    if mode == "bicubic" and not align_corners:
        expect_dtype(x, "input", FLOATS)
        if sizes is None or len(sizes) != 2 or min(sizes) < 1:
            raise ValueError("bicubic needs two positive sizes, or recompute_scale_factor=True.")
        return _keys_cubic(_keys_cubic(x, 3, sizes[1]), 2, sizes[0])
    return F.interpolate(x, sizes, scales, mode, align_corners)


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


@operation("grid_sample")
def grid_sample(
    x: Tensor, grid: Tensor, *, mode: str, padding_mode: str, align_corners: bool
) -> Tensor:
    expect_rank(x, "input", 4, 5)
    return F.grid_sample(x, grid, mode, padding_mode, align_corners)


@operation("softplus")
def softplus(x: Tensor, *, beta: float, threshold: float) -> Tensor:
    expect_dtype(x, "input", FLOATS)
    return F.softplus(x, beta, threshold)


@operation("layer_norm")
def layer_norm(
    x: Tensor, shape: Ints, weight: Tensor | None, bias: Tensor | None, *, eps: float
) -> Tensor:
    return F.layer_norm(x, as_ints(shape, "normalized_shape"), weight, bias, eps)


@operation("pixel_shuffle")
def pixel_shuffle(x: Tensor, *, factor: int, inverse: bool) -> Tensor:
    return (F.pixel_unshuffle if inverse else F.pixel_shuffle)(x, factor)


def _reduced(losses: Tensor, count: Tensor | int, reduction: str) -> Tensor:
    reduction = one_of("none", "mean", "sum")("reduction", reduction)
    if reduction == "none":
        return losses
    return losses.sum() if reduction == "sum" else losses.sum() / count


def _class_weights(log_probs: Tensor, weight: Tensor | None) -> tuple[Tensor, int]:
    """The weighted log-probabilities, and the axis of the classes."""
    expect_dtype(log_probs, "input", FLOATS)
    expect_rank(log_probs, "input", 1, 8)
    axis = min(log_probs.ndim - 1, 1)
    if weight is None:
        return log_probs, axis
    expect_shape(weight, "weight", log_probs.shape[axis : axis + 1])
    return log_probs * weight.reshape((-1,) + (1,) * (log_probs.ndim - axis - 1)), axis


@operation("nll_loss")
def class_loss(
    log_probs: Tensor,
    target: Index,
    weight: Tensor | None,
    *,
    ignore_index: int,
    reduction: str,
    smoothing: float,
) -> Tensor:
    """The mean divides by the weights of the targets that count."""
    weighted, axis = _class_weights(log_probs, weight)
    expect_dtype(target, "target", INTEGERS)
    target = target.squeeze(axis) if target.ndim == weighted.ndim else target
    expect_shape(target, "target", weighted.shape[:axis] + weighted.shape[axis + 1 :])
    counts = target != ignore_index
    classes = checked_indices(target * counts, weighted.shape[axis])
    losses = -weighted.gather(axis, classes.unsqueeze(axis)).squeeze(axis)
    if smoothing:
        losses = (1 - smoothing) * losses - smoothing * weighted.mean(axis)
    shares = counts if weight is None else weight.take(classes) * counts
    return _reduced(losses.masked_fill(~counts, 0), shares.sum(), reduction)


@operation("cross_entropy")
def soft_class_loss(
    log_probs: Tensor, target: Tensor, weight: Tensor | None, *, reduction: str, smoothing: float
) -> Tensor:
    """The target is a probability for each class."""
    weighted, axis = _class_weights(log_probs, weight)
    expect_shape(target, "target", weighted.shape)
    target = target * (1 - smoothing) + smoothing / weighted.shape[axis]
    losses = -(weighted * target).sum(axis)
    return _reduced(losses, losses.numel(), reduction)


@operation("mse_loss or l1_loss")
def distance_loss(x: Tensor, target: Tensor, *, squared: bool, reduction: str) -> Tensor:
    gap = x - target
    losses = gap * gap if squared else gap.abs()
    return _reduced(losses, losses.numel(), reduction)
