import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, fixed, floats, no_gradient, positives, slopes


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


def channel_last(data_format, *arrays):
    return [np.moveaxis(a, 1, -1) if data_format == "NCHW" else a for a in arrays]


def standardised(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def standardised_grad(up, x, axes, epsilon):
    """By the chain rule through the mean and the variance."""
    centred, spread = x - x.mean(axes, keepdims=True), x.var(axes, keepdims=True) + epsilon
    direct = up / np.sqrt(spread)
    through_variance = centred * (up * centred).mean(axes, keepdims=True) / spread**1.5
    return direct - direct.mean(axes, keepdims=True) - through_variance


def saved_grad(dy, x, scale, mean, variance, reserve, **attributes):
    return batch_norm_grad((dy,), x, scale, None, mean, variance, **attributes)[:3]


def saved_sample(title, x, **attributes):
    rows = channel_last(attributes.get("data_format", "NCHW"), x)[0].reshape(-1, 3)
    statistics = (rows.mean(0), rows.var(0), floats(3))
    return Sample(title, floats(*x.shape), x, floats(3), *statistics, **attributes)


def training_update(x, total, squares, scale, offset, mean, variance, isRef=True):
    count = x.size // len(total)
    centre = total / count
    spread = squares / count - centre**2
    moved = 0.9 * mean + 0.1 * centre, 0.9 * variance + 0.1 * spread * count / (count - 1)
    if isRef:
        mean[:], variance[:] = moved
    y = (np.moveaxis(x, 1, -1) - centre) / np.sqrt(spread + 1e-5) * scale + offset
    return np.moveaxis(y, -1, 1), *moved, centre, spread


def update_grad(dy, x, mean, variance, data_format="NCHW"):
    dy, x = channel_last(data_format, dy, x)
    return (dy * (x - mean) / np.sqrt(variance + 1e-4)).sum((0, 1, 2)), dy.sum((0, 1, 2))


def instance_norm(x, gamma, beta, mean, variance):
    mean += 0.1 * (x.mean((0, 2, 3)) - mean)
    variance += 0.1 * (x.var((2, 3), ddof=1).mean(0) - variance)
    y = standardised(x, (2, 3), 1e-5) * gamma[:, None, None] + beta[:, None, None]
    return y, *instance_statistics(x)


def instance_statistics(x):
    return x.mean((2, 3)).ravel(), 1 / np.sqrt(x.var((2, 3)).ravel() + 1e-5)


def instance_grad(dy, x, gamma, *unused):
    dx = standardised_grad(dy * gamma[:, None, None], x, (2, 3), 1e-5)
    return dx, (dy * standardised(x, (2, 3), 1e-5)).sum((0, 2, 3)), dy.sum((0, 2, 3))


def layer_statistics(x, begin):
    axes = tuple(range(begin % x.ndim, x.ndim))
    return x.var(axes, keepdims=True), x.mean(axes, keepdims=True)


def layer_norm(x, gamma, beta, begin_norm_axis=1, begin_params_axis=1, epsilon=1e-7):
    variance, mean = layer_statistics(x.astype(gamma.dtype), begin_norm_axis)
    return ((x - mean) / np.sqrt(variance + epsilon) * gamma + beta).astype(x.dtype), mean, variance


def layer_grad(x, dy, variance, mean, gamma, begin_norm_axis=1, begin_params_axis=1, epsilon=1e-12):
    axes, outer = tuple(range(begin_norm_axis % x.ndim, x.ndim)), tuple(range(x.ndim - gamma.ndim))
    dx = standardised_grad(dy * gamma, x, axes, epsilon)
    return dx, (dy * standardised(x, axes, epsilon)).sum(outer), dy.sum(outer)


def layer_grad_grad(x, dy, variance, mean, gamma, *seeds, **attributes):
    x, dy, gamma = wide = [a.astype("f8") for a in (x, dy, gamma)]
    found = [np.zeros_like(a) for a in wide]
    for array, gradient in zip(wide, found, strict=True):
        for index in np.ndindex(array.shape):
            for step in (1e-6, -1e-6):
                array[index] += step
                pairs = zip(layer_grad(x, dy, None, None, gamma, **attributes), seeds, strict=True)
                gradient[index] += sum((a * b).sum() for a, b in pairs) / (2 * step)
                array[index] -= step
    return tuple(a.astype(mean.dtype) for a in found)


def layer_sample(norm, params, seeded=False):
    x, gamma = floats(2, 2, 3), floats(*(2, 2, 3)[params:])
    inputs = [x, floats(2, 2, 3), *layer_statistics(x, norm), gamma]
    inputs += [floats(*a.shape) for a in (x, gamma, gamma) if seeded]
    return Sample(f"axes {norm} {params}", *inputs, begin_norm_axis=norm, begin_params_axis=params)


X, DY = floats(2, 3, 2, 2), floats(2, 3, 2, 2)
MOMENTS = X.mean((0, 2, 3)), X.var((0, 2, 3))
SUMS = X.sum((0, 2, 3)), (X * X).sum((0, 2, 3))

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
    OpCase(
        "BatchNormGrad",
        saved_grad,
        [
            saved_sample("training", floats(2, 3, 2), is_training=True),
            saved_sample("NHWC", floats(2, 1, 2, 3), is_training=True, data_format="NHWC"),
            saved_sample("inference", floats(4, 3), check_grad=False),
        ],
        errors=[Rejects(X[:1], X, *[floats(3)] * 4, raises=ValueError, match="'dy'")],
    ),
    OpCase(
        "BNTrainingReduce",
        lambda x: (x.sum((0, 2, 3)), (x * x).sum((0, 2, 3))),
        [Sample("images", X)],
        grad=no_gradient,
        errors=[Rejects(floats(2, 3), raises=ValueError, match="4 axes")],
    ),
    OpCase(
        "BNTrainingUpdate",
        training_update,
        [
            Sample(f"isRef {ref}", X, *SUMS, *floats(3, 3), positives(3), isRef=ref)
            for ref in (True, False)
        ],
        grad=no_gradient,
    ),
    OpCase(
        "BNTrainingUpdateGrad",
        update_grad,
        [
            Sample("NCHW", DY, X, *MOMENTS),
            Sample("NHWC", *channel_last("NCHW", DY, X), *MOMENTS, data_format="NHWC"),
        ],
        grad=no_gradient,
    ),
    OpCase(
        "BNTrainingReduceGrad",
        lambda dy, x, d_scale, d_offset, scale, *moments: standardised_grad(
            dy * scale[:, None, None], x, (0, 2, 3), 1e-4
        ),
        [Sample("images", DY, X, *update_grad(DY, X, *MOMENTS), floats(3), *MOMENTS)],
        grad=no_gradient,
    ),
    OpCase(
        "InstanceNorm",
        instance_norm,
        [sample("images", X)],
        grad=lambda dy, x, gamma, *rest: (*instance_grad(dy[0], x, gamma), gamma * 0, gamma * 0),
        errors=[Rejects(X, *floats(4, 2), raises=ValueError, match=r"'gamma'.*\(3,\)")],
    ),
    OpCase(
        "InstanceNormGrad",
        instance_grad,
        [Sample("images", DY, X, floats(3), *instance_statistics(X))],
    ),
    OpCase(
        "LayerNorm",
        layer_norm,
        [
            Sample("two axes", floats(2, 2, 3), *floats(2, 2, 3), epsilon=0.1),
            Sample("narrow parameters", floats(2, 2, 3), *floats(2, 3), begin_params_axis=-1),
            Sample("wide parameters", floats(2, 2, 3), *floats(2, 2, 3), begin_norm_axis=2),
            Sample("float16", floats(2, 3, dtype=np.float16), *floats(2, 3)),
        ],
        grad=lambda dy, x, gamma, beta, epsilon=1e-7, **axes: layer_grad(
            x, dy[0], None, None, gamma, epsilon=epsilon, **axes
        ),
        errors=[Rejects(floats(2, 3), *floats(2, 1), raises=ValueError, match=r"'gamma'.*\(3,\)")],
    ),
    OpCase(
        "LayerNormGrad", layer_grad, [layer_sample(1, 1), layer_sample(1, -1), layer_sample(2, 0)]
    ),
    OpCase(
        "LayerNormGradGrad",
        layer_grad_grad,
        [layer_sample(1, 1, seeded=True), layer_sample(-1, 1, seeded=True)],
        grad=lambda dy, *inputs, **axes: no_gradient(dy, *inputs),
    ),
]


def batch_norm_twice(x, dy, scale, mean, variance, for_dx, for_dscale, for_dbias, is_training):
    def total(x, dy, scale):
        normal = (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5)
        dx = (dy - dy.mean(0) - normal * (dy * normal).mean(0)) / np.sqrt(x.var(0) + 1e-5) * scale
        return (dx * for_dx + dy * normal * for_dscale + dy * for_dbias).sum()

    return slopes(total, 1, x, dy, scale)


BATCH = floats(4, 2)


CASES += [
    fixed(
        "BatchNormGradGrad",
        batch_norm_twice,
        *(BATCH, floats(4, 2), floats(2), BATCH.mean(0), BATCH.var(0), floats(4, 2), *floats(2, 2)),
        is_training=True,
    ),
]
