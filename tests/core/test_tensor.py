import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import ms2torch as ms
from ms2torch import Parameter, Tensor
from ms2torch.options import options
from tests.support import Call, f32, i32, plain, run


@pytest.mark.parametrize(
    "data, dtype",
    [
        (1, ms.int64),
        (1.5, ms.float32),
        (True, ms.bool_),
        ([1, 2.5], ms.float32),
        ([], ms.float32),
        (1j, ms.complex128),
        (np.ones(2), ms.float64),
        (np.float64(2), ms.float64),
        ([np.ones(2)], ms.float32),
        ([np.int32(1)], ms.int32),
        (np.ones(2, np.longlong), ms.int64),
        (np.ones(2, ">f4"), ms.float32),
        (np.arange(4)[::-1], ms.int64),
    ],
)
def test_default_dtypes(data, dtype):
    tensor = Tensor(data)
    assert tensor.dtype is dtype
    assert tensor.tolist() == np.asarray(data).tolist()


def test_construction_casts_and_copies():
    assert plain([Tensor(300, ms.uint8), Tensor(1.7, ms.int32)]) == [44, 1]
    assert Tensor([0.1], ms.float64).tolist() == [0.1]
    assert Tensor([f32(1), f32(2)]).tolist() == [1, 2]
    array = np.ones(2)
    tensor = Tensor(array)
    array[0] = 5
    assert tensor.tolist() == [1, 1]


@pytest.mark.parametrize("data", [None, "a", {1: 2}, [[1], [1, 2]], ["a"], np.array([None])])
def test_bad_data_is_a_type_error(data):
    with pytest.raises(TypeError, match="(?s)Tensor: .*test_tensor.py"):
        Tensor(data)


@pytest.mark.parametrize(
    "a, b, result",
    [
        (ms.int32, ms.float16, ms.float16),
        (ms.uint8, ms.int8, ms.int16),
        (ms.int64, ms.float32, ms.float32),
        (ms.bool_, ms.int8, ms.int8),
        (ms.float16, ms.bfloat16, ms.float32),
        (ms.float16, ms.float64, ms.float64),
    ],
)
def test_a_0d_tensor_promotes_like_any_other(a, b, result):
    assert (Tensor([1], a) + Tensor(1, b)).dtype is result
    assert (Tensor(1, a) + Tensor([1], b)).dtype is result


def test_numbers_promote_only_by_kind():
    assert (i32([1]) + 1).dtype is ms.int32
    assert (i32([1]) * 0.5).dtype is ms.float32
    assert (Tensor([True]) * 2).dtype is ms.int64
    assert (Tensor([1], ms.float16) * np.float64(2)).dtype is ms.float16
    assert (Tensor([1], ms.uint8) + 300).tolist() == [45]
    assert (i32([0, 1]) + [1, 2]).tolist() == [1, 3]


def test_equality_with_other_things_is_a_bool():
    x = f32([0, 1])
    assert (x == None) is False  # noqa: E711
    assert (x != "a") is True
    assert len({x, x, f32([0, 1])}) == 2


def test_conversions_to_python():
    assert (bool(f32([0.5])), bool(f32(0)), int(f32([1.7])), float(i32([[2]]))) == (
        True,
        False,
        1,
        2,
    )
    assert ["a", "b"][i32(1)] == "b"
    assert [row.tolist() for row in f32([[1], [2]])] == [[1], [2]]
    assert f"{f32(1.5):.2f} {f32([1.5])}" == "1.50 [1.5]"
    assert 1 in f32([0, 1])
    for ambiguous in (f32([1, 2]), f32([])):
        with pytest.raises(ValueError, match="no single truth value"):
            bool(ambiguous)
    with pytest.raises(TypeError, match="0-d"):
        list(f32(1))


def test_printing_matches_mindspore():
    assert str(f32([[0, 1], [2, 3]])) == "[[0. 1.]\n [2. 3.]]"
    assert repr(f32(1.5)) == "Tensor(shape=[], dtype=Float32, value= 1.5)"
    assert repr(Tensor([-1, 200])) == "Tensor(shape=[2], dtype=Int64, value= [ -1, 200])"
    assert repr(f32([[0], [2]])) == (
        "Tensor(shape=[2, 1], dtype=Float32, value=\n[[ 0.00000000e+00],\n [ 2.00000000e+00]])"
    )
    assert repr(Tensor(np.arange(30).reshape(1, 30))).endswith("[[ 0,  1,  2 ... 27, 28, 29]])")
    assert repr(Parameter(f32([1]), "w")) == (
        "Parameter (name=w, shape=(1,), dtype=Float32, requires_grad=True)"
    )
    assert (str(ms.float32), repr(ms.bool_)) == ("Float32", "mindspore.bool_")


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("dtype", ms.dtype.all_types, ids=str)
def test_pickle_and_deepcopy(clone, dtype):
    original = Parameter(Tensor([[1, 0]], dtype), "w", requires_grad=False)
    twin = clone(original)
    assert (type(twin), twin.name, twin.requires_grad) == (Parameter, "w", False)
    assert twin.dtype is dtype is clone(dtype)
    twin[0, 0] = 0
    assert original.tolist() == [[1, 0]]
    assert clone(Tensor(1, dtype)).shape == ()


def test_unsupported_method_names_the_nearest():
    with pytest.raises(AttributeError, match=r"(?s)Tensor.resahpe.*test_tensor.py.*Tensor.reshape"):
        f32([1]).resahpe  # noqa: B018


SHAPE = (3, 4, 2)
GRID = np.arange(24, dtype=np.float32).reshape(SHAPE)
BOUND = st.none() | st.integers(-6, 6)
ITEMS = st.one_of(
    st.integers(-2, 1),
    st.builds(slice, BOUND, BOUND, st.sampled_from([None, 1, 2, -1, -3])),
    arrays.arrays(np.int32, st.sampled_from([(), (2,), (3, 1)]), elements=st.integers(-2, 1)),
)


@st.composite
def indices(draw):
    items = draw(st.lists(ITEMS, max_size=3))
    for extra in draw(st.sets(st.sampled_from([None, ...]))):
        # NumPy lets an ellipsis of no axes part two arrays, which is too odd to follow.
        if extra is None or len(items) < 3:
            items.insert(draw(st.integers(0, len(items))), extra)
    return tuple(items)


def as_tensors(index):
    return tuple(Tensor(item) if isinstance(item, np.ndarray) else item for item in index)


@pytest.mark.parametrize("mode", [ms.PYNATIVE_MODE, ms.GRAPH_MODE])
@given(index=indices())
def test_indexing_follows_numpy(mode, index):
    options.update(mode="pynative")
    ms.set_context(mode=mode)
    # A 0-d tensor indexes as an integer does.
    numpy_index = tuple(int(i) if isinstance(i, np.ndarray) and not i.ndim else i for i in index)
    want = GRID[numpy_index]
    got = run(lambda x: x[as_tensors(index)], Tensor(GRID))
    assert (got.shape, got.tolist()) == (want.shape, want.tolist())

    def write(x):
        x[as_tensors(index)] = Tensor(np.asarray(want + 100))
        return x

    written = GRID.copy()
    written[numpy_index] = want + 100
    assert run(write, Tensor(GRID)).tolist() == written.tolist()


def test_masks_lists_and_bad_indices():
    x = f32([[0, 1, 2], [3, 4, 5]])
    assert plain([x[x > 3], x[[1, 0], 0], x[[True, False]]]) == [[4, 5], [3, 0], [[0, 1, 2]]]
    assert x[True].shape == (1, 2, 3)
    x[x > 3] = -1
    x[0] = (7, 8.5, 9)
    x[0, 1:] = x[0, :2]
    assert x.tolist() == [[7, 7, 8.5], [3, -1, -1]]
    for index in (2, (0, 0, 0), 1.0, f32([1]), Tensor([True] * 3)):
        with pytest.raises(IndexError):
            x[index]
    with pytest.raises(ValueError, match="does not fit"):
        x[0] = f32([1, 2])


def test_methods():
    x = f32([[0, 1, 2], [3, 4, 5]])
    assert plain([x.sum(), x.sum(0), x.mean(1, True), x.max(), x.min(axis=1)]) == [
        15,
        [3, 5, 7],
        [[1], [4]],
        5,
        [0, 3],
    ]
    assert [t.shape for t in (x.T, x.view(3, 2), x.flatten(), x.expand_dims(0).squeeze())] == [
        (3, 2),
        (3, 2),
        (6,),
        (2, 3),
    ]
    assert plain([x.var(0), x.std(1, 1, True)]) == [[2.25] * 3, [[1], [1]]]
    assert (x.size, x.ndim, x.itemsize, x.strides) == (6, 2, 4, (12, 4))
    assert [x.astype(t).dtype for t in ("int32", np.float16, float)] == [
        ms.int32,
        ms.float16,
        ms.float64,
    ]


def test_set_data_keeps_the_dtype_and_earlier_arrays():
    weight = Parameter(f32([0, 1]))
    before = weight.asnumpy()
    weight.set_data(i32([5, 6]))
    assert (weight.dtype, weight.tolist(), before.tolist()) == (ms.float32, [5, 6], [0, 1])
    assert (Parameter(1).dtype, Parameter(1.5).dtype) == (ms.int32, ms.float32)


@pytest.mark.parametrize(("dtype", "n"), [(ms.uint8, 256), (ms.uint8, -2), (ms.int8, 200)])
def test_an_int_that_does_not_fit_divides_and_compares_whole(execution, dtype, n):
    found = run(
        lambda x: (x / n, n / x, x < n, x >= n, x == n + 100 - n % 256), ms.Tensor([100], dtype)
    )
    assert found[0].dtype == ms.float32
    want = [100 / n, n / 100, n > 100, n <= 100, n == n % 256]
    assert [result.item() for result in found] == pytest.approx(want)


def test_a_library_can_add_methods_to_tensor_and_cell(monkeypatch, execution):
    monkeypatch.setattr(ms.Tensor, "twice", lambda self: self * 2, raising=False)
    monkeypatch.setattr(ms.nn.Cell, "twice", lambda self, x: x.twice(), raising=False)
    cell = Call(lambda x: cell.twice(x + 1))
    assert cell(f32([1])).tolist() == [4]


def test_set_shares_memory():
    source, x = ms.Tensor([1.0, 2.0, 3.0, 4.0]), ms.Tensor([9.0])
    assert x.set_(source.untyped_storage(), 1, (2,), (2,)).tolist() == [2, 4]
    x[1] = 7
    assert ms.Tensor(0.0).set_(source).tolist() == source.tolist() == [1, 2, 3, 7]
    assert x.set_().shape == (0,)
    with pytest.raises(TypeError, match="not Float32"):
        x.set_(ms.Tensor([1]))
    with pytest.raises(NotImplementedError, match="gradient"):
        ms.grad(lambda y: y.set_(source))(source)


def test_a_tensor_is_offloaded_and_deleted(tmp_path):
    x, path = ms.Tensor([1, 2], ms.int8), tmp_path / "values"
    assert (x.offload_file_path(), x.is_init()) == ("", False)
    x.set_init_flag(True)
    assert x.offload(str(path))
    assert (x.offload_file_path(), x.is_init(), x.tolist()) == (str(path), True, [1, 2])
    assert path.read_bytes() == b"\1\2"
    assert x.delete_().tolist() == [0, 0]
