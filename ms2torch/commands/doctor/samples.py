"""A sample of each family of operations, and a small training step."""

from collections.abc import Callable
from typing import Any

import numpy as np

import ms2torch as ms
from ms2torch import nn, numpy, ops
from ms2torch.core.tensor import Tensor


def floats(seed: int, *shape: int) -> Any:
    return Tensor(np.random.RandomState(seed).standard_normal(shape).astype(np.float32))


def _rows() -> Any:
    return Tensor([3, 0, 3, 1], ms.int32)


def _images(x: Any) -> Any:
    return x.reshape(2, 2, 4, 4)


def _integers(x: Any) -> Any:
    return (ops.stop_gradient(x) * 100).astype(ms.int32)


def _filled(cell: Any) -> Any:
    for place, weight in enumerate(cell.trainable_params()):
        weight.set_data(floats(place, *weight.shape) * 0.3)
    return cell


def _draws(x: object, y: object) -> Any:
    """Devices draw other numbers, so only their spread can be compared."""
    return abs(ops.standard_normal((10_000,)).std() - 1) < 0.1


def _updated(x: Any, y: Any) -> Any:
    weights = [ms.Parameter(x, "first"), ms.Parameter(y, "second")]
    for make in (nn.SGD, nn.Adam, nn.Lamb):
        make(weights, 0.1)((ops.stop_gradient(y), ops.stop_gradient(x)))
    return ops.stop_gradient(weights[0] + weights[1])


#: Each takes two float32 matrices of 8 by 8.
FAMILIES: dict[str, Callable[[Any, Any], Any]] = {
    "arithmetic": lambda x, y: (x * y - x) / (y * y + 1) + x % 0.7,
    "division by a number": lambda x, y: [(x * 0 + n) / n == 1 for n in (41, 47, 55, 61)],
    "comparison": lambda x, y: ops.select(x > y, x, ops.maximum(y, 0.5)),
    "elementwise functions": lambda x, y: ops.exp(x) + ops.erf(y) + ops.sin(x) * ops.log1p(y * y),
    "special functions": lambda x, y: ops.lgamma(x * x + 1),
    "activations": lambda x, y: ops.softmax(ops.gelu(x) + ops.relu(y) + ops.tanh(x)) * y,
    "reductions": lambda x, y: (x.sum(0), x.mean(), y.max(1), x.argmax(1), ops.cumsum(y, 0)),
    "shapes": lambda x, y: ops.concat([x.T, ops.tile(y[::2], (2, 1))], 1)[1:, ::-1],
    "gathering": lambda x, y: ops.gather(x, _rows(), 0) * y[_rows()],
    "scattering": lambda x, y: ops.tensor_scatter_add(x, _rows().reshape(4, 1), y[:4]),
    "segments": lambda x, y: ops.unsorted_segment_sum(x[:4], _rows(), 5),
    "ordering": lambda x, y: (ops.sort(x), ops.topk(y, 3)),
    "matrix products": lambda x, y: ops.matmul(x, y),
    "integer products": lambda x, y: ops.matmul(_integers(x), _integers(y)),
    "unsigned integers": lambda x, y: abs(_integers(x)).astype(ms.uint32) * 3 + 1,
    "half precision": lambda x, y: ops.matmul(x.half(), y.half()),
    "factorizations": lambda x, y: ops.cholesky(ops.matmul(x, x.T) + 8 * ops.eye(8)),
    "Fourier transforms": lambda x, y: ops.abs(ops.rfft(x)),
    "convolution": lambda x, y: _filled(nn.Conv2d(2, 3, 3, has_bias=True))(_images(x)),
    "pooling": lambda x, y: nn.MaxPool2d(2, 2)(_images(x)) + nn.AvgPool2d(2, 2)(_images(y)),
    "resizing": lambda x, y: ops.interpolate(_images(x), (7, 5), mode="bilinear"),
    "normalization": lambda x, y: (
        nn.BatchNorm2d(2).set_train()(_images(x)) * _images(nn.LayerNorm((8,))(y))
    ),
    "recurrent layers": lambda x, y: _filled(nn.LSTM(8, 4))(x.reshape(4, 2, 8))[0],
    "losses": lambda x, y: (ops.cross_entropy(x[:4], _rows()), ops.smooth_l1_loss(x, y)),
    "quantization": lambda x, y: ops.FakeQuantWithMinMaxVars()(x, Tensor([-1.0]), Tensor([1.0])),
    "sparse matrices": lambda x, y: ms.COOTensor(
        _rows().reshape(2, 2), x[0, :2], (4, 4)
    ).to_dense(),
    "mindspore.numpy": lambda x, y: numpy.tril(numpy.outer(x[0], y[0])),
    "random numbers": _draws,
    "optimizers": _updated,
}


def with_gradients(family: Callable[[Any, Any], Any]) -> Any:
    return family(floats(0, 8, 8), floats(1, 8, 8)), ops.GradOperation(get_all=True)(family)(
        floats(0, 8, 8), floats(1, 8, 8)
    )


def training() -> tuple[Any, Callable[[], Any]]:
    """A step, and a function that takes two of them and gives the losses and the weights."""
    network = _filled(nn.SequentialCell(nn.Dense(8, 8, activation="tanh"), nn.Dense(8, 4)))
    loss = nn.SoftmaxCrossEntropyWithLogits(sparse=True, reduction="mean")
    optimizer = nn.Adam(network.trainable_params(), 0.01)
    step = nn.TrainOneStepCell(nn.WithLossCell(network, loss), optimizer).set_train()
    return step, lambda: ([step(floats(n, 4, 8), _rows()) for n in (1, 2)], optimizer.parameters)
