"""`set_device`, `mindspore.runtime`, `hal` and `device_context`, on torch's device modules."""

import contextlib
import gc
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from ms2torch.core import context, notices
from ms2torch.core.arguments import argument, expect_harmless
from ms2torch.core.hardware import devices
from ops_map.environment import current_device, environment
from ops_map.signatures import PositiveInt


def set_device(device_target: str, device_id: int | None = None) -> None:
    chosen = {} if device_id is None else {"device_id": device_id}
    context.set_context(device_target=device_target, **chosen)


class DeviceInfo(NamedTuple):
    device_target: str
    device_id: int


def get_current_device() -> DeviceInfo:
    return DeviceInfo(context.get_context("device_target"), context.get_context("device_id"))


def set_deterministic(deterministic: bool) -> None:
    is_on = argument("set_deterministic", "deterministic", deterministic, bool)
    context.set_context(deterministic="ON" if is_on else "OFF")


def set_recursion_limit(recursion_limit: int = 1000) -> None:
    argument("set_recursion_limit", "recursion_limit", recursion_limit, PositiveInt)
    context.set_context(max_call_depth=recursion_limit)
    sys.setrecursionlimit(max(sys.getrecursionlimit(), recursion_limit))


def synchronize() -> None:
    devices.synchronize(current_device())


def _module() -> Any:
    return torch.get_device_module(current_device().type)


def _of_memory(name: str, on_cpu: object) -> Callable[..., Any]:
    def function(device_target: str | None = None) -> Any:
        return on_cpu if current_device().type == "cpu" else getattr(_module(), name)()

    return function


empty_cache = _of_memory("empty_cache", None)
memory_stats, memory_summary = _of_memory("memory_stats", {}), _of_memory("memory_summary", "")
memory_allocated, memory_reserved, max_memory_allocated, max_memory_reserved = [
    _of_memory(f"{most}memory_{kind}", 0)
    for most in ("", "max_")
    for kind in ("allocated", "reserved")
]
reset_peak_memory_stats = _of_memory("reset_peak_memory_stats", None)
reset_max_memory_allocated = reset_max_memory_reserved = reset_peak_memory_stats


def ms_memory_recycle() -> None:
    gc.collect()
    empty_cache()


def _kind(device_target: str | None) -> str:
    target = device_target or context.get_context("device_target")
    return next(name for name, kind in devices.KINDS.items() if kind.target == target)


def device_count(device_target: str | None = None) -> int:
    return devices.count(_kind(device_target))


def is_available(device_target: str) -> bool:
    return device_count(device_target) > 0


def get_device_name(device_id: int, device_target: str | None = None) -> str:
    return "CPU" if current_device().type == "cpu" else _module().get_device_name(device_id)


def get_device_capability(device_id: int, device_target: str | None = None) -> Any:
    return _module().get_device_capability(device_id) if current_device().type == "cuda" else None


def get_device_properties(device_id: int, device_target: str | None = None) -> Any:
    return None if current_device().type == "cpu" else _module().get_device_properties(device_id)


def get_arch_list(device_target: str | None = None) -> list[str] | None:
    return _module().get_arch_list() if current_device().type == "cuda" else None


def is_initialized(device_target: str) -> bool:
    return environment.device is not None and environment.device.type == _kind(device_target)


class DeviceCtx(contextlib.nullcontext[None]):
    """Tensors are made as they always are: those for "meta" may have any values."""

    def __init__(self, name: str, device_id: int | None = None) -> None:
        super().__init__()
        argument(self, "name", name, str)


class Event:
    """All work is on one stream, so an event is a moment at which the device was waited for."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._time = 0.0

    def record(self, stream: object = None) -> None:
        synchronize()
        self._time = time.perf_counter()

    def elapsed_time(self, end_event: "Event") -> float:
        return (end_event._time - self._time) * 1e3

    def query(self) -> bool:
        return True

    def wait(self, stream: object = None) -> None:
        """It has happened already."""

    synchronize = wait


class Stream:
    """Every stream is the same one, in which work is done in the program's order."""

    def __init__(self, priority: int = 0, **options: object) -> None:
        expect_harmless(self, options, "stream stream_id")
        self.priority = priority

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def synchronize(self) -> None:
        synchronize()

    def query(self) -> bool:
        synchronize()
        return True

    def wait_stream(self, stream: object) -> None:
        """Earlier work comes first anyway."""

    wait_event = wait_stream


class StreamCtx:
    def __init__(self, ctx_stream: Stream) -> None:
        self.stream = ctx_stream

    def __enter__(self) -> None:
        return None

    def __exit__(self, *exception: object) -> None:
        return None


_STREAM = Stream()


def current_stream() -> Stream:
    return _STREAM


default_stream = communication_stream = current_stream


def _tune(*args: object, **keywords: object) -> None:
    """It tunes MindSpore's own threads, memory pool or kernels, and changes no result."""
    harmless = """
        init_size increase_size max_size optimize_level huge_page_reserve_size enable_affinity
        affinity_cpu_list module_to_cpu_dict threads_num stream thread_num kernel_group_num mode num
        enable_capture_graph op_capture_skip device cube_num vector_num
    """
    expect_harmless("this setting of the runtime", keywords, harmless)


set_memory = set_cpu_affinity = dispatch_threads_num = set_cur_stream = _tune
set_kernel_launch_group = conv_fprop_algo = conv_dgrad_algo = conv_wgrad_algo = threads_num = _tune
set_kernel_launch_capture = set_device_limit = set_stream_limit = reset_stream_limit = _tune


def launch_blocking() -> None:
    """Wait for each operation, so that a failure on the device is raised at its own line."""
    context.set_context(pynative_synchronize=True)


def conv_allow_tf32(value: bool) -> None:
    context.set_context(gpu_config={"conv_allow_tf32": value})


def matmul_allow_tf32(value: bool) -> None:
    context.set_context(gpu_config={"matmul_allow_tf32": value})


def conv_allow_hf32(value: bool) -> None:
    context.set_context(ascend_config={"conv_allow_hf32": value})


def matmul_allow_hf32(value: bool) -> None:
    context.set_context(ascend_config={"matmul_allow_hf32": value})


def precision_mode(mode: str) -> None:
    if mode != "must_keep_origin_dtype":
        notices.substitute(f"precision_mode({mode!r}) is not supported", "ignored it", "Remove it.")


__all__ = [
    name
    for name, value in list(globals().items())
    if name[0] != "_" and getattr(value, "__module__", "") == __name__
]
