"""Layers whose weights are drawn from a learned distribution on each call."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.hints import Activation, Operand, Sizes
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.nn.layer.activation import as_activation
from ms2torch.nn.layer.conv import Conv2d
from ms2torch.nn.probability.distribution.families import Normal
from ms2torch.nn.wrap.cell_wrapper import WithLossCell
from ms2torch.ops import functional as F
from ms2torch.ops import generated as P
from ms2torch.ops.functional import softplus
from ops_map.signatures import PositiveInt, non_negative

__all__ = [
    "ConvReparam",
    "DenseLocalReparam",
    "DenseReparam",
    "NormalPosterior",
    "NormalPrior",
    "WithBNNLossCell",
]

_NonNegative = Annotated[float, non_negative]


class NormalPrior(Cell):
    def __init__(
        self, dtype: mstype.Type = mstype.float32, mean: Operand = 0, std: Operand = 0.1
    ) -> None:
        super().__init__()
        self.normal = Normal(mean, std, dtype=dtype)

    def construct(self, *inputs: Any) -> Tensor:
        return self.normal(*inputs)


class NormalPosterior(Cell):
    def __init__(
        self,
        name: str,
        shape: Sequence[int],
        dtype: mstype.Type = mstype.float32,
        loc_mean: float = 0,
        loc_std: float = 0.1,
        untransformed_scale_mean: float = -5,
        untransformed_scale_std: float = 0.1,
    ) -> None:
        super().__init__()
        argument(self, "name", name, str)
        argument(self, "shape", shape, tuple | list)

        def drawn(prefix: str, mean: float, std: float) -> Tensor:
            mean = argument(self, f"{prefix}_mean", mean, float)
            std = argument(self, f"{prefix}_std", std, _NonNegative)
            return Tensor(np.random.normal(mean, std, shape), dtype)

        self.mean = Parameter(drawn("loc", loc_mean, loc_std), f"{name}_mean")
        spread = drawn("untransformed_scale", untransformed_scale_mean, untransformed_scale_std)
        self.untransformed_std = Parameter(spread, f"{name}_untransformed_std")
        self.normal = Normal()

    def std_trans(self, std_pre: Tensor) -> Tensor:
        return softplus(std_pre) + 1e-6

    def construct(self, *inputs: Any) -> Any:
        return self.normal(*inputs, mean=self.mean, sd=self.std_trans(self.untransformed_std))


class _Variational(Cell):
    has_bias: bool
    weight_posterior: Any
    bias_posterior: Any

    def _add_beliefs(self, kind: str, shape: Sequence[int], prior: Any, posterior: Any) -> None:
        prior = prior if isinstance(prior, Cell) else prior()
        posterior = posterior(shape=list(shape), name=f"bnn_{kind}")
        for role, belief in (("prior", prior), ("posterior", posterior)):
            if any(name != "normal" for name in belief.name_cells()):
                raise located(TypeError, f"the {kind}'s {role} may only hold a Cell named normal.")
            setattr(self, f"{kind}_{role}", belief)

    def compute_kl_loss(self) -> Tensor:
        """As in MindSpore, this is the divergence of the prior from the posterior."""
        total: Any = 0
        for kind in ("weight", "bias") if self.has_bias else ("weight",):
            prior, posterior = getattr(self, f"{kind}_prior"), getattr(self, f"{kind}_posterior")
            divergence = prior("kl_loss", posterior("get_dist_type"), *posterior("get_dist_args"))
            total = total + F.reduce_sum(divergence)
        return total

    def apply_variational_bias(self, inputs: Tensor) -> Any:
        return F.bias_add(inputs, self.bias_posterior("sample"))


class DenseReparam(_Variational):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        activation: Activation | None = None,
        has_bias: bool = True,
        weight_prior_fn: Callable[..., Any] = NormalPrior,
        weight_posterior_fn: Callable[..., Any] = NormalPosterior,
        bias_prior_fn: Callable[..., Any] = NormalPrior,
        bias_posterior_fn: Callable[..., Any] = NormalPosterior,
    ) -> None:
        super().__init__()
        self.in_channels = argument(self, "in_channels", in_channels, PositiveInt)
        self.out_channels = argument(self, "out_channels", out_channels, PositiveInt)
        self.has_bias = argument(self, "has_bias", has_bias, bool)
        shape = (out_channels, in_channels)
        self._add_beliefs("weight", shape, weight_prior_fn, weight_posterior_fn)
        if has_bias:
            self._add_beliefs("bias", (out_channels,), bias_prior_fn, bias_posterior_fn)
        self.activation = as_activation(self, activation or None)
        self.matmul = P.MatMul(transpose_b=True)

    def apply_variational_weight(self, inputs: Tensor) -> Tensor:
        return self.matmul(inputs, self.weight_posterior("sample"))

    def construct(self, x: Tensor) -> Tensor:
        x = self.apply_variational_weight(x)
        x = self.apply_variational_bias(x) if self.has_bias else x
        return x if self.activation is None else self.activation(x)


class DenseLocalReparam(DenseReparam):
    """Draws each output, not the weights, so that the rows of a batch are independent."""

    def apply_variational_weight(self, inputs: Tensor) -> Any:
        mean = self.matmul(inputs, self.weight_posterior("mean"))
        variance = self.matmul(F.square(inputs), F.square(self.weight_posterior("sd")))
        return mean + F.sqrt(variance) * P.StandardNormal()(mean.shape)


class ConvReparam(_Variational, Conv2d):
    """`weight` and `bias` are unused, but checkpoints list them."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        pad_mode: str = "same",
        padding: Sizes = 0,
        dilation: Sizes = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_prior_fn: Callable[..., Any] = NormalPrior,
        weight_posterior_fn: Callable[..., Any] = NormalPosterior,
        bias_prior_fn: Callable[..., Any] = NormalPrior,
        bias_posterior_fn: Callable[..., Any] = NormalPosterior,
    ) -> None:
        window = (kernel_size, stride, pad_mode, padding, dilation, group)
        Conv2d.__init__(self, in_channels, out_channels, *window, has_bias, "normal", "zeros")
        for unused in self.get_parameters():
            unused.requires_grad = False
        self._add_beliefs("weight", self.weight.shape, weight_prior_fn, weight_posterior_fn)
        if has_bias:
            self._add_beliefs("bias", (out_channels,), bias_prior_fn, bias_posterior_fn)

    def apply_variational_weight(self, inputs: Tensor) -> Any:
        return self.conv2d(inputs, self.weight_posterior("sample"))

    def construct(self, x: Tensor) -> Any:
        x = self.apply_variational_weight(x)
        return self.apply_variational_bias(x) if self.has_bias else x


class WithBNNLossCell(WithLossCell):
    def __init__(
        self,
        backbone: Cell,
        loss_fn: Callable[..., Any],
        dnn_factor: float = 1,
        bnn_factor: float = 1,
    ) -> None:
        super().__init__(backbone, loss_fn)
        self.dnn_factor = argument(self, "dnn_factor", dnn_factor, _NonNegative)
        self.bnn_factor = argument(self, "bnn_factor", bnn_factor, _NonNegative)
        self._layers = [c for _, c in backbone.cells_and_names() if isinstance(c, _Variational)]

    def construct(self, x: Tensor, label: Tensor) -> Tensor:
        divergence = sum([layer.compute_kl_loss() for layer in self._layers])
        return (
            WithLossCell.construct(self, x, label) * self.dnn_factor + divergence * self.bnn_factor
        )
