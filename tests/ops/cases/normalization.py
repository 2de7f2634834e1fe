import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, positives


def batch_norm(x, scale, bias, mean, variance, is_training=False, momentum=0.1, data_format="NCHW"):
    axis = -1 if data_format == "NHWC" else 1
    last = np.moveaxis(x, axis, -1).astype(scale.dtype)
    rows = last.reshape(-1, len(scale))
    used = (rows.mean(0), rows.var(0)) if is_training else (mean.copy(), variance.copy())
    if is_training:
        mean += momentum * (rows.mean(0) - mean)
        variance += momentum * (rows.var(0, ddof=1) - variance)
    result = (last - used[0]) / np.sqrt(used[1] + 1e-5) * scale + bias
    return np.moveaxis(result, -1, axis).astype(x.dtype), mean * 0, mean * 0, *used


def batch_norm_grad(dy, x, scale, bias, mean, variance, is_training=False, **attributes):
    """Only the first result has a gradient, and the statistics get none."""
    axis = -1 if attributes.get("data_format") == "NHWC" else 1
    last, up = np.moveaxis(x, axis, -1), np.moveaxis(dy[0], axis, -1)
    axes = tuple(range(x.ndim - 1))
    centre, spread = (last.mean(axes), last.var(axes)) if is_training else (mean, variance)
    unit = (last - centre) / np.sqrt(spread + 1e-5)
    inner = up - up.mean(axes) - unit * (up * unit).mean(axes) if is_training else up
    dx = np.moveaxis(inner * scale / np.sqrt(spread + 1e-5), -1, axis)
    return dx, (up * unit).sum(axes), up.sum(axes), mean * 0, mean * 0


def sample(title, x, **attributes):
    return Sample(title, x, floats(3), floats(3), floats(3), positives(3), **attributes)


CASES = [
    OpCase(
        "BatchNorm",
        batch_norm,
        [
            sample("training", floats(2, 3, 2, 2), is_training=True, momentum=0.3),
            sample("inference", floats(4, 3)),
            sample("NHWC", floats(2, 2, 2, 3), is_training=True, data_format="NHWC"),
            sample("float16", floats(2, 3, 2, 2, dtype=np.float16), is_training=True),
        ],
        grad=batch_norm_grad,
        errors=[
            Rejects(floats(2, 2), *[floats(3)] * 4, raises=ValueError, match=r"'scale'.*\(2,\)")
        ],
    ),
]
