"""Confusion matrices, the rates that are read from them, and ROC curves."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.errors import located
from ms2torch.core.hints import Nested
from ms2torch.nn.metrics.base import Metric, rearrange_inputs
from ops_map.signatures import PositiveInt

__all__ = ["ROC", "ConfusionMatrix", "ConfusionMatrixMetric", "auc"]

_NORMALIZED_AXES = {"target": 1, "prediction": 0, "all": None}
Decrease = Literal["none", "mean", "sum", "mean_batch", "sum_batch", "mean_channel", "sum_channel"]


class ConfusionMatrix(Metric):
    """Rows are labels and columns are predictions."""

    TARGET, PREDICTION, ALL, NO_NORM = "target", "prediction", "all", "no_norm"

    def __init__(self, num_classes: int, normalize: str = NO_NORM, threshold: float = 0.5) -> None:
        super().__init__()
        self.num_classes = argument(self, "num_classes", num_classes, PositiveInt)
        choices = [*_NORMALIZED_AXES, self.NO_NORM]
        if normalize not in choices:
            raise self._error(ValueError, f"'normalize' is one of {choices}, not {normalize!r}.")
        if not isinstance(threshold, float):
            raise self._error(TypeError, f"'threshold' must be a float, not {threshold!r}.")
        self.normalize, self.threshold = normalize, threshold
        self.clear()

    def clear(self) -> None:
        self.confusion_matrix = np.zeros((self.num_classes,) * 2)
        self._is_update = False

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        chosen, labels = self._predictions_and_labels(inputs)
        if chosen.ndim == labels.ndim + 1:
            chosen = chosen.argmax(1)
        elif chosen.ndim != labels.ndim:
            raise self._error(
                ValueError, f"predictions of shape {chosen.shape} do not fit labels {labels.shape}."
            )
        elif chosen.dtype.kind == "f":
            chosen = chosen >= self.threshold
        self._expect_labels_shape(labels.ravel(), (chosen.size,))
        pairs = np.stack([labels.ravel(), chosen.ravel()]).astype(np.int64)
        if ((pairs < 0) | (pairs >= self.num_classes)).any():
            raise self._error(ValueError, f"classes must lie from 0 to {self.num_classes - 1}.")
        counts = np.bincount(pairs[0] * self.num_classes + pairs[1], minlength=self.num_classes**2)
        self.confusion_matrix += counts.reshape(self.confusion_matrix.shape)
        self._is_update = True

    def eval(self) -> Any:
        self._expect_samples(self._is_update)
        counts = self.confusion_matrix.copy()
        if self.normalize == self.NO_NORM:
            return counts
        return counts / counts.sum(_NORMALIZED_AXES[self.normalize], keepdims=True).clip(min=1)


def _over(part: object, whole: Any) -> Any:
    return part / np.where(whole == 0, np.nan, whole)


class _Counts(NamedTuple):
    tp: Any
    fp: Any
    tn: Any
    fn: Any

    def tpr(self) -> Any:
        return _over(self.tp, self.tp + self.fn)

    def tnr(self) -> Any:
        return _over(self.tn, self.tn + self.fp)

    def ppv(self) -> Any:
        return _over(self.tp, self.tp + self.fp)

    def npv(self) -> Any:
        return _over(self.tn, self.tn + self.fn)

    def informedness(self) -> Any:
        return self.tpr() + self.tnr() - 1

    def prevalence_threshold(self) -> Any:
        return _over(np.sqrt(self.tpr() * (1 - self.tnr())) + self.tnr() - 1, self.informedness())

    def correlation(self) -> Any:
        tp, fp, tn, fn = self
        return _over(tp * tn - fp * fn, np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)))


_RATES_BY_NAMES: dict[str, Callable[[_Counts], Any]] = {
    "tpr sensitivity recall hit_rate true_positive_rate": _Counts.tpr,
    "tnr specificity selectivity true_negative_rate": _Counts.tnr,
    "ppv precision positive_predictive_value": _Counts.ppv,
    "npv negative_predictive_value": _Counts.npv,
    "fnr miss_rate false_negative_rate": lambda c: _over(c.fn, c.fn + c.tp),
    "fpr fall_out false_positive_rate": lambda c: _over(c.fp, c.fp + c.tn),
    "fdr false_discovery_rate": lambda c: _over(c.fp, c.fp + c.tp),
    "for false_omission_rate": lambda c: _over(c.fn, c.fn + c.tn),
    "pt prevalence_threshold": _Counts.prevalence_threshold,
    "ts csi threat_score critical_success_index": lambda c: _over(c.tp, c.tp + c.fn + c.fp),
    "acc accuracy": lambda c: _over(c.tp + c.tn, sum(c)),
    "ba balanced_accuracy": lambda c: (c.tpr() + c.tnr()) / 2,
    "f1 f1_score": lambda c: _over(2 * c.tp, 2 * c.tp + c.fn + c.fp),
    "mcc matthews_correlation_coefficient": _Counts.correlation,
    "fm fowlkes_mallows_index": lambda c: np.sqrt(c.ppv() * c.tpr()),
    "bm informedness bookmaker_informedness": _Counts.informedness,
    "mk markedness deltap": lambda c: c.ppv() + c.npv() - 1,
}
_RATES = {name: rate for names, rate in _RATES_BY_NAMES.items() for name in names.split()}


class ConfusionMatrixMetric(Metric):
    """A rate of binary maps, (batch, class, ...). `skip_channel=False` leaves out class 0."""

    def __init__(
        self,
        skip_channel: bool = True,
        metric_name: str = "sensitivity",
        calculation_method: bool = False,
        decrease: str = "mean",
    ) -> None:
        super().__init__()
        self.skip_channel = argument(self, "skip_channel", skip_channel, bool)
        self.metric_name = argument(self, "metric_name", metric_name, str)
        self.calculation_method = argument(self, "calculation_method", calculation_method, bool)
        self.decrease = argument(self, "decrease", decrease, Decrease)
        self.clear()

    def clear(self) -> None:
        self._totals = np.zeros((4, 1))
        self._weighted_sum, self._weight = 0.0, 0

    def _rate(self, counts: np.ndarray) -> Any:
        name = self.metric_name.lower().replace(" ", "_")
        if name not in _RATES:
            raise self._error(
                NotImplementedError, f"there is no rate {name!r}.\nChoose from {sorted(_RATES)}."
            )
        return _RATES[name](_Counts(*counts))

    def _count(self, chosen: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """tp, fp, tn and fn, for each sample and class."""
        if chosen.ndim < 2 or (labels.astype(np.uint8) != labels).any():
            raise self._error(ValueError, "the inputs must be (batch, class, ...), of 0 and 1.")
        self._expect_labels_shape(labels, chosen.shape)
        first = 0 if self.skip_channel or chosen.shape[1] == 1 else 1
        chosen, labels = (
            maps.reshape(*maps.shape[:2], -1)[:, first:].astype(float) for maps in (chosen, labels)
        )
        tp, tn = ((chosen + labels == both).sum(2) for both in (2, 0))
        positives = labels.sum(2)
        return np.stack([tp, labels.shape[2] - positives - tn, tn, positives - tp])

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        chosen, labels = self._predictions_and_labels(inputs)
        counts = self._count(chosen, labels)
        if not self.calculation_method:
            self._totals += counts.sum((1, 2))[:, None]
            return
        if self.decrease not in ("mean", "sum") or chosen.shape[2:] in ((), (1,)):
            raise self._error(
                ValueError,
                "calculation_method=True needs a map for each class, and decrease 'mean' or 'sum'.",
            )
        rates = self._rate(counts)
        defined = (~np.isnan(rates)).sum(1)
        if self.decrease == "mean":
            self._weighted_sum += float((np.nansum(rates, 1) / defined.clip(min=1)).sum())
            self._weight += int(np.count_nonzero(defined))
        else:
            self._weighted_sum += float(np.nansum(rates) * defined.sum())
            self._weight += int(defined.sum())

    def eval(self) -> Any:
        if not self.calculation_method:
            return self._rate(self._totals)
        self._expect_samples(self._weight)
        return self._weighted_sum / self._weight


class ROC(Metric):
    """False and true positive rates and their thresholds, of the latest `update` alone."""

    def __init__(self, class_num: int | None = None, pos_label: int | None = None) -> None:
        super().__init__()
        self.class_num = argument(self, "class_num", class_num, int | None)
        self.pos_label = argument(self, "pos_label", pos_label, int | None)
        self.clear()

    def clear(self) -> None:
        self.y_pred: Any = 0
        self.y: Any = 0
        self._is_update = False

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        scores, labels = self._predictions_and_labels(inputs)
        if scores.ndim == labels.ndim and self.class_num in (None, 1):
            self.class_num = 1
            self.pos_label = 1 if self.pos_label is None else self.pos_label
            scores = scores.ravel()
        elif (
            scores.ndim == labels.ndim + 1
            and self.pos_label is None
            and self.class_num == scores.shape[1]
        ):
            scores = np.moveaxis(scores, 1, -1).reshape(-1, self.class_num)
        else:
            raise self._error(
                ValueError,
                f"scores of shape {scores.shape} and labels of shape {labels.shape} do not fit "
                f"class_num={self.class_num}, pos_label={self.pos_label}.\n"
                "Pass one score for each label, or (batch, class_num) scores and no pos_label.",
            )
        self._expect_labels_shape(labels.ravel(), scores.shape[:1])
        self.y_pred, self.y, self._is_update = scores, labels.ravel(), True

    def _curve(self, scores: np.ndarray, label: int) -> tuple[np.ndarray, ...]:
        is_positive = self.y == label
        if is_positive.all() or not is_positive.any():
            raise self._error(ValueError, f"some labels, but not all, must be {label}.")
        thresholds, ranks = np.unique(scores, return_inverse=True)
        rates = []
        for group in (~is_positive, is_positive):
            above = np.bincount(ranks[group], minlength=len(thresholds))[::-1].cumsum()
            rates.append(np.r_[0, above] / above[-1])
        return *rates, np.concatenate([thresholds[-1:] + 1, thresholds[::-1]])

    def eval(self) -> Any:
        self._expect_samples(self._is_update)
        if self.y_pred.ndim == 1:
            return self._curve(self.y_pred, self.pos_label)
        curves = [self._curve(scores, label) for label, scores in enumerate(self.y_pred.T)]
        return tuple(list(part) for part in zip(*curves, strict=True))


def auc(x: np.ndarray, y: np.ndarray, reorder: bool = False) -> Any:
    """The area under the curve through the points (x, y), by the trapezoidal rule."""
    x, y = argument("auc", "x", x, np.ndarray), argument("auc", "y", y, np.ndarray)
    if not (x.size == y.size == len(x) == len(y) >= 2):
        raise located(
            ValueError, f"auc: x and y must list 2 or more points, not {x.shape} and {y.shape}."
        )
    x, y = x.ravel(), y.ravel()
    if reorder:
        order = np.lexsort((y, x))
        x, y = x[order], y[order]
    steps = np.diff(x)
    if steps.min() < 0 < steps.max():
        raise located(ValueError, "auc: x both rises and falls.\nSort it, or pass reorder=True.")
    return (np.abs(steps) * (y[1:] + y[:-1]) / 2).sum()
