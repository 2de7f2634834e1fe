"""The tests that every op record gets: eager, captured, fused, gradient, device and errors."""

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch.core.wrapping import tensors_in
from ms2torch.options import options
from ops_map import PRIMITIVES
from ops_map.environment import environment
from tests.ops import harness
from tests.ops.harness import float_arrays, map_arrays
from tests.ops.records import CASES, FAMILIES, SPELLINGS, callable_for, spec_of
from tests.support import Call, assert_whole, counting

#: Tested in test_communication.py, since it needs several processes.
ELSEWHERE = {name for name, spec in PRIMITIVES.items() if "collectives" in spec.function.__module__}
TOLERANCE = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-9, "complex64": 2e-5}
GRADIENT_TOLERANCE = 2e-4


SAMPLES = {f"{key}-{s.title}": (case, s) for key, case in CASES.items() for s in case.samples}
ERRORS = {
    f"{key}-{i}": (case, error)
    for key, case in CASES.items()
    for i, error in enumerate(case.errors)
}
#: Fused in every run; --all-fused takes the rest too.
FUSED_SAMPLE = {f"{family}-{found[0].name}" for family, found in FAMILIES.items()}


def each(names, table):
    return pytest.mark.parametrize(names, table.values(), ids=table)


def build(case, sample):
    """The operation, and the sample's inputs as MindSpore values."""
    written = spec_of(case).written
    inputs = [
        map_arrays(ms.Parameter if i in written else ms.Tensor, value)
        for i, value in enumerate(sample.inputs)
    ]
    return callable_for(case, sample.attributes), inputs


def as_numpy(value):
    if isinstance(value, (tuple, list)):
        return tuple(as_numpy(item) for item in value)
    return value.asnumpy() if isinstance(value, ms.Tensor) else value


def assert_same(got, want, tolerance=None):
    if isinstance(want, (tuple, list)):
        assert isinstance(got, tuple)
        for pair in zip(got, want, strict=True):
            assert_same(*pair, tolerance)
    elif isinstance(want, (np.ndarray, np.generic)):
        assert got.shape == want.shape
        assert tolerance is not None or got.dtype == want.dtype
        limit = tolerance or TOLERANCE.get(got.dtype.name, 1e-9)
        if got.dtype.kind in "fc":
            scale = np.abs(want[np.isfinite(want)]).max(initial=0)
            np.testing.assert_allclose(got, want, rtol=limit, atol=limit * max(scale, 0.1))
        else:
            np.testing.assert_array_equal(got, want)
    elif want is not None:
        assert got == want


def check(case, sample, result, inputs):
    arrays = map_arrays(np.copy, sample.inputs)
    if case.reference is None:
        assert case.holds(as_numpy(result), *arrays, **sample.attributes)
        return
    with np.errstate(all="ignore"):
        want = case.reference(*arrays, **sample.attributes)
    assert_same(as_numpy(result), want)
    # Written inputs hold their new values, and the others are untouched.
    assert_same(as_numpy(tensors_in(inputs)), harness.arrays_in(arrays))


def has_gradient(case, sample):
    arrays = float_arrays(sample.inputs)
    checkable = case.reference is not None or case.grad is not None
    wide = all(array.dtype != np.float16 for array in arrays)
    return sample.check_grad and checkable and wide and any(array.size for array in arrays)


def cotangent(shape):
    return np.cos(1.0 + np.arange(int(np.prod(shape)))).reshape(shape)


def with_gradients(op, inputs):
    """A function of the float tensors among `inputs` that gives their gradients."""
    is_float = [tensor.dtype in ms.dtype.float_type for tensor in tensors_in(inputs)]

    def weighted(*tensors):
        remaining = list(tensors)

        def refill(value):
            if isinstance(value, (tuple, list)):
                return type(value)([refill(item) for item in value])
            chosen = isinstance(value, ms.Tensor) and value.dtype in ms.dtype.float_type
            return remaining.pop(0) if chosen else value

        results = []
        for output in tensors_in(op(*refill(inputs))):
            if output.dtype in ms.dtype.float_type:
                steps = torch.arange(1, output.size + 1, device=output._t.device).double()
                weights = ms.core.wrapping.wrap(steps.cos().reshape(output.shape))
                results.append(output * weights.astype(output.dtype))
        return results

    chosen = [t for t, keep in zip(tensors_in(inputs), is_float, strict=True) if keep]
    return lambda: ms.ops.GradOperation(get_all=True)(weighted)(*chosen)


def summed_gradients(op, inputs):
    """The plainest gradient, which adds no operation of a test's own."""
    return ms.ops.GradOperation(get_all=True)(op)(*inputs)


def expected_gradients(case, sample):
    wide = map_arrays(lambda a: a.astype("f8") if a.dtype.kind == "f" else a, sample.inputs)

    def outputs():
        with np.errstate(all="ignore"):
            return float_arrays([case.reference(*map_arrays(np.copy, wide), **sample.attributes)])

    if case.grad is not None:
        dy = tuple(cotangent(output.shape) for output in outputs())
        found = case.grad(dy[0] if len(dy) == 1 else dy, *wide, **sample.attributes)
        return found if isinstance(found, tuple) else (found,)
    step, gradients = 1e-6, []
    for array in float_arrays(wide):
        gradient = np.zeros_like(array)
        for index in np.ndindex(array.shape):
            centre = array[index]
            for sign in (1, -1):
                array[index] = centre + sign * step
                total = sum((output * cotangent(output.shape)).sum() for output in outputs())
                gradient[index] += sign * total / (2 * step)
            array[index] = centre
        gradients.append(gradient)
    return tuple(gradients)


def test_every_operation_has_one_record():
    """`mindspore.numpy`'s own have a recording of MindSpore instead, in test_numpy.py."""
    declared = {s.spec for s in SPELLINGS.values() if not s.spec.name.startswith("numpy.")}
    wanted = declared | {spec for spec in PRIMITIVES.values() if spec.name not in ELSEWHERE}
    found = [spec_of(case) for case in CASES.values()]
    assert len(found) == len(set(found))
    assert {spec.function for spec in wanted ^ set(found)} == set()


@each("case, sample", SAMPLES)
def test_eager(case, sample):
    op, inputs = build(case, sample)
    result = op(*inputs)
    check(case, sample, result, inputs)
    # A result that shares an input's memory must be declared, or writes would leak through it.
    shareable = tensors_in(inputs)[1 if spec_of(case).view else 0 :]
    memory = {t._t.untyped_storage().data_ptr() for t in shareable if t.size}
    assert not memory & {t._t.untyped_storage().data_ptr() for t in tensors_in(result)}


@each("case, sample", {key: pair for key, pair in SAMPLES.items() if has_gradient(*pair)})
def test_gradient(case, sample):
    found = with_gradients(*build(case, sample))()
    assert_same(as_numpy(found), expected_gradients(case, sample), GRADIENT_TOLERANCE)


def check_compiled(case, fuse):
    """All samples, and the first one's gradient, in one graph."""
    options.update(mode="graph", fuse=fuse, strict=True, verify_fusion="never")
    built = [build(case, sample) for sample in case.samples]
    differentiable = [sample for sample in case.samples if has_gradient(case, sample)][:1]
    gradients = [with_gradients(*build(case, sample)) for sample in differentiable]
    cell = Call(lambda: ([op(*inputs) for op, inputs in built], [f() for f in gradients]))
    with counting() as counts:
        results, found = cell()
    for sample, result, (_, inputs) in zip(case.samples, results, built, strict=True):
        check(case, sample, result, inputs)
    for sample, got in zip(differentiable, found, strict=True):
        assert_same(as_numpy(got), expected_gradients(case, sample), GRADIENT_TOLERANCE)
    if case.reads_data is None:
        assert_whole(cell)
        assert counts.graphs == 1 or not tensors_in(results)


def pytest_generate_tests(metafunc):
    option = metafunc.config.getoption
    keys = {
        test_captured: [*CASES][:: option("--capture-every")],
        test_fused: [key for key in CASES if option("--all-fused") or key in FUSED_SAMPLE],
    }.get(metafunc.function)
    if keys is not None:
        metafunc.parametrize("case", [CASES[key] for key in keys], ids=keys)


def test_captured(case):
    check_compiled(case, "never")


def test_fused(case):
    check_compiled(case, "always")


@each("case", {key: case for key, case in CASES.items() if case.reads_data is None})
def test_on_meta_device(case):
    """Catches a tensor made on the wrong device, and a hidden read of the data."""
    for sample in case.samples:
        environment.device = torch.device("cpu")
        op, inputs = build(case, sample)
        wanted = [(t.shape, t.dtype) for t in tensors_in(op(*inputs))]
        environment.device = torch.device("meta")
        op, inputs = build(case, sample)
        results = tensors_in(op(*inputs))
        assert [(t.shape, t.dtype) for t in results] == wanted
        assert all(t._t.is_meta for t in results)


@each("case, error", ERRORS)
def test_rejects(case, error):
    ms.runtime.launch_blocking()  # Else a failed check on the data would end CUDA's context.
    with pytest.raises(error.raises, match=f"(?s){case.name}.*{error.match}") as caught:
        op, inputs = build(case, error)
        op(*inputs)
    assert "records.py:" in str(caught.value)
