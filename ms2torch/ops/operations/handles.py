"""Objects that primitives keep between calls, and that programs refer to by a number."""

import itertools
from typing import Generic, TypeVar

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.hints import Int
from ms2torch.core.tensor import Tensor
from ops_map.torch_private import leave_graph

Kept = TypeVar("Kept")


class Handles(Generic[Kept]):
    """Using one ends a graph."""

    def __init__(self, kind: str) -> None:
        self._kind, self._numbers = kind, itertools.count()
        self._kept: dict[int, Kept] = {}

    def open(self, kept: Kept) -> Tensor:
        leave_graph()
        number = next(self._numbers)
        self._kept[number] = kept
        return Tensor(number, mstype.int64)

    def __getitem__(self, handle: Int) -> Kept:
        leave_graph()
        if int(handle) not in self._kept:
            raise located(RuntimeError, f"there is no {self._kind} with the handle {int(handle)}.")
        return self._kept[int(handle)]

    def close(self, handle: Int) -> None:
        self[handle]
        del self._kept[int(handle)]
