"""Arithmetic on all of a network's weights or gradients at once."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from ops_map import torch_private as kernels
from ops_map.buckets import Bucket, buckets, map_buckets
from ops_map.checks import expect_shape
from ops_map.dtypes import as_tensor
from ops_map.environment import environment
from ops_map.math.finiteness import is_finite
from ops_map.math.reductions import centralization
from ops_map.optim.rules import as_scalar, update_all
from ops_map.registry import operation
from ops_map.signatures import Operand, Refs

#: The most elements in one foreach operation on an accelerator, which bounds its temporaries.
_MOST_TOGETHER = 1 << 26
_MOST_CACHED = 1 << 18


class TensorList:
    """Stands for one tensor in an update rule, so that the rule runs on many at once.

    The other operand of a method is a TensorList, a 0-d tensor or a number. Operators take only a
    TensorList, since Dynamo cannot trace one between a plain object and a tensor.
    """

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self.tensors = list(tensors)

    def add(self, other: Any) -> "TensorList":
        return TensorList(kernels.foreach_add(self.tensors, _plain(other), **_as_addend(other)))

    def mul(self, other: Any) -> "TensorList":
        return TensorList(kernels.foreach_mul(self.tensors, _plain(other)))

    def __mul__(self, other: "TensorList") -> "TensorList":
        return self.mul(other)

    def __truediv__(self, other: "TensorList") -> "TensorList":
        return TensorList(kernels.foreach_div(self.tensors, other.tensors))

    def clone(self) -> "TensorList":
        return self.mul(1)

    def sqrt(self) -> "TensorList":
        return TensorList(kernels.foreach_sqrt(self.tensors))

    def sqrt_(self) -> "TensorList":
        kernels.foreach_sqrt_(self.tensors)
        return self

    def add_(self, other: Any) -> "TensorList":
        kernels.foreach_add_(self.tensors, _plain(other), **_as_addend(other))
        return self

    def sub_(self, other: "TensorList") -> "TensorList":
        kernels.foreach_sub_(self.tensors, other.tensors)
        return self

    def mul_(self, other: Any) -> "TensorList":
        kernels.foreach_mul_(self.tensors, _plain(other))
        return self

    def addcmul_(self, first: "TensorList", second: Any) -> "TensorList":
        if not isinstance(second, TensorList):
            return self.add_(first.mul(second))
        kernels.foreach_addcmul_(self.tensors, first.tensors, second.tensors)
        return self

    def addcdiv_(self, above: "TensorList", below: "TensorList") -> "TensorList":
        kernels.foreach_addcdiv_(self.tensors, above.tensors, below.tensors)
        return self


def _plain(operand: Any) -> Any:
    return operand.tensors if isinstance(operand, TensorList) else operand


def _as_addend(operand: Any) -> dict[str, Any]:
    """Without `alpha`, torch reads a 0-d tensor back from the device as a number."""
    return {"alpha": 1.0} if isinstance(operand, Tensor) else {}


def _suits_foreach(*lists: Sequence[Tensor]) -> bool:
    return environment.has_foreach and all(
        tensor.dtype == torch.float32 for tensors in lists for tensor in tensors
    )


def _fitting_cache(tensors: Sequence[Tensor]) -> list[list[int]]:
    """Runs of places that a CPU's cache holds from one operation of a rule to the next."""
    groups: list[list[int]] = []
    used = _MOST_CACHED
    for i, tensor in enumerate(tensors):
        used += tensor.numel()
        if used >= _MOST_CACHED:
            groups.append([])
            used = tensor.numel()
        groups[-1].append(i)
    return groups


def _expect_shapes(gradients: Sequence[Tensor], variables: Sequence[Tensor]) -> None:
    for gradient, variable in zip(gradients, variables, strict=True):
        expect_shape(gradient, "gradient", variable.shape)


@operation("Optimizer", differentiable=False)
def update_together(
    states: Refs,
    gradients: Sequence[Tensor],
    settings: Sequence[Operand],
    *,
    rule: Any,
    flags: Any,
) -> None:
    """`update_all`, for a rule that needs only the methods of a TensorList."""
    lists: list[Any] = [*states, gradients]
    if not _suits_foreach(*lists):
        update_all(states, gradients, settings, rule=rule, flags=flags)
        return
    _expect_shapes(gradients, lists[0])
    scalars = [as_scalar(value, "learning_rate", torch.float32) for value in settings]
    if not gradients[0].is_cpu:
        groups = [bucket.places for bucket in buckets(gradients, most=_MOST_TOGETHER)]
    elif torch.compiler.is_dynamo_compiling():
        groups = [list(range(len(gradients)))]
    else:
        groups = _fitting_cache(gradients)
    for places in groups:
        rule(*[TensorList([each[i] for i in places]) for each in lists], *scalars, **flags)


@operation("Optimizer")
def scale_all(tensors: Sequence[Tensor], factor: Operand) -> list[Tensor]:
    """The factor is rounded to each tensor's dtype first."""
    factor = as_scalar(factor, "scale")
    if len(tensors) > 1 and _suits_foreach(tensors):
        return TensorList(tensors).mul(as_tensor(factor, torch.float32)).tensors
    return map_buckets(lambda _, x: x * as_tensor(factor, x.dtype), tensors)


@operation("Optimizer")
def decay_all(
    gradients: Sequence[Tensor], variables: Sequence[Tensor], decay: Operand
) -> list[Tensor]:
    _expect_shapes(gradients, variables)
    if _suits_foreach(gradients, variables):
        return TensorList(gradients).add(TensorList(scale_all(variables, decay))).tensors
    factor = as_scalar(decay, "scale")
    return map_buckets(lambda _, g, x: g + x * as_tensor(factor, x.dtype), gradients, variables)


@operation("Optimizer")
def centre_all(gradients: Sequence[Tensor]) -> list[Tensor]:
    def centred(bucket: Bucket, x: Tensor) -> Tensor:
        return centralization(x, tuple(range(bucket.leading + 1, x.ndim)))

    return map_buckets(centred, gradients, stacked=True)


@operation("all_finite", differentiable=False)
def all_finite(tensors: Sequence[Tensor]) -> Tensor:
    if not tensors:
        return as_tensor(True)
    return torch.stack([is_finite(bucket.join(tensors)).all() for bucket in buckets(tensors)]).all()


def save_all(variables: Sequence[Tensor]) -> list[Tensor]:
    """Copies, in the form that `restore_if` takes."""
    return [
        bucket.join(variables) if len(bucket.places) > 1 else bucket.join(variables).clone()
        for bucket in buckets(variables)
    ]


@operation("Optimizer", differentiable=False)
def restore_if(variables: Refs, earlier: Sequence[Tensor], condition: Operand) -> None:
    """Undo an update with no branch on data."""
    condition = as_scalar(condition, "overflow", torch.bool)
    for bucket, value in zip(buckets(variables), earlier, strict=True):
        bucket.write_back(variables, torch.where(condition, value, bucket.join(variables)))
