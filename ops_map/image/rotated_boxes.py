"""The overlap of rectangles that are turned about their centres, by angles in radians."""

import torch
from torch import Tensor

from ops_map.checks import expect_dtype, expect_rank, expect_shape
from ops_map.dtypes import FLOATS
from ops_map.environment import environment
from ops_map.registry import operation, primitive


def _corners(boxes: Tensor) -> Tensor:
    """(..., 4, 2), anticlockwise, from rows of x, y, width, height and angle."""
    x, y, width, height, angle = boxes.unsqueeze(-2).unbind(-1)
    turn = torch.arange(4, device=boxes.device)
    across, up = width * ((turn + 1) // 2 % 2 - 0.5), height * (turn // 2 - 0.5)
    cos, sin = angle.cos(), angle.sin()
    return torch.stack((x + across * cos - up * sin, y + across * sin + up * cos), -1)


def _cross(a: Tensor, b: Tensor) -> Tensor:
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]


def _clipped(points: Tensor, start: Tensor, end: Tensor) -> Tensor:
    """A polygon's part to the left of a line, with twice as many points.

    A point outside is moved onto the line, where it adds no area, so that no shape depends on data.
    """
    along = (end - start).unsqueeze(-2)
    depth = _cross(along, points - start.unsqueeze(-2)).unsqueeze(-1)
    left = torch.stack((-along[..., 1], along[..., 0]), -1)
    length = along.square().sum(-1, keepdim=True).clamp(min=torch.finfo(points.dtype).tiny)
    kept = points - left * depth.clamp(max=0) / length
    next_depth = depth.roll(-1, -2)
    crosses = depth * next_depth < 0
    share = depth / torch.where(crosses, depth - next_depth, 1)
    crossing = torch.where(crosses, points.lerp(points.roll(-1, -2), share), kept)
    return torch.stack((kept, crossing), -2).flatten(-3, -2)


def _by_centre(boxes: Tensor, has_corners: bool) -> Tensor:
    boxes = boxes.to(environment.widest_float)
    low, high, angle = boxes.split((2, 2, 1), -1)
    return torch.cat(((low + high) / 2, high - low, angle), -1) if has_corners else boxes


@operation("rotated_iou", differentiable=False, ops="rotated_iou")
def rotated_iou(
    boxes: Tensor,
    query_boxes: Tensor,
    trans: bool = False,
    mode: int = 0,
    is_cross: bool = True,
    v_threshold: float = 0.0,
    e_threshold: float = 0.0,
) -> Tensor:
    """(batch, boxes, queries), or one to one (batch, boxes). Mode 1 divides by the query's area.

    The overlap is exact, so the two tolerances of Ascend's kernel must be 0.
    """
    if v_threshold or e_threshold:
        raise NotImplementedError("'v_threshold' and 'e_threshold' must be 0.")
    if mode not in (0, 1):
        raise ValueError(f"'mode' must be 0 or 1, not {mode!r}.")
    for name, tensor in (("boxes", boxes), ("query_boxes", query_boxes)):
        expect_rank(tensor, name, 3)
        expect_dtype(tensor, name, FLOATS)
        expect_shape(tensor, name, (len(boxes), tensor.shape[1], 5))
    first, second = _by_centre(boxes, trans), _by_centre(query_boxes, trans)
    if is_cross:
        first, second = first.unsqueeze(2), second.unsqueeze(1)
    points, edges = torch.broadcast_tensors(_corners(first), _corners(second))
    for i in range(4):
        points = _clipped(points, edges[..., i, :], edges[..., (i + 1) % 4, :])
    points = points - points[..., :1, :]
    own, other = first[..., 2] * first[..., 3], second[..., 2] * second[..., 3]
    shared = _cross(points, points.roll(-1, -2)).sum(-1) / 2
    # Boxes that only touch leave a sliver, as thick as the rounding of a coordinate.
    thickness = 4 * torch.finfo(edges.dtype).eps * edges.abs().amax((-2, -1))
    is_sliver = shared <= thickness * (second[..., 2] + second[..., 3])
    shared = torch.where(is_sliver, 0, shared).minimum(other)
    whole = other if mode else own + other - shared
    return torch.where(whole > 0, shared / whole, 0).to(boxes.dtype)


@primitive("RotatedIou", differentiable=False)
def rotated_iou_of_columns(
    boxes: Tensor,
    query_boxes: Tensor,
    trans: bool = False,
    mode: int = 0,
    is_cross: bool = True,
    v_threshold: float = 0.0,
    e_threshold: float = 0.0,
) -> Tensor:
    """Each box is a column, where the function has a row."""
    return rotated_iou(boxes.mT, query_boxes.mT, trans, mode, is_cross, v_threshold, e_threshold)
