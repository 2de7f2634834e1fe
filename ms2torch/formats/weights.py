"""What a file of weights holds, whatever its format."""

from typing import NamedTuple, TypeAlias

import numpy as np
import torch


class Int4(NamedTuple):
    """4-bit integers, two in each element of an int8 tensor."""

    packed: torch.Tensor


#: Besides tensors and text: a random state as bytes, and a map parameter as a list of arrays.
Value: TypeAlias = torch.Tensor | Int4 | str | bytes | list[np.ndarray]
Weights: TypeAlias = dict[str, Value]


def dense(tensor: torch.Tensor) -> torch.Tensor:
    """`tensor` in row-major order on the CPU, copied only if it is not so already."""
    return tensor.detach().resolve_conj().resolve_neg().cpu().contiguous()


def raw_bytes(tensor: torch.Tensor) -> memoryview:
    tensor = dense(tensor)
    # An axis of size 1 may have any stride, which a view as another dtype refuses.
    return tensor.as_strided((tensor.numel(),), (1,)).view(torch.uint8).numpy().data
