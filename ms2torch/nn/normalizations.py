"""Normalisation layers."""

from typing import Any, ClassVar

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.initializers import initializer
from ms2torch.core.parameter import Parameter
from ms2torch.ops import generated as P
from ops_map import normalization
from ops_map.signatures import PositiveInt, Probability

__all__ = ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "_BatchNorm"]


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
