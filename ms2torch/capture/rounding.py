"""How far rounding can move a computation's results, found by rounding it differently."""

import contextlib
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from ms2torch.core.hardware import launching
from ops_map import torch_private

#: An error is rounding when it is at most this many times what rounding is seen to do.
MARGIN = 4
#: If most values are further than this from float64, that run was another: its draws, say.
FURTHEST = 0.05
#: Operations that only move, choose or make numbers.
_EXACT = """
    _to_copy _unsafe_view abs amax amin cat clamp clamp_max clamp_min clone constant_pad_nd copy
    embedding empty empty_like empty_strided fill flip full full_like gather index index_copy
    index_put index_select lift_fresh_copy masked_fill max max_pool2d_with_indices maximum min
    minimum nan_to_num neg new_empty new_empty_strided new_full new_zeros relu scalar_tensor stack
    threshold_backward where zero zeros zeros_like
"""
#: Their result may be far smaller than their terms, whose rounding is what shows.
_SUMS = ("sum", "mean")
_PERIOD = 65_521


@cache
def _noise(device: torch.device) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    return torch.empty(_PERIOD, device="cpu").uniform_(-1, 1, generator=generator).to(device)


class _Jitter:
    def __init__(self, units: int) -> None:
        self.units, self.start = units, 0

    def move(self, x: object) -> None:
        """In place. Whole numbers stay, since they may be labels, masks or counts."""
        if not isinstance(x, Tensor) or not x.is_floating_point() or 0 in x.stride():
            return
        units = self.units if x.element_size() > 2 else max(min(self.units, 2), -2)
        reach = units * torch.finfo(x.dtype).eps
        self.start = (self.start + 7919) % _PERIOD
        noise = _noise(x.device).roll(self.start).to(x.dtype)
        dense = x.permute(sorted(range(x.ndim), key=x.stride, reverse=True))
        flat = dense.contiguous().view(-1)
        for piece in flat.split(_PERIOD):
            fractional = torch.where(piece.frac().abs() > 0, piece, 0)
            piece.addcmul_(fractional, noise[: len(piece)], value=reach)
        if not dense.is_contiguous():
            dense.copy_(flat.view_as(dense))

    def __call__(self, op: Any, name: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if name in _SUMS:
            args = (args[0].clone(), *args[1:])
            self.move(args[0])
        result = op(*args, **kwargs)
        if not op.is_view and name.rstrip("_") not in _EXACT.split():
            for value in result if isinstance(result, (tuple, list)) else [result]:
                self.move(value)
        return result


def jitter(units: int) -> contextlib.AbstractContextManager[Any]:
    """A context in which each result is off by up to so many units in its last place."""
    return torch_private.intercepting(_Jitter(units))


def jitters(device: torch.device) -> Iterator[contextlib.AbstractContextManager[Any]]:
    """The gentlest first. One of two opposite moves tips any value that is on a kink or a tie."""
    may_use_tf32 = device.type != "cpu" and not launching.switches.forbids_tf32
    return map(jitter, (4, -4, 64, -64, *((4096, -4096) if may_use_tf32 else ())))
