"""Whether two results are the same up to rounding."""

from typing import Any, NamedTuple

import torch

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
#: gradients and updated Parameters are judged by their norm, and with at least this tolerance.
KINK_TOLERANCE = 5e-3
#: A gradient that is zero in exact arithmetic is all noise. So none is judged on a scale below
#: this share of the largest one's.
NOISE_FLOOR = 1e-3


class Judgement(NamedTuple):
    same: bool
    error: float = 0.0
    note: str = ""


def _wide(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.cpu().to(torch.complex128 if tensor.is_complex() else torch.float64)


def _size(values: torch.Tensor, by_norm: bool) -> float:
    values = values.abs()
    if not values.numel():
        return 0.0
    return float(values.square().mean().sqrt() if by_norm else values.max())


def noise_floor(values: list[Any]) -> float:
    tensors = [_wide(v) for v in values if isinstance(v, torch.Tensor) and v.dtype in TOLERANCE]
    return NOISE_FLOOR * max([_size(t[t.isfinite()], True) for t in tensors], default=0.0)


def judge(eager: Any, compiled: Any, floor: float | None = None) -> Judgement:
    """`floor` is given for gradients and updated Parameters, and not for outputs."""
    if not isinstance(eager, torch.Tensor) or not isinstance(compiled, torch.Tensor):
        same = type(eager) is type(compiled) and repr(eager) == repr(compiled)
        return Judgement(same, 0.0, "" if same else f"{eager!r:.40} against {compiled!r:.40}")
    if eager.shape != compiled.shape:
        return Judgement(False, 1.0, f"shape {tuple(eager.shape)} against {tuple(compiled.shape)}")
    if eager.dtype != compiled.dtype:
        return Judgement(False, 1.0, f"{NAMES[eager.dtype]} against {NAMES[compiled.dtype]}")
    if eager.dtype not in TOLERANCE:
        unequal = int((eager.cpu().numpy() != compiled.cpu().numpy()).sum())
        note = f"{unequal} of {eager.numel()} elements" if unequal else ""
        return Judgement(not unequal, unequal / max(eager.numel(), 1), note)
    a, b = _wide(eager), _wide(compiled)
    finite = a.isfinite() & b.isfinite()
    if not (finite | (a == b) | (a.isnan() & b.isnan())).all():
        return Judgement(False, 1.0, "NaN or infinity on one side only")
    a, b = a[finite], b[finite]
    by_norm = floor is not None
    scale = max(_size(a, by_norm), _size(b, by_norm), floor or 0.0)
    error = _size(a - b, by_norm) / scale if scale else 0.0
    return Judgement(error <= max(TOLERANCE[eager.dtype], KINK_TOLERANCE * by_norm), error)
