"""The named distributions. A call may give any parameter, in place of the distribution's own."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import ArrayLike
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.nn.probability import parameters as checks
from ms2torch.nn.probability.distribution.base import Distribution
from ms2torch.ops import functional as F
from ops_map.random import distributions

__all__ = [
    "Bernoulli", "Beta", "Categorical", "Cauchy", "Exponential", "Gamma", "Geometric", "Gumbel",
    "HalfNormal", "Laplace", "LogNormal", "Logistic", "Normal", "Poisson", "StudentT", "Uniform",
]  # fmt: skip

_POSITIVE = checks.check_greater_zero
_EVERYTHING = "log_prob cdf mean mode var entropy kl_loss cross_entropy sample"
#: Half the step between uniform float32 draws. It stands in for a draw of 0.
_HALF_STEP = 2.0**-25


class _Family(Distribution):
    _formulas: ClassVar[type]
    #: Each parameter's check, if it has one.
    _rules: ClassVar[dict[str, Callable[[Any, str], None] | None]]
    _functions: ClassVar[str] = _EVERYTHING
    _is_discrete: ClassVar[bool] = False
    #: MindSpore refuses a plain number for these families.
    _needs_arrays: ClassVar[bool] = False

    def _set_up(
        self, values: tuple[Any, ...], seed: int | None, dtype: mstype.Type, name: str
    ) -> None:
        if dtype not in (mstype.number_type if self._is_discrete else mstype.float_type):
            raise located(TypeError, f"{type(self).__name__} cannot have the dtype {dtype}.")
        given = dict(zip(self._rules, values, strict=True))
        if self._needs_arrays and any(isinstance(value, (int, float)) for value in values):
            raise located(TypeError, f"{type(self).__name__} takes lists or Tensors, not numbers.")
        settings = {"seed": seed, "dtype": dtype, "name": name, "param_dict": given}
        Distribution.__init__(self, seed, dtype, name, given | settings)
        for key, rule in self._rules.items():
            value = self._add_parameter(given[key], key)
            if rule is not None and value is not None:
                rule(value, key)
            # `mean` and `sd` are also methods.
            setattr(self, f"_{key}_value" if hasattr(self, key) else f"_{key}", value)
            if not hasattr(self, key):
                vars(self)[key] = value

    def _defines(self, function: str) -> bool:
        """A subclass that adds a function of its own has it."""
        is_listed = function in self._functions.split() or function.startswith("get_")
        return is_listed or getattr(type(self), f"_{function}", None) is not getattr(
            _Family, f"_{function}", None
        )

    def _arranged(self, args: Sequence[Any], kwargs: dict[str, Any]) -> list[Any]:
        """One value or None for each parameter. A keyword may end in `_a`, and `probs` in `1`."""
        names = self.parameter_names
        values = [*args, *[None] * (len(names) - len(args))]
        for keyword, value in kwargs.items():
            name = keyword.removesuffix("_a").replace("probs1", "probs")
            if name not in names:
                raise located(TypeError, f"{self.name} has no parameter {keyword!r}.")
            values[names.index(name)] = value
        if len(values) > len(names):
            raise located(TypeError, f"{self.name} has only the parameters {names}.")
        return values

    def _bound(self, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        return self._broadcast_parameters(self._arranged(args, kwargs))

    def _measure(self, quantity: str, value: object, parameters: tuple[Any, ...]) -> Tensor:
        return call(
            distributions.measure, parameters, value, family=self._formulas, quantity=quantity
        )

    def _at(self, quantity: str, value: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        dtype = self.parameter_type if self._is_discrete else self.dtype
        value = F.cast(self.checktensor(value, "value"), dtype)
        return self._measure(quantity, value, self._bound(args, kwargs))

    def _log_prob(self, value: object, *args: object, **kwargs: object) -> Any:
        return self._at("log_prob", value, args, kwargs)

    def _cdf(self, value: object, *args: object, **kwargs: object) -> Any:
        return self._at("cdf", value, args, kwargs)

    def _log_cdf(self, value: object, *args: object, **kwargs: object) -> Any:
        return self._at("log_cdf", value, args, kwargs)

    def _log_survival(self, value: object, *args: object, **kwargs: object) -> Any:
        return self._at("log_survival", value, args, kwargs)

    def _mean(self, *args: object, **kwargs: object) -> Any:
        return self._measure("mean", None, self._bound(args, kwargs))

    def _mode(self, *args: object, **kwargs: object) -> Any:
        mode = self._measure("mode", None, self._bound(args, kwargs))
        return F.cast(mode, self.dtype) if self._is_discrete else mode

    def _var(self, *args: object, **kwargs: object) -> Any:
        return self._measure("variance", None, self._bound(args, kwargs))

    def _entropy(self, *args: object, **kwargs: object) -> Any:
        return self._measure("entropy", None, self._bound(args, kwargs))

    def _both(self, dist: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        """The other distribution's parameters come first, or have keywords that end in `_b`."""
        checks.check_distribution_name(dist, self.get_dist_type())
        count = len(self.parameter_names)
        theirs = {k.removesuffix("_b"): v for k, v in kwargs.items() if k.endswith("_b")}
        other = self._arranged(args[:count], theirs)
        for name, value in zip(self.parameter_names, other, strict=True):
            self.checktensor(value, f"{name}_b")
        own = {k: v for k, v in kwargs.items() if not k.endswith("_b")}
        return self._bound(args[count:], own), self._bound(other, {})

    def _kl_loss(self, dist: str, *args: object, **kwargs: object) -> Any:
        own, other = self._both(dist, args, kwargs)
        return call(distributions.divergence, own, other, family=self._formulas)

    def _cross_entropy(self, dist: str, *args: object, **kwargs: object) -> Any:
        own, other = self._both(dist, args, kwargs)
        return self.entropy(*own) + self.kl_loss(dist, *other, *own)

    def _sample(self, shape: Any = (), *args: Any, **kwargs: Any) -> Any:
        parameters = self._bound(args, kwargs)
        shape = (*self.checktuple(shape, "shape"), *self._batch_of(parameters[0].shape))
        return F.cast(self._draw(shape or (1,), parameters), self.dtype).reshape(shape)

    def _batch_of(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def _draw(self, shape: tuple[int, ...], parameters: tuple[Any, ...]) -> Tensor:
        draws = F.rand(shape, seed=self.seed or None).clamp(_HALF_STEP)
        return self._measure("icdf", draws, parameters)

    def _get_dist_type(self) -> str:
        return self._formulas.__name__

    def _get_dist_args(self, *args: object, **kwargs: object) -> tuple[Any, ...]:
        pairs = zip(self._arranged(args, kwargs), self.default_parameters, strict=True)
        return tuple([own if x is None else self.checktensor(x, "a parameter") for x, own in pairs])


class _LocationScale(_Family):
    _rules: ClassVar = {"loc": None, "scale": _POSITIVE}

    def __init__(
        self,
        loc: ArrayLike | None = None,
        scale: ArrayLike | None = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str | None = None,
    ) -> None:
        self._set_up((loc, scale), seed, dtype, self._formulas.__name__ if name is None else name)


class _MeanSd(_Family):
    _rules: ClassVar = {"mean": None, "sd": _POSITIVE}

    def __init__(
        self,
        mean: ArrayLike | None = None,
        sd: ArrayLike | None = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str | None = None,
    ) -> None:
        self._set_up((mean, sd), seed, dtype, self._formulas.__name__ if name is None else name)


class _Rate(_Family):
    _rules: ClassVar = {"rate": _POSITIVE}

    def __init__(
        self,
        rate: ArrayLike | None = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str | None = None,
    ) -> None:
        self._set_up((rate,), seed, dtype, self._formulas.__name__ if name is None else name)


class _Trials(_Family):
    _rules: ClassVar = {"probs": checks.check_prob}
    _is_discrete = True

    def __init__(
        self,
        probs: ArrayLike | None = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.int32,
        name: str | None = None,
    ) -> None:
        self._set_up((probs,), seed, dtype, self._formulas.__name__ if name is None else name)


class Normal(_MeanSd):
    _formulas = distributions.Normal

    def _draw(self, shape: tuple[int, ...], parameters: tuple[Any, ...]) -> Tensor:
        return F.normal(shape, parameters[0], parameters[1], self.seed or None)


class HalfNormal(_MeanSd):
    _formulas = distributions.HalfNormal
    _functions = "log_prob"


class Laplace(_MeanSd):
    _formulas = distributions.Laplace


class LogNormal(_LocationScale):
    _formulas = distributions.LogNormal

    def _draw(self, shape: tuple[int, ...], parameters: tuple[Any, ...]) -> Tensor:
        return F.exp(F.normal(shape, parameters[0], parameters[1], self.seed or None))


class Gumbel(_LocationScale):
    _formulas = distributions.Gumbel


class Logistic(_LocationScale):
    _formulas = distributions.Logistic
    _functions = "log_prob log_cdf log_survival mean mode var entropy sample"


class Cauchy(_LocationScale):
    _formulas = distributions.Cauchy

    def _mean(self, *args: object, **kwargs: object) -> Any:
        raise located(ValueError, "a Cauchy distribution has no mean and no variance.")

    _var = _mean


class Exponential(_Rate):
    _formulas = distributions.Exponential
    _functions = f"{_EVERYTHING} log_survival"


class Poisson(_Rate):
    _formulas = distributions.Poisson
    _functions = "log_prob cdf mean mode var sample"
    _is_discrete = _needs_arrays = True

    def _draw(self, shape: tuple[int, ...], parameters: tuple[Any, ...]) -> Tensor:
        return F.poisson(shape, F.cast(parameters[0], mstype.float32), self.seed or None)


class Bernoulli(_Trials):
    _formulas = distributions.Bernoulli


class Geometric(_Trials):
    _formulas = distributions.Geometric


def _check_classes(probs: Tensor, name: str) -> None:
    checks.check_prob(probs, name)
    tolerance = 1e-2 if probs.dtype == mstype.float16 else 1e-5
    if probs.ndim == 0 or not np.allclose(probs.asnumpy().sum(-1), 1, 0, tolerance):
        raise located(ValueError, f"'{name}' must add up to 1 on its last axis, but is {probs}.")


class Categorical(_Trials):
    _formulas = distributions.Categorical
    _rules: ClassVar = {"probs": _check_classes}

    def _set_up(self, *arguments: Any) -> None:
        super()._set_up(*arguments)
        if self.broadcast_shape is not None:
            self.broadcast_shape = self._batch_of(self.broadcast_shape)
            self.is_scalar_batch = not self.broadcast_shape

    def _batch_of(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[:-1]


class Uniform(_Family):
    _formulas = distributions.Uniform
    _rules: ClassVar = {"low": None, "high": None}
    _functions = _EVERYTHING.replace(" mode", "")

    def __init__(
        self,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Uniform",
    ) -> None:
        self._set_up((low, high), seed, dtype, name)
        if not any(end is None or isinstance(end, Parameter) for end in (low, high)):
            low, high = self.default_parameters
            checks.check_greater(low, high, "low", "high")


def _standard_gamma(shape: tuple[int, ...], concentration: Tensor, seed: int) -> Tensor:
    concentration = F.cast(concentration, mstype.float32)
    return F.gamma(shape, concentration, F.ones_like(concentration), seed or None)


class Gamma(_Family):
    _formulas = distributions.Gamma
    _rules: ClassVar = {"concentration": _POSITIVE, "rate": _POSITIVE}
    _needs_arrays = True

    def __init__(
        self,
        concentration: ArrayLike | None = None,
        rate: ArrayLike | None = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Gamma",
    ) -> None:
        self._set_up((concentration, rate), seed, dtype, name)

    def _draw(self, shape: tuple[int, ...], parameters: tuple[Any, ...]) -> Tensor:
        return _standard_gamma(shape, parameters[0], self.seed) / parameters[1]


class Beta(_Family):
    _formulas = distributions.Beta
    _rules: ClassVar = {"concentration1": _POSITIVE, "concentration0": _POSITIVE}
    _functions = _EVERYTHING.replace(" cdf", "")
    _needs_arrays = True

    def __init__(
        self,
        concentration1: ArrayLike | None = None,
        concentration0: ArrayLike | None = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "Beta",
    ) -> None:
        self._set_up((concentration1, concentration0), seed, dtype, name)

    def _draw(self, shape: tuple[int, ...], parameters: tuple[Any, ...]) -> Tensor:
        ones, zeros = [_standard_gamma(shape, weight, self.seed) for weight in parameters]
        return ones / (ones + zeros)


class StudentT(_Family):
    _formulas = distributions.StudentT
    _rules: ClassVar = {"df": _POSITIVE, "mean": None, "sd": _POSITIVE}
    _functions = "log_prob"

    def __init__(
        self,
        df: ArrayLike | None = None,
        mean: ArrayLike | None = None,
        sd: ArrayLike | None = None,
        seed: int | None = None,
        dtype: mstype.Type = mstype.float32,
        name: str = "StudentT",
    ) -> None:
        self._set_up((df, mean, sd), seed, dtype, name)
