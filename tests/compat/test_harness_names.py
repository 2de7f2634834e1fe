"""The private names that MindSpore's own test harness and public libraries import."""

import importlib

import numpy as np
import pytest

import ms2torch as ms
from tests.support import f32, run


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


def test_a_library_derives_from_no_grad(execution):
    class Frozen(ms._no_grad):
        def __enter__(self):
            super().__enter__()

    def cube(x):
        with Frozen():
            square = x * x
        return square * ms._no_grad()(abs)(x) * x

    assert run(ms.grad(cube), f32([2])).tolist() == [8]


def test_a_librarys_own_loader_matches_prefixes():
    net = ms.nn.Dense(1, 1)
    left, values = ["weight", "bias"], {"old.weight": ms.Parameter(f32([[7]]))}
    module("train.serialization")._load_dismatch_prefix_params(net, values, left, False)
    assert left == ["bias"] and net.weight.tolist() == [[7]]


def test_warnings_are_logged_in_the_first_call_only():
    log = module("log")
    once = log._LogActionOnce(log, "a key")(lambda: log._get_logger().isEnabledFor(30))
    assert [once(), once(), log._get_logger().isEnabledFor(30)] == [True, False, True]


def test_the_attention_primitive_gives_its_result_last():
    x = np.random.RandomState(0).rand(1, 1, 3, 4)
    weights = np.exp(x @ x.swapaxes(2, 3) / 2)
    attend = module("ops.operations.nn_ops").FlashAttentionScore(1, 1.0, 0.5, input_layout="BNSD")
    found = attend(f32(x), f32(x), f32(x), None, None, None, None)[3]
    np.testing.assert_allclose(found.asnumpy(), weights / weights.sum(3, keepdims=True) @ x, 1e-5)


def test_a_tensor_names_the_current_device():
    assert f32([1]).device.partition(":")[0] == ms.get_current_device().device_target
