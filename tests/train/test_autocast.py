import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.core.autocast import AmpLevel
from ms2torch.train import amp


def dtypes(x, w):
    product = ops.matmul(x, w)
    return product, ops.exp(product), ops.tanh(product), ops.tanh(x), ops.cat((product, x))


@pytest.mark.parametrize("wrap", [lambda f: f, ms.jit])
def test_auto_chooses_for_each_operation(wrap):
    x = ms.Tensor(np.eye(2), ms.float32)
    found = wrap(amp.auto_mixed_precision(dtypes, "auto", ms.bfloat16))(x, x)
    half, full = ms.bfloat16, ms.float32
    assert [part.dtype for part in found] == [half, full, half, full, full]
    assert ops.matmul(x, x).dtype == full


def test_to_float_comes_before_auto():
    net = nn.SequentialCell(nn.Dense(2, 2), nn.Dense(2, 2))
    x = ms.Tensor(np.eye(2), ms.float32)
    assert amp.auto_mixed_precision(net, "auto")(x).dtype == ms.float16
    assert ms.grad(net, None, net.trainable_params())(x)[0].dtype == ms.float32
    net[1].to_float(ms.float32)
    assert net(x).dtype == ms.float32


def test_a_strategy_spares_its_black_list():
    x = ms.Tensor(np.eye(2), ms.float32)
    found = amp._set_amp_decorator(dtypes, AmpLevel.AmpO2, ms.float16, [], [("Exp", [])])(x, x)
    assert [part.dtype for part in found] == [ms.float16, ms.float32, *[ms.float16] * 3]
