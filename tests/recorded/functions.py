"""Calls of Tensor methods and `ops` functions whose results are kept in functions.json.

Record them again with real MindSpore: `python -m tests.recorded.functions`.
"""

import json
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_suffix(".json")

#: Calls whose result has a shape that is known beforehand, so that they capture.
STATIC = {
    "methods": """
        x.take(far); x.take(far, 1, 'wrap'); i.choose(n[:, :2]); x.itemset(1, 9); x.fill(2)
        x.resize(2, 2); x.resize(3, 3); x.ravel(); x.flatten('F'); img.flatten(1); img.flatten(1, 2)
        x.view(ms.int32); x.squeeze(0); v.expand_as(x); v.expand(2, -1); x.t(); img.movedim(1, -1)
        x.diagonal(1); x.diagonal(5); n.trace(); x.tril(); x.triu(1); v.diag(); x.flip((1,))
        x.tile((2,)); x.repeat_interleave(2); x.repeat_interleave([1, 2], 0); x.narrow(1, 1, 2)
        x.split(2, 1); x.split([1, 2], 1); x.chunk(2, 1); x.unbind(1); x.select(0, 1)
        x.gather(1, i[:, None]); x.gather(i, 1); x.index_select(1, i); x.gather_nd(i)
        x.where(x > 0, -x); x.select(x > 0, -x); x.masked_fill(x > 0, 9); x.new_ones((2,))
        x.scatter(1, i[:, None], v[:2, None]); x.scatter_add(i[None], v[:1])
        x.scatter_mul(i[None], v[:1]); x.scatter_div(i[None], v[:1]); x.scatter_sub(i[None], v[:1])
        x.scatter_max(i[None], v[:1]); x.scatter_min(i[None], v[:1]); x.index_fill(1, i, 5.0)
        x.add(x, alpha=2); x.div(v, rounding_mode='floor'); n.clip(0.5, 2.5); x.clip(1, 0)
        x.lerp(-x, 0.25); x.addcmul(x, v, 2); x.isclose(x + 1e-3, atol=1e-2); x.hardshrink()
        x.mm(x.T); x.dot(x.T); v.outer(v); (x @ x.T).inverse(); (x @ x.T).det()
        n.cumsum(); (x > 0).cumsum(1); n.prod(1); n.mean(); x.ptp(1); x.sum(1, ms.int32, True)
        x.sum(initial=1.5); x.var(1, True); x.std(1, correction=0); x.argmax(1, True)
        x.argmin(dim=1); x.max(axis=1, return_indices=True); x.max((0, 1)); x.max(1, initial=1)
        x.min(axis=1, initial=9, where=x > 0); x.amax(0); x.argmax_with_value(1); x.sort(axis=0)
        x.argsort(); x.topk(2); x.topk(1, 0, False); x.median(); x.cummax(1); x.cummin(1)
        x.norm(); x.norm(dim=1); x.norm(1); x.norm('fro'); x.logsumexp(1); n.count_nonzero()
        x[[1, True]]; x[[[0, 1], [1, 0]]]; x[[0, slice(None)]]; x[[-1, 0], 1:]; x[True]
        x[[True, False]]; x[:, [False, True, True]]; x[[i[0], 1]]; x[(0, 1), (2, 1)]
    """,
    "functions": """
        ops.sum(n); ops.sum(x, 1, True); ops.mean(x, 1, True); ops.prod(n); ops.argmax(x)
        ops.argmin(x, 1); ops.max(x, 1); ops.min(x); ops.amin(x, 1); ops.std(x, 1, True)
        ops.var(x); ops.all(x > 0, 1); ops.norm(v, 3); ops.norm(A=x, dim=0, keepdim=True)
        ops.linspace(0, 1, 3); ops.full((2,), 1.5); ops.full_like(x, 1.5); ops.one_hot(i, 3)
        ops.one_hot(i, 3, 1.0, 0.0); ops.range(0, 3, 1); ops.arange(0, 1, 0.4); ops.arange(3)
        ops.arange(1, 1.3, 0.1); ops.flatten(v); ops.flatten(img); ops.where(x > 0, 1, 0)
        ops.chunk(v, 5); ops.split(x, 2, 1); ops.unstack(x); ops.meshgrid(v, v[:2])
        ops.hstack((x, x)); ops.vstack((v, x)); ops.sort(x, 0, True); ops.identity((x, 1))
        ops.remainder(-x, 4); ops.fmod(-x, 0.5); ops.log2(v); ops.log10(v); ops.trunc(x)
        ops.hypot(x, v); ops.logaddexp(x, v); ops.logical_xor(x > 0, v > 1); ops.ger(v, v)
        ops.bmm(img[0], img[0].swapaxes(1, 2)); ops.clamp(x, max=0); ops.nan_to_num(x / 0, 0, 5, -5)
        ops.searchsorted(v.sort()[0], x)
        ops.tensor_scatter_elements(x, i[None], x[1:, :2], 0, 'add')
        ops.clip_by_global_norm((v, x), v[1]); ops.clip_by_norm((v, x), 1); ops.diagonal(x)
    """,
    "networks": """
        ops.silu(x); ops.gelu(x); ops.gelu(x, 'tanh'); ops.leaky_relu(x); ops.elu(x); ops.relu6(x)
        ops.softplus(x, 2, 1); ops.hardswish(x); ops.hardsigmoid(x); ops.hardtanh(x); ops.glu(x, 0)
        ops.dense(x, x, v[:2]); ops.cosine_similarity(x, -x + 1); ops.dropout(x, 0.5, False)
        ops.conv2d(img, img[:, :, :2, :2], v[:1], 2, 'pad', (1, 0))
        ops.max_pool2d(img, 2); ops.avg_pool2d(img, 2, 2, 1); ops.adaptive_avg_pool2d(img, (2, 1))
        ops.pixel_unshuffle(img[..., :2, :2], 2); ops.pad(x, (1, -1))
        ops.pad(x, (1, 0, 0, 1), value=2)
        ops.pad(img[0], (1, 2), 'reflect'); ops.pad(img[:, :1], (1, 0, 0, 1), 'replicate')
        ops.interpolate(img, (2, 5)); ops.interpolate(img[0], 3, mode='linear')
        ops.interpolate(img, (2, 5), mode='bilinear'); ops.interpolate(img, 2, mode='area')
        ops.interpolate(img, (2, 5), mode='bilinear', align_corners=True)
        ops.interpolate(img, (2, 7), mode='bicubic')
        ops.interpolate(img, (2, 5), mode='bicubic', align_corners=True)
        ops.interpolate(img[:, :1], scale_factor=1.5, recompute_scale_factor=True)
        ops.grid_sample(img, img[..., :2]); ops.cross_entropy(x, i)
        ops.nll_loss(x, i, v, 0, 'none')
        ops.cross_entropy(x, i, v, label_smoothing=0.2); ops.cross_entropy(x, x.softmax(1), v)
        ops.cross_entropy(img, (img[:, 0] > 0).int(), v[:2], 1); ops.mse_loss(x, v)
        ops.l1_loss(x, v, 'sum'); ops.smooth_l1_loss(x, -x)
        ops.kl_div(x, x.softmax(1), 'batchmean')
        ops.binary_cross_entropy(x.sigmoid(), (x > 0).float())
        ops.binary_cross_entropy_with_logits(x, (x > 0).float(), v, v)
    """,
}
DYNAMIC = "n.nonzero(); x.masked_select(x > 0); ops.unique(n // 2); ops.arange(i[0], 3); x[x > 0]"


def calls(text):
    return [call.strip() for line in text.strip().splitlines() for call in line.split(";")]


def inputs(ms):
    draw = np.random.RandomState(0).standard_normal
    return {
        "x": ms.Tensor([[0.3, -1.2, 2.0], [1.5, 0.7, -0.4]], ms.float32),
        "n": ms.Tensor([[0, 1, 2], [3, 4, 5]], ms.int32),
        "v": ms.Tensor([3, 1, 2], ms.float32),
        "i": ms.Tensor([1, 0], ms.int32),
        "far": ms.Tensor([9, -1], ms.int32),
        "img": ms.Tensor(draw((1, 2, 3, 4)), ms.float32),
    }


def function_of(ms, chosen):
    """A function of `inputs` that makes the chosen calls."""
    source = f"lambda x, n, v, i, far, img: ({', '.join(chosen)},)"
    return eval(source, {"ms": ms, "ops": ms.ops})


def described(value):
    if isinstance(value, (tuple, list)):
        return [described(item) for item in value]
    if isinstance(value, int):
        return value
    values = value.asnumpy().astype(float).round(5).ravel().tolist()
    return {"dtype": str(value.dtype), "shape": list(value.shape), "values": values}


if __name__ == "__main__":
    import mindspore

    rows = []
    for call in calls("\n".join([*map(str.strip, STATIC.values()), DYNAMIC])):
        (result,) = function_of(mindspore, [call])(**inputs(mindspore))
        rows.append(f"{json.dumps(call)}: {json.dumps(described(result))}")
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
