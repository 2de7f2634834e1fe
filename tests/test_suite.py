"""`ms2torch test` and the pytest plugin, on test files of our own in MindSpore's style."""

import pytest

from tests.support import cli, python, write

CASES = """
    from mindspore import nn, ops
    from ....mindspore_test_framework.mindspore_test import mindspore_test
    from ....mindspore_test_framework.pipeline.forward.compile_forward import (
        pipeline_for_compile_forward_ge_graph_for_case_by_case_config as forward,
    )
    from ....mindspore_test_framework.pipeline.gradient.compile_gradient import (
        pipeline_for_compile_grad_ge_graph_for_case_by_case_config as backward,
    )

    cases = [
        ("dense", {"block": nn.Dense(3, 2), "desc_inputs": [[4, 3]], "desc_bprop": [[4, 2]]}),
        ("const", {"block": ops.Reshape(), "desc_inputs": [[4]], "desc_const": [(2, 2)]}),
        ("broken", {"block": ops.Add(), "desc_inputs": [[2], [3]]}),
    ]

    @mindspore_test(forward)
    def test_forward():
        return cases

    @mindspore_test(backward)
    def test_backward():
        return cases[:2]
    """


@pytest.mark.parametrize("place", ["test_cases.py", "tests/ut/python/ops/test_cases.py"])
def test_each_case_is_an_item_when_the_tree_has_no_framework(tmp_path, place):
    write(tmp_path / place, CASES)
    done = cli("test", "--mode", "pynative", place, "-q", cwd=tmp_path)
    assert done.returncode == 1
    assert "1 failed, 4 passed" in done.stdout
    assert "test_forward[broken] - ValueError" in done.stdout


def test_a_trees_own_framework_is_used(tmp_path):
    write(tmp_path / "tests/__init__.py", "")
    write(tmp_path / "tests/mindspore_test_framework/mindspore_test.py", "own = True")
    write(
        tmp_path / "tests/ut/test_a.py",
        """
        from ..mindspore_test_framework.mindspore_test import own
        from tests.mindspore_test_framework import mindspore_test
        def test_own():
            assert own and mindspore_test.own
        """,
    )
    assert "1 passed" in cli("test", tmp_path / "tests").stdout


def test_settings_stay_in_their_file_and_marks_select(tmp_path):
    write(
        tmp_path / "a/test_same_name.py",
        """
        import os, pytest, numpy as np, mindspore as ms
        ms.set_context(device_target="Ascend")
        os.environ["AT_IMPORT"] = "1"

        @pytest.mark.level0
        def test_keeps_its_own():
            assert ms.get_context("device_target") == "Ascend" and os.environ["AT_IMPORT"]
            assert ms.__version__ == "1.3.0" and np.float is float
            ms.set_context(mode=ms.PYNATIVE_MODE)
            ms.set_seed(3)
            os.environ["IN_TEST"] = "1"

        @pytest.mark.platform_x86_gpu_training
        def test_left_out():
            assert False
        """,
    )
    write(
        tmp_path / "b/test_same_name.py",
        """
        import os, pytest, mindspore as ms
        at_import = ms.get_context("device_target")

        @pytest.mark.level0
        def test_sees_none_of_it():
            assert at_import == ms.get_context("device_target") == "CPU"
            assert (ms.get_context("mode"), ms.get_seed()) == (ms.GRAPH_MODE, None)
            assert not {"AT_IMPORT", "IN_TEST"} & set(os.environ)
        """,
    )
    chosen = ["--api", "1.3", "--device", "cpu", "--strict", "-m", "level0", "--strict-markers"]
    plugin = ["-p", "ms2torch.commands.pytest_plugin", "--ms2torch"]
    for done in (
        cli("test", ".", *chosen, cwd=tmp_path),
        python("-m", "pytest", *plugin, *chosen, ".", cwd=tmp_path),
    ):
        assert "2 passed, 1 deselected" in done.stdout, done.stdout + done.stderr


def test_without_the_flag_the_plugin_does_nothing(tmp_path):
    write(
        tmp_path / "test_other.py",
        """
        import importlib.util, sys
        def test_untouched():
            assert "torch" not in sys.modules and not importlib.util.find_spec("mindspore")
        """,
    )
    done = python("-m", "pytest", "-p", "ms2torch.commands.pytest_plugin", cwd=tmp_path)
    assert "1 passed" in done.stdout


def test_an_absent_device_stops_the_run(tmp_path):
    done = cli("test", "--device", "cuda:99", tmp_path)
    assert done.returncode == 4
    assert "the device cuda:99 is absent" in done.stderr
