"""`LSTM` and `LSTMCell` as they were before MindSpore 1.6, with packed weights."""

import math
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.initializers import Uniform, initializer
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.ops import generated as P
from ops_map import recurrent
from ops_map.environment import environment
from ops_map.generations import is_before

__all__ = ["LSTM", "LSTMCell"]


class _PackedLSTM(Cell):
    """Dropout between layers is off in inference. MindSpore's GPU kernel leaves it on."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0,
        bidirectional: bool = False,
    ) -> None:
        super().__init__()
        if not is_before("lstm"):
            raise located(
                NotImplementedError,
                f"nn.{self.cls_name} is translated only as it was before MindSpore 1.6.\n"
                "Run an older program with --api 1.3, or use ops.LSTM.",
            )
        self.batch_first = argument(self, "batch_first", batch_first, bool)
        self.num_layers, self.dropout, self.bidirectional = num_layers, dropout, bidirectional
        sizes = (input_size, hidden_size, num_layers, has_bias, bidirectional)
        self.lstm, self.lstm_infer = P.LSTM(*sizes, dropout), P.LSTM(*sizes, 0.0)
        self.transpose = P.Transpose()

    def _swap_if_batch_first(self, x: Any) -> Any:
        return self.transpose(x, (1, 0, 2)) if self.batch_first else x


class LSTMCell(_PackedLSTM):
    """One layer over a whole sequence, with weights that the caller owns."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0,
        bidirectional: bool = False,
    ) -> None:
        super().__init__(input_size, hidden_size, 1, has_bias, batch_first, dropout, bidirectional)

    def construct(self, x: Any, h: Any, c: Any, w: Any) -> Any:
        y, h, c, _, state = self.lstm(self._swap_if_batch_first(x), h, c, w)
        return self._swap_if_batch_first(y), h, c, state, state


class LSTM(_PackedLSTM):
    """On the Ascend target the weights are DynamicRNN's, in float16, and otherwise ops.LSTM's."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0,
        bidirectional: bool = False,
    ) -> None:
        super().__init__(
            input_size, hidden_size, num_layers, has_bias, batch_first, dropout, bidirectional
        )
        self.is_ascend = environment.target == "Ascend"
        sides = ("fw", "bw") if bidirectional else ("fw",)
        rows = {
            f"{side}{layer}": hidden_size + (len(sides) * hidden_size if layer else input_size)
            for layer in range(num_layers)
            for side in sides
        }
        gates, uniform = 4 * hidden_size, Uniform(1 / math.sqrt(hidden_size))
        if not self.is_ascend:
            size = gates * sum(count + 2 * has_bias for count in rows.values())
            self.weight = Parameter(initializer(uniform, (size, 1, 1)), "weight")
            return
        bias_init = uniform if has_bias else "zeros"
        self.w_list = ParameterTuple(
            Parameter(initializer(uniform, (count, gates), mstype.float16), f"weight_{key}")
            for key, count in rows.items()
        )
        self.b_list = ParameterTuple(
            Parameter(initializer(bias_init, gates, mstype.float16), f"bias_{key}") for key in rows
        )

    def construct(self, x: Any, hx: Any) -> Any:
        x, (h, c) = self._swap_if_batch_first(x), hx
        if self.is_ascend:
            y, h, c = call(
                recurrent.stacked_dynamic_rnn,
                *(x, h, c, list(self.w_list), list(self.b_list)),
                bidirectional=self.bidirectional,
                dropout=self.dropout if self.training else 0,
            )
        else:
            y, h, c, _, _ = (self.lstm if self.training else self.lstm_infer)(x, h, c, self.weight)
        return self._swap_if_batch_first(y), (h, c)
