"""`LSTM` and `LSTMCell`, which before MindSpore 1.6 had packed weights."""

import math
from collections.abc import Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.core.random.initializers import Uniform, initializer
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.rnns import RNNCellBase, _RNNBase, state_parts
from ms2torch.ops import generated as P
from ops_map.environment import environment
from ops_map.generations import means_old
from ops_map.nn import recurrent

__all__ = ["LSTM", "LSTMCell"]


def _time_first(layer: Any, x: Tensor) -> Tensor:
    return layer.transpose(x, (1, 0, 2)) if layer.batch_first else x


def _later_form_only(what: str) -> Exception:
    return located(
        NotImplementedError,
        f"{what} needs the weights that this layer has from MindSpore 1.6 on.\n"
        "Run the program with a later --api.",
    )


class LSTMCell(RNNCellBase):
    """Called with (x, (h, c)), it takes one step with its own weights.

    Called with (x, h, c, w), as before 1.6, it runs over a whole sequence with the caller's. In
    those releases, or given one of their options, it has no weights of its own.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        batch_first: bool | None = None,
        dropout: float | None = None,
        bidirectional: bool | None = None,
        dtype: mstype.Type | None = None,
    ) -> None:
        if isinstance(batch_first, mstype.Type):  # 2.x has the dtype in this place.
            batch_first, dtype = None, batch_first
        has_old_options = (batch_first, dropout, bidirectional) != (None, None, None)
        if has_old_options or (dtype is None and means_old("lstm")):
            Cell.__init__(self)
        else:
            super().__init__(input_size, hidden_size, has_bias, 4, dtype or mstype.float32)
        self.batch_first = bool(argument(self, "batch_first", batch_first, bool | None))
        self.dropout = 0.0 if dropout is None else dropout
        self.bidirectional = False if bidirectional is None else bidirectional
        self.lstm = P.LSTM(input_size, hidden_size, 1, has_bias, self.bidirectional, self.dropout)
        self.transpose = P.Transpose()

    def construct(
        self, x: Tensor, hx: Any = None, c: Any = None, w: Any = None, *, h: Any = None
    ) -> Any:
        if c is None and w is None:
            if not hasattr(self, "weight_ih"):
                raise _later_form_only("LSTMCell: a call with (x, (h, c))")
            return self._step("LSTM", x, hx)
        y, h, c, _, state = self.lstm(_time_first(self, x), hx if h is None else h, c, w)
        return _time_first(self, y), h, c, state, state


class LSTM(_RNNBase):
    """Takes the arguments of GRU.

    Before 1.6 the weights are those of ops.LSTM, or on the Ascend target DynamicRNN's, in float16.
    Dropout between layers is off in inference; those releases' GPU kernel leaves it on.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)

    def _make_parameters(self, dtype: mstype.Type) -> None:
        if not means_old("lstm"):
            super()._make_parameters(dtype)
            return
        hidden = self.hidden_size
        sizes = (self.input_size, hidden, self.num_layers, self.has_bias, self.bidirectional)
        self.lstm, self.lstm_infer = P.LSTM(*sizes, self.dropout), P.LSTM(*sizes, 0.0)
        self.transpose = P.Transpose()
        self.is_ascend = environment.target == "Ascend"
        sides = ("fw", "bw") if self.bidirectional else ("fw",)
        rows = {
            f"{side}{layer}": hidden + (len(sides) * hidden if layer else self.input_size)
            for layer in range(self.num_layers)
            for side in sides
        }
        gates, uniform = 4 * hidden, Uniform(1 / math.sqrt(hidden))
        if not self.is_ascend:
            size = gates * sum(count + 2 * self.has_bias for count in rows.values())
            self.weight = Parameter(initializer(uniform, (size, 1, 1), dtype), "weight")
            return
        bias_init = uniform if self.has_bias else "zeros"
        self.w_list = ParameterTuple(
            Parameter(initializer(uniform, (count, gates), mstype.float16), f"weight_{key}")
            for key, count in rows.items()
        )
        self.b_list = ParameterTuple(
            Parameter(initializer(bias_init, gates, mstype.float16), f"bias_{key}") for key in rows
        )

    def construct(
        self,
        x: Tensor,
        hx: Tensor | Sequence[Tensor] | None = None,
        seq_length: Tensor | None = None,
    ) -> Any:
        if hasattr(self, "w_ih_list"):
            return super().construct(x, hx, seq_length)
        if seq_length is not None:
            raise _later_form_only("LSTM: 'seq_length'")
        x = _time_first(self, x)
        if hx is None:
            count = self.num_layers * (2 if self.bidirectional else 1)
            hx = (P.Zeros()((count, x.shape[1], self.hidden_size), x.dtype),) * 2
        h, c = state_parts(self, hx, "LSTM")
        if self.is_ascend:
            y, h, c = call(
                recurrent.stacked_dynamic_rnn,
                *(x, h, c, list(self.w_list), list(self.b_list)),
                bidirectional=self.bidirectional,
                dropout=self.dropout if self.training else 0,
            )
        else:
            y, h, c, _, _ = (self.lstm if self.training else self.lstm_infer)(x, h, c, self.weight)
        return _time_first(self, y), (h, c)
