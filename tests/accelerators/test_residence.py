"""Where a Tensor's values are."""

import copy
import multiprocessing
import pickle

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.core.hardware.residence import is_waiting
from ms2torch.options import options
from tests import steps
from tests.support import Call, assert_close, counting, f32, python, rand


def test_making_describing_and_reading_leave_the_device_alone(tmp_path):
    program = f"""
import copy, numpy as np, torch, ms2torch as ms
x, net = ms.Tensor(np.ones((2, 3), "f")), ms.nn.Dense(3, 2)
x.shape, x.dtype, x.ndim, x.size, x.nbytes, len(x), repr(x), x.tolist(), copy.deepcopy(net)
assert x.asnumpy().sum() == 6 and float(ms.Tensor(2.5)) == 2.5 and ms.Parameter(x).shape == (2, 3)
ms.save_checkpoint(net, {str(tmp_path / "a.ckpt")!r})
ms.load_param_into_net(net, ms.load_checkpoint({str(tmp_path / "a.ckpt")!r}))
ms.nn.Adam(net.trainable_params())
print(torch.cuda.is_initialized(), net(x).device)
"""
    done = python("-c", program)
    assert done.stdout == "False GPU:0\n", done.stderr


def test_a_tensor_that_was_only_read_on_the_device_is_read_from_the_host(cost):
    x, weight = f32([1, 2]), ms.Parameter(f32([3, 4]))
    ms.grad(lambda x: x * weight, 0, [weight])(x)
    spent = cost(lambda: (x.asnumpy(), weight.tolist(), pickle.dumps(weight), x * weight))
    assert spent["d2h"] == spent["h2d"] == spent["syncs"] == 0


def _through_a_view(x):
    x[:1].view(1)[0] = 9


WRITES = {
    "item": lambda x: x.__setitem__(0, 9),
    "view": _through_a_view,
    "assign": lambda x: ops.assign(x, f32([9, 2])),
    "method": lambda x: x.add_(f32([8, 0])),
    "under a gradient": lambda x: ms.grad(lambda y: ops.assign(x, y) * y)(f32([9, 2])),
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_a_write_on_the_device_is_seen(execution, write):
    x = ms.Parameter(f32([1, 2]))
    x + 1
    Call(lambda: write(x))()
    assert x.tolist() == copy.copy(x).tolist() == ms.Parameter(x).tolist() == [9, 2]


def test_statistics_that_torch_writes_unversioned_are_seen(execution):
    for _ in range(2):
        norm = nn.BatchNorm1d(1, momentum=0.5).set_train()
        norm(f32([[2], [6]]))
        assert norm.moving_mean.tolist() == [2]


def test_a_write_by_torch_is_seen():
    cell = nn.Dense(1, 1, weight_init="ones")
    ms.to_torch(cell).weight.data.add_(1)
    assert cell.weight.tolist() == [[2]]


@pytest.mark.parametrize("shared", ["from_numpy", "asnumpy"])
def test_an_array_is_shared_until_the_device_uses_it_and_then_both_sides_agree(shared):
    array = np.zeros(2, "f")
    x = ms.from_numpy(array) if shared == "from_numpy" else ms.Tensor(array)
    array = array if shared == "from_numpy" else x.asnumpy()
    array[0] = 1
    assert (x + 0).tolist() == [1, 0]
    array[1] = x.asnumpy()[0] = 5
    assert x.tolist() == (x + 0).tolist() == [1, 0]


def test_new_inputs_need_no_new_graph():
    options.update(mode="graph", fuse="never", strict=True)
    cell, found = Call(lambda x, rest: x * rest[0] * x.shape[0]), []
    with counting() as counts:
        for n in range(3):
            found += cell(f32([n]), [f32([2])]).tolist()
    assert (counts.graphs, found) == (1, [0, 2, 4])


@pytest.mark.parametrize(
    "inside", [lambda f: ms.vmap(f)(f32([[1]])), lambda f: ms.jvp(f, f32([1]), f32([1]))]
)
def test_an_upload_under_a_transform_outlives_it(inside):
    constant = f32([2])
    inside(lambda x: x * constant)
    with torch.inference_mode():
        other = f32([3])
        assert (other * constant).tolist() == [6]
    assert ms.grad(lambda x: x * other * constant)(f32([1])).tolist() == [6]


def test_weights_follow_each_change_of_device_once(execution, cost):
    options.update(device="auto")
    ms.set_context(device_target="CPU")
    ms.set_seed(0)
    step, cell = steps.optimizer_step("Adam")
    twin = copy.deepcopy(cell)
    inputs = lambda: (rand(0, 4, 16), ms.Tensor([0, 1, 2, 3], ms.int32))  # noqa: E731
    want = [twin(*inputs()).asnumpy() for _ in range(10)]
    step()
    for target, number in (("GPU", 0), ("GPU", 1), ("CPU", 0)):
        ms.set_context(device_target=target, device_id=number)
        spent = cost(step, warm=1)
        assert (spent["h2d"], spent["d2h"]) == (2 * (target == "GPU"), 0)
        assert target == "CPU" or torch.cuda.current_device() == number
    assert_close(step(), want[7])


_PARENTS = {}


def _in_a_child(name):
    try:
        return (_PARENTS[name].asnumpy().tolist(), (_PARENTS[name] * f32([2])).tolist())
    except RuntimeError as error:
        return str(error)


def test_a_forked_pool_computes_on_the_cpu():
    _PARENTS.update(used=f32([1]), unused=f32([2]))
    _PARENTS["computed"] = _PARENTS["used"] + 2
    with multiprocessing.get_context("fork").Pool(1) as pool:
        used, unused, computed = pool.map_async(_in_a_child, list(_PARENTS)).get(60)
    assert (used, unused) == (([1], [2]), ([2], [4]))
    assert "a forked process cannot use" in computed


def test_batches_reach_the_device_from_pinned_memory_with_no_wait(cost, monkeypatch):
    pinned, pin = [], torch.Tensor.pin_memory
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda x: pinned.append(x) or pin(x))
    offset, rows = f32([1]), np.arange(8, dtype="f").reshape(8, 1)
    offset + 0
    data = ms.dataset.NumpySlicesDataset(rows, ["x"], shuffle=False).map(
        lambda x: (ms.Tensor(x) + offset).asnumpy(), "x", num_parallel_workers=2,
        python_multiprocessing=True,
    )  # fmt: skip
    batches, found = data.batch(2).create_tuple_iterator(), []
    assert is_waiting(next(batches)[0])
    spent = cost(lambda: found.append(next(batches)[0] * 1))
    assert (spent["h2d"], spent["syncs"], len(pinned)) == (1, 0, 3)
    assert found[-1].tolist() == [[7], [8]]
