"""`ms2torch run`, `install` and the import paths, each in a process of its own."""

import signal
import subprocess
import sys

import pytest

from tests.support import ROOT, cli, python, variables, write


@pytest.fixture
def real(tmp_path):
    """A folder that stands for an installed MindSpore."""
    write(tmp_path / "real/mindspore/__init__.py", "__version__ = 'real'")
    write(tmp_path / "real/mindspore/extra.py", "")
    return str(tmp_path / "real")


def test_a_script_runs_as_under_python(tmp_path):
    write(
        tmp_path / "my folder/训练.py",
        """
        import sys
        print(__name__, __file__, sys.argv, sys.path, {"torch", "numpy"} & set(sys.modules))
        sys.exit(7)
        """,
    )
    words = ["my folder/训练.py", "--mode", "a b", "--help", "--", "$HOME"]
    ours, plain = cli("run", *words, cwd=tmp_path), python(*words, cwd=tmp_path)
    assert (ours.returncode, ours.stdout) == (7, plain.stdout)
    (line,) = ours.stderr.splitlines()
    assert line.startswith("ms2torch: following MindSpore 2.10, since")


def test_a_module_runs_and_a_sitecustomize_is_kept(tmp_path):
    write(tmp_path / "site/sitecustomize.py", "print('custom')")
    write(tmp_path / "tool.py", "import sys; print(__name__, sys.argv[1:])")
    done = cli("run", "-m", "tool", "-x", cwd=tmp_path, PYTHONPATH=str(tmp_path / "site"))
    assert done.stdout.splitlines()[-2:] == ["custom", "__main__ ['-x']"]


def test_a_launchers_children_get_ms2torch_beside_real_mindspore(tmp_path, real):
    write(
        tmp_path / "train.py",
        """
        import importlib.metadata, subprocess, sys
        import numpy as np
        print(np.float is float, np.int is int, np.bool(1))
        child = "import mindspore as ms; print(ms.__version__, ms.Tensor(1.5).dtype)"
        subprocess.run([sys.executable, "-c", child], check=True)
        print(importlib.metadata.version("mindspore"))
        """,
    )
    write(tmp_path / "train.sh", f"export PYTHONPATH='{real}:{ROOT}'\npython -u train.py")
    done = cli("run", "--api", "1.3", "bash", "train.sh", cwd=tmp_path)
    assert done.stdout.splitlines() == ["True True True", "1.3.0 Float64", "1.3.0"], done.stderr


def test_ctrl_c_interrupts_the_program(tmp_path):
    script = write(tmp_path / "wait.py", "import time; print('up', flush=True); time.sleep(60)")
    with subprocess.Popen(
        [sys.executable, "-m", "ms2torch", "run", script],
        env=variables(),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.stderr.read()
    assert process.returncode == -signal.SIGINT


@pytest.mark.parametrize(
    "words, extra, message",
    [
        (["run", "absent.py"], {}, "there is no script 'absent.py'"),
        (["run"], {}, "nothing to run"),
        (["run", "--fast", "a.py"], {}, "there is no option --fast"),
        (["run", "--device", "tpu", "a.py"], {}, "--device must be auto, cpu"),
        (["run", "--api", "3.0", "a.py"], {}, "from 1.3 to 2.10"),
        (["run", "a.py"], {"MS2TORCH_FUSE": "yes"}, "MS2TORCH_FUSE must be hot"),
        (["compare", "absent.py"], {}, "there is no script"),
        (["ops", "Gathr"], {}, "The nearest supported name is Gather."),
    ],
)
def test_bad_command_lines(words, extra, message):
    done = cli(*words, **extra)
    assert done.returncode == 2
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_an_error_shows_only_the_users_frames(tmp_path):
    write(
        tmp_path / "model.py",
        """
        import mindspore as ms
        class Net(ms.nn.Cell):
            def construct(self, x):
                return x + ms.Tensor([1, 2, 3])
        ms.set_context(mode=ms.GRAPH_MODE)
        Net()(ms.Tensor([1, 2]))
        """,
    )
    done = cli("run", "model.py", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr.count('File "') == 2
    assert done.stderr.splitlines()[-3:] == [
        "ValueError: Add: the shapes (2,) and (3,) do not broadcast.",
        "  at model.py:4 in construct: return x + ms.Tensor([1, 2, 3])",
        "  Counted from the last axis, sizes must be equal or 1; reshape one input.",
    ]


def test_without_a_cpp_compiler_graphs_stay_unfused(tmp_path):
    script = write(
        tmp_path / "a.py",
        """
        import mindspore as ms
        print(ms.jit(lambda x: x * 2 + 1)(ms.Tensor([1, 2])))
        """,
    )
    missing = {"CXX": "no-such-compiler", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    done = cli("run", "--device", "cpu", "--fuse", "always", script, **missing)
    assert (done.returncode, done.stdout) == (0, "[3 5]\n")
    assert "needs a C++ compiler, and none was found; ran graphs unfused" in done.stderr
    strict = cli("run", "--device", "cpu", "--fuse", "always", "--strict", script, **missing)
    assert strict.returncode == 1
    assert "a.py:2" in strict.stderr
    assert "Install g++" in strict.stderr


def test_a_plain_import_touches_nothing_else(real):
    program = """
import sys
import ms2torch as ms
assert "torch" not in sys.modules
assert ms.nn.Dense(1, 1)(ms.Tensor([[1]], ms.dtype.float32)).shape == (1, 1)
assert "torch._dynamo" not in sys.modules
import mindspore, numpy
assert mindspore.__version__ == "real" and not hasattr(numpy, "float")
ms.install()
"""
    done = python("-c", program, PYTHONPATH=real)
    assert "RuntimeError: real MindSpore has been imported already" in done.stderr


@pytest.mark.parametrize("start", ["install(api='2.2')", "load_ipython_extension(None)"])
def test_install_serves_every_path(start, real):
    program = f"""
import importlib, ms2torch
from ms2torch.compat.paths import MODULES
ms2torch.{start}
for path in MODULES:
    module = importlib.import_module("mindspore." + path)
    assert module is importlib.import_module("ms2torch." + path)
    assert not MODULES[path] or [n for n in vars(module) if n[:2] != "__" or "version" in n], path
import mindspore.nn as nn
from mindspore import *
from mindspore.nn.layer.basic import Dense
assert Dense is nn.Dense is nn.layer.Dense and context.GRAPH_MODE == 0
for statement in ("import mindspore.extra", "from mindspore.nn import Dens", "nn.Dens"):
    try:
        exec(statement)
    except (ImportError, AttributeError) as error:
        print(" ".join(str(error).split()))
"""
    done = python("-c", program, PYTHONPATH=real)
    extra, *others = done.stdout.splitlines()
    assert extra.startswith("mindspore.extra is not supported"), done.stderr
    assert len(others) == 2
    for line in others:
        assert "mindspore.nn.Dens is not supported by ms2torch. at <string>:1" in line
        assert "The nearest supported name is mindspore.nn.Dense." in line


def test_ops_lists_the_registry():
    listed = cli("ops").stdout
    assert "torch.cat" in next(line for line in listed.splitlines() if line.startswith("Concat "))
    assert "torch.index_select" in cli("ops", "gather").stdout


def test_the_example_learns():
    done = cli("run", ROOT / "examples/train_lenet.py")
    assert float(done.stdout.split()[-1].rstrip("%")) > 95, done.stderr
