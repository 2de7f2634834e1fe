"""Products in which each group of rows has its own matrix, as the experts of a mixture do."""

from collections.abc import Callable, Sequence
from typing import Literal, TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.checks import expect_rank
from ops_map.linalg.products import matmul
from ops_map.nn.activations import fast_gelu
from ops_map.registry import primitive
from ops_map.signatures import Index, Ints, Many, Ref, one_of
from ops_map.transformer.flash_attention import expect_absent, spans
from ops_map.transformer.quantized_products import from_int8, scaled_product, to_int8

Tensors: TypeAlias = Sequence[Tensor]
_Functions: TypeAlias = dict[str, Callable[[Tensor], Tensor]]
_ACTIVATIONS: _Functions = {"fastgelu": fast_gelu, "gelu": F.gelu, "relu": F.relu, "silu": F.silu}
_GATES: _Functions = {"geglu": F.gelu, "reglu": F.relu, "swiglu": F.silu}


def _by_group(
    x: Tensor, groups: Sequence[slice], compute: Callable[[int, slice], Tensor]
) -> Tensor:
    """Rows after the last group give zeros."""
    whole = torch.cat([compute(i, rows) for i, rows in enumerate(groups)])
    return F.pad(whole, (0, 0, 0, len(x) - len(whole))) if len(whole) < len(x) else whole


def _has_kernel(x: Tensor, weight: Tensor) -> bool:
    """torch's grouped product is one kernel only here. It reads rows in steps of 16 bytes."""
    is_aligned = not (weight.shape[1] % 8 or weight.shape[2] % 8)
    return x.is_cuda and x.dtype == weight.dtype == torch.bfloat16 and is_aligned


def fused_product(x: Tensor, weight: Tensor, ends: Tensor) -> Tensor:
    """The kernel leaves the rows after the last group unwritten, in its gradient too."""
    is_used = (torch.arange(len(x), device=x.device) < ends[-1])[:, None]
    product = F.grouped_mm(torch.where(is_used, x, 0), weight.contiguous(), offs=ends.int())
    return torch.where(is_used, product, 0)


def _each(given: Tensors | None, count: int, is_stacked: bool) -> Sequence[Tensor | None]:
    """One item for each group, from a list of those or from one tensor that stacks them."""
    if not given:
        return [None] * count
    found = given[0].unbind() if is_stacked else given
    if len(found) != count:
        raise ValueError(f"there are {count} groups, but an input has {len(found)} items.")
    return found


@primitive(
    "GroupedMatmulV4",
    ops="grouped_matmul_v4(x, weight, bias=None, scale=None, offset=None, "
    "antiquant_scale=None, antiquant_offset=None, pre_token_scale=None, group_list=None, "
    "activation_input=None, activation_quant_scale=None, activation_quant_offset=None, "
    "split_item=0, group_type=-1, group_list_type=0, act_type=0, output_dtype=None)",
)
def grouped_matmul_v4(
    x: Tensors,
    weight: Tensors,
    bias: Tensors | None = None,
    scale: Tensors | None = None,
    offset: Tensors | None = None,
    antiquant_scale: Tensors | None = None,
    antiquant_offset: Tensors | None = None,
    pre_token_scale: Tensors | None = None,
    group_list: Ints | None = None,
    activation_input: Tensors | None = None,
    activation_quant_scale: Tensors | None = None,
    activation_quant_offset: Tensors | None = None,
    split_item: int = 0,
    group_type: int = -1,
    group_list_type: int = 0,
    act_type: int = 0,
    output_dtype: torch.dtype | None = None,
) -> Many:
    """`group_type` is the axis that is cut: none (-1), the rows (0), or the one summed over (2).
    `group_list` holds where the groups end, or with `group_list_type` 1 their sizes."""
    expect_absent(
        offset=offset or None,
        activation_input=activation_input or None,
        activation_quant_scale=activation_quant_scale or None,
        activation_quant_offset=activation_quant_offset or None,
        act_type=act_type or None,
    )
    summed = one_of(0, 1)("group_list_type", group_list_type) == 0
    if one_of(-1, 0, 2)("group_type", group_type) == 2:
        inner = spans(group_list, "group_list", len(weight[0]), summed=summed)
        return (torch.stack([matmul(x[0][:, own], weight[0][own]) for own in inner]),)
    is_stacked = weight[0].ndim == 3
    is_plain = not (bias or scale or antiquant_scale) and group_type == 0 and split_item > 1
    if is_plain and is_stacked and isinstance(group_list, Tensor) and _has_kernel(x[0], weight[0]):
        return (fused_product(x[0], weight[0], group_list if summed else group_list.cumsum(0)),)
    count = len(weight[0]) if is_stacked else len(weight)
    weights, biases, scales, narrow_scales, narrow_offsets = [
        _each(given, count, is_stacked)
        for given in (weight, bias, scale, antiquant_scale, antiquant_offset)
    ]

    def product(i: int, rows: Tensor, by_token: Tensor | None) -> Tensor:
        matrix, own_bias, own_scale = weights[i], biases[i], scales[i]
        assert matrix is not None
        if own_scale is not None:
            kind = torch.bfloat16 if own_scale.dtype == torch.bfloat16 else torch.float16
            result = scaled_product(rows, matrix, own_scale, own_bias, by_token)
            return (
                result.to(output_dtype or kind)
                if own_scale.is_floating_point()
                else to_int8(result)
            )
        if (narrow := narrow_scales[i]) is not None:
            matrix = from_int8(matrix, narrow, narrow_offsets[i], rows.dtype)
        result = matmul(rows, matrix)
        return result if own_bias is None else (result + own_bias).to(result.dtype)

    if group_type == -1:
        pairs = zip(_each(x, count, False), _each(pre_token_scale, count, False), strict=True)
        return tuple([product(i, x[i], by_token) for i, (_, by_token) in enumerate(pairs)])
    expect_rank(x[0], "x", 2)
    groups = spans(group_list, "group_list", len(x[0]), summed=summed)
    if len(groups) != count:
        raise ValueError(f"'group_list' has {len(groups)} groups, for {count} matrices.")

    def of_group(i: int, rows: slice) -> Tensor:
        return product(i, x[0][rows], pre_token_scale[0][rows] if pre_token_scale else None)

    if split_item < 2:
        return tuple([of_group(i, rows) for i, rows in enumerate(groups)])
    return (_by_group(x[0], groups, of_group),)


@primitive(
    "GroupedMatmul",
    ops="grouped_matmul(x, weight, bias=None, scale=None, offset=None, antiquant_scale=None, "
    "antiquant_offset=None, group_list=None, split_item=0, group_type=-1, transpose_a=False, "
    "transpose_b=False)",
)
def grouped_matmul(
    x: Tensors,
    weight: Tensors,
    bias: Tensors | None = None,
    scale: Tensors | None = None,
    offset: Tensors | None = None,
    antiquant_scale: Tensors | None = None,
    antiquant_offset: Tensors | None = None,
    group_list: Ints | None = None,
    *,
    split_item: int = 0,
    group_type: int = -1,
    transpose_a: bool = False,
    transpose_b: bool = False,
) -> Many:
    return grouped_matmul_v4(
        [item.mT for item in x] if transpose_a else x,
        [item.mT for item in weight] if transpose_b else weight,
        *(bias, scale, offset, antiquant_scale, antiquant_offset, None, group_list),
        split_item=split_item,
        group_type=group_type,
    )


@primitive(
    "GroupedMatmulV2",
    ops="grouped_matmul_v2(x, weight, bias=None, scale=None, offset=None, antiquant_scale=None, "
    "antiquant_offset=None, group_list=None, split_item=0, group_type=-1)",
)
def grouped_matmul_v2(
    x: Tensors,
    weight: Tensors,
    bias: Tensors | None = None,
    scale: Tensors | None = None,
    offset: Tensors | None = None,
    antiquant_scale: Tensors | None = None,
    antiquant_offset: Tensors | None = None,
    group_list: Ints | None = None,
    split_item: int = 0,
    group_type: int = -1,
) -> Many:
    inputs = (x, weight, bias, scale, offset, antiquant_scale, antiquant_offset, group_list)
    return grouped_matmul(*inputs, split_item=split_item, group_type=group_type)


@primitive(
    "Gmm",
    also=("GmmV2",),
    ops="gmm(x, weight, bias=None, group_list=None, group_type=0, group_list_type=0)",
)
def gmm(
    x: Tensors,
    weight: Tensors,
    bias: Tensors | None = None,
    group_list: Ints | None = None,
    group_type: int = 0,
    group_list_type: int = 0,
) -> Many:
    """A list of Python numbers holds ends, whatever `group_list_type` says."""
    return grouped_matmul_v4(
        *(x, weight, bias),
        group_list=group_list,
        split_item=3,
        group_type=group_type,
        group_list_type=group_list_type if isinstance(group_list, Tensor) else 0,
    )


@primitive(
    "GmmBackward",
    also=("GmmV2Backward",),
    differentiable=False,
    ops="gmm_backward(grad, x, weight, *, group_list=None, group_list_type=0)",
)
def gmm_backward(
    grad: Tensors,
    x: Tensors,
    weight: Tensors,
    group_list: Ints | None = None,
    group_list_type: int = 0,
) -> Many:
    """The gradients for x and for the weight."""
    for_x = gmm(grad, [weight[0].mT], None, group_list, 0, group_list_type)
    return for_x + gmm([x[0].mT], grad, None, group_list, 2, group_list_type)


@primitive(
    "InplaceGroupedMatmulAdd",
    differentiable=False,
    ops="grouped_matmul_add_(x, weight, group_list, out)",
)
def grouped_matmul_add(x: Tensor, weight: Tensor, group_list: Index, out: Ref) -> Tensor:
    """Adds each group's share of xᵀ @ weight to `out`, as a weight's gradient is accumulated."""
    [product] = gmm([x.mT.to(out.dtype)], [weight.to(out.dtype)], None, group_list, 2)
    return out.add_(product.view(out.shape))


@primitive(
    "FFNExt",
    also=("FFN",),
    ops="ffn_ext(x, weight1, weight2, expertTokens=None, bias1=None, bias2=None, scale=None, "
    "offset=None, deqScale1=None, deqScale2=None, antiquant_scale1=None, antiquant_scale2=None, "
    "antiquant_offset1=None, antiquant_offset2=None, activation='fastgelu', inner_precise=0)",
)
def ffn(
    x: Tensor,
    weight1: Tensor,
    weight2: Tensor,
    expertTokens: Ints | None = None,
    bias1: Tensor | None = None,
    bias2: Tensor | None = None,
    scale: Tensor | None = None,
    offset: Tensor | None = None,
    deqScale1: Tensor | None = None,
    deqScale2: Tensor | None = None,
    antiquant_scale1: Tensor | None = None,
    antiquant_scale2: Tensor | None = None,
    antiquant_offset1: Tensor | None = None,
    antiquant_offset2: Tensor | None = None,
    *,
    activation: Literal[
        "fastgelu", "gelu", "relu", "silu", "geglu", "reglu", "swiglu"
    ] = "fastgelu",
    inner_precise: int = 0,
) -> Tensor:
    """Two layers. With `expertTokens`, each expert has its own, for the next so many rows."""
    first = (weight1, bias1, deqScale1, antiquant_scale1, antiquant_offset1)
    second = (weight2, bias2, deqScale2, antiquant_scale2, antiquant_offset2)

    def layer(x: Tensor, given: Sequence[Tensor | None], expert: int | None) -> Tensor:
        own = [item if item is None or expert is None else item[expert] for item in given]
        weight, bias, wide_scale, narrow_scale, narrow_offset = own
        assert weight is not None
        if wide_scale is not None:
            kind = torch.bfloat16 if wide_scale.dtype == torch.bfloat16 else torch.float16
            return scaled_product(x, weight, wide_scale, bias).to(kind)
        if narrow_scale is not None:
            weight = from_int8(weight, narrow_scale, narrow_offset, x.dtype)
        return matmul(x, weight) if bias is None else (matmul(x, weight) + bias).to(x.dtype)

    def both(x: Tensor, expert: int | None) -> Tensor:
        inner = layer(x, first, expert)
        if activation in _GATES:
            gate, linear = inner.chunk(2, -1)
            inner = _GATES[activation](gate) * linear
        else:
            inner = _ACTIVATIONS[activation](inner)
        if scale is not None:
            shift = 0 if offset is None else offset if expert is None else offset[expert]
            inner = to_int8(inner.float() * (scale if expert is None else scale[expert]) + shift)
        return layer(inner, second, expert)

    if expertTokens is None:
        return both(x, None)
    rows = x.flatten(0, -2)
    groups = spans(expertTokens, "expertTokens", len(rows), summed=False)
    return _by_group(rows, groups, lambda i, own: both(rows[own], i)).view(*x.shape[:-1], -1)
