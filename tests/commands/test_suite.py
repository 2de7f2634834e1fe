"""`ms2torch test` and the pytest plugin, on test files of our own in MindSpore's style."""

import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest

import ms2torch as ms
from ms2torch.commands.suite import recovery as suite_recovery
from ms2torch.commands.suite import reports
from ms2torch.commands.suite.session import Suite
from ms2torch.core import context
from ms2torch.core.hardware import devices
from ms2torch.options import options
from ops_map.environment import current_device
from tests.support import cli, python, variables, write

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
            asked = 'import importlib.metadata as m; exit(m.version("mindspore") != "1.3.0")'
            assert os.system(f"python -c '{asked}'") == 0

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


TROUBLE = """
    import os, time, numpy as np, pytest, mindspore as ms
    def test_first(): assert ms.Tensor([1]).size == 1
    def test_crash(): os.abort()
    def test_hang(): time.sleep(600)
    def test_name(): ms.ops.NoSuchOp()
    def test_value(): assert np.allclose(ms.Tensor([1]).asnumpy(), 2), "<b>not bold</b>"
    def test_shape(): assert ms.Tensor([1]).shape == (2,)
    def test_error():
        with pytest.raises(ValueError):
            pass
    def test_last(): assert ms.Tensor([1]).ndim == 1
    """


@pytest.mark.parametrize("workers", [[], ["-n", "1"]], ids=["alone", "xdist"])
def test_failures_get_a_cause_and_a_crash_or_hang_fails_one_test(tmp_path, workers):
    write(tmp_path / "tests/test_trouble.py", TROUBLE)
    blocked = "from mindspore.ops import NoSuchOp\ndef test_a(): pass\ndef test_b(): pass"
    write(tmp_path / "tests/test_blocked.py", blocked)
    words = ["--device", "cpu", "--test-timeout", "5", "--report", "r.json", "--junitxml", "j.xml"]
    done = cli("test", "tests", *words, *workers, cwd=tmp_path)
    assert done.returncode == 1
    assert "6 failed, 2 passed" in done.stdout
    assert "Ran on cpu.\n2 of 10 test functions pass" in done.stdout
    assert "3  mindspore.ops.NoSuchOp" in done.stdout
    assert (tmp_path / "j.xml").read_text().count("<testcase ") == 9
    report = reports.load(tmp_path / "r.json")
    assert {name.rpartition("_")[2]: result.cause for name, result in report.items()} == {
        "blocked.py": "missing name",
        "first": "",
        "crash": "crash",
        "hang": "time-out",
        "name": "missing name",
        "value": "wrong value",
        "shape": "wrong dtype or shape",
        "error": "expected an error",
        "last": "",
    }
    page = reports.as_html({"cpu": report})
    assert "&lt;b&gt;not bold" in page
    assert "<b>" not in page


def test_a_baseline_fails_only_on_what_passed_before(tmp_path):
    source = "import os\ndef test_old(): assert 0\ndef test_new(): assert 'BREAK' not in os.environ"
    write(tmp_path / "tests/test_a.py", source)
    assert cli("test", "tests", "--report", "a.json", cwd=tmp_path).returncode == 1
    again = ["test", ".", "--baseline", "../a.json", "--report", "../b.json"]
    assert cli(*again, cwd=tmp_path / "tests").returncode == 0
    assert cli(*again, cwd=tmp_path / "tests", BREAK="1").returncode == 1
    both = cli("reports", "a.json", "b.json", "--html", "both.html", cwd=tmp_path)
    assert both.stdout.endswith("passed   failed   tests/test_a.py::test_new\n")
    assert "test_new" in (tmp_path / "both.html").read_text()
    foreign = cli("reports", "both.html", cwd=tmp_path)
    assert foreign.returncode == 2
    assert "both.html is not a JSON report" in foreign.stderr


@pytest.mark.parametrize(
    "option, expected",
    [("auto", [0, 1, 2, 0]), ("cuda", [0, 1, 2, 0]), ("cuda:1", [1, 1, 1, 1])],
)
def test_workers_spread_over_the_devices_present(monkeypatch, option, expected):
    monkeypatch.setattr(devices, "count", {"cpu": 1, "cuda": 3, "npu": 0}.get)
    monkeypatch.setattr(devices, "make_current", lambda device: None)
    monkeypatch.setattr(os, "environ", {})
    found = []
    for worker in range(4):
        options.update(device=option)
        context.restore({})
        config = SimpleNamespace(
            workerinput={"workerid": f"gw{worker}"},
            option=SimpleNamespace(nproc=2),
            addinivalue_line=lambda *_: None,
        )
        Suite().pytest_configure(config)
        ms.set_context(device_target="GPU")
        found.append(str(current_device()))
    assert found == [f"cuda:{index}" for index in expected]


def test_interrupting_the_supervisor_alone_ends_the_run_with_its_report(tmp_path):
    write(
        tmp_path / "tests/test_long.py",
        """
        import time
        def test_first(): pass
        def test_waits():
            print("waiting", flush=True)
            time.sleep(60)
        def test_never_reached(): pass
        """,
    )
    words = [sys.executable, "-m", "ms2torch", "test", "tests", "-s", "--report", "r.json"]
    with subprocess.Popen(
        words, cwd=tmp_path, env=variables(), stdout=subprocess.PIPE, text=True
    ) as supervisor:
        assert any("waiting" in line for line in supervisor.stdout)
        supervisor.send_signal(signal.SIGINT)
        assert "1 passed" in supervisor.stdout.read()
    assert supervisor.returncode == pytest.ExitCode.INTERRUPTED
    assert list(reports.load(tmp_path / "r.json")) == ["tests/test_long.py::test_first"]


def test_ctrl_c_passed_on_by_the_supervisor_counts_once(monkeypatch):
    monkeypatch.setattr(suite_recovery, "time", SimpleNamespace(monotonic=lambda: 5.0))
    recovery = suite_recovery.Recovery()
    with pytest.raises(KeyboardInterrupt):
        recovery._interrupt_once()
    recovery._interrupt_once()


GROUPED = """
    import time, pytest, mindspore as ms
    from mindspore import mint
    mint.distributed.init_process_group()
    rank, size = mint.distributed.get_rank(), mint.distributed.get_world_size()

    @pytest.mark.parametrize("scale", [1, 2])
    def test_sum(scale):
        x = ms.Tensor([scale * 10.0**rank])
        mint.distributed.all_reduce(x)
        assert (size, x.tolist()) == (2, [11 * scale])

    def test_wrong_in_one():
        assert rank == 0
        time.sleep(1000)

    def test_after_a_failure():
        mint.distributed.barrier()
    """


def test_a_file_that_joins_a_group_runs_in_one(tmp_path):
    write(tmp_path / "tests/st/test_grouped.py", GROUPED)
    alone = "import os\ndef test_folder():\n    assert os.path.exists('test_alone.py')"
    write(tmp_path / "tests/st/test_alone.py", alone)
    done = cli("test", "--device", "cpu", "tests", "--report", "r.json", cwd=tmp_path)
    found = reports.load(tmp_path / "r.json")
    failed = {name.partition("::")[2]: r.cause for name, r in found.items() if r.cause}
    assert (len(found), failed) == (5, {"test_wrong_in_one": "wrong value"}), done.stdout
    assert "This is process 1." in done.stdout
