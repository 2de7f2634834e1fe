"""RNN and GRU, their cells, and the bases that LSTM shares with them."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Ints
from ms2torch.core.parameter import Parameter, ParameterTuple
from ms2torch.core.random.initializers import Uniform, initializer
from ms2torch.core.tensor import Tensor
from ops_map.nn import stacked_rnns
from ops_map.signatures import PositiveInt, within

__all__ = ["GRU", "RNN", "GRUCell", "RNNCell", "RNNCellBase", "_RNNBase"]

_GATES = {"RNN_TANH": 1, "RNN_RELU": 1, "GRU": 3, "LSTM": 4}


def state_parts(layer: Cell, hx: Any, mode: str) -> tuple[Any, ...]:
    """`hx` as a tuple of Tensors."""
    parts = hx if mode == "LSTM" else (hx,)
    is_whole = isinstance(parts, (tuple, list)) and len(parts) == (2 if mode == "LSTM" else 1)
    if not is_whole or not all(isinstance(part, Tensor) for part in parts):
        wanted = "a pair of Tensors, (h, c)" if mode == "LSTM" else "a Tensor"
        raise located(
            TypeError, f"{layer.cls_name}: 'hx' must be {wanted}, not {type(hx).__name__}."
        )
    return tuple(parts)


def _plain_mode(layer: Cell, nonlinearity: str) -> str:
    return "RNN_" + argument(layer, "nonlinearity", nonlinearity, Literal["tanh", "relu"]).upper()


def _drawn(hidden_size: int, shape: Ints, dtype: mstype.Type) -> Tensor:
    return initializer(Uniform(1 / math.sqrt(hidden_size)), shape, dtype)


class RNNCellBase(Cell):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool,
        num_chunks: int,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.has_bias = argument(self, "has_bias", has_bias, bool)
        self.hidden_size = argument(self, "hidden_size", hidden_size, PositiveInt)
        self.input_size = argument(self, "input_size", input_size, PositiveInt)

        def parameter(*columns: int) -> Parameter:
            return Parameter(_drawn(hidden_size, (num_chunks * hidden_size, *columns), dtype))

        self.weight_ih, self.weight_hh = parameter(input_size), parameter(hidden_size)
        self.bias_ih: Any = parameter() if has_bias else None
        self.bias_hh: Any = parameter() if has_bias else None

    def reset_parameters(self, dtype: mstype.Type = mstype.float32) -> None:
        for parameter in self.get_parameters():
            parameter.set_data(_drawn(self.hidden_size, parameter.shape, dtype))

    def _step(self, mode: str, x: Tensor, hx: object) -> Any:
        biases = () if self.bias_ih is None else (self.bias_ih, self.bias_hh)
        weights = (self.weight_ih, self.weight_hh, *biases)
        return call(stacked_rnns.step, x, state_parts(self, hx, mode), weights, mode=mode)


class RNNCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        nonlinearity: str = "tanh",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, 1, dtype)
        self._mode, self.nonlinearity = _plain_mode(self, nonlinearity), nonlinearity

    def construct(self, x: Tensor, hx: Tensor | Sequence[Tensor]) -> Any:
        return self._step(self._mode, x, hx)


class GRUCell(RNNCellBase):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        has_bias: bool = True,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__(input_size, hidden_size, has_bias, 3, dtype)

    def construct(self, x: Tensor, hx: Tensor | Sequence[Tensor]) -> Any:
        return self._step("GRU", x, hx)


class _RNNBase(Cell):
    """Computes in the input's dtype on every target. On Ascend, MindSpore takes float16."""

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        has_bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self._mode = argument(self, "mode", mode, Literal["RNN_TANH", "RNN_RELU", "GRU", "LSTM"])
        self.is_lstm = self._mode == "LSTM"
        self.hidden_size = argument(self, "hidden_size", hidden_size, PositiveInt)
        self.input_size = argument(self, "input_size", input_size, PositiveInt)
        self.num_layers = argument(self, "num_layers", num_layers, PositiveInt)
        self.has_bias = argument(self, "has_bias", has_bias, bool)
        self.batch_first = argument(self, "batch_first", batch_first, bool)
        self.bidirectional = argument(self, "bidirectional", bidirectional, bool)
        self.dropout = dropout
        self._make_parameters(dtype)

    def _make_parameters(self, dtype: mstype.Type) -> None:
        argument(self, "dropout", self.dropout, Annotated[float, within(0, 1, ends="[)")])
        hidden = self.hidden_size
        suffixes = ("", "_reverse") if self.bidirectional else ("",)
        widths = {
            f"l{layer}{suffix}": len(suffixes) * hidden if layer else self.input_size
            for layer in range(self.num_layers)
            for suffix in suffixes
        }

        def parameter(name: str, *columns: int) -> Parameter:
            return Parameter(_drawn(hidden, (_GATES[self._mode] * hidden, *columns), dtype), name)

        biased = widths if self.has_bias else ()
        self.w_ih_list = ParameterTuple(parameter(f"weight_ih_{k}", widths[k]) for k in widths)
        self.w_hh_list = ParameterTuple(parameter(f"weight_hh_{k}", hidden) for k in widths)
        self.b_ih_list = ParameterTuple(parameter(f"bias_ih_{k}") for k in biased)
        self.b_hh_list = ParameterTuple(parameter(f"bias_hh_{k}") for k in biased)

    def _weights(self) -> Any:
        """In the order of torch's kernels."""
        kinds = [self.w_ih_list, self.w_hh_list]
        kinds += [self.b_ih_list, self.b_hh_list] if self.has_bias else []
        return [kind[i] for i in range(len(self.w_ih_list)) for kind in kinds]

    def construct(
        self,
        x: Tensor,
        hx: Tensor | Sequence[Tensor] | None = None,
        seq_length: Tensor | None = None,
    ) -> Any:
        found = call(
            stacked_rnns.run_stack,
            x,
            None if hx is None else state_parts(self, hx, self._mode),
            seq_length,
            self._weights(),
            mode=self._mode,
            num_layers=self.num_layers,
            bidirectional=self.bidirectional,
            batch_first=self.batch_first,
            dropout=self.dropout if self.training else 0.0,
        )
        return found[0], found[1:] if self.is_lstm else found[1]


class RNN(_RNNBase):
    """Takes the arguments of GRU, and `nonlinearity` by keyword."""

    def __init__(self, *args: Any, nonlinearity: str = "tanh", **kwargs: Any) -> None:
        super().__init__(_plain_mode(self, nonlinearity), *args, **kwargs)


class GRU(_RNNBase):
    """Takes input_size, hidden_size, num_layers, has_bias, batch_first, dropout, bidirectional and
    dtype."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)
