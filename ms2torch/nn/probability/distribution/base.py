"""`Distribution`, which derives whatever a subclass does not define, and its transforms."""

import math
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hints import Operand
from ms2torch.nn.probability import parameters as checks
from ms2torch.ops import functional as F
from ops_map.signatures import NonNegativeInt

__all__ = ["Distribution", "TransformedDistribution"]

_FUNCTIONS = (
    "prob", "log_prob", "cdf", "log_cdf", "survival_function", "log_survival", "kl_loss", "mean",
    "mode", "sd", "var", "entropy", "cross_entropy", "sample", "get_dist_args", "get_dist_type",
)  # fmt: skip


class Distribution(Cell):
    """A subclass defines `_log_prob`, `_cdf` and the like. `dist("mean")` is `dist.mean()`."""

    checktensor, checktuple = checks.CheckTensor(), checks.CheckTuple()

    def __init__(
        self, seed: int | None, dtype: mstype.Type, name: str, param: dict[str, Any]
    ) -> None:
        super().__init__()
        self.name = argument(self, "name", name, str)
        self.seed = argument(self, "seed", 0 if seed is None else seed, NonNegativeInt)
        self.dtype = dtype
        self.parameters = {k: v for k, v in param.items() if k != "self" and k[0] != "_"}
        self._reset_parameters()
        given = param.get("param_dict", {})
        self.parameter_type = checks.set_param_type(given, dtype)
        self.batch_shape = self.broadcast_shape = checks.joint_shape(given)
        self.is_scalar_batch = checks.are_numbers(given)

    def _reset_parameters(self) -> None:
        self.default_parameters: list[Any] = []
        self.parameter_names: list[str] = []

    def _add_parameter(self, value: object, name: str) -> Any:
        value = None if value is None else checks.cast_to_tensor(value, self.parameter_type)
        self.default_parameters.append(value)
        self.parameter_names.append(name)
        return value

    def _check_value(self, value: Any, name: str) -> Any:
        return self.checktensor(value, name)

    def _broadcast_parameters(self, given: Any) -> tuple[Any, ...]:
        values = [
            self.checktensor(own if value is None else value, name)
            for value, own, name in zip(
                given, self.default_parameters, self.parameter_names, strict=False
            )
        ]
        zeros = F.zeros_like(sum(values[1:], values[0]))
        return tuple([F.cast(value + zeros, self.parameter_type) for value in values])

    def _check_param_type(self, *args: object) -> Any:
        """The parameters of one call: those given, else the distribution's own."""
        values = self._broadcast_parameters(args)
        return values[0] if len(values) == 1 else values

    def _defines(self, function: str) -> bool:
        return hasattr(self, f"_{function}")

    def _own(self, function: str, /, *args: object, **kwargs: object) -> Any:
        if not self._defines(function):
            raise located(NotImplementedError, f"{self.name} has no {function}.")
        return getattr(self, f"_{function}")(*args, **kwargs)

    def prob(self, value: Operand, *args: object, **kwargs: object) -> Any:
        if self._defines("prob") or not self._defines("log_prob"):
            return self._own("prob", value, *args, **kwargs)
        return F.exp(self.log_prob(value, *args, **kwargs))

    def log_prob(self, value: Operand, *args: object, **kwargs: object) -> Any:
        if self._defines("log_prob"):
            return self._own("log_prob", value, *args, **kwargs)
        return F.log(self.prob(value, *args, **kwargs))

    def cdf(self, value: Operand, *args: object, **kwargs: object) -> Any:
        if not self._defines("cdf"):
            if self._defines("log_cdf"):
                return F.exp(self.log_cdf(value, *args, **kwargs))
            if self._defines("survival_function") or self._defines("log_survival"):
                return 1 - self.survival_function(value, *args, **kwargs)
        return self._own("cdf", value, *args, **kwargs)

    def log_cdf(self, value: Operand, *args: object, **kwargs: object) -> Any:
        if self._defines("log_cdf"):
            return self._own("log_cdf", value, *args, **kwargs)
        return F.log(self.cdf(value, *args, **kwargs))

    def survival_function(self, value: Operand, *args: object, **kwargs: object) -> Any:
        if self._defines("survival_function"):
            return self._own("survival_function", value, *args, **kwargs)
        if self._defines("log_survival"):
            return F.exp(self.log_survival(value, *args, **kwargs))
        return 1 - self.cdf(value, *args, **kwargs)

    def log_survival(self, value: Operand, *args: object, **kwargs: object) -> Any:
        if self._defines("log_survival"):
            return self._own("log_survival", value, *args, **kwargs)
        return F.log(self.survival_function(value, *args, **kwargs))

    def sd(self, *args: object, **kwargs: object) -> Any:
        if self._defines("sd") or not self._defines("var"):
            return self._own("sd", *args, **kwargs)
        return F.sqrt(self.var(*args, **kwargs))

    def var(self, *args: object, **kwargs: object) -> Any:
        if self._defines("var"):
            return self._own("var", *args, **kwargs)
        return F.square(self.sd(*args, **kwargs))

    def mean(self, *args: object, **kwargs: object) -> Any:
        return self._own("mean", *args, **kwargs)

    def mode(self, *args: object, **kwargs: object) -> Any:
        return self._own("mode", *args, **kwargs)

    def entropy(self, *args: object, **kwargs: object) -> Any:
        return self._own("entropy", *args, **kwargs)

    def kl_loss(self, dist: str, *args: object, **kwargs: object) -> Any:
        return self._own("kl_loss", dist, *args, **kwargs)

    def cross_entropy(self, dist: str, *args: object, **kwargs: object) -> Any:
        return self._own("cross_entropy", dist, *args, **kwargs)

    def sample(self, *args: object, **kwargs: object) -> Any:
        return self._own("sample", *args, **kwargs)

    def get_dist_args(self, *args: object, **kwargs: object) -> Any:
        return self._own("get_dist_args", *args, **kwargs)

    def get_dist_type(self) -> str:
        return self._own("get_dist_type")

    def construct(self, name: str, *args: Any, **kwargs: Any) -> Any:
        if name not in _FUNCTIONS:
            raise located(NotImplementedError, f"{self.name} has no {name}.")
        if name == "get_dist_type":
            return self.get_dist_type()
        return getattr(self, name)(*args, **kwargs)

    def extend_repr(self) -> str:
        if not self.is_scalar_batch:
            return f"batch_shape = {self.broadcast_shape}"
        pairs = zip(self.parameter_names, self.default_parameters, strict=True)
        return ", ".join(f"{name} = {value}" for name, value in pairs)


class TransformedDistribution(Distribution):
    def __init__(
        self,
        bijector: Any,
        distribution: Distribution,
        seed: int | None = None,
        name: str = "transformed_distribution",
    ) -> None:
        argument(self, "distribution", distribution, Distribution)
        if not hasattr(bijector, "inverse_log_jacobian"):
            raise located(TypeError, f"'bijector' must be a Bijector, not {bijector!r}.")
        if distribution.dtype not in mstype.float_type:
            raise located(TypeError, f"a distribution of {distribution.dtype} cannot be mapped.")
        given = {"bijector": bijector, "distribution": distribution, "seed": seed, "name": name}
        super().__init__(seed, distribution.dtype, name, given)
        self._bijector, self._distribution = bijector, distribution
        self.is_linear_transformation = bijector.is_constant_jacobian
        self.is_scalar_batch = distribution.is_scalar_batch and bijector.is_scalar_batch
        self.default_parameters = distribution.default_parameters
        self.parameter_names = distribution.parameter_names
        self.parameter_type = distribution.parameter_type
        self.batch_shape = distribution.batch_shape
        shapes = {"distribution": self.batch_shape, "bijector": bijector.batch_shape}
        self.broadcast_shape = checks.joint_shape(
            {k: None if v is None else F.zeros(v, mstype.float32) for k, v in shapes.items()}
        )

    @property
    def bijector(self) -> Any:
        return self._bijector

    @property
    def distribution(self) -> Distribution:
        return self._distribution

    def _cdf(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        return self._distribution.cdf(self._bijector.inverse(value), *args, **kwargs)

    def _log_prob(self, value: Any, *args: Any, **kwargs: Any) -> Any:
        before = self._distribution.log_prob(self._bijector.inverse(value), *args, **kwargs)
        after = before + self._bijector.inverse_log_jacobian(value)
        return after.masked_fill(before == -math.inf, -math.inf)

    def _sample(self, *args: Any, **kwargs: Any) -> Any:
        return self._bijector.forward(self._distribution.sample(*args, **kwargs))

    def _mean(self, *args: Any, **kwargs: Any) -> Any:
        if not self.is_linear_transformation:
            raise located(ValueError, f"{self.name}: only a linear map has a known mean.")
        return self._bijector.forward(self._distribution.mean(*args, **kwargs))
