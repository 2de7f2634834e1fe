"""Checks on data, such as an index's range. `environment.checks` says when a failure is raised."""

import atexit
import os

import torch
from torch import Tensor

from ops_map import torch_private
from ops_map.environment import environment

#: For each message, whether every check that has been put off holds.
_unread: dict[str, Tensor] = {}


def assert_async(condition: Tensor, message: str) -> None:
    """In a trace this is torch's assertion, which `capture` takes out of the graph if it must."""
    is_torchs = torch.compiler.is_compiling() or environment.checks == "on the device"
    if is_torchs or torch_private.is_under_transform():
        torch_private.device_assertion(condition, message)
    else:
        keep(condition, message)


def keep(condition: Tensor, message: str) -> None:
    """Check `condition` on the host, at once or when a result is next read."""
    if environment.checks == "at once":
        if not condition:
            raise RuntimeError(message)
    elif message in _unread and _unread[message].device == condition.device:
        _unread[message] = torch.logical_and(_unread[message], condition)
    else:
        if message in _unread:
            raise_failed()
        _unread[message] = condition


def raise_failed() -> None:
    """Called before any value leaves the device, so that none which follows a failure is seen."""
    if _unread:
        unread = dict(_unread)
        _unread.clear()
        for message, condition in unread.items():
            if not condition:
                raise RuntimeError(
                    f"in an earlier operation, {message}\n"
                    "  To see its line, call mindspore.runtime.launch_blocking() first."
                )


atexit.register(raise_failed)
os.register_at_fork(after_in_child=_unread.clear)
