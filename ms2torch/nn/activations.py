"""Activation layers."""

from typing import Any

from ms2torch.core.cell import Cell
from ms2torch.core.errors import unsupported
from ms2torch.ops import generated as P

__all__ = ["LogSoftmax", "ReLU", "Sigmoid", "Softmax", "Tanh", "get_activation"]


class ReLU(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.relu = P.ReLU()

    def construct(self, x: Any) -> Any:
        return self.relu(x)


class Sigmoid(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.sigmoid = P.Sigmoid()

    def construct(self, x: Any) -> Any:
        return self.sigmoid(x)


class Tanh(Cell):
    def __init__(self) -> None:
        super().__init__()
        self.tanh = P.Tanh()

    def construct(self, x: Any) -> Any:
        return self.tanh(x)


class Softmax(Cell):
    def __init__(self, axis: Any = -1) -> None:
        super().__init__()
        self.softmax = P.Softmax(axis)

    def construct(self, x: Any) -> Any:
        return self.softmax(x)


class LogSoftmax(Cell):
    def __init__(self, axis: int = -1) -> None:
        super().__init__()
        self.log_softmax = P.LogSoftmax(axis)

    def construct(self, x: Any) -> Any:
        return self.log_softmax(x)


_BY_NAME = {layer.__name__.lower(): layer for layer in (LogSoftmax, ReLU, Sigmoid, Softmax, Tanh)}


def get_activation(name: str | None, prim_name: str | None = None) -> Cell | None:
    if name is None:
        return None
    if name not in _BY_NAME:
        raise unsupported(KeyError, "activation", str(name), _BY_NAME)
    return _BY_NAME[name]()
