"""Normalisation, loss and LSTM layers, and what their primitives do by target and release."""

import itertools

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.core import context
from ms2torch.core.wrapping import wrap
from ms2torch.options import options
from tests.ops.cases.nn import batch_norm, ctc, fused_lstm, losses, recurrent
from tests.support import assert_close, f32, i32, rand, run


@pytest.fixture
def old_release():
    options.update(api="1.3")
    context.restore({})


def names(cell):
    return [parameter.name for parameter in cell.get_parameters()]


def test_layer_norm(execution):
    x, gamma = rand(0, 2, 3, 4), rand(1, 4)
    layer = nn.LayerNorm([4], begin_norm_axis=1, gamma_init=gamma, beta_init=0.5, epsilon=0.1)
    unit = batch_norm.standardised(x.asnumpy(), (1, 2), 0.1)
    assert_close(layer(x), unit * gamma.asnumpy() + 0.5)
    assert names(layer) == ["gamma", "beta"]
    with pytest.raises(TypeError, match="normalized_shape"):
        nn.LayerNorm(4)


def test_instance_norm_uses_each_images_statistics(execution):
    x, layer = rand(0, 2, 3, 2, 2), nn.InstanceNorm2d(3, affine=False, gamma_init=2.0)
    assert_close(layer(x), 2 * batch_norm.standardised(x.asnumpy(), (2, 3), 1e-5))
    assert names(layer) == ["mean", "variance", "gamma", "beta"]
    assert not layer.trainable_params()


@pytest.mark.parametrize("affine", [True, False])
def test_group_norm(execution, affine):
    x, layer = rand(0, 2, 4, 3, 1), nn.GroupNorm(2, 4, affine=affine, beta_init="ones")
    unit = batch_norm.standardised(x.asnumpy().reshape(2, 2, 6), 2, 1e-5)
    assert_close(layer(x), unit.reshape(x.shape) + 1)
    assert [(p.name, p.requires_grad) for p in layer.get_parameters()] == [
        ("gamma", affine),
        ("beta", affine),
    ]


def test_group_norm_checks_its_channels():
    with pytest.raises(ValueError, match="3 groups"):
        nn.GroupNorm(3, 4)
    with pytest.raises(ValueError, match="4 channels"):
        nn.GroupNorm(2, 4)(rand(0, 1, 2, 2, 2))


def test_norm(execution):
    x = f32([[3, 4], [0, 12]])
    assert_close(nn.Norm()(x), 13.0)
    assert_close(nn.Norm(-1, keep_dims=True)(x), [[5], [12]])


def test_elementwise_losses(execution):
    assert_close(nn.SmoothL1Loss(2.0)(f32([1, 5]), f32([0, 0])), [0.25, 4])
    x, labels, weight = np.float32([[-1, 2], [0, 1], [2, 3]])
    layer = nn.BCEWithLogitsLoss("sum", pos_weight=f32(weight))
    assert_close(layer(f32(x), f32(labels)), losses.with_logits(x, labels, 1, weight, "sum"))


def test_sampled_softmax_loss(execution):
    weights, biases, x = rand(0, 5, 3), rand(1, 5), rand(2, 2, 3)
    drawn = i32([4, 2]), f32([[0.5, 0.5], [0.5, 0.5]]), f32([0.25, 0.25])
    labels = i32([[0, 1], [3, 1]])
    logits = x.asnumpy() @ weights.asnumpy().T + biases.asnumpy()
    used = np.take_along_axis(logits, np.array([[0, 1, 4, 2], [3, 1, 4, 2]]), 1)
    want = -np.log(losses.softmax(used - np.log([0.5, 0.5, 0.25, 0.25])))[:, :2].mean(1)
    for reduction in ("none", "sum"):
        layer = nn.SampledSoftmaxLoss(2, 5, 2, drawn, reduction=reduction)
        assert_close(layer(weights, biases, labels, x), losses.reduced(want, reduction))


def test_sampled_softmax_loss_draws_its_own_classes():
    weights, biases, x = rand(0, 3, 4), rand(1, 3), rand(2, 1, 4)
    layer = nn.SampledSoftmaxLoss(3, 3, remove_accidental_hits=False, seed=1)
    logits = (x.asnumpy() @ weights.asnumpy().T + biases.asnumpy())[:, [1, 0, 1, 2]]
    assert_close(layer(weights, biases, i32([1]), x), -np.log(losses.softmax(logits))[:, 0])


def test_batch_norm_hands_its_statistics_to_its_gradient_on_the_gpu_target():
    context.set_context(device_target="GPU")
    x, dy, scale = rand(0, 4, 3), rand(1, 4, 3), rand(2, 3)
    moving = [ms.Parameter(f32([1, 1, 1])) for _ in range(2)]
    _, _, reserve, mean, spread = ops.BatchNorm(True)(x, scale, scale, *moving)
    assert_close(spread, 1 / np.sqrt(x.asnumpy().var(0) + 1e-5))
    want = batch_norm.standardised_grad((dy * scale).asnumpy(), x.asnumpy(), 0, 1e-5)
    assert_close(ops.BatchNormGrad(True)(dy, x, scale, mean, spread, reserve)[0], want)


def test_a_label_out_of_range_is_a_row_of_zeros_on_the_ascend_target(execution):
    context.set_context(device_target="Ascend")
    x, labels = rand(0, 2, 3), i32([1, -1])
    loss, slope = losses.dense(x.asnumpy(), np.float32([[0, 1, 0], [0, 0, 0]]))
    op = ops.SparseSoftmaxCrossEntropyWithLogits
    assert_close(run(op(), x, labels), loss.mean())
    assert_close(run(op(True), x.reshape(2, 3, 1, 1), labels), slope.reshape(2, 3, 1, 1) / 2)


def test_an_empty_reduction_is_refused():
    with pytest.raises(ValueError, match="reduction"):
        nn.MSELoss("")


def test_loss_gradients_of_the_old_release(old_release):
    x, labels, dy = f32([0.2, 0.4]), f32([0.5, 0]), f32([1, 2])
    want = [-0.5, 0], [np.log(0.5) + 0.8, 2 * (np.log(1e-6) + 0.6)]
    assert_close(ops.KLDivLossGrad("none")(x, labels, dy), want)
    both = ops.GradOperation(get_all=True)(lambda x, y: ops.BinaryCrossEntropy()(x, y, None))
    assert_close(both(x, labels)[1], [0, 0])
    scores, lengths = ctc.log_probs(), ((3, 2), (2, 1))
    inputs = f32(scores), i32(ctc.TARGETS), *lengths
    got = ops.CTCLossV2Grad(0)(f32([1, 1]), *inputs, *ops.CTCLossV2(0)(*inputs))
    assert_close(got, ctc.padded_ctc(scores, ctc.TARGETS, *lengths)[1].swapaxes(0, 1))


def test_lstm_gradients_pass_through_the_reserve_on_the_gpu_target():
    context.set_context(device_target="GPU")
    arrays, settings = fused_lstm.inputs(2, 112), fused_lstm.settings(bidirectional=True)
    x, h, c, w = map(f32, arrays)
    y, _, _, reserve, state = ops.LSTM(**settings)(x, h, c, w)
    data = ops.LSTMGradData(**settings)(y, y, c, h, w, h, c, reserve, state)
    dw = ops.LSTMGradWeight(**settings)(x, h, y, reserve, state)
    seeds = y.asnumpy(), arrays[2], arrays[1]
    assert_close((*data, dw), fused_lstm.gradients(seeds, *arrays, cudnn=True, **settings))


@pytest.mark.parametrize("target", ["CPU", "GPU"])
def test_lstm_layers(execution, old_release, target):
    context.set_context(device_target=target)
    layer = nn.LSTM(3, 2, batch_first=True, bidirectional=True)
    cell = nn.LSTMCell(3, 2, batch_first=True, bidirectional=True)
    assert (names(layer), layer.weight.shape) == (["weight"], (112, 1, 1))
    x, h, c = rand(0, 1, 4, 3), rand(1, 2, 1, 2), rand(2, 2, 1, 2)
    arrays = x.asnumpy().swapaxes(0, 1), h.asnumpy(), c.asnumpy(), layer.weight.asnumpy()
    settings = fused_lstm.settings(bidirectional=True)
    y, *last = fused_lstm.lstm(*arrays, cudnn=target == "GPU", **settings)
    assert_close(layer(x, (h, c)), (y.swapaxes(0, 1), tuple(last)))
    assert_close(run(cell, x, h, c, layer.weight)[:3], (y.swapaxes(0, 1), *last))


def test_lstm_on_the_ascend_target(execution, old_release):
    context.set_context(device_target="Ascend")
    layer = nn.LSTM(3, 2, num_layers=2, bidirectional=True, dropout=0.5)
    assert names(layer)[:5] == ["weight_fw0", "weight_bw0", "weight_fw1", "weight_bw1", "bias_fw0"]
    x, h, c = rand(0, 3, 1, 3), rand(1, 4, 1, 2), rand(2, 4, 1, 2)
    y, ends = x.asnumpy(), []
    for first in (0, 2):
        outputs = []
        for k, way in ((first, 1), (first + 1, -1)):
            w, b = (p[k].asnumpy().astype("f4") for p in (layer.w_list, layer.b_list))
            found = recurrent.rnn(y[::way], w, b, None, h.asnumpy()[[k]], c.asnumpy()[[k]])
            outputs.append(found[0][::way])
            ends.append((found[1][-1], found[2][-1]))
        y = np.concatenate(outputs, 2)
    assert_close(layer(x, (h, c)), (y, tuple(np.stack(ends, 1))), 4e-3)


@pytest.mark.parametrize("shape", [(1, 4, 2, 3), (2, 4, 1, 3), (2, 4, 1, 1)])
@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.BatchNorm2d(4).set_train(),
        lambda: nn.BatchNorm2d(4),
        lambda: nn.GroupNorm(1, 4),
        lambda: lambda x: ms.ops.group_norm(x, 1),
    ],
)
def test_a_gradient_does_not_depend_on_the_layout(make, shape):
    x, dy = rand(0, *shape), rand(1, *shape)
    gradient = ms.ops.GradOperation(sens_param=True)(make())
    want = gradient(x, dy).asnumpy()

    def layouts(value):
        for order in itertools.permutations(range(4)):
            yield wrap(torch.empty_permuted(shape, order).to(value._t).copy_(value._t))

    for given in itertools.product(layouts(x), layouts(dy)):
        np.testing.assert_allclose(gradient(*given).asnumpy(), want, atol=1e-3)
