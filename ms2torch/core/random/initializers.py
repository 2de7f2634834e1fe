"""`mindspore.common.initializer`. Draws come from NumPy's global generator, as in MindSpore."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import numpy as np
import torch

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.errors import located, unsupported
from ms2torch.core.tensor import Tensor
from ops_map.generations import is_before, means_old
from ops_map.signatures import non_negative, positive

if TYPE_CHECKING:
    from ms2torch.core.hints import Init, Ints

__all__ = [
    "_INITIALIZER_ALIAS", "Constant", "Dirac", "HeNormal", "HeUniform", "Identity", "Initializer",
    "Normal", "One", "Orthogonal", "Sparse", "TruncatedNormal", "Uniform", "VarianceScaling",
    "XavierNormal", "XavierUniform", "Zero", "_assignment", "_calculate_correct_fan",
    "_calculate_fan_in_and_fan_out", "_calculate_gain", "_calculate_in_and_out",
    "_init_random_normal", "_init_random_uniform", "_init_truncated_normal", "_register",
    "initializer", "random_normal",
]  # fmt: skip


Kind = TypeVar("Kind", bound=type)

#: The initializers that can be asked for by name.
_INITIALIZER_ALIAS: dict[str, Any] = {}
#: The standard deviation of a standard normal that is cut at -2 and 2.
_TRUNCATED_SIGMA = 0.8796256610342398


def _register(*aliases: str) -> Callable[[Kind], Kind]:
    """Name a class by its own name in lower case, and by `aliases`. A taken name is kept."""

    def register(kind: Kind) -> Kind:
        for name in (kind.__name__.lower(), *aliases):
            _INITIALIZER_ALIAS.setdefault(name, kind)
        return kind

    return register


class Initializer:
    """Subclasses fill an array in `_initialize`."""

    _seed: int | None = None

    def __init__(self, **kwargs: object) -> None:
        self._kwargs = kwargs
        vars(self).update(kwargs)

    @property
    def seed(self) -> Any:
        """Set as an int, and read as the two seeds that `random_normal` takes."""
        return (np.random.randint(2**31) if self._seed is None else self._seed + 1), 0

    @seed.setter
    def seed(self, seed: int | None) -> None:
        self._seed = seed

    def _initialize(self, arr: np.ndarray) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define _initialize(arr).")

    def __call__(self, arr: np.ndarray) -> None:
        self._initialize(arr)

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(np.random.randint(2**31) if self._seed is None else self._seed)

    def _torch_generator(self) -> torch.Generator:
        return torch.Generator().manual_seed(int(self._generator().integers(2**63)))

    def _uniform(self, arr: np.ndarray, bound: float) -> None:
        arr[...] = (self._generator().random(arr.shape, np.float32) * 2 - 1) * bound

    def _normal(self, arr: np.ndarray, sigma: float, mean: float = 0.0) -> None:
        argument(self, "sigma", float(sigma), Annotated[float, non_negative])
        arr[...] = self._generator().standard_normal(arr.shape, np.float32) * sigma + mean

    def _truncated(self, arr: np.ndarray, sigma: float, mean: float, a: float, b: float) -> None:
        argument(self, "sigma", float(sigma), Annotated[float, positive])
        draws = torch.empty(arr.shape, dtype=torch.float64, device="cpu")
        torch.nn.init.trunc_normal_(draws, mean, sigma, a, b, self._torch_generator())
        arr[...] = draws.numpy()

    def _expect_rank(self, arr: np.ndarray, *ranks: int) -> None:
        if arr.ndim not in ranks:
            wanted = " or ".join(map(str, ranks))
            raise located(
                ValueError, f"{type(self).__name__} needs {wanted} axes, not shape {arr.shape}."
            )


def _drawn(init: Initializer, shape: Any) -> np.ndarray:
    arr = np.empty(shape, np.float32)
    init(arr)
    return arr


def _init_random_normal(mean: float, sigma: float, shape: object) -> np.ndarray:
    return _drawn(Normal(sigma, mean), shape)


def _init_random_uniform(a: float, b: float, shape: object) -> np.ndarray:
    return _drawn(Uniform((b - a) / 2), shape) + np.float32((a + b) / 2)


def _init_truncated_normal(a: float, b: float, mean: float, sigma: float, shape: Any) -> np.ndarray:
    arr = np.empty(shape, np.float32)
    Initializer()._truncated(arr, sigma, mean, a, b)
    return arr


def random_normal(shape: Any, seed: int, seed2: int, output: Tensor) -> None:
    """Fill `output` with standard normal draws."""
    draws = np.random.default_rng((seed, seed2)).standard_normal(shape, np.float32)
    output.assign_value(Tensor(draws, output.dtype))


def _assignment(arr: np.ndarray, num: object) -> np.ndarray:
    arr[...] = num
    return arr


def _calculate_fan_in_and_fan_out(shape: Any) -> tuple[int, int]:
    if len(shape) < 2:
        raise located(ValueError, f"a fan needs at least 2 axes, but the shape is {tuple(shape)}.")
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def _calculate_in_and_out(arr: np.ndarray) -> tuple[int, int]:
    return _calculate_fan_in_and_fan_out(arr.shape)


def _calculate_correct_fan(shape: Ints, mode: str) -> int:
    mode = argument("initializer", "mode", mode, Literal["fan_in", "fan_out"])
    return _calculate_fan_in_and_fan_out(shape)[mode == "fan_out"]


def _calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    if nonlinearity in ("linear", "sigmoid") or nonlinearity.startswith("conv"):
        return 1.0
    slope = 0.01 if param is None or nonlinearity != "leaky_relu" else param
    if isinstance(slope, bool) or not isinstance(slope, numbers.Real):
        raise located(ValueError, f"the negative slope must be a number, not {slope!r}.")
    gains = {"tanh": 5 / 3, "relu": math.sqrt(2), "leaky_relu": math.sqrt(2 / (1 + slope**2))}
    if nonlinearity not in gains:
        raise located(ValueError, f"there is no gain for the nonlinearity {nonlinearity!r}.")
    return gains[nonlinearity]


class Constant(Initializer):
    value: Any

    def __init__(self, value: object) -> None:
        super().__init__(value=value)

    def _initialize(self, arr: np.ndarray) -> None:
        arr[...] = self.value


@_register("zeros")
class Zero(Constant):
    def __init__(self) -> None:
        super().__init__(0)


@_register("ones")
class One(Constant):
    def __init__(self) -> None:
        super().__init__(1)


@_register()
class Uniform(Initializer):
    scale: float

    def __init__(self, scale: float = 0.07) -> None:
        super().__init__(scale=scale)

    def _initialize(self, arr: np.ndarray) -> None:
        self._uniform(arr, self.scale)


@_register()
class Normal(Initializer):
    sigma: float
    mean: float

    def __init__(self, sigma: float = 0.01, mean: float = 0.0) -> None:
        super().__init__(sigma=sigma, mean=mean)

    def _initialize(self, arr: np.ndarray) -> None:
        self._normal(arr, self.sigma, self.mean)


@_register()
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
        self._truncated(arr, self.sigma, self.mean, self.a, self.b)


class _Xavier(Initializer):
    gain: float

    def __init__(self, gain: float = 1) -> None:
        super().__init__(gain=gain)

    def _sigma(self, arr: np.ndarray) -> float:
        return self.gain * math.sqrt(2 / sum(_calculate_fan_in_and_fan_out(arr.shape)))


@_register("xavier_uniform")
class XavierUniform(_Xavier):
    def _initialize(self, arr: np.ndarray) -> None:
        self._uniform(arr, math.sqrt(3) * self._sigma(arr))


@_register("xavier_normal")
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
        fan = _calculate_correct_fan(arr.shape, self.mode)
        return _calculate_gain(self.nonlinearity, self.negative_slope) / math.sqrt(fan)


@_register("he_uniform")
class HeUniform(_He):
    def _initialize(self, arr: np.ndarray) -> None:
        self._uniform(arr, math.sqrt(3) * self._sigma(arr))


@_register("he_normal")
class HeNormal(_He):
    def _initialize(self, arr: np.ndarray) -> None:
        self._normal(arr, self._sigma(arr))


@_register()
class Identity(Initializer):
    def _initialize(self, arr: np.ndarray) -> None:
        self._expect_rank(arr, 2)
        arr[...] = np.eye(arr.shape[0], arr.shape[1])


@_register()
class Sparse(Initializer):
    """Normal, but for a share `sparsity` of zeros in each column."""

    sparsity: float
    sigma: float

    def __init__(self, sparsity: float, sigma: float = 0.01) -> None:
        super().__init__(sparsity=sparsity, sigma=sigma)

    def _initialize(self, arr: np.ndarray) -> None:
        self._expect_rank(arr, 2)
        self._normal(arr, self.sigma)
        order = self._generator().permuted(np.indices(arr.shape)[0], axis=0)
        arr[order < math.ceil(self.sparsity * len(arr))] = 0


@_register()
class Dirac(Initializer):
    """A convolution's weight that passes on as many channels of each group as it can."""

    groups: int

    def __init__(self, groups: int = 1) -> None:
        super().__init__(groups=groups)

    def _initialize(self, arr: np.ndarray) -> None:
        self._expect_rank(arr, 3, 4, 5)
        if len(arr) % self.groups:
            raise located(
                ValueError, f"Dirac: {len(arr)} channels do not split into {self.groups} groups."
            )
        centre = tuple(size // 2 for size in arr.shape[2:])
        passed_on = np.eye(len(arr) // self.groups, arr.shape[1])
        arr[...] = 0
        arr[(..., *centre)] = np.tile(passed_on, (self.groups, 1))


@_register()
class Orthogonal(Initializer):
    gain: float

    def __init__(self, gain: float = 1.0) -> None:
        super().__init__(gain=gain)

    def _initialize(self, arr: np.ndarray) -> None:
        if arr.ndim < 2:
            raise located(ValueError, f"Orthogonal needs 2 or more axes, not shape {arr.shape}.")
        draws = torch.empty(arr.shape, dtype=torch.float32, device="cpu")
        arr[...] = torch.nn.init.orthogonal_(draws, self.gain, self._torch_generator()).numpy()


@_register()
class VarianceScaling(Initializer):
    """'truncated_normal' is as documented. MindSpore draws uniformly, with the same variance."""

    scale: float
    mode: str
    distribution: str

    def __init__(
        self, scale: float = 1.0, mode: str = "fan_in", distribution: str = "truncated_normal"
    ) -> None:
        kinds = Literal["uniform", "truncated_normal", "untruncated_normal"]
        super().__init__(
            scale=argument(self, "scale", scale, Annotated[float, positive]),
            mode=argument(self, "mode", mode, Literal["fan_in", "fan_out", "fan_avg"]),
            distribution=argument(self, "distribution", distribution, kinds),
        )

    def _initialize(self, arr: np.ndarray) -> None:
        fan_in, fan_out = _calculate_fan_in_and_fan_out(arr.shape)
        fans = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}
        sigma = math.sqrt(self.scale / fans[self.mode])
        if self.distribution == "uniform":
            self._uniform(arr, math.sqrt(3) * sigma)
        elif self.distribution == "untruncated_normal":
            self._normal(arr, sigma)
        else:
            sigma /= _TRUNCATED_SIGMA
            self._truncated(arr, sigma, 0.0, -2 * sigma, 2 * sigma)


def initializer(init: Init, shape: object = None, dtype: mstype.Type = mstype.float32) -> Tensor:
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
        key = init.lower()
        kind = _INITIALIZER_ALIAS.get(key) or _INITIALIZER_ALIAS.get(key.replace("_", ""))
        if kind is None:
            raise unsupported(ValueError, "initializer", init, _INITIALIZER_ALIAS)
        init = kind()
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


def layer_defaults(
    weight_init: Init | None, bias_init: Init | None, fan_in: int
) -> tuple[Any, Any]:
    """The initializers of a Dense or convolution layer, where it was given None."""
    old = means_old("layer_init") if weight_init is None else is_before("layer_init")
    if weight_init is None:
        weight_init = "normal" if old else HeUniform(math.sqrt(5))
    if bias_init is None:
        bias_init = "zeros" if old else Uniform(1 / math.sqrt(fan_in))
    return weight_init, bias_init
