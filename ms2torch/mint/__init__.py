"""`mindspore.mint`: MindSpore's copy of PyTorch's interface."""

import typing as _typing

from ms2torch.mint.generated import *
from ms2torch.mint.tensor_func import *
from ms2torch.ops import (
    abs,
    bitwise_and,
    bitwise_or,
    bitwise_xor,
    cross,
    div,
    divide,
    einsum,
    eq,
    floor_divide,
    fmod,
    ge,
    greater,
    greater_equal,
    gt,
    imag,
    isfinite,
    isinf,
    le,
    less,
    less_equal,
    logical_and,
    logical_not,
    logical_or,
    lt,
    matmul,
    maximum,
    minimum,
    mm,
    mul,
    ne,
    neg,
    negative,
    not_equal,
    pow,
    remainder,
    square,
)
from ms2torch.ops import cdist as cdist_

if _typing.TYPE_CHECKING:  # They load on first use.
    from ms2torch.mint import linalg, nn
