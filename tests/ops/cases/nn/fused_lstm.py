import numpy as np

from tests.ops.cases.nn.recurrent import sigmoid, slopes
from tests.ops.harness import OpCase, Rejects, Sample, fixed, floats, no_gradient, one


def lstm(x, h, c, w, *, hidden_size, num_layers, has_bias, bidirectional, cudnn=False, **unused):
    directions, gates, rest = 1 + bidirectional, 4 * hidden_size, list(w.ravel())

    def take(width, rows=gates):
        return np.reshape([rest.pop(0) for _ in range(rows * width)], (rows, width))

    size = h.shape[2]
    widths = [x.shape[2] if k < directions else directions * size for k in range(len(h))]
    if cudnn:
        wi, wh = zip(*[(take(width), take(hidden_size)) for width in widths], strict=True)
    else:
        wi, wh = [take(width) for width in widths], [take(size) for _ in widths]
    wr = [take(hidden_size, size) if size < hidden_size else np.eye(size) for _ in widths]
    biases = [sum(take(1)[:, 0] for _ in range(has_bias * (1 + cudnn))) for _ in widths]
    h, c = h.copy(), c.copy()
    for layer in range(num_layers):
        y = np.zeros((*x.shape[:2], directions, size), x.dtype)
        for side in range(directions):
            k = layer * directions + side
            for t in range(len(x))[:: -1 if side else 1]:
                i, f, g, o = np.split(x[t] @ wi[k].T + h[k] @ wh[k].T + biases[k], 4, 1)
                c[k] = sigmoid(f) * c[k] + sigmoid(i) * np.tanh(g)
                y[t, :, side] = h[k] = (sigmoid(o) * np.tanh(c[k])) @ wr[k].T
        x = y.reshape(*x.shape[:2], -1)
    return x, h, c


def gru(x, h, w, **unused):
    """One layer with biases, forwards."""
    wi, wh, bi, bh = np.split(w.ravel(), [18, 30, 36])
    h, y = h[0], []
    for item in x:
        given, kept = item @ wi.reshape(6, 3).T + bi, h @ wh.reshape(6, 2).T + bh
        reset, update = np.split(sigmoid(given + kept)[:, :4], 2, 1)
        h = (1 - update) * np.tanh(given[:, 4:] + reset * kept[:, 4:]) + update * h
        y.append(h)
    return np.stack(y), h[None]


def gradients(seeds, *inputs, **attributes):
    return slopes(lambda *a: lstm(*a, **attributes), seeds, *inputs)


def grad_data(y, dy, dhy, dcy, w, h, c, reserve, state, **attributes):
    *data, dw = gradients((dy, dhy, dcy), X, h, c, w, cudnn=True, **attributes)
    reserve[X.size :, 0] = [*dw.ravel(), 1]
    return tuple(data)


def settings(num_layers=1, has_bias=True, bidirectional=False, dropout=0.0):
    return {"input_size": 3, "hidden_size": 2, **locals()}


def inputs(states, weights, dtype=np.float32):
    w = floats(weights, 1, 1, low=-1, high=1)
    return [array.astype(dtype) for array in (X, *floats(2, states, 2, 2), w)]


def reserve(*tail):
    return np.float32([*X.ravel(), *tail])[:, None]


X, Y, H, OPAQUE = floats(2, 2, 3), floats(2, 2, 2), floats(1, 2, 2), floats(1, 1)

CASES = [
    OpCase(
        "LSTM",
        lambda *inputs, **attributes: (*lstm(*inputs, **attributes), None, None),
        [
            Sample("one layer", *inputs(1, 48), **settings()),
            Sample("stacked both ways", *inputs(4, 208), **settings(2, bidirectional=True)),
            Sample("no bias", *inputs(1, 40), **settings(has_bias=False)),
            Sample("projected", X, H[..., :1], H, floats(42, 1, 1), proj_size=1, **settings()),
            Sample("float16", *inputs(1, 48, np.float16), **settings()),
        ],
        grad=lambda dy, *inputs, **attributes: gradients(dy, *inputs, **attributes),
        errors=[
            Rejects(*inputs(1, 47), **settings(), raises=ValueError, match="must hold 48"),
            Rejects(*inputs(2, 48), **settings(), raises=ValueError, match=r"'h'.*\(1, 2, 2\)"),
        ],
    ),
    OpCase(
        "LSTMGrad",
        lambda *a, **attributes: gradients(a[7:10], *a[:4], **attributes),
        [
            Sample(
                "one layer", *inputs(1, 48), Y, H, H, Y, *floats(2, 1, 2, 2), OPAQUE, **settings()
            )
        ],
        grad=no_gradient,
        errors=[Rejects(**settings(2, dropout=0.5), raises=NotImplementedError, match="dropout")],
    ),
    OpCase(
        "LSTMGradData",
        grad_data,
        [
            Sample(
                "one layer",
                *(Y, Y, H, -H, floats(56, 1, 1), *floats(2, 1, 2, 2), reserve(*[0] * 57), OPAQUE),
                **settings(),
            )
        ],
        grad=no_gradient,
    ),
    OpCase(
        "LSTMGradWeight",
        lambda x, h, y, reserve, state, **attributes: reserve[x.size : -1, None],
        [Sample("one layer", X, H, Y, reserve(*floats(56), 1), OPAQUE, **settings())],
        grad=no_gradient,
        errors=[
            Rejects(
                X,
                H,
                Y,
                reserve(*[0] * 57),
                OPAQUE,
                **settings(),
                raises=RuntimeError,
                match="first",
            ),
            Rejects(X, H, Y, OPAQUE, OPAQUE, **settings(), raises=ValueError, match="reserve"),
        ],
    ),
    OpCase(
        "CudnnGRU",
        lambda *inputs, **attributes: (*gru(*inputs), None, None),
        [Sample("one layer", X, H, floats(42, 1, 1), **settings())],
        grad=lambda dy, *inputs, **attributes: slopes(gru, dy, *inputs),
        errors=[Rejects(X, H, OPAQUE, **settings(), raises=ValueError, match="must hold 42")],
    ),
]


def _stopped(run):
    """The second sequence has one step."""

    def reference(x, *rest, **attributes):
        y, *states = run(x, *rest[:-1], cudnn=True, **attributes)
        short = run(x[:1], *rest[:-1], cudnn=True, **attributes)[1:]
        y[1:, 1] = 0
        ends = [np.stack([a[:, 0], b[:, 1]], 1) for a, b in zip(states, short, strict=True)]
        return y, *ends, None, None

    return reference


def _returns(reward, done, last, gamma):
    second = reward[1] + gamma * last * ~done[1]
    return np.stack([reward[0] + gamma * second * ~done[0], second])


CASES += [
    fixed("GRUV2", _stopped(gru), X, H, floats(42, 1, 1), np.int32([2, 1]), **settings()),
    fixed("LSTMV2", _stopped(lstm), *inputs(1, 56), np.int32([2, 1]), **settings()),
    one("DiscountedReturn", _returns, floats(2, 3), np.eye(2, 3) > 0, floats(3), gamma=0.5),
]
