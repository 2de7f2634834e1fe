"""Pipelines on two processes: what crosses between stages, and what cannot be cut."""

from tests.support import write
from tests.train.test_sharding import launch

PROGRAM = """
import shutil, numpy as np, pytest, mindspore as ms
from mindspore import nn, ops
from mindspore.parallel.auto_parallel import AutoParallel
from ms2torch.core import notices

ms.set_context(mode=ms.GRAPH_MODE)
ms.communication.init()
rank = ms.communication.get_rank()
x = ms.Tensor(np.random.RandomState(0).randn(4, 4), ms.float32)


class Net(nn.Cell):
    def __init__(self, body):
        super().__init__()
        ms.set_seed(0)
        self.first, self.last, self.body = nn.Dense(4, 4), nn.Dense(4, 4), body
        self.first.pipeline_stage, self.last.pipeline_stage = 0, 1
        self.free, self.drop = ms.Parameter(ops.ones(4) * 2), nn.Dropout(p=0.5).set_train()

    def construct(self, x):
        return self.body(self, x)


def skipping(net, x):
    h = net.first(x)
    places, large, mask = h.argmax(1), h.argmax(1).long() + 2**60, h > 0
    h[0] = h[1] * 2
    y = net.last(h.T @ h) * net.free
    return (y[places] * mask + h * (large % 7)[:, None]).sum(0)


def retaken(net, x):
    return net.first(net.last(net.first(x))).square().sum()


def inner_gradient(net, x):
    return ms.grad(lambda t: net.last(net.first(t)).square().sum())(x).sum()


def stages(count):
    ms.reset_auto_parallel_context()
    if count > 1:
        ms.set_auto_parallel_context(
            parallel_mode="semi_auto_parallel", pipeline_stages=count, full_batch=True
        )


def outcome(body, count):
    stages(count)
    cell = nn.PipelineCell(Net(body), 2)
    found = [cell(x)]
    for factor in (1.0, 1.0, 3.0):
        value, slopes = ms.value_and_grad(lambda: cell(x) * factor, None, cell.trainable_params())()
        found += [value, *slopes]
    found.append(ms.grad(cell)(x) if body is retaken else x)
    return np.concatenate([own.asnumpy().ravel() for own in found])


for body in (skipping, retaken, inner_gradient):
    np.testing.assert_allclose(outcome(body, 2), outcome(body, 1), 1e-4, 1e-5)
    assert ("cannot be cut" in str(notices.take_summary())) == (body is not skipping), body

# A draw that both stages read is made once, and a second pass repeats it.
stages(2)
def dropping(net, x):
    kept = net.drop(net.free.broadcast_to(x.shape))
    return (net.last(net.first(x) * 0).sum() * 0 + kept).sum(0)
cell = nn.PipelineCell(Net(dropping), 2)
for _ in range(3):
    value, slope = ms.value_and_grad(cell, None, cell.network.free)(x)
    assert value.tolist() == (slope * 2).tolist()

# The program's own step reads the totals that MindSpore's compiler would keep.
cell = nn.PipelineCell(Net(retaken), 2)
weights = ms.ParameterTuple(cell.infer_param_pipeline_stage())
totals = weights.clone("accu_grads", "zeros")
slopes = ms.grad(cell, None, weights)(x)
assert [own.tolist() for own in totals] == [own.tolist() for own in slopes]

def branching(net, x):
    h = net.first(x)
    return net.last(h if h.sum() > -1e9 else -h).sum()

stages(1)
with pytest.raises(KeyError, match="no Cell named.*middle"):
    nn.PipelineCell(Net(retaken), 2, {"middle": 0})
wanted = nn.PipelineCell(Net(skipping), 2)(x)
net = AutoParallel(nn.PipelineCell(Net(skipping), 2, {"last": 1}))
assert nn.MSELoss()(x * 0 + rank, x * 0) == rank
net.pipeline(2), net.dataset_strategy("full_batch")
np.testing.assert_allclose(net(x).asnumpy(), wanted.asnumpy(), 1e-5)
with pytest.raises(NotImplementedError, match="has no part in"):
    ms.grad(nn.Tanh())(x)
for number in (1.0, 2.0):
    net.network.network.free.set_data(ops.ones(4) * number)
    ms.save_checkpoint(net, f"net{rank}.ckpt", integrated_save=False)
if rank:
    assert ms.load_checkpoint(shutil.copy("net1.ckpt.previous", "old.ckpt"))["free"][0] == 1
with pytest.raises(ValueError, match=r"name the stages \\[0, 5\\]"):
    nn.PipelineCell(Net(retaken), 2, {"last": 5})(x)
stages(3)
with pytest.raises(ValueError, match="3 pipeline stages do not divide 2 ranks"):
    nn.Dense(2, 2)

stages(2)
cell = nn.PipelineCell(Net(skipping), 2)
step = nn.TrainOneStepCell(cell, nn.Adam(cell.trainable_params()))
step(x), step(x)
print("nearly done", flush=True)
nn.PipelineCell(Net(branching), 2)(x)
"""


def test_a_pipeline_gives_one_process_s_values_and_gradients_or_says_why_not(tmp_path):
    done = launch(tmp_path, 2, write(tmp_path / "program.py", PROGRAM))
    assert done.stdout.count("nearly done") == 2, done.stderr
    assert "between the stages of a pipeline, the network branches on data" in done.stderr


STOCK = """
import numpy as np, mindspore as ms
from mindspore import nn, ops
from mindspore.parallel import _transformer as parts
from tests.train.sharded_programs import share

class Net(nn.Cell):
    def __init__(self, mp, stages):
        super().__init__()
        ms.set_seed(0)
        config = parts.TransformerOpParallelConfig(1, mp, 1, stages, vocab_emb_dp=False)
        self.words = parts.VocabEmbedding(8, 16, config.embedding_dp_mp_config, "ones")
        self.both = parts.Transformer(16, None, 32, 5, 5, 2, 1, 2, 0.0, 0.0, parallel_config=config)

    def construct(self, words):
        x, table = self.words(words)
        x = x * ops.arange(80).reshape(5, 16).sin()
        return ops.matmul(self.both(x, None, x, None, None)[0], table.T.cumsum(0)).sum() / 10

def outcome(mp=1, stages=1):
    net = nn.PipelineCell(Net(mp, stages), 2)
    words = ms.Tensor(np.arange(20).reshape(4, 5) % 8, ms.int32)
    value, slopes = ms.value_and_grad(net, None, net.trainable_params())(words)
    return share(net), np.concatenate([own.asnumpy().ravel() for own in slopes])

ms.set_context(mode=ms.GRAPH_MODE)
ms.communication.init()
_, wanted = outcome()
for mp, stages in ((2, 1), (1, 2)):
    ms.set_auto_parallel_context(
        parallel_mode="semi_auto_parallel", full_batch=True, pipeline_stages=stages
    )
    held, found = outcome(mp, stages)
    assert held < 0.75 and np.abs(found - wanted).max() < 2e-3 * np.abs(wanted).max(), held
"""


def test_mindspore_s_own_transformer_is_cut_by_its_parallel_config(tmp_path):
    done = launch(tmp_path, 2, write(tmp_path / "program.py", STOCK))
    assert done.returncode == 0, done.stderr


EXPLAINED = """
import mindspore as ms
from mindspore import nn
ms.communication.init()
ms.set_auto_parallel_context(parallel_mode="auto_parallel")
net = nn.Dense(250, 200)
nn.TrainOneStepCell(net, nn.SGD(net.trainable_params()))(ms.ops.ones((2, 250)))
"""


def test_explain_shows_where_a_weight_lives_and_what_a_step_sends(tmp_path):
    done = launch(tmp_path, 2, "--explain", write(tmp_path / "program.py", EXPLAINED))
    said = " ".join(done.stderr.split())
    assert "weight (200, 250) (2, 1) 0 100.0 kB" in said, done.stderr
    assert "reduce_scatter 1 200.0 kB" in said
