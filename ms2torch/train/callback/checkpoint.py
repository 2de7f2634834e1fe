"""`ModelCheckpoint`: when to save, under which name, and which files to keep."""

import itertools
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from ms2torch.communication import get_group_size
from ms2torch.core.arguments import argument, expect_harmless
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hardware.launching import switches
from ms2torch.train.callback.base import Callback, RunContext, is_validating, step_in_epoch
from ms2torch.train.serialization import slices
from ms2torch.train.serialization.saving import save_checkpoint, wait_for_saves
from ms2torch.train.serialization.tools import _make_directory
from ops_map.signatures import NonNegativeInt

__all__ = ["CheckpointConfig", "ModelCheckpoint"]

_COUNTERS = {"epoch_num": "cur_epoch_num", "step_num": "cur_step_num"}


class CheckpointConfig:
    """Steps take precedence over seconds, and a number of files over minutes."""

    def __init__(
        self,
        save_checkpoint_steps: int | None = 1,
        save_checkpoint_seconds: int | None = 0,
        keep_checkpoint_max: int | None = 5,
        keep_checkpoint_per_n_minutes: int | None = 0,
        integrated_save: bool = True,
        async_save: bool | str = False,
        saved_network: Cell | None = None,
        append_info: list[Any] | None = None,
        enc_key: bytes | None = None,
        enc_mode: str = "AES-GCM",
        exception_save: bool = False,
        crc_check: bool = False,
        remove_redundancy: bool = False,
        format: str = "ckpt",
        **kwargs: object,
    ) -> None:
        # These concern map parameters and weights that are split over devices.
        expect_harmless(self, kwargs, "incremental enable_redundance")

        def count(name: str, value: int | None) -> Any:
            return value if value is None else argument(self, name, value, NonNegativeInt)

        steps = count("save_checkpoint_steps", save_checkpoint_steps)
        seconds = count("save_checkpoint_seconds", save_checkpoint_seconds)
        files = count("keep_checkpoint_max", keep_checkpoint_max)
        minutes = count("keep_checkpoint_per_n_minutes", keep_checkpoint_per_n_minutes)
        if not (steps or seconds or files or minutes):
            raise located(ValueError, "CheckpointConfig: the four counts cannot all be 0 or None.")
        self.save_checkpoint_steps, self.save_checkpoint_seconds = steps, None if steps else seconds
        self.keep_checkpoint_max = files if files or minutes else 1
        self.keep_checkpoint_per_n_minutes = None if files else minutes
        self.integrated_save = argument(self, "integrated_save", integrated_save, bool)
        self.async_save = argument(self, "async_save", async_save, bool | str)
        self.saved_network = argument(self, "saved_network", saved_network, Cell | None)
        self.enc_key = argument(self, "enc_key", enc_key, bytes | None)
        self.enc_mode = argument(self, "enc_mode", enc_mode, str)
        self.exception_save = argument(self, "exception_save", exception_save, bool)
        self.crc_check = argument(self, "crc_check", crc_check, bool)
        self.format = argument(self, "format", format, Literal["ckpt", "safetensors"])
        self.remove_redundancy = argument(self, "remove_redundancy", remove_redundancy, bool)
        self.map_param_inc = kwargs.get("incremental", False)
        self.append_dict: dict[str, Any] | None = None
        for item in argument(self, "append_info", append_info, list | None) or ():
            if isinstance(argument(self, "append_info", item, str | dict), str):
                item = {argument(self, "append_info", item, Literal["epoch_num", "step_num"]): 0}
            self.append_dict = (self.append_dict or {}) | item

    def get_checkpoint_policy(self) -> dict[str, Any]:
        names = [name for name in vars(self) if "_checkpoint_" in name]
        return {name: getattr(self, name) for name in [*names, "saved_network"]}


def is_valid_prefix(prefix: str) -> bool:
    return isinstance(prefix, str) and "/" not in prefix


def unused_prefix(directory: str, prefix: str) -> str:
    """`prefix`, or `prefix_N` if an earlier run has left checkpoints, which are then kept."""
    pattern = re.compile(rf"{re.escape(prefix)}(?:_(\d+))?-.*\.(ckpt|safetensors)")
    matches = filter(None, map(pattern.fullmatch, os.listdir(directory)))
    number = max([int(match[1] or 0) + 1 for match in matches], default=0)
    return f"{prefix}_{number}" if number else prefix


class CheckpointManager:
    """Finds and removes the files with a prefix, for subclasses that save by themselves."""

    def __init__(self, format: str = "ckpt") -> None:
        self._format = format
        self._ckpoint_filelist: list[str] = []

    @property
    def ckpoint_filelist(self) -> list[str]:
        return self._ckpoint_filelist

    @property
    def ckpoint_num(self) -> int:
        return len(self._ckpoint_filelist)

    def update_ckpoint_filelist(self, directory: str, prefix: str) -> None:
        """A name with a letter after its prefix, such as a breakpoint's, is not counted."""
        pattern = re.compile(rf"{re.escape(prefix)}-[\W\d_]*\.{self._format}")
        names = filter(pattern.fullmatch, os.listdir(directory))
        self._ckpoint_filelist = [os.path.join(directory, name) for name in names]

    def remove_ckpoint_file(self, file_name: str) -> None:
        Path(file_name).unlink(missing_ok=True)
        self._ckpoint_filelist = [path for path in self._ckpoint_filelist if path != file_name]

    def remove_oldest_ckpoint_file(self) -> None:
        self.remove_ckpoint_file(min(self._ckpoint_filelist, key=os.path.getmtime))

    def keep_one_ckpoint_per_minutes(self, minutes: float, cur_time: float) -> None:
        since = cur_time - 60 * minutes
        recent = [path for path in self._ckpoint_filelist if os.path.getmtime(path) > since]
        for path in sorted(recent, key=os.path.getmtime)[1:]:
            self.remove_ckpoint_file(path)


#: How long the end of training waits for the other ranks' last checkpoint, to remove an older one.
_PATIENCE_SECONDS = 10
_sliced_saves = itertools.count()


class ModelCheckpoint(Callback):
    """An old file is removed only once the new one is whole."""

    def __init__(
        self,
        prefix: str | Callable[[Any], str] = "CKP",
        directory: Any = None,
        config: CheckpointConfig | None = None,
    ) -> None:
        if not callable(prefix) and not is_valid_prefix(prefix):
            raise located(ValueError, f"ModelCheckpoint: {prefix!r} is no start of a file name.")
        argument(self, "config", config, CheckpointConfig | None)
        self._config = config or CheckpointConfig()
        self._directory: Any = (
            directory if callable(directory) else _make_directory(directory or os.getcwd())
        )
        is_fixed = isinstance(prefix, str) and not callable(directory)
        self._prefix: Any = unused_prefix(self._directory, str(prefix)) if is_fixed else prefix
        self._latest_ckpt_file_name = ""
        self._last_triggered_step = 0
        self._last_time = time.time()
        #: The files of this run that are still there, each with the time of its save.
        self._kept: dict[Path, float] = {}
        self._unsaved: Any = None
        #: Those with one rank's slices: each one's number in the run, and if it was counted.
        self._sliced: dict[Path, list[Any]] = {}
        # Subclasses that write their own `_save_ckpt` use these.
        self._manager, self._last_time_for_keep = (
            CheckpointManager(self._config.format),
            time.time(),
        )
        self._append_dict = dict(self._config.append_dict or {})
        self._append_epoch_num = self._append_dict.get("epoch_num", 0)
        self._append_step_num = self._append_dict.get("step_num", 0)
        self._graph_saved = self._need_flush_from_cache = self._map_param_inc = False

    def _flush_from_cache(self, cb_params: Any) -> None:
        """No Parameter has rows that are kept in a cache."""

    @property
    def latest_ckpt_file_name(self) -> str:
        return self._latest_ckpt_file_name

    def step_end(self, run_context: RunContext) -> None:
        if self._sliced and not self._config.async_save:
            self._remove_surplus()
        self._save_ckpt(run_context.original_args())

    def end(self, run_context: RunContext) -> None:
        self._save_ckpt(run_context.original_args(), force_to_save=True)
        end = time.monotonic() + _PATIENCE_SECONDS
        while not self._remove_surplus() and time.monotonic() < end:
            time.sleep(0.05)

    def __exit__(self, kind: object = None, *error: object) -> None:
        if kind is not None and self._config.exception_save and self._unsaved is not None:
            self._write(self._unsaved, "_breakpoint")

    def _check_save_ckpt(self, cb_params: Any, force_to_save: bool) -> bool:
        steps, seconds = self._config.save_checkpoint_steps, self._config.save_checkpoint_seconds
        if steps:
            return force_to_save or cb_params.cur_step_num >= self._last_triggered_step + steps
        return bool(seconds and (force_to_save or time.time() - self._last_time > seconds))

    def _save_ckpt(self, cb_params: Any, force_to_save: bool = False) -> None:
        if is_validating(cb_params) or cb_params.cur_step_num == self._last_triggered_step:
            return
        self._unsaved = cb_params
        if self._check_save_ckpt(cb_params, force_to_save):
            if self._config.async_save:
                self._remove_surplus()
            path = self._write(cb_params)
            self._last_triggered_step, self._last_time = cb_params.cur_step_num, time.time()
            self._kept.pop(path, None)
            self._kept[path], self._unsaved = self._last_time, None
            if switches.sharding is not None and not self._config.integrated_save:
                self._sliced[path] = [next(_sliced_saves), False]
            if not self._config.async_save:
                self._remove_surplus()

    def _write(self, params: Any, suffix: str = "") -> Path:
        config, folder = self._config, self._directory
        folder = _make_directory(folder(params)) if callable(folder) else folder
        if callable(self._prefix):
            stem = self._prefix(params)
        else:
            stem = f"{self._prefix}-{params.cur_epoch_num}_{step_in_epoch(params)}"
        if not is_valid_prefix(stem):
            raise located(ValueError, f"ModelCheckpoint: {stem!r} is no file name.")
        appended = dict(config.append_dict or {})
        for name in _COUNTERS.keys() & appended.keys():
            appended[name] += params[_COUNTERS[name]]
        path = Path(folder, f"{stem}{suffix}.{config.format}")
        save_checkpoint(
            params.train_network if config.saved_network is None else config.saved_network,
            path,
            config.integrated_save,
            async_save=config.async_save,
            append_dict=appended,
            enc_key=config.enc_key,
            enc_mode=config.enc_mode,
            crc_check=config.crc_check,
            format=config.format,
        )
        self._latest_ckpt_file_name = str(path)
        return path

    def _is_outdone(self, path: Path) -> bool:
        """Slices are of use only together, so all ranks that have these must have later ones."""
        if path not in self._sliced:
            return True
        own, numbers = self._sliced[path][0], [number for number, _ in self._sliced.values()]
        count = slices.savers(own) if own < max(numbers) - 1 else get_group_size()
        return any(slices.savers(number) >= count for number in numbers if number > own)

    def _remove_surplus(self) -> bool:
        """Whether it could remove all that should go."""
        wait_for_saves()
        paths = list(self._kept)
        # A background save that failed must not cost an older file.
        if not paths or not paths[-1].exists() or callable(self._prefix):
            return True
        for entry in [entry for path, entry in self._sliced.items() if path.exists()]:
            entry[1] = entry[1] or bool(slices.savers(entry[0], adds=True))
        if self._config.keep_checkpoint_max:
            surplus = paths[: -self._config.keep_checkpoint_max]
        else:
            since = time.time() - 60 * (self._config.keep_checkpoint_per_n_minutes or 0)
            surplus = [path for path in paths[:-1] if self._kept[path] > since][1:]
        for path in (outdone := [path for path in surplus if self._is_outdone(path)]):
            slices.remove(path)
            del self._kept[path]
            self._sliced.pop(path, None)
        return outdone == surplus
