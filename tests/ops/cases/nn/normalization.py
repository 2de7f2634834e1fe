import numpy as np

from tests.ops.harness import fixed, floats, one, positives, slopes


def standardized(x):
    return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)


CASES = [
    one(
        "ops.group_norm",
        lambda x, groups: standardized(x.reshape(2, groups, -1)).reshape(x.shape),
        floats(2, 4, 3),
        2,
    ),
    one(
        "ops.layer_norm",
        lambda x, shape, w, b: standardized(x) * w + b,
        floats(2, 4),
        (4,),
        floats(4),
        floats(4),
    ),
]


def _moments(x, axes, eps=1e-5):
    return x.mean(axes, keepdims=True), 1 / np.sqrt(x.var(axes, keepdims=True) + eps)


def _normalized(x, gamma, beta, axes, eps=1e-5):
    mean, rstd = _moments(x, axes, eps)
    return (x - mean) * rstd * gamma + beta, mean, rstd


def _gradients(dy, x, gamma, axes):
    return slopes(lambda *a: _normalized(*a, axes)[0], dy, x, gamma, gamma)


def _by_channel(x, gamma, beta):
    y, mean, rstd = _normalized(x, gamma, beta, 0)
    return y, mean[0], rstd[0]


def _grouped(x, groups, gamma, beta):
    unit, mean, rstd = _normalized(x.reshape(len(x), groups, -1), 1, 0, 2)
    return unit.reshape(x.shape) * gamma + beta, mean[..., 0], rstd[..., 0]


def _tracked(x, mean, variance, axes):
    mean += 0.1 * (x.mean(axes).reshape(mean.shape) - mean)
    variance += 0.1 * (x.var(axes, ddof=1).reshape(mean.shape) - variance)


def _batch_norm(x, gamma, beta, mean, variance, training):
    _tracked(x, mean, variance, 0)
    return _by_channel(x, gamma, beta)


def _instance_norm(x, gamma, beta, mean, variance):
    _tracked(x, mean, variance, (2, 3))
    return _normalized(x, gamma, beta, (2, 3))


def _gathered(x, means, rstds, mean, variance, *_):
    _tracked(x, mean, variance, 0)
    return _by_channel(x, 1, 0)[1:]


def _frozen(x, gamma, beta, mean, variance):
    y = (x - mean) / np.sqrt(variance + 1e-5) * gamma + beta
    return y.clip(0), None, None, mean, variance


def _frozen_gradients(dy, x, gamma, mean, variance, reserve, beta, y):
    return slopes(lambda *a: _frozen(*a, mean, variance)[0], dy, x, gamma, beta)


_X, _DY = floats(2, 5, 4)
_GAMMA, _BETA, _MEAN = floats(3, 4)
_VARIANCE = positives(4)
_ROWS, _COLUMNS = _moments(_X, 1), _by_channel(_X, 1, 0)[1:]
_PARTS = [
    np.stack(pair)
    for pair in zip(*[_by_channel(x, 1, 0)[1:] for x in (_X[:2], _X[2:])], strict=True)
]
_MAPS, _EACH = floats(2, 2, 2, 2), positives(4, 2, 2, 1, 1)

CASES += [
    fixed("LayerNormExt", lambda x, _, *a: _normalized(x, *a, 1), _X, (4,), _GAMMA, _BETA),
    fixed("LayerNormV3", lambda *a: _normalized(*a, 1, 1e-7), _X, _GAMMA, _BETA),
    fixed(
        "LayerNormGradExt",
        lambda *_: _gradients(_DY, _X, _GAMMA, 1),
        *(_DY, _X, (4,), *_ROWS, _GAMMA, _BETA),
    ),
    fixed(
        "LayerNormGradV3", lambda *_: _gradients(_DY, _X, _GAMMA, 1), _X, _DY, *_ROWS[::-1], _GAMMA
    ),
    fixed("GroupNorm", _grouped, _X, 2, _GAMMA, _BETA),
    fixed(
        "GroupNormGrad",
        lambda *_: slopes(lambda x, *a: _grouped(x, 1, *a)[0], _DY, _X, _GAMMA, _BETA),
        *(_DY, _X, *_grouped(_X, 1, 1, 0)[1:], _GAMMA, 1),
    ),
    fixed("BatchNormStats", lambda *_: _COLUMNS, _X, 1e-5),
    one(
        "BatchNormElemt",
        lambda x, gamma, beta, mean, rstd: (x - mean) * rstd * gamma + beta,
        *(_X, _GAMMA, _BETA, *_COLUMNS),
    ),
    fixed(
        "BatchNormGatherStatsWithCounts",
        _gathered,
        *(_X, *_PARTS, _MEAN, _VARIANCE, 0.1, 1e-5, np.float32([2, 3])),
    ),
    fixed(
        "BatchNormReduceGrad",
        lambda dy, x, mean, *_: (
            dy.sum(0),
            (dy * (x - mean)).sum(0),
            *_gradients(dy, x, _GAMMA, 0)[1:],
        ),
        *(_DY, _X, *_COLUMNS, _GAMMA, True, True, True),
    ),
    fixed(
        "BatchNormElemtGrad",
        lambda *_: _gradients(_DY, _X, _GAMMA, 0)[0],
        *(_DY, _X, *_COLUMNS, _GAMMA, _DY.sum(0), (_DY * (_X - _COLUMNS[0])).sum(0)),
        np.int32([2, 3]),
    ),
    fixed("BatchNormExt", _batch_norm, _X, _GAMMA, _BETA, _MEAN, _VARIANCE, True),
    fixed(
        "BatchNormGradExt",
        lambda *_, training: _gradients(_DY, _X, _GAMMA, 0),
        *(_DY, _X, _GAMMA, None, None, *_COLUMNS),
        training=True,
    ),
    fixed("BatchNormWithActivation", _frozen, _X, _GAMMA, _BETA, _MEAN, _VARIANCE),
    fixed(
        "BatchNormGradWithActivation",
        _frozen_gradients,
        *(_DY, _X, _GAMMA, _MEAN, _VARIANCE, _MEAN, _BETA),
        _frozen(_X, _GAMMA, _BETA, _MEAN, _VARIANCE)[0],
    ),
    fixed("InstanceNormV2", _instance_norm, _MAPS, *_EACH),
    fixed(
        "InstanceNormV2Grad",
        lambda dy, x, gamma, *_: _gradients(dy, x, gamma, (2, 3)),
        *(floats(2, 2, 2, 2), _MAPS, *_EACH[:3], *_moments(_MAPS, (2, 3))),
    ),
]
