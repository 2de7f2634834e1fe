"""Activation layers."""

from typing import Any

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located, unsupported
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map import activations
from ops_map.generations import means_old

__all__ = [
    "ELU",
    "GELU",
    "FastGelu",
    "HSigmoid",
    "HSwish",
    "LeakyReLU",
    "LogSigmoid",
    "LogSoftmax",
    "PReLU",
    "ReLU",
    "ReLU6",
    "Sigmoid",
    "Softmax",
    "Tanh",
    "get_activation",
]


class ReLU(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.relu = P.ReLU()

    def construct(self, x: Any) -> Any:
        return self.relu(x)


class Sigmoid(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.sigmoid = P.Sigmoid()

    def construct(self, x: Any) -> Any:
        return self.sigmoid(x)


class Tanh(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.tanh = P.Tanh()

    def construct(self, x: Any) -> Any:
        return self.tanh(x)


class Softmax(Cell):
    def __init__(self, axis: Any = -1) -> None:
        super().__init__()
        self.softmax = P.Softmax(axis)

    def construct(self, x: Any) -> Any:
        return self.softmax(x)


class LogSoftmax(Cell):
    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.log_softmax = P.LogSoftmax(axis)

    def construct(self, x: Any) -> Any:
        return self.log_softmax(x)


class ReLU6(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.relu6 = P.ReLU6()

    def construct(self, x: Any) -> Any:
        return self.relu6(x)


class FastGelu(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fast_gelu = P.FastGeLU()

    def construct(self, x: Any) -> Any:
        return self.fast_gelu(x)


class HSwish(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.hswish = P.HSwish()

    def construct(self, x: Any) -> Any:
        return self.hswish(x)


class HSigmoid(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.hsigmoid = P.HSigmoid()

    def construct(self, x: Any) -> Any:
        return self.hsigmoid(x)


class ELU(Cell):
    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.elu = P.Elu(alpha)

    def construct(self, x: Any) -> Any:
        return self.elu(x)


class GELU(Cell):
    """The tanh approximation unless `approximate` is False."""

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        if not isinstance(approximate, bool):
            raise located(TypeError, f"GELU: 'approximate' must be bool, not {approximate!r}.")
        self.approximate = approximate

    def construct(self, x: Any) -> Any:
        return call(activations.gelu if self.approximate else activations.exact_gelu, x)


class LeakyReLU(Cell):
    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        if isinstance(alpha, bool) or not isinstance(alpha, (int, float)):
            raise located(TypeError, f"LeakyReLU: 'alpha' must be float or int, not {alpha!r}.")
        self.alpha = alpha

    def construct(self, x: Any) -> Any:
        return call(activations.leaky_relu, x, alpha=self.alpha)


class LogSigmoid(Cell):
    def construct(self, input_x: Any) -> Any:
        return call(activations.log_sigmoid, input_x)


def _slopes(channel: int, w: Any) -> Tensor:
    if isinstance(channel, bool) or not isinstance(channel, int):
        raise located(TypeError, f"PReLU: 'channel' must be int, not {channel!r}.")
    if channel <= 0:
        raise located(ValueError, f"PReLU: 'channel' must be positive, but is {channel}.")
    if isinstance(w, (float, np.float32)):
        w = [w] * channel
    if isinstance(w, list):
        if not all(isinstance(slope, (float, np.float32)) for slope in w):
            raise located(ValueError, f"PReLU: 'w' must hold floats, but is {w!r}.")
        w = Tensor(np.array(w, np.float32))
    if not isinstance(w, Tensor):
        raise located(TypeError, f"PReLU: 'w' must be a float, a list or a Tensor, not {w!r}.")
    if w.dtype not in (mstype.float16, mstype.float32) or w.shape != (channel,):
        raise located(
            ValueError,
            f"PReLU: 'w' must be Float16 or Float32 of shape ({channel},), "
            f"not {w.dtype} of shape {w.shape}.",
        )
    return w


class PReLU(Cell):
    """Before 2.0 a negative slope counts as 0, and training also stores it as 0."""

    def __init__(self, channel: int = 1, w: Any = 0.25) -> None:
        super().__init__()
        # Checkpoint keys end in ".w", so this cannot become torch's "weight".
        self.w = Parameter(_slopes(channel, w), name="a")
        self.prelu = P.PReLU()
        self.relu = P.ReLU()
        self.assign = P.Assign()

    def construct(self, x: Any) -> Any:
        if not means_old("prelu_slope"):
            return self.prelu(x, self.w)
        slopes = self.relu(self.w)
        if self.training:
            self.assign(self.w, slopes)
        return self.prelu(x, slopes)


_BY_NAME: dict[str, type[Cell]] = {
    "elu": ELU,
    "fast_gelu": FastGelu,
    "gelu": GELU,
    "hsigmoid": HSigmoid,
    "hswish": HSwish,
    "leakyrelu": LeakyReLU,
    "logsigmoid": LogSigmoid,
    "logsoftmax": LogSoftmax,
    "prelu": PReLU,
    "relu": ReLU,
    "relu6": ReLU6,
    "sigmoid": Sigmoid,
    "softmax": Softmax,
    "tanh": Tanh,
}


def get_activation(name: str | None, prim_name: str | None = None) -> Cell | None:
    if name is None:
        return None
    if name not in _BY_NAME:
        raise unsupported(KeyError, "activation", str(name), _BY_NAME)
    return _BY_NAME[name]()
