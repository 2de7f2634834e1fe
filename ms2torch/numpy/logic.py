"""Comparisons, tests and logic."""

from typing import Any

from ms2torch.numpy.spelling import binary_ufunc, spelled, ufunc
from ops_map import comparison, numpy_elementwise, numpy_reductions, numpy_selecting

__all__ = [
    "array_equal", "array_equiv", "equal", "greater", "greater_equal", "in1d", "isclose",
    "isfinite", "isin", "isinf", "isnan", "isneginf", "isposinf", "isscalar", "less", "less_equal",
    "logical_and", "logical_not", "logical_or", "logical_xor", "not_equal", "setdiff1d", "signbit",
    "sometrue",
]  # fmt: skip

equal = binary_ufunc("equal", comparison.equal)
not_equal = binary_ufunc("not_equal", comparison.not_equal)
less = binary_ufunc("less", comparison.less)
less_equal = binary_ufunc("less_equal", comparison.less_equal)
greater = binary_ufunc("greater", comparison.greater)
greater_equal = binary_ufunc("greater_equal", comparison.greater_equal)
logical_and = binary_ufunc("logical_and", comparison.logical_and)
logical_or = binary_ufunc("logical_or", comparison.logical_or)
logical_xor = binary_ufunc("logical_xor", numpy_elementwise.logical_xor)
logical_not = ufunc("logical_not", comparison.logical_not, "a")
isfinite = ufunc("isfinite", numpy_elementwise.isfinite)
isnan = ufunc("isnan", numpy_elementwise.isnan)
isinf = ufunc("isinf", numpy_elementwise.isinf)
isposinf = spelled(numpy_elementwise.isposinf)
isneginf = spelled(numpy_elementwise.isneginf)
signbit = spelled(numpy_elementwise.signbit)
isclose = spelled(numpy_elementwise.isclose)
array_equal = spelled(numpy_elementwise.array_equal)
array_equiv = spelled(numpy_elementwise.array_equiv)
sometrue = spelled(numpy_reductions.sometrue)
isin = spelled(numpy_selecting.isin)
in1d = spelled(numpy_selecting.in1d)
setdiff1d = spelled(numpy_selecting.setdiff1d)


def isscalar(element: Any) -> bool:
    return isinstance(element, (bool, int, float, complex, str))
