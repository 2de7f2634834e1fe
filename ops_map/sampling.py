"""Random operations. They draw from torch's generator unless the primitive has its own seeds."""

from typing import Annotated

import torch
from torch import Tensor

from ops_map.checks import expect_dtype
from ops_map.dtypes import FLOATS
from ops_map.registry import primitive
from ops_map.signatures import within


@primitive("Dropout", seeds=("Seed0", "Seed1"))
def dropout(
    x: Tensor,
    *,
    keep_prob: Annotated[float, within(0, 1, ends="(]")] = 0.5,
    generator: torch.Generator | None = None,
) -> tuple[Tensor, Tensor]:
    """Takes the share to keep, not the share to drop, and also gives the mask."""
    expect_dtype(x, "x", FLOATS)
    # Drawn by shape, not like x: fusing may change the layout of x, and so the order of draws.
    draws = torch.rand(x.shape, dtype=torch.float32, device=x.device, generator=generator)
    mask = (draws < keep_prob).to(x.dtype)
    return x * mask / keep_prob, mask
