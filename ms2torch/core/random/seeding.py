"""`set_seed` and `get_seed`, and the streams of draws that other seeds start."""

import random
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.state import state
from ops_map.environment import current_device
from ops_map.signatures import NonNegativeInt
from ops_map.torch_private import leave_graph

if TYPE_CHECKING:
    from ms2torch.core.random.generators import Generator

__all__ = ["get_seed", "set_seed"]

Streams = dict[tuple[torch.device, tuple[int, ...]], torch.Generator]

_seed: int | None = None
#: Datasets take over each new seed, even one that equals the last.
times_seeded = 0
#: The primitives behind functions that take a `seed`, so that a second call draws new values.
seeded_primitives: dict[tuple[object, ...], Any] = {}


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


def stream_of(generator: "Generator | None") -> torch.Generator | None:
    if generator is not None and not hasattr(generator, "stream"):
        raise located(TypeError, f"'generator' must be a mindspore.Generator, not {generator!r}.")
    return None if generator is None else generator.stream()


def stream_in(streams: Streams, seeds: tuple[int, ...]) -> torch.Generator:
    """The stream of these seeds on the current device, which `streams` keeps."""
    leave_graph()
    device = current_device()
    if (device, seeds) not in streams:
        streams[device, seeds] = torch.Generator(device).manual_seed(hash(seeds) % 2**63)
    generator = streams[device, seeds]
    if state.tape is not None and state.tape.draws is not None:
        state.tape.draws.append((generator, generator.get_state()))
    return generator


def stream_for(method: str, seed: int | None) -> torch.Generator | None:
    """For a method's `seed`. Unlike a primitive's, 0 is a seed too."""
    if seed is None:
        return None
    leave_graph()
    seed = argument(method, "seed", seed, NonNegativeInt)
    return stream_in(seeded_primitives.setdefault((method, seed), {}), (seed, 1))
