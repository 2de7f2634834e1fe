"""RNN, GRU and LSTM with a matrix for the input and one for the state, on torch's fused kernels.

A state is a tuple: (h,), or (h, c) for an LSTM. The weights of one layer and direction are
(input matrix, state matrix), followed by their two biases if there are any.
"""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.compiler import is_dynamo_compiling

from ops_map.arrays.rearranging import reverse_sequence
from ops_map.checks import expect_dtype, expect_rank, expect_same_dtype, expect_shape
from ops_map.dtypes import FLOATS, INTEGERS
from ops_map.nn import opaque_rnns
from ops_map.registry import operation
from ops_map.signatures import Index
from ops_map.torch_private import is_exporting

_STEP_KERNELS: dict[str, Any] = {
    "RNN_TANH": torch.rnn_tanh_cell,
    "RNN_RELU": torch.rnn_relu_cell,
    "GRU": torch.gru_cell,
    "LSTM": torch.lstm_cell,
}
#: Its sigmoid is exactly 1 in every float dtype, and float16 can hold it.
_SATURATED = 1e4
#: A graph unrolls a sequence of up to this many steps.
_MOST_UNROLLED = 16
#: Whether a fused graph can keep oneDNN's LSTM, whose gradient was wrong there before.
_KEEPS_LSTM = torch.__version__ >= "2.13"


def _expect_state(x: Tensor, state: Sequence[Tensor], shape: Sequence[int]) -> None:
    for part in state:
        expect_same_dtype(x, part)
        expect_shape(part, "hx", shape)


@operation("Recurrent cell")
def step(x: Tensor, state: Sequence[Tensor], weights: Sequence[Tensor], *, mode: str) -> Any:
    """The next state: a tensor, or the pair (h, c) of an LSTM."""
    expect_rank(x, "x", 2)
    expect_dtype(x, "x", FLOATS)
    expect_same_dtype(x, weights[0])
    expect_shape(x, "x", (x.shape[0], weights[0].shape[1]))
    _expect_state(x, state, (x.shape[0], weights[1].shape[1]))
    return _STEP_KERNELS[mode](x, state if mode == "LSTM" else state[0], *weights)


def _would_unroll(mode: str, x: Tensor) -> bool:
    """An exported program, and a graph for an NPU, may hold only torch's own operations."""
    is_kept = _KEEPS_LSTM and mode == "LSTM" and x.is_cpu and x.dtype == torch.float32
    return (x.is_cpu or x.is_cuda) and not is_kept and not is_exporting()


def _fused(
    mode: str, x: Tensor, state: Any, weights: Any, layers: int = 1, bidirectional: bool = False
) -> tuple[Tensor, ...]:
    """The output and the last state."""
    is_whole = is_dynamo_compiling() and len(x) > _MOST_UNROLLED and _would_unroll(mode, x)
    kernel = opaque_rnns.run_whole if is_whole else opaque_rnns.run
    return tuple(kernel([x, *state, *weights], mode, layers, bidirectional))


def _up_to_lengths(
    mode: str, x: Tensor, state: Any, weights: Any, lengths: Tensor
) -> tuple[Tensor, ...]:
    """One layer, forwards, that stops at each sequence's length.

    torch's packed sequences would read the lengths back from the device, which ends a graph.
    """
    padded = (torch.arange(len(x), device=x.device).unsqueeze(1) >= lengths).unsqueeze(2)
    x = x.masked_fill(padded, 0)
    if mode == "LSTM":
        # The kernel gives only the last c. One more input, which is 1 on padding, shuts the input
        # gate and opens the forget gate there, so that c keeps its value to the end.
        opening = x.new_full((state[0].shape[-1], 1), _SATURATED)
        column = F.pad(torch.cat([-opening, opening]), (0, 0, 0, 2 * len(opening)))
        x = torch.cat([x, padded.to(x.dtype)], 2)
        weights = [torch.cat([weights[0], column], 1), *weights[1:]]
    y, _, *cell = _fused(mode, x, state, weights)
    ends = lengths.reshape(1, -1, 1).expand(state[0].shape)
    return y.masked_fill(padded, 0), torch.cat([state[0], y]).gather(0, ends), *cell


def _layer_up_to_lengths(
    mode: str, x: Tensor, state: Any, weights: Any, lengths: Tensor
) -> tuple[Tensor, ...]:
    """One layer in one direction, or in both if `state` is that of two."""
    if len(state[0]) == 1:
        return _up_to_lengths(mode, x, state, weights, lengths)

    def reverse(x: Tensor) -> Tensor:
        return reverse_sequence(x, lengths, seq_dim=0, batch_dim=1)

    half = len(weights) // 2
    ahead, *ends = _up_to_lengths(mode, x, [s[:1] for s in state], weights[:half], lengths)
    back, *starts = _up_to_lengths(
        mode, reverse(x), [s[1:] for s in state], weights[half:], lengths
    )
    last = [torch.cat(pair) for pair in zip(ends, starts, strict=True)]
    return torch.cat([ahead, reverse(back)], 2), *last


@operation("Recurrent layer")
def run_stack(
    x: Tensor,
    state: Sequence[Tensor] | None,
    seq_length: Index | None,
    weights: Sequence[Tensor],
    *,
    mode: str,
    num_layers: int,
    bidirectional: bool,
    batch_first: bool,
    dropout: float,
) -> tuple[Tensor, ...]:
    """The output, which is zeros past a sequence's length, and then the parts of the last state."""
    expect_rank(x, "x", 3)
    expect_dtype(x, "x", FLOATS)
    expect_shape(x, "x", (*x.shape[:2], weights[0].shape[1]))
    x = x.transpose(0, 1) if batch_first else x
    sides = 2 if bidirectional else 1
    shape = (num_layers * sides, x.shape[1], weights[1].shape[1])
    if state is None:
        state = [x.new_zeros(shape)] * (2 if mode == "LSTM" else 1)
    _expect_state(x, state, shape)
    weights = [weight.to(x.dtype) for weight in weights]
    if seq_length is None and not dropout:
        x, *last = _fused(mode, x, state, weights, num_layers, bidirectional)
        return x.transpose(0, 1) if batch_first else x, *last
    if seq_length is not None:
        expect_dtype(seq_length, "seq_length", INTEGERS)
        expect_shape(seq_length, "seq_length", x.shape[1:2])
        seq_length = seq_length.to(torch.int64).clamp(0, len(x))
    each, ends = len(weights) // num_layers, []
    for layer in range(num_layers):
        # Between layers, and not in the kernel, so that it draws as every other dropout does.
        x = F.dropout(x, dropout) if layer and dropout else x
        own = weights[layer * each : (layer + 1) * each]
        start = [part[layer * sides : (layer + 1) * sides] for part in state]
        if seq_length is None:
            x, *last = _fused(mode, x, start, own, 1, bidirectional)
        else:
            x, *last = _layer_up_to_lengths(mode, x, start, own, seq_length)
        ends.append(last)
    last = [torch.cat(parts) for parts in zip(*ends, strict=True)]
    return x.transpose(0, 1) if batch_first else x, *last
