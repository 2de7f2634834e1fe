"""Sliding windows in NumPy, for the references of convolutions and pooling."""

import numpy as np


def windows(x, kernel, stride, pad_mode, pad=0, dilation=1, fill=0):
    """Shape (N, C, *positions, *kernel), from x of shape (N, C, *sizes)."""
    rank = x.ndim - 2
    kernel, stride, dilation = (np.broadcast_to(v, rank) for v in (kernel, stride, dilation))
    span = (kernel - 1) * dilation + 1
    pairs = np.broadcast_to(pad, 2 * rank).reshape(rank, 2)
    if pad_mode.lower() == "same":
        sizes = np.array(x.shape[2:])
        total = np.maximum((-(-sizes // stride) - 1) * stride + span - sizes, 0)
        pairs = np.stack([total // 2, total - total // 2], 1)
    x = np.pad(x, [(0, 0), (0, 0), *pairs], constant_values=fill)
    found = np.lib.stride_tricks.sliding_window_view(x, span, tuple(range(2, x.ndim)))
    return found[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


def in_format(reference):
    """Lets a channels-first reference take `data_format`."""

    def formatted(*arrays, data_format="NCHW", **attributes):
        if data_format != "NHWC":
            return reference(*arrays, **attributes)
        moved = [np.moveaxis(array, -1, 1) for array in arrays]
        return np.moveaxis(reference(*moved, **attributes), 1, -1)

    return formatted


def transposed(linear, dy, shape):
    """The transpose of a linear function of arrays of `shape`, applied to `dy`."""
    units = np.eye(int(np.prod(shape))).reshape(-1, *shape)
    return np.array([(linear(unit) * dy).sum() for unit in units], dy.dtype).reshape(shape)


def halved(reduce, x):
    """`reduce` over each window of two cells a side."""
    split = x.reshape(*x.shape[:2], *[n for size in x.shape[2:] for n in (size // 2, 2)])
    return reduce(split, tuple(range(3, split.ndim, 2)))
