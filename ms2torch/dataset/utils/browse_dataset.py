"""Drawing a sample's boxes and masks on its image."""

import sys
from collections.abc import Mapping, Sequence

import numpy as np

from ms2torch.core.errors import located
from ms2torch.dataset.libraries import cv2

Colour = tuple[int, int, int]
_ESCAPE = 27


def imshow_det_bbox(
    image: np.ndarray,
    bboxes: np.ndarray | None,
    labels: np.ndarray | None,
    segm: np.ndarray | None = None,
    class_names: Sequence[str] | Mapping[int, str] | None = None,
    score_threshold: float = 0,
    bbox_color: Colour = (0, 255, 0),
    text_color: Colour = (203, 192, 255),
    mask_color: Colour = (128, 0, 128),
    thickness: int = 2,
    font_size: float = 0.8,
    show: bool = True,
    win_name: str = "win",
    wait_time: int = 2000,
    out_file: str | None = None,
) -> np.ndarray:
    """A box is (x, y, width, height) and perhaps a score. The result and the colours are BGR."""
    if image.ndim != 3 or 3 not in image.shape[::2]:
        raise located(ValueError, f"imshow_det_bbox: {image.shape} is no shape of an RGB image.")
    canvas = np.array(
        (image.transpose(1, 2, 0) if len(image) == 3 else image)[..., ::-1], order="C"
    )
    names = class_names if isinstance(class_names, Mapping) else dict(enumerate(class_names or ()))

    def tint(mask: np.ndarray) -> None:
        canvas[mask != 0] = (canvas[mask != 0] + np.array(mask_color)) / 2

    if bboxes is None:
        for mask in () if segm is None else segm:
            tint(mask)
    elif labels is None or bboxes.shape[1:] not in ((4,), (5,)) or len(labels) != len(bboxes):
        raise located(ValueError, "imshow_det_bbox needs 4 or 5 numbers and a label for each box.")
    else:
        for place, (left, top, width, height, *score) in enumerate(bboxes):
            if score and score[0] < score_threshold:
                continue
            label, bottom = labels[place].item(), int(top + height)
            corners = (int(left), int(top)), (int(left + width), bottom)
            cv2.rectangle(canvas, *corners, bbox_color, thickness)
            text = "|".join([str(names.get(label, f"class {label}")), *(f"{s:.2f}" for s in score)])
            font = cv2.FONT_HERSHEY_SIMPLEX, font_size, text_color, thickness
            cv2.putText(canvas, text, (int(left), bottom), *font)
            if segm is not None:
                tint(segm[place])
    if out_file and not cv2.imwrite(out_file, canvas):
        raise located(OSError, f"imshow_det_bbox cannot write {out_file}.")
    if show:
        cv2.imshow(win_name, canvas)
        if cv2.waitKey(wait_time) == _ESCAPE:
            sys.exit()
    return canvas
