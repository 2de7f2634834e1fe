"""What every metric shares. Metrics count on the host, with NumPy."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from ms2torch.core.errors import located
from ms2torch.core.hints import Nested
from ms2torch.core.tensor import Tensor

__all__ = ["EvaluationBase", "Metric", "rearrange_inputs"]


def rearrange_inputs(func: Callable[..., Any]) -> Callable[..., Any]:
    """Make an `update` take the inputs that `set_indexes` chose."""

    @functools.wraps(func)
    def update(self: Any, *inputs: Any) -> Any:
        return func(self, *([inputs[i] for i in self.indexes] if self.indexes else inputs))

    return update


def is_one_hot(labels: np.ndarray) -> bool:
    """Whether axis 1 holds a single 1 among zeros, everywhere."""
    return labels.ndim > 1 and _is_binary(labels) and bool((labels.sum(1) == 1).all())


def _is_binary(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1)).all())


def as_classes(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return labels.argmax(1) if scores.ndim == labels.ndim and is_one_hot(labels) else labels


class Metric(ABC):
    # Subclasses often do not call this constructor.
    _indexes: list[int] | None = None

    def __init__(self) -> None:
        self._indexes = None

    @property
    def indexes(self) -> list[int] | None:
        return self._indexes

    def set_indexes(self, indexes: list[int]) -> "Metric":
        if not (isinstance(indexes, list) and all(isinstance(i, int) for i in indexes)):
            raise self._error(ValueError, f"'indexes' must be a list of ints, not {indexes!r}.")
        self._indexes = indexes
        return self

    def __call__(self, *inputs: Any) -> Any:
        self.clear()
        self.update(*inputs)
        return self.eval()

    @abstractmethod
    def clear(self) -> None: ...

    @abstractmethod
    def update(self, *inputs: Nested) -> None: ...

    @abstractmethod
    def eval(self) -> Any: ...

    def _convert_data(self, data: Nested) -> np.ndarray:
        if isinstance(data, Tensor):
            return data.asnumpy()
        if not isinstance(data, (list, np.ndarray)):
            kind = type(data).__name__
            raise self._error(TypeError, f"an input must be a Tensor, list or array, not {kind}.")
        return np.asanyarray(data)

    def _check_onehot_data(self, data: np.ndarray) -> bool:
        return is_one_hot(data)

    def _error(self, kind: type[Exception], message: str) -> Exception:
        return located(kind, f"{type(self).__name__}: {message}")

    def _expect_inputs(self, inputs: tuple[Any, ...], *names: str) -> None:
        if len(inputs) != len(names):
            raise self._error(
                ValueError,
                f"update takes ({', '.join(names)}), but got {len(inputs)} inputs.\n"
                "Choose among a network's outputs with set_indexes, or Model's eval_indexes.",
            )

    def _predictions_and_labels(self, inputs: tuple[Any, ...]) -> tuple[np.ndarray, np.ndarray]:
        self._expect_inputs(inputs, "predictions", "labels")
        return self._convert_data(inputs[0]), self._convert_data(inputs[1])

    def _expect_labels_shape(self, labels: np.ndarray, shape: tuple[int, ...]) -> None:
        if labels.shape != shape:
            raise self._error(ValueError, f"the labels need shape {shape}, not {labels.shape}.")

    def _expect_samples(self, seen: object) -> None:
        if not seen:
            raise self._error(RuntimeError, "no sample has been seen.\nCall update before eval.")


class EvaluationBase(Metric):
    """A metric of classes, of which each sample has one or, for "multilabel", any number."""

    def __init__(self, eval_type: str) -> None:
        super().__init__()
        if eval_type not in ("classification", "multilabel"):
            raise self._error(
                TypeError, f"'eval_type' is 'classification' or 'multilabel', not {eval_type!r}."
            )
        self._type = eval_type

    def _check_shape(self, y_pred: np.ndarray, y: np.ndarray) -> None:
        if y_pred.ndim < 2:
            raise self._error(
                ValueError, f"predictions of shape {y_pred.shape} have no axis of classes."
            )
        without_classes = y_pred.shape[:1] + y_pred.shape[2:]
        self._expect_labels_shape(
            y, y_pred.shape if self._type == "multilabel" else without_classes
        )

    def _check_value(self, y_pred: np.ndarray, y: np.ndarray) -> None:
        if self._type == "multilabel" and not (_is_binary(y_pred) and _is_binary(y)):
            raise self._error(ValueError, "multilabel predictions and labels must be 0 or 1.")

    def _checked(self, inputs: tuple[Any, ...]) -> tuple[np.ndarray, np.ndarray]:
        scores, labels = self._predictions_and_labels(inputs)
        if self._type == "classification":
            labels = as_classes(scores, labels)
        self._check_shape(scores, labels)
        self._check_value(scores, labels)
        return scores, labels

    def clear(self) -> None:
        raise NotImplementedError

    def update(self, *inputs: Nested) -> None:
        raise NotImplementedError

    def eval(self) -> Any:
        raise NotImplementedError
