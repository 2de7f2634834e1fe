"""The generators behind the seeded draws that are MindSpore's own."""

import torch
from torch import Tensor

from ops_map.environment import environment
from ops_map.torch_private import at_trace_time

#: C++'s minstd_rand0.
_FACTOR, _MODULUS = 16807, 2**31 - 1
_WORD = 2**32


@at_trace_time
def scrambled(seed: int) -> int:
    """The first 64 bits of Philox 4x32-10, with MindSpore's key and the seed in its counter."""
    key, words = [0x3EC8F720, 0x02461E29], [0, 0, seed % _WORD, seed // _WORD % _WORD]
    for _ in range(10):
        high0, low0 = divmod(0xD2511F53 * words[0], _WORD)
        high1, low1 = divmod(0xCD9E8D57 * words[2], _WORD)
        words = [high1 ^ words[1] ^ key[0], low1, high0 ^ words[3] ^ key[1], low0]
        key = [(key[0] + 0x9E3779B9) % _WORD, (key[1] + 0xBB67AE85) % _WORD]
    return words[1] * _WORD + words[0]


@at_trace_time
def _leap(steps: int) -> int:
    return pow(_FACTOR, steps, _MODULUS)


def standard_library_uniform(
    count: int, seed: int, device: torch.device, progress: Tensor | None = None
) -> Tensor:
    """What libstdc++'s default engine gives for `seed`, at two of its states to a number.

    `progress`, which starts at 0, keeps the place in the stream from one call to the next.
    """
    first = (seed % 2**64 % _MODULUS or 1) * _FACTOR % _MODULUS
    states = torch.full((1,), first, dtype=torch.int64, device=device)
    if progress is not None:
        states = states * (progress + 1) % _MODULUS
        progress.copy_((progress + 1) * _leap(2 * count) % _MODULUS - 1)
    leap = _FACTOR
    while states.shape[0] < 2 * count:
        states = torch.cat([states, states * leap % _MODULUS])
        leap = leap * leap % _MODULUS
    digits = (states[: 2 * count] - 1).to(environment.widest_float).reshape(count, 2)
    base = _MODULUS - 1
    return (digits[:, 0] / base + digits[:, 1]) / base
