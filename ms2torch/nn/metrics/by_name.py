"""Metrics by the names that `Model` takes."""

from collections.abc import Callable
from typing import Any

from ms2torch.core.errors import located
from ms2torch.nn.metrics import averages, classes, confusion, regions
from ms2torch.nn.metrics.base import Metric

__all__ = ["get_metric_fn", "get_metrics", "names"]

_BY_NAME: dict[str, Callable[..., Any]] = {
    "F1": classes.F1,
    "acc": classes.Accuracy,
    "accuracy": classes.Accuracy,
    "auc": confusion.auc,
    "bleu_score": averages.BleuScore,
    "confusion_matrix": confusion.ConfusionMatrix,
    "confusion_matrix_metric": confusion.ConfusionMatrixMetric,
    "cosine_similarity": averages.CosineSimilarity,
    "dice": averages.Dice,
    "hausdorff_distance": regions.HausdorffDistance,
    "loss": averages.Loss,
    "mae": averages.MAE,
    "mean_surface_distance": regions.MeanSurfaceDistance,
    "mse": averages.MSE,
    "occlusion_sensitivity": regions.OcclusionSensitivity,
    "perplexity": averages.Perplexity,
    "precision": classes.Precision,
    "recall": classes.Recall,
    "roc": confusion.ROC,
    "root_mean_square_distance": regions.RootMeanSquareDistance,
    "top_1_accuracy": classes.Top1CategoricalAccuracy,
    "top_5_accuracy": classes.Top5CategoricalAccuracy,
    "topk": classes.TopKCategoricalAccuracy,
}


def names() -> list[str]:
    return sorted(_BY_NAME)


def get_metric_fn(name: str, *args: object, **kwargs: object) -> Any:
    if name not in _BY_NAME:
        raise located(KeyError, f"There is no metric {name!r}. Choose from {names()}.")
    return _BY_NAME[name](*args, **kwargs)


def get_metrics(metrics: object) -> dict[str, Metric] | None:
    """Metrics by name, from a set of names or a dict."""
    if isinstance(metrics, set):
        return {name: get_metric_fn(name) for name in metrics}
    if metrics is None or (
        isinstance(metrics, dict)
        and all(isinstance(key, str) and isinstance(item, Metric) for key, item in metrics.items())
    ):
        return metrics
    raise located(
        TypeError,
        f"'metrics' must be a set of names or a dict of Metrics by name, not {metrics!r}.",
    )
