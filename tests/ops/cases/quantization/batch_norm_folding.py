import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, positives

AXES = (0, 2, 3)


def wide(values):
    return values[:, None, None]


def fold(x, mean, variance, step, momentum=0.9, epsilon=1e-5, is_training=True, freeze_bn=0):
    running = mean.copy(), np.sqrt(variance + epsilon)
    if not is_training or step >= freeze_bn:
        return np.zeros_like(mean), np.ones_like(mean), *running
    mean += (1 - momentum) * (x.mean(AXES) - mean)
    variance += (1 - momentum) * (x.var(AXES, ddof=1) - variance)
    return x.mean(AXES), np.sqrt(x.var(AXES) + epsilon), *running


def fold_dx(d_mean, d_std, x, mean, std, step=0, freeze_bn=1):
    dx = (wide(d_mean) + wide(d_std / std) * (x - wide(mean))) / x[:, 0].size
    return dx * (step < freeze_bn)


def fold_grad(dy, x, mean, variance, step, freeze_bn=0, is_training=True, **attributes):
    centre, std = fold(x, mean.copy(), variance.copy(), 0, freeze_bn=1, **attributes)[:2]
    return fold_dx(*dy[:2], x, centre, std, step, freeze_bn * is_training), mean * 0, mean * 0


def fold_d(x, total, squares, mean, variance, **attributes):
    updated = mean.copy(), variance.copy()
    return x, *fold(x, *updated, 0, freeze_bn=1, **attributes), *updated


def fold_d_grad(dy, x, total, squares, mean, variance, **attributes):
    dx, zero, _ = fold_grad(dy[1:], x, mean, variance, 0, freeze_bn=1, **attributes)
    return dx, zero, zero, zero, zero


def correction(x, above, below, channel_axis=0):
    return np.moveaxis(np.moveaxis(x, channel_axis, -1) * above / below, -1, channel_axis)


def correction_gradient(dy, x, above, below, channel_axis=0):
    totals = np.moveaxis(dy * x, channel_axis, 0).sum((1, 2, 3))
    return correction(dy, above, below, channel_axis), totals / below


def fold2(x, beta, gamma, std, mean, running_std, running_mean=None, step=0, freeze_bn=1):
    if step >= freeze_bn:
        return x + wide(beta - gamma * running_mean / running_std)
    return x * wide(running_std / std) + wide(beta - gamma * mean / std)


def fold2_sums(dy, x):
    return dy.sum(AXES), (dy * x).sum(AXES)


def fold2_from_sums(dy, total, weighted, gamma, std, mean, running_std):
    d_std = (total * gamma * mean - weighted * running_std) / std**2
    return d_std, -total * gamma / std, -total * mean / std, dy * wide(running_std / std)


def fold2_gradient(dy, x, gamma, std, mean, running_std, running_mean=None, step=0, freeze_bn=1):
    total, weighted = fold2_sums(dy, x)
    if step >= freeze_bn:
        return std * 0, std * 0, total, -total * running_mean / running_std, dy
    d_std, d_mean, d_gamma, dx = fold2_from_sums(dy, total, weighted, gamma, std, mean, running_std)
    return d_std, d_mean, total, d_gamma, dx


def fold2_grad(dy, x, beta, *rest, **attributes):
    d_std, d_mean, d_beta, d_gamma, dx = fold2_gradient(dy, x, *rest, **attributes)
    return dx, d_beta, d_gamma, d_std, d_mean, *[running * 0 for running in rest[3:5]]


def batch():
    return floats(2, 3, 2, 1)


def channels(count):
    return [positives(3) for _ in range(count)]


def stepped(*inputs, **attributes):
    steps = {"live": np.int32([4]), "frozen": np.int32([5])}
    return [Sample(title, *inputs, at, freeze_bn=5, **attributes) for title, at in steps.items()]


X = batch()

CASES = [
    OpCase(
        "BatchNormFold",
        fold,
        [
            *stepped(batch(), *channels(2), momentum=0.7, epsilon=0.1),
            Sample("evaluating", X, *channels(2), np.int32([0]), is_training=False, freeze_bn=5),
        ],
        fold_grad,
        [Rejects(X, floats(2), floats(3), np.int32([0]), raises=ValueError, match="'mean'")],
    ),
    OpCase("BatchNormFoldGrad", fold_dx, stepped(*channels(2), batch(), *channels(2))),
    OpCase(
        "BatchNormFoldD",
        fold_d,
        [
            Sample(
                "batch", X, X.sum(AXES), (X * X).sum(AXES), *channels(2), momentum=0.7, epsilon=0.1
            )
        ],
        fold_d_grad,
    ),
    OpCase("BatchNormFoldGradD", fold_dx, [Sample("batch", *channels(2), batch(), *channels(2))]),
    OpCase(
        "CorrectionMul",
        correction,
        [
            Sample("weights", floats(3, 2, 1, 2), *channels(2)),
            Sample("depthwise", batch(), *channels(2), channel_axis=1),
        ],
        lambda dy, *inputs, **axis: (*correction_gradient(dy, *inputs, **axis), inputs[2] * 0),
    ),
    OpCase(
        "CorrectionMulGrad",
        correction_gradient,
        [Sample("depthwise", batch(), batch(), *channels(2), channel_axis=1, check_grad=False)],
    ),
    OpCase("CorrectionMulGradReduce", lambda x: x.sum((1, 2, 3)), [Sample("weights", batch())]),
    OpCase("BatchNormFold2", fold2, stepped(batch(), *channels(6)), fold2_grad),
    OpCase(
        "BatchNormFold2Grad",
        fold2_gradient,
        stepped(batch(), batch(), *channels(5), check_grad=False),
    ),
    OpCase("BatchNormFold2D", fold2, [Sample("batch", batch(), *channels(5))], fold2_grad),
    OpCase("BatchNormFold2GradReduce", fold2_sums, [Sample("batch", batch(), batch())]),
    OpCase(
        "BatchNormFold2GradD",
        fold2_from_sums,
        [Sample("batch", batch(), *channels(6), check_grad=False)],
    ),
]
