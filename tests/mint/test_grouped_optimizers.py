"""`experimental.optim` and its schedulers, against a recording of MindSpore 2.10."""

import json

import pytest

import ms2torch as ms
from tests.functions.test_functions import assert_same
from tests.recorded import grouped_optimizers
from tests.recorded.functions import described

RESULTS = json.loads(grouped_optimizers.RECORDING.read_text())["values"]


@pytest.mark.parametrize("call", grouped_optimizers.OPTIMIZERS)
def test_optimizers_take_mindspores_steps(call):
    assert_same(described(grouped_optimizers.stepped(ms, call)), RESULTS[call], call)


@pytest.mark.parametrize("call", grouped_optimizers.SCHEDULES)
def test_schedulers_give_mindspores_rates(call):
    assert_same(described(grouped_optimizers.rates(ms, call)), RESULTS[call], call)
