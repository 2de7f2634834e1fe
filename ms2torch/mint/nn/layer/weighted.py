"""mint's layers that have Parameters, under torch's names for them."""

import math
from typing import Any

import torch

from ms2torch.core import dtype as mstype
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Init, Ints, Sizes
from ms2torch.core.parameter import Parameter
from ms2torch.core.random.initializers import HeUniform, Normal, Uniform, initializer
from ms2torch.core.tensor import Tensor
from ms2torch.mint.nn import functional
from ms2torch.ops import assign_add
from ops_map import collectives, process_groups
from ops_map.generations import means_old

__all__ = [
    "BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "Conv1d", "Conv2d", "Conv3d", "ConvTranspose2d",
    "Embedding", "GroupNorm", "LayerNorm", "Linear", "PReLU", "SyncBatchNorm",
]  # fmt: skip

F: Any = functional


def _parameter(
    init: Any, shape: Ints, dtype: mstype.Type | None, trained: bool = True
) -> Parameter:
    return Parameter(initializer(init, shape, dtype or mstype.float32), requires_grad=trained)


def _refill(*pairs: tuple[Parameter | None, int]) -> None:
    for parameter, value in pairs:
        if parameter is not None:
            parameter.set_data(initializer(value, parameter.shape, parameter.dtype))


class _Affine(Cell):
    def _fill(
        self, shape: tuple[int, ...], outputs: int | None, dtype: Any, *inits: object
    ) -> None:
        weight_init, bias_init = inits or (None, None)
        weight_init = HeUniform(math.sqrt(5)) if weight_init is None else weight_init
        bias_init = Uniform(math.prod(shape[1:]) ** -0.5) if bias_init is None else bias_init
        self.weight = _parameter(weight_init, shape, dtype)
        self.bias = None if outputs is None else _parameter(bias_init, outputs, dtype)

    def _scale(
        self, shape: Ints, dtype: mstype.Type | None, has_weight: bool, has_bias: bool
    ) -> None:
        self.weight = _parameter("ones", shape, dtype) if has_weight else None  # type: ignore[assignment]
        self.bias = _parameter("zeros", shape, dtype) if has_weight and has_bias else None


class Linear(_Affine):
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
        self.in_features, self.out_features, self.has_bias = in_features, out_features, bias
        outputs = out_features if bias else None
        self._fill((out_features, in_features), outputs, dtype, weight_init, bias_init)

    def construct(self, x: Tensor) -> Any:
        return F.linear(x, self.weight, self.bias)


class _Conv(_Affine):
    _rank: int
    _is_transposed = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Sizes = 1,
        padding: Any = 0,
        dilation: Any = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__()
        modes = ("zeros",) if self._is_transposed else ("zeros", "reflect", "replicate", "circular")
        if padding_mode not in modes:
            raise located(
                ValueError, f"'padding_mode' must be one of {modes}, not {padding_mode!r}."
            )
        if in_channels % groups or out_channels % groups:
            raise located(ValueError, f"the channels do not both divide into {groups} groups.")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.padding, self.dilation = [
            (size,) * self._rank if isinstance(size, int) else size
            for size in (kernel_size, stride, padding, dilation)
        ]
        if isinstance(padding, str) and padding not in ("same", "valid"):
            raise located(ValueError, f"'padding' must be 'same' or 'valid', not {padding!r}.")
        if padding == "same" and set(self.stride) != {1}:
            raise located(ValueError, f"padding='same' needs a stride of 1, not {stride}.")
        self.padding_mode, self.transposed = padding_mode, self._is_transposed
        self.output_padding: Sizes = (0,) * self._rank
        first, second = (out_channels, in_channels)[:: -1 if self._is_transposed else 1]
        shape = (first, second // groups, *self.kernel_size)
        self._fill(shape, out_channels if bias else None, dtype)

    @property
    def _reversed_padding(self) -> list[int]:
        sides = []
        for axis in reversed(range(self._rank)):
            if isinstance(self.padding, str):
                total = (
                    self.dilation[axis] * (self.kernel_size[axis] - 1) * (self.padding == "same")
                )
            else:
                total = 2 * self.padding[axis]
            sides += [total // 2, total - total // 2]
        return sides

    def construct(self, input: Any) -> Any:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._reversed_padding, self.padding_mode), 0
        convolve = getattr(self, f"conv{self._rank}d")
        return convolve(
            input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups
        )


class Conv1d(_Conv):
    _rank = 1
    conv1d = staticmethod(F.conv1d)


class Conv2d(_Conv):
    _rank = 2
    conv2d = staticmethod(F.conv2d)


class Conv3d(_Conv):
    _rank = 3
    conv3d = staticmethod(F.conv3d)


class ConvTranspose2d(_Conv):
    _rank, _is_transposed = 2, True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Any = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Any = 1,
        padding_mode: str = "zeros",
        dtype: mstype.Type | None = None,
    ) -> None:
        window = (kernel_size, stride, padding, dilation)
        super().__init__(in_channels, out_channels, *window, groups, bias, padding_mode, dtype)
        self.output_padding = (
            (output_padding,) * 2 if isinstance(output_padding, int) else output_padding
        )

    def construct(self, input: Any, output_size: Any = None) -> Any:
        extra = self.output_padding
        if output_size is not None:
            extra = [
                output_size[i] + 2 * self.padding[i] - 1 - (input.shape[i] - 1) * self.stride[i]
                - self.dilation[i] * (self.kernel_size[i] - 1)
                for i in (-2, -1)
            ]  # fmt: skip
            if not all(0 <= n < step for n, step in zip(extra, self.stride, strict=True)):
                raise located(
                    ValueError, f"an input of shape {input.shape} cannot give {output_size}."
                )
        window = (self.stride, self.padding, extra, self.groups, self.dilation)
        return F.conv_transpose2d(input, self.weight, self.bias, *window)


class _BatchNorm(_Affine):
    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__()
        self.set_train(means_old("mint_norm_mode"))
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self.dtype = dtype or mstype.float32
        self._scale(num_features, dtype, affine, affine)
        self.running_mean = self.running_var = self.num_batches_tracked = None
        if track_running_stats:
            self.running_mean = _parameter("zeros", num_features, dtype, False)
            self.running_var = _parameter("ones", num_features, dtype, False)
            self.num_batches_tracked = Parameter(Tensor(0, mstype.int64), requires_grad=False)

    def reset_running_stats(self) -> None:
        _refill((self.running_mean, 0), (self.running_var, 1), (self.num_batches_tracked, 0))

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        _refill((self.weight, 1), (self.bias, 0))

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ranks:
            raise located(
                ValueError, f"{self.cls_name} takes {self._ranks} axes, not {input.shape}."
            )

    def construct(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        momentum = self.momentum or 0.0
        if self.training and self.track_running_stats:
            count = assign_add(self.num_batches_tracked, 1)  # type: ignore[arg-type]
            momentum = 1 / float(count) if self.momentum is None else momentum
        return self._normalized(input, momentum)

    def _normalized(self, input: Tensor, momentum: float) -> Tensor:
        state = (self.running_mean, self.running_var, self.weight, self.bias)
        from_batch = self.training or not self.track_running_stats
        return F.batch_norm(input, *state, from_batch, momentum, self.eps)


class BatchNorm1d(_BatchNorm):
    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    _ranks = (5,)


def _normalize_together(
    inputs: tuple[Any, ...], running: tuple[Any, ...], eps: float, momentum: float, group: str
) -> Tensor:
    y, *statistics = call(collectives.normalize_together, *inputs, epsilon=eps, group=group)
    for kept, found in zip(running, statistics, strict=False):
        assign_add(kept, (found - kept) * momentum)
    return y


class SyncBatchNorm(_BatchNorm):
    """In training, the statistics are those of the whole group's batches."""

    _ranks = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: str | None = None,
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, dtype)
        self.process_group = process_group or process_groups.WORLD

    def _normalized(self, input: Tensor, momentum: float) -> Tensor:
        if not (self.training and torch.distributed.is_initialized()):
            return super()._normalized(input, momentum)
        running = (self.running_mean, self.running_var) if self.track_running_stats else ()
        found = (input, self.weight, self.bias)
        return _normalize_together(found, running, self.eps, momentum, self.process_group)


class _SyncBatchNorm(Cell):
    """The training step of SyncBatchNorm, which is given all its state."""

    def __init__(self, num_features: int, world_size: int, dtype: object = None) -> None:
        super().__init__()
        self.num_features, self.world_size = num_features, world_size

    def construct(
        self,
        input: Tensor,
        weight: Tensor,
        bias: Tensor,
        running_mean: Parameter | None,
        running_var: Parameter | None,
        eps: float,
        momentum: float,
        process_group: str,
        world_size: int,
    ) -> Tensor:
        running = () if running_mean is None else (running_mean, running_var)
        return _normalize_together((input, weight, bias), running, eps, momentum, process_group)


class LayerNorm(_Affine):
    def __init__(
        self,
        normalized_shape: Sizes,
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__()
        shape = (
            (normalized_shape,) if isinstance(normalized_shape, int) else tuple(normalized_shape)
        )
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        self._scale(shape, dtype, elementwise_affine, bias)

    def construct(self, input: Tensor) -> Any:
        return F.layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)


class GroupNorm(_Affine):
    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__()
        if num_channels % num_groups:
            raise located(ValueError, f"{num_channels} channels do not make {num_groups} groups.")
        self.num_groups, self.num_channels, self.eps = num_groups, num_channels, eps
        self.affine = affine
        # Without `affine` MindSpore still has both, frozen, and its checkpoints hold them.
        self.weight = _parameter("ones", num_channels, dtype, affine)
        self.bias = _parameter("zeros", num_channels, dtype, affine)

    def construct(self, input: Tensor) -> Tensor:
        return F.group_norm(input, self.num_groups, self.weight, self.bias, self.eps)


class PReLU(Cell):
    def __init__(
        self, num_parameters: int = 1, init: float = 0.25, dtype: mstype.Type | None = None
    ) -> None:
        super().__init__()
        self.num_parameters, self.init = num_parameters, init
        self.weight = _parameter(init, num_parameters, dtype)

    def construct(self, input: Tensor) -> Tensor:
        return F.prelu(input, self.weight)


class Embedding(Cell):
    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        _weight: Tensor | None = None,
        _freeze: bool = False,
        dtype: mstype.Type | None = None,
    ) -> None:
        super().__init__()
        if sparse:
            raise located(ValueError, "Embedding: 'sparse' must be False.")
        self.num_embeddings, self.embedding_dim = num_embeddings, embedding_dim
        self.padding_idx, self.max_norm, self.norm_type = padding_idx, max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.dtype = dtype or mstype.float32
        if _weight is None:
            shape = (num_embeddings, embedding_dim)
            _weight = initializer(Normal(1.0), shape, dtype or mstype.float32)
            if padding_idx is not None:
                _weight[padding_idx] = 0
        self.weight = Parameter(_weight, requires_grad=not _freeze)

    def construct(self, input: Tensor) -> Any:
        settings = (self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq)
        return F.embedding(input, self.weight, *settings)
