"""Non-maximum suppression as TensorFlow has it: a box is any two opposite corners."""

from collections.abc import Callable

import torch
from torch import Tensor

from ops_map.checks import as_int, expect_rank, expect_shape, read
from ops_map.registry import primitive
from ops_map.signatures import Int, Operand
from ops_map.torch_private import leave_graph


def _greedy(
    overlaps_of: Callable[[int], Tensor], scores: Tensor, most: Int, limit: Operand, least: Operand
) -> list[int]:
    """One row of overlaps at a time, so that memory stays linear in the boxes."""
    leave_graph()
    expect_rank(scores, "scores", 1)
    most = as_int(most, "max_output_size")
    chosen: list[int] = []
    alive = scores > least
    while len(chosen) < most and read(alive.any()):
        best = read(scores.masked_fill(~alive, -torch.inf).argmax())
        chosen.append(best)
        alive &= ~(overlaps_of(best) > limit)
        alive[best] = False
    return chosen


def _by_boxes(
    boxes: Tensor, scores: Tensor, most: Int, limit: Operand, least: Operand
) -> list[int]:
    expect_shape(boxes, "boxes", (*scores.shape, 4))
    if not 0 <= limit <= 1:  # type: ignore[operator]
        raise ValueError(f"'iou_threshold' must lie in [0, 1], but is {float(limit)}.")  # type: ignore[arg-type]
    low, high = boxes.float().unflatten(1, (2, 2)).aminmax(dim=1)
    areas = (high - low).prod(1)

    def overlaps_of(i: int) -> Tensor:
        shared = (high.minimum(high[i]) - low.maximum(low[i])).clamp(min=0).prod(1)
        return shared / (areas + areas[i] - shared)

    return _greedy(overlaps_of, scores, most, limit, least)


@primitive("NonMaxSuppressionV3", differentiable=False)
def non_max_suppression_v3(
    boxes: Tensor,
    scores: Tensor,
    max_output_size: Int,
    iou_threshold: Operand,
    score_threshold: Operand,
) -> Tensor:
    leave_graph()
    chosen = _by_boxes(boxes, scores, max_output_size, iou_threshold, score_threshold)
    return torch.tensor(chosen, dtype=torch.int32, device=scores.device)


@primitive("NonMaxSuppressionWithOverlaps", differentiable=False)
def non_max_suppression_with_overlaps(
    overlaps: Tensor,
    scores: Tensor,
    max_output_size: Int,
    overlap_threshold: Operand,
    score_threshold: Operand,
) -> Tensor:
    expect_shape(overlaps, "overlaps", scores.shape * 2)
    settings = (max_output_size, overlap_threshold, score_threshold)
    chosen = _greedy(lambda i: overlaps[:, i], scores, *settings)
    return torch.tensor(chosen, dtype=torch.int32, device=scores.device)


@primitive("CombinedNonMaxSuppression", differentiable=False)
def combined_non_max_suppression(
    boxes: Tensor,
    scores: Tensor,
    max_output_size_per_class: Int,
    max_total_size: Int,
    iou_threshold: Operand,
    score_threshold: Operand,
    *,
    pad_per_class: bool = False,
    clip_boxes: bool = True,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each image's best boxes, scores and classes, then zeros; and how many there are."""
    leave_graph()
    expect_rank(boxes, "boxes", 4)
    expect_rank(scores, "scores", 3)
    batch, _, classes = scores.shape
    each, most = as_int(max_output_size_per_class, "size"), as_int(max_total_size, "max_total_size")
    most = min(most, each * classes) if pad_per_class else most
    boxes = boxes.expand(*scores.shape, 4)
    found = boxes.new_zeros((batch, most, 6))
    counts = torch.zeros(batch, dtype=torch.int32, device=boxes.device)
    for item in range(batch):
        kept = []
        for kind in range(classes):
            own, marks = boxes[item, :, kind], scores[item, :, kind]
            rows = torch.cat((own, marks[:, None], torch.full_like(marks, kind)[:, None]), 1)
            kept.append(rows[_by_boxes(own, marks, each, iou_threshold, score_threshold)])
        rows = torch.cat(kept)
        rows = rows[rows[:, 4].argsort(descending=True, stable=True)[:most]]
        found[item, : len(rows)], counts[item] = rows, len(rows)
    corners = found[..., :4].clamp(0, 1) if clip_boxes else found[..., :4].clone()
    return corners, found[..., 4].clone(), found[..., 5].clone(), counts
