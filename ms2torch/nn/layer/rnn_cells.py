"""One step of each recurrent cell as a function, which libraries import to build their own."""

from collections.abc import Sequence

from ms2torch.core.dispatch import call
from ms2torch.core.tensor import Tensor
from ops_map.nn.stacked_rnns import step


def _weights(*given: Tensor | None) -> list[Tensor]:
    return [weight for weight in given if weight is not None]


def _rnn_tanh_cell(
    inputs: Tensor,
    hidden: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
) -> Tensor:
    return call(step, inputs, (hidden,), _weights(w_ih, w_hh, b_ih, b_hh), mode="RNN_TANH")


def _rnn_relu_cell(
    inputs: Tensor,
    hidden: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
) -> Tensor:
    return call(step, inputs, (hidden,), _weights(w_ih, w_hh, b_ih, b_hh), mode="RNN_RELU")


def _gru_cell(
    inputs: Tensor,
    hidden: Tensor,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
) -> Tensor:
    return call(step, inputs, (hidden,), _weights(w_ih, w_hh, b_ih, b_hh), mode="GRU")


def _lstm_cell(
    inputs: Tensor,
    hidden: Sequence[Tensor],
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Tensor | None,
    b_hh: Tensor | None,
) -> tuple[Tensor, Tensor]:
    return call(step, inputs, tuple(hidden), _weights(w_ih, w_hh, b_ih, b_hh), mode="LSTM")
