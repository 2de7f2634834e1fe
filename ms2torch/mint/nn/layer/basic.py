"""mint's dropout and reshaping layers, and the base of those that have no Parameters."""

import inspect

from ms2torch.core.cell import Cell
from ms2torch.core.hints import Sizes
from ms2torch.core.tensor import Tensor
from ms2torch.mint.nn import functional as F

__all__ = ["Dropout", "Dropout2d", "Flatten", "Fold", "Identity", "Unfold"]


class Stateless(Cell):
    def __init__(self) -> None:
        super().__init__()

    def extend_repr(self) -> str:
        names = inspect.signature(self.__init__).parameters  # type: ignore[misc]
        return ", ".join(f"{n}={getattr(self, n)}" for n in names if hasattr(self, n))


class Identity(Cell):
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    def construct(self, input: Tensor) -> Tensor:
        return input


class Dropout(Stateless):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p = p
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return F.dropout(input, p=self.p, inplace=self.inplace, training=self.training)


class Dropout2d(Stateless):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p = p
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return F.dropout2d(input, p=self.p, inplace=self.inplace, training=self.training)


class Flatten(Stateless):
    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim = start_dim
        self.end_dim = end_dim

    def construct(self, input: Tensor) -> Tensor:
        return F.flatten(input, start_dim=self.start_dim, end_dim=self.end_dim)


class Fold(Stateless):
    def __init__(
        self,
        output_size: Sizes,
        kernel_size: Sizes,
        dilation: Sizes = 1,
        padding: Sizes = 0,
        stride: Sizes = 1,
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.kernel_size = kernel_size
        self.dilation = dilation
        self.padding = padding
        self.stride = stride

    def construct(self, input: Tensor) -> Tensor:
        return F.fold(
            input,
            output_size=self.output_size,
            kernel_size=self.kernel_size,
            dilation=self.dilation,
            padding=self.padding,
            stride=self.stride,
        )


class Unfold(Stateless):
    def __init__(
        self, kernel_size: Sizes, dilation: Sizes = 1, padding: Sizes = 0, stride: Sizes = 1
    ) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.dilation = dilation
        self.padding = padding
        self.stride = stride

    def construct(self, input: Tensor) -> Tensor:
        return F.unfold(
            input,
            kernel_size=self.kernel_size,
            dilation=self.dilation,
            padding=self.padding,
            stride=self.stride,
        )
