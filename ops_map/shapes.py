"""Operations that describe a tensor, or change its shape or dtype and nothing else."""

import math

import torch
from torch import Tensor

from ops_map.checks import as_ints, expect_rank, normalize_axes, normalize_axis
from ops_map.dtypes import as_tensor
from ops_map.generations import means_old
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, Int, Ints, Operand


@primitive("Shape", differentiable=False)
def shape(x: Tensor) -> tuple[int, ...]:
    return tuple(x.shape)


@primitive("DynamicShape", also=("TensorShape",), differentiable=False)
def dynamic_shape(x: Tensor) -> Tensor:
    """The shape as an int64 tensor."""
    return torch.tensor(tuple(x.shape), dtype=torch.int64, device=x.device)


@primitive("GpuConvertToDynamicShape")
def gpu_convert_to_dynamic_shape(x: Tensor) -> Tensor:
    """A copy: a size becomes dynamic by itself once it has been seen to change."""
    return x.clone()


@primitive("Rank", differentiable=False)
def rank(x: Tensor) -> int:
    return x.ndim


@primitive("Size", differentiable=False)
def size(x: Tensor) -> int:
    """In older releases a 0-d tensor has size 0."""
    return 0 if x.ndim == 0 and means_old("scalar_size") else x.numel()


@primitive("DType", differentiable=False)
def dtype(x: Tensor) -> torch.dtype:
    return x.dtype


@primitive("Cast", view=True)
def cast(x: Operand, dtype: torch.dtype) -> Tensor:
    """Also makes a tensor of a number. A gradient passes through a cast to an integer."""
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"the target must be a dtype such as mindspore.float32, not {dtype!r}.")
    return as_tensor(x, dtype)


@primitive("Identity")
def identity(x: Tensor) -> Tensor:
    return x.clone()


@primitive("StopGradient", view=True, differentiable=False)
def stop_gradient(x: Tensor) -> Tensor:
    return x.detach()


@primitive("Reshape", view=True)
def reshape(x: Tensor, shape: Ints) -> Tensor:
    sizes = as_ints(shape, "shape")
    known = [size for size in sizes if size != -1]
    count = math.prod(known)
    if len(known) == len(sizes):
        fits = count == x.numel()
    else:
        fits = len(known) == len(sizes) - 1 and count != 0 and x.numel() % count == 0
    if not fits or any(size < 0 for size in known):
        raise ValueError(
            f"an input of shape {tuple(x.shape)} cannot take the shape {sizes}.\n"
            f"Pass sizes whose product is {x.numel()}; one of them may be -1."
        )
    return torch.reshape(x, sizes)


@primitive("Flatten", view=True)
def flatten(x: Tensor) -> Tensor:
    """The first axis is kept, so the result is always a matrix."""
    expect_rank(x, "x", 1, 8)
    return torch.reshape(x, (x.shape[0], math.prod(x.shape[1:])))


@operation("flatten", view=True)
def merge_axes(x: Tensor, first: Int, last: Int) -> Tensor:
    first, last = normalize_axis(first, x), normalize_axis(last, x)
    if first > last:
        raise ValueError(f"start_dim {first} comes after end_dim {last}.")
    return torch.flatten(x, first, last)


@operation("swapaxes", view=True)
def swap_axes(x: Tensor, first: Int, second: Int) -> Tensor:
    return torch.transpose(x, normalize_axis(first, x), normalize_axis(second, x))


@primitive("ExpandDims", view=True)
def expand_dims(x: Tensor, axis: Int) -> Tensor:
    return torch.unsqueeze(x, normalize_axis(axis, x, added=1))


@primitive("Squeeze", view=True)
def squeeze(x: Tensor, *, axis: Axes = ()) -> Tensor:
    axes = normalize_axes(axis, x)
    return torch.squeeze(x, axes) if axes else torch.squeeze(x)


@primitive("Transpose", view=True)
def transpose(x: Tensor, perm: Ints) -> Tensor:
    """A permutation of all axes, as in torch.permute."""
    axes = normalize_axes(perm, x)
    if len(axes) != x.ndim:
        raise ValueError(f"{axes} is no permutation of the axes of shape {tuple(x.shape)}.")
    return torch.permute(x, axes)


@primitive("BroadcastTo", view=True)
def broadcast_to(x: Tensor, *, shape: Ints) -> Tensor:
    sizes = as_ints(shape, "shape")
    added = len(sizes) - x.ndim
    fits = added >= 0 and all(size >= 0 for size in sizes[:added])
    if not fits or not all(
        want == -1 or want == have or (have == 1 and want >= 0)
        for have, want in zip(x.shape, sizes[added:], strict=True)
    ):
        raise ValueError(f"an input of shape {tuple(x.shape)} does not broadcast to {sizes}.")
    return x.expand(sizes)
