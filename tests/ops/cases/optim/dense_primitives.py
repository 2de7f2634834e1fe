import numpy as np

from tests.ops import stepping as rules
from tests.ops.harness import OpCase, Rejects, Sample, floats, ints
from tests.ops.stepping import ADAM, step


def sample(title, rate, decay, **attributes):
    return Sample(
        title, floats(2, 3), floats(2, 3), rate, floats(2, 3), decay, check_grad=False, **attributes
    )


FIRST = np.float32([[1, 0, 1], [0, 0, 1]])

CASES = [
    OpCase(
        "Adam",
        rules.adam,
        [
            step("numbers", "±", "±", "+", *ADAM, "±"),
            step("nesterov", "±", "±", "+", *np.float32(ADAM)[:, None], "±", use_nesterov=True),
            step("half", "±", "±", "+", *ADAM, "±", dtype=np.float16),
            step("double", "±", "±", "+", *ADAM, "±", dtype=np.float64),
        ],
        errors=[
            Rejects(
                floats(2), floats(1), floats(2), *ADAM, floats(2), raises=ValueError, match="'m'"
            ),
            Rejects(
                ints(2), floats(2), floats(2), *ADAM, floats(2), raises=TypeError, match="Int32"
            ),
        ],
    ),
    OpCase(
        "AdamNoUpdateParam",
        rules.adam_change,
        [step("nesterov", "±", "+", *ADAM, "±", use_nesterov=True)],
    ),
    OpCase(
        "AdamWeightDecay",
        rules.adam_weight_decay,
        [step("numbers", "±", "±", "+", *ADAM[2:], 0.3, "±")],
    ),
    OpCase("ApplyAdaMax", rules.ada_max, [step("numbers", "±", "±", "+", 0.8, *ADAM[2:], "±")]),
    OpCase("ApplyAdadelta", rules.adadelta, [step("numbers", "±", "+", "+", 0.5, 0.9, 0.1, "±")]),
    OpCase(
        "SGD",
        rules.sgd,
        [
            step("dampened", "±", "±", 0.1, "±", 0.9, FIRST, dampening=0.3, weight_decay=0.2),
            step("nesterov", "±", "±", np.float32(0.1), "±", np.float32(0.9), FIRST, nesterov=True),
            step("no momentum", "±", "±", 0.1, "±", 0.0, FIRST, dampening=0.3),
        ],
        errors=[Rejects(raises=ValueError, match="dampening", nesterov=True, dampening=0.1)],
    ),
    OpCase(
        "ApplyRMSProp", rules.rms_prop, [step("numbers", "±", "+", "±", 0.1, "±", 0.9, 0.5, 0.1)]
    ),
    OpCase(
        "ApplyCenteredRMSProp",
        rules.centered_rms_prop,
        [step("some variances negative", "±", FIRST * 3, "+", "±", "±", 0.1, 0.9, 0.5, 0.1)],
    ),
    OpCase(
        "ApplyAdagrad",
        rules.adagrad,
        [
            step("numbers", "±", "+", 0.1, "±"),
            step("frozen", "±", "+", 0.1, "±", update_slots=False),
        ],
    ),
    OpCase("ApplyAdagradV2", rules.adagrad, [step("numbers", "±", "+", 0.1, "±", epsilon=0.5)]),
    OpCase(
        "ApplyProximalAdagrad",
        rules.proximal_adagrad,
        [step("numbers", "±", "+", 0.9, 1.5, 0.3, "±")],
    ),
    OpCase(
        "ApplyProximalGradientDescent", rules.proximal, [step("numbers", "±", 0.5, 1.5, 0.3, "±")]
    ),
    OpCase(
        "ApplyGradientDescent",
        lambda var, lr, grad: rules.proximal(var, lr, 0, 0, grad),
        [step("numbers", "±", 0.5, "±"), step("scalar", floats(), 0.5, floats())],
        errors=[
            Rejects(
                floats(2), floats(2), floats(2), raises=ValueError, match="'alpha' must be one"
            ),
            Rejects(floats(2), 0.1, floats(1), raises=ValueError, match="gradient"),
        ],
    ),
    OpCase(
        "ApplyAddSign", rules.signed(np.add), [step("numbers", "±", "±", 0.1, 1.5, 0.7, 0.8, "±")]
    ),
    OpCase(
        "ApplyPowerSign",
        rules.signed(lambda base, agreement: np.exp(base * agreement)),
        [step("numbers", "±", "±", 0.1, 1.5, 0.7, 0.8, "±")],
    ),
    OpCase("ApplyFtrl", rules.ftrl, [step("numbers", "±", "+", "±", "±", 0.5, 1.0, 0.3, -0.7)]),
    OpCase(
        "FusedWeightScaleApplyMomentum",
        rules.weight_scale_momentum,
        [step("numbers", 0.2, 0.5, "±", "±", 0.1, "±", 0.9)],
    ),
    OpCase(
        "ApplyMomentum",
        rules.momentum,
        [
            sample("numbers", 0.1, 0.9),
            sample("nesterov", np.float32(0.1), np.float32([0.9]), use_nesterov=True),
        ],
        errors=[
            Rejects(floats(2), floats(2), 0.1, floats(1), 0.9, raises=ValueError, match="gradient")
        ],
    ),
]
