"""The Stack primitives, which share stacks of Tensors by number."""

from collections.abc import Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor
from ops_map.signatures import Axes

_stacks: dict[int, list[Tensor]] = {}


class _OnStack(Primitive):
    def __init__(self, index: int = 1) -> None:
        super().__init__(type(self).__name__)
        self.index = argument(self, "index", index, int)

    def _stack(self) -> list[Tensor]:
        if self.index not in _stacks:
            raise located(
                RuntimeError,
                f"{self.name}: there is no stack {self.index}.\nMake it with StackInit first.",
            )
        return _stacks[self.index]


class StackInit(_OnStack):
    def __call__(self) -> None:
        _stacks[self.index] = []


class StackPush(_OnStack):
    def __call__(self, input: Tensor) -> None:
        if not isinstance(input, Tensor):
            argument(self, "input", input, Tensor)
        self._stack().append(input.copy())


class StackPop(_OnStack):
    def __init__(
        self, index: int = 1, shape: Sequence[int] = (1,), dtype: mstype.Type = mstype.float32
    ) -> None:
        super().__init__(index)
        self.shape = argument(self, "shape", shape, Axes)
        self.dtype = dtype

    def __call__(self) -> Any:
        stack = self._stack()
        if not stack:
            raise located(RuntimeError, f"StackPop: stack {self.index} is empty.")
        top = stack[-1]
        if top.shape != self.shape or top.dtype != self.dtype:
            raise located(
                ValueError,
                f"StackPop: the top is {top.dtype} of shape {top.shape}, "
                f"not {self.dtype} of shape {self.shape}.",
            )
        return stack.pop()


class StackDestroy(_OnStack):
    def __call__(self) -> None:
        self._stack().clear()
        del _stacks[self.index]
