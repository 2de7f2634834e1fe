import numpy as np

import ms2torch as ms
from ms2torch import nn
from tests.ops.harness import floats


def trained_once(layer, x):
    """Half the sum of squares, so that the output is its own gradient."""
    ms.grad(lambda x: (layer(x) ** 2).sum() / 2, None, layer.trainable_params())(ms.Tensor(x))
    layer.thor = False
    return layer(ms.Tensor(x)).asnumpy()


def assert_covariance(matrix, rows, count):
    np.testing.assert_allclose(matrix.asnumpy(), rows.T @ rows / count, atol=1e-5)


def test_dense():
    layer, x = nn.DenseThor(3, 2, ms.Tensor(floats(2, 3))), floats(4, 3)
    assert_covariance(layer.matrix_g, trained_once(layer, x), 4)
    assert_covariance(layer.matrix_a, x, 3)


def test_convolution():
    layer, x = nn.Conv2dThor(3, 2, 1, weight_init=ms.Tensor(floats(2, 3, 1, 1))), floats(4, 3, 2, 3)
    assert_covariance(layer.matrix_g_cov, trained_once(layer, x).mean(0).reshape(2, 6).T, 6)
    assert_covariance(layer.matrix_a_cov, x.mean(0).reshape(3, 6).T, 6)


def test_tables():
    ids = np.int32([[0, 2], [2, 3]])
    for layer, count in [
        (nn.EmbeddingThor(4, 2, embedding_table="ones"), 4),
        (nn.EmbeddingLookupThor(4, 2, "ones", "DEVICE", sparse=False), 2),
    ]:
        assert_covariance(layer.matrix_g, trained_once(layer, ids).reshape(4, 2), count)
        assert layer.matrix_a.tolist() == [1, 0, 2, 1]
