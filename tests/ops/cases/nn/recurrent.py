import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, floats, no_gradient


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def slopes(function, seeds, *inputs):
    """The gradients of the results of `function`, weighted by `seeds`, by a complex step."""
    wide, found = [a.astype(complex) for a in inputs], [np.zeros_like(a) for a in inputs]
    for array, gradient in zip(wide, found, strict=True):
        for index in np.ndindex(array.shape):
            array[index] += 1e-20j
            pairs = zip(function(*wide), seeds, strict=False)
            gradient[index] = sum((result * seed).sum() for result, seed in pairs).imag * 1e20
            array[index] -= 1e-20j
    return tuple(found)


def last_step(dy):
    return np.concatenate([dy[:-1] * 0, dy[-1:]])


def gated(gates, c, forget_bias=1.0):
    i, j, f, o = np.split(gates, 4, 1)
    i, j, f, o = sigmoid(i), np.tanh(j), sigmoid(f + forget_bias), sigmoid(o)
    c = c * f + i * j
    return c, o * np.tanh(c), i, j, f, o, np.tanh(c)


def cell(x, h, c, w, b, forget_bias=1.0):
    return gated(np.hstack([x, h]) @ w + b, c, forget_bias)


def basic_cell(*inputs, **attributes):
    c, h, *gates = cell(*inputs, **attributes)
    return c, h.astype(np.float16), *gates


def rnn(x, w, b, lengths, h, c, forget_bias=0.0):
    steps, h, c = [], h[0], c[0]
    for row in x.astype(b.dtype):
        c, h, *gates = cell(row, h, c, w, b, forget_bias)
        steps.append((h, h, c, *gates))
    y, h, *rest = map(np.stack, zip(*steps, strict=True))
    return y, h.astype(x.dtype), *rest


def rnn_gradients(dy, x, w, b, lengths, h, c, **attributes):
    seeds = dy[0], last_step(dy[1]), last_step(dy[2])
    return slopes(
        lambda x, w, b, h, c: rnn(x, w, b, None, h, c, **attributes), seeds, x, w, b, h, c
    )


def rnn_grad(x, w, b, y, init_h, init_c, h, c, dy, dh, dc, *gates):
    seeds = dy, np.broadcast_to(dh, dy.shape), np.broadcast_to(dc, dy.shape)
    dx, dw, db, dh, dc = rnn_gradients(seeds, x, w, b, None, init_h[None], init_c[None])
    return dw, db, dx, dh[0], dc[0]


def gru(x, wi, wh, bi, bh, lengths, h, gate_order="rzh"):
    steps = []
    for row in x.astype(h.dtype):
        a = dict(zip(gate_order, np.split(row @ wi + (0 if bi is None else bi), 3, 1), strict=True))
        b = dict(zip(gate_order, np.split(h @ wh + (0 if bh is None else bh), 3, 1), strict=True))
        reset, update = sigmoid(a["r"] + b["r"]), sigmoid(a["z"] + b["z"])
        new = np.tanh(a["h"] + reset * b["h"])
        h = (1 - update) * new + update * h
        steps.append((h, h, update, reset, new, b["h"]))
    return tuple(map(np.stack, zip(*steps, strict=True)))


def gru_gradients(dy, x, wi, wh, bi, bh, lengths, h, **attributes):
    seeds = dy[0], last_step(dy[1])
    return slopes(lambda *a: gru(*a[:5], None, a[5], **attributes), seeds, x, wi, wh, bi, bh, h)


def gru_grad(x, wi, wh, y, init_h, h, dy, dh, *saved, **attributes):
    seeds = dy, np.broadcast_to(dh, dy.shape)
    dx, *weights, dh = gru_gradients(seeds, x, wi, wh, *GRU[3:5], None, init_h, **attributes)
    return *weights, dx, dh


def rnn_grad_sample():
    x, w, b, _, h, c = RNN
    y, *states = rnn(*RNN)
    seeds = floats(3, 2, 2), floats(2, 2), floats(2, 2)
    return Sample("three steps", x, w, b, y, h[0], c[0], *states[:2], *seeds, *states[2:])


def gru_grad_sample(order):
    y, h, *saved = gru(*GRU, gate_order=order)
    inputs = *GRU[:3], y, GRU[6], h, floats(3, 2, 2), floats(2, 2), *saved, None, None
    return Sample(order, *inputs, gate_order=order)


def halves(*arrays):
    return [array.astype(np.float16) for array in arrays]


GATES, STATE = floats(2, 8), floats(2, 2)
CELL = floats(2, 3), *floats(2, 2, 2), floats(5, 8), floats(8)
RNN = floats(3, 2, 3), floats(5, 8), floats(8), None, *floats(2, 1, 2, 2)
GRU = floats(3, 2, 3), floats(3, 6), floats(2, 6), *floats(2, 6), None, floats(2, 2)

CASES = [
    OpCase(
        "BasicLSTMCell",
        basic_cell,
        [Sample("default", *CELL), Sample("forget bias", *CELL, forget_bias=0.3)],
        grad=lambda dy, *inputs, **given: slopes(
            lambda *a: cell(*a, **given), (dy[0], dy[1].astype(np.float16)), *inputs
        ),
        errors=[Rejects(*CELL, keep_prob=0.5, raises=NotImplementedError, match="keep_prob")],
    ),
    OpCase(
        "BasicLSTMCellCStateGrad",
        lambda c, dh, dc, *saved, **attributes: slopes(gated, (dc, dh), GATES, c),
        [
            Sample(
                "cell",
                STATE,
                *floats(2, 2, 2),
                *gated(GATES, STATE)[2:],
                forget_bias=1.0,
                activation="tanh",
            )
        ],
        grad=no_gradient,
    ),
    OpCase(
        "BasicLSTMCellWeightGrad",
        lambda x, h, gates: (np.hstack([x, h]).T @ gates, gates.sum(0)),
        [Sample("cell", *CELL[:2], GATES)],
        grad=no_gradient,
    ),
    OpCase(
        "BasicLSTMCellInputGrad",
        lambda gates, w, keep_prob: tuple(np.split(gates @ w.T, [3], 1)),
        [Sample("cell", GATES, CELL[3], keep_prob=1.0)],
        grad=no_gradient,
    ),
    OpCase(
        "DynamicRNN",
        rnn,
        [
            Sample("three steps", *RNN, forget_bias=0.5),
            Sample("float16", *halves(*RNN[:2]), RNN[2], None, *halves(*RNN[4:])),
        ],
        grad=rnn_gradients,
        errors=[
            Rejects(*RNN[:3], np.int32([3, 3]), *RNN[4:], raises=ValueError, match="seq_length"),
            Rejects(*RNN, use_peephole=True, raises=NotImplementedError, match="use_peephole"),
        ],
    ),
    OpCase("DynamicRNNGrad", rnn_grad, [rnn_grad_sample()], grad=no_gradient),
    OpCase(
        "DynamicGRUV2",
        gru,
        [
            Sample("rzh", *GRU),
            Sample("zrh", *GRU, gate_order="zrh"),
            Sample("float16, no biases", *halves(*GRU[:3]), None, None, None, GRU[6]),
        ],
        grad=gru_gradients,
        errors=[Rejects(*GRU[:6], floats(1, 2), raises=ValueError, match="init_h")],
    ),
    OpCase(
        "DynamicGRUV2Grad",
        gru_grad,
        [gru_grad_sample("rzh"), gru_grad_sample("zrh")],
        grad=no_gradient,
    ),
]
