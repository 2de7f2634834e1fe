"""Sums of products of integers, for which accelerators have no kernels."""

import itertools
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from ops_map.dtypes import is_inexact, widen
from ops_map.environment import environment

#: float64 holds every integer of this many bits.
_EXACT_BITS = 53
#: With more products of digits than this, the host is the quicker.
_MOST_PRODUCTS = 64


def multilinear(function: Callable[..., Tensor], operands: Sequence[Tensor], terms: int) -> Tensor:
    """`function`, which is linear in each operand and sums at most `terms` products in an element.

    An accelerator splits integers into digits that are short enough for float64 to multiply and sum
    exactly. The result wraps round, as on a CPU.
    """
    dtype = operands[0].dtype
    if is_inexact(dtype) or any(x.dtype != dtype for x in operands):
        return function(*operands)
    if operands[0].is_cpu:
        wide = [x.long() if dtype == torch.bool else widen(x, modular=True) for x in operands]
        return function(*wide).to(dtype)
    width = 1 if dtype == torch.bool else 8 * operands[0].itemsize
    bits = min((_EXACT_BITS - _bit_length(terms)) // len(operands), width)
    count = -(-width // max(bits, 1))
    if (
        environment.widest_float != torch.float64
        or bits < 1
        or count ** len(operands) > _MOST_PRODUCTS
    ):
        return multilinear(function, [x.cpu() for x in operands], terms).to(operands[0].device)
    digits = [
        [((x.long() >> bits * place) & ((1 << bits) - 1)).double() for place in range(count)]
        for x in operands
    ]
    total = function(*[own[0] for own in digits]).long()
    for places in itertools.product(range(count), repeat=len(operands)):
        if 0 < bits * sum(places) < width:
            part = function(*[own[place] for own, place in zip(digits, places, strict=True)])
            total = total + (part.long() << bits * sum(places))
    return total.to(dtype)


def _bit_length(count: int) -> int:
    """In steps of four, so that a size that varies needs few graphs."""
    bits = 4
    while count >= 1 << bits:
        bits += 4
    return bits


def einsum_terms(equation: str, operands: Sequence[Tensor]) -> int:
    """No fewer than the products that are summed in one element of the result."""
    given, _, kept = equation.replace(" ", "").partition("->")
    sizes: dict[str, int] = {}
    unnamed = 1
    for labels, x in zip(given.split(","), operands, strict=False):
        front, _, back = labels.partition("...")
        pairs = [*zip(front, x.shape, strict=False), *zip(back[::-1], x.shape[::-1], strict=False)]
        for label, size in pairs:
            sizes[label] = max(size, sizes.get(label, 1))
        unnamed *= math.prod(x.shape[len(front) : x.ndim - len(back)])
    named = math.prod([size for label, size in sizes.items() if label not in kept])
    return named if "..." in kept else named * unnamed
