"""The tests that every op record gets: eager, captured, fused, gradient, device and errors."""

import dataclasses
import importlib
import pkgutil
import zlib

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch.core.wrapping import tensors_in
from ms2torch.options import options
from ops_map import PRIMITIVES
from ops_map.environment import environment
from tests.ops import cases, harness
from tests.ops.harness import float_arrays, map_arrays
from tests.support import Call, assert_whole, counting

#: Tested in test_communication.py, since it needs several processes.
ELSEWHERE = {"AllGather", "AllReduce", "AlltoAll", "Broadcast", "ReduceScatter"}
TOLERANCE = {"float16": 4e-3, "float32": 2e-5, "float64": 1e-9, "complex64": 2e-5}
GRADIENT_TOLERANCE = 2e-4


def load(family):
    harness.reseed(zlib.crc32(family.encode()) % 2**30)
    return importlib.import_module(f"{cases.__name__}.{family}").CASES


FAMILIES = {module.name: load(module.name) for module in pkgutil.iter_modules(cases.__path__)}
CASES = {f"{family}-{case.name}": case for family, found in FAMILIES.items() for case in found}
SAMPLES = {f"{key}-{s.title}": (case, s) for key, case in CASES.items() for s in case.samples}
ERRORS = {
    f"{key}-{i}": (case, error)
    for key, case in CASES.items()
    for i, error in enumerate(case.errors)
}
#: Slow to trace, and rarely used. Only --all-fused compiles their gradients and later samples.
RARE = ("force_fields", "molecular_dynamics", "quantum")
#: Rarely used too, though `port` is tested with them.
LATER = ("later_arrays", "later_images", "later_updates", "sparse")
#: Fused in every run; --all-fused takes the rest too.
FUSED_SAMPLE = {
    f"{family}-{found[0].name}"
    for family, found in FAMILIES.items()
    if family not in (*RARE, *LATER, "extended")
}


def each(names, table):
    return pytest.mark.parametrize(names, table.values(), ids=table)


def build(case, sample):
    """The primitive, and the sample's inputs as MindSpore values."""
    written = PRIMITIVES[case.name].written
    inputs = [
        map_arrays(ms.Parameter if i in written else ms.Tensor, value)
        for i, value in enumerate(sample.inputs)
    ]
    return getattr(ms.ops, case.name)(**sample.attributes), inputs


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


def test_every_primitive_has_one_record():
    names = [case.name for case in CASES.values()]
    assert sorted(names) == sorted({spec.name for spec in PRIMITIVES.values()} - ELSEWHERE)


@each("case, sample", SAMPLES)
def test_eager(case, sample):
    op, inputs = build(case, sample)
    result = op(*inputs)
    check(case, sample, result, inputs)
    # A result that shares an input's memory must be declared, or writes would leak through it.
    shareable = tensors_in(inputs)[1 if PRIMITIVES[case.name].view else 0 :]
    memory = {t._t.untyped_storage().data_ptr() for t in shareable if t.size}
    assert not memory & {t._t.untyped_storage().data_ptr() for t in tensors_in(result)}


@each("case, sample", {key: pair for key, pair in SAMPLES.items() if has_gradient(*pair)})
def test_gradient(case, sample):
    found = with_gradients(*build(case, sample))()
    assert_same(as_numpy(found), expected_gradients(case, sample), GRADIENT_TOLERANCE)


def check_compiled(case, fuse, gradient_count=1):
    """All samples, and the first one's gradient, in one graph."""
    options.update(mode="graph", fuse=fuse, strict=True)
    built = [build(case, sample) for sample in case.samples]
    differentiable = [sample for sample in case.samples if has_gradient(case, sample)]
    differentiable = differentiable[:gradient_count]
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


@each("case", CASES)
def test_captured(case):
    if any(case is other for family in RARE + LATER for other in FAMILIES[family]):
        check_compiled(dataclasses.replace(case, samples=case.samples[:1]), "never", 0)
    else:
        check_compiled(case, "never")


def pytest_generate_tests(metafunc):
    if metafunc.function is test_fused:
        everything = metafunc.config.getoption("--all-fused")
        keys = [key for key in CASES if everything or key in FUSED_SAMPLE]
        metafunc.parametrize("case", [CASES[key] for key in keys], ids=keys)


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
    assert "test_records.py" in str(caught.value)
