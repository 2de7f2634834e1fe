"""All that is known about devices: how to find one, compile for it and wait for it."""

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

import torch

from ms2torch.core import notices
from ms2torch.core.errors import located
from ms2torch.options import options
from ops_map import assertions
from ops_map.environment import Checks, environment


class Kind(NamedTuple):
    #: MindSpore's `device_target`.
    target: str
    #: The torch.compile back end that fuses its graphs.
    backend: str
    #: torch.distributed's back end.
    collectives: str
    #: The dtypes that it lacks, each with the one that stands in.
    missing_dtypes: dict[torch.dtype, torch.dtype]
    checks: Checks = "on the device"
    has_foreach: bool = True


#: Best first.
KINDS = {
    "cuda": Kind("GPU", "inductor", "nccl", {}),
    "npu": Kind(
        "Ascend",
        "npu",
        "hccl",
        {torch.float64: torch.float32, torch.complex128: torch.complex64},
        # torch-npu has no kernel for torch's assertion, so each one would wait for the device.
        "at the next read",
        # It lacks those that take a 0-d tensor, and TorchAir the square root.
        has_foreach=False,
    ),
    "cpu": Kind("CPU", "inductor", "gloo", {}),
}
_BY_TARGET = {kind.target: name for name, kind in KINDS.items()}


class _Process:
    #: It has found an accelerator, which a process that is forked from it then cannot use.
    has_found_one = False
    is_forked = False
    used: frozenset[torch.device] = frozenset()


def is_forked() -> bool:
    """Whether this process was forked from one that had taken up an accelerator."""
    return _Process.is_forked


def _after_fork() -> None:
    if _Process.has_found_one:
        _Process.is_forked = True
        environment.device = None


def _before_fork() -> None:
    """The program's own torch code may have been the one."""
    _Process.has_found_one |= torch.cuda.is_initialized()


os.register_at_fork(before=_before_fork, after_in_child=_after_fork)


def why_absent(name: str) -> str | None:
    if name != "cpu" and _Process.is_forked:
        return "a forked process cannot use its parent's accelerator"
    reason = _why_not_found(name)
    _Process.has_found_one |= name != "cpu" and reason is None
    return reason


@cache
def _why_not_found(name: str) -> str | None:
    if name == "cuda" and not torch.cuda.is_available():
        return "CUDA finds no GPU" if torch.version.cuda else "this torch was built without CUDA"
    if name == "npu":
        if importlib.util.find_spec("torch_npu") is None:
            return "torch-npu is not installed"
        try:
            importlib.import_module("torch_npu")
        except (ImportError, OSError, RuntimeError) as error:
            detail = str(error).strip().partition("\n")[0]
            return f"torch-npu does not load, as happens without CANN: {detail}"
        if not torch.get_device_module("npu").is_available():
            return "torch-npu finds no NPU"
    return None


def count(name: str) -> int:
    if why_absent(name):
        return 0
    return 1 if name == "cpu" else torch.get_device_module(name).device_count()


def _device(name: str, index: int) -> torch.device:
    return torch.device(name) if name == "cpu" else torch.device(name, index)


def best_kind() -> str:
    return next(name for name in KINDS if count(name))


def named(option: str, device_id: int = 0) -> torch.device:
    """The device that `--device` names. Without an index it takes `device_id` if it can."""
    name, _, index = option.partition(":")
    present = count(name)
    if not present or int(index or 0) >= present:
        reason = why_absent(name) or f"there are only {present}, counted from 0"
        raise located(
            RuntimeError,
            f"the device {option} is absent: {reason}.\n"
            "Pass --device auto to use the best device present, or --device cpu.",
        )
    return _device(name, int(index) if index else device_id if device_id < present else 0)


def closest(target: str | None, device_id: int) -> torch.device:
    """The device that the program asks for, or else the best one present."""
    name = _BY_TARGET[target] if target and count(_BY_TARGET[target]) else best_kind()
    return _device(name, device_id if device_id < count(name) else 0)


def for_target(target: str | None, device_id: int) -> torch.device:
    """`closest`, which is a substitution unless it is the one asked for."""
    device = closest(target, device_id)
    wanted = device.type if target is None else _BY_TARGET[target]
    if wanted == "cpu" or device_id < count(wanted):
        return device
    reason = why_absent(wanted) or f"there is no device_id {device_id}"
    absent = f"device_target {KINDS[wanted].target} is absent ({reason})"
    if notices.substitute(absent, f"ran on {device}", "Choose a device with --device."):
        print(f"ms2torch: running on {device}, since {reason}.", file=sys.stderr)
    return device


def is_cpu_wanted() -> bool:
    return options.device == "cpu" or (options.device == "auto" and environment.target == "CPU")


def for_forked_process() -> torch.device:
    notices.substitute(
        "a forked process cannot use its parent's accelerator",
        "ran on cpu",
        "Start the process with multiprocessing's spawn method.",
    )
    return torch.device("cpu")


def make_current(device: torch.device) -> None:
    """Collectives, Triton and the counts of memory go by torch's current device."""
    if device.type != "cpu":
        torch.get_device_module(device.type).set_device(device)
        _Process.used |= {device}


@cache
def _copy_stream(device: torch.device) -> Any:
    return torch.get_device_module(device.type).Stream(device)


def upload(values: torch.Tensor, device: torch.device, *, overlapped: bool) -> torch.Tensor:
    """A copy on `device`, for which the host does not wait. `values` must not change afterwards.

    An `overlapped` one goes from pinned memory on a stream of its own, beside the kernels that are
    still queued.
    """
    if not overlapped or device.type not in KINDS:
        return values.to(device, non_blocking=True)
    module, copying = torch.get_device_module(device.type), _copy_stream(device)
    with module.stream(copying):
        arrived = values.pin_memory().to(device, non_blocking=True)
    working = module.current_stream(device)
    working.wait_stream(copying)
    arrived.record_stream(working)
    # Freeing a tensor of two streams calls the driver, which would end a forked process.
    return arrived.clone()


def allow_tf32(name: str, wanted: dict[str, bool]) -> Callable[[], None]:
    """Set torch's switches for "conv" and "matmul", and return what puts them back."""
    undoings: list[Callable[[], None]] = []
    for part, is_allowed in wanted.items() if name in ("cuda", "npu") else ():
        if name == "npu":
            owner = getattr(torch.get_device_module(name), part)
            undoings.append(partial(setattr, owner, "allow_hf32", owner.allow_hf32))
            owner.allow_hf32 = is_allowed
            continue
        # torch has each switch under two names, and refuses to read the older if they disagree.
        cudnn: Any = torch.backends.cudnn
        owner = cudnn if part == "conv" else torch.backends.cuda.matmul
        newer = [cudnn.conv, cudnn.rnn] if part == "conv" else [owner]
        if any((each.fp32_precision == "tf32") != is_allowed for each in newer):
            undoings.append(partial(setattr, owner, "allow_tf32", not is_allowed))
            undoings += [partial(setattr, n, "fp32_precision", n.fp32_precision) for n in newer]
            owner.allow_tf32 = is_allowed
            for each in newer:
                each.fp32_precision = "tf32" if is_allowed else "ieee"

    def undo() -> None:
        for undoing in undoings:
            undoing()

    return undo


def raise_failure(device: torch.device, *, waits: bool) -> None:
    """Raise the error of a kernel that has failed. Any call to the driver reports it."""
    module = torch.get_device_module(device.type)
    module.Event().record(module.current_stream(device))
    if waits:
        module.synchronize(device)


def timed_event(device: torch.device) -> Any:
    """An event after all the work that has been queued."""
    module = torch.get_device_module(device.type)
    event = module.Event(enable_timing=True)
    event.record(module.current_stream(device))
    return event


def is_lost() -> bool:
    """Whether this process has a device that it can no longer use, as after an assertion on it."""
    used = set(_Process.used)
    try:
        if torch.cuda.is_initialized():
            used.add(torch.device("cuda", torch.cuda.current_device()))
        for device in used:
            raise_failure(device, waits=True)
    except RuntimeError:
        return True
    return False


def storable(dtype: torch.dtype, device: torch.device) -> torch.dtype:
    """`dtype`, or what stands in for it on `device`."""
    kind = KINDS.get(device.type)
    if kind is None or dtype not in kind.missing_dtypes:
        return dtype
    stand_in = kind.missing_dtypes[dtype]
    notices.substitute(
        f"{kind.target} has no {dtype}", f"used {stand_in}", "Pass --device cpu to keep it."
    )
    return stand_in


def widest_float(device: torch.device) -> torch.dtype:
    return KINDS[device.type].missing_dtypes.get(torch.float64, torch.float64)


def synchronize(device: torch.device) -> None:
    if device.type != "cpu":
        torch.get_device_module(device.type).synchronize(device)
        assertions.raise_failed()


def take_peak_memory(device: torch.device) -> int | None:
    """The most bytes that an accelerator has held since this was last asked."""
    if device.type == "cpu":
        return None
    module = torch.get_device_module(device.type)
    peak = module.max_memory_allocated(device)
    module.reset_peak_memory_stats(device)
    return peak


def default_generator(device: torch.device) -> torch.Generator:
    if device.type == "cpu":
        return torch.default_generator
    module = torch.get_device_module(device.type)
    module.init()
    return module.default_generators[device.index]


def random_state(device: torch.device) -> torch.Tensor:
    if device.type == "cpu":
        return torch.get_rng_state()
    return torch.get_device_module(device.type).get_rng_state(device)


def set_random_state(saved: torch.Tensor, device: torch.device) -> None:
    if device.type == "cpu":
        torch.set_rng_state(saved)
    else:
        torch.get_device_module(device.type).set_rng_state(saved, device)
