"""Every name of MindSpore's imports. One that we cannot serve raises when it is really used."""

import importlib
import importlib.util
import pickle
import re
import runpy

import pytest

import ms2torch as ms
from ms2torch.compat import catalog, lookup
from ms2torch.compat.stand_ins import is_stand_in
from ms2torch.refusals import REFUSED
from tests.support import Call, f32, python, write

LIBRARY = """
    import typing
    import ms2torch as ms
    from ms2torch import nn, ops
    from ms2torch.ops.op_info_register import DataType, TBERegOp, op_info_register
    from ms2torch.ops._op_impl.tbe.abs import abs_op_info
    from ms2torch.rewrite.api.node import Node
    from ms2torch.rewrite import *

    INFO = TBERegOp("Square").dtype_format(DataType.F16_Default).get_op_info()
    WIDTHS = {NodeType.Input: 1}

    @op_info_register(INFO)
    def registered():
        return 1

    class Layer(Node, nn.Cell):
        @op_info_register
        def method(self): ...

        @staticmethod
        def own():
            return 2

    def rewrite(x: typing.Optional[Node], kind=NodeType.Input, tree: Node | None = SymbolTree()):
        return kind if x is None else isinstance(x, Node)
    """


def run(tmp_path, source, name="library"):
    return runpy.run_path(str(write(tmp_path / "library.py", source)), run_name=name)


def test_a_library_imports_and_fails_only_where_it_uses_one(tmp_path):
    names = run(tmp_path, LIBRARY)
    assert names["WIDTHS"][names["rewrite"](None)] == 1
    assert (names["rewrite"](3), names["Layer"].own()) == (False, 2)
    uses = [
        names["registered"],
        names["Layer"],
        lambda: names["Node"](),
        lambda: bool(names["abs_op_info"]),
        lambda: names["INFO"] == 0,
        lambda: names["INFO"] + 1,
        lambda: list(names["NodeType"]),
    ]
    for use in uses:
        with pytest.raises(NotImplementedError, match=r"mindspore\.\S+ is not supported by ms2t"):
            use()


@pytest.mark.parametrize(
    "source, name",
    [("ms.rewrite.SymbolTree.create(1)", "library"), ("x = ms.rewrite.SymbolTree()", "__main__")],
)
def test_a_call_for_its_effect_or_in_the_main_program_is_a_use(tmp_path, source, name):
    with pytest.raises(NotImplementedError, match=r"(?s)SymbolTree.*library\.py:2"):
        run(tmp_path, f"import ms2torch as ms\n{source}", name)


@pytest.mark.parametrize(
    "attempt, caught",
    [
        ("from ms2torch.ops import TBERegOp", "ImportError"),
        ("from ms2torch.ops.op_info_register import TBERegOp", "(OSError, ImportError)"),
        ("import ms2torch.ops._op_impl.tbe.add", "ModuleNotFoundError"),
        ("importlib.import_module('ms2torch.ops._op_impl.tbe.sub')", "ImportError"),
        ("ms.ops.TBERegOp", "AttributeError"),
        ("from ms2torch._c_expression import GraphExecutor_", ""),
    ],
)
def test_a_program_with_a_fallback_takes_it(tmp_path, attempt, caught):
    source = f"import importlib, ms2torch as ms\ntry:\n {attempt}\nexcept {caught}:\n "
    assert run(tmp_path, source + "fell_back = True")["fell_back"]
    assert "ms" in run(tmp_path, source + "raise RuntimeError('it is needed')")


def test_asking_finds_only_what_is_served():
    assert is_stand_in(ms.ops.TBERegOp) and is_stand_in(ms.rewrite.SymbolTree.create)
    assert not hasattr(ms.ops, "TBERegOp") and getattr(ms.ops, "TBERegOp", 3) == 3
    assert not hasattr(ms.rewrite.SymbolTree, "create")
    assert importlib.util.find_spec("ms2torch.ops._op_impl.tbe.mul") is None
    assert importlib.util.find_spec("ms2torch.nn.optim.adam") is not None


def test_a_name_that_no_release_has_is_an_error_at_once():
    with pytest.raises(AttributeError, match="nearest supported name is mindspore.nn.Dense"):
        ms.nn.Dens  # noqa: B018
    with pytest.raises(ImportError):
        importlib.import_module("ms2torch.nn.absent")


def test_one_definition_is_served_under_each_of_its_names(execution):
    program = """
import ms2torch; ms2torch.install(api="2.10")
import mindspore as ms, numpy
from mindspore.ops.function.math_func import norm_ext
from mindspore.ops.operations.manually_defined import Cast
from mindspore.nn.layer.dense import P, Tensor
from mindspore.nn.optim.asgd import mindspore
from mindspore.common.tensor import np
print(norm_ext is ms.mint.norm, Cast is P.Cast is ms.ops.Cast, Tensor is ms.Tensor, np is numpy)
"""
    if execution == "captured":
        cell = Call(lambda x: ms.ops.function.math_func.norm_ext(x, 1, dim=0))
        assert cell(f32([1, 2])).tolist() == 3
    else:
        done = python("-c", program)
        assert done.stdout == "True True True True\n", done.stderr


def test_a_primitive_may_be_made_and_not_called():
    from ms2torch.ops.operations._inner_ops import DSDMatmul
    from ms2torch.ops.operations.comm_ops import _MirrorMicroStepOperator

    assert not hasattr(ms.ops, "GetNext")
    for kind in (DSDMatmul, _MirrorMicroStepOperator):
        made = pickle.loads(pickle.dumps(kind().shard(((1, 1),)).set_device("CPU")))
        assert isinstance(made, kind) and isinstance(made, ms.ops.Primitive)
        with pytest.raises(NotImplementedError, match=f"{kind.__name__} is not supported"):
            made(f32([1]))


@pytest.mark.parametrize("path", REFUSED)
def test_a_refused_name_gives_its_reason(path):
    module, _, name = path.rpartition(".")
    assert not hasattr(importlib.import_module(f"ms2torch.{module}".rstrip(".")), name)
    if not catalog.has_module(path):
        with pytest.raises(NotImplementedError, match=re.escape(REFUSED[path])):
            lookup.substitute(module, name)()()


def test_every_name_of_every_release_imports():
    program = """
import ms2torch; ms2torch.install(api="2.10")
from ms2torch.compat import catalog
for module in [path for path in catalog._table() if path and "_op_impl." not in path]:
    names = ", ".join(catalog.names_in(module))
    exec(f"from mindspore.{module} import {names}" if names else f"import mindspore.{module}", {})
"""
    done = python("-c", program)
    assert done.returncode == 0, done.stderr


def test_a_module_that_is_named_for_its_function_leaves_that_in_place():
    program = """
import ms2torch; ms2torch.install(api="2.10")
try:
    from mindspore.common.mutable import mutable
    from mindspore.scipy.optimize.minimize import minimize
    from mindspore.ops.function.fft_func import fft
except ImportError as error:
    exit(repr(error))
import mindspore as ms
assert (mutable, minimize, fft) == (ms.common.mutable, ms.scipy.optimize.minimize, ms.ops.fft)
assert type(ms.common) is type(ms.ops) and minimize.__module__ == "ms2torch.scipy.optimize"
"""
    done = python("-c", program)
    assert done.returncode == 0, done.stderr
