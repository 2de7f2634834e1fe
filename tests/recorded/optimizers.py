"""Optimizer runs, schedules and loss scales whose results are kept in optimizers.json.

Record them again with real MindSpore: `python -m tests.recorded.optimizers`. It has no CPU kernel
for Lamb or LARS, and its CPU kernel for Momentum ignores `use_nesterov`.
"""

import json
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_suffix(".json")
RATES = [0.3, 0.1, 0.2, 0.05, 0.15]
SHAPES = {"weight": (2, 2), "gamma": (2,)}


def groups(p):
    return [{"params": p[:1], "lr": RATES}, {"params": p[1:], "weight_decay": 0.5}]


def reordered(p):
    return [{"params": p[1:], "lr": 0.3}, {"params": p[:1], "lr": 0.1}, {"order_params": p}]


def falling(nn):
    return nn.InverseDecayLR(0.3, 0.5, 2)


def scheduled_groups(nn, p):
    first = {"params": p[:1], "lr": nn.WarmUpLR(0.2, 3), "weight_decay": 0.1}
    return [first, {"params": p[1:], "weight_decay": falling(nn)}]


OPTIMIZERS = {
    "momentum": lambda nn, p: nn.Momentum(p, falling(nn), 0.9, falling(nn), 4.0),
    "momentum reordered": lambda nn, p: nn.Momentum(reordered(p), 0.2, 0.8, 0.1),
    "sgd": lambda nn, p: nn.SGD(p, 0.1, 0.9, 0.3, 0.2, loss_scale=2.0),
    "sgd groups": lambda nn, p: nn.SGD(groups(p), 0.1, 0.9, nesterov=True),
    "adam": lambda nn, p: nn.Adam(p, RATES, eps=0.1, use_nesterov=True, weight_decay=0.2),
    "amsgrad groups": lambda nn, p: nn.Adam(groups(p), 0.1, 0.5, 0.1, use_amsgrad=True),
    "lazy adam": lambda nn, p: nn.LazyAdam(p, 0.1, weight_decay=0.2, loss_scale=2.0),
    "adam offload": lambda nn, p: nn.AdamOffload(groups(p), 0.1, use_nesterov=True),
    "adam weight decay": lambda nn, p: nn.AdamWeightDecay(p, 0.1, weight_decay=0.3),
    "adam weight decay groups": lambda nn, p: nn.AdamWeightDecay(scheduled_groups(nn, p), 0.1),
    "ada max": lambda nn, p: nn.AdaMax(groups(p), 0.1, 0.8, 0.7, 0.01, loss_scale=2.0),
    # No l1: MindSpore's CPU kernel loses its sign.
    "ftrl": lambda nn, p: nn.FTRL(p, 0.2, 0.3, -0.7, 0.0, 0.2, weight_decay=0.1),
    "rms prop": lambda nn, p: nn.RMSProp(p, momentum=0.5, epsilon=0.1),
    "centered": lambda nn, p: nn.RMSProp(groups(p), momentum=0.5, centered=True),
    "adagrad": lambda nn, p: nn.Adagrad(p, 0.3, 0.2, loss_scale=4.0, weight_decay=0.1),
    "proximal adagrad": lambda nn, p: nn.ProximalAdagrad(p, 0.3, RATES, 0.5, 0.2),
    "adadelta": lambda nn, p: nn.Adadelta(p, RATES, 0.8, 0.01, 2.0, 0.1),
    "asgd": lambda nn, p: nn.ASGD(groups(p), 0.1, 0.2, 0.6, 1.0),
    "rprop": lambda nn, p: nn.Rprop(p, 0.1, (0.4, 1.5), (0.03, 0.2), 0.1),
    "ada factor": lambda nn, p: nn.AdaFactor(p, clip_threshold=0.5, weight_decay=0.3),
    "ada factor listed": lambda nn, p: nn.AdaFactor(
        p, RATES, (0.1, 0.2), decay_rate=0.5, beta1=None, relative_step=False
    ),
}

SCHEDULES = {
    "ExponentialDecayLR": [(0.2, 0.5, 3), (0.2, 0.5, 3, True)],
    "NaturalExpDecayLR": [(0.2, 0.5, 3), (0.2, 0.5, 3, True)],
    "InverseDecayLR": [(0.2, 0.5, 3), (0.2, 0.5, 3, True)],
    "CosineDecayLR": [(0.01, 0.2, 5)],
    "PolynomialDecayLR": [(0.2, 0.01, 3, 0.5), (0.2, 0.01, 3, 2.0, True)],
    "WarmUpLR": [(0.2, 4)],
    "piecewise_constant_lr": [([2, 2, 5], [0.5, 0.1, 0.02])],
    "exponential_decay_lr": [(0.2, 0.5, 7, 2, 2), (0.2, 0.5, 7, 2, 2, True)],
    "natural_exp_decay_lr": [(0.2, 0.5, 7, 2, 2), (0.2, 0.5, 7, 2, 2, True)],
    "inverse_decay_lr": [(0.2, 0.5, 7, 2, 2), (0.2, 0.5, 7, 2, 2, True)],
    "cosine_decay_lr": [(0.01, 0.2, 9, 2, 3)],
    "polynomial_decay_lr": [(0.2, 0.01, 7, 2, 2, 0.5), (0.2, 0.01, 7, 1, 2, 2.0, True)],
    "warmup_lr": [(0.2, 7, 2, 2)],
}
OVERFLOWS = [False, False, False, True, False, True, True, True, True, False, False, False]


def rounded(values):
    return np.asarray(values, float).round(7).tolist()


def trained(ms, name):
    """The optimizer, and each of its Parameters by name after five steps."""
    random = np.random.RandomState(0)

    def draw():
        return tuple(ms.Tensor(random.randn(*s).astype(np.float32)) for s in SHAPES.values())

    params = [ms.Parameter(value, name=key) for value, key in zip(draw(), SHAPES, strict=True)]
    optimizer = OPTIMIZERS[name](ms.nn, params)
    for _ in RATES:
        optimizer(draw())
    return optimizer, {p.name: rounded(p.asnumpy()) for p in optimizer.get_parameters()}


def rates(ms, name):
    found = []
    for arguments in SCHEDULES[name]:
        schedule = getattr(ms.nn, name)(*arguments)
        if callable(schedule):
            schedule = [schedule(ms.Tensor(step, ms.int32)).asnumpy() for step in (0, 1, 3, 4, 7)]
        found.append(rounded(schedule))
    return found


def loss_scales(ms):
    """The scale after each of OVERFLOWS, in each of the three things that keep one."""
    scale = ms.Parameter(ms.Tensor(4, ms.float32), name="scale")
    cell = ms.nn.DynamicLossScaleUpdateCell(4, 2, 2)
    manager, scaler = ms.amp.DynamicLossScaleManager(4, 2, 2), ms.amp.DynamicLossScaler(4, 2, 2)
    found = []
    for overflow in OVERFLOWS:
        cell(scale, ms.Tensor(overflow))
        manager.update_loss_scale(overflow)
        scaler.adjust(ms.Tensor(not overflow))
        found.append([float(scale), manager.get_loss_scale(), float(scaler.scale_value)])
    return found


if __name__ == "__main__":
    import mindspore

    values = {name: trained(mindspore, name)[1] for name in OPTIMIZERS}
    values |= {name: rates(mindspore, name) for name in SCHEDULES}
    values["loss scales"] = loss_scales(mindspore)
    rows = [f"{json.dumps(name)}: {json.dumps(value)}" for name, value in values.items()]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
