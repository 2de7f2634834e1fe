"""The LSTM and GRU whose weights are packed in one flat tensor, with gates in torch's order.

The packing depends on the target. cuDNN's, for GPU, has the input and hidden matrices of each layer
and direction in turn, and then two biases for each. oneDNN's, for CPU, has all the input matrices,
all the hidden matrices, any projections, and then one bias for each.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ops_map.assertions import assert_async
from ops_map.checks import expect_dtype, expect_rank, expect_same_dtype, expect_shape
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS
from ops_map.environment import environment
from ops_map.nn.opaque_rnns import slopes_whole
from ops_map.nn.stacked_rnns import run_stack
from ops_map.registry import primitive
from ops_map.signatures import Index, PositiveInt, Probability, Ref


class _Stack(NamedTuple):
    input_size: int
    hidden_size: int
    num_layers: int
    has_bias: bool
    bidirectional: bool
    dropout: float
    gates: int = 4
    proj_size: int = 0

    def output_size(self) -> int:
        return self.proj_size or self.hidden_size

    def directions(self) -> int:
        return 2 if self.bidirectional else 1

    def widths(self) -> list[int]:
        """The input size of each layer and direction."""
        inner = [self.output_size() * self.directions()] * (self.num_layers - 1)
        return [width for width in [self.input_size, *inner] for _ in range(self.directions())]

    def size(self, biases: int) -> int:
        rest = self.output_size() + (biases if self.has_bias else 0)
        rows = [self.gates * (width + rest) + self.proj_size for width in self.widths()]
        return self.hidden_size * sum(rows)


def _is_cudnn_packed(w: Tensor, stack: _Stack) -> bool:
    if stack.proj_size:  # Only the CPU target has projections.
        return False
    if environment.target is not None:
        return environment.target != "CPU"
    return w.is_cuda and w.numel() == stack.size(2)


def _unpack(w: Tensor, stack: _Stack, cudnn: bool) -> list[Tensor]:
    """The weights as torch lists them."""
    # nn.LSTM makes room for two biases on every target, and the CPU kernel reads the first half.
    allowed = [stack.size(2)] if cudnn else [stack.size(1), stack.size(2)]
    if w.numel() not in allowed:
        raise ValueError(
            f"'w' must hold {allowed[0]} values for the {'GPU' if cudnn else 'CPU'} target, "
            f"but has shape {tuple(w.shape)}."
        )
    gates, inputs = stack.gates * stack.hidden_size, stack.widths()
    count, hidden = len(inputs), [stack.output_size()] * len(inputs)
    widths = [n for width in inputs for n in (width, hidden[0])] if cudnn else inputs + hidden
    sizes = [gates * width for width in widths] + [stack.proj_size * stack.hidden_size] * count
    *matrices, tail = w.flatten().split([*sizes, w.numel() - sum(sizes)])
    biases = tail.reshape(tail.numel() // gates, gates)
    weights = []
    for i in range(count):
        pair = (2 * i, 2 * i + 1) if cudnn else (i, count + i)
        weights += [matrices[j].reshape(gates, -1) for j in pair]
        if stack.has_bias:
            weights += [biases[pair[0]], biases[pair[1]] if cudnn else w.new_zeros(gates)]
        if stack.proj_size:
            weights.append(matrices[2 * count + i].reshape(stack.proj_size, -1))
    return weights


def _expect_inputs(x: Tensor, states: dict[str, Tensor], w: Tensor, stack: _Stack) -> None:
    expect_rank(x, "x", 3)
    expect_dtype(x, "x", FLOATS)
    expect_shape(x, "x", (*x.shape[:2], stack.input_size))
    for name, state in states.items():
        width = stack.output_size() if name == "h" else stack.hidden_size
        expect_shape(state, name, (len(stack.widths()), x.shape[1], width))
        expect_same_dtype(x, state)
    expect_same_dtype(x, w)


def _run(
    x: Tensor, h: Tensor, c: Tensor, w: Tensor, stack: _Stack, cudnn: bool
) -> tuple[Tensor, Tensor, Tensor]:
    _expect_inputs(x, {"h": h, "c": c}, w, stack)
    weights = _unpack(w, stack, cudnn)
    # The primitive has no inference mode: its dropout is always on.
    return torch.lstm(
        x,
        (h.contiguous(), c.contiguous()),
        weights,
        stack.has_bias,
        stack.num_layers,
        float(stack.dropout),
        True,
        stack.bidirectional,
        False,
    )


def _narrowing(hidden_size: int, proj_size: int = 0, **others: Any) -> None:
    if not 0 <= proj_size < hidden_size:
        raise ValueError(f"'proj_size' must lie in [0, {hidden_size}), but is {proj_size}.")


def _repeatable(num_layers: int, dropout: float, **others: Any) -> None:
    _narrowing(**others)
    if dropout and num_layers > 1:
        raise NotImplementedError(
            f"'dropout' is {dropout}, and the forward pass's masks are not kept.\n"
            "Differentiate LSTM with GradOperation."
        )


@primitive("LSTM", check=_narrowing)
def lstm(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    w: Tensor,
    *,
    input_size: PositiveInt,
    hidden_size: PositiveInt,
    num_layers: PositiveInt,
    has_bias: bool,
    bidirectional: bool,
    dropout: Probability,
    proj_size: int = 0,
) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
    """The output, the last h and c, and two opaque buffers.

    With cuDNN's packing, the first buffer is how LSTMGradData learns `x` and hands the weights'
    gradient to LSTMGradWeight: it holds `x`, room for that gradient, and a flag that it is there.
    """
    sizes = (input_size, hidden_size, num_layers, has_bias, bidirectional)
    stack = _Stack(*sizes, dropout, proj_size=proj_size)
    cudnn = _is_cudnn_packed(w, stack)
    y, h, c = _run(x, h, c, w, stack, cudnn)
    reserve = x.new_zeros(1)
    if cudnn:
        reserve = torch.cat([x.detach().flatten(), x.new_zeros(w.numel() + 1)])
    return y, h, c, reserve.unsqueeze(1), x.new_zeros(1, 1)


def _gradients(
    inputs: tuple[Tensor, ...], seeds: tuple[Tensor, ...], stack: _Stack, cudnn: bool
) -> tuple[Tensor, ...]:
    x, h = inputs[:2]
    expect_shape(seeds[0], "dy", (*x.shape[:2], stack.output_size() * stack.directions()))
    expect_shape(seeds[1], "dhy", h.shape)
    expect_shape(seeds[2], "dcy", inputs[2].shape)
    if x.is_cuda:  # cuDNN cannot run under torch.func.
        w = inputs[3]
        _expect_inputs(x, {"h": h, "c": inputs[2]}, w, stack)
        given = [each.detach() for each in (*inputs[:3], *_unpack(w, stack, cudnn))]
        slopes = [seed.detach() for seed in seeds]
        found = slopes_whole(slopes, given, "LSTM", stack.num_layers, stack.bidirectional)
        return *found[:3], *pullback(lambda w: _unpack(w, stack, cudnn), found[3:], w)
    return pullback(lambda x, h, c, w: _run(x, h, c, w, stack, cudnn), seeds, *inputs)


@primitive("LSTMGrad", differentiable=False, check=_repeatable)
def lstm_grad(
    x: Tensor,
    hx: Tensor,
    cx: Tensor,
    w: Tensor,
    y: Tensor,
    hy: Tensor,
    cy: Tensor,
    dy: Tensor,
    dhy: Tensor,
    dcy: Tensor,
    reserve: Tensor,
    *,
    input_size: PositiveInt,
    hidden_size: PositiveInt,
    num_layers: PositiveInt,
    has_bias: bool,
    bidirectional: bool,
    dropout: Probability,
    proj_size: int = 0,
) -> tuple[Tensor, ...]:
    """The gradients for x, hx, cx and w. LSTM's results are recomputed."""
    sizes = (input_size, hidden_size, num_layers, has_bias, bidirectional)
    stack = _Stack(*sizes, dropout, proj_size=proj_size)
    return _gradients((x, hx, cx, w), (dy, dhy, dcy), stack, _is_cudnn_packed(w, stack))


def _expect_reserve(reserve: Tensor, inputs: int, stack: _Stack) -> None:
    if reserve.shape != (inputs + stack.size(2) + 1, 1):
        raise ValueError(
            f"'reserve' has shape {tuple(reserve.shape)}, so it is not from this LSTM.\n"
            "Pass the fourth result of LSTM on the GPU target, or use LSTMGrad."
        )


@primitive("LSTMGradData", differentiable=False, check=_repeatable)
def lstm_grad_data(
    y: Tensor,
    dy: Tensor,
    dhy: Tensor,
    dcy: Tensor,
    w: Tensor,
    hx: Tensor,
    cx: Tensor,
    reserve: Ref,
    state: Tensor,
    *,
    input_size: PositiveInt,
    hidden_size: PositiveInt,
    num_layers: PositiveInt,
    has_bias: bool,
    bidirectional: bool,
    dropout: Probability,
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients for x, hx and cx. Like cuDNN, it writes to `reserve` for LSTMGradWeight."""
    stack = _Stack(input_size, hidden_size, num_layers, has_bias, bidirectional, dropout)
    expect_rank(y, "y", 3)
    count = y.shape[0] * y.shape[1] * input_size
    _expect_reserve(reserve, count, stack)
    x = reserve[:count].reshape(*y.shape[:2], input_size).clone()
    dx, dh, dc, dw = _gradients((x, hx, cx, w), (dy, dhy, dcy), stack, True)
    reserve[count:, 0] = torch.cat([dw.flatten(), dw.new_ones(1)])
    return dx, dh, dc


@primitive("LSTMGradWeight", differentiable=False, check=_repeatable)
def lstm_grad_weight(
    x: Tensor,
    hx: Tensor,
    y: Tensor,
    reserve: Tensor,
    state: Tensor,
    *,
    input_size: PositiveInt,
    hidden_size: PositiveInt,
    num_layers: PositiveInt,
    has_bias: bool,
    bidirectional: bool,
    dropout: Probability,
) -> Tensor:
    """The gradient for w, which LSTMGradData has left in `reserve`."""
    stack = _Stack(input_size, hidden_size, num_layers, has_bias, bidirectional, dropout)
    _expect_reserve(reserve, x.numel(), stack)
    assert_async(reserve[-1, 0] == 1, "LSTMGradData must run on this 'reserve' first.")
    return reserve[x.numel() : -1].unsqueeze(2).clone()


@primitive("CudnnGRU")
def cudnn_gru(
    x: Tensor,
    h: Tensor,
    w: Tensor,
    *,
    input_size: PositiveInt,
    hidden_size: PositiveInt,
    num_layers: PositiveInt,
    has_bias: bool,
    bidirectional: bool,
    dropout: Probability,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The output, the last h, and two opaque buffers. The packing is cuDNN's on every target."""
    stack = _Stack(input_size, hidden_size, num_layers, has_bias, bidirectional, dropout, 3)
    _expect_inputs(x, {"h": h}, w, stack)
    settings = (has_bias, num_layers, float(dropout), True, bidirectional, False)
    y, h = torch.gru(x, h.contiguous(), _unpack(w, stack, True), *settings)
    return y, h, x.new_zeros(1, 1), x.new_zeros(1, 1)


def _up_to_lengths(
    mode: str, x: Tensor, states: dict[str, Tensor], w: Tensor, lengths: Tensor, stack: _Stack
) -> tuple[Tensor, ...]:
    _expect_inputs(x, states, w, stack)
    found = run_stack(
        *(x, list(states.values()), lengths, _unpack(w, stack, True)),
        mode=mode,
        num_layers=stack.num_layers,
        bidirectional=stack.bidirectional,
        batch_first=False,
        dropout=stack.dropout,
    )
    return *found, x.new_zeros(1, 1), x.new_zeros(1, 1)


@primitive("GRUV2")
def gru_v2(
    x: Tensor,
    h: Tensor,
    w: Tensor,
    seq_lengths: Index,
    *,
    input_size: PositiveInt,
    hidden_size: PositiveInt,
    num_layers: PositiveInt,
    has_bias: bool,
    bidirectional: bool,
    dropout: Probability,
    is_train: bool = True,
) -> tuple[Tensor, ...]:
    """CudnnGRU that stops at each sequence's length, as documented, on every target.

    MindSpore's CPU kernel ignores the lengths, and reads the weights as another kind of GRU.
    """
    sizes = (input_size, hidden_size, num_layers, has_bias, bidirectional)
    return _up_to_lengths("GRU", x, {"h": h}, w, seq_lengths, _Stack(*sizes, dropout * is_train, 3))


@primitive("LSTMV2")
def lstm_v2(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    w: Tensor,
    seq_lengths: Index,
    *,
    input_size: PositiveInt,
    hidden_size: PositiveInt,
    num_layers: PositiveInt,
    has_bias: bool,
    bidirectional: bool,
    dropout: Probability,
    is_train: bool = True,
) -> tuple[Tensor, ...]:
    """LSTM that stops at each sequence's length. The packing is cuDNN's on every target."""
    stack = _Stack(input_size, hidden_size, num_layers, has_bias, bidirectional, dropout * is_train)
    return _up_to_lengths("LSTM", x, {"h": h, "c": c}, w, seq_lengths, stack)
