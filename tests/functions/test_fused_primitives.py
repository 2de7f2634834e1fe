import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch import ops
from ms2torch.nn.layer.flash_attention import FlashAttention
from ops_map.transformer import grouped_products, kv_caches
from tests.ops.cases.transformer.flash_attention import attend, scores_of, statistics
from tests.support import assert_close, f32, rand

LATER = np.triu(np.ones((3, 3), bool), 1)


def inputs():
    tensors = [rand(seed, 1, 2, 3, 4) for seed in range(3)]
    return tensors, [x.asnumpy() for x in tensors]


@pytest.mark.parametrize("wrap", [lambda f: f, ms.jit])
def test_flash_attention_gives_softmaxs_statistics(wrap):
    tensors, arrays = inputs()
    primitive = ops.FlashAttentionScore(2, scale_value=0.5, input_layout="BNSD", sparse_mode=2)
    top, total, _, result = wrap(lambda *given: primitive(*given))(*tensors)
    assert_close((top, total), statistics(scores_of(*arrays[:2], 0.5, LATER)))
    assert_close(result, attend(*arrays, 0.5, LATER))
    assert type(top) is ms.Tensor


@pytest.mark.parametrize("cause", [None, "infer_boost", "paging"])
def test_only_the_kernel_for_inference_is_causal_with_no_mask(cause, monkeypatch):
    monkeypatch.setattr(kv_caches.paging, "is_used", False)
    if cause == "infer_boost":
        ms.set_context(jit_config={"infer_boost": "on"})
    elif cause == "paging":
        ops.PagedAttention(2, 1.0, 2)
    tensors, arrays = inputs()
    result = ops.FlashAttentionScore(2, next_tokens=0, input_layout="BNSD")(*tensors)[3]
    assert_close(result, attend(*arrays, 1.0, LATER & (cause is not None)))


def test_the_layer_adds_alibi_after_the_scale():
    (tensors, arrays), alibi = inputs(), rand(3, 1, 2, 1, 3)
    result = FlashAttention(4, 2, alibi=True)(*tensors, ms.Tensor(LATER[None]), alibi)
    assert_close(result, attend(*arrays, 0.5, LATER, alibi.asnumpy()))


def test_morph_follows_its_own_bprop():
    plain = ops.Morph(lambda x: x * x, None, None)
    own = ops.Morph(lambda x: x * x, None, None, lambda x, out, dout: (dout * 7,))
    assert [ms.grad(lambda x, f=f: f(x))(f32([3])).tolist() for f in (plain, own)] == [[6], [7]]


def test_torchs_grouped_kernel_leaves_no_row_unwritten():
    x, weight = rand(0, 5, 8)._t.requires_grad_(), rand(1, 2, 8, 8)._t
    ends = torch.tensor([1, 3], device=x.device)
    found = [grouped_products.fused_product(x, weight, ends)]
    found += grouped_products.gmm([x], [weight], None, [1, 3])
    torch.testing.assert_close(*found)
    torch.testing.assert_close(*[torch.autograd.grad(y.square().sum(), x) for y in found])


@pytest.mark.parametrize("write", ["Assign", "ReshapeAndCache"])
def test_the_caller_sees_a_primitives_write_to_a_graphs_input(write):
    @ms.jit
    def step(x, cache, caches):
        for target in (cache, caches[0]):
            if write == "Assign":
                ops.assign(target, x.reshape(1, 1, 1, 2))
            else:
                ops.reshape_and_cache(x, None, target, None, ops.zeros(1, ms.int32))
        return x * 1

    first, second = ops.zeros((1, 1, 1, 2)), ops.zeros((1, 1, 1, 2))
    step(f32([[1, 2]]), first, ms.mutable([second]))
    assert first.ravel().tolist() == second.ravel().tolist() == [1, 2]


def test_a_phase_keeps_the_flags_of_its_first_graph():
    class Scaled(ms.nn.Cell):
        def construct(self, x):
            return x * (2 if self.is_prefill else 3)

    ms.set_context(mode=ms.GRAPH_MODE)
    net, found = ms.nn.SequentialCell(Scaled()), []
    for turn, phase in enumerate(["prefill", "increment"] * 2):
        net.phase = phase
        if turn < 2:
            net[0].add_flags(is_prefill=phase == "prefill")
        found.append(net(f32([1])).item())
    assert found == [2, 3, 2, 3]
