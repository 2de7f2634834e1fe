"""`set_seed` and `get_seed`."""

import random

import numpy as np
import torch

from ms2torch.core.arguments import argument
from ops_map.signatures import NonNegativeInt

__all__ = ["get_seed", "set_seed"]

_seed: int | None = None
#: Datasets take over each new seed, even one that equals the last.
times_seeded = 0
#: The primitives behind functions that take a `seed`, so that a second call draws new values.
seeded_primitives: dict[tuple[type, int], object] = {}


def set_seed(seed: int) -> None:
    """Seed Python, NumPy and datasets, as MindSpore does, and torch. Draws are not MindSpore's."""
    remember_seed(argument("set_seed", "seed", seed, NonNegativeInt))
    seeded_primitives.clear()
    random.seed(seed)
    np.random.seed(seed % 2**32)
    torch.manual_seed(seed)


def get_seed() -> int | None:
    return _seed


def remember_seed(seed: int | None) -> None:
    global _seed, times_seeded
    _seed = seed
    times_seeded += 1
