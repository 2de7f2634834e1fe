"""Activation layers."""

from typing import Annotated, Any

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located, unsupported
from ms2torch.core.hints import Activation, Ints
from ms2torch.core.old_keywords import also
from ms2torch.core.parameter import Parameter
from ms2torch.core.primitive import Primitive
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.generations import means_old
from ops_map.nn import activations
from ops_map.signatures import non_negative

__all__ = [
    "CELU", "ELU", "GELU", "GLU", "LRN", "FastGelu", "HShrink", "HSigmoid", "HSwish", "Hardtanh",
    "LeakyReLU", "LogSigmoid", "LogSoftmax", "Mish", "PReLU", "RReLU", "ReLU", "ReLU6", "SeLU",
    "SiLU", "Sigmoid", "SoftShrink", "Softmax", "Softmax2d", "Softmin", "Softsign", "Tanh",
    "Tanhshrink", "Threshold", "get_activation",
]  # fmt: skip


class ReLU(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.relu = P.ReLU()

    @also(input="x")
    def construct(self, x: Tensor) -> Tensor:
        return self.relu(x)


class Sigmoid(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.sigmoid = P.Sigmoid()

    def construct(self, x: Tensor) -> Tensor:
        return self.sigmoid(x)


class Tanh(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.tanh = P.Tanh()

    def construct(self, x: Tensor) -> Tensor:
        return self.tanh(x)


class Softmax(Cell):
    def __init__(self, axis: Any = -1) -> None:
        super().__init__()
        self.softmax = P.Softmax(axis)

    @also(input="x")
    def construct(self, x: Tensor) -> Tensor:
        return self.softmax(x)


class LogSoftmax(Cell):
    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.log_softmax = P.LogSoftmax(axis)

    def construct(self, x: Tensor) -> Tensor:
        return self.log_softmax(x)


class ReLU6(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.relu6 = P.ReLU6()

    def construct(self, x: Tensor) -> Tensor:
        return self.relu6(x)


class FastGelu(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.fast_gelu = P.FastGeLU()

    def construct(self, x: Tensor) -> Tensor:
        return self.fast_gelu(x)


class HSwish(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.hswish = P.HSwish()

    @also(input="x")
    def construct(self, x: Tensor) -> Tensor:
        return self.hswish(x)


class HSigmoid(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.hsigmoid = P.HSigmoid()

    @also(input="x")
    def construct(self, x: Tensor) -> Tensor:
        return self.hsigmoid(x)


class ELU(Cell):
    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.elu = P.Elu(alpha)

    def construct(self, x: Tensor) -> Tensor:
        return self.elu(x)


class GELU(Cell):
    """The tanh approximation unless `approximate` is False."""

    #: A pickle may have none of its own.
    gelu = P.GeLU()

    def __init__(self, approximate: bool = True) -> None:
        super().__init__()
        if not isinstance(approximate, bool):
            raise located(TypeError, f"GELU: 'approximate' must be bool, not {approximate!r}.")
        self.approximate, self.gelu = approximate, P.GeLU()

    def construct(self, x: Tensor) -> Tensor:
        return self.gelu(x) if self.approximate else call(activations.exact_gelu, x)


class LeakyReLU(Cell):
    def __init__(self, alpha: float = 0.2) -> None:
        super().__init__()
        if isinstance(alpha, bool) or not isinstance(alpha, (int, float)):
            raise located(TypeError, f"LeakyReLU: 'alpha' must be float or int, not {alpha!r}.")
        self.alpha = alpha

    def construct(self, x: Tensor) -> Tensor:
        return call(activations.leaky_relu, x, alpha=self.alpha)


class LogSigmoid(Cell):
    def construct(self, input_x: Tensor) -> Tensor:
        return call(activations.log_sigmoid, input_x)


class SeLU(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.selu = P.SeLU()

    def construct(self, input_x: Tensor) -> Tensor:
        return self.selu(input_x)


class Softsign(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.softsign = P.Softsign()

    def construct(self, x: Tensor) -> Tensor:
        return self.softsign(x)


class Mish(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.mish = P.Mish()

    def construct(self, input_x: Tensor) -> Tensor:
        return self.mish(input_x)


class SiLU(Cell):
    silu = P.SiLU()

    def __init__(self) -> None:
        super().__init__()
        self.silu = P.SiLU()

    def construct(self, x: Tensor) -> Tensor:
        return self.silu(x)


class Tanhshrink(Cell):
    def construct(self, x: Tensor) -> Tensor:
        return x - call(activations.tanh, x)


class Softmin(Cell):
    def __init__(self, axis: Ints = -1) -> None:
        super().__init__()
        self.axis = axis

    def construct(self, x: Tensor) -> Tensor:
        return call(activations.softmax, -x, axis=self.axis)


class Softmax2d(Cell):
    def construct(self, x: Tensor) -> Tensor:
        if x.ndim not in (3, 4):
            raise located(ValueError, f"Softmax2d needs 3 or 4 axes, but the input is {x.shape}.")
        return call(activations.softmax, x, axis=-3)


class GLU(Cell):
    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.dim, self.split, self.sigmoid = axis, P.Split(axis, 2), P.Sigmoid()

    def construct(self, x: Tensor) -> Tensor:
        values, gates = self.split(x)
        return values * self.sigmoid(gates)


class CELU(Cell):
    def __init__(self, alpha: float = 1.0) -> None:
        super().__init__()
        self.alpha = argument(self, "alpha", alpha, float)
        if alpha == 0:
            raise located(ValueError, "CELU: 'alpha' divides the input, so it cannot be 0.")

    def construct(self, x: Tensor) -> Tensor:
        return call(activations.celu, x, alpha=self.alpha)


class Hardtanh(Cell):
    def __init__(self, min_val: float = -1.0, max_val: float = 1.0) -> None:
        super().__init__()
        self.min_val = argument(self, "min_val", min_val, float)
        self.max_val = argument(self, "max_val", max_val, float)
        if min_val >= max_val:
            raise located(
                ValueError, f"Hardtanh: 'min_val' must be below {max_val}, but is {min_val}."
            )

    def construct(self, x: Tensor) -> Tensor:
        return call(activations.hardtanh, x, min_val=self.min_val, max_val=self.max_val)


class Threshold(Cell):
    def __init__(self, threshold: float, value: float) -> None:
        super().__init__()
        self.threshold = argument(self, "threshold", threshold, float)
        self.value = argument(self, "value", value, float)

    def construct(self, input_x: Tensor) -> Tensor:
        return call(activations.threshold, input_x, threshold=self.threshold, value=self.value)


class SoftShrink(Cell):
    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = argument(self, "lambd", lambd, Annotated[float, non_negative])

    def construct(self, input: Tensor) -> Tensor:
        return call(activations.soft_shrink, input, lambd=self.lambd)


class HShrink(Cell):
    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = argument(self, "lambd", lambd, float)

    def construct(self, input: Tensor) -> Tensor:
        return call(activations.hard_shrink, input, lambd=self.lambd)


class RReLU(Cell):
    def __init__(self, lower: float = 1 / 8, upper: float = 1 / 3) -> None:
        super().__init__()
        self.lower = argument(self, "lower", lower, float)
        self.upper = argument(self, "upper", upper, float)
        if lower > upper:
            raise located(ValueError, f"RReLU: 'lower' must be at most {upper}, but is {lower}.")

    def construct(self, x: Tensor) -> Any:
        slopes = {"lower": self.lower, "upper": self.upper}
        return call(activations.randomized_relu, x, training=self.training, **slopes)


class LRN(Cell):
    def __init__(
        self,
        depth_radius: int = 5,
        bias: float = 1.0,
        alpha: float = 1.0,
        beta: float = 0.5,
        norm_region: str = "ACROSS_CHANNELS",
    ) -> None:
        super().__init__()
        self.lrn_op = P.LRN(depth_radius, bias, alpha, beta, norm_region)

    def construct(self, input_x: Tensor) -> Tensor:
        return self.lrn_op(input_x)


def _slopes(channel: int, w: object) -> Tensor:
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

    def __init__(self, channel: int = 1, w: object = 0.25) -> None:
        super().__init__()
        # Checkpoint keys end in ".w", so this cannot become torch's "weight".
        self.w = Parameter(_slopes(channel, w), name="a")
        self.prelu = P.PReLU()
        self.relu = P.ReLU()
        self.assign = P.Assign()

    def construct(self, x: Tensor) -> Tensor:
        if not means_old("prelu_slope"):
            return self.prelu(x, self.w)
        slopes = self.relu(self.w)
        if self.training:
            self.assign(self.w, slopes)
        return self.prelu(x, slopes)


_BY_NAME: dict[str, type[Cell]] = {
    name.lower(): globals()[name] for name in __all__ if name[0].isupper()
}
_BY_NAME["fast_gelu"] = _BY_NAME.pop("fastgelu")


def get_activation(name: str | None, prim_name: str | None = None) -> Cell | None:
    if name is None:
        return None
    if name not in _BY_NAME:
        raise unsupported(KeyError, "activation", str(name), _BY_NAME)
    return _BY_NAME[name]()


def as_activation(layer: Cell, activation: Activation | None) -> Any:
    """A layer's `activation` argument as something to call, or None."""
    argument(layer, "activation", activation, str | Cell | Primitive | None)
    return get_activation(activation) if isinstance(activation, str) else activation
