import numpy as np
import pytest

from ms2torch import nn
from ms2torch.compression.common import QuantDtype
from ms2torch.compression.quant import create_quant_config
from ms2torch.core import notices
from tests.support import assert_close, f32, rand


def test_the_range_follows_the_input_only_in_training(execution):
    observer = nn.FakeQuantWithMinMaxObserver(0, 15, quant_dtype=QuantDtype.UINT4)
    assert_close(observer(f32([-1, 0.4, 1.6, 30])), [0, 0, 2, 15])
    assert_close(observer.set_train()(f32([0, 0.9, 3.1, 30])), [0, 0, 4, 30])
    assert [(p.name, p.tolist()) for p in observer.get_parameters()] == [
        ("quant_min", [0]),
        ("quant_max", [30]),
    ]


def test_weights_and_activations_are_rounded(execution):
    step = 12 / 255
    dense = nn.DenseQuant(2, 1, f32([[0.1, 7]]), has_bias=False)
    assert_close(dense(f32([[1, 0]])), [[2 * step]])
    assert_close(nn.ActQuant(nn.ReLU())(f32([-1, 0.1])), [0, 2 * step])
    assert_close(nn.TensorAddQuant()(f32([0.05]), f32([0.05])), [2 * step])
    conv = nn.Conv2dQuant(1, 1, 1, weight_init=f32([[[[0.1]]]]))
    assert_close(conv(f32([[[[1]]]])), [[[[2 * step]]]])


@pytest.mark.parametrize("kind", [nn.Conv2dBnFoldQuant, nn.Conv2dBnFoldQuantOneConv])
def test_folding_equals_a_convolution_and_a_batch_norm(kind):
    weight, x = rand(0, 2, 3, 2, 2), rand(1, 4, 3, 5, 5)
    folded = kind(3, 2, 2, momentum=0.5, weight_init=weight, gamma_init=f32([2, 3]), fake=False)
    norm = nn.BatchNorm2d(2, momentum=0.5, gamma_init=f32([2, 3]))
    plain = nn.SequentialCell(nn.Conv2d(3, 2, 2, weight_init=weight), norm)
    for training in (True, False):
        assert_close(folded.set_train(training)(x), plain.set_train(training)(x), 2e-2)
    assert np.ptp(folded.moving_mean.asnumpy()) > 0


def test_a_learned_scale_is_trainable():
    both = (True, True)
    config = create_quant_config(symmetric=both, narrow_range=both, mode="LEARNED_SCALE")
    layer = nn.ActQuant(nn.ReLU(), quant_config=config)
    assert_close(layer(f32([0.1, 9])), [4 * 6 / 255, 6])
    assert "fake_quant_act.maxq" in [p.name for p in layer.trainable_params()]
    with pytest.raises(ValueError, match="needs symmetric"):
        nn.FakeQuantWithMinMaxObserver(mode="LEARNED_SCALE")


def test_a_freeze_step_that_cannot_be_kept_is_reported():
    nn.Conv2dBnFoldQuantOneConv(1, 1, 1)
    assert notices.take_summary() == []
    nn.Conv2dBnFoldQuantOneConv(1, 1, 1, freeze_bn=5)
    assert "'freeze_bn' was ignored" in "".join(notices.take_summary())
