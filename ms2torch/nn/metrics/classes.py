"""Metrics that compare predicted classes with labels."""

import sys
from typing import Annotated, Any

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.hints import Nested
from ms2torch.nn.metrics.base import EvaluationBase, Metric, as_classes, rearrange_inputs
from ops_map.signatures import PositiveInt, positive

__all__ = [
    "F1",
    "Accuracy",
    "Fbeta",
    "Precision",
    "Recall",
    "Top1CategoricalAccuracy",
    "Top5CategoricalAccuracy",
    "TopKCategoricalAccuracy",
]


def _class_count(metric: Any, scores: np.ndarray) -> int:
    """The number of classes, which must be that of the earlier batches."""
    count = scores.shape[1]
    if metric._class_num not in (0, count):
        raise metric._error(
            ValueError, f"this batch has {count} classes, but earlier ones had {metric._class_num}."
        )
    return count


def _counts_by_class(metric: Metric, scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Three rows: how often each class was rightly predicted, predicted, and the label."""
    count = scores.shape[1]
    if labels.max() >= count:
        raise metric._error(ValueError, f"the label {labels.max()} is not one of {count} classes.")
    # Indexing reads a negative label from the end, and refuses floats.
    labels = np.arange(count)[labels.ravel()]
    chosen = scores.argmax(1).ravel()
    metric._expect_labels_shape(labels, chosen.shape)
    groups = (labels[labels == chosen], chosen, labels)
    return np.array([np.bincount(group, minlength=count) for group in groups], np.float64)


class Accuracy(EvaluationBase):
    def __init__(self, eval_type: str = "classification") -> None:
        super().__init__(eval_type)
        self.clear()

    def clear(self) -> None:
        self._correct_num = self._total_num = self._class_num = 0

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        scores, labels = self._checked(inputs)
        self._class_num = _class_count(self, scores)
        is_multilabel = self._type == "multilabel"
        right = (scores == labels).all(1) if is_multilabel else scores.argmax(1) == labels
        self._correct_num += right.sum()
        self._total_num += right.size

    def eval(self) -> Any:
        self._expect_samples(self._total_num)
        return self._correct_num / self._total_num


class _HitRate(EvaluationBase):
    """Right predictions over a total: for each class or, with "multilabel", each sample."""

    #: Which row of the counts is the total.
    _total: int

    def __init__(self, eval_type: str = "classification") -> None:
        super().__init__(eval_type)
        self.eps = sys.float_info.min
        self.clear()

    def clear(self) -> None:
        self._class_num = 0
        self._counts: list[np.ndarray] = []

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        scores, labels = self._checked(inputs)
        self._class_num = _class_count(self, scores)
        if self._type == "multilabel":
            groups = (scores * labels, scores, labels)
            self._counts.append(np.array([group.sum(1).ravel() for group in groups], np.float64))
        else:
            self._counts = [sum(self._counts, _counts_by_class(self, scores, labels))]

    def eval(self, average: bool = False) -> Any:
        self._expect_samples(self._counts)
        counts = np.concatenate(self._counts, 1)
        rates = counts[0] / (counts[self._total] + self.eps)
        return rates.mean() if argument(self, "average", average, bool) else rates


class Precision(_HitRate):
    _total = 1


class Recall(_HitRate):
    _total = 2


class Fbeta(Metric):
    def __init__(self, beta: float) -> None:
        super().__init__()
        self.beta = argument(self, "beta", beta, Annotated[float, positive])
        self.eps = sys.float_info.min
        self.clear()

    def clear(self) -> None:
        self._class_num = 0
        self._counts: Any = 0

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        scores, labels = self._predictions_and_labels(inputs)
        count = _class_count(self, scores)
        self._counts += _counts_by_class(self, scores, as_classes(scores, labels))
        self._class_num = count

    def eval(self, average: bool = False) -> Any:
        argument(self, "average", average, bool)
        self._expect_samples(self._class_num)
        right, predicted, labelled = self._counts
        weight = self.beta**2
        scores = (1 + weight) * right / (weight * labelled + predicted + self.eps)
        return scores.mean() if average else scores


class F1(Fbeta):
    def __init__(self) -> None:
        super().__init__(1.0)


class TopKCategoricalAccuracy(Metric):
    def __init__(self, k: int) -> None:
        super().__init__()
        self.k = argument(self, "k", k, PositiveInt)
        self.clear()

    def clear(self) -> None:
        self._correct_num = self._samples_num = 0

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        scores, labels = self._predictions_and_labels(inputs)
        labels = as_classes(scores, labels).ravel()
        self._expect_labels_shape(labels, scores.shape[:1])
        best = np.argsort(-scores, axis=1)[:, : self.k]
        self._correct_num += (best == labels[:, None]).sum()
        self._samples_num += len(labels)

    def eval(self) -> Any:
        self._expect_samples(self._samples_num)
        return self._correct_num / self._samples_num


class Top1CategoricalAccuracy(TopKCategoricalAccuracy):
    def __init__(self) -> None:
        super().__init__(1)


class Top5CategoricalAccuracy(TopKCategoricalAccuracy):
    def __init__(self) -> None:
        super().__init__(5)
