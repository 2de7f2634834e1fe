"""mint's activations."""

from ms2torch.core.old_keywords import also
from ms2torch.core.tensor import Tensor
from ms2torch.mint.nn import functional as F
from ms2torch.mint.nn.layer.basic import Stateless

__all__ = [
    "ELU",
    "GELU",
    "GLU",
    "SELU",
    "Hardshrink",
    "Hardsigmoid",
    "Hardswish",
    "Hardtanh",
    "LogSigmoid",
    "LogSoftmax",
    "Mish",
    "ReLU",
    "ReLU6",
    "SiLU",
    "Sigmoid",
    "Softmax",
    "Softshrink",
    "Tanh",
    "Threshold",
]


class ELU(Stateless):
    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.alpha = alpha
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return F.elu(input, alpha=self.alpha, inplace=self.inplace)


class GELU(Stateless):
    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = approximate

    def construct(self, input: Tensor) -> Tensor:
        return F.gelu(input, approximate=self.approximate)


class GLU(Stateless):
    def __init__(self, dim: int = -1) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        return F.glu(input, dim=self.dim)


class Hardshrink(Stateless):
    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def construct(self, input: Tensor) -> Tensor:
        return F.hardshrink(input, lambd=self.lambd)


class Hardsigmoid(Stateless):
    def construct(self, input: Tensor) -> Tensor:
        return F.hardsigmoid(input)


class Hardswish(Stateless):
    def construct(self, input: Tensor) -> Tensor:
        return F.hardswish(input)


class Hardtanh(Stateless):
    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__()
        self.min_val = min_val
        self.max_val = max_val
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return F.hardtanh(input, min_val=self.min_val, max_val=self.max_val, inplace=self.inplace)


class LogSigmoid(Stateless):
    def construct(self, input: Tensor) -> Tensor:
        return F.logsigmoid(input)


class LogSoftmax(Stateless):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    @also(x="input")
    def construct(self, input: Tensor) -> Tensor:
        return F.log_softmax(input, dim=self.dim)


class Mish(Stateless):
    def construct(self, input: Tensor) -> Tensor:
        return F.mish(input)


class ReLU(Stateless):
    def construct(self, input: Tensor) -> Tensor:
        return F.relu(input)


class ReLU6(Stateless):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return F.relu6(input, inplace=self.inplace)


class SELU(Stateless):
    def construct(self, input: Tensor) -> Tensor:
        return F.selu(input)


class SiLU(Stateless):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    @also(x="input")
    def construct(self, input: Tensor) -> Tensor:
        return F.silu(input, inplace=self.inplace)


class Sigmoid(Stateless):
    def construct(self, input: Tensor) -> Tensor:
        return F.sigmoid(input)


class Softmax(Stateless):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def construct(self, input: Tensor) -> Tensor:
        return F.softmax(input, dim=self.dim)


class Softshrink(Stateless):
    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def construct(self, input: Tensor) -> Tensor:
        return F.softshrink(input, lambd=self.lambd)


class Tanh(Stateless):
    def construct(self, input: Tensor) -> Tensor:
        return F.tanh(input)


class Threshold(Stateless):
    def __init__(self, threshold: float, value: float, inplace: bool = False) -> None:
        super().__init__()
        self.threshold = threshold
        self.value = value
        self.inplace = inplace

    def construct(self, input: Tensor) -> Tensor:
        return F.threshold(input, threshold=self.threshold, value=self.value, inplace=self.inplace)
