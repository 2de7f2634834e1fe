import numpy as np
from scipy import ndimage

from tests.ops.harness import fixed, floats, one, slopes

STEPS = {"strides": (1, 1, 1, 1), "pads": (0, 0, 0, 0)}


ROIS = np.float32([[[0], [1], [3], [7], [7]]])


BINS = [(slice(2, 3), slice(1, 3)), (slice(2, 3), slice(2, 4))]


BINS += [(slice(3, 4), columns) for _, columns in BINS]


def at(image, rows, columns):
    return ndimage.map_coordinates(image, [rows, columns], order=1, mode="grid-constant")


def deformed(x, offsets, **_):
    """A window of 1 by 2 over an image of 2 by 2."""
    across, down, mask = offsets.reshape(3, 2, 2).transpose(0, 2, 1)
    rows, columns = np.indices((2, 2))
    return (at(x[0, 0], rows + down, columns + across) * mask)[None, None]


def by_position(x, *_, **__):
    return np.reshape([x[0, i][cells].mean() for i, cells in enumerate(BINS)], (1, 1, 2, 2))


CASES = [
    one(
        "DeformableOffsets",
        deformed,
        floats(1, 1, 2, 2),
        floats(1, 6, 2, 1) / 2,
        ksize=(1, 2),
        **STEPS,
    ),
    fixed(
        "DeformableOffsetsGrad",
        lambda dy, *inputs, **_: slopes(deformed, dy, *inputs),
        *(*floats(2, 1, 1, 2, 2), floats(1, 6, 2, 1) / 2),
        kernel_size=(1, 2),
        **STEPS,
    ),
    one(
        "PSROIPooling",
        by_position,
        *(floats(1, 4, 5, 5), ROIS),
        spatial_scale=0.5,
        group_size=2,
        output_dim=1,
    ),
    fixed(
        "PSROIPoolingGrad",
        lambda dy, rois, **_: slopes(by_position, dy, np.zeros((1, 4, 4, 4), dy.dtype))[0],
        *(floats(1, 1, 2, 2), ROIS),
        input_size=4,
        spatial_scale=0.5,
        group_size=2,
        output_dim=1,
    ),
]


def _quarters(x):
    """A region over the whole of a 4 by 4 map, in 2 by 2 bins."""
    blocks = x.reshape(2, 2, 2, 2, 2, 2).mean((3, 5))
    return np.einsum("ijij->ij", blocks)[None, None]


_WHOLE = np.float32([[0, 0, 0, 7, 7]])
_BINS = {"pooled_height": 2, "pooled_width": 2, "num_rois": 1, "spatial_scale": 0.5, "out_dim": 1}
_CHANNELS = np.arange(4, dtype="i4").reshape(1, 1, 2, 2)

CASES += [
    one(
        "PsROIPooling",
        lambda x, *_, **__: (_quarters(x), _CHANNELS),
        *(floats(1, 4, 4, 4), _WHOLE),
        group_size=2,
        **_BINS,
    ),
    fixed(
        "PsROIPoolingGrad",
        lambda dy, *_, **__: slopes(_quarters, dy, np.zeros((1, 4, 4, 4), "f4"))[0],
        *(floats(1, 1, 2, 2), _WHOLE, _CHANNELS),
        **{"batch_size": 1, "channels": 4, "height": 4, "width": 4, **_BINS},
    ),
]
