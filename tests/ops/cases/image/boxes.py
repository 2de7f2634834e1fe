import numpy as np

from tests.ops.harness import OpCase, Rejects, Sample, fixed, floats, no_gradient


def overlap(a, b, end, mode="iou"):
    a, b = a.astype(float), b.astype(float)
    shared = np.maximum(np.minimum(a[2:4], b[2:4]) - np.maximum(a[:2], b[:2]) + end, 0).prod()
    first, second = ((box[2:4] - box[:2] + end).prod() for box in (a, b))
    return shared / (first + second - shared if mode == "iou" else second)


def iou(anchors, truths, mode="iou"):
    return np.array([[overlap(a, b, 1, mode) for a in anchors] for b in truths], anchors.dtype)


def nms(boxes, iou_threshold=0.5):
    boxes = boxes[np.argsort(-boxes[:, 4], kind="stable")]
    kept = np.zeros(len(boxes), bool)
    for i, box in enumerate(boxes):
        kept[i] = all(overlap(box, other, 0) <= iou_threshold for other in boxes[kept])
    return boxes, np.arange(len(boxes), dtype=np.int32), kept


def encode(anchors, truths, means=0, stds=1):
    size, true_size = (boxes[:, 2:] - boxes[:, :2] + 1 for boxes in (anchors, truths))
    shift = (truths - anchors).reshape(-1, 2, 2).mean(1)
    return ((np.hstack([shift / size, np.log(true_size / size)]) - means) / stds).astype(
        anchors.dtype
    )


def decode(anchors, deltas, max_shape, means=0, stds=1, wh_ratio_clip=0.016):
    deltas = deltas * stds + means
    size = anchors[:, 2:] - anchors[:, :2] + 1
    centre = anchors.reshape(-1, 2, 2).mean(1) + size * deltas[:, :2]
    reach = (size * np.exp(deltas[:, 2:]).clip(wh_ratio_clip, 1 / wh_ratio_clip) - 1) / 2
    boxes = np.hstack([centre - reach, centre + reach]).astype(anchors.dtype)
    return boxes if max_shape is None else boxes.clip(0, np.float32(max_shape[::-1] * 2))


def check_valid(boxes, metas):
    height, width, scale = metas.astype(float)
    x1, y1, x2, y2 = boxes.T
    return (x1 >= 0) & (y1 >= 0) & (x2 <= width * scale - 1) & (y2 <= height * scale - 1)


ANCHORS = np.float32([[0, 0, 4, 3], [2, 1, 9, 5], [20, 20, 22, 25]])
TRUTHS = np.float32([[1, 1, 5, 4], [-1, 2, 3, 5], [3, 0, 5, 9]])
#: Each overlaps only its neighbours, so that a suppressed box must not suppress the next.
CHAIN = np.float32([[i, 0, i + 4, 1, 1 - i / 10] for i in (3, 0, 5, 1, 4, 2)])
SCALING = {"means": (0.1, 0.0, -0.2, 0.3), "stds": (0.1, 0.2, 0.5, 2.0)}

CASES = [
    OpCase(
        "IOU",
        iou,
        [
            Sample("union", ANCHORS, TRUTHS[:2]),
            Sample("foreground", ANCHORS, TRUTHS, mode="iof"),
            Sample("large halves", np.float16(ANCHORS * 100), np.float16(TRUTHS * 100)),
        ],
        grad=no_gradient,
        errors=[Rejects(ANCHORS, CHAIN, raises=ValueError, match="gt_boxes")],
    ),
    OpCase(
        "NMSWithMask",
        nms,
        [Sample("chain", CHAIN), Sample("low threshold", CHAIN, iou_threshold=0.2)],
        grad=no_gradient,
        reads_data="suppression is repeated until nothing changes",
    ),
    OpCase(
        "BoundingBoxEncode",
        encode,
        [Sample("plain", ANCHORS, TRUTHS), Sample("scaled", ANCHORS, TRUTHS, **SCALING)],
        grad=no_gradient,
        errors=[Rejects(ANCHORS, TRUTHS[:1], raises=ValueError, match="must have shape")],
    ),
    OpCase(
        "BoundingBoxDecode",
        decode,
        [
            Sample("clipped", ANCHORS, floats(3, 4), max_shape=(8, 12), **SCALING),
            Sample("unbounded", ANCHORS, floats(3, 4), max_shape=None, wh_ratio_clip=0.5),
        ],
        grad=no_gradient,
    ),
    OpCase(
        "CheckValid",
        check_valid,
        [
            Sample("scaled", TRUTHS, np.float32([5, 3, 2]), check_grad=False),
            Sample("bytes", np.uint8(ANCHORS), np.uint8([3, 128, 2])),
        ],
    ),
]


#: A square against itself turned by an eighth, moved by half, inside it, and apart.
_SQUARE = np.float32([[[0, 0, 2, 2, 0]]])
_TURNED = np.float32([[[0, 0, 2, 2, np.pi / 4], [1, 0, 2, 2, 0], [0, 0, 1, 1, 1], [5, 5, 2, 2, 1]]])
_OVERLAPS = np.float32([[[0.5**0.5, 1 / 3, 1 / 4, 0]]])


def _is_crop_of_box(result, size, boxes, share, **unused):
    (top, left, _), (height, width, _), corners = result
    covers = top <= 40 and left <= 80 and top + height >= 60 and left + width >= 120
    sizes = (width + 0.5) / height >= 0.75 and (width - 0.5) / height <= 1.33
    wanted = np.array([top, left, top + height, left + width]) / [100, 200, 100, 200]
    return covers and sizes and np.allclose(corners, wanted)


CASES += [
    fixed("ops.rotated_iou", lambda *_: _OVERLAPS, _SQUARE, _TURNED),
    fixed("RotatedIou", lambda *_: _OVERLAPS, _SQUARE.swapaxes(1, 2), _TURNED.swapaxes(1, 2)),
    OpCase(
        "SampleDistortedBoundingBoxV2",
        None,
        [
            Sample(
                "whole box",
                *(np.int32([100, 200, 3]), np.float32([[[0.4, 0.4, 0.6, 0.6]]]), np.float32([1])),
                seed=1,
            )
        ],
        holds=_is_crop_of_box,
        reads_data="It tries crops on the host.",
    ),
]
