"""Callbacks that let a run stop, and a later one go on from there."""

import json
import os
import signal
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import torch.distributed as dist

from ms2torch.core import context
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.tensor import Tensor
from ms2torch.ops.generated import AllReduce
from ms2torch.train.callback.base import Callback, RunContext, is_validating
from ms2torch.train.serialization.exporting import export
from ms2torch.train.serialization.loading import load_checkpoint
from ms2torch.train.serialization.saving import save_checkpoint
from ms2torch.train.serialization.tools import PathName, _make_directory
from ops_map.signatures import PositiveInt

__all__ = ["BackupAndRestore", "OnRequestExit"]


class BackupAndRestore(Callback):
    """Restores the weights and the optimizer's state. The epochs are counted anew."""

    def __init__(
        self,
        backup_dir: PathName,
        save_freq: Literal["epoch"] | int = "epoch",
        delete_checkpoint: bool = True,
    ) -> None:
        self.backup_file = os.path.join(_make_directory(backup_dir), "backup.ckpt")
        self.save_freq = argument(
            self, "save_freq", 1 if save_freq == "epoch" else save_freq, PositiveInt
        )
        self.delete_checkpoint = argument(self, "delete_checkpoint", delete_checkpoint, bool)

    def on_train_begin(self, run_context: RunContext) -> None:
        if os.path.exists(self.backup_file):
            load_checkpoint(self.backup_file, run_context.original_args().train_network)

    def on_train_epoch_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        if params.cur_epoch_num % self.save_freq == 0:
            save_checkpoint(params.train_network, self.backup_file)

    def on_train_end(self, run_context: RunContext) -> None:
        if self.delete_checkpoint:
            Path(self.backup_file).unlink(missing_ok=True)


class OnRequestExit(Callback):
    """Stops after the step in which the signal comes, or `config_file` sets "GracefulExit" to 1."""

    def __init__(
        self,
        save_ckpt: bool = True,
        save_mindir: bool = True,
        file_name: str = "Net",
        directory: PathName | None = "./",
        config_file: PathName | None = None,
        sig: int = signal.SIGTERM,
    ) -> None:
        self.save_ckpt = argument(self, "save_ckpt", save_ckpt, bool)
        self.save_mindir = argument(self, "save_mindir", save_mindir, bool)
        self.sig, self.remote_config_file = argument(self, "sig", sig, int), config_file
        if sig == signal.SIGKILL:
            raise located(ValueError, "OnRequestExit: no program can catch SIGKILL.")
        folder = os.path.realpath(
            Path(directory or ".", f"rank_{context.get_context('device_id')}")
        )
        stem = os.path.join(folder, argument(self, "file_name", file_name, str))
        self.train_name, self.eval_name = f"{stem}_train", f"{stem}_eval"
        self.exit = self._is_signalled = False

    def __enter__(self) -> "OnRequestExit":
        self._earlier = signal.signal(self.sig, lambda *_: setattr(self, "_is_signalled", True))
        return self

    def __exit__(self, *error: object) -> None:
        signal.signal(self.sig, self._earlier)

    def _restore(self, network: Cell, *names: str) -> None:
        found = [path for name in names if os.path.isfile(path := f"{name}.ckpt")]
        if self.save_ckpt and found:
            load_checkpoint(found[0], network)

    def _is_asked_by_file(self) -> bool:
        try:
            return json.loads(Path(self.remote_config_file or "").read_bytes())["GracefulExit"] == 1
        except (OSError, ValueError, KeyError):  # It may be missing, or half written.
            return False

    def on_train_begin(self, run_context: RunContext) -> None:
        self._restore(run_context.original_args().train_network, self.train_name)

    def on_eval_begin(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        if not is_validating(params):
            self._restore(params.eval_network, self.eval_name, self.train_name)

    def on_train_step_end(self, run_context: RunContext) -> None:
        self.exit = self._is_signalled or self._is_asked_by_file()
        if dist.is_initialized():  # The processes must stop after the same step.
            self.exit = bool(AllReduce("max")(Tensor([int(self.exit)])))
        if self.exit:
            run_context.request_stop()

    def on_eval_step_end(self, run_context: RunContext) -> None:
        if self._is_signalled and not is_validating(run_context.original_args()):
            self.exit = True
            run_context.request_stop()

    def _save(self, whole: Cell, name: str, network: Cell, inputs: Sequence[Tensor]) -> None:
        if self.save_ckpt:
            _make_directory(os.path.dirname(name))
            save_checkpoint(whole, f"{name}.ckpt")
        if self.save_mindir and inputs:
            export(network, *inputs, file_name=name, file_format="MINDIR")

    def on_train_end(self, run_context: RunContext) -> None:
        """The exported file holds the network alone, since one cannot hold a training step."""
        params = run_context.original_args()
        if self.exit:
            inputs = params.train_dataset_element[: None if params.loss_fn is None else 1]
            self._save(params.train_network, self.train_name, params.network, inputs)

    def on_eval_end(self, run_context: RunContext) -> None:
        params = run_context.original_args()
        if self.exit and not is_validating(params):
            network = params.eval_network
            self._save(network, self.eval_name, network, params.eval_dataset_element)
