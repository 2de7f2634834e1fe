"""One way of making a call, and what came of making it."""

import contextlib
import io
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch

from ms2torch.autodiff import engine
from ms2torch.capture import running
from ms2torch.commands.compare.snapshots import Snapshot
from ms2torch.core import context
from ms2torch.core.hardware import devices, launching
from ms2torch.core.runner import Target
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase
from ms2torch.options import checked, options
from ops_map import torch_private
from ops_map.environment import current_device

PRECISIONS = {name: getattr(torch, name) for name in ("float16", "bfloat16", "float32", "float64")}


class Call(NamedTuple):
    target: Target
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    #: What its results are called in a report.
    label: str = "output"


@dataclass
class Trial:
    result: Any
    #: The results by name, and the Parameters that changed by id.
    outputs: dict[str, Any]
    updated: dict[int, torch.Tensor]
    seconds: float
    memory: int | None
    #: How many fused and unfused graphs ran.
    fused: int
    unfused: int
    took_gradient: bool
    drew: bool

    def own_its_values(self, now: Snapshot | None = None) -> None:
        """Copy them, or take the copies in `now`, before a snapshot is restored over them."""
        for key, value in self.updated.items():
            self.updated[key] = value.clone() if now is None else now.parameter(key)[1]
        for name, value in self.outputs.items():
            self.outputs[name] = value.clone() if isinstance(value, torch.Tensor) else value


@dataclass(frozen=True)
class Side:
    name: str
    execution: running.Execution = running.Execution(capture=False, fuse="never")  # noqa: RUF009
    device: torch.device | None = None
    precision: torch.dtype | None = None
    #: Every float starts off by up to this many units in its last place, or one in half precision.
    nudge: int = 0

    def run(self, call: Call, start: Snapshot) -> Trial:
        """Make the call for good. The trial holds the program's own tensors."""
        device = current_device()
        counts = state.fused_calls, state.unfused_calls, engine.Count.gradients
        random = devices.random_state(device)
        devices.synchronize(device)
        devices.take_peak_memory(device)
        began = time.perf_counter()
        with launching.without_tf32(device):
            result = running.run_as(self.execution, call.target, call.args, call.kwargs)
        devices.synchronize(device)
        seconds = time.perf_counter() - began
        return Trial(
            result,
            dict(flattened(result, call.label)),
            {id(parameter): parameter._t for parameter in start.changed_parameters()},
            seconds,
            devices.take_peak_memory(device),
            state.fused_calls - counts[0],
            state.unfused_calls - counts[1],
            engine.Count.gradients > counts[2],
            start.has_drawn() or not torch.equal(random, devices.random_state(device)),
        )

    def attempt(self, call: Call, start: Snapshot) -> Trial:
        """Make the call silently, and undo it."""
        home = current_device()
        try:
            context.take_up(self.device or home)
            is_converted = self.device or self.precision or self.nudge
            if is_converted:
                generator = torch.Generator().manual_seed(0)
                start.convert(lambda tensor: self._converted(tensor, generator))
            with contextlib.redirect_stdout(io.StringIO()), self._computing():
                trial = self.run(call, start)
            trial.result = None
            if not is_converted:
                trial.own_its_values()
            return trial
        finally:
            context.take_up(home)
            start.restore()

    def _computing(self) -> Any:
        if self.precision is None:
            return contextlib.nullcontext()
        return torch_private.computing_in(self.precision)

    def _converted(self, tensor: torch.Tensor, generator: torch.Generator) -> torch.Tensor:
        dtype = tensor.dtype
        if not tensor.is_floating_point():
            return tensor.to(self.device, copy=True)
        if self.nudge and tensor.ndim:
            units = self.nudge if dtype.itemsize > 2 else math.copysign(1, self.nudge)
            reach = units * torch.finfo(dtype).eps
            shares = torch.empty(tensor.shape).uniform_(-1, 1, generator=generator) * reach
            # Whole numbers may be labels, masks or counts.
            tensor = torch.where(
                tensor.frac() == 0, tensor, tensor + tensor * shares.to(tensor.device)
            )
        return tensor.to(self.device, self.precision or dtype, copy=True)


EAGER, NUMERIC = Side("eager"), Side("finite differences")


def is_a_side(text: str) -> bool:
    """Whether `text` names a precision or a device, and so no interpreter."""
    return text in PRECISIONS or text.partition(":")[0] in devices.KINDS


def chosen(against: str | None) -> tuple[Side, Side]:
    if against is None:
        fuse = "never" if options.fuse == "never" else "always"
        return EAGER, Side("compiled", running.Execution(True, fuse))
    if against == "numeric":
        return Side("autograd"), NUMERIC
    if against in PRECISIONS:
        return Side("the program's precision"), Side(against, precision=PRECISIONS[against])
    if not is_a_side(against):
        raise ValueError(
            f"'against' must be a device, 'numeric' or one of {', '.join(PRECISIONS)}."
        )
    device = devices.named(checked("device", against, "against"))
    return Side("the program's device"), Side(against, device=device)


def flattened(value: object, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from flattened(item, f"{path} {key}")
    elif isinstance(value, (tuple, list)) and not all(isinstance(item, bool) for item in value):
        for i, item in enumerate(value):
            yield from flattened(item, f"{path}[{i}]")
    elif isinstance(value, TensorBase):
        yield path, value._t.detach()
    elif value is None or isinstance(value, (int, float, str, tuple, list)):
        yield path, value
