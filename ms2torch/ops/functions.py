"""`mindspore.ops.functional`: primitives spelled as functions."""

from collections.abc import Callable
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.tensor import Tensor
from ms2torch.core.wrapping import map_tensors
from ms2torch.ops import generated as P
from ms2torch.ops import python_functions, structural
from ms2torch.ops.python_functions import *  # noqa: F403
from ops_map import creation, gathering, joining, linear_algebra, shapes


class _Fill(P.Fill):
    def __call__(self, dtype: Any, shape: Any, value: Any) -> Any:
        """`ops.fill` gives its value a gradient, which the primitive does not."""
        return call(creation.full, dtype, shape, value)


# In 1.x these are instances of the primitives, and programs call them with positional inputs.
shape, rank, size, dtype = P.Shape(), P.Rank(), P.Size(), P.DType()
dyn_shape = P.TensorShape()
cast, reshape = P.Cast(), P.Reshape()
expand_dims, transpose, tile = P.ExpandDims(), P.Transpose(), P.Tile()
tensor_slice, gather_nd, select = P.Slice(), P.GatherNd(), P.Select()
fill, zeros, ones = _Fill(), P.Zeros(), P.Ones()
scalar_to_tensor, scalar_to_array = P.ScalarToTensor(), P.ScalarToArray()
tuple_to_array = P.TupleToArray()
add = tensor_add = P.Add()
sub = tensor_sub = P.Sub()
mul = tensor_mul = P.Mul()
tensor_div = P.RealDiv()
floordiv = floor_div = tensor_floordiv = P.FloorDiv()
floormod = floor_mod = tensor_mod = P.FloorMod()
pow = pows = tensor_pow = P.Pow()
maximum, minimum, addn = P.Maximum(), P.Minimum(), P.AddN()
neg = neg_tensor = P.Neg()
abs = absolute = P.Abs()
exp = tensor_exp = P.Exp()
square, sqrt, rsqrt, log, reciprocal = P.Square(), P.Sqrt(), P.Rsqrt(), P.Log(), P.Reciprocal()
sin, cos, floor = P.Sin(), P.Cos(), P.Floor()
relu, sigmoid, tanh = P.ReLU(), P.Sigmoid(), P.Tanh()
equal, not_equal = P.Equal(), P.NotEqual()
less = lt = tensor_lt = P.Less()
less_equal = le = tensor_le = P.LessEqual()
greater = gt = tensor_gt = P.Greater()
greater_equal = ge = tensor_ge = P.GreaterEqual()
logical_and, logical_or, logical_not = P.LogicalAnd(), P.LogicalOr(), P.LogicalNot()
reduce_sum, reduce_mean = P.ReduceSum(), P.ReduceMean()
reduce_max, reduce_min = P.ReduceMax(), P.ReduceMin()
reduce_prod = P.ReduceProd()
expm1 = tensor_expm1 = P.Expm1()
tan, asin, acos, atan, atan2 = P.Tan(), P.Asin(), P.ACos(), P.Atan(), P.Atan2()
sinh, cosh, asinh, acosh, atanh = P.Sinh(), P.Cosh(), P.Asinh(), P.Acosh(), P.Atanh()
erf, erfc, log1p, ceil, sign = P.Erf(), P.Erfc(), P.Log1p(), P.Ceil(), P.Sign()
isfinite, isnan, isinf = P.IsFinite(), P.IsNan(), P.IsInf()
bitwise_and, bitwise_or, bitwise_xor = P.BitwiseAnd(), P.BitwiseOr(), P.BitwiseXor()
invert, same_type_shape = P.Invert(), P.SameTypeShape()
gather_d, scatter_nd = P.GatherD(), P.ScatterNd()
scatter_update, scatter_nd_update = P.ScatterUpdate(), P.ScatterNdUpdate()
tensor_scatter_update, tensor_scatter_add = P.TensorScatterUpdate(), P.TensorScatterAdd()
issubclass_, isinstance_ = structural.IsSubClass(), structural.IsInstance()
scalar_cast, check_bprop = structural.ScalarCast(), structural.CheckBprop()
bias_add = P.BiasAdd()
assign, assign_add, assign_sub = P.Assign(), P.AssignAdd(), P.AssignSub()
depend, partial, print_ = structural.Depend(), structural.Partial(), structural.Print()


def identity(x: Any) -> Any:
    """Takes any value, as 1.x's does."""
    return map_tensors(lambda tensor: call(shapes.identity, tensor), x)


def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Any:
    return Tensor.div(input, other, rounding_mode=rounding_mode)


def matmul(input: Any, other: Any, dtype: Any = None) -> Any:
    product = call(linear_algebra.matmul, input, other)
    return product if dtype is None else cast(product, dtype)


def gather(input_params: Any, input_indices: Any, axis: Any, batch_dims: int = 0) -> Any:
    return call(gathering.gather, input_params, input_indices, axis, batch_dims=batch_dims)


def concat(tensors: Any, axis: int = 0) -> Any:
    return call(joining.concat, tensors, axis=axis)


cat = concat


def stack(tensors: Any, axis: int = 0) -> Any:
    return call(joining.stack, tensors, axis=axis)


pack = stack


def squeeze(input: Any, axis: Any = None) -> Any:
    return call(shapes.squeeze, input, axis=() if axis is None else axis)


def broadcast_to(input: Any, shape: Any) -> Any:
    return Tensor.broadcast_to(input, shape)


def softmax(input: Any, axis: int = -1, *, dtype: Any = None) -> Any:
    return P.Softmax(axis)(input if dtype is None else cast(input, dtype))


def log_softmax(logits: Any, axis: int = -1) -> Any:
    return P.LogSoftmax(axis)(logits)


def strided_slice(
    input_x: Any, begin: Any, end: Any, strides: Any, *masks: int, **named: int
) -> Any:
    return P.StridedSlice(*masks, **named)(input_x, begin, end, strides)


def eye(n: Any, m: Any = None, dtype: Any = None) -> Any:
    return P.Eye()(n, n if m is None else m, dtype or mstype.float32)


def cumsum(x: Any, axis: Any, dtype: Any = None) -> Any:
    return P.CumSum()(x if dtype is None else cast(x, dtype), axis)


def cumprod(input: Any, dim: Any, dtype: Any = None) -> Any:
    return P.CumProd()(input if dtype is None else cast(input, dtype), dim)


def _like(function: Callable[..., Any], value: Any, target: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return type(value)([_like(function, item, target) for item in value])
    return call(function, value) if target is None else cast(call(function, value), target)


def zeros_like(input: Any, *, dtype: Any = None) -> Any:
    return _like(creation.zeros_like, input, dtype)


def ones_like(input: Any, *, dtype: Any = None) -> Any:
    return _like(creation.ones_like, input, dtype)


def stop_gradient(value: Any) -> Any:
    return map_tensors(lambda tensor: call(shapes.stop_gradient, tensor), value)


__all__ = [
    name
    for name, value in list(globals().items())
    if name in python_functions.__all__
    or (name[0] != "_" and getattr(value, "__module__", "").startswith("ms2torch.ops."))
]
