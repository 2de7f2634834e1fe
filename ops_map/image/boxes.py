"""Bounding boxes, given as (x1, y1, x2, y2). Except in NMSWithMask, both ends are included."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, TypeAlias

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_same_dtype, expect_shape, read
from ops_map.dtypes import FLOATS, REALS, as_inexact
from ops_map.environment import environment
from ops_map.registry import primitive
from ops_map.signatures import is_accepted, per_axis, positive


def _four_floats(name: str, value: Any) -> tuple[float, ...]:
    if not all(is_accepted(item, (float, int)) for item in value):
        raise TypeError(f"'{name}' must hold floats, but is {value!r}.")
    if len(value) != 4:
        raise ValueError(f"'{name}' must hold 4 floats, but is {value!r}.")
    return tuple(value)


def _image_size(name: str, value: Any) -> tuple[int, ...] | None:
    return None if value is None else per_axis(2)(name, value)


def _overlap_mode(name: str, value: str) -> str:
    if value not in ("iou", "iof"):
        raise KeyError(f"IOU: '{name}' must be 'iou' or 'iof', not {value!r}.")
    return value


FourFloats: TypeAlias = Annotated[Sequence[float], _four_floats]


def _expect_rows(boxes: Tensor, name: str, columns: int = 4) -> None:
    if boxes.ndim != 2 or boxes.shape[1] != columns:
        raise ValueError(f"'{name}' must have shape (n, {columns}), not {tuple(boxes.shape)}.")


def _widened(boxes: Tensor, name: str, columns: int = 4) -> Tensor:
    """Areas overflow float16 from 256 cells a side."""
    _expect_rows(boxes, name, columns)
    expect_dtype(boxes, name, FLOATS)
    return boxes.to(torch.promote_types(boxes.dtype, torch.float32))


def _centres_and_sizes(boxes: Tensor) -> tuple[Tensor, Tensor]:
    return (boxes[:, :2] + boxes[:, 2:]) * 0.5, boxes[:, 2:] - boxes[:, :2] + 1


def _areas(boxes: Tensor, end: int) -> Tensor:
    return (boxes[:, 2] - boxes[:, 0] + end) * (boxes[:, 3] - boxes[:, 1] + end)


def _intersections(rows: Tensor, columns: Tensor, end: int) -> Tensor:
    def along(axis: int) -> Tensor:
        low = torch.maximum(rows[:, axis, None], columns[:, axis])
        high = torch.minimum(rows[:, axis + 2, None], columns[:, axis + 2])
        return (high - low + end).clamp(min=0)

    return along(0) * along(1)


@primitive("IOU", differentiable=False, ops='iou(anchor_boxes, gt_boxes, mode="iou")')
def iou(
    anchor_boxes: Tensor, gt_boxes: Tensor, *, mode: Annotated[str, _overlap_mode] = "iou"
) -> Tensor:
    """A row for each of `gt_boxes`, by whose area 'iof' divides.

    Boxes apart along both axes give 0, as documented; 1.3's CPU kernel finds an overlap there.
    """
    anchors, truths = _widened(anchor_boxes, "anchor_boxes"), _widened(gt_boxes, "gt_boxes")
    shared = _intersections(truths, anchors, 1)
    whole = _areas(truths, 1)[:, None]
    if mode == "iou":
        whole = _areas(anchors, 1) + whole - shared
    return (shared / (whole + 1e-10)).to(anchor_boxes.dtype)


@primitive("NMSWithMask", differentiable=False)
def nms_with_mask(bboxes: Tensor, *, iou_threshold: float = 0.5) -> tuple[Tensor, Tensor, Tensor]:
    """The boxes by falling score, their positions in that order, and which of them survive.

    On Ascend the boxes are taken in the order given.
    """
    boxes = _widened(bboxes, "bboxes", 5)
    order = positions = torch.arange(boxes.shape[0], device=boxes.device)
    if environment.target != "Ascend":
        order = boxes[:, 4].argsort(descending=True, stable=True)
    boxes = boxes[order]
    shared, areas = _intersections(boxes, boxes, 0), _areas(boxes, 0)
    suppresses = (shared / (areas[:, None] + areas - shared) > iou_threshold).triu(1)
    # A box depends only on those before it, so each pass settles one more link of every chain.
    kept = ~suppresses.any(0)
    while True:
        previous, kept = kept, ~(suppresses & kept[:, None]).any(0)
        if read((kept == previous).all()):
            return boxes.to(bboxes.dtype), positions.to(torch.int32), kept


@primitive(
    "BoundingBoxEncode",
    differentiable=False,
    ops="bounding_box_encode(anchor_box, groundtruth_box, means=(0.0,) * 4, stds=(1.0,) * 4)",
)
def bounding_box_encode(
    anchor_box: Tensor,
    groundtruth_box: Tensor,
    *,
    means: FourFloats = (0.0, 0.0, 0.0, 0.0),
    stds: FourFloats = (1.0, 1.0, 1.0, 1.0),
) -> Tensor:
    expect_same_dtype(anchor_box, groundtruth_box)
    expect_shape(groundtruth_box, "groundtruth_box", anchor_box.shape)
    centre, size = _centres_and_sizes(_widened(anchor_box, "anchor_box"))
    true_centre, true_size = _centres_and_sizes(_widened(groundtruth_box, "groundtruth_box"))
    deltas = torch.cat([(true_centre - centre) / size, (true_size / size).log()], 1)
    scaled = [(deltas[:, i] - means[i]) / stds[i] for i in range(4)]
    return torch.stack(scaled, 1).to(anchor_box.dtype)


@primitive(
    "BoundingBoxDecode",
    differentiable=False,
    ops="bounding_box_decode(anchor_box, deltas, max_shape, means=(0.0,) * 4, stds=(1.0,) * "
    "4, wh_ratio_clip=0.016)",
)
def bounding_box_decode(
    anchor_box: Tensor,
    deltas: Tensor,
    *,
    max_shape: Annotated[Sequence[int] | None, _image_size],
    means: FourFloats = (0.0, 0.0, 0.0, 0.0),
    stds: FourFloats = (1.0, 1.0, 1.0, 1.0),
    wh_ratio_clip: Annotated[float, positive] = 0.016,
) -> Tensor:
    """`max_shape` is (height, width), and a coordinate may equal it."""
    expect_same_dtype(anchor_box, deltas)
    expect_shape(deltas, "deltas", anchor_box.shape)
    centre, size = _centres_and_sizes(_widened(anchor_box, "anchor_box"))
    deltas = _widened(deltas, "deltas")
    deltas = torch.stack([deltas[:, i] * stds[i] + means[i] for i in range(4)], 1)
    limit = abs(math.log(wh_ratio_clip))
    centre = centre + size * deltas[:, :2]
    half = size * deltas[:, 2:].clamp(-limit, limit).exp() * 0.5
    boxes = torch.cat([centre - half + 0.5, centre + half - 0.5], 1)
    if max_shape is not None:
        boxes = torch.stack([boxes[:, i].clamp(0, max_shape[1 - i % 2]) for i in range(4)], 1)
    return boxes.to(anchor_box.dtype)


@primitive("CheckValid", differentiable=False, instance="check_valid")
def check_valid(bboxes: Tensor, img_metas: Tensor) -> Tensor:
    """Whether each box lies within an image of (height, width, scale)."""
    _expect_rows(bboxes, "bboxes")
    expect_shape(img_metas, "img_metas", (3,))
    expect_dtype(bboxes, "bboxes", REALS)
    expect_dtype(img_metas, "img_metas", REALS)
    bboxes, img_metas = as_inexact(bboxes), as_inexact(img_metas)
    last = img_metas[:2].flip(0) * img_metas[2] - 1
    return ((bboxes[:, :2] >= 0) & (bboxes[:, 2:] <= last)).all(1)
