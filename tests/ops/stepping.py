"""Optimizers' rules in NumPy, for the dense and the sparse records."""

import numpy as np

from tests.ops.harness import Sample, floats, positives

ADAM = (0.8, 0.9, 0.1, 0.9, 0.95, 0.01)


def momentum(variable, accumulation, rate, gradient, decay, use_nesterov=False):
    accumulation[...] = accumulation * decay + gradient
    variable -= rate * (gradient + accumulation * decay if use_nesterov else accumulation)
    return variable


def weight_scale_momentum(decay, scale, variable, accumulation, rate, gradient, keep):
    return momentum(variable, accumulation, rate, (gradient + decay * variable) * scale, keep)


def sgd(var, grad, lr, accum, keep, stat, dampening=0.0, weight_decay=0.0, nesterov=False):
    grad = grad + weight_decay * var
    if keep > 0:
        accum[...] = np.where(stat > 0, grad, accum * keep + (1 - dampening) * grad)
        stat[...] = 0
        grad = grad + keep * accum if nesterov else accum
    var -= lr * grad
    return var


def rms_prop(var, square, moment, lr, grad, decay, keep, epsilon):
    square += (1 - decay) * (grad**2 - square)
    moment[...] = keep * moment + lr * grad / np.sqrt(square + epsilon)
    var -= moment
    return var


def centered_rms_prop(var, mean, square, moment, grad, lr, decay, keep, epsilon):
    mean += (1 - decay) * (grad - mean)
    square += (1 - decay) * (grad**2 - square)
    spread = square - mean**2 + epsilon
    moment[spread > 0] = (keep * moment + lr * grad / np.sqrt(spread))[spread > 0]
    var -= moment * (spread > 0)
    return var


def adam_change(m, v, power1, power2, lr, beta1, beta2, epsilon, grad, use_nesterov=False):
    m += (1 - beta1) * (grad - m)
    v += (1 - beta2) * (grad**2 - v)
    ahead = beta1 * m + (1 - beta1) * grad if use_nesterov else m
    return -lr * (1 - power2) ** 0.5 / (1 - power1) * ahead / (np.sqrt(v) + epsilon)


def adam(var, m, v, *rest, **attributes):
    var += adam_change(m, v, *rest, **attributes)
    return var, m, v


def adam_weight_decay(var, m, v, lr, beta1, beta2, epsilon, decay, grad):
    var *= 1 - lr * decay
    return adam(var, m, v, 0, 0, lr, beta1, beta2, epsilon, grad)


def ada_max(var, m, v, power, lr, beta1, beta2, epsilon, grad):
    m += (1 - beta1) * (grad - m)
    v[...] = np.maximum(beta2 * v, np.abs(grad))
    var -= lr / (1 - power) * m / (v + epsilon)
    return var, m, v


def adadelta(var, accum, updates, lr, rho, epsilon, grad):
    accum += (1 - rho) * (grad**2 - accum)
    step = np.sqrt((updates + epsilon) / (accum + epsilon)) * grad
    updates += (1 - rho) * (step**2 - updates)
    var -= lr * step
    return var, accum, updates


def adagrad(var, accum, lr, grad, epsilon=0.0, update_slots=True):
    accum += grad**2 * update_slots
    var -= lr * grad / (np.sqrt(accum) + epsilon)
    return var, accum


def proximal(var, lr, l1, l2, grad):
    moved = var - lr * grad
    var[...] = (moved - np.clip(moved, -lr * l1, lr * l1)) / (1 + lr * l2)
    return var


def proximal_adagrad(var, accum, lr, l1, l2, grad):
    accum += grad**2
    return proximal(var, lr / np.sqrt(accum), l1, l2, grad), accum


def signed(factor):
    def reference(var, m, lr, base, sign_decay, beta, grad):
        m += (1 - beta) * (grad - m)
        var -= lr * factor(base, sign_decay * np.sign(grad * m)) * grad
        return var, m

    return reference


def ftrl(var, accum, linear, grad, lr, l1, l2, lr_power, l2_shrinkage=0.0):
    grown = accum + grad**2
    linear += grad + 2 * l2_shrinkage * var - (grown**-lr_power - accum**-lr_power) / lr * var
    var[...] = (np.clip(linear, -l1, l1) - linear) / (grown**-lr_power / lr + 2 * l2)
    accum[...] = grown
    return var


def step(title, *inputs, dtype=np.float32, **attributes):
    """Among `inputs`, "±" stands for an array of either sign and "+" for a positive one."""
    makers = {"±": floats, "+": positives}
    inputs = [makers[x](2, 3, dtype=dtype) if isinstance(x, str) else x for x in inputs]
    return Sample(title, *inputs, check_grad=False, **attributes)
