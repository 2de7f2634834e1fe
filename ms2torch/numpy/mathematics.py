"""The mathematical functions."""

from typing import Any

from ms2torch.core.dispatch import call
from ms2torch.numpy.spelling import binary_ufunc, cast_to, spelled, to_tensor, to_tensors, ufunc
from ops_map import (
    arithmetic,
    comparison,
    linear_algebra,
    numpy_calculus,
    numpy_elementwise,
    numpy_products,
    numpy_reductions,
    numpy_selecting,
    numpy_statistics,
    unary,
)

__all__ = [
    "abs",
    "absolute",
    "add",
    "amax",
    "amin",
    "arccos",
    "arccosh",
    "arcsin",
    "arcsinh",
    "arctan",
    "arctan2",
    "arctanh",
    "argmax",
    "argmin",
    "around",
    "average",
    "bincount",
    "bitwise_and",
    "bitwise_not",
    "bitwise_or",
    "bitwise_xor",
    "cbrt",
    "ceil",
    "clip",
    "convolve",
    "copysign",
    "corrcoef",
    "correlate",
    "cos",
    "cosh",
    "count_nonzero",
    "cov",
    "cross",
    "cumprod",
    "cumsum",
    "deg2rad",
    "diff",
    "digitize",
    "divide",
    "divmod",
    "dot",
    "ediff1d",
    "exp",
    "exp2",
    "expm1",
    "fabs",
    "fix",
    "float_power",
    "floor",
    "floor_divide",
    "fmod",
    "gcd",
    "gradient",
    "heaviside",
    "histogram",
    "histogram2d",
    "histogramdd",
    "hypot",
    "inner",
    "interp",
    "invert",
    "kron",
    "lcm",
    "log",
    "log1p",
    "log2",
    "log10",
    "logaddexp",
    "logaddexp2",
    "matmul",
    "matrix_power",
    "max",
    "maximum",
    "mean",
    "min",
    "minimum",
    "mod",
    "multi_dot",
    "multiply",
    "nancumsum",
    "nanmax",
    "nanmean",
    "nanmin",
    "nanstd",
    "nansum",
    "nanvar",
    "negative",
    "norm",
    "outer",
    "polyadd",
    "polyder",
    "polyint",
    "polymul",
    "polysub",
    "polyval",
    "positive",
    "power",
    "ptp",
    "rad2deg",
    "radians",
    "ravel_multi_index",
    "reciprocal",
    "remainder",
    "rint",
    "round",
    "searchsorted",
    "sign",
    "sin",
    "sinh",
    "sqrt",
    "square",
    "std",
    "subtract",
    "sum",
    "tan",
    "tanh",
    "tensordot",
    "trapz",
    "true_divide",
    "trunc",
    "unwrap",
    "var",
]  # fmt: skip

absolute = ufunc("absolute", unary.abs_)
square = ufunc("square", unary.square)
sqrt = ufunc("sqrt", unary.sqrt)
exp = ufunc("exp", unary.exp)
expm1 = ufunc("expm1", unary.expm1)
log = ufunc("log", unary.log)
log1p = ufunc("log1p", unary.log1p)
floor = ufunc("floor", unary.floor)
rint = ufunc("rint", unary.rint)
invert = ufunc("invert", comparison.invert)
reciprocal = ufunc("reciprocal", numpy_elementwise.reciprocal)
cbrt = ufunc("cbrt", numpy_elementwise.cbrt)
exp2 = ufunc("exp2", numpy_elementwise.exp2)
log2 = ufunc("log2", numpy_elementwise.log2)
log10 = ufunc("log10", numpy_elementwise.log10)
ceil = ufunc("ceil", numpy_elementwise.ceil)
trunc = ufunc("trunc", numpy_elementwise.trunc)
sign = ufunc("sign", numpy_elementwise.sign)
deg2rad = ufunc("deg2rad", numpy_elementwise.deg2rad)
rad2deg = ufunc("rad2deg", numpy_elementwise.rad2deg)
sin = ufunc("sin", numpy_elementwise.sin)
cos = ufunc("cos", numpy_elementwise.cos)
tan = ufunc("tan", numpy_elementwise.tan)
arcsin = ufunc("arcsin", numpy_elementwise.arcsin)
arctan = ufunc("arctan", numpy_elementwise.arctan)
sinh = ufunc("sinh", numpy_elementwise.sinh)
cosh = ufunc("cosh", numpy_elementwise.cosh)
tanh = ufunc("tanh", numpy_elementwise.tanh)
arcsinh = ufunc("arcsinh", numpy_elementwise.arcsinh)
arccosh = ufunc("arccosh", numpy_elementwise.arccosh)
arctanh = ufunc("arctanh", numpy_elementwise.arctanh)
negative = ufunc("negative", unary.neg, "a")
positive = ufunc("positive", numpy_elementwise.positive, "a")

add = binary_ufunc("add", arithmetic.add)
subtract = binary_ufunc("subtract", arithmetic.sub)
power = binary_ufunc("power", arithmetic.pow_)
floor_divide = binary_ufunc("floor_divide", arithmetic.floor_div)
bitwise_and = binary_ufunc("bitwise_and", comparison.bitwise_and)
bitwise_or = binary_ufunc("bitwise_or", comparison.bitwise_or)
bitwise_xor = binary_ufunc("bitwise_xor", comparison.bitwise_xor)
matmul = binary_ufunc("matmul", linear_algebra.matmul)
multiply = binary_ufunc("multiply", numpy_elementwise.multiply)
divide = binary_ufunc("divide", numpy_elementwise.divide)
float_power = binary_ufunc("float_power", numpy_elementwise.float_power)
remainder = binary_ufunc("remainder", numpy_elementwise.remainder)
fmod = binary_ufunc("fmod", numpy_elementwise.fmod)
gcd = binary_ufunc("gcd", numpy_elementwise.gcd)
lcm = binary_ufunc("lcm", numpy_elementwise.lcm)
hypot = binary_ufunc("hypot", numpy_elementwise.hypot)
arctan2 = binary_ufunc("arctan2", numpy_elementwise.arctan2)
logaddexp = binary_ufunc("logaddexp", numpy_elementwise.logaddexp)
logaddexp2 = binary_ufunc("logaddexp2", numpy_elementwise.logaddexp2)
heaviside = binary_ufunc("heaviside", numpy_elementwise.heaviside)
copysign = binary_ufunc("copysign", numpy_elementwise.copysign)

maximum = spelled(numpy_elementwise.maximum)
minimum = spelled(numpy_elementwise.minimum)
clip = spelled(numpy_elementwise.clip)
around = spelled(numpy_elementwise.around)
sum = spelled(numpy_reductions.sum_)
mean = spelled(numpy_reductions.mean)
average = spelled(numpy_reductions.average)
var = spelled(numpy_reductions.var)
std = spelled(numpy_reductions.std)
amax = spelled(numpy_reductions.amax)
amin = spelled(numpy_reductions.amin)
ptp = spelled(numpy_reductions.ptp)
argmax = spelled(numpy_reductions.argmax)
argmin = spelled(numpy_reductions.argmin)
count_nonzero = spelled(numpy_reductions.count_nonzero)
nansum = spelled(numpy_reductions.nansum)
nanmax = spelled(numpy_reductions.nanmax)
nanmin = spelled(numpy_reductions.nanmin)
nanmean = spelled(numpy_reductions.nanmean)
nanvar = spelled(numpy_reductions.nanvar)
nanstd = spelled(numpy_reductions.nanstd)
cumsum = spelled(numpy_reductions.cumsum)
nancumsum = spelled(numpy_reductions.nancumsum)
cumprod = spelled(numpy_reductions.cumprod)
norm = spelled(numpy_reductions.norm)
dot = spelled(numpy_products.dot)
inner = spelled(numpy_products.inner)
outer = spelled(numpy_products.outer)
tensordot = spelled(numpy_products.tensordot)
kron = spelled(numpy_products.kron)
cross = spelled(numpy_products.cross)
multi_dot = spelled(numpy_products.multi_dot)
matrix_power = spelled(numpy_products.matrix_power)
convolve = spelled(numpy_products.convolve)
correlate = spelled(numpy_products.correlate)
polyadd = spelled(numpy_products.polyadd)
polysub = spelled(numpy_products.polysub)
polymul = spelled(numpy_products.polymul)
polyval = spelled(numpy_products.polyval)
polyder = spelled(numpy_products.polyder)
polyint = spelled(numpy_products.polyint)
diff = spelled(numpy_calculus.diff)
ediff1d = spelled(numpy_calculus.ediff1d)
trapz = spelled(numpy_calculus.trapz)
unwrap = spelled(numpy_calculus.unwrap)
interp = spelled(numpy_calculus.interp)
searchsorted = spelled(numpy_selecting.searchsorted)
digitize = spelled(numpy_selecting.digitize)
ravel_multi_index = spelled(numpy_selecting.ravel_multi_index)
cov = spelled(numpy_statistics.cov)
corrcoef = spelled(numpy_statistics.corrcoef)
bincount = spelled(numpy_statistics.bincount)
histogram = spelled(numpy_statistics.histogram)
histogram2d = spelled(numpy_statistics.histogram2d)
histogramdd = spelled(numpy_statistics.histogramdd, lambda found: (found[0], list(found[1:])))

abs = fabs = absolute
max = amax
min = amin
round = around
mod = remainder
true_divide = divide
radians = deg2rad
bitwise_not = invert


def arccos(input: Any = None, dtype: Any = None, *, x: Any = None) -> Any:
    """1.x calls the input `x`."""
    return cast_to(call(numpy_elementwise.arccos, to_tensor(input if x is None else x)), dtype)


def fix(x: Any) -> Any:
    return trunc(x)


def divmod(x1: Any, x2: Any, dtype: Any = None) -> tuple[Any, Any]:
    return floor_divide(x1, x2, dtype), remainder(x1, x2, dtype)


def gradient(f: Any, *varargs: Any, axis: Any = None, edge_order: int = 1) -> Any:
    slopes = call(numpy_calculus.gradient, to_tensor(f), to_tensors(varargs), axis, edge_order)
    return slopes[0] if len(slopes) == 1 else list(slopes)
