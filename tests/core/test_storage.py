import numpy as np
import pytest
import torch

import ms2torch as ms
from tests.support import f32, plain


@pytest.mark.parametrize("dtype", [ms.int16, ms.bfloat16, ms.bool_, ms.complex64])
@pytest.mark.parametrize("shape", [(), (0, 2), (2, 3)])
def test_bytes_give_the_tensor_back(dtype, shape):
    x = ms.Tensor(np.arange(np.prod(shape, dtype=int)).reshape(shape)).astype(dtype).T
    again = ms.Tensor.convert_bytes_to_tensor(x.get_bytes(), x.shape, dtype)
    assert (again.dtype, again.shape, again.tolist()) == (dtype, x.shape, x.tolist())


def test_dlpack_shares_memory_both_ways():
    x = f32([1, 2])
    torch.from_dlpack(ms.to_dlpack(x)).add_(1)
    assert plain(x) == plain(ms.from_dlpack(x.to_dlpack())) == [2, 3]


def test_a_buffer_is_read_from_an_offset_and_bytes_are_not_written():
    data = bytes([1, 0, 2, 0, 3, 0])
    x = ms.frombuffer(data, ms.int16, 1, 2)
    x += 1
    assert (plain(x), data[2]) == ([3], 2)


def test_a_moved_tensor_is_a_copy_and_passes_its_gradient():
    x = f32([1, 2])
    moved = x.move_to("CPU")
    moved[0] = 5
    assert plain((x, moved + 1, x.to_("CPU") + 1, x.pin_memory())) == (
        [1, 2],
        [6, 3],
        [2, 3],
        [1, 2],
    )
    assert plain(ms.grad(lambda t: t.move_to("CPU").move_to("Ascend") * 3)(x)) == [3, 3]
    with pytest.raises(ValueError, match="device"):
        x.move_to("TPU")


def test_swapped_tensors_keep_their_identities():
    x, weight = f32([1]), ms.Parameter(f32([2, 3]), "w")
    ms.swap_tensors(x, weight)
    assert (plain(x), x.name, plain(weight), type(weight)) == ([2, 3], "w", [1], ms.Tensor)


def test_a_symbol_stands_for_any_size():
    assert ms.Tensor(shape=(ms.Symbol(divisor=8), None, 3), dtype=ms.float32).shape == (-1, -1, 3)
    with pytest.raises(ValueError, match="remainder"):
        ms.Symbol(divisor=2, remainder=2)


def test_a_plain_tensor_describes_its_memory():
    x = f32([1, 2, 3])[1:]
    x.data_sync(), x.wait_pipeline()
    assert (x.is_shared(), x.is_pinned(), x.stub_sync() is x) == (False, False, True)
    assert (x.untyped_storage().nbytes(), x.storage_offset()) == (12, 1)


def test_only_a_parameter_is_frozen():
    weight, x = ms.Parameter(f32([1])), f32([2])
    weight.requires_grad_(False), x.requires_grad_(False)
    assert plain(ms.grad(lambda t: t * weight, 0, weight)(x)) == ([1], [0])


def test_a_broadcast_view_takes_a_value_for_each_of_its_rows():
    def masked(x):
        rows = x.broadcast_to((2, 3))
        rows[:, :2] = rows[:, :2] * f32([[7], [9]])
        return rows

    x = f32([1, 2, 3])
    assert plain((masked(x), x)) == ([[7, 14, 3], [9, 18, 3]], [1, 2, 3])
    assert plain(ms.grad(masked)(x)) == [16, 16, 2]
