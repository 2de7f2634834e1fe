"""Masks that are stored eight to a byte, lowest bit first."""

import torch
from torch import Tensor


def unpack_bits(x: Tensor) -> Tensor:
    """The bits of each integer, as bools along a new last axis."""
    places = torch.arange(8 * x.element_size(), device=x.device)
    return (x.to(torch.int64).unsqueeze(-1) >> places) & 1 == 1


def pack_bits(mask: Tensor) -> Tensor:
    """Bools along the last axis, whose size is a multiple of 8, as bytes."""
    octets = mask.to(torch.uint8).unflatten(-1, (mask.shape[-1] // 8, 8))
    places = torch.arange(8, dtype=torch.uint8, device=mask.device)
    return (octets << places).sum(-1, dtype=torch.uint8)
