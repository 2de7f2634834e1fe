"""The time that a root has run for, which decides when it is fused."""

import time
from collections.abc import Callable
from typing import Any

import torch

from ms2torch.core.hardware import devices


class Clock:
    """The host only queues an accelerator's work, so the device times its own, between two events.

    Nothing waits for them: until a newer pair has passed, each call counts as long as the last.
    """

    def __init__(self, device: torch.device) -> None:
        self.seconds = 0.0
        self._device = device if device.type in devices.KINDS and device.type != "cpu" else None
        self._pending: tuple[Any, Any] | None = None
        self._on_device = 0.0

    def timed(self, graph: Callable[..., Any], *args: object) -> Any:
        if self._pending is not None and self._pending[1].query():
            self._on_device = self._pending[0].elapsed_time(self._pending[1]) / 1e3
            self._pending = None
        device = self._device if self._pending is None else None
        first = None if device is None else devices.timed_event(device)
        began = time.perf_counter()
        result = graph(*args)
        self.seconds += max(time.perf_counter() - began, self._on_device)
        if device is not None:
            self._pending = first, devices.timed_event(device)
        return result
