"""Operations that describe a tensor, or change its shape or dtype and nothing else."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ops_map.checks import (
    as_ints,
    as_shape,
    expect_dtype,
    expect_rank,
    expect_same_dtype,
    expect_shape,
    expect_tensors,
    normalize_axes,
    normalize_axis,
)
from ops_map.dtypes import INTEGERS, WIDE_UNSIGNED, as_tensor, constant
from ops_map.environment import current_device
from ops_map.generations import means_old
from ops_map.registry import operation, primitive
from ops_map.signatures import Axes, AxisTuple, DataFormat, Index, Int, Ints, Many, Operand


@primitive("Shape", differentiable=False, plain="x.shape", instance="shape(input_x)")
def shape(x: Tensor) -> tuple[int, ...]:
    return tuple(x.shape)


@primitive(
    "DynamicShape", also=("TensorShape",), differentiable=False, instance="dyn_shape(input_x)"
)
def dynamic_shape(x: Tensor, *, dtype: int = 9) -> Tensor:
    """The shape as an int64 tensor. MindSpore does not read `dtype` either."""
    return constant(tuple(x.shape), torch.int64, x.device)


@primitive("GpuConvertToDynamicShape")
def gpu_convert_to_dynamic_shape(x: Tensor) -> Tensor:
    """A copy: a size becomes dynamic by itself once it has been seen to change."""
    return x.clone()


@primitive("ErrorOnDynamicShapeInput", view=True)
def error_on_dynamic_shape_input(x: Tensor) -> Tensor:
    """Never an error: every size is known by the time that an operation runs."""
    return x


@primitive("SameTypeShape", view=True, instance="same_type_shape")
def same_type_shape(x: Tensor, y: Tensor) -> Tensor:
    """Gives x, once y is seen to have its dtype and shape."""
    expect_same_dtype(x, y)
    expect_shape(y, "y", x.shape)
    return x


@primitive("Rank", differentiable=False, plain="x.ndim", instance="rank(input_x)")
def rank(x: Tensor) -> int:
    return x.ndim


@primitive("Size", differentiable=False, instance="size(input_x)")
def size(x: Tensor) -> int:
    """In older releases a 0-d tensor has size 0."""
    return 0 if x.ndim == 0 and means_old("scalar_size") else x.numel()


@primitive("DType", differentiable=False, plain="x.dtype", instance="dtype")
def dtype(x: Tensor) -> torch.dtype:
    return x.dtype


@primitive(
    "Cast",
    view=True,
    plain="... if not stops_no_gradient(x, dtype) else "
    "x.to(dtype) if known(isinstance(x, Tensor)) else torch.as_tensor(x, dtype=dtype)",
    instance="cast(input, dtype)",
)
def cast(x: Operand, dtype: torch.dtype) -> Tensor:
    """Also makes a tensor of a number. A gradient passes through a cast to an integer."""
    if not isinstance(dtype, torch.dtype):
        raise TypeError(f"the target must be a dtype such as mindspore.float32, not {dtype!r}.")
    return as_tensor(x, dtype)


@primitive(
    "Identity", plain="x.clone()", instance="deepcopy(input_x)", method="copy value", mint="clone"
)
def identity(x: Tensor) -> Tensor:
    return x.clone()


@primitive("StopGradient", view=True, differentiable=False, method="detach")
def stop_gradient(x: Tensor) -> Tensor:
    return x.detach()


@primitive(
    "Reshape",
    view=True,
    plain="x.reshape(shape)",
    instance="reshape(input|input_x, shape|input_shape)",
)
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


@primitive("Flatten", view=True, plain="x.flatten(1)")
def flatten(x: Tensor) -> Tensor:
    """The first axis is kept, so the result is always a matrix."""
    expect_rank(x, "x", 1, 8)
    return torch.reshape(x, (x.shape[0], math.prod(x.shape[1:])))


@primitive("FlattenGrad", view=True)
def flatten_grad(dy: Tensor, shape: Ints) -> Tensor:
    return reshape(dy, as_shape(shape))


@primitive("TransShape", view=True)
def trans_shape(x: Tensor, shape: Ints) -> Tensor:
    """A reshape: there are no device formats to convert between."""
    return reshape(x, as_shape(shape))


@operation("flatten", view=True)
def merge_axes(x: Tensor, first: Int, last: Int) -> Tensor:
    first, last = normalize_axis(first, x), normalize_axis(last, x)
    if first > last:
        raise ValueError(f"start_dim {first} comes after end_dim {last}.")
    return torch.flatten(x, first, last)


@operation("swapaxes", view=True)
def swap_axes(x: Tensor, first: Int, second: Int) -> Tensor:
    return torch.transpose(x, normalize_axis(first, x), normalize_axis(second, x))


@primitive(
    "ExpandDims",
    view=True,
    plain="x.unsqueeze(axis)",
    instance="expand_dims(input_x, axis)",
    method="expand_dims",
)
def expand_dims(x: Tensor, axis: Int) -> Tensor:
    return torch.unsqueeze(x, normalize_axis(axis, x, added=1))


@primitive("Unsqueeze", view=True)
def unsqueeze_axes(x: Tensor, *, axis: AxisTuple) -> Tensor:
    """The axes are those of the result."""
    axes = as_ints(axis, "axis")
    for one in sorted([normalize_axis(one, x, added=len(axes)) for one in axes]):
        x = torch.unsqueeze(x, one)
    return x


@primitive("Squeeze", view=True, plain="x.squeeze() if known(axis == ()) else x.squeeze(axis)")
def squeeze(x: Tensor, *, axis: Axes = ()) -> Tensor:
    axes = normalize_axes(axis, x)
    return torch.squeeze(x, axes) if axes else torch.squeeze(x)


@primitive(
    "Transpose",
    view=True,
    plain="x.permute(perm)",
    instance="transpose(input|input_x, dims|input_perm)",
)
def transpose(x: Tensor, perm: Ints) -> Tensor:
    """A permutation of all axes, as in torch.permute."""
    axes = normalize_axes(perm, x)
    if len(axes) != x.ndim:
        raise ValueError(f"{axes} is no permutation of the axes of shape {tuple(x.shape)}.")
    return torch.permute(x, axes)


@primitive("BroadcastTo", view=True, plain="x.expand(shape)")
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


@primitive("DynamicBroadcastGradientArgs", differentiable=False)
def dynamic_broadcast_gradient_args(s0: Ints, s1: Ints) -> tuple[Tensor, Tensor]:
    """The axes of the broadcast shape over which each input's gradient is summed."""
    first, second = as_shape(s0, "s0"), as_shape(s1, "s1")
    count = max(len(first), len(second))
    left, right = [(1,) * (count - len(sizes)) + sizes for sizes in (first, second)]
    if any(a != b and a != 1 and b != 1 for a, b in zip(left, right, strict=True)):
        raise ValueError(f"the shapes {first} and {second} do not broadcast.")

    def summed(sizes: Sequence[int]) -> Tensor:
        axes = [] if first == second else [i for i in range(count) if sizes[i] == 1]
        return torch.tensor(axes, dtype=torch.int64, device=current_device())

    return summed(left), summed(right)


@primitive("InvertPermutation", differentiable=False)
def invert_permutation(x: Ints) -> tuple[int, ...]:
    """Works on a tuple, not a Tensor."""
    if isinstance(x, Tensor):
        raise ValueError("the input must be a tuple or list of ints, not a Tensor.")
    if not isinstance(x, (tuple, list)):
        raise TypeError(f"the input must be a tuple or list of ints, not {x!r}.")
    order = as_ints(x, "x")
    if sorted(order) != list(range(len(order))):
        raise ValueError(f"{order} does not hold each of 0 to {len(order) - 1} once.")
    return tuple([order.index(i) for i in range(len(order))])


@primitive("DataFormatDimMap", differentiable=False, hosted=WIDE_UNSIGNED)
def data_format_dim_map(
    x: Index, *, src_format: DataFormat = "NHWC", dst_format: DataFormat = "NCHW"
) -> Tensor:
    """Where each axis of `dst_format` lies in `src_format`. Axes count modulo 4."""
    expect_dtype(x, "x", INTEGERS)
    places = [src_format.index(letter) for letter in dst_format]
    return torch.tensor(places, dtype=x.dtype, device=x.device)[x.flatten().long() % 4].view_as(x)


@primitive("DataFormatVecPermute", differentiable=False)
def data_format_vec_permute(
    input_x: Index, *, src_format: DataFormat = "NHWC", dst_format: DataFormat = "NCHW"
) -> Tensor:
    """Puts a size, or a pair, for each axis of `src_format` in the order of `dst_format`."""
    expect_dtype(input_x, "input_x", (torch.int32, torch.int64))
    expect_shape(input_x, "input_x", (4, 2)[: max(input_x.ndim, 1)])
    return torch.stack([input_x[src_format.index(letter)] for letter in dst_format])


@primitive("ConvertToDynamic")
def convert_to_dynamic(input: Tensor, *, is_dynamic_rank: bool = False) -> Tensor:
    """A copy: a size becomes dynamic by itself once it has been seen to change."""
    return input.clone()


@primitive("IdentityN")
def identity_n(x: Sequence[Tensor]) -> tuple[Tensor, ...]:
    expect_tensors(x, "x")
    return tuple([item.clone() for item in x])


@operation("resize")
def resize(x: Tensor, shape: Ints) -> Tensor:
    """The elements in order, cut short or filled up with zeros."""
    sizes = as_shape(shape)
    count = math.prod(sizes)
    kept = x.flatten()[:count]
    return torch.cat([kept, x.new_zeros(count - kept.shape[0])]).reshape(sizes)


@operation("movedim", view=True)
def move_axes(x: Tensor, source: Ints, destination: Ints) -> Tensor:
    old, new = normalize_axes(source, x), normalize_axes(destination, x)
    if len(old) != len(new):
        raise ValueError(f"the axes {old} cannot move to the places {new}.")
    return torch.movedim(x, old, new)


@operation("view", differentiable=False, view=True)
def reinterpret(x: Tensor, dtype: torch.dtype) -> Tensor:
    return x.view(dtype)


@primitive("Expand", also=("DynamicBroadcastTo",), view=True, ops="expand(input_x, size)")
def expand(x: Tensor, shape: Ints) -> Tensor:
    """BroadcastTo with the shape as an input, so that it may hold Tensors."""
    return broadcast_to(x, shape=shape)


@operation("contiguous")
def contiguous(x: Tensor) -> Tensor:
    return x.clone(memory_format=torch.contiguous_format)


@operation("atleast_1d", view=True, ops="atleast_1d")
def atleast_1d(inputs: Tensor | Sequence[Tensor]) -> Tensor | Many:
    return torch.atleast_1d(inputs)


@operation("atleast_2d", view=True, ops="atleast_2d")
def atleast_2d(inputs: Tensor | Sequence[Tensor]) -> Tensor | Many:
    return torch.atleast_2d(inputs)


@operation("atleast_3d", view=True, ops="atleast_3d")
def atleast_3d(inputs: Tensor | Sequence[Tensor]) -> Tensor | Many:
    return torch.atleast_3d(inputs)


@operation("broadcast_to", view=True, mint="broadcast_to")
def broadcast_to_ext(input: Tensor, shape: Sequence[int]) -> Tensor:
    return torch.broadcast_to(input, shape)


@operation("permute", view=True, mint="permute")
def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    return torch.permute(input, dims)  # type: ignore[arg-type]


@operation("ravel", view=True, mint="ravel")
def ravel(input: Tensor) -> Tensor:
    return torch.ravel(input)


@operation("swapaxes", view=True, mint="swapaxes")
def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    return torch.swapaxes(input, axis0, axis1)


@operation("transpose", view=True, mint="transpose")
def transpose_ext(input: Tensor, dim0: int, dim1: int) -> Tensor:
    return torch.transpose(input, dim0, dim1)


@operation("unsqueeze", view=True, mint="unsqueeze")
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    return torch.unsqueeze(input, dim)


@operation("flatten", view=True, mint="flatten")
def flatten_ext(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    return torch.flatten(input, start_dim=start_dim, end_dim=end_dim)


@operation("reshape", view=True, mint="reshape")
def reshape_ext(input: Tensor, shape: Sequence[int]) -> Tensor:
    return torch.reshape(input, shape)


@operation("t", view=True, mint="t")
def t_ext(input: Tensor) -> Tensor:
    return torch.t(input)


@operation("sum_to_size", method="sum_to_size(*size)")
def sum_to_size(input: Tensor, size: Sequence[int]) -> Tensor:
    return input.sum_to_size(*size)


@operation("AsStrided", view=True)
def as_strided(x: Tensor, size: Ints, stride: Ints, storage_offset: int) -> Tensor:
    return torch.as_strided(x, as_shape(size, "size"), as_shape(stride, "stride"), storage_offset)
