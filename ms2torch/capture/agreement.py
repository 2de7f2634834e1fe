"""Whether two results are the same up to rounding."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ops_map.dtypes import NAMES

#: The error that rounding explains, as a share of a tensor's largest element.
TOLERANCE = {
    torch.float64: 1e-9,
    torch.complex128: 1e-9,
    torch.float32: 1e-4,
    torch.complex64: 1e-4,
    torch.float16: 1e-2,
    torch.bfloat16: 5e-2,
}
#: Rounding can tip one activation over a kink, such as ReLU's, which moves whole gradients. So
#: gradients and updates are judged by their norm, and with at least this tolerance.
KINK_TOLERANCE = 5e-3
#: A gradient that is zero in exact arithmetic is all noise. So none is judged on a scale below
#: this share of the largest one's.
NOISE_FLOOR = 1e-3


class Scale(NamedTuple):
    """How to measure one value's error."""

    #: For gradients and updates: the least root mean square that an error is a share of.
    floor: float | None = None
    #: For an updated Parameter: its value before. The error is then a share of the update.
    before: Tensor | None = None
    #: The precision of a side that was made to compute in another.
    precision: torch.dtype | None = None


class Judgement(NamedTuple):
    same: bool
    error: float = 0.0
    #: What is wrong, when that is more than the size of the error.
    note: str = ""


def _root_mean_square(values: Tensor) -> float:
    if values.element_size() < 4:
        values = values.float()
    size = float(torch.linalg.vector_norm(values))
    if not 1e-15 < size < 1e15 and values.is_floating_point():  # The squares left float32's range.
        size = float(torch.linalg.vector_norm(values.cpu().double()))
    return size / math.sqrt(max(values.numel(), 1))


def _size(values: Tensor, by_norm: bool) -> float:
    if by_norm:
        return _root_mean_square(values)
    return float(values.abs().max()) if values.numel() else 0.0


def noise_floor(values: list[Any]) -> float:
    floats = [v for v in values if isinstance(v, Tensor) and v.dtype in TOLERANCE]
    return NOISE_FLOOR * max(filter(math.isfinite, map(_root_mean_square, floats)), default=0.0)


def _tolerance(dtype: torch.dtype, scale: Scale) -> float:
    least = KINK_TOLERANCE if scale.floor is not None else 0.0
    return max(TOLERANCE[dtype], TOLERANCE[scale.precision or dtype], least)


def _unequal_specials(a: Tensor, b: Tensor) -> str:
    if count := int((a.isnan() != b.isnan()).sum()):
        return f"NaN on one side only, in {count} of {a.numel()} elements"
    if count := int(((a.isinf() | b.isinf()) & (a != b) & ~a.isnan()).sum()):
        return f"infinity on one side only, in {count} of {a.numel()} elements"
    return ""


def _error(a: Tensor, b: Tensor, scale: Scale) -> float:
    by_norm = scale.floor is not None
    difference = _size(a - b, by_norm)
    if not difference:
        return 0.0
    size = _size(a, by_norm)
    if scale.before is not None:
        # An update far below the value is mostly the rounding of their sum.
        rounding = torch.finfo(scale.precision or scale.before.dtype).eps * size
        size = max(_size(a - scale.before, True), 2 * rounding / _tolerance(a.dtype, scale))
    return difference / max(size, difference, scale.floor or 0.0)


def judge(first: object, second: object, scale: Scale = Scale()) -> Judgement:  # noqa: B008
    if not isinstance(first, Tensor) or not isinstance(second, Tensor):
        same = type(first) is type(second) and repr(first) == repr(second)
        return Judgement(
            same, float(not same), "" if same else f"{first!r:.40} against {second!r:.40}"
        )
    if first.shape != second.shape:
        return Judgement(False, 1.0, f"shape {tuple(first.shape)} against {tuple(second.shape)}")
    is_float = first.dtype in TOLERANCE and second.dtype in TOLERANCE
    if first.dtype != second.dtype and not (scale.precision and is_float):
        return Judgement(False, 1.0, f"dtype {NAMES[first.dtype]} against {NAMES[second.dtype]}")
    if not is_float:
        unequal = int((first.numpy(force=True) != second.numpy(force=True)).sum())
        note = f"{unequal} of {first.numel()} elements" if unequal else ""
        return Judgement(not unequal, unequal / max(first.numel(), 1), note)
    dtype = torch.promote_types(torch.promote_types(first.dtype, second.dtype), torch.float32)
    a, b = first.to(dtype), second.to(first.device).to(dtype)
    if scale.before is not None and scale.before.shape != a.shape:
        scale = scale._replace(before=None)
    error = _error(a, b, scale)
    if not math.isfinite(error):
        if note := _unequal_specials(a, b):
            return Judgement(False, 1.0, note)
        finite = a.isfinite()
        error = _error(a[finite], b[finite], scale._replace(before=None))
    return Judgement(error <= _tolerance(first.dtype, scale), error)


def identical(a: Tensor, b: Tensor) -> bool:
    if a.shape != b.shape or a.dtype != b.dtype or a.device != b.device:
        return False
    if torch.equal(a, b):
        return True
    # One pass shows that there is no NaN, which is unequal to itself.
    has_nan = (a.is_floating_point() or a.is_complex()) and bool(b.sum().isnan())
    return has_nan and bool(((a == b) | (a.isnan() & b.isnan())).all())


def uneven(like: Tensor) -> Tensor:
    """Weights for a sum of outputs: summed evenly, a softmax or a norm has no gradient."""
    steps = torch.arange(like.numel(), device=like.device) * 7919 % 251
    return (steps / 128 - 0.75).to(like.dtype).reshape(like.shape)
