"""Normalisation layers."""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.initializers import Initializer, initializer
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.ops import generated as P
from ops_map import normalization, rescaling
from ops_map.signatures import Axes, PositiveInt, Probability, whole

__all__ = [
    "BatchNorm1d",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "InstanceNorm2d",
    "LayerNorm",
    "Norm",
    "_BatchNorm",
]


class _BatchNorm(Cell):
    """`momentum` is the share of the old statistics that is kept, the opposite of torch's."""

    _ranks: ClassVar[tuple[int, ...]] = (2, 3, 4, 5)

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.9,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        moving_mean_init: Any = "zeros",
        moving_var_init: Any = "ones",
        use_batch_statistics: bool | None = None,
        data_format: str = "NCHW",
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        self.num_features = argument(self, "num_features", num_features, PositiveInt)
        self.eps = eps
        self.momentum = 1.0 - argument(self, "momentum", momentum, Probability)
        self.use_batch_statistics = argument(
            self, "use_batch_statistics", use_batch_statistics, bool | None
        )
        self.format = "NCHW" if data_format == "NCDHW" else data_format
        self.bn_train = P.BatchNorm(True, eps, self.momentum, self.format)
        self.bn_infer = P.BatchNorm(False, eps, data_format=self.format)

        def parameter(init: Any, name: str, trained: bool) -> Parameter:
            return Parameter(initializer(init, num_features, dtype), name, trained)

        self.moving_mean = parameter(moving_mean_init, "mean", False)
        self.moving_variance = parameter(moving_var_init, "variance", False)
        self.gamma = parameter(gamma_init, "gamma", affine)
        self.beta = parameter(beta_init, "beta", affine)

    def construct(self, x: Any) -> Any:
        if x.ndim not in self._ranks:
            ranks = " or ".join(map(str, self._ranks))
            raise located(
                ValueError, f"{self.cls_name} needs {ranks} axes, but the input is {x.shape}."
            )
        inputs = (x, self.gamma, self.beta, self.moving_mean, self.moving_variance)
        from_batch = (
            self.training if self.use_batch_statistics is None else self.use_batch_statistics
        )
        settings = (self.bn_train if from_batch else self.bn_infer).attrs
        shared = {"epsilon": settings["epsilon"], "data_format": settings["data_format"]}
        if from_batch:
            momentum = settings["momentum"]
            return call(normalization.normalize_batch, *inputs, momentum=momentum, **shared)
        return call(normalization.normalize_frozen, *inputs, **shared)

    def extend_repr(self) -> str:
        return f"num_features={self.num_features}, eps={self.eps}, momentum={1 - self.momentum:g}"


class BatchNorm1d(_BatchNorm):
    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    _ranks = (5,)


class LayerNorm(Cell):
    def __init__(
        self,
        normalized_shape: Sequence[int],
        begin_norm_axis: int = -1,
        begin_params_axis: int = -1,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
        epsilon: float = 1e-7,
        dtype: mstype.Type = mstype.float32,
    ) -> None:
        super().__init__()
        shape = argument(
            self, "normalized_shape", normalized_shape, Annotated[Sequence[int], whole]
        )
        self.normalized_shape = normalized_shape
        self.begin_norm_axis, self.begin_params_axis = begin_norm_axis, begin_params_axis
        self.epsilon = epsilon
        self.gamma = Parameter(initializer(gamma_init, shape, dtype), "gamma")
        self.beta = Parameter(initializer(beta_init, shape, dtype), "beta")
        self.layer_norm = P.LayerNorm(begin_norm_axis, begin_params_axis, epsilon)

    def construct(self, input_x: Any) -> Any:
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


class InstanceNorm2d(Cell):
    """Uses each image's own statistics, in training and in inference."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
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

    def construct(self, x: Any) -> Any:
        if x.ndim != 4:
            raise located(ValueError, f"{self.cls_name} needs 4 axes, but the input is {x.shape}.")
        return self.instance_bn(x, self.gamma, self.beta, self.moving_mean, self.moving_variance)[0]

    def extend_repr(self) -> str:
        return f"num_features={self.num_features}, eps={self.eps}, momentum={self.momentum}"


class GroupNorm(Cell):
    """Without `affine`, gamma and beta still apply, as constants."""

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        gamma_init: Any = "ones",
        beta_init: Any = "zeros",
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
        self.gamma = Parameter(gamma, "gamma") if affine else gamma
        self.beta = Parameter(beta, "beta") if affine else beta

    def construct(self, x: Any) -> Any:
        inputs = (x, self.gamma, self.beta)
        return call(normalization.group_norm, *inputs, groups=self.num_groups, epsilon=self.eps)

    def extend_repr(self) -> str:
        return f"num_groups={self.num_groups}, num_channels={self.num_channels}"


class Norm(Cell):
    """The Euclidean norm over `axis`, or over everything if that is empty."""

    def __init__(self, axis: int | Sequence[int] = (), keep_dims: bool = False) -> None:
        super().__init__()
        self.axis = argument(self, "axis", axis, Axes)
        self.keep_dims = argument(self, "keep_dims", keep_dims, bool)

    def construct(self, x: Any) -> Any:
        return call(rescaling.euclidean_norm, x, axis=self.axis, keep_dims=self.keep_dims)

    def extend_repr(self) -> str:
        return f"axis={self.axis}, keep_dims={self.keep_dims}"
