"""The forms that only accelerators take, run on a CPU that says it is none."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch.capture import clocks
from ms2torch.core.hardware import devices
from ops_map.buckets import buckets
from ops_map.environment import environment
from tests import steps
from tests.support import assert_close, rand


@pytest.fixture
def disguise(monkeypatch):
    return lambda: monkeypatch.setattr(torch.Tensor, "is_cpu", False)


@pytest.mark.parametrize("has_foreach", [True, False])
@pytest.mark.parametrize("name", steps.OPTIMIZERS)
def test_an_optimizer_gives_the_same_in_buckets(disguise, monkeypatch, name, has_foreach):
    shapes = [(3, 16), (3,), (3, 16), (), (2, 16, 2), (3,), (2, 16, 2), (4,), (4,)]

    def trained():
        weights = [ms.Parameter(rand(i, *shape), f"w{i}") for i, shape in enumerate(shapes[:-2])]
        weights += [ms.Parameter(rand(i, 4).half(), f"half{i}") for i in range(2)]
        optimizer = steps.OPTIMIZERS[name](weights)
        for step in range(3):
            optimizer([rand(9 * step + i, *w.shape).astype(w.dtype) for i, w in enumerate(weights)])
        return [value.asnumpy() for value in (*weights, *optimizer.get_parameters())]

    want = trained()
    disguise()
    monkeypatch.setattr(environment, "has_foreach", has_foreach)
    for got, wanted in zip(trained(), want, strict=True):
        assert_close(got, wanted, 1e-3 if got.dtype == np.float16 else 1e-5)


def test_a_bucket_has_a_limit_and_one_dtype():
    sizes = [(4, "float32"), (4, "float16"), (5, "float32"), (99, "float32"), (4, "float32")]
    tensors = [torch.empty(size, dtype=getattr(torch, kind), device="meta") for size, kind in sizes]
    assert [bucket.places for bucket in buckets(tensors, most=10)] == [[0, 2], [1], [3], [4]]


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint8", "int32", "int64", "uint32", "uint64"])
def test_integer_products_are_exact_and_wrap(disguise, dtype):
    draws = np.random.RandomState(0).randint(-(2**63), 2**63, (2, 3, 300))
    x, y = (draws % 20 == 0) if dtype == "bool" else draws.astype(dtype)
    disguise()
    tensors = ms.Tensor(x), ms.Tensor(y)
    np.testing.assert_array_equal(ms.ops.matmul(tensors[0], tensors[1].T), x @ y.T, strict=True)
    for equation in ("ij,kj->ik", "...j,...j", "ij,kl->"):
        got = ms.ops.einsum(equation, *tensors)
        np.testing.assert_array_equal(got, np.einsum(equation, x, y), strict=True)


def test_the_clock_counts_the_devices_time_and_never_waits(monkeypatch):
    answers = itertools.chain([False, True], itertools.repeat(False))
    event = SimpleNamespace(query=lambda: next(answers), elapsed_time=lambda _: 500.0)
    monkeypatch.setattr(devices, "timed_event", lambda device: event)
    monkeypatch.setattr(clocks, "time", SimpleNamespace(perf_counter=lambda: 0.0))
    clock = clocks.Clock(torch.device("cuda"))
    assert [clock.timed(abs, -1) for _ in range(5)] == [1] * 5
    assert clock.seconds == 1.5
