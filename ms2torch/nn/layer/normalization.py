"""Normalisation layers."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Literal

import torch.distributed as dist

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.hints import Init
from ms2torch.core.parameter import Parameter
from ms2torch.core.random.initializers import Initializer, initializer
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map.generations import means_old
from ops_map.nn import batch_norm, normalization, rescaling
from ops_map.signatures import Axes, PositiveInt, Probability, whole, within

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GlobalBatchNorm",
    "GroupNorm",
    "InstanceNorm1d",
    "InstanceNorm2d",
    "InstanceNorm3d",
    "LayerNorm",
    "Norm",
    "SyncBatchNorm",
    "_BatchNorm",
]


def _give_subclasses_primitives(layer: Cell) -> None:
    """Subclasses that write their own construct use these."""
    layer.shape, layer.reshape, layer.cast = P.Shape(), P.Reshape(), P.Cast()
    layer.square, layer.sqrt = P.Square(), P.Sqrt()
    layer.reduce_mean, layer.reduce_sum = P.ReduceMean(True), P.ReduceSum(True)


class _BatchNorm(Cell):
    """`momentum` is the share of the old statistics that is kept, the opposite of torch's."""

    _ranks: tuple[int, ...] = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        moving_mean_init: Init = "zeros",
        moving_var_init: Init = "ones",
        use_batch_statistics: bool | None = None,
        data_format: str = "NCHW",
        dtype: mstype.Type = mstype.float32,
        *,
        input_dims: str | None = None,
    ) -> None:
        super().__init__()
        if input_dims is not None:  # How the subclasses of 1.x say which ranks they take.
            kind = argument(self, "input_dims", input_dims, Literal["1d", "2d", "3d", "both"])
            self._ranks = {"1d": (2,), "2d": (4,), "3d": (5,), "both": (2, 4)}[kind]
        self.num_features = argument(self, "num_features", num_features, PositiveInt)
        self.eps = eps
        self.momentum = 1.0 - argument(self, "momentum", momentum, Probability)
        if not isinstance(use_batch_statistics, bool | None):
            raise located(
                ValueError,
                f"{self.cls_name}: 'use_batch_statistics' must be a bool or None, "
                f"not {use_batch_statistics!r}.",
            )
        self.use_batch_statistics = use_batch_statistics
        self.format = "NCHW" if data_format == "NCDHW" else data_format
        self.bn_train: Any = P.BatchNorm(True, eps, self.momentum, self.format)
        self.bn_infer = P.BatchNorm(False, eps, data_format=self.format)

        def parameter(init: Any, name: str, trained: bool) -> Parameter:
            return Parameter(initializer(init, num_features, dtype), name, trained)

        self.moving_mean = parameter(moving_mean_init, "mean", False)
        self.moving_variance = parameter(moving_var_init, "variance", False)
        self.gamma = parameter(gamma_init, "gamma", affine)
        self.beta = parameter(beta_init, "beta", affine)
        self.gamma_init, self.beta_init = gamma_init, beta_init
        self.moving_mean_init, self.moving_var_init = moving_mean_init, moving_var_init
        _give_subclasses_primitives(self)

    def construct(self, x: Tensor) -> Tensor:
        if x.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise located(
                ValueError, f"{self.cls_name} needs {ranks} axes, but the input is {x.shape}."
            )
        inputs = (x, self.gamma, self.beta, self.moving_mean, self.moving_variance)
        from_batch = (
            self.training if self.use_batch_statistics is None else self.use_batch_statistics
        )
        primitive = self.bn_train if from_batch else self.bn_infer
        if type(primitive) is not P.BatchNorm or primitive.attrs["is_training"] != from_batch:
            return primitive(*inputs)[0]
        # The primitive's other four results would cost a second pass over the input.
        settings = primitive.attrs
        shared = {"epsilon": settings["epsilon"], "data_format": settings["data_format"]}
        if from_batch:
            momentum = settings["momentum"]
            return call(batch_norm.normalize_batch, *inputs, momentum=momentum, **shared)
        return call(batch_norm.normalize_frozen, *inputs, **shared)

    def extend_repr(self) -> str:
        return f"num_features={self.num_features}, eps={self.eps}, momentum={1 - self.momentum:g}"


class BatchNorm1d(_BatchNorm):
    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    _ranks = (4,)


def _of_inner(name: str) -> Any:
    return property(lambda self: getattr(self.bn2d, name))


class BatchNorm3d(Cell):
    """Takes the arguments of BatchNorm2d. Its Parameters belong to the child `bn2d`."""

    gamma, beta = _of_inner("gamma"), _of_inner("beta")
    moving_mean, moving_variance = _of_inner("moving_mean"), _of_inner("moving_variance")
    num_features, eps, momentum = _of_inner("num_features"), _of_inner("eps"), _of_inner("momentum")

    def __init__(self, *args: Any, data_format: str = "NCDHW", **kwargs: Any) -> None:
        super().__init__()
        if len(args) > 9 and isinstance(args[9], str):  # 1.x has the format where 2.x has dtype.
            args, data_format = args[:9] + args[10:], args[9]
        self.format = argument(self, "data_format", data_format, Literal["NCDHW", "NCHW"])
        if len(args) > 9:
            args = (*args[:9], "NCHW", *args[9:])
        self.bn2d = BatchNorm2d(*args, **kwargs)

    def __setstate__(self, saved: dict[str, Any]) -> None:
        if "bn2d" in saved["_cells"]:
            super().__setstate__(saved)
            return
        # It was pickled holding its Parameters itself.
        inner = BatchNorm2d.__new__(BatchNorm2d)
        inner.__setstate__(saved)
        Cell.__init__(self)
        self._cells["bn2d"], self.training = inner, inner.training

    def construct(self, x: Tensor) -> Tensor:
        if x.ndim != 5:
            raise located(ValueError, f"{self.cls_name} needs 5 axes, but the input is {x.shape}.")
        batch, channels, depth, height, width = x.shape
        return self.bn2d(x.reshape((batch, channels, depth * height, width))).reshape(x.shape)


def _process_count() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


class _SharedStatistics:
    """The `bn_train` of a layer whose batch is spread over several processes."""

    def __init__(self, epsilon: float, momentum: float, team: int) -> None:
        self.settings = {"epsilon": epsilon, "momentum": momentum}
        self.place = {"team": team, "teams": _process_count()}

    def __call__(self, *inputs: Any) -> tuple[Any]:
        normalize = batch_norm.normalize_across_processes
        return (call(normalize, *inputs, **self.settings, **self.place),)


class SyncBatchNorm(_BatchNorm):
    """Shares statistics within each list of ranks, by default among all. Every process must run
    the layer, also one that is in no list."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        moving_mean_init: Init = "zeros",
        moving_var_init: Init = "ones",
        use_batch_statistics: bool | None = None,
        process_groups: list[list[int]] | None = None,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        inits = (gamma_init, beta_init, moving_mean_init, moving_var_init)
        super().__init__(
            num_features, eps, momentum, affine, *inits, use_batch_statistics, dtype=dtype
        )
        self.process_groups = argument(self, "process_groups", process_groups, list | None)
        self.rank_size = _process_count()
        self.rank_id = dist.get_rank() if self.rank_size > 1 else 0
        groups = [list(range(self.rank_size))] if process_groups is None else process_groups
        ranks = [rank for group in groups for rank in argument(self, "process_groups", group, list)]
        if len(set(ranks)) != len(ranks) or not set(ranks) <= set(range(self.rank_size)):
            raise located(
                ValueError,
                f"{self.cls_name}: the groups {groups} must name each of the {self.rank_size} "
                "processes at most once.\nCall communication.init() before making the layer.",
            )
        self.is_global = self.rank_size > 1
        if self.is_global:
            team = next((min(group) for group in groups if self.rank_id in group), self.rank_id)
            self.bn_train = _SharedStatistics(eps, self.momentum, team)


class GlobalBatchNorm(SyncBatchNorm):
    """SyncBatchNorm with `device_num_each_group` neighbouring ranks in place of process_groups."""

    def __init__(self, *args: Any, device_num_each_group: int = 2, **kwargs: Any) -> None:
        size = args[9] if len(args) > 9 else device_num_each_group
        size = argument(self, "device_num_each_group", size, Annotated[int, within(2)])
        starts = range(0, _process_count(), size)
        groups = [list(range(start, start + size)) for start in starts]
        super().__init__(*args[:9], **kwargs, process_groups=groups)  # type: ignore[misc]


class LayerNorm(Cell):
    def __init__(
        self,
        normalized_shape: Sequence[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        epsilon: float = 1e-7,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        shape = argument(
            self, "normalized_shape", normalized_shape, Annotated[Sequence[int], whole]
        )
        if not shape:
            raise located(ValueError, f"{self.cls_name}: 'normalized_shape' is empty.")
        self.normalized_shape = normalized_shape
        self.begin_norm_axis, self.begin_params_axis = begin_norm_axis, begin_params_axis
        self.epsilon = epsilon
        self.gamma = Parameter(initializer(gamma_init, shape, dtype), "gamma")
        self.beta = Parameter(initializer(beta_init, shape, dtype), "beta")
        self.layer_norm = P.LayerNorm(begin_norm_axis, begin_params_axis, epsilon)

    def construct(self, input_x: Tensor) -> Tensor:
        if type(self.layer_norm) is not P.LayerNorm:
            return self.layer_norm(input_x, self.gamma, self.beta)[0]
        settings = self.layer_norm.attrs
        return call(
            normalization.normalize_layer,
            input_x,
            self.gamma,
            self.beta,
            begin_norm_axis=settings["begin_norm_axis"],
            begin_params_axis=settings["begin_params_axis"],
            epsilon=settings["epsilon"],
        )

    def extend_repr(self) -> str:
        return (
            f"normalized_shape={self.normalized_shape}, begin_norm_axis={self.begin_norm_axis}, "
            f"begin_params_axis={self.begin_params_axis}"
        )


class _InstanceNorm(Cell):
    """Uses each batch item's own statistics, in training and in inference."""

    _rank: ClassVar[int]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.num_features = argument(self, "num_features", num_features, PositiveInt)
        self.eps, self.momentum = eps, momentum
        self.instance_bn = P.InstanceNorm(eps, momentum)
        affine = argument(self, "affine", affine, bool)

        def parameter(init: Any, name: str, trained: bool) -> Parameter:
            argument(self, f"{name}_init", init, Tensor | float | str | Initializer)
            if isinstance(init, Tensor) and init.dtype != dtype:
                raise located(
                    TypeError, f"{self.cls_name}: '{name}_init' must be {dtype}, not {init.dtype}."
                )
            return Parameter(initializer(init, num_features, dtype), name, trained)

        self.moving_mean = parameter("zeros", "mean", False)
        self.moving_variance = parameter("ones", "variance", False)
        self.gamma = parameter(gamma_init, "gamma", affine)
        self.beta = parameter(beta_init, "beta", affine)

    def construct(self, x: Tensor) -> Tensor:
        if x.ndim != self._rank:
            raise located(
                ValueError, f"{self.cls_name} needs {self._rank} axes, but the input is {x.shape}."
            )
        return self.instance_bn(x, self.gamma, self.beta, self.moving_mean, self.moving_variance)[0]

    def extend_repr(self) -> str:
        return f"num_features={self.num_features}, eps={self.eps}, momentum={self.momentum}"


class InstanceNorm1d(_InstanceNorm):
    _rank = 3


class InstanceNorm2d(_InstanceNorm):
    _rank = 4


class InstanceNorm3d(_InstanceNorm):
    _rank = 5


class GroupNorm(Cell):
    """Without `affine`, gamma and beta still apply, and are not trained."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        gamma_init: Init = "ones",
        beta_init: Init = "zeros",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.num_groups = argument(self, "num_groups", num_groups, PositiveInt)
        self.num_channels = argument(self, "num_channels", num_channels, PositiveInt)
        if num_channels % num_groups:
            raise located(
                ValueError,
                f"{self.cls_name}: {num_channels} channels do not split into {num_groups} groups.",
            )
        self.eps = argument(self, "eps", eps, float)
        self.affine = argument(self, "affine", affine, bool)
        gamma, beta = (initializer(init, num_channels, dtype) for init in (gamma_init, beta_init))
        constant = not affine and means_old("group_norm_constants")
        self.gamma = gamma if constant else Parameter(gamma, "gamma", affine)
        self.beta = beta if constant else Parameter(beta, "beta", affine)
        _give_subclasses_primitives(self)

    def _cal_output(self, x: Tensor) -> Tensor:
        inputs = (x, self.gamma, self.beta)
        y = call(normalization.group_norm, *inputs, groups=self.num_groups, epsilon=self.eps)
        is_wider = y.itemsize > x.itemsize
        return y.astype(x.dtype) if is_wider and not means_old("group_norm_dtype") else y

    def construct(self, x: Tensor) -> Tensor:
        return self._cal_output(x)

    def extend_repr(self) -> str:
        return f"num_groups={self.num_groups}, num_channels={self.num_channels}"


class Norm(Cell):
    """The Euclidean norm over `axis`, or over everything if that is empty."""

    def __init__(self, axis: int | Sequence[int] = (), keep_dims: bool = False) -> None:
        super().__init__()
        self.axis = argument(self, "axis", axis, Axes)
        self.keep_dims = argument(self, "keep_dims", keep_dims, bool)

    def construct(self, x: Tensor) -> Tensor:
        return call(rescaling.euclidean_norm, x, axis=self.axis, keep_dims=self.keep_dims)

    def extend_repr(self) -> str:
        return f"axis={self.axis}, keep_dims={self.keep_dims}"
