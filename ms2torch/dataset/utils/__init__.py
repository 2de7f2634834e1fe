"""`mindspore.dataset.utils`."""

from ms2torch.dataset.utils.browse_dataset import imshow_det_bbox
from ms2torch.dataset.utils.line_reader import LineReader

__all__ = ["LineReader", "imshow_det_bbox"]
