"""Dense layers, dropouts, and layers that only change a shape."""

import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Activation, Init
from ms2torch.core.old_keywords import also
from ms2torch.core.parameter import Parameter
from ms2torch.core.random.initializers import HeUniform, Uniform, initializer, layer_defaults
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.activation import as_activation
from ms2torch.ops import generated as P
from ops_map.arrays import shapes
from ops_map.linalg import contractions, products
from ops_map.random import sampling
from ops_map.signatures import PositiveInt, Probability, whole, within

__all__ = [
    "BiDense",
    "Dense",
    "Dropout",
    "Dropout1d",
    "Dropout2d",
    "Dropout3d",
    "Flatten",
    "Identity",
    "Linear",
    "MatMul",
    "Unflatten",
]


class Dense(Cell):
    bias: Any

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        has_bias: bool = True,
        activation: Activation | None = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.in_channels = argument(self, "in_channels", in_channels, PositiveInt)
        self.out_channels = argument(self, "out_channels", out_channels, PositiveInt)
        self.has_bias = argument(self, "has_bias", has_bias, bool)
        weight_init, bias_init = layer_defaults(weight_init, bias_init, in_channels)
        self.weight = Parameter(initializer(weight_init, (out_channels, in_channels), dtype))
        self.bias = Parameter(initializer(bias_init, out_channels, dtype)) if has_bias else None
        self.activation = as_activation(self, activation)
        self.activation_flag = self.activation is not None
        # Subclasses that write their own construct use these.
        self.matmul, self.bias_add = P.MatMul(transpose_b=True), P.BiasAdd()
        self.reshape, self.shape_op = P.Reshape(), P.Shape()

    def construct(self, x: Tensor) -> Tensor:
        matmul: Any = self.matmul
        is_own = type(self.matmul) is P.MatMul and matmul.transpose_b and not matmul.transpose_a
        if not (is_own and type(self.bias_add) is P.BiasAdd):
            return self._by_rows(self._through_attributes, x)
        x = call(products.dense, x, self.weight, self.bias if self.has_bias else None)
        return self._by_rows(self.activation, x) if self.activation_flag else x

    def _by_rows(self, function: Callable[..., Any], x: Tensor) -> Tensor:
        """An activation sees a matrix, so PReLU's channels and Softmax's axis 1 are the last."""
        if x.ndim == 2:
            return function(x)
        rows = function(x.reshape((math.prod(x.shape[:-1]), x.shape[-1])))
        return rows.reshape((*x.shape[:-1], rows.shape[-1]))

    def _through_attributes(self, x: Tensor) -> Tensor:
        x = self.matmul(x, self.weight)
        x = self.bias_add(x, self.bias) if self.has_bias else x
        return self.activation(x) if self.activation_flag else x

    def extend_repr(self) -> str:
        text = f"input_channels={self.in_channels}, output_channels={self.out_channels}"
        text += ", has_bias=True" if self.has_bias else ""
        return f"{text}, activation={self.activation}" if self.activation_flag else text


class Linear(Cell):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__()
        self.in_features = argument(self, "in_features", in_features, PositiveInt)
        self.out_features = argument(self, "out_features", out_features, PositiveInt)
        self.has_bias = argument(self, "bias", bias, bool)
        dtype = dtype or mstype.float32
        weight_init = HeUniform(math.sqrt(5)) if weight_init is None else weight_init
        bias_init = Uniform(1 / math.sqrt(in_features)) if bias_init is None else bias_init
        self.weight = Parameter(initializer(weight_init, (out_features, in_features), dtype))
        self.bias = Parameter(initializer(bias_init, out_features, dtype)) if bias else None

    def construct(self, x: Tensor) -> Any:
        return call(products.dense, x, self.weight, self.bias)

    def extend_repr(self) -> str:
        text = f"input_features={self.in_features}, output_features={self.out_features}"
        return f"{text}, has_bias=True" if self.has_bias else text


class BiDense(Cell):
    def __init__(
        self,
        in1_channels: int,
        in2_channels: int,
        out_channels: int,
        weight_init: Init | None = None,
        bias_init: Init | None = None,
        has_bias: bool = True,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.in1_channels = argument(self, "in1_channels", in1_channels, PositiveInt)
        self.in2_channels = argument(self, "in2_channels", in2_channels, PositiveInt)
        self.out_channels = argument(self, "out_channels", out_channels, PositiveInt)
        self.has_bias = argument(self, "has_bias", has_bias, bool)

        def parameter(init: Any, *columns: int) -> Parameter:
            init = Uniform(1 / math.sqrt(in1_channels)) if init is None else init
            return Parameter(initializer(init, (out_channels, *columns), dtype))

        self.weight = parameter(weight_init, in1_channels, in2_channels)
        self.bias = parameter(bias_init) if has_bias else None

    def construct(self, input1: Tensor, input2: Tensor) -> Tensor:
        return call(contractions.bilinear_form, input1, input2, self.weight, self.bias)


class Dropout(Cell):
    """The first argument is the share to keep; `p` is the share to drop."""

    #: Programs for 1.x give these a strategy. A mask is drawn whole, so that has no effect.
    dropout_gen_mask, dropout_do_mask = P.DropoutGenMask(), P.DropoutDoMask()

    def __init__(
        self, keep_prob: float = 0.5, p: float | None = None, dtype: mstype.Type = mstype.float32
    ) -> None:
        super().__init__()
        # In 1.x the second argument is the dtype, which has never had an effect.
        self.p = None if isinstance(p, mstype.Type) else p
        self.keep_prob = keep_prob
        if self.p is not None:
            keep_prob = 1.0 - argument(self, "p", p, Annotated[float, within(0, 1, ends="[)")])
        self.dropout = P.Dropout(keep_prob)

    def construct(self, x: Tensor) -> Tensor:
        if not self.training or self.keep_prob == 1 or self.p == 0:
            return x
        return self.dropout(x)[0]

    def extend_repr(self) -> str:
        return f"keep_prob={self.keep_prob}" if self.p is None else f"p={self.p}"


class _ChannelDropout(Cell):
    """Drops whole channels. `p` is the share to drop."""

    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        self.p = argument(self, "p", p, Probability)
        self.keep_prob = 1.0 - p

    def _drop(self, x: Tensor) -> Any:
        raise NotImplementedError

    def construct(self, x: Tensor) -> Any:
        return self._drop(x) if self.training and self.keep_prob != 1 else x

    def extend_repr(self) -> str:
        return f"p={self.p}"


class Dropout1d(_ChannelDropout):
    def _drop(self, x: Tensor) -> Any:
        if x.ndim not in (2, 3):
            raise located(ValueError, f"Dropout1d needs 2 or 3 axes, but the input is {x.shape}.")
        images = x.reshape((-1, *x.shape[-2:], 1))
        return call(sampling.dropout_2d, images, keep_prob=self.keep_prob)[0].reshape(x.shape)


class Dropout2d(_ChannelDropout):
    def _drop(self, x: Tensor) -> Any:
        return call(sampling.dropout_2d, x, keep_prob=self.keep_prob)[0]


class Dropout3d(_ChannelDropout):
    def _drop(self, x: Tensor) -> Any:
        return call(sampling.dropout_3d, x, keep_prob=self.keep_prob)[0]


class Unflatten(Cell):
    def __init__(self, axis: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.axis = argument(self, "axis", axis, int)
        self.unflattened_size = argument(
            self, "unflattened_size", unflattened_size, Annotated[Sequence[int], whole]
        )

    def construct(self, input_x: Tensor) -> Any:
        before, after = input_x.shape[: self.axis], input_x.shape[self.axis :][1:]
        return input_x.reshape(before + self.unflattened_size + after)


class Flatten(Cell):
    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim = start_dim
        self.end_dim = end_dim

    def construct(self, x: Tensor) -> Tensor:
        if (self.start_dim, self.end_dim) == (1, -1):
            return call(shapes.flatten, x)
        return call(shapes.merge_axes, x, self.start_dim, self.end_dim)


class MatMul(Cell):
    """NumPy's matmul. A vector is never transposed."""

    def __init__(self, transpose_x1: bool = False, transpose_x2: bool = False) -> None:
        super().__init__()
        self.transpose_x1 = argument(self, "transpose_x1", transpose_x1, bool)
        self.transpose_x2 = argument(self, "transpose_x2", transpose_x2, bool)

    def construct(self, x1: Tensor, x2: Tensor) -> Tensor:
        x1 = x1.swapaxes(-1, -2) if self.transpose_x1 and x1.ndim > 1 else x1
        x2 = x2.swapaxes(-1, -2) if self.transpose_x2 and x2.ndim > 1 else x2
        return call(products.matmul, x1, x2)


class Identity(Cell):
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__()

    @also(input="x")
    def construct(self, x: Tensor) -> Tensor:
        return x
