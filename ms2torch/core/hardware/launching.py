"""How kernels are launched: with TF32 or not, deterministically, and one at a time.

torch keeps these switches for the whole process. They are set only while one of our calls runs, so
that the program's own torch code keeps what it chose.
"""

import contextlib
import os
import threading
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any

import torch
import torch.distributed as dist

from ms2torch.core.hardware import devices
from ms2torch.options import options
from ops_map.environment import current_device, environment

TF32_OPTIONS = ("conv_allow_tf32", "matmul_allow_tf32", "conv_allow_hf32", "matmul_allow_hf32")
_NO_TF32 = {"conv": False, "matmul": False}


class _Switches:
    def __init__(self) -> None:
        #: Whether convolutions and matrix products may use TF32, where the program has said.
        self.tf32: dict[str, bool] = {}
        self.is_deterministic = False
        self.is_blocking = False
        #: What `test` and `compare` impose, whatever the program says.
        self.forbids_tf32 = self.forces_blocking = False
        #: Some switch is set, so calls must go through `switched`.
        self.any = False
        #: `core.sharding.steps`, in an automatic parallel mode with several processes.
        self.sharding: Any = None
        #: One of our calls has raised the error of a device that can no longer be used.
        self.has_raised_loss = False


switches = _Switches()
_lock = threading.Lock()
#: One item for each call that is running. The first holds what puts torch's switches back.
_running: list[list[Callable[[], None]]] = []


def follow_context(values: dict[str, Any]) -> None:
    """Ascend's HF32 is the same choice as CUDA's TF32, so either spelling counts on both."""
    given = {**values.get("ascend_config", {}), **values.get("gpu_config", {})}
    switches.tf32 = {
        name.partition("_")[0]: value for name, value in given.items() if name in TF32_OPTIONS
    }
    switches.is_deterministic = values.get("deterministic") == "ON"
    switches.is_blocking = values.get("pynative_synchronize", False)
    is_automatic = "auto_parallel" in values.get("auto_parallel", {}).get("parallel_mode", "")
    is_sharded = is_automatic and process_count() > 1
    switches.sharding = import_module("ms2torch.core.sharding.steps") if is_sharded else None
    follow_device(environment.device)


def process_count() -> int:
    return dist.get_world_size() if dist.is_initialized() else int(os.getenv("RANK_SIZE") or 1)


def follow_device(device: torch.device | None) -> None:
    kind = devices.KINDS.get(device.type) if device else None
    may_be_accelerator = device is None or device.type != "cpu"
    is_blocking = may_be_accelerator and (switches.is_blocking or switches.forces_blocking)
    switches.any = switches.is_deterministic or is_blocking or switches.sharding is not None
    switches.any |= may_be_accelerator and bool(switches.tf32)
    if device is None or kind is None or not may_be_accelerator:
        environment.checks = "on the device"
        return
    environment.checks = "at once" if is_blocking else kind.checks
    if switches.forbids_tf32:
        devices.allow_tf32(device.type, _NO_TF32)


def forbid_tf32() -> None:
    """For a process whose job is to judge numbers. TF32 is wrong from the fourth digit."""
    switches.forbids_tf32 = True
    devices.allow_tf32("cuda", _NO_TF32)
    follow_device(environment.device)


@contextlib.contextmanager
def without_tf32(device: torch.device) -> Iterator[None]:
    """`forbid_tf32`, for a while."""
    before, switches.forbids_tf32 = switches.forbids_tf32, True
    undo = devices.allow_tf32(device.type, _NO_TF32)
    try:
        yield
    finally:
        switches.forbids_tf32 = before
        undo()


def force_blocking() -> None:
    """Have each call raise its own failures on the device, not leave them to a later one."""
    switches.forces_blocking = True
    follow_device(environment.device)


def _deterministic() -> Callable[[], None]:
    """torch warns of an operation that has no such kernel, and under --strict refuses it."""
    was_on = torch.are_deterministic_algorithms_enabled()
    warned = torch.is_deterministic_algorithms_warn_only_enabled()
    searched, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False
    torch.use_deterministic_algorithms(True, warn_only=not options.strict)

    def undo() -> None:
        torch.use_deterministic_algorithms(was_on, warn_only=warned)
        torch.backends.cudnn.benchmark = searched

    return undo


def switched() -> contextlib.AbstractContextManager[None]:
    """A context in which one call runs as the switches say."""
    return _switched() if switches.any else contextlib.nullcontext()


@contextlib.contextmanager
def _switched() -> Iterator[None]:
    device = current_device()
    with _lock:
        undoings = []
        if not _running and not switches.forbids_tf32:
            undoings.append(devices.allow_tf32(device.type, switches.tf32))
        if not _running and switches.is_deterministic:
            undoings.append(_deterministic())
        _running.append(undoings)
    try:
        yield
        if environment.checks == "at once" and device.type in devices.KINDS:
            devices.raise_failure(device, waits=switches.is_blocking)
    except RuntimeError:
        switches.has_raised_loss |= environment.checks == "at once" and devices.is_lost()
        raise
    finally:
        with _lock:
            for undo in _running.pop():
                undo()
