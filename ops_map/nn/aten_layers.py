"""The primitives behind `mint`'s layers that take or give more than its functions do."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from ops_map.bit_masks import pack_bits, unpack_bits
from ops_map.checks import as_int, as_ints, as_shape, checked_indices, expect_dtype
from ops_map.derivatives import pullback
from ops_map.dtypes import FLOATS
from ops_map.environment import current_device
from ops_map.registry import primitive
from ops_map.signatures import Index, Int, Ints, Many, Reduction, Two
from ops_map.torch_private import leave_graph


@primitive("GLU")
def gated_linear_unit(x: Tensor, *, axis: int = -1) -> Tensor:
    expect_dtype(x, "x", FLOATS)
    return F.glu(x, axis)


@primitive("EluExt")
def scaled_elu(input: Tensor, *, alpha: float = 1.0) -> Tensor:
    return F.elu(input, alpha)


@primitive("LogSigmoid")
def log_sigmoid_and_buffer(input: Tensor) -> Two:
    return F.logsigmoid(input), input.detach().abs().neg().exp()


@primitive("NLLLoss2d")
def nll_loss_2d(
    input: Tensor,
    target: Index,
    weight: Tensor,
    reduction: Reduction = "mean",
    ignore_index: int = -100,
) -> Two:
    """Also gives the sum of the targets' weights."""
    counted, weight = target != ignore_index, weight.detach()
    classes = checked_indices(torch.where(counted, target, 0), len(weight))
    loss = F.nll_loss(input, target.long(), weight, ignore_index=ignore_index, reduction=reduction)
    return loss, (weight[classes] * counted).sum()


@primitive("ReflectionPad1D", also=("ReflectionPad2D", "ReflectionPad3D"))
def reflection_pad(input: Tensor, padding: Ints) -> Tensor:
    return F.pad(input, as_ints(padding, "padding"), "reflect")


@primitive("ReplicationPad1D", also=("ReplicationPad2D", "ReplicationPad3D"))
def replication_pad(input: Tensor, padding: Ints) -> Tensor:
    return F.pad(input, as_ints(padding, "padding"), "replicate")


@primitive("AdaptiveMaxPool1D")
def adaptive_max_pool_1d(input: Tensor, output_size: Ints) -> Two:
    return F.adaptive_max_pool1d(input, as_ints(output_size, "output_size"), True)


@primitive("Convolution", also=("ConvolutionStr",))
def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: int | Sequence[int] | str = 0,
    dilation: Ints = 1,
    transposed: bool = False,
    output_padding: Ints = 0,
    groups: int = 1,
) -> Tensor:
    """Of any rank. `padding` may be 'same' or 'valid', unless it is transposed."""
    steps, gaps = as_ints(stride, "stride"), as_ints(dilation, "dilation")
    if isinstance(padding, str):
        if transposed:
            raise ValueError(f"a transposed convolution takes no padding of {padding!r}.")
        plain = (F.conv1d, F.conv2d, F.conv3d)[weight.ndim - 3]
        return plain(input, weight, bias, steps, padding, gaps, groups)
    sides, extra = as_ints(padding, "padding"), as_ints(output_padding, "output_padding")
    steps, sides, gaps, extra = [
        sizes * (weight.ndim - 2) if len(sizes) == 1 else sizes
        for sizes in (steps, sides, gaps, extra)
    ]
    return torch.convolution(input, weight, bias, steps, sides, gaps, transposed, extra, groups)


@primitive("ConvolutionGrad", also=("ConvolutionStrGrad",), differentiable=False)
def convolution_grad(
    dout: Tensor,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: int | Sequence[int] | str = 0,
    dilation: Ints = 1,
    transposed: bool = False,
    output_padding: Ints = 0,
    groups: int = 1,
    output_mask: Ints = (),
) -> Many:
    """All three gradients, whatever `output_mask` asks for."""
    window = (stride, padding, dilation, transposed, output_padding, groups)
    found = pullback(lambda x, w: convolution(x, w, None, *window), dout, input, weight)
    return *found, dout.sum((0, *range(2, dout.ndim)))


@primitive("DropoutGenMaskExt", differentiable=False)
def dropout_gen_mask_ext(
    shape: Ints, p: float, seed: Int, offset: Int, dtype: torch.dtype | None = None
) -> Tensor:
    """One bit for each element, filled up to a multiple of 128. The seed and offset decide it."""
    if not 0 <= p <= 1:
        raise ValueError(f"'p' must lie in [0, 1], but is {p}.")
    leave_graph()
    count, device = torch.Size(as_shape(shape)).numel(), current_device()
    place = hash((as_int(seed, "seed"), as_int(offset, "offset"))) % 2**63
    source = torch.Generator(device).manual_seed(place)
    return pack_bits(torch.rand(count + -count % 128, generator=source, device=device) >= p)


@primitive("DropoutDoMaskExt", also=("DropoutGradExt",))
def dropout_do_mask_ext(input: Tensor, mask: Index, p: float) -> Tensor:
    expect_dtype(mask, "mask", (torch.uint8,))
    kept = unpack_bits(mask).flatten()[: input.numel()].reshape(input.shape)
    return torch.where(kept, input / (1 - p or 1), 0)


@primitive("DropoutExt")
def dropout_ext(input: Tensor, p: float, seed: Int, offset: Int) -> Two:
    mask = dropout_gen_mask_ext(tuple(input.shape), p, seed, offset)
    return dropout_do_mask_ext(input, mask, p), mask
