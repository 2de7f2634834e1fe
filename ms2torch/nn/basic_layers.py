"""`Dense`, `Dropout`, `Flatten`, `Identity` and `MatMul`."""

from typing import Annotated, Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.initializers import initializer, layer_defaults
from ms2torch.core.parameter import Parameter
from ms2torch.core.primitive import Primitive
from ms2torch.nn.activations import get_activation
from ms2torch.ops import generated as P
from ops_map import linear_algebra, shapes
from ops_map.signatures import PositiveInt, within

__all__ = ["Dense", "Dropout", "Flatten", "Identity", "MatMul"]


class Dense(Cell):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Any = None,
        bias_init: Any = None,
        has_bias: bool = True,
        activation: Any = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.in_channels = argument(self, "in_channels", in_channels, PositiveInt)
        self.out_channels = argument(self, "out_channels", out_channels, PositiveInt)
        self.has_bias = argument(self, "has_bias", has_bias, bool)
        weight_init, bias_init = layer_defaults(weight_init, bias_init, in_channels)
        self.weight = Parameter(initializer(weight_init, (out_channels, in_channels), dtype))
        self.bias = Parameter(initializer(bias_init, out_channels, dtype)) if has_bias else None
        activation = argument(self, "activation", activation, str | Cell | Primitive | None)
        self.activation: Any = (
            get_activation(activation) if isinstance(activation, str) else activation
        )
        self.activation_flag = self.activation is not None
        # Subclasses that write their own construct use these.
        self.matmul, self.bias_add = P.MatMul(transpose_b=True), P.BiasAdd()
        self.reshape, self.shape_op = P.Reshape(), P.Shape()

    def construct(self, x: Any) -> Any:
        x = call(linear_algebra.dense, x, self.weight, self.bias if self.has_bias else None)
        return self.activation(x) if self.activation_flag else x

    def extend_repr(self) -> str:
        text = f"input_channels={self.in_channels}, output_channels={self.out_channels}"
        return f"{text}, has_bias=True" if self.has_bias else text


class Dropout(Cell):
    """The first argument is the share to keep; `p` is the share to drop."""

    def __init__(
        self, keep_prob: float = 0.5, p: Any = None, dtype: mstype.Type = mstype.float32
    ) -> None:
        super().__init__()
        # In 1.x the second argument is the dtype, which has never had an effect.
        self.p = None if isinstance(p, mstype.Type) else p
        self.keep_prob = keep_prob
        if self.p is not None:
            keep_prob = 1.0 - argument(self, "p", p, Annotated[float, within(0, 1, ends="[)")])
        self.dropout = P.Dropout(keep_prob)

    def construct(self, x: Any) -> Any:
        if not self.training or self.keep_prob == 1 or self.p == 0:
            return x
        return self.dropout(x)[0]

    def extend_repr(self) -> str:
        return f"keep_prob={self.keep_prob}" if self.p is None else f"p={self.p}"


class Flatten(Cell):
    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim = start_dim
        self.end_dim = end_dim

    def construct(self, x: Any) -> Any:
        if (self.start_dim, self.end_dim) == (1, -1):
            return call(shapes.flatten, x)
        return call(shapes.merge_axes, x, self.start_dim, self.end_dim)


class MatMul(Cell):
    """NumPy's matmul. A vector is never transposed."""

    def __init__(self, transpose_x1: bool = False, transpose_x2: bool = False) -> None:
        super().__init__()
        self.transpose_x1 = argument(self, "transpose_x1", transpose_x1, bool)
        self.transpose_x2 = argument(self, "transpose_x2", transpose_x2, bool)

    def construct(self, x1: Any, x2: Any) -> Any:
        x1 = x1.swapaxes(-1, -2) if self.transpose_x1 and x1.ndim > 1 else x1
        x2 = x2.swapaxes(-1, -2) if self.transpose_x2 and x2.ndim > 1 else x2
        return call(linear_algebra.matmul, x1, x2)


class Identity(Cell):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__()

    def construct(self, x: Any) -> Any:
        return x
