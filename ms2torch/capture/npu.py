"""Fusing for an NPU, with TorchAir. One operation that it cannot convert fails a whole graph, so
those of everyday networks are first written with others. `tests/ascend` holds the lists."""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

aten = torch.ops.aten


def _squeeze(x: Tensor, dim: Sequence[int]) -> Tensor:
    for axis in sorted([axis % max(x.ndim, 1) for axis in dim], reverse=True):
        x = x.squeeze(axis)
    return x


def _any(x: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
    axes = range(x.ndim) if dim is None else [dim] if isinstance(dim, int) else dim
    found = x != 0
    for axis in axes:
        found = found.any(axis, True)
    return found if keepdim else _squeeze(found, axes)


def _lerp(start: Tensor, end: Tensor, weight: Tensor) -> Tensor:
    span = end - start
    return torch.where(weight.abs() < 0.5, start + weight * span, end - span * (1 - weight))


def _softplus(x: Tensor, beta: float = 1, threshold: float = 20) -> Tensor:
    return torch.where(x * beta > threshold, x, (x * beta).exp().log1p() / beta)


def _softplus_backward(dy: Tensor, x: Tensor, beta: float, threshold: float) -> Tensor:
    return torch.where(x * beta > threshold, dy, dy * (x * beta).sigmoid())


def _var_mean(
    x: Tensor, dim: Any = None, *, correction: Any = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    axes = dim or list(range(x.ndim))
    mean = x.mean(axes, keepdim=True)
    freedom = x.numel() // max(mean.numel(), 1) - (1 if correction is None else correction)
    variance = ((x - mean) * (x - mean)).sum(axes, keepdim=keepdim) / max(freedom, 0)
    return variance, mean if keepdim else _squeeze(mean, axes)


def _copies(targets: Sequence[Tensor], sources: Sequence[Tensor], _: bool = False) -> list[Tensor]:
    return [aten.copy(target, source) for target, source in zip(targets, sources, strict=True)]


DECOMPOSITIONS: dict[Any, Callable[..., Any]] = {
    aten._foreach_copy.default: _copies,
    aten.all.dim: lambda x, dim, keepdim=False: _any(x == 0, dim, keepdim).logical_not(),
    aten.all.dims: lambda x, dim=None, keepdim=False: _any(x == 0, dim, keepdim).logical_not(),
    aten.any.dims: _any,
    aten.isnan.default: lambda x: x != x,
    aten.lerp.Tensor: _lerp,
    aten.logical_xor.default: lambda x, y: (x != 0) != (y != 0),
    aten.softplus.default: _softplus,
    aten.softplus_backward.default: _softplus_backward,
    aten.squeeze.dims: _squeeze,
    aten.sub.Scalar: lambda x, y, alpha=1: aten.add.Scalar(x, -y * alpha),
    aten.unsafe_split.Tensor: aten.split.Tensor,
    aten.var_mean.correction: _var_mean,
}


def built(graph: object, inputs: list[Any]) -> Any:
    torchair = importlib.import_module("torchair")  # It comes with torch-npu.
    return torchair.get_npu_backend(custom_decompositions=dict(DECOMPOSITIONS))(graph, inputs)
