"""Broadcasting and reductions against NumPy, on drawn shapes and values."""

import warnings

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import ms2torch as ms
from ms2torch import ops

#: Quarters add and multiply exactly, so a difference is never rounding.
FLOATS = [-3.0, -1.25, -0.0, 0.0, 0.5, 1.0, 2.0, np.nan, np.inf, -np.inf]
VALUES = {
    "float16": st.sampled_from(FLOATS),
    "float32": st.sampled_from(FLOATS),
    "float64": st.sampled_from(FLOATS),
    "int8": st.integers(-128, 127),
    "int32": st.integers(-9, 9),
    "uint8": st.integers(0, 255),
    "uint32": st.sampled_from([0, 1, 7, 2**31, 2**32 - 1]),
}
SIDES = {"min_dims": 0, "max_dims": 3, "min_side": 0, "max_side": 3}
few = settings(max_examples=25)

BINARY = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "SquaredDifference": lambda x, y: np.square(x - y),
    "Equal": np.equal,
    "NotEqual": np.not_equal,
    "Less": np.less,
    "LessEqual": np.less_equal,
    "Greater": np.greater,
    "GreaterEqual": np.greater_equal,
    "FloorDiv": lambda x, y: (
        np.where(np.isinf(x) | np.isinf(y), x / y, x // y).astype(x.dtype)
        if x.dtype.kind == "f"
        else x // y
    ),
    "FloorMod": np.mod,
    "Mod": np.fmod,
}
BINARY_ON_FLOATS = {
    "RealDiv": np.divide,
    "Pow": np.power,
    "Atan2": np.arctan2,
    "DivNoNan": lambda x, y: np.where(y == 0, np.zeros_like(x), x / y),
    "MulNoNan": lambda x, y: np.where(y == 0, np.zeros_like(x), x * y),
}
REDUCTIONS = {
    "ReduceSum": lambda x, **how: np.sum(x, dtype=x.dtype, **how),
    "ReduceProd": lambda x, **how: np.prod(x, dtype=x.dtype, **how),
    "ReduceMean": lambda x, **how: np.mean(x, dtype="f8", **how).astype(x.dtype),
    "ReduceMax": np.max,
    "ReduceMin": np.min,
    "ReduceAll": np.all,
    "ReduceAny": np.any,
}


def draw_array(data, shape, dtype):
    return data.draw(arrays.arrays(dtype, shape, elements=VALUES[dtype], fill=st.nothing()))


def draw_input(data):
    shape = data.draw(arrays.array_shapes(**SIDES))
    return draw_array(data, shape, data.draw(st.sampled_from(list(VALUES))))


def assert_agrees(run, reference):
    """The same values, dtype and shape, or a ValueError from both."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            want = np.asarray(reference())
    except ValueError:
        with pytest.raises(ValueError):
            run()
        return
    got = run().asnumpy()
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=2 * np.finfo(want.dtype).eps)
    else:
        np.testing.assert_array_equal(got, want)


@pytest.mark.parametrize("name", [*BINARY, *BINARY_ON_FLOATS])
@few
@given(st.data())
def test_broadcasting(name, data):
    dtype = data.draw(st.sampled_from([d for d in VALUES if name in BINARY or "float" in d]))
    shapes = data.draw(arrays.mutually_broadcastable_shapes(num_shapes=2, **SIDES)).input_shapes
    x, y = (draw_array(data, shape, dtype) for shape in shapes)
    if name in ("FloorDiv", "FloorMod", "Mod") and "int" in dtype:
        y[y == 0] = 1
    reference = (BINARY | BINARY_ON_FLOATS)[name]
    assert_agrees(lambda: getattr(ops, name)()(ms.Tensor(x), ms.Tensor(y)), lambda: reference(x, y))


@few
@given(st.sampled_from(list(BINARY)), arrays.array_shapes(**SIDES), arrays.array_shapes(**SIDES))
def test_shapes_broadcast_only_where_numpys_do(name, first, second):
    x, y = np.ones(first, np.float32), np.ones(second, np.float32)
    assert_agrees(
        lambda: getattr(ops, name)()(ms.Tensor(x), ms.Tensor(y)), lambda: BINARY[name](x, y)
    )


@few
@given(arrays.mutually_broadcastable_shapes(num_shapes=2, **SIDES))
def test_a_gradient_is_summed_over_the_broadcast_axes(shapes):
    x, y = (np.arange(np.prod(s), dtype="f4").reshape(s) for s in shapes.input_shapes)
    dx = ops.GradOperation()(lambda a, b: ops.Mul()(a, b))(ms.Tensor(x), ms.Tensor(y))
    places, factors = np.broadcast_arrays(x.astype(int), y)
    want = np.bincount(places.ravel(), factors.ravel(), x.size).reshape(x.shape)
    assert_agrees(lambda: dx, lambda: want.astype("f4"))


@pytest.mark.parametrize("name", REDUCTIONS)
@few
@given(st.data(), st.booleans())
def test_reductions(name, data, keep_dims):
    x = draw_input(data)
    axes = data.draw(arrays.valid_tuple_axes(x.ndim))
    # NumPy's answer is NaN, which no integer holds.
    assume(name != "ReduceMean" or x.size or x.dtype.kind == "f")
    assert_agrees(
        lambda: getattr(ops, name)(keep_dims)(ms.Tensor(x), axes),
        lambda: REDUCTIONS[name](x, axis=axes or None, keepdims=keep_dims),
    )


@pytest.mark.parametrize("name", ["Argmax", "Argmin", "CumSum", "CumProd"])
@few
@given(st.data())
def test_along_one_axis(name, data):
    x = np.atleast_1d(draw_input(data))
    # One past each end, too.
    axis = data.draw(st.integers(-x.ndim - 1, x.ndim))
    op, reference = getattr(ops, name), getattr(np, name.lower())
    if name.startswith("Arg"):
        assert_agrees(lambda: op(axis)(ms.Tensor(x)), lambda: reference(x, axis).astype("i4"))
    else:
        assert_agrees(lambda: op()(ms.Tensor(x), axis), lambda: reference(x, axis, x.dtype))
