"""Tensors that have a shape and a dtype, and no values. They describe the inputs of a graph."""

from collections.abc import Sequence
from types import NoneType
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.symbols import Symbol
from ms2torch.core.tensor import Tensor

ANY_SIZE, ANY_RANK = -1, -2


class Placeholder(Tensor):
    """Made by `Tensor(shape=[None, 3], dtype=...)`, or as 1.x's `MetaTensor(dtype, shape)`."""

    __slots__ = ()

    _has_values = False

    def __init__(self, dtype: mstype.Type, shape: Sequence[int | None] | None) -> None:
        sizes = (ANY_RANK,) if shape is None else shape
        self._shape = tuple(
            [ANY_SIZE if isinstance(size, (NoneType, Symbol)) else size for size in sizes]
        )
        self._dtype = dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> mstype.Type:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def _t(self) -> Any:  # type: ignore[override]
        raise located(
            ValueError,
            f"{self!r} is a placeholder, and has no values.\n"
            "It is for set_inputs and input_signature; compute with a real Tensor.",
        )

    def __repr__(self) -> str:
        return f"Tensor(shape={list(self._shape)}, dtype={self._dtype}, value= )"

    __str__ = __repr__

    def __reduce__(self) -> Any:
        return Placeholder, (self._dtype, self._shape)


def _fits(shape: tuple[int, ...], pattern: tuple[int, ...]) -> bool:
    if pattern == (ANY_RANK,):
        return True
    pairs = zip(shape, pattern, strict=False)
    return len(shape) == len(pattern) and all(want in (ANY_SIZE, size) for size, want in pairs)


def check_signature(signature: object, args: tuple[Any, ...]) -> None:
    """Each Tensor of `input_signature` describes one argument. A method's Cell has none."""
    patterns = signature if isinstance(signature, (tuple, list)) else (signature,)
    for pattern, arg in zip(reversed(patterns), reversed(args), strict=False):
        if not (isinstance(pattern, Tensor) and isinstance(arg, Tensor)):
            continue
        if arg.dtype != pattern.dtype or not _fits(arg.shape, pattern.shape):
            raise located(
                ValueError,
                f"input_signature asks for {pattern.dtype} of shape {pattern.shape}, but the "
                f"argument is {arg.dtype} of shape {arg.shape}.",
            )
