import numpy as np

from tests.ops.harness import OpCase, Rejects, floats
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
