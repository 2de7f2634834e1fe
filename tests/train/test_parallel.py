"""`mindspore.parallel` on one device."""

import numpy as np
import pytest

import ms2torch as ms
from ms2torch import nn, parallel
from ms2torch.core import notices
from ms2torch.core.layouts import _DistributedTensorInfo
from ms2torch.parallel._transformer import FeedForward, MultiHeadAttention, layers
from ms2torch.parallel.auto_parallel import AutoParallel
from ms2torch.parallel.nn import Pipeline, PipelineGradReducer
from tests.ops.cases.transformer.flash_attention import attend, joined, split
from tests.support import assert_close, f32, rand


def test_a_layout_numbers_the_grids_axes_from_the_last():
    layout = parallel.Layout((2, 4, 3), ("dp", "sp", "mp"))
    cut = layout(("dp", "sp"), "None", "mp")
    assert cut.to_dict()["tensor_map"] == ((2, 1), -1, 0)
    assert _DistributedTensorInfo(cut).sharding_strategy == [8, 1, 3]
    with pytest.raises(ValueError, match="used twice"):
        layout("dp", "dp")


def test_one_device_runs_it_whole():
    net, x = nn.Dense(1, 1, "ones", has_bias=False), f32([[1], [2]])
    assert parallel.shard(net, ((1, 1),)) is net
    assert ms.ops.reshard(x, parallel.Layout((1,), ("dp",))("dp", "None")) is x
    pipeline = AutoParallel(Pipeline(net, 2, {"": 0}))
    gradients = ms.grad(pipeline, None, net.trainable_params())(x)
    assert_close(PipelineGradReducer(net.trainable_params(), 2.0)(gradients), ([[1.5]],))


def test_the_searchs_settings_are_kept():
    parallel.set_algo_parameters(tensor_slice_align_size=32)
    assert parallel.get_algo_parameters("tensor_slice_align_size") == 32
    parallel.reset_algo_parameters()
    assert parallel.get_algo_parameters("tensor_slice_align_size") == 16


def test_whole_checkpoints_convert_and_load(tmp_path):
    (tmp_path / "a/rank_0").mkdir(parents=True)
    source, target = nn.Dense(2, 1), nn.Dense(2, 1)
    ms.save_checkpoint(source, tmp_path / "a/rank_0/net.ckpt")
    parallel.convert_checkpoints(tmp_path / "a", tmp_path / "b", "n", output_format="safetensors")
    folder = tmp_path / "b/rank_0"
    parallel.load_distributed_checkpoint(
        target, format="safetensors", unified_safetensors_dir=folder
    )
    assert target.weight.tolist() == source.weight.tolist()
    assert parallel.load_segmented_checkpoints(tmp_path / "a/rank_0").keys() == {"weight", "bias"}


def test_the_transformers_attention_whole_and_by_steps():
    layer = MultiHeadAttention(1, 3, 3, 4, 2, 0.0, 0.0, ms.float32, use_past=True)
    for seed, weight in enumerate(layer.trainable_params()):
        weight.set_data(rand(seed, *weight.shape))
    x, shown = rand(9, 1, 3, 4), np.tri(3, dtype="f4")[None]
    parts = [part(x).asnumpy() for part in (layer.dense1, layer.dense2, layer.dense3)]
    mixed = joined(attend(*[split(part, "BSH") for part in parts], 2**-0.5, shown == 0), "BSH")
    wanted = mixed @ layer.projection.weight.asnumpy() + layer.projection.bias.asnumpy()
    whole, past = layer(x, x, x, ms.Tensor(shown), None, None, ms.Tensor([2]))
    assert_close(whole, wanted, 1e-4)
    layer.is_first_iteration = False
    assert_close(layer(*[x[:, 2:]] * 3, None, *past)[0], wanted[:, 2:], 1e-4)


def test_the_transformers_other_parts():
    layer, x = FeedForward(2, 3, 0.0, "relu"), rand(0, 4, 2)
    first, second = rand(1, 2, 3), rand(2, 3, 2)
    layer.mapping.weight.set_data(first)
    layer.projection.weight.set_data(second)
    assert_close(layer(x).float(), (ms.ops.relu(x @ first) @ second).asnumpy(), 1e-2)
    checks = layers._args_type_validator_check(name=layers._valid_type_checks([str], "Mine"))
    with pytest.raises(TypeError, match="Mine: 'name'"):
        checks(lambda name: name)(3)


def test_an_automatic_mode_fills_a_subclasss_accumulators():
    class Step(nn.TrainOneStepCell):
        def __init__(self, network, optimizer):
            super().__init__(network, optimizer)
            self.accu_grads = self.weights.clone("accu_grads", "zeros")

        def construct(self, x):
            self.grad(self.network, self.weights)(x, f32([[1]]))
            return self.optimizer(self.accu_grads)

    ms.set_auto_parallel_context(parallel_mode="semi_auto_parallel")
    net = nn.Dense(1, 1, "zeros", has_bias=False)
    Step(nn.GradAccumulationCell(net, 2), nn.SGD(net.trainable_params(), 1.0))(f32([[1], [2]]))
    assert net.weight.tolist() == [[-3]]
    assert notices.take_summary()
