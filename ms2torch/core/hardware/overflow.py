"""A stand-in for Ascend's overflow register, which other devices lack.

From when it is cleared until it is read, it sees every gradient that is taken, and each value that
the status is made to depend on. At other times it costs nothing.
"""

import threading

import torch

from ms2torch.core.gradients.row_gradients import stored
from ms2torch.core.hardware.launching import switches
from ms2torch.core.wrapping import tensors_in
from ops_map.optim.tensor_lists import all_finite


class _Register(threading.local):
    def __init__(self) -> None:
        self.open = False
        #: Whether all that was seen is finite. None until something has been seen.
        self.finite: torch.Tensor | None = None


register = _Register()


def clear() -> None:
    register.open, register.finite = True, None


def watch(values: object) -> None:
    if register.open:
        tensors, sharding = stored(tensors_in(values)), switches.sharding
        finite = (
            all_finite([x._t for x in tensors])
            if sharding is None
            else sharding.all_finite(tensors)
        )
        register.finite = finite if register.finite is None else finite & register.finite


def read() -> torch.Tensor | None:
    """Stop watching, and say whether there was an overflow. None if nothing was seen."""
    finite = register.finite
    register.open, register.finite = False, None
    return None if finite is None else ~finite
