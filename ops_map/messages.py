"""A reduction over processes as two operations of a graph, between which other work goes on.

They keep their order, so a process that runs the graph meets one that runs eagerly. torch's own
traceable collectives could not be repeated by one process alone, as a check of a fused graph is.
"""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ops_map.process_groups import process_group
from ops_map.torch_private import at_trace_time, keep_in_order, leave_graph


class Replay:
    """For a call whose graph runs several times. Only the first run talks to other processes."""

    def __init__(self) -> None:
        self.results: list[Tensor] = []
        self.rewind()

    def rewind(self) -> None:
        self.started = self.finished = 0
        #: Copies of what this run has sent, or would have.
        self.sent: list[Tensor] = []


class _Messages(threading.local):
    def __init__(self) -> None:
        #: By the address of its data, each exchange that has started, with the size of its group.
        self.pending: dict[int, tuple[Any, int]] = {}
        self.replay: Replay | None = None


_messages = _Messages()


@contextlib.contextmanager
def replaying(replay: Replay) -> Iterator[None]:
    replay.rewind()
    _messages.replay = replay
    try:
        yield
    finally:
        _messages.replay = None


def _joined(tensors: list[Tensor], dtype: torch.dtype, op: str, group: str) -> Tensor:
    return torch.cat([x.detach().flatten() for x in tensors]).to(dtype)


def _sent(flat: Tensor, op: str, group: str) -> tuple[Any, int]:
    members, reduce = (
        process_group(group),
        getattr(dist.ReduceOp, op.replace("prod", "product").upper()),
    )
    return dist.all_reduce(flat, reduce, members, async_op=True), members.size()


def _received(flat: Tensor, exchange: tuple[Any, int], divisor: int) -> Tensor:
    exchange[0].wait()
    divisor = divisor or exchange[1]
    return flat if divisor == 1 else flat.div_(divisor)


def _start(tensors: list[Tensor], dtype: torch.dtype, op: str, group: str) -> Tensor:
    flat = _joined(tensors, dtype, op, group)
    if (replay := _messages.replay) is not None:
        replay.sent += [x.detach().to("cpu", copy=True) for x in tensors]
        replay.started += 1
        if replay.started > len(replay.results):
            exchange = _sent(total := flat.clone(), op, group)
            replay.results.append(_received(total, exchange, 1))
        return flat
    _messages.pending[flat.data_ptr()] = _sent(flat, op, group)
    return flat


def _finish(flat: Tensor, divisor: int, group: str) -> Tensor:
    if (replay := _messages.replay) is None:
        return _received(flat, _messages.pending.pop(flat.data_ptr()), divisor).clone()
    replay.finished += 1
    total, divisor = replay.results[replay.finished - 1], divisor or process_group(group).size()
    return (total if divisor == 1 else total / divisor).to(flat.dtype, copy=True)


@cache
def _define() -> None:
    start = torch.library.custom_op("ms2torch::start_reduction", _start, mutates_args=())
    finish = torch.library.custom_op("ms2torch::finish_reduction", _finish, mutates_args=())
    start.register_fake(_joined)
    finish.register_fake(lambda flat, *_: torch.empty_like(flat))
    keep_in_order(start, finish)


@at_trace_time
def _prepare() -> None:
    _define()


def reduced(
    messages: Sequence[tuple[list[Tensor], torch.dtype]], op: str, group: str, divisor: int
) -> list[Tensor]:
    """Each message's tensors, joined, reduced and divided. A divisor of 0 is the group's size."""
    if not all(tensors[0].is_cpu or tensors[0].is_cuda for tensors, _ in messages):
        leave_graph()
    if torch.compiler.is_dynamo_compiling():
        _prepare()
        ours = torch.ops.ms2torch
        flats = [
            ours.start_reduction([x.detach() for x in own], dtype, op, group)
            for own, dtype in messages
        ]
        return [ours.finish_reduction(flat, divisor, group) for flat in flats]
    started = []
    for tensors, dtype in messages:
        flat = _joined(tensors, dtype, op, group)
        started.append((flat, _sent(flat, op, group)))
    return [_received(flat, exchange, divisor) for flat, exchange in started]
