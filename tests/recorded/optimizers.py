"""Optimizer runs whose results are kept in optimizers.json.

Record them again with real MindSpore: `python -m tests.recorded.optimizers`.
"""

import json
from pathlib import Path

import numpy as np

RECORDING = Path(__file__).with_suffix(".json")
RATES = [0.3, 0.1, 0.2]


def groups(p):
    return [{"params": p[:1], "lr": RATES}, {"params": p[1:], "weight_decay": 0.5}]


OPTIMIZERS = {
    "sgd": lambda nn, p: nn.SGD(p, 0.1, 0.9, 0.3, 0.2, loss_scale=2.0),
    "sgd groups": lambda nn, p: nn.SGD(groups(p), 0.1, 0.9, nesterov=True),
    "adam": lambda nn, p: nn.Adam(p, RATES, eps=0.1, use_nesterov=True, weight_decay=0.2),
    "amsgrad groups": lambda nn, p: nn.Adam(groups(p), 0.1, 0.5, 0.1, use_amsgrad=True),
    "adam weight decay": lambda nn, p: nn.AdamWeightDecay(p, 0.1, weight_decay=0.3),
    "adam weight decay groups": lambda nn, p: nn.AdamWeightDecay(groups(p), 0.1),
    # No l1: MindSpore's CPU kernel loses its sign.
    "ftrl": lambda nn, p: nn.FTRL(p, 0.2, 0.3, -0.7, 0.0, 0.2, weight_decay=0.1),
    "rms prop": lambda nn, p: nn.RMSProp(p, momentum=0.5, epsilon=0.1),
    "centered": lambda nn, p: nn.RMSProp(groups(p), momentum=0.5, centered=True),
    "adagrad": lambda nn, p: nn.Adagrad(p, 0.3, 0.2, loss_scale=4.0, weight_decay=0.1),
    "proximal adagrad": lambda nn, p: nn.ProximalAdagrad(p, 0.3, RATES, 0.5, 0.2),
}


def trained(ms, name):
    """The optimizer, and each of its Parameters by name after three steps."""
    random = np.random.RandomState(0)

    def draw():
        return ms.Tensor(random.randn(2).astype(np.float32))

    params = [ms.Parameter(draw(), name=key) for key in ("weight", "gamma")]
    optimizer = OPTIMIZERS[name](ms.nn, params)
    for _ in RATES:
        optimizer((draw(), draw()))
    state = {p.name: p.asnumpy().astype(float).round(7) for p in optimizer.get_parameters()}
    return optimizer, {key: values.tolist() for key, values in state.items()}


if __name__ == "__main__":
    import mindspore

    rows = [f"{json.dumps(name)}: {json.dumps(trained(mindspore, name)[1])}" for name in OPTIMIZERS]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
