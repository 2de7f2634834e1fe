"""Arithmetic, comparisons and activations. MindSpore is given operands of one dtype."""

import functools
import math
from typing import Any

import torch

from ms2torch.mindir.lowering.builder import LOWERINGS, Builder, Unwritable, Value, lowers

_UNARY = """
ACos Abs Acosh Asin Asinh Atan Atanh Ceil Cos Cosh Digamma Erf Erfc Erfinv Exp Expm1 Floor Lgamma
Log Log1p Neg ReLU ReLU6 Reciprocal Rsqrt SiLU Sigmoid Sign Sin Sinh Sqrt Tan Tanh Trunc
""".split()  # noqa: SIM905
_ONE_DTYPE = {name.lower(): name for name in _UNARY} | {
    "hardswish": "HSwish",
    "hardsigmoid": "HSigmoid",
    "atan2": "Atan2",
    "maximum": "Maximum",
    "minimum": "Minimum",
    "remainder": "FloorMod",
    "fmod": "Mod",
    "logical_not": "LogicalNot",
    "logical_and": "LogicalAnd",
    "logical_or": "LogicalOr",
    "logical_xor": "LogicalXor",
}
_COMPARISONS = {"eq": "Equal", "ne": "NotEqual", "lt": "Less", "le": "LessEqual"}
_COMPARISONS |= {"gt": "Greater", "ge": "GreaterEqual"}
_TESTS = {"isnan": "IsNan", "isinf": "IsInf", "isfinite": "IsFinite"}
#: What each does to bools, for which MindSpore has few kernels.
_ON_BOOLS = {"Add": "Or", "Maximum": "Or", "Mul": "And", "Minimum": "And"}
_ON_BOOLS |= {f"Bitwise{name}": name for name in ("And", "Or", "Xor")} | {"Invert": "Not"}
_ROUNDING = ("Ceil", "Floor", "Trunc")


def in_result_dtype(op: str, g: Builder, *operands: Any) -> Value:
    dtype = g.result.dtype
    values = [g.tensor(operand, dtype) for operand in operands]
    if op in _ROUNDING and not dtype.is_floating_point:
        return values[0]
    return g(f"Logical{_ON_BOOLS[op]}" if dtype == torch.bool and op in _ON_BOOLS else op, *values)


def _compare(op: str, g: Builder, x: Any, y: Any) -> Value:
    dtype = torch.result_type(*[v.examples[0] if isinstance(v, Value) else v for v in (x, y)])
    dtype = torch.int32 if dtype == torch.bool else dtype
    return g(op, g.tensor(x, dtype), g.tensor(y, dtype))


def _test(op: str, g: Builder, x: Value) -> Value:
    return g(op, x if x.dtype.is_floating_point else g.tensor(x, torch.float32))


for _name in ("and", "or", "xor", "not"):
    _ONE_DTYPE[f"bitwise_{_name}"] = "Invert" if _name == "not" else f"Bitwise{_name.title()}"
for _table, _lower in ((_ONE_DTYPE, in_result_dtype), (_COMPARISONS, _compare), (_TESTS, _test)):
    LOWERINGS.update({name: functools.partial(_lower, op) for name, op in _table.items()})


@lowers("mul")
def mul(g: Builder, x: Any, y: Any) -> Value:
    return in_result_dtype("Mul", g, x, y)


@lowers("add")
def add(g: Builder, x: Any, y: Any, alpha: Any = 1) -> Value:
    return in_result_dtype("Add", g, x, y if alpha == 1 else mul(g, y, alpha))


@lowers("sub")
def sub(g: Builder, x: Any, y: Any, alpha: Any = 1) -> Value:
    return in_result_dtype("Sub", g, x, y if alpha == 1 else mul(g, y, alpha))


@lowers("div")
def div(g: Builder, x: Any, y: Any, rounding_mode: str | None = None) -> Value:
    if rounding_mode == "trunc" and g.result.dtype.is_floating_point:
        return g("Trunc", div(g, x, y))
    op = {None: "RealDiv", "floor": "FloorDiv", "trunc": "TruncateDiv"}[rounding_mode]
    return in_result_dtype(op, g, x, y)


@lowers("pow")
def power(g: Builder, x: Any, y: Any) -> Value:
    return mul(g, x, x) if y == 2 else in_result_dtype("Pow", g, x, y)


@lowers("round")
def round_(g: Builder, x: Value, decimals: int = 0) -> Value:
    if not x.dtype.is_floating_point:
        return x
    scale = 10.0**decimals
    return div(g, g("Round", mul(g, x, scale), 0), scale) if decimals else g("Round", x, 0)


@lowers("log2")
def log2(g: Builder, x: Value) -> Value:
    return div(g, in_result_dtype("Log", g, x), math.log(2))


@lowers("log10")
def log10(g: Builder, x: Value) -> Value:
    return div(g, in_result_dtype("Log", g, x), math.log(10))


@lowers("exp2")
def exp2(g: Builder, x: Value) -> Value:
    return in_result_dtype("Pow", g, 2, x)


@lowers("hypot")
def hypot(g: Builder, x: Value, y: Value) -> Value:
    return g("Sqrt", add(g, mul(g, x, x), mul(g, y, y)))


@lowers("where")
def where(g: Builder, condition: Value, x: Any, y: Any) -> Value:
    return g("Select", condition, *[g.tensor(operand, g.result.dtype) for operand in (x, y)])


@lowers("clamp")
def clamp(g: Builder, x: Value, min: Any = None, max: Any = None) -> Value:
    x = x if min is None else in_result_dtype("Maximum", g, x, min)
    return x if max is None else in_result_dtype("Minimum", g, x, max)


@lowers("hardtanh")
def hardtanh(g: Builder, x: Value, min_val: Any = -1, max_val: Any = 1) -> Value:
    return g("ReLU6", x) if (min_val, max_val) == (0, 6) else clamp(g, x, min_val, max_val)


@lowers("leaky_relu")
def leaky_relu(g: Builder, x: Value, negative_slope: float = 0.01) -> Value:
    return where(g, _compare("Greater", g, x, 0), x, mul(g, x, negative_slope))


@lowers("gelu")
def gelu(g: Builder, x: Value, approximate: str = "none") -> Value:
    if approximate == "tanh":
        return g("GeLU", x)
    return mul(g, mul(g, x, 0.5), add(g, g("Erf", mul(g, x, math.sqrt(0.5))), 1))


@lowers("_to_copy")
def cast(g: Builder, x: Value, **_: Any) -> Value:
    return g.tensor(x, g.result.dtype)


@lowers("clone alias lift_fresh_copy detach")
def same(g: Builder, x: Value, **_: Any) -> Value:
    """MindSpore cannot run a loaded StopGradient, and its own export leaves it out too."""
    return x


@lowers("native_dropout")
def dropout(g: Builder, x: Value, p: float, train: bool) -> tuple[Any, ...]:
    kept = g.item(g("Dropout", x, keep_prob=1 - p), 0) if train else x
    return kept, Unwritable("the mask of a dropout")


def _drawn(op: str, g: Builder, like: Any, **_: Any) -> Value:
    shape = g.sizes(like) if isinstance(like, Value) else like
    return g.tensor(g(op, shape, seed=0, seed2=0), g.result.dtype)


for _name, _op in (("rand", "UniformReal"), ("randn", "StandardNormal")):
    LOWERINGS[_name] = LOWERINGS[f"{_name}_like"] = functools.partial(_drawn, _op)
