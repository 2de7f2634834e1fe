"""What `Cell.to_float` casts.

Parameters keep their dtype. They are cast as each operation reads them, so a write to one, and its
gradient, stay in full precision.
"""

from typing import Any, NamedTuple

import torch

from ms2torch.core.hardware import residence
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase, map_tensors, wrap_host, wrap_tensor
from ops_map.registry import Spec

FLAGS = {"fp16": torch.float16, "fp32": torch.float32, "bf16": torch.bfloat16}

#: These change a dtype or read a value, and are no arithmetic.
EXEMPT = ("Cast", "Identity")


class Precision(NamedTuple):
    dtype: torch.dtype
    #: Every float input of every operation is cast, and not only Parameters and `constants`.
    everything: bool
    constants: tuple[TensorBase, ...]


def cast_floats(value: object, dtype: torch.dtype) -> Any:
    """`value`, with the float Tensors in it cast to `dtype`."""
    return map_tensors(lambda tensor: _cast(tensor, dtype), value)


def _cast_slices(tensor: TensorBase, dtype: torch.dtype) -> Any:
    """None unless it is sharded."""
    if not residence.is_spread(tensor):
        return None
    if not (spread := residence.nearest(tensor)).is_floating_point() or spread.dtype == dtype:
        return tensor
    twin = wrap_host(spread.to(dtype))
    twin._cast_from = tensor if tensor._is_parameter else tensor._cast_from
    return twin


def _cast(tensor: TensorBase, dtype: torch.dtype) -> Any:
    if (sharded := _cast_slices(tensor, dtype)) is not None:
        return sharded
    if tensor._t.dtype == dtype or not tensor._t.is_floating_point():
        return tensor
    return wrap_tensor(tensor._t.to(dtype))


def cast_operands(spec: Spec, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """The inputs of an operation inside a Cell that was given a precision."""
    precision = state.precision
    if precision is None or spec.name in EXEMPT or 0 in spec.written:
        return args
    if not isinstance(precision, Precision):
        return precision.cast(spec, args)

    def cast(tensor: TensorBase) -> Any:
        chosen = (
            precision.everything
            or tensor._is_parameter
            or any(tensor is constant for constant in precision.constants)
        )
        return _cast(tensor, precision.dtype) if chosen else tensor

    # A normalization keeps its scale and bias in the precision of the statistics that it updates.
    positions = (0,) if spec.written else spec.values
    return tuple([map_tensors(cast, a) if i in positions else a for i, a in enumerate(args)])
