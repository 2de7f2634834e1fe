"""`mindspore.ops.composite`: functions that are made of several primitives."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.ops import functions as F
from ms2torch.ops import generated as P
from ops_map import composed

__all__ = [
    "batch_dot",
    "clip_by_global_norm",
    "clip_by_value",
    "count_nonzero",
    "dot",
    "repeat_elements",
    "tensor_dot",
]


def clip_by_value(x: Any, clip_value_min: Any = None, clip_value_max: Any = None) -> Any:
    if isinstance(x, (tuple, list)):
        return type(x)([clip_by_value(item, clip_value_min, clip_value_max) for item in x])
    return call(composed.clip_by_value, x, clip_value_min, clip_value_max)


def clip_by_global_norm(x: Any, clip_norm: float = 1.0, use_norm: None = None) -> Any:
    if use_norm is not None:
        raise located(ValueError, "clip_by_global_norm: 'use_norm' must be None.")
    if isinstance(x, Tensor):
        return call(composed.clip_by_global_norm, (x,), clip_norm)[0]
    clipped = call(composed.clip_by_global_norm, x, clip_norm)
    return list(clipped) if isinstance(x, list) else clipped


def count_nonzero(
    x: Any, axis: Any = (), keep_dims: bool = False, dtype: mstype.Type = mstype.int32
) -> Any:
    return F.cast(P.ReduceSum(keep_dims)(F.cast(x != 0, mstype.int64), axis), dtype)


def repeat_elements(x: Any, rep: int, axis: int = 0) -> Any:
    return call(composed.repeat_elements, x, rep, axis)


def tensor_dot(x1: Any, x2: Any, axes: Any) -> Any:
    return call(composed.tensor_dot, x1, x2, axes=axes)


def dot(input: Any, other: Any) -> Any:
    return call(composed.dot, input, other)


def batch_dot(x1: Any, x2: Any, axes: Any = None) -> Any:
    return call(composed.batch_dot, x1, x2, axes=axes)
