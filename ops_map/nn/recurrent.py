"""Ascend's recurrent operators, which also return their gates.

An LSTM's `w` has the input's rows above the hidden state's, and its gates in the order i, j, f, o,
where j is the candidate. Any float is accepted where Ascend needs float16.
"""

from collections.abc import Sequence
from typing import Any, Literal

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS
from ops_map.registry import operation, primitive
from ops_map.signatures import Index, NonNegativeInt, Probability
from ops_map.surrogates import at_least_float32

#: Attributes that are translated for one value only.
_FIXED = {
    "cell_depth": 1,
    "use_peephole": False,
    "keep_prob": 1.0,
    "cell_clip": -1.0,
    "num_proj": 0,
    "time_major": True,
    "reset_after": True,
    "state_is_tuple": True,
}


def _only_defaults(**attributes: Any) -> None:
    for name, value in attributes.items():
        if value != _FIXED.get(name, value):
            raise NotImplementedError(f"'{name}' must be {_FIXED[name]}, but is {value}.")


def _expect_none(value: Tensor | None, name: str) -> None:
    if value is not None:
        raise ValueError(f"'{name}' must be None.\nMask the results instead.")


def _widened(*tensors: Tensor) -> list[Tensor]:
    """All in one dtype, of at least 32 bits."""
    for tensor in tensors:
        expect_dtype(tensor, "an input", FLOATS)
    dtype = at_least_float32(tensors[0]).dtype
    return [tensor.to(dtype) for tensor in tensors]


def _cast(dtype: torch.dtype, *tensors: Tensor) -> tuple[Tensor, ...]:
    return tuple([tensor.to(dtype) for tensor in tensors])


def _stacked(steps: list[tuple[Tensor, ...]]) -> list[Tensor]:
    return [torch.stack([step[i] for step in steps]) for i in range(len(steps[0]))]


def _last_step_only(states: Tensor) -> Tensor:
    """MindSpore passes on the gradient of a sequence of states only from its last step."""
    return torch.cat([states[:-1].detach(), states[-1:]])


def _previous(first: Tensor, states: Tensor) -> Tensor:
    return torch.cat([first.unsqueeze(0), states[:-1]])


def _affine_gradients(x: Tensor, dy: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients for w and b in x @ w + b."""
    x, dy = x.flatten(0, -2), dy.flatten(0, -2)
    return x.T @ dy, dy.sum(0)


def _expect_lstm(x: Tensor, h: Tensor, c: Tensor, w: Tensor, b: Tensor) -> None:
    expect_rank(h, "h", 2)
    hidden = h.shape[1]
    expect_shape(h, "h", (x.shape[-2], hidden))
    expect_shape(c, "c", h.shape)
    expect_shape(w, "w", (x.shape[-1] + hidden, 4 * hidden))
    expect_shape(b, "b", (4 * hidden,))


def _lstm_step(gates: Tensor, c: Tensor, forget_bias: float) -> tuple[Tensor, ...]:
    """h, c, i, j, f, o and tanh(c)."""
    i, j, f, o = gates.chunk(4, 1)
    i, j, f, o = i.sigmoid(), j.tanh(), (f + forget_bias).sigmoid(), o.sigmoid()
    c = f * c + i * j
    squashed = c.tanh()
    return o * squashed, c, i, j, f, o, squashed


def _lstm_step_back(c: Tensor, dh: Tensor, dc: Tensor, *saved: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients for the gates before their activations, and for the previous state `c`."""
    i, j, f, o, squashed = saved
    dc = dc + dh * o * (1 - squashed * squashed)
    parts = [
        dc * j * i * (1 - i),
        dc * i * (1 - j * j),
        dc * c * f * (1 - f),
        dh * squashed * o * (1 - o),
    ]
    return torch.cat(parts, 1), dc * f


@primitive("BasicLSTMCell", check=_only_defaults)
def basic_lstm_cell(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    w: Tensor,
    b: Tensor,
    *,
    keep_prob: Probability = 1.0,
    forget_bias: float = 1.0,
    state_is_tuple: bool = True,
    activation: Literal["tanh"] = "tanh",
) -> tuple[Tensor, ...]:
    """c, h, i, j, f, o and tanh(c). The new h is always float16."""
    expect_rank(x, "x", 2)
    _expect_lstm(x, h, c, w, b)
    dtype = c.dtype
    x, h, c, w, b = _widened(x, h, c, w, b)
    h, c, *gates = _lstm_step(torch.addmm(b, torch.cat([x, h], 1), w), c, forget_bias)
    return c.to(dtype), h.half(), *_cast(dtype, *[gate.detach() for gate in gates])


@primitive("BasicLSTMCellCStateGrad", differentiable=False)
def basic_lstm_cell_c_state_grad(
    c: Tensor,
    dht: Tensor,
    dct: Tensor,
    it: Tensor,
    jt: Tensor,
    ft: Tensor,
    ot: Tensor,
    tanhct: Tensor,
    *,
    forget_bias: float,
    activation: Literal["tanh"],
) -> tuple[Tensor, ...]:
    """The gradients for the gates and for `c`. `ft` already holds the forget bias."""
    expect_rank(c, "c", 2)
    others = {"dht": dht, "dct": dct, "it": it, "jt": jt, "ft": ft, "ot": ot, "tanhct": tanhct}
    for name, tensor in others.items():
        expect_shape(tensor, name, c.shape)
    return _cast(c.dtype, *_lstm_step_back(*_widened(c, *others.values())))


@primitive("BasicLSTMCellWeightGrad", differentiable=False)
def basic_lstm_cell_weight_grad(x: Tensor, h: Tensor, dgate: Tensor) -> tuple[Tensor, ...]:
    expect_rank(x, "x", 2)
    expect_rank(h, "h", 2)
    expect_shape(h, "h", (x.shape[0], h.shape[1]))
    expect_shape(dgate, "dgate", (x.shape[0], 4 * h.shape[1]))
    wide, h, dgate = _widened(x, h, dgate)
    return _cast(x.dtype, *_affine_gradients(torch.cat([wide, h], 1), dgate))


@primitive("BasicLSTMCellInputGrad", differentiable=False, check=_only_defaults)
def basic_lstm_cell_input_grad(
    dgate: Tensor, w: Tensor, *, keep_prob: Probability
) -> tuple[Tensor, ...]:
    expect_rank(dgate, "dgate", 2)
    expect_rank(w, "w", 2)
    expect_shape(w, "w", (w.shape[0], dgate.shape[1]))
    wide, w = _widened(dgate, w)
    hidden = dgate.shape[1] // 4
    return _cast(dgate.dtype, wide @ w[:-hidden].T, wide @ w[-hidden:].T)


@primitive("DynamicRNN", check=_only_defaults)
def dynamic_rnn(
    x: Tensor,
    w: Tensor,
    b: Tensor,
    seq_length: Tensor | None,
    init_h: Tensor,
    init_c: Tensor,
    *,
    cell_type: Literal["LSTM"] = "LSTM",
    direction: Literal["UNIDIRECTIONAL"] = "UNIDIRECTIONAL",
    cell_depth: int = 1,
    use_peephole: bool = False,
    keep_prob: float = 1.0,
    cell_clip: float = -1.0,
    num_proj: NonNegativeInt = 0,
    time_major: bool = True,
    activation: Literal["tanh"] = "tanh",
    forget_bias: float = 0.0,
    is_training: bool = True,
) -> tuple[Tensor, ...]:
    """y, h, c, i, j, f, o and tanh(c) at every step, whether or not `is_training`."""
    _expect_none(seq_length, "seq_length")
    expect_rank(x, "x", 3)
    expect_rank(init_h, "init_h", 3)
    expect_shape(init_h, "init_h", (1, *init_h.shape[1:]))
    expect_shape(init_c, "init_c", init_h.shape)
    _expect_lstm(x, init_h[0], init_c[0], w, b)
    wide, w, bias, h, c = _widened(x, w, b, init_h[0], init_c[0])
    from_input, from_hidden = w.split([x.shape[2], h.shape[1]])
    steps = []
    for gates in (wide @ from_input + bias).unbind():
        steps.append(_lstm_step(torch.addmm(gates, h, from_hidden), c, forget_bias))
        h, c = steps[-1][:2]
    y, cells, *saved = _stacked(steps)
    rest = _cast(b.dtype, _last_step_only(cells), *[tensor.detach() for tensor in saved])
    return y.to(b.dtype), _last_step_only(y).to(x.dtype), *rest


@operation("LSTM")
def stacked_dynamic_rnn(
    x: Tensor,
    h: Tensor,
    c: Tensor,
    weights: Sequence[Tensor],
    biases: Sequence[Tensor],
    *,
    bidirectional: bool,
    dropout: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """Layers of DynamicRNN in float16: the output, and each layer and direction's last h and c."""
    for name, tensor in (("x", x), ("h", h), ("c", c)):
        expect_rank(tensor, name, 3)
        expect_dtype(tensor, name, FLOATS)
    expect_shape(h, "h", (len(weights), *h.shape[1:]))
    expect_shape(c, "c", h.shape)
    sides, y = 2 if bidirectional else 1, x.half()
    ends: list[tuple[Tensor, ...]] = []
    for first in range(0, len(weights), sides):
        y = F.dropout(y, dropout) if first and dropout else y
        outputs = []
        for k in range(first, first + sides):
            start = h[k : k + 1].half(), c[k : k + 1].half()
            found = dynamic_rnn(y.flip(0) if k > first else y, weights[k], biases[k], None, *start)
            outputs.append(found[0].flip(0) if k > first else found[0])
            ends.append((found[1][-1], found[2][-1]))
        y = torch.cat(outputs, 2)
    last_h, last_c = _stacked(ends)
    return y.to(x.dtype), last_h.to(h.dtype), last_c.to(c.dtype)


@primitive("DynamicRNNGrad", differentiable=False, check=_only_defaults)
def dynamic_rnn_grad(
    x: Tensor,
    w: Tensor,
    b: Tensor,
    y: Tensor,
    init_h: Tensor,
    init_c: Tensor,
    h: Tensor,
    c: Tensor,
    dy: Tensor,
    dh: Tensor,
    dc: Tensor,
    i: Tensor,
    j: Tensor,
    f: Tensor,
    o: Tensor,
    tanhct: Tensor,
    *,
    cell_type: Literal["LSTM"] = "LSTM",
    direction: Literal["UNIDIRECTIONAL"] = "UNIDIRECTIONAL",
    cell_depth: int = 1,
    use_peephole: bool = False,
    keep_prob: float = 1.0,
    cell_clip: float = -1.0,
    num_proj: NonNegativeInt = 0,
    time_major: bool = True,
    forget_bias: float = 0.0,
) -> tuple[Tensor, ...]:
    """The gradients for w, b, x, init_h and init_c. `f` already holds the forget bias."""
    expect_rank(x, "x", 3)
    _expect_lstm(x, init_h, init_c, w, b)
    expect_shape(dh, "dh", init_h.shape)
    expect_shape(dc, "dc", init_h.shape)
    sequences = {"y": y, "h": h, "c": c, "dy": dy, "i": i, "j": j, "f": f, "o": o, "tanhct": tanhct}
    for name, tensor in sequences.items():
        expect_shape(tensor, name, (len(x), *init_h.shape))
    wide, w, h, c, dy, dh, dc, *saved = _widened(
        x, w, _previous(init_h, h), _previous(init_c, c), dy, dh, dc, i, j, f, o, tanhct
    )
    from_input, from_hidden = w.split([x.shape[2], h.shape[2]])
    steps = []
    for t in reversed(range(len(x))):
        gates, dc = _lstm_step_back(c[t], dh + dy[t], dc, *[tensor[t] for tensor in saved])
        dh = gates @ from_hidden.T
        steps.append(gates)
    gates = torch.stack(steps[::-1])
    dw, db = _affine_gradients(torch.cat([wide, h], 2), gates)
    return _cast(x.dtype, dw, db, gates @ from_input.T, dh, dc)


def _expect_gru(x: Tensor, weight_input: Tensor, weight_hidden: Tensor, init_h: Tensor) -> None:
    expect_rank(x, "x", 3)
    expect_rank(init_h, "init_h", 2)
    hidden = init_h.shape[1]
    expect_shape(init_h, "init_h", (x.shape[1], hidden))
    expect_shape(weight_input, "weight_input", (x.shape[2], 3 * hidden))
    expect_shape(weight_hidden, "weight_hidden", (hidden, 3 * hidden))


@primitive("DynamicGRUV2", check=_only_defaults)
def dynamic_gru_v2(
    x: Tensor,
    weight_input: Tensor,
    weight_hidden: Tensor,
    bias_input: Tensor | None,
    bias_hidden: Tensor | None,
    seq_length: Tensor | None,
    init_h: Tensor,
    *,
    direction: Literal["UNIDIRECTIONAL"] = "UNIDIRECTIONAL",
    cell_depth: int = 1,
    keep_prob: float = 1.0,
    cell_clip: float = -1.0,
    num_proj: NonNegativeInt = 0,
    time_major: bool = True,
    activation: Literal["tanh"] = "tanh",
    gate_order: Literal["rzh", "zrh"] = "rzh",
    reset_after: bool = True,
    is_training: bool = True,
) -> tuple[Tensor, ...]:
    """y, h, the update, reset and new gates, and the hidden state's part of the new gate."""
    _expect_none(seq_length, "seq_length")
    _expect_gru(x, weight_input, weight_hidden, init_h)
    hidden, biases = init_h.shape[1], []
    for name, bias in (("bias_input", bias_input), ("bias_hidden", bias_hidden)):
        biases.append(x.new_zeros(3 * hidden) if bias is None else bias)
        expect_shape(biases[-1], name, (3 * hidden,))
    x, weight_input, weight_hidden, h, *biases = _widened(
        x, weight_input, weight_hidden, init_h, *biases
    )
    steps: list[tuple[Tensor, ...]] = []
    for from_input in (x @ weight_input + biases[0]).unbind():
        from_hidden = torch.addmm(biases[1], h, weight_hidden)
        first, second = (from_input + from_hidden)[:, :-hidden].sigmoid().chunk(2, 1)
        reset, update = (first, second) if gate_order == "rzh" else (second, first)
        hidden_new = from_hidden[:, -hidden:]
        new = torch.tanh(from_input[:, -hidden:] + reset * hidden_new)
        h = torch.lerp(new, h, update)
        steps.append((h, update, reset, new, hidden_new))
    y, *saved = _stacked(steps)
    return _cast(init_h.dtype, y, _last_step_only(y), *[tensor.detach() for tensor in saved])


@primitive("DynamicGRUV2Grad", differentiable=False, check=_only_defaults)
def dynamic_gru_v2_grad(
    x: Tensor,
    weight_input: Tensor,
    weight_hidden: Tensor,
    y: Tensor,
    init_h: Tensor,
    h: Tensor,
    dy: Tensor,
    dh: Tensor,
    update: Tensor,
    reset: Tensor,
    new: Tensor,
    hidden_new: Tensor,
    seq_length: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    direction: Literal["UNIDIRECTIONAL"] = "UNIDIRECTIONAL",
    cell_depth: int = 1,
    keep_prob: float = 1.0,
    cell_clip: float = -1.0,
    num_proj: NonNegativeInt = 0,
    time_major: bool = True,
    gate_order: Literal["rzh", "zrh"] = "rzh",
    reset_after: bool = True,
) -> tuple[Tensor, ...]:
    """The gradients for the two weights, the two biases, x and init_h."""
    _expect_none(seq_length, "seq_length")
    _expect_none(mask, "mask")
    _expect_gru(x, weight_input, weight_hidden, init_h)
    expect_shape(dh, "dh", init_h.shape)
    saved = {"update": update, "reset": reset, "new": new, "hidden_new": hidden_new}
    for name, tensor in {"y": y, "h": h, "dy": dy, **saved}.items():
        expect_shape(tensor, name, (len(x), *init_h.shape))
    wide, weight_input, weight_hidden, h, dy, dh, update, reset, new, hidden_new = _widened(
        x, weight_input, weight_hidden, _previous(init_h, h), dy, dh, *saved.values()
    )
    steps: list[tuple[Tensor, ...]] = []
    for t in reversed(range(len(x))):
        dh = dh + dy[t]
        d_new = dh * (1 - update[t]) * (1 - new[t] * new[t])
        d_update = dh * (h[t] - new[t]) * update[t] * (1 - update[t])
        d_reset = d_new * hidden_new[t] * reset[t] * (1 - reset[t])
        pair = [d_reset, d_update] if gate_order == "rzh" else [d_update, d_reset]
        steps.append((torch.cat([*pair, d_new], 1), torch.cat([*pair, d_new * reset[t]], 1)))
        dh = dh * update[t] + steps[-1][1] @ weight_hidden.T
    d_input, d_hidden = _stacked(steps[::-1])
    dw_input, db_input = _affine_gradients(wide, d_input)
    dw_hidden, db_hidden = _affine_gradients(h, d_hidden)
    return _cast(x.dtype, dw_input, dw_hidden, db_input, db_hidden, d_input @ weight_input.T, dh)


@primitive("DiscountedReturn")
def discounted_return(
    reward: Tensor, done: Index, last_state_value: Tensor, *, gamma: Probability
) -> Tensor:
    """Time is the first axis. What follows a step that is `done` does not count towards it."""
    expect_dtype(done, "done", (torch.bool,))
    expect_shape(done, "done", reward.shape[: done.ndim])
    expect_shape(last_state_value, "last_state_value", reward.shape[1:])
    done = done.reshape(done.shape + (1,) * (reward.ndim - done.ndim))
    returns = [last_state_value]
    for step in reversed(range(len(reward))):
        returns.append(reward[step] + torch.where(done[step], 0, gamma * returns[-1]))
    return torch.stack(returns[:0:-1])
