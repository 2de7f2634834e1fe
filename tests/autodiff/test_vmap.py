import numpy as np
import pytest

import ms2torch as ms
from ms2torch import Parameter, Tensor, nn, ops
from ms2torch.options import options
from tests.support import assert_whole

DATA = np.arange(24, dtype=np.float32).reshape(2, 3, 4)


def add_to(variable, value):
    ops.assign_add(variable, value)
    return variable * 1


class Updating(nn.Cell):
    def __init__(self, mapped):
        super().__init__()
        self.variable, self.mapped = Parameter(Tensor(DATA)), mapped

    def construct(self, value):
        return self.mapped(self.variable, value)


WRITERS = {
    "plain": lambda: ms.vmap(add_to),
    "last axis": lambda: ms.vmap(add_to, 2, 2),
    "nested": lambda: ms.vmap(ms.vmap(add_to)),
    "three deep": lambda: ms.vmap(ms.vmap(ms.vmap(add_to)), 1, 1),
    "through jit": lambda: ms.vmap(ms.jit(add_to)),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_a_write_to_an_item_reaches_its_parameter(kind, execution):
    net = Updating(WRITERS[kind]())
    for calls in (1, 2):
        expected = DATA + calls * DATA**2
        np.testing.assert_array_equal(net(Tensor(DATA**2)).asnumpy(), expected)
        np.testing.assert_array_equal(net.variable.asnumpy(), expected)


def test_a_parameter_that_only_the_outer_map_splits_is_written_once(execution):
    def count(variable, value):
        ops.assign_add(variable, ops.ones_like(variable))
        return value

    net = Updating(ms.vmap(ms.vmap(count, (None, 0))))
    net(Tensor(DATA))
    np.testing.assert_array_equal(net.variable.asnumpy(), DATA + 1)


def test_gradients_pass_through_the_items_of_a_parameter(execution):
    net = Updating(ms.vmap(ms.vmap(lambda w, x: (w * w * x).sum())))
    (found,) = ms.grad(net, None, net.trainable_params())(Tensor(DATA + 1))
    np.testing.assert_array_equal(found.asnumpy(), 2 * DATA * (DATA + 1))
    each = Updating(ms.vmap(ms.grad(lambda w, x: (w * w * x).sum())))
    np.testing.assert_array_equal(each(Tensor(DATA + 1)).asnumpy(), 2 * DATA * (DATA + 1))
    np.testing.assert_array_equal(each.variable.asnumpy(), DATA)


def test_axes_are_moved_and_unmapped_inputs_are_shared(execution):
    net = Updating(ms.vmap(lambda w, x: w @ x, (1, None), -1))
    np.testing.assert_array_equal(net(Tensor(DATA[0, 0])).asnumpy(), DATA @ DATA[0, 0])


def test_mapped_axes_of_different_sizes_are_refused():
    with pytest.raises(RuntimeError, match=r"sizes are \[2, 3\]"):
        ms.vmap(ops.add, (0, 1))(Tensor(DATA), Tensor(DATA))


def test_a_nested_map_and_its_gradient_are_fused_whole():
    options.update(mode="graph", fuse="always", strict=True)
    net = Updating(ms.vmap(ms.vmap(lambda w, x: (w * w * x).sum())))
    gradient = ms.grad(net, 0)
    np.testing.assert_array_equal(net(Tensor(DATA)).asnumpy(), (DATA**3).sum(-1))
    np.testing.assert_array_equal(gradient(Tensor(DATA)).asnumpy(), DATA**2)
    assert_whole(net)
