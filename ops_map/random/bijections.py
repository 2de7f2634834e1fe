"""Invertible maps. Each gives its value and the logarithm of its slope, forward and back."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.registry import operation


class Power:
    """(1 + x * power) ** (1 / power), and exp(x) at a power of 0."""

    def __init__(self, power: Tensor) -> None:
        self.power, self.is_exp = power, power == 0
        self.divisor = torch.where(self.is_exp, 1, power)

    def _log_forward(self, x: Tensor) -> Tensor:
        return torch.where(self.is_exp, x, torch.log1p(x * self.power) / self.divisor)

    def forward(self, x: Tensor) -> Tensor:
        return self._log_forward(x).exp()

    def inverse(self, y: Tensor) -> Tensor:
        return torch.where(self.is_exp, y.log(), torch.expm1(y.log() * self.power) / self.divisor)

    def forward_log_jacobian(self, x: Tensor) -> Tensor:
        return (1 - self.power) * self._log_forward(x)

    def inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return (self.power - 1) * y.log()


class Affine:
    """The slope has the shape of `scale`, whatever the input's."""

    def __init__(self, scale: Tensor, shift: Tensor) -> None:
        self.scale, self.shift = scale, shift

    def forward(self, x: Tensor) -> Tensor:
        return self.scale * x + self.shift

    def inverse(self, y: Tensor) -> Tensor:
        return (y - self.shift) / self.scale

    def forward_log_jacobian(self, x: Tensor) -> Tensor:
        return self.scale.abs().log()

    def inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return -self.scale.abs().log()


class Softplus:
    def __init__(self, sharpness: Tensor) -> None:
        self.sharpness = sharpness

    def forward(self, x: Tensor) -> Tensor:
        return F.softplus(self.sharpness * x) / self.sharpness

    def inverse(self, y: Tensor) -> Tensor:
        return y - self.inverse_log_jacobian(y) / self.sharpness

    def forward_log_jacobian(self, x: Tensor) -> Tensor:
        return F.logsigmoid(self.sharpness * x)

    def inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return -torch.log(-torch.expm1(-self.sharpness * y))


class GumbelCdf:
    def __init__(self, loc: Tensor, scale: Tensor) -> None:
        self.loc, self.scale = loc, scale

    def forward(self, x: Tensor) -> Tensor:
        return torch.exp(-torch.exp((self.loc - x) / self.scale))

    def inverse(self, y: Tensor) -> Tensor:
        return self.loc - self.scale * torch.log(-y.log())

    def forward_log_jacobian(self, x: Tensor) -> Tensor:
        z = (self.loc - x) / self.scale
        return z - z.exp() - self.scale.log()

    def inverse_log_jacobian(self, y: Tensor) -> Tensor:
        return torch.log(self.scale / (-y * y.log()))


@operation("Bijector")
def transform(x: Tensor, parameters: Sequence[Tensor], *, kind: type, method: str) -> Tensor:
    return getattr(kind(*[parameter.to(x.dtype) for parameter in parameters]), method)(x)
