"""`mindspore.numpy`, against NumPy and against a recording of MindSpore 2.10."""

import importlib
import inspect
import json
import pickle
import re

import numpy as np
import pytest
import torch

import ms2torch as ms
import ms2torch.numpy as mnp
from ms2torch.compat import numpy_aliases
from ms2torch.core.wrapping import tensors_in, wrap
from ms2torch.options import options
from ops_map.environment import environment
from tests.recorded.numpy_calls import (
    INPUTS,
    LIKE_NUMPY,
    RECORDING,
    UNCAPTURED,
    UNLIKE_NUMPY,
    described,
    evaluate,
)
from tests.support import Call, assert_whole, f32, i32, plain

RECORDED = json.loads(RECORDING.read_text())["calls"]
#: Inputs that lie well away from every kink, so that differences give their gradients.
SMOOTH = "mpvsc"


def cross(a, b, axis=-1):
    """NumPy 2.5 no longer takes vectors of two elements."""
    a, b = (np.moveaxis(x, axis, -1) for x in (a, b))
    wide = [np.pad(x, [(0, 0)] * (x.ndim - 1) + [(0, 3 - x.shape[-1])]) for x in (a, b)]
    found = np.cross(*wide)
    return found[..., 2] if a.shape[-1] == b.shape[-1] == 2 else np.moveaxis(found, -1, axis)


def tensors():
    return {name: ms.Tensor(array) for name, array in INPUTS.items()}


def ours(source, **inputs):
    return evaluate(source, vars(mnp), {**tensors(), **inputs})


def numpys(source, **inputs):
    numpy_aliases.restore()
    with np.errstate(all="ignore"):
        return evaluate(
            source, {**vars(np.linalg), **vars(np), "cross": cross}, {**INPUTS, **inputs}
        )


def leaves(result):
    if isinstance(result, (tuple, list)):
        return [leaf for item in result for leaf in leaves(item)]
    return [result]


def assert_same_values(got, want, source=""):
    for mine, theirs in zip(leaves(got), leaves(want), strict=True):
        mine, theirs = np.asarray(mine), np.asarray(theirs)
        assert mine.shape == theirs.shape, source
        if mine.dtype.kind == "f":
            tolerance = 1e-3 if mine.dtype == np.float16 else 1e-5
            np.testing.assert_allclose(mine, theirs, tolerance, tolerance, err_msg=source)
        else:
            np.testing.assert_array_equal(mine, theirs, err_msg=source)


def assert_as_described(got, want):
    if isinstance(want, dict):
        assert got.keys() == want.keys()
        for pair in zip(*got.values(), *want.values(), strict=True):
            assert_as_described(*pair)
    elif isinstance(want, list):
        assert got[:2] == want[:2]
        tolerance = 1e-3 if want[0] == "float16" else 2e-5
        np.testing.assert_allclose(got[2], want[2], tolerance, tolerance)
    else:
        assert got == want


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("source", LIKE_NUMPY + UNCAPTURED + UNLIKE_NUMPY)
def test_a_call(source):
    result = ours(source)
    if source in UNLIKE_NUMPY or source in RECORDED:
        assert_as_described(described(result), RECORDED[source])
    if source not in UNLIKE_NUMPY:
        assert_same_values(result, numpys(source))


def test_every_function_is_called():
    called = set(re.findall(r"\w+", " ".join(LIKE_NUMPY + UNCAPTURED + UNLIKE_NUMPY)))
    functions = {name for name in mnp.__all__ if callable(getattr(mnp, name))}
    assert functions - called == {"rand", "randn", "randint"}


def _smooth_inputs(source):
    return [name for name in SMOOTH if re.search(rf"\b{name}\b", source)]


def _floats(result):
    return [x for x in leaves(result) if "float" in str(getattr(x, "dtype", "")).lower()]


def _has_finite_floats(result):
    return _floats(result) and all(np.isfinite(x.asnumpy()).all() for x in _floats(result))


def _total(result):
    """A sum in which each float counts differently."""
    floats = _floats(result)
    terms = [(x, np.cos(np.arange(x.size, dtype=np.float32)).reshape(x.shape)) for x in floats]
    return sum([(x * (ms.Tensor(w) if isinstance(x, ms.Tensor) else w)).sum() for x, w in terms])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_gradients_are_numpys_differences():
    checked = 0
    for source in LIKE_NUMPY:
        names = _smooth_inputs(source)
        if not names or not _has_finite_floats(ours(source)):
            continue
        directions = {
            n: np.sin(1 + np.arange(INPUTS[n].size)).reshape(INPUTS[n].shape) for n in names
        }

        def moved(step, source=source, directions=directions):
            return _total(
                numpys(source, **{n: INPUTS[n] + step * d for n, d in directions.items()})
            )

        def total(*given, source=source, names=names):
            return _total(ours(source, **dict(zip(names, given, strict=True))))

        found = ms.ops.GradOperation(get_all=True)(total)(*[ms.Tensor(INPUTS[n]) for n in names])
        slope = sum((g.asnumpy() * directions[n]).sum() for n, g in zip(names, found, strict=True))
        assert slope == pytest.approx((moved(1e-6) - moved(-1e-6)) / 2e-6, 1e-3, 1e-3), source
        checked += 1
    assert checked > 200


def test_integers_have_gradients_too():
    def total(x):
        return mnp.sum(mnp.multiply(mnp.tile(x, 2), mnp.array([x[0], 1, 2, 3])))

    assert ms.grad(total)(i32([5, 7])).tolist() == [12, 4]


def assert_captured(sources):
    options.update(mode="graph", fuse="never", strict=True)
    body = f"lambda {', '.join(INPUTS)}: ({', '.join(sources)},)"
    cell = Call(evaluate(body, vars(mnp), {}))
    results = cell(*tensors().values())
    assert_whole(cell)
    for source, result in zip(sources, results, strict=True):
        assert_same_values(result, ours(source), source)


def test_calls_are_captured_in_one_graph(request):
    """Tracing is slow, so every call is traced only with --all-fused."""
    assert_captured(LIKE_NUMPY if request.config.getoption("--all-fused") else LIKE_NUMPY[::6])


def test_results_stay_on_the_device(monkeypatch):
    on_meta = {name: wrap(tensor._t.to("meta")) for name, tensor in tensors().items()}
    monkeypatch.setattr(environment, "device", torch.device("meta"))
    monkeypatch.setattr(environment, "checks", "on the device")
    for source in LIKE_NUMPY:
        for result in tensors_in(evaluate(source, vars(mnp), on_meta)):
            assert result._t.device.type == "meta", source


@pytest.mark.parametrize(
    ("source", "error", "words"),
    [
        ("array([[1], [1, 2]])", ValueError, "one shape"),
        ("asarray({1, 2})", TypeError, "not set"),
        ("ones(2, 'single precision')", TypeError, "no dtype"),
        ("zeros((2, -1))", ValueError, "negative size"),
        ("zeros(2.5)", TypeError, "float"),
        ("full((2,), m)", ValueError, "does not broadcast"),
        ("linspace(0, 1, 2.5)", TypeError, "'num'"),
        ("meshgrid(v, indexing='yx')", TypeError, "'yx'"),
        ("sum(m, dim=0)", TypeError, "dim"),
        ("sum(m, 0, axis=0)", TypeError, "multiple values"),
        ("add(m)", TypeError, "missing.*'x2'"),
        ("add(m, v)", ValueError, "do not broadcast"),
        ("mean(m, (1, -1))", ValueError, "twice"),
        ("amax(m, initial=[1, 2])", TypeError, "'initial'"),
        ("amax(m, where=b)", ValueError, "'initial'"),
        ("dot(m, v)", ValueError, "do not match"),
        ("split(v, 3)", ValueError, "array_split"),
        ("where(b)", TypeError, "argwhere"),
        ("take(v, [4], mode='raise')", RuntimeError, "out of range"),
        ("take(v, [1], mode='nearest')", ValueError, "'nearest'"),
        ("pad(m, (1, 2, 3))", ValueError, "'pad_width'"),
        ("pad(m, 1, 'median')", NotImplementedError, "'median'"),
        ("pad(m, 1, value=3)", TypeError, "value"),
        ("histogram(v, 'auto')", NotImplementedError, "'auto'"),
        ("gcd(m, p)", RuntimeError, "whole numbers"),
        ("norm(c, 2)", ValueError, "one axis or two"),
        ("randint(3, 3)", ValueError, "no integer"),
        ("rand(2, dtype=int32)", ValueError, "'dtype'"),
    ],
)
def test_bad_input(source, error, words):
    with pytest.raises(error, match=words):
        ours(source)


@pytest.mark.parametrize(
    "source",
    [
        "arange(0)",
        "linspace(0, 1, 0)",
        "hamming(0)",
        "diff(v, 4)",
        "split(v, [0, 9])",
        "multiply(m, 2)",
        "vstack([i, m])",
        "array([v, [1, 2, 3, 4]])",
        "norm(m, 'nuc')",
        "gradient(v, edge_order=2)",
        "maximum(i, 1.5, dtype=float32)",
        "full((2,), [1.5, 2], int32)",
        "cbrt(k)",
        "flip(i + 2**24)",
    ],
)
def test_numpys_answer_where_mindspore_has_none_or_a_wrong_one(source):
    assert_same_values(ours(source), numpys(source))


def test_older_releases_keep_integers():
    options.update(api="1.3")
    results = [ours(f"{name}(i)") for name in ("sum", "trace", "argmax", "sign")]
    assert {result.dtype for result in results} == {ms.int32}


def test_pad_takes_a_function():
    def fill(vector, widths, axis, keywords):
        vector[: widths[0]] = keywords["value"] + axis
        return vector

    padded = mnp.pad(f32([[1, 2]]), (1, 0), fill, value=7)
    assert padded.tolist() == [[8, 7, 7], [8, 1, 2]]


@pytest.mark.parametrize("source", ["array(v)", "copy(v)", "broadcast_to(v, 4)", "pad(v, 0)"])
def test_a_copy_may_be_written_to(source):
    v = f32([1, 2, 3, 4])
    ours(source, v=v)[0] = 9
    assert v.tolist() == [1, 2, 3, 4]


def test_draws_follow_the_seed():
    def draw():
        ms.set_seed(3)
        return mnp.rand(40, 50), mnp.randn((40, 50), dtype="float64"), mnp.randint(2, 5, (99,))

    uniform, normal, whole = draw()
    assert plain(draw()) == plain((uniform, normal, whole))
    assert (uniform.dtype, normal.dtype, whole.dtype) == (ms.float32, ms.float64, ms.int32)
    assert uniform.asnumpy().mean() == pytest.approx(0.5, abs=0.05)
    assert normal.asnumpy().std() == pytest.approx(1, abs=0.1)
    assert set(whole.tolist()) == {2, 3, 4}
    assert mnp.rand().shape == mnp.randint(3).shape == (1,)


def test_functions_look_like_mindspores():
    defaults = {p.name: p.default for p in inspect.signature(mnp.eye).parameters.values()}
    assert defaults == {"N": inspect.Parameter.empty, "M": None, "k": 0, "dtype": ms.float32}
    assert pickle.loads(pickle.dumps(mnp.add)) is mnp.add
    assert importlib.import_module("ms2torch.numpy.math_ops").sum_ is mnp.sum
    with pytest.raises(AttributeError, match="mindspore.numpy.arange"):
        mnp.arrange  # noqa: B018


def test_sizes_may_vary_in_a_graph():
    def made(x):
        n = x.shape[0]
        return mnp.arange(n), mnp.full((n,), n, np.float32), mnp.pad(x, 1), mnp.array([n, 2])

    options.update(mode="graph", fuse="never", strict=True)
    cell = Call(made)
    for size in (2, 3, 4):
        assert_same_values(cell(mnp.ones(size)), made(mnp.ones(size)))
    assert_whole(cell)


def test_draws_may_vary_in_size_in_a_graph():
    options.update(mode="graph", fuse="never", strict=True)
    cell = Call(lambda x: (mnp.rand(x.shape), mnp.randn(x.shape), mnp.randint(0, 3, x.shape)))
    for size in (2, 3):
        assert [drawn.shape for drawn in cell(mnp.ones(size))] == [(size,)] * 3
    assert_whole(cell)
