"""Calls of mint, and of the functions that `ops` shares with PyTorch, kept in mint.json.

Record them again with real MindSpore: `python -m tests.recorded.mint`.
"""

import json
from pathlib import Path

from tests.recorded.functions import calls, described, inputs

RECORDING = Path(__file__).with_suffix(".json")


CALLS = calls("""
    ops.cdist(x, -x); ops.cross(x, x.flip((0,))); ops.cov(x); ops.diff(x); ops.kron(v, v)
    ops.diag_embed(x, 1); ops.dist(x, v, 1); ops.logcumsumexp(x, 1); ops.nanmean(x, 1, True)
    ops.nansum(x, 0); ops.nanmedian(x); ops.renorm(x, 2, 0, 1.0)
    ops.rot90(x, 1, (0, 1)); ops.tensor_split(x, 2, 1); ops.aminmax(x); ops.hann_window(4)
    ops.kaiser_window(4); ops.tril_indices(2, 3); ops.vector_norm(x, 1, 1); ops.matrix_norm(x, 1)
    ops.pinv(x); ops.slogdet(x @ x.T); ops.cholesky(x @ x.T); ops.matrix_solve(x @ x.T, x)
    ops.rfft(x).imag(); ops.irfft(ops.rfft(x), 3); ops.fftshift(x); ops.stft(img.ravel(), 8)
    ops.bincount(n.ravel() // 2); ops.bucketize(v, [1.0, 2.5]); ops.bucketize(v, [1.0], right=True)
    ops.histc(v, 2); ops.trapz(x); ops.vander(v); ops.var_mean(x, 1); ops.std_mean(x, 0, 1)
    ops.polygamma(i[0], v); ops.ldexp(v, n[0]); ops.float_power(v, 2); ops.matrix_diag(v, i[0])
    ops.matrix_band_part(x, 0, 1); ops.bessel_j0(v); ops.mvlgamma(v, 2); ops.gcd(n, n + 2)
    ops.conv1d(img[0], img[0, :, :, :2], v[:2], 2, 'same'); ops.avg_pool1d(img[0], 2, 2, 1)
    ops.conv3d(img[None], img[None, :, :, :2, :2], None, 1, 'pad', (0, 1, 1)); ops.celu(x, 2.0)
    ops.avg_pool3d(img[None], 2); ops.max_pool3d(img[None], 2); ops.lp_pool2d(img, 2, 2)
    ops.adaptive_max_pool2d(img, 2, True); ops.unfold(img, 2)
    ops.batch_norm(x, v, v, v, v); ops.threshold(x, 0.5, 9.0); ops.softmin(x); ops.pdist(x.T)
    ops.cartesian_prod(v); ops.cartesian_prod(v, -v); ops.imag(x); ops.row_stack((x, v))
    ops.cholesky_inverse(x[:, 1:]); ops.cholesky_inverse(x[:, 1:], True); ops.vander(v, 2)
    ops.cond(x[:, 1:]); ops.cond(x[:, 1:], 'fro'); ops.clip_by_norm((v[0], x), v[:1])
    ms.grad(ops.vander)(v); ms.grad(ops.cond)(x[:, 1:], 1); ms.grad(ops.clip_by_norm, 1)(x, v[1])
    ops.group_norm(img, 2); ops.lrn(img, 1); ops.tanhshrink(x)
    x.fill_diagonal(7.0); x.T.fill_diagonal(7.0); x.index_put([i, i], v[:2]); x.sum_to_size(1, 3)
    x.masked_scatter(x > 0, img.ravel()); x.mH; x.nanmedian(0); x.diff(); x.qr()[1].abs()
    mint.add(x, v, alpha=2); mint.div(n, 2); mint.sum(n, 1); mint.mean(x, 1); mint.max(x, 1)
    mint.max(x); mint.cat([x, x], 1)
    mint.zeros((2,)); mint.where(x > 0, x, 0.0); mint.sqrt(n)
    mint.split(x, 2, 1); mint.permute(img, (0, 2, 3, 1)); mint.flatten(img, 2)
    mint.clamp(x, 0); mint.gather(x, 1, i[:, None].long()); mint.tile(v, (2,)); mint.any(n > 2, 1)
    mint.unsqueeze(v, 0); mint.squeeze(img, 0); mint.eye(2)
    F.linear(x, x, v[:2]); F.softmax(x, 0); F.silu(x)
    F.softplus(x)
    F.group_norm(img, 1); F.hardswish(x); F.glu(x, 0)
""")


def function(ms, call):
    names = {"ms": ms, "ops": ms.ops, "mint": ms.mint, "F": ms.mint.nn.functional}
    return eval(f"lambda x, n, v, i, far, img: {call}", names)


if __name__ == "__main__":
    import mindspore.mint

    values = {call: described(function(mindspore, call)(**inputs(mindspore))) for call in CALLS}
    rows = [f"{json.dumps(call)}: {json.dumps(value)}" for call, value in values.items()]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
