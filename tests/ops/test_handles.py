"""The primitives and layers that keep objects between calls, for reinforcement learning."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import Tensor, nn, ops
from ms2torch.experimental import MapParameter

KINDS = [(2,), ()], [ms.float32, ms.int32]


def transition(i):
    return Tensor([i, -i], ms.float32), Tensor(i, ms.int32)


def test_priorities_decide_what_is_sampled():
    handle = int(ops.PriorityReplayBufferCreate(4, 0.5, *KINDS, 1, 0)())
    sample = ops.PriorityReplayBufferSample(handle, 8, *KINDS)
    with pytest.raises(RuntimeError, match="empty"):
        sample(1.0)
    for i in range(6):
        ops.PriorityReplayBufferPush(handle)(transition(i))
    ops.PriorityReplayBufferUpdate(handle)(Tensor([1]), Tensor([25.0]))
    places, weights, states, numbers = sample(1.0)
    assert places.tolist() == [0, 1, 1, 1, 1, 1, 2, 3]
    np.testing.assert_allclose(weights.asnumpy(), [1, *[0.2] * 5, 1, 1])
    assert numbers.tolist() == states[:, 0].tolist() == [4, 5, 5, 5, 5, 5, 2, 3]
    ops.PriorityReplayBufferDestroy(handle)()
    with pytest.raises(RuntimeError, match="no replay buffer"):
        sample(1.0)


def test_a_reservoir_holds_early_and_late_alike():
    handle = int(ops.ReservoirReplayBufferCreate(50, *KINDS, 1, 0)())
    for i in range(300):
        ops.ReservoirReplayBufferPush(handle)(*transition(i))
    numbers = ops.ReservoirReplayBufferSample(handle, 500, *KINDS)()[1].asnumpy()
    assert len(set(numbers)) == 50
    assert 110 < numbers.mean() < 190


def test_a_tensor_array_by_its_handle():
    kind = ms.int32, (2,)
    handle = ops.TensorArray(*kind)()
    ops.TensorArrayWrite()(handle, Tensor(1), Tensor([3, 4]))
    assert ops.TensorArrayStack(*kind, True, 0)(handle).tolist() == [[0, 0], [3, 4]]
    assert ops.TensorArrayGather(*kind)(handle, Tensor([1])).tolist() == [[3, 4]]
    ops.TensorArrayClear()(handle)
    assert ops.TensorArraySize()(handle) == 0
    ops.TensorArrayClose()(handle)
    with pytest.raises(RuntimeError, match="no TensorArray"):
        ops.TensorArrayRead(*kind)(handle, 0)


def test_a_queue_of_weights():
    queue, weight = nn.TensorsQueue(ms.float32, [(1,)], size=2), ms.Parameter(Tensor([1.0]))
    queue.put([weight])
    nn.BatchWrite()([weight], [Tensor([2.0])])
    queue.put([weight])
    with pytest.raises(RuntimeError, match="full"):
        queue.put([weight])
    assert [found[0].item() for found in (queue.get(), queue.pop(), queue.pop())] == [1, 1, 2]
    assert queue.size() == 0


def test_a_map_parameter_grows_as_it_is_read():
    table = MapParameter(ms.int32, ms.float32, 2, default_value="ones", permit_filter_value=2)
    table[Tensor([7])] = Tensor([[3.0, 4.0]])
    assert table[Tensor([5, 7])].tolist() == [[1, 1], [3, 4]]
    assert table.get_keys().tolist() == [7]
    table.get(Tensor([5]))
    assert table.erase(Tensor([7])).get_keys().tolist() == [5]
    with pytest.raises(NotImplementedError, match="cannot be trained"):
        ms.grad(lambda x: x * table[Tensor([5])])(Tensor(1.0))


@pytest.mark.parametrize("kind", [Tensor, ms.Parameter])
def test_a_graph_appends_to_the_callers_buffer(kind):
    count, head = [ms.Parameter(Tensor(0, ms.int32), name) for name in ("count", "head")]
    append = ms.jit(lambda *given: ops.BufferAppend(2, [(1,)], [ms.float32])(*given, count, head))
    rows = kind(np.zeros((2, 1), np.float32))
    for number in (1.0, 2.0, 3.0):
        append([rows], [Tensor([number])])
    assert rows.tolist() == [[3], [2]]
