"""A Tensor's methods that work element by element. `ops` has the tables' names as functions."""

from collections.abc import Callable
from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.wrapping import TensorBase
from ops_map import (
    activations,
    arithmetic,
    comparison,
    debugging,
    picking,
    pointwise,
    shapes,
    unary,
)


def _by_name(rows: dict[str, Any]) -> dict[str, Any]:
    return {name: function for names, function in rows.items() for name in names.split()}


UNARY = _by_name(
    {
        "abs absolute": unary.abs_,
        "acos arccos": unary.acos,
        "acosh arccosh": unary.acosh,
        "asin arcsin": unary.asin,
        "asinh arcsinh": unary.asinh,
        "atan arctan": unary.atan,
        "atanh arctanh": unary.atanh,
        "ceil": unary.ceil,
        "cos": unary.cos,
        "cosh": unary.cosh,
        "erf": unary.erf,
        "erfc": unary.erfc,
        "exp": unary.exp,
        "expm1": unary.expm1,
        "floor": unary.floor,
        "inv": unary.inv,
        "invert": comparison.invert,
        "isfinite": debugging.is_finite,
        "isinf": debugging.is_inf,
        "isnan": debugging.is_nan,
        "log": unary.log,
        "log1p": unary.log1p,
        "logical_not": comparison.logical_not,
        "neg negative": unary.neg,
        "reciprocal": unary.reciprocal,
        "rsqrt": unary.rsqrt,
        "sigmoid": activations.sigmoid,
        "sign sgn": unary.sign,
        "sin": unary.sin,
        "sinh": unary.sinh,
        "sqrt": unary.sqrt,
        "square": unary.square,
        "tan": unary.tan,
        "tanh": activations.tanh,
    }
)
BINARY = _by_name(
    {
        "atan2 arctan2": arithmetic.atan2,
        "bitwise_and": comparison.bitwise_and,
        "bitwise_or": comparison.bitwise_or,
        "bitwise_xor": comparison.bitwise_xor,
        "equal eq": comparison.equal,
        "floor_divide": arithmetic.floor_div,
        "fmod": arithmetic.mod,
        "greater gt": comparison.greater,
        "greater_equal ge": comparison.greater_equal,
        "less lt": comparison.less,
        "less_equal le": comparison.less_equal,
        "logical_and": comparison.logical_and,
        "logical_or": comparison.logical_or,
        "maximum": arithmetic.maximum,
        "minimum": arithmetic.minimum,
        "mul multiply": arithmetic.mul,
        "not_equal ne": comparison.not_equal,
        "remainder": arithmetic.floor_mod,
        "true_divide": arithmetic.div,
        "xdivy": arithmetic.xdivy,
        "xlogy": arithmetic.xlogy,
    }
)


def spelling(name: str) -> Callable[..., Any]:
    """The function or method `name`. Its closure holds only the name, which Dynamo can trace."""

    def of_one(input: Any) -> Any:
        return call(UNARY[name], input)

    def of_two(input: Any, other: Any) -> Any:
        return call(BINARY[name], input, other)

    def native_of_one(input: Any) -> Any:
        return call(pointwise.of_floats, input, name=name)

    def native_of_two(input: Any, other: Any) -> Any:
        return call(pointwise.of_pair, input, other, name=name)

    function: Any
    if name in UNARY or name in BINARY:
        function = of_one if name in UNARY else of_two
    else:
        function = native_of_one if name in pointwise.OF_FLOATS else native_of_two
    function.__name__ = function.__qualname__ = name
    return function


NAMES = (*UNARY, *BINARY, *pointwise.OF_FLOATS, *pointwise.OF_PAIRS)


def _scaled(value: Any, factor: Any) -> Any:
    return value if isinstance(factor, int) and factor == 1 else value * factor


class TensorElementwise(TensorBase):
    __slots__ = ()

    def add(self, other: Any, *, alpha: Any = 1) -> Any:
        return call(arithmetic.add, self, _scaled(other, alpha))

    def sub(self, other: Any, *, alpha: Any = 1) -> Any:
        return call(arithmetic.sub, self, _scaled(other, alpha))

    subtract = sub

    def div(self, other: Any, *, rounding_mode: str | None = None) -> Any:
        if rounding_mode not in pointwise.DIVISIONS:
            raise located(
                ValueError,
                f"div: 'rounding_mode' must be None, 'floor' or 'trunc', not {rounding_mode!r}.",
            )
        return call(pointwise.DIVISIONS[rounding_mode], self, other)

    divide = div

    def pow(self, exponent: Any) -> Any:
        return call(arithmetic.pow_, self, exponent)

    def addcmul(self, tensor1: Any, tensor2: Any, value: Any = 1) -> Any:
        return self.add(tensor1 * tensor2, alpha=value)

    def addcdiv(self, tensor1: Any, tensor2: Any, value: Any = 1) -> Any:
        return self.add(tensor1 / tensor2, alpha=value)

    def lerp(self, end: Any, weight: Any) -> Any:
        return call(pointwise.lerp, self, end, weight)

    def round(self, decimals: int = 0) -> Any:
        if decimals == 0:
            return call(unary.round_, self)
        return call(pointwise.round_to, self, decimals=decimals)

    def clamp(self, min: Any = None, max: Any = None) -> Any:
        return call(pointwise.clamp, self, min, max)

    def clip(
        self,
        min: Any = None,
        max: Any = None,
        dtype: Any = None,
        *,
        xmin: Any = None,
        xmax: Any = None,
    ) -> Any:
        clipped = self.clamp(xmin if min is None else min, xmax if max is None else max)
        return clipped if dtype is None else call(shapes.cast, clipped, dtype)

    def logit(self, eps: float | None = None) -> Any:
        return call(pointwise.logit, self, eps=eps)

    def nan_to_num(self, nan: Any = None, posinf: Any = None, neginf: Any = None) -> Any:
        return call(pointwise.nan_to_num, self, nan=nan, posinf=posinf, neginf=neginf)

    def hardshrink(self, lambd: float = 0.5) -> Any:
        return call(pointwise.shrink, self, lambd=lambd, soft=False)

    def soft_shrink(self, lambd: float = 0.5) -> Any:
        return call(pointwise.shrink, self, lambd=lambd, soft=True)

    def isclose(
        self, other: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> Any:
        return call(pointwise.is_close, self, other, rtol=rtol, atol=atol, equal_nan=equal_nan)

    def allclose(
        self, other: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
    ) -> bool:
        return bool(self.isclose(other, rtol, atol, equal_nan).all())

    def approximate_equal(self, other: Any, tolerance: float = 1e-5) -> Any:
        return call(comparison.approximate_equal, self, other, tolerance=tolerance)

    def masked_fill(self, mask: Any, value: Any) -> Any:
        return call(picking.masked_fill, self, mask, value)

    def where(self, condition: Any, y: Any) -> Any:
        return call(comparison.select, condition, self, y)


for _name in NAMES:
    setattr(TensorElementwise, _name, spelling(_name))
