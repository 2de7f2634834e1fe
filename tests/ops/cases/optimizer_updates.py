import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats


def momentum(variable, accumulation, rate, gradient, decay, use_nesterov=False):
    accumulation[...] = accumulation * decay + gradient
    variable -= rate * (gradient + accumulation * decay if use_nesterov else accumulation)
    return variable


def sample(title, rate, decay, **attributes):
    return Sample(
        title, floats(2, 3), floats(2, 3), rate, floats(2, 3), decay, check_grad=False, **attributes
    )


CASES = [
    OpCase(
        "ApplyMomentum",
        momentum,
        [
            sample("numbers", 0.1, 0.9),
            sample("nesterov", np.float32(0.1), np.float32([0.9]), use_nesterov=True),
        ],
        errors=[
            Rejects(floats(2), floats(2), 0.1, floats(1), 0.9, raises=ValueError, match="gradient")
        ],
    ),
]
