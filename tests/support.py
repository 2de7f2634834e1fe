"""What tests of many kinds share."""

import contextlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import ms2torch as ms
from ms2torch.capture.dynamo_private import compiler_counters
from ms2torch.core.state import state

ROOT = Path(__file__).parents[1]


class Call(ms.nn.Cell):
    """A function as a Cell, so that it is a root and follows the program's mode."""

    def __init__(self, function):
        super().__init__(auto_prefix=False)
        self.function = function

    def construct(self, *args):
        return self.function(*args)


def run(function, *args):
    return Call(function)(*args)


def f32(values):
    return ms.Tensor(values, ms.float32)


def i32(values):
    return ms.Tensor(values, ms.int32)


def rand(seed, *shape):
    return ms.Tensor(np.random.RandomState(seed).standard_normal(shape).astype(np.float32))


def plain(value):
    """Nested Tensors as nested lists."""
    if isinstance(value, (tuple, list)):
        return type(value)(plain(item) for item in value)
    return value.tolist() if isinstance(value, ms.Tensor) else value


def assert_close(got, want, tolerance=1e-5):
    if isinstance(want, tuple):
        assert isinstance(got, tuple)
        for pair in zip(got, want, strict=True):
            assert_close(*pair, tolerance)
    else:
        got, want = np.asarray(got), np.asarray(want)
        assert got.shape == want.shape
        np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def _counts():
    counters = compiler_counters()
    outcomes = ("hit", "miss", "bypass")
    return {
        "graphs": counters["stats"]["unique_graphs"],
        "builds": sum(counters["inductor"][f"fxgraph_cache_{outcome}"] for outcome in outcomes),
        "graph_calls": state.fused_calls + state.unfused_calls,
    }


@contextlib.contextmanager
def counting():
    """Dynamo's count of graphs and Inductor's of builds, and how often a graph was run."""
    before, found = _counts(), SimpleNamespace()
    yield found
    vars(found).update({name: count - before[name] for name, count in _counts().items()})


def assert_whole(cell):
    """`cell` was captured, with no break."""
    assert cell._roots_
    for root in cell._roots_.values():
        assert root.split_by is None, root.split_by


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text).lstrip("\n"))
    return path


def variables(**extra):
    """The environment of a child process, which finds this checkout even if it is not installed."""
    folders = extra.pop("PYTHONPATH", None), str(ROOT), os.environ.get("PYTHONPATH")
    path = os.pathsep.join(filter(None, folders))
    return {**os.environ, "PYTHONPATH": path, **extra}


def python(*args, cwd=None, **extra):
    words = [sys.executable, *map(str, args)]
    return subprocess.run(words, cwd=cwd, env=variables(**extra), capture_output=True, text=True)


def cli(*args, **keywords):
    return python("-m", "ms2torch", *args, **keywords)
