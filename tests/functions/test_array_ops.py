"""What the op records cannot say: answers that depend on the target, and gradients of writes."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ms2torch as ms
from ms2torch import ops
from ms2torch.options import options
from tests.support import Call


def floats(*values):
    return ms.Tensor(np.float32(values))


def ints(*values):
    return ms.Tensor(np.int32(values))


@pytest.fixture
def old_gpu():
    options.update(api="1.3")
    ms.set_context(device_target="GPU")


def test_old_gpu_kernels_skip_indices_out_of_range(old_gpu, execution):
    gather, gather_nd = ops.Gather(), ops.GatherNd()
    scatter, segment_sum = ops.ScatterNd(), ops.UnsortedSegmentSum()

    def run(x, at):
        vectors = at.reshape(3, 1)
        return (
            gather(x, at, 0),
            gather_nd(x, vectors),
            scatter(vectors, x, (3,)),
            segment_sum(x, at, 3),
        )

    results = Call(run)(floats(1, np.nan, np.inf), ints(0, 3, -1))
    assert_array_equal([result.asnumpy() for result in results], [[1, 0, 0]] * 4)


def test_unique_sorts_on_the_gpu_target(old_gpu):
    values, numbers = ops.Unique()(ints(5, 1, 5, 2))
    assert_array_equal(values.asnumpy(), [1, 2, 5])
    assert_array_equal(numbers.asnumpy(), [2, 0, 2, 1])


def test_range_leaves_out_a_value_that_rounds_to_the_limit():
    bounds = [ms.Tensor(bound, ms.float32) for bound in (100, 101, 0.01)]
    assert ops.Range()(*bounds).shape == (100,)


WRITES = {
    "ScatterUpdate": (ops.ScatterUpdate(), (2, 2), 1),
    "ScatterAdd": (ops.ScatterAdd(), (2, 2), 1),
    "ScatterSub": (ops.ScatterSub(), (2, 2), -1),
    "ScatterMax": (ops.ScatterMax(), (2, 2), 1),
    "ScatterNdUpdate": (ops.ScatterNdUpdate(), ([2], [2]), 1),
    "IndexAdd": (ops.IndexAdd(0), (2, 2), 1),
}


def gradients_of_write(op, at):
    variable = ms.Parameter(floats(1, 2, 3))
    weights, indices = floats(3, 4, 5), ints(*at)
    net = Call(lambda updates: op(variable, indices, updates) * weights)
    grad = ops.GradOperation(get_all=True, get_by_list=True)
    (updates,), (own,) = grad(net, ms.ParameterTuple([variable]))(floats(7, 0))
    return updates.asnumpy(), own.asnumpy()


@pytest.mark.parametrize("op, at, sign", WRITES.values(), ids=WRITES)
def test_every_update_gets_the_gradient_of_its_row(op, at, sign, execution):
    assert_array_equal(gradients_of_write(op, at)[0], [5 * sign] * 2)


def test_a_written_variable_gets_the_gradient_of_the_result(execution):
    assert_array_equal(gradients_of_write(ops.IndexAdd(0), (2, 2))[1], [3, 4, 5])
