import numpy as np

from tests.ops.harness import OpCase, Sample, fixed, floats, positives

ROWS = np.int32([2, 0, 2])


def amsgrad(var, m, v, peak, power1, power2, lr, beta1, beta2, epsilon, grad):
    m += (1 - beta1) * (grad - m)
    v += (1 - beta2) * (grad**2 - v)
    np.maximum(peak, v, out=peak)
    var -= lr * (1 - power2) ** 0.5 / (1 - power1) * m / (np.sqrt(peak) + epsilon)
    return var, m, v, peak


def keras(var, accum, lr, grad, momentum):
    accum[...] = accum * momentum - grad * lr
    var += accum
    return var, accum


def averaging(var, sums, squares, grad, lr, l1, l2, step):
    sums += grad
    squares += grad**2
    shrunk = np.sign(sums) * np.maximum(abs(sums) - l1 * step, 0)
    var[...] = -lr * shrunk / (l2 * step * lr + np.sqrt(squares))
    return var


def rms_prop(var, ms, mom, lr, grad, rho, momentum, epsilon, mean=0):
    ms += (1 - rho) * (grad**2 - ms)
    mom[...] = mom * momentum + lr * grad / np.sqrt(ms - mean**2 + epsilon)
    var -= mom


def centered(var, mg, ms, mom, lr, rho, momentum, epsilon, grad):
    mg += (1 - rho) * (grad - mg)
    rms_prop(var, ms, mom, lr, grad, rho, momentum, epsilon, mg)


def nesterov(var, accum, lr, grad, momentum, use_nesterov):
    accum[...] = accum * momentum + grad
    var -= lr * (grad + accum * momentum)


def proximal(var, lr, l1, l2, grad):
    moved = var - lr * grad
    var[...] = np.sign(moved) * np.maximum(abs(moved) - lr * l1, 0) / (1 + lr * l2)


def adadelta(var, accum, updates, lr, rho, grad, epsilon):
    accum += (1 - rho) * (grad**2 - accum)
    step = np.sqrt((updates + epsilon) / (accum + epsilon)) * grad
    updates += (1 - rho) * (step**2 - updates)
    var -= lr * step


def by_rows(name, rule, states, before, after=(), results=1, **attributes):
    """`before` and `after` are the settings on either side of the gradient and its indices."""

    def reference(*inputs, **attributes):
        for row, grad in zip(ROWS, inputs[states + len(before)], strict=True):
            rule(*[state[row] for state in inputs[:states]], *before, grad, *after, **attributes)
        return inputs[:results] if results > 1 else inputs[0]

    state = [positives(3, 2) + 9 * (i == 2) for i in range(states)]
    inputs = (*state, *before, floats(3, 2), ROWS, *after)
    sample = Sample("repeated", *inputs, check_grad=False, **attributes)
    return OpCase(name, reference, [sample], reads_data="a repeated index takes another turn")


CASES = [
    fixed(
        "ApplyAdamWithAmsgrad",
        lambda *given: amsgrad(*given[:7], 0.9, 0.999, 1e-8, given[7]),
        *(*positives(4, 3), 0.8, 0.9, 0.1, floats(3)),
    ),
    fixed(
        "ApplyAdamWithAmsgradV2", amsgrad, *positives(4, 3), 0.8, 0.9, 0.1, 0.5, 0.6, 0.1, floats(3)
    ),
    fixed("ApplyKerasMomentum", keras, *floats(2, 3), 0.1, floats(3), 0.9),
    fixed("ApplyAdagradDA", averaging, *positives(3, 3), floats(3), 0.1, 0.2, 0.3, 2),
    by_rows("SparseApplyAdagradDA", averaging, 3, (), (0.1, 0.2, 0.3, 2)),
    by_rows(
        "SparseApplyRMSProp", rms_prop, 3, (0.1,), results=3, rho=0.5, momentum=0.9, epsilon=0.1
    ),
    by_rows("SparseApplyCenteredRMSProp", centered, 4, (0.1, 0.9, 0.5, 0.1)),
    by_rows("SparseApplyMomentum", nesterov, 2, (0.1,), (0.9,), use_nesterov=True),
    by_rows("SparseApplyProximalGradientDescent", proximal, 1, (0.1, 0.2, 0.3)),
    by_rows("SparseApplyAdadelta", adadelta, 3, (0.1, 0.9), results=3, epsilon=0.1),
]
