import numpy as np

from tests.ops import stepping as rules
from tests.ops.harness import OpCase, Rejects, Sample, floats, positives
from tests.ops.stepping import ADAM


def merged(state, grad, indices, rule):
    """Run `rule(*rows, grad)` on each row that `indices` names, with its gradients' sum."""
    for i in set(indices.tolist()) & set(range(len(state[0]))):
        rule(*[array[i : i + 1] for array in state], grad[indices == i].sum(0, keepdims=True))
    return state


def adagrad(var, accum, grad, indices, lr, **attributes):
    for row, i in zip(grad, indices, strict=True):
        rules.adagrad(var[i : i + 1], accum[i : i + 1], lr, row, **attributes)
    return var, accum


def proximal_adagrad(var, accum, lr, l1, l2, grad, indices):
    return merged(
        (var, accum), grad, indices, lambda x, a, g: rules.proximal_adagrad(x, a, lr, l1, l2, g)
    )


def ftrl(var, accum, linear, grad, indices, **numbers):
    return merged((var, accum, linear), grad, indices, lambda *rows: rules.ftrl(*rows, **numbers))


def lazy_adam(var, m, v, *rest, **attributes):
    *numbers, grad, indices = rest
    return merged(
        (var, m, v), grad, indices, lambda *r: rules.adam(*r[:3], *numbers, r[3], **attributes)
    )


def adam(var, m, v, *rest, use_nesterov=False):
    *numbers, grad, indices = rest
    dense = np.stack([grad[indices == i].sum(0) for i in range(len(var))])
    change = rules.adam_change(m, v, *numbers, dense, use_nesterov)
    moves = np.isin(range(len(var)), indices) | (not use_nesterov)
    var[moves] += change[moves]
    return var, m, v


def rows(title, slots, numbers, indices, tail=(2,), dtype=np.float32, **attributes):
    state = [
        floats(4, *tail, dtype=dtype),
        *(positives(4, *tail, dtype=dtype) for _ in range(slots)),
    ]
    grad = floats(len(indices), *tail, dtype=dtype)
    return Sample(title, *state, *numbers, grad, np.int32(indices), check_grad=False, **attributes)


REPEATS = [3, 1, 3, 3, 0, 3, 1, 3, 3]
STRAYS = [2, -1, 3, 2, 9]
FTRL = {"lr": 0.5, "l1": 1.0, "l2": 0.3, "lr_power": -0.5}
PROXIMAL = (0.9, 1.0, 0.3)


def bad_ftrl(grad, indices, raises, match, **changes):
    state = floats(3, 2), positives(3, 2), floats(3, 2)
    return Rejects(*state, grad, np.int32(indices), raises=raises, match=match, **FTRL | changes)


def adam_samples():
    return [
        rows("strays", 2, ADAM, STRAYS),
        rows("nesterov", 2, ADAM, STRAYS, tail=(), use_nesterov=True),
    ]


CASES = [
    OpCase(
        "FusedSparseFtrl",
        ftrl,
        [rows("strays", 2, (), STRAYS, **FTRL), rows("none", 2, (), [], **FTRL)],
    ),
    OpCase(
        "SparseApplyFtrl",
        ftrl,
        [
            rows("repeats", 2, (), [3, 0, 3], **FTRL),
            rows("half", 2, (), [2], dtype=np.float16, **FTRL),
            rows("strays", 2, (), STRAYS, **FTRL),
        ],
        errors=[
            bad_ftrl(floats(1, 1), [0], ValueError, r"shape \(1, 2\)"),
            bad_ftrl(floats(1, 2), [0], ValueError, "lr_power", lr_power=0.5),
        ],
    ),
    OpCase("SparseApplyFtrlV2", ftrl, [rows("shrunk", 2, (), [3, 0], l2_shrinkage=0.4, **FTRL)]),
    OpCase(
        "SparseApplyAdagrad",
        adagrad,
        [
            rows("repeats", 1, (), REPEATS, lr=0.5),
            rows("frozen", 1, (), [1, 1], tail=(), lr=0.5, update_slots=False),
            rows("none", 1, (), [], lr=0.5),
        ],
    ),
    OpCase(
        "SparseApplyAdagradV2", adagrad, [rows("repeats", 1, (), [2, 0, 2], lr=0.5, epsilon=0.3)]
    ),
    OpCase("SparseApplyProximalAdagrad", proximal_adagrad, [rows("two", 1, PROXIMAL, [3, 1])]),
    OpCase("FusedSparseProximalAdagrad", proximal_adagrad, [rows("strays", 1, PROXIMAL, STRAYS)]),
    OpCase("FusedSparseLazyAdam", lazy_adam, adam_samples()),
    OpCase("FusedSparseAdam", adam, adam_samples()),
]
