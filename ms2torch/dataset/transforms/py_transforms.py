"""`transforms.py_transforms`."""

from ms2torch.dataset.transforms import composing
from ms2torch.dataset.transforms.columns import OneHotOp
from ms2torch.dataset.transforms.composing import (
    PyTensorOperation,
    RandomApply,
    RandomChoice,
    RandomOrder,
    not_random,
)

__all__ = [
    "Compose",
    "OneHotOp",
    "PyTensorOperation",
    "RandomApply",
    "RandomChoice",
    "RandomOrder",
    "not_random",
]


class Compose(composing.Compose):
    _gives_tuple = True
