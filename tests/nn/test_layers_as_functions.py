"""The functions and attributes from which libraries build layers of their own."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.mint.nn.layer import weighted
from ms2torch.nn.layer import rnn_cells
from ms2torch.ops.function import nn_func
from tests.ops.harness import floats


def tensor(*shape):
    return ms.Tensor(floats(*shape))


def assert_close(found, wanted):
    for a, b in zip(found, wanted, strict=True):
        np.testing.assert_allclose(a.asnumpy(), b.asnumpy(), atol=1e-5)


def attend(layer, *inputs, **keywords):
    return nn_func.multi_head_attention_forward(
        *(*inputs, 4, 2, layer.in_proj_weight, layer.in_proj_bias, layer.bias_k, layer.bias_v),
        *(layer.add_zero_attn, 0.0, layer.out_proj.weight, layer.out_proj.bias),
        use_separate_proj_weight=layer.in_proj_weight is None,
        **{f"{n}_proj_weight": getattr(layer, f"{n}_proj_weight") for n in "qkv"},
        **keywords,
    )


@pytest.mark.parametrize("settings", [{}, {"kdim": 3, "add_bias_kv": True, "add_zero_attn": True}])
def test_attention_is_the_layers(settings):
    layer = nn.MultiheadAttention(4, 2, **settings)
    inputs = tensor(3, 2, 4), tensor(5, 2, layer.kdim), tensor(5, 2, 4)
    masks = {"attn_mask": tensor(3, 5), "key_padding_mask": tensor(2, 5)}
    assert_close(attend(layer, *inputs, **masks), layer(*inputs, **masks))


def test_causal_attention_and_static_keys():
    layer, x = nn.MultiheadAttention(4, 2), tensor(3, 2, 4)
    future = ms.Tensor(np.triu(np.ones((3, 3), bool), 1))
    wanted = layer(x, x, x, attn_mask=future, average_attn_weights=False)
    settings = {"is_causal": True, "average_attn_weights": False}
    assert_close(attend(layer, x, x, x, k_is_v=True, q_is_k=True, **settings), wanted)
    packed = layer.in_proj_weight, layer.in_proj_bias, False, False
    q, k, v = [
        part.reshape(3, 4, 2).swapaxes(0, 1)
        for part in nn_func._in_projection_packed(x, x, x, *packed)
    ]
    assert_close(attend(layer, x, -x, -x, static_k=k, static_v=v, **settings), wanted)
    weights = nn_func._scaled_dot_product_attention(q, k, v, None, 0.0, True, False)[1]
    assert_close([weights.reshape(2, 2, 3, 3)], wanted[1:])
    with pytest.raises(ValueError, match=r"\(4, length, 2\)"):
        attend(layer, x, x, x, static_k=x)


@pytest.mark.parametrize("has_bias", [True, False])
def test_cells_are_the_layers(has_bias):
    x, h = tensor(2, 3), tensor(2, 4)
    for function, layer, state in [
        (rnn_cells._rnn_tanh_cell, nn.RNNCell(3, 4, has_bias), h),
        (rnn_cells._rnn_relu_cell, nn.RNNCell(3, 4, has_bias, "relu"), h),
        (rnn_cells._gru_cell, nn.GRUCell(3, 4, has_bias), h),
        (rnn_cells._lstm_cell, nn.LSTMCell(3, 4, has_bias), (h, -h)),
    ]:
        weights = layer.weight_ih, layer.weight_hh, layer.bias_ih, layer.bias_hh
        assert_close(function(x, state, *weights), layer(x, state))


def test_a_convolution_can_be_given_other_weights():
    layer, x = weighted.Conv2d(2, 3, 3, padding=1, bias=False), tensor(1, 2, 4, 4)
    window = layer.stride, layer.padding, layer.dilation, layer.groups
    assert_close(layer.conv2d(x, 2 * layer.weight, None, *window), 2 * layer(x))


def test_norms_reset_and_keep_frozen_weights():
    layer = weighted.BatchNorm1d(2).set_train()
    layer(tensor(3, 2))
    layer.reset_parameters()
    assert [p.tolist() for p in layer.get_parameters()] == [[1, 1], [0, 0], [0, 0], [1, 1], 0]
    frozen = weighted.GroupNorm(1, 2, affine=False)
    assert list(frozen.parameters_dict()) == ["weight", "bias"]
    assert not frozen.trainable_params()


def test_sizes_for_interpolation():
    x = ops.zeros((1, 1, 3, 5))
    factors = nn_func._interploate_ext_make_tuple(x, 1.5)
    assert nn_func._interpolate_ext_scale_factor_convert_size(x, factors) == (4, 7)


def test_relu_in_place():
    x = ms.Tensor([-1.0, 2.0])
    assert ops.relu(input=x).tolist() != x.tolist()
    assert ops.relu(x, inplace=True).tolist() == x.tolist() == [0, 2]


def test_fractional_pooling_by_a_ratio():
    x, samples = ops.arange(24).reshape(1, 4, 6), ms.Tensor([[[0.9, 0.0]]])
    pooled = ops.fractional_max_pool2d(x, 2, output_ratio=0.5, _random_samples=samples)
    assert pooled.tolist() == [[[7, 9, 11], [19, 21, 23]]]
    assert ops.fractional_max_pool3d(x[None], 1, (1, 2, 2)).shape == (1, 1, 2, 2)
    with pytest.raises(ValueError, match="do not fit"):
        ops.fractional_max_pool2d(x, 2, 4)


def test_a_transposed_convolution_of_volumes():
    x, weight = tensor(1, 1, 1, 1, 2), ops.ones((1, 1, 1, 1, 2))
    assert_close(ops.conv3d_transpose(x, weight, stride=(1, 1, 2)), x.repeat_interleave(2, 4))


def test_the_parts_of_sparse_tensors():
    dense = ms.Tensor([[0.0, 2.0], [3.0, 0.0]])
    coo, csr = ms.COOTensor(coo_tensor=dense.to_coo()), ms.CSRTensor(csr_tensor=dense.to_csr())
    assert ops.coo_tensor_get_indices(coo).tolist() == [[0, 1], [1, 0]]
    assert ops.coo_tensor_get_values(coo).tolist() == [2, 3]
    assert ops.coo_tensor_get_dense_shape(coo) == (2, 2)
    assert ops.csr_tensor_get_indptr(csr).tolist() == [0, 1, 2]
    rows = ops.make_row_tensor(ms.Tensor([1]), dense[:1], (2, 2))
    assert ops.row_tensor_add(rows, dense).tolist() == [[0, 2], [3, 2]]
