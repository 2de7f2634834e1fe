"""What a program's own Primitive uses to declare its inputs and to infer its shapes."""

import enum
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ms2torch.core.errors import located

sig_rw = enum.Enum("sig_rw", "RW_READ RW_WRITE RW_REF RW_EMPTY_DEFAULT_VALUE")
sig_kind = enum.Enum(
    "sig_kind",
    "KIND_POSITIONAL_KEYWORD KIND_VAR_POSITIONAL KIND_KEYWORD_ONLY KIND_VAR_KEYWARD "
    "KIND_EMPTY_DEFAULT_VALUE",
)
sig_dtype = enum.Enum("sig_dtype", "T T1 T2 T3 T4 T5 T6 T7 T8 T9 T_EMPTY_DEFAULT_VALUE")


class Signature(NamedTuple):
    """One input, for MindSpore's compiler. A `__call__` gets its inputs as they were given."""

    name: str = "var"
    rw: sig_rw = sig_rw.RW_READ
    kind: sig_kind = sig_kind.KIND_POSITIONAL_KEYWORD
    default: Any = sig_kind.KIND_EMPTY_DEFAULT_VALUE
    dtype: sig_dtype = sig_dtype.T_EMPTY_DEFAULT_VALUE


make_sig = Signature


def get_broadcast_shape(
    x_shape: Sequence[int], y_shape: Sequence[int], prim_name: str
) -> list[int]:
    try:
        return list(np.broadcast_shapes(tuple(x_shape), tuple(y_shape)))
    except ValueError:
        raise located(
            ValueError, f"{prim_name}: the shapes {x_shape} and {y_shape} do not broadcast."
        ) from None


def generate_shape_index(
    out_shape: Sequence[int], indices_shape: Sequence[int], axis: int
) -> tuple[int, ...]:
    """The permutation of a Gather's output that brings the axes of the indices to the front."""
    axes, count = range(len(out_shape)), len(indices_shape)
    picked = axes[axis % (len(axes) - count + 1) :][:count]
    return (*picked, *[other for other in axes if other not in picked])
