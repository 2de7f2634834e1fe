"""The transformer's small layers, and the checks of its arguments."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter
from ms2torch.core.random.initializers import Initializer, initializer
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.activation import get_activation
from ms2torch.ops import generated as P

Check = Callable[[Any, str], object]


def _args_type_validator_check(**checks: Check) -> Callable[[Callable[..., Any]], Any]:
    def decorate(function: Callable[..., Any]) -> Any:
        @functools.wraps(function)
        def checked(*args: object, **kwargs: object) -> Any:
            given = inspect.signature(function).bind(*args, **kwargs).arguments
            given = given.get("kwargs", given)
            for name in checks.keys() & given.keys():
                checks[name](given[name], name)
            return function(*args, **kwargs)

        return checked

    return decorate


def _check_input_dtype(
    input_dtype: object, param_name: str, allow_dtypes: Sequence[object], cls_name: str
) -> None:
    if input_dtype not in allow_dtypes:
        raise located(
            TypeError, f"{cls_name}: '{param_name}' is {input_dtype}, and none of {allow_dtypes}."
        )


def _valid_type_checks(types: Sequence[type], class_name: str) -> Check:
    return lambda value, name: _check_input_dtype(type(value), name, types, class_name)


def _valid_value_checks(types: Sequence[object], class_name: str) -> Check:
    return lambda value, name: _check_input_dtype(value, name, types, class_name)


def _check_past_none_input_none(
    use_past: bool,
    param_name: str,
    func_name: str,
    default_value: object,
    is_tensor: bool,
    is_default: bool,
) -> bool:
    if not (is_tensor if use_past else is_default and not is_tensor):
        wanted = "a Tensor" if use_past else default_value
        raise located(
            TypeError, f"{func_name}: with use_past={use_past}, '{param_name}' is {wanted}."
        )
    return True


def _expect(holds: bool, owner: str, name: str, shape: Sequence[int], wanted: str) -> bool:
    if not holds:
        raise located(ValueError, f"{owner}: '{name}' has shape {shape}, but must have {wanted}.")
    return True


class _LayerInputCheck:
    @staticmethod
    def check_shape_length(
        input_shape: Sequence[int], param_name: str, func_name: str, target_len: int | list[int]
    ) -> bool:
        ranks = target_len if isinstance(target_len, list) else [target_len]
        return _expect(
            len(input_shape) in ranks, func_name, param_name, input_shape, f"{ranks} axes"
        )

    @staticmethod
    def check_shape_equal(
        input_shape: Sequence[int], param_name: str, func_name: str, target_shape: list[Any]
    ) -> bool:
        shapes = target_shape if isinstance(target_shape[0], list) else [target_shape]
        holds = list(input_shape) in shapes
        return _expect(holds, func_name, param_name, input_shape, f"one of {shapes}")

    @staticmethod
    def check_shape_value_on_axis(
        input_shape: Sequence[int], dim: int, param_name: str, cls_name: str, target_value: int
    ) -> bool:
        wanted = f"{target_value} along axis {dim}"
        return _expect(input_shape[dim] == target_value, cls_name, param_name, input_shape, wanted)

    @staticmethod
    def check_shape_equal_without_batch(
        input_shape: Sequence[int], param_name: str, func_name: str, target_shape: Sequence[int]
    ) -> bool:
        (length, width), rank = target_shape, len(input_shape)
        is_whole = rank == 3 or (rank == 2 and input_shape[0] % length == 0)
        holds = is_whole and input_shape[0] > 0 and input_shape[-1] == width
        return _expect(holds, func_name, param_name, input_shape, f"batches of {target_shape}")


class _LayerNorm(Cell):
    def __init__(
        self,
        normalized_shape: Sequence[int],
        eps: float = 1e-5,
        param_init_type: mstype.Type = mstype.float32,
        is_self_defined: bool = False,
    ) -> None:
        super().__init__()
        self.layer_norm = P.LayerNorm(begin_norm_axis=-1, begin_params_axis=-1, epsilon=eps)
        self.gamma = Parameter(initializer("ones", normalized_shape, param_init_type), "gamma")
        self.beta = Parameter(initializer("zeros", normalized_shape, param_init_type), "beta")

    def construct(self, x: Tensor) -> Tensor:
        return self.layer_norm(x, self.gamma, self.beta)[0]

    def shard(self, *strategies: object, **named: object) -> "_LayerNorm":
        return self


class _Linear(Cell):
    """With several experts, the rows of each outer batch are shared out among them in order."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        weight_init: str | Tensor | Initializer = "normal",
        bias_init: str | Tensor | Initializer = "zeros",
        has_bias: bool = True,
        activation: str | type[Cell] | None = None,
        transpose_b: bool = True,
        expert_num: int = 1,
        outer_batch: int = 1,
        expert_group_size: int | None = None,
        param_init_type: mstype.Type = mstype.float32,
        compute_dtype: mstype.Type = mstype.float16,
    ) -> None:
        super().__init__()
        matrix = (out_channels, in_channels) if transpose_b else (in_channels, out_channels)
        experts = (expert_num,) * (expert_num > 1)
        self.weight = Parameter(
            initializer(weight_init, experts + matrix, param_init_type), "weight"
        )
        shape = (1, expert_num, 1, out_channels) if experts else (out_channels,)
        self.bias = (
            Parameter(initializer(bias_init, shape, param_init_type), "bias") if has_bias else None
        )
        self.activation = activation() if callable(activation) else get_activation(activation)
        self.rows = (outer_batch, *experts, -1, in_channels) if experts else (-1, in_channels)
        self.transpose_b, self.dtype = transpose_b, compute_dtype
        self.matmul = P.BatchMatMul(False, transpose_b) if experts else P.MatMul(False, transpose_b)

    def construct(self, x: Tensor) -> Tensor:
        weight = self.weight.astype(self.dtype)
        y = self.matmul(x.astype(self.dtype).reshape(self.rows), weight)
        y = y if self.bias is None else y + self.bias.astype(self.dtype)
        y = y if self.activation is None else self.activation(y)
        return y.reshape(*x.shape[:-1], -1)

    def shard(  # type: ignore[override]
        self, strategy_matmul: Any, strategy_bias: Any = None, strategy_activation: Any = None
    ) -> "_Linear":
        """The bias and the activation are cut as the product leaves them."""
        self.matmul.shard(strategy_matmul)
        return self
