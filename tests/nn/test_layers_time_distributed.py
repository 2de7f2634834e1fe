import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.options import options
from tests.ops.harness import floats
from tests.support import assert_whole


@pytest.mark.parametrize(
    "time_axis, reshape_with_axis, order",
    [(1, None, (0, 1, 2, 3)), (0, 1, (0, 1, 2, 3)), (-2, 0, (0, 2, 1, 3))],
)
def test_each_step_goes_through_the_layer(time_axis, reshape_with_axis, order):
    options.update(mode="graph", fuse="never", strict=True)
    x, dense = floats(2, 3, 4, 5), nn.Dense(5, 2)
    net = nn.TimeDistributed(dense, time_axis, reshape_with_axis)
    assert [p.name for p in net.get_parameters()] == ["layer.weight", "layer.bias"]
    want = x @ dense.weight.asnumpy().T + dense.bias.asnumpy()
    np.testing.assert_allclose(net(ms.Tensor(x)).asnumpy(), want.transpose(order), atol=1e-5)
    assert_whole(net)


def test_refusals():
    with pytest.raises(TypeError, match="'layer' must be"):
        nn.TimeDistributed(abs, 1)
    with pytest.raises(ValueError, match="3 or more axes"):
        nn.TimeDistributed(nn.ReLU(), 1)(ms.Tensor(floats(2, 3)))
    with pytest.raises(ValueError, match="Leave out reshape_with_axis"):
        nn.TimeDistributed(ops.ReduceSum(), 1, 0)(ms.Tensor(floats(2, 3, 4)))
