"""`mindspore.context`: the settings that a program makes."""

import contextlib
import os
from typing import Any, Literal, NamedTuple

import torch

from ms2torch.core import notices
from ms2torch.core.arguments import argument, expect_harmless
from ms2torch.core.errors import located, unsupported
from ms2torch.core.hardware import devices, launching, residence
from ms2torch.core.state import state
from ms2torch.core.wrapping import TensorBase
from ms2torch.options import options
from ops_map import assertions
from ops_map.environment import environment
from ops_map.generations import means_old
from ops_map.signatures import NonNegativeInt, PositiveInt

__all__ = [
    "COMPATIBLE",
    "GRAPH_MODE",
    "LAX",
    "PYNATIVE_MODE",
    "STRICT",
    "JitConfig",
    "get_context",
    "set_context",
]

GRAPH_MODE, PYNATIVE_MODE = 0, 1
STRICT, COMPATIBLE, LAX = 0, 1, 2
RELEASE, DEBUG = 0, 1

JitLevel = Literal["", "O0", "O1", "O2", "O3"]


class _Setting(NamedTuple):
    hint: Any
    default: Any
    #: Not honoured, though any value but the default could change what the program gives.
    ignored: bool = False


def _same(
    hint: object, default: object, names: str, *, ignored: bool = False
) -> dict[str, _Setting]:
    return dict.fromkeys(names.split(), _Setting(hint, default, ignored))


SETTINGS = {
    "mode": _Setting(Literal[0, 1], None),
    "device_target": _Setting(Literal["CPU", "GPU", "Ascend", "Davinci"], None),
    "device_id": _Setting(NonNegativeInt, None),
    "enable_graph_kernel": _Setting(bool, False),
    "jit_config": _Setting(dict, {}),
    "jit_level": _Setting(JitLevel, ""),
    "save_graphs": _Setting(bool | int, False),
    "save_graphs_path": _Setting(str, "."),
    "deterministic": _Setting(Literal["ON", "OFF"], "OFF"),
    "pynative_synchronize": _Setting(bool, False),
    "grad_for_scalar": _Setting(bool, False),
    **_same(dict, {}, "ascend_config gpu_config"),
    # These tune MindSpore's own compiler, memory pool or logs.
    "max_call_depth": _Setting(PositiveInt, 1000),
    "jit_syntax_level": _Setting(Literal[0, 1, 2], LAX),
    **_same(bool, True, "reserve_class_name_in_scope enable_reduce_precision"),
    **_same(
        bool,
        False,
        "check_bprop enable_sparse save_compile_cache load_compile_cache enable_compile_cache "
        "disable_format_transform support_binary",
    ),
    **_same(int, 0, "runtime_num_threads inter_op_parallel_num op_timeout debug_level"),
    **_same(
        str,
        "",
        "max_device_memory variable_memory_max_size "
        "mempool_block_size graph_kernel_flags env_config_path compile_cache_path auto_tune_mode "
        "aoe_tune_mode profiling_options memory_optimize_level memory_offload exception_dump "
        "exec_order",
    ),
    "save_dump_path": _Setting(str, "."),
    "aoe_config": _Setting(dict, {}),
    **_same(
        bool,
        False,
        "enable_auto_mixed_precision precompile_only enable_dump "
        "enable_profiling jit_enable_inplace_ops",
        ignored=True,
    ),
    "print_file_path": _Setting(str, "", ignored=True),
}

#: These choose among cuDNN's algorithms, as torch does by itself.
_ALGORITHMS = ("conv_fprop_algo", "conv_dgrad_algo", "conv_wgrad_algo")

_values: dict[str, Any] = {}


def set_context(**settings: object) -> None:
    """Change settings. Nothing changes unless all of them are valid."""
    checked = {
        name: argument("set_context", name, value, _setting(name).hint)
        for name, value in settings.items()
    }
    if checked.get("device_target") == "Davinci":
        checked["device_target"] = "Ascend"
    if "jit_level" in checked.get("jit_config", {}):
        argument("set_context", "jit_level", checked["jit_config"]["jit_level"], JitLevel)
    for name, value in checked.items():
        if SETTINGS[name].ignored and value != SETTINGS[name].default:
            notices.substitute(
                f"the setting {name}={value!r} is not supported", "ignored it", "Remove it."
            )
    for name in checked.keys() & {"ascend_config", "gpu_config"}:
        _check_device_config(name, checked[name])
        checked[name] = {**_values.get(name, {}), **checked[name]}
    if "save_graphs_path" in checked:
        checked["save_graphs_path"] = os.path.abspath(checked["save_graphs_path"])
    values = {**_values, **checked}
    if "jit_level" in checked:  # The later of its two spellings holds.
        values["jit_config"] = {**values.get("jit_config", {}), "jit_level": checked["jit_level"]}
    if values.get("save_graphs") and "save_graphs_path" in values:
        # A folder that cannot be made is then reported when there is a graph to save.
        with contextlib.suppress(OSError):
            os.makedirs(values["save_graphs_path"], exist_ok=True)
    restore(values)


def _check_device_config(name: str, config: dict[str, Any]) -> None:
    for key, value in config.items():
        if key in launching.TF32_OPTIONS:
            argument("set_context", key, value, bool)
        elif key not in _ALGORITHMS:
            notices.substitute(
                f"the setting {name}={ {key: value}!r} is not supported", "ignored it", "Remove it."
            )


def get_context(attr_key: str) -> Any:
    default = _setting(attr_key).default
    if attr_key in _values:
        return _values[attr_key]
    if attr_key == "mode":
        return GRAPH_MODE if means_old("default_mode") else PYNATIVE_MODE
    if attr_key == "device_id":
        return _device_id()
    if attr_key == "device_target":
        name = devices.best_kind() if options.device == "auto" else options.device.split(":")[0]
        return devices.KINDS[name].target
    return dict(default) if isinstance(default, dict) else default


def get_jit_config() -> dict[str, Any]:
    return dict(get_context("jit_config"))


def _setting(name: str) -> _Setting:
    if name not in SETTINGS:
        raise unsupported(ValueError, "context", name, SETTINGS)
    return SETTINGS[name]


class JitConfig:
    """Compiler settings for one Cell or function. Only `jit_level` has a counterpart here."""

    def __init__(
        self,
        jit_level: str = "",
        exc_mode: str = "auto",
        jit_syntax_level: str = "",
        debug_level: str = "RELEASE",
        infer_boost: str = "off",
        **tuning: object,
    ) -> None:
        expect_harmless(self, tuning, "task_sink suppress_infer_boost_warning")
        for name, value, hint in (
            ("exc_mode", exc_mode, Literal["auto", "sink", "no_sink"] | bool),
            ("jit_syntax_level", jit_syntax_level, Literal["", "STRICT", "COMPATIBLE", "LAX"]),
            ("debug_level", debug_level, Literal["RELEASE", "DEBUG"]),
            ("infer_boost", infer_boost, Literal["on", "off"]),
        ):
            tuning[name] = argument(self, name, value, hint)
        self.jit_config_dict = {"jit_level": argument(self, "jit_level", jit_level, JitLevel)}
        self.jit_config_dict.update(tuning)


def fuse_at_level(jit_level: str | None) -> str | None:
    return None if not jit_level else "never" if jit_level.upper() == "O0" else "always"


def wants_graph() -> bool:
    mode = _values.get("mode")
    return means_old("default_mode") if mode is None else mode == GRAPH_MODE


def wants_broadcast() -> bool:
    return "auto_parallel" in _values and _values["auto_parallel"].get("parameter_broadcast", False)


def wanted_fusion() -> str:
    """hot, always or never, as the program's settings have it."""
    if "enable_graph_kernel" in _values:
        return "always" if _values["enable_graph_kernel"] else "never"
    return fuse_at_level(_values.get("jit_config", {}).get("jit_level")) or "hot"


def snapshot() -> dict[str, Any]:
    return dict(_values)


def parallel_settings() -> dict[str, Any]:
    """Those of `set_auto_parallel_context`. One snapshot holds them with the rest."""
    return _values.get("auto_parallel", {})


def restore(values: dict[str, Any]) -> None:
    """Replace all settings."""
    moves = any(values.get(name) != _values.get(name) for name in ("device_target", "device_id"))
    environment.target = values.get("device_target")
    _values.clear()
    _values.update(values)
    if moves:
        _forget_device()
    launching.follow_context(_values)


def _forget_device() -> None:
    """The next operation chooses again. If it will choose another, the Tensors follow it."""
    old, environment.device = environment.device, None
    launching.follow_device(None)
    if old is None or old.type not in devices.KINDS or state.tape is not None or state.inline:
        return
    assertions.raise_failed()
    with contextlib.suppress(RuntimeError, ValueError):  # The next operation reports it.
        if options.device == "auto":
            new = devices.closest(_values.get("device_target"), _device_id())
        else:
            new = devices.named(options.device, _device_id())
        if new != old:
            residence.leave(old, TensorBase)


def _device_id() -> int:
    text = os.environ.get("DEVICE_ID") or "0"
    if "device_id" not in _values and not text.isdecimal():
        raise located(ValueError, f"the variable DEVICE_ID must be a number, not {text!r}.")
    return _values["device_id"] if "device_id" in _values else int(text)


def _choose_device() -> torch.device:
    if devices.is_forked() and not devices.is_cpu_wanted():
        device = devices.for_forked_process()
    elif options.device == "auto":
        device = devices.for_target(_values.get("device_target"), _device_id())
    else:
        device = devices.named(options.device, _device_id())
    take_up(device)
    return device


def take_up(device: torch.device) -> None:
    """Compute on `device` from now on."""
    devices.make_current(device)
    environment.device, environment.widest_float = device, devices.widest_float(device)
    environment.has_foreach = devices.KINDS[device.type].has_foreach
    launching.follow_device(device)


def _follow_options() -> None:
    environment.release = options.release
    _forget_device()


environment.choose_device = _choose_device
options.listeners.append(_follow_options)
_follow_options()
