"""Values that are computed, or differentiated, through a stand-in."""

import torch
from torch import Tensor


def at_least_float32(x: Tensor) -> Tensor:
    """For sums that overflow float16, and for epsilons that vanish in it."""
    return x.to(torch.promote_types(x.dtype, torch.float32))


def with_slope_of(value: Tensor, carrier: Tensor) -> Tensor:
    """Equal to `value`, with the derivatives of `carrier`, which must be finite."""
    return value.detach() + (carrier - carrier.detach())
