"""`mindspore.common.initializer`. Draws come from NumPy's global generator, as in MindSpore."""

import math
import numbers
from typing import Any

import numpy as np
import torch

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located, unsupported
from ms2torch.core.tensor import Tensor
from ops_map.generations import is_before, means_old

__all__ = [
    "Constant",
    "HeNormal",
    "HeUniform",
    "Initializer",
    "Normal",
    "One",
    "TruncatedNormal",
    "Uniform",
    "XavierNormal",
    "XavierUniform",
    "Zero",
    "_assignment",
    "_calculate_fan_in_and_fan_out",
    "_calculate_gain",
    "initializer",
]


class Initializer:
    """Subclasses fill an array in `_initialize`."""

    seed: int | None = None

    def __init__(self, **kwargs: Any) -> None:
        self._kwargs = kwargs
        vars(self).update(kwargs)

    def _initialize(self, arr: np.ndarray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _initialize(arr).")

    def __call__(self, arr: np.ndarray) -> None:
        self._initialize(arr)

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(np.random.randint(2**31) if self.seed is None else self.seed)

    def _uniform(self, arr: np.ndarray, bound: float) -> None:
        arr[...] = (self._generator().random(arr.shape, np.float32) * 2 - 1) * bound

    def _normal(self, arr: np.ndarray, sigma: float, mean: float = 0.0) -> None:
        arr[...] = self._generator().standard_normal(arr.shape, np.float32) * sigma + mean


def _assignment(arr: np.ndarray, num: Any) -> np.ndarray:
    arr[...] = num
    return arr


def _calculate_fan_in_and_fan_out(shape: Any) -> tuple[int, int]:
    if len(shape) < 2:
        raise located(ValueError, f"a fan needs at least 2 axes, but the shape is {tuple(shape)}.")
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    if nonlinearity in ("linear", "sigmoid") or nonlinearity.startswith("conv"):
        return 1.0
    slope = 0.01 if param is None else param
    gains = {"tanh": 5 / 3, "relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + slope**2))}
    if nonlinearity not in gains:
        raise located(ValueError, f"there is no gain for the nonlinearity {nonlinearity!r}.")
    return gains[nonlinearity]


class Constant(Initializer):
    value: Any

    def __init__(self, value: Any) -> None:
        super().__init__(value=value)

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = self.value


class Zero(Constant):
    def __init__(self) -> None:
        super().__init__(0)


class One(Constant):
    def __init__(self) -> None:
        super().__init__(1)


class Uniform(Initializer):
    scale: float

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)

    def _initialize(self, arr: np.ndarray) -> None:
        self._uniform(arr, self.scale)


class Normal(Initializer):
    sigma: float
    mean: float

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        super().__init__(sigma=sigma, mean=mean)

    def _initialize(self, arr: np.ndarray) -> None:
        self._normal(arr, self.sigma, self.mean)


class TruncatedNormal(Initializer):
    sigma: float
    mean: float
    a: float
    b: float

    def __init__(
        self, sigma: float = 0.01, mean: float = 0.0, a: float = -2.0, b: float = 2.0
    ) -> None:
        if sigma != 1 and (mean, a, b) == (0, -2, 2) and means_old("truncated_normal"):
            a, b = a * sigma, b * sigma
        super().__init__(sigma=sigma, mean=mean, a=a, b=b)

    def _initialize(self, arr: np.ndarray) -> None:
        draws = torch.empty(arr.shape, dtype=torch.float64, device="cpu")
        generator = torch.Generator().manual_seed(int(self._generator().integers(2**63)))
        torch.nn.init.trunc_normal_(draws, self.mean, self.sigma, self.a, self.b, generator)
        arr[...] = draws.numpy()


class _Xavier(Initializer):
    gain: float

    def __init__(self, gain: float = 1) -> None:
        super().__init__(gain=gain)

    def _sigma(self, arr: np.ndarray) -> float:
        return self.gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(arr.shape)))


class XavierUniform(_Xavier):
    def _initialize(self, arr: np.ndarray) -> None:
        self._uniform(arr, math.sqrt(3) * self._sigma(arr))


class XavierNormal(_Xavier):
    def _initialize(self, arr: np.ndarray) -> None:
        self._normal(arr, self._sigma(arr))


class _He(Initializer):
    negative_slope: float
    mode: str
    nonlinearity: str

    def __init__(
        self, negative_slope: float = 0, mode: str = "fan_in", nonlinearity: str = "leaky_relu"
    ) -> None:
        super().__init__(negative_slope=negative_slope, mode=mode, nonlinearity=nonlinearity)

    def _sigma(self, arr: np.ndarray) -> float:
        if self.mode.lower() not in ("fan_in", "fan_out"):
            raise located(ValueError, f"'mode' must be 'fan_in' or 'fan_out', not {self.mode!r}.")
        fan = _calculate_fan_in_and_fan_out(arr.shape)[self.mode.lower() == "fan_out"]
        return _calculate_gain(self.nonlinearity, self.negative_slope) / math.sqrt(fan)


class HeUniform(_He):
    def _initialize(self, arr: np.ndarray) -> None:
        self._uniform(arr, math.sqrt(3) * self._sigma(arr))


class HeNormal(_He):
    def _initialize(self, arr: np.ndarray) -> None:
        self._normal(arr, self._sigma(arr))


_BY_NAME: dict[str, Any] = {
    "zeros": Zero,
    "ones": One,
    **{
        kind.__name__.lower(): kind
        for kind in (Zero, One, Uniform, Normal, TruncatedNormal, XavierUniform, XavierNormal)
        + (HeUniform, HeNormal)
    },
}


def initializer(init: Any, shape: Any = None, dtype: mstype.Type = mstype.float32) -> Tensor:
    """A Tensor filled by `init`: an Initializer, its name, a number, or a Tensor of that shape."""
    if shape is not None:
        shape = tuple(shape) if isinstance(shape, (tuple, list)) else (shape,)
    if isinstance(init, Tensor):
        if shape is not None and init.shape != shape:
            raise located(
                ValueError, f"initializer: the Tensor has shape {init.shape}, not {shape}."
            )
        return init
    if isinstance(init, str):
        key = init.lower().replace("_", "")
        if key not in _BY_NAME:
            raise unsupported(ValueError, "initializer", init, _BY_NAME)
        init = _BY_NAME[key]()
    elif isinstance(init, numbers.Number):
        init = Constant(init)
    elif not isinstance(init, Initializer):
        raise located(
            TypeError,
            f"initializer: 'init' must be a Tensor, number, name or Initializer, not {init!r}.",
        )
    if shape is None or not all(isinstance(n, (int, np.integer)) and n > 0 for n in shape):
        raise located(ValueError, f"initializer: 'shape' must hold positive ints, not {shape}.")
    return Tensor(dtype=dtype, shape=shape, init=init)


def layer_defaults(weight_init: Any, bias_init: Any, fan_in: int) -> tuple[Any, Any]:
    """The initializers of a Dense or convolution layer, where it was given None."""
    old = means_old("layer_init") if weight_init is None else is_before("layer_init")
    if weight_init is None:
        weight_init = "normal" if old else HeUniform(math.sqrt(5))
    if bias_init is None:
        bias_init = "zeros" if old else Uniform(1 / math.sqrt(fan_in))
    return weight_init, bias_init
