"""The few facts about the running program that arithmetic depends on. Its runtime sets them."""

from collections.abc import Callable
from typing import Literal

import torch

#: When a failed check on data is raised. "on the device" is torch's own assertion.
Checks = Literal["on the device", "at the next read", "at once"]


class Environment:
    def __init__(self) -> None:
        #: Where new tensors go. None until `choose_device` has been asked.
        self.device: torch.device | None = None
        self.choose_device: Callable[[], torch.device] = lambda: torch.device("cpu")
        #: The widest float that the device computes in.
        self.widest_float = torch.float64
        #: Whether torch's foreach operations each run as one kernel, and can be compiled.
        self.has_foreach = True
        self.checks: Checks = "on the device"
        #: The program's `device_target`, if it set one. MindSpore's kernels differ by target.
        self.target: str | None = None
        #: The MindSpore release that the program was written for.
        self.release: tuple[int, int] = (2, 10)
        #: Told the key of each call with two meanings that is reached.
        self.on_two_meanings: Callable[[str], None] = lambda key: None


environment = Environment()


def current_device() -> torch.device:
    if environment.device is None:
        environment.device = environment.choose_device()
    return environment.device
