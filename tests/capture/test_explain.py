"""`--explain` and `save_graphs`."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import ops
from ms2torch.capture import explaining
from ms2torch.options import options
from tests.support import Call, cli, f32, rand, write


@pytest.fixture
def explained():
    options.update(mode="graph", fuse="never", explain=True)
    yield
    options.update(explain=False)
    explaining.take_rows()


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda x: x if x.sum() > 0 else -x, "a branch on a Tensor's value"),
        (lambda x: x * float(x[0]), "a Tensor's value read into Python"),
        (lambda x: x.asnumpy(), "a Tensor read into NumPy"),
        (lambda x: x * np.random.rand(), "NumPy code"),
        (lambda x: ops.Unique()(x), "unique needs a Tensor's value"),
    ],
)
def test_a_break_is_given_in_words_with_the_users_line(explained, function, words):
    Call(function)(f32([1, 2]))
    ((title, graphs, fused, _, notes),) = explaining.take_rows()
    assert (title, graphs, fused) == ("Call", "0", "no")
    assert notes.startswith(f"break: {words}\n")
    assert f"test_explain.py:{function.__code__.co_firstlineno} " in notes


def test_a_recompile_says_what_changed(explained):
    cell = Call(lambda x: x * cell.scale if cell.training else -x)
    cell.scale = 2
    cell(rand(0, 2, 3))
    cell(rand(0, 4, 3))
    cell(rand(0, 4, 3).astype(ms.float16))
    cell.set_train()(rand(0, 4, 3).astype(ms.float16))
    ((_, graphs, _, _, notes),) = explaining.take_rows()
    assert graphs == "4"
    assert notes.splitlines()[::2] == [
        "recompiled: the size of axis 0 of input 0 changed from 2 to 4",
        "recompiled: the dtype of input 0 changed",
        "recompiled: set_train changed its mode",
    ]
    assert "cell(rand(0, 4, 3))" in notes.splitlines()[1]


def test_a_run_ends_with_the_table(tmp_path):
    script = write(
        tmp_path / "train.py",
        """
        import mindspore as ms
        bold = 0
        @ms.jit
        def pick(x):
            return x if x[bold] > 0 else -x
        pick(ms.Tensor([1.0]))
        """,
    )
    done = cli("run", "--explain", script, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "break: a branch on a Tensor's value" in done.stderr
    assert "at train.py:5 in pick: return x if x[bold] > 0 else -x" in done.stderr


def test_save_graphs_writes_each_graph_and_its_kernels(tmp_path):
    ms.set_context(mode=ms.GRAPH_MODE, save_graphs=True, save_graphs_path=str(tmp_path / "ir é"))
    for fuse in ("never", "always"):
        options.update(fuse=fuse)
        Call(lambda x: ops.tanh(x) + 1)(f32([1, 2]))
    files = {path.name: path.read_text() for path in (tmp_path / "ir é/ms2torch_graphs").iterdir()}
    assert sorted(files) == ["000_Call_graph.py", "001_Call_graph.py", "001_Call_kernels0.py"]
    assert "tanh" in files["000_Call_graph.py"]
    assert "fused" in files["001_Call_kernels0.py"]


def test_save_graphs_names_a_folder_that_it_cannot_write(tmp_path):
    options.update(mode="graph", fuse="never")
    ms.set_context(save_graphs=True, save_graphs_path=str(write(tmp_path / "file", "")))
    with pytest.raises(RuntimeError, match=r"save_graphs cannot write to .*file"):
        Call(lambda x: -x)(f32(1))
