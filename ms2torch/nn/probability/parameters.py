"""Reading and checking the parameters of distributions and bijectors.

Programs that define their own distributions import these, so the names are MindSpore's.
"""

from typing import Any

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor

__all__ = [
    "CheckTensor",
    "CheckTuple",
    "cast_to_tensor",
    "check_distribution_name",
    "check_greater",
    "check_greater_equal_zero",
    "check_greater_zero",
    "check_prob",
    "set_param_type",
]


def cast_to_tensor(t: object, hint_type: Any = mstype.float32) -> Any:
    if t is None:
        raise located(ValueError, "a parameter cannot be None.")
    if isinstance(t, bool) or not isinstance(t, (Tensor, np.ndarray, list, int, float)):
        raise located(TypeError, f"a parameter is a number, list, array or Tensor, not {t!r}.")
    if isinstance(t, Tensor):
        return t if isinstance(t, Parameter) else t.astype(hint_type)
    return Tensor(t, hint_type)


def set_param_type(args: dict[str, Any], hint_type: object) -> Any:
    """The dtype that parameters are kept in: their own if it is a float of 32 bits or fewer."""
    arrays = [value for value in args.values() if isinstance(value, (Tensor, np.ndarray))]
    dtypes = [a.dtype if isinstance(a, Tensor) else mstype.pytype_to_dtype(a.dtype) for a in arrays]
    if any(dtype != dtypes[0] for dtype in dtypes):
        raise located(TypeError, f"{list(args)} must have one dtype, but have {dtypes}.")
    if not dtypes:
        return hint_type if hint_type in mstype.float_type else mstype.float32
    return mstype.float16 if dtypes[0] == mstype.float16 else mstype.float32


def joint_shape(values: dict[str, Any]) -> tuple[int, ...] | None:
    """The shape that parameters broadcast to, if all are given."""
    if any(value is None for value in values.values()):
        return None
    shapes = [cast_to_tensor(value).shape for value in values.values()]
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        raise located(ValueError, f"{list(values)} have shapes {shapes}, which differ.") from None


def are_numbers(values: dict[str, Any]) -> bool:
    return all(value is None or isinstance(value, (int, float)) for value in values.values())


def _require(holds: Any, rule: str) -> None:
    if not holds.all():
        raise located(ValueError, rule)


def check_greater_zero(value: Any, name: str) -> None:
    _require(value > 0, f"'{name}' must be positive, but is {value}.")


def check_greater_equal_zero(value: Any, name: str) -> None:
    _require(value >= 0, f"'{name}' must not be negative, but is {value}.")


def check_greater(a: Tensor, b: Tensor, name_a: str, name_b: str) -> None:
    _require(a < b, f"'{name_a}' must be less than '{name_b}', but they are {a} and {b}.")


def check_prob(p: Tensor, name: str = "probs") -> None:
    _require((p > 0) & (p < 1), f"'{name}' must lie in (0, 1), but is {p}.")


def check_distribution_name(name: str | None, expected_name: str) -> None:
    if name != expected_name:
        raise located(ValueError, f"the other distribution must be {expected_name}, not {name}.")


class CheckTensor:
    kind: type = Tensor

    def __call__(self, x: Tensor, name: str) -> Any:
        if not isinstance(x, self.kind):
            raise located(
                TypeError, f"'{name}' must be a {self.kind.__name__}, not {type(x).__name__}."
            )
        return x


class CheckTuple(CheckTensor):
    kind = tuple
