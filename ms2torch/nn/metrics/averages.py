"""Metrics that average an error or a score."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.hints import Nested
from ms2torch.nn.metrics.base import Metric, rearrange_inputs
from ops_map.signatures import Reduction, positive, within

__all__ = ["MAE", "MSE", "BleuScore", "CosineSimilarity", "Dice", "Loss", "Perplexity"]


class _Mean(Metric):
    def __init__(self) -> None:
        super().__init__()
        self.clear()

    def clear(self) -> None:
        self._sum: Any = 0
        self._samples_num = 0

    def _add(self, total: object, count: int) -> None:
        self._sum += total
        self._samples_num += count

    def eval(self) -> Any:
        self._expect_samples(self._samples_num)
        return self._sum / self._samples_num


class MAE(_Mean):
    """The errors of a sample are summed, not averaged."""

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        values, labels = self._predictions_and_labels(inputs)
        self._add(np.abs(labels.reshape(values.shape) - values).sum(), len(labels))


class MSE(_Mean):
    """The errors of a sample are summed, not averaged."""

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        values, labels = self._predictions_and_labels(inputs)
        self._add(np.square(labels.reshape(values.shape) - values).sum(), len(labels))


class Loss(_Mean):
    """Every batch has the same weight, whatever its size."""

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        self._expect_inputs(inputs, "loss")
        loss = self._convert_data(inputs[0])
        if loss.ndim > 1:
            raise self._error(ValueError, f"a loss has at most one axis, not shape {loss.shape}.")
        self._add(loss.mean(), 1)


class Dice(_Mean):
    """One coefficient for each batch, whose sum is divided by the number of samples."""

    def __init__(self, smooth: float = 1e-5) -> None:
        super().__init__()
        self.smooth = argument(self, "smooth", smooth, Annotated[float, positive])

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        values, labels = self._predictions_and_labels(inputs)
        self._expect_labels_shape(labels, values.shape)
        x, y = values.ravel().astype(float), labels.ravel().astype(float)
        self._add(float(2 * (x @ y) / (x @ x + y @ y + self.smooth)), len(labels))


class Perplexity(_Mean):
    def __init__(self, ignore_label: int | None = None) -> None:
        super().__init__()
        self.ignore_label = argument(self, "ignore_label", ignore_label, int | None)

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        chances, labels = self._predictions_and_labels(inputs)
        rows, labels = chances.reshape(-1, chances.shape[-1]), labels.ravel().astype(int)
        if len(rows) != len(labels):
            raise self._error(RuntimeError, f"{len(rows)} predictions have {len(labels)} labels.")
        counted = np.flatnonzero(labels != self.ignore_label)
        picked = rows[counted, labels[counted]].astype(float)
        self._add(-np.log(picked.clip(min=1e-10)).sum(), len(counted))

    def eval(self) -> float:
        return math.exp(super().eval())


def _runs(words: Sequence[Any], length: int) -> Counter[tuple[Any, ...]]:
    return Counter(zip(*(words[start:] for start in range(length)), strict=False))


class BleuScore(Metric):
    def __init__(self, n_gram: int = 4, smooth: bool = False) -> None:
        super().__init__()
        self.n_gram = argument(self, "n_gram", n_gram, Annotated[int, within(1, 4)])
        self.smooth = argument(self, "smooth", smooth, bool)
        self.clear()

    def clear(self) -> None:
        self._matched, self._proposed = np.zeros((2, self.n_gram))
        self._reference_length = 0
        self._is_update = False

    @rearrange_inputs
    def update(self, *inputs: Any) -> None:
        self._expect_inputs(inputs, "candidates", "references")
        sizes = [len(corpus) for corpus in inputs]
        if sizes[0] != sizes[1]:
            raise self._error(ValueError, f"{sizes[0]} candidates have {sizes[1]} reference sets.")
        for candidate, references in zip(*inputs, strict=True):
            lengths = np.array([len(reference) for reference in references])
            self._reference_length += lengths[np.abs(lengths - len(candidate)).argmin()]
            for order in range(self.n_gram):
                proposed = _runs(candidate, order + 1)
                allowed: Counter[tuple[Any, ...]] = Counter()
                for reference in references:
                    allowed |= _runs(reference, order + 1)
                self._matched[order] += (proposed & allowed).total()
                self._proposed[order] += proposed.total()
        self._is_update = True

    def eval(self) -> Any:
        self._expect_samples(self._is_update)
        if not self._matched.all():
            return np.array(0.0)
        precisions = (self._matched + self.smooth) / (self._proposed + self.smooth)
        shortfall = max(self._reference_length / self._proposed[0] - 1, 0)
        return np.exp(np.log(precisions).mean() - shortfall)


class CosineSimilarity(Metric):
    """Between the rows of the latest `update`."""

    def __init__(
        self, similarity: str = "cosine", reduction: str = "none", zero_diagonal: bool = True
    ) -> None:
        super().__init__()
        self.similarity = argument(self, "similarity", similarity, Literal["dot", "cosine"])
        self.reduction = argument(self, "reduction", reduction, Reduction)
        self.zero_diagonal = argument(self, "zero_diagonal", zero_diagonal, bool)
        self.clear()

    def clear(self) -> None:
        self._products: Any = None

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        self._expect_inputs(inputs, "rows")
        rows = self._convert_data(inputs[0])
        if self.similarity == "cosine":
            rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        self._products = rows @ rows.T
        if self.zero_diagonal:
            np.fill_diagonal(self._products, 0)

    def eval(self) -> Any:
        self._expect_samples(self._products is not None)
        if self.reduction == "none":
            return self._products
        return self._products.mean(-1) if self.reduction == "mean" else self._products.sum(-1)
