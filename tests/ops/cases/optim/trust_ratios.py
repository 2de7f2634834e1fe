import numpy as np

from tests.ops.harness import OpCase, Rejects, fixed, floats, positives
from tests.ops.stepping import step


def lars(
    weight, grad, weight_sum, grad_sum, decay, lr, epsilon=1e-5, hyperpara=1e-3, use_clip=False
):
    ratio = hyperpara * weight_sum**0.5 / (grad_sum**0.5 + decay * weight_sum**0.5 + epsilon)
    return (np.minimum(ratio / lr, 1) if use_clip else ratio).item() * (grad + decay * weight)


def lamb_direction(grad, v, m, var, beta1, sub1, beta2, sub2, epsilon, steps, used, decay):
    m[...] = beta1 * m + sub1 * grad
    v[...] = beta2 * v + sub2 * grad**2
    direction = m / (1 - beta1**steps) / (np.sqrt(v / (1 - beta2**steps)) + epsilon)
    return direction + used * decay * var, v, m


def lamb_step(size, slope, lr, update, var):
    var -= lr * (size / slope if size and slope else 1) * update
    return var


SUMS = np.float32([9]), np.float32([4])

CASES = [
    OpCase(
        "LARSUpdate",
        lars,
        [
            step("plain", "±", "±", *SUMS, 0.2, 0.1, hyperpara=0.5, epsilon=0.1),
            step("clipped", "±", "±", *SUMS, 0.2, 0.1, hyperpara=0.5, use_clip=True),
            step("under the clip", "±", "±", *SUMS, 0.2, 0.01, use_clip=True),
        ],
        errors=[
            Rejects(floats(2), floats(1), *SUMS, 0.1, 0.1, raises=ValueError, match="gradient")
        ],
    ),
    OpCase(
        "LambApplyOptimizerAssign",
        lamb_direction,
        [step("numbers", "±", "+", "±", "±", 0.9, 0.2, 0.8, 0.3, 0.1, 3.0, 1.0, 0.2)],
    ),
    OpCase(
        "LambApplyWeightAssign",
        lamb_step,
        [step("numbers", 3.0, 2.0, 0.1, "±", "±"), step("zero norm", 3.0, 0.0, 0.1, "±", "±")],
    ),
]


def _moved(m, v, grad, beta1, beta2, step=np.inf):
    """The moments after an update in place, corrected for their bias."""
    m += (1 - beta1) * (grad - m)
    v += (1 - beta2) * (grad**2 - v)
    return m / (1 - beta1**step), v / (1 - beta2**step)


def _adam_w(var, m, v, grad, lr, beta1, beta2, decay, eps, step):
    mean, square = _moved(m, v, grad, beta1, beta2, step)
    var -= lr * (mean / (np.sqrt(square) + eps) + decay * var)
    return var, m, v


def _lamb(var, m, v, lr, beta1, beta2, eps, decay, step, grad):
    mean, square = _moved(m, v, grad, beta1, beta2, step)
    ratio = np.linalg.norm(var) / np.linalg.norm(mean / np.sqrt(square + eps) + decay * var)
    var -= lr * ratio * (mean / (np.sqrt(square) + eps) + decay * var)
    return var


def _ada_factor(eps, limit, beta1, beta2, decay, lr, grad, var, m, rows, columns, _, norm, **__):
    grad = grad / norm
    rows += (1 - beta2) * ((grad**2 + eps[0]).mean(1) - rows)
    columns += (1 - beta2) * ((grad**2 + eps[0]).mean(0) - columns)
    update = grad / np.sqrt(np.outer(rows / rows.mean(), columns))
    m += (1 - beta1) * (lr * update / max(1, np.sqrt((update**2).mean()) / limit) - m)
    var -= m
    return var


def _state():
    return floats(3), floats(3), positives(3)


CASES += [
    fixed(
        "FusedCastAdamWeightDecay",
        lambda *a: _adam_w(*a[:3], a[8].astype("f4") / a[9], *a[3:6], a[7], a[6], np.inf),
        *(*_state(), 0.1, 0.8, 0.9, 0.01, 0.2, floats(3, dtype=np.float16), 2.0),
    ),
    fixed(
        "AdamW",
        lambda *a: _adam_w(*a[:3], a[4], *a[6:], a[5] + 1),
        *(*_state(), floats(3), floats(3), 2, 0.1, 0.8, 0.9, 0.2, 0.01),
    ),
    fixed(
        "ApplyAdamW",
        lambda *a: _adam_w(*a[:3], a[10], a[5], a[7], a[8], a[6], a[9], 3),
        *(*_state(), 0.8**2, 0.9**2, 0.1, 0.2, 0.8, 0.9, 0.01, floats(3)),
    ),
    fixed("Lamb", _lamb, *_state(), 0.1, 0.8, 0.9, 0.01, 0.2, 2, floats(3)),
    fixed(
        "FusedAdaFactor",
        _ada_factor,
        *((0.01, 0.001), 0.5, 0.8, 0.9, 0.2, 0.1, *floats(3, 2, 3)),
        *(positives(2), positives(3), floats(1), 2.0),
        enable_first_moment=True,
    ),
]
