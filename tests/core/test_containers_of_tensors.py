"""COO and CSR tensors, TensorArray, replay buffers, Cell buffers and bfloat16 arrays."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn, ops
from ms2torch.core.cells.state_dict import Buffer
from tests.support import assert_close, f32, i32, plain, run

DENSE = np.float32([[0, 1, 0], [0, 0, 0], [2, 0, -3]])


def test_csr_has_the_usual_parts_and_converts_both_ways():
    csr = f32(DENSE).to_csr()
    assert plain(csr.to_tuple()) == ([0, 1, 1, 3], [1, 0, 2], [1, 2, -3], (3, 3))
    assert_close(csr.to_dense(), DENSE)
    assert_close(csr.to_coo().to_dense(), DENSE)
    with pytest.raises(ValueError, match="indptr"):
        ms.CSRTensor(i32([0, 1]), i32([0]), f32([1]), (3, 3))


def test_csr_arithmetic_is_dense_arithmetic():
    csr, column = f32(DENSE).to_csr(), np.float32([[1], [2], [3]])
    assert_close(csr.mv(f32(column)), DENSE @ column)
    assert_close((csr * f32(column)).to_dense(), DENSE * column)
    assert_close(csr.sum(1), DENSE.sum(1, keepdims=True))
    assert_close(csr.add(f32(DENSE.T).to_csr(), f32(2), f32(3)).to_dense(), 2 * DENSE + 3 * DENSE.T)
    assert_close(ops.csr_relu(csr).to_dense(), DENSE.clip(0))
    assert_close(ops.csr_softmax(csr, ms.float32).values, [1, 0.9933072, 0.0066928])


def test_a_gradient_passes_through_a_csr_tensor(execution):
    def total(values):
        return ms.CSRTensor(i32([0, 1, 2]), i32([1, 0]), values, (2, 2)).mv(f32([[3], [4]]))

    assert run(ms.grad(total), f32([1, 1])).tolist() == [4, 3]


def test_coo_tensors_join_and_merge():
    coo = f32(DENSE).to_coo()
    assert_close(ops.coo_concat([coo, -coo], -1).to_dense(), np.hstack([DENSE, -DENSE]))
    repeated = ms.COOTensor(i32([[1, 0], [0, 1], [1, 0]]), f32([1, 2, 3]), (2, 2))
    assert plain(repeated.coalesce().to_tuple()) == ([[0, 1], [1, 0]], [2, 4], (2, 2))


def test_a_tensor_array_fills_gaps_with_zeros():
    array = nn.TensorArray(ms.float32, ())
    array.write(i32(2), 5)
    assert (array.stack().tolist(), int(array.size()), float(array.read(2))) == ([0, 0, 5], 3, 5)
    with pytest.raises(ValueError, match="nothing was written"):
        array.read(3)


def test_a_replay_buffer_drops_its_oldest_row():
    data, count, head = [ms.Parameter(f32([[0]] * 3))], ms.Parameter(i32(0)), ms.Parameter(i32(0))
    layout = ([(1,)], [ms.float32])
    for rows in ([1], [[2], [3]], [4]):
        ops.BufferAppend(3, *layout)(data, [f32(rows)], count, head)
    get = ops.BufferGetItem(3, *layout)
    assert [get(data, count, head, i)[0].tolist() for i in (0, 1, -1)] == [[2], [3], [4]]
    [drawn] = ops.BufferSample(3, 3, *layout, unique=True)(data, count, head)
    assert sorted(drawn.tolist()) == [[2], [3], [4]]


def test_an_assigned_buffer_is_saved():
    cell = nn.Cell()
    cell.kept, cell.passing = Buffer(f32([1])), Buffer(f32([2]), persistent=False)
    assert (list(cell.state_dict()), cell.passing.tolist()) == (["kept"], [2])


def test_bfloat16_goes_to_numpy_and_back():
    array = ms.Tensor([1.5, -2], ms.bfloat16).asnumpy()
    assert (array.dtype.name, array.tolist()) == ("bfloat16", [1.5, -2])
    assert ms.Tensor(array).dtype == ms.bfloat16


def test_functions_that_differ_from_their_namesakes():
    x = f32([[1, 2, 3]])
    assert plain(ops.hsplit(x, 2)) == ([[1, 2]], [[3]])
    assert x.sum(1, True, dtype=ms.int32).tolist() == [[6]]
    assert plain(ops.PyFunc(np.add, [], [], [ms.float32], [(1, 3)])((x, x))) == ([[2, 4, 6]],)
    assert plain(ops.PyFunc(np.add, [], [], [ms.float32], [(1, 3)])(x, x)) == ([[2, 4, 6]],)
    is_int = ops.PyFunc(lambda n: type(n) is int, [ms.int64], [()], [ms.bool_], [()])
    assert plain(is_int(ms.Tensor([1]))) == (True,)
    assert plain(ops.PyFunc(lambda: 7, [], [], [ms.int32], [()])()) == (7,)
    offsets = f32([[[[1, 1, 1]], [[0, 0, 0]], [[1, 1, 1]]]])
    window = ((1, 1), (1, 1, 1, 1), (0, 0, 0, 0))
    moved = ops.deformable_conv2d(x[None, None], f32([[[[2]]]]), offsets, *window)
    assert moved.tolist() == [[[[4, 6, 0]]]]
