"""A real file at one of MindSpore's paths wins, and its row of the table adds names."""

import importlib
import pkgutil
from types import ModuleType

import pytest

import ms2torch as ms
from ms2torch.compat.paths import MODULES, PUBLIC_PACKAGES
from tests.support import Call, assert_whole, f32, python, write


def test_a_real_file_has_its_own_names_and_its_rows():
    program = """
import ms2torch; ms2torch.install(api="2.10")
from mindspore.nn.layer.basic import *
from mindspore.ops.function import math_func
import mindspore as ms
print(Dense.__module__, OneHot is ms.nn.OneHot, math_func.abs is ms.ops.abs)
print("abs" in vars(math_func), "Adam" in vars(ms.nn.optim), "SGD" in vars(ms.experimental.optim))
"""
    done = python("-c", program)
    assert done.stdout == "ms2torch.nn.layer.basic True True\nFalse True True\n", done.stderr


def test_a_name_from_a_row_is_captured(execution):
    functions = importlib.import_module("ms2torch.ops.function.math_func")
    cell = Call(lambda x: functions.abs(functions.sin(x)) + ms.ops.operations.Neg()(x))
    assert cell(f32([0])).tolist() == [0]
    if execution == "captured":
        assert_whole(cell)


@pytest.mark.parametrize("path", [*PUBLIC_PACKAGES, "ops.composite", "train.serialization"])
def test_no_file_hides_a_function_of_its_package(path):
    package = importlib.import_module(f"ms2torch.{path}")
    for found in pkgutil.iter_modules(package.__path__):
        assert isinstance(getattr(package, found.name), ModuleType), found.name
        for source in MODULES.get(path, ()):
            named = importlib.import_module(f"ms2torch.{source.partition(':')[0]}")
            assert found.name not in getattr(named, "__all__", ())


@pytest.mark.parametrize("root", ["mindspore", "ms2torch"])
def test_rows_are_served_when_pytest_would_rewrite_our_files(tmp_path, root):
    """It does so for an installed plugin, and puts its finder ahead of ours."""
    write(tmp_path / "marks.py", "import pytest; pytest.register_assert_rewrite('ms2torch.ops')")
    write(tmp_path / "test_a.py", f"from {root}.ops.operations import ReLU\ndef test_a(): ReLU()")
    start = "import ms2torch, pytest; ms2torch.install(api='2.10'); pytest.main(['-p', 'marks'])"
    assert "1 passed" in python("-c", start, cwd=tmp_path).stdout
