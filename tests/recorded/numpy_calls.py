"""Calls of `mindspore.numpy` whose results are kept in numpy_calls.json.

Record them again with real MindSpore: `python -m tests.recorded.numpy_calls`.
"""

import json
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_suffix(".json")

INPUTS = {
    "m": np.float32([[1.55, -2.32, 3.13], [0.41, 4.22, -0.73]]),
    "p": np.float32([[0.2, 0.45, 0.6], [0.85, 0.3, 0.75]]),
    "v": np.float32([0.52, 1.25, 2.2, 4.1]),
    "s": np.float32([[1.1, 0.3], [-0.6, 0.9]]),
    "c": np.float32([[[1, 7], [4, 2], [9, 5]], [[3, 8], [6, 12], [11, 10]]]) / 4,
    "g": np.float32([[1, np.nan, 3], [np.nan, -5, 2]]),
    "e": np.float32([1, np.inf, -np.inf, np.nan]),
    "h": np.float16([1.5, -2, 4]),
    "d": np.float64([1.5, -2, 4]),
    "i": np.int32([[3, -1, 6], [4, 2, -9]]),
    "k": np.int32([2, 0, 2, 1]),
    "t": np.int8([3, 1, 2]),
    "u": np.uint32([[1, 2], [3, 4]]),
    "b": np.array([[True, False, True], [False, False, True]]),
}


def _calls(text):
    return [call.strip() for line in text.splitlines() for call in line.split(";") if call.strip()]


def _each(names, *arguments):
    return [f"{name}({given})" for name in names.split() for given in arguments]


#: Calls that give NumPy's values, and that a graph can hold.
LIKE_NUMPY = [
    *_each("sqrt log log2 log10 log1p arcsin arccos arctanh", "p"),
    *_each("abs absolute fabs square exp exp2 expm1 cbrt reciprocal negative positive", "m"),
    *_each("sin cos tan arctan sinh cosh tanh arcsinh deg2rad radians rad2deg", "m"),
    *_each("floor ceil trunc fix rint around round sign signbit", "m"),
    *_each("isfinite isnan isinf isposinf isneginf", "e"),
    *_each("add subtract multiply divide true_divide floor_divide remainder mod fmod", "m, p"),
    *_each("hypot arctan2 logaddexp logaddexp2 heaviside maximum minimum divmod", "m, p"),
    *_each("power float_power copysign", "p, m"),
    *_each("equal not_equal less less_equal greater greater_equal", "i, i[::-1]"),
    *_each("bitwise_and bitwise_or bitwise_xor gcd lcm remainder fmod divide", "i, i[::-1]"),
    *_each("logical_and logical_or logical_xor", "b, b[::-1]"),
    *_each("sum mean var std amax amin max min ptp", "c, axis=(0, -1), keepdims=True"),
    *_each("sum mean var average amax argmax argmin cumsum cumprod count_nonzero", "m", "m, 1"),
    *_each("nansum nanmean nanvar nanstd nanmax nanmin nancumsum", "g", "g, axis=1"),
    *_each("ravel transpose squeeze flip flipud fliplr rot90 copy tril triu diagonal trace", "c"),
    *_each("atleast_1d atleast_2d atleast_3d", "v[0]", "v, m"),
    *_each("concatenate stack vstack hstack dstack column_stack", "(m, p)", "[v, v]"),
    *_each("zeros_like ones_like array asarray", "i", "[[1.5, 2], (3, True)]"),
    *_each("bartlett blackman hamming hanning", "1", "6"),
    *_each("tril_indices triu_indices", "3", "3, -1, 4"),
    *_each("convolve correlate", "v, m[0], 'full'", "s[0], v, 'same'", "v, s[0], 'valid'"),
    *_each("polyadd polysub polymul polyval", "v, m[0]"),
    *[f"pad(m, ((1, 4), (7, 2)), {mode!r})" for mode in ("edge", "wrap", "reflect", "symmetric")],
    *_calls("""
        arccosh(p + 1); invert(i); bitwise_not(i); logical_not(b); around(p + 0.01, 1); sign(g)
        sin(t)
        add(i, 1); add(h, 1.5); add(i, i, dtype=float32); add([1, 2], 3); remainder(i, 0)
        maximum(h, 1.5); maximum(g, m); clip(m, -1, 2); clip(m, None, p); reciprocal(i); exp2(k)
        isclose(m, m + 1e-3, atol=0.01); isclose(e, e, equal_nan=True); sometrue(b, 0)
        array_equal(m, p); array_equal(g, g, True); array_equal(m, v); array_equiv(v, [v, v][0])
        isin(i, k); isin(i, [2, 3], invert=True); in1d(i, k); isscalar(1.5); isscalar(v)
        sum(i); sum(b); sum(m, 0, float64, initial=2); cumsum(b); cumsum(t); cumprod(t); trace(i, 1)
        std(m, 1, ddof=1); nanvar(g, 1, ddof=1); amax(m, 1, initial=0.5, where=b)
        amin(m, initial=-9)
        average(m, 1, p[0], returned=True); average(m, weights=p); average(m, 0, returned=True)
        dot(c, s); dot(v, v); dot(i, t.astype(int32)); inner(m, p); outer(m, v); matmul(s, m)
        tensordot(c, c, ((0, 1), (2, 1))); tensordot(m, v, 0); tensordot(s, s); kron(m, v)
        cross(m, p); cross(s, s[::-1]); cross(m, s); cross(m.T, p.T, axis=0); convolve(k, k)
        polyder(v, 2); polyint(v, 2, [1.0, 2.0]); polyint(k); polyder(k)
        diff(m); diff(c, 2, 1); diff(v, prepend=1.0, append=v[0]); diff(b); ediff1d(m, [1.0], 2.0)
        gradient(m); gradient(c, 0.5, axis=1); trapz(m); trapz(m, v[:3]); trapz(c, dx=2, axis=0)
        unwrap(v * 3); interp(m, v, v * v); interp(m, v, -v, 7.0, 8.0)
        searchsorted(v, m); searchsorted(k, k, 'right', array([1, 3, 0, 2])); digitize(m, v)
        digitize(k, [3, 2, 1], True); histogram(m, 3); histogram(m, [0, 1, 6], weights=p)
        histogram(v, 2, (0, 3), density=True); histogram_bin_edges(v, 4); histogram([1, 1], 2)
        histogram2d(m[0], m[1], 2); histogramdd(m.T, (2, 3), density=True)
        cov(m); cov(m, p, rowvar=False, bias=True); cov(m, fweights=[1, 2, 3], aweights=[3, 1, 2])
        corrcoef(m); corrcoef(m[0], p[0]); ravel_multi_index((k, k), (2, 3), 'wrap', 'F')
        unravel_index(k + 3, (2, 4)); unravel_index(k + 3, (2, 4), 'F'); size(c); size(c, 1)
        reshape(m, (3, -1)); expand_dims(m, (0, -1)); squeeze(m[:1], 0); transpose(c, (1, 0, 2))
        swapaxes(c, 0, 1); moveaxis(c, (0, 1), (2, 0)); rollaxis(c, 0, 2); rollaxis(c, 1)
        broadcast_to(v, (2, 4)); broadcast_arrays(m[:, :1], v); tile(m, (2, 1, 2)); append(m, v)
        concatenate((i, m), 1); concatenate(c); concatenate((m, v), None); stack(c, -1)
        split(v, 2); split(m, [1], 1); array_split(v, 3); vsplit(m, 2); hsplit(m, 3); dsplit(c, 2)
        repeat(m, 2); repeat(m, [1, 0, 2], 1); roll(m, 2); roll(c, (1, -1), (1, 2)); roll(u, 1)
        rot90(c, -1, (2, 1)); flip(u, 0); where(b, m, p); where(b, 1, 0); where(b, h, 0)
        select([b, m > 0], [m, p], 9); take(m, k); take(m, k + 2, 1, mode='wrap')
        choose(k, [v, -v, v * v])
        take_along_axis(m, k.reshape(2, 2), 1); piecewise(v, [v < 1, v > 3], [negative, exp, sin])
        apply_along_axis(diag, 0, m); apply_along_axis(sum, 1, c); apply_over_axes(sum, c, (0, 2))
        zeros(2); ones((2, 1), 'int32'); ones([2], bool); full((2, 3), 1.5); full((2, 4), v)
        full_like(i, 2.5); zeros_like(m, int32, shape=4); array(v, ndmin=3); array(3, 'uint32')
        asfarray(i); asfarray([1, 2], float16); empty((2, 3)).shape; empty_like(i).shape
        arange(4); arange(1, 2, 0.25); arange(7, 1, -2); arange(3, dtype=float16); arange(0.5, 3)
        linspace(0, 1, 5); linspace(v, 9, 3, False, axis=1); linspace(2, 3, 3, retstep=True)
        linspace(0, 5, 4, dtype=int32); logspace(0, 2, 3, base=2); geomspace(1, v, 4)
        eye(2, 3, 1); eye(3, k=-1, dtype='uint32'); identity(2, bool); tri(2, 3, 1); tril(v, 1)
        triu(b, 1); diag(v, -1); diag(m, 1); diagflat(s, 1); diagonal(c, -1, 1, 2)
        diag_indices(2, 3)
        tril_indices_from(m); triu_indices_from(m, 1); vander(v); vander([1, 2], 3, True)
        meshgrid(v, m[0]); meshgrid(v, k, s, sparse=True, indexing='ij'); ix_(k, t)
        mgrid[0:2, 1:6:2]; ogrid[0:2, 0:3]; indices((2, 3), sparse=True)
        pad(m, 1); pad(i, (1, 2), constant_values=((1, 2), (3, 4)))
        pad(m, 2, 'maximum', stat_length=2)
        pad(m, ((0, 1), (2, 0)), 'mean'); pad(v, 1, 'minimum')
        pad(m, 2, 'linear_ramp', end_values=(4, 8))
        pad(v, (9, 7), 'reflect', reflect_type='odd')
        pad(v, (9, 7), 'symmetric', reflect_type='odd')
        norm(c); norm(m, 1); norm(m, 'fro', keepdims=True); norm(c, -inf, (2, 1)); norm(m, 3, 1)
        norm(v, inf); norm(k, 0); matrix_power(s, 3); matrix_power(i[:, :2], 5); matrix_power(s, 0)
        multi_dot([s[0], s, m, p.T])
    """),
]

#: Calls that give NumPy's values, from data or from Python that no graph can hold.
UNCAPTURED = _calls("""
    bincount(k); bincount(k, v, 5); argwhere(b); setdiff1d(i, k); setdiff1d(k, [1], True)
    intersect1d(i, k); intersect1d(k, i, return_indices=True); array_str(m); mgrid[0:1:3j]
""")

#: Calls in which MindSpore departs from NumPy.
UNLIKE_NUMPY = _calls("""
    unique(k); unique(i, True); mean(i, 1); mean(i, dtype=float32); average(i, weights=i); sign(i)
    maximum(i, 1.5); clip(i, 0, 2.5); ceil(h); fix(d); divide(d, d); float_power(d, d); norm(h)
    take(v, array([-1, 7, -9])); choose(k - 1, [v, -v]); unravel_index([-1, 99, 3], (2, 3))
    unravel_index(1, 3); vstack(v); hstack(m); indices((2, 3)); pad(k, 1, 'mean'); nanmax(g[:1], 0)
    bincount(k - 1, length=1); gradient(m, 2, 4, axis=(1, 0)); cumsum(m, dtype=int32)
    sum(m, dtype=int32)
    piecewise(v, [v < 3, v < 1], [1.0, 2.0]); cumprod([1, 2]); around([1, 2]); rint([1.5]); trace(b)
    promote_types(int64, float16); promote_types(uint32, int8); promote_types(uint16, float64)
    promote_types(int, 'uint8'); result_type('?', 1, t); result_type(u, 1.5); correlate(k, k)
""")


def evaluate(source, names, inputs):
    return eval(source, {**names, **inputs})


def described(result):
    """A result as JSON holds it, with its containers and dtypes."""
    if isinstance(result, (tuple, list)):
        return {type(result).__name__: [described(item) for item in result]}
    if not hasattr(result, "asnumpy"):
        return str(result)
    values = result.asnumpy()
    return [str(values.dtype), list(values.shape), [float(f"{v:.6g}") for v in values.flat]]


if __name__ == "__main__":
    import mindspore
    import mindspore.numpy

    tensors = {name: mindspore.Tensor(array) for name, array in INPUTS.items()}
    rows = []
    for source in LIKE_NUMPY + UNCAPTURED + UNLIKE_NUMPY:
        try:
            found = described(evaluate(source, vars(mindspore.numpy), tensors))
        except (RuntimeError, TypeError, ValueError) as error:
            print(f"MindSpore refuses {source}: {type(error).__name__}")
        else:
            rows.append(f"{json.dumps(source)}:{json.dumps(found, separators=(',', ':'))}")
    RECORDING.write_text('{"version": 1, "calls": {\n' + ",\n".join(rows) + "\n}}\n")
