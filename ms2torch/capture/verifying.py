"""A fused graph that proves itself against the unfused one, at calls 1, 2, 4, 8 and so on.

Both are functions of tensors alone. Python's side effects are made by Dynamo's code round the
graph, so they happen once however often the graph runs.
"""

import statistics
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ms2torch.capture import dynamo_private, ranks, rounding
from ms2torch.capture.agreement import (
    TOLERANCE,
    Judgement,
    Scale,
    identical,
    judge,
    noise_floor,
    uneven,
)
from ms2torch.core.hardware import devices
from ms2torch.core.state import state
from ms2torch.options import options
from ops_map import messages, torch_private
from ops_map.environment import current_device

Graph = Callable[..., Sequence[Any]]
#: What kind of value, and its place among the graph's results or inputs.
_Key = tuple[str, int]
_RESULT, _GRADIENT, _UPDATE, _STATE = "a result", "a gradient", "an update", "a Parameter"


class Fault(NamedTuple):
    #: The root's call that showed it.
    call: int
    what: str
    #: The first and the last earlier call that used the graph unchecked.
    unchecked: tuple[int, int] | None


class Log:
    """What the programs of one root share."""

    def __init__(self) -> None:
        self.calls = 0
        self.faults: list[Fault] = []
        #: How many of those the user has been told of.
        self.reported = 0
        #: A check was given up, since the unfused graph did not fit the device.
        self.lacked_memory = False


def _on_host(value: object) -> Any:
    return value.detach().to("cpu", copy=True) if isinstance(value, Tensor) else value


def _widened(value: object) -> Any:
    if not isinstance(value, Tensor):
        return value
    dtype = torch.float64 if value.is_floating_point() else value.dtype
    return value.detach().to(dtype, copy=True).requires_grad_(value.requires_grad)


class _Start:
    """All that a call may change. A fault may change an input that the graph does not write."""

    def __init__(self, inputs: Sequence[Any]) -> None:
        self.inputs, self.device = inputs, current_device()
        self.saved = {i: _on_host(x) for i, x in enumerate(inputs) if isinstance(x, Tensor)}
        self._random = devices.random_state(self.device)
        self._generators = [(x, x.get_state()) for x in inputs if isinstance(x, torch.Generator)]
        self._has_gradients = torch.is_grad_enabled()

    def changed(self) -> dict[int, Tensor]:
        now = ((i, self.inputs[i].detach()) for i in self.saved)
        return {i: x for i, x in now if not identical(x.cpu(), self.saved[i])}

    def restore(self) -> None:
        for i in self.changed():
            self.inputs[i].data.copy_(self.saved[i])
        for generator, saved in self._generators:
            generator.set_state(saved)
        devices.set_random_state(self._random, self.device)
        torch.set_grad_enabled(self._has_gradients)


def _example(node: object) -> Any:
    return getattr(node, "meta", {}).get("example_value")


class Verifier:
    def __init__(self, graph: Any, unfused: Graph, log: Log) -> None:
        """`graph` is Dynamo's, before any rewriting. `fused` is set once it has been built."""
        self.fused = self.unfused = unfused
        self._log, self._calls, self._next_check = log, 0, 1
        self._is_wrong, self._replay = False, messages.Replay()
        self._unchecked: tuple[int, int] | None = None
        #: How far rounding has been seen to move each value.
        self._rounding: dict[_Key, float] = {}
        self._vote = ranks.Vote(graph.code) if ranks.are_several() else None
        nodes, results = list(graph.graph.nodes), graph.graph.output_node().args[0]
        after_gradient: set[Any] = set()
        for node in nodes:
            if node.target is torch.autograd.grad or after_gradient & {*node.all_input_nodes}:
                after_gradient.add(node)
        self._takes_gradient = bool(after_gradient)
        self._gradients = {i for i, node in enumerate(results) if node in after_gradient}
        #: A gradient outside the graph goes back through it.
        self._is_taped = any(getattr(_example(node), "requires_grad", False) for node in results)
        given = [_example(node) for node in nodes if node.op == "placeholder"]
        self._written = {i for i, x in enumerate(given) if dynamo_private.was_written(x)}
        used = {getattr(_example(node), "dtype", None) for node in nodes}
        dtypes = [dtype for dtype in TOLERANCE if dtype in used]
        self._precision = max(dtypes, key=TOLERANCE.__getitem__, default=None)

    def __call__(self, *inputs: Any) -> Sequence[Any]:
        mode = options.verify_fusion
        if mode == "never" or state.forced is not None:
            return self.fused(*inputs)
        if self._is_wrong:
            return self.unfused(*inputs)
        self._calls += 1
        if self._calls < self._next_check and mode != "always":
            call = self._log.calls
            self._unchecked = (self._unchecked[0] if self._unchecked else call), call
            return self.fused(*inputs)
        self._next_check = 1 << self._calls.bit_length()
        start, self._replay = _Start(inputs), messages.Replay()
        try:
            return self._checked(start)
        finally:
            self._replay = messages.Replay()

    def _checked(self, start: _Start) -> Sequence[Any]:
        results, what = self._check(start)
        if self._vote is not None and self._vote.has_fault(self._calls, bool(what)):
            what = what or "another process found it wrong"
        if what:
            self._is_wrong = True
            self._log.faults.append(Fault(self._log.calls, what, self._unchecked))
        if what or results is None:
            results = None
            start.restore()
            with messages.replaying(self._replay):
                return (self.unfused if what else self.fused)(*start.inputs)
        return results

    def _check(self, start: _Start) -> tuple[Sequence[Any] | None, str]:
        """The fused results, if that run can stand as the call; and what is wrong, if anything."""
        try:
            want = {key: _on_host(value) for key, value in self._trial(self.unfused, start)[1]}
        except torch.OutOfMemoryError:
            self._log.lacked_memory = True
            return None, ""
        start.restore()
        try:
            results, got = self._trial(self.fused, start)
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            return None, f"it raised {type(error).__name__}: {error}".partition("\n")[0]
        doubts = {key: j for key, j in self._judged(want, got, start).items() if not j.same}
        if self._beyond_rounding(doubts):
            results, got = None, []
            self._ask_referees(doubts, want, start)
        for key in self._beyond_rounding(doubts):
            _, size, note = doubts[key]
            how = f": {note}" if note else f" by {size:.1e} of its scale"
            return None, f"{key[0]} differs{how}"
        return None if self._is_taped else results, ""

    def _trial(self, graph: Graph, start: _Start) -> tuple[Any, list[tuple[_Key, Any]]]:
        """Its results, and all the values that are judged."""
        inputs, leaves = list(start.inputs), {}
        for i, x in enumerate(inputs):
            if self._is_taped and isinstance(x, Tensor) and x.requires_grad:
                leaves[i] = x.detach().requires_grad_()
                inputs[i] = leaves[i].clone() if i in self._written else leaves[i]
        # Autograd's own thread may free this trial's gradients only after the next has begun.
        with torch.autograd.set_multithreading_enabled(False), messages.replaying(self._replay):
            results = graph(*inputs)
        values = [((_RESULT, i), result) for i, result in enumerate(results)]
        values += [((_GRADIENT, ~i), sent) for i, sent in enumerate(self._replay.sent)]
        taped = [r for r in results if isinstance(r, Tensor) and r.requires_grad]
        if leaves and taped:
            with torch.autograd.set_multithreading_enabled(False):
                found = torch.autograd.grad(
                    taped, [*leaves.values()], [*map(uneven, taped)], materialize_grads=True
                )
            values += [((_GRADIENT, i), value) for i, value in zip(leaves, found, strict=True)]
        return results, values + [((_UPDATE, i), x) for i, x in start.changed().items()]

    def _judged(self, want: dict[_Key, Any], trial: Any, start: _Start) -> dict[_Key, Judgement]:
        got = {key: x.detach() if isinstance(x, Tensor) else x for key, x in trial}
        are_gradients = {
            key
            for key in want
            if key[0] == _GRADIENT or (key[0] == _RESULT and key[1] in self._gradients)
        }
        floor = noise_floor([want[key] for key in are_gradients])
        found = {}
        for key in want | got:
            before = start.saved[key[1]] if key[0] == _UPDATE else None
            pair = want.get(key, before), got.get(key, before)
            if before is None:
                scale = Scale(floor if key in are_gradients else None, None, self._precision)
                found[key] = judge(*pair, scale)
                continue
            found[key] = judge(*pair, Scale(0.0, before, self._precision))
            if not self._takes_gradient:  # With no kink to allow for, each element counts.
                found[_STATE, key[1]] = judge(*pair, Scale(None, None, self._precision))
        return found

    def _beyond_rounding(self, doubts: dict[_Key, Judgement]) -> list[_Key]:
        allowed = {key: rounding.MARGIN * self._rounding.get(key, 0.0) for key in doubts}
        return [key for key, judgement in doubts.items() if judgement.error > allowed[key]]

    def _ask_referees(
        self, doubts: dict[_Key, Judgement], want: dict[_Key, Any], start: _Start
    ) -> None:
        for found in self._rerounded(want, start):
            for key, (_, error, _) in found.items():
                self._rounding[key] = max(error, self._rounding.get(key, 0.0))
            if not self._beyond_rounding(doubts):
                return

    def _rerounded(self, want: dict[_Key, Any], start: _Start) -> Iterator[dict[_Key, Judgement]]:
        """The unfused graph with each result moved a little, and at last in float64."""
        for referee in rounding.jitters(start.device):
            start.restore()
            yield self._under(referee, want, start, start)
        start.restore()
        if start.device.type == "cpu":  # On a device it would take twice the memory.
            wide = _Start([*map(_widened, start.inputs)])
            found = self._under(torch_private.computing_in(torch.float64), want, wide, start)
            errors = [judgement.error for judgement in found.values()]
            if errors and statistics.median_low(errors) <= rounding.FURTHEST:
                yield found

    def _under(
        self, referee: Any, want: dict[_Key, Any], given: _Start, start: _Start
    ) -> dict[_Key, Judgement]:
        try:
            with referee:
                trial = self._trial(self.unfused, given)[1]
        except (RuntimeError, IndexError):  # An index has left its range, or float64 has no kernel.
            return {}
        return self._judged(want, trial, start)
