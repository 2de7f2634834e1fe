"""Convolution and pooling layers, and the window operations that depend on the program."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.options import options
from ops_map.environment import environment
from tests.ops.cases.image.boxes import CHAIN
from tests.ops.cases.image.regions import GRID, ROIS, roi_align
from tests.ops.cases.nn.convolution import conv, input_gradient
from tests.ops.cases.nn.pooling import avg_pool, avg_pool3d, max_pool
from tests.ops.harness import floats
from tests.support import assert_whole


def assert_close(got, want):
    assert got.shape == want.shape
    np.testing.assert_allclose(got.asnumpy(), want, rtol=1e-4, atol=1e-5)


def with_bias(result, layer):
    return result + layer.bias.asnumpy().reshape(-1, *[1] * (result.ndim - 2))


def test_conv1d_keeps_a_row_axis_in_its_weight():
    x, w = floats(2, 4, 7), floats(2, 2, 3)
    layer = nn.Conv1d(4, 2, 3, 2, "pad", 1, 2, 2, True, ms.Tensor(w), "uniform")
    assert {p.name: p.shape for p in layer.get_parameters()} == {
        "weight": (2, 2, 1, 3),
        "bias": (2,),
    }
    assert_close(layer(ms.Tensor(x)), with_bias(conv(x, w, "pad", 1, 2, 2, 2), layer))
    with pytest.raises(ValueError, match="Conv1d.*3 axes"):
        layer(ms.Tensor(x[0]))


def test_conv3d():
    x, layer = floats(1, 2, 3, 4, 3), nn.Conv3d(2, 4, 2, group=2, has_bias=True)
    want = conv(x, layer.weight.asnumpy(), "same", group=2)
    assert_close(layer(ms.Tensor(x)), with_bias(want, layer))


@pytest.mark.parametrize(
    "pad_mode, padding, size", [("same", 0, 6), ("valid", 0, 7), ("pad", 1, 5)]
)
@pytest.mark.parametrize("axes", [1, 2, 3])
def test_transposed_layers(axes, pad_mode, padding, size):
    layer = getattr(nn, f"Conv{axes}dTranspose")(2, 1, 3, 2, pad_mode, padding, has_bias=True)
    x, w = floats(1, 2, *[3] * axes), layer.weight.asnumpy().reshape(2, 1, *[3] * axes)
    want = input_gradient(x, w, (1, 1, *[size] * axes), pad_mode=pad_mode, pad=padding, stride=2)
    assert_close(layer(ms.Tensor(x)), with_bias(want, layer))


def test_output_padding_is_zeros_in_2d_and_computed_in_3d():
    """Both rows are MindSpore 2.10's."""
    row = ms.Tensor(np.float32([[[[1, 2, 3]]]]))
    flat = nn.Conv2dTranspose(1, 1, (1, 3), (1, 2), "pad", (0, 0, 1, 1), (0, 1), weight_init="ones")
    assert flat(row).asnumpy().ravel().tolist() == [1, 3, 2, 5, 3, 0]
    deep = nn.Conv3dTranspose(
        1, 1, (1, 1, 3), (1, 1, 2), "pad", (0, 0, 0, 0, 1, 1), 1, 1, (0, 0, 1), False, "ones"
    )
    assert deep(row.expand_dims(0)).asnumpy().ravel().tolist() == [1, 3, 2, 5, 3, 3]
    with pytest.raises(ValueError, match="Conv2dTranspose.*pad_mode='pad'"):
        nn.Conv2dTranspose(1, 1, 3, 2, output_padding=1)


@pytest.mark.parametrize(
    "release, later, output_padding, dilation",
    [
        ((1, 3), (1,), 0, 1),
        ((2, 0), (1,), 1, 1),
        ((2, 0), (2, 1, True), 0, 2),
        ((1, 3), (1, 2, 1), 1, 2),
        ((1, 3), (0, 2), 0, 2),
    ],
)
def test_conv2d_transpose_positionals(monkeypatch, release, later, output_padding, dilation):
    monkeypatch.setattr(environment, "release", release)
    layer = nn.Conv2dTranspose(1, 1, 3, 2, "pad", 1, *later)
    assert (layer.output_padding, layer.dilation) == (output_padding, (dilation, dilation))


@pytest.mark.parametrize("kind, reference", [(nn.MaxPool1d, max_pool), (nn.AvgPool1d, avg_pool)])
@pytest.mark.parametrize("pad_mode", ["valid", "same"])
def test_pooling_rows(kind, reference, pad_mode):
    x, layer = floats(2, 2, 6), kind(3, 2, pad_mode)
    want = reference(x, kernel_size=3, strides=2, pad_mode=pad_mode)
    assert_close(layer(ms.Tensor(x)), want)
    assert_close(layer(ms.Tensor(x[0])), want[0])


def test_max_pool1d_with_indices():
    layer = nn.MaxPool1d(2, 2, "pad", 1, return_indices=True)
    values, indices = layer(ms.Tensor(np.float32([[-1, 5, 2, 3]])))
    assert values.asnumpy().tolist() == [[-1, 5, 3]]
    assert indices.asnumpy().tolist() == [[0, 1, 3]]


def test_avg_pool2d():
    x = floats(1, 2, 4, 5)
    want = avg_pool(x, kernel_size=2, strides=2, pad_mode="same", data_format="NHWC")
    assert_close(nn.AvgPool2d(2, 2, "same", "NHWC")(ms.Tensor(x)), want)
    window = {"kernel_size": (1, 3, 3), "strides": 2, "pad": (0, 0, 1, 1, 2, 2), "ceil_mode": True}
    want = avg_pool3d(x[:, :, None], **window)[:, :, 0]
    assert_close(nn.AvgPool2d(3, 2, "pad", (1, 2), True)(ms.Tensor(x)), want)
    with pytest.raises(ValueError, match="AvgPool2d.*pad_mode='pad'"):
        nn.AvgPool2d(3, padding=1)


def test_layers_are_captured_whole():
    rows = nn.SequentialCell(
        nn.Conv1d(1, 2, 2), nn.Conv1dTranspose(2, 1, 3, 2), nn.MaxPool1d(2), nn.AvgPool1d(2)
    )
    net = nn.SequentialCell(rows, nn.AvgPool2d(1, 1, "pad"))
    x = ms.Tensor(floats(2, 1, 4))
    options.update(mode="pynative")
    want = net(x).asnumpy()
    options.update(mode="graph", fuse="never", strict=True)
    assert_close(net(x), want)
    assert_whole(net)


@pytest.mark.parametrize("release, dtype", [((1, 4), ms.float32), ((1, 5), ms.float16)])
def test_resize_bilinear_of_halves(monkeypatch, release, dtype):
    monkeypatch.setattr(environment, "release", release)
    x = ms.Tensor(floats(1, 1, 2, 2), ms.float16)
    assert ops.ResizeBilinear((3, 3))(x).dtype == dtype


def test_roi_align_chooses_its_number_of_samples():
    x = floats(2, 1, 3, 4)
    got = ops.ROIAlign(sample_num=0, **GRID)(ms.Tensor(x), ms.Tensor(ROIS))
    assert_close(got, roi_align(x, ROIS, sample_num=0, **GRID))


def test_nms_keeps_the_order_on_ascend(monkeypatch):
    monkeypatch.setattr(environment, "target", "Ascend")
    boxes, _, kept = ops.NMSWithMask()(ms.Tensor(CHAIN))
    assert_close(boxes, CHAIN)
    assert kept.asnumpy().tolist() == [True, True, True, False, False, False]


def test_iou_refuses_a_mode_with_key_error():
    with pytest.raises(KeyError, match="giou"):
        ops.IOU("giou")
