"""Clipping by value and by norm."""

from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.gradients.row_gradients import is_rows, marked, row_marks
from ms2torch.core.hints import Operand
from ms2torch.core.state import state
from ms2torch.core.tensor import Tensor
from ops_map.math import clipping

__all__ = ["clip_by_global_norm", "clip_by_norm", "clip_by_value"]


def clip_by_value(
    x: Tensor, clip_value_min: Operand | None = None, clip_value_max: Operand | None = None
) -> Any:
    if isinstance(x, (tuple, list)):
        return type(x)([clip_by_value(item, clip_value_min, clip_value_max) for item in x])
    return call(clipping.clip_by_value, x, clip_value_min, clip_value_max)


def clip_by_global_norm(x: Any, clip_norm: float = 1.0, use_norm: None = None) -> Any:
    if use_norm is not None:
        raise located(ValueError, "clip_by_global_norm: 'use_norm' must be None.")
    if isinstance(x, Tensor):
        return call(clipping.clip_by_global_norm, (x,), clip_norm)[0]
    pairs = zip(x, call(clipping.clip_by_global_norm, x, clip_norm), strict=True)
    clipped = tuple([marked(new, row_marks(old)) if is_rows(old) else new for old, new in pairs])
    return list(clipped) if isinstance(x, list) and state.graph_meaning else clipped


def clip_by_norm(
    x: object, max_norm: Tensor, norm_type: float | None = 2.0, error_if_nonfinite: bool = False
) -> Any:
    clipped = call(
        clipping.clip_by_norm,
        (x,) if isinstance(x, Tensor) else x,
        max_norm if isinstance(max_norm, Tensor) else float(max_norm),
        norm_type=2.0 if norm_type is None else float(norm_type),
        finite_only=error_if_nonfinite,
    )
    return clipped[0] if isinstance(x, Tensor) else clipped
