"""Sharded runs on Gloo, against one process. `--ranks 4` adds the cases with four."""

import json
from pathlib import Path

import numpy as np
import pytest

import ms2torch as ms
from tests.support import cli, write
from tests.train import sharded_programs as programs

#: For each case, the most of its Parameters that a rank may hold.
CASES = {
    2: {
        "gpt-2-1": 1,
        "gpt-2-1-opt": 0.51,
        "gpt-1-2-full": 0.53,
        "gpt-1-2-opt": 0.51,
        "cnn-2-1-opt": 0.55,
        "own-1-2": 0.53,
        "lamb-1-2-opt": 0.55,
        "old-2-1-opt": 0.55,
        "gpt+-1-1": 0.54,
        "own+-1-1": 0.54,
        "lamb+-1-1": 0.85,
        "old+-1-1": 0.85,
    },
    4: {
        "gpt-4-1-opt": 0.26,
        "gpt-1-4": 0.29,
        "gpt-2-2": 0.53,
        "gpt-2-2-opt": 0.26,
        "gpt-1-2-full-opt": 0.26,
        "cnn-2-2-opt": 0.32,
        "own-2-2-opt": 0.26,
        "gpt+-1-1": 0.54,
        "gpt+-1-2": 0.3,
        "gpt+-2-1-opt": 0.28,
        "old+-2-1-opt": 0.5,
    },
}


def launch(folder, ranks, *words):
    return cli("run", "--device", "cpu", "--api", "2.10", "--nproc", str(ranks), *words, cwd=folder)


def assert_weights(found, wanted):
    assert found.keys() >= wanted.keys()
    for name, values in wanted.items():
        np.testing.assert_allclose(found[name], values, 1e-4, 2e-5, err_msg=name)


@pytest.fixture(params=CASES)
def ranks(request):
    if request.param > request.config.getoption("ranks"):
        pytest.skip("pass --ranks 4")
    return request.param


def test_operations_on_slices_give_the_values_and_gradients_of_the_whole(ranks, tmp_path):
    done = launch(tmp_path, ranks, Path(__file__).with_name("sharded_operations.py"))
    assert done.returncode == 0, done.stderr


def test_a_sharded_run_trains_saves_and_resumes_as_one_process(ranks, tmp_path):
    done = launch(tmp_path, ranks, programs.__file__, *CASES[ranks])
    assert done.returncode == 0, done.stderr
    ms.set_context(mode=ms.GRAPH_MODE)
    for case, share in CASES[ranks].items():
        wanted = programs.result_of(step := programs.step_of(kind := case.split("-")[0]))
        following = programs.train(step, [5])
        for rank in range(ranks):
            found = json.loads((tmp_path / case / f"rank_{rank}/result.json").read_text())
            assert found["share"] <= share, case
            assert_weights(found["weights"], wanted["weights"])
            losses = found["losses"] + found["next"] + found["resumed"]
            np.testing.assert_allclose(losses, wanted["losses"] + following * 2, 1e-5)
        programs.resume(alone := programs.step_of(kind), tmp_path / case)
        np.testing.assert_allclose(programs.train(alone, [5]), following, 1e-5)
    if ranks == 4:
        done = launch(tmp_path, 2, programs.__file__, "gpt-1-2-opt:gpt-2-2-opt")
        assert done.returncode == 0, done.stderr
        paths = [tmp_path / case / "rank_0/result.json" for case in ("gpt-1-2-opt", "gpt-2-2-opt")]
        resumed, saved = (json.loads(path.read_text())["next"] for path in paths)
        np.testing.assert_allclose(resumed, saved, 1e-5)


PROGRAM = """
import weakref, numpy as np, pytest, torch, mindspore as ms
from mindspore import nn, ops
from mindspore.communication import get_rank, init
from ms2torch.core.hardware import residence

ms.set_context(mode=ms.GRAPH_MODE)
ms.set_auto_parallel_context(parallel_mode="auto_parallel")
with pytest.raises(RuntimeError, match="init"):
    nn.Dense(2, 2)
init()
rank = get_rank()
ms.set_seed(rank)
net = nn.SequentialCell(nn.Dense(128, 256), nn.Dropout(p=0.5), nn.Dense(256, 2))
assert [residence.is_spread(p) for p in net.get_parameters()] == [True, False, False, False]
x = np.random.randn(6, 128).astype("f4")
data = ms.dataset.NumpySlicesDataset((x, x[:, :2]), shuffle=False).batch(3)
model = ms.Model(net, nn.MSELoss(), nn.Adam(net.trainable_params()), {"mae"})
config = ms.CheckpointConfig(save_checkpoint_steps=2, integrated_save=False)
model.train(1, data, ms.ModelCheckpoint("net", f"run/rank_{rank}", config))
w, b, v, c = [p.asnumpy() for p in net.get_parameters()]
own = (x @ w.T + b) @ v.T + c
assert model.eval(data)["mae"] == pytest.approx(np.abs(own - x[:, :2]).sum() / 6, 1e-4)
np.savez(f"weights{rank}", w, b, v, c)

with pytest.raises(ValueError, match=r"rank 1 has inputs of shapes \\[\\(2, 128\\)\\]"):
    net(ms.Tensor(x[: 1 + rank]))
ms.set_auto_parallel_context(full_batch=True)
for strategy, words in {(2, 1): "does not divide", (1, 4): "needs 4 ranks", (2,): "axes"}.items():
    with pytest.raises(ValueError, match=f"(?s){words}.*program.py"):
        ops.ReLU().shard((strategy,))(ops.ones((3, 4)))

layer = nn.Dense(4, 2, "ones", "zeros")
layer.shard(((2, 1),), parameter_plan={"self.weight": (1, 2)})
doubled = ms.shard(lambda x: layer(x) * 2, ((1, 2),))
loss, (dw, db) = ms.value_and_grad(doubled, None, layer.trainable_params())(ops.ones((2, 4)))
assert residence.is_spread(layer.weight) and loss.tolist() == [[8, 8]] * 2
assert (dw.tolist(), db.tolist()) == ([[4] * 4] * 2, [4, 4])
(dw,) = ms.grad(lambda: layer.weight * layer.weight.data, None, [layer.weight])()
assert dw.tolist() == [[1] * 4] * 2
try:
    ms.save_checkpoint(layer, "shared.ckpt", integrated_save=False)
except ValueError as error:
    open(f"refused{rank}", "w").write(str(error))
assert ops.AllReduce()(dw.square().sum() / 2) == 4 == dw.square().sum() / 2
with pytest.raises(NotImplementedError, match="sharded gradients"):
    ops.AllReduce()(dw.max())

world = weakref.ref(torch.distributed.group.WORLD)
ms.communication.release()
assert world() is None, "its threads outlive the group, and may abort the exit"
"""


def test_unseeded_ranks_agree_and_bad_input_is_named_on_each(tmp_path):
    done = launch(tmp_path, 2, write(tmp_path / "program.py", PROGRAM))
    assert done.returncode == 0, done.stderr
    [refusal] = tmp_path.glob("refused*")
    assert "would both save" in refusal.read_text()
    assert cli("convert", "run", "whole.ckpt", cwd=tmp_path).returncode == 0
    merged = list(ms.load_checkpoint(Path(tmp_path, "whole.ckpt")).values())[:4]
    for rank in (0, 1):
        held = np.load(tmp_path / f"weights{rank}.npz").values()
        assert [x.tolist() for x in held] == [x.tolist() for x in merged]
