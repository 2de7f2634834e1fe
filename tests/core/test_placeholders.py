import copy

import pytest

import ms2torch as ms
from ms2torch._c_expression import MetaTensor
from ms2torch.ops._utils.utils import generate_shape_index, get_broadcast_shape
from tests.support import Call, f32, i32


@pytest.mark.parametrize(
    ("given", "shape"), [([None, 3], (-1, 3)), ([-1, 3], (-1, 3)), (None, (-2,))]
)
def test_a_placeholder_has_a_shape_and_no_values(given, shape):
    x = copy.deepcopy(ms.Tensor(shape=given, dtype=ms.float32))
    assert (x.shape, x.ndim, x.dtype) == (shape, len(shape), ms.float32)
    with pytest.raises(ValueError, match="placeholder"):
        x + 1


def test_a_whole_shape_gives_zeros():
    assert ms.Tensor(shape=(2,), dtype=ms.int32).tolist() == [0, 0]


def test_a_cell_with_dynamic_inputs_takes_any_size():
    cell = Call(lambda x: x * 2)
    cell.set_inputs(ms.Tensor(shape=[None], dtype=ms.float32))
    assert [cell(f32([1] * n)).tolist() for n in (1, 2)] == [[2], [2, 2]]


def test_input_signature_is_checked():
    twice = ms.ms_function(lambda x: x * 2, input_signature=(MetaTensor(ms.float32, (None, 1)),))
    assert twice(f32([[1], [2]])).tolist() == [[2], [4]]
    for wrong in (f32([1]), f32([[1, 2]]), i32([[1]])):
        with pytest.raises(ValueError, match=r"asks for Float32 of shape \(-1, 1\)"):
            twice(wrong)


def test_the_shape_helpers_of_a_programs_own_primitive():
    assert get_broadcast_shape([2, 1], [3], "Mine") == [2, 3]
    assert generate_shape_index((4, 5, 6, 7), (5, 6), -2) == (1, 2, 0, 3)
    with pytest.raises(ValueError, match="Mine"):
        get_broadcast_shape([2], [3], "Mine")
