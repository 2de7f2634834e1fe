"""`save_checkpoint`."""

import atexit
import ctypes
import errno
import os
import stat
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import torch
import torch.distributed as dist

from ms2torch.core.arguments import argument, expect_harmless
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hardware.launching import switches
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.formats import ckpt, safetensors_files
from ms2torch.formats.ckpt_encryption import Key
from ms2torch.formats.weights import Int4, Value, Weights
from ms2torch.train.serialization import slices
from ms2torch.train.serialization.values import Format, as_key, as_path, as_saved, log
from ops_map.generations import means_old

__all__ = ["async_ckpt_thread_status", "save_checkpoint"]

#: Programs find the thread by this name, to wait for it.
_THREAD_NAME = "asyn_save_ckpt"
#: These concern map parameters, a vendor's storage, and leaving copies out. They change nothing.
_FURTHER_KEYWORDS = "incremental global_step_num remove_redundancy"


_Background = Literal["thread", "process"]
#: The error of a save in the background, until the program has been told of it.
_failures: list[Exception] = []


def _saving_threads() -> list[threading.Thread]:
    return [thread for thread in threading.enumerate() if thread.name == _THREAD_NAME]


def async_ckpt_thread_status() -> bool:
    """Whether a checkpoint is being saved in the background."""
    return bool(_saving_threads())


def wait_for_saves() -> None:
    """Raises the error of one that failed."""
    for thread in _saving_threads():
        if thread is not threading.current_thread():
            thread.join()
    if _failures:
        raise _failures.pop()


def _write_in_background(path: Path, *rest: Any) -> None:
    try:
        write(path, *rest)
    except Exception as error:
        failure = RuntimeError(f"saving '{path}' in the background failed: {error}")
        failure.__cause__ = error
        _failures.append(failure)


@atexit.register
def _fail_the_run() -> None:
    """Python ignores an error at exit. C's own handler sets the status once Python has flushed
    every file."""
    if _failures:
        print(f"ms2torch: {_failures.pop()}", file=sys.stderr)
        libc = ctypes.CDLL(None)
        libc["__cxa_atexit"](libc["_exit"], ctypes.c_void_p(1), None)


def _named(save_obj: object) -> list[tuple[Any, Any]]:
    if isinstance(save_obj, Cell):
        return [(parameter.name, parameter) for parameter in save_obj.get_parameters()]
    if isinstance(save_obj, dict):
        return list(save_obj.items())
    if not isinstance(save_obj, list):
        raise located(
            TypeError,
            f"save_checkpoint saves a Cell, a list or a dict, not {type(save_obj).__name__}.",
        )
    found = []
    for item in save_obj:
        if isinstance(item, Parameter):
            found.append((item.name, item))
        elif isinstance(item, dict) and item.keys() >= {"name", "data"}:
            found.append((item["name"], item["data"]))
        else:
            raise located(
                TypeError,
                f"save_checkpoint: the list has a {type(item).__name__} that it cannot save.\n"
                "Each item must be a Parameter, or a dict with 'name' and 'data'.",
            )
    return found


def _appended(append_dict: object) -> Weights:
    if not isinstance(append_dict, (dict, type(None))):
        raise located(
            TypeError,
            f"save_checkpoint: 'append_dict' must be a dict, not {type(append_dict).__name__}.",
        )
    found = {}
    for name, value in (append_dict or {}).items():
        if isinstance(value, (int, float)):
            value = Tensor(value)
        elif hasattr(type(value), "get_state"):  # A random Generator.
            value = value.get_state()
        # Both of these are requests to MindSpore's own runtime, and are not saved.
        if name not in ("__exception_save__", ckpt.RANDOM_STATE):
            found[name] = as_saved(name, value)
    return found


def _gathered(named: list[tuple[Any, Any]], choice_func: Callable[[str], bool] | None) -> Weights:
    weights: Weights = {}
    sources: dict[str, Any] = {}
    for name, value in named:
        saved = as_saved(name, value)
        if choice_func is None or choice_func(name):
            if sources.setdefault(name, value) is not value:
                log.warning("Two values are named %r, and only the last is saved.", name)
            weights[name] = saved
    return weights


def _target(name: object, format: str) -> Path:
    path = as_path("save_checkpoint", name)
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    if not path.name.endswith(format) and not means_old("checkpoint_suffix"):
        path = path.with_name(f"{path.name}.{format}")
    if not path.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "Its folder does not exist", str(path))
    # The program may change its directory before a save in the background begins.
    return path.absolute()


def check_held(weights: Weights, format: str) -> None:
    for name, value in weights.items():
        if format == "ckpt":
            if reason := ckpt.why_not_held(value):
                log.warning("%r is not saved: %s.", name, reason)
        elif reason := safetensors_files.why_not_held(value):
            raise located(TypeError, f"cannot save {name!r}: {reason}.\nUse format='ckpt'.")


def write(path: Path, weights: Weights, format: str, key: Key | None, crc: bool) -> None:
    if format == "ckpt":
        ckpt.write(path, weights, key=key, crc=crc, mode=stat.S_IRUSR)
    else:
        safetensors_files.write(path, weights, crc=crc, framework="ms", mode=stat.S_IRUSR)


def _snapshot(value: Value) -> Value:
    if isinstance(value, Int4):
        return Int4(value.packed.to("cpu", copy=True))
    if isinstance(value, list):
        return [array.copy() for array in value]
    return value.detach().to("cpu", copy=True) if isinstance(value, torch.Tensor) else value


def save_checkpoint(
    save_obj: Cell | list[Any] | dict[str, Any],
    ckpt_file_name: str | os.PathLike[str],
    integrated_save: bool = True,
    async_save: bool | str = False,
    append_dict: dict[str, Any] | None = None,
    enc_key: bytes | None = None,
    enc_mode: str = "AES-GCM",
    choice_func: Callable[[str], bool] | None = None,
    crc_check: bool = False,
    format: str = "ckpt",
    **kwargs: object,
) -> None:
    """Save weights. The old file stays whole until the new one is.

    With `integrated_save`, every rank must make the call if a weight is sharded.
    """
    me = "save_checkpoint"
    expect_harmless(me, kwargs, _FURTHER_KEYWORDS)
    format = argument(me, "format", format, Format)
    argument(me, "integrated_save", integrated_save, bool)
    argument(me, "crc_check", crc_check, bool)
    if not isinstance(async_save, bool):
        argument(me, "async_save", argument(me, "async_save", async_save, str), _Background)
    key = as_key(me, "enc", enc_key, enc_mode, format)
    named, strategy = _named(save_obj), {}
    if switches.sharding is not None and not integrated_save:
        strategy = slices.strategy_for(dict(named))
        named = slices.own_slices(named)
    weights = _gathered(named, choice_func) | _appended(append_dict)
    check_held(weights, format)
    path = _target(ckpt_file_name, format)
    wait_for_saves()
    if switches.sharding is not None:
        slices.keep_strategy(
            path, {k: v for k, v in strategy.items() if k in weights or not v.on(dist.get_rank())}
        )
    if async_save:
        weights = {name: _snapshot(value) for name, value in weights.items()}
        # Python waits for it at exit, as it is no daemon.
        job = (path, weights, format, key, crc_check)
        threading.Thread(
            target=_write_in_background, args=job, name=_THREAD_NAME, daemon=False
        ).start()
    else:
        write(path, weights, format, key, crc_check)
