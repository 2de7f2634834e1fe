"""A scheduler's step as an operation of a graph.

The operation only looks ahead, so a check may run it twice. The scheduler itself moves on when the
graph has run.
"""

import itertools
import weakref
from typing import Any

import torch
from torch import Tensor

from ms2torch.core.state import state
from ms2torch.core.tracing.deferring import after_graph
from ms2torch.core.wrapping import wrap_tensor
from ms2torch.ops import assign

_numbers = itertools.count()
_schedulers: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()


def numbered(scheduler: object) -> int:
    """The number by which a graph knows it. Unlike an id, that is the same in the next run."""
    number = next(_numbers)
    _schedulers[number] = scheduler
    return number


def _look_ahead(rates: Tensor, number: int) -> Tensor:
    return rates.new_tensor(_schedulers[number]._rates_after(rates.tolist()))


def _move_on(rates: Any, number: int, optimizer: object) -> None:
    _schedulers[number]._move_on(rates.tolist())


torch.library.define(
    "ms2torch::next_rates",
    "(Tensor rates, SymInt number) -> Tensor",
    tags=(torch.Tag.cudagraph_unsafe,),
)
torch.library.impl("ms2torch::next_rates", "default", _look_ahead)
torch.library.register_fake("ms2torch::next_rates", lambda rates, _: torch.empty_like(rates))


def step_in_graph(number: int, optimizer: Any) -> None:
    rates = optimizer.lrs
    now = torch.stack([rate._t.detach().reshape(()) for rate in rates])
    after_graph(_move_on, wrap_tensor(now), number, optimizer=optimizer)
    for rate, value in zip(rates, torch.ops.ms2torch.next_rates(now, number), strict=True):
        assign(rate, wrap_tensor(value))


def has_step_of(optimizer: object) -> bool:
    """Whether the trace in progress has stepped one of its schedulers."""
    return any(keywords.get("optimizer") is optimizer for _, _, keywords in state.deferred)
