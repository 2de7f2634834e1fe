"""2.x's further functions, mint, grouped optimizers, schedulers and tokenizers."""

import json

import numpy as np
import pytest
import torch

import ms2torch as ms
from ms2torch import mint, ops
from ms2torch.experimental import optim
from ms2torch.options import options
from tests.recorded import later_calls as recorded
from tests.recorded.functions import described, inputs
from tests.support import Call, assert_close, assert_whole, f32, i32, rand
from tests.test_functions import assert_same

RESULTS = json.loads(recorded.RECORDING.read_text())["values"]


@pytest.mark.parametrize("call", recorded.CALLS)
def test_functions_give_mindspores_results(call):
    assert_same(described(recorded.function(ms, call)(**inputs(ms))), RESULTS[call], call)


@pytest.mark.parametrize("call", recorded.OPTIMIZERS)
def test_optimizers_take_mindspores_steps(call):
    assert_same(described(recorded.stepped(ms, call)), RESULTS[call], call)


@pytest.mark.parametrize("call", recorded.SCHEDULES)
def test_schedulers_give_mindspores_rates(call):
    assert_same(described(recorded.rates(ms, call)), RESULTS[call], call)


@pytest.mark.parametrize("call", recorded.TEXTS)
def test_tokenizers_give_mindspores_tokens(call):
    assert recorded.tokens(ms, call) == RESULTS[call]


def test_a_vocabulary_file_as_windows_saves_it(tmp_path):
    (tmp_path / "v.txt").write_bytes("\ufeff[UNK]\r\ncafé\r\n\r\n".encode())
    vocabulary = ms.dataset.text.Vocab.from_file(tmp_path / "v.txt")
    rows = ms.dataset.NumpySlicesDataset({"text": ["café tea"]})
    rows = rows.map(
        [ms.dataset.text.WhitespaceTokenizer(), ms.dataset.text.Lookup(vocabulary, "[UNK]")]
    )
    assert [row[0].tolist() for row in rows] == [[1, 0]]


def layers(nn):
    first = nn.Conv2d(2, 4, 3, padding=1, padding_mode="reflect"), nn.BatchNorm2d(4), nn.GELU()
    second = nn.ConvTranspose2d(4, 2, 2, 2), nn.GroupNorm(1, 2), nn.ZeroPad2d(1), nn.AvgPool2d(5)
    return [*first, *second, nn.PReLU(), nn.Flatten(), nn.LayerNorm(8), nn.Linear(8, 3)]


def test_a_mint_network_trains_as_its_pytorch_twin_does_in_one_graph(execution):
    net, twin = ms.nn.SequentialCell(layers(mint.nn)), torch.nn.Sequential(*layers(torch.nn))
    twin.load_state_dict({p.name: torch.tensor(p.asnumpy()) for p in net.get_parameters()})
    x, labels = rand(0, 4, 2, 4, 4), ms.Tensor([0, 1, 2, 0])
    theirs, ours = (
        torch.optim.SGD(twin.parameters(), 0.1, 0.9),
        optim.SGD(net.trainable_params(), 0.1, 0.9),
    )
    loss = ms.nn.WithLossCell(net, mint.nn.CrossEntropyLoss())
    step = ms.nn.TrainOneStepCell(loss, ours).set_train()
    for _ in range(3):
        theirs.zero_grad()
        outputs = twin(torch.tensor(x.asnumpy()))
        wanted = torch.nn.functional.cross_entropy(outputs, torch.tensor(labels.tolist()))
        wanted.backward()
        theirs.step()
        assert_close(step(x, labels), wanted.item(), 1e-4)
    assert_close(net[1].running_var, twin[1].running_var, 1e-4)
    if execution == "captured":
        assert_whole(step)


def test_functions_from_tables_capture_and_leave_integer_indices_alone():
    def function(x, index):
        return mint.gather(mint.sin(x), 0, index).sum() + ops.diff(x).sum() + x.nansum()

    options.update(mode="graph", strict=True)
    cell = Call(ms.grad(function, (0, 1)))
    dx, d_index = cell(f32([0, 0]), ms.Tensor([1, 1]))
    assert (dx.tolist(), d_index.tolist()) == ([0, 4], [0, 0])
    assert_whole(cell)


def test_a_generator_repeats_its_draws_and_leaves_the_default_one_alone():
    generator, before = ms.Generator().manual_seed(3), ms.get_rng_state().tolist()
    state = generator.get_state()
    first = mint.rand(3, generator=generator).tolist()
    assert mint.rand(3, generator=generator).tolist() != first
    generator.set_state(state)
    assert mint.rand(3, generator=generator).tolist() == first
    assert ms.get_rng_state().tolist() == before


@pytest.mark.parametrize("mode, mask", [(0, np.triu(np.ones((3, 3), "u1"), 1)), (2, None)])
def test_flash_attention_with_grouped_heads(mode, mask):
    q, k, v = rand(0, 1, 3, 4), rand(1, 1, 3, 2), rand(2, 1, 3, 2)
    mask = None if mask is None else ms.Tensor(mask)
    got = ops.flash_attention_score(q, k, v, 2, attn_mask=mask, scalar_value=0.5, sparse_mode=mode)
    heads = q.asnumpy()[0].reshape(3, 2, 2).swapaxes(0, 1)
    shares = np.tril(np.exp(heads @ k.asnumpy()[0].T * 0.5))
    wanted = shares / shares.sum(-1, keepdims=True) @ v.asnumpy()[0]
    assert_close(got[0], wanted.swapaxes(0, 1).reshape(3, 4))
    with pytest.raises(NotImplementedError, match="'prefix' is not supported"):
        ops.flash_attention_score(q, k, v, 2, prefix=i32([1]))


def test_set_device_is_set_context():
    ms.set_device("GPU", 1)
    assert (ms.get_context("device_target"), ms.get_context("device_id")) == ("GPU", 1)
    assert ms.hal.is_available("CPU") and ms.runtime.memory_allocated() >= 0


def test_a_library_can_add_methods_to_tensor_and_cell(monkeypatch, execution):
    monkeypatch.setattr(ms.Tensor, "twice", lambda self: self * 2, raising=False)
    monkeypatch.setattr(ms.nn.Cell, "twice", lambda self, x: x.twice(), raising=False)
    cell = Call(lambda x: cell.twice(x + 1))
    assert cell(f32([1])).tolist() == [4]
