"""A data-parallel step as one fused graph, on two processes."""

from tests.support import write
from tests.train.test_sharding import launch

PROGRAM = """
import re, numpy as np, mindspore as ms
from mindspore import nn, ops
from ms2torch.capture import inductor_private
from ms2torch.options import options
from ops_map import collectives
from tests.support import assert_whole

ms.communication.init()
rank, collectives._BUCKET_BYTES = ms.communication.get_rank(), 64
x = np.random.RandomState(0).randn(5, 8, 8).astype("f4")

def trained(rows, **how):
    options.update(**how)
    ms.set_seed(0)
    layers = [part for _ in range(3) for part in (nn.Dense(8, 8), nn.Tanh())]
    net = nn.WithLossCell(nn.SequentialCell(*layers[:-1]), nn.MSELoss())
    optimizer = nn.Momentum(net.trainable_params(), 0.1, 0.9)
    step = nn.TrainOneStepWithLossScaleCell(net, optimizer, ms.Tensor(8.0))
    for batch in x:
        step(ms.Tensor(batch[rows]), ms.Tensor(batch[rows] * 2))
    return step, np.concatenate([p.asnumpy().ravel() for p in net.get_parameters()])

_, wanted = trained(slice(None), mode="pynative")
ms.set_auto_parallel_context(parallel_mode="data_parallel", gradients_mean=True)
rows, kernels = slice(4 * rank, 4 * rank + 4), []
with inductor_private.collecting_kernels(kernels):
    step, found = trained(rows, mode="graph", fuse="always", strict=True)
np.testing.assert_allclose(found, wanted, 1e-4, 1e-6)
assert_whole(step)
calls = re.findall(r"= torch.ops.ms2torch.(start|finish)_reduction|extern_kernels.(mm)", kernels[0])
order = "".join((own or product)[0] for own, product in calls)
assert "sm" in order and order.rindex("m") < order.index("f"), order

# One rank runs eagerly, while the other checks its graph again and again.
_, found = trained(rows, mode="graph" if rank else "pynative", verify_fusion="always")
np.testing.assert_allclose(found, wanted, 1e-4, 1e-6)
"""


def test_a_step_is_one_graph_whose_reductions_start_during_the_backward_pass(tmp_path):
    done = launch(tmp_path, 2, write(tmp_path / "program.py", PROGRAM))
    assert done.returncode == 0, done.stderr
