"""Everything in `mindspore.dtype`: more than the top of `mindspore` takes from it."""

from ms2torch.core.dtype import *  # noqa: F403
from ms2torch.core.dtype import (  # noqa: F401
    BFloat,
    Bool,
    Complex,
    Dict,
    Ellipsis_,
    Float,
    FunctionType,
    List,
    NoneType,
    Number,
    Slice,
    String,
    Tuple,
    UInt,
    coo_tensor,
    function,
    function_type,
    implicit_conversion_seq,
    index_slices,
    none_type,
    sparse_tensor,
    type_type,
)  # fmt: skip
