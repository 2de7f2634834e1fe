"""`mindspore.dataset.config`."""

import inspect
import json
import os
import random
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated, Any, Literal

import numpy as np

from ms2torch.core import notices
from ms2torch.core.arguments import argument
from ms2torch.core.random import seeding
from ms2torch.dataset.debug import DebugHook, PrintMetaDataHook
from ops_map.signatures import NonNegativeInt, PositiveInt, within

#: What `get_seed` answers before a seed is set. Shards are then shuffled with it, so that every
#: rank draws the same order.
DEFAULT_SEED = 5489


class ErrorSamplesMode(IntEnum):
    RETURN = 0
    REPLACE = 1
    SKIP = 2


@dataclass
class _Seed:
    value: int | None = None
    #: `mindspore.set_seed` seeds datasets too. This is the last of its calls that was taken over.
    calls_seen: int = 0
    #: How often a seed was set, so that generators know when to start again.
    version: int = 0


_seed = _Seed()


def set_seed(seed: int) -> None:
    """Seed datasets and, as MindSpore does, Python's and NumPy's global generators."""
    _seed.value = argument("set_seed", "seed", seed, Annotated[int, within(0, 2**32 - 1)])
    _seed.calls_seen = seeding.times_seeded
    _seed.version += 1
    random.seed(seed)
    np.random.seed(seed)


def chosen_seed() -> int | None:
    """The seed that the program set last, by either function."""
    if _seed.calls_seen != seeding.times_seeded:
        _seed.value, _seed.calls_seen = seeding.get_seed(), seeding.times_seeded
        _seed.version += 1
    return _seed.value


def seed_version() -> int:
    chosen_seed()
    return _seed.version


def get_seed() -> int:
    seed = chosen_seed()
    return DEFAULT_SEED if seed is None else seed


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_values: dict[str, Any] = {}


def _setting(
    name: str, keyword: str, default: object, hint: object
) -> tuple[Callable[..., None], Callable[[], Any]]:
    """`keyword` is the setter's parameter. If it ends in =, it may be left out."""
    fallback = default if keyword.endswith("=") else inspect.Parameter.empty
    keyword, kind = keyword.rstrip("="), inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature([inspect.Parameter(keyword, kind, default=fallback)])

    def set_value(*given: object, **named: object) -> None:
        value = signature.bind(*given, **named).arguments.get(keyword, default)
        _values[name] = argument(f"set_{name}", keyword, value, hint)

    set_value.__signature__ = signature  # type: ignore[attr-defined]

    def get_value() -> Any:
        return _values.get(name, default)

    return set_value, get_value


set_num_parallel_workers, get_num_parallel_workers = _setting(
    "num_parallel_workers", "num", min(8, usable_cores()), PositiveInt
)
set_prefetch_size, get_prefetch_size = _setting("prefetch_size", "size", 16, PositiveInt)
set_enable_shared_mem, get_enable_shared_mem = _setting("enable_shared_mem", "enable", True, bool)
set_error_samples_mode, get_error_samples_mode = _setting(
    "error_samples_mode", "error_samples_mode", ErrorSamplesMode.RETURN, ErrorSamplesMode
)
debug_hooks: list[DebugHook] = []

# These tune MindSpore's own engine and change no result, so they are only remembered.
set_numa_enable, get_numa_enable = _setting("numa_enable", "numa_enable", False, bool)
set_auto_num_workers, get_auto_num_workers = _setting("auto_num_workers", "enable", False, bool)
set_auto_offload, get_auto_offload = _setting("auto_offload", "offload", False, bool)
set_enable_watchdog, get_enable_watchdog = _setting("enable_watchdog", "enable", True, bool)
set_dynamic_shape, get_dynamic_shape = _setting("dynamic_shape", "is_dynamic", False, bool)
set_fast_recovery, get_fast_recovery = _setting("fast_recovery", "fast_recovery", True, bool)
set_callback_timeout, get_callback_timeout = _setting(
    "callback_timeout", "timeout", 60, PositiveInt
)
set_autotune_interval, get_autotune_interval = _setting(
    "autotune_interval", "interval", 0, NonNegativeInt
)
set_monitor_sampling_interval, get_monitor_sampling_interval = _setting(
    "monitor_sampling_interval", "interval", 1000, PositiveInt
)
set_multiprocessing_timeout_interval, get_multiprocessing_timeout_interval = _setting(
    "multiprocessing_timeout_interval", "interval", 300, PositiveInt
)
set_multiprocessing_start_method, get_multiprocessing_start_method = _setting(
    "multiprocessing_start_method", "start_method=", "fork", Literal["fork", "spawn"]
)
set_video_backend, get_video_backend = _setting(
    "video_backend", "backend", "CPU", Literal["CPU", "Ascend"]
)
set_sending_batches, _ = _setting("sending_batches", "batch_num", 0, NonNegativeInt)
_iterator_mode = {"do_copy": False, "parallel_convert": False}
_set_autotune, get_enable_autotune = _setting("enable_autotune", "enable", False, bool)
_set_debug_mode, get_debug_mode = _setting("debug_mode", "debug_mode_flag", False, bool)


def set_enable_autotune(enable: bool, filepath_prefix: str | None = None) -> None:
    _set_autotune(enable)
    if enable and filepath_prefix is not None:
        notices.substitute(
            "set_enable_autotune asks for a file of tuned settings",
            "none is written",
            "Set num_parallel_workers yourself.",
        )


def set_debug_mode(debug_mode_flag: bool, debug_hook_list: list[DebugHook] | None = None) -> None:
    """In debug mode every row is made in the calling thread, and the hooks see each map's work."""
    hooks = argument("set_debug_mode", "debug_hook_list", debug_hook_list, list | None)
    for hook in hooks or ():
        argument("set_debug_mode", "each hook", hook, DebugHook)
    _set_debug_mode(debug_mode_flag)
    debug_hooks[:] = hooks or [PrintMetaDataHook()]
    if debug_mode_flag and chosen_seed() is None:
        set_seed(1)


def set_iterator_mode(do_copy: bool = False, parallel_convert: bool = False) -> None:
    given = {"do_copy": do_copy, "parallel_convert": parallel_convert}
    _iterator_mode.update({k: argument("set_iterator_mode", k, v, bool) for k, v in given.items()})


def get_iterator_mode() -> dict[str, bool]:
    return dict(_iterator_mode)


def load(file: str) -> None:
    setters: dict[str, Callable[[Any], None]] = {
        "numParallelWorkers": set_num_parallel_workers,
        "opConnectorSize": set_prefetch_size,
        "monitorSamplingInterval": set_monitor_sampling_interval,
        "seed": set_seed,
    }
    with open(file, "rb") as source:
        try:
            given = json.load(source).items()
        except (ValueError, AttributeError, RecursionError) as error:
            raise RuntimeError(f"{file} is not a JSON object of settings: {error}") from None
    for key, value in given:
        if key in setters:
            setters[key](value)


__all__ = [
    "ErrorSamplesMode",
    "load",
    *[name for name in dir() if name.startswith(("set_", "get_"))],
]
