"""A recurrent kernel as one operation of a graph. torch would unroll it, step by step.

The gradient runs the forward pass again, and has no derivative of its own.
"""

import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import Tensor

from ops_map.torch_private import at_trace_time, recording_in_kernel

# A MindSpore layer has its weights apart, and no `flatten_parameters` to call.
warnings.filterwarnings("ignore", "RNN module weights are not", module="ops_map|<string>")

KERNELS: dict[str, Any] = {
    "RNN_TANH": torch.rnn_tanh,
    "RNN_RELU": torch.rnn_relu,
    "GRU": torch.gru,
    "LSTM": torch.lstm,
}


def run(inputs: Sequence[Tensor], mode: str, layers: int, bidirectional: bool) -> list[Tensor]:
    """From the input, the state and the weights: the output and the last state."""
    x, *rest = inputs
    parts = 2 if mode == "LSTM" else 1
    state, weights = [part.contiguous() for part in rest[:parts]], rest[parts:]
    has_bias = len(weights) >= 4 * len(state[0])
    start = state if mode == "LSTM" else state[0]
    # cuDNN has a gradient only in training, which with no dropout changes nothing else.
    return list(KERNELS[mode](x, start, weights, has_bias, layers, 0.0, True, bidirectional, False))


def _forward(inputs: list[Tensor], mode: str, layers: int, bidirectional: bool) -> list[Tensor]:
    results = run(inputs, mode, layers, bidirectional)
    return [result.clone(memory_format=torch.contiguous_format) for result in results]


def _results(inputs: list[Tensor], mode: str, layers: int, bidirectional: bool) -> list[Tensor]:
    x, *state = inputs[: 3 if mode == "LSTM" else 2]
    width = state[0].shape[2] * (1 + bidirectional)
    return [x.new_empty((*x.shape[:2], width)), *[part.new_empty(part.shape) for part in state]]


def _backward(
    slopes: list[Tensor], inputs: list[Tensor], mode: str, layers: int, bidirectional: bool
) -> list[Tensor]:
    with recording_in_kernel():
        leaves = [each.detach().requires_grad_() for each in inputs]
        found = torch.autograd.grad(run(leaves, mode, layers, bidirectional), leaves, slopes)
    return [each.clone(memory_format=torch.contiguous_format) for each in found]


def _keep(ctx: Any, inputs: Sequence[Any], output: object) -> None:
    ctx.save_for_backward(*inputs[0])
    ctx.settings = inputs[1:]


@cache
def _define() -> None:
    forward = torch.library.custom_op("ms2torch::rnn", _forward, mutates_args=())
    backward = torch.library.custom_op("ms2torch::rnn_backward", _backward, mutates_args=())
    forward.register_fake(_results)
    backward.register_fake(lambda _, inputs, *rest: [x.new_empty(x.shape) for x in inputs])
    forward.register_autograd(
        lambda ctx, dy: (backward(dy, [*ctx.saved_tensors], *ctx.settings), None, None, None),
        setup_context=_keep,
    )


@at_trace_time
def _prepare() -> None:
    _define()


def slopes_whole(
    slopes: list[Tensor], inputs: list[Tensor], mode: str, layers: int, bidirectional: bool
) -> list[Tensor]:
    """The gradients for the inputs of `run`, from those of its results."""
    _prepare()
    return torch.ops.ms2torch.rnn_backward(slopes, inputs, mode, layers, bidirectional)


def run_whole(inputs: list[Tensor], mode: str, layers: int, bidirectional: bool) -> list[Tensor]:
    _prepare()
    return torch.ops.ms2torch.rnn(inputs, mode, layers, bidirectional)
