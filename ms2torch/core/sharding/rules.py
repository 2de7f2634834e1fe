"""Which operations can run on slices, as labels for the axes of their inputs and results.

Axes with one label are cut alike. A label that no result has is summed over, and an axis with
none must be whole. An operation with no rule gathers its inputs.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

from ms2torch.core.hardware.residence import nearest
from ms2torch.core.wrapping import TensorBase, tensors_in, unwrap
from ops_map.arrays import creation, gathering, masking, shapes
from ops_map.linalg import products
from ops_map.math import arithmetic, clipping, comparison, finiteness, reductions, unary
from ops_map.nn import activations, batch_norm, convolution, losses, normalization, pooling

Labels = tuple[Any, ...]


class Plan(NamedTuple):
    #: For each Tensor among the arguments, in order.
    inputs: Sequence[Labels]
    #: For the first axes of every result.
    output: Labels
    #: The result's whole shape, if the operation only gives its input that shape.
    shape: tuple[int, ...] | None = None
    #: Over a label that is summed, it takes the mean.
    is_mean: bool = False


#: A rule takes the function, its arguments and its attributes. It gives None if it does not apply.
RULES: dict[Any, Callable[..., Plan | None]] = {}
_PRIMES = (2, 3, 5, 7, 11, 13, 17, 19)


def _rule(*groups: tuple[Any, str]) -> Callable[[Any], Any]:
    def register(rule: Any) -> Any:
        RULES.update({getattr(m, name): rule for m, names in groups for name in names.split()})
        return rule

    return register


def _all_but(module: Any, names: str = "") -> tuple[Any, str]:
    own = [k for k, v in vars(module).items() if hasattr(v, "spec")]
    kept = [k for k in own if getattr(module, k).__module__ == module.__name__]
    return module, " ".join(name for name in kept if name not in names.split())


def _broadcast(given: Sequence[Sequence[int]]) -> Plan | None:
    try:
        whole = torch.broadcast_shapes(*given)
    except RuntimeError:
        return None
    labels = tuple(range(len(whole)))
    ends = [zip(labels[len(whole) - len(shape) :], shape, strict=True) for shape in given]
    return Plan([tuple(i if size > 1 else None for i, size in own) for own in ends], labels)


@_rule(
    _all_but(unary),
    _all_but(arithmetic, "lin_space"),
    _all_but(comparison, "equal_count compare_and_bitpack is_nonzero allclose equal_ext"),
    (activations, "relu sigmoid tanh relu6 leaky_relu elu selu gelu exact_gelu fast_gelu softplus"),
    (activations, "mish h_sigmoid h_swish silu promoting_silu sigmoid_ext tanh_ext hardtanh"),
    (shapes, "cast identity stop_gradient contiguous"),
    (creation, "zeros_like ones_like"),
    (finiteness, "is_nan is_inf is_finite nan_to_num"),
    (clipping, "clamp clamp_ext"),
    (masking, "masked_fill"),
)
def _elementwise(function: Any, *args: Any, **attributes: Any) -> Plan | None:
    is_plain = all(isinstance(x, TensorBase) or not hasattr(x, "__len__") for x in args)
    if not (is_plain or function is arithmetic.add_n):
        return None
    return _broadcast([tensor.shape for tensor in tensors_in(args)])


@_rule((products, "mat_mul batch_mat_mul matmul"))
def _product(_: Any, x: Any, y: Any, transpose_a: bool = False, transpose_b: bool = False) -> Any:
    if min(x.ndim, y.ndim) < 2 or not (batch := _broadcast([x.shape[:-2], y.shape[:-2]])):
        return None
    first, second = "km" if transpose_a else "mk", "nk" if transpose_b else "kn"
    inputs = [(*batch.inputs[0], *first), (*batch.inputs[1], *second)]
    return Plan(inputs, (*batch.output, "m", "n"))


@_rule((products, "dense"))
def _dense(_: Any, x: Any, weight: Any, bias: Any = None) -> Plan | None:
    if weight.ndim != 2 or not x.ndim or (bias is not None and bias.shape != weight.shape[:1]):
        return None
    rows, inner = tuple(range(x.ndim - 1)), "k" if bias is None else None
    return Plan([(*rows, inner), ("n", inner), *[("n",)] * (bias is not None)], (*rows, "n"))


@_rule((products, "bias_add"))
def _bias(_: Any, x: Any, bias: Any, data_format: str = "NCHW") -> Plan:
    labels = tuple(range(x.ndim))
    return Plan([labels, labels[-1:] if data_format == "NHWC" else labels[1:2]], labels)


def _on_meta(function: Any, shape: Any, x: Any, rest: Any, attributes: Any) -> Any:
    example = torch.empty(shape, dtype=nearest(x).dtype, device="meta")
    return tuple(function(example, *unwrap(rest), **attributes).shape)


@_rule(
    (shapes, "transpose permute swapaxes swap_axes transpose_ext"),
    (reductions, "reduce_sum sum_ext reduce_mean reduce_max reduce_min reduce_all reduce_any"),
)
def _by_axes(function: Any, x: Any, *rest: Any, **attributes: Any) -> Plan | None:
    """Each axis is given a size of its own, which shows where it goes."""
    sizes = _PRIMES[: x.ndim]
    if len(sizes) < x.ndim or tensors_in(rest):
        return None
    output = tuple(n if n > 1 else None for n in _on_meta(function, sizes, x, rest, attributes))
    is_mean = function is reductions.reduce_mean
    is_sum = is_mean or function in (reductions.reduce_sum, reductions.sum_ext)
    is_sum = is_sum and nearest(x).dtype in (torch.float32, torch.float64)
    labels = tuple(n if is_sum or n in output else None for n in sizes)
    return Plan([labels], output, is_mean=is_mean)


@_rule((shapes, "reshape reshape_ext flatten flatten_ext merge_axes expand_dims unsqueeze squeeze"))
def _reshape(function: Any, x: Any, *rest: Any, **attributes: Any) -> Plan | None:
    """Two axes match if as many elements come before each."""
    if tensors_in(rest):
        return None
    shape = _on_meta(function, x.shape, x, rest, attributes)
    old, new = ([math.prod(s[:i]) * (n > 1) for i, n in enumerate(s)] for s in (x.shape, shape))
    shared = {*old} & {*new} - {0}
    own, output = (tuple(n if n in shared else None for n in starts) for starts in (old, new))
    return Plan([own], output, shape)


def _whole_along(x: Any, axes: Any, others: Any = ()) -> Plan:
    whole = {axis % x.ndim for axis in (axes if isinstance(axes, (tuple, list, range)) else [axes])}
    labels = tuple(None if axis in whole else axis for axis in range(x.ndim))
    return Plan([labels, *[(None,) * other.ndim for other in tensors_in(others)]], labels)


@_rule((activations, "softmax log_softmax"))
def _softmax(_: Any, x: Any, axis: Any = -1) -> Plan | None:
    return _whole_along(x, axis) if x.ndim else None


@_rule((normalization, "normalize_layer layer_norm"))
def _layer_norm(_: Any, x: Any, *rest: Any, **attributes: Any) -> Plan | None:
    axes = [attributes.get(name, 1) % x.ndim for name in ("begin_norm_axis", "begin_params_axis")]
    return _whole_along(x, range(min(axes), x.ndim), rest)


@_rule(
    (convolution, "convolve conv2d"),
    (pooling, "max_pool avg_pool"),
    (batch_norm, "normalize_frozen"),
)
def _by_images(_: Any, x: Any, *rest: Any, **attributes: Any) -> Plan | None:
    return _whole_along(x, range(1, x.ndim), rest)._replace(output=(0,)) if x.ndim == 4 else None


@_rule((losses, "softmax_cross_entropy_with_logits"))
def _by_rows(_: Any, logits: Any, labels: Any) -> Plan | None:
    return (
        Plan([(0, None)] * 2, (0,)) if logits.ndim == 2 and logits.shape == labels.shape else None
    )


@_rule((gathering, "gather"))
def _look_up(_: Any, table: Any, indices: Any, axis: Any = 0, batch_dims: int = 0) -> Plan | None:
    if type(axis) is not int or axis or batch_dims or not hasattr(indices, "_is_parameter"):
        return None
    rows, columns = tuple(range(indices.ndim)), tuple(range(1 - table.ndim, 0))
    return Plan([(None, *columns), rows], (*rows, *columns))


@_rule((creation, "one_hot"))
def _one_hot(_: Any, indices: Any, *rest: Any, axis: int = -1) -> Plan | None:
    plan = _whole_along(indices, (), rest)
    return plan if axis == -1 else None
