import json

import pytest

import ms2torch as ms
from tests.support import cli, f32, write


def test_all_reduce_over_two_processes(tmp_path):
    write(
        tmp_path / "worker.py",
        """
        import json, mindspore as ms
        from mindspore.communication.management import get_group_size, get_rank, init, release
        init()
        x = ms.Tensor([1 + get_rank(), 5 - get_rank()], ms.float32)
        found = [ms.value_and_grad(ms.ops.AllReduce(op))(x) for op in ("sum", "max")]
        with open(f"{get_rank()}of{get_group_size()}.json", "w") as file:
            json.dump([[t.tolist() for t in pair] for pair in found], file)
        release()
        """,
    )
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node", "2"]
    rendezvous = ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
    words = [*launcher, *rendezvous, "--local-addr", "127.0.0.1", "worker.py"]
    done = cli("run", "--device", "cpu", *words, cwd=tmp_path, GLOO_SOCKET_IFNAME="lo")
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((tmp_path / f"{rank}of2.json").read_text()) for rank in (0, 1))
    assert first == [[[3, 9], [2, 2]], [[2, 5], [0, 2]]]
    assert second == [[[3, 9], [2, 2]], [[2, 5], [2, 0]]]


def test_all_reduce_needs_a_group():
    with pytest.raises(RuntimeError, match="has not joined a group"):
        ms.ops.AllReduce()(f32([1]))
