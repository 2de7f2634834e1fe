"""Bijectors: invertible maps that carry a distribution along."""

from typing import Any, ClassVar

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Operand
from ms2torch.core.tensor import Tensor
from ms2torch.nn.probability import parameters as checks
from ms2torch.nn.probability.distribution.base import Distribution, TransformedDistribution
from ms2torch.ops import functional as F
from ops_map.random import bijections

__all__ = ["Bijector", "Exp", "GumbelCDF", "Invert", "PowerTransform", "ScalarAffine", "Softplus"]

_METHODS = ("forward", "inverse", "forward_log_jacobian", "inverse_log_jacobian")


class Bijector(Cell):
    """A subclass defines `_forward`, `_inverse` and their `_log_jacobian`s."""

    checktensor = checks.CheckTensor()

    def __init__(
        self,
        is_constant_jacobian: bool = False,
        is_injective: bool = True,
        name: str | None = None,
        dtype: mstype.Type | None = None,
        param: dict[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.name = argument(self, "name", name, str)
        self.is_injective = argument(self, "is_injective", is_injective, bool)
        self.is_constant_jacobian = argument(
            self, "is_constant_jacobian", is_constant_jacobian, bool
        )
        if dtype is not None and dtype not in mstype.float_type:
            raise located(TypeError, f"{name}: 'dtype' must be a float type, not {dtype}.")
        self.dtype = self.common_dtype = dtype
        named = (param or {}).items()
        self.parameters = {k: v for k, v in named if k not in ("self", "param") and k[0] != "_"}
        given = self.parameters.get("param_dict")
        self.batch_shape = None if given is None else checks.joint_shape(given)
        self.is_scalar_batch = given is not None and checks.are_numbers(given)
        self.default_parameters: list[Any] = []
        self.parameter_names: list[str] = []

    def _add_parameter(self, value: object, name: str) -> Tensor:
        tensor = None if value is None else value if isinstance(value, Tensor) else Tensor(value)
        wanted = mstype.float_type if self.common_dtype is None else (self.common_dtype,)
        if tensor is None or tensor.dtype not in wanted:
            raise located(TypeError, f"{self.name}: '{name}' must be of {wanted}, not {value!r}.")
        self.common_dtype = tensor.dtype
        self.default_parameters.append(tensor)
        self.parameter_names.append(name)
        return tensor

    def _check_value_dtype(self, value: Any) -> Any:
        wanted = mstype.float_type if self.dtype is None else (self.dtype,)
        if self.checktensor(value, "value").dtype not in wanted:
            raise located(TypeError, f"{self.name} takes {wanted}, not {value.dtype}.")
        return value

    def cast_param_by_value(self, value: Any, para: Any) -> Any:
        return F.cast(para, value.dtype)

    def _apply(self, method: str, value: Any, *args: Any, **kwargs: Any) -> Any:
        own = getattr(self, f"_{method}", None)
        if own is None:
            raise located(NotImplementedError, f"{self.name} has no {method}.")
        return own(value, *args, **kwargs)

    def forward(self, value: Operand, *args: object, **kwargs: object) -> Any:
        return self._apply("forward", value, *args, **kwargs)

    def inverse(self, value: Operand, *args: object, **kwargs: object) -> Any:
        return self._apply("inverse", value, *args, **kwargs)

    def forward_log_jacobian(self, value: Operand, *args: object, **kwargs: object) -> Any:
        return self._apply("forward_log_jacobian", value, *args, **kwargs)

    def inverse_log_jacobian(self, value: Operand, *args: object, **kwargs: object) -> Any:
        return self._apply("inverse_log_jacobian", value, *args, **kwargs)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], Distribution):
            return TransformedDistribution(self, args[0])
        return super().__call__(*args, **kwargs)

    def construct(self, name: str, *args: Any, **kwargs: Any) -> Any:
        if name not in _METHODS:
            raise located(ValueError, f"{self.name} has {list(_METHODS)}, and no {name!r}.")
        return getattr(self, name)(*args, **kwargs)


class _Formula(Bijector):
    _kind: ClassVar[type]

    def __init__(self, name: str, **given: object) -> None:
        param = {**given, "name": name, "param_dict": given}
        super().__init__(self._kind is bijections.Affine, name=name, param=param)
        for key, value in given.items():
            setattr(self, f"_{key}", self._add_parameter(value, key))
            vars(self)[key] = self.default_parameters[-1]

    def _apply(self, method: str, value: object) -> Tensor:
        value, parameters = self._check_value_dtype(value), self.default_parameters
        return call(bijections.transform, value, parameters, kind=self._kind, method=method)


class PowerTransform(_Formula):
    _kind = bijections.Power

    def __init__(self, power: float = 0.0, name: str = "PowerTransform") -> None:
        super().__init__(name, power=power)
        checks.check_greater_equal_zero(self.default_parameters[0], "power")


class Exp(PowerTransform):
    def __init__(self, name: str = "Exp") -> None:
        super().__init__(name=name)


class ScalarAffine(_Formula):
    _kind = bijections.Affine

    def __init__(self, scale: float = 1.0, shift: float = 0.0, name: str = "ScalarAffine") -> None:
        super().__init__(name, scale=scale, shift=shift)


class Softplus(_Formula):
    _kind = bijections.Softplus

    def __init__(self, sharpness: float = 1.0, name: str = "Softplus") -> None:
        super().__init__(name, sharpness=sharpness)


class GumbelCDF(_Formula):
    _kind = bijections.GumbelCdf

    def __init__(self, loc: float = 0.0, scale: float = 1.0, name: str = "GumbelCDF") -> None:
        super().__init__(name, loc=loc, scale=scale)
        checks.check_greater_zero(self.default_parameters[1], "scale")


class Invert(Bijector):
    def __init__(self, bijector: Bijector, name: str = "") -> None:
        argument(self, "bijector", bijector, Bijector)
        name = name or f"Invert{bijector.name}"
        facts = (bijector.is_constant_jacobian, bijector.is_injective, name, bijector.dtype)
        super().__init__(*facts, {"bijector": bijector, "name": name})
        self._bijector = bijector
        self.batch_shape, self.is_scalar_batch = bijector.batch_shape, bijector.is_scalar_batch

    @property
    def bijector(self) -> Bijector:
        return self._bijector

    def _apply(self, method: str, value: object, *args: object, **kwargs: object) -> Any:
        opposite = _METHODS[_METHODS.index(method) ^ 1]
        return getattr(self._bijector, opposite)(value, *args, **kwargs)
