"""Metrics of regions in images: distances between outlines, and the effect of hiding a part."""

from typing import Annotated, Any, Literal

import numpy as np

from ms2torch.core.arguments import argument
from ms2torch.core.cell import Cell
from ms2torch.core.hints import Nested
from ms2torch.core.tensor import Tensor
from ms2torch.nn.metrics.base import Metric, rearrange_inputs
from ops_map.signatures import PositiveInt, within

__all__ = [
    "HausdorffDistance",
    "MeanSurfaceDistance",
    "OcclusionSensitivity",
    "RootMeanSquareDistance",
]


class _OutlineDistance(Metric):
    """Of one label's outline in the latest prediction, from its outline in the ground truth."""

    def __init__(self, distance_metric: str) -> None:
        super().__init__()
        kinds = Literal["euclidean", "chessboard", "taxicab"]
        self.distance_metric = argument(self, "distance_metric", distance_metric, kinds)
        self.clear()

    def _ndimage(self) -> Any:
        try:
            from scipy import ndimage
        except ModuleNotFoundError:
            raise self._error(ImportError, "SciPy is not installed.\npip install scipy") from None
        return ndimage

    def clear(self) -> None:
        self._outlines: list[np.ndarray] = []

    def _masks(self, images: tuple[np.ndarray, ...], label: float) -> list[np.ndarray]:
        return [image if image.dtype == bool else image == label for image in images]

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        self._expect_inputs(inputs, "predictions", "labels", "label_idx")
        images, label = self._predictions_and_labels(inputs[:2]), inputs[2]
        if not isinstance(label, (int, float)) or all(label not in image for image in images):
            raise self._error(ValueError, f"label_idx {label!r} is no number in either image.")
        self._expect_labels_shape(images[1], images[0].shape)
        erode = self._ndimage().binary_erosion
        self._outlines = [mask & ~erode(mask) for mask in self._masks(images, label)]

    def _distances(self, both_ways: bool) -> list[np.ndarray]:
        """For each direction, how far every point of one outline is from the other outline."""
        self._expect_samples(self._outlines)
        if not all(outline.any() for outline in self._outlines):
            return [np.array([np.inf])]
        ndimage, found = self._ndimage(), []
        for start, end in [self._outlines, self._outlines[::-1]][: 2 if both_ways else 1]:
            if self.distance_metric == "euclidean":
                found.append(ndimage.distance_transform_edt(~end)[start])
            else:
                found.append(ndimage.distance_transform_cdt(~end, self.distance_metric)[start])
        return found


class HausdorffDistance(_OutlineDistance):
    def __init__(
        self,
        distance_metric: str = "euclidean",
        percentile: float | None = None,
        directed: bool = False,
        crop: bool = True,
    ) -> None:
        super().__init__(distance_metric)
        if percentile is not None:
            argument(self, "percentile", percentile, Annotated[float, within(0, 100)])
        self.percentile = percentile
        self.directed = argument(self, "directed", directed, bool | None)
        self.crop = argument(self, "crop", crop, bool | None)

    def _masks(self, images: tuple[np.ndarray, ...], label: float) -> list[np.ndarray]:
        masks = [image == label for image in images]
        if not self.crop:
            return masks
        box = tuple(slice(at.min(), at.max() + 1) for at in np.nonzero(masks[0] | masks[1]))
        # A region one slice thick is outlined within that slice.
        return [np.atleast_1d(mask[box].squeeze()) for mask in masks]

    def eval(self) -> Any:
        return max(
            np.percentile(way, self.percentile)
            if self.percentile and way[0] < np.inf
            else way.max()
            for way in self._distances(not self.directed)
        )


class _MeanDistance(_OutlineDistance):
    def __init__(self, symmetric: bool = False, distance_metric: str = "euclidean") -> None:
        super().__init__(distance_metric)
        self.symmetric = argument(self, "symmetric", symmetric, bool)


class MeanSurfaceDistance(_MeanDistance):
    def eval(self) -> Any:
        return np.mean([way.mean() for way in self._distances(self.symmetric)])


class RootMeanSquareDistance(_MeanDistance):
    """As in MindSpore, the root is taken only with `symmetric`."""

    def eval(self) -> Any:
        square = np.mean([np.square(way).mean() for way in self._distances(self.symmetric)])
        return np.sqrt(square) if self.symmetric else square


class OcclusionSensitivity(Metric):
    """How far a class's score drops when the surroundings of each position are hidden."""

    def __init__(
        self,
        pad_val: float = 0.0,
        margin: int | list[int] = 2,
        n_batch: int = 128,
        b_box: list[int] | None = None,
    ) -> None:
        super().__init__()
        self.pad_val = argument(self, "pad_val", pad_val, float)
        self.margin = argument(self, "margin", margin, int | list)
        self.n_batch = argument(self, "n_batch", n_batch, PositiveInt)
        self.b_box = argument(self, "b_box", b_box, list | None)
        self.clear()

    def clear(self) -> None:
        self._drops: Any = None

    def _spans(self, shape: tuple[int, ...]) -> list[range]:
        """The positions along each axis. `b_box` has the first and last; negative is no bound."""
        box = [-1] * 2 * len(shape) if self.b_box is None else self.b_box
        spans = [
            range(max(first, 0), size if last < 0 else last + 1)
            for first, last, size in zip(box[::2], box[1::2], shape, strict=False)
        ]
        if len(box) != 2 * len(shape) or not all(
            span and span.stop <= size for span, size in zip(spans, shape, strict=True)
        ):
            raise self._error(ValueError, f"'b_box' {box} is no box in an image of shape {shape}.")
        return spans

    def _hidden(self, image: np.ndarray, centre: np.ndarray) -> np.ndarray:
        image = image.copy()
        window = map(slice, (centre - self.margin).clip(min=0), centre + self.margin)
        image[tuple(window)] = self.pad_val
        return image

    @rearrange_inputs
    def update(self, *inputs: Nested) -> None:
        self._expect_inputs(inputs, "model", "image", "label")
        images, label = self._predictions_and_labels(inputs[1:])
        model = argument(self, "model", inputs[0], Cell)
        if len(images) != 1 or label.size != 1:
            raise self._error(RuntimeError, "update takes a batch of one image, and one label.")

        def scores(batch: np.ndarray) -> np.ndarray:
            return model(Tensor(batch)).asnumpy()[:, label.item()]

        grid = np.stack(np.meshgrid(*self._spans(images.shape[1:]), indexing="ij"), -1)
        centres = grid.reshape(-1, grid.shape[-1])
        hidden = [
            scores(np.stack([self._hidden(images[0], centre) for centre in batch]))
            for batch in np.split(centres, range(self.n_batch, len(centres), self.n_batch))
        ]
        self._drops = scores(images).item() - np.concatenate(hidden).reshape(grid.shape[:-1])

    def eval(self) -> Any:
        self._expect_samples(self._drops is not None)
        return self._drops.squeeze()
