"""The collectives beyond data parallelism's, between two processes that meet at a store."""

import socket

from tests.support import cli, write

WORKER = """
import os, sys, numpy as np, mindspore as ms
from mindspore import Tensor, mint, ops
from ms2torch.communication import comm_func
from ms2torch.mint import switchable_collectives as comm

rank, port = int(os.environ["RANK_ID"]), int(sys.argv[1])
store = comm.TCPStore("127.0.0.1", port, 2, rank == 0)
store.set(f"key {rank}", str(rank))
assert store.get(f"key {1 - rank}") == str(1 - rank).encode()
comm.init_process_group(store=store, world_size=2, rank=rank)
x = Tensor([1, 2, 3, 4], ms.float32) * 10**rank

def check(found, *by_rank):
    found = [part.tolist() for part in found] if isinstance(found, tuple) else found.tolist()
    assert found == by_rank[rank], found

def both(function):
    return ms.value_and_grad(lambda x: function(x) * (rank + 2))(x)

check(both(ops.Reduce(1)), [[0], [3] * 4], [[33, 66, 99, 132], [3] * 4])
check(ops.CollectiveGather(0)(x[:1]), [1, 10], [0])
check(both(ops.CollectiveScatter(1)), [[20, 40], [0] * 4], [[90, 120], [2, 2, 3, 3]])
counts = ([1, 3], [1, 2]) if rank == 0 else ([2, 2], [3, 2])
exchanged = [[2, 20, 40], [2, 3, 3, 3]], [[6, 9, 12, 90, 120], [2, 2, 3, 3]]
check(both(lambda x: ops.AlltoAllV()(x, *counts)), *exchanged)
check(both(lambda x: ops.AlltoAllVC()(x, [1, 3, 2, 2])), *exchanged)
check(ops.AllGatherV()(x, [1, 2]), *[[1, 10, 20]] * 2)
check(ops.ReduceScatterV("max")(x, [3, 1]), [10, 20, 30], [40])
pass_on = ops.Receive(0, 0, [4], ms.float32) if rank else ops.Send(0, 1)
check(both(pass_on), [[2, 4, 6, 8], [3] * 4], [[3, 6, 9, 12], [0] * 4])
swap = ops.NeighborExchange([1 - rank], [1 - rank], ([2, 2],), ([4],), ms.float32)
check(swap((x,)), [[[10, 20], [30, 40]]], [[[1, 2], [3, 4]]])
sides = [-1] * 8
sides[0 if rank else 4] = 1 - rank
halo = ops.NeighborExchangeV2(sides, [1] * 4, sides, [1] * 4, "NCHW")(x.view(1, 1, 2, 2))
check(halo[0, 0], [[1, 2], [3, 4], [10, 20]], [[3, 4], [10, 20], [30, 40]])
ops.Barrier()()

mean, handle = comm_func.all_reduce(x[:2], "avg", async_op=True)
handle.wait()
check(mean, *[[5.5, 11]] * 2)
check(comm_func.broadcast(x[:1], 1), [10], [10])
messages = [comm_func.P2POp("isend", x[:1], 1 - rank), comm_func.P2POp("irecv", x[:1], 1 - rank)]
check(comm_func.batch_isend_irecv(messages), [0, [10]], [0, [1]])
parts, _ = comm_func.all_to_all_with_output_shape([(1 + rank,)] * 2, [x[:1], x[2:]])
check(parts, [[1], [10]], [[3, 4], [30, 40]])
sending = comm_func.isend(x, 1 - rank)
check(comm_func.recv(x, 1 - rank), [10, 20, 30, 40], [1, 2, 3, 4])
sending.wait()

for wrong in ({"object_list": {}}, {"object_list": [None], "src": "1"}):
    np.testing.assert_raises(TypeError, comm.broadcast_object_list, **wrong)
assert (comm.get_backend(), comm.new_group()) == ("hccl", "hccl_world_group")

dist = mint.distributed
rooms = [mint.zeros((1 + rank,)), mint.zeros((1, 1 + rank))]
dist.all_to_all(rooms, [x[:1], x[2:]])
check(tuple(rooms), [[1], [[10]]], [[3, 4], [[30, 40]]])
pair = mint.zeros(2)
dist.all_gather_into_tensor(pair, x[0])
check(pair, *[[1, 10]] * 2)
(both_ways,) = dist.batch_isend_irecv(
    [dist.P2POp("isend", x[2:], 1 - rank), dist.P2POp("irecv", pair, 1 - rank)]
)
both_ways.wait()
check(pair, [30, 40], [3, 4])
np.testing.assert_raises(ValueError, dist.all_gather_into_tensor, mint.zeros((2, 4)), x.view(2, 2))
np.testing.assert_raises(TypeError, dist.all_gather, [x, x.int()], x)

out = mint.zeros(3)
comm.all_gather_into_tensor_uneven(out, x[: 1 + rank], [1, 2])
check(out, *[[1, 10, 20]] * 2)
comm.reduce_scatter_tensor_uneven(out[: 1 + rank], x[:3], [1, 2])
check(out, [11, 10, 20], [22, 33, 20])
comm.gather_into_tensor(out[:2], x[:1], 1)
check(out, [11, 10, 20], [1, 10, 20])
assert comm.all_reduce(out, "avg") is None
check(out, *[[6, 10, 20]] * 2)
comm.set_comm_ops_inplace(False)
check(comm.all_to_all_single(None, x)[0], [1, 2, 10, 20], [3, 4, 30, 40])
check((comm.all_reduce(out)[0], out), *[[[12, 20, 40], [6, 10, 20]]] * 2)
"""


def test_values_and_gradients(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    worker = write(tmp_path / "worker.py", WORKER)
    done = cli("run", "--device", "cpu", "--api", "2.10", "--nproc", "2", worker, str(port))
    assert done.returncode == 0, done.stderr
