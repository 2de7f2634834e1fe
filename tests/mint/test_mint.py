"""mint, and the functions that `ops` shares with PyTorch."""

import json

import pytest
import torch

import ms2torch as ms
from ms2torch import mint, ops
from ms2torch.experimental import optim
from ms2torch.options import options
from tests.functions.test_functions import assert_same
from tests.recorded import mint as recorded
from tests.recorded.functions import described, inputs
from tests.recorded.mint import CALLS, function
from tests.support import Call, assert_close, assert_whole, f32, rand

RESULTS = json.loads(recorded.RECORDING.read_text())["values"]


@pytest.mark.parametrize("call", CALLS)
def test_functions_give_mindspores_results(call):
    assert_same(described(function(ms, call)(**inputs(ms))), RESULTS[call], call)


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


def test_torchs_own_functions_capture_and_leave_integer_indices_alone():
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


def test_a_view_passes_on_the_gradient_of_an_integer():
    for reshape in (ops.reshape, mint.reshape):
        tripled = ms.grad(lambda x, f=reshape: f(x, (2, 1)) * 3)
        assert tripled(ms.Tensor([1, 2])).tolist() == [3, 3]
