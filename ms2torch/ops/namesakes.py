"""2.x's functions that are torch's, apart from the names of their arguments."""

from ms2torch.core.tables import define

_PLAIN = """
    addbmm(input, batch1, batch2, *, beta=1, alpha=1); angle(input); atleast_1d(inputs)
    atleast_2d(inputs); atleast_3d(inputs); aminmax(input, *, axis=0, keepdims=False)
    block_diag(*inputs); cdist(x1, x2, p=2.0); column_stack(tensors)
    channel_shuffle(x, groups); dstack(tensors)
    cholesky_solve(input, input2, upper=False); combinations(input, r=2, with_replacement=False)
    conj(input) = conj_physical; cov(input, *, correction=1, fweights=None, aweights=None)
    diag_embed(input, offset=0, dim1=-2, dim2=-1); diagflat(input, offset=0); fliplr(input)
    diagonal_scatter(input, src, offset=0, dim1=0, dim2=1); dist(input, other, p=2); flipud(input)
    diff(x, n=1, axis=-1, prepend=None, append=None); float_power(input, exponent); geqrf(input)
    gcd(input, other); heaviside(input, values); igamma(input, other); igammac(input, other)
    inner(input, other); isneginf(input); isposinf(input); isreal(input); kron(input, other)
    lcm(input, other); ldexp(x, other); logaddexp2(input, other); logcumsumexp(input, axis)
    logdet(input); lu_solve(b, LU_data, LU_pivots); matrix_exp(input); matrix_power(input, n)
    lu_unpack(LU_data, LU_pivots, unpack_data=True, unpack_pivots=True); msort(input); mv(mat, vec)
    mvlgamma(input, p); nanmean(input, axis=None, keepdims=False, *, dtype=None); positive(input)
    nanmedian(input, axis=-1, keepdims=False); nanquantile(input, q, axis=None, keepdims=False)
    nansum(input, axis=None, keepdims=False, *, dtype=None); nextafter(input, other)
    orgqr(input, input2); ormqr(input, tau, other, left=True, transpose=False); polar(abs, angle)
    quantile(input, q, axis=None, keepdims=False); renorm(input, p, axis, maxnorm); signbit(input)
    rot90(input, k, dims); select_scatter(input, src, axis, index); take(input, index)
    slice_scatter(input, src, axis=0, start=None, end=None, step=1); bitwise_not(input)
    unique_consecutive(input, return_inverse=False, return_counts=False, dim=None)
    is_nonzero(input); i0(input); zeta(input, other) = special.zeta; bessel_i0(x) = special.i0
    bessel_i0e(x) = special.i0e; bessel_i1(x) = special.i1; bessel_i1e(x) = special.i1e
"""
_VIEWS = """
    adjoint(x); real(input); view_as_real(input)
    tensor_split(input, indices_or_sections, axis=0)
"""
_NEW = """
    bartlett_window(window_length, periodic=True, *, dtype=None)
    blackman_window(window_length, periodic=True, *, dtype=None)
    hann_window(window_length, periodic=True, *, dtype=float64)
    hamming_window(window_length, periodic=True, alpha=0.54, beta=0.46, *, dtype=None)
    kaiser_window(window_length, periodic=True, beta=12.0, *, dtype=float64)
    logspace(start, end, steps, base=10, *, dtype=float32)
    tril_indices(row, col, offset=0, *, dtype=int64); fftfreq(n, d=1.0, dtype=None) = fft.fftfreq
    triu_indices(row, col, offset=0, *, dtype=int64); rfftfreq(n, d=1.0, dtype=None) = fft.rfftfreq
"""
_LINEAR_ALGEBRA = """
    eig(A); eigvals(A); qr(input, mode="reduced"); slogdet(input)
    matrix_norm(A, ord="fro", axis=(-2, -1), keepdims=False, *, dtype=None)
    pinv(x, *, atol=None, rtol=None, hermitian=False); vecdot(x, y, *, axis=-1)
    vector_norm(x, ord=2, axis=None, keepdims=False, *, dtype=None)
"""
_FOURIER = "fftshift(input, dim=None); ifftshift(input, dim=None);" + "".join(
    f"{kind}(input, n=None, dim=-1, norm=None); {kind}2(input, s=None, dim=(-2, -1), norm=None);"
    f"{kind}n(input, s=None, dim=None, norm=None);"
    for kind in ("fft", "ifft", "rfft", "irfft", "hfft", "ihfft")
)
_LAYERS = """
    adaptive_avg_pool1d(input, output_size); adaptive_avg_pool3d(input, output_size)
    adaptive_max_pool1d(input, output_size); affine_grid(theta, size, align_corners=False)
    adaptive_max_pool2d(input, output_size, return_indices=False); tanhshrink(input)
    adaptive_max_pool3d(input, output_size, return_indices=False)
    bidense(input1, input2, weight, bias=None) = nn.functional.bilinear
    conv_transpose2d(input, weight, bias=None, stride=1, padding=0, output_padding=0, groups=1,
        dilation=1)
    dropout1d(input, p=0.5, training=True); dropout2d(input, p=0.5, training=True)
    dropout3d(input, p=0.5, training=True); gumbel_softmax(logits, tau=1.0, hard=False, dim=-1)
    embedding(input, weight, padding_idx=None, max_norm=None, norm_type=2.0,
        scale_grad_by_freq=False)
    fold(input, output_size, kernel_size, dilation=1, padding=0, stride=1)
    unfold(input, kernel_size, dilation=1, padding=0, stride=1); softmin(x, axis=-1, *, dtype=None)
    group_norm(input, num_groups, weight=None, bias=None, eps=1e-05)
    lp_pool1d(x, norm_type, kernel_size, stride=None, ceil_mode=False)
    lp_pool2d(x, norm_type, kernel_size, stride=None, ceil_mode=False)
    max_pool3d(x, kernel_size, stride=None, padding=0, dilation=1, ceil_mode=False,
        return_indices=False)
"""

__all__ = [
    *define(globals(), _PLAIN),
    *define(globals(), _VIEWS, view=True),
    *define(globals(), _NEW, creates=True),
    *define(globals(), _LINEAR_ALGEBRA, home="linalg"),
    *define(globals(), _FOURIER, home="fft"),
    *define(globals(), _LAYERS, home="nn.functional"),
]
