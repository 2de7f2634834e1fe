"""The optimizers and schedulers of `experimental.optim`, kept in grouped_optimizers.json.

Record them again with real MindSpore: `python -m tests.recorded.grouped_optimizers`.
"""

import json
from pathlib import Path

import numpy as np

from tests.recorded.functions import calls, described

RECORDING = Path(__file__).with_suffix(".json")


OPTIMIZERS = calls("""
    SGD(w, 0.1, 0.9, 0.2, 0.1); SGD(w, 0.1, 0.9, nesterov=True, maximize=True); Adamax(w, 0.1)
    Adam(w, 0.1, weight_decay=0.1); Adam(w, 0.1, amsgrad=True); AdamW(w, 0.1); NAdam(w, 0.1)
    RAdam(w, 0.1, (0.9, 0.9)); Adadelta(w); Adagrad(w, 0.1, 0.1, 0.1, 0.5); ASGD(w, 0.1, 0.1)
    RMSprop(w); RMSprop(w, momentum=0.5, centered=True); Rprop(w, 0.1)
""")


SCHEDULES = calls("""
    StepLR(o, 2); LinearLR(o); ExponentialLR(o, 0.9); PolynomialLR(o); ConstantLR(o, 0.5, 2)
    MultiStepLR(o, [1, 3]); LambdaLR(o, lambda n: 0.5**n); MultiplicativeLR(o, lambda n: 0.9)
    CosineAnnealingLR(o, 4); CosineAnnealingWarmRestarts(o, 2, 2); CyclicLR(o, 0.01, 0.1, 2)
    SequentialLR(o, [ConstantLR(o, 0.1, 2), ExponentialLR(o, 0.9)], [2])
""")


def stepped(ms, call):
    weight = ms.Parameter(ms.Tensor([1, -2, 3], ms.float32), "w")
    optimizer = eval(call, {**vars(ms.experimental.optim), "w": [weight]})
    for gradient in np.random.RandomState(0).standard_normal((8, 3)):
        optimizer((ms.Tensor(gradient, ms.float32),))
    return weight


def rates(ms, call):
    optimizer = ms.experimental.optim.SGD([ms.Parameter(ms.Tensor([1.0]), "w")], 0.1)
    schedule = eval(call, {**vars(ms.experimental.optim.lr_scheduler), "o": optimizer})
    found = []
    for _ in range(7):
        found.append(float(optimizer.param_groups[0]["lr"].asnumpy()))
        schedule.step()
    return ms.Tensor(found, ms.float32)


if __name__ == "__main__":
    import mindspore.experimental.optim.lr_scheduler

    values = {call: described(stepped(mindspore, call)) for call in OPTIMIZERS}
    values |= {call: described(rates(mindspore, call)) for call in SCHEDULES}
    rows = [f"{json.dumps(call)}: {json.dumps(value)}" for call, value in values.items()]
    RECORDING.write_text('{"version": 1, "values": {\n' + ",\n".join(rows) + "\n}}\n")
