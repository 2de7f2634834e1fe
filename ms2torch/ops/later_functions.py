"""2.x's functions that rearrange the arguments of a primitive or of one of torch's functions."""

from typing import Any

from ms2torch.core import dtype as mstype
from ms2torch.core.dispatch import call
from ms2torch.core.errors import located
from ms2torch.core.tables import define
from ms2torch.core.tensor import Tensor
from ms2torch.ops import composites
from ms2torch.ops import functions as F
from ms2torch.ops import generated as P
from ms2torch.ops import namesakes as same
from ops_map import deformable, factoring, numpy_creation, special_functions

define(
    globals(),
    """
    _bincount(x, weights, length) = bincount; _cross(x, y) = linalg.cross
    _bucketize(x, boundaries, *, right=False, out_int32=True) = bucketize
    _histc(x, bins, low, high) = histc; _polygamma(n, x) = polygamma; _solve(a, b) = linalg.solve
    _stft(x, n_fft, hop, length, window, center, mode, normalized, onesided, is_complex) = stft
    _trapezoid(y, *, x=None, dx=None, dim=-1) = trapezoid; _grid(*inputs) = cartesian_prod
    """,
)
_native: dict[str, Any] = globals()

accumulate_n, population_count = P.AccumulateNV2(), P.PopulationCount()
slice, eps, check_valid, deepcopy = P.Slice(), P.Eps(), P.CheckValid(), P.Identity()
scatter_mul, scatter_div = P.ScatterMul(), P.ScatterDiv()
scatter_max, scatter_min = P.ScatterMax(), P.ScatterMin()
bessel_j0, bessel_j1, bessel_y0, bessel_y1 = P.BesselJ0(), P.BesselJ1(), P.BesselY0(), P.BesselY1()
bessel_k0, bessel_k1 = P.BesselK0(), P.BesselK1()
bessel_k0e, bessel_k1e = P.BesselK0e(), P.BesselK1e()
matrix_band_part = P.MatrixBandPart()
expand_as, type_as, view_as = Tensor.expand_as, Tensor.type_as, Tensor.view_as


def is_tensor(obj: Any) -> bool:
    return isinstance(obj, Tensor)


def bincount(input: Any, weights: Any = None, minlength: int = 0) -> Any:
    return _native["_bincount"](input, weights, minlength).astype(mstype.float32)


def bucketize(input: Any, boundaries: Any, *, right: bool = False) -> Any:
    return _native["_bucketize"](input, Tensor(boundaries, mstype.float32), right=right)


def cross(input: Any, other: Any, dim: int | None = None) -> Any:
    if dim is None and 3 not in input.shape:
        raise located(ValueError, f"cross: no axis of shape {input.shape} has the size 3.")
    dim = input.shape.index(3) if dim is None else dim
    return _native["_cross"](input.movedim(dim, -1), other.movedim(dim, -1)).movedim(-1, dim)


def histc(input: Any, bins: int = 100, min: float = 0.0, max: float = 0.0) -> Any:
    return _native["_histc"](input.float(), bins, min, max).astype(input.dtype)


def polygamma(n: Any, input: Any) -> Any:
    return _native["_polygamma"](int(n), input)


def cholesky(input_x: Any, upper: bool = False) -> Any:
    return P.Cholesky(upper=upper)(input_x)


def cholesky_inverse(input_x: Any, upper: bool = False) -> Any:
    return P.CholeskyInverse(upper=upper)(input_x)


def matrix_solve(matrix: Any, rhs: Any, adjoint: bool = False) -> Any:
    return _native["_solve"](vars(same)["adjoint"](matrix) if adjoint else matrix, rhs)


def lstsq(input: Any, A: Any) -> Any:
    return F.matmul(vars(same)["pinv"](input), A)


def trapz(y: Any, x: Any = None, *, dx: float = 1.0, dim: int = -1) -> Any:
    return _native["_trapezoid"](y, x=x, dx=dx if x is None else None, dim=dim)


def vander(x: Any, N: int | None = None) -> Any:
    return call(numpy_creation.vander, x, N)[:, :N]  # There, an N of 0 means all columns.


def cartesian_prod(*inputs: Any) -> Any:
    return _native["_grid"](*inputs).reshape(-1, len(inputs))


def imag(input: Any) -> Any:
    return call(special_functions.imag, input)


def cond(A: Any, p: Any = None) -> Any:
    return call(factoring.condition_number, A, order=p)


def var_mean(input: Any, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Any:
    return input.var(axis, ddof, keepdims), input.mean(axis, keepdims)


def std_mean(input: Any, axis: Any = None, ddof: int = 0, keepdims: bool = False) -> Any:
    return input.std(axis, ddof, keepdims), input.mean(axis, keepdims)


def stft(
    x: Any,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Any = None,
    center: bool = True,
    pad_mode: str = "REFLECT",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
) -> Any:
    window = F.ones(win_length or n_fft, x.abs().dtype) if window is None else window
    settings = (window, center, pad_mode.lower(), normalized, onesided, True)
    spectrum = _native["_stft"](x, n_fft, hop_length, win_length, *settings)
    is_complex = x.is_complex() or window.is_complex() if return_complex is None else return_complex
    return spectrum if is_complex else vars(same)["view_as_real"](spectrum)


def index_add(
    x: Any, indices: Any, y: Any, axis: int, use_lock: bool = True, check_index_bound: bool = True
) -> Any:
    return P.IndexAdd(axis, use_lock, check_index_bound)(x, indices, y)


def inplace_add(x: Any, v: Any, indices: Any) -> Any:
    return P.InplaceAdd(indices)(x, v)


def inplace_sub(x: Any, v: Any, indices: Any) -> Any:
    return P.InplaceSub(indices)(x, v)


def scatter_nd_mul(input_x: Any, indices: Any, updates: Any, use_locking: bool = False) -> Any:
    return P.ScatterNdMul(use_locking)(input_x, indices, updates)


def scatter_nd_div(input_x: Any, indices: Any, updates: Any, use_locking: bool = False) -> Any:
    return P.ScatterNdDiv(use_locking)(input_x, indices, updates)


def scatter_nd_max(input_x: Any, indices: Any, updates: Any, use_locking: bool = False) -> Any:
    return P.ScatterNdMax(use_locking)(input_x, indices, updates)


def scatter_nd_min(input_x: Any, indices: Any, updates: Any, use_locking: bool = False) -> Any:
    return P.ScatterNdMin(use_locking)(input_x, indices, updates)


def matrix_diag(
    x: Any,
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "RIGHT_LEFT",
) -> Any:
    return P.MatrixDiagV3(align)(x, k, num_rows, num_cols, padding_value)


def matrix_diag_part(x: Any, k: Any = 0, padding_value: Any = 0, align: str = "RIGHT_LEFT") -> Any:
    return P.MatrixDiagPartV3(align)(x, k, padding_value)


def matrix_set_diag(x: Any, diagonal: Any, k: Any = 0, align: str = "RIGHT_LEFT") -> Any:
    return P.MatrixSetDiagV3(align)(x, diagonal, k)


def padding(x: Any, pad_dim_size: int = 8) -> Any:
    return P.Padding(pad_dim_size)(x)


def mirror_pad(input_x: Any, paddings: Any, mode: str) -> Any:
    return P.MirrorPad(mode)(input_x, paddings)


def reverse_sequence(x: Any, seq_lengths: Any, seq_dim: int = 0, batch_dim: int = 0) -> Any:
    return P.ReverseSequence(seq_dim, batch_dim)(x, seq_lengths)


def batch_to_space_nd(input_x: Any, block_shape: Any, crops: Any) -> Any:
    return P.BatchToSpaceND(block_shape, crops)(input_x)


def space_to_batch_nd(input_x: Any, block_size: Any, paddings: Any) -> Any:
    return P.SpaceToBatchND(block_size, paddings)(input_x)


def bounding_box_encode(
    anchor_box: Any, groundtruth_box: Any, means: Any = (0.0,) * 4, stds: Any = (1.0,) * 4
) -> Any:
    return P.BoundingBoxEncode(means, stds)(anchor_box, groundtruth_box)


def bounding_box_decode(
    anchor_box: Any,
    deltas: Any,
    max_shape: Any,
    means: Any = (0.0,) * 4,
    stds: Any = (1.0,) * 4,
    wh_ratio_clip: float = 0.016,
) -> Any:
    return P.BoundingBoxDecode(max_shape, means, stds, wh_ratio_clip)(anchor_box, deltas)


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_indices: Any,
    crop_size: Any,
    method: str = "bilinear",
    extrapolation_value: float = 0.0,
) -> Any:
    return P.CropAndResize(method, extrapolation_value)(image, boxes, box_indices, crop_size)


def ctc_greedy_decoder(inputs: Any, sequence_length: Any, merge_repeated: bool = True) -> Any:
    return P.CTCGreedyDecoder(merge_repeated)(inputs, sequence_length)


def choice_with_mask(input_x: Any, count: int = 256, seed: int | None = None) -> Any:
    return composites.sampler(P.RandomChoiceWithMask, seed, count)(input_x)


def random_categorical(
    logits: Any, num_sample: int, seed: int = 0, dtype: Any = mstype.int64
) -> Any:
    return P.RandomCategorical(dtype)(logits, num_sample, seed)


def random_gamma(shape: Any, alpha: Any, seed: int | None = None) -> Any:
    return composites.sampler(P.RandomGamma, seed)(shape, alpha)


def random_poisson(
    shape: Any, rate: Any, seed: int | None = None, dtype: Any = mstype.float32
) -> Any:
    return composites.poisson((*shape.tolist(), *rate.shape), rate.float(), seed).astype(dtype)


def randint_like(input: Any, low: int, high: int, seed: Any = None, *, dtype: Any = None) -> Any:
    return composites.randint(low, high, input.shape, seed, dtype=dtype or input.dtype)


def randperm(n: Any, seed: int = 0, offset: int = 0, dtype: Any = mstype.int64) -> Any:
    """As elsewhere in MindSpore, a seed of 0 or -1 asks for none."""
    keys = composites.rand(int(n), seed=seed + offset if seed > 0 else None)
    return keys.argsort().astype(dtype)


def uniform_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    seed: int = 0,
    remove_accidental_hits: bool = False,
) -> Any:
    settings = (num_true, num_sampled, unique, range_max, seed, remove_accidental_hits)
    return P.UniformCandidateSampler(*settings)(true_classes)


def log_uniform_candidate_sampler(
    true_classes: Any,
    num_true: int = 1,
    num_sampled: int = 5,
    unique: bool = True,
    range_max: int = 5,
    seed: int = 0,
) -> Any:
    return P.LogUniformCandidateSampler(num_true, num_sampled, unique, range_max, seed)(
        true_classes
    )


def _splitting(name: str, axis: int) -> Any:
    def split(input: Any, indices_or_sections: Any) -> Any:
        """Unlike in torch, the parts may differ in size."""
        return input.tensor_split(indices_or_sections, 0 if input.ndim == axis == 1 else axis)

    split.__name__ = split.__qualname__ = name
    return split


vsplit, hsplit, dsplit = [_splitting(f"{kind}split", axis) for axis, kind in enumerate("vhd")]


def pdist(input: Any, p: float = 2.0) -> Any:
    return P.Pdist(p)(input)


def expand(input_x: Any, size: Any) -> Any:
    return P.Expand()(input_x, size)


def multinomial_with_replacement(
    x: Any, seed: int, offset: int, numsamples: int, replacement: bool = False
) -> Any:
    return P.MultinomialWithReplacement(numsamples, replacement)(x, seed, offset)


def deformable_conv2d(
    x: Any,
    weight: Any,
    offsets: Any,
    kernel_size: Any,
    strides: Any,
    padding: Any,
    bias: Any = None,
    dilations: Any = (1, 1, 1, 1),
    groups: int = 1,
    deformable_groups: int = 1,
    modulated: bool = True,
) -> Any:
    window = (strides, padding, kernel_size, dilations, "NCHW", deformable_groups, modulated)
    windows = P.DeformableOffsets(*window)(x, offsets)
    if tuple(kernel_size) != weight.shape[2:]:
        raise located(ValueError, f"a weight of {weight.shape} has no kernel of {kernel_size}.")
    return call(deformable.convolve_windows, windows, weight, bias, groups=groups)


__all__ = [
    name
    for name, value in list(globals().items())
    if name[0] != "_"
    and getattr(value, "__module__", "").startswith(("ms2torch.ops.", "ms2torch.core.tensor_"))
]
