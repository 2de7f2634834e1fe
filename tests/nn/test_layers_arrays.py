import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ms2torch as ms
from ms2torch import nn, ops
from tests.support import rand, run

TABLE = np.arange(1, 9, dtype=np.float32).reshape(4, 2)


@pytest.mark.parametrize("use_one_hot", [False, True])
def test_embedding_zeroes_the_padding_row_and_still_trains_it(use_one_hot, execution):
    layer = nn.Embedding(4, 2, use_one_hot, ms.Tensor(TABLE), padding_idx=1)
    ids = ms.Tensor(np.int32([[3, 1, 3]]))
    assert list(layer.parameters_dict()) == ["embedding_table"]
    assert_array_equal(layer(ids).asnumpy(), [[[7, 8], [0, 0], [7, 8]]])
    weights = ms.ParameterTuple(layer.trainable_params())
    (gradient,) = ops.GradOperation(get_by_list=True)(layer, weights)(ids)
    assert_array_equal(gradient.asnumpy()[:, 0], [0, 1, 0, 2])


def test_one_hot(execution):
    result = nn.OneHot(0, 3, 5, -1, ms.int32)(ms.Tensor(np.int32([2, 0])))
    assert result.dtype == ms.int32
    assert_array_equal(result.asnumpy(), [[-1, 5], [-1, -1], [5, -1]])


@pytest.mark.parametrize("mode", ["CONSTANT", "REFLECT", "SYMMETRIC"])
def test_pad(mode, execution):
    paddings = ((2, 0), (1, 1))
    result = nn.Pad(paddings, mode)(ms.Tensor(TABLE))
    assert_array_equal(result.asnumpy(), np.pad(TABLE, paddings, mode.lower()))


@pytest.mark.parametrize("bounds, dtype", [((3,), ms.int32), ((1, 2, 0.25), ms.float32)])
def test_range(bounds, dtype, execution):
    result = nn.Range(*bounds)()
    assert result.dtype == dtype
    assert_array_equal(result.asnumpy(), np.arange(*bounds))


@pytest.mark.parametrize(
    "make, error, match",
    [
        (lambda: nn.Embedding(4, 2, padding_idx=4), ValueError, "padding_idx"),
        (lambda: nn.Pad((0, 2)), TypeError, "tuple of pairs"),
        (lambda: nn.Pad(((0, 0),) * 5), ValueError, "at most 4"),
        (lambda: nn.Range(0, 3, 0), ValueError, "delta"),
    ],
)
def test_bad_arguments(make, error, match):
    with pytest.raises(error, match=match):
        make()


def test_an_lstms_state_has_its_shape_while_it_is_traced(execution):
    lstm = nn.LSTM(4, 3, 2)
    assert run(lambda x: lstm(x)[1][0].reshape(lstm(x)[1][1].shape), rand(0, 5, 2, 4)).shape == (
        2,
        2,
        3,
    )
