"""The random numbers of transforms. A pipeline seeds them row by row, so that a row's result does
not depend on the worker that made it."""

import os
import random
import threading

import numpy as np
import torch

from ms2torch.dataset import config


class _Draws(threading.local):
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self.of_row = random.Random()
        self.in_row = False
        #: For transforms that the program calls itself.
        self.outside = random.Random()
        self.seed_version = 0


_draws = _Draws()
if hasattr(os, "register_at_fork"):
    # As with `random`, the children of a program's own process pool must not all draw alike.
    os.register_at_fork(after_in_child=lambda: _draws.outside.seed())


def generator() -> random.Random:
    if _draws.in_row:
        return _draws.of_row
    if _draws.seed_version != config.seed_version():
        _draws.seed_version = config.seed_version()
        _draws.outside.seed(config.chosen_seed())
    return _draws.outside


def array_generator() -> np.random.Generator:
    return np.random.default_rng(generator().getrandbits(64))


def chance(probability: float) -> bool:
    return generator().random() < probability


def enter_row(seed: int) -> None:
    _draws.of_row.seed(seed)
    _draws.in_row = True


def leave_row() -> None:
    _draws.in_row = False


def seed_globals(seed: int) -> None:
    """For the program's own code in a worker process, whose generators are the worker's alone."""
    random.seed(seed)
    seed = random.getrandbits(32)
    np.random.seed(seed)
    torch.default_generator.manual_seed(seed)


def globals_state() -> tuple[object, ...]:
    """A value that changes with each draw from Python's, NumPy's or torch's global generator."""
    legacy = np.random.get_state()
    torch_state = torch.get_rng_state().numpy().tobytes()
    return random.getstate(), legacy[1].tobytes(), legacy[2:], torch_state  # type: ignore[index]
