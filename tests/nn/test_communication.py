import json
import os
import runpy

import pytest

import ms2torch as ms
from ms2torch.core import notices
from tests.support import assert_close, cli, f32, write

TRAINING = """
import numpy as np
import ms2torch as ms
from ms2torch import nn

def train(norm, rows):
    x, y = np.random.RandomState(0).standard_normal((2, 3, 8, 2)).astype(np.float32)[:, :, rows]
    net = nn.SequentialCell(nn.Dense(2, 2, ms.Tensor([[1, 2], [3, -4]], ms.float32), "ones"), norm)
    model = ms.Model(net, nn.MSELoss(), nn.Momentum(net.trainable_params(), 0.1, 0.9))
    model.train(2, ms.dataset.NumpySlicesDataset((x, y), shuffle=False))
    return np.concatenate([p.asnumpy().ravel() for p in net.get_parameters()]).tolist()
"""
WORKER = """
import glob, json, os, torch, weakref, mindspore as ms, ops_map.collectives
from mindspore import ops
from mindspore.communication.management import *
from training import train

init()
rank = get_rank()
create_group("own%d" % rank, [rank])
x = ms.Tensor([1 + rank, 5 - rank], ms.float32)
calls = [
    ops.AllReduce(), ops.AllReduce("max"), ops.AllReduce(group="own%d" % rank), ops.AllGather(),
    ops.ReduceScatter(), ops.AlltoAll(2, 0, 0), lambda x: ops.Broadcast(1)((x,))[0],
]
found = [[t.tolist() for t in ms.value_and_grad(lambda x: f(x) * (rank + 1))(x)] for f in calls]
ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
weights = train(ms.nn.SyncBatchNorm(2), slice(rank, None, 2))

ms.set_auto_parallel_context(parameter_broadcast=True)
net = ms.nn.Dense(2, 1, ms.Tensor([[1.0 + rank, 2.0]], ms.float32), has_bias=False)
assert net(ms.Tensor([[1, 0]], ms.float32)).tolist() == [[1]]
table = ms.nn.EmbeddingLookup(3, 1, "ones")
step = ms.nn.TrainOneStepCell(table, ms.nn.LazyAdam(table.trainable_params(), 0.25))
step(ms.Tensor([0] + [1] * rank, ms.int32))
step(ms.Tensor([2], ms.int32))
assert table.embedding_table.asnumpy()[:2].round(4).tolist() == [[0.75], [0.75]]

listening = {
    f"socket:[{row[9]}]": row[1]
    for name in ("tcp", "tcp6")
    if os.path.exists(f"/proc/net/{name}")
    for row in map(str.split, open(f"/proc/net/{name}"))
    if row[3] == "0A"
}
files = [f for pid in (os.getpid(), os.getppid()) for f in glob.glob(f"/proc/{pid}/fd/*")]
ours = [listening.get(os.readlink(file)) for file in files if os.path.lexists(file)]
assert {address.split(":")[0] for address in ours if address} == {"0100007F"} or not listening
with open("{RANK_ID}of{RANK_SIZE}.json".format(**os.environ), "w") as file:
    json.dump([found, weights], file)

import torch._dynamo
world = weakref.ref(torch.distributed.group.WORLD)
taped = ops_map.collectives.all_reduce(torch.ones(1, requires_grad=True))
release()
assert world() is None, "its threads outlive the group, and may abort the exit"
"""


def launch(folder, *words):
    return cli("run", "--device", "cpu", *words, cwd=folder)


def test_two_processes_exchange_values_and_train_as_one(tmp_path):
    train = runpy.run_path(write(tmp_path / "training.py", TRAINING))["train"]
    write(tmp_path / "worker.py", WORKER)
    write(
        tmp_path / "go.sh", "mpirun --allow-run-as-root -n 2 --output-filename log python worker.py"
    )
    done = launch(tmp_path, "bash", "go.sh")
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((tmp_path / f"{rank}of2.json").read_text()) for rank in (0, 1))
    assert list(zip(first[0], second[0], strict=True)) == [
        ([[3, 9], [3, 3]], [[6, 18], [3, 3]]),
        ([[2, 5], [0, 3]], [[4, 10], [3, 0]]),
        ([[1, 5], [1, 1]], [[4, 8], [2, 2]]),
        ([[1, 5, 2, 4], [3, 3]], [[2, 10, 4, 8], [3, 3]]),
        ([[3], [1, 2]], [[18], [1, 2]]),
        ([[1, 2], [1, 2]], [[10, 8], [1, 2]]),
        ([[2, 4], [1, 1]], [[4, 8], [2, 2]]),
    ]
    assert first[1] == second[1]
    assert_close(first[1], train(ms.nn.BatchNorm1d(2), slice(None)), 1e-4)


MINT_WORKER = """
import json, numpy as np, mindspore as ms
from mindspore import mint
from mindspore.mint import distributed as dist

dist.init_process_group()
rank, group = dist.get_rank(), dist.new_group([1, 0])
total, joined, sent = ms.Tensor([1.0 + rank]), mint.zeros(2), ms.Tensor([7.0 * rank])
dist.all_gather_into_tensor(joined, total)
dist.all_reduce(total, dist.ReduceOp.MAX, group, async_op=True).wait()
dist.send(sent, 0) if rank else dist.recv(sent, 1)
parts, names = [mint.zeros(1), mint.zeros(1)], [None, None]
dist.gather(ms.Tensor([5.0 + rank]), parts)
dist.all_gather_object(names, f"rank {rank}")
norm = mint.nn.SyncBatchNorm(1, eps=0.0, momentum=1.0).set_train()
y = norm(ms.Tensor([[[0.0]], [[0.0], [6.0], [6.0]]][rank]))
found = [total, joined, sent, mint.cat(parts), y, norm.running_mean, norm.running_var]
with open(f"{rank}.json", "w") as file:
    json.dump([names, *[t.tolist() for t in found]], file)
dist.destroy_process_group()
"""


def test_mint_exchanges_in_place_and_shares_statistics(tmp_path):
    done = launch(tmp_path, "--nproc", "2", write(tmp_path / "worker.py", MINT_WORKER))
    assert done.returncode == 0, done.stderr
    names, *found = json.loads((tmp_path / "0.json").read_text())
    assert names == ["rank 0", "rank 1"]
    assert_close(tuple(found), ([2], [1, 2], [7], [5, 6], [[-1]], [3], [12]))


@pytest.mark.parametrize("launcher", [["--nproc", "2"], ["msrun", "--worker_num=2"]])
def test_killing_one_rank_ends_both(tmp_path, launcher):
    write(
        tmp_path / "worker.py",
        """
        import os, pathlib, signal, time
        pid = pathlib.Path("pid")
        if os.environ["RANK_ID"] == "0":
            pid.write_text(str(os.getpid()))
            time.sleep(600)
        while not (pid.exists() and pid.read_text()):
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGKILL)
        """,
    )
    done = launch(tmp_path, *launcher, "worker.py")
    assert done.returncode != 0 and "SIGKILL" in done.stderr
    with pytest.raises(ProcessLookupError):
        os.kill(int((tmp_path / "pid").read_text()), 0)


def test_all_reduce_needs_a_group():
    with pytest.raises(RuntimeError, match="has not joined a group"):
        ms.ops.AllReduce()(f32([1]))


def test_too_few_processes_are_reported():
    ms.set_auto_parallel_context(parallel_mode=ms.ParallelMode.AUTO_PARALLEL, device_num=8)
    assert ms.get_auto_parallel_context("parallel_mode") == "auto_parallel"
    assert "it ran on 1" in notices.take_summary()[1]
    ms.set_auto_parallel_context(device_num=1, pipeline_stages=2)
    assert "over 2 devices" in notices.take_summary()[1]
    ms.reset_auto_parallel_context()
    assert ms.get_auto_parallel_context("parallel_mode") == "stand_alone"


def test_groups_may_overlap(tmp_path):
    program = """
        import mindspore as ms
        from mindspore.communication import create_group, get_rank, init
        init()
        sums = []
        for name, ranks in (("low", [0, 1]), ("high", [1, 2])):
            if get_rank() in ranks:
                create_group(name, ranks)
                sums.append(float(ms.ops.AllReduce(group=name)(ms.Tensor([get_rank() + 1.0]))))
        assert sums == [[3], [3, 5], [5]][get_rank()]
        """
    done = cli("run", "--device", "cpu", "--nproc", "3", write(tmp_path / "overlap.py", program))
    assert done.returncode == 0, done.stderr


def test_before_init_there_is_one_rank(monkeypatch):
    for name in ("RANK_ID", "RANK_SIZE"):
        monkeypatch.delenv(name, raising=False)
    dist = ms.mint.distributed
    assert (dist.get_rank(), dist.get_world_size(), dist.is_initialized()) == (0, 1, False)
    assert (ms.communication.get_local_rank(), ms.communication.get_group_size()) == (0, 1)
