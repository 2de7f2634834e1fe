"""The primitives that work on Python's values, loop over functions, or write files."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import ops
from ms2torch.ops.operations import _scalar_ops, _sequence_ops
from tests.support import f32, plain, run

ROWS = """
ScalarAdd 7, 2 -> 9; ScalarSub 7, 2 -> 5; ScalarMul 7, 2 -> 14; ScalarDiv 7, 2 -> 3.5
ScalarFloorDiv -7, 2 -> -4; ScalarMod -7, 2 -> 1; ScalarPow 7, 2 -> 49; ScalarMax 7, 2 -> 7
ScalarMin 7, 2 -> 2; ScalarEq 7, 2 -> False; ScalarGt 2, 2 -> False; ScalarGe 2, 2 -> True
ScalarLt 2, 2 -> False; ScalarLe 2, 2 -> True; ScalarLog 1 -> 0.0; ScalarUadd -1 -> -1
ScalarUsub -1 -> 1; ScalarBool 2 -> True; bool_not 2 -> False; bit_and 6, 3 -> 2; bit_or 6, 3 -> 7
ListAppend [1], 2 -> [1, 2]; ListInsert [1, 2], -1, 3 -> [1, 3, 2]; SequenceMul (1,), 2 -> (1, 1)
ListAppendAndInsertGrad [1, 2, 3], -1 -> [1, 2]; SequenceSlice (1, 2, 3), 0, 3, 2 -> (1, 3)
SequenceSliceSetItem (1, 2, 3), (9,), 0, 2, 1 -> (9, 3); SequenceZerosLike [1, 2.5] -> [0, 0.0]
SequenceSliceGrad (1, 2), (5, 6, 7, 8), 1, 4, 2 -> (0, 1, 0, 2); SequenceAdd [1], [2] -> [1, 2]
SequenceAddOffset (1, 2), (3,) -> (0, 2); InSequence 2, (1, 2) -> True; SequenceMax (1, 3) -> 3
SequenceCount (1, 1, 2), 1 -> 2; SequenceIndex (1, 2, 1), 1, 1 -> 2; SequenceMin (1, 3) -> 1
SequenceAddN (1, 2, 4) -> 7; sequence_len (1, 2) -> 2; make_range 0, 4, 2 -> range(0, 4, 2)
shape_mul (2, 3) -> 6; ShapeMulGrad (2, 3, 0), 2 -> (0, 0, 12); tuple_lt (1, 2), (1, 3) -> True
TileSize (1, 3), (2, 3), 3 -> (2, 1, 1); SliceGetItem slice(1, 5), "stop" -> 5
TupleToTensor (1, 2), ms.float32 -> [1.0, 2.0]
TupleToList (1, 2) -> [1, 2]; ListToTuple [1, 2] -> (1, 2)
"""


@pytest.mark.parametrize("row", ROWS.strip().replace("; ", "\n").splitlines())
def test_a_primitive_on_python_values(row):
    name, rest = row.split(" ", 1)
    given, wanted = rest.split(" -> ")
    primitive = getattr(_scalar_ops, name, None) or getattr(_sequence_ops, name)
    assert repr(plain(primitive()(*eval(f"[{given}]")))) == wanted


def test_a_number_is_not_divided_by_zero():
    with pytest.raises(ValueError, match="divided by zero"):
        ops.ScalarDiv()(1, 0)


def test_loops_over_functions_have_gradients(execution):
    def looped(x):
        squared = ops.WhileLoop()(lambda pair: pair[0] < 1, lambda pair: (1, pair[1] * x), (0, x))
        shifted = ops.ForiLoop()(1, 3, ops.Reusing()(lambda i, y: y + i * x), squared[1])
        total, steps = ops.Scan()(lambda y, k: (y * k, y), shifted, [2, 3])
        return total + steps[1]

    assert plain(run(ms.value_and_grad(looped), f32(2))) == (80, 56)


def test_tensordump_numbers_its_files(tmp_path, execution):
    stem = str(tmp_path / "dumps" / "x")
    run(lambda x: (ops.tensordump(stem, x), ops.tensordump(stem + ".npy", x * 2), x), f32([1]))
    files = sorted((tmp_path / "dumps").glob("x_float32_*.npy"))
    assert sorted(np.load(file).item() for file in files) == [1, 2]


def test_stop_gradient_in_place_cuts_only_later_uses():
    def loss(x):
        y = x * x
        before = y * 3
        ops.stop_gradient_(y)
        return before + y

    assert ms.grad(loss)(f32(2)).tolist() == 12


def test_a_device_may_be_named_where_a_tensor_is_moved():
    x = f32([1.5])
    assert x.to("Ascend").tolist() == [1.5]
    assert x.to("CPU", ms.int32).tolist() == x.to(device="CPU", dtype=ms.int32).tolist() == [1]
    assert x.to(other=ms.Tensor(1)).tolist() == x.to("int8").tolist() == [1]
    assert ops.move_to(x).tolist() == ops.MoveTo()([1.5], "Ascend").tolist() == [1.5]
    with pytest.raises(ValueError, match="'device' must be"):
        ms.mint.rand(1, device="TPU")


def test_einsum_takes_the_numbers_of_axes():
    x = f32([[1, 2], [3, 4]])
    assert ops.einsum(x, [..., 1], x, [1, 2], [..., 2]).tolist() == (x @ x).tolist()
    assert ops.einsum(x, [0, 0]).tolist() == 5


def test_what_libraries_ask_of_values():
    assert not ops.is_sequence_value_unknown((1, 2))
    assert not ops.is_sequence_shape_unknown((1, 2))
    assert not ops.is_dynamic_sequence_element_unknown((1, 2))
    assert ops.IsParameter()(ms.Parameter(f32(1)))
    assert (ops.scalar_max(1, 2), ops.scalar_min(1, 2)) == (2, 1)


@pytest.mark.parametrize(("value", "flag"), [(10, 0), (65504, 1)])
def test_the_later_status_primitives_see_an_overflow(value, flag):
    status = ops.zeros(8, ms.int32)
    x = ops.depend(ms.Tensor(value, ms.float16), ops.NPUClearFloatStatusV2()(status))
    assert ops.NPUGetFloatStatusV2()(ops.depend(status, x + x)).tolist() == [flag] * 8


def test_a_gradient_is_dumped(tmp_path):
    ms.grad(lambda x: ops.DumpGradient()(str(tmp_path / "dx"), x, "out") * 3)(f32(1))
    assert [np.load(file).item() for file in tmp_path.iterdir()] == [3]


def test_the_ready_instances_of_ops():
    assert ops.shape_(ops.reshape_(ops.tensor_range(0, 6, 1), (2, 3))) == (2, 3)
