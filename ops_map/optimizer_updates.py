"""Optimizers' update rules."""

from collections.abc import Sequence

from torch import Tensor

from ops_map.checks import expect_shape
from ops_map.dtypes import as_tensor
from ops_map.registry import operation, primitive
from ops_map.signatures import Operand, Ref, Refs
from ops_map.torch_private import foreach_add, foreach_add_, foreach_mul, foreach_mul_, foreach_sub_


def as_scalar(value: Operand, name: str) -> Tensor:
    value = as_tensor(value)
    if value.numel() != 1:
        raise ValueError(f"'{name}' must be one number, but has shape {tuple(value.shape)}.")
    return value.reshape(())


@operation("Momentum", differentiable=False)
def momentum_step(
    variables: Refs,
    accumulations: Refs,
    learning_rate: Operand,
    gradients: Sequence[Tensor],
    momentum: Operand,
    *,
    use_nesterov: bool,
) -> None:
    for variable, accumulation, gradient in zip(variables, accumulations, gradients, strict=True):
        expect_shape(accumulation, "accumulation", variable.shape)
        expect_shape(gradient, "gradient", variable.shape)
    momentum = as_scalar(momentum, "momentum")
    steps, gradients = list(accumulations), list(gradients)
    foreach_mul_(steps, momentum)
    foreach_add_(steps, gradients)
    if use_nesterov:
        steps = list(foreach_add(gradients, foreach_mul(steps, momentum)))
    foreach_sub_(list(variables), foreach_mul(steps, as_scalar(learning_rate, "learning_rate")))


@primitive("ApplyMomentum", differentiable=False)
def apply_momentum(
    variable: Ref,
    accumulation: Ref,
    learning_rate: Operand,
    gradient: Tensor,
    momentum: Operand,
    *,
    use_nesterov: bool = False,
    use_locking: bool = False,
    gradient_scale: float = 1.0,
) -> Tensor:
    """`use_nesterov` works as documented, though MindSpore's CPU kernel ignores it.

    Updates happen one at a time, so `use_locking` changes nothing.
    """
    if gradient_scale != 1:
        raise NotImplementedError(
            "'gradient_scale' is not supported: MindSpore's own kernels disagree on it.\n"
            "Multiply the gradient yourself."
        )
    momentum_step(
        [variable], [accumulation], learning_rate, [gradient], momentum, use_nesterov=use_nesterov
    )
    return variable
