"""`set_seed` and `get_seed`."""

import numpy as np
import torch

from ms2torch.core.arguments import argument
from ops_map.signatures import NonNegativeInt

__all__ = ["get_seed", "set_seed"]

_seed: int | None = None
#: The primitives behind functions that take a `seed`, so that a second call draws new values.
seeded_primitives: dict[tuple[type, int], object] = {}


def set_seed(seed: int) -> None:
    """Seed NumPy, as MindSpore does, and torch. Draws repeat, but are not MindSpore's draws."""
    remember_seed(argument("set_seed", "seed", seed, NonNegativeInt))
    seeded_primitives.clear()
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)


def get_seed() -> int | None:
    return _seed


def remember_seed(seed: int | None) -> None:
    global _seed
    _seed = seed
