"""`Generator`, and the functions for the default one."""

from __future__ import annotations

import torch

from ms2torch.core.hardware import devices
from ms2torch.core.hardware.residence import readable
from ms2torch.core.tensor import Tensor
from ops_map.environment import current_device
from ops_map.torch_private import leave_graph

__all__ = [
    "Generator",
    "default_generator",
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "seed",
    "set_rng_state",
]


class Generator:
    """A stream of random numbers. A seed repeats it, but does not give MindSpore's draws."""

    def __init__(self) -> None:
        self._stream: torch.Generator | None = None

    def stream(self) -> torch.Generator:
        leave_graph()
        if self._stream is None:
            self._stream = torch.Generator(current_device()).manual_seed(0)
        return self._stream

    def manual_seed(self, seed: int) -> Generator:
        self.stream().manual_seed(int(seed))
        return self

    def seed(self) -> int:
        return self.stream().seed()

    def initial_seed(self) -> int:
        return self.stream().initial_seed()

    def _step(self, step: object) -> tuple[Tensor, Tensor]:
        """A seed and an offset that no other call gets, for a random primitive to draw from."""
        stream = self.stream()
        offset = torch.randint(2**62, (), generator=stream, device=stream.device)
        return Tensor(stream.initial_seed() % 2**63), Tensor(int(offset))

    def get_state(self) -> Tensor:
        return Tensor(self.stream().get_state().numpy())

    def set_state(self, state: Tensor) -> None:
        self.stream().set_state(readable(state).cpu())


class _DefaultGenerator(Generator):
    def stream(self) -> torch.Generator:
        leave_graph()
        return devices.default_generator(current_device())


default_generator = _DefaultGenerator()
manual_seed, seed = default_generator.manual_seed, default_generator.seed
get_rng_state, set_rng_state = default_generator.get_state, default_generator.set_state
initial_seed = default_generator.initial_seed
