"""All that is known about devices: how to find one, compile for it and wait for it."""

import importlib
import importlib.util
import sys
from functools import cache
from typing import NamedTuple

import torch

from ms2torch.core import notices
from ms2torch.core.errors import located


class Kind(NamedTuple):
    #: MindSpore's `device_target`.
    target: str
    #: The torch.compile back end that fuses its graphs.
    backend: str
    #: torch.distributed's back end.
    collectives: str
    #: The dtypes that it lacks, each with the one that stands in.
    missing_dtypes: dict[torch.dtype, torch.dtype]


#: Best first.
KINDS = {
    "cuda": Kind("GPU", "inductor", "nccl", {}),
    "npu": Kind(
        "Ascend", "npu", "hccl", {torch.float64: torch.float32, torch.complex128: torch.complex64}
    ),
    "cpu": Kind("CPU", "inductor", "gloo", {}),
}
_BY_TARGET = {kind.target: name for name, kind in KINDS.items()}


@cache
def _why_absent(name: str) -> str | None:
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
    if _why_absent(name):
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
        reason = _why_absent(name) or f"there are only {present}, counted from 0"
        raise located(
            RuntimeError,
            f"the device {option} is absent: {reason}.\n"
            "Pass --device auto to use the best device present, or --device cpu.",
        )
    return _device(name, int(index) if index else device_id if device_id < present else 0)


def for_target(target: str | None, device_id: int) -> torch.device:
    """The device that the program asks for, or else the best one present."""
    wanted = best_kind() if target is None else _BY_TARGET[target]
    if wanted == "cpu" or device_id < count(wanted):
        return _device(wanted, device_id)
    name = wanted if count(wanted) else best_kind()
    device = _device(name, device_id if device_id < count(name) else 0)
    reason = _why_absent(wanted) or f"there is no device_id {device_id}"
    absent = f"device_target {KINDS[wanted].target} is absent ({reason})"
    if notices.substitute(absent, f"ran on {device}", "Choose a device with --device."):
        print(f"ms2torch: running on {device}, since {reason}.", file=sys.stderr)
    return device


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
