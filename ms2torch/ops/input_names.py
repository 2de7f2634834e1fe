"""2.x's names for the inputs of functions that are primitives in 1.x. Importing this adds them."""

import inspect
from typing import Any

from ms2torch.core.tables import rows
from ms2torch.ops import array_functions, functions, later_functions, nn_functions

_TABLE = """
    abs(input); absolute(input); acos(input); acosh(input); add(input, other); asin(input)
    asinh(input); atan(input); atan2(input, other); atanh(input); bias_add(input_x, bias)
    bitwise_and(input, other); bitwise_or(input, other); bitwise_xor(input, other)
    cast(input, dtype); ceil(input); cos(input); cosh(input); deepcopy(input_x); dyn_shape(input_x)
    equal(input, other); erf(input); erfc(input); exp(input); expand_dims(input_x, axis)
    expm1(input); fill(type, shape, value); floor(input); floordiv(input, other)
    gather_nd(input_x, indices); ge(input, other); greater(input, other)
    greater_equal(input, other); gt(input, other); hardsigmoid(input); hardswish(input)
    isfinite(input); isinf(input); isnan(input); le(input, other); less(input, other)
    less_equal(input, other); log(input); log1p(input); logical_and(input, other)
    logical_not(input); logical_or(input, other); lt(input, other); maximum(input, other)
    minimum(input, other); mul(input, other); neg(input); not_equal(input, other)
    population_count(input_x); pow(input, exponent); pows(input, exponent); prelu(input, weight)
    rank(input_x); reciprocal(input); reshape(input, shape); rsqrt(input)
    scatter_add(input_x, indices, updates); scatter_div(input_x, indices, updates)
    scatter_max(input_x, indices, updates); scatter_min(input_x, indices, updates)
    scatter_mul(input_x, indices, updates); scatter_update(input_x, indices, updates)
    select(condition, input, other); selu(input_x); shape(input_x); sigmoid(input); sign(input)
    sin(input); sinh(input); size(input_x); slice(input_x, begin, size); square(input)
    sub(input, other); tan(input); tanh(input); tensor_add(input, other); tensor_exp(input)
    tensor_expm1(input); tensor_floordiv(input, other); tensor_ge(input, other)
    tensor_gt(input, other); tensor_le(input, other); tensor_lt(input, other)
    tensor_mul(input, other); tensor_pow(input, exponent)
    tensor_scatter_add(input_x, indices, updates); tensor_slice(input, begin, size)
    tile(input, dims); transpose(input, dims); tuple_to_array(input_x)
    unsorted_segment_sum(input_x, segment_ids, num_segments)
    zeros(size, dtype); scalar_to_tensor(input_x, dtype)
"""
_FUNCTIONS = vars(later_functions) | vars(array_functions) | vars(nn_functions) | vars(functions)


def _function(name: str) -> Any:
    return _FUNCTIONS[name]


def _rename(name: str, inputs: list[str]) -> None:
    """Give one instance a class of its own, which takes the new names besides the old."""
    primitive = _FUNCTIONS[name]
    kind = type(primitive)
    plain, own = kind.__call__, inspect.signature(primitive).parameters
    older = dict(zip(inputs, own, strict=True))

    def __call__(self: Any, *args: Any, **keywords: Any) -> Any:
        if not keywords:
            return plain(self, *args)
        return plain(self, *args, **{older.get(key, key): keywords[key] for key in keywords})

    shown = inspect.Signature([own[old].replace(name=new) for new, old in older.items()])
    members = {"__call__": __call__, "__reduce__": lambda self: (_function, (name,))}
    members |= {"__signature__": shown, "__module__": kind.__module__}  # type: ignore[dict-item]
    primitive.__class__ = type(kind.__name__, (kind,), members)


for _row in rows(_TABLE):
    _rename(_row.name, _row.names[0])
