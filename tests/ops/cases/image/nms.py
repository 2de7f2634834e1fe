import numpy as np

from tests.ops.harness import fixed

BOXES = np.float32([[0, 0, 2, 2], [2, 2.2, 0, 0], [3, 3, 4, 4], [5, 5, 6, 6]])


SCORES = np.float32([0.5, 0.9, 0.7, 0.1])


PICKS = "it reads the scores"


def combined(*_, clip_boxes):
    boxes = np.float32([[BOXES[1], BOXES[2], [0] * 4]])
    return boxes, np.float32([[0.9, 0.7, 0]]), np.zeros((1, 3), np.float32), np.int32([2])


CASES = [
    fixed(
        "NonMaxSuppressionV3",
        lambda *_: np.int32([1, 2]),
        BOXES,
        SCORES,
        3,
        0.5,
        0.2,
        reads_data=PICKS,
    ),
    fixed(
        "NonMaxSuppressionWithOverlaps",
        lambda *_: np.int32([1, 0]),
        *(np.eye(4, dtype=np.float32)[::-1], SCORES, 2, 0.5, 0.0),
        reads_data=PICKS,
    ),
    fixed(
        "CombinedNonMaxSuppression",
        combined,
        *(BOXES[None, :, None], SCORES[None, :, None], 3, 3, 0.5, 0.2),
        clip_boxes=False,
        reads_data=PICKS,
    ),
]
