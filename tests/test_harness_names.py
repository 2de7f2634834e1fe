"""The private names that MindSpore's own test harness imports."""

import importlib

import pytest

import ms2torch as ms
from tests.support import f32


def module(path):
    return importlib.import_module(f"ms2torch.{path}")


def test_type_ids():
    convert = module("_c_expression.typing").type_id_to_type
    assert [convert(i) for i in (30, 34, 37, 43)] == [ms.bool_, ms.int32, ms.uint8, ms.float32]
    with pytest.raises(ValueError, match="type id 31"):
        convert(31)


def test_names_under_their_old_paths():
    x = f32([1])
    assert module("common._stub_tensor")._convert_stub(x) is x
    assert module("ops.operations").identity()(x) is x
    assert module("ops.auto_generate.gen_ops_prim").AddExt is ms.ops.AddExt


def test_what_libraries_ask_of_the_native_module():
    native = module("_c_expression")
    assert native.MSContext.get_instance().get_ascend_soc_version() == ""
    assert isinstance(ms.float16, native.typing.Float) and isinstance(ms.int8, native.typing.Type)


def test_the_executor_turns_gradients_off():
    executor = module("common.api")._pynative_executor

    def function(x):
        executor.set_enable_grad(False)
        square = x * x
        executor.set_enable_grad(True)
        return square * x

    assert ms.grad(function)(f32([3])).tolist() == [9]
