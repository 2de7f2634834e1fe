"""Layers whose weights are drawn from a learned distribution on each call."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from ms2torch.core import dtype as mstype
from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.errors import located
from ms2torch.core.parameter import Parameter
from ms2torch.core.tensor import Tensor
from ms2torch.nn.activations import as_activation
from ms2torch.nn.chance.families import Normal
from ms2torch.nn.convolutions import Conv2d
from ms2torch.nn.training import WithLossCell
from ms2torch.ops import functions as F
from ms2torch.ops import generated as P
from ms2torch.ops.nn_functions import softplus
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
    def __init__(self, dtype: Any = mstype.float32, mean: Any = 0, std: Any = 0.1) -> None:
        super().__init__()
        self.normal = Normal(mean, std, dtype=dtype)

    def construct(self, *inputs: Any) -> Any:
        return self.normal(*inputs)


class NormalPosterior(Cell):
    def __init__(
        self,
        name: str,
        shape: Sequence[int],
        dtype: Any = mstype.float32,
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

    def std_trans(self, std_pre: Any) -> Any:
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

    def compute_kl_loss(self) -> Any:
        """As in MindSpore, this is the divergence of the prior from the posterior."""
        total: Any = 0
        for kind in ("weight", "bias") if self.has_bias else ("weight",):
            prior, posterior = getattr(self, f"{kind}_prior"), getattr(self, f"{kind}_posterior")
            divergence = prior("kl_loss", posterior("get_dist_type"), *posterior("get_dist_args"))
            total = total + F.reduce_sum(divergence)
        return total

    def apply_variational_bias(self, inputs: Any) -> Any:
        return F.bias_add(inputs, self.bias_posterior("sample"))


class DenseReparam(_Variational):
    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        activation: Any = None,
        has_bias: bool = True,
        weight_prior_fn: Any = NormalPrior,
        weight_posterior_fn: Any = NormalPosterior,
        bias_prior_fn: Any = NormalPrior,
        bias_posterior_fn: Any = NormalPosterior,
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

    def apply_variational_weight(self, inputs: Any) -> Any:
        return self.matmul(inputs, self.weight_posterior("sample"))

    def construct(self, x: Any) -> Any:
        x = self.apply_variational_weight(x)
        x = self.apply_variational_bias(x) if self.has_bias else x
        return x if self.activation is None else self.activation(x)


class DenseLocalReparam(DenseReparam):
    """Draws each output, not the weights, so that the rows of a batch are independent."""

    def apply_variational_weight(self, inputs: Any) -> Any:
        mean = self.matmul(inputs, self.weight_posterior("mean"))
        variance = self.matmul(F.square(inputs), F.square(self.weight_posterior("sd")))
        return mean + F.sqrt(variance) * P.StandardNormal()(mean.shape)


class ConvReparam(_Variational, Conv2d):
    """`weight` and `bias` are unused, but checkpoints list them."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Any,
        stride: Any = 1,
        pad_mode: str = "same",
        padding: Any = 0,
        dilation: Any = 1,
        group: int = 1,
        has_bias: bool = False,
        weight_prior_fn: Any = NormalPrior,
        weight_posterior_fn: Any = NormalPosterior,
        bias_prior_fn: Any = NormalPrior,
        bias_posterior_fn: Any = NormalPosterior,
    ) -> None:
        window = (kernel_size, stride, pad_mode, padding, dilation, group)
        Conv2d.__init__(self, in_channels, out_channels, *window, has_bias, "normal", "zeros")
        for unused in self.get_parameters():
            unused.requires_grad = False
        self._add_beliefs("weight", self.weight.shape, weight_prior_fn, weight_posterior_fn)
        if has_bias:
            self._add_beliefs("bias", (out_channels,), bias_prior_fn, bias_posterior_fn)

    def apply_variational_weight(self, inputs: Any) -> Any:
        return self.conv2d(inputs, self.weight_posterior("sample"))

    def construct(self, x: Any) -> Any:
        x = self.apply_variational_weight(x)
        return self.apply_variational_bias(x) if self.has_bias else x


class WithBNNLossCell(WithLossCell):
    def __init__(
        self, backbone: Cell, loss_fn: Any, dnn_factor: float = 1, bnn_factor: float = 1
    ) -> None:
        super().__init__(backbone, loss_fn)
        self.dnn_factor = argument(self, "dnn_factor", dnn_factor, _NonNegative)
        self.bnn_factor = argument(self, "bnn_factor", bnn_factor, _NonNegative)
        self._layers = [c for _, c in backbone.cells_and_names() if isinstance(c, _Variational)]

    def construct(self, x: Any, label: Any) -> Any:
        divergence = sum([layer.compute_kl_loss() for layer in self._layers])
        return (
            WithLossCell.construct(self, x, label) * self.dnn_factor + divergence * self.bnn_factor
        )
